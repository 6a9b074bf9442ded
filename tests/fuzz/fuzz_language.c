/* The kernel language. An input is a kernel file whose first line, such as "# (x=float32[4, *], n=int)", gives the
 * arguments to make up. Each is traced, fused and lowered. A share of them also go through LLVM and run, and those with
 * no rounding to differ in are held against the interpreter. */
#include "frontend/inspect/bench.h"
#include "ir/graph/interpret.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* LLVM takes some twenty times as long as all that comes before it. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
enum { ONE_COMPILED_IN = 8 };
#else
enum { ONE_COMPILED_IN = 1 };
#endif

enum { MOST_COMPILED_NODES = 2000 };

typedef struct trial {
    serrate_kernel *kernel;
    const char *signature;
    arena arena;
    bench_inputs inputs;
    flat_call call;
    ir_graph graph;
} trial;

static void make_arguments(void *context) {
    trial *run = context;
    bench_inputs_make(&run->arena, &(serrate_bench_options){.signature = run->signature, .rows = "skewed:5"}, NULL,
                      &run->inputs);
}

static void trace(void *context) {
    trial *run = context;
    kernel_trace(run->kernel, &run->call, &run->graph);
}

/* Whether generated code owes the interpreter's very bits. */
static bool is_exact(const ir_graph *graph) {
    for (int id = 0; id < graph->nodes.count; id++) {
        const ir_node *node = graph->nodes.items[id];
        bool folds_floats = (node->kind == IR_REDUCE || node->kind == IR_SCAN) && dtype_is_float(node->dtype);
        bool shows_nan_bits = node->op == IR_OP_BITCAST || node->op == IR_OP_COPYSIGN;
        if (folds_floats || (node->kind == IR_MAP && (ir_ops[node->op].max_ulp > 0 || shows_nan_bits)))
            return false;
    }
    return true;
}

/* The interpreter goes first. It stores every value, so what it has memory for cannot run long. */
static void interpret_and_call(trial *run) {
    static serrate_tensor *expected[SERRATE_MAX_RESULTS + SERRATE_MAX_ARGUMENTS];
    static serrate_tensor *got[SERRATE_MAX_RESULTS];
    const ir_graph *graph = &run->graph;
    serrate_error err = {0};
    serrate_status reference = ir_interpret(&run->graph, run->call.leaves, expected, &err);
    bool has_answers = fuzz_is_taken(reference, &err);
    if (reference == SERRATE_NO_MEMORY)
        return;
    int count = 0;
    serrate_status status = serrate_kernel_call(run->kernel, run->inputs.values.items, run->inputs.values.count, got,
                                                SERRATE_MAX_RESULTS, &count, &err);
    bool has_run = fuzz_is_taken(status, &err);
    bool is_comparable = has_answers && graph->writes.count == 0 && is_exact(graph);
    if (is_comparable && status != SERRATE_NO_MEMORY)
        fuzz_require_ok(status, &err);
    for (int i = 0; has_run && i < count; i++) {
        if (is_comparable)
            fuzz_require_same(got[i], expected[i], "a result");
        serrate_tensor_release(got[i]);
    }
    for (int i = 0; has_answers && i < graph->results.count + graph->writes.count; i++)
        serrate_tensor_release(expected[i]);
}

static void lower_and_perhaps_run(trial *run, bool is_compiled) {
    const serrate_value *arguments = run->inputs.values.items;
    int count = run->inputs.values.count;
    serrate_error err = {0};
    char *text;
    if (!fuzz_is_taken(serrate_kernel_explain(run->kernel, arguments, count, NULL, &text, &err), &err))
        return;
    serrate_text_destroy(text);
    if (!is_compiled)
        return;
    fuzz_require_ok(flat_call_begin(&run->call, arguments, count, SERRATE_FLOAT32, &err), &err);
    fuzz_require_ok(arena_try(&run->graph.arena, trace, run, &err), &err);
    if (run->graph.nodes.count <= MOST_COMPILED_NODES)
        interpret_and_call(run);
    ir_graph_clear(&run->graph);
    flat_call_end(&run->call);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    setenv("SERRATE_CACHE_DIR", "", true);
    serrate_threads_set(1);
    fuzz_limit_memory();
    assert(data);
    uint64_t hash = XXH64(data, size_bytes, 0);
    fuse_set_stage_size(hash >> 62 == 0 ? (uint8_t)(hash >> 32) : 0);
    char *comment = fuzz_take_line(&(fuzz_bytes){(const char *)data, size_bytes});
    trial run = {.signature = comment + strspn(comment, "# ")};
    serrate_error err = {0};
    if (fuzz_is_taken(serrate_kernel_parse((const char *)data, size_bytes, NULL, &run.kernel, &err), &err) &&
        fuzz_is_taken(arena_try(&run.arena, make_arguments, &run, &err), &err))
        lower_and_perhaps_run(&run, hash % ONE_COMPILED_IN == 0);
    serrate_kernel_destroy(run.kernel);
    bench_inputs_release(&run.inputs);
    arena_clear(&run.arena);
    free(comment);
    return 0;
}
