/* See string.h. */
#ifndef SERRATE_RUNTIME_FREESTANDING_LIBC_INTTYPES_H
#define SERRATE_RUNTIME_FREESTANDING_LIBC_INTTYPES_H

#include <stdint.h>

#if defined __LP64__ && !defined __APPLE__
#define PRId64 "ld"
#else
#define PRId64 "lld"
#endif

#endif
