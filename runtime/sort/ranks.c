/* Numbering a row's distinct items in order. Where many are equal, a hash table finds the distinct ones, and only those
 * are sorted. */
#include "runtime/core/stop.h"
#include "runtime/core/util.h"
#include "runtime/sort/sorter.h"

#include <stdatomic.h>

enum {
    FEWEST_HASHED = 2048,
    /* With fewer items than this for each distinct one, sorting them all is as fast, and takes less memory. */
    ITEMS_PER_DISTINCT = 8,
    FIRST_SLOT_BITS = 12,
    /* Keys that collide this often were chosen to, and are sorted instead. */
    MOST_PROBES = 128,
    AHEAD = 16,
};

/* --- By sorting --- */

typedef struct walk {
    const sort_row *row;
    int64_t *order; /* negated, bit by bit, where an item differs from the one before it */
    int64_t *to;
    int share_count;
    int64_t starts[SORT_MOST_SHARES]; /* first the position before each share, then the rank there */
} walk;

static bool differ(const sort_coding *coding, int64_t a, int64_t b) {
    if (!coding->magnitude)
        return a != b;
    return (a & coding->magnitude) > coding->infinity || (a != b && ((a | b) & coding->magnitude) != 0);
}

static void mark_share(void *context, int64_t share) {
    walk *job = context;
    const sort_row *row = job->row;
    int item_bytes = row->coding.item_bytes;
    int64_t end = sort_share_start(row->count, share + 1, job->share_count);
    int64_t before = share ? sort_bits_at(row->items, job->starts[share], item_bytes) : 0;
    int64_t count = 0;
    for (int64_t i = sort_share_start(row->count, share, job->share_count); i < end; i++) {
        sort_prefetch(row->items, job->order[min_i64(i + AHEAD, end - 1)] * item_bytes);
        int64_t bits = sort_bits_at(row->items, job->order[i], item_bytes);
        bool is_new = i == 0 || differ(&row->coding, bits, before);
        job->order[i] ^= -(int64_t)is_new;
        count += is_new;
        before = bits;
    }
    job->starts[share] = count;
}

static void number_share(void *context, int64_t share) {
    const walk *job = context;
    int64_t end = sort_share_start(job->row->count, share + 1, job->share_count);
    int64_t rank = job->starts[share];
    for (int64_t i = sort_share_start(job->row->count, share, job->share_count); i < end; i++) {
        int64_t marked = job->order[i];
        int64_t ahead = job->order[min_i64(i + AHEAD, end - 1)];
        __builtin_prefetch(job->to + (ahead < 0 ? ~ahead : ahead), 1);
        rank += marked < 0;
        job->to[marked < 0 ? ~marked : marked] = rank;
    }
}

/* `to` may be the row's own memory. */
static void rank_by_sorting(const sorter *sort, const sort_row *row, int64_t *order, int64_t *to) {
    if (row->count > sort->wide->few || !sort->wide->order_few(row->items, order, row->count, row->count, &row->coding))
        sort_positions_in(sort, row, sort_find_bounds(sort, row), order, order, 0, row->count);
    walk job = {row, order, .share_count = sorter_share_count(sort, row->count)};
    job.to = to;
    for (int share = 1; share < job.share_count; share++)
        job.starts[share] = order[sort_share_start(row->count, share, job.share_count) - 1];
    sorter_run(sort, job.share_count, mark_share, &job);
    for (int64_t share = 0, rank = -1; share < job.share_count; share++) {
        rank += job.starts[share];
        job.starts[share] = rank - job.starts[share];
    }
    sorter_run(sort, job.share_count, number_share, &job);
}

/* --- By hashing. Each share numbers its keys as it meets them, and later exchanges those numbers for ranks. --- */

typedef struct slot {
    int64_t key;
    int64_t number; /* from one; zero if the slot is free */
} slot;

typedef struct table {
    memory_buffer memory;
    slot *slots;
    int slot_bits;
    int64_t count;
    int64_t *ranks; /* by number, from zero */
} table;

typedef struct hashing {
    const sort_kernels *kernels;
    const sort_row *row;
    int64_t *to;
    int share_count;
    atomic_bool has_given_up;
    table tables[SORT_MOST_SHARES];
} hashing;

static uint64_t home_of(int64_t key, int slot_bits) {
    uint64_t mixed = (uint64_t)key * UINT64_C(0x9E3779B97F4A7C15);
    return ((mixed ^ (mixed >> 32)) * UINT64_C(0x9E3779B97F4A7C15)) >> (64 - slot_bits);
}

/* The slot that has the key, or else the one for it; NULL if that is too far to look. */
static inline slot *find(slot *slots, int slot_bits, uint64_t home, int64_t key) {
    uint64_t mask = (UINT64_C(1) << slot_bits) - 1;
    for (uint64_t probe = 0; probe < MOST_PROBES; probe++) {
        slot *found = &slots[(home + probe) & mask];
        if (found->key == key || found->number == 0)
            return found;
    }
    return NULL;
}

/* Makes sure that the next block leaves the table at most half full. */
static bool make_room(table *keys) {
    if (keys->slots && 2 * (keys->count + SORT_BLOCK) <= INT64_C(1) << keys->slot_bits)
        return true;
    table larger = {.slot_bits = keys->slots ? keys->slot_bits + 1 : FIRST_SLOT_BITS, .count = keys->count};
    larger.memory = memory_take_buffer(sizeof(slot) << larger.slot_bits);
    if (!larger.memory.data)
        return false;
    larger.slots = memset(larger.memory.data, 0, sizeof(slot) << larger.slot_bits);
    bool fits = true;
    for (int64_t i = 0; fits && keys->slots && i < INT64_C(1) << keys->slot_bits; i++) {
        slot old = keys->slots[i];
        slot *place =
            old.number ? find(larger.slots, larger.slot_bits, home_of(old.key, larger.slot_bits), old.key) : &old;
        fits = place != NULL;
        if (fits)
            *place = old;
    }
    memory_return_buffer(keys->memory);
    *keys = larger;
    return fits;
}

static bool number_block(table *known, const int64_t *keys, int64_t count, int64_t *numbers) {
    slot *slots = known->slots;
    int slot_bits = known->slot_bits;
    int64_t known_count = known->count;
    uint64_t homes[SORT_BLOCK];
    for (int64_t i = 0; i < count; i++)
        homes[i] = home_of(keys[i], slot_bits);
    for (int64_t i = 0; i < count; i++) {
        __builtin_prefetch(&slots[homes[min_i64(i + AHEAD, count - 1)]]);
        slot *found = find(slots, slot_bits, homes[i], keys[i]);
        if (!found)
            return false;
        if (found->number == 0)
            *found = (slot){keys[i], ++known_count};
        numbers[i] = found->number - 1;
    }
    known->count = known_count;
    return true;
}

static bool has_nan(const int64_t *keys, int64_t count, const sort_coding *coding) {
    bool found = false;
    for (int64_t i = 0; i < count; i++)
        found |= keys[i] == coding->magnitude;
    return found;
}

static void hash_share(void *context, int64_t share) {
    hashing *job = context;
    table known = {0};
    int64_t begin = sort_share_start(job->row->count, share, job->share_count);
    int64_t end = sort_share_start(job->row->count, share + 1, job->share_count);
    for (int64_t first = begin; first < end && !atomic_load(&job->has_given_up); first += SORT_BLOCK) {
        int64_t keys[SORT_BLOCK];
        sort_row block = sort_slice(job->row, first, min_i64(end - first, SORT_BLOCK));
        bool has_odd_items = job->kernels->encode(block.items, keys, block.count, &block.coding);
        if ((has_odd_items && has_nan(keys, block.count, &block.coding)) || !make_room(&known) ||
            !number_block(&known, keys, block.count, job->to + first) ||
            known.count > (end - begin) / ITEMS_PER_DISTINCT || ((first - begin) % SORT_PART == 0 && stop_is_wanted()))
            atomic_store(&job->has_given_up, true);
    }
    job->tables[share] = known;
}

static void list_keys_of_share(void *context, int64_t share) {
    const table *known = &((const hashing *)context)->tables[share];
    for (int64_t i = 0; i < INT64_C(1) << known->slot_bits; i++)
        if (known->slots[i].number)
            known->ranks[known->slots[i].number - 1] = known->slots[i].key;
}

static void renumber_share(void *context, int64_t share) {
    const hashing *job = context;
    const int64_t *ranks = job->tables[share].ranks;
    int64_t *to = job->to;
    int64_t end = sort_share_start(job->row->count, share + 1, job->share_count);
    for (int64_t i = sort_share_start(job->row->count, share, job->share_count); i < end; i++)
        to[i] = ranks[to[i]];
}

static void rank_known_keys(sorter *sort, hashing *job) {
    int64_t count = 0;
    for (int share = 0; share < job->share_count; share++)
        count += job->tables[share].count;
    int64_t *keys = sorter_spare(sort, 2 * count);
    if (!keys)
        return;
    for (int64_t share = 0, first = 0; share < job->share_count; first += job->tables[share++].count)
        job->tables[share].ranks = keys + first;
    sorter_run(sort, job->share_count, list_keys_of_share, job);
    rank_by_sorting(sort, &(sort_row){keys, count, sort_plain_coding(8)}, keys + count, keys);
    sorter_run(sort, job->share_count, renumber_share, job);
}

static bool rank_by_hashing(sorter *sort, const sort_row *row, int64_t *to) {
    hashing job = {sort->wide, row, .share_count = sorter_share_count(sort, row->count)};
    job.to = to;
    sorter_run(sort, job.share_count, hash_share, &job);
    bool has_all = !atomic_load(&job.has_given_up);
    if (has_all)
        rank_known_keys(sort, &job);
    for (int share = 0; share < job.share_count; share++)
        memory_return_buffer(job.tables[share].memory);
    return has_all;
}

void sort_ranks(sorter *sort, const sort_row *row, int64_t *to) {
    if (row->count >= FEWEST_HASHED && (rank_by_hashing(sort, row, to) || stop_is_known()))
        return;
    int64_t *order = sorter_spare(sort, row->count);
    if (order)
        rank_by_sorting(sort, row, order, to);
}
