/* The two steps that grad() and vjp() are made of, in every front end:
 *
 *     variables = <track>(tensors)
 *     results = f(*variables)
 *     gradients = <pull>(results, cotangents, variables) */
#include "frontend/functions/gradients/backward.h"
#include "frontend/symbols/value.h"
#include "ir/graph/marks.h"

static serrate_value tuple_of(const serrate_value *items, int count) {
    return (serrate_value){SERRATE_KIND_TUPLE, count, .as.items = items};
}

/* Each call of a vmap gets a gradient of its own, even for a tensor that they share. */
static serrate_value track(call *call) {
    int count;
    const serrate_value *tensors = call_items(call, "tensors", &count);
    serrate_value *variables = ARENA_NEW(&call->graph->arena, serrate_value, count);
    uint32_t levels = dims_before(call->builder->levels.rank);
    for (int i = 0; i < count; i++) {
        ir_node *x = symbol_read(tensors[i].as.symbol, levels);
        if (!dtype_is_float(x->dtype))
            call_fail(call, SERRATE_BAD_ARGUMENT, "only Tensors of floating point dtype can require gradients");
        variables[i] = symbol_value(symbol_create(call->builder, ir_track(call->graph, x), levels));
    }
    return tuple_of(variables, count);
}

static ir_node *variable_of(const call *call, const serrate_value *value) {
    const view *view = value->as.symbol->view;
    if (view->is_written)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "a leaf Variable that requires grad is being used in an in-place operation.");
    if (view->node->kind != IR_MARK || view->node->input <= 0)
        call_fail(call, SERRATE_BAD_CALL, "a gradient can be taken only for a tensor that <track> gave");
    return view->node;
}

/* Cotangents may have more: those of a vmap that began after the forward pass. */
static uint32_t levels_of_variables(const call *call, const serrate_value *variables, int count) {
    uint32_t levels = count ? variables[0].as.symbol->levels : call->levels;
    for (int i = 1; i < count; i++)
        if (variables[i].as.symbol->levels != levels)
            call_fail(call, SERRATE_BAD_CALL, "the variables of one gradient must be tracked within the same vmap");
    for (int level = dims_last(levels) + 1; level <= dims_last(call->levels); level++)
        if (dims_have(call->levels, level) && call->builder->levels.axes[level].parents)
            call_fail(
                call, SERRATE_UNSUPPORTED,
                "the function that vjp() gives cannot be mapped over a ragged dimension; call vjp() inside that vmap");
    return levels;
}

static ir_node *result_of(const call *call, const serrate_value *value, uint32_t levels) {
    if (!dtype_is_float(value_dtype(value)))
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "Expected each result to be a floating-point Tensor, but got one of dtype %s",
                  dtype_torch_name(value_dtype(value)));
    if (value->as.symbol->levels & ~levels)
        call_fail(call, SERRATE_BAD_CALL, "a result must leave the vmap that made it before its gradient is taken");
    return symbol_read(value->as.symbol, levels);
}

/* The cotangent `given`, with the very axes of `result`. */
static ir_node *seed_for(const call *call, ir_node *result, const serrate_value *given, int number) {
    arena *arena = &call->graph->arena;
    int rank = call_rank(call, result);
    if (given->kind == SERRATE_KIND_NONE && rank > 0)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "grad_and_value(f)(*args): Expected f(*args) to return a scalar Tensor, got tensor with %d dims. "
                  "Maybe you wanted to use the vjp or jacrev APIs instead?",
                  rank);
    if (given->kind == SERRATE_KIND_NONE)
        return expr_expand(like((expr){call, result}, 1), (expr){call, result}).node;
    if (!value_is_tensor(given))
        call_fail(call, SERRATE_BAD_CALL, "gradients can be either Tensors or None, but got %s",
                  value_type_name(given));
    ir_node *seed = call_operand_of(call, given).node;
    if (seed->rank != result->rank)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "Mismatch in shape: grad_output[%d] has %d dimensions and output[%d] has %d", number,
                  call_rank(call, seed), number, rank);
    domain whole = domain_of(call->graph, result, result->rank);
    reading source = reading_start(&whole, seed, call->hidden);
    for (int dim = call->hidden; dim < result->rank; dim++) {
        const char *pattern = arena_format(
            arena,
            "Mismatch in shape: grad_output[%d] has a size of {} and output[%d] has a size of {} in dimension %d",
            number, number, dim - call->hidden);
        term_match(&whole, (term_diagnostic){SERRATE_BAD_ARGUMENT, pattern, reading_length(&source, dim),
                                             domain_length(&whole, dim)});
        reading_follow(&source, dim, dim);
    }
    return reading_finish(&source);
}

/* A cotangent of None is one, for a result with no dimensions. */
static serrate_value pull(call *call) {
    arena *arena = &call->graph->arena;
    int result_count;
    int cotangent_count;
    int count;
    const serrate_value *given = call_items(call, "results", &result_count);
    const serrate_value *cotangents = call_items(call, "cotangents", &cotangent_count);
    const serrate_value *tensors = call_items(call, "variables", &count);
    if (cotangent_count != result_count)
        call_fail(call, SERRATE_BAD_CALL, "there are %d results, but %d cotangents", result_count, cotangent_count);

    uint32_t levels = levels_of_variables(call, tensors, count);
    ir_node **results = ARENA_NEW(arena, ir_node *, result_count);
    ir_node **seeds = ARENA_NEW(arena, ir_node *, result_count);
    for (int i = 0; i < result_count; i++) {
        results[i] = result_of(call, &given[i], levels);
        seeds[i] = seed_for(call, call_operand_of(call, &given[i]).node, &cotangents[i], i);
    }
    ir_node **variables = ARENA_NEW(arena, ir_node *, count);
    for (int i = 0; i < count; i++)
        variables[i] = variable_of(call, &tensors[i]);
    ir_node **gradients = ARENA_NEW(arena, ir_node *, count);
    if (levels == call->levels)
        backward_run(call, results, seeds, result_count, variables, gradients, count);
    else
        backward_run_batched(call, dims_count(levels), results, seeds, result_count, variables, gradients, count);
    serrate_value *items = ARENA_NEW(arena, serrate_value, count);
    for (int i = 0; i < count; i++)
        items[i] = call_result(call, gradients[i]);
    return tuple_of(items, count);
}

const function gradient_functions[] = {
    {"<track>", "tensors: Tensors", track},
    {"<pull>", "results: Tensors, cotangents: Any, variables: Tensors", pull},
    {0},
};
