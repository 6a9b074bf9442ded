/* Private bins. The tasks are cut into shares by shapes alone. One thread runs a share's tasks in order, with a frame
 * that points at the share's own bins, so no sum depends on the threads. The first share has the outputs themselves. */
#include "runtime/cpu/scatter.h"

#include "runtime/core/stop.h"
#include "runtime/core/threads.h"
#include "runtime/core/util.h"
#include "runtime/plan/bins.h"

#include <inttypes.h>
#include <string.h>

enum {
    MOST_SHARES = 64,
    /* Two cache lines, which is what neighbours must not share. */
    COPY_ALIGNMENT = 128,
    BINS_PER_MERGE = 1 << 15,
};

typedef struct shares {
    const plan *plan;
    const plan_step *launch;
    serrate_tensor *const *buffers;
    const int64_t *frame;
    int64_t count, most_bins;
    int64_t frame_bytes, copy_bytes; /* a copy is a frame, and then each output's bins */
    char *copies;
    atomic_int_least64_t next_merged;
} shares;

static int64_t padded(int64_t size_bytes) {
    return ceil_div(size_bytes, COPY_ALIGNMENT) * COPY_ALIGNMENT;
}

static bins output(const shares *all, int number) {
    return bins_of(all->plan, all->launch, all->buffers, number);
}

static int64_t *own_frame(const shares *all, int64_t share) {
    return (int64_t *)(all->copies + ((share - 1) * all->copy_bytes));
}

static const int64_t *begin_share(void *context, int64_t share) {
    const shares *all = context;
    if (share == 0) {
        for (int i = 0; i < all->launch->list_count; i++)
            bins_empty(output(all, i));
        return all->frame;
    }
    int64_t *frame = memcpy(own_frame(all, share), all->frame, (size_t)all->plan->slot_count * sizeof *frame);
    char *next = (char *)frame + all->frame_bytes;
    for (int i = 0; i < all->launch->list_count; i++) {
        bins own = output(all, i);
        own.data = next;
        bins_empty(own);
        frame[own.slot] = (intptr_t)next;
        next += padded(bins_size_bytes(own));
    }
    return frame;
}

static void merge_part(const shares *all, int64_t first) {
    int64_t start_bytes = all->frame_bytes;
    for (int i = 0; i < all->launch->list_count; i++) {
        bins part = output(all, i);
        int64_t skipped_bytes = first * serrate_dtype_size(part.dtype);
        int64_t size_bytes = padded(bins_size_bytes(part));
        part.count = min_i64(part.count - first, BINS_PER_MERGE);
        if (part.count > 0)
            part.data = (char *)part.data + skipped_bytes;
        for (int64_t share = 1; share < all->count && part.count > 0; share++)
            bins_merge(part, (char *)own_frame(all, share) + start_bytes + skipped_bytes, 1);
        start_bytes += size_bytes;
    }
}

static void merge_parts(void *context) {
    shares *all = context;
    int64_t first;
    while ((first = atomic_fetch_add(&all->next_merged, BINS_PER_MERGE)) < all->most_bins && !stop_is_wanted())
        merge_part(all, first);
}

serrate_status scatter_run(job *job, const plan *plan, const plan_step *launch, serrate_tensor *const *buffers,
                           double item_count, serrate_error *err) {
    shares all = {plan, launch, buffers, job->frame};
    all.copy_bytes = all.frame_bytes = padded(plan->slot_count * (int64_t)sizeof(int64_t));
    int64_t bin_count = 0;
    for (int i = 0; i < launch->list_count; i++) {
        bin_count += output(&all, i).count;
        all.most_bins = max_i64(all.most_bins, output(&all, i).count);
        all.copy_bytes += padded(bins_size_bytes(output(&all, i)));
    }
    job->share_size = ceil_div(job->task_count, min_i64(bins_most_shares(bin_count, item_count), MOST_SHARES));
    job->begin_share = begin_share;
    job->shares = &all;
    all.count = ceil_div(job->task_count, job->share_size);
    if (all.count == 1)
        return job_run(job, err);

    int64_t size_bytes = (all.count - 1) * all.copy_bytes;
    memory_buffer copies = memory_take_buffer((size_t)size_bytes);
    if (!copies.data)
        return error_set(err, SERRATE_NO_MEMORY, "cannot allocate %" PRId64 " bytes for bins", size_bytes);
    all.copies = copies.data;
    serrate_status status = job_run(job, err);
    if (status == SERRATE_OK)
        threads_run(ceil_div(max_i64(all.most_bins, 1), BINS_PER_MERGE), merge_parts, &all);
    memory_return_buffer(copies);
    return stop_is_known() ? stop_check(err) : status;
}
