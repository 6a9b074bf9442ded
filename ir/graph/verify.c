/* The graph's rules, as far as they can be checked without the data. */
#include "ir/graph/combiner.h"

static bool has_shape_or_none(const ir_node *operand, const ir_node *node) {
    return operand->rank == 0 || operand->rank == node->rank;
}

static const char *axes_fault(const ir_node *node) {
    if (node->rank > SERRATE_MAX_RANK)
        return "too many axes";
    for (int dim = 0; dim < node->rank; dim++) {
        ir_axis axis = node->axes[dim];
        if (axis.parents & ~dims_before(dim))
            return "an axis comes before its parent";
        if (axis.length->dtype != SERRATE_INT64 || axis.length->rank != dims_count(axis.parents))
            return "a length is not an int64 over the axis's parents";
        for (int parent = 0; parent < dim; parent++)
            if (dims_have(axis.parents, parent) && (node->axes[parent].parents & ~axis.parents))
                return "an axis lacks a parent's parent";
    }
    return NULL;
}

static const char *map_fault(const ir_node *node) {
    serrate_dtype dtype = node->operands[node->operand_count - 1]->dtype;
    if (!ir_op_accepts(node->op, dtype))
        return "the op is not defined on this dtype";
    if (node->op == IR_OP_BITCAST && (dtype_bits(dtype) != dtype_bits(node->dtype) || node->dtype == SERRATE_BOOL))
        return "a bitcast changes the size";
    for (int i = 0; i < node->operand_count; i++) {
        if (node->operands[i]->dtype != (node->op == IR_OP_SELECT && i == 0 ? SERRATE_BOOL : dtype))
            return "the operands' dtypes differ";
        if (!has_shape_or_none(node->operands[i], node))
            return "the operands' ranks differ";
    }
    return NULL;
}

static const char *check_fault(const ir_node *node) {
    for (int i = 1; i < node->operand_count; i++)
        if (node->operands[i]->dtype != (i == 1 ? SERRATE_BOOL : SERRATE_INT64) ||
            !has_shape_or_none(node->operands[i], node))
            return "a condition or detail has the wrong type";
    return NULL;
}

static const char *reindex_fault(const ir_node *node) {
    if (node->operand_count > 1 &&
        (node->operands[1]->dtype != SERRATE_BOOL || !has_shape_or_none(node->operands[1], node)))
        return "the validity has the wrong type";
    for (int dim = 0; dim < node->operands[0]->rank; dim++) {
        ir_index index = node->indices[dim];
        if (index.value ? index.value->dtype != SERRATE_INT64 || !has_shape_or_none(index.value, node)
                        : index.dim < 0 || index.dim >= node->rank)
            return "an index has the wrong type";
    }
    return NULL;
}

static const char *monoid_fault(const ir_node *node) {
    const ir_node *x = node->operands[0];
    if (!(ir_ops[node->op].traits & IR_MONOID) || !ir_op_accepts(node->op, x->dtype))
        return "the op is not a monoid on this dtype";
    if (node->operand_count > 1 && (node->operands[1]->dtype != x->dtype || node->operands[1]->rank != x->rank))
        return "the coefficients have the wrong type";
    return node->dims & ~dims_before(x->rank) ? "a dimension is out of range" : NULL;
}

static const char *combiner_fault(const ir_node *node) {
    const ir_combiner *combiner = node->combiner;
    const ir_node *x = node->operands[0];
    if (node->operand_count > IR_MAX_PARTS || combiner->merge->result_count != combiner->part_count)
        return "an item or a merged state has the wrong number of parts";
    for (int i = 1; i < node->operand_count; i++)
        if (node->operands[i]->rank != x->rank)
            return "the operands' ranks differ";
    for (int part = 0; part < combiner->part_count; part++)
        if (combiner->step->lines[combiner->step->results[part]].dtype != combiner->dtypes[part] ||
            combiner->merge->lines[combiner->merge->results[part]].dtype != combiner->dtypes[part])
            return "a formula changes the dtype of a part";
    return node->dims & ~dims_before(x->rank) ? "a dimension is out of range" : NULL;
}

static const char *row_fault(const ir_node *node) {
    if (node->dim < 0 || node->dim >= node->rank)
        return "the dimension is out of range";
    for (int dim = 0; dim < node->rank && node->kind != IR_IOTA; dim++)
        if (dims_have(node->axes[dim].parents, node->dim))
            return "another axis depends on the one worked along";
    return NULL;
}

static const char *scatter_fault(const ir_node *node) {
    const ir_node *keys = node->operands[1];
    if (keys->dtype != SERRATE_INT64 || node->operands[2]->dtype != SERRATE_BOOL ||
        !has_shape_or_none(node->operands[0], keys) || !has_shape_or_none(node->operands[2], keys))
        return "the values, the keys or the mask have the wrong type";
    bool is_arithmetic = node->op == IR_OP_ADD || node->op == IR_OP_MUL;
    if (node->dtype == SERRATE_FLOAT32 || node->dtype == SERRATE_FLOAT64)
        return is_arithmetic ? NULL : "bins of floats only add and multiply";
    bool is_extreme = node->op == IR_OP_MIN || node->op == IR_OP_MAX;
    return node->dtype == SERRATE_INT64 && (is_arithmetic || is_extreme) ? NULL : "bins do not take this op or dtype";
}

static const char *fault_of(const ir_node *node) {
    switch (node->kind) {
    case IR_CONST:
    case IR_NUMBER:
    case IR_INPUT:
    case IR_SIZE:
    case IR_STRIDE:
    case IR_ROW_LENGTH:
    case IR_VARIABLE:
    case IR_MERGE:
    case IR_SORTED:
    case IR_MARK:
    case IR_PACKED: return NULL;
    case IR_IOTA: return row_fault(node);
    case IR_MAP: return map_fault(node);
    case IR_CHECK: return check_fault(node);
    case IR_REINDEX: return reindex_fault(node);
    case IR_REDUCE: return node->combiner ? combiner_fault(node) : monoid_fault(node);
    case IR_SCAN: return monoid_fault(node) ? monoid_fault(node) : row_fault(node);
    case IR_ARGSORT: return node->operands[0]->dtype == SERRATE_INT64 ? row_fault(node) : "the keys are not int64";
    case IR_SCATTER: return scatter_fault(node);
    case IR_FILTER: return node->operands[0]->dtype == SERRATE_BOOL ? row_fault(node) : "the mask is not bool";
    }
    return "unknown kind";
}

void ir_verify(ir_graph *graph) {
    for (int id = 0; id < graph->nodes.count; id++) {
        const ir_node *node = graph->nodes.items[id];
        const char *fault = axes_fault(node) ? axes_fault(node) : fault_of(node);
        if (fault) {
            text line = {.arena = &graph->arena};
            ir_print_node(node, &line);
            arena_fail(&graph->arena, SERRATE_INTERNAL, "malformed graph: %s: %s", fault, line.chars);
        }
    }
}
