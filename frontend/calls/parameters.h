/* Binding a call's arguments to the parameters of a catalog function. Runs under arena_try(). */
#ifndef SERRATE_FRONTEND_CALLS_PARAMETERS_H
#define SERRATE_FRONTEND_CALLS_PARAMETERS_H

#include "frontend/calls/function.h"
#include "ir/support/arena.h"

typedef struct binding {
    const function *function;
    int argument_count;
    serrate_value *arguments; /* one for each parameter, under its name */
} binding;

/* Binds adopted arguments to the first overload that accepts them, or fails with PyTorch's TypeError.
 * `name` is the function as the user called it. */
binding parameters_bind(arena *arena, const char *name, function_entry entry, const serrate_value *arguments,
                        int argument_count);

#endif
