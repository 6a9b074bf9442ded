/* The passes over a huge row: each chunk saves its folds, and later phases merge them in order. */
#include "codegen/cpu/emit.h"

#include "runtime/plan/stage.h"

emit_range emit_chunk_range(emitter *emit, const loop *pass) {
    LLVMValueRef length = emit_value(emit, pass->length);
    LLVMValueRef count = emit_task_integer(emit, offsetof(stage_task, chunk_count));
    LLVMValueRef step = emit_index(emit, pass->lanes ? (int64_t)pass->lanes * pass->unroll : 1);
    LLVMValueRef round = emit_arithmetic(emit, IR_OP_MUL, count, step);
    LLVMValueRef padded =
        emit_arithmetic(emit, IR_OP_ADD, length, emit_arithmetic(emit, IR_OP_SUB, round, emit_index(emit, 1)));
    LLVMValueRef size = emit_arithmetic(emit, IR_OP_MUL, LLVMBuildUDiv(emit->code->builder, padded, round, ""), step);
    LLVMValueRef begin = emit_arithmetic(emit, IR_OP_MUL, emit_task_integer(emit, offsetof(stage_task, chunk)), size);
    return (emit_range){emit_arithmetic(emit, IR_OP_MIN, begin, length),
                        emit_arithmetic(emit, IR_OP_MIN, emit_arithmetic(emit, IR_OP_ADD, begin, size), length)};
}

static unsigned total_lanes(const emitter *emit, const loop_instr *fold) {
    return fold->loop->lanes || fold->pattern == LOOP_UNIFORM ? 0 : emit->lanes;
}

/* The pass, or its rehearsal, that saves the total of `instr`. */
static int saving_pass(const loop_instr *instr) {
    return instr->loop->pass - loop_is_carry(instr);
}

/* A pass inside other loops runs many times, always in the same order, so each time takes the next bytes. */
static emit_range claim_bytes(emitter *emit, const loop_instr *fold) {
    LLVMValueRef cursor = emit->cursors[saving_pass(fold)];
    LLVMValueRef begin = code_read(emit->code, cursor);
    int64_t size_bytes = max_i64(total_lanes(emit, fold), 1) * serrate_dtype_size(fold->dtype);
    LLVMValueRef end = emit_arithmetic(emit, IR_OP_ADD, begin, emit_index(emit, size_bytes));
    code_write(emit->code, cursor, end);
    return (emit_range){begin, end};
}

static LLVMValueRef saved_address(emitter *emit, const loop_instr *fold, LLVMValueRef chunk, emit_range bytes) {
    LLVMValueRef request[] = {emit_index(emit, saving_pass(fold)), chunk, bytes.end};
    return emit_offset(emit, emit_ask_for_memory(emit, offsetof(stage_task, saved), request, 3), bytes.begin);
}

void emit_save_totals(emitter *emit, const loop *pass) {
    for (int i = 0; i < pass->instrs.count; i++) {
        const loop_instr *fold = pass->instrs.items[i];
        if (emit->is_rehearsal ? !loop_is_carry(fold) : fold->kind != LOOP_FOLD)
            continue;
        LLVMValueRef address =
            saved_address(emit, fold, emit_task_integer(emit, offsetof(stage_task, chunk)), claim_bytes(emit, fold));
        LLVMValueRef stored = emit_to_memory(emit, emit_value(emit, fold), fold->dtype);
        LLVMSetAlignment(LLVMBuildStore(emit->code->builder, stored, address), 1);
    }
}

/* The total of as many chunks as the task's field says. */
static LLVMValueRef merge(emitter *emit, const loop_instr *fold, size_t count_field) {
    code_builder *code = emit->code;
    unsigned lanes = total_lanes(emit, fold);
    serrate_dtype wide = loop_long_total_dtype(fold);
    emit_range bytes = claim_bytes(emit, fold);
    LLVMValueRef total = code_variable(code, emit_type(code, wide, lanes));
    code_write(code, total, emit_const(code, wide, ir_identity(fold->op, wide), lanes));
    LLVMValueRef count = emit_task_integer(emit, count_field);
    LLVMBasicBlockRef after = code_if(code, emit_arithmetic(emit, IR_OP_LT, emit_index(emit, 0), count));
    code_loop chunks = code_loop_begin(code);
    LLVMValueRef stored = LLVMBuildLoad2(code->builder, emit_stored_type(emit, fold->dtype, lanes),
                                         saved_address(emit, fold, chunks.index, bytes), "");
    LLVMSetAlignment(stored, 1);
    LLVMValueRef part = emit_convert(code, emit_from_memory(emit, stored, fold->dtype), fold->dtype, wide);
    code_write(code, total, emit_binary(code, fold->op, wide, code_read(code, total), part));
    code_loop_end(code, chunks, 1, count);
    code_continue_in(code, after);
    return emit_convert(code, code_read(code, total), wide, fold->dtype);
}

void emit_merge_folds(emitter *emit, const loop *pass) {
    for (int i = 0; i < pass->instrs.count; i++)
        if (pass->instrs.items[i]->kind == LOOP_FOLD)
            emit->instrs[pass->instrs.items[i]->id].value =
                merge(emit, pass->instrs.items[i], offsetof(stage_task, chunk_count));
}

void emit_carry_in(emitter *emit, const loop *pass) {
    for (int i = 0; i < pass->instrs.count; i++)
        if (loop_is_carry(pass->instrs.items[i]))
            emit->instrs[pass->instrs.items[i]->id].carried_in =
                merge(emit, pass->instrs.items[i], offsetof(stage_task, chunk));
}
