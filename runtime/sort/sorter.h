/* Sorting one row, on one thread or on all. Every result is that of a stable sort, so none depends on the threads or on
 * the processor. If the call is stopped meanwhile, positions are still in range, but in no order. */
#ifndef SERRATE_RUNTIME_SORT_SORTER_H
#define SERRATE_RUNTIME_SORT_SORTER_H

#include "runtime/core/memory.h"
#include "runtime/sort/kernels.h"

#include <serrate/runtime.h>

enum {
    /* Items that are turned into keys at once, which stay in the nearest cache. */
    SORT_BLOCK = 1024,
    /* A row is shared among threads in parts of about this many items. */
    SORT_PART = 1 << 15,
    SORT_MOST_SHARES = 64,
};

/* Items of int32, int64, float32 or float64. */
typedef struct sort_row {
    const void *items;
    int64_t count;
    sort_coding coding;
} sort_row;

sort_coding sort_coding_of(serrate_dtype dtype, bool is_descending);

/* Of keys that are sorted as they are. */
static inline sort_coding sort_plain_coding(int key_bytes) {
    return (sort_coding){key_bytes};
}

static inline sort_row sort_slice(const sort_row *row, int64_t first, int64_t count) {
    return (sort_row){(const char *)row->items + (first * row->coding.item_bytes), count, row->coding};
}

/* The 64-bit keys of `count` items from `first` on: the items themselves if they are that, and otherwise in `room`. */
static inline const int64_t *sort_keys_of(const sort_kernels *wide, const sort_row *row, int64_t first, int64_t count,
                                          int64_t *room) {
    sort_row block = sort_slice(row, first, count);
    if (block.coding.item_bytes == 8 && !block.coding.magnitude && !block.coding.flip)
        return block.items;
    wide->encode(block.items, room, count, &block.coding);
    return room;
}

/* The bits of an item of 4 or 8 bytes, as a signed number. */
static inline int64_t sort_bits_at(const void *items, int64_t position, int item_bytes) {
    return item_bytes == 4 ? ((const int32_t *)items)[position] : ((const int64_t *)items)[position];
}

static inline void sort_copy_item(const void *from, int64_t position, void *to, int64_t to_position, int item_bytes) {
    if (item_bytes == 4)
        ((int32_t *)to)[to_position] = ((const int32_t *)from)[position];
    else
        ((int64_t *)to)[to_position] = ((const int64_t *)from)[position];
}

/* Who does the work. */
typedef struct sorter {
    const sort_kernels *narrow, *wide;
    int thread_count;    /* more than one only on a thread that is not itself part of a launch */
    memory_buffer spare; /* its owner returns it */
    bool lacked_memory;  /* and so left some result unwritten */
} sorter;

sorter sorter_create(int thread_count);

/* Room for `count` int64, whose contents the next call may lose; or NULL. */
int64_t *sorter_spare(sorter *sort, int64_t count);

/* How many threads should share `count` items. */
int sorter_share_count(const sorter *sort, int64_t count);

/* The part of `count` items that one of those takes. */
static inline int64_t sort_share_start(int64_t count, int64_t share, int64_t share_count) {
    return (count / share_count * share) + (share < count % share_count ? share : count % share_count);
}

/* Calls `work` for every part below `part_count`, and returns when all are done. */
void sorter_run(const sorter *sort, int64_t part_count, void (*work)(void *context, int64_t part), void *context);

/* --- quicksort.c --- */

/* Rearranges the keys so that those from `first` up to `last` are as a sort would leave them. */
void sort_keys(const sorter *sort, const sort_kernels *kernels, void *keys, int64_t count, int64_t first, int64_t last);

/* --- The results. Each is given the part of the sorted row from `first` up to `last`, which is not empty. --- */

/* values.c. `to` is not the row's own memory. */
void sort_values(sorter *sort, const sort_row *row, void *to, int64_t last);

/* positions.c */
void sort_positions(sorter *sort, const sort_row *row, int64_t *to, int64_t first, int64_t last);

sort_bounds sort_find_bounds(const sorter *sort, const sort_row *row);

/* The same by sorting packed keys, in `room` for the whole row, which may be `to`. It needs no other memory. */
void sort_positions_in(const sorter *sort, const sort_row *row, sort_bounds bounds, int64_t *room, int64_t *to,
                       int64_t first, int64_t last);

/* counting.c. All the positions; or false, if the keys are too far apart for this to be the faster way. */
bool sort_positions_by_counting(sorter *sort, const sort_row *row, sort_bounds bounds, int64_t *to);

/* counting.c. The `payload`, which has an item of 4 or 8 bytes for each of the row's, in the row's sorted order. */
void sort_payload(sorter *sort, const sort_row *row, const void *payload, int item_bytes, void *to);

/* select.c. The first `wanted` positions, in memory that is in proportion to those: `room` for sort_select_room(). */
bool sort_should_select(const sorter *sort, int64_t count, int64_t wanted);
int64_t sort_select_room(const sorter *sort, int64_t count, int64_t wanted);
void sort_select(const sorter *sort, const sort_row *row, int64_t *room, int64_t *to, int64_t wanted);

/* ranks.c. For each item, how many distinct ones are less. No NaN equals another. */
void sort_ranks(sorter *sort, const sort_row *row, int64_t *to);

#endif
