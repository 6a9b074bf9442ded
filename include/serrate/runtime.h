/* Serrate's runtime: errors, dtypes, tensors, devices and threads. It needs no compiler; <serrate/serrate.h> includes
 * it.
 *
 * Every function may be called from any thread unless it says otherwise. Nothing prints or exits.
 * A function that returns a status fills `err`, unless that is NULL, when the status is not SERRATE_OK.
 * Given NULL for a pointer that it needs, it returns SERRATE_BAD_CALL; a function with no status then does nothing.
 * A struct with a `struct_size` may grow: zero it, then set `struct_size` to its sizeof. */
#ifndef SERRATE_RUNTIME_H
#define SERRATE_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if !defined SERRATE_API && defined __GNUC__
#define SERRATE_API __attribute__((visibility("default")))
#elif !defined SERRATE_API
#define SERRATE_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/** Why a call failed. Each names the exception that PyTorch raises for the same fault. */
typedef enum serrate_status {
    SERRATE_OK = 0,
    SERRATE_BAD_ARGUMENT = 1, /**< Shapes, dtypes or data that the operation refuses: RuntimeError. */
    SERRATE_BAD_CALL = 2,     /**< A missing, surplus or ill-typed parameter: TypeError. */
    SERRATE_BAD_VALUE = 3,    /**< A malformed tensor or option: ValueError. */
    SERRATE_OUT_OF_RANGE = 4, /**< An index or a dimension: IndexError. */
    SERRATE_BAD_SOURCE = 5,   /**< Text outside the kernel language, or an unknown name: SyntaxError. */
    SERRATE_UNSUPPORTED = 6,  /**< No implementation for this dtype or target: NotImplementedError. */
    SERRATE_NO_MEMORY = 7,    /**< MemoryError. */
    SERRATE_INTERNAL = 8,     /**< A fault in Serrate or LLVM. */
    SERRATE_STOPPED = 9,      /**< The call's `should_stop` asked for it. */
} serrate_status;

typedef struct serrate_error {
    serrate_status status;
    char message[1020];
} serrate_error;

/** Element types. */
typedef enum serrate_dtype {
    SERRATE_BOOL = 0,
    SERRATE_UINT8 = 1,
    SERRATE_INT8 = 2,
    SERRATE_INT16 = 3,
    SERRATE_INT32 = 4,
    SERRATE_INT64 = 5,
    SERRATE_FLOAT16 = 6,
    SERRATE_BFLOAT16 = 7,
    SERRATE_FLOAT32 = 8,
    SERRATE_FLOAT64 = 9,
    SERRATE_UINT16 = 10,
    SERRATE_UINT32 = 11,
    SERRATE_UINT64 = 12,
} serrate_dtype;

/** "float32" and so on; NULL for a number that is no dtype, so counting up from zero lists them all. */
SERRATE_API const char *serrate_dtype_name(serrate_dtype dtype);

/** Bytes in one element; 0 for a number that is no dtype. */
SERRATE_API int64_t serrate_dtype_size(serrate_dtype dtype);

enum {
    SERRATE_MAX_RANK = 16,
    SERRATE_RAGGED = -1, /**< The size of a dimension whose rows have lengths of their own. */
};

/** A counted reference to values and their dimensions. */
typedef struct serrate_tensor serrate_tensor;

/** The rows of one ragged dimension. As in Arrow, position `p` of the dimensions before it holds the items from
 *  `offsets[p]` up to `offsets[p + 1]`. Offsets need not start at zero, nor reach the end of what they index. */
typedef struct serrate_rows {
    const void *offsets;
    int64_t offset_count;
    serrate_dtype offset_dtype; /**< SERRATE_INT32 or SERRATE_INT64. */
    /** Zero, unless the lengths depend on only some earlier dimensions: then bit `d` is set for each of those, and
     *  `lengths` is a packed int64 tensor over just them, with int64 offsets. */
    uint32_t parents;
    serrate_tensor *lengths;
} serrate_rows;

/** Where a tensor's values lie. */
typedef struct serrate_layout {
    size_t struct_size;
    serrate_dtype dtype;
    int rank;
    const int64_t *sizes; /**< One for each dimension: its size or, except for the first, SERRATE_RAGGED. */
    /** In elements, one for each dimension; NULL if packed in dimension order. The last ragged dimension's stride
     *  separates its items, counted through all rows, and the strides before it are ignored. */
    const int64_t *strides;
    const serrate_rows *rows; /**< One for each ragged dimension, outermost first. */
    void *data;               /**< Aligned to the element size, unless it is only copied on the CPU. */
    int64_t item_count;       /**< How many items of the last ragged dimension `data` holds. Unused when dense. */
    bool read_only;
    /** Lets `out=` give a wrapped tensor another shape. It then leaves the caller's values for memory of its own. */
    bool resizable;
    /** NULL for the CPU. Otherwise the name of the device whose memory `data` is in, such as "cuda:0". */
    const char *device;
    /** Whether the offsets are in that memory too. They are then checked there, which waits for the device. */
    bool offsets_on_device;
    /** If `rows` is NULL: a tensor on the same device, with the same sizes up to the last ragged one, whose offsets are
     *  shared and not checked again. Any that it borrows must outlast the new tensor too. */
    const serrate_tensor *rows_of;
} serrate_layout;

/** Makes a tensor over the caller's values and offsets, without copying them. The offsets are checked here, once,
 *  and must not change while the tensor lives. Results never refer to them.
 *
 *  `release(owner)`, unless NULL, is called when the buffers are no longer needed, on any thread, and not on failure.
 *  On success `*out` is yours to pass to serrate_tensor_release(). */
SERRATE_API serrate_status serrate_tensor_wrap(const serrate_layout *layout, void (*release)(void *owner), void *owner,
                                               serrate_tensor **out, serrate_error *err);

/** Makes a packed, writable tensor that owns its memory, with offsets from zero. It holds a copy of the values that
 *  `layout` describes, on their device, or unset values if `layout->data` is NULL. `out=` may resize it. */
SERRATE_API serrate_status serrate_tensor_create(const serrate_layout *layout, serrate_tensor **out,
                                                 serrate_error *err);

/** Makes such a copy of `tensor` on `device`, even if that is where it is. */
SERRATE_API serrate_status serrate_tensor_to(const serrate_tensor *tensor, const char *device, serrate_tensor **out,
                                             serrate_error *err);

/** Makes a second tensor over the same memory, which keeps it alive even if the first is resized. */
SERRATE_API serrate_status serrate_tensor_share(const serrate_tensor *tensor, serrate_tensor **out, serrate_error *err);

/** Makes a packed, writable tensor over the caller's `data`, with the dtype, sizes, rows and device of `model`. Its
 *  offsets start at zero, and it may outlive `model`. Fails if the values need more than `size_bytes`. */
SERRATE_API serrate_status serrate_tensor_wrap_like(const serrate_tensor *model, void *data, size_t size_bytes,
                                                    serrate_tensor **out, serrate_error *err);

/** The bytes that a tensor's values take when they are packed. */
SERRATE_API size_t serrate_tensor_size_bytes(const serrate_tensor *tensor);

/** Fills `layout`, whose `struct_size` you set. `strides` is never NULL. The pointers are borrowed: they hold until
 *  the tensor is released or resized. The offsets and lengths are on the CPU, wherever the values are. Offsets that
 *  only a device has are downloaded first; should it fail, they read -1. */
SERRATE_API void serrate_tensor_layout(const serrate_tensor *tensor, serrate_layout *layout);

/** The same with `rows_of` in place of `rows`, so it never waits for a device. */
SERRATE_API void serrate_tensor_brief_layout(const serrate_tensor *tensor, serrate_layout *layout);

/** The offsets of ragged dimension `dim` on the tensor's own device, up to the end of its last row. They
 *  are borrowed likewise. */
SERRATE_API serrate_status serrate_tensor_device_offsets(const serrate_tensor *tensor, int dim, const void **offsets,
                                                         serrate_error *err);

/** Adds a reference and returns `tensor`. */
SERRATE_API serrate_tensor *serrate_tensor_retain(serrate_tensor *tensor);

/** Drops a reference. Accepts NULL. */
SERRATE_API void serrate_tensor_release(serrate_tensor *tensor);

typedef enum serrate_kind {
    SERRATE_KIND_NONE = 0,
    SERRATE_KIND_BOOL = 1,
    SERRATE_KIND_INT = 2,
    SERRATE_KIND_FLOAT = 3,
    SERRATE_KIND_TENSOR = 4,
    SERRATE_KIND_TEXT = 5,
    SERRATE_KIND_DTYPE = 6,
    SERRATE_KIND_TUPLE = 7,    /**< A tuple or a list. */
    SERRATE_KIND_SLICE = 8,    /**< Three items: start, stop and step. */
    SERRATE_KIND_ELLIPSIS = 9, /**< `...` in an index. */
    SERRATE_KIND_SYMBOL = 10,  /**< A tensor or a run-time number, while a kernel is traced. */
} serrate_kind;

typedef struct serrate_symbol serrate_symbol;

/** An argument, as Python would pass it. It borrows all that it points to. */
typedef struct serrate_value {
    serrate_kind kind;
    int item_count;   /**< Of a tuple or slice. */
    const char *name; /**< The keyword of an argument, or the field of a tuple's item; NULL if it has none. */
    union {
        bool boolean;
        int64_t integer;
        double real;
        serrate_tensor *tensor;
        const char *text;
        serrate_dtype dtype;
        const struct serrate_value *items;
        serrate_symbol *symbol;
    } as;
} serrate_value;

/** "cpu", "cuda", "opencl" and those of <serrate/plugin.h> as `index` counts up from zero, and then NULL.
 *
 *  A device's name is its kind, or "KIND:N" with N counting from zero; NULL means "cpu". A function that takes a name
 *  opens the device, for the rest of the process. It gives SERRATE_BAD_VALUE for a malformed name, and
 *  SERRATE_UNSUPPORTED if the driver or the device is missing. */
SERRATE_API const char *serrate_device_kind(int index);

/** The texts last as long as the process. */
typedef struct serrate_device_info {
    size_t struct_size;
    const char *name;   /**< "cuda:0" */
    const char *model;  /**< "NVIDIA H100"; empty for the CPU. */
    const char *target; /**< What its kernels are compiled for: "cuda:sm_90", "spirv" or "host". */
    void *stream;       /**< This thread's. */
} serrate_device_info;

/** Fills `info`, whose `struct_size` you set. */
SERRATE_API serrate_status serrate_device_describe(const char *device, serrate_device_info *info, serrate_error *err);

/** Sends this thread's later work on `device` to `stream`: a CUstream, or NULL for the default. Other kinds have only
 *  the default, and CU_STREAM_PER_THREAD is refused.
 *
 *  A tensor's memory is reused only after Serrate's work on it, on whatever stream. If work of your own uses it on
 *  another stream than the one that made it, make that one wait for yours before you release the tensor. */
SERRATE_API serrate_status serrate_device_stream_set(const char *device, void *stream, serrate_error *err);

/** Makes later work on the stream `waiter` wait for all that is now on `stream`. It does not block. */
SERRATE_API serrate_status serrate_device_stream_order(const char *device, void *stream, void *waiter,
                                                       serrate_error *err);

/** Waits for all that is on this thread's stream. */
SERRATE_API serrate_status serrate_device_synchronize(const char *device, serrate_error *err);

/** Waits for the device, and frees the memory that Serrate keeps there for reuse. */
SERRATE_API serrate_status serrate_device_trim(const char *device, serrate_error *err);

/** Sets how many threads a large call uses, the caller's included. Zero restores the default: SERRATE_NUM_THREADS, or
 *  else the cores that this process may use. Results do not depend on it. */
SERRATE_API void serrate_threads_set(int count);

SERRATE_API int serrate_threads_get(void);

/** Restarts the process's sequence of seeds, at `seed`. A call that draws random numbers, and is given no seed, takes
 *  the next one. Until this is called the sequence differs from run to run. A forked child gets one of its own. */
SERRATE_API void serrate_seed_set(uint64_t seed);

/** Calls `work(work_context, i)` once for each `i` below `count`, and returns when all have returned. Any threads and
 *  any order will do, since the calls never wait for each other. `count` is at most serrate_threads_get(). */
typedef void (*serrate_parallel_for_fn)(void *context, int count, void (*work)(void *work_context, int index),
                                        void *work_context);

/** Runs large calls through `parallel_for`, so that Serrate starts no threads; NULL restores its own.
 *  No call may be in progress. */
SERRATE_API void serrate_parallel_for_set(serrate_parallel_for_fn parallel_for, void *context);

/** Threads call these at once. */
typedef struct serrate_allocator {
    size_t struct_size;
    /** `size_bytes` is not zero, and `alignment` is a power of two up to 64. Returns NULL if there is no memory. */
    void *(*allocate)(void *context, size_t size_bytes, size_t alignment);
    void (*release)(void *context, void *block);
    void *context;
} serrate_allocator;

/** Takes all memory for tensors and calls from `allocator`, which is copied; NULL restores the C library's. Serrate
 *  then keeps no pool of its own. No call may be in progress. While a tensor, a kernel, a text or anything else
 *  from the present allocator is alive, it fails with SERRATE_BAD_CALL and changes nothing. */
SERRATE_API serrate_status serrate_allocator_set(const serrate_allocator *allocator, serrate_error *err);

#ifdef __cplusplus
}
#endif
#endif
