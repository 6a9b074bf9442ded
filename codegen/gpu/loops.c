/* Control flow: loops that one thread runs, loops that threads divide, and the phases of a huge row. */
#include "codegen/gpu/emitter.h"

typedef struct range {
    LLVMValueRef begin, end;
} range;

gpu_for gpu_for_begin(gpu_emitter *emit, LLVMValueRef first, LLVMValueRef limit) {
    code_builder *code = emit->code;
    gpu_for made = {.counter = code_variable_from(code, first), .top = code_basic_block(code, "loop")};
    code_continue_in(code, made.top);
    made.index = code_read(code, made.counter);
    made.done = code_if(code, gpu_arithmetic(emit, IR_OP_LT, made.index, limit));
    return made;
}

void gpu_for_end(gpu_emitter *emit, gpu_for loop, LLVMValueRef step) {
    code_write(emit->code, loop.counter, LLVMBuildNSWAdd(emit->code->builder, loop.index, step, ""));
    LLVMBuildBr(emit->code->builder, loop.top);
    code_continue_in(emit->code, loop.done);
}

static LLVMValueRef plus(gpu_emitter *emit, LLVMValueRef a, LLVMValueRef b) {
    return gpu_arithmetic(emit, IR_OP_ADD, a, b);
}

static LLVMValueRef times(gpu_emitter *emit, LLVMValueRef value, int64_t factor) {
    return gpu_arithmetic(emit, IR_OP_MUL, value, gpu_index(emit, factor));
}

static void emit_step(gpu_emitter *emit, const loop *loop, LLVMValueRef index) {
    emit->instrs[loop->index->id].values[0] = index;
    gpu_emit_body(emit, loop);
}

/* Steps of several iterations, `gap` apart, for as long as they all exist. Returns where the next step would start. */
static LLVMValueRef emit_wide_steps(gpu_emitter *emit, const loop *loop, range range, LLVMValueRef gap) {
    LLVMValueRef limit = gpu_arithmetic(emit, IR_OP_SUB, range.end, times(emit, gap, loop->thread_items - 1));
    gpu_for steps = gpu_for_begin(emit, range.begin, limit);
    emit->items = loop->thread_items;
    emit->are_neighbours = loop->takes_vectors;
    for (int item = 1; item < emit->items; item++)
        emit->instrs[loop->index->id].values[item] = plus(emit, steps.index, times(emit, gap, item));
    emit_step(emit, loop, steps.index);
    emit->items = 1;
    emit->are_neighbours = false;
    gpu_for_end(emit, steps, times(emit, emit->lane_count, loop->thread_items));
    return steps.index;
}

/* Returns the first iteration that is left. */
static LLVMValueRef emit_vector_steps(gpu_emitter *emit, const loop *loop, range all) {
    LLVMValueRef length = gpu_arithmetic(emit, IR_OP_SUB, all.end, all.begin);
    LLVMValueRef whole = gpu_arithmetic(emit, IR_OP_AND, length, gpu_index(emit, -loop->thread_items));
    LLVMValueRef end =
        gpu_choose(emit, gpu_runs_are_aligned(emit, loop, all.begin), plus(emit, all.begin, whole), all.begin);
    emit_wide_steps(emit, loop, (range){plus(emit, all.begin, times(emit, emit->lane, loop->thread_items)), end},
                    gpu_index(emit, 1));
    return end;
}

static void emit_divided(gpu_emitter *emit, const loop *loop, range all) {
    LLVMValueRef first = plus(emit, loop->takes_vectors ? emit_vector_steps(emit, loop, all) : all.begin, emit->lane);
    if (loop->thread_items > 1 && !loop->takes_vectors)
        first = emit_wide_steps(emit, loop, (range){first, all.end}, emit->lane_count);
    gpu_for steps = gpu_for_begin(emit, first, all.end);
    emit_step(emit, loop, steps.index);
    gpu_for_end(emit, steps, emit->lane_count);
}

/* A scan needs every thread in every step. */
static void emit_divided_in_step(gpu_emitter *emit, const loop *loop, range all) {
    gpu_for steps = gpu_for_begin(emit, all.begin, all.end);
    LLVMValueRef index = plus(emit, steps.index, emit->lane);
    emit->is_active = gpu_arithmetic(emit, IR_OP_LT, index, all.end);
    emit_step(emit, loop, index);
    emit->is_active = NULL;
    gpu_for_end(emit, steps, emit->lane_count);
}

static void emit_range_of(gpu_emitter *emit, const loop *loop, range all) {
    gpu_carried_start(emit, loop);
    if (loop->thread_items) {
        bool carries = loop_count(loop, LOOP_SCAN) + loop_count(loop, LOOP_KEPT) > 0;
        emit->divided = loop;
        (carries ? emit_divided_in_step : emit_divided)(emit, loop, all);
        emit->divided = NULL;
    } else {
        gpu_for steps = gpu_for_begin(emit, all.begin, all.end);
        emit_step(emit, loop, steps.index);
        gpu_for_end(emit, steps, gpu_index(emit, 1));
    }
    gpu_carried_finish(emit, loop);
}

static range chunk_range(gpu_emitter *emit, const loop *pass, LLVMValueRef length) {
    LLVMValueRef step = pass->thread_items ? times(emit, emit->lane_count, pass->thread_items) : gpu_index(emit, 1);
    LLVMValueRef round = gpu_arithmetic(emit, IR_OP_MUL, gpu_word(emit, WORD_CHUNK_COUNT), step);
    LLVMValueRef padded = plus(emit, length, plus(emit, round, gpu_index(emit, -1)));
    LLVMValueRef size = gpu_arithmetic(emit, IR_OP_MUL, LLVMBuildUDiv(emit->code->builder, padded, round, ""), step);
    LLVMValueRef begin = gpu_arithmetic(emit, IR_OP_MUL, emit->chunk, size);
    return (range){gpu_arithmetic(emit, IR_OP_MIN, begin, length),
                   gpu_arithmetic(emit, IR_OP_MIN, plus(emit, begin, size), length)};
}

/* If this is the phase for it, runs the team's chunk of a pass and goes to `skip`. */
static void emit_phase(gpu_emitter *emit, const loop *pass, LLVMValueRef length, bool is_rehearsal,
                       LLVMBasicBlockRef skip) {
    LLVMValueRef phase = gpu_index(emit, pass->pass - is_rehearsal);
    LLVMBasicBlockRef is_over = code_if(emit->code, gpu_arithmetic(emit, IR_OP_EQ, gpu_word(emit, WORD_PHASE), phase));
    emit->is_rehearsal = is_rehearsal;
    emit_range_of(emit, pass, chunk_range(emit, pass, length));
    gpu_save_totals(emit, pass);
    emit->is_rehearsal = false;
    LLVMBuildBr(emit->code->builder, skip);
    code_continue_in(emit->code, is_over);
}

static void emit_pass(gpu_emitter *emit, const loop *pass, LLVMValueRef length, LLVMBasicBlockRef skip) {
    if (pass->carries)
        emit_phase(emit, pass, length, true, skip);
    emit_phase(emit, pass, length, false, skip);
    for (int i = 0; i < pass->instrs.count; i++) {
        const loop_instr *instr = pass->instrs.items[i];
        if (instr->kind == LOOP_FOLD)
            emit->instrs[instr->id].values[0] = gpu_merge_totals(emit, instr, gpu_word(emit, WORD_CHUNK_COUNT));
    }
}

static bool fills_scratch_of(const loop *inner, const loop *home) {
    for (int i = 0; i < inner->instrs.count; i++) {
        const loop_instr *instr = inner->instrs.items[i];
        bool fills = instr->kind == LOOP_STORE && instr->operands[0]->kind == LOOP_SCRATCH;
        if (instr->inner ? fills_scratch_of(instr->inner, home) : fills && instr->operands[0]->loop == home)
            return true;
    }
    return false;
}

/* `skip` is where to go to leave out the rest of the step around the loop. */
static void emit_loop(gpu_emitter *emit, const loop *loop, LLVMBasicBlockRef skip) {
    if (!loop->length && !loop->thread_items) {
        emit_step(emit, loop, emit->row);
    } else {
        LLVMValueRef length = loop->length ? gpu_value(emit, loop->length, 0) : gpu_word(emit, WORD_ROW_COUNT);
        length = gpu_unless_idle(emit, loop->parent, length);
        if (loop->pass != LOOP_NO_PASS) {
            emit_pass(emit, loop, length, skip);
            return;
        }
        emit_range_of(emit, loop, (range){gpu_index(emit, 0), length});
        if (fills_scratch_of(loop, loop->parent))
            gpu_team_barrier(emit);
    }
    if (loop->last_pass != LOOP_NO_PASS) {
        LLVMBasicBlockRef rest = code_basic_block(emit->code, "rest");
        LLVMValueRef is_due =
            gpu_arithmetic(emit, IR_OP_LE, gpu_word(emit, WORD_PHASE), gpu_index(emit, loop->last_pass));
        LLVMBuildCondBr(emit->code->builder, is_due, skip, rest);
        code_continue_in(emit->code, rest);
    }
}

void gpu_emit_body(gpu_emitter *emit, const loop *loop) {
    LLVMBasicBlockRef end = loop->last_pass != loop->pass ? code_basic_block(emit->code, "end") : NULL;
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (emit->is_rehearsal && !loop_is_rehearsed(instr))
            continue;
        if (instr->inner)
            emit_loop(emit, instr->inner, end);
        else
            gpu_emit_instr(emit, instr);
    }
    if (end)
        code_continue_in(emit->code, end);
}
