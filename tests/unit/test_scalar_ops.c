/* Every exact op and every cast, on the awkward values of every dtype, as vectors and as scalars, on every target. */
#include "frontend/kernel/kernel.h"
#include "frontend/symbols/symbol.h"
#include "tests/support/differential.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

static const double awkward_reals[] = {
    0,
    -0.0,
    1,
    -1,
    0.5,
    -0.5,
    1.5,
    2.5,
    -2.5,
    0.1,
    7,
    -3,
    255.75,
    -129,
    65504,
    65519,
    65520,
    0x1p-14,
    0x1p-24,
    0x1p-25,
    0x3p-25,
    0x1p-133,
    FLT_MAX,
    0x1.01p0,
    0x1p23,
    0x1p31,
    -0x1p31,
    0x1p32,
    0x1p63,
    -0x1p63,
    0x1.8p63,
    0x1p64,
    DBL_MAX,
    INFINITY,
    -INFINITY,
    NAN,
    0x1.002000001p0,
    0x1.fffffep22,
    0x1.fffffffffffffp51,
};

static const int64_t awkward_integers[] = {
    0,      1,     -1,       2,         -2,        3,         7,          8,         15,
    16,     31,    32,       63,        64,        127,       -128,       255,       32767,
    -32768, 65535, 16777217, 123456789, INT32_MAX, INT32_MIN, UINT32_MAX, INT64_MAX, INT64_MIN,
};

/* Operand number `which` runs through the values so that the first two meet in every pair. */
static serrate_value awkward_operand(serrate_dtype dtype, int which) {
    int64_t count = dtype_is_float(dtype) ? COUNT_OF(awkward_reals) : COUNT_OF(awkward_integers);
    int64_t size = count * count;
    serrate_value made = {SERRATE_KIND_TENSOR};
    serrate_error err;
    assert_ok(serrate_tensor_create(&(serrate_layout){sizeof(serrate_layout), dtype, 1, &size}, &made.as.tensor, &err),
              &err);
    for (int64_t at = 0; at < size; at++) {
        const int64_t picks[] = {at / count, at % count, ((at / count) + (3 * at)) % count};
        element value = dtype_is_float(dtype) ? element_from_double(dtype, awkward_reals[picks[which]])
                                              : ir_convert(awkward_integers[picks[which]], SERRATE_INT64, dtype);
        element_store(dtype, made.as.tensor->data, at, value);
    }
    return made;
}

typedef struct tracing {
    serrate_builder *builder;
    const serrate_value *arguments;
    serrate_value *result;
} tracing;

static void apply_every_op(void *context) {
    const tracing *traced = context;
    ir_graph *graph = traced->builder->graph;
    ir_node *operands[3];
    for (int i = 0; i < 3; i++) {
        operands[i] = traced->arguments[i].as.symbol->view->node;
        ir_require_equal(graph, operands[0]->axes[0].length, operands[i]->axes[0].length, SERRATE_BAD_ARGUMENT,
                         "{} {}");
    }
    serrate_dtype dtype = operands[0]->dtype;
    LIST(serrate_value) results = {0};
    for (int op = 0; op < ir_op_count; op++) {
        if (ir_ops[op].max_ulp > 0 || !ir_op_accepts((ir_op)op, dtype) || op == IR_OP_CAST || op == IR_OP_BITCAST ||
            (ir_ops[op].traits & IR_ON_POSITIONS))
            continue;
        ir_node *first = op == IR_OP_SELECT ? ir_cast(graph, operands[0], SERRATE_BOOL) : operands[0];
        ir_node *node = ir_map(graph, (ir_op)op, first, operands[1], operands[2]);
        LIST_PUSH(&graph->arena, results, symbol_value(symbol_create(traced->builder, node, 0)));
    }
    for (int to = 0; to < DTYPE_COUNT; to++)
        LIST_PUSH(&graph->arena, results,
                  symbol_value(symbol_create(traced->builder, ir_cast(graph, operands[1], (serrate_dtype)to), 0)));
    *traced->result = (serrate_value){SERRATE_KIND_TUPLE, results.count, .as.items = results.items};
}

static serrate_status trace(void *context, serrate_builder *builder, const serrate_value *arguments, int argument_count,
                            serrate_value *result, serrate_error *err) {
    (void)context, (void)argument_count;
    return arena_try(&builder->graph->arena, apply_every_op, &(tracing){builder, arguments, result}, err);
}

static void ops_match_the_interpreter(void **state) {
    serrate_dtype dtype = *(serrate_dtype *)*state;
    serrate_value operands[] = {awkward_operand(dtype, 0), awkward_operand(dtype, 1), awkward_operand(dtype, 2)};
    for (int number = 0; number < DIFFERENTIAL_TARGET_COUNT; number++) {
        for (int preference = 0; preference <= SCHEDULE_SERIAL && differential_use_target(number); preference++) {
            serrate_kernel *kernel;
            serrate_error err;
            char about[64];
            snprintf(about, sizeof about, "target %d with preference %d", number, preference);
            assert_ok(serrate_kernel_create(trace, NULL, NULL, &kernel, &err), &err);
            kernel->preference = (schedule_preference)preference;
            assert_true(differential_check(kernel, operands, 3, 0, about));
            serrate_kernel_destroy(kernel);
        }
    }
    for (int i = 0; i < 3; i++)
        serrate_tensor_release(operands[i].as.tensor);
}

int main(void) {
    serrate_dtype dtypes[DTYPE_COUNT];
    struct CMUnitTest tests[DTYPE_COUNT];
    for (int i = 0; i < DTYPE_COUNT; i++) {
        dtypes[i] = (serrate_dtype)i;
        tests[i] =
            (struct CMUnitTest){serrate_dtype_name(dtypes[i]), ops_match_the_interpreter, .initial_state = &dtypes[i]};
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
