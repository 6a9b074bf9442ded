/* As much of vsnprintf() as the runtime's messages use: %s, %d and %zu, with a precision and a length. */
#include "runtime/core/format.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct sink {
    char *chars;
    size_t size_bytes, length;
} sink;

static void put(sink *out, char character) {
    if (out->length + 1 < out->size_bytes)
        out->chars[out->length++] = character;
}

static void put_text(sink *out, const char *chars, int most) {
    for (; most != 0 && *chars; most--)
        put(out, *chars++);
}

static void put_unsigned(sink *out, uint64_t number) {
    if (number >= 10)
        put_unsigned(out, number / 10);
    put(out, (char)('0' + (number % 10)));
}

static void put_signed(sink *out, int64_t number) {
    if (number < 0)
        put(out, '-');
    put_unsigned(out, number < 0 ? 0 - (uint64_t)number : (uint64_t)number);
}

int format_list(char *out, size_t size_bytes, const char *format, va_list arguments) {
    sink to = {out, size_bytes};
    for (const char *at = format; *at; at++) {
        if (*at != '%') {
            put(&to, *at);
            continue;
        }
        int precision = *++at == '.' ? 0 : -1;
        for (at += precision == 0; *at == '*' || (*at >= '0' && *at <= '9'); at++)
            precision = *at == '*' ? va_arg(arguments, int) : (10 * precision) + (*at - '0');
        int longs = 0;
        for (; *at == 'l'; at++)
            longs++;
        bool is_size = *at == 'z';
        at += is_size;
        if (*at == 's')
            put_text(&to, va_arg(arguments, const char *), precision);
        else if (*at == 'd' && longs == 2)
            put_signed(&to, va_arg(arguments, long long));
        else if (*at == 'd')
            put_signed(&to, longs ? va_arg(arguments, long) : va_arg(arguments, int));
        else if (*at == 'u' && is_size)
            put_unsigned(&to, va_arg(arguments, size_t));
        else
            put(&to, *at);
    }
    if (size_bytes > 0)
        out[to.length] = '\0';
    return (int)to.length;
}
