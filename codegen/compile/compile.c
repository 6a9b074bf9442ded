/* Running LLVM: one context and target machine for each compile, and a short list of passes. */
#include "codegen/compile/compile.h"

#include "codegen/cpu/emit.h"
#include "codegen/gpu/kernel.h"
#include "codegen/llvm/backend.h"
#include "codegen/llvm/conventions.h"
#include "codegen/llvm/guard.h"
#include "codegen/llvm/spirv_turn.h"
#include "runtime/core/float_modes.h"
#include "runtime/core/threads.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdio.h>
#include <string.h>

/* The vectors are explicit and values are already hoisted, so -O3 would take twice as long and gain nothing. */
static const char *passes_for(const target *machine) {
    /* instcombine makes integer widths and intrinsics that SPIR-V lacks. The driver optimises in any case. */
    if (machine->family == TARGET_SPIRV)
        return "sroa,early-cse";
    return "sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg";
}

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

/* One module: all of a program's functions, or one of two halves that are compiled side by side. */
typedef struct unit {
    const ir_program *program;
    const target *machine;
    const char *prefix;
    enum { FIRST_HALF, SECOND_HALF, WHOLE } share;
    stopwatch *watch;
    /* The JIT's code has no unwind tables. They would go on a list that every C++ exception in the host searches. */
    bool is_for_jit;
    int64_t loads[2]; /* of the halves so far */
    code_builder code;
} unit;

/* Each function goes to the half that has less so far. */
static serrate_status define_if_ours(unit *unit, const loop_program *program, LLVMValueRef function,
                                     LLVMValueRef single_rows, serrate_error *err) {
    unsigned half = unit->loads[SECOND_HALF] < unit->loads[FIRST_HALF];
    unit->loads[half] += (int64_t)program->instr_count * (single_rows ? 2 : 1);
    if (unit->share != WHOLE && unit->share != half)
        return SERRATE_OK;
    emitted *instrs = memory_allocate((size_t)program->instr_count * sizeof(emitted));
    if (!instrs)
        return error_set(err, SERRATE_NO_MEMORY, "no memory to generate code");
    emit_stage(&unit->code, program, function, single_rows, instrs);
    memory_free(instrs);
    return SERRATE_OK;
}

static serrate_status add_stage(unit *unit, int number, serrate_error *err) {
    loop_program *const *forms = unit->program->stages[number].forms;
    char name[COMPILE_NAME_BYTES];
    compile_symbol_name(unit->prefix, number, false, name);
    LLVMValueRef rows = emit_declaration(&unit->code, name);
    if (forms[FORM_BLOCKS]) {
        char other_name[COMPILE_NAME_BYTES + sizeof "_singly"];
        (void)snprintf(other_name, sizeof other_name, "%s_singly", name);
        LLVMValueRef single_rows = emit_declaration(&unit->code, other_name);
        if (unit->share == WHOLE)
            LLVMSetLinkage(single_rows, LLVMInternalLinkage);
        TRY(define_if_ours(unit, forms[FORM_BLOCKS], rows, single_rows, err));
        rows = single_rows;
    }
    TRY(define_if_ours(unit, forms[FORM_PLAIN], rows, NULL, err));
    compile_symbol_name(unit->prefix, number, true, name);
    return forms[FORM_CHUNKS] ? define_if_ours(unit, forms[FORM_CHUNKS], emit_declaration(&unit->code, name), NULL, err)
                              : SERRATE_OK;
}

static serrate_status add_functions(unit *unit, serrate_error *err) {
    if (target_is_gpu(unit->machine)) {
        TRY(gpu_add_kernels(&unit->code, unit->program, err));
        return gpu_link_libdevice(&unit->code, err);
    }
    for (int stage = 0; stage < unit->program->stage_count; stage++)
        TRY(add_stage(unit, stage, err));
    conventions_protect_branches(&unit->code);
    if (!unit->is_for_jit)
        conventions_add_unwind_tables(&unit->code);
    return SERRATE_OK;
}

static serrate_status build_module(unit *unit, LLVMTargetMachineRef backend, serrate_error *err) {
    code_builder *code = &unit->code;
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(backend);
    LLVMSetModuleDataLayout(code->module, layout);
    LLVMDisposeTargetData(layout);
    LLVMSetTarget(code->module, code->target->triple);
    TRY(add_functions(unit, err));
    char *reason = NULL;
    bool is_broken = LLVMVerifyModule(code->module, LLVMReturnStatusAction, &reason);
    TRY(message_status(is_broken, reason, err));
    stopwatch_lap(unit->watch, PHASE_EMIT);
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(code->module, passes_for(code->target), backend, options);
    LLVMDisposePassBuilderOptions(options);
    stopwatch_lap(unit->watch, PHASE_PASSES);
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

static serrate_status compile_unit(unit *unit, compile_form form, LLVMMemoryBufferRef *out, serrate_error *err) {
    bool takes_turns = unit->machine->family == TARGET_SPIRV;
    float_modes hosts;
    float_modes_enter(&hosts, FLOAT_EXACT_SUBNORMALS);
    llvm_guard_enter();
    if (takes_turns)
        spirv_turn_begin();
    LLVMTargetMachineRef backend = backend_create(unit->machine);
    code_builder *code = &unit->code;
    *code = (code_builder){.target = unit->machine, .context = LLVMContextCreate()};
    LLVMContextSetDiscardValueNames(code->context, form == COMPILE_OBJECT);
    code->module = LLVMModuleCreateWithNameInContext(unit->prefix, code->context);
    code->builder = LLVMCreateBuilderInContext(code->context);
    serrate_status status = build_module(unit, backend, err);
    bool is_text_only = form == COMPILE_OBJECT && unit->machine->family == TARGET_CUDA;
    if (status == SERRATE_OK)
        status = write_module(code->module, backend, is_text_only ? COMPILE_ASSEMBLY : form, out, err);
    LLVMDisposeBuilder(code->builder);
    LLVMContextDispose(code->context);
    LLVMDisposeTargetMachine(backend);
    if (takes_turns)
        spirv_turn_end();
    llvm_guard_leave();
    float_modes_leave(&hosts);
    stopwatch_lap(unit->watch, PHASE_MACHINE_CODE);
    return status;
}

serrate_status compile_program(const ir_program *program, const target *machine, const char *prefix, compile_form form,
                               LLVMMemoryBufferRef *out, serrate_error *err) {
    return compile_unit(&(unit){program, machine, prefix, WHOLE, program->watch}, form, out, err);
}

typedef struct halves {
    unit whole;
    atomic_uint next;
    LLVMMemoryBufferRef *objects;
    serrate_status statuses[2];
    serrate_error errors[2];
} halves;

static void compile_halves(void *context) {
    halves *both = context;
    for (unsigned half = atomic_fetch_add(&both->next, 1); half < 2; half = atomic_fetch_add(&both->next, 1)) {
        unit own = both->whole;
        own.share = half == 0 ? FIRST_HALF : SECOND_HALF;
        own.watch = half == 0 ? own.watch : NULL;
        both->statuses[half] = compile_unit(&own, COMPILE_OBJECT, &both->objects[half], &both->errors[half]);
    }
}

serrate_status compile_objects(const ir_program *program, const target *machine, const char *prefix,
                               LLVMMemoryBufferRef objects[2], serrate_error *err) {
    objects[0] = objects[1] = NULL;
    bool has_one_function =
        program->stage_count == 1 && !program->stages[0].forms[FORM_CHUNKS] && !program->stages[0].forms[FORM_BLOCKS];
    if (has_one_function || serrate_threads_get() == 1)
        return compile_unit(&(unit){program, machine, prefix, WHOLE, program->watch, true}, COMPILE_OBJECT, &objects[0],
                            err);
    halves both = {{program, machine, prefix, WHOLE, program->watch, true}, .objects = objects};
    threads_run(2, compile_halves, &both);
    stopwatch_lap(program->watch, PHASE_MACHINE_CODE);
    int failed = both.statuses[0] == SERRATE_OK;
    return both.statuses[failed] == SERRATE_OK
               ? SERRATE_OK
               : error_set(err, both.statuses[failed], "%s", both.errors[failed].message);
}
