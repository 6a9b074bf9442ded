/* A stage's function. */
#include "codegen/emit.h"

#include "runtime/stage.h"

#include <stdio.h>
#include <string.h>

static void add_attribute(code_builder *code, LLVMValueRef function, const char *name) {
    LLVMAddAttributeAtIndex(
        function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex,
        LLVMCreateEnumAttribute(code->context, LLVMGetEnumAttributeKindForName(name, strlen(name)), 0));
}

static LLVMValueRef begin_function(emitter *emit, const char *name) {
    code_builder *code = emit->code;
    LLVMTypeRef pointer = LLVMPointerTypeInContext(code->context, 0);
    LLVMTypeRef integer = code_int_type(code, 64, 0);
    LLVMValueRef function =
        LLVMAddFunction(code->module, name, LLVMFunctionType(integer, (LLVMTypeRef[]){pointer, pointer}, 2, false));
    add_attribute(code, function, "nounwind");
    LLVMPositionBuilderAtEnd(code->builder, LLVMAppendBasicBlockInContext(code->context, function, "entry"));
    memset(emit->instrs, 0, (size_t)emit->program->instr_count * sizeof(emitted));
    emit->frame = LLVMGetParam(function, 0);
    emit->task = LLVMGetParam(function, 1);
    emit->stays_in_cache =
        emit_arithmetic(emit, IR_OP_XOR, emit_task_integer(emit, offsetof(stage_task, streams)), emit_index(emit, 1));
    for (int pass = 0; pass < emit->program->pass_count; pass++) {
        emit->cursors[pass] = code_variable(code, integer);
        code_write(code, emit->cursors[pass], emit_index(emit, 0));
    }
    return function;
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

void emit_stage(code_builder *code, const loop_program *program, const char *name, emitted *instrs,
                LLVMValueRef *cursors) {
    emitter emit = {code, program, .instrs = instrs, .cursors = cursors};
    char other_name[256];
    (void)snprintf(other_name, sizeof other_name, "%s_singly", name);
    LLVMValueRef function = begin_function(&emit, program->blocks ? other_name : name);
    emit_body(&emit, program->body);
    end_function(&emit);
    if (!program->blocks)
        return;
    LLVMSetLinkage(function, LLVMInternalLinkage);
    emit = (emitter){code, program->blocks, .instrs = instrs, .cursors = cursors};
    begin_function(&emit, name);
    const loop *body = program->blocks->body;
    for (int i = 0; i < body->instrs.count; i++) {
        if (body->instrs.items[i]->inner)
            emit_blocks(&emit, function);
        else
            emit_instr(&emit, body->instrs.items[i]);
    }
    end_function(&emit);
}
