/* The scalar ops for stages that are written in C99, where C's own operator is missing or may be undefined.
 *
 * Each is named for its op and its dtype, as div_int32 is. Integers wrap, so their arithmetic is unsigned. Converting
 * the result back counts on two's complement, as floats count on IEEE 754. */
#ifndef SERRATE_RUNTIME_PLAN_PORTABLE_H
#define SERRATE_RUNTIME_PLAN_PORTABLE_H

#include "runtime/core/half.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined __FAST_MATH__ || (defined __FINITE_MATH_ONLY__ && __FINITE_MATH_ONLY__)
#error "Serrate's kernels need IEEE 754 arithmetic. Compile them without -ffast-math."
#endif
#if FLT_MANT_DIG != 24 || DBL_MANT_DIG != 53 || FLT_EVAL_METHOD == 2 || FLT_EVAL_METHOD < 0
#error "Serrate's kernels need 32-bit floats and 64-bit doubles, without excess precision. On x86, use -mfpmath=sse."
#endif

/* A product is rounded before it is added. GCC ignores the standard's way of saying so. */
#if defined __GNUC__ && !defined __clang__
#pragma GCC optimize("fp-contract=off")
#else
#pragma STDC FP_CONTRACT OFF
#endif

/* A kernel may well ask whether an unsigned number is negative. */
#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wtautological-compare"
#pragma GCC diagnostic ignored "-Wtype-limits"
#pragma GCC diagnostic ignored "-Wunused-function"
#endif

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-signed-char-misuse, cert-str34-c): T and U are types

#define ORDERED_OPS(name, T) \
    static inline T min_##name(T a, T b) { \
        return b < a ? b : a; \
    } \
    static inline T max_##name(T a, T b) { \
        return b > a ? b : a; \
    }

/* U is an unsigned type that is no narrower than T or int. */
#define INTEGER_OPS(name, T, U, is_signed) \
    ORDERED_OPS(name, T) \
    static inline T add_##name(T a, T b) { \
        return (T)((U)a + (U)b); \
    } \
    static inline T sub_##name(T a, T b) { \
        return (T)((U)a - (U)b); \
    } \
    static inline T mul_##name(T a, T b) { \
        return (T)((U)a * (U)b); \
    } \
    static inline T neg_##name(T a) { \
        return sub_##name(0, a); \
    } \
    static inline T abs_##name(T a) { \
        return a < 0 ? neg_##name(a) : a; \
    } \
    static inline T div_##name(T a, T b) { \
        return b == 0 || (is_signed && b == (T)(-1)) ? mul_##name(a, b) : (T)(a / b); \
    } \
    static inline T rem_##name(T a, T b) { \
        return b == 0 || (is_signed && b == (T)(-1)) ? 0 : (T)(a % b); \
    } \
    static inline T shl_##name(T a, T count) { \
        return (U)count < 8 * sizeof(T) ? (T)((U)a << count) : 0; \
    } \
    static inline T shr_##name(T a, T count) { \
        U sign = a < 0 ? ~(U)0 : 0; \
        return (T)((U)count < 8 * sizeof(T) ? (((U)a ^ sign) >> count) ^ sign : sign); \
    } \
    static inline T ipow_##name(T base, T exponent) { \
        U power = exponent >= 0 || base == 1 || base == (T)(-1); \
        for (U square = (U)base, rest = (U)exponent; rest && power; rest >>= 1, square *= square) \
            power *= rest & 1 ? square : 1; \
        return (T)power; \
    } \
    static inline T gcd_##name(T first, T second) { \
        U a = first < 0 ? 0 - (U)first : (U)first; \
        for (U b = second < 0 ? 0 - (U)second : (U)second, rest; b; a = b, b = rest) \
            rest = a % b; \
        return (T)a; \
    }

/* A float is truncated and clamped, and NaN becomes zero. Narrower integers are reached by way of these. */
#define FLOAT_OPS(name, T, U) \
    ORDERED_OPS(name, T) \
    static inline int32_t int32_from_##name(T x) { \
        if (x > (T)INT32_MIN && x < -(T)INT32_MIN) \
            return (int32_t)x; \
        return x != x ? 0 : x < 0 ? INT32_MIN : INT32_MAX; \
    } \
    static inline int64_t int64_from_##name(T x) { \
        if (x > (T)INT64_MIN && x < -(T)INT64_MIN) \
            return (int64_t)x; \
        return x != x ? 0 : x < 0 ? INT64_MIN : INT64_MAX; \
    } \
    static inline uint64_t uint64_from_##name(T x) { \
        T half = -(T)INT64_MIN; \
        return x >= half ? (uint64_t)int64_from_##name(x - half) | (uint64_t)INT64_MIN \
                         : (uint64_t)int64_from_##name(x); \
    } \
    static inline U bits_of_##name(T x) { \
        U bits; \
        memcpy(&bits, &x, sizeof bits); \
        return bits; \
    } \
    static inline T name##_with_bits(U bits) { \
        T x; \
        memcpy(&x, &bits, sizeof x); \
        return x; \
    }

INTEGER_OPS(int8, int8_t, uint32_t, true)
INTEGER_OPS(int16, int16_t, uint32_t, true)
INTEGER_OPS(int32, int32_t, uint32_t, true)
INTEGER_OPS(int64, int64_t, uint64_t, true)
INTEGER_OPS(uint8, uint8_t, uint32_t, false)
INTEGER_OPS(uint16, uint16_t, uint32_t, false)
INTEGER_OPS(uint32, uint32_t, uint32_t, false)
INTEGER_OPS(uint64, uint64_t, uint64_t, false)
FLOAT_OPS(float32, float, uint32_t)
FLOAT_OPS(float64, double, uint64_t)

// NOLINTEND(bugprone-macro-parentheses, bugprone-signed-char-misuse, cert-str34-c)

/* Of sizes. A product that would overflow becomes a size that cannot be had. */
static inline int64_t size_product(int64_t a, int64_t b) {
    return (a | b) >> 31 && b > 0 && a > INT64_MAX / b ? INT64_MAX : a * b;
}

enum { UNRANK_RANK_BITS = 44, UNRANK_PLACES = 16 };

/* C(n, k), or else some number that is larger than any rank. */
static inline int64_t unrank_binomial(int64_t n, int k) {
    int64_t count = n >= k;
    for (int i = 1; i <= k && count > 0 && !(count >> UNRANK_RANK_BITS); i++)
        count = size_product(count, n - k + i) / i;
    return count;
}

/* An item of the combination that is `rank` places before the last. `which` holds how many items there are to a
 * combination, and which of them is wanted. */
static inline int64_t unrank_int64(int64_t rank, int64_t last, int64_t which) {
    int count = (int)(which / UNRANK_PLACES);
    int64_t digit = 0;
    rank &= (INT64_C(1) << UNRANK_RANK_BITS) - 1;
    for (int k = count; k >= count - (which % UNRANK_PLACES); k--) {
        int64_t step = 1;
        while (k > 1 && unrank_binomial(step, k) <= rank)
            step *= 2;
        for (digit = k > 1 ? 0 : rank; step /= 2;)
            digit += unrank_binomial(digit + step, k) <= rank ? step : 0;
        rank -= unrank_binomial(digit, k);
    }
    return (uint32_t)sub_int64(last, digit);
}

#endif
