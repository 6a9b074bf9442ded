/* The order of a tensor's items, for the functions that rest on it. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_REDUCE_SORTING_H
#define SERRATE_FRONTEND_FUNCTIONS_REDUCE_SORTING_H

#include "frontend/calls/call.h"
#include "runtime/plan/plan.h"

/* The positions that sort `x` along `dim`: stably, with NaN the largest value. Only the first `wanted` are right. */
ir_node *sorted_positions(const call *call, ir_node *x, int dim, bool is_descending, ir_node *wanted);

/* ir_sorted(), for any dtype and dimension: it gives `formula` itself where the runtime has no such sort. */
ir_node *sorted_by_runtime(const call *call, ir_node *formula, ir_node *x, int dim, plan_sort_kind kind,
                           ir_node *extra);

typedef struct sorted_items {
    ir_node *values, *positions;
} sorted_items;

sorted_items sorted_in_full(const call *call, ir_node *x, int dim, bool is_descending);

#endif
