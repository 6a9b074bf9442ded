/* The sequence of seeds where nothing differs from run to run: it starts at zero. */
#include "runtime/core/seed.h"

static uint64_t next_seed;

void serrate_seed_set(uint64_t seed) {
    next_seed = seed;
}

uint64_t seed_take(const seed_source *source) {
    if (source->given)
        return *source->given;
    next_seed += SEED_STEP;
    return next_seed - SEED_STEP;
}
