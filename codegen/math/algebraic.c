/* hypot, fmod and pow. */
#include "codegen/math/functions.h"
#include "codegen/math/library.h"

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

LLVMValueRef math_pow(const math_builder *m, LLVMValueRef x, LLVMValueRef y) {
    LLVMValueRef operands[] = {x, y};
    LLVMValueRef result = math_call_library(m, "pow", "u10", operands, 2);
    /* SLEEF overflows a little early. */
    return math_call_libm_where(m, equals(m, magnitude(m, result), INFINITY), "pow", operands, 2, result);
}
