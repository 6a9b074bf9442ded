/* The functions of stages that share their code. Each is a table and a jump, which is the least work for LLVM. */
#include "codegen/compile/entries.h"

#include "codegen/compile/compile.h"
#include "codegen/cpu/emit.h"

static void begin_body(code_builder *code, LLVMValueRef function) {
    LLVMPositionBuilderAtEnd(code->builder, LLVMAppendBasicBlockInContext(code->context, function, "entry"));
}

static LLVMValueRef return_call(code_builder *code, LLVMValueRef function, LLVMValueRef *arguments, unsigned count) {
    LLVMValueRef status =
        LLVMBuildCall2(code->builder, LLVMGlobalGetValueType(function), function, arguments, count, "");
    LLVMBuildRet(code->builder, status);
    return status;
}

/* A function of the call's frame, the task, and a table of `slot_count` slots. */
static LLVMValueRef define_gather(code_builder *code, LLVMValueRef shared, int slot_count) {
    LLVMBuilderRef builder = code->builder;
    LLVMTypeRef pointer = LLVMPointerTypeInContext(code->context, 0);
    LLVMTypeRef word = code_int_type(code, 64, 0);
    LLVMTypeRef slot_type = code_int_type(code, 32, 0);
    LLVMValueRef gather = LLVMAddFunction(code->module, "gather_slots",
                                          LLVMFunctionType(word, (LLVMTypeRef[]){pointer, pointer, pointer}, 3, false));
    LLVMSetLinkage(gather, LLVMInternalLinkage);
    code_add_attribute(code, gather, "nounwind");
    begin_body(code, gather);
    LLVMValueRef own_frame = code_variable(code, LLVMArrayType2(word, (uint64_t)max_i64(slot_count, 1)));
    if (slot_count > 0) {
        code_loop each = code_loop_begin(code);
        LLVMValueRef entry = LLVMBuildGEP2(builder, slot_type, LLVMGetParam(gather, 2), &each.index, 1, "");
        LLVMValueRef slot = LLVMBuildLoad2(builder, slot_type, entry, "");
        LLVMValueRef source = LLVMBuildGEP2(builder, word, LLVMGetParam(gather, 0), &slot, 1, "");
        LLVMBuildStore(builder, LLVMBuildLoad2(builder, word, source, ""),
                       LLVMBuildGEP2(builder, word, own_frame, &each.index, 1, ""));
        code_loop_end(code, each, 1, code_int(word, slot_count));
    }
    return_call(code, shared, (LLVMValueRef[]){own_frame, LLVMGetParam(gather, 1)}, 2);
    return gather;
}

static LLVMValueRef define_table(code_builder *code, const ir_stage *stage) {
    LLVMValueRef slots = LLVMConstDataArray(code_int_type(code, 32, 0), (const char *)stage->slots.items,
                                            (size_t)stage->slots.count * sizeof(int32_t));
    LLVMValueRef table = LLVMAddGlobal(code->module, LLVMTypeOf(slots), "slots");
    LLVMSetInitializer(table, slots);
    LLVMSetGlobalConstant(table, true);
    LLVMSetLinkage(table, LLVMPrivateLinkage);
    return table;
}

void entries_define(code_builder *code, const ir_program *program, const char *prefix, int number, bool is_chunked,
                    LLVMValueRef shared) {
    const ir_stage *original = &program->stages[number];
    LLVMValueRef gather = define_gather(code, shared, original->slots.count);
    for (int i = -1; i < original->repeats.count; i++) {
        int stage = i < 0 ? number : original->repeats.items[i];
        char name[COMPILE_NAME_BYTES];
        compile_symbol_name(prefix, stage, is_chunked, name);
        LLVMValueRef entry = emit_declaration(code, name);
        begin_body(code, entry);
        LLVMValueRef table = define_table(code, &program->stages[stage]);
        LLVMSetTailCall(
            return_call(code, gather, (LLVMValueRef[]){LLVMGetParam(entry, 0), LLVMGetParam(entry, 1), table}, 3),
            true);
    }
}
