/* Chores: small jobs of the runtime's own that a device does, so that the host need not wait or see the data. All go on
 * this thread's stream. */
#ifndef SERRATE_RUNTIME_DEVICE_CHORES_H
#define SERRATE_RUNTIME_DEVICE_CHORES_H

#include "runtime/device/chore_kernels.h"
#include "runtime/device/device.h"

static inline bool device_has_chores(const device *device) {
    return device_extras(device)->chores != NULL;
}

/* Uploads a few bytes. With chores they travel as a kernel's arguments, and nothing waits. */
serrate_status device_store(device *device, void *to, const void *from, size_t size_bytes, serrate_error *err);

/* Writes `count` copies of an item of up to eight bytes. */
serrate_status device_fill(device *device, void *to, const void *item, int64_t item_bytes, int64_t count,
                           serrate_error *err);

/* The rest need chores. */

typedef struct device_copy_dim {
    int64_t count, to_bytes, from_bytes;
} device_copy_dim;

/* Equal runs of bytes, which repeat along `dims`. */
typedef struct device_copy_shape {
    int64_t run_bytes;
    int rank;
    device_copy_dim dims[SERRATE_MAX_RANK];
} device_copy_shape;

/* `shape` has fewer than CHORE_COPY_RANK dimensions. */
serrate_status device_copy_strided(device *device, char *to, const char *from, const device_copy_shape *shape,
                                   serrate_error *err);

typedef struct device_rows {
    const void *data;
    chore_rows kind;
    int64_t count; /* not zero */
} device_rows;

/* Counts the rows of each class, and waits for that. It lists their numbers in `lists`, class after class, and writes
 * their int64 offsets from zero unless `offsets` is NULL. */
serrate_status device_survey_rows(device *device, device_rows rows, void *lists, void *offsets, row_tally *out,
                                  serrate_error *err);

/* Both have as many rows. It waits. */
serrate_status device_compare_rows(device *device, device_rows a, device_rows b, bool *are_same, serrate_error *err);

#endif
