/* The public functions of a runtime that is linked statically.
 *
 * A program that has both such a copy and libserrate.so must use only one, or memory from one's allocator would go back
 * to the other's. The linker prefers whichever comes first, so each public function of the static copy hands its call
 * to libserrate.so if the program has that. cmake/pack_runtime.cmake writes an ENTRY() for each, from the headers. */
#ifndef SERRATE_RUNTIME_AOT_ENTRY_H
#define SERRATE_RUNTIME_AOT_ENTRY_H

#include <stdatomic.h>

typedef void (*entry_function)(void);

/* libserrate.so's function of this name; or else `own`. */
entry_function entry_choose(const char *name, entry_function own);

/* `give` is `return`, or nothing for a function with no result. */
// NOLINTBEGIN(bugprone-macro-parentheses): these are parts of a declaration
#define ENTRY(type, name, parameters, give, arguments) \
    __attribute__((visibility("default"))) type name parameters; \
    type name parameters { \
        static _Atomic entry_function chosen; \
        entry_function serving = atomic_load_explicit(&chosen, memory_order_relaxed); \
        if (!serving) \
            chosen = serving = entry_choose(#name, (entry_function)serrate_private_##name); \
        give((__typeof__(name) *)serving) arguments; \
    }
// NOLINTEND(bugprone-macro-parentheses)

#endif
