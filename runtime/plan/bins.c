/* Emptying and merging bins. */
#include "runtime/plan/bins.h"

#include "runtime/core/util.h"

enum {
    /* However few the items, the copies together may have this many bins. */
    FEW_BINS = 1 << 18,
    ITEMS_PER_BIN = 4,
};

bins bins_of(const plan *plan, const plan_step *launch, serrate_tensor *const *buffers, int number) {
    int buffer = plan->stages[launch->to].outputs[number];
    const serrate_tensor *tensor = buffers[buffer];
    return (bins){(plan_operator)launch->list[number], tensor->type.dtype, tensor->sizes[0], tensor->data,
                  plan->buffers[buffer].slot};
}

#define EACH_BIN(type, formula) \
    for (int64_t i = 0; i < target.count; i++) { \
        type *bin = (type *)target.data + i; \
        *bin = (type)(formula); \
    }

void bins_empty(bins target) {
    double real = target.operator == PLAN_MUL ? 1 : -0.0;
    int64_t extreme = target.operator == PLAN_MIN ? INT64_MAX : INT64_MIN;
    int64_t integer = target.operator == PLAN_MIN || target.operator == PLAN_MAX ? extreme : (int64_t)real;
    if (target.dtype == SERRATE_FLOAT32)
        EACH_BIN(float, real)
    else if (target.dtype == SERRATE_FLOAT64)
        EACH_BIN(double, real)
    else
        EACH_BIN(int64_t, integer)
}

#define OTHER(type) (((const type *)from)[i * stride])

void bins_merge(bins target, const void *from, int64_t stride) {
    bool adds = target.operator == PLAN_ADD;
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
    double room = item_count / ITEMS_PER_BIN < FEW_BINS ? FEW_BINS : item_count / ITEMS_PER_BIN;
    double shares = room / (double)max_i64(bin_count, 1);
    return shares < INT32_MAX ? max_i64((int64_t)shares, 1) : INT32_MAX;
}
