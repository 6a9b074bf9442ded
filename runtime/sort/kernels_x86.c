/* The kernels for AVX-512 and for AVX2. Only these functions are compiled for them, so the rest runs anywhere. */
#include "runtime/sort/kernels.h"

#if SORT_HAS_X86_KERNELS
#include <immintrin.h>

#define PRIMITIVE TARGET __attribute__((always_inline)) static inline

/* By a mask of eight lanes: the permutation that puts those outside it first, and keeps the order of each kind. Each
 * four bits, from the lowest, name the lane that a lane takes. */
#define EARLIER(mask, lane) __builtin_popcount((mask) & ((1 << (lane)) - 1))
#define PLACED(mask, lane) \
    ((unsigned)(lane) << 4 * ((mask) >> (lane) & 1 ? 8 - EARLIER(mask, 8) + EARLIER(mask, lane) \
                                                   : (lane) - EARLIER(mask, lane)))
#define ORDER(m) \
    (PLACED(m, 1) | PLACED(m, 2) | PLACED(m, 3) | PLACED(m, 4) | PLACED(m, 5) | PLACED(m, 6) | PLACED(m, 7))
#define ORDERS_4(m) ORDER(m), ORDER((m) + 1), ORDER((m) + 2), ORDER((m) + 3)
#define ORDERS_16(m) ORDERS_4(m), ORDERS_4((m) + 4), ORDERS_4((m) + 8), ORDERS_4((m) + 12)
#define ORDERS_64(m) ORDERS_16(m), ORDERS_16((m) + 16), ORDERS_16((m) + 32), ORDERS_16((m) + 48)
static const uint32_t lane_orders[256] = {ORDERS_64(0), ORDERS_64(64), ORDERS_64(128), ORDERS_64(192)};

/* The lanes whose number has `bit`, as a mask. */
static inline unsigned lanes_with(int bit) {
    return 0xFFFFU - (0xFFFFU / ((1U << bit) + 1));
}

static inline unsigned first_lanes(int64_t count) {
    return (1U << count) - 1;
}

/* --- AVX-512 --- */

#define TARGET __attribute__((target("avx512f,avx512dq,popcnt")))

typedef int32_t vector_z32 __attribute__((vector_size(64)));
typedef int64_t vector_z64 __attribute__((vector_size(64)));

PRIMITIVE vector_z32 load_some_z32(const int32_t *from, int64_t count) {
    return (vector_z32)_mm512_maskz_loadu_epi32((__mmask16)first_lanes(count), from);
}

PRIMITIVE void store_some_z32(int32_t *to, int64_t count, vector_z32 x) {
    _mm512_mask_storeu_epi32(to, (__mmask16)first_lanes(count), (__m512i)x);
}

PRIMITIVE vector_z32 least_z32(vector_z32 a, vector_z32 b) {
    return (vector_z32)_mm512_min_epi32((__m512i)a, (__m512i)b);
}

PRIMITIVE vector_z32 most_z32(vector_z32 a, vector_z32 b) {
    return (vector_z32)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

PRIMITIVE vector_z32 exchange_z32(vector_z32 x, int distance) {
    vector_z32 lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (vector_z32)_mm512_permutexvar_epi32((__m512i)(lanes ^ distance), (__m512i)x);
}

PRIMITIVE vector_z32 order_pairs_z32(vector_z32 x, vector_z32 partners, int bit) {
    return (vector_z32)_mm512_mask_max_epi32((__m512i)least_z32(x, partners), (__mmask16)lanes_with(bit), (__m512i)x,
                                             (__m512i)partners);
}

PRIMITIVE unsigned above_z32(vector_z32 x, vector_z32 limit) {
    return _mm512_cmpgt_epi32_mask((__m512i)x, (__m512i)limit);
}

/* Compressing straight into memory is very slow on some processors. */
PRIMITIVE int split_z32(vector_z32 x, vector_z32 pivot, int32_t *low, int32_t *high_end) {
    __mmask16 is_high = _mm512_cmpgt_epi32_mask((__m512i)x, (__m512i)pivot);
    int high_count = __builtin_popcount(is_high);
    _mm512_storeu_si512(low, _mm512_maskz_compress_epi32(_mm512_knot(is_high), (__m512i)x));
    store_some_z32(high_end - high_count, high_count, (vector_z32)_mm512_maskz_compress_epi32(is_high, (__m512i)x));
    return high_count;
}

#define KEY_BITS 32
#define LANES 16
#define TABLE sort_avx512_32
#define OWN(name) name##_z32
#include "runtime/sort/kernels_body.h"

PRIMITIVE vector_z64 load_some_z64(const int64_t *from, int64_t count) {
    return (vector_z64)_mm512_maskz_loadu_epi64((__mmask8)first_lanes(count), from);
}

PRIMITIVE vector_z64 widen_some_z64(const int32_t *from, int64_t count) {
    __m256i narrow = __builtin_constant_p(count) && count == 8
                         ? _mm256_loadu_si256((const void *)from)
                         : _mm512_castsi512_si256((__m512i)load_some_z32(from, count));
    return (vector_z64)_mm512_cvtepi32_epi64(narrow);
}

PRIMITIVE void store_some_z64(int64_t *to, int64_t count, vector_z64 x) {
    _mm512_mask_storeu_epi64(to, (__mmask8)first_lanes(count), (__m512i)x);
}

PRIMITIVE vector_z64 least_z64(vector_z64 a, vector_z64 b) {
    return (vector_z64)_mm512_min_epi64((__m512i)a, (__m512i)b);
}

PRIMITIVE vector_z64 most_z64(vector_z64 a, vector_z64 b) {
    return (vector_z64)_mm512_max_epi64((__m512i)a, (__m512i)b);
}

PRIMITIVE vector_z64 exchange_z64(vector_z64 x, int distance) {
    return (vector_z64)_mm512_permutexvar_epi64((__m512i)((vector_z64){0, 1, 2, 3, 4, 5, 6, 7} ^ distance), (__m512i)x);
}

PRIMITIVE vector_z64 order_pairs_z64(vector_z64 x, vector_z64 partners, int bit) {
    return (vector_z64)_mm512_mask_max_epi64((__m512i)least_z64(x, partners), (__mmask8)lanes_with(bit), (__m512i)x,
                                             (__m512i)partners);
}

PRIMITIVE unsigned above_z64(vector_z64 x, vector_z64 limit) {
    return _mm512_cmpgt_epi64_mask((__m512i)x, (__m512i)limit);
}

PRIMITIVE int split_z64(vector_z64 x, vector_z64 pivot, int64_t *low, int64_t *high_end) {
    unsigned is_high = above_z64(x, pivot);
    __m512i order = _mm512_srlv_epi64(_mm512_set1_epi32((int)lane_orders[is_high]),
                                      (__m512i)(vector_z64){0, 4, 8, 12, 16, 20, 24, 28});
    __m512i arranged = _mm512_permutexvar_epi64(order, (__m512i)x);
    _mm512_storeu_si512(low, arranged);
    _mm512_storeu_si512(high_end - 8, arranged);
    return __builtin_popcount(is_high);
}

#define KEY_BITS 64
#define LANES 8
#define TABLE sort_avx512_64
#define OWN(name) name##_z64
#include "runtime/sort/kernels_body.h" /* NOLINT(readability-duplicate-include) */

/* --- AVX2. A 64-bit key moves as two lanes of 32 bits. --- */

#undef TARGET
#define TARGET __attribute__((target("avx2,popcnt")))

typedef int32_t vector_y32 __attribute__((vector_size(32)));
typedef int64_t vector_y64 __attribute__((vector_size(32)));

PRIMITIVE vector_y32 half_lanes(void) {
    return (vector_y32){0, 1, 2, 3, 4, 5, 6, 7};
}

PRIMITIVE vector_y32 load_some_y32(const int32_t *from, int64_t count) {
    if (__builtin_constant_p(count) && count == 8)
        return (vector_y32)_mm256_loadu_si256((const void *)from);
    return (vector_y32)_mm256_maskload_epi32(from, (__m256i)(half_lanes() < (int32_t)count));
}

/* A masked store is slow on some processors. */
PRIMITIVE void store_some_y32(int32_t *to, int64_t count, vector_y32 x) {
    if (count == 8)
        _mm256_storeu_si256((void *)to, (__m256i)x);
    else
        _mm256_maskstore_epi32(to, (__m256i)(half_lanes() < (int32_t)count), (__m256i)x);
}

PRIMITIVE vector_y32 least_y32(vector_y32 a, vector_y32 b) {
    return (vector_y32)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

PRIMITIVE vector_y32 most_y32(vector_y32 a, vector_y32 b) {
    return (vector_y32)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

PRIMITIVE vector_y32 exchange_y32(vector_y32 x, int distance) {
    return (vector_y32)_mm256_permutevar8x32_epi32((__m256i)x, (__m256i)(half_lanes() ^ distance));
}

PRIMITIVE vector_y32 order_pairs_y32(vector_y32 x, vector_y32 partners, int bit) {
    __m256i least = (__m256i)least_y32(x, partners);
    __m256i most = (__m256i)most_y32(x, partners);
    if (bit == 1)
        return (vector_y32)_mm256_blend_epi32(least, most, 0xAA);
    return (vector_y32)(bit == 2 ? _mm256_blend_epi32(least, most, 0xCC) : _mm256_blend_epi32(least, most, 0xF0));
}

PRIMITIVE unsigned above_y32(vector_y32 x, vector_y32 limit) {
    return (unsigned)_mm256_movemask_ps((__m256)(x > limit));
}

PRIMITIVE int split_halves(__m256i x, __m256 is_high, int32_t *low, int32_t *high_end) {
    unsigned mask = (unsigned)_mm256_movemask_ps(is_high);
    __m256i order = _mm256_srlv_epi32(_mm256_set1_epi32((int)lane_orders[mask]), (__m256i)(half_lanes() * 4));
    __m256i arranged = _mm256_permutevar8x32_epi32(x, order);
    _mm256_storeu_si256((void *)low, arranged);
    _mm256_storeu_si256((void *)(high_end - 8), arranged);
    return __builtin_popcount(mask);
}

PRIMITIVE int split_y32(vector_y32 x, vector_y32 pivot, int32_t *low, int32_t *high_end) {
    return split_halves((__m256i)x, (__m256)(x > pivot), low, high_end);
}

#define KEY_BITS 32
#define LANES 8
#define TABLE sort_avx2_32
#define OWN(name) name##_y32
#include "runtime/sort/kernels_body.h" /* NOLINT(readability-duplicate-include) */

PRIMITIVE vector_y64 load_some_y64(const int64_t *from, int64_t count) {
    return (vector_y64)load_some_y32((const void *)from, 2 * count);
}

PRIMITIVE vector_y64 widen_some_y64(const int32_t *from, int64_t count) {
    return (vector_y64)_mm256_cvtepi32_epi64(_mm256_castsi256_si128((__m256i)load_some_y32(from, count)));
}

PRIMITIVE void store_some_y64(int64_t *to, int64_t count, vector_y64 x) {
    store_some_y32((void *)to, 2 * count, (vector_y32)x);
}

PRIMITIVE vector_y64 blend_y64(vector_y64 otherwise, vector_y64 chosen, vector_y64 condition) {
    return (vector_y64)_mm256_blendv_pd((__m256d)otherwise, (__m256d)chosen, (__m256d)condition);
}

PRIMITIVE vector_y64 least_y64(vector_y64 a, vector_y64 b) {
    return blend_y64(a, b, a > b);
}

PRIMITIVE vector_y64 most_y64(vector_y64 a, vector_y64 b) {
    return blend_y64(b, a, a > b);
}

PRIMITIVE vector_y64 exchange_y64(vector_y64 x, int distance) {
    return (vector_y64)exchange_y32((vector_y32)x, 2 * distance);
}

PRIMITIVE vector_y64 order_pairs_y64(vector_y64 x, vector_y64 partners, int bit) {
    return blend_y64(x, partners, (x > partners) ^ (((vector_y64){0, 1, 2, 3} & bit) != 0));
}

PRIMITIVE unsigned above_y64(vector_y64 x, vector_y64 limit) {
    return (unsigned)_mm256_movemask_pd((__m256d)(x > limit));
}

PRIMITIVE int split_y64(vector_y64 x, vector_y64 pivot, int64_t *low, int64_t *high_end) {
    return split_halves((__m256i)x, (__m256)(x > pivot), (void *)low, (void *)high_end) / 2;
}

#define KEY_BITS 64
#define LANES 4
#define TABLE sort_avx2_64
#define OWN(name) name##_y64
#include "runtime/sort/kernels_body.h" /* NOLINT(readability-duplicate-include) */

#endif
