/* Marking contractions. */
#include "ir/graph/contraction.h"

#include "ir/graph/node.h"

ir_node *ir_contract(ir_graph *graph, ir_node *a, ir_node *b, uint32_t dims) {
    ir_node *products = ir_binary(graph, IR_OP_MUL, a, b);
    /* Simplification may have left just one of the two. */
    bool is_product = products->kind == IR_MAP && products->op == IR_OP_MUL && products->operands[0] == ir_find(a);
    ir_shape whole = ir_shape_of(products);
    ir_shape kept = ir_shape_keep(&whole, ~dims);
    return ir_intern(graph, &(ir_node){.kind = IR_REDUCE,
                                       .dtype = products->dtype,
                                       .rank = kept.rank,
                                       .axes = kept.axes,
                                       .operand_count = 1,
                                       .operands = &products,
                                       .op = IR_OP_ADD,
                                       .dims = dims,
                                       .is_contraction = is_product});
}

/* `budget` bounds the walk, which has no memory of what it has seen. */
static uint32_t varying_dims(const ir_node *node, int *budget) {
    uint32_t dims = 0;
    if (node->kind == IR_IOTA)
        return node->dims | dim_bit(node->dim);
    if ((node->kind != IR_REINDEX && node->kind != IR_MAP) || node->rank == 0 || --*budget < 0)
        return dims_before(node->rank);
    for (int i = node->kind == IR_REINDEX; i < node->operand_count; i++)
        dims |= varying_dims(node->operands[i], budget);
    if (node->kind == IR_MAP)
        return dims;
    const ir_node *source = node->operands[0];
    uint32_t read = source->kind == IR_REINDEX ? varying_dims(source, budget) : UINT32_MAX;
    for (int dim = 0; dim < source->rank; dim++) {
        ir_index index = node->indices[dim];
        if (dims_have(read, dim) && !ir_is_const(source->axes[dim].length, 1))
            dims |= index.value ? varying_dims(index.value, budget) : dim_bit(index.dim);
    }
    return dims;
}

uint32_t ir_varying_dims(const ir_node *node) {
    enum { MOST_VISITS = 256 };
    return varying_dims(node, &(int){MOST_VISITS});
}
