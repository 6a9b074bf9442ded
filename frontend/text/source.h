/* A kernel's text, and messages that point into it. */
#ifndef SERRATE_FRONTEND_TEXT_SOURCE_H
#define SERRATE_FRONTEND_TEXT_SOURCE_H

#include "ir/support/arena.h"

enum { SOURCE_MAX_BYTES = 4 << 20 };

typedef struct source_text {
    const char *file_name;
    const char *chars; /* UTF-8 without a byte-order mark; lines end in "\n", and the text in its only NUL */
} source_text;

typedef struct source_place {
    int offset;       /* in bytes */
    int line, column; /* from one, in characters */
} source_place;

static const source_place SOURCE_START = {.line = 1, .column = 1};

/* Copies and checks the bytes of a file. Runs under arena_try(). */
source_text source_load(arena *memory, const char *file_name, const char *bytes, size_t size_bytes);

/* The place at `offset`, counted on from an earlier one. */
source_place source_advance(const source_text *source, source_place from, int offset);

/* Takes constant time: only the part of a long line that is near the place is shown. */
error_location source_locate(arena *memory, const source_text *source, source_place place);

_Noreturn void source_fail(arena *memory, const source_text *source, source_place place, serrate_status status,
                           const char *format, ...) PRINTF_LIKE(5, 6);

/* The character that starts at `chars`, and its size. */
uint32_t source_character(const char *chars, int *size_bytes);

#endif
