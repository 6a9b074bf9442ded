/* Accelerators, as the runtime uses them. <serrate/plugin.h> has the contract with their drivers. */
#ifndef SERRATE_RUNTIME_DEVICE_DEVICE_H
#define SERRATE_RUNTIME_DEVICE_DEVICE_H

#include "runtime/core/error.h"

#include <serrate/plugin.h>
#include <stdatomic.h>

typedef serrate_device device;
typedef serrate_launch device_launch;
typedef serrate_copy_direction device_direction;

enum {
    /* Every device runs groups of this many threads. */
    DEVICE_GROUP_SIZE = 256,
    /* Every device takes this many 64-bit arguments: OpenCL promises 1,024 bytes. */
    DEVICE_MAX_WORDS = 112,
};

#define DEVICE_UPLOAD SERRATE_COPY_UPLOAD
#define DEVICE_DOWNLOAD SERRATE_COPY_DOWNLOAD
#define DEVICE_WITHIN SERRATE_COPY_WITHIN

/* `count` runs of bytes within one device. Each pitch is the distance from one run to the next. */
typedef struct device_runs {
    char *to;
    const char *from;
    int64_t to_pitch_bytes, from_pitch_bytes, run_bytes, count;
} device_runs;

/* What Serrate's own drivers can do beyond a serrate_driver. Each may be NULL. */
typedef struct driver_extras {
    /* Both pitches are at least `run_bytes`, and below 2^31. If it is NULL, each run takes a `copy`. */
    serrate_status (*copy_runs)(device *device, void *stream, const device_runs *runs, serrate_error *err);
    /* Frees the memory that is kept for reuse. */
    serrate_status (*trim)(device *device, serrate_error *err);
    /* Adds what is now on `stream` to `*marks`, which starts as NULL, and is NULL again once `forget_passed` has seen
     * all of it finish. The stream may be destroyed in between. */
    serrate_status (*mark)(device *device, void *stream, void **marks, serrate_error *err);
    void (*forget_passed)(device *device, void **marks, bool waits);
    /* Whether the work on `stream` is being recorded, to be replayed. */
    serrate_status (*is_recording)(device *device, void *stream, bool *out, serrate_error *err);
    /* Text for `load`, with the kernels of chore_kernels.h. Without it the host does their work. */
    const char *chores;
} driver_extras;

extern const serrate_driver cuda_driver, opencl_driver;
extern const driver_extras cuda_extras, opencl_extras;

/* What the runtime keeps beside each device. */
typedef struct device_record {
    device device;
    const driver_extras *extras;
    int slot;            /* among all drivers' devices */
    void *_Atomic zeros; /* see device_zeros() */
    struct chore_module *_Atomic chores;
    struct device_loan *_Atomic loans, *_Atomic debts; /* see loans.h */
} device_record;

static inline device_record *device_record_of(const device *device) {
    return (device_record *)device;
}

static inline const driver_extras *device_extras(const device *device) {
    return device_record_of(device)->extras;
}

/* Opens "cuda", "cuda:1", "opencl" or "opencl:1", or finds it open. For "cpu" or NULL it gives NULL. */
serrate_status device_open(const char *name, device **out, serrate_error *err);

/* Its `label`; "cpu" for NULL. */
const char *device_label(const device *device);

/* The number that ends its `target`, 90 for sm_90, or else 1. It runs code for any level up to that. */
int device_level(const device *device);

/* Fails in a forked child, where no driver may be called. The functions below check it themselves. */
serrate_status device_check_process(serrate_error *err);

/* The stream that this thread's work on `device` goes to. */
void *device_stream(const device *device);

/* Memory for this thread's stream. It may be returned from any thread, and work already under way may still use it. */
typedef struct device_buffer {
    device *device;
    void *stream;
    void *data; /* NULL if it holds nothing */
    size_t size_bytes;
} device_buffer;

serrate_status device_take_buffer(device *device, size_t size_bytes, device_buffer *out, serrate_error *err);
void device_return_buffer(device_buffer buffer);

/* The driver's copy, on this thread's stream. `size_bytes` may be zero. */
serrate_status device_copy(device *device, device_direction direction, void *to, const void *from, size_t size_bytes,
                           serrate_error *err);

/* The same for runs, with any pitches. */
serrate_status device_copy_runs(device *device, const device_runs *runs, serrate_error *err);

/* The driver's launch, on this thread's stream. */
serrate_status device_launch_kernel(device *device, const device_launch *launch, serrate_error *err);

/* Waits for this thread's stream. */
serrate_status device_synchronize(device *device, serrate_error *err);

/* Fails if this thread's stream is being recorded. `why` ends the message. */
serrate_status device_refuse_recording(device *device, const char *why, serrate_error *err);

/* Eight zero bytes, which any stream may read until the process ends. */
serrate_status device_zeros(device *device, void **out, serrate_error *err);

/* How long `work` takes: by the timers of `device`, on this thread's stream, or for NULL by the host's clock. */
serrate_status device_time(device *device, serrate_status (*work)(void *context, serrate_error *err), void *context,
                           double *seconds, serrate_error *err);

#endif
