/* Serrate from C, beside the loops that one would write by hand, on as many threads. It checks the answers. */
#include "tests/bench/support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { M = 1 << 20, MEAN_LENGTH = 100, MOST_ARGUMENTS = 3 };

typedef struct problem {
    serrate_value arguments[MOST_ARGUMENTS];
    int argument_count;
    int64_t item_count, row_count;
    int64_t *offsets;
    float *plain_result;
    serrate_kernel *kernel;
} problem;

static const float *input(const problem *p, int index) {
    return bench_values(p->arguments[index].as.tensor);
}

static void plain_addcmul(void *context) {
    const problem *p = context;
    const float *a = input(p, 0);
    const float *b = input(p, 1);
    const float *c = input(p, 2);
    float *out = p->plain_result;
    int64_t count = p->item_count;
#pragma omp parallel for simd schedule(static) num_threads(serrate_threads_get())
    for (int64_t i = 0; i < count; i++)
        out[i] = a[i] + (0.5F * b[i] * c[i]);
}

static void softmax_row(const float *restrict x, float *restrict out, int64_t length) {
    float top = -INFINITY;
    for (int64_t i = 0; i < length; i++)
        top = x[i] > top ? x[i] : top;
    float total = 0;
    for (int64_t i = 0; i < length; i++)
        total += out[i] = expf(x[i] - top);
    float scale = 1 / total;
    for (int64_t i = 0; i < length; i++)
        out[i] *= scale;
}

static void plain_softmax(void *context) {
    const problem *p = context;
    const float *x = input(p, 0);
#pragma omp parallel for schedule(dynamic, 256) num_threads(serrate_threads_get())
    for (int64_t row = 0; row < p->row_count; row++)
        softmax_row(x + p->offsets[row], p->plain_result + p->offsets[row], p->offsets[row + 1] - p->offsets[row]);
}

static void add_tensors(problem *p, int count, int rank, const int64_t *sizes, const serrate_rows *rows) {
    for (p->argument_count = 0; p->argument_count < count; p->argument_count++)
        p->arguments[p->argument_count] =
            (serrate_value){SERRATE_KIND_TENSOR, .as.tensor = bench_floats(rank, sizes, rows, p->item_count)};
    p->plain_result = bench_values(bench_floats(1, &p->item_count, NULL, p->item_count));
}

static problem vectors(int64_t count) {
    problem made = {.item_count = count};
    add_tensors(&made, 3, 1, &count, NULL);
    return made;
}

static problem squares(int64_t count) {
    problem made = {.item_count = count};
    int64_t side = (int64_t)sqrt((double)count);
    add_tensors(&made, 3, 2, (int64_t[]){side, side}, NULL);
    return made;
}

/* Lengths are uniform, from none to twice the mean. */
static problem rows(int64_t count) {
    problem made = {.row_count = count / MEAN_LENGTH};
    made.offsets = calloc((size_t)made.row_count + 1, sizeof *made.offsets);
    if (!made.offsets)
        bench_fail("no memory");
    for (int64_t row = 0; row < made.row_count; row++)
        made.offsets[row + 1] = made.item_count += (int64_t)(bench_random() * ((2 * MEAN_LENGTH) + 1));
    add_tensors(&made, 1, 2, (int64_t[]){made.row_count, SERRATE_RAGGED},
                &(serrate_rows){made.offsets, made.row_count + 1, SERRATE_INT64});
    return made;
}

static const char addcmul[] = "def f(a, b, c): return addcmul(a, b, c, value=0.5)";

static const struct workload {
    const char *name, *source;
    problem (*make)(int64_t item_count);
    int64_t item_count;
    void (*plain)(void *context);
    float absolute_error;
    int batch;
} workloads[] = {
    {"addcmul", addcmul, vectors, 16L * M, plain_addcmul, 1e-6F, 1},
    {"softmax", "def f(x): return softmax(x, 1)", rows, 4L * M, plain_softmax, 0, 1},
    {"tiny_call", addcmul, squares, 9, plain_addcmul, 1e-6F, 1000},
};

static serrate_tensor *call(const problem *p) {
    serrate_tensor *result;
    serrate_error err;
    if (serrate_kernel_call(p->kernel, p->arguments, p->argument_count, &result, 1, NULL, &err) != SERRATE_OK)
        bench_fail(err.message);
    return result;
}

static void call_and_release(void *context) {
    serrate_tensor_release(call(context));
}

static int64_t compile_count(void) {
    serrate_cache_info info = {.struct_size = sizeof info};
    serrate_cache_describe(&info);
    return info.compiles;
}

/* Parsing and the first call, on so little data that running takes no time. NaN if the code was at hand. */
static double compile_seconds(const struct workload *work, serrate_kernel **kernel) {
    problem small = work->make(work->item_count < 1000 ? work->item_count : 1000);
    int64_t compiles = compile_count();
    double start = bench_now();
    serrate_error err;
    if (serrate_kernel_parse(work->source, strlen(work->source), NULL, kernel, &err) != SERRATE_OK)
        bench_fail(err.message);
    small.kernel = *kernel;
    call_and_release(&small);
    double seconds = bench_now() - start;
    free(small.offsets);
    return compile_count() > compiles ? seconds : NAN;
}

static void check_answer(const struct workload *work, problem *p) {
    work->plain(p);
    serrate_tensor *result = call(p);
    const float *found = bench_values(result);
    for (int64_t i = 0; i < p->item_count; i++)
        if (!(fabsf(found[i] - p->plain_result[i]) <= work->absolute_error + (1e-5F * fabsf(p->plain_result[i]))))
            bench_fail("Serrate and the plain loop give different answers");
    serrate_tensor_release(result);
}

static void report(const struct workload *work) {
    problem p = work->make(work->item_count);
    double compile = compile_seconds(work, &p.kernel);
    int64_t compiles = compile_count();
    check_answer(work, &p);
    if (compile_count() != compiles)
        bench_fail("more data caused a second compile");
    double ours = bench_seconds(call_and_release, &p, work->batch);
    /* Nobody would start threads for a tiny call, so that loop only checks the answer. */
    double plain = work->batch == 1 ? bench_seconds(work->plain, &p, 1) : NAN;
    printf("%-10s %11.4g %11.4g %8.3g %11.3g\n", work->name, 1e3 * ours, 1e3 * plain, plain / ours, 1e3 * compile);
    serrate_kernel_destroy(p.kernel);
    free(p.offsets);
}

int main(void) {
    setenv("SERRATE_CACHE_DIR", "", true);
    printf("%-10s %11s %11s %8s %11s\n", "workload", "serrate_ms", "plain_c_ms", "speedup", "compile_ms");
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++)
        report(&workloads[i]);
    return EXIT_SUCCESS;
}
