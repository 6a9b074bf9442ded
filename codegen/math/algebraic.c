/* hypot, fmod and pow. */
#include "codegen/math/external.h"
#include "codegen/math/functions.h"

#include <math.h>

/* Scaling by the larger operand's power of two keeps the squares in range. */
LLVMValueRef math_hypot(const math_builder *m, LLVMValueRef x, LLVMValueRef y) {
    int bias = m->format->exponent_bias;
    x = magnitude(m, x);
    y = magnitude(m, y);
    LLVMValueRef larger =
        at_most(m, at_least(m, choose(m, less(m, x, y), y, x), ldexp(1, 1 - bias)), ldexp(1, bias - 1));
    LLVMValueRef unit = bits_op(m, LLVMAnd, to_bits(m, larger), to_bits(m, real(m, INFINITY)));
    LLVMValueRef per_unit = from_bits(m, bits_op(m, LLVMSub, to_bits(m, real(m, ldexp(1, bias))), unit));
    LLVMValueRef a = multiply(m, x, per_unit);
    LLVMValueRef b = multiply(m, y, per_unit);
    /* No FMA, so that the operands commute. */
    LLVMValueRef length = square_root(m, add(m, multiply(m, a, a), multiply(m, b, b)));
    LLVMValueRef is_infinite = bits_op(m, LLVMOr, equals(m, x, INFINITY), equals(m, y, INFINITY));
    return choose(m, is_infinite, real(m, INFINITY), multiply(m, length, from_bits(m, unit)));
}

/* While integers are exact, the rounded quotient is right or one too large, and FMA gives what is left exactly. */
LLVMValueRef math_fmod(const math_builder *m, LLVMValueRef x, LLVMValueRef y) {
    LLVMValueRef operands[] = {x, y};
    if (!m->code->target->has_fma || !m->code->target->has_rounding)
        return math_call_libm(m, "fmod", operands, 2);
    LLVMValueRef a = magnitude(m, x);
    LLVMValueRef b = magnitude(m, y);
    LLVMValueRef quotient = divide(m, a, b);
    LLVMValueRef rest = multiply_add(m, negate(m, code_truncate(m->code, quotient)), b, a);
    rest = choose(m, below(m, rest, 0), add(m, rest, b), rest);
    LLVMValueRef result = with_sign_of(m, choose(m, less(m, a, b), a, rest), x);
    LLVMValueRef is_huge = above(m, quotient, ldexp(1, m->format->fraction_bits));
    return math_call_libm_where(m, is_huge, "fmod", operands, 2, result);
}

/* x^y, given |x|^y: negated for a negative x if y is odd, and NaN if y is no integer. */
static LLVMValueRef sign_power(const math_builder *m, LLVMValueRef power, LLVMValueRef x, LLVMValueRef y) {
    /* From `integral` on every float is an integer, with its parity in the lowest bit; from twice that, even. */
    double integral = ldexp(1, m->format->fraction_bits);
    LLVMValueRef b = at_most(m, magnitude(m, y), 2 * integral);
    LLVMValueRef shift = choose(m, below(m, b, integral), real(m, integral), real(m, 0));
    LLVMValueRef shifted = add(m, b, shift);
    LLVMValueRef is_integer = LLVMBuildFCmp(m->code->builder, LLVMRealOEQ, subtract(m, shifted, shift), b, "");
    LLVMValueRef sign =
        bits_op(m, LLVMAnd, to_bits(m, x), bits_with(m, LLVMShl, to_bits(m, shifted), is_float32(m) ? 31 : 63));
    LLVMValueRef has_no_root = bits_op(m, LLVMAnd, below(m, x, 0), above(m, x, -INFINITY));
    return choose(m, is_integer, from_bits(m, bits_op(m, LLVMOr, to_bits(m, power), sign)),
                  choose(m, has_no_root, real(m, NAN), power));
}

/* e^(y ln a), with the logarithm in two parts. */
static LLVMValueRef power_by_pairs(const math_builder *m, LLVMValueRef a, LLVMValueRef y) {
    LLVMValueRef rough;
    math_pair logarithm = math_long_log(m, a, &rough);
    math_pair exponent = exact_product(m, logarithm.high, y);
    exponent.low = multiply_add(m, logarithm.low, y, exponent.low);
    rough = multiply(m, rough, y);
    LLVMValueRef extreme = at_least(m, multiply(m, rough, real(m, INFINITY)), 0);
    return choose(m, below(m, magnitude(m, rough), 999), math_exp_of_pair(m, exponent), extreme);
}

/* y magnifies the logarithm's error, so that needs more digits than the format has. */
LLVMValueRef math_pow(const math_builder *m, LLVMValueRef x, LLVMValueRef y) {
    if (!is_float32(m) && target_is_gpu(m->code->target))
        return math_call_libm(m, "pow", (LLVMValueRef[]){x, y}, 2);
    LLVMValueRef a = magnitude(m, x);
    LLVMValueRef power =
        is_float32(m) ? math_narrow_exp2(m, multiply(m, math_wide_log2(m, a), widen(m, y))) : power_by_pairs(m, a, y);
    LLVMValueRef is_one = bits_op(m, LLVMOr, equals(m, a, 1), equals(m, y, 0));
    return sign_power(m, choose(m, is_one, real(m, 1), power), x, y);
}
