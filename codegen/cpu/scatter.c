/* Folding items into the bins that their keys pick. Two lanes may have one key, so the lanes take turns, in order. */
#include "codegen/cpu/emit.h"

static void fold_into(emitter *emit, const loop_instr *store, LLVMValueRef address, LLVMValueRef value) {
    LLVMBuilderRef builder = emit->code->builder;
    LLVMValueRef before = LLVMBuildLoad2(builder, LLVMTypeOf(value), address, "");
    LLVMBuildStore(builder, emit_binary(emit->code, store->op, store->dtype, before, value), address);
}

static LLVMValueRef element_address(emitter *emit, const loop_instr *store, LLVMValueRef base, LLVMValueRef element) {
    return LLVMBuildGEP2(emit->code->builder, emit_stored_type(emit, store->dtype, 0), base, &element, 1, "");
}

/* A lane that has no item goes to a bin on the stack, since a branch on the data would often be mispredicted. Each lane
 * has its own, so that none waits for another. */
static LLVMValueRef divert_idle_lanes(emitter *emit, const loop_instr *store, LLVMValueRef addresses,
                                      LLVMValueRef active) {
    code_builder *code = emit->code;
    LLVMTypeRef type = emit_stored_type(emit, store->dtype, emit->lanes);
    LLVMValueRef idle = code_variable(code, type);
    if (emit->lanes)
        idle = element_address(emit, store, idle, emit_lane_numbers(emit, 64));
    return LLVMBuildSelect(code->builder, active, addresses, idle, "");
}

void emit_scatter(emitter *emit, const loop_instr *store) {
    code_builder *code = emit->code;
    LLVMValueRef addresses =
        element_address(emit, store, emit_value(emit, store->operands[0]), emit_vector(emit, store->operands[1]));
    LLVMValueRef values = emit_vector(emit, store->operands[2]);
    LLVMValueRef active = emit_active(emit, store);
    if (active)
        addresses = divert_idle_lanes(emit, store, addresses, active);
    if (!emit->lanes)
        fold_into(emit, store, addresses, values);
    for (unsigned lane = 0; lane < emit->lanes; lane++) {
        LLVMValueRef number = emit_index(emit, lane);
        fold_into(emit, store, LLVMBuildExtractElement(code->builder, addresses, number, ""),
                  LLVMBuildExtractElement(code->builder, values, number, ""));
    }
}
