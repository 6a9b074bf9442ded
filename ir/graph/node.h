/* Adding nodes to a graph: what the constructors of graph.h share. */
#ifndef SERRATE_IR_GRAPH_NODE_H
#define SERRATE_IR_GRAPH_NODE_H

#include "ir/graph/graph.h"

enum { IR_MAX_OPERANDS = 2 + MESSAGE_MAX_DETAILS };

/* The graph's node with the contents of `draft`, whose arrays are copied. Only inputs may set the example. */
ir_node *ir_intern(ir_graph *graph, const ir_node *draft);

/* An existing or simpler node with the value of the IR_MAP `draft`, bit for bit; or NULL. */
ir_node *ir_simplify_map(ir_graph *graph, const ir_node *draft);

/* The same for an IR_REINDEX. */
ir_node *ir_simplify_reindex(ir_graph *graph, const ir_node *draft);

/* Has ir_find() give one node for both. That is a constant or the older, so that it does not depend on the other. */
void ir_unite(ir_node *a, ir_node *b);

/* Unites two lengths if guards on the arguments' rows can make them equal. Returns whether it did. */
bool ir_unite_congruent(ir_graph *graph, ir_node *a, ir_node *b);

/* What `is_tracked` is to be for a new node. */
bool ir_is_tracked(const ir_node *node);

/* The mask that `length` counts along its last axis, if it is such a count; else NULL. */
ir_node *ir_counted_mask(const ir_node *length);

#endif
