/* Adding a device: the table of functions that a vendor supplies. Serrate's own CUDA and OpenCL drivers are such
 * tables. The conventions of <serrate/runtime.h> hold here too.
 *
 * Device memory has plain 64-bit addresses, which the host adds to but never follows. Work on one stream runs in the
 * order it was asked for; the null stream is the driver's default. Threads call a driver at once, and `err` may be
 * NULL. */
#ifndef SERRATE_PLUGIN_H
#define SERRATE_PLUGIN_H

#include <serrate/runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Of the types here, and of what a driver is asked to do. */
enum { SERRATE_DRIVER_VERSION = 1 };

/** One device of a driver. Serrate owns it, and keeps it until the process ends. */
typedef struct serrate_device {
    const struct serrate_driver *driver;
    int index;
    char label[24]; /**< "cuda:0" */

    /* The driver's `open` sets the rest, which starts as zeros. */
    void *state;
    char name[128]; /**< "NVIDIA H100" */
    /** The form of code that it takes:
     *
     *  "plugin-c"     C99 that includes only the C library's headers
     *  "plugin-llvm"  LLVM 22's IR, as text without a triple, for 64-bit pointers
     *  "cuda:sm_N"    PTX
     *  "spirv"        SPIR-V for OpenCL
     *
     *  In the first two, each kernel is a serrate_thread_fn. In the others it has a parameter for each word, and the
     *  threads of a group, up to 256, wait for each other at barriers. */
    char target[32];
    int task_count; /**< For "plugin-c": the most threads to share a kernel's rows among. Zero means one. */
} serrate_device;

/** Call it once for each `thread` of a launch, counting from zero, in any order or at once. None waits for another. */
typedef void serrate_thread_fn(const int64_t *words, int64_t thread);

typedef struct serrate_launch {
    void *kernel;
    int64_t group_count;  /**< Below 2^31. */
    int group_size;       /**< The threads in each group: a power of two, up to 256. */
    int word_count;       /**< Up to 112. */
    const int64_t *words; /**< The kernel's arguments. They last only for the call. */
    /** An address within each allocation that the kernel may reach. None is NULL. */
    int region_count;
    void *const *regions;
} serrate_launch;

typedef enum serrate_copy_direction {
    SERRATE_COPY_UPLOAD,
    SERRATE_COPY_DOWNLOAD,
    SERRATE_COPY_WITHIN,
} serrate_copy_direction;

typedef struct serrate_driver {
    int version;      /**< SERRATE_DRIVER_VERSION. It is first in every version. */
    const char *name; /**< Of the kind of device: up to 16 of a-z, 0-9 and _, starting with a letter. */

    /** Finds device number `device->index`, which is below 32. A missing one is SERRATE_UNSUPPORTED. */
    serrate_status (*open)(serrate_device *device, serrate_error *err);

    /** `size_bytes` is not zero. The memory must be aligned to 64 bytes. Exhaustion is SERRATE_NO_MEMORY. */
    serrate_status (*allocate)(serrate_device *device, void *stream, size_t size_bytes, void **out, serrate_error *err);
    /** Work that is already on `stream`, which the memory was allocated for, may go on using it. */
    void (*release)(serrate_device *device, void *stream, void *memory, size_t size_bytes);
    /** Returns once it no longer needs the host's memory, so a download has waited for the stream. */
    serrate_status (*copy)(serrate_device *device, void *stream, serrate_copy_direction direction, void *to,
                           const void *from, size_t size_bytes, serrate_error *err);

    /** `code` has the form of the device's `target`. Text ends in a zero byte, which is counted. */
    serrate_status (*load)(serrate_device *device, const void *code, size_t size_bytes, void **module,
                           serrate_error *err);
    /** Launches that are under way still finish. It ends the module's kernels too. */
    void (*unload)(serrate_device *device, void *module);
    /** A kernel is never NULL. */
    serrate_status (*find_kernel)(serrate_device *device, void *module, const char *name, void **kernel,
                                  serrate_error *err);
    /** It may return before the kernel has run. */
    serrate_status (*launch)(serrate_device *device, void *stream, const serrate_launch *launch, serrate_error *err);
    /** Waits for all that is on `stream`. */
    serrate_status (*synchronize)(serrate_device *device, void *stream, serrate_error *err);

    /** Makes later work on `waiter` wait for what is now on `stream`. NULL if there is only the null stream. */
    serrate_status (*order)(serrate_device *device, void *stream, void *waiter, serrate_error *err);
    /** The device's time for what `work(context)` puts on `stream`. If it is NULL, the host's clock is used. */
    serrate_status (*time)(serrate_device *device, void *stream, void (*work)(void *context), void *context,
                           double *seconds, serrate_error *err);
} serrate_driver;

/** Adds a kind of device, for the rest of the process. `driver` must last as long. Adding one again does nothing.
 *
 *  Returns SERRATE_UNSUPPORTED for another version or a ninth kind, and SERRATE_BAD_VALUE for a missing function, or
 *  a name that is malformed or taken. */
SERRATE_API serrate_status serrate_driver_register(const serrate_driver *driver, serrate_error *err);

/** What a shared library defines to be loaded by SERRATE_PLUGINS, which lists paths with colons between them. Such a
 *  library need not link to Serrate. This function must not call it. */
const serrate_driver *serrate_plugin_driver(void);

/** For a driver to return. */
static inline serrate_status serrate_driver_fail(serrate_error *err, serrate_status status, const char *message) {
    if (!err)
        return status;
    size_t length = 0;
    for (; message[length] && length + 1 < sizeof err->message; length++)
        err->message[length] = message[length];
    err->message[length] = '\0';
    return err->status = status;
}

#ifdef __cplusplus
}
#endif

#endif
