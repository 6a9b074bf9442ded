/* The builder through its C interface, and what it leaves in the graph. */
#include "tests/support/language_cases.h"

#include "runtime/core/error.h"
#include "runtime/tensor/tensor.h"

#include <string.h>

static serrate_value zeros(int64_t rows, int64_t columns) {
    static const int64_t data[64];
    serrate_layout layout = {sizeof layout, SERRATE_INT64, 2, (int64_t[]){rows, columns}, .data = (void *)data};
    serrate_value value = {SERRATE_KIND_TENSOR};
    serrate_error err;
    assert_ok(serrate_tensor_create(&layout, &value.as.tensor, &err), &err);
    return value;
}

/* Runs `trace` on zeros of shape [2, 3] and the number 1.5. */
static void assert_traces_to(serrate_trace_fn trace, void *context, const char *values) {
    serrate_value arguments[] = {zeros(2, 3), {SERRATE_KIND_FLOAT, .as.real = 1.5}};
    serrate_kernel *kernel;
    language_outcome outcome = {0};
    assert_ok(serrate_kernel_create(trace, context, NULL, &kernel, &outcome.err), &outcome.err);
    assert_ok(language_call(kernel, arguments, COUNT_OF(arguments), &outcome), &outcome.err);
    assert_string_equal(outcome.values, values);
    serrate_kernel_destroy(kernel);
    serrate_tensor_release(arguments[0].as.tensor);
}

#define TRACE_FN(name) \
    static serrate_status name(void *context __attribute__((unused)), serrate_builder *builder, \
                               const serrate_value *arguments, int argument_count __attribute__((unused)), \
                               serrate_value *result, serrate_error *err)

TRACE_FN(call_badly) {
    serrate_value loop = {SERRATE_KIND_TUPLE, 1, .as.items = &loop};
    serrate_value malformed[] = {{(serrate_kind)99},
                                 {SERRATE_KIND_TENSOR},
                                 {SERRATE_KIND_TUPLE, 2},
                                 {SERRATE_KIND_SLICE},
                                 {SERRATE_KIND_DTYPE, .as.dtype = (serrate_dtype)99}};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_refused(serrate_builder_call(builder, "clone", &malformed[i], 1, result, err), err, SERRATE_BAD_VALUE,
                       "malformed");
    assert_refused(serrate_builder_call(builder, "cat", &loop, 1, result, err), err, SERRATE_BAD_VALUE, "nested");
    assert_refused(serrate_builder_call(builder, "", arguments, 1, result, err), err, SERRATE_BAD_SOURCE,
                   "no function");
    assert_int_equal(serrate_builder_call(builder, "+=", arguments, 2, result, NULL), SERRATE_BAD_ARGUMENT);
    /* Each list of parameters is read on the way to this error. */
    const char *name;
    for (int i = 0; (name = serrate_function_name(i, NULL)); i++)
        assert_refused(serrate_builder_call(builder, name, NULL, 0, result, err), err, SERRATE_BAD_CALL,
                       strchr(name, '.') ? strchr(name, '.') + 1 : name);
    return serrate_builder_call(builder, "+", arguments, 2, result, err);
}

static void failures_leave_the_builder_usable(void **state) {
    (void)state;
    assert_traces_to(call_badly, NULL, "[[1.5, 1.5, 1.5], [1.5, 1.5, 1.5]]");
}

TRACE_FN(add_to_capture) {
    serrate_value operands[] = {*(serrate_value *)context, {SERRATE_KIND_INT, .as.integer = 1}};
    TRY(serrate_builder_call(builder, "add_", operands, 2, result, err));
    operands[1] = arguments[0];
    return serrate_builder_call(builder, "+", operands, 2, result, err);
}

static void a_captured_tensor_is_one_cell(void **state) {
    (void)state;
    serrate_value counter = zeros(1, 1);
    assert_traces_to(add_to_capture, &counter, "[[1, 1, 1], [1, 1, 1]]");
    assert_traces_to(add_to_capture, &counter, "[[2, 2, 2], [2, 2, 2]]");
    serrate_tensor_release(counter.as.tensor);
}

TRACE_FN(leak_argument) {
    serrate_symbol_info info = {sizeof info};
    serrate_symbol_describe(arguments[0].as.symbol, &info);
    assert_true(info.is_batched && !info.is_number && info.rank == 1 && info.dtype == SERRATE_INT64);
    serrate_value *leaked = context;
    if (leaked->kind == SERRATE_KIND_NONE)
        *leaked = arguments[0];
    return serrate_builder_call(builder, "sum", leaked, 1, result, err);
}

TRACE_FN(use_after_vmap) {
    serrate_value leaked = {SERRATE_KIND_NONE};
    serrate_value ignored;
    TRY(serrate_builder_vmap(builder, leak_argument, &leaked, arguments, 1, NULL, NULL, result, err));
    assert_refused(serrate_builder_call(builder, "sum", &leaked, 1, &ignored, err), err, SERRATE_BAD_ARGUMENT,
                   "escaped");
    assert_refused(serrate_builder_vmap(builder, leak_argument, &leaked, arguments, 1, NULL, NULL, &ignored, err), err,
                   SERRATE_BAD_ARGUMENT, "escaped");
    return serrate_builder_call(builder, "neg", result, 1, result, err);
}

static void a_tensor_cannot_escape_vmap(void **state) {
    (void)state;
    assert_traces_to(use_after_vmap, NULL, "[0, 0]");
}

TRACE_FN(specialize_square) {
    serrate_value square;
    TRY(serrate_builder_call(builder, "*", (serrate_value[]){arguments[1], arguments[1]}, 2, &square, err));
    assert_refused(serrate_builder_specialize(builder, arguments, result, err), err, SERRATE_UNSUPPORTED,
                   "must be known");
    TRY(serrate_builder_specialize(builder, &square, result, err));
    assert_int_equal(result->kind, SERRATE_KIND_FLOAT);
    return SERRATE_OK;
}

static void a_computed_number_can_be_specialized(void **state) {
    (void)state;
    assert_traces_to(specialize_square, NULL, "2.25");
}

TRACE_FN(count_and_add) {
    ++*(int *)context;
    return serrate_builder_call(builder, "+", arguments, 2, result, err);
}

static void only_a_new_broadcast_pattern_is_traced(void **state) {
    (void)state;
    static const struct {
        int64_t rows[2];
        int trace_count;
        serrate_status status;
    } calls[] = {
        {{1, 1}, 1}, {{5, 5}, 1}, {{0, 0}, 1}, {{2, 3}, 1, SERRATE_BAD_ARGUMENT}, {{1, 4}, 2}, {{1, 7}, 2},
        {{4, 1}, 3}, {{0, 1}, 3}, {{3, 3}, 3},
    };
    int trace_count = 0;
    serrate_kernel *kernel;
    serrate_error err;
    assert_ok(serrate_kernel_create(count_and_add, &trace_count, NULL, &kernel, &err), &err);
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        serrate_value arguments[] = {zeros(calls[i].rows[0], 2), zeros(calls[i].rows[1], 2)};
        serrate_tensor *sum = NULL;
        assert_int_equal(serrate_kernel_call(kernel, arguments, 2, &sum, 1, NULL, &err), calls[i].status);
        assert_int_equal(trace_count, calls[i].trace_count);
        if (sum)
            assert_int_equal(sum->sizes[0], calls[i].rows[calls[i].rows[0] == 1]);
        serrate_tensor_release(sum);
        serrate_tensor_release(arguments[0].as.tensor);
        serrate_tensor_release(arguments[1].as.tensor);
    }
    serrate_kernel_destroy(kernel);
}

static int count_in_graph(const char *source, const char *phrase) {
    serrate_kernel *kernel;
    serrate_error err;
    char *graph;
    serrate_explain_options options = {sizeof options, "graph", .signature = "f(float32[b, *], float32[c, *])"};
    assert_ok(serrate_kernel_parse(source, strlen(source), NULL, &kernel, &err), &err);
    assert_ok(serrate_kernel_explain(kernel, NULL, 0, &options, &graph, &err), &err);
    int count = 0;
    for (const char *at = graph; (at = strstr(at, phrase)); at++)
        count++;
    serrate_text_destroy(graph);
    serrate_kernel_destroy(kernel);
    return count;
}

static void lengths_that_must_agree_are_one_axis(void **state) {
    (void)state;
    const char *filtered = F "return masked_select(x, n > 0, dim=1) * masked_select(n, n > 0, dim=1)";
    assert_int_equal(count_in_graph(filtered, "= filter"), 1);
    assert_int_equal(count_in_graph(F "return x[:, 2:] - x[:, 1:-1] * x[:, :-2]", "require"), 0);
    assert_int_equal(count_in_graph(F "return x[:, 2:] - x[:, :-1]", "require"), 1);
}

static void squeeze_checks_a_size_that_it_cannot_see(void **state) {
    (void)state;
    assert_int_equal(count_in_graph(F "return x.squeeze()", "guard"), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(failures_leave_the_builder_usable),
        cmocka_unit_test(a_captured_tensor_is_one_cell),
        cmocka_unit_test(a_tensor_cannot_escape_vmap),
        cmocka_unit_test(a_computed_number_can_be_specialized),
        cmocka_unit_test(only_a_new_broadcast_pattern_is_traced),
        cmocka_unit_test(lengths_that_must_agree_are_one_axis),
        cmocka_unit_test(squeeze_checks_a_size_that_it_cannot_see),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
