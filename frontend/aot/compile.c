/* Compiling one variant: for each target its usual plan and, if that has guards, one that expands sizes of one. */
#include "frontend/aot/build.h"

#include "codegen/compile/listing.h"
#include "codegen/jit/device_code.h"
#include "frontend/trace/trace.h"

/* Sizes of one name are declared apart, so that the kernel's own checks compare them and give the JIT's messages.
 * Returns what the kernel objects to, and leaves by any other failure. */
static serrate_status trace_variant(const build *build, const build_variant *variant, library_plan_kind kind,
                                    ir_graph *graph, serrate_error *refusal) {
    const signature *signature = &variant->signature;
    const serrate_kernel *kernel = build->kernels.items[variant->kernel].parsed;
    ir_graph_clear(graph);
    graph->default_dtype = build->options.default_dtype;
    graph->takes_unit_sizes = kind == LIBRARY_EXPANDING;
    ir_node **nodes = ARENA_NEW(&graph->arena, ir_node *, signature->argument_count);
    for (int i = 0; i < signature->argument_count; i++)
        nodes[i] = ir_argument(graph, &signature->parameters[i]);
    serrate_status status = trace_kernel(graph, kernel->trace, kernel->context, signature->arguments,
                                         signature->argument_count, nodes, refusal);
    if (status == SERRATE_NO_MEMORY || status == SERRATE_INTERNAL)
        arena_raise(&graph->arena, refusal);
    return status;
}

static void note_effects(build_variant *variant, const ir_graph *graph, const plan *plan) {
    if (plan->result_count > LIBRARY_MAX_VALUES)
        arena_fail(&variant->arena, SERRATE_UNSUPPORTED, "a kernel of a library gives at most %d results, not %d",
                   LIBRARY_MAX_VALUES, plan->result_count);
    for (int i = 0; i < graph->writes.count; i++)
        variant->parameters[graph->writes.items[i].argument].is_written = true;
    for (int i = 0; i < graph->inputs.count; i++)
        if (!graph->inputs.items[i].parameter.is_number)
            variant->parameters[graph->inputs.items[i].argument].is_read_after_write |=
                graph->inputs.items[i].is_read_after_write;
    for (int i = 0; i < plan->result_count; i++) {
        const plan_buffer *buffer = &plan->buffers[plan->results[i]];
        LIST_PUSH(&variant->arena, variant->results, {buffer->type, buffer->argument});
    }
}

static void add_object(build_variant *variant, const target *machine, library_plan_kind kind, listing contents) {
    bool is_text = target_is_device(machine) || machine->family == TARGET_C;
    const char *path = arena_format(&variant->arena, "objects/v%d-%s%s.%s", variant->number, machine->name,
                                    kind == LIBRARY_EXPANDING ? "-expanding" : "", is_text ? "c" : "o");
    LIST_PUSH(&variant->arena, variant->objects, {path, contents.bytes, contents.size_bytes});
}

/* Gives `plan` its image. A GPU's code is only data to the host, so it goes in as C, which suits any host. */
static listing embed_code(arena *lasting, const ir_program *program, const target *machine, const char *symbol,
                          plan *plan) {
    arena *scratch = &program->graph->arena;
    listing code = listing_object(scratch, program, machine, symbol);
    device_image image = device_code_describe(program, machine, code.size_bytes);
    plan->image = arena_copy(scratch, &image, sizeof image);
    text source = build_write_code(scratch, symbol, code.bytes, code.size_bytes);
    return (listing){arena_copy(lasting, source.chars, source.length), source.length};
}

static bool has_sort(const loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++)
        if (loop->instrs.items[i]->inner && has_sort(loop->instrs.items[i]->inner))
            return true;
    return loop_count(loop, LOOP_SORT) > 0;
}

static bool program_sorts(const ir_program *program) {
    bool sorts = program->fusion->sorts.count > 0;
    for (int i = 0; i < program->stage_count; i++)
        sorts |= has_sort(program->stages[i].forms[FORM_PLAIN]->body);
    return sorts;
}

static const plan *compile_plan(const build *build, build_variant *variant, int target, library_plan_kind kind,
                                ir_graph *graph) {
    const struct target *machine = &build->targets[target];
    ir_program program = kernel_program(build->kernels.items[variant->kernel].parsed, graph, machine);
    /* A CPU's lanes would have to gather every expanded operand, and RV64GC has none. */
    if ((kind == LIBRARY_EXPANDING && !target_is_gpu(machine)) || (machine->family == TARGET_RISCV && !machine->offers))
        program.schedule.preference = SCHEDULE_SERIAL;
    program.sorts_only_in_stages |= build_is_freestanding(build);
    ir_compile(&program);
    variant->sorts |= program_sorts(&program);
    for (int i = 0; i < program.stage_count && build_is_freestanding(build); i++)
        program.stages[i].forms[FORM_CHUNKS] = NULL; /* one thread has no use for it */
    plan *plan = ir_build_plan(&program, &graph->arena);
    const char *symbol = build_plan_symbol(&graph->arena, build, variant, target, kind);
    if (build_is_freestanding(build))
        build_write_sizes(&program, symbol, &variant->plans);
    if (plan->stage_count > 0 && target_is_device(machine))
        add_object(variant, machine, kind, embed_code(&variant->arena, &program, machine, symbol, plan));
    else if (plan->stage_count > 0)
        add_object(variant, machine, kind, listing_object(&variant->arena, &program, machine, symbol));
    build_write_plan(plan, &program, symbol, &variant->plans);
    variant->has_plan[kind] = true;
    return plan;
}

/* The checks that come before a refusal have their say first, and its message may need the call's sizes. */
static void plan_refusal(const build *build, build_variant *variant, library_plan_kind kind, ir_graph *graph) {
    ir_defer_refusal(graph);
    ir_program program = kernel_program(build->kernels.items[variant->kernel].parsed, graph, build->targets);
    ir_compile(&program);
    plan *preconditions = ir_build_plan(&program, &graph->arena);
    preconditions->step_count = preconditions->precondition_count;
    preconditions->stage_count = 0;
    build_write_plan(preconditions, &program, build_plan_symbol(&graph->arena, build, variant, 0, kind),
                     &variant->plans);
    variant->has_plan[kind] = true;
}

static void compile_refusal(const build *build, build_variant *variant, ir_graph *graph, serrate_error *refusal) {
    variant->described.refusal_status = refusal->status;
    variant->described.refusal = arena_format(&variant->arena, "%s", refusal->message);
    plan_refusal(build, variant, LIBRARY_USUAL, graph);
    if (graph->guards_unit_sizes && trace_variant(build, variant, LIBRARY_EXPANDING, graph, refusal) != SERRATE_OK)
        plan_refusal(build, variant, LIBRARY_EXPANDING, graph);
}

void build_compile_variant(const build *build, build_variant *variant, ir_graph *graph) {
    serrate_error refusal;
    variant->plans.arena = variant->cases.arena = &variant->arena;
    for (int target = 0; target < build->target_count; target++) {
        if (trace_variant(build, variant, LIBRARY_USUAL, graph, &refusal) != SERRATE_OK) {
            compile_refusal(build, variant, graph, &refusal);
            break;
        }
        const plan *usual = compile_plan(build, variant, target, LIBRARY_USUAL, graph);
        if (target == 0)
            note_effects(variant, graph, usual);
        if (graph->guards_unit_sizes && trace_variant(build, variant, LIBRARY_EXPANDING, graph, &refusal) == SERRATE_OK)
            compile_plan(build, variant, target, LIBRARY_EXPANDING, graph);
    }
    (void)trace_variant(build, variant, LIBRARY_USUAL, graph, &refusal);
    build_record_answers(build, variant, graph);
}
