/* Choosing the kernels, and the ones for any processor: their vector is a single key. */
#include "runtime/sort/kernels.h"

#include <stdatomic.h>

#define TARGET

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type */
#define SINGLE_KEY_PRIMITIVES(key) \
    typedef key OWN(vector) __attribute__((vector_size(sizeof(key)))); \
    static inline OWN(vector) OWN(load_some)(const key *from, int64_t count) { \
        return (OWN(vector)){count ? *from : 0}; \
    } \
    static inline void OWN(store_some)(key * to, int64_t count, OWN(vector) x) { \
        if (count) \
            *to = x[0]; \
    } \
    static inline OWN(vector) OWN(least)(OWN(vector) a, OWN(vector) b) { \
        return (OWN(vector)){a[0] < b[0] ? a[0] : b[0]}; \
    } \
    static inline OWN(vector) OWN(most)(OWN(vector) a, OWN(vector) b) { \
        return (OWN(vector)){a[0] < b[0] ? b[0] : a[0]}; \
    } \
    static inline OWN(vector) OWN(exchange)(OWN(vector) x, int distance) { \
        (void)distance; \
        return x; \
    } \
    static inline OWN(vector) OWN(order_pairs)(OWN(vector) x, OWN(vector) partners, int bit) { \
        return bit ? OWN(least)(x, partners) : x; \
    } \
    static inline unsigned OWN(above)(OWN(vector) x, OWN(vector) limit) { \
        return x[0] > limit[0]; \
    } \
    static inline int OWN(split)(OWN(vector) x, OWN(vector) pivot, key * low, key * high_end) { \
        *low = high_end[-1] = x[0]; \
        return x[0] > pivot[0]; \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define KEY_BITS 32
#define LANES 1
#define TABLE sort_portable_32
#define OWN(name) name##_32
SINGLE_KEY_PRIMITIVES(int32_t)
#include "runtime/sort/kernels_body.h"

#define KEY_BITS 64
#define LANES 1
#define TABLE sort_portable_64
#define OWN(name) name##_64
SINGLE_KEY_PRIMITIVES(int64_t)
static inline vector_64 widen_some_64(const int32_t *from, int64_t count) {
    return (vector_64){count ? *from : 0};
}
#include "runtime/sort/kernels_body.h" /* NOLINT(readability-duplicate-include) */

static atomic_int best_allowed = SORT_AVX512;

void sort_limit_vectors(sort_vectors best) {
    atomic_store(&best_allowed, (int)best);
}

const sort_kernels *sort_kernels_for(int key_bytes) {
#if SORT_HAS_X86_KERNELS
    int best = atomic_load_explicit(&best_allowed, memory_order_relaxed);
    if (best >= SORT_AVX512 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
        return key_bytes == 4 ? &sort_avx512_32 : &sort_avx512_64;
    if (best >= SORT_AVX2 && __builtin_cpu_supports("avx2"))
        return key_bytes == 4 ? &sort_avx2_32 : &sort_avx2_64;
#endif
    return key_bytes == 4 ? &sort_portable_32 : &sort_portable_64;
}
