/* The offsets of one ragged dimension. They never change, so tensors share them, and the host can always read them. */
#ifndef SERRATE_RUNTIME_ROWS_H
#define SERRATE_RUNTIME_ROWS_H

#include "runtime/device.h"
#include "runtime/memory.h"

#include <serrate/runtime.h>
#include <stdatomic.h>

typedef struct rows {
    atomic_int references;
    serrate_rows view;
    int64_t first, last;          /* the tensor reaches rows `first` up to `last`; only those have been checked */
    memory_buffer owned;          /* empty if the offsets are borrowed */
    struct rows *_Atomic rebased; /* made on demand by rows_rebase() */
    atomic_int_least64_t family;  /* unless zero, rows with the same number were found to have the same lengths */

    device *lender; /* NULL, unless the offsets are borrowed from a device: `view` then shows `downloaded` */
    const void *lent_offsets;
    memory_buffer downloaded;
    struct rows_mirror *_Atomic mirrors; /* see rows_mirror.h */
} rows;

static inline int64_t rows_offset(const rows *rows, int64_t row) {
    const void *offsets = rows->view.offsets;
    return rows->view.offset_dtype == SERRATE_INT32 ? ((const int32_t *)offsets)[row] : ((const int64_t *)offsets)[row];
}

static inline int64_t rows_length(const rows *rows, int64_t row) {
    return rows_offset(rows, row + 1) - rows_offset(rows, row);
}

/* Borrows `view`, after checking rows `first` up to `last` of it. `dim` is for messages. */
serrate_status rows_wrap(const serrate_rows *view, int dim, int64_t first, int64_t last, rows **out,
                         serrate_error *err);

/* The same for offsets in the memory of `lender`, which are downloaded here. */
serrate_status rows_wrap_on(device *lender, const serrate_rows *view, int dim, int64_t first, int64_t last, rows **out,
                            serrate_error *err);

/* Adds up `count` lengths. `parents` and `parent_lengths` are as in serrate_rows. */
serrate_status rows_from_lengths(const int64_t *lengths, int64_t count, uint32_t parents,
                                 serrate_tensor *parent_lengths, rows **out, serrate_error *err);

/* The same, in the lengths' own buffer if that has room, which leaves `*lengths` empty. */
serrate_status rows_from_length_buffer(memory_buffer *lengths, int64_t count, uint32_t parents,
                                       serrate_tensor *parent_lengths, rows **out, serrate_error *err);

/* A reference to the same lengths as int64 offsets from zero, in memory of our own. They are copied at most once. */
serrate_status rows_rebase(rows *source, rows **out, serrate_error *err);

/* The same, but always a new copy. */
serrate_status rows_copy(const rows *source, rows **out, serrate_error *err);

/* The first row, counted from `first`, whose lengths differ; -1 if none does. Both have as many rows. */
int64_t rows_first_difference(const rows *a, const rows *b);

/* The row that holds `item`. */
int64_t rows_find(const rows *rows, int64_t item);

rows *rows_retain(rows *rows);

/* Accepts NULL. */
void rows_release(rows *rows);

#endif
