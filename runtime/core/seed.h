/* The seeds of calls that draw random numbers. */
#ifndef SERRATE_RUNTIME_CORE_SEED_H
#define SERRATE_RUNTIME_CORE_SEED_H

#include <serrate/runtime.h>

/* Where a call gets its seed: the first of `given` and `draw` that is not NULL, or else the process's sequence. */
typedef struct seed_source {
    const uint64_t *given;
    uint64_t (*draw)(void *context);
    void *context;
} seed_source;

uint64_t seed_take(const seed_source *source);

#endif
