/* Compiling kernels ahead of time, into a library that needs no compiler where it runs.
 * The conventions of <serrate/runtime.h> hold here too. */
#ifndef SERRATE_BUILD_H
#define SERRATE_BUILD_H

#include <serrate/runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    /** The library needs no operating system, and takes its memory from a workspace: see <serrate/freestanding.h>. The
     *  target must be "c", or "aarch64-none-elf", which implies this. */
    SERRATE_BUILD_FREESTANDING = 1,
};

typedef struct serrate_build_options {
    size_t struct_size;
    const char *name;   /**< A C identifier. It names the library and its header, and starts its functions' names. */
    const char *folder; /**< Where the project goes. It is made if need be, and may hold an earlier build. */
    /** Each as in "pool({float16,float32}[b, *, 64], float)". Without a name, the kernel is the last `def`. */
    const char *const *signatures;
    int signature_count;
    const char *target;    /**< "host", the default; "triple[:cpu[,cpu...]]"; "cuda:sm_80,sm_90"; "spirv"; or "c". */
    const char *file_name; /**< For messages, the library's too. The default is "<kernel>". */
    /** A variant whose dtypes the kernel refuses returns that error when it is called. If all of one signature's
     *  variants would, the build fails instead, unless this is set. */
    bool keeps_refusals;

    /** Unless NULL, called after each variant, on any thread but on one at a time. */
    void (*progress)(void *context, int done, int total);
    /** Unless NULL, called on this thread for each variant that refuses calls or that `selftest` cannot check. */
    void (*warn)(void *context, const char *signature, const char *reason);
    void *context;

    serrate_dtype default_dtype; /**< The float that integers promote to. Zero means float32. */
    uint64_t flags;              /**< SERRATE_BUILD_FREESTANDING, or zero. */
} serrate_build_options;

/** Compiles kernels of the UTF-8 `text`, on serrate_threads_get() threads, and writes them as a CMake project.
 *  The same text and options give the same bytes. Nothing is written unless all compile, and no file is replaced that
 *  is not from a build of this name. */
SERRATE_API serrate_status serrate_library_build(const char *text, size_t size_bytes,
                                                 const serrate_build_options *options, serrate_error *err);

#ifdef __cplusplus
}
#endif
#endif
