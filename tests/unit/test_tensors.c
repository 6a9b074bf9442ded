/* Making tensors: what is refused, what is borrowed, and what promotion gives. */
#include "runtime/tensor/tensor.h"
#include "tests/support/samples.h"

#define SIZES(...) \
    .rank = COUNT_OF(((int64_t[]){__VA_ARGS__})), .sizes = (int64_t[]) { \
        __VA_ARGS__ \
    }
#define ROWS(...) {(int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})), SERRATE_INT64}

static float values[8];

typedef struct refusal {
    const char *phrase;
    serrate_layout layout;
} refusal;

static refusal refusals[] = {
    {"row 1 ends at 1, before its start at 3", {SIZES(2, -1), .rows = (serrate_rows[]){ROWS(0, 3, 1)}}},
    {"run to 9, past the 8 values", {SIZES(2, -1), .rows = (serrate_rows[]){ROWS(0, 3, 9)}}},
    {"start at -1, below zero", {SIZES(1, -1), .rows = (serrate_rows[]){ROWS(-1, 3)}}},
    {"has 2 offsets, too few for the 2 rows", {SIZES(2, -1), .rows = (serrate_rows[]){ROWS(0, 3)}}},
    {"dimension 2 has 3 offsets, too few", {SIZES(1, -1, -1), .rows = (serrate_rows[]){ROWS(1, 3), ROWS(0, 1, 2)}}},
    {"must be int32 or int64", {SIZES(1, -1), .rows = (serrate_rows[]){{values, 2, SERRATE_FLOAT32}}}},
    {"must be a packed int64 tensor over its parents",
     {SIZES(1, 1, -1), .rows = (serrate_rows[]){{(int64_t[]){0, 1}, 2, SERRATE_INT64, .parents = 1}}}},
    {"has no offsets", {SIZES(2, -1)}},
    {"first dimension cannot be ragged", {SIZES(-1)}},
    {"negative size -2", {SIZES(1, -2)}},
    {"overflows the limit", {SIZES(INT64_MAX / 8, 0, 9)}},
    {"2^61 along an axis", {SIZES(0, INT64_C(1) << 61)}},
    {"from 0 to 16 dimensions, not 17", {.rank = 17}},
};

static void count_release(void *owner) {
    ++*(int *)owner;
}

static serrate_layout over_values(serrate_layout layout) {
    layout.struct_size = sizeof layout;
    layout.dtype = SERRATE_FLOAT32;
    layout.data = values;
    layout.item_count = COUNT_OF(values);
    return layout;
}

static void is_refused(void **state) {
    const refusal *tested = *state;
    serrate_layout layout = over_values(tested->layout);
    serrate_tensor *tensor;
    serrate_error err;
    int releases = 0;
    assert_refused(serrate_tensor_wrap(&layout, count_release, &releases, &tensor, &err), &err, SERRATE_BAD_VALUE,
                   tested->phrase);
    assert_null(tensor);
    assert_int_equal(releases, 0);
}

static void results_outlive_borrowed_offsets(void **state) {
    (void)state;
    int32_t offsets[] = {2, 3, 3, 7};
    serrate_layout layout =
        over_values((serrate_layout){SIZES(3, -1), .rows = &(serrate_rows){offsets, 4, SERRATE_INT32}});
    serrate_tensor *x;
    serrate_error err;
    int releases = 0;
    assert_ok(serrate_tensor_wrap(&layout, count_release, &releases, &x, &err), &err);
    serrate_tensor *result = sample_run("def f(x): return x + 1", &x, 1);
    serrate_tensor_release(x);
    assert_int_equal(releases, 1);
    offsets[1] = 100;
    serrate_tensor_layout(result, &layout);
    assert_memory_equal(layout.rows[0].offsets, ((int64_t[]){0, 1, 1, 5}), 4 * sizeof(int64_t));
    serrate_tensor_release(result);
}

static void large_results_are_reused(void **state) {
    (void)state;
    memory_buffer first = memory_take_buffer(1 << 20);
    memory_return_buffer(first);
    memory_buffer too_large = memory_take_buffer(2 << 20);
    memory_buffer second = memory_take_buffer((1 << 20) - 100);
    assert_ptr_not_equal(too_large.data, first.data);
    assert_ptr_equal(second.data, first.data);
    memory_return_buffer(second);
    memory_return_buffer(too_large);
}

static void sizes_that_creep_up_leave_one_buffer(void **state) {
    (void)state;
    memory_drain_pool();
    for (size_t step = 0; step < 8; step++)
        memory_return_buffer(memory_take_buffer((1 << 20) + (step << 12)));
    memory_buffer kept = memory_take_buffer(1 << 20);
    assert_true(kept.capacity_bytes >= (1 << 20) + (7 << 12));
    assert_false(memory_drain_pool());
    memory_return_buffer(kept);
}

static void promotion_ranks_tensors_over_numbers(void **state) {
    (void)state;
    static const struct {
        dtype_operand operands[2];
        serrate_dtype result;
    } cases[] = {
        {{{SERRATE_UINT8, DTYPE_OF_TENSOR}, {SERRATE_INT8, DTYPE_OF_TENSOR}}, SERRATE_INT16},
        {{{SERRATE_FLOAT16, DTYPE_OF_TENSOR}, {SERRATE_BFLOAT16, DTYPE_OF_TENSOR}}, SERRATE_FLOAT32},
        {{{SERRATE_INT8, DTYPE_OF_TENSOR}, {SERRATE_INT64, DTYPE_OF_ZERO_DIM}}, SERRATE_INT8},
        {{{SERRATE_INT8, DTYPE_OF_TENSOR}, {SERRATE_FLOAT64, DTYPE_OF_ZERO_DIM}}, SERRATE_FLOAT64},
        {{{SERRATE_INT64, DTYPE_OF_TENSOR}, {SERRATE_FLOAT64, DTYPE_OF_NUMBER}}, SERRATE_FLOAT32},
        {{{SERRATE_FLOAT16, DTYPE_OF_ZERO_DIM}, {SERRATE_FLOAT64, DTYPE_OF_NUMBER}}, SERRATE_FLOAT16},
        {{{SERRATE_BOOL, DTYPE_OF_TENSOR}, {SERRATE_INT64, DTYPE_OF_NUMBER}}, SERRATE_INT64},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        serrate_dtype result;
        serrate_error err;
        assert_ok(dtype_promote(cases[i].operands, 2, SERRATE_FLOAT32, &result, &err), &err);
        assert_int_equal(result, cases[i].result);
    }
}

int main(void) {
    struct CMUnitTest tests[3 + COUNT_OF(refusals)] = {
        cmocka_unit_test(results_outlive_borrowed_offsets),
        cmocka_unit_test(large_results_are_reused),
        cmocka_unit_test(sizes_that_creep_up_leave_one_buffer),
        cmocka_unit_test(promotion_ranks_tensors_over_numbers),
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        tests[3 + i] = (struct CMUnitTest){refusals[i].phrase, is_refused, .initial_state = &refusals[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
