/* Rows from empty to huge on SERRATE_TEST_DEVICE, as they are launched for users: the CPU's answers and errors. */
#include "runtime/plan/device_stage.h"
#include "tests/support/device_calls.h"
#include "tests/support/devices.h"
#include "tests/support/differential.h"
#include "tests/support/samples.h"

#include <stdlib.h>
#include <string.h>

enum { ROW_COUNT = 300, HUGE_ROW = 7, TABLE_ROWS = 50, WIDTH = 24, ARGUMENT_COUNT = 5 };
#define PARAMETERS "x, n, ids, table, tall"

static device *gpu;
static int64_t offsets[ROW_COUNT + 1];
static serrate_value arguments[ARGUMENT_COUNT];

/* Some for a thread, some for part of a warp, a few that are longer than a group, and one for many groups. */
static int64_t row_length(int row) {
    if (row == HUGE_ROW)
        return 70001;
    if (row % 100 == 3)
        return 1500 + row;
    return row % 10 == 1 ? 20 + row : row % 7;
}

static serrate_value whole_numbers(serrate_layout layout, int64_t lowest, int64_t count) {
    serrate_tensor *tensor = sample_tensor(layout, 0, 0, 0);
    for (int64_t at = 0; at < tensor_position_count(tensor, layout.rank); at++)
        element_store(layout.dtype, tensor->data, at,
                      ir_convert(lowest + ((at * at + (at / 3)) % 1009 % count), SERRATE_INT64, layout.dtype));
    return (serrate_value){SERRATE_KIND_TENSOR, .as.tensor = tensor};
}

static int make_arguments(void **state) {
    (void)state;
    for (int row = 0; row < ROW_COUNT; row++)
        offsets[row + 1] = offsets[row] + row_length(row);
    serrate_layout ragged = {.rank = 2,
                             .sizes = (int64_t[]){ROW_COUNT, SERRATE_RAGGED},
                             .rows = &(serrate_rows){offsets, ROW_COUNT + 1, SERRATE_INT64},
                             .item_count = offsets[ROW_COUNT]};
    static const serrate_dtype dtypes[] = {SERRATE_FLOAT32, SERRATE_INT32, SERRATE_INT64};
    for (int i = 0; i < 3; i++) {
        ragged.dtype = dtypes[i];
        arguments[i] = i < 2 ? whole_numbers(ragged, -5, 11) : whole_numbers(ragged, 0, TABLE_ROWS);
    }
    serrate_layout dense = {.dtype = SERRATE_FLOAT32, .rank = 2, .sizes = (int64_t[]){TABLE_ROWS, WIDTH}};
    arguments[3] = whole_numbers(dense, -3, 7);
    dense.sizes = (int64_t[]){5003, 5};
    arguments[4] = whole_numbers(dense, -3, 7);
    return 0;
}

static int release_arguments(void **state) {
    (void)state;
    for (int i = 0; i < ARGUMENT_COUNT; i++)
        serrate_tensor_release(arguments[i].as.tensor);
    return 0;
}

typedef struct row_case {
    const char *expression;
    double tolerance;
} row_case;

static row_case cases[] = {
    {"x * 2 + n"},
    {"x.sum(1), n.amax(1), (n > 4).any(1), n.sum(1), x.amin(1)"},
    {"softmax(x, 1) * 4096", 1e-6},
    {"cumsum(n, 1), masked_select(x, n > 0, dim=1)"},
    {"cumsum(table[ids].sum(1), 1)"},
    {"argsort(n[:, :2000], dim=1, stable=True).flip(1)"},
    {"tall.sum(0), tall.sum()"},
    {"x.argmax(1), masked_select(x, n > 0, dim=1).var(1), tall.argmin(0)", 1e-6},
    /* Scratch that a team fills again and again. */
    {"cumsum(table[ids[:, :3]], 2).flip(2)"},
    /* Scratch that is larger than was guessed, and far smaller. */
    {"cumsum(cat([n, n[:, :3000]], 1), 1).flip(1)[:, :3000]"},
    {"cumsum(table[ids[:, :3, None] * ids[:, None, :3] % 50], 2).flip(1)"},
    /* Few teams have room, so they take the rows in turn. */
    {"cumsum(n[:, :9, None, None] * table[ids[:, None, :3]], 1).flip(2) + argsort(n[:, :9], 1)[:, :, None, None]"},
    /* Recurrences in chunks: exact ones that never fade, one that may not be divided, and beside a team's loop. */
    {"linear_scan(where(x > 3, -1.0, 1.0), x, 1), linear_scan(n % 3 * 2 + 1, n, 1, reverse=True)"},
    {"linear_scan(where(positions(x, 1) == 5, 2.0, 1.0), x, 1)"},
    {"linear_scan(1.0, x - x.amax(1, keepdim=True), 1), linear_scan(-1.0, tall, 0)"},
    /* Sorts and scatters that many groups share. */
    {"argsort(n, dim=1, stable=True)"},
    {"group_by(tall[:, 0], (tall[:, 1] + 3).long(), 7)"},
    {"vmap(bincount)(ids), histc(x - x.amax(1, keepdim=True), 5, -9, 1)"},
    {"histc(x.amax(1)[:, None] + table[0], 5, -9, 9), histc(x - x.amax(1, keepdim=True), 5, -9, 1)"},
};

static serrate_kernel *parse(const char *expression) {
    char source[4096];
    snprintf(source, sizeof source, "def f(" PARAMETERS "): return %s", expression);
    return differential_parse(source, SCHEDULE_CHEAPEST);
}

static void matches_the_interpreter(void **state) {
    const row_case *tested = *state;
    serrate_kernel *kernel = parse(tested->expression);
    assert_true(differential_check(kernel, arguments, ARGUMENT_COUNT, tested->tolerance, tested->expression));
    serrate_kernel_destroy(kernel);
}

static void inexact_sums_repeat_to_the_bit(void **state) {
    (void)state;
    serrate_kernel *kernel = parse("(x / 7).sum(1)");
    serrate_tensor *results[2];
    serrate_error err;
    for (int i = 0; i < 2; i++)
        assert_ok(call_on_device(gpu, kernel, arguments, ARGUMENT_COUNT, &results[i], 1, &(int){0}, &err), &err);
    assert_memory_equal(results[0]->data, results[1]->data, ROW_COUNT * sizeof(float));
    serrate_tensor_release(results[0]);
    serrate_tensor_release(results[1]);
    serrate_kernel_destroy(kernel);
}

typedef struct place {
    int row;
    int64_t item;
} place;

static void check_failure(serrate_kernel *kernel, const place spoiled[3]) {
    int64_t *ids = arguments[2].as.tensor->data;
    for (int i = 0; i < 3; i++)
        ids[offsets[spoiled[i].row] + spoiled[i].item] += 1000L * (i + 1);
    serrate_tensor *result;
    serrate_error on_cpu;
    serrate_error on_gpu;
    assert_int_equal(call_on_device(NULL, kernel, arguments, ARGUMENT_COUNT, &result, 1, &(int){0}, &on_cpu),
                     SERRATE_OUT_OF_RANGE);
    assert_int_equal(call_on_device(gpu, kernel, arguments, ARGUMENT_COUNT, &result, 1, &(int){0}, &on_gpu),
                     SERRATE_OUT_OF_RANGE);
    for (int i = 0; i < 3; i++)
        ids[offsets[spoiled[i].row] + spoiled[i].item] -= 1000L * (i + 1);
    assert_string_equal(on_gpu.message, on_cpu.message);
}

static void the_first_of_several_bad_indices_is_named(void **state) {
    (void)state;
    static const place spoiled[][3] = {
        {{299, 0}, {4, 3}, {4, 1}},
        {{103, 1400}, {103, 300}, {104, 0}},
        {{3, 1502}, {11, 0}, {5, 0}},
        {{HUGE_ROW, 70000}, {HUGE_ROW, 40000}, {HUGE_ROW, 40257}},
    };
    serrate_kernel *kernel = parse("softmax(table[:, 0][ids], 1)");
    for (size_t i = 0; i < COUNT_OF(spoiled); i++)
        check_failure(kernel, spoiled[i]);
    serrate_kernel_destroy(kernel);
}

/* The second pass over the same row would divide by zero, at an earlier item. */
static void a_failure_ends_the_later_passes(void **state) {
    (void)state;
    static const int rows[] = {103, HUGE_ROW};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char expression[128];
        snprintf(expression, sizeof expression,
                 "n // (n * 0 + (table[:, 0][ids].sum(1) * 0 + lengths(n, 1) != %d)[:, None])",
                 (int)row_length(rows[i]));
        serrate_kernel *kernel = parse(expression);
        check_failure(kernel, (place[]){{rows[i], 1500}, {rows[i], 1401}, {rows[i], 1402}});
        serrate_kernel_destroy(kernel);
    }
}

static void a_stage_may_read_more_slots_than_a_launch_has_arguments(void **state) {
    (void)state;
    enum { COUNT = DEVICE_MAX_WORDS + 8 };
    serrate_value many[COUNT] = {arguments[3]};
    char parameters[8 * COUNT] = "a0";
    char sum[8 * COUNT] = "a0";
    for (int i = 1; i < COUNT; i++) {
        many[i] = (serrate_value){SERRATE_KIND_FLOAT, .as.real = i * i};
        sprintf(parameters + strlen(parameters), ",a%d", i);
        sprintf(sum + strlen(sum), "%ca%d", "+-"[i % 2], i);
    }
    char source[20 * COUNT];
    snprintf(source, sizeof source, "def f(%s): return %s", parameters, sum);
    serrate_kernel *kernel = differential_parse(source, SCHEDULE_CHEAPEST);
    assert_true(differential_check(kernel, many, COUNT, 0, source));
    serrate_kernel_destroy(kernel);
}

int main(void) {
    gpu = require_device(getenv("SERRATE_TEST_DEVICE") ? getenv("SERRATE_TEST_DEVICE") : "cuda");
    setenv("SERRATE_TEST_DEVICE", gpu->label, true);
    struct CMUnitTest tests[COUNT_OF(cases) + 4] = {
        cmocka_unit_test(inexact_sums_repeat_to_the_bit),
        cmocka_unit_test(the_first_of_several_bad_indices_is_named),
        cmocka_unit_test(a_failure_ends_the_later_passes),
        cmocka_unit_test(a_stage_may_read_more_slots_than_a_launch_has_arguments),
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        tests[4 + i] = (struct CMUnitTest){cases[i].expression, matches_the_interpreter, .initial_state = &cases[i]};
    return cmocka_run_group_tests(tests, make_arguments, release_arguments);
}
