/* A mapping is a page that describes it, an unmapped page, the pages of the block, and another unmapped page.
 * Mapping is slow, so small ones are used again. In between they are filled with slack, which is checked too. */
#include "tests/support/guarded_memory.h"

#include "tests/support/testing.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SLACK_BYTE = 0xA5, MOST_ALIGNMENT = 64, MOST_SPARE_PAGES = 8, MOST_SPARES = 512 };

#define FREED SIZE_MAX /* as a size */

typedef struct description {
    size_t size_bytes, usable_bytes;
    struct description *next_spare;
} description;

typedef struct spare_list {
    description *first;
    int count;
} spare_list;

static _Thread_local spare_list spares[MOST_SPARE_PAGES + 1]; /* by their number of usable pages */
static atomic_int_least64_t live_blocks;
static atomic_int_least64_t allowed = -1;
static atomic_bool has_refused;

static size_t page_bytes(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

static unsigned char *usable_start(description *about) {
    return (unsigned char *)about + (2 * page_bytes());
}

static void check_slack(const unsigned char *slack, size_t size_bytes, const char *when) {
    if (size_bytes == 0 || (*slack == SLACK_BYTE && memcmp(slack, slack + 1, size_bytes - 1) == 0))
        return;
    fprintf(stderr, "a block was written %s\n", when);
    abort();
}

/* Its usable pages hold slack. */
static description *take_mapping(size_t page_count) {
    size_t page = page_bytes();
    size_t usable = page_count * page;
    if (page_count <= MOST_SPARE_PAGES && spares[page_count].first) {
        description *about = spares[page_count].first;
        spares[page_count] = (spare_list){about->next_spare, spares[page_count].count - 1};
        check_slack(usable_start(about), usable, "after it was freed");
        return about;
    }
    description *about = mmap(NULL, usable + (3 * page), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (about == MAP_FAILED)
        return NULL;
    if (mprotect(about, page, PROT_READ | PROT_WRITE) != 0 ||
        mprotect(usable_start(about), usable, PROT_READ | PROT_WRITE) != 0)
        abort();
    about->usable_bytes = usable;
    memset(usable_start(about), SLACK_BYTE, usable);
    return about;
}

static void return_mapping(description *about) {
    size_t page_count = about->usable_bytes / page_bytes();
    if (page_count > MOST_SPARE_PAGES || spares[page_count].count == MOST_SPARES) {
        munmap(about, about->usable_bytes + (3 * page_bytes()));
        return;
    }
    memset(usable_start(about), SLACK_BYTE, about->usable_bytes);
    about->next_spare = spares[page_count].first;
    spares[page_count] = (spare_list){about, spares[page_count].count + 1};
}

/* An alignment of zero puts the block at the start. */
static void *map_block(size_t size_bytes, size_t alignment) {
    description *about = size_bytes >> 32 ? NULL : take_mapping(size_bytes ? ((size_bytes - 1) / page_bytes()) + 1 : 1);
    if (!about)
        return NULL;
    about->size_bytes = size_bytes;
    atomic_fetch_add(&live_blocks, 1);
    size_t before = alignment && size_bytes ? (about->usable_bytes - size_bytes) / alignment * alignment : 0;
    return usable_start(about) + before;
}

static void *allocate(size_t size_bytes, size_t alignment) {
    if (atomic_load(&allowed) >= 0 && atomic_fetch_sub(&allowed, 1) == 0) {
        atomic_store(&has_refused, true);
        return NULL;
    }
    return map_block(size_bytes, alignment < MOST_ALIGNMENT ? alignment : MOST_ALIGNMENT);
}

static void release(void *block) {
    size_t before = (uintptr_t)block % page_bytes();
    unsigned char *start = (unsigned char *)block - before;
    description *about = (description *)(start - (2 * page_bytes()));
    if (about->size_bytes == FREED) {
        fputs("a block was freed twice\n", stderr);
        abort();
    }
    size_t end = before + about->size_bytes;
    check_slack(start, before, "before its start");
    check_slack(start + end, about->usable_bytes - end, "past its end");
    about->size_bytes = FREED;
    return_mapping(about);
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
