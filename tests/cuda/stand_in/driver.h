/* What the parts of the stand-in share. It is compiled against NVIDIA's cuda.h, and knows nothing of Serrate's own
 * declarations. One lock covers it all. */
#ifndef SERRATE_TESTS_CUDA_STAND_IN_DRIVER_H
#define SERRATE_TESTS_CUDA_STAND_IN_DRIVER_H

#include "tests/cuda/ptx/ptx.h"
#include "tests/cuda/stand_in/stand_in.h"

#pragma GCC visibility push(default)
#include "tests/cuda/stand_in/cuda_12.h"
#pragma GCC visibility pop

enum { MAX_DEVICES = 2, MAX_STREAMS = 64 };

/* ---- Calls ---- */

typedef enum call_needs {
    NEEDS_NOTHING = 0,
    NEEDS_INIT = 1,
    NEEDS_CONTEXT = 3,
    ALWAYS_ACTS = 4, /* even when told to fail */
} call_needs;

/* Gives CUDA_SUCCESS if the call is to go ahead. call_end() follows either way. */
CUresult call_begin(const char *name, call_needs needs);
CUresult call_end(CUresult result);

/* The whole of an exported function, which evaluates `action` under the lock. */
#define CALL(needs, action) \
    CUresult begun = call_begin(__func__, needs); \
    return call_end(begun == CUDA_SUCCESS ? (CUresult)(action) : begun)

/* Both give `result`, and make the text what cuGetErrorString() says of it on this thread. */
CUresult call_misuse(CUresult result, const char *format, ...) __attribute__((format(printf, 2, 3)));
CUresult call_refuse(CUresult result, const char *text);

#define REQUIRE(condition, result, ...) \
    do { \
        if (!(condition)) \
            return call_misuse(result, __VA_ARGS__), (result); \
    } while (0)

#define CHECK(action) \
    do { \
        CUresult checked = (action); \
        if (checked != CUDA_SUCCESS) \
            return checked; \
    } while (0)

/* ---- Contexts ---- */

struct CUctx_st {
    int retain_count;
    int64_t allocated_bytes;
};

/* This thread's, or NULL. */
CUcontext context_current(void);
int context_device(CUcontext context);

/* ---- Streams ---- */

/* For each stream, how many of its operations are known to be complete. */
typedef struct progress {
    uint64_t done[MAX_STREAMS];
} progress;

/* A point in a stream's work. */
typedef struct operation {
    int stream;
    uint64_t number;
    const progress *after;
} operation;

/* Adds an operation to a stream of the current context. Its effects take place at once; only its order is recorded. */
CUresult stream_enqueue(CUstream handle, operation *out);

/* What the host has waited for. */
const progress *stream_host_progress(void);

bool progress_covers(const progress *later, const progress *earlier);

CUresult stream_find(CUstream handle, int *id);

/* ---- Graphs ---- */

/* The graph that the stream is being captured into, or NULL. */
CUgraph graph_capturing(int stream);

/* Adds a node that calls `replay` with a copy of `arguments`. */
CUresult graph_add(CUgraph graph, CUresult (*replay)(const void *arguments, CUstream stream), const void *arguments,
                   size_t size_bytes);

/* For a call that the driver forbids while any stream is captured, unless the thread's mode is relaxed. */
CUresult graph_check_unsafe_call(void);

bool graph_is_any_capturing(void);

/* ---- Memory ---- */

/* The current context's allocations, for a launch; and then a check that what it touched was ordered before it. */
ptx_region *const *memory_regions(size_t *count);
CUresult memory_note_launch(const operation *launch);

/* Completes the copies to and from the host that it has now waited for. */
CUresult memory_complete_transfers(void);

#endif
