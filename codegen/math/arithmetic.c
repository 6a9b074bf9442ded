/* The larger words in the vocabulary of the inline math functions. */
#include "codegen/math/arithmetic.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>

enum { MAX_LANES = 256 };

static bool holds_float32(LLVMValueRef value) {
    return LLVMGetTypeKind(code_scalar_type(LLVMTypeOf(value))) == LLVMFloatTypeKind;
}

math_builder math_builder_for(code_builder *code, LLVMValueRef operand) {
    bool narrow = holds_float32(operand);
    return (math_builder){.code = code,
                          .format = narrow ? &math_float32 : &math_float64,
                          .type = LLVMTypeOf(operand),
                          .bits_type = code_int_type(code, narrow ? 32 : 64, code_lanes(operand))};
}

LLVMValueRef widen(const math_builder *m, LLVMValueRef x) {
    LLVMTypeRef wide = code_vector_type(LLVMDoubleTypeInContext(m->code->context), code_lanes(x));
    return LLVMBuildFPExt(m->code->builder, x, wide, "");
}

/* Not llvm.fmuladd, which may fuse in one place and not in another. */
LLVMValueRef multiply_add(const math_builder *m, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c) {
    if (m->code->target->has_fma)
        return code_call(m->code, "llvm.fma", (LLVMValueRef[]){a, b, c}, 3);
    return add(m, multiply(m, a, b), c);
}

LLVMValueRef top_half(const math_builder *m, LLVMValueRef x) {
    return from_bits(m, bits_with(m, LLVMAnd, to_bits(m, x), -(INT64_C(1) << (m->format->fraction_bits + 2) / 2)));
}

/* Without FMA, by Dekker's method. */
math_pair exact_product(const math_builder *m, LLVMValueRef a, LLVMValueRef b) {
    LLVMValueRef high = multiply(m, a, b);
    if (m->code->target->has_fma)
        return (math_pair){high, multiply_add(m, a, b, negate(m, high))};
    LLVMValueRef a_top = top_half(m, a);
    LLVMValueRef b_top = top_half(m, b);
    LLVMValueRef a_rest = subtract(m, a, a_top);
    LLVMValueRef b_rest = subtract(m, b, b_top);
    LLVMValueRef low = multiply_add(m, a_top, b_rest, multiply_add(m, a_top, b_top, negate(m, high)));
    return (math_pair){high, multiply_add(m, a_rest, b_rest, multiply_add(m, a_rest, b_top, low))};
}

math_pair exact_sum(const math_builder *m, LLVMValueRef a, LLVMValueRef b) {
    LLVMValueRef high = add(m, a, b);
    return (math_pair){high, add(m, subtract(m, a, high), b)};
}

/* Each form is one instruction on its family. */
LLVMValueRef at_most(const math_builder *m, LLVMValueRef x, double limit) {
    if (m->code->target->family == TARGET_AARCH64)
        return code_call(m->code, "llvm.minimum", (LLVMValueRef[]){x, real(m, limit)}, 2);
    return choose(m, above(m, x, limit), real(m, limit), x);
}

LLVMValueRef at_least(const math_builder *m, LLVMValueRef x, double limit) {
    if (m->code->target->family == TARGET_AARCH64)
        return code_call(m->code, "llvm.maximum", (LLVMValueRef[]){x, real(m, limit)}, 2);
    return choose(m, below(m, x, limit), real(m, limit), x);
}

/* Horner's rule over every `step`th term from `first` on. */
static LLVMValueRef horner(const math_builder *m, LLVMValueRef x, math_series series, int first, int step) {
    int i = series.count - 1 - ((series.count - 1 - first) % step);
    LLVMValueRef sum = real(m, series.terms[i]);
    for (i -= step; i >= first; i -= step)
        sum = multiply_add(m, sum, x, real(m, series.terms[i]));
    return sum;
}

LLVMValueRef polynomial(const math_builder *m, LLVMValueRef x, math_series series) {
    enum { LONGEST_CHAIN = 9, LEADING_TERMS = 2 };
    if (series.count <= LONGEST_CHAIN)
        return horner(m, x, series, 0, 1);

    /* Two chains halve the latency. The leading terms stay in order, since they set the rounding error. */
    LLVMValueRef square = multiply(m, x, x);
    LLVMValueRef even = horner(m, square, series, LEADING_TERMS, 2);
    LLVMValueRef sum = multiply_add(m, horner(m, square, series, LEADING_TERMS + 1, 2), x, even);
    for (int i = LEADING_TERMS - 1; i >= 0; i--)
        sum = multiply_add(m, sum, x, real(m, series.terms[i]));
    return sum;
}

LLVMValueRef odd_polynomial(const math_builder *m, LLVMValueRef x, LLVMValueRef square, math_series series) {
    return multiply_add(m, multiply(m, polynomial(m, square, series), square), x, x);
}

/* Adding a number whose last place is 1 rounds to an integer, on every target, and leaves it in the low bits. */
math_integer nearest_integer(const math_builder *m, LLVMValueRef x, double factor, int offset) {
    LLVMValueRef shift = real(m, ldexp(1.5, m->format->fraction_bits) + offset);
    LLVMValueRef shifted = factor == 1 ? add(m, x, shift) : multiply_add(m, x, real(m, factor), shift);
    return (math_integer){.value = subtract(m, shifted, shift), .bits = to_bits(m, shifted)};
}

LLVMValueRef take_multiple(const math_builder *m, LLVMValueRef x, LLVMValueRef n, math_series constant) {
    for (int i = 0; i < constant.count; i++)
        x = multiply_add(m, n, real(m, -constant.terms[i]), x);
    return x;
}

/* `whole`, with its lanes from `first` on taken from `piece`. */
static LLVMValueRef insert_piece(code_builder *code, LLVMValueRef whole, LLVMValueRef piece, unsigned first) {
    unsigned lanes = code_lanes(whole);
    assert(lanes <= MAX_LANES);
    LLVMValueRef picks[MAX_LANES];
    for (unsigned lane = 0; lane < lanes; lane++)
        picks[lane] = code_int(code_int_type(code, 32, 0), lane < first ? lane : lanes + lane - first);
    return LLVMBuildShuffleVector(code->builder, whole, code_slice(code, piece, 0, lanes),
                                  LLVMConstVector(picks, lanes), "");
}

typedef struct avx512_call {
    const char *name;
    int control;
} avx512_call;

static LLVMValueRef call_avx512(code_builder *code, const LLVMValueRef *operands, int count, const avx512_call *call) {
    enum { CURRENT_ROUNDING = 4 };
    bool narrow = holds_float32(operands[0]);
    unsigned lanes = code_lanes(operands[0]);
    unsigned bits = lanes * (narrow ? 32 : 64);
    char name[64];
    (void)snprintf(name, sizeof name, "llvm.x86.avx512.mask.%s.%s.%u", call->name, narrow ? "ps" : "pd", bits);

    LLVMValueRef arguments[6];
    unsigned used = 0;
    for (int i = 0; i < count; i++)
        arguments[used++] = operands[i];
    if (call->control >= 0)
        arguments[used++] = code_int(code_int_type(code, 32, 0), call->control);
    arguments[used++] = LLVMConstNull(LLVMTypeOf(operands[0]));
    arguments[used++] = code_int(code_int_type(code, lanes < 8 ? 8 : lanes, 0), -1);
    if (bits == 512)
        arguments[used++] = code_int(code_int_type(code, 32, 0), CURRENT_ROUNDING);
    return code_intrinsic(code, name, NULL, 0, arguments, used);
}

static LLVMValueRef call_by_pieces(code_builder *code, const LLVMValueRef *operands, int count, unsigned piece_lanes,
                                   const avx512_call *call) {
    unsigned lanes = code_lanes(operands[0]);
    if (lanes == piece_lanes)
        return call_avx512(code, operands, count, call);

    LLVMValueRef pieces[2];
    assert(count == 1 || count == 2);
    if (!lanes) {
        for (int i = 0; i < count; i++)
            pieces[i] = code_splat(code, operands[i], piece_lanes);
        LLVMValueRef first_lane = code_int(code_int_type(code, 32, 0), 0);
        return LLVMBuildExtractElement(code->builder, call_avx512(code, pieces, count, call), first_lane, "");
    }
    LLVMValueRef whole = NULL;
    for (unsigned first = 0; first < lanes; first += piece_lanes) {
        for (int i = 0; i < count; i++)
            pieces[i] = code_slice(code, operands[i], first, piece_lanes);
        LLVMValueRef piece = call_avx512(code, pieces, count, call);
        whole = whole ? insert_piece(code, whole, piece, first) : code_slice(code, piece, 0, lanes);
    }
    return whole;
}

LLVMValueRef math_avx512(const math_builder *m, const char *name, const LLVMValueRef *operands, int count,
                         int control) {
    unsigned lane_bytes = is_float32(m) ? 4 : 8;
    unsigned bytes = 16;
    while (bytes < code_lanes(operands[0]) * lane_bytes && bytes < (unsigned)m->code->target->vector_bytes)
        bytes *= 2;
    return call_by_pieces(m->code, operands, count, bytes / lane_bytes, &(avx512_call){name, control});
}
