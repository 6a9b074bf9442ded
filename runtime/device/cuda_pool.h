/* A CUDA device's memory, reused because allocating is slow and freeing waits for the whole device.
 *
 * A block is reused only on the stream that it was taken for, where new work comes after the old. Streams are known by
 * their ids, and none is touched when a block comes back: its owner may have destroyed it by then. */
#ifndef SERRATE_RUNTIME_DEVICE_CUDA_POOL_H
#define SERRATE_RUNTIME_DEVICE_CUDA_POOL_H

#include "runtime/device/cuda_api.h"

enum { CUDA_POOL_ALLOCATIONS = 256 };

typedef struct cuda_allocation cuda_allocation;

/* Starts as zeros, but for the first three fields. */
typedef struct cuda_pool {
    const cuda_api *api;
    cuda_context context;
    size_t limit_bytes;                           /* on what lies idle */
    void *taken;                                  /* a tsearch() tree of blocks, by address */
    cuda_allocation *idle[CUDA_POOL_ALLOCATIONS]; /* oldest first */
    int idle_count;
    size_t idle_bytes;
} cuda_pool;

/* The pool's context must be current. All idle blocks are freed before this fails for want of memory. */
cuda_result cuda_pool_take(cuda_pool *pool, cuda_stream stream, size_t size_bytes, cuda_address *out);

/* From any thread, with any context current. */
void cuda_pool_return(cuda_pool *pool, cuda_address address);

#endif
