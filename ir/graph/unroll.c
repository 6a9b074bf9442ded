/* Folding a short axis that was put together from separate values, as stack() and combinations() do. A loop along it
 * would choose among all of them at every step. Written out, each term is just one of them. */
#include "ir/graph/node.h"

enum { LONGEST_UNROLLED = 16, MOST_VISITS = 256 };

/* Whether `node` has a choice by the position along `dim`. Once `is_choice`, whether it reads that position. */
static bool chooses_along(const ir_node *node, int dim, bool is_choice, int *budget) {
    if (node->rank == 0 || --*budget < 0)
        return false;
    if (node->kind == IR_IOTA)
        return is_choice && node->dim == dim;
    for (int i = 0; node->kind == IR_MAP && i < node->operand_count; i++)
        if (chooses_along(node->operands[i], dim, is_choice || (node->op == IR_OP_SELECT && i == 0), budget))
            return true;
    for (int at = 0; node->kind == IR_REINDEX && at < node->operands[0]->rank; at++) {
        ir_index index = node->indices[at];
        if (index.value ? chooses_along(index.value, dim, is_choice, budget)
                        : index.dim == dim && chooses_along(node->operands[0], at, is_choice, budget))
            return true;
    }
    return false;
}

ir_node *ir_reduce_unrolled(ir_graph *graph, ir_op op, ir_node *x, uint32_t dims) {
    int folded = dims_last(dims);
    const ir_node *length = ir_find(x->axes[folded].length);
    int budget = MOST_VISITS;
    if (dims_count(dims) > 1 || length->kind != IR_CONST || length->bits < 2 || length->bits > LONGEST_UNROLLED ||
        !chooses_along(x, folded, false, &budget))
        return NULL;
    ir_shape whole = ir_shape_of(x);
    ir_shape kept = ir_shape_keep(&whole, ~dims);
    ir_index indices[SERRATE_MAX_RANK];
    for (int dim = 0; dim < x->rank; dim++)
        indices[dim] = (ir_index){.dim = dim - (dim > folded)};
    ir_node *total = ir_const(graph, x->dtype, ir_identity(op, x->dtype));
    for (int64_t at = 0; at < length->bits; at++) {
        indices[folded] = (ir_index){ir_int(graph, at)};
        total = ir_binary(graph, op, total, ir_reindex(graph, x, &kept, indices, NULL));
    }
    return total;
}
