/* Errors, memory and text for the command. */
#include "frontend/cli/support.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void set_message(serrate_error *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
}

void append_message(serrate_error *err, const char *text) {
    size_t length = strlen(err->message);
    size_t count = strnlen(text, sizeof err->message - length - 1);
    memcpy(err->message + length, text, count);
    err->message[length + count] = '\0';
}

void prefix_message(serrate_error *err, const char *format, ...) {
    serrate_error cause = *err;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    append_message(err, ": ");
    append_message(err, cause.message);
}

void append_choice(serrate_error *err, size_t index, const char *name) {
    append_message(err, index ? ", " : " ");
    append_message(err, name);
}

size_t name_length(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || (unsigned char)text[length] >= 0x80)
        length++;
    return isdigit((unsigned char)*text) ? 0 : length;
}

void *allocated(void *memory) {
    if (!memory) {
        fputs("serrate: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

char *format_text(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return allocated(length < 0 ? NULL : text);
}
