/* The allocator, and the pool of large buffers. */
#include "runtime/core/memory.h"

#include "runtime/core/error.h"
#include "runtime/core/quota.h"
#include "runtime/core/util.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    VECTOR_ALIGNMENT = 64,
    HUGE_PAGE_BYTES = 2 << 20,
    SMALLEST_POOLED_BYTES = 64 << 10,
    /* The pool holds at most this share of the memory that we may use, and lets the system take back the largest. */
    POOL_SHARE = 8,
    SMALLEST_RECLAIMABLE_BYTES = 256 << 20,
    POOL_BUFFERS = 512, /* a training step frees all its gradients at once, and then wants them again */
    CACHE_LINE_BYTES = 64,
    ALIVE_COUNTERS = 31,
    REGION_BYTES = 1 << 20,
};

static void *system_allocate(size_t size_bytes, size_t alignment) {
    if (alignment <= _Alignof(max_align_t))
        return malloc(size_bytes);
    void *block = NULL;
    if (posix_memalign(&block, alignment, size_bytes) != 0)
        return NULL;
    if (alignment == HUGE_PAGE_BYTES)
        (void)madvise(block, size_bytes, MADV_HUGEPAGE);
    return block;
}

static const memory_allocator system_allocator = {system_allocate, free};
static const memory_allocator *current = &system_allocator;

static struct {
    pthread_mutex_t lock;
    memory_buffer buffers[POOL_BUFFERS]; /* oldest first */
    int count;
    size_t held_bytes;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock_pool(void) {
    pthread_mutex_lock(&pool.lock);
}

static void unlock_pool(void) {
    pthread_mutex_unlock(&pool.lock);
}

__attribute__((constructor)) static void hold_pool_across_fork(void) {
    pthread_atfork(lock_pool, unlock_pool, unlock_pool);
}

void memory_use(const memory_allocator *allocator) {
    memory_drain_pool();
    current = allocator ? allocator : &system_allocator;
}

static serrate_allocator callers;

static void *callers_allocate(size_t size_bytes, size_t alignment) {
    return callers.allocate(callers.context, size_bytes, alignment < VECTOR_ALIGNMENT ? alignment : VECTOR_ALIGNMENT);
}

static void callers_free(void *block) {
    callers.release(callers.context, block);
}

static const memory_allocator callers_allocator = {callers_allocate, callers_free, .forbids_pool = true};

/* The blocks from memory_allocate() that are alive; every buffer belongs to one. A block's address chooses its counter,
 * so threads, which allocators give regions of their own, seldom share a cache line. */
static struct {
    _Alignas(CACHE_LINE_BYTES) atomic_long count;
} alive[ALIVE_COUNTERS];

static void count_block(const void *block, long change) {
    atomic_fetch_add_explicit(&alive[((uintptr_t)block / REGION_BYTES) % ALIVE_COUNTERS].count, change,
                              memory_order_relaxed);
}

static bool is_any_alive(void) {
    long count = 0;
    for (int i = 0; i < ALIVE_COUNTERS; i++)
        count += atomic_load(&alive[i].count);
    return count > 0;
}

static bool is_in_use(const serrate_allocator *allocator) {
    if (!allocator)
        return current == &system_allocator;
    return current == &callers_allocator && callers.allocate == allocator->allocate &&
           callers.release == allocator->release && callers.context == allocator->context;
}

serrate_status serrate_allocator_set(const serrate_allocator *allocator, serrate_error *err) {
    if (allocator && (allocator->struct_size < sizeof *allocator || !allocator->allocate || !allocator->release))
        return error_set(err, SERRATE_BAD_CALL, "an allocator needs its struct_size and both functions");
    if (!is_in_use(allocator) && is_any_alive())
        return error_set(err, SERRATE_BAD_CALL,
                         "the allocator cannot change while memory from the present one is alive: first release every "
                         "tensor, kernel and text, and all that was exported");
    memory_use(allocator ? &callers_allocator : NULL);
    if (allocator)
        callers = *allocator;
    return SERRATE_OK;
}

void *memory_allocate(size_t size_bytes) {
    void *block = current->allocate(size_bytes ? size_bytes : 1, _Alignof(max_align_t));
    if (!block)
        return NULL;
    count_block(block, 1);
    return memset(block, 0, size_bytes);
}

void memory_free(void *block) {
    if (!block)
        return;
    count_block(block, -1);
    current->free(block);
}

static memory_buffer remove_from_pool(int index) {
    memory_buffer buffer = pool.buffers[index];
    pool.count--;
    pool.held_bytes -= buffer.capacity_bytes;
    memmove(&pool.buffers[index], &pool.buffers[index + 1], (size_t)(pool.count - index) * sizeof buffer);
    return buffer;
}

static bool suits(size_t capacity_bytes, size_t size_bytes) {
    return capacity_bytes >= size_bytes && capacity_bytes - size_bytes <= size_bytes / 4;
}

/* The newest buffer that suits: it is the likeliest to be in cache. If there is none, the buffer to be made replaces
 * one whose size it suits too, so that sizes that creep up leave no trail. */
static memory_buffer reuse(size_t size_bytes) {
    memory_buffer buffer = {0};
    lock_pool();
    int outgrown = -1;
    for (int i = pool.count - 1; i >= 0 && !buffer.data; i--) {
        if (suits(pool.buffers[i].capacity_bytes, size_bytes))
            buffer = remove_from_pool(i);
        else if (suits(size_bytes, pool.buffers[i].capacity_bytes))
            outgrown = i;
    }
    if (!buffer.data && outgrown >= 0)
        current->free(remove_from_pool(outgrown).data);
    unlock_pool();
    return buffer;
}

memory_buffer memory_take_buffer(size_t size_bytes) {
    if (size_bytes >= PTRDIFF_MAX)
        return (memory_buffer){0};
    if (size_bytes < SMALLEST_POOLED_BYTES) {
        /* An aligned allocation costs as much as a whole call on a tiny tensor. */
        size_t alignment = size_bytes <= 512 ? _Alignof(max_align_t) : VECTOR_ALIGNMENT;
        return (memory_buffer){current->allocate(size_bytes ? size_bytes : 1, alignment), size_bytes};
    }
    memory_buffer buffer = reuse(size_bytes);
    if (buffer.data)
        return buffer;
    /* The spare room lets lengths become offsets in place. */
    size_bytes += VECTOR_ALIGNMENT;
    size_t alignment = size_bytes >= 2 * (size_t)HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : VECTOR_ALIGNMENT;
    void *data = current->allocate(size_bytes, alignment);
    if (!data && memory_drain_pool())
        data = current->allocate(size_bytes, alignment);
    return (memory_buffer){data, size_bytes};
}

static size_t pool_limit_bytes(void) {
    static atomic_size_t limit;
    if (atomic_load(&limit) == 0) {
        int64_t usable_bytes =
            min_i64((int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), quota_memory_bytes(""));
        atomic_store(&limit, saturating_size(usable_bytes) / POOL_SHARE);
    }
    return atomic_load(&limit);
}

void memory_return_buffer(memory_buffer buffer) {
    bool suits_pool = buffer.capacity_bytes >= SMALLEST_POOLED_BYTES && buffer.capacity_bytes <= pool_limit_bytes();
    if (!buffer.data)
        return;
    if (!suits_pool || current->forbids_pool) {
        current->free(buffer.data);
        return;
    }
    if (buffer.capacity_bytes >= SMALLEST_RECLAIMABLE_BYTES)
        (void)madvise(buffer.data, buffer.capacity_bytes / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, MADV_FREE);
    lock_pool();
    while (pool.count == POOL_BUFFERS || pool.held_bytes + buffer.capacity_bytes > pool_limit_bytes())
        current->free(remove_from_pool(0).data);
    pool.buffers[pool.count++] = buffer;
    pool.held_bytes += buffer.capacity_bytes;
    unlock_pool();
}

bool memory_drain_pool(void) {
    lock_pool();
    bool held_any = pool.count > 0;
    while (pool.count > 0)
        current->free(remove_from_pool(0).data);
    unlock_pool();
    return held_any;
}
