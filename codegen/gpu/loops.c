/* Control flow: loops that one thread runs, loops that threads divide, and branches. */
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
        emit->divided = loop;
        (loop_has_carries(loop) ? emit_divided_in_step : emit_divided)(emit, loop, all);
        emit->divided = NULL;
    } else {
        gpu_for steps = gpu_for_begin(emit, all.begin, all.end);
        emit_step(emit, loop, steps.index);
        gpu_for_end(emit, steps, gpu_index(emit, 1));
    }
    gpu_carried_finish(emit, loop);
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

/* It is empty for a thread that is idle. */
static range range_of(gpu_emitter *emit, const loop *loop) {
    if (loop->first) {
        LLVMValueRef first = gpu_unless_idle(emit, loop->parent, gpu_value(emit, loop->first, 0));
        return (range){first, gpu_unless_idle(emit, loop->parent, gpu_value(emit, loop->end, 0))};
    }
    LLVMValueRef length = loop->length ? gpu_value(emit, loop->length, 0) : gpu_word(emit, WORD_ROW_COUNT);
    return (range){gpu_index(emit, 0), gpu_unless_idle(emit, loop->parent, length)};
}

static void emit_loop(gpu_emitter *emit, const loop *loop) {
    if (!loop->length && !loop->thread_items) {
        emit_step(emit, loop, emit->row);
        return;
    }
    emit_range_of(emit, loop, range_of(emit, loop));
    if (!emit->program->is_tiled && fills_scratch_of(loop, loop->parent))
        gpu_team_barrier(emit);
}

static void emit_branch(gpu_emitter *emit, const loop_instr *branch, LLVMBasicBlockRef end_of_step) {
    LLVMBasicBlockRef otherwise = code_if(emit->code, gpu_value(emit, branch->predicate, 0));
    gpu_emit_body(emit, branch->inner);
    LLVMBuildBr(emit->code->builder, end_of_step);
    code_continue_in(emit->code, otherwise);
}

void gpu_emit_body(gpu_emitter *emit, const loop *loop) {
    LLVMBasicBlockRef end = loop_count(loop, LOOP_BRANCH) ? code_basic_block(emit->code, "end") : NULL;
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (instr->kind == LOOP_BRANCH)
            emit_branch(emit, instr, end);
        else if (instr->inner)
            emit_loop(emit, instr->inner);
        else
            gpu_emit_instr(emit, instr);
    }
    if (end)
        code_continue_in(emit->code, end);
}
