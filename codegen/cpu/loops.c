/* Control flow: loops as whole steps and masked tails. */
#include "codegen/cpu/emit.h"

#include "runtime/plan/stage.h"

enum {
    /* A float sum moves its subtotal into float64 after this many steps, so that its error does not grow with its
       length. */
    SUBTOTAL_STEPS = 64,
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
    /* Masked steps after whole ones are only a tail. */
    emit_span span =
        is_masked && loop->unroll > 1 ? (emit_span){limit} : emit_span_begin(emit, loop, counter, size, limit);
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
    if (limit && (!is_masked || loop->unroll == 1) && emit_has_subtotals(emit, loop)) {
        LLVMValueRef into_subtotal =
            emit_arithmetic(emit, IR_OP_AND, emit_arithmetic(emit, IR_OP_SUB, next, range->begin),
                            emit_index(emit, (SUBTOTAL_STEPS * size) - 1));
        LLVMBasicBlockRef after = code_if_rarely(code, LLVMBuildIsNull(code->builder, into_subtotal, ""));
        emit_end_subtotals(emit, loop);
        code_continue_in(code, after);
    }
    if (limit) {
        LLVMBasicBlockRef done = code_basic_block(code, "done");
        LLVMBuildCondBr(code->builder, emit_arithmetic(emit, IR_OP_LT, next, span.limit), top, done);
        code_continue_in(code, done);
        emit_span_end(emit, span, next);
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
    bool has_free_masks = emit->code->target->has_avx512;
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (instr->inner || (instr->kind == LOOP_STORE && !instr->operands[0]->is_lane_local &&
                             !loop_fills_scratch(instr) && !instr->predicate))
            return false;
        /* Combinations gather from scratch, which takes no mask on any target. */
        has_free_masks |= loop_is_unrank(instr);
    }
    bool varies = loop->length && loop->length->loop != emit->program->body;
    return has_free_masks && loop->lanes && loop->unroll == 1 && varies;
}

static void emit_many_steps(emitter *emit, const loop *loop, emit_range range, int64_t known_length) {
    int64_t size = loop->lanes ? (int64_t)loop->lanes * loop->unroll : 1;
    LLVMValueRef counter = code_variable(emit->code, LLVMTypeOf(range.begin));
    code_write(emit->code, counter, range.begin);
    bool may_be_long = known_length < 0 || known_length > SUBTOTAL_STEPS * size;
    emit_carried_start(emit, loop, may_be_long && !loop->folds_in_order);
    bool takes_whole_steps = !masks_every_step(emit, loop);
    if (takes_whole_steps)
        emit_whole_steps(emit, loop, counter, size, range);
    if (loop->lanes && (known_length < 0 || known_length % size != 0))
        emit_masked_steps(emit, loop, counter, range, takes_whole_steps && loop->unroll == 1);
    /* A masked last step can end a subtotal too, so it is the steps that count and not the items. */
    LLVMValueRef length = emit_arithmetic(emit, IR_OP_SUB, code_read(emit->code, counter), range.begin);
    emit_carried_finish(emit, loop, emit_arithmetic(emit, IR_OP_LE, emit_index(emit, SUBTOTAL_STEPS * size), length));
}

void emit_range_of(emitter *emit, const loop *loop, emit_range range) {
    bool is_known = LLVMIsAConstantInt(range.end) && LLVMIsNull(range.begin);
    int64_t known_length = is_known ? LLVMConstIntGetSExtValue(range.end) : -1;
    if (!loop->lanes) {
        emit_many_steps(emit, loop, range, known_length);
        return;
    }
    emit->lanes = (unsigned)loop->lanes;
    emit->has_known_length = is_known;
    if (loop->is_one_step || (known_length > 0 && known_length <= loop->lanes)) {
        emit->mask = known_length == loop->lanes ? NULL : emit_first_lanes(emit, range.end);
        emit_carried_start(emit, loop, false);
        emit_step(emit, loop, range.begin);
        emit_carried_finish(emit, loop, NULL);
    } else {
        emit_many_steps(emit, loop, range, known_length);
    }
    emit->lanes = 0;
    emit->has_known_length = false;
    emit->mask = NULL;
}

static emit_range range_of(emitter *emit, const loop *loop) {
    if (loop->first)
        return (emit_range){emit_value(emit, loop->first), emit_value(emit, loop->end)};
    if (loop->length)
        return (emit_range){emit_index(emit, 0), emit_value(emit, loop->length)};
    LLVMValueRef begin = emit_task_integer(emit, offsetof(stage_task, begin));
    return (emit_range){begin, emit_task_integer(emit, offsetof(stage_task, end))};
}

static void emit_branch(emitter *emit, const loop_instr *branch, LLVMBasicBlockRef end_of_step) {
    LLVMBasicBlockRef otherwise = code_if(emit->code, emit_value(emit, branch->predicate));
    emit_body(emit, branch->inner);
    LLVMBuildBr(emit->code->builder, end_of_step);
    code_continue_in(emit->code, otherwise);
}

void emit_body(emitter *emit, const loop *loop) {
    LLVMBasicBlockRef end = loop_count(loop, LOOP_BRANCH) ? code_basic_block(emit->code, "end") : NULL;
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (instr->kind == LOOP_BRANCH)
            emit_branch(emit, instr, end);
        else if (instr->inner)
            emit_range_of(emit, instr->inner, range_of(emit, instr->inner));
        else
            emit_instr(emit, instr);
    }
    if (end)
        code_continue_in(emit->code, end);
}
