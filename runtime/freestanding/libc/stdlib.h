/* See string.h. */
#ifndef SERRATE_RUNTIME_FREESTANDING_LIBC_STDLIB_H
#define SERRATE_RUNTIME_FREESTANDING_LIBC_STDLIB_H

#define llabs(number) ((number) < 0 ? -(number) : (number))

#endif
