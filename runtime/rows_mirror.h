/* A ragged dimension as a device's kernels see it. */
#ifndef SERRATE_RUNTIME_ROWS_MIRROR_H
#define SERRATE_RUNTIME_ROWS_MIRROR_H

#include "runtime/rows.h"

/* Each stream has its own, so none waits for another to fill it, nor frees it under another's work. */
typedef struct rows_mirror {
    struct rows_mirror *next;
    device *device;
    void *stream;
    void *offsets;                       /* indexed like the host's, and of the same dtype */
    device_buffer owned;                 /* empty if the offsets are borrowed */
    serrate_tensor *lengths;             /* serrate_rows.lengths on the device, or NULL */
    struct row_classes *_Atomic classes; /* made on demand by row_classes_on() */
} rows_mirror;

/* The mirror for this thread's stream, which is made on first use and lasts as long as `rows`. */
serrate_status rows_mirror_on(rows *rows, device *device, rows_mirror **out, serrate_error *err);

/* Mirrors `rebased`, from rows_rebase(source), without an upload if `source` has the same offsets on the device. */
serrate_status rows_mirror_rebased(rows *source, rows *rebased, device *device, serrate_error *err);

/* Frees a list of them. Accepts NULL. */
void rows_mirror_destroy(rows_mirror *mirror);

#endif
