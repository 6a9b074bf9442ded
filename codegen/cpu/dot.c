/* Sums of bytes, and of their products, by Arm's dot products. These are exact, so only the speed differs. */
#include "codegen/cpu/emit.h"

enum { BYTES_PER_SUM = 4, FEWEST_LANES = 8 };

/* A value from before it was widened. `by` is LLVMZExt if its lanes cannot be negative, and else LLVMSExt. */
typedef struct widened {
    LLVMValueRef source;
    LLVMOpcode by;
} widened;

static widened before_widening(LLVMValueRef value) {
    if (LLVMIsAZExtInst(value))
        return (widened){LLVMGetOperand(value, 0), LLVMZExt};
    return LLVMIsASExtInst(value) ? before_widening(LLVMGetOperand(value, 0)) : (widened){value, LLVMSExt};
}

static unsigned bits_of(LLVMValueRef value) {
    return LLVMGetIntTypeWidth(code_scalar_type(LLVMTypeOf(value)));
}

/* Whether `item` is exactly the product of two bytes of one signedness. A lone byte is its product with one. */
static bool find_factors(LLVMValueRef item, widened factors[2]) {
    factors[0] = before_widening(item);
    LLVMValueRef product = factors[0].source;
    if (bits_of(product) == 8) {
        factors[1] = (widened){code_int(LLVMTypeOf(product), 1), factors[0].by};
        return true;
    }
    if (factors[0].by != LLVMSExt || LLVMGetInstructionOpcode(product) != LLVMMul || bits_of(product) < 32)
        return false;
    for (unsigned i = 0; i < 2; i++)
        factors[i] = before_widening(LLVMGetOperand(product, i));
    return bits_of(factors[0].source) == 8 && bits_of(factors[1].source) == 8 && factors[0].by == factors[1].by;
}

LLVMValueRef emit_dot_product(emitter *emit, const loop_instr *fold) {
    code_builder *code = emit->code;
    widened factors[2];
    if (!(code->target->offers & CPU_DOT) || !fold->loop->lanes || emit->lanes < FEWEST_LANES || fold->combiner ||
        fold->op != IR_OP_ADD || fold->operand_count != 1 || dtype_is_float(fold->dtype) ||
        dtype_bits(fold->dtype) < 32 || !find_factors(emit_vector(emit, fold->operands[0]), factors))
        return NULL;
    LLVMValueRef active = emit_active(emit, fold);
    if (active)
        factors[0].source =
            LLVMBuildSelect(code->builder, active, factors[0].source, LLVMConstNull(LLVMTypeOf(factors[0].source)), "");
    LLVMTypeRef types[] = {code_int_type(code, 32, emit->lanes / BYTES_PER_SUM), code_int_type(code, 32, emit->lanes)};
    LLVMValueRef words[2];
    for (int i = 0; i < 2; i++)
        words[i] = LLVMBuildCast(code->builder, factors[i].by, factors[i].source, types[1], "");
    LLVMValueRef operands[] = {LLVMConstNull(types[0]), LLVMBuildMul(code->builder, words[0], words[1], "")};
    LLVMValueRef sums = code_intrinsic(code, "llvm.vector.partial.reduce.add", types, 2, operands, 2);
    return code_slice(code, emit_convert(code, sums, SERRATE_INT32, fold->dtype), 0, emit->lanes);
}
