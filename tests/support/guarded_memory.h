/* An allocator that catches generated code, which no sanitizer instruments, going past the end of a block. */
#ifndef SERRATE_TESTS_SUPPORT_GUARDED_MEMORY_H
#define SERRATE_TESTS_SUPPORT_GUARDED_MEMORY_H

#include "runtime/core/memory.h"

#include <stdbool.h>
#include <stdint.h>

/* Each block lies against an unmapped page, and its slack is checked when it is freed. */
extern const memory_allocator guarded_allocator;

/* A block whose start, instead of its end, lies against the page. Free it with `guarded_allocator`. */
void *guarded_allocate_at_start(size_t size_bytes);

int64_t guarded_live_blocks(void);

/* Refuses the allocation after the next `count`; a negative count refuses none. */
void guarded_refuse_after(int64_t count);
bool guarded_has_refused(void);

#endif
