/* Lengths that are one formula over the rows of different arguments.
 *
 * The columns of a table have equal rows, but a kernel only learns that where it combines two of them. If it first
 * joins, slices or pairs each column, it meets derived lengths, whose equality would take a pass over all rows to check
 * and would leave each column with index arithmetic of its own. So where the arguments' rows are equal in the call
 * being traced, the graph is guarded on that instead. */
#include "ir/graph/node.h"

enum { MOST_PAIRS = 64 };

typedef struct congruence {
    ir_graph *graph;
    int count;
    ir_node *pairs[MOST_PAIRS][2]; /* operands first */
} congruence;

static bool has_equal_examples(const ir_graph *graph, const ir_node *a, const ir_node *b) {
    const serrate_tensor *first = graph->inputs.items[a->input].parameter.example;
    const serrate_tensor *second = graph->inputs.items[b->input].parameter.example;
    return first && second && partition_is_same(first->partitions[a->dim], second->partitions[b->dim]);
}

static bool are_congruent(congruence *found, ir_node *a, ir_node *b, int depth);

static bool are_alike(const ir_node *a, const ir_node *b) {
    return a->kind == b->kind && a->dtype == b->dtype && a->op == b->op && a->rank == b->rank &&
           a->operand_count == b->operand_count && !a->is_required && !b->is_required &&
           ir_same_axes(a->axes, b->axes, a->rank);
}

static bool have_congruent_inputs(congruence *found, const ir_node *a, const ir_node *b, int depth) {
    if (a->kind == IR_ROW_LENGTH)
        return has_equal_examples(found->graph, a, b);
    bool holds = a->kind == IR_MAP || a->kind == IR_REINDEX ||
                 (a->kind == IR_CHECK && a->message->pattern == b->message->pattern);
    for (int i = 0; holds && i < a->operand_count; i++)
        holds = are_congruent(found, a->operands[i], b->operands[i], depth + 1);
    for (int dim = 0; holds && a->kind == IR_REINDEX && dim < a->operands[0]->rank; dim++) {
        ir_index first = a->indices[dim];
        ir_index second = b->indices[dim];
        holds = first.value && second.value ? are_congruent(found, first.value, second.value, depth + 1)
                                            : first.value == second.value && first.dim == second.dim;
    }
    return holds;
}

static bool are_congruent(congruence *found, ir_node *a, ir_node *b, int depth) {
    a = ir_find(a);
    b = ir_find(b);
    bool is_known = a == b;
    for (int i = 0; i < found->count; i++)
        is_known |= found->pairs[i][0] == a && found->pairs[i][1] == b;
    if (is_known)
        return true;
    if (depth == MOST_PAIRS || !are_alike(a, b) || !have_congruent_inputs(found, a, b, depth) ||
        found->count == MOST_PAIRS)
        return false;
    found->pairs[found->count][0] = a;
    found->pairs[found->count++][1] = b;
    return true;
}

bool ir_unite_congruent(ir_graph *graph, ir_node *a, ir_node *b) {
    congruence found = {graph};
    if (a->rank == 0 || !are_congruent(&found, a, b, 0))
        return false;
    for (int i = 0; i < found.count; i++) {
        ir_node *first = ir_find(found.pairs[i][0]);
        ir_node *second = ir_find(found.pairs[i][1]);
        if (first != second && first->kind == IR_ROW_LENGTH)
            LIST_PUSH(&graph->arena, graph->preconditions, {.kind = IR_GUARD_ROWS, .a = first, .b = second});
        ir_unite(first, second);
    }
    return true;
}
