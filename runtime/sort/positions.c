/* The positions that sort a row, by sorting each key with its position packed below it. */
#include "runtime/core/stop.h"
#include "runtime/core/util.h"
#include "runtime/plan/stage.h"
#include "runtime/sort/sorter.h"

#include <assert.h>

enum { RUNS_AHEAD = 16 };

static int bit_width(uint64_t x) {
    return x ? 64 - __builtin_clzll(x) : 0;
}

typedef struct ordering {
    const sorter *sort;
    const sort_row *row;
    int share_count;
    sort_bounds *bounds; /* by share */
    sort_packing packing;
    int64_t *packed, *to;
    int64_t first, last;
    int64_t *run_starts; /* by share, and one more */
} ordering;

/* --- Packing --- */

static void find_bounds_of_share(void *context, int64_t share) {
    const ordering *job = context;
    const sort_kernels *kernels = job->sort->wide;
    int64_t end = sort_share_start(job->row->count, share + 1, job->share_count);
    sort_bounds all = {INT64_MAX, INT64_MIN};
    for (int64_t first = sort_share_start(job->row->count, share, job->share_count); first < end; first += SORT_BLOCK) {
        int64_t room[SORT_BLOCK];
        int64_t count = min_i64(end - first, SORT_BLOCK);
        sort_bounds own = kernels->find_bounds(sort_keys_of(kernels, job->row, first, count, room), count);
        all = (sort_bounds){min_i64(all.least, own.least), max_i64(all.most, own.most)};
    }
    job->bounds[share] = all;
}

sort_bounds sort_find_bounds(const sorter *sort, const sort_row *row) {
    /* Closer ones would gain nothing. */
    if (row->coding.item_bytes == 4 && row->coding.magnitude)
        return (sort_bounds){INT32_MIN, INT32_MAX};
    sort_bounds bounds[SORT_MOST_SHARES];
    ordering job = {sort, row, sorter_share_count(sort, row->count), bounds};
    sorter_run(sort, job.share_count, find_bounds_of_share, &job);
    for (int i = 1; i < job.share_count; i++)
        bounds[0] = (sort_bounds){min_i64(bounds[0].least, bounds[i].least), max_i64(bounds[0].most, bounds[i].most)};
    return bounds[0];
}

static sort_packing packing_for(int64_t count, sort_bounds bounds) {
    int position_bits = bit_width((uint64_t)count - 1);
    int key_bits = bit_width((uint64_t)bounds.most - (uint64_t)bounds.least);
    return (sort_packing){bounds.least, (int)max_i64(key_bits + position_bits - 63, 0), position_bits};
}

static void pack_part(void *context, int64_t part) {
    const ordering *job = context;
    int64_t end = min_i64((part + 1) * SORT_PART, job->row->count);
    for (int64_t first = part * SORT_PART; first < end; first += SORT_BLOCK) {
        sort_row block = sort_slice(job->row, first, min_i64(end - first, SORT_BLOCK));
        job->sort->wide->encode(block.items, job->packed + first, block.count, &block.coding);
        job->sort->wide->pack(job->packed + first, block.count, first, &job->packing);
    }
}

static void unpack_part(void *context, int64_t part) {
    const ordering *job = context;
    int64_t done = part * SORT_PART;
    job->sort->wide->unpack(job->packed + job->first + done, job->to + done,
                            min_i64(job->last - job->first - done, SORT_PART), &job->packing);
}

/* --- Keys that lost their low bits: those left equal form runs, which are sorted again by the next bits --- */

static int64_t end_of_run(const ordering *job, int64_t begin, int64_t end) {
    int64_t next = begin + 1;
    while (next < end && (job->packed[next] ^ job->packed[begin]) >> job->packing.position_bits == 0)
        next++;
    return next;
}

/* Packs the items again, with the highest of the `dropped_bits` in place of their keys. Returns how many are left. */
static int repack(const ordering *job, int64_t begin, int64_t end, int dropped_bits) {
    enum { BATCH = 64 };
    int position_bits = job->packing.position_bits;
    int64_t position_mask = (INT64_C(1) << position_bits) - 1;
    int still_dropped = (int)max_i64(dropped_bits + position_bits - 63, 0);
    int item_bytes = job->row->coding.item_bytes;
    for (int64_t *packed = job->packed + begin; packed < job->packed + end; packed += BATCH) {
        int64_t count = min_i64(job->packed + end - packed, BATCH);
        int64_t keys[BATCH];
        for (int64_t i = 0; i < count; i++)
            keys[i] = sort_bits_at(job->row->items, packed[i] & position_mask, item_bytes);
        sort_coding widened = job->row->coding;
        widened.item_bytes = 8;
        job->sort->wide->encode(keys, keys, count, &widened);
        for (int64_t i = 0; i < count; i++) {
            uint64_t dropped = ((uint64_t)keys[i] - (uint64_t)job->packing.least) & ((UINT64_C(1) << dropped_bits) - 1);
            packed[i] = (int64_t)(dropped >> still_dropped << position_bits) | (packed[i] & position_mask);
        }
    }
    return still_dropped;
}

static void settle_runs(const ordering *job, int64_t begin, int64_t end, int dropped_bits) {
    sorter alone = {job->sort->narrow, job->sort->wide, 1};
    int64_t position_mask = (INT64_C(1) << job->packing.position_bits) - 1;
    for (int64_t run_end, fetched = begin; dropped_bits > 0 && begin < end && !stop_is_known(); begin = run_end) {
        run_end = end_of_run(job, begin, end);
        if (run_end == begin + 1)
            continue;
        /* Where there is one run there are often more, and their keys lie all over the row. */
        for (fetched = max_i64(fetched, run_end); fetched < min_i64(run_end + RUNS_AHEAD, end); fetched++)
            sort_prefetch(job->row->items, (job->packed[fetched] & position_mask) * job->row->coding.item_bytes);
        int still_dropped = repack(job, begin, run_end, dropped_bits);
        sort_keys(&alone, alone.wide, job->packed + begin, run_end - begin, 0, run_end - begin);
        settle_runs(job, begin, run_end, still_dropped);
    }
}

static void settle_share(void *context, int64_t share) {
    const ordering *job = context;
    settle_runs(job, job->run_starts[share], job->run_starts[share + 1], job->packing.dropped_bits);
}

/* The runs at the ends of the wanted part may go on outside it, where nothing is in order yet. */
static void settle_wanted_runs(ordering *job) {
    int64_t count = job->row->count;
    int64_t begin = 0;
    int64_t end = count;
    if (job->last - job->first < count) {
        int64_t position_mask = (INT64_C(1) << job->packing.position_bits) - 1;
        int64_t least = job->packed[job->first] & ~position_mask;
        int64_t most = job->packed[job->last - 1] | position_mask;
        for (int64_t i = 0; i < count; i++) {
            begin += job->packed[i] < least;
            end -= job->packed[i] > most;
        }
        if (begin < job->first || end > job->last)
            sort_keys(job->sort, job->sort->wide, job->packed, count, begin, end);
    }
    int64_t starts[SORT_MOST_SHARES + 1];
    job->share_count = sorter_share_count(job->sort, end - begin);
    job->run_starts = starts;
    starts[0] = begin;
    for (int share = 1; share <= job->share_count; share++) {
        int64_t even = begin + sort_share_start(end - begin, share, job->share_count);
        starts[share] = even > starts[share - 1] ? end_of_run(job, even - 1, end) : starts[share - 1];
    }
    sorter_run(job->sort, job->share_count, settle_share, job);
    job->run_starts = NULL;
}

/* --- Whole rows --- */

void sort_positions_in(const sorter *sort, const sort_row *row, sort_bounds bounds, int64_t *room, int64_t *to,
                       int64_t first, int64_t last) {
    ordering job = {sort, row, .packing = packing_for(row->count, bounds), .first = first, .last = last};
    job.packed = room;
    job.to = to;
    sorter_run(sort, ceil_div(row->count, SORT_PART), pack_part, &job);
    sort_keys(sort, sort->wide, room, row->count, first, last);
    if (job.packing.dropped_bits > 0 && !stop_is_known())
        settle_wanted_runs(&job);
    sorter_run(sort, ceil_div(last - first, SORT_PART), unpack_part, &job);
}

void sort_positions(sorter *sort, const sort_row *row, int64_t *to, int64_t first, int64_t last) {
    int64_t few[SORT_FEW_VECTORS * 8];
    if (row->count <= sort->wide->few &&
        sort->wide->order_few(row->items, first ? few : to, row->count, last, &row->coding)) {
        for (int64_t i = first; first && i < last; i++)
            to[i - first] = few[i];
        return;
    }
    if (first == 0 && sort_should_select(sort, row->count, last)) {
        int64_t *room = sorter_spare(sort, sort_select_room(sort, row->count, last));
        if (room)
            sort_select(sort, row, room, to, last);
        return;
    }
    sort_bounds bounds = sort_find_bounds(sort, row);
    bool is_whole = last - first == row->count;
    if (is_whole && sort_positions_by_counting(sort, row, bounds, to))
        return;
    int64_t *room = is_whole ? to : sorter_spare(sort, row->count);
    if (room)
        sort_positions_in(sort, row, bounds, room, to, first, last);
}

void stage_sort(int64_t *keys, int64_t count, int64_t wanted) {
    wanted = min_i64(wanted, count);
    if (wanted <= 0)
        return;
    sorter sort = sorter_create(1);
    sort_row row = {keys, count, sort_plain_coding(8)};
    if (count <= sort.wide->few && sort.wide->order_few(keys, keys, count, wanted, &row.coding))
        return;
    if (sort_should_select(&sort, count, wanted)) {
        int64_t room_count = sort_select_room(&sort, count, wanted);
        int64_t small[4 * SORT_BLOCK];
        assert(room_count <= max_i64(COUNT_OF(small), (STAGE_SORT_ROOM - 1) * count));
        sort_select(&sort, &row, room_count <= (int64_t)COUNT_OF(small) ? small : keys + count, keys, wanted);
        return;
    }
    /* Keys that are packed whole are not needed again. */
    sort_bounds bounds = sort_find_bounds(&sort, &row);
    int64_t *room = packing_for(count, bounds).dropped_bits > 0 ? keys + count : keys;
    sort_positions_in(&sort, &row, bounds, room, keys, 0, wanted);
}
