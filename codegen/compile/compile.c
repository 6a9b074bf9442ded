/* Running LLVM: one context for each compile, and a short list of passes. */
#include "codegen/compile/compile.h"

#include "codegen/compile/aside.h"
#include "codegen/compile/entries.h"
#include "codegen/cpu/emit.h"
#include "codegen/gpu/kernel.h"
#include "codegen/llvm/backend.h"
#include "codegen/llvm/conventions.h"
#include "codegen/llvm/guard.h"
#include "codegen/llvm/spirv_turn.h"
#include "runtime/core/float_modes.h"
#include "runtime/core/stop.h"
#include "runtime/core/threads.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdio.h>
#include <string.h>

/* The vectors are explicit and values are already hoisted, so -O3 would take twice as long and gain nothing. */
static const char *passes_for(const target *machine) {
    /* instcombine makes integer widths and intrinsics that SPIR-V lacks. The driver optimises in any case. */
    if (machine->family == TARGET_SPIRV || machine->family == TARGET_PLUGIN_LLVM)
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

/* One module: the functions of some stages, or one of two halves of those, which are compiled side by side. */
typedef struct unit {
    const ir_program *program;
    const target *machine;
    const char *prefix;
    int first_stage, end_stage;
    enum { FIRST_HALF, SECOND_HALF, WHOLE } share;
    stopwatch *watch;
    /* The JIT's code can be stopped. It has no unwind tables, which would go on a list that every C++ exception in the
     * host searches. */
    bool is_for_jit;
    enum { ALL_FORMS, UNDEFERRED_FORMS, DEFERRED_FORMS } forms;
    int64_t loads[2]; /* of the halves so far */
    code_builder code;
} unit;

/* The runtime cuts a stage into short tasks by an estimate, which a nest of ragged loops can far exceed. A row that it
 * cannot cut, and a chunk of a huge one, may take any time. */
static code_pauses pauses_for(const unit *unit, const loop_program *program, bool has_chunks) {
    if (!unit->is_for_jit || program->form == FORM_BLOCKS)
        return PAUSES_NOWHERE;
    return has_chunks && program->form == FORM_PLAIN ? PAUSES_IN_NESTS : PAUSES_IN_ALL_LOOPS;
}

/* Each function goes to the half that has less so far. */
static serrate_status define_if_ours(unit *unit, loop_program *const *forms, loop_form form, LLVMValueRef function,
                                     LLVMValueRef single_rows, serrate_error *err) {
    const loop_program *program = forms[form];
    unsigned half = unit->loads[SECOND_HALF] < unit->loads[FIRST_HALF];
    unit->loads[half] += (int64_t)program->instr_count * (single_rows ? 2 : 1);
    if (unit->share != WHOLE && unit->share != half)
        return SERRATE_OK;
    emitted *instrs = memory_allocate((size_t)program->instr_count * sizeof(emitted));
    if (!instrs)
        return error_set(err, SERRATE_NO_MEMORY, "no memory to generate code");
    unit->code.pauses = pauses_for(unit, program, forms[FORM_CHUNKS] != NULL);
    emit_stage(&unit->code, program, function, single_rows, instrs);
    memory_free(instrs);
    return SERRATE_OK;
}

/* A function that only the others call. */
static LLVMValueRef declare_part(unit *unit, int number, bool is_chunked, const char *suffix) {
    char name[2 * COMPILE_NAME_BYTES];
    compile_symbol_name(unit->prefix, number, is_chunked, name);
    (void)snprintf(name + strlen(name), COMPILE_NAME_BYTES, "_%s", suffix);
    LLVMValueRef function = emit_declaration(&unit->code, name);
    if (unit->share == WHOLE)
        LLVMSetLinkage(function, LLVMInternalLinkage);
    return function;
}

/* The function that has a stage's code over rows, or over chunks. */
static LLVMValueRef declare_code(unit *unit, int number, bool is_chunked) {
    if (!ir_shares_code(&unit->program->stages[number])) {
        char name[COMPILE_NAME_BYTES];
        compile_symbol_name(unit->prefix, number, is_chunked, name);
        return emit_declaration(&unit->code, name);
    }
    LLVMValueRef shared = declare_part(unit, number, is_chunked, "shared");
    if (unit->share != SECOND_HALF)
        entries_define(&unit->code, unit->program, unit->prefix, number, is_chunked, shared);
    return shared;
}

static bool has_form(const unit *unit, const ir_stage *stage, loop_form form) {
    bool is_deferred = unit->forms != ALL_FORMS && form == FORM_CHUNKS && compile_may_defer(stage);
    return !stage->original && stage->forms[form] && is_deferred == (unit->forms == DEFERRED_FORMS);
}

static serrate_status add_rows(unit *unit, int number, serrate_error *err) {
    loop_program *const *forms = unit->program->stages[number].forms;
    LLVMValueRef rows = declare_code(unit, number, false);
    if (forms[FORM_BLOCKS]) {
        LLVMValueRef single_rows = declare_part(unit, number, false, "singly");
        TRY(define_if_ours(unit, forms, FORM_BLOCKS, rows, single_rows, err));
        rows = single_rows;
    }
    return define_if_ours(unit, forms, FORM_PLAIN, rows, NULL, err);
}

static serrate_status add_stage(unit *unit, int number, serrate_error *err) {
    const ir_stage *stage = &unit->program->stages[number];
    loop_program *const *forms = stage->forms;
    if (has_form(unit, stage, FORM_PLAIN))
        TRY(add_rows(unit, number, err));
    if (has_form(unit, stage, FORM_CHUNKS))
        TRY(define_if_ours(unit, forms, FORM_CHUNKS, declare_code(unit, number, true), NULL, err));
    return SERRATE_OK;
}

static serrate_status add_functions(unit *unit, serrate_error *err) {
    if (target_is_gpu(unit->machine)) {
        TRY(gpu_add_kernels(&unit->code, unit->program, err));
        return gpu_link_libdevice(&unit->code, err);
    }
    for (int stage = unit->first_stage; stage < unit->end_stage; stage++)
        TRY(add_stage(unit, stage, err));
    conventions_protect_branches(&unit->code);
    conventions_state_vector_length(&unit->code);
    if (!unit->is_for_jit)
        conventions_add_unwind_tables(&unit->code);
    return SERRATE_OK;
}

/* --- From a module to its code --- */

/* It refers to nothing of the program, so it can be finished on another thread after its call has gone. */
typedef struct translation {
    target machine;
    compile_form form;
    stopwatch *watch;
    LLVMTargetMachineRef backend; /* NULL if the code stays LLVM IR */
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMMemoryBufferRef code;
    serrate_status status;
    serrate_error error;
} translation;

static void open_translation(translation *made) {
    made->backend = made->machine.family == TARGET_PLUGIN_LLVM ? NULL : backend_take(&made->machine);
    made->context = LLVMContextCreate();
    LLVMContextSetDiscardValueNames(made->context, made->form == COMPILE_OBJECT || made->form == COMPILE_BITCODE);
}

static void begin_translation(translation *made, unit *unit) {
    open_translation(made);
    made->module = LLVMModuleCreateWithNameInContext(unit->prefix, made->context);
    if (made->backend) {
        LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(made->backend);
        LLVMSetModuleDataLayout(made->module, layout);
        LLVMDisposeTargetData(layout);
        LLVMSetTarget(made->module, unit->machine->triple);
    }
    unit->code = (code_builder){unit->machine, made->context, made->module, LLVMCreateBuilderInContext(made->context)};
    made->status = add_functions(unit, &made->error);
    LLVMDisposeBuilder(unit->code.builder);
}

static serrate_status optimize(const translation *made, serrate_error *err) {
    char *reason = NULL;
    bool is_broken = LLVMVerifyModule(made->module, LLVMReturnStatusAction, &reason);
    TRY(message_status(is_broken, reason, err));
    stopwatch_lap(made->watch, PHASE_EMIT);
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(made->module, passes_for(&made->machine), made->backend, options);
    LLVMDisposePassBuilderOptions(options);
    stopwatch_lap(made->watch, PHASE_PASSES);
    return compile_status(error, err);
}

static serrate_status write_module(LLVMModuleRef module, LLVMTargetMachineRef backend, compile_form form,
                                   LLVMMemoryBufferRef *out, serrate_error *err) {
    if (form == COMPILE_LLVM || !backend) {
        char *printed = LLVMPrintModuleToString(module);
        *out = LLVMCreateMemoryBufferWithMemoryRangeCopy(printed, strlen(printed), "");
        LLVMDisposeMessage(printed);
        return SERRATE_OK;
    }
    if (form == COMPILE_BITCODE) {
        *out = LLVMWriteBitcodeToMemoryBuffer(module);
        return SERRATE_OK;
    }
    char *reason = NULL;
    bool has_failed = LLVMTargetMachineEmitToMemoryBuffer(
        backend, module, form == COMPILE_OBJECT ? LLVMObjectFile : LLVMAssemblyFile, &reason, out);
    return message_status(has_failed, reason, err);
}

static void finish_translation(translation *made) {
    bool is_text_only = made->form == COMPILE_OBJECT && made->machine.family == TARGET_CUDA;
    if (made->status == SERRATE_OK && made->form != COMPILE_BITCODE)
        made->status = optimize(made, &made->error);
    if (made->status == SERRATE_OK)
        made->status = write_module(made->module, made->backend, is_text_only ? COMPILE_ASSEMBLY : made->form,
                                    &made->code, &made->error);
    LLVMContextDispose(made->context);
    if (made->backend)
        backend_put_back(&made->machine, made->backend);
}

static void enter_llvm(const target *machine, float_modes *hosts) {
    float_modes_enter(hosts, FLOAT_EXACT_SUBNORMALS);
    llvm_guard_enter();
    if (machine->family == TARGET_SPIRV)
        spirv_turn_begin();
}

static void leave_llvm(const target *machine, const float_modes *hosts) {
    if (machine->family == TARGET_SPIRV)
        spirv_turn_end();
    llvm_guard_leave();
    float_modes_leave(hosts);
}

static void finish_aside(void *state) {
    translation *made = state;
    float_modes hosts;
    enter_llvm(&made->machine, &hosts);
    finish_translation(made);
    leave_llvm(&made->machine, &hosts);
}

static void discard_code(void *state) {
    LLVMDisposeMemoryBuffer(((translation *)state)->code);
}

/* Whether LLVM may take long over it. Most instructions take some microseconds, but a gather can take far more. */
static bool is_large(LLVMModuleRef module) {
    enum { MANY_INSTRUCTIONS = 700 };
    int count = 0;
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function; function = LLVMGetNextFunction(function))
        for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block; block = LLVMGetNextBasicBlock(block))
            for (LLVMValueRef each = LLVMGetFirstInstruction(block); each; each = LLVMGetNextInstruction(each))
                if (++count == MANY_INSTRUCTIONS)
                    return true;
    return false;
}

static serrate_status compile_unit(unit *unit, compile_form form, LLVMMemoryBufferRef *out, serrate_error *err) {
    translation made = {*unit->machine, form, unit->watch};
    float_modes hosts;
    enter_llvm(unit->machine, &hosts);
    begin_translation(&made, unit);
    bool goes_aside = form != COMPILE_BITCODE && !unit->watch && aside_is_useful() && is_large(made.module);
    if (!goes_aside)
        finish_translation(&made);
    leave_llvm(unit->machine, &hosts);
    if (goes_aside)
        TRY(aside_run(finish_aside, discard_code, &made, sizeof made, err));
    stopwatch_lap(unit->watch, PHASE_MACHINE_CODE);
    *out = made.code;
    return made.status == SERRATE_OK ? SERRATE_OK : error_set(err, made.status, "%s", made.error.message);
}

serrate_status compile_program(const ir_program *program, const target *machine, const char *prefix, compile_form form,
                               LLVMMemoryBufferRef *out, serrate_error *err) {
    unit whole = {program, machine, prefix, 0, program->stage_count, WHOLE, program->watch, form != COMPILE_OBJECT};
    return compile_unit(&whole, form, out, err);
}

/* --- For the JIT --- */

/* LLVM finishes a module even if its call is stopped, so a large program goes in batches of stages with about this
 * many instructions of the loop IR. */
enum { BATCH_INSTRS = 2000 };

static int end_of_batch(const unit *batch) {
    const ir_program *program = batch->program;
    int64_t instr_count = 0;
    for (int end = batch->first_stage; end < program->stage_count; end++) {
        const ir_stage *stage = &program->stages[end];
        for (loop_form form = 0; form < FORM_COUNT; form++)
            instr_count += has_form(batch, stage, form) ? stage->forms[form]->instr_count : 0;
        if (instr_count > BATCH_INSTRS && end > batch->first_stage && !stage->original)
            return end;
    }
    return program->stage_count;
}

static bool has_one_function(const unit *batch) {
    int count = 0;
    for (int stage = batch->first_stage; stage < batch->end_stage; stage++)
        for (loop_form form = 0; form < FORM_COUNT; form++)
            count += has_form(batch, &batch->program->stages[stage], form);
    return count == 1;
}

typedef struct piece {
    unit unit;
    serrate_status status;
    serrate_error error;
} piece;

typedef struct workshop {
    piece *pieces;
    compiled_objects *objects;
    atomic_int next;
} workshop;

/* Gives how many there are. `pieces` may be NULL, to count them. */
static int cut_into_pieces(const unit *whole, bool is_one_piece, piece *pieces) {
    const ir_program *program = whole->program;
    int count = 0;
    for (int stage = 0; stage < program->stage_count && whole->forms == UNDEFERRED_FORMS; stage++) {
        unit part = {program, whole->machine, whole->prefix, stage, stage + 1, WHOLE, NULL, true, DEFERRED_FORMS};
        if (!has_form(&part, &program->stages[stage], FORM_CHUNKS))
            continue;
        if (pieces)
            pieces[count].unit = part;
        count++;
    }
    for (unit part = *whole; part.first_stage < program->stage_count; part.first_stage = part.end_stage) {
        part.end_stage = end_of_batch(&part);
        bool is_whole = is_one_piece || has_one_function(&part);
        for (int half = 0; half < (is_whole ? 1 : 2); half++, count++) {
            part.share = half == 0 ? FIRST_HALF : SECOND_HALF;
            part.share = is_whole ? WHOLE : part.share;
            part.watch = count == 0 ? program->watch : NULL;
            if (pieces)
                pieces[count].unit = part;
        }
    }
    return count;
}

static void compile_pieces(void *context) {
    workshop *shop = context;
    for (int i = atomic_fetch_add(&shop->next, 1); i < shop->objects->count; i = atomic_fetch_add(&shop->next, 1)) {
        piece *own = &shop->pieces[i];
        own->status = stop_check(&own->error);
        compile_form form = own->unit.forms == DEFERRED_FORMS ? COMPILE_BITCODE : COMPILE_OBJECT;
        if (own->status == SERRATE_OK)
            own->status = compile_unit(&own->unit, form, &shop->objects->items[i], &own->error);
    }
}

serrate_status compile_objects(const ir_program *program, const target *machine, const char *prefix, bool defers,
                               compiled_objects *out, serrate_error *err) {
    unit whole = {program, machine, prefix, .is_for_jit = true, .forms = defers ? UNDEFERRED_FORMS : ALL_FORMS};
    bool is_one_piece = serrate_threads_get() == 1 && end_of_batch(&whole) == program->stage_count;
    int count = cut_into_pieces(&whole, is_one_piece, NULL);
    *out = (compiled_objects){0};
    workshop shop = {memory_allocate((size_t)count * sizeof(piece)), out};
    out->items = shop.pieces ? memory_allocate((size_t)count * sizeof(LLVMMemoryBufferRef)) : NULL;
    serrate_status status = out->items ? SERRATE_OK : error_set(err, SERRATE_NO_MEMORY, "no memory to generate code");
    if (status == SERRATE_OK) {
        out->count = cut_into_pieces(&whole, is_one_piece, shop.pieces);
        /* Writing bitcode is too quick to be worth a further thread each. */
        int thread_count = 0;
        for (int i = 0; i < out->count; i++)
            thread_count += shop.pieces[i].unit.forms != DEFERRED_FORMS;
        threads_run(max_i64(thread_count, min_i64(out->count, 2)), compile_pieces, &shop);
        stopwatch_lap(program->watch, PHASE_MACHINE_CODE);
    }
    for (int i = 0; i < out->count && status == SERRATE_OK; i++)
        if (shop.pieces[i].status != SERRATE_OK)
            status = error_set(err, shop.pieces[i].status, "%s", shop.pieces[i].error.message);
    memory_free(shop.pieces);
    return status;
}

void compile_free_objects(compiled_objects *objects) {
    for (int i = 0; i < objects->count; i++)
        LLVMDisposeMemoryBuffer(objects->items[i]);
    memory_free((void *)objects->items);
}

serrate_status compile_deferred(const target *machine, const char *bitcode, size_t size_bytes, LLVMMemoryBufferRef *out,
                                serrate_error *err) {
    translation made = {*machine, COMPILE_OBJECT};
    float_modes hosts;
    enter_llvm(machine, &hosts);
    open_translation(&made);
    LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(bitcode, size_bytes, "");
    if (LLVMParseBitcodeInContext2(made.context, buffer, &made.module))
        made.status = error_set(&made.error, SERRATE_INTERNAL, "LLVM cannot read the bitcode that it wrote");
    LLVMDisposeMemoryBuffer(buffer);
    leave_llvm(machine, &hosts);
    /* Only a first call is promised the stack that a compile needs. */
    if (aside_is_useful() || aside_has_more_stack())
        TRY(aside_run(finish_aside, discard_code, &made, sizeof made, err));
    else
        finish_aside(&made);
    *out = made.code;
    return made.status == SERRATE_OK ? SERRATE_OK : error_set(err, made.status, "%s", made.error.message);
}
