/* The offsets of one ragged dimension. They never change, so tensors share them.
 *
 * The host can always read the offsets at `first` and `last`. The rest may be *away* on a device, until
 * partition_fetch(). A tensor on the CPU that has values never has such offsets. */
#ifndef SERRATE_RUNTIME_TENSOR_PARTITION_H
#define SERRATE_RUNTIME_TENSOR_PARTITION_H

#include "runtime/core/memory.h"
#include "runtime/device/device.h"

#include <serrate/runtime.h>
#include <stdatomic.h>

typedef struct row_partition {
    atomic_int references;
    atomic_bool is_away;
    serrate_rows view;
    int64_t first, last; /* the tensor reaches rows `first` up to `last`; only those have been checked */
    memory_buffer owned; /* empty if the offsets are borrowed */
    struct row_partition *_Atomic rebased; /* made on demand by partition_rebase() */
    atomic_int_least64_t family; /* unless zero, rows with the same number were found to have the same lengths */

    device *home; /* NULL, unless the offsets come from a device: `view` then shows a copy */
    const void *home_offsets;
    memory_buffer downloaded;                 /* that copy, unless it is `owned` */
    struct partition_mirror *_Atomic mirrors; /* see partition_mirror.h */
} row_partition;

static inline int64_t partition_offset(const row_partition *partition, int64_t row) {
    const void *offsets = partition->view.offsets;
    return partition->view.offset_dtype == SERRATE_INT32 ? ((const int32_t *)offsets)[row]
                                                         : ((const int64_t *)offsets)[row];
}

static inline int64_t partition_length(const row_partition *partition, int64_t row) {
    return partition_offset(partition, row + 1) - partition_offset(partition, row);
}

static inline int64_t partition_item_count(const row_partition *partition) {
    return partition_offset(partition, partition->last) - partition_offset(partition, partition->first);
}

/* Borrows `view`, after checking rows `first` up to `last` of it. `dim` is for messages. */
serrate_status partition_wrap(const serrate_rows *view, int dim, int64_t first, int64_t last, row_partition **out,
                              serrate_error *err);

/* The part of those checks that reads no offset. */
serrate_status partition_check_view(const serrate_rows *view, int dim, int64_t last, serrate_error *err);

/* Borrows `view` unchecked. */
serrate_status partition_create(serrate_rows view, int64_t first, int64_t last, row_partition **out,
                                serrate_error *err);

/* Owned rows whose offsets the caller fills in. They take over `*spare`, unless that is NULL, if it has room. */
serrate_status partition_create_owned(int64_t count, uint32_t parents, serrate_tensor *parent_lengths,
                                      memory_buffer *spare, row_partition **out, serrate_error *err);

/* Adds up `count` lengths. `parents` and `parent_lengths` are as in serrate_rows. */
serrate_status partition_from_lengths(const int64_t *lengths, int64_t count, uint32_t parents,
                                      serrate_tensor *parent_lengths, row_partition **out, serrate_error *err);

/* The same, in the lengths' own buffer if that has room, which leaves `*lengths` empty. */
serrate_status partition_from_length_buffer(memory_buffer *lengths, int64_t count, uint32_t parents,
                                            serrate_tensor *parent_lengths, row_partition **out, serrate_error *err);

/* A reference to the same lengths as int64 offsets from zero, in memory of our own. They are copied at most once. */
serrate_status partition_rebase(row_partition *source, row_partition **out, serrate_error *err);

/* The same, but always a new copy. */
serrate_status partition_copy(const row_partition *source, row_partition **out, serrate_error *err);

/* The first row, counted from `first`, whose lengths differ; -1 if none does. Both have as many rows. If a
 * device fails, the first row counts as different. */
int64_t partition_first_difference(const row_partition *a, const row_partition *b);

/* Whether they have equally many rows, of the same lengths. */
static inline bool partition_is_same(const row_partition *a, const row_partition *b) {
    return a->last - a->first == b->last - b->first && partition_item_count(a) == partition_item_count(b) &&
           partition_first_difference(a, b) < 0;
}

/* A number that only rows with the same lengths have. */
int64_t partition_family(row_partition *partition);

/* The row that holds `item`. */
int64_t partition_find(const row_partition *partition, int64_t item);

row_partition *partition_retain(row_partition *partition);

/* Accepts NULL. */
void partition_release(row_partition *partition);

#endif
