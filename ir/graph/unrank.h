/* Combinations by number.
 *
 * Every rank t is C(d[0], r) + C(d[1], r - 1) + ... + C(d[r - 1], 1) for just one falling list of *digits* d. Among n
 * items, the combination that is t places before the last one has the items n - 1 - d[0], n - 1 - d[1] and so on. The
 * digits do not depend on n, so one small table serves all short rows. */
#ifndef SERRATE_IR_GRAPH_UNRANK_H
#define SERRATE_IR_GRAPH_UNRANK_H

#include <stdint.h>

/* Within these limits, generated code counts exactly in float64. */
enum { UNRANK_MOST_DIGITS = 16, UNRANK_BITS = 44 };

/* Digit `place` of `count`. It is the last operand of IR_OP_UNRANK, as one constant. */
typedef struct unrank_digit {
    int count, place;
} unrank_digit;

static inline int64_t unrank_encode(unrank_digit digit) {
    return ((int64_t)digit.count * UNRANK_MOST_DIGITS) + digit.place;
}

static inline unrank_digit unrank_decode(int64_t bits) {
    return (unrank_digit){(int)(bits / UNRANK_MOST_DIGITS), (int)(bits % UNRANK_MOST_DIGITS)};
}

/* The most items that have fewer than 2^UNRANK_BITS combinations of `count`. */
int64_t unrank_most_items(int count);

/* The meaning of IR_OP_UNRANK: `last` minus a digit of the low UNRANK_BITS of `rank`, modulo 2^32. */
int64_t unrank_evaluate(int64_t rank, int64_t last, unrank_digit digit);

#endif
