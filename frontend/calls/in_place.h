/* Writes: `out=`, the trailing underscore and augmented assignment. Runs under arena_try().
 *
 * A function computes a pure value; here that becomes the new value of a symbol, and of the argument behind it. */
#ifndef SERRATE_FRONTEND_CALLS_IN_PLACE_H
#define SERRATE_FRONTEND_CALLS_IN_PLACE_H

#include "frontend/calls/call.h"

/* Refuses to write `target` if another argument is mapped by a vmap that it is not. */
void in_place_require_levels(const call *call, const serrate_symbol *target);

/* Makes `result` the value of the call's first argument, and gives that argument. */
serrate_value in_place_update(const call *call, serrate_value result);

/* Makes `result` the value of `out`, a tensor or a tuple of them, and gives `out`. */
serrate_value in_place_output(const call *call, serrate_value result, serrate_value out);

#endif
