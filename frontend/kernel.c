/* Kernels: each call is traced, and run by the reference interpreter. */
#include "frontend/trace.h"
#include "ir/interpret.h"
#include "runtime/memory.h"

struct serrate_kernel {
    serrate_trace_fn trace;
    void *context;
    void (*release)(void *context);
};

serrate_status serrate_kernel_create(serrate_trace_fn trace, void *context, void (*release)(void *context),
                                     serrate_kernel **out, serrate_error *err) {
    *out = memory_allocate(sizeof **out);
    if (!*out)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for a kernel");
    **out = (serrate_kernel){trace, context, release};
    return SERRATE_OK;
}

void serrate_kernel_destroy(serrate_kernel *kernel) {
    if (kernel && kernel->release)
        kernel->release(kernel->context);
    memory_free(kernel);
}

serrate_status serrate_builder_inline(serrate_builder *builder, const serrate_kernel *kernel,
                                      const serrate_value *arguments, int argument_count, serrate_value *result,
                                      serrate_error *err) {
    return kernel->trace(kernel->context, builder, arguments, argument_count, result, err);
}

typedef struct call {
    ir_graph graph;
    serrate_kernel *kernel;
    const serrate_value *arguments;
    int argument_count;
    LIST(serrate_value) leaves;
    LIST(ir_node *) nodes;
    serrate_tensor **outputs;
} call;

static void declare(call *call, const serrate_value *values, int count) {
    for (int i = 0; i < count; i++) {
        if (values[i].kind == SERRATE_KIND_TUPLE || values[i].kind == SERRATE_KIND_SLICE)
            declare(call, values[i].as.items, values[i].item_count);
        if (values[i].kind < SERRATE_KIND_BOOL || values[i].kind > SERRATE_KIND_TENSOR)
            continue;
        ir_parameter parameter = ir_parameter_of(&values[i]);
        LIST_PUSH(&call->graph.arena, call->leaves, values[i]);
        LIST_PUSH(&call->graph.arena, call->nodes, ir_argument(&call->graph, &parameter));
    }
}

static void trace(void *context) {
    call *call = context;
    ir_graph *graph = &call->graph;
    declare(call, call->arguments, call->argument_count);
    serrate_error error;
    if (trace_kernel(graph, call->kernel->trace, call->kernel->context, call->arguments, call->argument_count,
                     call->nodes.items, &error) != SERRATE_OK)
        arena_raise(&graph->arena, &error);
    ir_verify(graph);
    for (int i = 0; i < graph->captures.count; i++)
        LIST_PUSH(&graph->arena, call->leaves, {.kind = SERRATE_KIND_TENSOR, .as.tensor = graph->captures.items[i]});
    call->outputs = ARENA_NEW(&graph->arena, serrate_tensor *, graph->results.count + graph->writes.count);
}

static serrate_status run(call *call, serrate_tensor **results, int capacity, serrate_error *err) {
    ir_graph *graph = &call->graph;
    TRY(arena_try(&graph->arena, trace, call, err));
    if (graph->results.count > capacity)
        return error_set(err, SERRATE_BAD_CALL, "the kernel has %d results", graph->results.count);
    TRY(ir_interpret(graph, call->leaves.items, call->outputs, err));
    for (int i = 0; i < graph->writes.count; i++) {
        serrate_tensor *target = call->leaves.items[graph->writes.items[i].argument].as.tensor;
        serrate_tensor *value = call->outputs[graph->results.count + i];
        if (tensor_same_shape(target, value))
            tensor_copy_values(target, value);
        else
            tensor_swap(target, value);
    }
    for (int i = 0; i < graph->results.count; i++) {
        int argument = graph->results.items[i].argument;
        results[i] = serrate_tensor_retain(argument < 0 ? call->outputs[i] : call->leaves.items[argument].as.tensor);
    }
    for (int i = 0; i < graph->results.count + graph->writes.count; i++)
        serrate_tensor_release(call->outputs[i]);
    return SERRATE_OK;
}

serrate_status serrate_kernel_call(serrate_kernel *kernel, const serrate_value *arguments, int argument_count,
                                   serrate_tensor **results, int result_capacity, int *result_count,
                                   serrate_error *err) {
    call call = {.kernel = kernel, .arguments = arguments, .argument_count = argument_count};
    serrate_status status = run(&call, results, result_capacity, err);
    if (result_count)
        *result_count = call.graph.results.count;
    ir_graph_clear(&call.graph);
    return status;
}

serrate_status serrate_kernel_explain(serrate_kernel *kernel, const serrate_value *arguments, int argument_count,
                                      const serrate_explain_options *options, char **out, serrate_error *err) {
    (void)options;
    call call = {.kernel = kernel, .arguments = arguments, .argument_count = argument_count};
    serrate_status status = arena_try(&call.graph.arena, trace, &call, err);
    text printed = {.arena = &call.graph.arena};
    ir_print(&call.graph, &printed);
    *out = memory_allocate(printed.length + 1);
    __builtin_memcpy(*out, printed.chars, printed.length);
    ir_graph_clear(&call.graph);
    return status;
}

void serrate_text_destroy(char *text) {
    memory_free(text);
}

void serrate_cache_describe(serrate_cache_info *info) {
    (void)info;
}

const char *serrate_version(void) {
    return SERRATE_VERSION;
}
