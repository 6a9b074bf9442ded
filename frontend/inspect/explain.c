/* Showing what a call would compile. */
#include "frontend/kernel/kernel.h"

#include "codegen/compile/listing.h"
#include "frontend/text/signature.h"
#include "frontend/trace/trace.h"
#include "runtime/core/stop.h"

#include <string.h>

typedef enum view {
    VIEW_OVERVIEW,
    VIEW_GRAPH,
    VIEW_STAGES,
    VIEW_LOWERED,
    VIEW_REWRITES,
    VIEW_LOOPS,
    VIEW_PLAN,
    VIEW_LLVM,
    VIEW_ASM
} view;

static const char *const view_names[] = {
    [VIEW_GRAPH] = "graph", [VIEW_STAGES] = "stages", [VIEW_LOWERED] = "lowered", [VIEW_REWRITES] = "rewrites",
    [VIEW_LOOPS] = "loops", [VIEW_PLAN] = "plan",     [VIEW_LLVM] = "llvm",       [VIEW_ASM] = "asm"};

typedef struct explanation {
    const serrate_kernel *kernel;
    serrate_explain_options options;
    view view;
    target machine;
    const flat_call *call;
    const signature *signature; /* in place of the call */
    ir_graph graph;
    arena arena;
    text printed;
} explanation;

static serrate_status parse_view(const char *name, view *out, serrate_error *err) {
    *out = VIEW_OVERVIEW;
    for (view known = VIEW_GRAPH; name && known <= VIEW_ASM; known++)
        *out = strcmp(name, view_names[known]) == 0 ? known : *out;
    if (name && *out == VIEW_OVERVIEW)
        return error_set(err, SERRATE_BAD_VALUE,
                         "unknown stage '%s': use graph, stages, lowered, rewrites, loops, plan, llvm or asm", name);
    return SERRATE_OK;
}

static void trace_signature(explanation *explain) {
    const signature *signature = explain->signature;
    explain->graph.default_dtype = explain->options.default_dtype;
    ir_node **nodes = signature_declare(&explain->graph, signature);
    serrate_error error;
    if (trace_kernel(&explain->graph, explain->kernel->trace, explain->kernel->context, signature->arguments,
                     signature->argument_count, nodes, &error) != SERRATE_OK)
        arena_raise(&explain->graph.arena, &error);
}

static void explain_graph(explanation *explain) {
    ir_graph *graph = &explain->graph;
    text *out = &explain->printed;
    if (explain->signature)
        trace_signature(explain);
    else
        kernel_trace(explain->kernel, explain->call, graph);
    if (!explain->signature && !explain->options.target)
        kernel_find_device(explain->call, graph, &explain->machine);
    if (explain->view == VIEW_GRAPH) {
        ir_print(graph, out);
        return;
    }
    ir_program program = kernel_program(explain->kernel, graph, &explain->machine);
    program.lowered_log = explain->view == VIEW_LOWERED ? out : NULL;
    program.rewrite_log = explain->view == VIEW_REWRITES ? out : NULL;
    ir_compile(&program);
    if (explain->view == VIEW_STAGES)
        fuse_print(program.fusion, out);
    if (explain->view == VIEW_OVERVIEW || explain->view == VIEW_PLAN)
        ir_print_plan(ir_build_plan(&program, &graph->arena), out);
    if (explain->view == VIEW_OVERVIEW || explain->view == VIEW_LOOPS)
        ir_print_loops(&program, out);
    if (explain->view == VIEW_LLVM || explain->view == VIEW_ASM)
        listing_print(&program, &explain->machine, explain->view == VIEW_ASM, out);
}

static void explain_all(void *context) {
    explanation *explain = context;
    arena_share_escape(&explain->graph.arena, &explain->arena);
    text_append(&explain->printed, "%s", "");
    if (!explain->options.signature) {
        explain_graph(explain);
        return;
    }
    signature_list signatures = signature_parse(&explain->arena, explain->options.signature);
    for (int i = 0; i < signatures.count; i++) {
        if (signatures.count > 1)
            text_append(&explain->printed, "%svariant %d of %d\n", i ? "\n" : "", i + 1, signatures.count);
        explain->signature = &signatures.items[i];
        explain_graph(explain);
        ir_graph_clear(&explain->graph);
    }
}

static serrate_status explain_to(explanation *explain, char **out, serrate_error *err) {
    TRY(parse_view(explain->options.stage, &explain->view, err));
    TRY(target_parse(explain->options.target, &explain->machine, err));
    explain->printed.arena = &explain->arena;
    TRY(arena_try(&explain->arena, explain_all, explain, err));
    TRY(stop_check(err));
    return text_export(&explain->printed, out, err);
}

serrate_status serrate_kernel_explain(serrate_kernel *kernel, const serrate_value *arguments, int argument_count,
                                      const serrate_explain_options *options, char **text, serrate_error *err) {
    NEED(text, err);
    *text = NULL;
    NEED(kernel, err);
    flat_call call;
    explanation explain = {.kernel = kernel, .call = &call};
    if (options)
        COPY_SHARED_FIELDS(&explain.options, options, options->struct_size);
    serrate_status status = flat_call_begin(&call, arguments, argument_count, explain.options.default_dtype, err);
    stop_request stop = {explain.options.should_stop, explain.options.context};
    stop_scope outer = stop_enter((stop_scope){&stop, true});
    if (status == SERRATE_OK)
        status = explain_to(&explain, text, err);
    stop_enter(outer);
    flat_call_end(&call);
    ir_graph_clear(&explain.graph);
    arena_clear(&explain.arena);
    return status;
}

void serrate_text_destroy(char *text) {
    memory_free(text);
}
