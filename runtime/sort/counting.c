/* A counting sort, for a long row of keys that lie close together. Each share counts its own, and so knows where each
 * of its items goes. */
#include "runtime/core/util.h"
#include "runtime/sort/sorter.h"

enum {
    FEWEST_ITEMS = 512,
    ITEMS_PER_COUNT = 2,
    /* With more keys than this each count misses the cache, and sorting the positions is as fast. */
    MOST_KEYS = 1 << 18,
    AHEAD = 48,
};

typedef struct counting {
    const sort_kernels *kernels;
    const sort_row *row;
    const void *payload; /* NULL to give positions */
    int item_bytes;      /* of those, or of the payload */
    void *to;
    int64_t least, key_count;
    int share_count;
    uint32_t *counts; /* by share and key; later, where the next such item goes */
} counting;

/* Counts the items from `first` on, and gives each one's count before it as its place. */
static inline void count_block(const counting *job, int64_t share, int64_t first, int64_t count, uint32_t *places) {
    int64_t room[SORT_BLOCK];
    const int64_t *keys = sort_keys_of(job->kernels, job->row, first, count, room);
    uint32_t *counts = job->counts + (share * job->key_count);
    int64_t least = job->least;
    int64_t i = 0;
    for (; job->key_count > MOST_KEYS / 4 && i < count - AHEAD; i++) {
        __builtin_prefetch(&counts[keys[i + AHEAD] - least], 1);
        places[i] = counts[keys[i] - least]++;
    }
    for (; i < count; i++)
        places[i] = counts[keys[i] - least]++;
}

static void count_share(void *context, int64_t share) {
    const counting *job = context;
    memset(job->counts + (share * job->key_count), 0, (size_t)job->key_count * sizeof *job->counts);
    int64_t end = sort_share_start(job->row->count, share + 1, job->share_count);
    uint32_t unused[SORT_BLOCK];
    for (int64_t first = sort_share_start(job->row->count, share, job->share_count); first < end; first += SORT_BLOCK)
        count_block(job, share, first, min_i64(end - first, SORT_BLOCK), unused);
}

/* `item_bytes` is a constant. */
static inline void move_items(const char *from, char *to, const uint32_t *places, int64_t count, size_t item_bytes) {
    for (int64_t i = 0; i < count; i++) {
        __builtin_prefetch(to + (places[i + AHEAD] * item_bytes), 0, 2);
        memcpy(to + (places[i] * item_bytes), from + ((size_t)i * item_bytes), item_bytes);
    }
}

static void place_share(void *context, int64_t share) {
    const counting *job = context;
    int64_t end = sort_share_start(job->row->count, share + 1, job->share_count);
    uint32_t places[SORT_BLOCK + AHEAD] = {0};
    int64_t positions[SORT_BLOCK];
    for (int64_t first = sort_share_start(job->row->count, share, job->share_count); first < end; first += SORT_BLOCK) {
        int64_t count = min_i64(end - first, SORT_BLOCK);
        count_block(job, share, first, count, places);
        for (int64_t i = 0; !job->payload && i < count; i++)
            positions[i] = first + i;
        const char *from = job->payload ? (const char *)job->payload + (first * job->item_bytes) : (char *)positions;
        if (job->item_bytes == 4)
            move_items(from, job->to, places, count, 4);
        else
            move_items(from, job->to, places, count, 8);
    }
}

/* Returns false if there are too few items, or more than `most_keys`. */
static bool count_and_place(sorter *sort, counting *job, sort_bounds bounds, int64_t most_keys) {
    int64_t count = job->row->count;
    uint64_t span = (uint64_t)bounds.most - (uint64_t)bounds.least;
    if (count < FEWEST_ITEMS || count > UINT32_MAX || span >= (uint64_t)min_i64(count / ITEMS_PER_COUNT, most_keys))
        return false;
    job->least = bounds.least;
    job->key_count = (int64_t)span + 1;
    job->share_count = (int)min_i64(sorter_share_count(sort, count), count / job->key_count);
    job->counts = (uint32_t *)sorter_spare(sort, ceil_div(job->share_count * job->key_count, 2));
    if (!job->counts)
        return true;
    sorter_run(sort, job->share_count, count_share, job);
    uint32_t total = 0;
    for (int64_t key = 0; key < job->key_count; key++) {
        for (int share = 0; share < job->share_count; share++) {
            uint32_t *own = &job->counts[(share * job->key_count) + key];
            total += *own;
            *own = total - *own;
        }
    }
    sorter_run(sort, job->share_count, place_share, job);
    return true;
}

bool sort_positions_by_counting(sorter *sort, const sort_row *row, sort_bounds bounds, int64_t *to) {
    counting job = {sort->wide, row, NULL, sizeof *to};
    job.to = to;
    return count_and_place(sort, &job, bounds, MOST_KEYS);
}

typedef struct gathering {
    const counting *job;
    const int64_t *positions; /* may be where the items go */
} gathering;

static void gather_part(void *context, int64_t part) {
    const gathering *all = context;
    const counting *job = all->job;
    int64_t end = min_i64((part + 1) * SORT_PART, job->row->count);
    for (int64_t i = part * SORT_PART; i < end; i++) {
        sort_prefetch(job->payload, all->positions[min_i64(i + AHEAD, end - 1)] * job->item_bytes);
        sort_copy_item(job->payload, all->positions[i], job->to, i, job->item_bytes);
    }
}

void sort_payload(sorter *sort, const sort_row *row, const void *payload, int item_bytes, void *to) {
    counting job = {sort->wide, row, payload, item_bytes, to};
    sort_bounds bounds = sort_find_bounds(sort, row);
    if (count_and_place(sort, &job, bounds, INT64_MAX))
        return;
    int64_t *positions = item_bytes == 8 ? to : sorter_spare(sort, row->count);
    if (!positions)
        return;
    sort_positions_in(sort, row, bounds, positions, positions, 0, row->count);
    sorter_run(sort, ceil_div(row->count, SORT_PART), gather_part, &(gathering){&job, positions});
}
