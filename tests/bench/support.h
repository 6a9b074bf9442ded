/* What the C benchmarks share. A failure ends the program. */
#ifndef SERRATE_TESTS_BENCH_SUPPORT_H
#define SERRATE_TESTS_BENCH_SUPPORT_H

#include <serrate/serrate.h>

_Noreturn void bench_fail(const char *message);

double bench_now(void);

/* The lower quartile of a second's worth of calls, as worker.py takes it. Each time is the mean of `batch` calls. */
double bench_seconds(void (*call)(void *context), void *context, int batch);

/* From 0 up to 1, and the same on every run. */
double bench_random(void);

/* A tensor of random floats between -2 and 2. Plain loops work on these too, so that all get the same kind of pages. */
serrate_tensor *bench_floats(int rank, const int64_t *sizes, const serrate_rows *rows, int64_t count);

float *bench_values(const serrate_tensor *tensor);

#endif
