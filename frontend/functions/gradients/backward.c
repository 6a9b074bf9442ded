/* The walk of the backward pass, and adding up cotangents. */
#include "frontend/functions/gradients/backward.h"

#include "ir/graph/marks.h"

/* --- Cotangents --- */

static expr masked(expr value, expr mask) {
    return mask.node ? choose(mask, value, like(value, 0)) : value;
}

static expr masked_value(cotangent g) {
    return masked(masked(g.value, g.is_chosen), g.is_kept);
}

expr cotangent_filled(cotangent g, const ir_node *model) {
    return expr_expand(masked_value(g), (expr){g.value.call, (ir_node *)model});
}

cotangent cotangent_where(cotangent g, expr condition) {
    g.is_chosen = g.is_chosen.node ? both(g.is_chosen, condition) : condition;
    return g;
}

static expr either_mask(expr a, expr b) {
    if (!a.node || !b.node)
        return (expr){0};
    return a.node == b.node ? a : either(a, b);
}

static cotangent sum_of(cotangent a, cotangent b) {
    if (a.is_chosen.node == b.is_chosen.node && a.is_kept.node == b.is_kept.node)
        return cotangent_like(a, plus(a.value, b.value));
    return (cotangent){plus(masked_value(a), masked_value(b)), either_mask(a.is_chosen, b.is_chosen),
                       either_mask(a.is_kept, b.is_kept)};
}

static bool is_between(const backward *pass, const ir_node *node) {
    return node->id >= pass->first_id && node->id - pass->first_id < pass->count;
}

bool backward_wants(const backward *pass, const ir_node *node) {
    return is_between(pass, node) && pass->is_wanted[node->id - pass->first_id];
}

void backward_give(backward *pass, const ir_node *operand, const ir_node *model, cotangent share) {
    if (!backward_wants(pass, operand))
        return;
    share.value = cast(share.value, working_dtype(operand->dtype));
    if (operand->rank < model->rank) {
        ir_node *items = cotangent_filled(share, model).node;
        share = (cotangent){{pass->call, ir_reduce(pass->call->graph, IR_OP_ADD, items, dims_before(model->rank))}};
    }
    cotangent *total = &pass->cotangents[operand->id - pass->first_id];
    *total = total->value.node ? sum_of(*total, share) : share;
}

void backward_refuse(const backward *pass, const ir_node *node) {
    call_fail(pass->call, SERRATE_UNSUPPORTED, "the derivative for '%s' is not implemented",
              node->function ? node->function : "this function");
}

/* --- The walk --- */

static void backward_mark(backward *pass, const ir_node *node, cotangent g) {
    if (ir_lacks_rule(node) && backward_wants(pass, ir_slope_at(node, 1).input))
        backward_refuse(pass, node);
    for (int i = 0; i < ir_slope_count(node); i++) {
        ir_slope slope = ir_slope_at(node, i);
        expr factor = cast((expr){pass->call, slope.factor}, g.value.node->dtype);
        backward_give(pass, slope.input, node, cotangent_like(g, times(g.value, factor)));
    }
}

static void backward_node(backward *pass, ir_node *node, cotangent g) {
    if (node->is_user_visible)
        g = (cotangent){masked(g.value, g.is_chosen), .is_kept = g.is_kept};
    switch (node->kind) {
    case IR_MAP: backward_map(pass, node, g); break;
    case IR_MARK: backward_mark(pass, node, g); break;
    case IR_REINDEX: backward_reindex(pass, node, g); break;
    case IR_MERGE: backward_merge(pass, node, g); break;
    case IR_REDUCE: backward_reduce(pass, node, g); break;
    case IR_SCAN: backward_scan(pass, node, g); break;
    case IR_SCATTER: backward_scatter(pass, node, g); break;
    case IR_CHECK:
    case IR_SORTED:
    case IR_PACKED: backward_give(pass, node->operands[0], node, g); break;
    case IR_CONST:
    case IR_NUMBER:
    case IR_INPUT:
    case IR_SIZE:
    case IR_STRIDE:
    case IR_ROW_LENGTH:
    case IR_IOTA:
    case IR_ARGSORT:
    case IR_FILTER:
    case IR_VARIABLE: backward_refuse(pass, node);
    }
}

static void find_wanted(backward *pass) {
    for (int at = 0; at < pass->count; at++) {
        const ir_node *node = pass->call->graph->nodes.items[pass->first_id + at];
        uint32_t operands = node->is_tracked ? ir_differentiable_operands(node) : 0;
        for (int i = 0; i < node->operand_count; i++)
            pass->is_wanted[at] |= dims_have(operands, i) && backward_wants(pass, node->operands[i]);
    }
}

backward backward_start(const call *call, ir_node *const *variables, int variable_count) {
    ir_graph *graph = call->graph;
    backward pass = {call, graph->nodes.count};
    for (int i = 0; i < variable_count; i++)
        pass.first_id = (int)min_i64(pass.first_id, variables[i]->id);
    pass.count = graph->nodes.count - pass.first_id;
    pass.is_wanted = ARENA_NEW(&graph->arena, bool, pass.count);
    pass.cotangents = ARENA_NEW(&graph->arena, cotangent, pass.count);
    for (int i = 0; i < variable_count; i++)
        pass.is_wanted[variables[i]->id - pass.first_id] = true;
    find_wanted(&pass);
    return pass;
}

void backward_run(const call *call, ir_node *const *results, ir_node *const *seeds, int result_count,
                  ir_node *const *variables, ir_node **gradients, int variable_count) {
    ir_graph *graph = call->graph;
    backward pass = backward_start(call, variables, variable_count);
    for (int i = 0; i < result_count; i++)
        backward_give(&pass, results[i], results[i], (cotangent){{call, seeds[i]}});
    const char *function = graph->function;
    for (int at = pass.count - 1; at >= 0; at--) {
        ir_node *node = graph->nodes.items[pass.first_id + at];
        graph->function = node->function;
        if (pass.cotangents[at].value.node)
            backward_node(&pass, node, pass.cotangents[at]);
    }
    graph->function = function;

    for (int i = 0; i < variable_count; i++) {
        cotangent g = pass.cotangents[variables[i]->id - pass.first_id];
        g.value = g.value.node ? g.value : like((expr){call, variables[i]}, 0);
        gradients[i] = cast(cotangent_filled(g, variables[i]), variables[i]->dtype).node;
    }
}
