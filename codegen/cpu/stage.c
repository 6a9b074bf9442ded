/* A stage's function. */
#include "codegen/cpu/emit.h"

#include "runtime/plan/stage.h"

LLVMValueRef emit_declaration(code_builder *code, const char *name) {
    LLVMTypeRef pointer = LLVMPointerTypeInContext(code->context, 0);
    LLVMTypeRef type = LLVMFunctionType(code_int_type(code, 64, 0), (LLVMTypeRef[]){pointer, pointer}, 2, false);
    LLVMValueRef function = LLVMAddFunction(code->module, name, type);
    code_add_attribute(code, function, "nounwind");
    if (*code->target->tuning)
        LLVMAddTargetDependentFunctionAttr(function, "tune-cpu", code->target->tuning);
    return function;
}

static void begin_function(emitter *emit, LLVMValueRef function) {
    code_builder *code = emit->code;
    LLVMPositionBuilderAtEnd(code->builder, LLVMAppendBasicBlockInContext(code->context, function, "entry"));
    emit->frame = LLVMGetParam(function, 0);
    emit->task = LLVMGetParam(function, 1);
    emit->stays_in_cache =
        emit_arithmetic(emit, IR_OP_XOR, emit_task_integer(emit, offsetof(stage_task, streams)), emit_index(emit, 1));
}

static void end_function(emitter *emit) {
    code_builder *code = emit->code;
    if (emit->has_streamed) {
        /* Streamed stores are weakly ordered, so other threads may not see them without this. */
        LLVMBasicBlockRef after = code_if(code, LLVMBuildIsNull(code->builder, emit->stays_in_cache, ""));
        code_intrinsic(code, "llvm.x86.sse.sfence", NULL, 0, NULL, 0);
        code_continue_in(code, after);
    }
    LLVMBuildRet(code->builder, emit_index(emit, STAGE_DONE));
}

void emit_stage(code_builder *code, const loop_program *program, LLVMValueRef function, LLVMValueRef single_rows,
                emitted *instrs) {
    emitter emit = {code, program, .instrs = instrs};
    begin_function(&emit, function);
    const loop *body = program->body;
    if (!single_rows)
        emit_body(&emit, body);
    for (int i = 0; single_rows && i < body->instrs.count; i++) {
        if (body->instrs.items[i]->inner)
            emit_blocks(&emit, single_rows);
        else
            emit_instr(&emit, body->instrs.items[i]);
    }
    end_function(&emit);
}
