/* What the runtime takes from GCC and from C11, for a compiler of plain C99. Overflow is only asked about int64_t. */
#ifndef SERRATE_RUNTIME_FREESTANDING_BUILTINS_H
#define SERRATE_RUNTIME_FREESTANDING_BUILTINS_H
#ifndef __GNUC__

#include <stdint.h>

#ifndef _Static_assert
#define _Static_assert(condition, message) extern char assertion_holds[(condition) ? 1 : -1]
#endif
#define __builtin_add_overflow sum_overflows
#define __builtin_mul_overflow product_overflows
#define __builtin_popcount count_ones
#define __builtin_clz(bits) count_leading_zeros(bits, 32)
#define __builtin_clzll(bits) count_leading_zeros(bits, 64)
#define __builtin_ctzll(bits) count_ones(((bits) - 1) & ~(bits))

static inline int sum_overflows(int64_t a, int64_t b, int64_t *sum) {
    *sum = (int64_t)((uint64_t)a + (uint64_t)b);
    return b < 0 ? *sum > a : *sum < a;
}

static inline int product_overflows(int64_t a, int64_t b, int64_t *product) {
    *product = (int64_t)((uint64_t)a * (uint64_t)b);
    return a == -1 ? b == INT64_MIN : a != 0 && *product / a != b;
}

static inline int count_ones(uint64_t bits) {
    int count = 0;
    for (; bits; bits &= bits - 1)
        count++;
    return count;
}

static inline int count_leading_zeros(uint64_t bits, int width) {
    for (; bits; bits >>= 1)
        width--;
    return width;
}

#endif
#endif
