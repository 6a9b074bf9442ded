/* Running LLVM: one context and target machine for each compile, and a short list of passes. */
#include "codegen/compile.h"

#include "codegen/backend.h"
#include "codegen/emit.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdio.h>
#include <string.h>

/* The vectors are explicit and values are already hoisted, so -O3 would take twice as long and gain nothing. */
static const char passes[] = "sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg";

void compile_symbol_name(const char *prefix, int stage, bool is_chunked, char name[COMPILE_NAME_BYTES]) {
    (void)snprintf(name, COMPILE_NAME_BYTES, "%s_stage%d_%s", prefix, stage, is_chunked ? "chunks" : "rows");
}

serrate_status compile_status(LLVMErrorRef error, serrate_error *err) {
    if (!error)
        return SERRATE_OK;
    char *reason = LLVMGetErrorMessage(error);
    error_write(err, SERRATE_INTERNAL, "LLVM: %s", reason);
    LLVMDisposeErrorMessage(reason);
    return SERRATE_INTERNAL;
}

static serrate_status message_status(bool has_failed, char *reason, serrate_error *err) {
    if (has_failed)
        error_write(err, SERRATE_INTERNAL, "LLVM: %s", reason);
    LLVMDisposeMessage(reason);
    return has_failed ? SERRATE_INTERNAL : SERRATE_OK;
}

static serrate_status add_function(code_builder *code, const loop_program *program, const char *prefix, int stage,
                                   serrate_error *err) {
    char name[COMPILE_NAME_BYTES];
    compile_symbol_name(prefix, stage, program->is_chunked, name);
    emitted *instrs = memory_allocate((size_t)program->instr_count * sizeof(emitted));
    LLVMValueRef *cursors = memory_allocate((size_t)program->pass_count * sizeof(LLVMValueRef));
    bool has_room = instrs && cursors;
    if (has_room)
        emit_stage(code, program, name, instrs, cursors);
    if (has_room && *code->target->tuning)
        LLVMAddTargetDependentFunctionAttr(LLVMGetNamedFunction(code->module, name), "tune-cpu", code->target->tuning);
    memory_free(instrs);
    memory_free(cursors);
    return has_room ? SERRATE_OK : error_set(err, SERRATE_NO_MEMORY, "no memory to generate code");
}

static serrate_status build_module(code_builder *code, const ir_program *program, LLVMTargetMachineRef backend,
                                   const char *prefix, serrate_error *err) {
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(backend);
    LLVMSetModuleDataLayout(code->module, layout);
    LLVMDisposeTargetData(layout);
    LLVMSetTarget(code->module, code->target->triple);
    for (int stage = 0; stage < program->stage_count; stage++) {
        TRY(add_function(code, program->stages[stage].rows, prefix, stage, err));
        if (program->stages[stage].chunks)
            TRY(add_function(code, program->stages[stage].chunks, prefix, stage, err));
    }
    char *reason = NULL;
    bool is_broken = LLVMVerifyModule(code->module, LLVMReturnStatusAction, &reason);
    TRY(message_status(is_broken, reason, err));
    stopwatch_lap(program->watch, PHASE_EMIT);
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(code->module, passes, backend, options);
    LLVMDisposePassBuilderOptions(options);
    stopwatch_lap(program->watch, PHASE_PASSES);
    return compile_status(error, err);
}

static serrate_status write_module(LLVMModuleRef module, LLVMTargetMachineRef backend, compile_form form,
                                   LLVMMemoryBufferRef *out, serrate_error *err) {
    if (form == COMPILE_LLVM) {
        char *printed = LLVMPrintModuleToString(module);
        *out = LLVMCreateMemoryBufferWithMemoryRangeCopy(printed, strlen(printed), "");
        LLVMDisposeMessage(printed);
        return SERRATE_OK;
    }
    char *reason = NULL;
    bool has_failed = LLVMTargetMachineEmitToMemoryBuffer(
        backend, module, form == COMPILE_OBJECT ? LLVMObjectFile : LLVMAssemblyFile, &reason, out);
    return message_status(has_failed, reason, err);
}

serrate_status compile_program(const ir_program *program, const target *machine, const char *prefix, compile_form form,
                               LLVMMemoryBufferRef *out, serrate_error *err) {
    LLVMTargetMachineRef backend = backend_create(machine);
    code_builder code = {.target = machine, .context = LLVMContextCreate()};
    LLVMContextSetDiscardValueNames(code.context, form == COMPILE_OBJECT);
    code.module = LLVMModuleCreateWithNameInContext(prefix, code.context);
    code.builder = LLVMCreateBuilderInContext(code.context);
    serrate_status status = build_module(&code, program, backend, prefix, err);
    if (status == SERRATE_OK)
        status = write_module(code.module, backend, form, out, err);
    LLVMDisposeBuilder(code.builder);
    LLVMContextDispose(code.context);
    LLVMDisposeTargetMachine(backend);
    stopwatch_lap(program->watch, PHASE_MACHINE_CODE);
    return status;
}
