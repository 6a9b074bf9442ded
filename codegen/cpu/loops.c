/* Control flow: loops as whole steps and masked tails. */
#include "codegen/cpu/emit.h"

#include "runtime/plan/stage.h"

enum {
    /* A float sum moves into float64 after this many steps, so that its error does not grow with its length. */
    BLOCK_STEPS = 64,
};

static void emit_step(emitter *emit, const loop *loop, LLVMValueRef index) {
    emit->instrs[loop->index->id].value = index;
    emit_spread_step(emit, loop);
    emit_body(emit, loop);
}

/* Takes a step of `size`, and then more while `counter` is below `limit`, unless that is NULL. */
static void emit_steps(emitter *emit, const loop *loop, LLVMValueRef counter, int64_t size, LLVMValueRef limit,
                       const emit_range *range, bool is_masked) {
    code_builder *code = emit->code;
    LLVMBasicBlockRef top = code_basic_block(code, "step");
    code_continue_in(code, top);
    LLVMValueRef index = code_read(code, counter);
    if (is_masked) {
        LLVMValueRef left = emit_arithmetic(emit, IR_OP_SUB, range->end, index);
        emit->mask =
            emit_first_lanes(emit, limit ? emit_arithmetic(emit, IR_OP_MIN, left, emit_index(emit, size)) : left);
    }
    emit_step(emit, loop, index);
    LLVMValueRef next = LLVMBuildNSWAdd(code->builder, index, emit_index(emit, size), "");
    code_write(code, counter, next);
    if (limit && (!is_masked || loop->unroll == 1) && emit_has_blocks(emit, loop)) {
        LLVMValueRef into_block = emit_arithmetic(emit, IR_OP_AND, emit_arithmetic(emit, IR_OP_SUB, next, range->begin),
                                                  emit_index(emit, (BLOCK_STEPS * size) - 1));
        LLVMBasicBlockRef after = code_if_rarely(code, LLVMBuildIsNull(code->builder, into_block, ""));
        emit_end_block(emit, loop);
        code_continue_in(code, after);
    }
    if (limit) {
        LLVMBasicBlockRef done = code_basic_block(code, "done");
        LLVMBuildCondBr(code->builder, emit_arithmetic(emit, IR_OP_LT, next, limit), top, done);
        code_continue_in(code, done);
    }
}

static void emit_whole_steps(emitter *emit, const loop *loop, LLVMValueRef counter, int64_t size, emit_range range) {
    LLVMValueRef limit = emit_arithmetic(emit, IR_OP_SUB, range.end, emit_index(emit, size - 1));
    LLVMBasicBlockRef after = code_if(emit->code, emit_arithmetic(emit, IR_OP_LT, range.begin, limit));
    if (loop->unroll > 1) {
        emit->lanes = (unsigned)size;
        emit_folds_widen(emit, loop);
    }
    emit_steps(emit, loop, counter, size, limit, &range, false);
    if (loop->unroll > 1) {
        emit->lanes = (unsigned)loop->lanes;
        emit_folds_narrow(emit, loop);
    }
    code_continue_in(emit->code, after);
}

static void emit_masked_steps(emitter *emit, const loop *loop, LLVMValueRef counter, emit_range range, bool is_one) {
    LLVMBasicBlockRef after =
        code_if(emit->code, emit_arithmetic(emit, IR_OP_LT, code_read(emit->code, counter), range.end));
    emit_steps(emit, loop, counter, loop->lanes, is_one ? NULL : range.end, &range, true);
    code_continue_in(emit->code, after);
}

/* Where masked loads are free, one loop is half the code of a loop and a tail, and has one exit to mispredict.
 * Masked stores are not free. */
static bool masks_every_step(const emitter *emit, const loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (instr->inner || (instr->kind == LOOP_STORE && !instr->operands[0]->is_lane_local && !instr->predicate))
            return false;
    }
    bool varies = loop->length && loop->length->loop != emit->program->body;
    return emit->code->target->has_avx512 && loop->lanes && loop->unroll == 1 && varies;
}

static void emit_many_steps(emitter *emit, const loop *loop, emit_range range, int64_t known_length) {
    int64_t size = loop->lanes ? (int64_t)loop->lanes * loop->unroll : 1;
    LLVMValueRef counter = code_variable(emit->code, LLVMTypeOf(range.begin));
    code_write(emit->code, counter, range.begin);
    emit_carried_start(emit, loop, known_length < 0 || known_length > BLOCK_STEPS * size);
    bool takes_whole_steps = !masks_every_step(emit, loop);
    if (takes_whole_steps)
        emit_whole_steps(emit, loop, counter, size, range);
    if (loop->lanes && (known_length < 0 || known_length % size != 0))
        emit_masked_steps(emit, loop, counter, range, takes_whole_steps && loop->unroll == 1);
    /* A masked last step can end a block too, so it is the steps that count and not the items. */
    LLVMValueRef length = emit_arithmetic(emit, IR_OP_SUB, code_read(emit->code, counter), range.begin);
    emit_carried_finish(emit, loop, emit_arithmetic(emit, IR_OP_LE, emit_index(emit, BLOCK_STEPS * size), length));
}

void emit_range_of(emitter *emit, const loop *loop, emit_range range) {
    bool is_known = LLVMIsAConstantInt(range.end) && LLVMIsNull(range.begin);
    int64_t known_length = is_known ? LLVMConstIntGetSExtValue(range.end) : -1;
    if (!loop->lanes) {
        emit_many_steps(emit, loop, range, known_length);
        return;
    }
    emit->lanes = (unsigned)loop->lanes;
    if (emit->is_short_row || (known_length > 0 && known_length <= loop->lanes)) {
        emit->mask = known_length == loop->lanes ? NULL : emit_first_lanes(emit, range.end);
        emit_carried_start(emit, loop, false);
        emit_step(emit, loop, range.begin);
        emit_carried_finish(emit, loop, NULL);
    } else {
        emit_many_steps(emit, loop, range, known_length);
    }
    emit->lanes = 0;
    emit->mask = NULL;
}

/* If this is the phase for it, runs the task's chunk of a pass and goes to `skip`. */
static void emit_phase(emitter *emit, const loop *pass, bool is_rehearsal, LLVMBasicBlockRef skip) {
    LLVMValueRef phase = emit_task_integer(emit, offsetof(stage_task, phase));
    LLVMBasicBlockRef is_over =
        code_if(emit->code, emit_arithmetic(emit, IR_OP_EQ, phase, emit_index(emit, pass->pass - is_rehearsal)));
    if (!is_rehearsal)
        emit_carry_in(emit, pass);
    emit->is_rehearsal = is_rehearsal;
    emit_range_of(emit, pass, emit_chunk_range(emit, pass));
    emit_save_totals(emit, pass);
    emit->is_rehearsal = false;
    LLVMBuildBr(emit->code->builder, skip);
    code_continue_in(emit->code, is_over);
}

/* `skip` is where to go to leave out the rest of the step around the loop. */
static void emit_loop(emitter *emit, const loop *loop, LLVMBasicBlockRef skip) {
    code_builder *code = emit->code;

    if (loop->pass != LOOP_NO_PASS) {
        if (loop->carries)
            emit_phase(emit, loop, true, skip);
        emit_phase(emit, loop, false, skip);
        emit_merge_folds(emit, loop);
        return;
    }
    emit_range_of(emit, loop,
                  loop->length ? (emit_range){emit_index(emit, 0), emit_value(emit, loop->length)}
                               : (emit_range){emit_task_integer(emit, offsetof(stage_task, begin)),
                                              emit_task_integer(emit, offsetof(stage_task, end))});
    if (loop->last_pass != LOOP_NO_PASS) {
        LLVMValueRef phase = emit_task_integer(emit, offsetof(stage_task, phase));
        LLVMBasicBlockRef rest = code_basic_block(code, "rest");
        LLVMBuildCondBr(code->builder, emit_arithmetic(emit, IR_OP_LE, phase, emit_index(emit, loop->last_pass)), skip,
                        rest);
        code_continue_in(code, rest);
    }
}

static void emit_instrs(emitter *emit, const loop *loop, int first, int last, LLVMBasicBlockRef skip) {
    for (int i = first; i < last; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (emit->is_rehearsal && !loop_is_rehearsed(instr))
            continue;
        if (instr->inner)
            emit_loop(emit, instr->inner, skip);
        else
            emit_instr(emit, instr);
    }
}

void emit_body(emitter *emit, const loop *loop) {
    code_builder *code = emit->code;
    int count = loop->instrs.count;
    int first = 0;
    LLVMBasicBlockRef end = loop->short_length || loop->last_pass != loop->pass ? code_basic_block(code, "end") : NULL;
    if (loop->short_length) {
        while (loop->instrs.items[first]->kind != LOOP_FOR && loop->instrs.items[first]->kind != LOOP_SCRATCH)
            first++;
        emit_instrs(emit, loop, 0, first, end);
        LLVMValueRef room = emit_index(emit, loop->short_lanes);
        LLVMBasicBlockRef is_long =
            code_if(code, emit_arithmetic(emit, IR_OP_LE, emit_value(emit, loop->short_length), room));
        emit->is_short_row = true;
        emit_instrs(emit, loop, first, count, end);
        emit->is_short_row = false;
        LLVMBuildBr(code->builder, end);
        code_continue_in(code, is_long);
    }
    emit_instrs(emit, loop, first, count, end);
    if (end)
        code_continue_in(code, end);
}
