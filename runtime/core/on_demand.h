/* Large parts of the runtime that a program with generated libraries links only if one of those needs them: the sorts,
 * and the drivers. The rest of the runtime refers to them weakly, whichever library's copy the linker takes. */
#ifndef SERRATE_RUNTIME_CORE_ON_DEMAND_H
#define SERRATE_RUNTIME_CORE_ON_DEMAND_H

#include "runtime/core/config.h"

// NOLINTBEGIN(bugprone-macro-parentheses): these are declarations

/* In a file that calls `function`, which may then be NULL. */
#if RUNTIME_IS_GENERATED && !RUNTIME_IS_FREESTANDING
#define ON_DEMAND(function) __attribute__((weak)) __typeof__(function) function;
#define IS_LINKED(function) (function != NULL)
#else
#define ON_DEMAND(function)
#define IS_LINKED(function) true
#endif

/* In a library's kernels.c, which knows the runtime's functions only by their private names. */
#define DEMAND(function) \
    __typeof__(function) serrate_private_##function; \
    __attribute__((used)) static __typeof__(function) *const demanded_##function = serrate_private_##function

// NOLINTEND(bugprone-macro-parentheses)

#endif
