/* The pool of CUDA memory. Its records come from the C library, as they last longer than any memory_allocator. */
#include "runtime/device/cuda_pool.h"

#include <assert.h>
#include <pthread.h>
#include <search.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* A block serves sizes that leave no more than this share of it unused, or this many bytes. */
enum { SLACK_SHARE = 4, SLACK_BYTES = 256 };

struct cuda_allocation {
    cuda_address address;
    size_t capacity_bytes;
    unsigned long long stream_id;
    cuda_allocation *next; /* among those that are to be freed */
};

/* For all pools. It is never held across a call to the driver. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_pools(void) {
    pthread_mutex_lock(&lock);
}

static void unlock_pools(void) {
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void hold_pools_across_fork(void) {
    pthread_atfork(lock_pools, unlock_pools, unlock_pools);
}

static int by_address(const void *a, const void *b) {
    const cuda_allocation *left = a, *right = b;
    return (left->address > right->address) - (left->address < right->address);
}

static cuda_allocation *remove_idle(cuda_pool *pool, int at) {
    cuda_allocation *block = pool->idle[at];
    pool->idle_count--;
    pool->idle_bytes -= block->capacity_bytes;
    memmove(&pool->idle[at], &pool->idle[at + 1], (size_t)(pool->idle_count - at) * sizeof block);
    return block;
}

/* Takes out the oldest idle blocks until the rest are within both bounds, and lists them. */
static cuda_allocation *evict(cuda_pool *pool, int most_blocks, size_t most_bytes) {
    cuda_allocation *evicted = NULL;
    while (pool->idle_count > most_blocks || pool->idle_bytes > most_bytes) {
        cuda_allocation *block = remove_idle(pool, 0);
        block->next = evicted;
        evicted = block;
    }
    return evicted;
}

/* The driver refuses these calls only once the context has failed, and then its memory is gone anyway. */
static void free_blocks(const cuda_pool *pool, cuda_allocation *blocks) {
    bool is_current = pool->api->push_context(pool->context) == CUDA_OK;
    if (is_current)
        (void)pool->api->wait_for_context();
    for (cuda_allocation *next; blocks; blocks = next) {
        next = blocks->next;
        if (is_current)
            (void)pool->api->free_memory(blocks->address);
        free(blocks);
    }
    cuda_context popped;
    if (is_current)
        (void)pool->api->pop_context(&popped);
}

static bool serves(const cuda_allocation *block, unsigned long long stream_id, size_t size_bytes) {
    return block->stream_id == stream_id && block->capacity_bytes >= size_bytes &&
           block->capacity_bytes - size_bytes <= block->capacity_bytes / SLACK_SHARE + SLACK_BYTES;
}

/* The smallest that serves, and of those the newest, which is the likeliest to be in the device's cache. */
static cuda_allocation *take_idle(cuda_pool *pool, unsigned long long stream_id, size_t size_bytes) {
    lock_pools();
    int best = -1;
    for (int i = 0; i < pool->idle_count; i++)
        if (serves(pool->idle[i], stream_id, size_bytes) &&
            (best < 0 || pool->idle[i]->capacity_bytes <= pool->idle[best]->capacity_bytes))
            best = i;
    cuda_allocation *block = best < 0 ? NULL : remove_idle(pool, best);
    unlock_pools();
    return block;
}

static cuda_result allocate(cuda_pool *pool, size_t size_bytes, cuda_address *out) {
    cuda_result result = pool->api->allocate(out, size_bytes);
    if (result != CUDA_NO_MEMORY)
        return result;
    lock_pools();
    cuda_allocation *evicted = evict(pool, 0, 0);
    unlock_pools();
    if (!evicted)
        return result;
    free_blocks(pool, evicted);
    return pool->api->allocate(out, size_bytes);
}

cuda_result cuda_pool_take(cuda_pool *pool, cuda_stream stream, size_t size_bytes, cuda_address *out) {
    unsigned long long stream_id;
    cuda_result result = pool->api->stream_id(stream, &stream_id);
    if (result != CUDA_OK)
        return result;
    cuda_allocation *block = take_idle(pool, stream_id, size_bytes);
    if (!block) {
        if (!(block = malloc(sizeof *block)))
            return CUDA_NO_MEMORY;
        *block = (cuda_allocation){.capacity_bytes = size_bytes, .stream_id = stream_id};
        if ((result = allocate(pool, size_bytes, &block->address)) != CUDA_OK) {
            free(block);
            return result;
        }
    }
    lock_pools();
    bool is_listed = tsearch(block, &pool->taken, by_address) != NULL;
    unlock_pools();
    if (!is_listed) {
        free_blocks(pool, block);
        return CUDA_NO_MEMORY;
    }
    *out = block->address; /* NOLINT(clang-analyzer-unix.Malloc): the tree holds it */
    return CUDA_OK;
}

void cuda_pool_return(cuda_pool *pool, cuda_address address) {
    lock_pools();
    cuda_allocation **found = tfind(&(cuda_allocation){.address = address}, &pool->taken, by_address);
    assert(found);
    cuda_allocation *block = *found, *evicted = block;
    tdelete(block, &pool->taken, by_address);
    if (block->capacity_bytes <= pool->limit_bytes) {
        /* Half at a time, so that dropping many small tensors seldom waits for the device. */
        int most_blocks = pool->idle_count == CUDA_POOL_ALLOCATIONS ? CUDA_POOL_ALLOCATIONS / 2 : CUDA_POOL_ALLOCATIONS;
        evicted = evict(pool, most_blocks, pool->limit_bytes - block->capacity_bytes);
        pool->idle[pool->idle_count++] = block;
        pool->idle_bytes += block->capacity_bytes;
    }
    unlock_pools();
    if (evicted)
        free_blocks(pool, evicted);
}
