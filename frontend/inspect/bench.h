/* The parts of serrate_kernel_bench(). Those that take an arena run under arena_try(). */
#ifndef SERRATE_FRONTEND_INSPECT_BENCH_H
#define SERRATE_FRONTEND_INSPECT_BENCH_H

#include "frontend/kernel/kernel.h"

typedef struct bench_arguments {
    const serrate_value *items;
    int count;
    serrate_dtype default_dtype;
} bench_arguments;

/* --- bench_inputs.c --- */

/* Made-up arguments for a signature. Zero it to start, and release it whether or not making them succeeds. */
typedef struct bench_inputs {
    LIST(serrate_value) values;
    LIST(row_partition *) rows;
} bench_inputs;

void bench_inputs_make(arena *arena, const serrate_bench_options *options, device *device, bench_inputs *inputs);
void bench_inputs_release(bench_inputs *inputs);

/* --- bench_trial.c --- */

/* A private compile of a kernel for one call, which is then made over and over. Zero it to start, and then set
 * the kernel's `is_op_by_op` or `revise` if need be. */
typedef struct bench_trial {
    serrate_kernel kernel;
    variant *variant;
    stopwatch watch;
    bench_arguments arguments;
    LIST(serrate_tensor **) leaves; /* where each argument or captured tensor is; NULL for a number */
    LIST(struct stand_in *) stand_ins;
    serrate_tensor **results; /* of the last call */
    int result_count;
} bench_trial;

/* Seconds a call. */
typedef struct bench_timing {
    int call_count; /* zero if it was not measured */
    int stage_count;
    double lowest, lower_quartile, median, upper_quartile;
} bench_timing;

typedef struct bench_traffic {
    int64_t read_bytes, written_bytes;
} bench_traffic;

/* Compiles, has a device load the code, and makes a first call. Pass `trial` to bench_trial_end() whether or not this
 * succeeds. */
void bench_trial_begin(arena *arena, bench_trial *trial, const serrate_kernel *kernel, bench_arguments arguments);

/* One more call, and its time by the device's timers. Every call sees the arguments as they were given, and writes only
 * to copies. */
double bench_trial_call(arena *arena, bench_trial *trial);

/* Leaves `trial` zeroed. */
void bench_trial_end(bench_trial *trial);

/* --- bench_traffic.c --- */

/* The least that the last call had to move: each tensor that it reads or writes, once. */
bench_traffic bench_count_traffic(arena *arena, const bench_trial *trial);

/* --- bench_arithmetic.c --- */

/* 16-bit floats are computed in 32 bits. */
typedef enum bench_width { WIDTH_32, WIDTH_64, WIDTH_COUNT } bench_width;

/* Revises a kernel to give, for each width, an int64: how many floating-point operations it has. */
void bench_count_flops(ir_graph *graph, const target *machine);

/* Revises a kernel of one float vector to do `bench_peak_flops` for each item, as fast as the machine can. */
void bench_saturate(ir_graph *graph, const target *machine);
extern const int bench_peak_flops;

/* --- bench_report.c --- */

typedef struct bench_figures {
    device *device; /* NULL for the CPU */
    target machine;
    int thread_count; /* zero on a device */
    stopwatch compile;
    bench_timing fused, one_thread, op_by_op;
    bench_traffic traffic;
    int stream_reads, stream_writes; /* arrays */
    double stream_bytes_per_second;
    int64_t flops;
    serrate_dtype peak_dtype;     /* that of most of them */
    double peak_flops_per_second; /* zero if there are none */
} bench_figures;

/* Both expect the C locale. */
void bench_print_text(const bench_figures *figures, text *out);
void bench_print_json(const bench_figures *figures, text *out);

#endif
