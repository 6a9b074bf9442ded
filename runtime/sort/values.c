/* A row's items in order. Sorting their keys is enough, except for the few items that share a key with others. */
#include "runtime/core/util.h"
#include "runtime/sort/sorter.h"

#include <stdatomic.h>

enum { ZERO, NOT_A_NUMBER, ORDINARY };

static int kind_of(const void *items, int64_t position, const sort_coding *coding) {
    int64_t magnitude = sort_bits_at(items, position, coding->item_bytes) & coding->magnitude;
    if (magnitude == 0)
        return ZERO;
    return magnitude > coding->infinity ? NOT_A_NUMBER : ORDINARY;
}

/* Gives the zeros and NaNs among the first `count` sorted items the bits of the row's own, in the row's order. */
static void restore_odd_items(const sort_row *row, void *sorted, int64_t count) {
    int64_t next[ORDINARY] = {0};
    for (int64_t i = 0; i < count; i++) {
        int kind = kind_of(sorted, i, &row->coding);
        if (kind == ORDINARY)
            continue;
        while (kind_of(row->items, next[kind], &row->coding) != kind)
            next[kind]++;
        sort_copy_item(row->items, next[kind]++, sorted, i, row->coding.item_bytes);
    }
}

typedef struct recoding {
    const sort_kernels *kernels;
    const sort_row *row;
    char *keys;
    atomic_bool has_odd_items;
} recoding;

static void encode_part(void *context, int64_t part) {
    recoding *job = context;
    int64_t first = part * SORT_PART;
    sort_row items = sort_slice(job->row, first, min_i64(job->row->count - first, SORT_PART));
    if (job->kernels->encode(items.items, job->keys + (first * items.coding.item_bytes), items.count, &items.coding))
        atomic_store(&job->has_odd_items, true);
}

static void decode_part(void *context, int64_t part) {
    const recoding *job = context;
    const sort_row *row = job->row;
    int64_t first = part * SORT_PART;
    job->kernels->decode(job->keys + (first * row->coding.item_bytes), min_i64(row->count - first, SORT_PART),
                         &row->coding);
}

static bool sort_all(const sorter *sort, const sort_kernels *kernels, const sort_row *row, void *to) {
    recoding job = {kernels, row, to};
    sorter_run(sort, ceil_div(row->count, SORT_PART), encode_part, &job);
    sort_keys(sort, kernels, to, row->count, 0, row->count);
    if (row->coding.magnitude || row->coding.flip)
        sorter_run(sort, ceil_div(row->count, SORT_PART), decode_part, &job);
    return atomic_load(&job.has_odd_items);
}

static void sort_some(sorter *sort, const sort_row *row, void *to, int64_t count) {
    bool selects = sort_should_select(sort, row->count, count);
    int64_t *positions = sorter_spare(sort, count + (selects ? sort_select_room(sort, row->count, count) : row->count));
    if (!positions)
        return;
    if (selects)
        sort_select(sort, row, positions + count, positions, count);
    else
        sort_positions_in(sort, row, sort_find_bounds(sort, row), positions + count, positions, 0, count);
    for (int64_t i = 0; i < count; i++)
        sort_copy_item(row->items, positions[i], to, i, row->coding.item_bytes);
}

void sort_values(sorter *sort, const sort_row *row, void *to, int64_t last) {
    const sort_kernels *kernels = row->coding.item_bytes == 4 ? sort->narrow : sort->wide;
    bool has_odd_items = false;
    if (row->count <= kernels->few)
        has_odd_items = kernels->sort_few(row->items, to, row->count, last, &row->coding);
    else if (last == row->count)
        has_odd_items = sort_all(sort, kernels, row, to);
    else
        sort_some(sort, row, to, last);
    if (has_odd_items)
        restore_odd_items(row, to, last);
}
