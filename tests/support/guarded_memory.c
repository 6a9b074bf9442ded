/* A mapping is a page that describes it, an unmapped page, the pages of the block, and another unmapped page. */
#include "tests/support/guarded_memory.h"

#include "tests/support/testing.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SLACK_BYTE = 0xA5, MOST_ALIGNMENT = 64 };

typedef struct description {
    size_t size_bytes, usable_bytes;
} description;

static atomic_int_least64_t live_blocks;
static atomic_int_least64_t allowed = -1;
static atomic_bool has_refused;

static size_t page_bytes(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* An alignment of zero puts the block at the start. */
static void *map_block(size_t size_bytes, size_t alignment) {
    size_t page = page_bytes();
    size_t usable = size_bytes ? (size_bytes + page - 1) / page * page : page;
    char *mapping =
        size_bytes >> 32 ? MAP_FAILED : mmap(NULL, usable + (3 * page), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    char *start = mapping + (2 * page);
    if (mprotect(mapping, page, PROT_READ | PROT_WRITE) != 0 || mprotect(start, usable, PROT_READ | PROT_WRITE) != 0)
        abort();
    memcpy(mapping, &(description){size_bytes, usable}, sizeof(description));
    memset(start, SLACK_BYTE, usable);
    atomic_fetch_add(&live_blocks, 1);
    return alignment && size_bytes ? start + ((usable - size_bytes) / alignment * alignment) : start;
}

static void *allocate(size_t size_bytes, size_t alignment) {
    if (atomic_load(&allowed) >= 0 && atomic_fetch_sub(&allowed, 1) == 0) {
        atomic_store(&has_refused, true);
        return NULL;
    }
    return map_block(size_bytes, alignment < MOST_ALIGNMENT ? alignment : MOST_ALIGNMENT);
}

static void release(void *block) {
    size_t page = page_bytes();
    size_t before = (uintptr_t)block % page;
    unsigned char *start = (unsigned char *)block - before;
    description about;
    memcpy(&about, start - (2 * page), sizeof about);
    for (size_t at = 0; at < about.usable_bytes; at++) {
        at += at == before ? about.size_bytes : 0;
        if (at < about.usable_bytes && start[at] != SLACK_BYTE) {
            fprintf(stderr, "a block of %zu bytes was written at byte %td\n", about.size_bytes,
                    (ptrdiff_t)(at - before));
            abort();
        }
    }
    munmap(start - (2 * page), about.usable_bytes + (3 * page));
    atomic_fetch_sub(&live_blocks, 1);
}

const memory_allocator guarded_allocator = {allocate, release};

struct guarded_blocks {
    int count;
    void *each[SERRATE_MAX_RANK + 1];
};

guarded_blocks *guarded_blocks_create(void) {
    guarded_blocks *blocks = calloc(1, sizeof *blocks);
    assert_non_null(blocks);
    return blocks;
}

void guarded_blocks_free(void *blocks) {
    guarded_blocks *held = blocks;
    for (int i = 0; i < held->count; i++)
        release(held->each[i]);
    free(held);
}

void *guarded_blocks_add(guarded_blocks *blocks, int64_t count, size_t element_bytes, bool guards_start) {
    void *block = map_block((size_t)count * element_bytes, guards_start ? 0 : element_bytes);
    assert_true(block && blocks->count < (int)COUNT_OF(blocks->each));
    return blocks->each[blocks->count++] = block;
}

int64_t guarded_live_blocks(void) {
    return atomic_load(&live_blocks);
}

void guarded_refuse_after(int64_t count) {
    atomic_store(&has_refused, false);
    atomic_store(&allowed, count);
}

bool guarded_has_refused(void) {
    return atomic_load(&has_refused);
}
