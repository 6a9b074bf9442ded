/* Contractions: sums of products that are one function, and so may be computed with FMA and in any order. */
#ifndef SERRATE_IR_GRAPH_CONTRACTION_H
#define SERRATE_IR_GRAPH_CONTRACTION_H

#include "ir/graph/graph.h"

/* The sum over `dims` of the products of `a` and `b`, which share a shape. It is an IR_REDUCE of a multiplication. */
ir_node *ir_contract(ir_graph *graph, ir_node *a, ir_node *b, uint32_t dims);

/* Notes that `weights` is the softmax of `scores` along `dim`. A row of nothing but -inf gives NaN; or zeros, if the
 * softmax `is_safe`. */
void ir_mark_softmax(ir_graph *graph, ir_node *weights, ir_node *scores, int dim, bool is_safe);

/* A contraction along the dimension of a softmax is *attention*. It can also be computed *online*, as one fold that
 * needs no weights. An item is a score and a value, and the state has these parts. */
enum {
    IR_ATTENTION_TOP,   /* the highest score so far, but at least the lowest finite number */
    IR_ATTENTION_TOTAL, /* of exp(score - top) */
    IR_ATTENTION_SUM,   /* of exp(score - top) * value */
    IR_ATTENTION_ANY,   /* bool: whether there has been an item */
};

/* Turns a contraction that has an `other_way` into the online fold, or back. Only tiles are quick at that fold. */
void ir_take_other_way(ir_node *attention);

static inline bool ir_is_online_attention(const ir_node *node) {
    return node && node->is_contraction && node->combiner;
}

double ir_lowest_finite(serrate_dtype dtype);

/* The dimensions along which the value may change; it is only broadcast along the rest. */
uint32_t ir_varying_dims(const ir_node *node);

#endif
