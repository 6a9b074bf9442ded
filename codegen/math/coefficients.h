/* What the inline math functions know of each floating-point format. */
#ifndef SERRATE_CODEGEN_MATH_COEFFICIENTS_H
#define SERRATE_CODEGEN_MATH_COEFFICIENTS_H

typedef struct math_series {
    int count;
    const double *terms;
} math_series;

typedef struct math_format {
    int fraction_bits;
    int exponent_bias;
    int short_turn_bits;

    /* Constants as sums of positive parts, the largest first. */
    math_series ln2, log10_2;       /* the first part times any exponent is exact */
    math_series quarter_turn;       /* pi / 2 */
    math_series short_quarter_turn; /* all parts but the last, times an integer of `short_turn_bits`, are exact */

    /* Polynomials P, the constant term first. */
    math_series exp;   /* e^r = 1 + r + r^2 P(r)           |r| <= ln 2 / 2 */
    math_series exp2;  /* 2^r = 1 + r P(r)                 |r| <= 1/2 */
    math_series log;   /* ln(1 + f) = f + f^2 P(f)         -1/4 <= f <= 1/2 */
    math_series sinh;  /* sinh x = x + x^3 P(x^2)          |x| <= 1 */
    math_series sin;   /* sin x = x + x^3 P(x^2)           |x| <= pi / 4 */
    math_series cos;   /* cos x = 1 + x^2 P(x^2)           |x| <= pi / 4 */
    math_series tan;   /* tan x = x + x^3 P(x^2)           |x| <= pi / 4 */
    math_series asin;  /* asin x = x + x^3 P(x^2)          |x| <= 1/2 */
    math_series atan;  /* atan x = x + x^3 P(x^2)          |x| <= 1 */
    math_series erf;   /* erf a = 1 - e^-(a + a P(a))      0 <= a <= 4, or 6 in float64 */
    math_series erfc;  /* erfc a = e^(t P(t) - a^2) / (1 + a), t = a / (a + 2), 0 <= a <= 10.25 */
                       /* in float64, P is of t - 1/2, and a goes up to 27.5 */
    math_series atanh; /* atanh s = s + s^3 / 3 + s^5 P(s^2), |s| <= 1/5; float64 only */

    /* In float64, but only as exact as the pow of float32 needs. */
    math_series pow_log2; /* log2(1 + f) = f P(f) */
    math_series pow_exp2; /* as `exp2` */
} math_format;

extern const math_format math_float32, math_float64;

#endif
