/* The bins that a stage scatters into. Generated code only folds items into them. The runtime empties them first, and
 * gives each *share* of the rows a copy of its own, which it merges afterwards in a fixed order. */
#ifndef SERRATE_RUNTIME_PLAN_BINS_H
#define SERRATE_RUNTIME_PLAN_BINS_H

#include "runtime/plan/plan.h"

/* One output of such a stage. */
typedef struct bins {
    plan_operator operator;
    serrate_dtype dtype; /* int64, float32 or float64 */
    int64_t count;
    void *data;
    int slot; /* of its address, in the frame */
} bins;

/* The output `number` of the stage that the step `launch` runs. */
bins bins_of(const plan *plan, const plan_step *launch, serrate_tensor *const *buffers, int number);

static inline int64_t bins_size_bytes(bins target) {
    return target.count * serrate_dtype_size(target.dtype);
}

void bins_empty(bins target);

/* Folds `from[i * stride]` into each bin `i`. */
void bins_merge(bins target, const void *from, int64_t stride);

/* How many shares may have copies of `bin_count` bins: few enough that the copies are small beside the items. */
int64_t bins_most_shares(int64_t bin_count, double item_count);

#endif
