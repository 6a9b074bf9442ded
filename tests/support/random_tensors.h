/* Seeded arguments on guarded memory, in the shapes that trip vector code. */
#ifndef SERRATE_TESTS_SUPPORT_RANDOM_TENSORS_H
#define SERRATE_TESTS_SUPPORT_RANDOM_TENSORS_H

#include "tests/support/testing.h"

typedef struct dice {
    int64_t state;
} dice;

/* From 0 up to `count`. */
int64_t dice_roll(dice *dice, int64_t count);

/* With b rows and an inner width d:
 *
 *     x, y: [b, *], with equal lengths     z: [b, *]    w: [b, *, d], with the lengths of x    t: [b, *, *]
 *     m: [b, d]     wide: [b, n]           v: [d]       table: [5, d]
 *     ids: int64 [b, *] from -5 to 4, with the lengths of x                                    k: the number 2
 *
 * Values are small whole numbers, so that float sums are exact in any order. */
enum { RANDOM_ARGUMENT_COUNT = 11 };
#define RANDOM_PARAMETERS "x, y, z, w, t, m, wide, v, table, ids, k"

typedef struct random_shape {
    serrate_dtype dtype;
    int64_t row_count, width;
    int64_t longest_row;
    int64_t layout_seed; /* decides offset widths and strides, and so the signature; zero for plain layouts */
} random_shape;

void random_arguments(dice *dice, random_shape shape, serrate_value arguments[RANDOM_ARGUMENT_COUNT]);
void random_arguments_release(serrate_value arguments[RANDOM_ARGUMENT_COUNT]);

#endif
