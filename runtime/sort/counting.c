/* A counting sort, for a long row of keys that lie close together. Each share counts its own, and so knows where each
 * of its items goes.
 *
 * With many keys, every item would go to another cache line. So they go to *buckets* of neighbouring keys first, and
 * then each bucket is sorted in cache. */
#include "runtime/core/util.h"
#include "runtime/sort/sorter.h"

enum {
    FEWEST_ITEMS = 512,
    ITEMS_PER_COUNT = 2,
    /* Up to here, the lines that are being written stay in cache. */
    MOST_LINES = 4096,
    FEWEST_BUCKETED_ITEMS = 1 << 16,
    MOST_BUCKETS = 512,
    MOST_LOW_BITS = 16,
    BUCKETS_PER_SHARE = 8,
    AHEAD = 32,
};

typedef struct counting {
    const sort_kernels *kernels;
    const sort_row *row;
    const char *payload; /* NULL to give positions */
    int item_bytes;      /* of those, or of the payload */
    char *to;
    int64_t least, bucket_count;
    int low_bits; /* of a key, which tell apart those in one bucket; without any, a bucket is a key */
    int share_count;
    uint32_t *counts;   /* by share and bucket; later, where the next such item goes */
    uint16_t *low_keys; /* those bits, for each item of `to` */
} counting;

/* --- Into buckets --- */

static void count_share(void *context, int64_t share) {
    const counting *job = context;
    uint32_t *counts = memset(job->counts + (share * job->bucket_count), 0, (size_t)job->bucket_count * sizeof *counts);
    int64_t least = job->least;
    int low_bits = job->low_bits;
    int64_t end = sort_share_start(job->row->count, share + 1, job->share_count);
    for (int64_t first = sort_share_start(job->row->count, share, job->share_count); first < end; first += SORT_BLOCK) {
        int64_t room[SORT_BLOCK];
        int64_t count = min_i64(end - first, SORT_BLOCK);
        const int64_t *keys = sort_keys_of(job->kernels, job->row, first, count, room);
        for (int64_t i = 0; i < count; i++) {
            sort_prefetch(keys + i, SORT_AHEAD_BYTES);
            counts[(keys[i] - least) >> low_bits]++;
        }
    }
}

/* `item_bytes` is a constant. The prefetch is for the next line that will be written there. */
static inline void move_items(const void *from, void *to, const uint32_t *places, int64_t count, size_t item_bytes) {
    enum { LINE_BYTES = 64 };
    for (int64_t i = 0; i < count; i++) {
        char *place = (char *)to + (places[i] * item_bytes);
        sort_prefetch(place, LINE_BYTES);
        memcpy(place, (const char *)from + ((size_t)i * item_bytes), item_bytes);
    }
}

static void place_share(void *context, int64_t share) {
    const counting *job = context;
    uint32_t *next = job->counts + (share * job->bucket_count);
    int64_t least = job->least;
    int low_bits = job->low_bits;
    int64_t end = sort_share_start(job->row->count, share + 1, job->share_count);
    for (int64_t first = sort_share_start(job->row->count, share, job->share_count); first < end; first += SORT_BLOCK) {
        int64_t room[SORT_BLOCK];
        uint32_t places[SORT_BLOCK];
        uint16_t low_keys[SORT_BLOCK];
        int64_t count = min_i64(end - first, SORT_BLOCK);
        const int64_t *keys = sort_keys_of(job->kernels, job->row, first, count, room);
        for (int64_t i = 0; i < count; i++) {
            sort_prefetch(keys + i, SORT_BLOCK * sizeof *keys);
            low_keys[i] = (uint16_t)(keys[i] - least);
            places[i] = next[(keys[i] - least) >> low_bits]++;
        }
        for (int64_t i = 0; !job->payload && i < count; i++)
            room[i] = first + i;
        const void *from = job->payload ? job->payload + (first * job->item_bytes) : (const char *)room;
        if (job->item_bytes == 4)
            move_items(from, job->to, places, count, 4);
        else
            move_items(from, job->to, places, count, 8);
        if (low_bits)
            move_items(low_keys, job->low_keys, places, count, sizeof *low_keys);
    }
}

/* Counts the items of each bucket, and turns the counts into places. Returns false for lack of memory. */
static bool find_places(sorter *sort, counting *job, uint64_t span, int low_bits) {
    int64_t count = job->row->count;
    job->low_bits = low_bits;
    job->bucket_count = (int64_t)(span >> low_bits) + 1;
    job->share_count = (int)min_i64(sorter_share_count(sort, count), count / job->bucket_count);
    int64_t word_count = ceil_div(job->share_count * job->bucket_count, 2);
    int64_t *words = sorter_spare(sort, word_count + (low_bits ? ceil_div(count, 4) : 0));
    if (!words)
        return false;
    job->counts = (uint32_t *)words;
    job->low_keys = (uint16_t *)(words + word_count);
    sorter_run(sort, job->share_count, count_share, job);
    uint32_t total = 0;
    for (int64_t bucket = 0; bucket < job->bucket_count; bucket++) {
        for (int share = 0; share < job->share_count; share++) {
            uint32_t *own = &job->counts[(share * job->bucket_count) + bucket];
            total += *own;
            *own = total - *own;
        }
    }
    return true;
}

/* --- Within buckets. A share takes those that start in its part of the row. --- */

typedef struct buckets {
    const counting *job;
    int share_count;
    int64_t firsts[SORT_MOST_SHARES + 1];
    int64_t room_starts[SORT_MOST_SHARES + 1]; /* in bytes: a share has counts, and then a copy of its largest bucket */
    char *room;
} buckets;

static size_t counts_bytes(const counting *job) {
    return sizeof(uint32_t) << job->low_bits;
}

/* Before any item is placed, the first share's places are where the buckets start. */
static buckets share_buckets(const counting *job) {
    int64_t count = job->row->count;
    buckets all = {job, (int)min_i64(job->share_count, ceil_div(job->bucket_count, BUCKETS_PER_SHARE))};
    for (int64_t share = 0, bucket = 0; share < all.share_count; share++) {
        int64_t end = share + 1 < all.share_count ? sort_share_start(count, share + 1, all.share_count) : INT64_MAX;
        int64_t largest = 0;
        for (; bucket < job->bucket_count && job->counts[bucket] < end; bucket++)
            largest = max_i64(largest,
                              (bucket + 1 < job->bucket_count ? job->counts[bucket + 1] : count) - job->counts[bucket]);
        all.firsts[share + 1] = bucket;
        all.room_starts[share + 1] = all.room_starts[share] + (int64_t)counts_bytes(job) + (largest * job->item_bytes);
    }
    return all;
}

static void sort_bucket(const counting *job, int64_t begin, int64_t count, char *room) {
    uint32_t *next = memset(room, 0, counts_bytes(job));
    unsigned mask = (1U << job->low_bits) - 1;
    const uint16_t *keys = job->low_keys + begin;
    for (int64_t i = 0; i < count; i++)
        next[keys[i] & mask]++;
    for (uint32_t key = 0, total = 0; key <= mask; key++) {
        total += next[key];
        next[key] = total - next[key];
    }
    char *to = job->to + (begin * job->item_bytes);
    const char *from = memcpy(room + counts_bytes(job), to, (size_t)(count * job->item_bytes));
    if (job->item_bytes == 4)
        for (int64_t i = 0; i < count; i++)
            memcpy(to + (4 * (size_t)next[keys[i] & mask]++), from + (4 * i), 4);
    else
        for (int64_t i = 0; i < count; i++)
            memcpy(to + (8 * (size_t)next[keys[i] & mask]++), from + (8 * i), 8);
}

/* Once all are placed, the last share's places are where the buckets end. */
static void sort_buckets_of_share(void *context, int64_t share) {
    const buckets *all = context;
    const counting *job = all->job;
    const uint32_t *ends = job->counts + ((job->share_count - 1) * job->bucket_count);
    for (int64_t bucket = all->firsts[share]; bucket < all->firsts[share + 1]; bucket++) {
        int64_t begin = bucket > 0 ? ends[bucket - 1] : 0;
        if (ends[bucket] > begin + 1)
            sort_bucket(job, begin, ends[bucket] - begin, all->room + all->room_starts[share]);
    }
}

/* Returns false if a few buckets hold nearly all the items. Copying those would take memory, and gain nothing. */
static bool sort_in_two_passes(sorter *sort, counting *job, uint64_t span) {
    int low_bits = 1;
    while (low_bits < MOST_LOW_BITS && span >> low_bits >= MOST_BUCKETS)
        low_bits++;
    if (!find_places(sort, job, span, low_bits))
        return true;
    buckets all = share_buckets(job);
    int64_t room_bytes = all.room_starts[all.share_count];
    if (room_bytes > job->row->count * job->item_bytes / 4 * 3)
        return false;
    memory_buffer room = memory_take_buffer((size_t)room_bytes);
    all.room = room.data;
    sort->lacked_memory |= !room.data;
    if (room.data) {
        sorter_run(sort, job->share_count, place_share, job);
        sorter_run(sort, all.share_count, sort_buckets_of_share, &all);
    }
    memory_return_buffer(room);
    return true;
}

/* --- Whole rows --- */

/* Returns false if there are too few items for so many keys. */
static bool count_and_place(sorter *sort, counting *job, sort_bounds bounds) {
    int64_t count = job->row->count;
    uint64_t span = (uint64_t)bounds.most - (uint64_t)bounds.least;
    if (count < FEWEST_ITEMS || count > UINT32_MAX || span >= (uint64_t)(count / ITEMS_PER_COUNT))
        return false;
    job->least = bounds.least;
    if (span >= MOST_LINES && count >= FEWEST_BUCKETED_ITEMS && sort_in_two_passes(sort, job, span))
        return true;
    if (find_places(sort, job, span, 0))
        sorter_run(sort, job->share_count, place_share, job);
    return true;
}

bool sort_positions_by_counting(sorter *sort, const sort_row *row, sort_bounds bounds, int64_t *to) {
    counting job = {sort->wide, row, NULL, sizeof *to};
    job.to = (char *)to;
    return count_and_place(sort, &job, bounds);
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
    if (count_and_place(sort, &job, bounds))
        return;
    int64_t *positions = item_bytes == 8 ? to : sorter_spare(sort, row->count);
    if (!positions)
        return;
    sort_positions_in(sort, row, bounds, positions, positions, 0, row->count);
    sorter_run(sort, ceil_div(row->count, SORT_PART), gather_part, &(gathering){&job, positions});
}
