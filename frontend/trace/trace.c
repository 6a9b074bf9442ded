/* Tracing a kernel: its arguments become symbols, builder calls become nodes, and what it returns becomes results. */
#include "frontend/trace/trace.h"
#include "frontend/shapes/shape.h"

#include "frontend/calls/in_place.h"
#include "frontend/calls/parameters.h"
#include "frontend/functions/catalog.h"
#include "frontend/symbols/value.h"
#include "ir/graph/marks.h"
#include "runtime/core/stop.h"

#include <string.h>

/* --- One builder call --- */

typedef struct request {
    serrate_builder *builder;
    const char *name;
    serrate_value arguments; /* a tuple */
    serrate_value result;
} request;

/* Takes `out=` from the arguments. It is None if there is none. */
static serrate_value take_out(arena *arena, serrate_value *arguments) {
    serrate_value out = {SERRATE_KIND_NONE};
    serrate_value *others = ARENA_NEW(arena, serrate_value, arguments->item_count);
    int count = 0;
    for (int i = 0; i < arguments->item_count; i++) {
        const serrate_value *argument = &arguments->as.items[i];
        if (argument->name && strcmp(argument->name, "out") == 0 && !out.name)
            out = *argument;
        else
            others[count++] = *argument;
    }
    *arguments = (serrate_value){SERRATE_KIND_TUPLE, count, .as.items = others};
    return out;
}

/* A function that can compute in any dtype, such as sum(), computes in that of the tensor it writes. */
static void default_dtype_to(const binding *bound, const serrate_value *target) {
    for (int i = 0; i < bound->argument_count && value_is_tensor(target); i++) {
        serrate_value *argument = &bound->arguments[i];
        if (argument->kind == SERRATE_KIND_NONE && strcmp(argument->name, "dtype") == 0)
            *argument = (serrate_value){SERRATE_KIND_DTYPE, .name = argument->name, .as.dtype = value_dtype(target)};
    }
}

/* Keeps a function's results from fusing with their readers. Views stay views, as in PyTorch. */
static void store_results(const serrate_value *result) {
    for (int i = 0; result->kind == SERRATE_KIND_TUPLE && i < result->item_count; i++)
        store_results(&result->as.items[i]);
    if (!value_is_tensor(result))
        return;
    view *view = result->as.symbol->view;
    if (!view->source && !view->input && view->node->rank > 0)
        view->node = ir_packed(result->as.symbol->builder->graph, view->node);
}

static void note_as_visible(const serrate_value *result) {
    for (int i = 0; result->kind == SERRATE_KIND_TUPLE && i < result->item_count; i++)
        note_as_visible(&result->as.items[i]);
    if (value_is_tensor(result))
        result->as.symbol->view->node->is_user_visible = true;
}

static void apply(void *context) {
    request *request = context;
    serrate_builder *builder = request->builder;
    arena *arena = &builder->graph->arena;
    const char *name = function_short_name(request->name);
    function_entry entry = catalog_find(request->name);
    if (!entry.overloads && catalog_is_torch_name(name))
        arena_fail(arena, SERRATE_BAD_SOURCE, CATALOG_MISSING, request->name);
    if (!entry.overloads)
        arena_fail(arena, SERRATE_BAD_SOURCE, "there is no function '%s'", name);

    uint32_t levels = 0;
    serrate_value arguments = value_adopt(builder, &request->arguments, &levels);
    serrate_value out = entry.form == FORM_PLAIN ? take_out(arena, &arguments) : (serrate_value){SERRATE_KIND_NONE};
    binding bound = parameters_bind(arena, name, entry, arguments.as.items, arguments.item_count);
    call call = {builder,         builder->graph, bound.function,    bound.argument_count,
                 bound.arguments, levels,         dims_count(levels)};
    /* Numbers are immutable, so `n += 1` is only `n + 1`. */
    bool updates = entry.form == FORM_IN_PLACE || call_bool(&call, "inplace") ||
                   (entry.form == FORM_AUGMENTED && value_is_tensor(bound.arguments));
    default_dtype_to(&bound, updates ? bound.arguments : &out);

    builder->graph->function = call_name(&call);
    request->result = bound.function->body(&call);
    note_as_visible(&request->result);
    if (catalog_keeps_order(bound.function))
        call_keep_order(&call, &request->result);
    if (builder->graph->is_op_by_op)
        store_results(&request->result);
    if (updates)
        request->result = in_place_update(&call, request->result);
    else if (out.kind != SERRATE_KIND_NONE)
        request->result = in_place_output(&call, request->result, out);
}

static serrate_status serve(void (*body)(void *), request *request, serrate_value *result, serrate_error *err) {
    TRY(arena_try(&request->builder->graph->arena, body, request, err));
    *result = request->result;
    return SERRATE_OK;
}

serrate_status serrate_builder_call(serrate_builder *builder, const char *function, const serrate_value *arguments,
                                    int argument_count, serrate_value *result, serrate_error *err) {
    if (!builder || !function || !result)
        return error_set(err, SERRATE_BAD_CALL, "serrate_builder_call() needs a builder, a function and a result");
    request request = {builder, function, {SERRATE_KIND_TUPLE, argument_count, .as.items = arguments}};
    return serve(apply, &request, result, err);
}

static void specialize(void *context) {
    request *request = context;
    uint32_t levels = 0;
    const serrate_value *number = value_adopt(request->builder, &request->arguments, &levels).as.items;
    if (!value_is_number(number) && !value_is_tensor(number))
        arena_fail(&request->builder->graph->arena, SERRATE_BAD_CALL, "expected a number, not %s",
                   value_type_name(number));
    request->result = value_specialize(request->builder, number, "this number");
}

serrate_status serrate_builder_specialize(serrate_builder *builder, const serrate_value *number,
                                          serrate_value *constant, serrate_error *err) {
    if (!builder || !number || !constant)
        return error_set(err, SERRATE_BAD_CALL, "serrate_builder_specialize() needs a builder, a number and a result");
    request request = {.builder = builder, .arguments = {SERRATE_KIND_TUPLE, 1, .as.items = number}};
    return serve(specialize, &request, constant, err);
}

typedef struct depending {
    ir_graph *graph;
    serrate_dependency dependency;
} depending;

static void lend_captures(void *context) {
    const depending *request = context;
    ir_graph *graph = request->graph;
    graph->lent.count = 0;
    for (int i = 0; i < request->dependency.lent_count; i++) {
        if (i == IR_MAX_CAPTURES || !request->dependency.lent || !request->dependency.lent[i])
            arena_fail(&graph->arena, SERRATE_BAD_CALL, "a dependency lends at most %d tensors, none of them NULL",
                       IR_MAX_CAPTURES);
        int argument = graph->inputs.items[ir_capture(graph, request->dependency.lent[i])->input].argument;
        LIST_PUSH(&graph->arena, graph->lent, argument - (graph->argument_count - graph->captures.count));
    }
}

serrate_status serrate_builder_depend(serrate_builder *builder, const serrate_dependency *dependency,
                                      serrate_error *err) {
    depending request = {builder ? builder->graph : NULL};
    if (dependency)
        COPY_SHARED_FIELDS(&request.dependency, dependency, dependency->struct_size);
    if (!builder || !request.dependency.check || builder->graph->host.check)
        return error_set(err, SERRATE_BAD_CALL, "a trace can have one dependency, which needs a check");
    TRY(arena_try(&builder->graph->arena, lend_captures, &request, err));
    builder->graph->host = (ir_host){request.dependency.check, request.dependency.release, request.dependency.context};
    return SERRATE_OK;
}

static void give_name(void *context) {
    const request *request = context;
    ir_graph *graph = request->builder->graph;
    graph->name = arena_format(&graph->arena, "%s", request->name);
}

void serrate_builder_name(serrate_builder *builder, const char *name) {
    if (builder && name && !builder->graph->name)
        arena_try(&builder->graph->arena, give_name, &(request){builder, name}, NULL);
}

void serrate_symbol_describe(const serrate_symbol *symbol, serrate_symbol_info *info) {
    if (!symbol || !info)
        return;
    int hidden = dims_count(symbol->levels);
    serrate_symbol_info known = {.struct_size = info->struct_size,
                                 .dtype = symbol->view->node->dtype,
                                 .rank = symbol_rank(symbol),
                                 .is_number = symbol->is_number,
                                 .is_batched = hidden > 0,
                                 .is_written = view_first_source(symbol->view)->is_written};
    for (int dim = 0; dim < known.rank; dim++)
        known.ragged |= symbol->view->node->axes[hidden + dim].parents >> hidden ? dim_bit(dim) : 0;
    COPY_SHARED_FIELDS(info, &known, info->struct_size);
}

/* --- A whole kernel --- */

serrate_status trace_call(serrate_trace_fn trace, void *context, serrate_builder *builder,
                          const serrate_value *arguments, int argument_count, serrate_value *result,
                          serrate_error *err) {
    if (argument_count < 0 || (argument_count > 0 && !arguments))
        return error_set(err, SERRATE_BAD_CALL, "a list of %d arguments is malformed", argument_count);
    serrate_error said = {SERRATE_OK};
    serrate_value returned = {SERRATE_KIND_NONE};
    serrate_status status = trace(context, builder, arguments, argument_count, &returned, &said);
    if (status == SERRATE_OK) {
        *result = returned;
        return SERRATE_OK;
    }
    said.message[sizeof said.message - 1] = '\0';
    if ((unsigned)status > SERRATE_STOPPED)
        return error_set(err, SERRATE_BAD_CALL, "a trace function returned %d, which is not a serrate_status%s%s",
                         (int)status, *said.message ? ": " : "", said.message);
    if (!*said.message)
        return error_set(err, status, "a trace function failed with status %d, and gave no message", (int)status);
    return error_set(err, status, "%s", said.message);
}

typedef struct tracing {
    serrate_builder builder;
    ir_node *const *next_node;
    serrate_value arguments; /* a tuple */
    serrate_value result;
} tracing;

/* The kernel has already limited how deep tuples go. */
static serrate_value symbolize(tracing *tracing, serrate_value value) {
    serrate_builder *builder = &tracing->builder;
    if (value.kind == SERRATE_KIND_TUPLE || value.kind == SERRATE_KIND_SLICE) {
        serrate_value *items = ARENA_NEW(&builder->graph->arena, serrate_value, value.item_count);
        for (int i = 0; i < value.item_count; i++)
            items[i] = symbolize(tracing, value.as.items[i]);
        value.as.items = items;
    } else if (value.kind == SERRATE_KIND_TENSOR) {
        value.kind = SERRATE_KIND_SYMBOL;
        value.as.symbol = symbol_of_argument(builder, *tracing->next_node++);
    } else if (value.kind != SERRATE_KIND_SYMBOL && value_is_number(&value)) {
        value.kind = SERRATE_KIND_SYMBOL;
        value.as.symbol = symbol_create(builder, *tracing->next_node++, 0);
        value.as.symbol->is_number = true;
    }
    return value;
}

static void declare_arguments(void *context) {
    tracing *tracing = context;
    tracing->arguments = symbolize(tracing, tracing->arguments);
}

static void add_results(serrate_builder *builder, const serrate_value *value) {
    ir_graph *graph = builder->graph;
    if (value->kind == SERRATE_KIND_TUPLE) {
        for (int i = 0; i < value->item_count; i++)
            add_results(builder, &value->as.items[i]);
        return;
    }
    if (value->kind == SERRATE_KIND_NONE)
        return;
    if (!value_is_tensor(value) && !value_is_number(value))
        arena_fail(&graph->arena, SERRATE_BAD_CALL, "a kernel can return tensors, numbers and tuples of them, not %s",
                   value_type_name(value));
    if (graph->results.count == SERRATE_MAX_RESULTS)
        arena_fail(&graph->arena, SERRATE_BAD_CALL, "a kernel can have at most %d results", SERRATE_MAX_RESULTS);

    view *view = value_is_tensor(value) ? value->as.symbol->view : NULL;
    int argument = view && view->input && view->is_written ? graph->inputs.items[view->input->input].argument : -1;
    ir_result result = {value_read(builder, value, 0), argument};
    if (graph->keeps_order && view && argument < 0 && result.value->rank > 1)
        result.order = strides_settle_order(graph, view_strides(graph, view), result.value);
    if (result.order)
        result.value = shape_permute(graph, result.value, result.order, "return", 0);
    LIST_PUSH(&graph->arena, graph->results, result);
}

static void declare_results(void *context) {
    tracing *tracing = context;
    uint32_t levels = 0;
    serrate_value result = value_adopt(&tracing->builder, &tracing->result, &levels);
    add_results(&tracing->builder, &result);
    ir_remove_marks(tracing->builder.graph);
}

static serrate_status trace_whole(ir_graph *graph, serrate_trace_fn trace, void *context,
                                  const serrate_value *arguments, int argument_count, ir_node *const *nodes,
                                  serrate_error *err) {
    tracing tracing = {{graph}, nodes, {SERRATE_KIND_TUPLE, argument_count, .as.items = arguments}};
    TRY(dtype_choose_default(graph->default_dtype, &graph->default_dtype, err));
    TRY(arena_try(&graph->arena, declare_arguments, &tracing, err));
    TRY(trace_call(trace, context, &tracing.builder, tracing.arguments.as.items, argument_count, &tracing.result, err));
    serrate_status status = arena_try(&graph->arena, declare_results, &tracing, err);
    if (status != SERRATE_OK)
        error_locate(err, graph->location);
    return status;
}

/* A trace is its caller's own code, and is not stopped: `should_stop` could then run amid one of its builder calls. */
serrate_status trace_kernel(ir_graph *graph, serrate_trace_fn trace, void *context, const serrate_value *arguments,
                            int argument_count, ir_node *const *nodes, serrate_error *err) {
    stop_scope outer = stop_enter((stop_scope){0});
    serrate_status status = trace_whole(graph, trace, context, arguments, argument_count, nodes, err);
    stop_enter(outer);
    return status;
}
