/* Stopping a call. The long kernels here would run for hours, so a test that ends has passed its main point. */
#include "tests/support/testing.h"

#include "runtime/core/stop.h"
#include "runtime/plan/stage.h"
#include "runtime/tensor/tensor.h"
#include "tests/support/numbered_kernels.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { HUNG_SECONDS = 300 };

static serrate_error err;

typedef struct asking {
    pthread_t caller;
    int count, stop_at;
} asking;

static bool count_and_stop(void *context) {
    asking *asked = context;
    assert_true(pthread_equal(asked->caller, pthread_self()));
    return ++asked->count == asked->stop_at;
}

static serrate_kernel *parse(const char *source) {
    serrate_kernel *kernel;
    assert_ok(serrate_kernel_parse(source, strlen(source), NULL, &kernel, &err), &err);
    return kernel;
}

/* `length` ones that take no memory, as a vector or as the second of `row_count` rows. */
static serrate_tensor *ones(int64_t length, int64_t row_count) {
    static float one = 1;
    int64_t *offsets = calloc((size_t)row_count + 1, sizeof *offsets);
    for (int64_t row = 2; offsets && row <= row_count; row++)
        offsets[row] = length;
    serrate_layout layout = {sizeof layout, SERRATE_FLOAT32, 1, &length, (int64_t[]){0, 0}, .data = &one};
    int64_t sizes[] = {row_count, SERRATE_RAGGED};
    serrate_rows rows = {offsets, row_count + 1, SERRATE_INT64};
    if (row_count > 0)
        layout = (serrate_layout){sizeof layout, SERRATE_FLOAT32, 2, sizes, layout.strides, &rows, &one, length};
    serrate_tensor *tensor;
    assert_ok(serrate_tensor_wrap(&layout, free, offsets, &tensor, &err), &err);
    return tensor;
}

/* Takes over `x`. The kernel's second argument is a float to write, which holds zero. */
static serrate_status call(serrate_kernel *kernel, serrate_tensor *x, asking *asked, float *written) {
    serrate_tensor *y;
    serrate_layout layout = {sizeof layout, SERRATE_FLOAT32, .data = written};
    assert_ok(serrate_tensor_wrap(&layout, NULL, NULL, &y, &err), &err);
    serrate_value arguments[] = {{SERRATE_KIND_TENSOR, .as.tensor = x}, {SERRATE_KIND_TENSOR, .as.tensor = y}};
    serrate_kernel_options options = {sizeof options, .context = asked, .should_stop = count_and_stop};
    asked->caller = pthread_self();
    serrate_status status = serrate_kernel_call_with(kernel, arguments, 2, &options, NULL, 0, NULL, &err);
    serrate_tensor_release(x);
    serrate_tensor_release(y);
    return status;
}

typedef struct long_case {
    const char *name, *formula;
    int64_t length, row_count;
    float of_three; /* the answer for a length of three */
} long_case;

#define TRILLION (INT64_C(1) << 40)

static long_case cases[] = {
    {"the chunks of a sum", "x.exp().log().sum()", 1000 * TRILLION, 0, 3},
    {"a serial scan", "x.cumprod(0).sum()", TRILLION, 0, 3},
    {"a serial scan of one row", "linear_scan(x, x, 1).amax(1).amax()", TRILLION, 3, 3},
    {"all pairs", "(x[:, None] * x).sum(1).sum()", 1 << 24, 0, 9},
    {"all pairs of one row", "(x[:, :, None] * x[:, None]).sum((1, 2)).sum()", 1 << 24, 2, 9},
    {"all triples of one row among many",
     "(x[:, :, None, None] * x[:, None, :, None] + x[:, None, None]).amax((1, 2, 3)).amax()", 30000, 100000, 2},
};

static void stops_and_goes_on(void **state) {
    const long_case *test = *state;
    char source[256];
    snprintf(source, sizeof source, "def f(x, y):\n    y.add_(%s)\n", test->formula);
    serrate_kernel *kernel = parse(source);
    for (int threads = 1; threads <= 3; threads += 2) {
        serrate_threads_set(threads);
        float written = 0;
        assert_ok(call(kernel, ones(3, test->row_count), &(asking){0}, &written), &err);
        assert_float_equal(written, test->of_three, 1e-5);
        asking asked = {.stop_at = 2};
        written = 0;
        assert_refused(call(kernel, ones(test->length, test->row_count), &asked, &written), &err, SERRATE_STOPPED,
                       "stopped");
        assert_true(asked.count == 2 && written == 0);
    }
    serrate_kernel_destroy(kernel);
}

static void a_long_compile_stops(void **state) {
    (void)state;
    static char source[1 << 16];
    char *end = stpcpy(source, "def f(x, y):\n");
    for (int i = 0; i < 1000; i++)
        end = stpcpy(end, "    x = x.softmax(1)\n");
    stpcpy(end, "    y.add_(x.sum())\n");
    serrate_kernel *kernel = parse(source);
    serrate_cache_info before = {.struct_size = sizeof before};
    serrate_cache_info after = before;
    serrate_cache_describe(&before);
    for (int stop_at = 1; stop_at <= 9; stop_at += 8) {
        float written = 0;
        assert_int_equal(call(kernel, ones(3, 2), &(asking){.stop_at = stop_at}, &written), SERRATE_STOPPED);
        assert_true(written == 0);
    }
    asking asked = {pthread_self(), .stop_at = 1};
    serrate_explain_options options = {sizeof options, "asm", .signature = "f(float32[n, *], float32[])",
                                       .should_stop = count_and_stop, .context = &asked};
    assert_refused(serrate_kernel_explain(kernel, NULL, 0, &options, &(char *){0}, &err), &err, SERRATE_STOPPED,
                   "stopped");
    serrate_cache_describe(&after);
    assert_int_equal(after.compiles, before.compiles);
    serrate_kernel_destroy(kernel);
}

/* The request is long overdue whenever it is looked at first, so the first pause would stop the call. */
static stop_request overdue(asking *asked) {
    *asked = (asking){pthread_self(), .stop_at = 1};
    return (stop_request){count_and_stop, asked, .ask_at_nanoseconds = 1};
}

static void a_stopped_sort_leaves_valid_positions(void **state) {
    (void)state;
    enum { COUNT = 600000 };
    static int64_t keys[STAGE_SORT_ROOM * COUNT];
    for (int64_t wanted = 1; wanted <= COUNT; wanted += COUNT - 1) {
        for (int64_t i = 0; i < COUNT; i++)
            keys[i] = -i * 1000003;
        asking asked;
        stop_request request = overdue(&asked);
        stop_scope outer = stop_enter((stop_scope){&request, true});
        stage_sort(keys, COUNT, wanted);
        stop_enter(outer);
        assert_int_not_equal(keys[0], COUNT - 1);
        for (int64_t i = 0; i < wanted; i++)
            assert_in_range(keys[i], 0, COUNT - 1);
    }
}

static bool stop_once_written(void *values) {
    return *(volatile int64_t *)values != 1;
}

/* This takes several tenths of a second, so the caller would be asked. */
static void a_call_that_has_begun_to_write_finishes(void **state) {
    (void)state;
    serrate_threads_set(1);
    serrate_kernel *kernel =
        parse("def f(x):\n    y = x.double()\n    for _ in range(30):\n        y = y.tan().atan()\n"
              "    x.add_(y.round().long())\n");
    serrate_value x = {SERRATE_KIND_TENSOR, .as.tensor = numbered_input(60000)};
    const int64_t *values = x.as.tensor->data;
    serrate_kernel_options options = {sizeof options, .context = x.as.tensor->data, .should_stop = stop_once_written};
    assert_ok(serrate_kernel_call_with(kernel, &x, 1, &options, NULL, 0, NULL, &err), &err);
    for (int64_t i = 0; i < x.as.tensor->item_count; i++)
        assert_int_equal(values[i], 2);
    serrate_tensor_release(x.as.tensor);
    serrate_kernel_destroy(kernel);
}

int main(void) {
    setenv("SERRATE_CACHE_DIR", "", 1);
    alarm(HUNG_SECONDS);
    struct CMUnitTest tests[COUNT_OF(cases) + 3] = {cmocka_unit_test(a_long_compile_stops),
                                                    cmocka_unit_test(a_stopped_sort_leaves_valid_positions),
                                                    cmocka_unit_test(a_call_that_has_begun_to_write_finishes)};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        tests[3 + i] = (struct CMUnitTest){cases[i].name, stops_and_goes_on, .initial_state = &cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
