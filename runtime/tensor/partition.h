/* The offsets of one ragged dimension. They never change, so tensors share them, and the host can always read them. */
#ifndef SERRATE_RUNTIME_TENSOR_PARTITION_H
#define SERRATE_RUNTIME_TENSOR_PARTITION_H

#include "runtime/core/memory.h"
#include "runtime/device/device.h"

#include <serrate/runtime.h>
#include <stdatomic.h>

typedef struct row_partition {
    atomic_int references;
    serrate_rows view;
    int64_t first, last; /* the tensor reaches rows `first` up to `last`; only those have been checked */
    memory_buffer owned; /* empty if the offsets are borrowed */
    struct row_partition *_Atomic rebased; /* made on demand by partition_rebase() */
    atomic_int_least64_t family; /* unless zero, rows with the same number were found to have the same lengths */

    device *lender; /* NULL, unless the offsets are borrowed from a device: `view` then shows `downloaded` */
    const void *lent_offsets;
    memory_buffer downloaded;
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

/* Borrows `view`, after checking rows `first` up to `last` of it. `dim` is for messages. */
serrate_status partition_wrap(const serrate_rows *view, int dim, int64_t first, int64_t last, row_partition **out,
                              serrate_error *err);

/* The same for offsets in the memory of `lender`, which are downloaded here. */
serrate_status partition_wrap_on(device *lender, const serrate_rows *view, int dim, int64_t first, int64_t last,
                                 row_partition **out, serrate_error *err);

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

/* The first row, counted from `first`, whose lengths differ; -1 if none does. Both have as many rows. */
int64_t partition_first_difference(const row_partition *a, const row_partition *b);

/* Whether they have equally many rows, of the same lengths. */
static inline bool partition_is_same(const row_partition *a, const row_partition *b) {
    return a->last - a->first == b->last - b->first && partition_first_difference(a, b) < 0;
}

/* The row that holds `item`. */
int64_t partition_find(const row_partition *partition, int64_t item);

row_partition *partition_retain(row_partition *partition);

/* Accepts NULL. */
void partition_release(row_partition *partition);

#endif
