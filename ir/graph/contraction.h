/* Contractions: sums of products that are one function, and so may be computed with FMA and in any order. */
#ifndef SERRATE_IR_GRAPH_CONTRACTION_H
#define SERRATE_IR_GRAPH_CONTRACTION_H

#include "ir/graph/graph.h"

/* The sum over `dims` of the products of `a` and `b`, which share a shape. It is an IR_REDUCE of a multiplication. */
ir_node *ir_contract(ir_graph *graph, ir_node *a, ir_node *b, uint32_t dims);

/* The dimensions along which the value may change; it is only broadcast along the rest. */
uint32_t ir_varying_dims(const ir_node *node);

#endif
