/* What machine code needs of a CPU, as one number: its level. Libraries record it, and it is compared with this CPU's.
 *
 * On x86-64 it is the psABI's level, from 1 to 4. On AArch64 and RISC-V it packs a set of cpu_offers and the length of
 * a scalable vector. The baseline is 1 everywhere, and better code has a higher level. */
#ifndef SERRATE_RUNTIME_AOT_CPU_LEVEL_H
#define SERRATE_RUNTIME_AOT_CPU_LEVEL_H

#include "runtime/core/error.h"

typedef enum cpu_offers {
    CPU_FP16 = 1 << 0,     /* Arm's arithmetic in float16 */
    CPU_DOT = 1 << 1,      /* Arm's dot products of bytes */
    CPU_SCALABLE = 1 << 2, /* SVE, or RISC-V's V */
    CPU_SVE2 = 1 << 3,
    CPU_ALL_OFFERS = (1 << 4) - 1,
} cpu_offers;

/* `vector_bytes` is a multiple of 16, which is zero without CPU_SCALABLE. */
static inline int cpu_level_of(unsigned offers, int vector_bytes) {
    return 1 + (int)offers + vector_bytes;
}

static inline unsigned cpu_level_offers(int level) {
    return (unsigned)(level - 1) & CPU_ALL_OFFERS;
}

static inline int cpu_level_vector_bytes(int level) {
    return level - 1 - (int)cpu_level_offers(level);
}

/* This CPU's. */
int cpu_level(void);

bool cpu_runs(int level);

/* Says what `kernel`, which was built for `level`, misses on this CPU. */
serrate_status cpu_refuse(const char *kernel, int level, serrate_error *err);

#endif
