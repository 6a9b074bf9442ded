/* Gathering from a row in scratch. If a register or two hold the row, that is a permutation of their lanes. */
#include "codegen/cpu/emit.h"

bool emit_can_permute(const emitter *emit, const loop_instr *load) {
    const loop_instr *scratch = load->operands[0];
    const target *target = emit->code->target;
    return scratch->kind == LOOP_SCRATCH && scratch->operand_count == 1 && !emit->give_up &&
           load->operands[1]->pattern == LOOP_VARYING && target->family == TARGET_X86 && target->vector_bytes >= 32 &&
           serrate_dtype_size(load->dtype) == 4 && (int)emit->lanes * 4 == target->vector_bytes;
}

/* From the register's worth of items that starts at `first`. Scratch is padded, so all of it can be read. */
static LLVMValueRef permuted(emitter *emit, const loop_instr *scratch, int64_t first, LLVMValueRef indices) {
    code_builder *code = emit->code;
    LLVMValueRef address = emit_offset(emit, emit_value(emit, scratch), emit_index(emit, 4 * first));
    LLVMValueRef items = LLVMBuildLoad2(code->builder, LLVMTypeOf(indices), address, "");
    LLVMSetAlignment(items, 4);
    const char *name = emit->lanes == 8 ? "llvm.x86.avx2.permd" : "llvm.x86.avx512.permvar.si.512";
    return code_intrinsic(code, name, NULL, 0, (LLVMValueRef[]){items, indices}, 2);
}

/* Idle lanes read the first item, which saves a branch for each where the target has no fast gather. */
static LLVMValueRef gathered(emitter *emit, const loop_instr *load) {
    code_builder *code = emit->code;
    LLVMValueRef indices = emit_vector(emit, load->operands[1]);
    LLVMValueRef active = emit_active(emit, load);
    if (active)
        indices = LLVMBuildSelect(code->builder, active, indices, LLVMConstNull(LLVMTypeOf(indices)), "");
    LLVMValueRef addresses =
        LLVMBuildGEP2(code->builder, code_int_type(code, 32, 0), emit_value(emit, load->operands[0]), &indices, 1, "");
    return emit_masked_load(emit, SERRATE_INT32, addresses, NULL);
}

LLVMValueRef emit_permuting_load(emitter *emit, const loop_instr *load) {
    code_builder *code = emit->code;
    const loop_instr *scratch = load->operands[0];
    LLVMValueRef length = emit_value(emit, scratch->operands[0]);
    int64_t lanes = emit->lanes;
    LLVMValueRef indices = emit_convert(code, emit_vector(emit, load->operands[1]), SERRATE_INT64, SERRATE_INT32);
    LLVMValueRef result = code_variable_from(code, permuted(emit, scratch, 0, indices));

    LLVMBasicBlockRef done = code_if_rarely(code, emit_arithmetic(emit, IR_OP_LT, emit_index(emit, lanes), length));
    LLVMBasicBlockRef is_long = code_if(code, emit_arithmetic(emit, IR_OP_LE, length, emit_index(emit, 2 * lanes)));
    LLVMValueRef is_early = emit_binary(code, IR_OP_LT, SERRATE_INT32, indices, code_int(LLVMTypeOf(indices), lanes));
    LLVMValueRef late = permuted(emit, scratch, lanes, indices);
    code_write(code, result, LLVMBuildSelect(code->builder, is_early, code_read(code, result), late, ""));
    LLVMBuildBr(code->builder, done);
    code_continue_in(code, is_long);
    code_write(code, result, gathered(emit, load));
    code_continue_in(code, done);

    LLVMValueRef bits = code_read(code, result);
    if (load->predicate)
        bits = LLVMBuildSelect(code->builder, emit_vector(emit, load->predicate), bits, LLVMConstNull(LLVMTypeOf(bits)),
                               "");
    return LLVMBuildBitCast(code->builder, bits, emit_stored_type(emit, load->dtype, emit->lanes), "");
}
