/* Marks. The operands of one are its value, and then the input and the factor of each slope. */
#include "ir/graph/marks.h"

#include "ir/graph/node.h"

#include <assert.h>

static_assert(1 + (2 * IR_MAX_SLOPES) <= IR_MAX_OPERANDS, "a mark's operands must fit");

enum { NO_RULE = -1 };

/* `serial` is positive for the marks of ir_track(), and otherwise zero or NO_RULE. */
static ir_node *mark(ir_graph *graph, ir_node *value, const ir_slope *slopes, int count, int serial) {
    assert(count <= IR_MAX_SLOPES);
    ir_node *operands[IR_MAX_OPERANDS] = {value};
    for (int i = 0; i < count; i++) {
        operands[1 + (2 * i)] = slopes[i].input;
        operands[2 + (2 * i)] = slopes[i].factor ? slopes[i].factor : ir_real(graph, SERRATE_FLOAT32, 1);
    }
    return ir_intern(graph, &(ir_node){.kind = IR_MARK,
                                       .dtype = value->dtype,
                                       .rank = value->rank,
                                       .axes = value->axes,
                                       .operand_count = 1 + (2 * count),
                                       .operands = operands,
                                       .input = serial});
}

ir_node *ir_track(ir_graph *graph, ir_node *x) {
    return mark(graph, x, &(ir_slope){x}, 1, graph->nodes.count);
}

ir_node *ir_with_slopes(ir_graph *graph, ir_node *value, const ir_slope *slopes, int count) {
    bool is_tracked = value->is_tracked;
    for (int i = 0; i < count; i++)
        is_tracked |= slopes[i].input->is_tracked;
    return is_tracked && dtype_is_float(value->dtype) ? mark(graph, value, slopes, count, 0) : value;
}

ir_node *ir_without_rule(ir_graph *graph, ir_node *value, ir_node *x) {
    return x->is_tracked ? mark(graph, value, (ir_slope[]){{value}, {x}}, 2, NO_RULE) : value;
}

bool ir_lacks_rule(const ir_node *mark) {
    return mark->input == NO_RULE;
}

ir_node *ir_detach(ir_graph *graph, ir_node *x) {
    return ir_with_slopes(graph, x, NULL, 0);
}

int ir_slope_count(const ir_node *mark) {
    return mark->operand_count / 2;
}

ir_slope ir_slope_at(const ir_node *mark, int index) {
    return (ir_slope){mark->operands[1 + (2 * index)], mark->operands[2 + (2 * index)]};
}

uint32_t ir_differentiable_operands(const ir_node *node) {
    uint32_t all = dims_before(node->operand_count);
    if (node->kind == IR_MARK)
        return all & 0xAAAAAAAA;
    if (node->kind == IR_MERGE)
        return dim_bit(IR_MERGE_SOURCE);
    bool converts = node->kind == IR_MAP && node->op == IR_OP_CAST &&
                    dtype_is_float(node->dtype) != dtype_is_float(node->operands[0]->dtype);
    if (converts || node->dtype == SERRATE_BOOL || node->kind == IR_ARGSORT)
        return 0;
    return node->kind == IR_CHECK || node->kind == IR_SORTED ? 1 : all;
}

bool ir_is_tracked(const ir_node *node) {
    bool is_tracked = node->kind == IR_MARK && node->input > 0;
    for (int i = 0; i < node->operand_count && !is_tracked; i++)
        is_tracked = node->operands[i]->is_tracked && dims_have(ir_differentiable_operands(node), i);
    return is_tracked;
}

static ir_node *unmarked(ir_node *node) {
    while (node->kind == IR_MARK)
        node = node->operands[0];
    return node;
}

void ir_remove_marks(ir_graph *graph) {
    for (int id = 0; id < graph->nodes.count; id++) {
        const ir_node *node = graph->nodes.items[id];
        for (int i = 0; i < node->operand_count; i++)
            node->operands[i] = unmarked(node->operands[i]);
    }
    for (int i = 0; i < graph->results.count; i++)
        graph->results.items[i].value = unmarked(graph->results.items[i].value);
    for (int i = 0; i < graph->writes.count; i++) {
        ir_write *write = &graph->writes.items[i];
        write->value = unmarked(write->value);
        for (int at = 0; at < write->patches.count; at++) {
            ir_patch *patch = &write->patches.items[at];
            *patch = (ir_patch){unmarked(patch->part), unmarked(patch->value)};
        }
    }
}
