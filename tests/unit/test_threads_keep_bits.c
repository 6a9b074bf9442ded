/* Every reduction, norm and scan gives the same bits on 1, 2 and 7 threads, however its work is split. */
#include "tests/support/samples.h"

#include <stdio.h>
#include <string.h>

enum { ITEM_COUNT = 600011, ROW_COUNT = 9001, HUGE_ROW = 4000, HUGE_LENGTH = 400000 };

/* Of `x`, along dimension `d`. Products are kept near one, and ties and rare items are made on purpose. */
static char expressions[][64] = {
    "x.sum(d)",
    "x.nansum(d)",
    "x.mean(d)",
    "(1 + x / 64).prod(d)",
    "x.amax(d)",
    "x.amin(d)",
    "(x * 0).amax(d)",
    "x.max(d).values",
    "floor(x * 8).min(d).indices",
    "floor(x * 8).argmax(d)",
    "x.argmin(d)",
    "(x > 0.999).any(d)",
    "(x < 0.999).all(d)",
    "count_nonzero(x > 0, d)",
    "x.double().var(d)",
    "x.std(d)",
    "x.logsumexp(d)",
    "vector_norm(x, 2, d)",
    "softmax(x, d)",
    "log_softmax(x, d)",
    "normalize(x, dim=d)",
    "(x.double() / 3).cumsum(d)",
    "(1 + x.double() / 64).cumprod(d)",
    "floor(x * 8).cummax(d).indices",
    "x.cummin(d).values",
    "x.logcumsumexp(d)",
    "linear_scan(0.999, x.double(), d)",
};

static struct {
    serrate_tensor *tensor;
    int dim;
} inputs[4];

static serrate_tensor *dense(int64_t rows, int64_t columns) {
    return sample_tensor((serrate_layout){.dtype = SERRATE_FLOAT32, .rank = 2, .sizes = (int64_t[]){rows, columns}}, 0,
                         1, 0);
}

/* Short rows, some empty, around one huge row. */
static serrate_tensor *skewed(void) {
    static int64_t offsets[ROW_COUNT + 1];
    for (int row = 0; row < ROW_COUNT; row++)
        offsets[row + 1] = offsets[row] + (row == HUGE_ROW ? HUGE_LENGTH : row * 7 % 41);
    serrate_layout layout = {.dtype = SERRATE_FLOAT32,
                             .rank = 2,
                             .sizes = (int64_t[]){ROW_COUNT, SERRATE_RAGGED},
                             .rows = &(serrate_rows){offsets, ROW_COUNT + 1, SERRATE_INT64},
                             .item_count = offsets[ROW_COUNT]};
    return sample_tensor(layout, 0, 1, 0);
}

static int make_inputs(void **state) {
    (void)state;
    inputs[0].tensor = dense(1, ITEM_COUNT);
    inputs[1].tensor = dense(ITEM_COUNT / 300, 300);
    inputs[2].tensor = skewed();
    inputs[0].dim = inputs[1].dim = inputs[2].dim = 1;
    inputs[3].tensor = dense(ITEM_COUNT / 19, 19);
    return 0;
}

static int release_inputs(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        serrate_tensor_release(inputs[i].tensor);
    return 0;
}

static void compare_thread_counts(const char *source, serrate_tensor *x) {
    static const int counts[] = {1, 2, 7};
    serrate_tensor *results[COUNT_OF(counts)];
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        serrate_threads_set(counts[i]);
        results[i] = sample_run(source, &x, 1);
        assert_same_bits(results[i], results[0]);
    }
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        serrate_tensor_release(results[i]);
}

static void along_one_dimension(void **state) {
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        char source[128];
        snprintf(source, sizeof source, "def f(x, *, d=%d): return %s", inputs[i].dim, (const char *)*state);
        compare_thread_counts(source, inputs[i].tensor);
    }
}

static void over_all_dimensions(void **state) {
    (void)state;
    for (size_t i = 1; i <= 2; i++) {
        compare_thread_counts("def f(x): return x.sum()", inputs[i].tensor);
        compare_thread_counts("def f(x): return x.double().var()", inputs[i].tensor);
        compare_thread_counts("def f(x): return floor(x * 8).argmax()", inputs[i].tensor);
    }
}

static void over_normalized_shapes(void **state) {
    (void)state;
    for (size_t i = 0; i <= 1; i++) {
        compare_thread_counts("def f(x): return layer_norm(x, x.shape[1:])", inputs[i].tensor);
        compare_thread_counts("def f(x): return rms_norm(x, x.shape)", inputs[i].tensor);
    }
}

int main(void) {
    struct CMUnitTest tests[2 + COUNT_OF(expressions)] = {cmocka_unit_test(over_all_dimensions),
                                                          cmocka_unit_test(over_normalized_shapes)};
    for (size_t i = 0; i < COUNT_OF(expressions); i++)
        tests[2 + i] = (struct CMUnitTest){expressions[i], along_one_dimension, .initial_state = expressions[i]};
    return cmocka_run_group_tests(tests, make_inputs, release_inputs);
}
