/* Emptying and merging bins on a device. */
#include "runtime/gpu/scatter.h"

#include "runtime/core/util.h"
#include "runtime/device/chores.h"
#include "runtime/plan/bins.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_THREADS_WITH_BINS = 1 << 14 };

/* As loop_is_atomic() says of the store. */
static bool is_atomic(bins target) {
    return target.dtype == SERRATE_INT64 && target.operator != PLAN_MUL;
}

static bins output(const device_bins *all, int number) {
    return bins_of(all->plan, all->launch, all->buffers, number);
}

/* The bins that the kernel writes for an output. */
static bins written(const device_bins *all, int number) {
    bins target = output(all, number);
    memcpy((void *)&target.data, &all->frame[target.slot], sizeof target.data);
    target.count *= is_atomic(target) ? 1 : all->thread_count;
    return target;
}

serrate_status device_bins_place(device_bins *all, double item_count, serrate_error *err) {
    int64_t bin_count = 0;
    for (int i = 0; i < all->launch->list_count; i++)
        bin_count += is_atomic(output(all, i)) ? 0 : output(all, i).count;
    all->most_threads =
        bin_count ? min_i64(bins_most_shares(bin_count, item_count), MOST_THREADS_WITH_BINS) : INT64_MAX;
    if (bin_count == 0 || all->most_threads == 1)
        return SERRATE_OK;
    TRY(device_take_buffer(all->device, (size_t)(bin_count * all->most_threads) * sizeof(int64_t), &all->copies, err));
    int64_t *next = all->copies.data;
    for (int i = 0; i < all->launch->list_count; i++) {
        if (is_atomic(output(all, i)))
            continue;
        all->frame[output(all, i).slot] = (intptr_t)next;
        next += output(all, i).count * all->most_threads;
    }
    return SERRATE_OK;
}

static serrate_status empty_on_device(device *device, bins target, serrate_error *err) {
    int64_t empty;
    bins_empty((bins){target.operator, target.dtype, 1, &empty});
    return device_fill(device, target.data, &empty, serrate_dtype_size(target.dtype), target.count, err);
}

serrate_status device_bins_empty(device_bins *all, int64_t thread_count, serrate_error *err) {
    all->thread_count = thread_count;
    for (int i = 0; i < all->launch->list_count; i++)
        TRY(empty_on_device(all->device, written(all, i), err));
    return SERRATE_OK;
}

static serrate_status merge_on_host(const device_bins *all, bins target, bins copies, char *room, serrate_error *err) {
    TRY(device_copy(all->device, DEVICE_DOWNLOAD, room, copies.data, (size_t)bins_size_bytes(copies), err));
    bins merged = {target.operator, target.dtype, target.count, room + bins_size_bytes(copies)};
    bins_empty(merged);
    for (int64_t thread = 0; thread < all->thread_count; thread++)
        bins_merge(merged, room + (thread * serrate_dtype_size(target.dtype)), all->thread_count);
    return device_copy(all->device, DEVICE_UPLOAD, target.data, merged.data, (size_t)bins_size_bytes(target), err);
}

serrate_status device_bins_merge(const device_bins *all, serrate_error *err) {
    for (int i = 0; i < all->launch->list_count && all->copies.data; i++) {
        bins target = output(all, i);
        if (is_atomic(target) || target.count == 0)
            continue;
        int64_t size_bytes = bins_size_bytes(written(all, i)) + bins_size_bytes(target);
        memory_buffer room = memory_take_buffer((size_t)size_bytes);
        if (!room.data)
            return error_set(err, SERRATE_NO_MEMORY, "cannot allocate %" PRId64 " bytes for bins", size_bytes);
        serrate_status status = merge_on_host(all, target, written(all, i), room.data, err);
        memory_return_buffer(room);
        TRY(status);
    }
    return SERRATE_OK;
}
