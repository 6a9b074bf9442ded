/* A ragged dimension as a device's kernels see it. */
#ifndef SERRATE_RUNTIME_TENSOR_PARTITION_MIRROR_H
#define SERRATE_RUNTIME_TENSOR_PARTITION_MIRROR_H

#include "runtime/tensor/row_classes.h"

/* The host has waited for all that fills it, so any stream may read it. */
typedef struct partition_mirror {
    struct partition_mirror *next;
    device *device;
    void *offsets;                       /* indexed like the host's, and of the same dtype */
    device_buffer owned;                 /* empty if the offsets are borrowed */
    serrate_tensor *lengths;             /* serrate_rows.lengths on the device, or NULL */
    struct row_classes *_Atomic classes; /* made on demand by row_classes_on() */
    struct derived_rows *_Atomic derived;
} partition_mirror;

enum { ROWS_CAUSE_WORDS = 32 };

/* All that some lengths were computed from. */
typedef struct rows_cause {
    int64_t words[ROWS_CAUSE_WORDS];
} rows_cause;

/* Keeps `rows` as long as the mirror, unless it has enough already. None is dropped, since a graph may replay it. */
serrate_status partition_mirror_remember(partition_mirror *mirror, const rows_cause *cause, row_partition *rows,
                                         serrate_error *err);

/* A reference to them, or NULL. */
row_partition *partition_mirror_recall(const partition_mirror *mirror, const rows_cause *cause);

/* NULL if it has not been made. */
partition_mirror *partition_mirror_find(const row_partition *partition, const device *device);

/* Gives owned rows, which no one else has yet, a mirror whose offsets the caller fills. */
serrate_status partition_mirror_begin(row_partition *partition, device *device, partition_mirror **out,
                                      serrate_error *err);

/* The mirror, which is made on first use and lasts as long as `partition`. */
serrate_status partition_mirror_on(row_partition *partition, device *device, partition_mirror **out,
                                   serrate_error *err);

/* Mirrors `rebased`, from partition_rebase(source), without an upload if `source` has the same offsets on the device.
 */
serrate_status partition_mirror_rebased(row_partition *source, row_partition *rebased, device *device,
                                        serrate_error *err);

/* Frees a list of them. Accepts NULL. */
void partition_mirror_destroy(partition_mirror *mirror);

#endif
