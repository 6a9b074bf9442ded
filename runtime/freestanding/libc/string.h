/* This folder stands in for the C library's headers, so that a compiler which has none can build the runtime. Only the
 * functions that start with "mem", and those of <math.h>, are left for a program to supply. */
#ifndef SERRATE_RUNTIME_FREESTANDING_LIBC_STRING_H
#define SERRATE_RUNTIME_FREESTANDING_LIBC_STRING_H

#include <stddef.h>

void *memcpy(void *to, const void *from, size_t size_bytes);
void *memmove(void *to, const void *from, size_t size_bytes);
void *memset(void *to, int byte, size_t size_bytes);
int memcmp(const void *a, const void *b, size_t size_bytes);

/* Reading a float's bits should not take a call, even under -ffreestanding. */
#ifdef __GNUC__
#define memcpy __builtin_memcpy
#endif

#define strlen own_strlen
#define strncmp own_strncmp
#define strcmp(a, b) own_strncmp(a, b, (size_t)-1)
#define strstr own_strstr
#define strcspn own_strcspn

static inline size_t own_strcspn(const char *chars, const char *stops) {
    for (size_t length = 0;; length++)
        for (const char *stop = stops;; stop++) {
            if (*stop == chars[length])
                return length;
            if (!*stop)
                break;
        }
}

static inline size_t own_strlen(const char *chars) {
    return own_strcspn(chars, "");
}

static inline int own_strncmp(const char *a, const char *b, size_t most) {
    for (; most > 0 && *a && *a == *b; most--)
        a++, b++;
    return most > 0 ? (unsigned char)*a - (unsigned char)*b : 0;
}

static inline const char *own_strstr(const char *chars, const char *part) {
    for (size_t length = own_strlen(part); own_strncmp(chars, part, length) != 0; chars++)
        if (!*chars)
            return NULL;
    return chars;
}

#endif
