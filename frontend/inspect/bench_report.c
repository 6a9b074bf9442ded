/* A benchmark's figures, for people and as JSON. */
#include "frontend/inspect/bench.h"

#include <inttypes.h>
#include <math.h>

/* Raise it when a field goes or changes its meaning. */
enum { JSON_VERSION = 1 };

static const struct {
    const char *field, *label;
} phases[PHASE_COUNT] = {
    [PHASE_TRACE] = {"trace", "trace"},
    [PHASE_LOWER] = {"lower", "fuse and lower"},
    [PHASE_EMIT] = {"emit", "emit LLVM IR"},
    [PHASE_PASSES] = {"passes", "LLVM's passes"},
    [PHASE_MACHINE_CODE] = {"machine_code", "machine code"},
    [PHASE_LINK] = {"link", "link"},
    [PHASE_DRIVER] = {"driver", "driver's compile"},
};

static bool has_phase(const bench_figures *figures, int phase) {
    return phase != (figures->device ? PHASE_LINK : PHASE_DRIVER);
}

static double compile_seconds(const bench_figures *figures) {
    double total = 0;
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        total += figures->compile.seconds[phase];
    return total;
}

static double moved_bytes(const bench_figures *figures) {
    return (double)figures->traffic.read_bytes + (double)figures->traffic.written_bytes;
}

static double bytes_per_second(const bench_figures *figures) {
    return moved_bytes(figures) / figures->fused.median;
}

static double flops_per_second(const bench_figures *figures) {
    return (double)figures->flops / figures->fused.median;
}

static double share_of_stream(const bench_figures *figures) {
    return bytes_per_second(figures) / figures->stream_bytes_per_second;
}

static double share_of_peak(const bench_figures *figures) {
    return figures->flops > 0 ? flops_per_second(figures) / figures->peak_flops_per_second : 0;
}

/* As in the roofline model: of the two limits, the one that would be met first. */
static const char *bound_of(const bench_figures *figures) {
    return share_of_peak(figures) > share_of_stream(figures) ? "arithmetic" : "memory";
}

/* --- For people --- */

static const char *const time_units[] = {"ns", "us", "ms", "s", NULL};
static const char *const byte_units[] = {"B", "kB", "MB", "GB", NULL};
static const char *const flop_units[] = {"FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", NULL};

/* Each of `units` is a thousand of the one before. */
static const char *in_units(const text *out, double amount, const char *const *units) {
    for (; amount >= 999.5 && units[1]; units++)
        amount /= 1000;
    return arena_format(out->arena, amount < 999.5 ? "%.3g %s" : "%.0f %s", amount, *units);
}

static const char *as_time(const text *out, double seconds) {
    return in_units(out, 1e9 * seconds, time_units);
}

static void start_line(text *out, const char *label, const char *figure) {
    text_append(out, "%-18s%10s", label, figure);
}

static void print_timing(text *out, const char *label, const bench_timing *timing, const bench_timing *base) {
    if (timing->call_count == 0) {
        start_line(out, label, "-");
        text_append(out, "   it needs too much memory, or fails a check that the fused kernel can skip\n");
        return;
    }
    start_line(out, label, as_time(out, timing->median));
    text_append(out, "   %s to %s, %d calls, %d stage%s", as_time(out, timing->lower_quartile),
                as_time(out, timing->upper_quartile), timing->call_count, timing->stage_count,
                timing->stage_count == 1 ? "" : "s");
    if (timing != base)
        text_append(out, "; %.2f times as long", timing->median / base->median);
    text_append(out, "\n");
}

static void print_arithmetic(const bench_figures *figures, text *out) {
    start_line(out, "\narithmetic        ", in_units(out, (double)figures->flops, flop_units));
    text_append(out, "\n");
    if (figures->flops > 0) {
        text_append(out, "%-16s%12s", "rate",
                    arena_format(out->arena, "%s/s", in_units(out, flops_per_second(figures), flop_units)));
        text_append(out, "   %.0f%% of the peak here, %s/s in %s\n", 100 * share_of_peak(figures),
                    in_units(out, figures->peak_flops_per_second, flop_units), serrate_dtype_name(figures->peak_dtype));
    }
    start_line(out, "\nbound by          ", bound_of(figures));
    double share = fmax(share_of_peak(figures), share_of_stream(figures));
    text_append(out, "   at that limit, a call would take %s\n", as_time(out, share * figures->fused.median));
}

void bench_print_text(const bench_figures *figures, text *out) {
    start_line(out, "compile", as_time(out, compile_seconds(figures)));
    text_append(out, "   for %s, with no cache%s\n", figures->device ? figures->device->name : figures->machine.cpu,
                figures->device ? " but the driver's" : "");
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        if (has_phase(figures, phase))
            text_append(out, "  %-16s%10s\n", phases[phase].label, as_time(out, figures->compile.seconds[phase]));

    text_append(out, "\n%-18s%10s   middle half\n", "a call", "median");
    int threads = figures->thread_count;
    const char *place = figures->device ? arena_format(out->arena, "  %s", figures->device->label)
                                        : arena_format(out->arena, "  %d thread%s", threads, threads == 1 ? "" : "s");
    print_timing(out, place, &figures->fused, &figures->fused);
    if (threads > 1)
        print_timing(out, "  1 thread", &figures->one_thread, &figures->fused);
    print_timing(out, "  op by op", &figures->op_by_op, &figures->fused);

    start_line(out, "\nbytes moved       ", in_units(out, moved_bytes(figures), byte_units));
    text_append(out, "   %s read, %s written\n", in_units(out, (double)figures->traffic.read_bytes, byte_units),
                in_units(out, (double)figures->traffic.written_bytes, byte_units));
    start_line(out, "rate", arena_format(out->arena, "%.3g GB/s", 1e-9 * bytes_per_second(figures)));
    text_append(out, "   %.0f%% of the %.3g GB/s at which %s (%d in, %d out)\n", 100 * share_of_stream(figures),
                1e-9 * figures->stream_bytes_per_second, figures->device ? "the device copies" : "memory streams here",
                figures->stream_reads, figures->stream_writes);
    print_arithmetic(figures, out);
}

/* --- JSON --- */

static void print_json_timing(text *out, const char *field, const bench_timing *timing) {
    text_append(out, "\"%s\": ", field);
    if (timing->call_count == 0)
        text_append(out, "null, ");
    else
        text_append(out,
                    "{\"median\": %.6g, \"lowest\": %.6g, \"lower_quartile\": %.6g, \"upper_quartile\": %.6g, "
                    "\"calls\": %d, \"stages\": %d}, ",
                    timing->median, timing->lowest, timing->lower_quartile, timing->upper_quartile, timing->call_count,
                    timing->stage_count);
}

void bench_print_json(const bench_figures *figures, text *out) {
    text_append(out, "{\"serrate_bench\": %d, \"device\": \"%s\", \"cpu\": \"%s\", \"threads\": %d, \"compile\": {",
                JSON_VERSION, device_label(figures->device), figures->machine.cpu, figures->thread_count);
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        if (has_phase(figures, phase))
            text_append(out, "\"%s\": %.6g, ", phases[phase].field, figures->compile.seconds[phase]);
    text_append(out, "\"total\": %.6g}, ", compile_seconds(figures));
    print_json_timing(out, "fused", &figures->fused);
    print_json_timing(out, "one_thread", &figures->one_thread);
    print_json_timing(out, "op_by_op", &figures->op_by_op);
    text_append(out, "\"bytes_read\": %" PRId64 ", \"bytes_written\": %" PRId64 ", \"bytes_per_second\": %.6g, ",
                figures->traffic.read_bytes, figures->traffic.written_bytes, bytes_per_second(figures));
    text_append(out, "\"streaming\": {\"reads\": %d, \"writes\": %d, \"bytes_per_second\": %.6g, \"share\": %.6g}, ",
                figures->stream_reads, figures->stream_writes, figures->stream_bytes_per_second,
                share_of_stream(figures));
    text_append(out, "\"flops\": %" PRId64 ", \"flops_per_second\": %.6g, \"peak\": ", figures->flops,
                flops_per_second(figures));
    if (figures->flops > 0)
        text_append(out, "{\"dtype\": \"%s\", \"flops_per_second\": %.6g, \"share\": %.6g}",
                    serrate_dtype_name(figures->peak_dtype), figures->peak_flops_per_second, share_of_peak(figures));
    else
        text_append(out, "null");
    text_append(out, ", \"bound\": \"%s\"}\n", bound_of(figures));
}
