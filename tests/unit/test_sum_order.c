/* Fusion may change the order of a float sum, and nothing else about it. Where the data lies does not change even that.
 */
#include "runtime/tensor/tensor.h"
#include "tests/support/samples.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { ROW_COUNT = 37, ROW_LENGTH = 1001, ITEM_COUNT = ROW_COUNT * ROW_LENGTH };

/* `items` are what is summed; it can be a kernel of its own, or fused with `sum`. */
typedef struct sum_case {
    const char *items, *sum;
} sum_case;

static sum_case cases[] = {
    {"masked_select(x, x > 0, dim=1)", "sum(1)"},
    {"x.T * 1", "sum(0)"},
    {"x * x.flip(1)", "sum()"},
    {"x.flip(1)", "cumsum(1)"},
};

static serrate_tensor *run(const char *items, const char *sum, serrate_tensor *x) {
    char source[256];
    snprintf(source, sizeof source, "def f(x): return (%s).%s", items, sum);
    return sample_run(source, &x, 1);
}

static serrate_tensor *run_apart(const sum_case *tested, serrate_tensor *x) {
    serrate_tensor *items = run(tested->items, "clone()", x);
    serrate_tensor *sums = run("x", tested->sum, items);
    serrate_tensor_release(items);
    return sums;
}

/* Sums of small whole numbers are exact in any order, so these show that the items are the same. */
static void check_whole_numbers(const sum_case *tested, serrate_tensor *noise) {
    serrate_tensor *x = run("x * 9", "round() + 0", noise);
    serrate_tensor *fused = run(tested->items, tested->sum, x);
    serrate_tensor *apart = run_apart(tested, x);
    assert_same_bits(fused, apart);
    serrate_tensor_release(x);
    serrate_tensor_release(fused);
    serrate_tensor_release(apart);
}

static void check_rounding(const sum_case *tested, serrate_tensor *x, const serrate_tensor *fused) {
    char magnitude[64];
    snprintf(magnitude, sizeof magnitude, "abs().%s", tested->sum);
    serrate_tensor *sizes = run(tested->items, magnitude, x);
    serrate_tensor *apart = run_apart(tested, x);
    for (int64_t at = 0; at < tensor_position_count(fused, fused->type.rank); at++)
        assert_true(fabs(sample_item(fused, at) - sample_item(apart, at)) <= 0x1p-20 * sample_item(sizes, at));
    serrate_tensor_release(sizes);
    serrate_tensor_release(apart);
}

static void check_addresses(const sum_case *tested, const serrate_tensor *x, const serrate_tensor *fused) {
    static float room[ITEM_COUNT + 16];
    for (int shift = 1; shift < 16; shift += 3) {
        serrate_layout layout = {.dtype = SERRATE_FLOAT32,
                                 .rank = 2,
                                 .sizes = (int64_t[]){ROW_COUNT, ROW_LENGTH},
                                 .data = memcpy(room + shift, x->data, ITEM_COUNT * sizeof(float))};
        serrate_tensor *moved;
        serrate_error err;
        layout.struct_size = sizeof layout;
        assert_ok(serrate_tensor_wrap(&layout, NULL, NULL, &moved, &err), &err);
        serrate_tensor *again = run(tested->items, tested->sum, moved);
        assert_same_bits(again, fused);
        serrate_tensor_release(again);
        serrate_tensor_release(moved);
    }
}

static void only_the_order_may_change(void **state) {
    const sum_case *tested = *state;
    serrate_layout layout = {.dtype = SERRATE_FLOAT32, .rank = 2, .sizes = (int64_t[]){ROW_COUNT, ROW_LENGTH}};
    serrate_tensor *x = sample_tensor(layout, 0, 1, 0);
    serrate_tensor *fused = run(tested->items, tested->sum, x);
    check_whole_numbers(tested, x);
    check_rounding(tested, x, fused);
    check_addresses(tested, x, fused);
    serrate_tensor_release(fused);
    serrate_tensor_release(x);
}

int main(void) {
    struct CMUnitTest tests[COUNT_OF(cases)];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        tests[i] = (struct CMUnitTest){cases[i].items, only_the_order_may_change, .initial_state = &cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
