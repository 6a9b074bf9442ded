/* See string.h. The floating-point modes are the program's to set. */
#ifndef SERRATE_RUNTIME_FREESTANDING_LIBC_FENV_H
#define SERRATE_RUNTIME_FREESTANDING_LIBC_FENV_H

typedef char fenv_t;

#define feholdexcept(saved) 0
#define fesetenv(saved) 0
#define fesetround(mode) 0

#endif
