/* Timing and inputs for the C benchmarks. */
#include "tests/bench/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_TIMES = 4096 };

void bench_fail(const char *message) {
    (void)fprintf(stderr, "bench: %s\n", message);
    exit(EXIT_FAILURE);
}

double bench_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (1e-9 * (double)now.tv_nsec);
}

static int compare_times(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

double bench_seconds(void (*call)(void *context), void *context, int batch) {
    static double times[MOST_TIMES];
    size_t count = 0;
    for (double until = bench_now() + 1; count < 3 || (count < MOST_TIMES && bench_now() < until); count++) {
        double start = bench_now();
        for (int i = 0; i < batch; i++)
            call(context);
        times[count] = (bench_now() - start) / batch;
    }
    qsort(times, count, sizeof *times, compare_times);
    return times[count / 4];
}

double bench_random(void) {
    static unsigned short state[3];
    return erand48(state);
}

serrate_tensor *bench_floats(int rank, const int64_t *sizes, const serrate_rows *rows, int64_t count) {
    serrate_layout layout = {sizeof layout, SERRATE_FLOAT32, rank, sizes, .rows = rows, .item_count = count};
    serrate_tensor *tensor;
    serrate_error err;
    if (serrate_tensor_create(&layout, &tensor, &err) != SERRATE_OK)
        bench_fail(err.message);
    float *values = bench_values(tensor);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)((4 * bench_random()) - 2);
    return tensor;
}

float *bench_values(const serrate_tensor *tensor) {
    serrate_layout layout = {.struct_size = sizeof layout};
    serrate_tensor_layout(tensor, &layout);
    return layout.data;
}
