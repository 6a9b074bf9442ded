/* What indexing shares with the look-up functions. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_STRUCTURE_LOOKUP_H
#define SERRATE_FRONTEND_FUNCTIONS_STRUCTURE_LOOKUP_H

#include "frontend/calls/call.h"
#include "frontend/shapes/lookup.h"

/* PyTorch's words for an index out of range along the user's `dim`, after `prefix`. */
const char *lookup_pattern(const call *call, const char *prefix, int dim);

/* The positions at which the tensor `mask` holds, counted through its dimensions from the user's `first` on.
 * Their number varies only along the vmap levels that the mask has. */
ir_node *lookup_filter(const call *call, const serrate_value *mask, int first);

#endif
