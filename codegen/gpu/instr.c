/* Single instructions, once for each iteration that a thread has in its step. */
#include "codegen/gpu/emitter.h"

/* A loop in which nothing can stop is simply not entered by a thread that has stopped, or has no iteration. */
static LLVMValueRef is_busy(gpu_emitter *emit, const loop *loop) {
    if (loop_is_branch(loop))
        return is_busy(emit, loop->parent);
    bool is_always_entered = !loop->length && !loop->thread_items;
    bool may_be_stopped = loop->may_stop || (is_always_entered && emit->program->body->may_stop);
    return gpu_both(emit, may_be_stopped ? code_read(emit->code, emit->is_running) : NULL,
                    loop == emit->divided ? emit->is_active : NULL);
}

LLVMValueRef gpu_is_enabled(gpu_emitter *emit, const loop_instr *instr, int item) {
    return gpu_both(emit, is_busy(emit, instr->loop),
                    instr->predicate ? gpu_value(emit, instr->predicate, item) : NULL);
}

LLVMValueRef gpu_unless_idle(gpu_emitter *emit, const loop *loop, LLVMValueRef value) {
    return gpu_choose(emit, is_busy(emit, loop), value, gpu_index(emit, 0));
}

static LLVMValueRef map(gpu_emitter *emit, const loop_instr *instr, int item) {
    LLVMValueRef operands[3] = {0};
    for (int i = 0; i < instr->operand_count; i++)
        operands[i] = gpu_value(emit, instr->operands[i], item);
    return emit_op(emit->code, instr->op, instr->operands[instr->operand_count - 1]->dtype, instr->dtype, operands);
}

static LLVMValueRef map_if_needed(gpu_emitter *emit, const loop_instr *instr, int item) {
    if (!instr->predicate)
        return map(emit, instr, item);
    LLVMValueRef result = code_variable_from(emit->code, emit_const(emit->code, instr->dtype, 0, 0));
    LLVMBasicBlockRef after = code_if(emit->code, gpu_value(emit, instr->predicate, item));
    code_write(emit->code, result, map(emit, instr, item));
    code_continue_in(emit->code, after);
    return code_read(emit->code, result);
}

/* In float64, which cannot wrap around and is exact for any size that could be had. */
static LLVMValueRef scratch_bytes(gpu_emitter *emit, const loop_instr *scratch) {
    code_builder *code = emit->code;
    LLVMValueRef bytes = code_real(emit_type(code, SERRATE_FLOAT64, 0), (double)serrate_dtype_size(scratch->dtype));
    for (int i = 0; i < scratch->operand_count; i++) {
        LLVMValueRef factor =
            emit_convert(code, gpu_value(emit, scratch->operands[i], 0), SERRATE_INT64, SERRATE_FLOAT64);
        bytes = emit_binary(code, IR_OP_MUL, SERRATE_FLOAT64, bytes, factor);
    }
    return gpu_unless_idle(emit, scratch->loop, emit_convert(code, bytes, SERRATE_FLOAT64, SERRATE_INT64));
}

static LLVMValueRef scratch_address(gpu_emitter *emit, const loop_instr *scratch) {
    device_area area = scratch->is_shared ? AREA_ROW : AREA_TEAM;
    gpu_require_room(emit, area, scratch_bytes(emit, scratch));
    /* Some threads may still be reading what it held for the step before. */
    gpu_team_barrier(emit);
    return gpu_array(emit, area, scratch->is_shared ? emit->row_slot : emit->team, scratch->number);
}

/* The arrays of a phase's totals lie one after another, so together they have the room that it asks for. */
static LLVMValueRef saved_address(gpu_emitter *emit, const loop_instr *saved) {
    LLVMValueRef chunk = gpu_value(emit, saved->operands[0], 0);
    LLVMValueRef owner = gpu_scaled_sum(emit, chunk, gpu_word(emit, WORD_ROW_COUNT), emit->row_slot);
    return gpu_array(emit, AREA_CHUNK, owner, saved->number);
}

static LLVMValueRef task_value(gpu_emitter *emit, loop_task_value which) {
    LLVMValueRef most_rows = gpu_index(emit, loop_rows_of_team(emit->program));
    LLVMValueRef first_row = gpu_arithmetic(emit, IR_OP_MUL, emit->row, most_rows);
    switch (which) {
    case TASK_FIRST_ROW: return first_row;
    case TASK_THREAD: return emit->lane;
    case TASK_PHASE: return gpu_word(emit, WORD_PHASE);
    case TASK_CHUNK: return emit->chunk;
    case TASK_CHUNK_COUNT: return gpu_word(emit, WORD_CHUNK_COUNT);
    case TASK_TEAM_SIZE: return emit->lane_count;
    case TASK_ROW_COUNT: break;
    }
    if (loop_rows_of_team(emit->program) == 1)
        return most_rows;
    return gpu_arithmetic(emit, IR_OP_MIN, most_rows,
                          gpu_arithmetic(emit, IR_OP_SUB, gpu_word(emit, WORD_ROW_COUNT), first_row));
}

static void sort(gpu_emitter *emit, const loop_instr *instr) {
    LLVMValueRef keys = gpu_value(emit, instr->operands[0], 0);
    LLVMValueRef count = gpu_unless_idle(emit, instr->loop, gpu_value(emit, instr->operands[1], 0));
    if (instr->operands[0]->is_shared)
        gpu_emit_sort_step(emit, keys, count, gpu_value(emit, instr->operands[3], 0));
    else
        gpu_emit_sort(emit, keys, count);
}

void gpu_emit_instr(gpu_emitter *emit, const loop_instr *instr) {
    LLVMValueRef *values = emit->instrs[instr->id].values;
    switch (instr->kind) {
    case LOOP_CONST: values[0] = emit_const(emit->code, instr->dtype, instr->number, 0); break;
    case LOOP_SCRATCH:
        values[0] = emit->program->is_tiled ? gpu_tile_array(emit, instr) : scratch_address(emit, instr);
        break;
    case LOOP_MAP:
        for (int item = 0; item < emit->items; item++)
            values[item] = map_if_needed(emit, instr, item);
        break;
    case LOOP_LOAD: gpu_emit_load(emit, instr); break;
    case LOOP_STORE: gpu_emit_store(emit, instr); break;
    case LOOP_FOLD: gpu_fold_step(emit, instr); break;
    case LOOP_TOTAL: values[0] = emit->instrs[instr->operands[0]->id].total.parts[instr->number]; break;
    case LOOP_SCAN:
    case LOOP_KEPT: values[0] = gpu_carry_step(emit, instr); break;
    case LOOP_SORT: sort(emit, instr); break;
    case LOOP_CHECK:
        gpu_emit_check(emit, instr);
        values[0] = gpu_value(emit, instr->operands[0], 0);
        break;
    case LOOP_TASK: values[0] = task_value(emit, (loop_task_value)instr->number); break;
    case LOOP_SAVED: values[0] = saved_address(emit, instr); break;
    case LOOP_BARRIER: gpu_team_barrier(emit); break;
    case LOOP_SLOT: /* set at the start of the kernel */
    case LOOP_ADDRESS:
    case LOOP_PREFETCH:
    case LOOP_TRANSPOSE:
    case LOOP_FOR:
    case LOOP_BRANCH:
    case LOOP_INDEX: break;
    }
}
