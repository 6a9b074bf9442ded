/* A CUDA device's memory, reused because allocating is slow and freeing waits for the whole device.
 *
 * A block is reused only on the stream that it was taken for, where new work comes after the old. If other streams
 * used it too, its own first waits for them.
 *
 * Giving something back never calls the driver: a destructor can run at any time, such as in the middle of another
 * library's graph capture, which a wait would break. What is too much is freed by a later cuda_pool_take(). */
#ifndef SERRATE_RUNTIME_DEVICE_CUDA_POOL_H
#define SERRATE_RUNTIME_DEVICE_CUDA_POOL_H

#include "runtime/device/cuda_capture.h"

enum { CUDA_POOL_ALLOCATIONS = 256, CUDA_POOL_MODULES = 32 };

typedef struct cuda_allocation cuda_allocation;

/* Starts as zeros, but for the first two fields. */
typedef struct cuda_pool {
    const cuda_api *api;
    size_t limit_bytes;       /* on what lies idle when more is allocated */
    void *taken;              /* a tsearch() tree of blocks, by address */
    cuda_allocation *idle;    /* newest first */
    cuda_allocation *retired; /* modules */
    int retired_count;
} cuda_pool;

/* The pool's context must be current. All idle blocks are freed before this fails for want of memory. */
cuda_result cuda_pool_take(cuda_pool *pool, const cuda_queue *queue, size_t size_bytes, cuda_address *out);

/* Notes that what is now on `queue` uses the memory at `address`, which may be anywhere in a block, or in none. */
cuda_result cuda_pool_note_use(cuda_pool *pool, const cuda_queue *queue, cuda_address address);

/* Frees all that lies idle, but for what a graph still uses. The pool's context must be current. */
cuda_result cuda_pool_trim(cuda_pool *pool);

/* These two work from any thread, with any context current. */
void cuda_pool_return(cuda_pool *pool, cuda_address address);
void cuda_pool_retire(cuda_pool *pool, cuda_module module);

#endif
