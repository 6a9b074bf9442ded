/* Rearranging a node's axes. Dimensions are the node's own. */
#ifndef SERRATE_FRONTEND_SHAPES_SHAPE_H
#define SERRATE_FRONTEND_SHAPES_SHAPE_H

#include "frontend/shapes/domain.h"

/* `dim` among `rank` dimensions, from the end if it is negative; or PyTorch's error. */
int shape_wrap_dim(ir_graph *graph, int64_t dim, int rank);

/* Inserts axes of length one, which are the result's `dims`: keepdim, and unsqueeze. */
ir_node *shape_insert_units(ir_graph *graph, ir_node *x, uint32_t dims);

/* Removes `dims`, each of length one. */
ir_node *shape_remove_units(ir_graph *graph, ir_node *x, uint32_t dims);

/* Axis `d` of the result is axis `order[d]` of `x`. Refuses to move a ragged axis before a parent, in a message that
 * starts with `who` and counts dimensions from `hidden`. */
ir_node *shape_permute(ir_graph *graph, ir_node *x, const int *order, const char *who, int hidden);

/* Reverses `dims`. */
ir_node *shape_flip(ir_graph *graph, ir_node *x, uint32_t dims);

/* Merges the axes from `first` to `last`, both included, into one. There may be none. */
ir_node *shape_flatten(ir_graph *graph, ir_node *x, int first, int last);

/* Merges all the axes from `first` on into one. */
ir_node *shape_flatten_from(ir_graph *graph, ir_node *x, int first);

/* `x` at `positions` along `dim`, which are in range. Their other axes are those of `x`. */
ir_node *shape_take_along(ir_graph *graph, ir_node *x, int dim, ir_node *positions);

/* A diagnostic that shows shapes. In `pattern`, each "{}" stands for the next of `nodes`, which has rank zero, and each
 * "[]" for the next one's axes from `first` on. */
ir_diagnostic shape_diagnostic(ir_graph *graph, serrate_status status, const char *pattern, ir_node *const *nodes,
                               int first);

/* Fails with such a diagnostic. */
_Noreturn void shape_refuse(ir_graph *graph, const char *pattern, ir_node *const *nodes, int first);

#endif
