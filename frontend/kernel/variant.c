/* Making a variant: trace, compile, plan and load. No lock is held, so a trace may do anything. */
#include "frontend/kernel/kernel.h"

#include "codegen/jit/device_code.h"
#include "frontend/trace/trace.h"

#include <string.h>

/* After this many variants that differ only in an inner width, the next takes any width. */
enum { MOST_COMPILED_WIDTHS = 4 };

/* A graph of this many nodes, such as a model's, takes too long to compile for that. A last size that changes once is
 * then taken for a length, as that of a batch of token numbers is. */
enum { LARGE_GRAPH_NODES = 500 };

static void trace_with(const serrate_kernel *kernel, const flat_call *call, ir_graph *graph, bool joins_twins) {
    graph->default_dtype = call->default_dtype;
    graph->keeps_order = call->keeps_order;
    graph->is_op_by_op = kernel->is_op_by_op;
    ir_node **nodes = ARENA_NEW(&graph->arena, ir_node *, call->leaf_count);
    for (int leaf = 0; leaf < call->leaf_count; leaf++) {
        ir_parameter parameter = ir_parameter_of(&call->leaves[leaf]);
        nodes[leaf] = ir_argument(graph, &parameter);
        nodes[leaf] =
            nodes[joins_twins ? aliasing_first_twin(call->leaves, leaf) : flat_call_first_mention(call, leaf)];
    }
    serrate_error error;
    if (trace_kernel(graph, kernel->trace, kernel->context, call->arguments, call->argument_count, nodes, &error) !=
        SERRATE_OK)
        arena_raise(&graph->arena, &error);
}

void kernel_trace(const serrate_kernel *kernel, const flat_call *call, ir_graph *graph) {
    trace_with(kernel, call, graph, false);
    /* Two tensors over the same memory only matter to a kernel that writes, and only a trace shows whether it does. */
    bool has_twins = false;
    for (int leaf = 0; leaf < call->leaf_count && graph->writes.count > 0; leaf++)
        has_twins |= aliasing_first_twin(call->leaves, leaf) != flat_call_first_mention(call, leaf);
    if (has_twins) {
        ir_graph_clear(graph);
        trace_with(kernel, call, graph, true);
    }
}

device *kernel_find_device(const flat_call *call, ir_graph *graph, target *machine) {
    serrate_value *values = ARENA_NEW(&graph->arena, serrate_value, call->leaf_count + graph->captures.count);
    memcpy(values, call->leaves, (size_t)call->leaf_count * sizeof *values);
    for (int i = 0; i < graph->captures.count; i++)
        values[call->leaf_count + i] = (serrate_value){SERRATE_KIND_TENSOR, .as.tensor = graph->captures.items[i]};
    device *found;
    serrate_error error;
    if (tensor_find_device(values, call->leaf_count + graph->captures.count, &found, &error) != SERRATE_OK ||
        target_for_device(found, machine, &error) != SERRATE_OK)
        arena_raise(&graph->arena, &error);
    return found;
}

ir_program kernel_program(const serrate_kernel *kernel, ir_graph *graph, const target *machine) {
    return (ir_program){graph,
                        {machine->vector_bytes / 4, kernel->preference, target_is_gpu(machine),
                         .is_for_c = target_is_c(machine), .lacks_teams = machine->family == TARGET_PLUGIN_LLVM,
                         .vector_registers = target_vector_registers(machine)},
                        .sorts_only_in_stages = target_is_device(machine),
                        .may_specialize = true,
                        .watch = kernel->watch};
}

bool variant_has_signature(const variant *variant, const flat_call *call) {
    return variant->signature_bytes == call->signature_bytes &&
           memcmp(variant->signature, call->signature, call->signature_bytes) == 0;
}

typedef struct making {
    const serrate_kernel *kernel;
    const flat_call *call;
    target machine;
    ir_graph graph;
    ir_program program;
    text loops;
    variant *variant;
} making;

static int watched_count(const flat_call *call) {
    return (int)min_i64(call->leaf_count, FUSE_WATCHED_WIDTHS);
}

static int64_t last_size_of(const serrate_value *leaf) {
    const serrate_tensor *tensor = leaf->kind == SERRATE_KIND_TENSOR ? leaf->as.tensor : NULL;
    return tensor && tensor->type.rank > 0 ? tensor->sizes[tensor->type.rank - 1] : 0;
}

/* Among the variants for calls like this one. It also marks the arguments whose last size was another in any. */
static int count_compiled_widths(variant_table *table, const flat_call *call, const device *device, uint64_t *varied) {
    int count = 0;
    for (int slot = 0; table && slot < atomic_load(&table->slot_count); slot++) {
        const variant *other = variant_table_hold(table, slot);
        if (!other)
            continue;
        bool is_alike = other->device == device && variant_has_signature(other, call);
        count += is_alike && other->has_compiled_widths;
        for (int leaf = 0; is_alike && leaf < watched_count(call); leaf++)
            *varied |= (uint64_t)(other->last_sizes[leaf] != last_size_of(&call->leaves[leaf])) << leaf;
        variant_table_let_go(table, slot);
    }
    return count;
}

static void lower_call(making *making) {
    kernel_trace(making->kernel, making->call, &making->graph);
    stopwatch_lap(making->kernel->watch, PHASE_TRACE);
    device *device = making->variant->device = kernel_find_device(making->call, &making->graph, &making->machine);
    if (making->kernel->revise)
        making->kernel->revise(&making->graph, &making->machine);
    uint64_t varied = 0;
    int width_count = count_compiled_widths(atomic_load(&making->kernel->variants), making->call, device, &varied);
    making->program = kernel_program(making->kernel, &making->graph, &making->machine);
    making->program.may_specialize = width_count < MOST_COMPILED_WIDTHS;
    making->program.varied_widths = making->graph.nodes.count >= LARGE_GRAPH_NODES ? varied : 0;
    ir_compile(&making->program);
    making->loops = (text){.arena = &making->graph.arena};
    ir_print_loops(&making->program, &making->loops);
}

static const bool *find_loaded(const fusion *fusion, arena *lasting) {
    bool *is_loaded = ARENA_NEW(lasting, bool, fusion->graph->argument_count);
    for (int stage = 0; stage < fusion->stages.count; stage++) {
        const fuse_stage *fused = fusion->stages.items[stage];
        for (int i = 0; i < fused->uses.count; i++) {
            const fuse_buffer *buffer = fused->uses.items[i]->buffer;
            const ir_input *input = buffer && buffer->input >= 0 ? &fusion->graph->inputs.items[buffer->input] : NULL;
            if (input && input->lengths_of < 0)
                is_loaded[input->argument] = true;
        }
    }
    return is_loaded;
}

static const int **result_orders_of(const ir_graph *graph, arena *lasting) {
    const int **orders = ARENA_NEW(lasting, const int *, graph->results.count);
    for (int i = 0; i < graph->results.count; i++) {
        const ir_result *result = &graph->results.items[i];
        orders[i] =
            result->order ? arena_copy(lasting, result->order, (size_t)result->value->rank * sizeof(int)) : NULL;
    }
    return orders;
}

static void fill_variant(making *making) {
    const ir_graph *graph = &making->graph;
    const flat_call *call = making->call;
    variant *made = making->variant;
    arena *lasting = &made->arena;
    made->signature = arena_copy(lasting, call->signature, call->signature_bytes);
    made->signature_bytes = call->signature_bytes;
    made->plan = ir_build_plan(&making->program, lasting);
    made->has_compiled_widths = making->program.is_specialized;
    int64_t *last_sizes = ARENA_NEW(lasting, int64_t, watched_count(call));
    for (int leaf = 0; leaf < watched_count(call); leaf++)
        last_sizes[leaf] = last_size_of(&call->leaves[leaf]);
    made->last_sizes = last_sizes;
    made->result_orders = graph->keeps_order ? result_orders_of(graph, lasting) : NULL;
    if (making->kernel->watch)
        made->is_loaded = find_loaded(making->program.fusion, lasting);

    int *written = ARENA_NEW(lasting, int, graph->writes.count);
    int *twins = ARENA_NEW(lasting, int, call->leaf_count);
    for (int i = 0; i < graph->writes.count; i++)
        written[made->write_count++] = graph->writes.items[i].argument;
    for (int leaf = 0; leaf < call->leaf_count && made->write_count > 0; leaf++)
        twins[leaf] = aliasing_first_twin(call->leaves, leaf);
    made->guard_causes = kernel_guard_causes(graph, lasting);
    made->written = written;
    made->twins = twins;

    tensor_type *types = ARENA_NEW(lasting, tensor_type, graph->captures.count);
    made->capture_types = types;
    made->captures = ARENA_NEW(lasting, serrate_tensor *, graph->captures.count);
    for (int i = 0; i < graph->captures.count; i++) {
        types[i] = graph->captures.items[i]->type;
        made->captures[made->capture_count++] = serrate_tensor_retain(graph->captures.items[i]);
    }
    if (!graph->host.check)
        return;
    made->lent = arena_copy(lasting, graph->lent.items, (size_t)graph->lent.count * sizeof *made->lent);
    made->lent_count = graph->lent.count;
    made->host = graph->host;
    making->graph.host = (ir_host){0};
}

/* Planning allocates from both arenas, so either may be the one to fail. */
static void lower_and_fill(void *context) {
    making *making = context;
    lower_call(making);
    arena_share_escape(&making->variant->arena, &making->graph.arena);
    fill_variant(making);
    stopwatch_lap(making->kernel->watch, PHASE_LOWER);
}

serrate_status variant_create(const serrate_kernel *kernel, const flat_call *call, variant **out, serrate_error *err) {
    making making = {.kernel = kernel, .call = call};
    variant *made = making.variant = memory_allocate(sizeof *made);
    if (!made)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for a kernel's variant");
    serrate_status status = arena_try(&making.graph.arena, lower_and_fill, &making, err);
    if (status == SERRATE_OK && made->device)
        status = device_code_create(&making.program, making.loops.chars, &making.machine, &made->plan->image, err);
    else if (status == SERRATE_OK)
        status = jit_acquire(&making.program, making.loops.chars, &making.machine, made->plan, &made->code, err);
    ir_graph_clear(&making.graph);
    if (status != SERRATE_OK)
        variant_destroy(made);
    *out = status == SERRATE_OK ? made : NULL;
    return status;
}

void variant_return_loans(variant *variant) {
    for (int i = 0; i < variant->lent_count; i++) {
        serrate_tensor_release(variant->captures[variant->lent[i]]);
        variant->captures[variant->lent[i]] = NULL;
    }
}

void variant_destroy(variant *variant) {
    if (variant->host.release)
        variant->host.release(variant->host.context);
    for (int i = 0; i < variant->capture_count; i++)
        serrate_tensor_release(variant->captures[i]);
    jit_release(variant->code);
    device_code_destroy(variant->plan ? variant->plan->image : NULL);
    arena_clear(&variant->arena);
    memory_free(variant);
}
