/* The scalar ops, on scalars or vectors. None may trap, since idle lanes hold anything. */
#include "codegen/scalar/ops.h"

#include "codegen/math/math.h"

LLVMTypeRef emit_type(code_builder *code, serrate_dtype dtype, unsigned lanes) {
    if (dtype == SERRATE_FLOAT32)
        return code_vector_type(LLVMFloatTypeInContext(code->context), lanes);
    if (dtype == SERRATE_FLOAT64)
        return code_vector_type(LLVMDoubleTypeInContext(code->context), lanes);
    return code_int_type(code, dtype == SERRATE_BOOL ? 1 : (unsigned)dtype_bits(dtype), lanes);
}

LLVMValueRef emit_const(code_builder *code, serrate_dtype dtype, element bits, unsigned lanes) {
    LLVMTypeRef type = emit_type(code, dtype, lanes);
    bool is_real = dtype_is_float(dtype) && !dtype_is_half(dtype);
    return is_real ? code_real(type, element_to_double(dtype, bits)) : code_int(type, bits);
}

static LLVMValueRef compare(code_builder *code, ir_op op, serrate_dtype dtype, LLVMValueRef a, LLVMValueRef b) {
    static const struct {
        LLVMRealPredicate on_floats;
        LLVMIntPredicate on_signed, on_unsigned;
    } predicates[] = {
        /* eq, ne, lt and le, as ops.def lists them */
        {LLVMRealOEQ, LLVMIntEQ, LLVMIntEQ},
        {LLVMRealUNE, LLVMIntNE, LLVMIntNE},
        {LLVMRealOLT, LLVMIntSLT, LLVMIntULT},
        {LLVMRealOLE, LLVMIntSLE, LLVMIntULE},
    };
    if (dtype_is_float(dtype))
        return LLVMBuildFCmp(code->builder, predicates[op - IR_OP_EQ].on_floats, a, b, "");
    return LLVMBuildICmp(code->builder,
                         dtype_is_unsigned(dtype) ? predicates[op - IR_OP_EQ].on_unsigned
                                                  : predicates[op - IR_OP_EQ].on_signed,
                         a, b, "");
}

static LLVMValueRef choose(code_builder *code, LLVMValueRef condition, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildSelect(code->builder, condition, a, b, "");
}

static LLVMValueRef equals(code_builder *code, LLVMValueRef a, int64_t constant) {
    return LLVMBuildICmp(code->builder, LLVMIntEQ, a, code_int(LLVMTypeOf(a), constant), "");
}

/* No vector unit divides integers, but a float that holds them exactly gives their exact quotient. */
static LLVMValueRef quotient(code_builder *code, serrate_dtype dtype, LLVMValueRef a, LLVMValueRef b,
                             bool is_constant) {
    LLVMBuilderRef builder = code->builder;
    bool is_unsigned = dtype_is_unsigned(dtype);
    if (is_constant || !code_lanes(a) || dtype_bits(dtype) == 64 || dtype == SERRATE_UINT32)
        return LLVMBuildBinOp(builder, is_unsigned ? LLVMUDiv : LLVMSDiv, a, b, "");
    serrate_dtype exact = dtype_bits(dtype) < 32 ? SERRATE_FLOAT32 : SERRATE_FLOAT64;
    LLVMValueRef ratio =
        LLVMBuildFDiv(builder, emit_convert(code, a, dtype, exact), emit_convert(code, b, dtype, exact), "");
    return LLVMBuildTruncOrBitCast(builder, code_to_integer(code, ratio, 32), LLVMTypeOf(a), "");
}

static LLVMValueRef divide_integers(code_builder *code, ir_op op, serrate_dtype dtype, LLVMValueRef a, LLVMValueRef b) {
    LLVMBuilderRef builder = code->builder;
    LLVMTypeRef type = LLVMTypeOf(a);
    /* Dividing by 0 or -1 can trap; both quotients are a * b, and both remainders are zero. */
    LLVMValueRef is_special = equals(code, b, 0);
    if (!dtype_is_unsigned(dtype))
        is_special = LLVMBuildOr(builder, is_special, equals(code, b, -1), "");
    LLVMValueRef divisor = choose(code, is_special, code_int(type, 1), b);
    LLVMValueRef whole = quotient(code, dtype, a, divisor, LLVMIsConstant(b));
    if (op == IR_OP_REM)
        return LLVMBuildSub(builder, a, LLVMBuildMul(builder, whole, divisor, ""), "");
    return choose(code, is_special, LLVMBuildMul(builder, a, b, ""), whole);
}

static LLVMValueRef shift(code_builder *code, ir_op op, serrate_dtype dtype, LLVMValueRef a, LLVMValueRef count) {
    LLVMTypeRef type = LLVMTypeOf(a);
    LLVMValueRef most = code_int(type, dtype_bits(dtype) - 1);
    LLVMValueRef is_in_range = LLVMBuildICmp(code->builder, LLVMIntULE, count, most, "");
    if (op == IR_OP_SHR && !dtype_is_unsigned(dtype))
        return LLVMBuildAShr(code->builder, a, choose(code, is_in_range, count, most), "");
    /* If it sees one count in the test and in the shift, LLVM 22 drops the test for PTX, and the count's upper half. */
    count = LLVMBuildAnd(code->builder, count, most, "");
    LLVMValueRef shifted = LLVMBuildBinOp(code->builder, op == IR_OP_SHL ? LLVMShl : LLVMLShr, a, count, "");
    return choose(code, is_in_range, shifted, code_int(type, 0));
}

/* By squaring, until no lane has a bit of its exponent left. */
static LLVMValueRef integer_power(code_builder *code, serrate_dtype dtype, LLVMValueRef base, LLVMValueRef exponent) {
    LLVMBuilderRef builder = code->builder;
    LLVMTypeRef type = LLVMTypeOf(base);
    LLVMValueRef zero = code_int(type, 0);
    LLVMValueRef one = code_int(type, 1);
    LLVMValueRef is_negative = compare(code, IR_OP_LT, dtype, exponent, zero);
    LLVMValueRef is_unit = LLVMBuildOr(builder, equals(code, base, 1), equals(code, base, -1), "");
    LLVMValueRef power = code_variable(code, type);
    LLVMValueRef square = code_variable(code, type);
    LLVMValueRef rest = code_variable(code, type);
    code_write(code, power, choose(code, is_negative, choose(code, is_unit, one, zero), one));
    code_write(code, square, base);
    code_write(code, rest, choose(code, is_negative, LLVMBuildAnd(builder, exponent, one, ""), exponent));

    LLVMBasicBlockRef step = code_basic_block(code, "power");
    LLVMBasicBlockRef done = code_basic_block(code, "powered");
    code_continue_in(code, step);
    LLVMValueRef factor = code_read(code, square);
    LLVMValueRef bits = code_read(code, rest);
    LLVMValueRef is_odd = equals(code, LLVMBuildAnd(builder, bits, one, ""), 1);
    code_write(code, power, LLVMBuildMul(builder, code_read(code, power), choose(code, is_odd, factor, one), ""));
    code_write(code, square, LLVMBuildMul(builder, factor, factor, ""));
    bits = LLVMBuildLShr(builder, bits, one, "");
    code_write(code, rest, bits);
    LLVMBuildCondBr(builder, code_any(code, LLVMBuildICmp(builder, LLVMIntNE, bits, zero, "")), step, done);
    code_continue_in(code, done);
    return code_read(code, power);
}

/* Euclid's algorithm, on magnitudes taken as unsigned. A lane that is done divides by one, and keeps its value. */
static LLVMValueRef greatest_common_divisor(code_builder *code, serrate_dtype dtype, LLVMValueRef a, LLVMValueRef b) {
    LLVMBuilderRef builder = code->builder;
    LLVMTypeRef type = LLVMTypeOf(a);
    LLVMValueRef first = code_variable(code, type);
    LLVMValueRef second = code_variable(code, type);
    code_write(code, first, emit_binary(code, IR_OP_ABS, dtype, a, a));
    code_write(code, second, emit_binary(code, IR_OP_ABS, dtype, b, b));

    LLVMBasicBlockRef step = code_basic_block(code, "euclid");
    LLVMBasicBlockRef done = code_basic_block(code, "divisor");
    code_continue_in(code, step);
    LLVMValueRef dividend = code_read(code, first);
    LLVMValueRef divisor = code_read(code, second);
    LLVMValueRef is_done = equals(code, divisor, 0);
    LLVMValueRef rest = LLVMBuildURem(builder, dividend, choose(code, is_done, code_int(type, 1), divisor), "");
    code_write(code, first, choose(code, is_done, dividend, divisor));
    code_write(code, second, rest);
    LLVMBuildCondBr(builder, code_any(code, LLVMBuildICmp(builder, LLVMIntNE, rest, code_int(type, 0), "")), step,
                    done);
    code_continue_in(code, done);
    return code_read(code, first);
}

/* Without a rounding instruction: adding 2^(digits - 1) leaves no room for a fraction. */
static LLVMValueRef round_by_adding(code_builder *code, ir_op op, serrate_dtype dtype, LLVMValueRef x) {
    LLVMBuilderRef builder = code->builder;
    LLVMTypeRef type = LLVMTypeOf(x);
    LLVMValueRef large = code_real(type, dtype == SERRATE_FLOAT32 ? 0x1p23 : 0x1p52);
    LLVMValueRef one = code_real(type, 1);
    LLVMValueRef magnitude = code_call(code, "llvm.fabs", &x, 1);
    LLVMValueRef nearest = LLVMBuildFSub(builder, LLVMBuildFAdd(builder, magnitude, large, ""), large, "");
    LLVMValueRef from = op == IR_OP_TRUNC ? magnitude : x;
    if (op != IR_OP_TRUNC)
        nearest = code_call(code, "llvm.copysign", (LLVMValueRef[]){nearest, x}, 2);
    if (op == IR_OP_CEIL)
        nearest = choose(code, compare(code, IR_OP_LT, dtype, nearest, from), LLVMBuildFAdd(builder, nearest, one, ""),
                         nearest);
    else if (op != IR_OP_ROUND)
        nearest = choose(code, compare(code, IR_OP_LT, dtype, from, nearest), LLVMBuildFSub(builder, nearest, one, ""),
                         nearest);
    nearest = code_call(code, "llvm.copysign", (LLVMValueRef[]){nearest, x}, 2);
    return choose(code, compare(code, IR_OP_LT, dtype, magnitude, large), nearest, x);
}

static LLVMValueRef round_float(code_builder *code, ir_op op, const char *intrinsic, serrate_dtype dtype,
                                LLVMValueRef x) {
    return code->target->has_rounding ? code_call(code, intrinsic, &x, 1) : round_by_adding(code, op, dtype, x);
}

static LLVMValueRef absolute(code_builder *code, serrate_dtype dtype, LLVMValueRef x) {
    if (dtype_is_float(dtype))
        return code_call(code, "llvm.fabs", &x, 1);
    LLVMValueRef may_wrap = code_int(code_int_type(code, 1, 0), 0);
    return dtype_is_unsigned(dtype) ? x : code_call(code, "llvm.abs", (LLVMValueRef[]){x, may_wrap}, 2);
}

LLVMValueRef emit_op(code_builder *code, ir_op op, serrate_dtype dtype, serrate_dtype result_dtype,
                     const LLVMValueRef *operands) {
    LLVMBuilderRef builder = code->builder;
    bool is_float = dtype_is_float(dtype);
    LLVMValueRef a = operands[0];
    LLVMValueRef b = operands[ir_ops[op].arity > 1];
    switch (op) {
    case IR_OP_ADD: return LLVMBuildBinOp(builder, is_float ? LLVMFAdd : LLVMAdd, a, b, "");
    case IR_OP_SUB: return LLVMBuildBinOp(builder, is_float ? LLVMFSub : LLVMSub, a, b, "");
    case IR_OP_MUL: return LLVMBuildBinOp(builder, is_float ? LLVMFMul : LLVMMul, a, b, "");
    case IR_OP_DIV: return is_float ? LLVMBuildFDiv(builder, a, b, "") : divide_integers(code, op, dtype, a, b);
    case IR_OP_REM: return is_float ? emit_math(code, op, operands) : divide_integers(code, op, dtype, a, b);
    case IR_OP_MIN: return choose(code, compare(code, IR_OP_LT, dtype, b, a), b, a);
    case IR_OP_MAX: return choose(code, compare(code, IR_OP_LT, dtype, a, b), b, a);
    case IR_OP_NEG: return is_float ? LLVMBuildFNeg(builder, a, "") : LLVMBuildNeg(builder, a, "");
    case IR_OP_ABS: return absolute(code, dtype, a);
    case IR_OP_AND: return LLVMBuildAnd(builder, a, b, "");
    case IR_OP_OR: return LLVMBuildOr(builder, a, b, "");
    case IR_OP_XOR: return LLVMBuildXor(builder, a, b, "");
    case IR_OP_SHL:
    case IR_OP_SHR: return shift(code, op, dtype, a, b);
    case IR_OP_EQ:
    case IR_OP_NE:
    case IR_OP_LT:
    case IR_OP_LE: return compare(code, op, dtype, a, b);
    case IR_OP_SELECT: return choose(code, a, b, operands[2]);
    case IR_OP_CAST: return emit_convert(code, a, dtype, result_dtype);
    case IR_OP_BITCAST: return LLVMBuildBitCast(builder, a, emit_type(code, result_dtype, code_lanes(a)), "");
    case IR_OP_FMA: return code_call(code, "llvm.fma", operands, 3);
    case IR_OP_COPYSIGN: return code_call(code, "llvm.copysign", operands, 2);
    case IR_OP_FLOOR: return round_float(code, op, "llvm.floor", dtype, a);
    case IR_OP_CEIL: return round_float(code, op, "llvm.ceil", dtype, a);
    case IR_OP_ROUND: return round_float(code, op, "llvm.roundeven", dtype, a);
    case IR_OP_TRUNC: return code->target->has_rounding ? code_truncate(code, a) : round_by_adding(code, op, dtype, a);
    case IR_OP_SQRT: return code_call(code, "llvm.sqrt", operands, 1);
    case IR_OP_IPOW: return integer_power(code, dtype, a, b);
    case IR_OP_GCD: return greatest_common_divisor(code, dtype, a, b);
    case IR_OP_UNRANK: return emit_unrank(code, operands);
    case IR_OP_EXP:
    case IR_OP_EXP2:
    case IR_OP_EXPM1:
    case IR_OP_LOG:
    case IR_OP_LOG2:
    case IR_OP_LOG10:
    case IR_OP_LOG1P:
    case IR_OP_SIN:
    case IR_OP_COS:
    case IR_OP_TAN:
    case IR_OP_ASIN:
    case IR_OP_ACOS:
    case IR_OP_ATAN:
    case IR_OP_SINH:
    case IR_OP_COSH:
    case IR_OP_TANH:
    case IR_OP_ASINH:
    case IR_OP_ACOSH:
    case IR_OP_ATANH:
    case IR_OP_ERF:
    case IR_OP_ERFC:
    case IR_OP_POW:
    case IR_OP_ATAN2:
    case IR_OP_HYPOT: break;
    }
    return emit_math(code, op, operands);
}

LLVMValueRef emit_binary(code_builder *code, ir_op op, serrate_dtype dtype, LLVMValueRef a, LLVMValueRef b) {
    return emit_op(code, op, dtype, dtype, (LLVMValueRef[]){a, b, b});
}
