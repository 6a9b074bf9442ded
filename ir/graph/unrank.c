/* The digits of a rank, by searching. */
#include "ir/graph/unrank.h"

#define RANK_LIMIT (INT64_C(1) << UNRANK_BITS)

/* C(n, k), or RANK_LIMIT if that is less. */
static int64_t binomial(int64_t n, int k) {
    int64_t count = n >= k;
    for (int i = 1; i <= k && count > 0; i++)
        if (__builtin_mul_overflow(count, n - k + i, &count) || (count /= i) >= RANK_LIMIT)
            return RANK_LIMIT;
    return count;
}

/* The largest n for which C(n, k) is at most `rank`. */
static int64_t largest_within(int64_t rank, int k) {
    int64_t step = 1;
    while (binomial(step, k) <= rank)
        step *= 2;
    int64_t n = 0;
    for (; step > 0; step /= 2)
        n += binomial(n + step, k) <= rank ? step : 0;
    return n;
}

int64_t unrank_most_items(int count) {
    return largest_within(RANK_LIMIT - 1, count);
}

int64_t unrank_evaluate(int64_t rank, int64_t last, unrank_digit digit) {
    rank &= RANK_LIMIT - 1;
    for (int place = 0; place < digit.place; place++)
        rank -= binomial(largest_within(rank, digit.count - place), digit.count - place);
    return (uint32_t)((uint64_t)last - (uint64_t)largest_within(rank, digit.count - digit.place));
}
