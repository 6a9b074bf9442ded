/* Text and numbers as literals, so that what users write stays data. */
#include "frontend/build/build.h"

#include <inttypes.h>
#include <string.h>

/* Octal escapes have a fixed length, and a question mark could start a trigraph. */
const char *quote_c(arena *arena, const char *chars) {
    if (!chars)
        return "NULL";
    text quoted = {arena};
    text_append(&quoted, "\"");
    for (const unsigned char *at = (const unsigned char *)chars; *at; at++)
        text_append(&quoted, *at < ' ' || *at > '~' || strchr("\"\\?", *at) ? "\\%03o" : "%c", *at);
    text_append(&quoted, "\"");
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
