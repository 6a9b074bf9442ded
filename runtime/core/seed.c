/* The process's sequence of seeds. Kernels hash their seed, so it is enough that no two are the same. */
#include "runtime/core/seed.h"

#include "runtime/core/util.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

static _Atomic uint64_t next_seed, fork_count;

static void count_fork(void) {
    atomic_fetch_add(&fork_count, 1);
}

/* Each child goes its own way, and after serrate_seed_set() it is the same way on every run. */
static void branch_off(void) {
    serrate_seed_set(hash_mix(atomic_load(&next_seed), atomic_load(&fork_count)));
}

__attribute__((constructor)) static void start_anywhere(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t place = hash_mix((uint64_t)getpid(), (uintptr_t)&now);
    serrate_seed_set(hash_mix(hash_mix(place, (uint64_t)now.tv_sec), (uint64_t)now.tv_nsec));
    pthread_atfork(count_fork, NULL, branch_off);
}

void serrate_seed_set(uint64_t seed) {
    atomic_store(&next_seed, seed);
    atomic_store(&fork_count, 0);
}

uint64_t seed_take(const seed_source *source) {
    if (source->given)
        return *source->given;
    return source->draw ? source->draw(source->context) : atomic_fetch_add(&next_seed, SEED_STEP);
}
