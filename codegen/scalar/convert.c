/* Casts, with the meaning of ir_convert(). None calls a helper: the 16-bit floats follow runtime/core/half.h. */
#include "codegen/scalar/ops.h"

#include "runtime/core/half.h"

#include <math.h>

static LLVMValueRef with(code_builder *code, LLVMOpcode opcode, LLVMValueRef value, int64_t constant) {
    return LLVMBuildBinOp(code->builder, opcode, value, code_int(LLVMTypeOf(value), constant), "");
}

static LLVMValueRef at_least(code_builder *code, LLVMValueRef bits, int64_t constant) {
    return LLVMBuildICmp(code->builder, LLVMIntSGE, bits, code_int(LLVMTypeOf(bits), constant), "");
}

static LLVMValueRef retype(code_builder *code, LLVMOpcode opcode, LLVMValueRef value, serrate_dtype dtype) {
    return LLVMBuildCast(code->builder, opcode, value, emit_type(code, dtype, code_lanes(value)), "");
}

static LLVMValueRef is_nan(code_builder *code, LLVMValueRef x) {
    return LLVMBuildFCmp(code->builder, LLVMRealUNO, x, x, "");
}

static LLVMTypeRef native_half(code_builder *code, LLVMValueRef like) {
    return code_vector_type(LLVMHalfTypeInContext(code->context), code_lanes(like));
}

static LLVMValueRef widen_half(code_builder *code, LLVMValueRef half, serrate_dtype dtype) {
    LLVMBuilderRef builder = code->builder;
    if (dtype == SERRATE_FLOAT16 && code->target->has_half_convert)
        return retype(code, LLVMFPExt, LLVMBuildBitCast(builder, half, native_half(code, half), ""), SERRATE_FLOAT32);
    LLVMValueRef bits = retype(code, LLVMZExt, half, SERRATE_INT32);
    if (dtype == SERRATE_BFLOAT16)
        return retype(code, LLVMBitCast, with(code, LLVMShl, bits, 16), SERRATE_FLOAT32);
    LLVMValueRef sign = with(code, LLVMShl, with(code, LLVMAnd, bits, 0x8000), 16);
    LLVMValueRef shifted = with(code, LLVMShl, with(code, LLVMAnd, bits, 0x7FFF), 13);
    LLVMValueRef unscaled = retype(code, LLVMBitCast, shifted, SERRATE_FLOAT32);
    LLVMValueRef finite = LLVMBuildFMul(builder, unscaled, code_real(LLVMTypeOf(unscaled), 0x1p112), "");
    LLVMValueRef magnitude =
        LLVMBuildSelect(builder, at_least(code, shifted, 0x7C00 << 13), with(code, LLVMOr, shifted, 0x7F800000),
                        retype(code, LLVMBitCast, finite, SERRATE_INT32), "");
    return retype(code, LLVMBitCast, LLVMBuildOr(builder, sign, magnitude, ""), SERRATE_FLOAT32);
}

/* Drops the low `count` bits, rounding to nearest and ties to even. */
static LLVMValueRef round_off(code_builder *code, LLVMValueRef bits, int count) {
    LLVMValueRef is_odd = with(code, LLVMAnd, with(code, LLVMLShr, bits, count), 1);
    LLVMValueRef nudged = LLVMBuildAdd(code->builder, with(code, LLVMAdd, bits, (1 << (count - 1)) - 1), is_odd, "");
    return with(code, LLVMLShr, nudged, count);
}

static LLVMValueRef float16_bits(code_builder *code, LLVMValueRef x, LLVMValueRef bits) {
    LLVMBuilderRef builder = code->builder;
    LLVMTypeRef type = LLVMTypeOf(bits);
    LLVMValueRef magnitude = with(code, LLVMAnd, bits, 0x7FFFFFFF);
    LLVMValueRef lifted = LLVMBuildFAdd(builder, retype(code, LLVMBitCast, magnitude, SERRATE_FLOAT32),
                                        code_real(LLVMTypeOf(x), 0.5), "");
    LLVMValueRef subnormal = with(code, LLVMSub, retype(code, LLVMBitCast, lifted, SERRATE_INT32), float_to_bits(0.5F));
    LLVMValueRef normal = round_off(code, with(code, LLVMSub, magnitude, 112 << 23), 13);
    LLVMValueRef special =
        LLVMBuildSelect(builder, is_nan(code, x), code_int(type, 0x7E00), code_int(type, 0x7C00), "");
    LLVMValueRef finite =
        LLVMBuildSelect(builder, at_least(code, magnitude, float_to_bits(0x1p-14F)), normal, subnormal, "");
    return LLVMBuildOr(builder, with(code, LLVMAnd, with(code, LLVMLShr, bits, 16), 0x8000),
                       LLVMBuildSelect(builder, at_least(code, magnitude, float_to_bits(0x1p16F)), special, finite, ""),
                       "");
}

/* The float16 that has just the value of the float32 `x`; or NULL if there may be none. */
static LLVMValueRef exact_half(code_builder *code, LLVMValueRef x) {
    LLVMBuilderRef builder = code->builder;
    if (LLVMIsConstant(x)) {
        LLVMValueRef half = LLVMBuildFPTrunc(builder, x, native_half(code, x), "");
        return LLVMBuildFPExt(builder, half, LLVMTypeOf(x), "") == x ? half : NULL;
    }
    if (LLVMIsAFPExtInst(x))
        return LLVMGetOperand(x, 0);
    if (!LLVMIsASelectInst(x))
        return NULL;
    LLVMValueRef yes = LLVMIsASelectInst(LLVMGetOperand(x, 1)) ? NULL : exact_half(code, LLVMGetOperand(x, 1));
    LLVMValueRef no = yes ? exact_half(code, LLVMGetOperand(x, 2)) : NULL;
    return no ? LLVMBuildSelect(builder, LLVMGetOperand(x, 0), yes, no, "") : NULL;
}

/* `x` rounded, by arithmetic in float16 if that gives the same bits; or NULL. It does for one operation on float16
 * operands, since float32 has more than twice their digits, which makes rounding twice harmless. */
static LLVMValueRef compute_in_half(code_builder *code, LLVMValueRef x) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(x);
    if (opcode != LLVMFAdd && opcode != LLVMFSub && opcode != LLVMFMul && opcode != LLVMFDiv)
        return exact_half(code, x);
    LLVMValueRef a = exact_half(code, LLVMGetOperand(x, 0));
    LLVMValueRef b = a ? exact_half(code, LLVMGetOperand(x, 1)) : NULL;
    return b ? LLVMBuildBinOp(code->builder, opcode, a, b, "") : NULL;
}

static LLVMValueRef narrow_to_half(code_builder *code, LLVMValueRef x, serrate_dtype dtype) {
    LLVMBuilderRef builder = code->builder;
    LLVMValueRef native = dtype == SERRATE_FLOAT16 && code->target->offers & CPU_FP16 ? compute_in_half(code, x) : NULL;
    if (native)
        return retype(code, LLVMBitCast, native, dtype);
    if (dtype == SERRATE_FLOAT16 && code->target->has_half_convert) {
        /* The fence keeps LLVM from doing the arithmetic before it in float16, or from rounding a float64 only once. */
        LLVMValueRef fenced = code_call(code, "llvm.arithmetic.fence", &x, 1);
        return retype(code, LLVMBitCast, LLVMBuildFPTrunc(builder, fenced, native_half(code, x), ""), dtype);
    }
    LLVMValueRef bits = retype(code, LLVMBitCast, x, SERRATE_INT32);
    LLVMValueRef rounded = dtype == SERRATE_FLOAT16
                               ? float16_bits(code, x, bits)
                               : LLVMBuildSelect(builder, is_nan(code, x), code_int(LLVMTypeOf(bits), 0x7FC0),
                                                 round_off(code, bits, 16), "");
    return retype(code, LLVMTrunc, rounded, dtype);
}

/* To int32 or int64, clamped. LLVM's saturating casts go lane by lane on x86. */
static LLVMValueRef truncate_clamped(code_builder *code, LLVMValueRef x, serrate_dtype dtype) {
    LLVMBuilderRef builder = code->builder;
    LLVMTypeRef real = LLVMTypeOf(x);
    LLVMTypeRef whole = emit_type(code, dtype, code_lanes(x));
    double limit = ldexp(1, dtype_bits(dtype) - 1);
    LLVMValueRef fits =
        LLVMBuildFCmp(builder, LLVMRealOLT, code_call(code, "llvm.fabs", &x, 1), code_real(real, limit), "");
    LLVMValueRef result =
        code_to_integer(code, LLVMBuildSelect(builder, fits, x, code_real(real, 0), ""), (unsigned)dtype_bits(dtype));
    result = LLVMBuildSelect(builder, LLVMBuildFCmp(builder, LLVMRealOGE, x, code_real(real, limit), ""),
                             code_int(whole, ir_identity(IR_OP_MIN, dtype)), result, "");
    return LLVMBuildSelect(builder, LLVMBuildFCmp(builder, LLVMRealOLE, x, code_real(real, -limit), ""),
                           code_int(whole, ir_identity(IR_OP_MAX, dtype)), result, "");
}

static LLVMValueRef float_to_integer(code_builder *code, LLVMValueRef x, serrate_dtype to) {
    LLVMBuilderRef builder = code->builder;
    if (to != SERRATE_UINT64) {
        serrate_dtype clamp = dtype_bits(to) == 64 || to == SERRATE_UINT32 ? SERRATE_INT64 : SERRATE_INT32;
        return emit_convert(code, truncate_clamped(code, x, clamp), clamp, to);
    }
    LLVMValueRef half_range = code_real(LLVMTypeOf(x), 0x1p63);
    LLVMValueRef is_high = LLVMBuildFCmp(builder, LLVMRealOGE, x, half_range, "");
    LLVMValueRef low = truncate_clamped(
        code, LLVMBuildSelect(builder, is_high, LLVMBuildFSub(builder, x, half_range, ""), x, ""), SERRATE_INT64);
    return LLVMBuildSelect(builder, is_high, with(code, LLVMXor, low, INT64_MIN), low, "");
}

LLVMValueRef emit_convert(code_builder *code, LLVMValueRef value, serrate_dtype from, serrate_dtype to) {
    if (from == to)
        return value;
    if (dtype_is_half(from))
        return emit_convert(code, widen_half(code, value, from), SERRATE_FLOAT32, to);
    if (dtype_is_half(to))
        return narrow_to_half(code, emit_convert(code, value, from, SERRATE_FLOAT32), to);
    if (to == SERRATE_BOOL)
        return emit_binary(code, IR_OP_NE, from, value, LLVMConstNull(LLVMTypeOf(value)));
    if (dtype_is_float(from) && dtype_is_float(to))
        return retype(code, to == SERRATE_FLOAT64 ? LLVMFPExt : LLVMFPTrunc, value, to);
    if (dtype_is_float(from))
        return float_to_integer(code, value, to);
    if (dtype_is_float(to))
        return retype(code, dtype_is_unsigned(from) ? LLVMUIToFP : LLVMSIToFP, value, to);
    return LLVMBuildIntCast2(code->builder, value, emit_type(code, to, code_lanes(value)), !dtype_is_unsigned(from),
                             "");
}
