/* An allocator that catches generated code, which no sanitizer instruments, going past the end of a block. */
#ifndef SERRATE_TESTS_SUPPORT_GUARDED_MEMORY_H
#define SERRATE_TESTS_SUPPORT_GUARDED_MEMORY_H

#include "runtime/core/memory.h"

#include <stdbool.h>
#include <stdint.h>

/* Each block lies against an unmapped page, and its slack is checked when it is freed. */
extern const memory_allocator guarded_allocator;

/* The blocks of one tensor, which guarded_blocks_free() frees together as its release function. */
typedef struct guarded_blocks guarded_blocks;
guarded_blocks *guarded_blocks_create(void);
void guarded_blocks_free(void *blocks);

/* If `guards_start`, the block's start lies against the page, instead of its end. */
void *guarded_blocks_add(guarded_blocks *blocks, int64_t count, size_t element_bytes, bool guards_start);

int64_t guarded_live_blocks(void);

/* Refuses the allocation after the next `count`; a negative count refuses none. */
void guarded_refuse_after(int64_t count);
bool guarded_has_refused(void);

#endif
