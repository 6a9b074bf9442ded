/* Where all of Serrate's own memory comes from. */
#ifndef SERRATE_RUNTIME_CORE_MEMORY_H
#define SERRATE_RUNTIME_CORE_MEMORY_H

#include <serrate/runtime.h>

typedef struct memory_allocator {
    void *(*allocate)(size_t size_bytes, size_t alignment);
    void (*free)(void *block);
    bool forbids_pool; /* every buffer goes back to it at once */
} memory_allocator;

/* Replaces the allocator; NULL restores the C library's. Only while nothing from the old one is alive. */
void memory_use(const memory_allocator *allocator);

/* Zeroed memory, or NULL. */
void *memory_allocate(size_t size_bytes);

/* Accepts NULL. */
void memory_free(void *block);

/* A buffer for values: aligned for any vector, not zeroed. Large ones are reused through a bounded pool, because
 * touching fresh pages costs more than most kernels. */
typedef struct memory_buffer {
    void *data; /* NULL if there was no memory */
    size_t capacity_bytes;
} memory_buffer;

memory_buffer memory_take_buffer(size_t size_bytes);
void memory_return_buffer(memory_buffer buffer);

/* Only in a freestanding runtime: if memory has just been refused, appends how much there is and how much it takes. */
void memory_explain_refusal(serrate_error *err);

/* Frees what the pool holds. False if that was nothing. */
bool memory_drain_pool(void);

#endif
