/* The pool of CUDA memory. Its records come from the C library, as they last longer than any memory_allocator. */
#include "runtime/device/cuda_pool.h"

#include "runtime/device/cuda_marks.h"

#include <assert.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>

/* A block serves sizes that leave no more than this share of it unused, or this many bytes. */
enum { SLACK_SHARE = 4, SLACK_BYTES = 256 };

/* A block of memory, or a retired module. */
struct cuda_allocation {
    cuda_allocation *next;
    cuda_address address;
    size_t capacity_bytes;
    unsigned long long stream_id;
    cuda_capture capture;
    cuda_mark *other_uses;
    cuda_module module;
};

/* For all pools. It is never held across a call to the driver. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* An address is equal to the block that it lies in. */
static int by_address(const void *a, const void *b) {
    const cuda_allocation *left = a, *right = b;
    return (left->address >= right->address + right->capacity_bytes) -
           (left->address + left->capacity_bytes <= right->address);
}

static void push(cuda_allocation **list, cuda_allocation *block) {
    block->next = *list;
    *list = block;
}

static cuda_allocation *unlink_at(cuda_allocation **link) {
    cuda_allocation *block = *link;
    *link = block->next;
    return block;
}

static bool is_held_by_graph(const cuda_allocation *block) {
    return block->capture != CUDA_NO_CAPTURE && cuda_capture_is_alive(block->capture);
}

static bool has_too_much(const cuda_pool *pool) {
    int count = 0;
    size_t size_bytes = 0;
    for (const cuda_allocation *block = pool->idle; block; block = block->next) {
        bool counts = !is_held_by_graph(block);
        count += counts;
        size_bytes += counts ? block->capacity_bytes : 0;
    }
    return count > CUDA_POOL_ALLOCATIONS || size_bytes > pool->limit_bytes;
}

/* Lists all that can be freed, but for the newest blocks within both bounds. */
static cuda_allocation *evict(cuda_pool *pool, int kept_blocks, size_t kept_bytes) {
    cuda_allocation *evicted = NULL;
    /* Which modules a graph launches is not known. */
    for (; pool->retired && !cuda_any_capture_is_alive(); pool->retired_count--)
        push(&evicted, unlink_at(&pool->retired));
    for (cuda_allocation **link = &pool->idle, *block; (block = *link);) {
        bool is_kept = block->capture == CUDA_NO_CAPTURE && kept_blocks > 0 && block->capacity_bytes <= kept_bytes;
        kept_blocks -= is_kept;
        kept_bytes -= is_kept ? block->capacity_bytes : 0;
        if (is_kept || is_held_by_graph(block))
            link = &block->next;
        else
            push(&evicted, unlink_at(link));
    }
    return evicted;
}

/* The driver refuses these calls only once the context has failed, and then its memory is gone anyway. */
static cuda_result free_all(const cuda_api *api, cuda_allocation *list) {
    cuda_result result = list ? api->wait_for_context() : CUDA_OK;
    while (list) {
        cuda_allocation *block = unlink_at(&list);
        cuda_marks_forget_passed(api, &block->other_uses, true);
        (void)(block->module ? api->unload_module(block->module) : api->free_memory(block->address));
        free(block);
    }
    return result;
}

cuda_result cuda_pool_trim(cuda_pool *pool) {
    pthread_mutex_lock(&lock);
    cuda_allocation *evicted = evict(pool, 0, 0);
    pthread_mutex_unlock(&lock);
    return free_all(pool->api, evicted);
}

/* Down to half of what is allowed, so that the next wait is far off. */
static cuda_result shed_excess(cuda_pool *pool, bool is_growing) {
    pthread_mutex_lock(&lock);
    bool has_excess = (pool->retired_count >= CUDA_POOL_MODULES && !cuda_any_capture_is_alive()) ||
                      (is_growing && has_too_much(pool));
    cuda_allocation *evicted = has_excess ? evict(pool, CUDA_POOL_ALLOCATIONS / 2, pool->limit_bytes / 2) : NULL;
    pthread_mutex_unlock(&lock);
    return free_all(pool->api, evicted);
}

static bool serves(const cuda_allocation *block, const cuda_allocation *wanted) {
    return block->stream_id == wanted->stream_id && block->capture == wanted->capture &&
           block->capacity_bytes >= wanted->capacity_bytes &&
           block->capacity_bytes - wanted->capacity_bytes <= block->capacity_bytes / SLACK_SHARE + SLACK_BYTES;
}

/* The smallest that serves, and of those the newest, which is the likeliest to be in the device's cache. */
static cuda_allocation *take_idle(cuda_pool *pool, const cuda_allocation *wanted) {
    pthread_mutex_lock(&lock);
    cuda_allocation **best = NULL;
    for (cuda_allocation **link = &pool->idle; *link; link = &(*link)->next) {
        if (serves(*link, wanted) && (!best || (*link)->capacity_bytes < (*best)->capacity_bytes))
            best = link;
        if (best && (*best)->capacity_bytes == wanted->capacity_bytes)
            break;
    }
    cuda_allocation *block = best ? unlink_at(best) : NULL;
    pthread_mutex_unlock(&lock);
    return block;
}

static cuda_result allocate(cuda_pool *pool, const cuda_allocation *wanted, cuda_allocation **out) {
    cuda_allocation *block = malloc(sizeof *block);
    if (!block)
        return CUDA_NO_MEMORY;
    *block = *wanted;
    const cuda_api *api = pool->api;
    unsigned mode = cuda_relax_capture(api);
    cuda_result result = api->allocate(&block->address, block->capacity_bytes);
    if (result == CUDA_NO_MEMORY && block->capture == CUDA_NO_CAPTURE && (result = cuda_pool_trim(pool)) == CUDA_OK)
        result = api->allocate(&block->address, block->capacity_bytes);
    cuda_restore_capture(api, mode);
    if (result == CUDA_OK)
        *out = block;
    else
        free(block);
    return result;
}

cuda_result cuda_pool_take(cuda_pool *pool, const cuda_queue *queue, size_t size_bytes, cuda_address *out) {
    cuda_allocation wanted = {.capacity_bytes = size_bytes, .stream_id = queue->id, .capture = queue->capture};
    cuda_result result = CUDA_OK;
    cuda_allocation *block = take_idle(pool, &wanted);
    if (wanted.capture == CUDA_NO_CAPTURE)
        result = shed_excess(pool, !block);
    if (!block && (result != CUDA_OK || (result = allocate(pool, &wanted, &block)) != CUDA_OK))
        return result;
    if (result == CUDA_OK)
        result = cuda_marks_follow(pool->api, queue->stream, &block->other_uses);
    pthread_mutex_lock(&lock);
    if (result == CUDA_OK && !tsearch(block, &pool->taken, by_address))
        result = CUDA_NO_MEMORY;
    if (result != CUDA_OK)
        push(&pool->idle, block);
    *out = block->address; /* NOLINT(clang-analyzer-unix.Malloc): the tree holds it */
    pthread_mutex_unlock(&lock);
    return result;
}

static cuda_allocation *find_taken(const cuda_pool *pool, cuda_address address) {
    cuda_allocation **found = tfind(&(cuda_allocation){NULL, address, 1}, &pool->taken, by_address);
    return found ? *found : NULL;
}

cuda_result cuda_pool_note_use(cuda_pool *pool, const cuda_queue *queue, cuda_address address) {
    pthread_mutex_lock(&lock);
    cuda_allocation *block = find_taken(pool, address);
    pthread_mutex_unlock(&lock);
    /* A graph's blocks are not used again but by that graph. */
    bool is_stranger = block && block->capture == CUDA_NO_CAPTURE && block->stream_id != queue->id;
    return is_stranger ? cuda_marks_add(pool->api, queue, &block->other_uses) : CUDA_OK;
}

void cuda_pool_return(cuda_pool *pool, cuda_address address) {
    pthread_mutex_lock(&lock);
    cuda_allocation *block = find_taken(pool, address);
    assert(block);
    tdelete(block, &pool->taken, by_address);
    push(&pool->idle, block);
    pthread_mutex_unlock(&lock);
}

void cuda_pool_retire(cuda_pool *pool, cuda_module module) {
    cuda_allocation *record = malloc(sizeof *record);
    if (!record)
        return; /* it stays loaded */
    *record = (cuda_allocation){.module = module};
    pthread_mutex_lock(&lock);
    push(&pool->retired, record);
    pool->retired_count++;
    pthread_mutex_unlock(&lock);
}
