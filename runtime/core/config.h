/* Which runtime this is. `serrate build` writes this file afresh for each library. */
#ifndef SERRATE_RUNTIME_CORE_CONFIG_H
#define SERRATE_RUNTIME_CORE_CONFIG_H

/* The files of runtime/freestanding/ stand in for those that need an operating system. */
#ifndef RUNTIME_IS_FREESTANDING
#define RUNTIME_IS_FREESTANDING 0
#endif

/* It is part of a generated library. */
#define RUNTIME_IS_GENERATED 0

#endif
