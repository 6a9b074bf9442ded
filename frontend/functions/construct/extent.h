/* The shape of a tensor that is made from nothing. Its sizes are run-time values, which under vmap may differ from row
 * to row. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_CONSTRUCT_EXTENT_H
#define SERRATE_FRONTEND_FUNCTIONS_CONSTRUCT_EXTENT_H

#include "frontend/functions/formula/expr.h"

/* A domain with only the axes of vmap. */
domain extent_start(const call *call);

/* Appends an axis of the int64 `size`. The call fails with `if_negative`, in which a "{}" may stand for the size. */
void extent_push(domain *result, term size, const char *if_negative);

/* The same, for the int argument `name`. */
void extent_push_named(const call *call, domain *result, const char *name, const char *if_negative);

/* Refuses a shape that no memory could hold. extent_result() does this too. */
void extent_require_few_enough(const call *call, const domain *result);

/* The index along the user's `dim`, in the domain's whole shape. */
expr extent_positions(const call *call, const domain *result, int dim);

/* The new tensor. `value` has the domain's first axes, and is repeated along the rest. */
serrate_value extent_result(const domain *result, expr value);

#endif
