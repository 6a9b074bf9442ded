/* Pauses in long loops, where the code asks whether its call should stop.
 *
 * Such a loop runs as spans of steps with a pause between them, so the steps themselves do nothing more. Starting a
 * span costs a few instructions, which a short row would feel, so loops that the runtime keeps short have none. */
#include "codegen/cpu/emit.h"

#include "runtime/plan/stage.h"

enum { SHORT_LENGTH = 256 };

/* The steps in a span, by how deep the long loops inside are nested. Some millions of innermost steps go between two
 * pauses at most. */
static const int64_t span_steps[] = {1 << 14, 128, 4};

/* The brief loops of a product's tiles nest so deep that one step around them is itself some millions. */
enum { DEEP_NEST = 4, STEPS_AROUND_DEEP_NEST = 16 };

static bool may_be_long(const loop *loop) {
    const loop_instr *length = loop->length;
    return length && !loop->is_one_step && !loop->is_brief &&
           !(length->kind == LOOP_CONST && length->number <= SHORT_LENGTH);
}

static int64_t depth_of_long_loops(const loop *outer) {
    int64_t depth = 0;
    for (int i = 0; i < outer->instrs.count; i++) {
        const loop *inner = outer->instrs.items[i]->inner;
        if (inner)
            depth = max_i64(depth, may_be_long(inner) + depth_of_long_loops(inner));
    }
    return depth;
}

static int64_t depth_of_brief_loops(const loop *outer) {
    int64_t depth = 0;
    for (int i = 0; i < outer->instrs.count; i++) {
        const loop *inner = outer->instrs.items[i]->inner;
        if (inner)
            depth = max_i64(depth, inner->is_brief + depth_of_brief_loops(inner));
    }
    return depth;
}

emit_span emit_span_begin(emitter *emit, const loop *loop, LLVMValueRef counter, int64_t step, LLVMValueRef limit) {
    code_builder *code = emit->code;
    int64_t depth = min_i64(depth_of_long_loops(loop), COUNT_OF(span_steps) - 1);
    if (!limit || !may_be_long(loop) || code->pauses < (depth > 0 ? PAUSES_IN_NESTS : PAUSES_IN_ALL_LOOPS))
        return (emit_span){limit};
    int64_t steps = span_steps[depth];
    if (depth_of_brief_loops(loop) >= DEEP_NEST)
        steps = min_i64(steps, STEPS_AROUND_DEEP_NEST);
    LLVMBasicBlockRef top = code_basic_block(code, "span");
    code_continue_in(code, top);
    LLVMValueRef end = emit_arithmetic(emit, IR_OP_ADD, code_read(code, counter), emit_index(emit, steps * step));
    return (emit_span){emit_arithmetic(emit, IR_OP_MIN, end, limit), limit, top};
}

void emit_span_end(emitter *emit, emit_span span, LLVMValueRef next) {
    code_builder *code = emit->code;
    if (!span.top)
        return;
    LLVMBasicBlockRef done = code_if_rarely(code, emit_arithmetic(emit, IR_OP_LT, next, span.loop_limit));
    LLVMValueRef stops = emit_call_task(emit, offsetof(stage_task, should_stop), code_int_type(code, 8, 0), NULL, 0);
    LLVMBasicBlockRef stopped = code_basic_block(code, "stopped");
    code_branch_rarely(code, LLVMBuildIsNotNull(code->builder, stops, ""), stopped, span.top);
    code_continue_in(code, stopped);
    LLVMBuildRet(code->builder, emit_index(emit, STAGE_STOPPED));
    code_continue_in(code, done);
}
