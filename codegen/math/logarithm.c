/* log and the functions made from it. Each writes its argument as 2^n (1 + f), with f from -1/4 to 1/2. */
#include "codegen/math/functions.h"

#include <math.h>

typedef struct log_parts {
    /* Special cases go through these unaided: n is -inf for zero and inf for inf, and either is NaN where it should be.
     */
    LLVMValueRef n, f;
} log_parts;

static log_parts split_by_avx512(const math_builder *m, LLVMValueRef x) {
    enum { FROM_THREE_QUARTERS = 3, POSITIVE_OR_NAN = 3 << 2 };
    LLVMValueRef mantissa = math_avx512(m, "getmant", &x, 1, FROM_THREE_QUARTERS | POSITIVE_OR_NAN);
    LLVMValueRef n = subtract(m, math_avx512(m, "getexp", &x, 1, -1), math_avx512(m, "getexp", &mantissa, 1, -1));
    return (log_parts){n, subtract(m, mantissa, real(m, 1))};
}

static log_parts split_by_bits(const math_builder *m, LLVMValueRef x) {
    int fraction_bits = m->format->fraction_bits;
    int bias = m->format->exponent_bias;
    int64_t binade = INT64_C(1) << fraction_bits;
    double shift = (double)binade;

    LLVMValueRef is_subnormal = below(m, x, ldexp(1, 1 - bias));
    LLVMValueRef normal = choose(m, is_subnormal, multiply(m, x, real(m, shift)), x);
    /* Half a binade more carries a mantissa from 1.5 up into the exponent. */
    LLVMValueRef bits = bits_with(m, LLVMAdd, to_bits(m, normal), binade / 2);
    LLVMValueRef fraction = bits_with(m, LLVMAnd, bits, binade - 1);
    LLVMValueRef mantissa = from_bits(m, bits_op(m, LLVMAdd, fraction, to_bits(m, real(m, 0.75))));

    /* The exponent becomes a float by way of the low bits of `shift`: x86 converts no int64 vectors before AVX-512. */
    LLVMValueRef field = bits_with(m, LLVMLShr, bits, fraction_bits);
    LLVMValueRef shifted = from_bits(m, bits_op(m, LLVMOr, field, to_bits(m, real(m, shift))));
    LLVMValueRef origin = choose(m, is_subnormal, real(m, shift + bias + fraction_bits), real(m, shift + bias));
    LLVMValueRef n = choose(m, equals(m, x, INFINITY), x, subtract(m, shifted, origin));
    n = choose(m, above(m, x, 0), n, choose(m, equals(m, x, 0), real(m, -INFINITY), real(m, NAN)));
    return (log_parts){n, subtract(m, mantissa, real(m, 1))};
}

static log_parts split(const math_builder *m, LLVMValueRef x) {
    return m->code->target->has_avx512 ? split_by_avx512(m, x) : split_by_bits(m, x);
}

static LLVMValueRef log1p_near_zero(const math_builder *m, LLVMValueRef f) {
    return multiply_add(m, polynomial(m, f, m->format->log), multiply(m, f, f), f);
}

/* n * constant + rest */
static LLVMValueRef add_multiple(const math_builder *m, LLVMValueRef n, math_series constant, LLVMValueRef rest) {
    for (int i = constant.count - 1; i >= 0; i--)
        rest = multiply_add(m, n, real(m, constant.terms[i]), rest);
    return rest;
}

static LLVMValueRef natural_log(const math_builder *m, log_parts parts) {
    LLVMValueRef rest = log1p_near_zero(m, parts.f);
    if (m->code->target->has_fma)
        return multiply_add(m, parts.n, real(m, M_LN2), rest);
    return add_multiple(m, parts.n, m->format->ln2, rest);
}

LLVMValueRef math_log(const math_builder *m, LLVMValueRef x) {
    return natural_log(m, split(m, x));
}

LLVMValueRef math_log2(const math_builder *m, LLVMValueRef x) {
    log_parts parts = split(m, x);
    return multiply_add(m, log1p_near_zero(m, parts.f), real(m, M_LOG2E), parts.n);
}

LLVMValueRef math_wide_log2(const math_builder *m, LLVMValueRef x) {
    log_parts parts = split(m, x);
    LLVMValueRef f = widen(m, parts.f);
    math_builder wide = math_builder_for(m->code, f);
    return multiply_add(&wide, polynomial(&wide, f, wide.format->pow_log2), f, widen(m, parts.n));
}

/* ln(1 + f) / 2 = atanh s, where s = f / (2 + f). The first two terms of its series are kept in two parts. */
static math_pair long_half_log1p(const math_builder *m, LLVMValueRef f) {
    LLVMValueRef one = real(m, 1);
    math_pair divisor = exact_sum(m, real(m, 2), f);
    LLVMValueRef s = divide(m, f, divisor.high);
    math_pair taken = exact_product(m, s, divisor.high);
    LLVMValueRef left = subtract(m, subtract(m, f, taken.high), multiply_add(m, s, divisor.low, taken.low));
    LLVMValueRef s_low = multiply(m, left, multiply_add(m, s, real(m, -0.5), real(m, 0.5)));

    math_pair square = exact_product(m, s, s);
    math_pair cube = exact_product(m, square.high, s);
    math_pair third = exact_product(m, cube.high, real(m, 1.0 / 3));
    LLVMValueRef rest = multiply_add(m, multiply_add(m, square.low, s, cube.low), real(m, 1.0 / 3), third.low);
    LLVMValueRef slope = multiply_add(m, square.high, add(m, square.high, one), one);
    /* The constant is what the float nearest to a third lacks. */
    LLVMValueRef per_cube =
        multiply_add(m, polynomial(m, square.high, m->format->atanh), square.high, real(m, 0x1p-54 / 3));
    math_pair sum = exact_sum(m, s, third.high);
    rest = add(m, multiply_add(m, s_low, slope, rest), sum.low);
    return (math_pair){sum.high, multiply_add(m, per_cube, cube.high, rest)};
}

math_pair math_long_log(const math_builder *m, LLVMValueRef x, LLVMValueRef *rough) {
    const double *ln2 = m->format->ln2.terms;
    log_parts parts = split(m, x);
    math_pair half = long_half_log1p(m, parts.f);
    math_pair sum = exact_sum(m, multiply(m, parts.n, real(m, ln2[0])), add(m, half.high, half.high));
    *rough = sum.high;
    LLVMValueRef low = multiply_add(m, parts.n, real(m, ln2[1]), sum.low);
    return exact_sum(m, sum.high, multiply_add(m, half.low, real(m, 2), low));
}

LLVMValueRef math_log10(const math_builder *m, LLVMValueRef x) {
    log_parts parts = split(m, x);
    return add_multiple(m, parts.n, m->format->log10_2, multiply(m, log1p_near_zero(m, parts.f), real(m, M_LOG10E)));
}

/* The parts of 1 + x. Rounding that sum costs most where n is 0 or 1, and there f is exact without it. */
static log_parts split_one_plus(const math_builder *m, LLVMValueRef x) {
    log_parts parts = split(m, add(m, x, real(m, 1)));
    parts.f = choose(m, equals(m, parts.n, 1), multiply_add(m, x, real(m, 0.5), real(m, -0.5)), parts.f);
    parts.f = choose(m, equals(m, parts.n, 0), x, parts.f);
    return parts;
}

LLVMValueRef math_log1p(const math_builder *m, LLVMValueRef x) {
    return with_sign_of(m, natural_log(m, split_one_plus(m, x)), x);
}

/* ln(1 + excess), or ln 2x where x is so large that its square, and with it `excess`, may overflow. */
static LLVMValueRef inverse_hyperbolic(const math_builder *m, LLVMValueRef x, LLVMValueRef excess) {
    LLVMValueRef is_large = above(m, x, ldexp(1, m->format->fraction_bits + 2));
    log_parts parts = split_one_plus(m, choose(m, is_large, x, excess));
    parts.n = choose(m, is_large, add(m, parts.n, real(m, 1)), parts.n);
    return natural_log(m, parts);
}

/* ln(a + sqrt(a^2 + 1)) */
LLVMValueRef math_asinh(const math_builder *m, LLVMValueRef x) {
    LLVMValueRef a = magnitude(m, x);
    LLVMValueRef one = real(m, 1);
    LLVMValueRef ratio = divide(m, a, add(m, square_root(m, multiply_add(m, a, a, one)), one));
    return with_sign_of(m, inverse_hyperbolic(m, a, multiply_add(m, a, ratio, a)), x);
}

/* ln(x + sqrt(x^2 - 1)) */
LLVMValueRef math_acosh(const math_builder *m, LLVMValueRef x) {
    LLVMValueRef t = choose(m, below(m, x, 1), real(m, NAN), subtract(m, x, real(m, 1)));
    return inverse_hyperbolic(m, x, add(m, t, square_root(m, multiply_add(m, t, t, add(m, t, t)))));
}

/* ln((1 + a) / (1 - a)) / 2 */
LLVMValueRef math_atanh(const math_builder *m, LLVMValueRef x) {
    LLVMValueRef a = magnitude(m, x);
    LLVMValueRef twice = add(m, a, a);
    LLVMValueRef excess = multiply_add(m, twice, divide(m, a, subtract(m, real(m, 1), a)), twice);
    excess = choose(m, above(m, a, 1), real(m, NAN), excess);
    return with_sign_of(m, multiply(m, natural_log(m, split_one_plus(m, excess)), real(m, 0.5)), x);
}
