/* exp and the functions made from it. Each writes its argument as n ln 2 + r, and scales a polynomial in r by 2^n. */
#include "codegen/math/external.h"
#include "codegen/math/functions.h"

#include <math.h>

/* 2^n, for an `n` that was offset by the exponent's bias. */
static LLVMValueRef power_of_two(const math_builder *m, LLVMValueRef biased) {
    return from_bits(m, bits_with(m, LLVMShl, biased, m->format->fraction_bits));
}

/* The n nearest to x * factor, in the form that scale() takes. */
static math_integer nearest_exponent(const math_builder *m, LLVMValueRef x, double factor) {
    return nearest_integer(m, x, factor, 2 * m->format->exponent_bias);
}

/* value * 2^n. Two factors reach the subnormals and infinity with a single rounding. */
static LLVMValueRef scale(const math_builder *m, LLVMValueRef value, math_integer n) {
    if (m->code->target->has_avx512)
        return math_avx512(m, "scalef", (LLVMValueRef[]){value, n.value}, 2, -1);
    LLVMValueRef half = bits_with(m, LLVMLShr, n.bits, 1);
    LLVMValueRef rest = bits_op(m, LLVMSub, n.bits, half);
    return multiply(m, multiply(m, value, power_of_two(m, half)), power_of_two(m, rest));
}

/* Brings x within the reach of scale(), where `unit` is the x that doubles the result. At the lower limit both factors
 * are zero, so the -inf that masks a softmax costs none of the slow handling that some CPUs give an underflow. */
static LLVMValueRef limit_exponent(const math_builder *m, LLVMValueRef x, double unit) {
    double limit = 2 * m->format->exponent_bias * unit;
    return at_most(m, at_least(m, x, -limit), limit);
}

/* e^r for a reduced r. */
static LLVMValueRef exp_near_zero(const math_builder *m, LLVMValueRef r) {
    LLVMValueRef one = real(m, 1);
    return multiply_add(m, multiply_add(m, polynomial(m, r, m->format->exp), r, one), r, one);
}

static LLVMValueRef expm1_near_zero(const math_builder *m, LLVMValueRef r) {
    return multiply_add(m, polynomial(m, r, m->format->exp), multiply(m, r, r), r);
}

LLVMValueRef math_exp(const math_builder *m, LLVMValueRef x) {
    /* float32 on AVX-512 needs no upper limit. Its polynomial, of even degree, stays positive however wrong r is, and
     * scaling turns even NaN into infinity when n is infinite. A mask then stands in for the lower limit. */
    bool unlimited = m->code->target->has_avx512 && is_float32(m);
    LLVMValueRef limited = unlimited ? x : limit_exponent(m, x, M_LN2);
    math_integer n = nearest_exponent(m, limited, M_LOG2E);
    LLVMValueRef result = scale(m, exp_near_zero(m, take_multiple(m, limited, n.value, m->format->ln2)), n);
    if (!unlimited)
        return result;
    double vanishes = -(m->format->exponent_bias + m->format->fraction_bits + 1) * M_LN2;
    return choose(m, below(m, x, vanishes), real(m, 0), result);
}

LLVMValueRef math_exp_of_pair(const math_builder *m, math_pair x) {
    const double *ln2 = m->format->ln2.terms;
    math_integer n = nearest_exponent(m, x.high, M_LOG2E);
    math_pair r = exact_sum(m, multiply_add(m, n.value, real(m, -ln2[0]), x.high),
                            multiply_add(m, n.value, real(m, -ln2[1]), x.low));
    math_pair linear = exact_sum(m, real(m, 1), r.high);
    LLVMValueRef rest = multiply_add(m, polynomial(m, r.high, m->format->exp), multiply(m, r.high, r.high),
                                     multiply_add(m, r.low, linear.high, linear.low));
    return scale(m, add(m, linear.high, rest), n);
}

LLVMValueRef math_exp2(const math_builder *m, LLVMValueRef x) {
    x = limit_exponent(m, x, 1);
    math_integer n = nearest_exponent(m, x, 1);
    LLVMValueRef r = subtract(m, x, n.value);
    return scale(m, multiply_add(m, polynomial(m, r, m->format->exp2), r, real(m, 1)), n);
}

LLVMValueRef math_narrow_exp2(const math_builder *m, LLVMValueRef x) {
    math_builder wide = math_builder_for(m->code, x);
    int limit = 2 * m->format->exponent_bias;
    x = at_most(&wide, at_least(&wide, x, -limit), limit);
    math_integer n = nearest_integer(&wide, x, 1, wide.format->exponent_bias);
    LLVMValueRef r = subtract(&wide, x, n.value);
    LLVMValueRef mantissa = multiply_add(&wide, polynomial(&wide, r, wide.format->pow_exp2), r, real(&wide, 1));
    return LLVMBuildFPTrunc(m->code->builder, multiply(&wide, mantissa, power_of_two(&wide, n.bits)), m->type, "");
}

/* Below this, e^x is lost beside 1. */
static double negligible_exponent(const math_builder *m) {
    return -(m->format->fraction_bits + 3) * M_LN2;
}

/* Computes half of the result, since 2^n overflows before e^x does. */
LLVMValueRef math_expm1(const math_builder *m, LLVMValueRef x) {
    int bias = m->format->exponent_bias;
    LLVMValueRef limited = at_most(m, at_least(m, x, negligible_exponent(m)), (bias + 1.25) * M_LN2);
    math_integer n = nearest_integer(m, limited, M_LOG2E, bias - 1);
    LLVMValueRef excess = expm1_near_zero(m, take_multiple(m, limited, n.value, m->format->ln2));
    LLVMValueRef power = power_of_two(m, n.bits);
    LLVMValueRef half = multiply_add(m, power, excess, subtract(m, power, real(m, 0.5)));
    LLVMValueRef is_tiny = below(m, magnitude(m, x), ldexp(1, -m->format->fraction_bits - 2));
    return choose(m, is_tiny, x, add(m, half, half));
}

/* e^x - 1, for an x that is not positive, nor so low that 2^n is subnormal. One part of ln 2 is enough: its error grows
 * with n, and 2^n shrinks faster. */
static LLVMValueRef expm1_of_negative(const math_builder *m, LLVMValueRef x) {
    math_integer n = nearest_integer(m, x, M_LOG2E, m->format->exponent_bias);
    LLVMValueRef excess = expm1_near_zero(m, multiply_add(m, n.value, real(m, -M_LN2), x));
    LLVMValueRef power = power_of_two(m, n.bits);
    return multiply_add(m, power, excess, subtract(m, power, real(m, 1)));
}

/* e^a / 2 + sign * e^-a / 2, for an `a` that is not negative. */
static LLVMValueRef hyperbolic(const math_builder *m, LLVMValueRef a, double sign) {
    int bias = m->format->exponent_bias;
    a = at_most(m, a, (bias + 2.25) * M_LN2);
    math_integer n = nearest_integer(m, a, M_LOG2E, bias - 2);
    LLVMValueRef mantissa = exp_near_zero(m, take_multiple(m, a, n.value, m->format->ln2));
    LLVMValueRef quarter = multiply(m, mantissa, power_of_two(m, n.bits));
    return multiply_add(m, quarter, real(m, 2), divide(m, real(m, sign / 8), quarter));
}

LLVMValueRef math_sinh(const math_builder *m, LLVMValueRef x) {
    LLVMValueRef a = magnitude(m, x);
    LLVMValueRef small = odd_polynomial(m, a, multiply(m, a, a), m->format->sinh);
    return with_sign_of(m, choose(m, below(m, a, 1), small, hyperbolic(m, a, -1)), x);
}

LLVMValueRef math_cosh(const math_builder *m, LLVMValueRef x) {
    return hyperbolic(m, magnitude(m, x), 1);
}

/* (1 - e^-2|x|) / (1 + e^-2|x|) */
LLVMValueRef math_tanh(const math_builder *m, LLVMValueRef x) {
    LLVMValueRef exponent = at_least(m, multiply(m, magnitude(m, x), real(m, -2)), negligible_exponent(m));
    LLVMValueRef excess = expm1_of_negative(m, exponent);
    return with_sign_of(m, divide(m, excess, add(m, excess, real(m, 2))), x);
}

/* One formula serves the whole range, where the usual two would both have to be computed. */
LLVMValueRef math_erf(const math_builder *m, LLVMValueRef x) {
    LLVMValueRef a = at_most(m, magnitude(m, x), is_float32(m) ? 4 : 6);
    LLVMValueRef exponent = multiply_add(m, polynomial(m, a, m->format->erf), negate(m, a), negate(m, a));
    return with_sign_of(m, expm1_of_negative(m, exponent), x);
}

/* rest - a^2 - n ln 2, with no rounding until the large terms have cancelled. The top half of `a` squares exactly. */
static LLVMValueRef reduce_square(const math_builder *m, LLVMValueRef rest, LLVMValueRef a, LLVMValueRef n) {
    const double *ln2 = m->format->ln2.terms;
    LLVMValueRef top = top_half(m, a);
    LLVMValueRef large = multiply_add(m, n, real(m, -ln2[0]), multiply(m, top, negate(m, top)));
    LLVMValueRef small = multiply_add(m, n, real(m, -ln2[1]), multiply(m, subtract(m, top, a), add(m, top, a)));
    return add(m, add(m, large, rest), small);
}

LLVMValueRef math_erfc(const math_builder *m, LLVMValueRef x) {
    if (!is_float32(m) && target_is_gpu(m->code->target))
        return math_call_libm(m, "erfc", &x, 1);
    LLVMValueRef a = at_most(m, magnitude(m, x), is_float32(m) ? 10.25 : 27.5);
    LLVMValueRef t = divide(m, a, add(m, a, real(m, 2)));
    LLVMValueRef one = real(m, 1);
    LLVMValueRef divisor = add(m, a, one);
    /* The exponent makes up for the divisor's rounding. (1 - t) / 2 is near enough to its reciprocal for that. */
    LLVMValueRef rounding = subtract(m, subtract(m, divisor, one), a);
    LLVMValueRef amends = multiply(m, rounding, multiply_add(m, t, real(m, -0.5), real(m, 0.5)));
    LLVMValueRef centred = is_float32(m) ? t : subtract(m, t, real(m, 0.5));
    LLVMValueRef rest = multiply_add(m, polynomial(m, centred, m->format->erfc), t, amends);

    math_integer n = nearest_exponent(m, multiply_add(m, a, negate(m, a), rest), M_LOG2E);
    LLVMValueRef mantissa = add(m, expm1_near_zero(m, reduce_square(m, rest, a, n.value)), one);
    LLVMValueRef tail = scale(m, divide(m, mantissa, divisor), n);
    return choose(m, below(m, x, 0), subtract(m, real(m, 2), tail), tail);
}
