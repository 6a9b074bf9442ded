/* The seeds of calls that draw random numbers. */
#ifndef SERRATE_RUNTIME_CORE_SEED_H
#define SERRATE_RUNTIME_CORE_SEED_H

#include <serrate/runtime.h>

/* From one seed of the sequence to the next. It is odd, and far from any difference between those that people choose.
 */
#define SEED_STEP UINT64_C(0xD1342543DE82EF95)

/* Where a call gets its seed: the first of `given` and `draw` that is not NULL, or else the process's sequence. */
typedef struct seed_source {
    const uint64_t *given;
    uint64_t (*draw)(void *context);
    void *context;
} seed_source;

uint64_t seed_take(const seed_source *source);

#endif
