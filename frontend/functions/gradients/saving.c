/* For a host's autograd, whose forward and backward passes are two kernels. Both trace the same calls. The first also
 * returns the costly values that the second would read, and the second takes those in place of its own:
 *
 *     variable = <watch>(x)                  variable = <watch>(x)
 *     y = x @ w                              y = x @ w
 *     copy = <if costly>(y)                  <restore>(y, saved)
 *     ...                                    ...
 *     <backward reads>(results, ...)         <pull>(results, ...) */
#include "frontend/functions/gradients/backward.h"
#include "frontend/symbols/value.h"
#include "ir/graph/marks.h"

enum { MOST_VISITS = 256 };

static view *view_of(const serrate_value *tensor) {
    return tensor->as.symbol->view;
}

static ir_node *own_node(const call *call, const serrate_value *tensor) {
    return ir_find(view_read(call->graph, view_of(tensor)));
}

static ir_node **nodes_named(const call *call, const char *name, int *count) {
    const serrate_value *tensors = call_items(call, name, count);
    ir_node **nodes = ARENA_NEW(&call->graph->arena, ir_node *, *count);
    for (int i = 0; i < *count; i++)
        nodes[i] = own_node(call, &tensors[i]);
    return nodes;
}

static view *base_of_input(const call *call) {
    view *base = view_of(&call->arguments[0]);
    if (base->source)
        call_fail(call, SERRATE_BAD_CALL, "%s takes a tensor that is no view", call_name(call));
    return base;
}

/* Whether each of `nodes` is among the flagged ones. */
static serrate_value flags_of(const call *call, const bool *flags, ir_node *const *nodes, int count) {
    serrate_value *items = ARENA_NEW(&call->graph->arena, serrate_value, count);
    for (int i = 0; i < count; i++)
        items[i] = value_of_constant(SERRATE_BOOL, flags[nodes[i]->id]);
    return (serrate_value){SERRATE_KIND_TUPLE, count, .as.items = items};
}

/* --- Variables --- */

/* Unlike <track>, it leaves the tensor its strides and its memory, so that it can still be written. */
static serrate_value watch(call *call) {
    view *base = base_of_input(call);
    base->node = ir_track(call->graph, base->node);
    return call_result(call, base->node);
}

/* Whether a gradient passes from the input to each variable. */
static serrate_value reaches(call *call) {
    ir_node *result = own_node(call, &call->arguments[0]);
    int count;
    ir_node **variables = nodes_named(call, "variables", &count);
    bool *is_reached = ARENA_NEW(&call->graph->arena, bool, call->graph->nodes.count);
    is_reached[result->id] = dtype_is_float(result->dtype);
    for (int id = result->id; id >= 0; id--) {
        const ir_node *node = call->graph->nodes.items[id];
        uint32_t operands = is_reached[id] ? ir_differentiable_operands(node) : 0;
        for (int i = 0; i < node->operand_count; i++)
            is_reached[node->operands[i]->id] |= dims_have(operands, i) && node->operands[i]->is_tracked;
    }
    return flags_of(call, is_reached, variables, count);
}

/* A write through detach() leaves a mark whose slope is one, or a choice between such a mark and the old value. */
static bool has_history_of(const ir_node *node, const ir_node *variable, int *visits) {
    if (node == variable || ++*visits > MOST_VISITS)
        return node == variable;
    if (node->kind == IR_MAP && node->op == IR_OP_SELECT)
        return has_history_of(node->operands[1], variable, visits) &&
               has_history_of(node->operands[2], variable, visits);
    if (node->kind != IR_MARK || ir_slope_count(node) != 1)
        return false;
    ir_slope slope = ir_slope_at(node, 0);
    return slope.factor->kind == IR_CONST && element_to_double(slope.factor->dtype, slope.factor->bits) == 1 &&
           has_history_of(slope.input, variable, visits);
}

/* Whether gradients see none of the writes to a watched tensor. */
static serrate_value keeps_history(call *call) {
    bool keeps = has_history_of(own_node(call, &call->arguments[0]), own_node(call, &call->arguments[1]), &(int){0});
    return value_of_constant(SERRATE_BOOL, keeps);
}

/* --- Saved values --- */

static int count_long_axes(const ir_node *node) {
    int count = 0;
    for (int dim = 0; dim < node->rank; dim++)
        count += !ir_is_const(node->axes[dim].length, 1);
    return count;
}

/* Whether computing `result` takes far more than reading it does. A float that is picked from others, as by amax, is
 * never saved: it may be compared with them, and they may come out a bit different when they are computed again. */
static bool is_costly_step(const ir_node *node, const ir_node *result) {
    bool folds = node->kind == IR_REDUCE && count_long_axes(node->operands[0]) > count_long_axes(result);
    if (!dtype_is_float(result->dtype))
        return folds || node->kind == IR_SCATTER || node->kind == IR_ARGSORT;
    return (folds || node->kind == IR_SCATTER) && node->op == IR_OP_ADD && !node->combiner &&
           dtype_is_float(node->dtype);
}

/* It looks only at the nodes of the function that made `result`. */
static bool has_costly_step(const ir_node *node, const ir_node *result, int *visits) {
    if (++*visits > MOST_VISITS || (node != result && node->is_user_visible))
        return false;
    if (is_costly_step(node, result))
        return true;
    for (int i = 0; i < (node->kind == IR_MARK ? 1 : node->operand_count); i++)
        if (has_costly_step(node->operands[i], result, visits))
            return true;
    return false;
}

/* The input's present value, with the axes of vmap as plain ones; or None. */
static serrate_value if_costly(call *call) {
    const view *made = view_of(&call->arguments[0]);
    if (made->source || !has_costly_step(made->node, made->node, &(int){0}))
        return (serrate_value){SERRATE_KIND_NONE};
    return symbol_value(symbol_create(call->builder, made->node, 0));
}

static void note_operands(const ir_node *node, bool *is_read) {
    for (int i = 0; i < (node->kind == IR_MARK ? 1 : node->operand_count); i++)
        is_read[node->operands[i]->id] = true;
    for (int dim = 0; node->indices && dim < node->operands[0]->rank; dim++)
        if (node->indices[dim].value)
            is_read[node->indices[dim].value->id] = true;
}

/* Builds a backward pass that nothing will use, to tell which of `values` it would read if they were all saved. */
static serrate_value backward_reads(call *call) {
    ir_graph *graph = call->graph;
    int result_count;
    int variable_count;
    int count;
    ir_node **results = nodes_named(call, "results", &result_count);
    ir_node **variables = nodes_named(call, "variables", &variable_count);
    ir_node **values = nodes_named(call, "values", &count);
    ir_node **seeds = ARENA_NEW(&graph->arena, ir_node *, result_count);
    ir_node **gradients = ARENA_NEW(&graph->arena, ir_node *, variable_count);
    for (int i = 0; i < result_count; i++)
        seeds[i] = ir_track(graph, results[i]);
    backward_run(call, results, seeds, result_count, variables, gradients, variable_count);

    /* By node, what it is known as without being computed. Readers see through a keepdim, or the like, to its operand.
     */
    const ir_node **known_as = ARENA_NEW(&graph->arena, const ir_node *, graph->nodes.count);
    for (int i = 0; i < result_count; i++)
        known_as[seeds[i]->id] = seeds[i];
    for (int i = count - 1; i >= 0; i--) {
        known_as[values[i]->id] = values[i];
        if (values[i]->kind == IR_REINDEX && !values[i]->operands[0]->is_user_visible)
            known_as[values[i]->operands[0]->id] = values[i];
    }
    bool *is_read = ARENA_NEW(&graph->arena, bool, graph->nodes.count);
    bool *is_wanted = ARENA_NEW(&graph->arena, bool, graph->nodes.count);
    for (int i = 0; i < variable_count; i++)
        is_read[gradients[i]->id] = true;
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        if (is_read[id] && known_as[id])
            is_wanted[known_as[id]->id] = true;
        else if (is_read[id])
            note_operands(graph->nodes.items[id], is_read);
    }
    serrate_value *items = ARENA_NEW(&graph->arena, serrate_value, count);
    for (int i = 0; i < count; i++) { /* of equal values, only the first */
        items[i] = value_of_constant(SERRATE_BOOL, is_wanted[values[i]->id]);
        is_wanted[values[i]->id] = false;
    }
    return (serrate_value){SERRATE_KIND_TUPLE, count, .as.items = items};
}

/* Gives the input the value that <if costly> copied, and leaves it its gradient. */
static serrate_value restore(call *call) {
    view *base = base_of_input(call);
    ir_node *saved = own_node(call, &call->arguments[1]);
    if (saved->dtype != base->node->dtype || saved->rank != base->node->rank)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "a saved value has another dtype or rank than the one that it stands for");
    domain whole = domain_of(call->graph, base->node, base->node->rank);
    reading source = reading_start(&whole, saved, 0);
    for (int dim = 0; dim < saved->rank; dim++) {
        term_match(&whole, (term_diagnostic){SERRATE_BAD_ARGUMENT, "a saved value has the size {}, and should have {}",
                                             reading_length(&source, dim), domain_length(&whole, dim)});
        reading_follow(&source, dim, dim);
    }
    base->node = ir_with_slopes(call->graph, reading_finish(&source), &(ir_slope){base->node}, 1);
    return call_self(call);
}

const function saving_functions[] = {
    {"<watch>", "input: Tensor", watch},
    {"<reaches>", "input: Tensor, variables: Tensors", reaches},
    {"<has history of>", "input: Tensor, variable: Tensor", keeps_history},
    {"<if costly>", "input: Tensor", if_costly},
    {"<backward reads>", "results: Tensors, variables: Tensors, values: Tensors", backward_reads},
    {"<restore>", "input: Tensor, saved: Tensor", restore},
    {0},
};
