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
    LLVMValueRef rest = multiply_add(m, negate(m, code_call(m->code, "llvm.trunc", &quotient, 1)), b, a);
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
    LLVMValueRef sign = bits_op(m, LLVMAnd, to_bits(m, x), bits_with(m, LLVMShl, to_bits(m, shifted), 31));
    LLVMValueRef has_no_root = bits_op(m, LLVMAnd, below(m, x, 0), above(m, x, -INFINITY));
    return choose(m, is_integer, from_bits(m, bits_op(m, LLVMOr, to_bits(m, power), sign)),
                  choose(m, has_no_root, real(m, NAN), power));
}

/* 2^(y log2 |x|), in float64 because y magnifies the logarithm's error. */
static LLVMValueRef pow_of_float32(const math_builder *m, LLVMValueRef x, LLVMValueRef y) {
    LLVMValueRef a = magnitude(m, x);
    LLVMValueRef power = math_narrow_exp2(m, multiply(m, math_wide_log2(m, a), widen(m, y)));
    LLVMValueRef is_one = bits_op(m, LLVMOr, equals(m, a, 1), equals(m, y, 0));
    return sign_power(m, choose(m, is_one, real(m, 1), power), x, y);
}

LLVMValueRef math_pow(const math_builder *m, LLVMValueRef x, LLVMValueRef y) {
    if (is_float32(m))
        return pow_of_float32(m, x, y);
    LLVMValueRef operands[] = {x, y};
    LLVMValueRef result = math_call_external(m, "pow", "u10", operands, 2);
    /* SLEEF overflows a little early. */
    return math_call_libm_where(m, equals(m, magnitude(m, result), INFINITY), "pow", operands, 2, result);
}
