/* A counting sort, for a long row of keys that lie close together. Each share counts its own, and so knows where each
 * of its items goes. */
#include "runtime/core/util.h"
#include "runtime/sort/sorter.h"

enum {
    FEWEST_ITEMS = 512,
    ITEMS_PER_COUNT = 2,
    /* With more keys than this, each count misses the cache. */
    MOST_KEYS = 1 << 18,
    AHEAD = 24,
};

typedef struct counting {
    const sort_kernels *kernels;
    const sort_row *row;
    int64_t least, key_count;
    int share_count;
    uint32_t *counts; /* by share and key; later, where the next such item goes */
    int64_t *to;
} counting;

static void count_share(void *context, int64_t share) {
    const counting *job = context;
    uint32_t *counts = memset(job->counts + (share * job->key_count), 0, (size_t)job->key_count * sizeof *counts);
    int64_t least = job->least;
    int64_t end = sort_share_start(job->row->count, share + 1, job->share_count);
    for (int64_t first = sort_share_start(job->row->count, share, job->share_count); first < end; first += SORT_BLOCK) {
        int64_t keys[SORT_BLOCK];
        sort_row block = sort_slice(job->row, first, min_i64(end - first, SORT_BLOCK));
        job->kernels->encode(block.items, keys, block.count, &block.coding);
        for (int64_t i = 0; i < block.count; i++)
            counts[keys[i] - least]++;
    }
}

static void place_share(void *context, int64_t share) {
    const counting *job = context;
    uint32_t *next = job->counts + (share * job->key_count);
    int64_t least = job->least;
    int64_t *to = job->to;
    int64_t end = sort_share_start(job->row->count, share + 1, job->share_count);
    for (int64_t first = sort_share_start(job->row->count, share, job->share_count); first < end; first += SORT_BLOCK) {
        int64_t places[SORT_BLOCK];
        sort_row block = sort_slice(job->row, first, min_i64(end - first, SORT_BLOCK));
        job->kernels->encode(block.items, places, block.count, &block.coding);
        for (int64_t i = 0; i < block.count; i++)
            places[i] = next[places[i] - least]++;
        for (int64_t i = 0; i < block.count; i++) {
            __builtin_prefetch(to + places[min_i64(i + AHEAD, block.count - 1)], 1);
            to[places[i]] = first + i;
        }
    }
}

bool sort_positions_by_counting(sorter *sort, const sort_row *row, sort_bounds bounds, int64_t *to) {
    uint64_t span = (uint64_t)bounds.most - (uint64_t)bounds.least;
    if (row->count < FEWEST_ITEMS || row->count > UINT32_MAX ||
        span >= (uint64_t)min_i64(row->count / ITEMS_PER_COUNT, MOST_KEYS))
        return false;
    counting job = {sort->wide, row, bounds.least, (int64_t)span + 1};
    job.to = to;
    job.share_count = (int)min_i64(sorter_share_count(sort, row->count), row->count / job.key_count);
    job.counts = (uint32_t *)sorter_spare(sort, ceil_div(job.share_count * job.key_count, 2));
    if (!job.counts)
        return true;
    sorter_run(sort, job.share_count, count_share, &job);
    uint32_t total = 0;
    for (int64_t key = 0; key < job.key_count; key++) {
        for (int share = 0; share < job.share_count; share++) {
            uint32_t *count = &job.counts[(share * job.key_count) + key];
            total += *count;
            *count = total - *count;
        }
    }
    sorter_run(sort, job.share_count, place_share, &job);
    return true;
}
