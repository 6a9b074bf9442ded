/* A kernel: its arguments, and the loop in which each team takes its rows. */
#include "codegen/gpu/kernel.h"

#include "codegen/gpu/emitter.h"

static unsigned count_words(const loop_program *program) {
    int slot_count = loop_count(program->body, LOOP_SLOT) + loop_count(program->body, LOOP_ADDRESS);
    return (unsigned)min_i64(WORD_FIRST_SLOT + slot_count, DEVICE_MAX_WORDS);
}

static void read_slots(gpu_emitter *emit) {
    const loop *body = emit->program->body;
    unsigned word = WORD_FIRST_SLOT;
    for (int i = 0; i < body->instrs.count; i++) {
        const loop_instr *instr = body->instrs.items[i];
        if (!loop_reads_frame(instr))
            continue;
        LLVMValueRef beyond = gpu_index(emit, (int64_t)word - DEVICE_MAX_WORDS);
        LLVMValueRef bits =
            word < DEVICE_MAX_WORDS
                ? gpu_word(emit, word)
                : gpu_load(emit, gpu_element_address(emit, gpu_word(emit, WORD_MORE_SLOTS), beyond, SERRATE_INT64),
                           SERRATE_INT64);
        serrate_dtype dtype = instr->kind == LOOP_SLOT ? instr->dtype : SERRATE_INT64;
        emit->instrs[instr->id].values[0] = emit_op(emit->code, IR_OP_BITCAST, SERRATE_INT64, dtype, &bits);
        word++;
    }
}

static void join_team(gpu_emitter *emit) {
    LLVMBuilderRef builder = emit->code->builder;
    LLVMValueRef thread = gpu_thread_number(emit);
    LLVMValueRef bits = emit->program->has_teams ? gpu_word(emit, WORD_TEAM_BITS) : gpu_index(emit, 0);
    if (emit->program->is_tiled)
        bits = gpu_index(emit, __builtin_ctz(DEVICE_GROUP_SIZE));
    emit->team = LLVMBuildLShr(builder, thread, bits, "");
    emit->lane_count = LLVMBuildShl(builder, gpu_index(emit, 1), bits, "");
    emit->lane =
        gpu_arithmetic(emit, IR_OP_AND, thread, gpu_arithmetic(emit, IR_OP_SUB, emit->lane_count, gpu_index(emit, 1)));
}

static LLVMValueRef listed_row(gpu_emitter *emit) {
    LLVMValueRef list = gpu_word(emit, WORD_ROW_LIST);
    LLVMValueRef row = code_variable_from(emit->code, emit->row_slot);
    LLVMBasicBlockRef after = code_if(emit->code, gpu_arithmetic(emit, IR_OP_NE, list, gpu_index(emit, 0)));
    code_write(emit->code, row,
               gpu_load(emit, gpu_element_address(emit, list, emit->row_slot, SERRATE_INT64), SERRATE_INT64));
    code_continue_in(emit->code, after);
    return code_read(emit->code, row);
}

/* Or blocks of rows, if a team takes several. */
static LLVMValueRef count_rows(gpu_emitter *emit) {
    int size = loop_rows_of_team(emit->program);
    LLVMValueRef padded = gpu_arithmetic(emit, IR_OP_ADD, gpu_word(emit, WORD_ROW_COUNT), gpu_index(emit, size - 1));
    return size == 1 ? gpu_word(emit, WORD_ROW_COUNT)
                     : LLVMBuildUDiv(emit->code->builder, padded, gpu_index(emit, size), "");
}

/* Neighbouring teams take the same chunk of neighbouring rows. What follows the last phase is done once for a row. */
static LLVMValueRef count_shares(gpu_emitter *emit) {
    LLVMValueRef count = count_rows(emit);
    if (emit->program->is_tiled)
        count = gpu_arithmetic(emit, IR_OP_MUL, count, gpu_word(emit, WORD_CHUNK_COUNT));
    if (emit->program->form == FORM_CHUNKS) {
        LLVMValueRef is_divided =
            gpu_arithmetic(emit, IR_OP_LT, gpu_word(emit, WORD_PHASE), gpu_index(emit, emit->program->phase_count));
        count = gpu_arithmetic(emit, IR_OP_MUL, count,
                               gpu_choose(emit, is_divided, gpu_word(emit, WORD_CHUNK_COUNT), gpu_index(emit, 1)));
    }
    LLVMValueRef has_work = gpu_arithmetic(emit, IR_OP_LT, emit->team, gpu_word(emit, WORD_TEAM_COUNT));
    return gpu_choose(emit, has_work, count, gpu_index(emit, 0));
}

static void emit_shares(gpu_emitter *emit) {
    const loop_program *program = emit->program;
    LLVMValueRef may_start = program->form == FORM_CHUNKS && program->body->may_stop
                                 ? gpu_phases_went_well(emit)
                                 : emit_const(emit->code, SERRATE_BOOL, true, 0);
    gpu_for shares = gpu_for_begin(emit, emit->team, count_shares(emit));
    gpu_begin_share(emit, shares.index, shares.done);
    LLVMValueRef row_count = count_rows(emit);
    emit->chunk = gpu_index(emit, 0);
    emit->row_slot = shares.index;
    if (program->form == FORM_CHUNKS || program->is_tiled) {
        emit->chunk = LLVMBuildUDiv(emit->code->builder, shares.index, row_count, "");
        emit->row_slot =
            gpu_arithmetic(emit, IR_OP_SUB, shares.index, gpu_arithmetic(emit, IR_OP_MUL, emit->chunk, row_count));
    }
    emit->row = listed_row(emit);
    emit->is_running = code_variable_from(emit->code, may_start);
    gpu_emit_body(emit, program->body);
    gpu_for_end(emit, shares, gpu_word(emit, WORD_TEAM_COUNT));
}

/* All the launch's threads divide the rows, as a team would divide a loop. */
static void emit_flat(gpu_emitter *emit) {
    emit->lane = emit->team;
    emit->lane_count = gpu_word(emit, WORD_TEAM_COUNT);
    LLVMBasicBlockRef after = code_if(emit->code, gpu_arithmetic(emit, IR_OP_LT, emit->lane, emit->lane_count));
    emit->row = emit->chunk = gpu_index(emit, 0);
    emit->is_running = code_variable_from(emit->code, emit_const(emit->code, SERRATE_BOOL, true, 0));
    gpu_emit_body(emit, emit->program->body);
    code_continue_in(emit->code, after);
}

static serrate_status add_kernel(code_builder *code, const loop_program *program, int stage, device_kernel kind,
                                 serrate_error *err) {
    if (!program)
        return SERRATE_OK;
    gpu_emitted *instrs = memory_allocate((size_t)program->instr_count * sizeof *instrs);
    if (!instrs)
        return error_set(err, SERRATE_NO_MEMORY, "no memory to generate code");
    char name[DEVICE_KERNEL_NAME_BYTES];
    device_kernel_name(stage, kind, name);
    gpu_emitter emit = {code, program, gpu_declare_kernel(code, name, count_words(program)), instrs, .items = 1};
    LLVMPositionBuilderAtEnd(code->builder, LLVMAppendBasicBlockInContext(code->context, emit.function, "entry"));
    read_slots(&emit);
    join_team(&emit);
    (program->rows && program->rows->thread_items ? emit_flat : emit_shares)(&emit);
    LLVMBuildRetVoid(code->builder);
    memory_free(instrs);
    return SERRATE_OK;
}

serrate_status gpu_add_kernels(code_builder *code, const ir_program *program, serrate_error *err) {
    for (int number = 0; number < program->stage_count; number++) {
        const ir_stage *stage = &program->stages[number];
        TRY(add_kernel(code, stage->forms[FORM_PLAIN], number, KERNEL_THREADS, err));
        TRY(add_kernel(code, stage->forms[FORM_TEAMS], number, KERNEL_TEAMS, err));
        TRY(add_kernel(code, stage->forms[FORM_CHUNKS], number, KERNEL_CHUNKS, err));
    }
    return SERRATE_OK;
}
