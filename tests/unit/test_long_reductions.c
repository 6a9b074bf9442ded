/* Long float32 reductions keep their accuracy, where a running float32 total would not. */
#include "runtime/tensor/tensor.h"
#include "tests/support/samples.h"

#include <math.h>

static const int MANY = 1 << 25;
static const int SOME = 1 << 20;

static serrate_tensor *one_ragged_row(int64_t length, double mean, double spread) {
    serrate_layout layout = {.dtype = SERRATE_FLOAT32,
                             .rank = 2,
                             .sizes = (int64_t[]){1, SERRATE_RAGGED},
                             .rows = &(serrate_rows){(int64_t[]){0, length}, 2, SERRATE_INT64},
                             .item_count = length};
    return sample_tensor(layout, mean, spread, 0);
}

static void assert_gives(const char *source, serrate_tensor *x, double expected, double relative_error) {
    serrate_tensor *result = sample_run(source, &x, 1);
    double got = sample_item(result, 0);
    serrate_tensor_release(result);
    if (!(fabs(got - expected) <= relative_error * fabs(expected)))
        fail_msg("%s gives %.9g, not %.9g", source, got, expected);
}

/* A running total stops at 2^24. */
static void ones_in_one_row_add_up_exactly(void **state) {
    (void)state;
    serrate_tensor *ones = one_ragged_row(MANY, 1, 0);
    assert_gives("def f(x): return x.sum(1)", ones, MANY, 0);
    assert_gives("def f(x): return x.mean(1)", ones, 1, 0);
    serrate_tensor_release(ones);
}

static void dense_ones_add_up_exactly(void **state) {
    (void)state;
    serrate_layout layout = {.dtype = SERRATE_FLOAT32, .rank = 2, .sizes = (int64_t[]){MANY / 4, 4}};
    serrate_tensor *ones = sample_tensor(layout, 1, 0, 0);
    assert_gives("def f(x): return x.sum()", ones, MANY, 0);
    serrate_tensor_release(ones);
}

/* Compares with the definitions, in long double. The errors allowed are a few ulp. */
static void check_moments(double mean, double spread) {
    serrate_tensor *x = one_ragged_row(SOME, mean, spread);
    long double total = 0;
    long double squares = 0;
    for (int i = 0; i < SOME; i++)
        total += sample_item(x, i);
    for (int i = 0; i < SOME; i++) {
        long double deviation = sample_item(x, i) - (total / SOME);
        squares += deviation * deviation;
    }
    assert_gives("def f(x): return x.std(1)", x, (double)sqrtl(squares / (SOME - 1)), 0x1p-23);
    assert_gives("def f(x): return x.std()", x, (double)sqrtl(squares / (SOME - 1)), 0x1p-23);
    assert_gives("def f(x): return (x * 2).std(1)", x, 2 * (double)sqrtl(squares / (SOME - 1)), 0x1p-23);
    /* This has no first item at hand, so each lane and chunk finds an origin of its own. */
    assert_gives("def f(x): return masked_select(x, x > 0, dim=1).std(1)", x, (double)sqrtl(squares / (SOME - 1)),
                 0x1p-23);
    assert_gives("def f(x): return x.cumsum(1)[:, -1]", x, (double)total, 0x1p-23);
    assert_gives("def f(x): return x.sum(1)", x, (double)total, 0x1p-21);
    serrate_tensor_release(x);
}

static void a_large_mean_does_not_drown_the_spread(void **state) {
    (void)state;
    check_moments(1e4, 1);
}

static void squares_beyond_float32_do_not_overflow(void **state) {
    (void)state;
    check_moments(1e25, 1e24);
}

/* The sum of exp(i / n) over i < n is (e - 1) / expm1(1 / n). Every item is a new maximum. */
static void logcumsumexp_of_a_rising_row_does_not_drift(void **state) {
    (void)state;
    serrate_tensor *x = one_ragged_row(SOME, 0, 0);
    assert_gives("def f(x): return (positions(x, 1) / 2 ** 20).logcumsumexp(1)[:, -1]", x,
                 log(expm1(1) / expm1(1.0 / SOME)), 0x1p-22);
    serrate_tensor_release(x);
}

/* The worst origin there is. One item of 2^30 among n - 1 of 0.1 has a variance of (2^30 - 0.1)^2 / n. */
static void a_first_item_far_from_the_rest_does_no_harm(void **state) {
    (void)state;
    serrate_tensor *x = one_ragged_row(SOME, 0.1, 0);
    ((float *)x->data)[0] = 0x1p30F;
    double expected = (0x1p30 - 0.1) * (0x1p30 - 0.1) / SOME;
    assert_gives("def f(x): return x.var(1)", x, expected, 0x1p-23);
    assert_gives("def f(x): return masked_select(x, x > 0, dim=1).var(1)", x, expected, 0x1p-23);
    serrate_tensor_release(x);
}

static void equal_float64_items_have_no_variance(void **state) {
    (void)state;
    serrate_tensor *x = one_ragged_row(1003, 1, 0);
    assert_gives("def f(x): return (x.double() / 10).var(1)", x, 0, 0);
    serrate_tensor_release(x);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ones_in_one_row_add_up_exactly),
        cmocka_unit_test(dense_ones_add_up_exactly),
        cmocka_unit_test(a_large_mean_does_not_drown_the_spread),
        cmocka_unit_test(squares_beyond_float32_do_not_overflow),
        cmocka_unit_test(logcumsumexp_of_a_rising_row_does_not_drift),
        cmocka_unit_test(a_first_item_far_from_the_rest_does_no_harm),
        cmocka_unit_test(equal_float64_items_have_no_variance),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
