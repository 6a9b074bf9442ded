/* Rearranging a node's axes. Dimensions are the node's own, and nothing here checks what a user gave. */
#ifndef SERRATE_FRONTEND_SHAPE_H
#define SERRATE_FRONTEND_SHAPE_H

#include "ir/graph.h"

/* Inserts axes of length one, which are the result's `dims`: keepdim, and unsqueeze. */
ir_node *shape_insert_units(ir_graph *graph, ir_node *x, uint32_t dims);

/* Reverses `dims`. */
ir_node *shape_flip(ir_graph *graph, ir_node *x, uint32_t dims);

/* Merges the axes from `first` to `last`, both included, into one. */
ir_node *shape_flatten(ir_graph *graph, ir_node *x, int first, int last);

/* `x` at `positions` along `dim`, which are in range. Their other axes are those of `x`. */
ir_node *shape_take_along(ir_graph *graph, ir_node *x, int dim, ir_node *positions);

#endif
