/* A kernel's text, and messages that point into it. */
#include "frontend/text/source.h"

#include <string.h>

/* Characters shown on each side of a place. The excerpt must leave room for the message in a serrate_error. */
enum { EXCERPT_BEFORE = 80, EXCERPT_AFTER = 60, FILE_NAME_MAX_BYTES = 300 };

static bool starts_character(char byte) {
    return ((unsigned char)byte & 0xC0) != 0x80;
}

uint32_t source_character(const char *chars, int *size_bytes) {
    uint32_t code = (unsigned char)chars[0];
    int size = 1;
    for (; !starts_character(chars[size]); size++)
        code = code << 6 | ((unsigned char)chars[size] & 0x3F);
    *size_bytes = size;
    return size == 1 ? code : code & ((UINT32_C(1) << (5 * size + 1)) - 1);
}

source_place source_advance(const source_text *source, source_place from, int offset) {
    for (; from.offset < offset; from.offset++) {
        char byte = source->chars[from.offset];
        from.line += byte == '\n';
        from.column = byte == '\n' ? 1 : from.column + starts_character(byte);
    }
    return from;
}

/* --- Messages --- */

static const char *excerpt_start(const char *at, int characters) {
    while (characters > 0)
        characters -= starts_character(*--at);
    return at;
}

static const char *excerpt_end(const char *at) {
    for (int characters = 0; *at && *at != '\n'; at++)
        if (starts_character(*at) && characters++ == EXCERPT_AFTER)
            break;
    return at;
}

static char *excerpt(arena *memory, const source_text *source, source_place place) {
    const char *at = source->chars + place.offset;
    bool is_cut = place.column - 1 > EXCERPT_BEFORE;
    const char *start = excerpt_start(at, is_cut ? EXCERPT_BEFORE : place.column - 1);
    const char *end = excerpt_end(at);

    char *lines = arena_allocate(memory, (size_t)(end - start) + EXCERPT_BEFORE + sizeof "......\n   ^");
    char *out = stpcpy(lines, is_cut ? "..." : "");
    for (const char *in = start; in < end; in++) {
        bool is_control = ((unsigned char)*in < ' ' && *in != '\t') || *in == '\x7F';
        *out++ = (char)(is_control ? ' ' : *in);
    }
    out = stpcpy(out, *end && *end != '\n' ? "...\n" : "\n");
    out = stpcpy(out, is_cut ? "   " : "");
    for (const char *in = start; in < at; in++)
        if (starts_character(*in))
            *out++ = *in == '\t' ? '\t' : ' ';
    *out = '^';
    return lines;
}

error_location source_locate(arena *memory, const source_text *source, source_place place) {
    return (error_location){arena_format(memory, "%s:%d:%d", source->file_name, place.line, place.column),
                            excerpt(memory, source, place)};
}

void source_fail(arena *memory, const source_text *source, source_place place, serrate_status status,
                 const char *format, ...) {
    serrate_error error;
    va_list arguments;
    va_start(arguments, format);
    error_write_list(&error, status, format, arguments);
    va_end(arguments);
    error_locate(&error, source_locate(memory, source, place));
    arena_raise(memory, &error);
}

/* --- Loading --- */

static const char *shortened_name(arena *memory, const char *file_name) {
    size_t length = strlen(file_name);
    if (length <= FILE_NAME_MAX_BYTES)
        return arena_copy(memory, file_name, length + 1);
    const char *tail = file_name + length - FILE_NAME_MAX_BYTES;
    while (!starts_character(*tail))
        tail++;
    return arena_format(memory, "...%s", tail);
}

/* Turns each "\r\n" and "\r" into "\n", and gives the new size. */
static size_t copy_lines(char *to, const char *from, size_t size_bytes) {
    size_t size = 0;
    for (size_t i = 0; i < size_bytes; i++)
        if (from[i] != '\n' || i == 0 || from[i - 1] != '\r')
            to[size++] = (char)(from[i] == '\r' ? '\n' : from[i]);
    return size;
}

/* Zero unless a character starts here, in its shortest form. Not by iconv(), whose lock a fork would leave held. */
static int valid_character_bytes(const char *chars) {
    static const uint32_t lowest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    int announced = __builtin_clz(~((uint32_t)(unsigned char)chars[0] << 24));
    if (announced == 0)
        return chars[0] != '\0';
    if (announced == 1 || announced > 4)
        return 0;
    uint32_t code = (unsigned char)chars[0] & (0x7FU >> announced);
    for (int i = 1; i < announced; i++) {
        if (starts_character(chars[i]))
            return 0;
        code = code << 6 | ((unsigned char)chars[i] & 0x3F);
    }
    bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code >= lowest[announced] && code <= 0x10FFFF && !is_surrogate ? announced : 0;
}

static size_t valid_prefix_bytes(const char *chars) {
    size_t size = 0;
    for (int more; (more = valid_character_bytes(chars + size)) > 0;)
        size += (size_t)more;
    return size;
}

source_text source_load(arena *memory, const char *file_name, const char *bytes, size_t size_bytes) {
    source_text source = {shortened_name(memory, file_name)};
    if (size_bytes > SOURCE_MAX_BYTES)
        arena_fail(memory, SERRATE_BAD_SOURCE, "%s:1:1: the text is too large: %zu bytes, and the limit is %d",
                   source.file_name, size_bytes, SOURCE_MAX_BYTES);
    if (size_bytes >= 3 && memcmp(bytes, "\xEF\xBB\xBF", 3) == 0) {
        bytes += 3;
        size_bytes -= 3;
    }
    char *chars = arena_allocate(memory, size_bytes + 1);
    size_t size = copy_lines(chars, bytes, size_bytes);
    source.chars = chars;

    size_t valid = valid_prefix_bytes(chars);
    if (valid < size) {
        unsigned char byte = (unsigned char)chars[valid];
        chars[valid] = '\0'; /* keeps the excerpt valid */
        source_fail(memory, &source, source_advance(&source, SOURCE_START, (int)valid), SERRATE_BAD_SOURCE,
                    "byte 0x%02x is not valid in UTF-8 text; save the file as UTF-8", byte);
    }
    return source;
}
