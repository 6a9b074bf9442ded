/* The digits of a rank (see ir/graph/unrank.h), by a formula without branches. Counts are whole float64 numbers. */
#include "codegen/scalar/ops.h"

#include "ir/graph/unrank.h"

/* The bits of 2^52. A small whole number that is added to it shows in the low bits. */
#define WHOLE_NUMBER_BITS INT64_C(0x4330000000000000)

static LLVMValueRef apply(code_builder *code, ir_op op, LLVMValueRef a, LLVMValueRef b) {
    return emit_binary(code, op, SERRATE_FLOAT64, a, b);
}

static LLVMValueRef with_constant(code_builder *code, ir_op op, LLVMValueRef a, double b) {
    return apply(code, op, a, code_real(LLVMTypeOf(a), b));
}

static LLVMValueRef rounded(code_builder *code, ir_op op, LLVMValueRef x) {
    return emit_op(code, op, SERRATE_FLOAT64, SERRATE_FLOAT64, &x);
}

static double factorial(int k) {
    return k > 1 ? k * factorial(k - 1) : 1;
}

/* The product may be inexact, but by far less than rounding puts right. */
static LLVMValueRef binomial(code_builder *code, LLVMValueRef n, int k) {
    LLVMValueRef product = with_constant(code, IR_OP_MUL, n, 1 / factorial(k));
    for (int i = 1; i < k; i++)
        product = apply(code, IR_OP_MUL, product, with_constant(code, IR_OP_SUB, n, i));
    return k == 2 ? product : rounded(code, IR_OP_ROUND, product);
}

/* Good to a few parts in a million. */
static LLVMValueRef rough_root(code_builder *code, LLVMValueRef x, int k) {
    x = emit_convert(code, x, SERRATE_FLOAT64, SERRATE_FLOAT32);
    x = emit_op(code, IR_OP_LOG2, SERRATE_FLOAT32, SERRATE_FLOAT32, &x);
    x = emit_binary(code, IR_OP_MUL, SERRATE_FLOAT32, x, code_real(LLVMTypeOf(x), 1.0 / k));
    x = emit_op(code, IR_OP_EXP2, SERRATE_FLOAT32, SERRATE_FLOAT32, &x);
    return emit_convert(code, x, SERRATE_FLOAT32, SERRATE_FLOAT64);
}

/* The largest n for which C(n, k) is at most `rank`. */
static LLVMValueRef largest_within(code_builder *code, LLVMValueRef rank, int k) {
    if (k == 1)
        return rank;
    if (k == 2) {
        LLVMValueRef square = with_constant(code, IR_OP_ADD, apply(code, IR_OP_ADD, rank, rank), 0.25);
        return rounded(code, IR_OP_FLOOR, with_constant(code, IR_OP_ADD, rounded(code, IR_OP_SQRT, square), 0.5));
    }
    /* k! C(n, k) is a little under (n - (k - 1) / 2)^k. With a margin for the root's error, the guess is never too
     * high. It is lowest where n is k, by less than k / 6 + 1. */
    static const double margin = 0.4;
    LLVMValueRef root = rough_root(code, with_constant(code, IR_OP_MUL, rank, factorial(k)), k);
    LLVMValueRef n = rounded(code, IR_OP_FLOOR, with_constant(code, IR_OP_ADD, root, ((k - 1) / 2.0) - margin));
    n = with_constant(code, IR_OP_MAX, n, k - 1);
    for (int step = 0; step <= k / 6; step++) {
        LLVMValueRef next = with_constant(code, IR_OP_ADD, n, 1);
        n = LLVMBuildSelect(code->builder, apply(code, IR_OP_LE, binomial(code, next, k), rank), next, n, "");
    }
    return n;
}

void emit_unrank_digits(code_builder *code, LLVMValueRef rank, int count, LLVMValueRef *digits) {
    LLVMBuilderRef builder = code->builder;
    LLVMTypeRef integer = LLVMTypeOf(rank);
    unsigned lanes = code_lanes(rank);
    rank = LLVMBuildAnd(builder, rank, code_int(integer, (INT64_C(1) << UNRANK_BITS) - 1), "");
    rank = LLVMBuildOr(builder, rank, code_int(integer, WHOLE_NUMBER_BITS), "");
    rank = LLVMBuildBitCast(builder, rank, emit_type(code, SERRATE_FLOAT64, lanes), "");
    rank = with_constant(code, IR_OP_SUB, rank, 0x1p52);
    for (int place = 0; place < count; place++) {
        LLVMValueRef digit = largest_within(code, rank, count - place);
        digits[place] = code_to_integer(code, digit, 32);
        rank = apply(code, IR_OP_SUB, rank, binomial(code, digit, count - place));
    }
}

LLVMValueRef emit_unranked_item(code_builder *code, LLVMValueRef last, LLVMValueRef digit) {
    LLVMValueRef narrow_last = LLVMBuildTrunc(code->builder, last, code_int_type(code, 32, code_lanes(last)), "");
    LLVMValueRef item = LLVMBuildSub(code->builder, code_splat(code, narrow_last, code_lanes(digit)), digit, "");
    return LLVMBuildZExt(code->builder, item, code_int_type(code, 64, code_lanes(digit)), "");
}

LLVMValueRef emit_unrank(code_builder *code, const LLVMValueRef *operands) {
    LLVMValueRef which = code_lanes(operands[2]) ? LLVMGetAggregateElement(operands[2], 0) : operands[2];
    unrank_digit wanted = unrank_decode(LLVMConstIntGetSExtValue(which));
    LLVMValueRef digits[UNRANK_MOST_DIGITS];
    emit_unrank_digits(code, operands[0], wanted.count, digits);
    return emit_unranked_item(code, operands[1], digits[wanted.place]);
}
