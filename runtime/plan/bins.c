/* Emptying and merging bins. */
#include "runtime/plan/bins.h"

#include "runtime/core/util.h"

#include <string.h>

enum {
    /* However few the items, the copies together may have this many bins. */
    FEW_BINS = 1 << 18,
    ITEMS_PER_BIN = 4,
    RUN = 256,
};

bins bins_of(const plan *plan, const plan_step *launch, serrate_tensor *const *buffers, int number) {
    int buffer = plan->stages[launch->to].outputs[number];
    const serrate_tensor *tensor = buffers[buffer];
    return (bins){(plan_operator)launch->list[number], tensor->type.dtype, tensor->sizes[0], tensor->data,
                  plan->buffers[buffer].slot};
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define EACH_BIN(type, formula) \
    for (int64_t i = first; i < count; i++) { \
        type *bin = (type *)target.data + i; \
        *bin = (type)(formula); \
    }

void bins_empty(bins target) {
    double real = target.operator == PLAN_MUL ? 1 : -0.0;
    int64_t extreme = target.operator == PLAN_MIN ? INT64_MAX : INT64_MIN;
    int64_t integer = target.operator == PLAN_MIN || target.operator == PLAN_MAX ? extreme : (int64_t)real;
    int64_t first = 0;
    int64_t count = min_i64(target.count, RUN);
    if (target.dtype == SERRATE_FLOAT32)
        EACH_BIN(float, real)
    else if (target.dtype == SERRATE_FLOAT64)
        EACH_BIN(double, real)
    else
        EACH_BIN(int64_t, integer)
    int64_t size_bytes = bins_size_bytes(target);
    int64_t run_bytes = count * serrate_dtype_size(target.dtype);
    for (int64_t done = run_bytes; done < size_bytes; done += run_bytes)
        memcpy((char *)target.data + done, target.data, (size_t)min_i64(run_bytes, size_bytes - done));
}

/* A constant count and `restrict` let compilers vectorise these at -O2. */
#define ADD_RUN(type) \
    static void add_run_of_##type(type *restrict to, const type *restrict from) { \
        for (int i = 0; i < RUN; i++) \
            to[i] += from[i]; \
    }

ADD_RUN(float)
ADD_RUN(double)
ADD_RUN(uint64_t)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Adds the whole runs, and returns how many bins those are. */
static int64_t add_runs(bins target, const void *from) {
    int64_t done = 0;
    for (; done + RUN <= target.count; done += RUN) {
        if (target.dtype == SERRATE_FLOAT32)
            add_run_of_float((float *)target.data + done, (const float *)from + done);
        else if (target.dtype == SERRATE_FLOAT64)
            add_run_of_double((double *)target.data + done, (const double *)from + done);
        else
            add_run_of_uint64_t((uint64_t *)target.data + done, (const uint64_t *)from + done);
    }
    return done;
}

#define OTHER(type) (((const type *)from)[i * stride])

void bins_merge(bins target, const void *from, int64_t stride) {
    bool adds = target.operator == PLAN_ADD;
    int64_t first = adds && stride == 1 ? add_runs(target, from) : 0;
    int64_t count = target.count;
    if (target.dtype == SERRATE_FLOAT32)
        EACH_BIN(float, adds ? *bin + OTHER(float) : *bin *OTHER(float))
    else if (target.dtype == SERRATE_FLOAT64)
        EACH_BIN(double, adds ? *bin + OTHER(double) : *bin *OTHER(double))
    else if (adds || target.operator == PLAN_MUL)
        EACH_BIN(uint64_t, adds ? *bin + OTHER(uint64_t) : *bin *OTHER(uint64_t))
    else
        EACH_BIN(int64_t, target.operator == PLAN_MIN ? min_i64(*bin, OTHER(int64_t)) : max_i64(*bin, OTHER(int64_t)))
}

int64_t bins_most_shares(int64_t bin_count, double item_count) {
    double room = item_count / (double)ITEMS_PER_BIN;
    room = room < (double)FEW_BINS ? (double)FEW_BINS : room;
    /* The first share has the outputs themselves. A power of two divides evenly among the usual numbers of threads. */
    double most = 1 + (room / (double)max_i64(bin_count, 1));
    int64_t count = 1;
    while (count < INT32_MAX / 2 && (double)(2 * count) <= most)
        count *= 2;
    return count;
}
