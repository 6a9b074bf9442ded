/* serrate_kernel_bench(): the measurements, in order. */
#include "frontend/inspect/bench.h"

#include "runtime/core/threads.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FEWEST_CALLS = 5, MOST_CALLS = 100000, FEWEST_STREAM_BYTES = 256 << 20, MOST_STREAM_BYTES = 512 << 20 };

/* The peak's kernel gets more items until a call takes so long that starting it does not count. */
enum { FEWEST_PEAK_ITEMS = 1 << 10, MOST_PEAK_ITEMS = 1 << 26 };
static const double peak_call_seconds = 2e-3;

static const double default_seconds = 0.5;
static const double most_seconds = 3600;
static const double progress_interval_seconds = 0.1;

typedef enum step { STEP_PREPARE, STEP_FUSED, STEP_ONE_THREAD, STEP_OP_BY_OP, STEP_STREAM, STEP_PEAK, STEP_COUNT } step;

static const char *const step_names[STEP_COUNT] = {
    [STEP_PREPARE] = "compiling",
    [STEP_FUSED] = "timing the kernel",
    [STEP_ONE_THREAD] = "timing one thread",
    [STEP_OP_BY_OP] = "timing op by op",
    [STEP_STREAM] = "measuring the streaming rate",
    [STEP_PEAK] = "measuring the peak of arithmetic",
};

/* Memory's rate depends on the share of writes, so a kernel is held against the nearest of these. */
typedef struct stream {
    int reads, writes;
    const char *expression;
} stream;

static const stream streams[] = {{1, 0, "a.sum()"}, {3, 1, "a + b + c"}, {1, 1, "-a"}};

/* A device is held against its driver's own copy. */
static const stream device_copy_stream = {1, 1, NULL};

/* It holds all that must be released, since a failure leaves by arena_fail(). */
typedef struct benchmark {
    arena arena;
    serrate_bench_options options;
    device *device; /* the one that the options name */
    const serrate_kernel *kernel;
    bench_arguments arguments;
    bench_inputs inputs;
    serrate_kernel *yardstick; /* the kernel that measures the machine */
    bench_trial trial;
    double *times;
    bench_figures figures;
    text for_people, json;
} benchmark;

static void tell_progress(benchmark *bench, step step, double fraction) {
    const serrate_bench_options *options = &bench->options;
    if (options->progress &&
        !options->progress(options->context, step_names[step], ((int)step + fraction) / (int)STEP_COUNT))
        arena_fail(&bench->arena, SERRATE_BAD_ARGUMENT, "the benchmark was stopped");
}

static bench_arguments made_arguments(const benchmark *bench) {
    return (bench_arguments){bench->inputs.values.items, bench->inputs.values.count, bench->options.default_dtype};
}

static int compare_times(const void *first, const void *second) {
    double a = *(const double *)first;
    double b = *(const double *)second;
    return (a > b) - (a < b);
}

static bench_timing time_calls(benchmark *bench, step step, double (*timed_call)(benchmark *bench)) {
    double *times = bench->times;
    double start = stopwatch_now();
    double next_report = 0;
    int count = 0;
    for (double spent = 0; count < FEWEST_CALLS || (count < MOST_CALLS && spent < bench->options.seconds); count++) {
        if (spent >= next_report) {
            tell_progress(bench, step, fmin(spent / bench->options.seconds, 1));
            next_report = spent + progress_interval_seconds;
        }
        times[count] = fmax(timed_call(bench), 1e-9); /* a coarse clock can give zero */
        spent = stopwatch_now() - start;
    }
    qsort(times, (size_t)count, sizeof *times, compare_times);
    return (bench_timing){count, 0, times[0], times[count / 4], times[count / 2], times[3 * count / 4]};
}

static double call_trial(benchmark *bench) {
    return bench_trial_call(&bench->arena, &bench->trial);
}

static bench_timing time_trial(benchmark *bench, step step) {
    bench_timing timing = time_calls(bench, step, call_trial);
    timing.stage_count = bench->trial.variant->plan->stage_count;
    return timing;
}

static void note_device(benchmark *bench) {
    bench_figures *figures = &bench->figures;
    figures->device = bench->trial.variant->device;
    if (bench->options.device && figures->device != bench->device)
        arena_fail(&bench->arena, SERRATE_BAD_ARGUMENT, "the kernel has no tensor on %s, so it would run on %s",
                   device_label(bench->device), device_label(figures->device));
    serrate_error error;
    if (target_for_device(figures->device, &figures->machine, &error) != SERRATE_OK)
        arena_raise(&bench->arena, &error);
    figures->thread_count = figures->device ? 0 : serrate_threads_get();
}

static void measure_fused(benchmark *bench) {
    bench_figures *figures = &bench->figures;
    bench_trial_begin(&bench->arena, &bench->trial, bench->kernel, bench->arguments);
    note_device(bench);
    figures->compile = bench->trial.watch;
    figures->traffic = bench_count_traffic(&bench->arena, &bench->trial);
    figures->fused = time_trial(bench, STEP_FUSED);
    if (figures->thread_count == 1)
        figures->one_thread = figures->fused;
    threads_work_alone(true);
    if (figures->thread_count > 1)
        figures->one_thread = time_trial(bench, STEP_ONE_THREAD);
    threads_work_alone(false);
    bench_trial_end(&bench->trial);
}

static void begin_op_by_op(void *context) {
    benchmark *bench = context;
    bench->trial.kernel.is_op_by_op = true;
    bench_trial_begin(&bench->arena, &bench->trial, bench->kernel, bench->arguments);
}

/* A sound kernel may fail here: it stores what fusion never does, and checks items that no result needs. */
static void measure_op_by_op(benchmark *bench) {
    tell_progress(bench, STEP_OP_BY_OP, 0);
    serrate_error error;
    serrate_status status = arena_try(&bench->arena, begin_op_by_op, bench, &error);
    if (status == SERRATE_OK)
        bench->figures.op_by_op = time_trial(bench, STEP_OP_BY_OP);
    else if (status == SERRATE_INTERNAL)
        arena_raise(&bench->arena, &error);
    bench_trial_end(&bench->trial);
}

static const stream *nearest_stream(bench_traffic traffic) {
    double share = (double)traffic.written_bytes / fmax((double)traffic.read_bytes + (double)traffic.written_bytes, 1);
    const stream *nearest = NULL;
    double least = INFINITY;
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        double distance = fabs(share - ((double)streams[i].writes / (streams[i].reads + streams[i].writes)));
        nearest = distance < least ? &streams[i] : nearest;
        least = fmin(least, distance);
    }
    return nearest;
}

/* Several times the largest cache, within reason. */
static int64_t stream_bytes(const device *device) {
    return device ? MOST_STREAM_BYTES
                  : min_i64(max_i64(4 * sysconf(_SC_LEVEL3_CACHE_SIZE), FEWEST_STREAM_BYTES), MOST_STREAM_BYTES);
}

/* Replaces the arguments by `count` vectors. */
static void make_vectors(benchmark *bench, int count, serrate_dtype dtype, int64_t item_count) {
    bench_inputs_release(&bench->inputs);
    for (int i = 0; i < count; i++) {
        LIST_PUSH(&bench->arena, bench->inputs.values, {SERRATE_KIND_TENSOR});
        serrate_tensor **vector = &bench->inputs.values.items[i].as.tensor;
        serrate_error error;
        if (tensor_allocate(dtype, 1, &item_count, NULL, vector, &error) != SERRATE_OK)
            arena_raise(&bench->arena, &error);
        /* Pages that were never written are all one page. These bytes make floats between zero and one. */
        memset((*vector)->data, 0x3f, (size_t)(item_count * serrate_dtype_size(dtype)));
        if (tensor_move(vector, bench->figures.device, &error) != SERRATE_OK)
            arena_raise(&bench->arena, &error);
    }
}

static void begin_yardstick(benchmark *bench, const char *expression) {
    serrate_kernel_destroy(bench->yardstick);
    serrate_parse_options options = {sizeof options, .is_expression = true};
    serrate_error error;
    if (serrate_kernel_parse(expression, strlen(expression), &options, &bench->yardstick, &error) != SERRATE_OK)
        arena_raise(&bench->arena, &error);
    bench_trial_begin(&bench->arena, &bench->trial, bench->yardstick, made_arguments(bench));
}

static serrate_status copy_array(void *context, serrate_error *err) {
    const serrate_value *arrays = context;
    return tensor_copy_values(arrays[1].as.tensor, arrays[0].as.tensor, err);
}

static double call_copy(benchmark *bench) {
    double seconds;
    serrate_error error;
    if (device_time(bench->figures.device, copy_array, bench->inputs.values.items, &seconds, &error) != SERRATE_OK)
        arena_raise(&bench->arena, &error);
    return seconds;
}

static void measure_stream(benchmark *bench) {
    bench_figures *figures = &bench->figures;
    const stream *stream = figures->device ? &device_copy_stream : nearest_stream(figures->traffic);
    tell_progress(bench, STEP_STREAM, 0);
    int array_count = stream->reads + stream->writes;
    int64_t item_count = stream_bytes(figures->device) / array_count / (int64_t)sizeof(float);
    /* A kernel allocates what it writes, but a copy has to be given that too. */
    make_vectors(bench, figures->device ? array_count : stream->reads, SERRATE_FLOAT32, item_count);
    if (stream->expression)
        begin_yardstick(bench, stream->expression);
    bench_timing timing = time_calls(bench, STEP_STREAM, figures->device ? call_copy : call_trial);
    figures->stream_reads = stream->reads;
    figures->stream_writes = stream->writes;
    figures->stream_bytes_per_second = (double)stream_bytes(figures->device) / timing.lower_quartile;
    bench_trial_end(&bench->trial);
}

static void count_flops(benchmark *bench) {
    bench->trial.kernel.revise = bench_count_flops;
    bench_trial_begin(&bench->arena, &bench->trial, bench->kernel, bench->arguments);
    int64_t counts[WIDTH_COUNT];
    for (int width = 0; width < WIDTH_COUNT; width++) {
        serrate_error error;
        if (tensor_move(&bench->trial.results[width], NULL, &error) != SERRATE_OK)
            arena_raise(&bench->arena, &error);
        counts[width] = element_load(SERRATE_INT64, bench->trial.results[width]->data, 0);
    }
    bench->figures.flops = counts[WIDTH_32] + counts[WIDTH_64];
    bench->figures.peak_dtype = counts[WIDTH_64] > counts[WIDTH_32] ? SERRATE_FLOAT64 : SERRATE_FLOAT32;
    bench_trial_end(&bench->trial);
}

static void measure_peak(benchmark *bench) {
    bench_figures *figures = &bench->figures;
    tell_progress(bench, STEP_PEAK, 0);
    int64_t item_count = FEWEST_PEAK_ITEMS;
    make_vectors(bench, 1, figures->peak_dtype, item_count);
    bench->trial.kernel.revise = bench_saturate;
    begin_yardstick(bench, "x");
    while (item_count < MOST_PEAK_ITEMS && fmin(call_trial(bench), call_trial(bench)) < peak_call_seconds) {
        item_count *= 4;
        make_vectors(bench, 1, figures->peak_dtype, item_count);
        bench->trial.arguments = made_arguments(bench);
    }
    figures->peak_flops_per_second =
        (double)item_count * bench_peak_flops / time_calls(bench, STEP_PEAK, call_trial).lowest;
}

static void print_reports(void *context) {
    benchmark *bench = context;
    bench->for_people.arena = bench->json.arena = &bench->arena;
    bench_print_text(&bench->figures, &bench->for_people);
    bench_print_json(&bench->figures, &bench->json);
}

static void measure_all(void *context) {
    benchmark *bench = context;
    bench->times = ARENA_NEW(&bench->arena, double, MOST_CALLS);
    tell_progress(bench, STEP_PREPARE, 0);
    if (bench->options.signature) {
        bench_inputs_make(&bench->arena, &bench->options, bench->device, &bench->inputs);
        bench->arguments = made_arguments(bench);
    }
    measure_fused(bench);
    measure_op_by_op(bench);
    count_flops(bench);
    measure_stream(bench);
    if (bench->figures.flops > 0)
        measure_peak(bench);
}

static serrate_status check_options(benchmark *bench, serrate_error *err) {
    serrate_bench_options *options = &bench->options;
    if (!(options->seconds >= 0 && options->seconds <= most_seconds))
        return error_set(err, SERRATE_BAD_VALUE, "a timing takes at most %g seconds, not %g", most_seconds,
                         options->seconds);
    options->seconds = options->seconds > 0 ? options->seconds : default_seconds;
    TRY(device_open(options->device, &bench->device, err));
    if (options->signature && bench->arguments.count != 0)
        return error_set(err, SERRATE_BAD_CALL, "a signature stands in for the arguments, so give one or the other");
    if (options->size_count > 0)
        NEED(options->sizes, err);
    if (!options->signature && (options->size_count != 0 || options->rows))
        return error_set(err, SERRATE_BAD_CALL, "sizes and row lengths only go with a signature");
    return SERRATE_OK;
}

static serrate_status run(benchmark *bench, char **text, char **json, serrate_error *err) {
    TRY(check_options(bench, err));
    TRY(arena_try(&bench->arena, measure_all, bench, err));
    TRY(arena_try(&bench->arena, print_reports, bench, err));
    TRY(text_export(&bench->for_people, text, err));
    return text_export(&bench->json, json, err);
}

serrate_status serrate_kernel_bench(const serrate_kernel *kernel, const serrate_value *arguments, int argument_count,
                                    const serrate_bench_options *options, char **text, char **json,
                                    serrate_error *err) {
    NEED(text, err);
    NEED(json, err);
    *text = *json = NULL;
    NEED(kernel, err);
    benchmark bench = {.kernel = kernel, .arguments = {arguments, argument_count}};
    if (options)
        COPY_SHARED_FIELDS(&bench.options, options, options->struct_size);
    bench.arguments.default_dtype = bench.options.default_dtype;
    serrate_status status = run(&bench, text, json, err);
    if (status != SERRATE_OK) {
        memory_free(*text);
        *text = NULL;
    }
    threads_work_alone(false);
    bench_trial_end(&bench.trial);
    bench_inputs_release(&bench.inputs);
    serrate_kernel_destroy(bench.yardstick);
    arena_clear(&bench.arena);
    return status;
}
