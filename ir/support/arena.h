/* Arenas own everything that the compiler builds, so a failure can simply leave.
 *
 * Code that runs under arena_try() neither checks allocations nor passes statuses up: arena_fail() jumps back to the
 * innermost arena_try(), which returns the status. Such code must hold nothing but arena memory, and a call into
 * someone else's code (a trace callback, LLVM) must never be jumped over. */
#ifndef SERRATE_IR_SUPPORT_ARENA_H
#define SERRATE_IR_SUPPORT_ARENA_H

#include "runtime/core/error.h"

/* Zero it to start. */
typedef struct arena {
    struct arena_page *pages;
    char *next, *end;
    struct arena_escape *escape;
} arena;

/* Frees all of it, and leaves it ready for use. */
void arena_clear(arena *arena);

/* Runs `body(context)`. Calls may nest. */
serrate_status arena_try(arena *arena, void (*body)(void *context), void *context, serrate_error *err);

/* Has `arena` fail to the arena_try() that `other` is in. It is not to be used after that one returns. */
void arena_share_escape(arena *arena, const struct arena *other);

_Noreturn void arena_fail(arena *arena, serrate_status status, const char *format, ...) PRINTF_LIKE(3, 4);

/* Leaves with an error that something else reported. */
_Noreturn void arena_raise(arena *arena, const serrate_error *error);

/* Zeroed memory. */
__attribute__((returns_nonnull)) void *arena_allocate(arena *arena, size_t size_bytes);
__attribute__((returns_nonnull)) void *arena_copy(arena *arena, const void *source, size_t size_bytes);
char *arena_format(arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

#define ARENA_NEW(arena, type, count) ((type *)arena_allocate(arena, sizeof(type) * (size_t)(count)))

/* A growing array. Zero it to start. Pushing may move the items. */
#define LIST(type) \
    struct { \
        type *items; \
        int count; \
    }

#define LIST_PUSH(arena, list, ...) \
    do { \
        __typeof__(*(list).items) pushed = __VA_ARGS__; \
        (list).items = (__typeof__((list).items))arena_grow(arena, (void *)(list).items, (list).count, sizeof pushed); \
        (list).items[(list).count++] = pushed; \
    } while (0)

/* Room for one more item than `count`. */
__attribute__((returns_nonnull)) void *arena_grow(arena *arena, void *items, int count, size_t item_bytes);

/* Text being put together. Set `arena` and zero the rest to start. */
typedef struct text {
    arena *arena;
    char *chars; /* NULL while empty */
    size_t length, capacity;
} text;

void text_append(text *text, const char *format, ...) PRINTF_LIKE(2, 3);

/* A copy that outlives the arena, for memory_free(). */
serrate_status text_export(const text *text, char **out, serrate_error *err);

/* Finds things by a key of plain bytes, padding included. Zero it to start. */
typedef struct arena_map {
    struct arena_map_entry *entries;
    size_t capacity, count;
} arena_map;

/* The key's slot, which holds NULL if the key is new. The slot may move at the next look-up. */
void **arena_map_slot(arena *arena, arena_map *map, const void *key, size_t key_bytes);

/* What the key's slot holds, without adding one. */
void *arena_map_find(const arena_map *map, const void *key, size_t key_bytes);

#endif
