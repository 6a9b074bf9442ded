/* Why a kernel was compiled again, and the warning for a cause that keeps coming back. */
#include "frontend/kernel/kernel.h"

#include <stdio.h>

/* A sweep over dtypes and ranks is ordinary, so new signatures are allowed more. */
enum { MANY_COMPILES = 32, MANY_SIGNATURES = 128 };

/* The first number or size that `node` is computed from. */
static compile_cause cause_of(const ir_graph *graph, const ir_node *node) {
    while (node->kind != IR_NUMBER && node->kind != IR_SIZE && node->kind != IR_ROW_LENGTH) {
        const ir_node *next = NULL;
        for (int i = node->operand_count - 1; i >= 0; i--)
            next = node->operands[i]->kind == IR_CONST ? next : node->operands[i];
        if (!next)
            return (compile_cause){CAUSE_SIGNATURE};
        node = next;
    }
    int leaf = graph->inputs.items[node->input].argument;
    if (leaf >= graph->argument_count - graph->captures.count)
        return (compile_cause){CAUSE_CAPTURE};
    return node->kind != IR_NUMBER ? (compile_cause){CAUSE_SIZE, leaf, node->dim} : (compile_cause){CAUSE_VALUE, leaf};
}

const compile_cause *kernel_guard_causes(const ir_graph *graph, arena *lasting) {
    compile_cause *causes = ARENA_NEW(lasting, compile_cause, graph->preconditions.count);
    for (int i = 0, count = 0; i < graph->preconditions.count; i++)
        if (graph->preconditions.items[i].kind == IR_GUARD || graph->preconditions.items[i].kind == IR_GUARD_ROWS)
            causes[count++] = cause_of(graph, graph->preconditions.items[i].a);
    return causes;
}

void kernel_count_compile(serrate_kernel *kernel, const flat_call *call, compile_cause cause,
                          const serrate_kernel_options *options) {
    bool is_argument = cause.kind == CAUSE_VALUE || cause.kind == CAUSE_SIZE;
    int counter = is_argument ? CAUSE_VALUE + (cause.leaf % (CAUSE_COUNTERS - CAUSE_VALUE)) : (int)cause.kind;
    int count = atomic_fetch_add(&kernel->compile_counts[counter], 1) + 1;
    if (!options->warn || count != (cause.kind == CAUSE_SIGNATURE ? MANY_SIGNATURES : MANY_COMPILES))
        return;
    char size[40];
    snprintf(size, sizeof size, "the size of dimension %d", cause.dim);
    const char *const texts[] = {[CAUSE_SIGNATURE] = "the types and constants among its arguments",
                                 [CAUSE_CAPTURE] = "what it captures",
                                 [CAUSE_VALUE] = "the value",
                                 [CAUSE_SIZE] = size};
    options->warn(options->context, texts[cause.kind], is_argument ? flat_call_argument_of(call, cause.leaf) : -1);
}
