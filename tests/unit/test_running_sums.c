/* A running sum of items that are not negative never steps down, and a zero leaves it as it was: in lanes, across the
 * chunks of a huge row, down columns, and on SERRATE_TEST_DEVICE. */
#include "runtime/tensor/tensor.h"
#include "tests/support/device_calls.h"
#include "tests/support/devices.h"
#include "tests/support/differential.h"
#include "tests/support/samples.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { COLUMN_LENGTH = 300, COLUMN_COUNT = 5 };

static const int64_t offsets[] = {0, 5, 5, 13, 30, 95, 400, 2000};

typedef struct sum_case {
    const char *name, *source;
    serrate_dtype dtype;
    bool is_down_columns, is_in_every_schedule;
} sum_case;

#define ROWS "def f(x): return x.cumsum(1)"
#define COLUMNS "def f(x): return x.cumsum(0)"

static sum_case cases[] = {
    {"float64 rows", ROWS, SERRATE_FLOAT64, false, true},
    {"float64 columns", COLUMNS, SERRATE_FLOAT64, true, true},
    {"float32 rows", ROWS, SERRATE_FLOAT32},
    {"float16 rows", ROWS, SERRATE_FLOAT16},
    {"bfloat16 rows", ROWS, SERRATE_BFLOAT16},
    {"bfloat16 columns", COLUMNS, SERRATE_BFLOAT16, true},
    {"items that are sums", "def f(x): return (x[:, :, None] * tensor([1.0, 0.3, 0.7])).sum(2).cumsum(1)",
     SERRATE_FLOAT64},
    {"logcumsumexp", "def f(x): return (x.log() / 1024).logcumsumexp(1)", SERRATE_FLOAT32},
};

/* Half of the items are zeros, and the rest have many sizes, so that most additions round. */
static serrate_tensor *make_items(const sum_case *tested) {
    int64_t row_count = COUNT_OF(offsets) - 1;
    serrate_layout rows = {.dtype = tested->dtype,
                           .rank = 2,
                           .sizes = (int64_t[]){row_count, SERRATE_RAGGED},
                           .rows = &(serrate_rows){offsets, row_count + 1, SERRATE_INT64},
                           .item_count = offsets[row_count]};
    serrate_layout columns = {.dtype = tested->dtype, .rank = 2, .sizes = (int64_t[]){COLUMN_LENGTH, COLUMN_COUNT}};
    serrate_tensor *x = sample_tensor(tested->is_down_columns ? columns : rows, 0, 0, 0);
    for (int64_t at = 0; at < tensor_position_count(x, 2); at++) {
        double item =
            at < 5 ? (double[]){0.1, 0.2, 0.3, 0, 0}[at] : fmax(sample_noise(at * at), 0) / (double)(1 + (at % 97));
        element_store(tested->dtype, x->data, at,
                      ir_convert(element_from_double(SERRATE_FLOAT64, item), SERRATE_FLOAT64, tested->dtype));
    }
    return x;
}

static void check_steps(const serrate_tensor *x, const serrate_tensor *sums, int64_t first, int64_t end,
                        int64_t stride) {
    for (int64_t at = first + stride; at < end; at += stride) {
        double before = sample_item(sums, at - stride);
        double after = sample_item(sums, at);
        if (sample_item(x, at) == 0 ? after != before : !(after >= before))
            fail_msg("item %" PRId64 ", %g, takes the sum from %.17g to %.17g", at, sample_item(x, at), before, after);
    }
}

static void check_call(const sum_case *tested, serrate_kernel *kernel, serrate_tensor *x) {
    serrate_value argument = {SERRATE_KIND_TENSOR, .as.tensor = x};
    serrate_tensor *sums;
    serrate_error err;
    assert_ok(
        call_on_device(require_device(getenv("SERRATE_TEST_DEVICE")), kernel, &argument, 1, &sums, 1, &(int){0}, &err),
        &err);
    for (int64_t column = 0; tested->is_down_columns && column < COLUMN_COUNT; column++)
        check_steps(x, sums, column, (int64_t)COLUMN_LENGTH * COLUMN_COUNT, COLUMN_COUNT);
    for (size_t row = 1; !tested->is_down_columns && row < COUNT_OF(offsets); row++)
        check_steps(x, sums, offsets[row - 1], offsets[row], 1);
    serrate_tensor_release(sums);
}

static void never_steps_down(void **state) {
    const sum_case *tested = *state;
    serrate_tensor *x = make_items(tested);
    for (int number = 0; number < DIFFERENTIAL_TARGET_COUNT; number++) {
        int last = number == 0 && tested->is_in_every_schedule ? SCHEDULE_INNERMOST : SCHEDULE_CHEAPEST;
        for (int preference = SCHEDULE_CHEAPEST; preference <= last && differential_use_target(number); preference++) {
            serrate_kernel *kernel = differential_parse(tested->source, (schedule_preference)preference);
            for (int64_t work = 0; work <= 200; work += 200) {
                differential_cut_finely(work);
                check_call(tested, kernel, x);
            }
            serrate_kernel_destroy(kernel);
        }
    }
    serrate_tensor_release(x);
}

/* Late on, a new maximum adds less than the rounding of the two terms that make the result. */
static void logcumsumexp_of_a_long_row_never_steps_down(void **state) {
    (void)state;
    enum { LENGTH = 1 << 22 };
    differential_cut_finely(0);
    serrate_tensor *x =
        sample_tensor((serrate_layout){.dtype = SERRATE_FLOAT32, .rank = 1, .sizes = (int64_t[]){LENGTH}}, 2, 1, 0);
    serrate_tensor *sums = sample_run("def f(x): return (positions(x, 0) // 1024 / 77777).logcumsumexp(0)", &x, 1);
    check_steps(x, sums, 0, LENGTH, 1);
    serrate_tensor_release(sums);
    serrate_tensor_release(x);
}

int main(void) {
    struct CMUnitTest tests[1 + COUNT_OF(cases)] = {cmocka_unit_test(logcumsumexp_of_a_long_row_never_steps_down)};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        tests[1 + i] = (struct CMUnitTest){cases[i].name, never_steps_down, .initial_state = &cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
