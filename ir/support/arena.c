/* Arenas, and the lists, text and maps that live in them. */
#include "ir/support/arena.h"

#include "runtime/core/float_modes.h"
#include "runtime/core/format.h"
#include "runtime/core/memory.h"
#include "runtime/core/stop.h"

#include <assert.h>
#include <setjmp.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
enum { PAGE_BYTES = 0 }; /* each allocation is a page of its own, whose ends ASan watches */
#else
enum { PAGE_BYTES = 32 << 10 };
#endif

enum { ALIGNMENT = _Alignof(max_align_t), FIRST_LIST_CAPACITY = 4 };

struct arena_page {
    struct arena_page *previous;
    max_align_t start[];
};

struct arena_escape {
    jmp_buf target;
    serrate_error *err;
    volatile serrate_status status;
};

struct arena_map_entry {
    uint64_t hash;
    const void *key; /* NULL in a free entry */
    size_t key_bytes;
    void *value;
};

void arena_clear(arena *arena) {
    while (arena->pages) {
        struct arena_page *page = arena->pages;
        arena->pages = page->previous;
        memory_free(page);
    }
    arena->next = arena->end = NULL;
}

serrate_status arena_try(arena *arena, void (*body)(void *context), void *context, serrate_error *err) {
    struct arena_escape *outer = arena->escape;
    struct arena_escape escape = {.err = err, .status = SERRATE_OK};
    arena->escape = &escape;
    float_modes hosts;
    float_modes_enter(&hosts, FLOAT_EXACT_SUBNORMALS);
    if (setjmp(escape.target) == 0)
        body(context);
    float_modes_leave(&hosts);
    arena->escape = outer;
    return escape.status;
}

void arena_share_escape(arena *arena, const struct arena *other) {
    arena->escape = other->escape;
}

void arena_raise(arena *arena, const serrate_error *error) {
    assert(arena->escape && error->status != SERRATE_OK);
    if (arena->escape->err && arena->escape->err != error)
        *arena->escape->err = *error;
    arena->escape->status = error->status;
    longjmp(arena->escape->target, 1);
}

void arena_fail(arena *arena, serrate_status status, const char *format, ...) {
    serrate_error error;
    va_list arguments;
    va_start(arguments, format);
    error_write_list(&error, status, format, arguments);
    va_end(arguments);
    arena_raise(arena, &error);
}

void *arena_allocate(arena *arena, size_t size_bytes) {
    if (size_bytes > SIZE_MAX / 2)
        arena_fail(arena, SERRATE_NO_MEMORY, "no memory for %zu bytes while compiling", size_bytes);
    size_bytes = (size_bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (!arena->next || size_bytes > (size_t)(arena->end - arena->next)) {
        /* All long work in the compiler allocates as it goes, so this is where it can be stopped. */
        serrate_error stopped;
        if (stop_check(&stopped) != SERRATE_OK)
            arena_raise(arena, &stopped);
        size_t capacity = size_bytes > PAGE_BYTES ? size_bytes : PAGE_BYTES;
        struct arena_page *page = memory_allocate(sizeof *page + capacity);
        if (!page)
            arena_fail(arena, SERRATE_NO_MEMORY, "no memory for %zu bytes while compiling", size_bytes);
        page->previous = arena->pages;
        arena->pages = page;
        arena->next = (char *)page->start;
        arena->end = arena->next + capacity;
    }
    void *start = arena->next;
    arena->next += size_bytes;
    return start;
}

void *arena_copy(arena *arena, const void *source, size_t size_bytes) {
    void *copy = arena_allocate(arena, size_bytes);
    return size_bytes ? memcpy(copy, source, size_bytes) : copy;
}

void *arena_grow(arena *arena, void *items, int count, size_t item_bytes) {
    if (!items)
        return arena_allocate(arena, FIRST_LIST_CAPACITY * item_bytes);
    bool is_full = count >= FIRST_LIST_CAPACITY && (count & (count - 1)) == 0;
    if (!is_full)
        return items;
    return memcpy(arena_allocate(arena, 2 * (size_t)count * item_bytes), items, (size_t)count * item_bytes);
}

static size_t formatted_length(const char *format, va_list arguments) {
    va_list copy;
    va_copy(copy, arguments);
    int length = format_list(NULL, 0, format, copy);
    va_end(copy);
    return length < 0 ? 0 : (size_t)length;
}

static void append_list(text *text, const char *format, va_list arguments) {
    size_t added = formatted_length(format, arguments);
    if (text->length + added >= text->capacity) {
        text->capacity = (2 * text->length) + added + 1;
        char *chars = arena_allocate(text->arena, text->capacity);
        text->chars = text->chars ? memcpy(chars, text->chars, text->length) : chars;
    }
    (void)format_list(text->chars + text->length, added + 1, format, arguments);
    text->length += added;
}

void text_append(text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append_list(text, format, arguments);
    va_end(arguments);
}

serrate_status text_export(const text *text, char **out, serrate_error *err) {
    *out = memory_allocate(text->length + 1);
    if (!*out)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for %zu bytes of text", text->length);
    if (text->chars)
        memcpy(*out, text->chars, text->length);
    return SERRATE_OK;
}

char *arena_format(arena *arena, const char *format, ...) {
    text result = {.arena = arena};
    va_list arguments;
    va_start(arguments, format);
    append_list(&result, format, arguments);
    va_end(arguments);
    return result.chars;
}

static struct arena_map_entry *probe(const arena_map *map, uint64_t hash, const void *key, size_t key_bytes) {
    for (size_t at = hash;; at++) {
        struct arena_map_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->key ||
            (entry->hash == hash && entry->key_bytes == key_bytes && memcmp(entry->key, key, key_bytes) == 0))
            return entry;
    }
}

static void enlarge(arena *arena, arena_map *map) {
    arena_map larger = {.capacity = map->capacity ? 4 * map->capacity : 64, .count = map->count};
    larger.entries = ARENA_NEW(arena, struct arena_map_entry, larger.capacity);
    for (size_t i = 0; i < map->capacity; i++) {
        const struct arena_map_entry *entry = &map->entries[i];
        if (entry->key)
            *probe(&larger, entry->hash, entry->key, entry->key_bytes) = *entry;
    }
    *map = larger;
}

void *arena_map_find(const arena_map *map, const void *key, size_t key_bytes) {
    return map->count ? probe(map, XXH64(key, key_bytes, 0), key, key_bytes)->value : NULL;
}

void **arena_map_slot(arena *arena, arena_map *map, const void *key, size_t key_bytes) {
    assert(key);
    if (2 * map->count >= map->capacity)
        enlarge(arena, map);
    uint64_t hash = XXH64(key, key_bytes, 0);
    struct arena_map_entry *entry = probe(map, hash, key, key_bytes);
    if (!entry->key) {
        *entry = (struct arena_map_entry){hash, arena_copy(arena, key, key_bytes), key_bytes, NULL};
        map->count++;
    }
    return &entry->value;
}
