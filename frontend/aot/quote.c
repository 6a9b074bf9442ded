/* Text and numbers as literals, so that what users write stays data. */
#include "frontend/aot/build.h"

#include <inttypes.h>
#include <string.h>

enum { LINE_BYTES = 100 };

/* Octal escapes have a fixed length, and a question mark could start a trigraph. */
static void append_line(text *out, const unsigned char *bytes, size_t size_bytes) {
    char line[(4 * LINE_BYTES) + 1];
    char *end = line;
    for (const unsigned char *at = bytes; at < bytes + size_bytes; at++) {
        if (*at >= ' ' && *at <= '~' && !strchr("\"\\?", *at)) {
            *end++ = (char)*at;
        } else if (*at == '\n' || *at == '\t') {
            end = stpcpy(end, *at == '\n' ? "\\n" : "\\t");
        } else {
            *end++ = '\\';
            for (int shift = 6; shift >= 0; shift -= 3)
                *end++ = (char)('0' + ((*at >> shift) & 7));
        }
    }
    text_append(out, "\"%.*s\"", (int)(end - line), line);
}

void quote_bytes(text *out, const char *bytes, size_t size_bytes) {
    size_t done = 0;
    do {
        size_t count = (size_t)min_i64(LINE_BYTES, (int64_t)(size_bytes - done));
        const char *line_end = memchr(bytes + done, '\n', count);
        count = line_end ? (size_t)(line_end + 1 - (bytes + done)) : count;
        text_append(out, "%s", done ? "\n    " : "");
        append_line(out, (const unsigned char *)bytes + done, count);
        done += count;
    } while (done < size_bytes);
}

const char *quote_c(arena *arena, const char *chars) {
    if (!chars)
        return "NULL";
    text quoted = {arena};
    quote_bytes(&quoted, chars, strlen(chars));
    return quoted.chars;
}

/* A message may have been cut within a character, and a file's name need not be UTF-8. */
static int character_bytes(const unsigned char *at) {
    int size = *at < 0x80 ? 1 : __builtin_clz(~((unsigned)*at << 24));
    for (int i = 1; i < size; i++)
        if ((at[i] & 0xC0) != 0x80)
            return 0;
    return *at < 0x80 || (*at >= 0xC2 && *at <= 0xF4) ? size : 0;
}

const char *quote_json(arena *arena, const char *chars) {
    if (!chars)
        return "null";
    text quoted = {arena};
    text_append(&quoted, "\"");
    for (const unsigned char *at = (const unsigned char *)chars; *at;) {
        int size = character_bytes(at);
        if (size == 0 || *at < ' ' || *at == '"' || *at == '\\')
            text_append(&quoted, "\\u%04x", size ? *at : 0xFFFD);
        else
            text_append(&quoted, "%.*s", size, at);
        at += size ? size : 1;
    }
    text_append(&quoted, "\"");
    return quoted.chars;
}

const char *quote_int64(arena *arena, int64_t value) {
    return value == INT64_MIN ? "INT64_MIN" : arena_format(arena, "%" PRId64, value);
}

void quote_sizes(text *out, const int64_t *sizes, int count) {
    text_append(out, "%s", count ? "(const int64_t[]){" : "NULL");
    for (int i = 0; i < count; i++)
        text_append(out, i + 1 < count ? "%s, " : "%s}", quote_int64(out->arena, sizes[i]));
}
