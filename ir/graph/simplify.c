/* Simplification, as each node is built. Only rules that keep every bit belong here: x + 0.0 is not x. */
#include "ir/graph/node.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* Sees through the broadcast of a value that has no axes. */
static ir_node *unbroadcast(ir_node *node) {
    return node->kind == IR_REINDEX && node->operands[0]->rank == 0 ? ir_find(node->operands[0]) : node;
}

static ir_node *with_shape_of(ir_graph *graph, ir_node *value, const ir_node *draft) {
    ir_shape shape = ir_shape_of(draft);
    return ir_expand(graph, value, &shape, dims_before(value->rank));
}

static ir_node *fold_constants(ir_graph *graph, const ir_node *draft) {
    element operands[3] = {0};
    for (int i = 0; i < draft->operand_count; i++) {
        ir_node *operand = unbroadcast(draft->operands[i]);
        if (operand->kind != IR_CONST)
            return NULL;
        operands[i] = operand->bits;
    }
    serrate_dtype dtype = draft->operands[draft->operand_count - 1]->dtype;
    return ir_const(graph, draft->dtype, ir_evaluate(draft->op, dtype, draft->dtype, operands));
}

static bool is_identity(ir_op op, ir_node *operand) {
    operand = unbroadcast(operand);
    bool is_exact = !dtype_is_float(operand->dtype) || op == IR_OP_MUL;
    return is_exact && operand->kind == IR_CONST && operand->bits == ir_identity(op, operand->dtype);
}

/* The constant that dividing by `divisor` multiplies by exactly, if it is a power of two of moderate size. */
static ir_node *exact_reciprocal(ir_graph *graph, const ir_node *divisor) {
    if (divisor->kind != IR_CONST || !dtype_is_float(divisor->dtype))
        return NULL;
    int exponent;
    double value = element_to_double(divisor->dtype, divisor->bits);
    bool is_exact = fabs(frexp(value, &exponent)) == 0.5 && abs(exponent) < FLT_MAX_EXP - 2;
    return is_exact ? ir_real(graph, divisor->dtype, 1 / value) : NULL;
}

static ir_node *apply_rules(ir_graph *graph, const ir_node *draft) {
    ir_op op = draft->op;
    ir_node *a = draft->operands[0];
    ir_node *b = draft->operands[1];
    if (op == IR_OP_CAST || op == IR_OP_BITCAST)
        return a->dtype == draft->dtype ? a : NULL;
    if (op == IR_OP_SELECT) {
        if (b == draft->operands[2] || ir_is_const(unbroadcast(a), true))
            return b;
        return ir_is_const(unbroadcast(a), false) ? draft->operands[2] : NULL;
    }
    if (ir_ops[op].traits & IR_MONOID) {
        if (is_identity(op, b))
            return a;
        if (is_identity(op, a))
            return b;
    }
    if (op == IR_OP_SUB && ir_is_const(unbroadcast(b), 0))
        return a;
    if (op == IR_OP_DIV && ir_is_const(unbroadcast(b), 1))
        return a;
    ir_node *reciprocal = op == IR_OP_DIV ? exact_reciprocal(graph, unbroadcast(b)) : NULL;
    if (reciprocal)
        return ir_binary(graph, IR_OP_MUL, a, reciprocal);
    if ((ir_ops[op].traits & IR_COMPARES) && a == b && !dtype_is_float(a->dtype))
        return ir_const(graph, SERRATE_BOOL, op == IR_OP_EQ || op == IR_OP_LE);
    return NULL;
}

ir_node *ir_simplify_map(ir_graph *graph, const ir_node *draft) {
    ir_node *simpler = ir_ops[draft->op].max_ulp == 0 ? fold_constants(graph, draft) : NULL;
    if (!simpler)
        simpler = apply_rules(graph, draft);
    return simpler ? with_shape_of(graph, simpler, draft) : NULL;
}

/* Whether a reindex only renames and drops dimensions. */
static bool is_permutation(const ir_node *node) {
    if (node->kind != IR_REINDEX || node->operand_count > 1)
        return false;
    for (int dim = 0; dim < node->operands[0]->rank; dim++)
        if (node->indices[dim].value && !ir_is_const(node->indices[dim].value, 0))
            return false;
    return true;
}

/* Prefers passing a dimension through, which is what fuses. */
static ir_index canonical_index(const ir_node *draft, int dim) {
    ir_index index = draft->indices[dim];
    if (index.value && index.value->kind == IR_IOTA && !index.value->dims && draft->operand_count == 1)
        return (ir_index){.dim = index.value->dim};
    bool is_unit = dim < draft->rank && ir_is_const(draft->axes[dim].length, 1) &&
                   ir_is_const(draft->operands[0]->axes[dim].length, 1) && draft->operands[0]->kind != IR_PACKED;
    return is_unit && index.value && ir_is_const(index.value, 0) ? (ir_index){.dim = dim} : index;
}

ir_node *ir_simplify_reindex(ir_graph *graph, const ir_node *draft) {
    ir_node *x = draft->operands[0];
    ir_shape shape = ir_shape_of(draft);
    ir_node *valid = draft->operand_count > 1 ? draft->operands[1] : NULL;
    ir_index indices[SERRATE_MAX_RANK];
    bool is_same = x->rank == draft->rank && ir_same_axes(x->axes, draft->axes, x->rank);
    bool is_respelled = false;
    for (int dim = 0; dim < x->rank; dim++) {
        indices[dim] = canonical_index(draft, dim);
        is_same &= !indices[dim].value && indices[dim].dim == dim;
        is_respelled |= indices[dim].value != draft->indices[dim].value;
    }
    if (is_same)
        return x;
    if (is_permutation(x) && x->operands[0]->kind != IR_PACKED) {
        ir_index composed[SERRATE_MAX_RANK];
        for (int dim = 0; dim < x->operands[0]->rank; dim++)
            composed[dim] = x->indices[dim].value ? x->indices[dim] : indices[x->indices[dim].dim];
        return ir_reindex(graph, x->operands[0], &shape, composed, valid);
    }
    return is_respelled ? ir_reindex(graph, x, &shape, indices, valid) : NULL;
}
