/* Rearranging a node's axes. Dimensions are the node's own. */
#ifndef SERRATE_FRONTEND_SHAPES_SHAPE_H
#define SERRATE_FRONTEND_SHAPES_SHAPE_H

#include "frontend/shapes/domain.h"

/* `dim` among `rank` dimensions, from the end if it is negative; or PyTorch's error. */
int shape_wrap_dim(ir_graph *graph, int64_t dim, int rank);

/* Whether two nodes are known to have one shape. */
bool shape_is_same(const ir_node *a, const ir_node *b);

/* Inserts axes of length one, which are the result's `dims`: keepdim, and unsqueeze. */
ir_node *shape_insert_units(ir_graph *graph, ir_node *x, uint32_t dims);

/* Where atleast_1d() and its kin insert them, to give a tensor of `rank` at least `least_rank`, which is at most 3. */
uint32_t shape_units_for_rank(int rank, int least_rank);

/* Removes `dims`, each of length one. */
ir_node *shape_remove_units(ir_graph *graph, ir_node *x, uint32_t dims);

/* Axis `d` of the result is axis `order[d]` of `x`. Refuses to move a ragged axis before a parent, in a message that
 * starts with `who` and counts dimensions from `hidden`. */
ir_node *shape_permute(ir_graph *graph, ir_node *x, const int *order, const char *who, int hidden);

/* Fills in the `order` of `rank` axes that exchanges `a` and `b`. */
void shape_swap_order(int *order, int rank, int a, int b);

/* Only the refusal of shape_permute(). */
void shape_require_order(ir_graph *graph, const ir_node *x, const int *order, const char *who, int hidden);

/* Reverses `dims`. */
ir_node *shape_flip(ir_graph *graph, ir_node *x, uint32_t dims);

/* Merges the axes from `first` to `last`, both included, into one. There may be none. */
ir_node *shape_flatten(ir_graph *graph, ir_node *x, int first, int last);

/* Merges all the axes from `first` on into one. */
ir_node *shape_flatten_from(ir_graph *graph, ir_node *x, int first);

/* Splits axis `dim` into `count` axes, which must have as many indices together. Each of `lengths` is over the result's
 * dimensions before it. There may be none, for an axis of length one. */
ir_node *shape_unflatten(ir_graph *graph, ir_node *x, int dim, const term *lengths, int count);

/* `x` at `positions` along `dim`, which are in range. Their other axes are those of `x`. */
ir_node *shape_take_along(ir_graph *graph, ir_node *x, int dim, ir_node *positions);

/* A diagnostic that shows shapes. In `pattern`, each "{}" stands for the next of `nodes`, which has rank zero, and each
 * "[]" for the next one's axes from `first` on. */
ir_diagnostic shape_diagnostic(ir_graph *graph, serrate_status status, const char *pattern, ir_node *const *nodes,
                               int first);

/* Fails with such a diagnostic. */
_Noreturn void shape_refuse(ir_graph *graph, const char *pattern, ir_node *const *nodes, int first);

#endif
