/* What indexing shares with the look-up functions. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_LOOKUP_GATHER_H
#define SERRATE_FRONTEND_FUNCTIONS_LOOKUP_GATHER_H

#include "frontend/calls/call.h"
#include "frontend/shapes/lookup.h"

/* PyTorch's words for an index out of range along the user's `dim`, after `prefix`. */
const char *lookup_pattern(const call *call, const char *prefix, int dim);

/* The positions at which the tensor `mask` holds, counted through its dimensions from the user's `first` on.
 * Their number varies only along the vmap levels that the mask has. */
ir_node *lookup_filter(const call *call, const serrate_value *mask, int first);

/* The `rows` of `table` that `ids` picked, with the gradient that "padding_idx" and "scale_grad_by_freq" ask for. */
ir_node *lookup_weigh_gradient(const call *call, ir_node *rows, ir_node *ids, const ir_node *table);

#endif
