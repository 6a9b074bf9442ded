/* Float sums move their subtotals into float64, so every length near the end of one must keep all its items. */
#include "tests/support/differential.h"
#include "tests/support/samples.h"

#include "runtime/tensor/tensor.h"

/* Within a step of 64 steps, for each size of step. */
static serrate_value rows_around_subtotal_ends(int rank) {
    int64_t offsets[512] = {0};
    int64_t count = 0;
    for (int64_t step = 1; step <= 64; step *= 2)
        for (int64_t past = -step - 1; past <= 1; past += past > -step && past < -2 ? step - 2 : 1, count++)
            offsets[count + 1] = offsets[count] + (64 * step) + past;
    serrate_rows rows = {offsets, count + 1, SERRATE_INT64};
    serrate_layout layout = {
        .dtype = SERRATE_FLOAT32, .rank = rank, .sizes = (int64_t[]){count, SERRATE_RAGGED, 5}, .rows = &rows};
    serrate_value made = {SERRATE_KIND_TENSOR, .as.tensor = sample_tensor(layout, 0, 0, 0)};
    for (int64_t at = 0; at < tensor_position_count(made.as.tensor, rank); at++)
        ((float *)made.as.tensor->data)[at] = (float)(1 + (at % 7));
    return made;
}

static void sums_keep_every_item(void **state) {
    serrate_value arguments[] = {rows_around_subtotal_ends(2), rows_around_subtotal_ends(3)};
    for (int number = 0; number < DIFFERENTIAL_TARGET_COUNT; number++) {
        for (int preference = 0; preference <= SCHEDULE_SERIAL && differential_use_target(number); preference++) {
            serrate_kernel *kernel = differential_parse(*state, (schedule_preference)preference);
            assert_true(differential_check(kernel, arguments, 2, 0, *state));
            serrate_kernel_destroy(kernel);
        }
    }
    serrate_tensor_release(arguments[0].as.tensor);
    serrate_tensor_release(arguments[1].as.tensor);
}

int main(void) {
    /* A light body is unrolled, and a heavy one is not. */
    const struct CMUnitTest tests[] = {
        {"light", sums_keep_every_item, .initial_state = "def f(x, w): return x.sum(1)"},
        {"heavy", sums_keep_every_item, .initial_state = "def f(x, w): return (sqrt(x * x) * x / x).sum(1)"},
        {"inner width", sums_keep_every_item, .initial_state = "def f(x, w): return w.sum(1)"},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
