/* The bins of a stage that scatters on a device. Integers are added and compared atomically, in the outputs themselves.
 * For any other fold each thread has bins of its own, and the host merges them in order. */
#ifndef SERRATE_RUNTIME_GPU_SCATTER_H
#define SERRATE_RUNTIME_GPU_SCATTER_H

#include "runtime/device/device.h"
#include "runtime/plan/plan.h"

typedef struct device_bins {
    const plan *plan;
    const plan_step *launch;
    device *device;
    serrate_tensor *const *buffers;
    int64_t *frame;

    int64_t most_threads; /* that a launch may have */
    int64_t thread_count; /* of the last launch */
    device_buffer copies; /* the threads' own bins, which the caller returns */
} device_bins;

/* Sets `most_threads`, and points the frame at the threads' own bins. */
serrate_status device_bins_place(device_bins *all, double item_count, serrate_error *err);

/* Before each launch, since one that had too little scratch is made again. */
serrate_status device_bins_empty(device_bins *all, int64_t thread_count, serrate_error *err);

/* After the last launch. */
serrate_status device_bins_merge(const device_bins *all, serrate_error *err);

#endif
