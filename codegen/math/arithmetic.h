/* The vocabulary of the inline math functions: arithmetic on one floating-point type, scalar or vector. */
#ifndef SERRATE_CODEGEN_MATH_ARITHMETIC_H
#define SERRATE_CODEGEN_MATH_ARITHMETIC_H

#include "codegen/llvm/builder.h"
#include "codegen/math/coefficients.h"

typedef struct math_builder {
    code_builder *code;
    const math_format *format;
    LLVMTypeRef type;
    LLVMTypeRef bits_type; /* integers of the same size */
} math_builder;

math_builder math_builder_for(code_builder *code, LLVMValueRef operand);

static inline bool is_float32(const math_builder *m) {
    return m->format == &math_float32;
}

static inline LLVMValueRef real(const math_builder *m, double value) {
    return code_real(m->type, value);
}

static inline LLVMValueRef add(const math_builder *m, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildFAdd(m->code->builder, a, b, "");
}

static inline LLVMValueRef subtract(const math_builder *m, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildFSub(m->code->builder, a, b, "");
}

static inline LLVMValueRef multiply(const math_builder *m, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildFMul(m->code->builder, a, b, "");
}

static inline LLVMValueRef divide(const math_builder *m, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildFDiv(m->code->builder, a, b, "");
}

static inline LLVMValueRef negate(const math_builder *m, LLVMValueRef x) {
    return LLVMBuildFNeg(m->code->builder, x, "");
}

static inline LLVMValueRef magnitude(const math_builder *m, LLVMValueRef x) {
    return code_call(m->code, "llvm.fabs", &x, 1);
}

static inline LLVMValueRef square_root(const math_builder *m, LLVMValueRef x) {
    return code_call(m->code, "llvm.sqrt", &x, 1);
}

static inline LLVMValueRef with_sign_of(const math_builder *m, LLVMValueRef x, LLVMValueRef sign) {
    return code_call(m->code, "llvm.copysign", (LLVMValueRef[]){x, sign}, 2);
}

/* Comparisons are false for NaN. */
static inline LLVMValueRef less(const math_builder *m, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildFCmp(m->code->builder, LLVMRealOLT, a, b, "");
}

static inline LLVMValueRef below(const math_builder *m, LLVMValueRef x, double limit) {
    return less(m, x, real(m, limit));
}

static inline LLVMValueRef above(const math_builder *m, LLVMValueRef x, double limit) {
    return less(m, real(m, limit), x);
}

static inline LLVMValueRef equals(const math_builder *m, LLVMValueRef x, double value) {
    return LLVMBuildFCmp(m->code->builder, LLVMRealOEQ, x, real(m, value), "");
}

static inline LLVMValueRef choose(const math_builder *m, LLVMValueRef condition, LLVMValueRef yes, LLVMValueRef no) {
    return LLVMBuildSelect(m->code->builder, condition, yes, no, "");
}

static inline LLVMValueRef to_bits(const math_builder *m, LLVMValueRef x) {
    return LLVMBuildBitCast(m->code->builder, x, m->bits_type, "");
}

static inline LLVMValueRef from_bits(const math_builder *m, LLVMValueRef bits) {
    return LLVMBuildBitCast(m->code->builder, bits, m->type, "");
}

static inline LLVMValueRef bits_op(const math_builder *m, LLVMOpcode op, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildBinOp(m->code->builder, op, a, b, "");
}

static inline LLVMValueRef bits_with(const math_builder *m, LLVMOpcode op, LLVMValueRef bits, int64_t constant) {
    return bits_op(m, op, bits, code_int(m->bits_type, constant));
}

/* To float64. */
LLVMValueRef widen(const math_builder *m, LLVMValueRef x);

/* a * b + c, rounded once if the target has FMA. */
LLVMValueRef multiply_add(const math_builder *m, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c);

/* A sum of two floats, which has more digits than one. */
typedef struct math_pair {
    LLVMValueRef high, low;
} math_pair;

/* a * b, to nearly twice the digits. */
math_pair exact_product(const math_builder *m, LLVMValueRef a, LLVMValueRef b);

/* a + b, where `a` is zero or has an exponent no lower than that of `b`. */
math_pair exact_sum(const math_builder *m, LLVMValueRef a, LLVMValueRef b);

/* The first half of the digits, which can be multiplied by as many exactly. */
LLVMValueRef top_half(const math_builder *m, LLVMValueRef x);

/* These keep NaN. */
LLVMValueRef at_most(const math_builder *m, LLVMValueRef x, double limit);
LLVMValueRef at_least(const math_builder *m, LLVMValueRef x, double limit);

LLVMValueRef polynomial(const math_builder *m, LLVMValueRef x, math_series series);

/* x + x^3 P(x^2), given x^2. */
LLVMValueRef odd_polynomial(const math_builder *m, LLVMValueRef x, LLVMValueRef square, math_series series);

typedef struct math_integer {
    LLVMValueRef value; /* as a float */
    LLVMValueRef bits;  /* the low `fraction_bits - 1` hold the value plus an offset, in two's complement */
} math_integer;

/* The integer nearest to x * factor, which must be below 2^(fraction_bits - 2) in magnitude. */
math_integer nearest_integer(const math_builder *m, LLVMValueRef x, double factor, int offset);

/* x - n * constant, one part of the constant at a time. */
LLVMValueRef take_multiple(const math_builder *m, LLVMValueRef x, LLVMValueRef n, math_series constant);

/* The AVX-512 instruction `name`, such as "scalef". `control` is its immediate operand, or negative if it has none. */
LLVMValueRef math_avx512(const math_builder *m, const char *name, const LLVMValueRef *operands, int count, int control);

#endif
