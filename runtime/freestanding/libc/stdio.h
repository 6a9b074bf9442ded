/* See string.h. Only code for devices calls this, from a header. */
#ifndef SERRATE_RUNTIME_FREESTANDING_LIBC_STDIO_H
#define SERRATE_RUNTIME_FREESTANDING_LIBC_STDIO_H

#include <stddef.h>

int snprintf(char *out, size_t size_bytes, const char *format, ...);

#endif
