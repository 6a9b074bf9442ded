/* sin, cos, tan and their inverses. */
#include "codegen/math/external.h"
#include "codegen/math/functions.h"

#include <math.h>

/* x as n quarter turns and an r within an eighth of a turn. The sin and the cos of one x share all of this. */
typedef struct quadrant {
    LLVMValueRef n_bits;
    LLVMValueRef is_odd;
    LLVMValueRef r, square;
    LLVMValueRef sin, cos; /* of r */
    LLVMValueRef is_huge;  /* then the rest is wrong */
} quadrant;

static quadrant find_quadrant(const math_builder *m, LLVMValueRef x) {
    /* Up to here, three parts of pi / 2 leave r all its bits, and n is close enough for the polynomials. */
    enum { FLOAT32_TURN_BITS = 17, FLOAT64_TURN_BITS = 30 };
    const math_format *format = m->format;
    bool has_fma = m->code->target->has_fma;
    int fused_turn_bits = is_float32(m) ? FLOAT32_TURN_BITS : FLOAT64_TURN_BITS;
    double limit = ldexp(1.5, has_fma ? fused_turn_bits : format->short_turn_bits);

    math_integer n = nearest_integer(m, x, M_2_PI, 0);
    LLVMValueRef r = take_multiple(m, x, n.value, has_fma ? format->quarter_turn : format->short_quarter_turn);
    LLVMValueRef square = multiply(m, r, r);
    LLVMValueRef one = real(m, 1);
    LLVMValueRef parity = bits_with(m, LLVMAnd, n.bits, 1);
    return (quadrant){
        .n_bits = n.bits,
        .is_odd = LLVMBuildICmp(m->code->builder, LLVMIntNE, parity, LLVMConstNull(m->bits_type), ""),
        .r = r,
        .square = square,
        /* A product, which keeps the sign of a zero. */
        .sin = multiply(m, multiply_add(m, polynomial(m, square, format->sin), square, one), r),
        .cos = multiply_add(m, polynomial(m, square, format->cos), square, one),
        .is_huge = above(m, magnitude(m, x), limit),
    };
}

/* Negates `value` in the second half of each turn. */
static LLVMValueRef sign_by_half_turn(const math_builder *m, LLVMValueRef value, LLVMValueRef quarters) {
    LLVMValueRef sign = bits_with(m, LLVMShl, bits_with(m, LLVMAnd, quarters, 2), is_float32(m) ? 30 : 62);
    return from_bits(m, bits_op(m, LLVMXor, to_bits(m, value), sign));
}

LLVMValueRef math_sin(const math_builder *m, LLVMValueRef x) {
    quadrant q = find_quadrant(m, x);
    LLVMValueRef result = sign_by_half_turn(m, choose(m, q.is_odd, q.cos, q.sin), q.n_bits);
    return math_call_libm_where(m, q.is_huge, "sin", &x, 1, result);
}

LLVMValueRef math_cos(const math_builder *m, LLVMValueRef x) {
    quadrant q = find_quadrant(m, x);
    LLVMValueRef result = sign_by_half_turn(m, choose(m, q.is_odd, q.sin, q.cos), bits_with(m, LLVMAdd, q.n_bits, 1));
    return math_call_libm_where(m, q.is_huge, "cos", &x, 1, result);
}

LLVMValueRef math_tan(const math_builder *m, LLVMValueRef x) {
    if (target_is_gpu(m->code->target))
        return math_call_libm(m, "tan", &x, 1);
    quadrant q = find_quadrant(m, x);
    LLVMValueRef even = with_sign_of(m, odd_polynomial(m, q.r, q.square, m->format->tan), q.r);
    return math_call_libm_where(m, q.is_huge, "tan", &x, 1, choose(m, q.is_odd, divide(m, real(m, -1), even), even));
}

/* asin a up to 1/2. Past that asin sqrt((1 - a) / 2), which is half of acos a. */
static LLVMValueRef folded_asin(const math_builder *m, LLVMValueRef a, LLVMValueRef is_folded) {
    LLVMValueRef gap = multiply_add(m, a, real(m, -0.5), real(m, 0.5));
    LLVMValueRef square = choose(m, is_folded, gap, multiply(m, a, a));
    return odd_polynomial(m, choose(m, is_folded, square_root(m, gap), a), square, m->format->asin);
}

LLVMValueRef math_asin(const math_builder *m, LLVMValueRef x) {
    LLVMValueRef a = magnitude(m, x);
    LLVMValueRef is_folded = above(m, a, 0.5);
    LLVMValueRef angle = folded_asin(m, a, is_folded);
    return with_sign_of(m, choose(m, is_folded, multiply_add(m, angle, real(m, -2), real(m, M_PI_2)), angle), x);
}

LLVMValueRef math_acos(const math_builder *m, LLVMValueRef x) {
    LLVMValueRef a = magnitude(m, x);
    LLVMValueRef is_folded = above(m, a, 0.5);
    LLVMValueRef angle = with_sign_of(m, folded_asin(m, a, is_folded), x);
    LLVMValueRef unfolded = multiply_add(m, angle, real(m, 2), choose(m, below(m, x, 0), real(m, M_PI), real(m, 0)));
    return choose(m, is_folded, unfolded, subtract(m, real(m, M_PI_2), angle));
}

/* The atan of `slope`, which is from 0 to 1, or of its reciprocal. */
static LLVMValueRef first_quadrant_atan(const math_builder *m, LLVMValueRef slope, LLVMValueRef is_reciprocal) {
    LLVMValueRef angle = odd_polynomial(m, slope, multiply(m, slope, slope), m->format->atan);
    return choose(m, is_reciprocal, subtract(m, real(m, M_PI_2), angle), angle);
}

LLVMValueRef math_atan(const math_builder *m, LLVMValueRef x) {
    LLVMValueRef a = magnitude(m, x);
    LLVMValueRef is_steep = above(m, a, 1);
    return with_sign_of(m, first_quadrant_atan(m, choose(m, is_steep, divide(m, real(m, 1), a), a), is_steep), x);
}

LLVMValueRef math_atan2(const math_builder *m, LLVMValueRef y, LLVMValueRef x) {
    LLVMBuilderRef builder = m->code->builder;
    LLVMValueRef rise = magnitude(m, y);
    LLVMValueRef run = magnitude(m, x);
    LLVMValueRef is_steep = less(m, run, rise);
    LLVMValueRef slope = divide(m, choose(m, is_steep, run, rise), choose(m, is_steep, rise, run));
    LLVMValueRef angle = first_quadrant_atan(m, slope, is_steep);

    /* Two zeros or two infinities have no quotient. */
    LLVMValueRef diagonal = choose(m, equals(m, run, 0), real(m, 0), real(m, M_PI_4));
    angle = choose(m, LLVMBuildFCmp(builder, LLVMRealOEQ, rise, run, ""), diagonal, angle);
    LLVMValueRef is_left = LLVMBuildICmp(builder, LLVMIntSLT, to_bits(m, x), LLVMConstNull(m->bits_type), "");
    return with_sign_of(m, choose(m, is_left, subtract(m, real(m, M_PI), angle), angle), y);
}
