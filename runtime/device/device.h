/* Accelerators. A driver is the one table of functions that a vendor has to supply; see docs/devices.md.
 *
 * Device memory has plain 64-bit addresses, which the host adds to but never follows. Work on one stream runs in the
 * order it was asked for; the null stream is the driver's default. Threads call a driver at once. */
#ifndef SERRATE_RUNTIME_DEVICE_DEVICE_H
#define SERRATE_RUNTIME_DEVICE_DEVICE_H

#include "runtime/core/error.h"

#include <stdatomic.h>

typedef struct device device;

enum {
    /* Every device runs groups of this many threads. */
    DEVICE_GROUP_SIZE = 256,
    /* Every device takes this many 64-bit arguments: OpenCL promises 1,024 bytes. */
    DEVICE_MAX_WORDS = 112,
};

typedef enum device_direction { DEVICE_UPLOAD, DEVICE_DOWNLOAD, DEVICE_WITHIN } device_direction;

typedef struct device_launch {
    void *kernel;
    int64_t group_count; /* below 2^31 */
    int group_size;      /* a power of two, up to DEVICE_GROUP_SIZE */
    int word_count;
    const int64_t *words; /* the kernel's arguments, which are all 64-bit integers */
    /* An address within each allocation that the kernel may reach through its words. None is NULL. */
    int region_count;
    void *const *regions;
} device_launch;

/* `count` runs of bytes within one device. Each pitch is the distance from one run to the next. */
typedef struct device_runs {
    char *to;
    const char *from;
    int64_t to_pitch_bytes, from_pitch_bytes, run_bytes, count;
} device_runs;

typedef struct device_driver {
    const char *name; /* "cuda" */

    /* Sets the `state`, `name` and `target` of a device whose `index` is set. A missing driver or device is
     * SERRATE_UNSUPPORTED. A device stays open until the process ends. */
    serrate_status (*open)(device *device, serrate_error *err);

    /* `size_bytes` is not zero. The memory is aligned to 64 bytes. Exhaustion is SERRATE_NO_MEMORY. */
    serrate_status (*allocate)(device *device, void *stream, size_t size_bytes, void **out, serrate_error *err);
    /* Work that is already on `stream`, which the memory was allocated for, may go on using it. */
    void (*release)(device *device, void *stream, void *memory, size_t size_bytes);
    /* Returns once it no longer needs the host's memory, so a download has waited for the stream. */
    serrate_status (*copy)(device *device, void *stream, device_direction direction, void *to, const void *from,
                           size_t size_bytes, serrate_error *err);

    /* `code` is what the compiler makes for the device's `target`. PTX ends in a zero byte, which is counted. */
    serrate_status (*load)(device *device, const void *code, size_t size_bytes, void **module, serrate_error *err);
    /* Launches that are under way still finish. It ends the module's kernels too. */
    void (*unload)(device *device, void *module);
    serrate_status (*find_kernel)(device *device, void *module, const char *name, void **kernel, serrate_error *err);
    serrate_status (*launch)(device *device, void *stream, const device_launch *launch, serrate_error *err);

    /* Waits for all that is on `stream`. */
    serrate_status (*synchronize)(device *device, void *stream, serrate_error *err);
    /* Makes later work on `waiter` wait for what is now on `stream`. NULL if there is only the null stream. */
    serrate_status (*order)(device *device, void *stream, void *waiter, serrate_error *err);
    /* The device's time, in seconds, for what `work(context)` puts on `stream`. */
    serrate_status (*time)(device *device, void *stream, void (*work)(void *context), void *context, double *seconds,
                           serrate_error *err);

    /* Both pitches are at least `run_bytes`, and below 2^31. If it is NULL, each run takes a `copy`. */
    serrate_status (*copy_runs)(device *device, void *stream, const device_runs *runs, serrate_error *err);

    /* The rest may be NULL. */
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
} device_driver;

extern const device_driver cuda_driver, opencl_driver;

struct device {
    const device_driver *driver;
    int index;
    char label[24];  /* "cuda:0" */
    void *state;     /* the driver's */
    char name[128];  /* "NVIDIA H100" */
    char target[32]; /* "cuda:sm_90" or "spirv" */

    int slot;            /* among all drivers' devices */
    void *_Atomic zeros; /* see device_zeros() */
    struct chore_module *_Atomic chores;
    struct device_loan *_Atomic loans, *_Atomic debts; /* see loans.h */
};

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
