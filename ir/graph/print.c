/* The graph as text. It holds no addresses, so tests can pin it. */
#include "ir/graph/combiner.h"

#include <inttypes.h>

void ir_print_element(serrate_dtype dtype, element bits, text *out) {
    if (dtype == SERRATE_BOOL)
        text_append(out, "%s", bits ? "true" : "false");
    else if (dtype_is_float(dtype))
        text_append(out, "%.*g", dtype == SERRATE_FLOAT64 ? 17 : 9, element_to_double(dtype, bits));
    else
        text_append(out, "%" PRId64, bits);
}

static void print_use(ir_node *node, text *out) {
    if (node->kind == IR_CONST)
        ir_print_element(node->dtype, node->bits, out);
    else
        text_append(out, "%%%d", node->id);
}

static void print_dims(uint32_t dims, text *out) {
    text_append(out, "(");
    for (int dim = 0; dim < SERRATE_MAX_RANK; dim++)
        if (dims_have(dims, dim))
            text_append(out, "%sd%d", dims & dims_before(dim) ? ", " : "", dim);
    text_append(out, ")");
}

static void print_type(const ir_node *node, text *out) {
    text_append(out, "%s[", serrate_dtype_name(node->dtype));
    for (int dim = 0; dim < node->rank; dim++) {
        text_append(out, "%s", dim ? ", " : "");
        print_use(ir_find(node->axes[dim].length), out);
        if (node->axes[dim].parents)
            print_dims(node->axes[dim].parents, out);
    }
    text_append(out, "]");
}

static void print_operands(const ir_node *node, int first, text *out) {
    for (int i = first; i < node->operand_count; i++) {
        text_append(out, "%s ", i > first ? "," : "");
        print_use(node->operands[i], out);
    }
}

static void print_reindex(const ir_node *node, text *out) {
    print_use(node->operands[0], out);
    text_append(out, "[");
    for (int dim = 0; dim < node->operands[0]->rank; dim++) {
        text_append(out, "%s", dim ? ", " : "");
        if (node->indices[dim].value)
            print_use(node->indices[dim].value, out);
        else
            text_append(out, "d%d", node->indices[dim].dim);
    }
    text_append(out, "]%s", node->operand_count > 1 ? " if" : "");
    print_operands(node, 1, out);
}

void ir_print_node(const ir_node *node, text *out) {
    text_append(out, "%%%d: ", node->id);
    print_type(node, out);
    text_append(out, " = ");
    switch (node->kind) {
    case IR_CONST: ir_print_element(node->dtype, node->bits, out); break;
    case IR_NUMBER: text_append(out, "number of input %d", node->input); break;
    case IR_INPUT: text_append(out, "input %d", node->input); break;
    case IR_SIZE: text_append(out, "size d%d of input %d", node->dim, node->input); break;
    case IR_STRIDE: text_append(out, "stride d%d of input %d", node->dim, node->input); break;
    case IR_ROW_LENGTH: text_append(out, "lengths d%d of input %d", node->dim, node->input); break;
    case IR_IOTA:
        text_append(out, "iota");
        if (node->dims)
            print_dims(node->dims, out);
        else
            text_append(out, " d%d", node->dim);
        break;
    case IR_MERGE:
        text_append(out, "merge");
        print_dims(node->dims, out);
        break;
    case IR_MAP: text_append(out, "%s", ir_ops[node->op].name); break;
    case IR_CHECK:
        text_append(out, "%s \"%s\"", node->is_required ? "require" : "check", node->message->pattern);
        break;
    case IR_REINDEX: print_reindex(node, out); return;
    case IR_REDUCE:
        text_append(out, "%s %s", node->is_contraction ? "contract" : "reduce",
                    node->combiner ? "tuple" : ir_ops[node->op].name);
        print_dims(node->dims, out);
        break;
    case IR_SCAN: text_append(out, "scan %s(d%d)", ir_ops[node->op].name, node->dim); break;
    case IR_ARGSORT: text_append(out, "argsort(d%d)", node->dim); break;
    case IR_SORTED: text_append(out, "sorted"); break;
    case IR_SCATTER: text_append(out, "scatter %s", ir_ops[node->op].name); break;
    case IR_FILTER: text_append(out, "filter"); break;
    case IR_PACKED: text_append(out, "packed"); break;
    case IR_MARK: text_append(out, "mark"); break;
    case IR_VARIABLE: text_append(out, "v%d", node->input); break;
    }
    print_operands(node, 0, out);
}

/* The nodes of formulas are shown under the folds that have them. */
static void print_nodes(const ir_graph *graph, text *out) {
    bool *is_in_formula = ARENA_NEW(out->arena, bool, graph->nodes.count);
    for (int id = 0; id < graph->nodes.count; id++) {
        const ir_node *node = graph->nodes.items[id];
        is_in_formula[id] = node->kind == IR_VARIABLE;
        for (int i = 0; i < node->operand_count; i++)
            is_in_formula[id] |= is_in_formula[node->operands[i]->id];
        if (node->kind == IR_CONST || is_in_formula[id])
            continue;
        ir_print_node(node, out);
        text_append(out, "\n");
        if (node->combiner) {
            ir_print_combiner(node->combiner, 2, out);
            ir_print_formula("finish", node->finish, 2, out);
        }
    }
}

void ir_print(const ir_graph *graph, text *out) {
    print_nodes(graph, out);
    for (int i = 0; i < graph->preconditions.count; i++) {
        const ir_precondition *precondition = &graph->preconditions.items[i];
        if (precondition->kind == IR_REQUIRE)
            continue;
        text_append(out, "%s %%%d == ", precondition->kind == IR_SAME_ROWS ? "require rows" : "guard",
                    precondition->a->id);
        if (precondition->kind == IR_GUARD)
            ir_print_element(precondition->a->dtype, precondition->bits, out);
        else
            print_use(precondition->b, out);
        text_append(out, "\n");
    }
    for (int i = 0; i < graph->writes.count; i++) {
        text_append(out, "write argument %d = ", graph->writes.items[i].argument);
        print_use(graph->writes.items[i].value, out);
        for (int j = 0; j < graph->writes.items[i].patches.count; j++) {
            const ir_patch *patch = &graph->writes.items[i].patches.items[j];
            text_append(out, "%s %%%d = ", j ? "," : ", that is", patch->part->id);
            print_use(patch->value, out);
        }
        text_append(out, "\n");
    }
    for (int i = 0; i < graph->results.count; i++) {
        text_append(out, "return ");
        print_use(graph->results.items[i].value, out);
        text_append(out, "\n");
    }
}
