/* The math functions on each target that runs here: their error, their exact values, and that layout changes no bit. */
#include "codegen/llvm/target.h"
#include "ir/graph/op.h"
#include "tests/support/samples.h"
#include "tools/ulp/measure.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const serrate_dtype dtypes[] = {SERRATE_FLOAT32, SERRATE_FLOAT64};

static void use_target(void **state) {
    target machine;
    if (target_parse(*state, &machine, NULL) != SERRATE_OK || !target_runs_here(&machine))
        skip();
    setenv("SERRATE_TARGET", *state, 1);
}

/* NULL unless emit_math() serves the op. */
static const ulp_function *function_of(int op) {
    if (op != IR_OP_REM && ir_ops[op].max_ulp == 0)
        return NULL;
    const ulp_function *function = ulp_function_named(op == IR_OP_REM ? "fmod" : ir_ops[op].name);
    assert_non_null(function);
    return function;
}

static void assert_within(const ulp_function *function, double max_ulp) {
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        ulp_worst worst;
        serrate_error err;
        assert_ok(ulp_measure(function, dtypes[i], 20000, &worst, &err), &err);
        if (worst.error > max_ulp)
            fail_msg("%s(%a, %a) in %s is %a, off by %g ulp", function->name, worst.arguments[0], worst.arguments[1],
                     serrate_dtype_name(dtypes[i]), worst.result, worst.error);
    }
}

static void errors_are_within_max_ulp(void **state) {
    use_target(state);
    for (int op = 0; op < ir_op_count; op++)
        if (function_of(op))
            assert_within(function_of(op), ir_ops[op].max_ulp);
    static const char *const composed[] = {"sigmoid", "silu", "gelu", "gelu_tanh", "softplus", "logsigmoid", "logit"};
    for (size_t i = 0; i < COUNT_OF(composed); i++)
        assert_within(ulp_function_named(composed[i]), 4);
}

static long double always_one(long double x, long double y) {
    (void)x, (void)y;
    return 1;
}

static long double identity(long double x, long double y) {
    (void)y;
    return x;
}

static void wrong_results_are_noticed(void **state) {
    (void)state;
    static const struct {
        ulp_function function;
        double error;
    } cases[] = {
        {{.expression = "ones_like(x)", 1, always_one}, 0},
        {{.expression = "ones_like(x) + 3 / 8388608", 1, always_one}, 3},
        {{.expression = "where(x == 0, abs(x), x)", 1, identity}, INFINITY},
        {{.expression = "where(x != x, 0, x)", 1, identity}, INFINITY},
        {{.expression = "clamp(x, max=3.4028234e38)", 1, identity}, INFINITY},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ulp_worst worst;
        serrate_error err;
        assert_ok(ulp_measure(&cases[i].function, SERRATE_FLOAT32, 100, &worst, &err), &err);
        assert_true(worst.error == cases[i].error);
    }
}

/* What programs rely on, although a bound on the error does not promise it. */
static const char *const laws[] = {
    "(exp(x * 0) == 1) & (cos(x * 0) == 1) & (cosh(x * 0) == 1) & (erfc(x * 0) == 1) | ~isfinite(x)",
    "~(abs(sin(x)) > 1) & ~(abs(cos(x)) > 1) & ~(abs(tanh(x)) > 1) & ~(abs(erf(x)) > 1) & ~(cosh(x) < 1)",
    "(abs(erf(x)) == 1) & (abs(tanh(x)) == 1) & (expm1(-abs(x)) == -1) & (erfc(-abs(x)) == 2) | ~(abs(x) > 40)",
    "(exp(x) == 0) & (exp2(x) == 0) & (erfc(-x) == 0) | ~(x < -1100)",
    "(log2(exp2(round(x))) == round(x)) | ~(abs(x) < 127)",
    "(log10(pow(10, round(x))) == round(x)) | ~(abs(x - 5) < 5)",
    "(pow(round(x), x * 0 + 2) == round(x) * round(x)) | ~(abs(x) < 4000)",
    "(pow(x * 0 + 3, round(x) + 1) == 3 * pow(x * 0 + 3, round(x))) | ~(abs(x - 7) < 7)",
    "(hypot(3 * round(x), 4 * round(x)) == 5 * abs(round(x))) | ~(abs(x) < 800)",
    "(pow(x, ones_like(x)) == x) | isnan(x)",
};

static void exact_values_are_exact(void **state) {
    use_target(state);
    for (size_t i = 0; i < COUNT_OF(laws); i++) {
        char expression[512];
        (void)snprintf(expression, sizeof expression, "ones_like(x) * (%s)", laws[i]);
        assert_within(&(ulp_function){laws[i], expression, 1, always_one}, 0);
    }
}

enum { VALUE_COUNT = 1500 };

/* `row_count` rows of `width` values, `row_stride` apart. With no rows, one value of rank zero. */
typedef struct view {
    int64_t first, row_count, width, row_stride;
} view;

static serrate_tensor *call_on(serrate_kernel *kernel, int arity, serrate_dtype dtype, char *values, view part) {
    serrate_layout layout = {.struct_size = sizeof layout,
                             .dtype = dtype,
                             .rank = part.row_count ? 2 : 0,
                             .sizes = (int64_t[]){part.row_count, part.width},
                             .strides = (int64_t[]){part.row_stride, 1}};
    serrate_value arguments[] = {{.kind = SERRATE_KIND_TENSOR, .name = "x"},
                                 {.kind = SERRATE_KIND_TENSOR, .name = "y"}};
    serrate_error err;
    for (int k = 0; k < 2; k++) { /* each y is the next x */
        layout.data = values + ((part.first + k) * serrate_dtype_size(dtype));
        assert_ok(serrate_tensor_wrap(&layout, NULL, NULL, &arguments[k].as.tensor, &err), &err);
    }
    serrate_tensor *result = NULL;
    assert_ok(serrate_kernel_call(kernel, arguments, arity, &result, 1, NULL, &err), &err);
    for (int k = 0; k < 2; k++)
        serrate_tensor_release(arguments[k].as.tensor);
    return result;
}

static void assert_layouts_agree(const ulp_function *function, serrate_dtype dtype) {
    static const view views[] = {{3, 1, 1400, 1400}, {1, 50, 24, 27}, {700, 0, 1, 0}, {901, 0, 1, 0}, {1302, 0, 1, 0}};
    union {
        float float32[VALUE_COUNT + 1];
        double float64[VALUE_COUNT + 1];
    } values;
    for (int i = 0; i <= VALUE_COUNT; i++) {
        double arguments[2];
        ulp_input_at(&(ulp_inputs){dtype, 1, VALUE_COUNT}, i, arguments);
        if (dtype == SERRATE_FLOAT32)
            values.float32[i] = (float)arguments[0];
        else
            values.float64[i] = arguments[0];
    }
    serrate_kernel *kernel = NULL;
    serrate_error err;
    assert_ok(ulp_parse(function, &kernel, &err), &err);
    serrate_tensor *whole =
        call_on(kernel, function->arity, dtype, (char *)&values, (view){0, 1, VALUE_COUNT, VALUE_COUNT});
    for (const view *part = views; part < views + COUNT_OF(views); part++) {
        serrate_tensor *result = call_on(kernel, function->arity, dtype, (char *)&values, *part);
        for (int64_t i = 0; i < max_i64(1, part->row_count) * part->width; i++) {
            double actual = sample_item(result, i);
            double expected =
                sample_item(whole, part->first + (i / part->width * part->row_stride) + (i % part->width));
            if (actual != expected && !(isnan(actual) && isnan(expected)))
                fail_msg("%s gives %a in one layout and %a in another", function->name, actual, expected);
        }
        serrate_tensor_release(result);
    }
    serrate_tensor_release(whole);
    serrate_kernel_destroy(kernel);
}

/* One function for each way that lanes could meet: AVX-512 pieces, a rare branch and the C library. */
static void layout_changes_no_bit(void **state) {
    use_target(state);
    static const char *const names[] = {"exp", "log", "sin", "tan", "pow", "fmod"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (size_t k = 0; k < COUNT_OF(dtypes); k++)
            assert_layouts_agree(ulp_function_named(names[i]), dtypes[k]);
}

#define ON_TARGET(test, name) {#test " on " name, test, .initial_state = (name)}
#define ON_EACH_TARGET(test) \
    ON_TARGET(test, "host"), ON_TARGET(test, "x86_64-linux-gnu:x86-64-v3"), ON_TARGET(test, "x86_64-linux-gnu:x86-64")

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrong_results_are_noticed),
        ON_EACH_TARGET(errors_are_within_max_ulp),
        ON_EACH_TARGET(exact_values_are_exact),
        ON_EACH_TARGET(layout_changes_no_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
