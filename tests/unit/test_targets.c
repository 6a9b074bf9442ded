/* LLVM ends the process over an instruction that it cannot select. So every op, cast, fold and scan of every dtype, and
 * random programs, are compiled for every target.
 *
 * Each instruction set gets all dtypes, and a CPU that only adds to one gets a few. `test_targets COUNT` gives every
 * CPU all of them, and COUNT programs; a pattern after that, such as 'cuda*', chooses targets. */
#include "frontend/kernel/kernel.h"
#include "frontend/symbols/symbol.h"
#include "tests/support/differential.h"
#include "tests/support/random_programs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_TARGETS = 64 };

typedef struct tested_target {
    const char *name;
    int number;
    bool is_instruction_set;
} tested_target;

static int program_count; /* zero in the usual run */

static void compile(serrate_kernel *kernel, const serrate_value *arguments, int argument_count,
                    serrate_explain_options options, const char *about) {
    if (getenv("SERRATE_TEST_VERBOSE"))
        print_error("%s\n", about);
    options.struct_size = sizeof options;
    options.stage = "asm";
    char *text;
    serrate_error err;
    if (serrate_kernel_explain(kernel, arguments, argument_count, &options, &text, &err) != SERRATE_OK)
        fail_msg("\"%s\" in\n%s", err.message, about);
    serrate_text_destroy(text);
    serrate_kernel_destroy(kernel);
}

/* --- Ops --- */

typedef struct tracing {
    serrate_builder *builder;
    const serrate_value *arguments; /* three vectors, and a ragged matrix */
    LIST(serrate_value) results;
} tracing;

static void add_result(tracing *traced, ir_node *node) {
    LIST_PUSH(&traced->builder->graph->arena, traced->results, symbol_value(symbol_create(traced->builder, node, 0)));
}

static void apply_every_op(void *context) {
    tracing *traced = context;
    ir_graph *graph = traced->builder->graph;
    ir_node *in[4];
    for (size_t i = 0; i < COUNT_OF(in); i++)
        in[i] = traced->arguments[i].as.symbol->view->node;
    serrate_dtype dtype = in[0]->dtype;
    for (ir_op op = 0; (int)op < ir_op_count; op++) {
        if (!ir_op_accepts(op, dtype) || op == IR_OP_CAST || op == IR_OP_BITCAST || op == IR_OP_UNRANK)
            continue;
        add_result(traced,
                   ir_map(graph, op, op == IR_OP_SELECT ? ir_cast(graph, in[0], SERRATE_BOOL) : in[0], in[1], in[2]));
        if (ir_ops[op].traits & IR_MONOID) {
            add_result(traced, ir_reduce(graph, op, in[3], dim_bit(1)));
            add_result(traced, ir_scan(graph, op, in[3], 1, dtype));
        }
    }
    for (serrate_dtype to = 0; (int)to < DTYPE_COUNT; to++)
        add_result(traced, ir_cast(graph, in[1], to));
}

static serrate_status trace(void *context, serrate_builder *builder, const serrate_value *arguments, int argument_count,
                            serrate_value *result, serrate_error *err) {
    (void)context, (void)argument_count;
    tracing traced = {builder, arguments};
    TRY(arena_try(&builder->graph->arena, apply_every_op, &traced, err));
    *result = (serrate_value){SERRATE_KIND_TUPLE, traced.results.count, .as.items = traced.results.items};
    return SERRATE_OK;
}

static void compile_ops(const char *target_name, serrate_dtype dtype, schedule_preference preference) {
    const char *name = serrate_dtype_name(dtype);
    char signature[128];
    snprintf(signature, sizeof signature, "(%s[n], %s[n], %s[n], %s[b, *])", name, name, name, name);
    serrate_kernel *kernel;
    serrate_error err;
    assert_ok(serrate_kernel_create(trace, NULL, NULL, &kernel, &err), &err);
    kernel->preference = preference;
    compile(kernel, NULL, 0, (serrate_explain_options){.target = target_name, .signature = signature}, signature);
}

/* --- Programs --- */

static void compile_random_program(const char *target_name, int64_t seed) {
    static const int64_t widths[] = {1, 3, 17, 64};
    dice dice = {seed * 10000000};
    serrate_dtype dtype = (serrate_dtype)(SERRATE_INT8 + dice_roll(&dice, SERRATE_FLOAT64 - SERRATE_INT8 + 1));
    random_shape shape = {dtype, 5, widths[dice_roll(&dice, COUNT_OF(widths))], 6, dice_roll(&dice, 2) * seed};
    serrate_value arguments[RANDOM_ARGUMENT_COUNT];
    random_arguments(&dice, shape, arguments);
    char about[RANDOM_PROGRAM_BYTES + 32];
    char *source = about + sprintf(about, "# %s\n", serrate_dtype_name(dtype));
    random_program(&dice, RANDOM_STRUCTURE, arguments, source);
    compile(differential_parse(source, SCHEDULE_CHEAPEST), arguments, RANDOM_ARGUMENT_COUNT,
            (serrate_explain_options){.target = target_name}, about);
    random_arguments_release(arguments);
}

/* A width that is compiled in gets vectors of its own, narrower than the target's. */
static void compile_narrow_loops(const char *target_name) {
    static const char source[] =
        "def g(x): return masked_select(x, x > 0, dim=1), x.cumsum(1, dtype=x.dtype), x.amax(1)\n"
        "def f(a, b): return g(a), g(b)";
    static const char *const signatures[] = {"(int8[n, 3], int8[m, 7])", "(int16[n, 3], int16[m, 7])"};
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        compile(differential_parse(source, SCHEDULE_INNERMOST), NULL, 0,
                (serrate_explain_options){.target = target_name, .signature = signatures[i]}, signatures[i]);
}

/* Unranking takes a constant. */
static void compile_combinations(const char *target_name) {
    compile(differential_parse("def f(x): return combinations(x, 3, dim=1).prod(2).sum(1)", SCHEDULE_CHEAPEST), NULL, 0,
            (serrate_explain_options){.target = target_name, .signature = "(float32[n, *])"}, "combinations");
}

static void compiles(void **state) {
    const tested_target *tested = *state;
    const char *libdevice = getenv("SERRATE_LIBDEVICE");
    if (strstr(tested->name, "cuda") && (!libdevice || access(libdevice, R_OK) != 0))
        skip();
    bool is_gpu = strstr(tested->name, "cuda") || strstr(tested->name, "spirv");
    bool takes_all = program_count || tested->is_instruction_set;
    /* Each target starts at another dtype, so that the samples together have them all. */
    int step = takes_all ? sample_step() : DTYPE_COUNT;
    for (int dtype = tested->number % step; dtype < DTYPE_COUNT; dtype += step) {
        compile_ops(tested->name, (serrate_dtype)dtype, SCHEDULE_INNERMOST);
        if (!is_gpu && program_count)
            compile_ops(tested->name, (serrate_dtype)dtype, SCHEDULE_SERIAL);
    }
    compile_narrow_loops(tested->name);
    compile_combinations(tested->name);
    for (int i = 0; i < (program_count ? program_count : takes_all ? 12 : 3); i += sample_step())
        compile_random_program(tested->name, (MOST_TARGETS * i) + tested->number);
}

/* Each instruction set; then some CPUs that only tune one, or add to it. */
static int list_targets(tested_target *targets) {
    static const char *const sets[] = {
        "spirv",   "x86_64:x86-64",       "x86_64:x86-64-v2", "x86_64:x86-64-v3", "x86_64:x86-64-v4",
        "aarch64", "aarch64:neoverse-v1", "riscv64",          "riscv64:+v",       "cuda"};
    static const char *const others[] = {"x86_64:znver3",
                                         "x86_64:sapphirerapids",
                                         "aarch64:cortex-a55",
                                         "aarch64:neoverse-v2",
                                         "aarch64:a64fx",
                                         "riscv64:sifive-u74",
                                         "riscv64:spacemit-x60",
                                         "riscv64:sifive-x280",
                                         "cuda:sm_75",
                                         "cuda:sm_80",
                                         "cuda:sm_86",
                                         "cuda:sm_89",
                                         "cuda:sm_90"};
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(sets); i++, count++)
        targets[count] = (tested_target){sets[i], count, true};
    for (size_t i = 0; i < COUNT_OF(others); i++, count++)
        targets[count] = (tested_target){others[i], count};
    return count;
}

int main(int argc, char **argv) {
    program_count = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    static tested_target targets[MOST_TARGETS];
    static struct CMUnitTest tests[MOST_TARGETS];
    int count = list_targets(targets);
    for (int i = 0; i < count; i++)
        tests[i] = (struct CMUnitTest){targets[i].name, compiles, .initial_state = &targets[i]};
    /* Not cmocka_run_group_tests(), whose sample would leave out whole targets. */
    return _cmocka_run_group_tests("targets", tests, (size_t)count, NULL, NULL);
}
