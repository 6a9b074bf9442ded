/* Formulas and combiners: making, running and printing them. */
#include "ir/graph/combiner.h"

#include "ir/graph/node.h"

#include <assert.h>
#include <inttypes.h>

/* What starts their keys among the graph's known nodes. */
enum { KEY_FORMULA = -1, KEY_COMBINER = -2 };

ir_node *ir_variable(ir_graph *graph, serrate_dtype dtype, int number) {
    return ir_intern(graph, &(ir_node){.kind = IR_VARIABLE, .dtype = dtype, .input = number});
}

/* `nodes` has the node of each line so far. */
static int line_of(ir_formula *formula, const ir_node **nodes, const ir_node *node) {
    for (int i = 0; i < formula->line_count; i++)
        if (nodes[i] == node)
            return i;
    assert(node->kind == IR_VARIABLE || node->kind == IR_CONST || node->kind == IR_MAP);
    ir_formula_line line = {node->kind, node->dtype, node->op, node->kind == IR_CONST ? node->bits : node->input};
    for (int i = 0; i < node->operand_count; i++)
        line.operands[i] = line_of(formula, nodes, node->operands[i]);
    assert(formula->line_count < IR_MAX_FORMULA_LINES);
    formula->cost += node->kind == IR_MAP ? ir_ops[node->op].cost : 0;
    formula->lines[formula->line_count] = line;
    nodes[formula->line_count] = node;
    return formula->line_count++;
}

const ir_formula *ir_formula_of(ir_graph *graph, ir_node *const *results, int result_count) {
    assert(result_count <= IR_MAX_PARTS);
    ir_formula formula = {.result_count = result_count};
    const ir_node *nodes[IR_MAX_FORMULA_LINES] = {0};
    int64_t key[2 + IR_MAX_PARTS] = {KEY_FORMULA, result_count};
    for (int i = 0; i < result_count; i++) {
        formula.results[i] = line_of(&formula, nodes, results[i]);
        key[2 + i] = results[i]->id;
    }
    void **slot = arena_map_slot(&graph->arena, &graph->known_nodes, key, sizeof key);
    if (!*slot)
        *slot = arena_copy(&graph->arena, &formula, sizeof formula);
    return *slot;
}

const ir_combiner *ir_combiner_of(ir_graph *graph, ir_node *const *init, const ir_formula *step,
                                  const ir_formula *merge) {
    ir_combiner combiner = {step->result_count, .step = step, .merge = merge};
    int64_t key[3 + IR_MAX_PARTS] = {KEY_COMBINER, (intptr_t)step, (intptr_t)merge};
    for (int part = 0; part < combiner.part_count; part++) {
        assert(init[part]->kind == IR_CONST);
        combiner.dtypes[part] = init[part]->dtype;
        combiner.init[part] = key[3 + part] = init[part]->bits;
    }
    void **slot = arena_map_slot(&graph->arena, &graph->known_nodes, key, sizeof key);
    if (!*slot)
        *slot = arena_copy(&graph->arena, &combiner, sizeof combiner);
    return *slot;
}

ir_node *ir_reduce_tuple(ir_graph *graph, const ir_combiner *combiner, const ir_formula *finish,
                         ir_node *const *operands, int operand_count, uint32_t dims) {
    ir_shape whole = ir_shape_of(operands[0]);
    ir_shape kept = ir_shape_keep(&whole, ~dims);
    return ir_intern(graph, &(ir_node){.kind = IR_REDUCE,
                                       .dtype = finish->lines[finish->results[0]].dtype,
                                       .rank = kept.rank,
                                       .axes = kept.axes,
                                       .operand_count = operand_count,
                                       .operands = (ir_node **)operands,
                                       .op = IR_NO_MONOID,
                                       .dims = dims,
                                       .combiner = combiner,
                                       .finish = finish});
}

void ir_evaluate_formula(const ir_formula *formula, const element *variables, element *results) {
    element values[IR_MAX_FORMULA_LINES] = {0};
    for (int i = 0; i < formula->line_count; i++) {
        const ir_formula_line *line = &formula->lines[i];
        element operands[] = {values[line->operands[0]], values[line->operands[1]], values[line->operands[2]]};
        if (line->kind == IR_MAP)
            values[i] = ir_evaluate(line->op, ir_formula_operand_dtype(formula, line), line->dtype, operands);
        else
            values[i] = line->kind == IR_CONST ? line->bits : variables[line->bits];
    }
    for (int i = 0; i < formula->result_count; i++)
        results[i] = values[formula->results[i]];
}

static void print_value(const ir_formula *formula, int number, text *out) {
    const ir_formula_line *line = &formula->lines[number];
    if (line->kind == IR_CONST)
        ir_print_element(line->dtype, line->bits, out);
    else if (line->kind == IR_VARIABLE)
        text_append(out, "v%" PRId64, line->bits);
    else
        text_append(out, "t%d", number);
}

static void print_values(const ir_formula *formula, const int *numbers, int count, text *out) {
    for (int i = 0; i < count; i++) {
        text_append(out, "%s ", i ? "," : "");
        print_value(formula, numbers[i], out);
    }
    text_append(out, "\n");
}

void ir_print_formula(const char *name, const ir_formula *formula, int indent, text *out) {
    text_append(out, "%*s%s to", indent, "", name);
    print_values(formula, formula->results, formula->result_count, out);
    for (int i = 0; i < formula->line_count; i++) {
        const ir_formula_line *line = &formula->lines[i];
        if (line->kind != IR_MAP)
            continue;
        text_append(out, "%*st%d: %s = %s", indent + 2, "", i, serrate_dtype_name(line->dtype), ir_ops[line->op].name);
        print_values(formula, line->operands, ir_ops[line->op].arity, out);
    }
}

void ir_print_combiner(const ir_combiner *combiner, int indent, text *out) {
    text_append(out, "%*sinit to", indent, "");
    for (int part = 0; part < combiner->part_count; part++) {
        text_append(out, "%s %s ", part ? "," : "", serrate_dtype_name(combiner->dtypes[part]));
        ir_print_element(combiner->dtypes[part], combiner->init[part], out);
    }
    text_append(out, "\n");
    ir_print_formula("step", combiner->step, indent, out);
    ir_print_formula("merge", combiner->merge, indent, out);
}
