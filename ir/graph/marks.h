/* Marks: nodes that equal another, but that gradients treat in a way of their own. They last only while a kernel is
 * traced. A value that is not tracked gets none, so a kernel that takes no gradient has none. */
#ifndef SERRATE_IR_GRAPH_MARKS_H
#define SERRATE_IR_GRAPH_MARKS_H

#include "ir/graph/graph.h"

enum { IR_MAX_SLOPES = 3 };

/* Each element of a value changes by `factor` times as much as that of `input` does. Both have rank zero or the value's
 * shape. A `factor` of NULL means one. */
typedef struct ir_slope {
    ir_node *input, *factor;
} ir_slope;

/* The float `x`, as a value that gradients can be taken for. No other node is ever taken to equal it. */
ir_node *ir_track(ir_graph *graph, ir_node *x);

/* `value`, whose gradient goes to the inputs of `slopes` and nowhere else. */
ir_node *ir_with_slopes(ir_graph *graph, ir_node *value, const ir_slope *slopes, int count);

/* `value`, which depends on `x`, of any shape, in a way that has no rule. Its two slopes are `value` and `x`. */
ir_node *ir_without_rule(ir_graph *graph, ir_node *value, ir_node *x);
bool ir_lacks_rule(const ir_node *mark);

/* `x`, with no gradient. */
ir_node *ir_detach(ir_graph *graph, ir_node *x);

int ir_slope_count(const ir_node *mark);
ir_slope ir_slope_at(const ir_node *mark, int index);

/* The operands that a gradient can pass to, as bits. An integer has some only if it holds the bits of a float. */
uint32_t ir_differentiable_operands(const ir_node *node);

/* Leaves nothing that refers to a mark. No gradient can be taken afterwards. */
void ir_remove_marks(ir_graph *graph);

#endif
