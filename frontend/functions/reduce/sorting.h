/* The order of a tensor's items, for the functions that rest on it. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_REDUCE_SORTING_H
#define SERRATE_FRONTEND_FUNCTIONS_REDUCE_SORTING_H

#include "frontend/calls/call.h"

/* The positions that sort `x` along `dim`: stably, with NaN the largest value. Only the first `wanted` are right. */
ir_node *sorted_positions(const call *call, ir_node *x, int dim, bool is_descending, ir_node *wanted);

#endif
