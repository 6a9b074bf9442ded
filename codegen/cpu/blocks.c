/* The loop over blocks, and the passes over one block's items. */
#include "codegen/cpu/block.h"

#include "runtime/plan/stage.h"

static LLVMValueRef lane_of(emitter *emit, LLVMValueRef vector, int64_t lane) {
    return LLVMBuildExtractElement(emit->code->builder, vector, emit_index(emit, lane), "");
}

static void write_totals(emitter *emit, const loop_instr *fold, LLVMValueRef first_row, LLVMValueRef totals) {
    block_write(emit, emit->instrs[fold->id].by_row, fold->dtype, first_row, totals);
}

void emit_keep_items(emitter *emit, const loop_instr *fold) {
    (fold->combiner ? block_keep_tuple : block_keep_items)(emit, fold);
}

static bool is_monoid_fold(const loop_instr *instr) {
    return instr->kind == LOOP_FOLD && !instr->combiner;
}

static void emit_flat(block *block, const loop *items) {
    emitter *emit = block->emit;
    bool has_work = false;
    for (int i = 0; i < items->instrs.count; i++) {
        const loop_instr *instr = items->instrs.items[i];
        if (instr->combiner)
            block_ready_tuple(block, instr);
        has_work |= (is_monoid_fold(instr) && block_ready_fold(block, instr)) || instr->combiner ||
                    instr->kind == LOOP_STORE || instr->kind == LOOP_CHECK || instr->kind == LOOP_PREFETCH;
    }
    block_spread_rows(block, items);
    emit->keeps_items = true;
    if (has_work)
        emit_range_of(emit, items, (emit_range){emit_index(emit, 0), block->item_count});
    emit->keeps_items = false;
    for (int i = 0; i < items->instrs.count; i++) {
        const loop_instr *fold = items->instrs.items[i];
        if (fold->combiner)
            emit->instrs[fold->id].total = block_fold_tuple(block, fold);
        else if (fold->kind == LOOP_FOLD)
            write_totals(emit, fold, emit_index(emit, 0), block_fold_rows(block, fold));
    }
}

/* Masked steps, of which even an empty row takes one. The counter runs over the block's items, as in a flat pass. */
static void emit_row(const block *block, const loop *items, LLVMValueRef row) {
    emitter *emit = block->emit;
    code_builder *code = emit->code;
    emit->lanes = block->lanes;
    emit_carried_start(emit, items, false);
    LLVMValueRef start = block_row_entry(block, block->starts, row);
    LLVMValueRef length = block_read(emit, block->lengths, SERRATE_INT32, row, 0);
    LLVMValueRef left = code_variable_from(code, code_splat(code, length, block->lanes));
    code_loop steps = code_loop_begin(code);
    LLVMValueRef left_now = code_read(code, left);
    emit->mask = emit_binary(code, IR_OP_LT, SERRATE_INT32, emit_lane_numbers(emit, 32), left_now);
    code_write(code, left, LLVMBuildSub(code->builder, left_now, code_int(LLVMTypeOf(left_now), block->lanes), ""));
    emit->instrs[items->index->id].value = emit_arithmetic(emit, IR_OP_ADD, start, steps.index);
    emit_body(emit, items);
    code_loop_end(code, steps, block->lanes, emit_convert(code, length, SERRATE_UINT32, SERRATE_INT64));
    emit_carried_finish(emit, items, NULL);
    emit->mask = NULL;
}

static void emit_row_by_row(const block *block, const loop *items) {
    emitter *emit = block->emit;
    code_builder *code = emit->code;
    for (int i = 0; i < items->spread.count; i++) {
        emitted *state = &emit->instrs[items->spread.items[i]->id];
        state->by_row = block_row_array(block, items->spread.items[i]->dtype, state->of_rows);
    }
    code_loop rows = code_loop_begin(code);
    for (int i = 0; i < items->spread.count; i++) {
        emitted *state = &emit->instrs[items->spread.items[i]->id];
        state->value = block_read(emit, state->by_row, items->spread.items[i]->dtype, rows.index, 0);
        state->value = code_splat(code, state->value, block->lanes);
    }
    emit_row(block, items, rows.index);
    for (int i = 0; i < items->instrs.count; i++) {
        const loop_instr *fold = items->instrs.items[i];
        emitted *state = &emit->instrs[fold->id];
        state->row_lanes = fold->kind == LOOP_FOLD ? block_keep_lanes(block, fold, rows.index) : NULL;
        if (fold->kind == LOOP_FOLD && !state->row_lanes)
            write_totals(emit, fold, rows.index, state->total.parts[0]);
    }
    code_loop_end(code, rows, 1, emit_index(emit, block->row_count));
    for (int i = 0; i < items->instrs.count; i++) {
        const loop_instr *fold = items->instrs.items[i];
        LLVMValueRef kept = emit->instrs[fold->id].row_lanes;
        if (kept)
            write_totals(emit, fold, emit_index(emit, 0), block_fold_lanes(block, fold, kept));
    }
}

static void emit_either_way(const block *whole, const loop *items) {
    emitter *emit = whole->emit;
    code_builder *code = emit->code;
    block branch = *whole;
    branch.most_items = whole->row_count * (unsigned)items->by_row_length;
    LLVMValueRef few = emit_index(emit, branch.most_items);
    LLVMBasicBlockRef are_longer = code_if(code, emit_arithmetic(emit, IR_OP_LT, whole->item_count, few));
    emit_flat(&branch, items);
    /* Later passes cannot rely on what only this branch spreads. */
    for (int i = 0; i < items->spread.count; i++)
        emit->instrs[items->spread.items[i]->id].spread = NULL;
    LLVMBasicBlockRef done = code_basic_block(code, "passed");
    LLVMBuildBr(code->builder, done);
    code_continue_in(code, are_longer);
    emit_row_by_row(whole, items);
    code_continue_in(code, done);
}

static void emit_pass(block *block, const loop *items) {
    emitter *emit = block->emit;
    for (int i = 0; i < items->instrs.count; i++) {
        const loop_instr *instr = items->instrs.items[i];
        if (is_monoid_fold(instr))
            emit->instrs[instr->id].by_row = block_array(emit, instr->dtype, block->row_count);
        if (loop_is_item_position(instr))
            emit->instrs[instr->operands[0]->id].first_row = lane_of(emit, emit_vector(emit, instr->operands[0]), 0);
    }
    for (int i = 0; i < items->spread.count; i++)
        emit->instrs[items->spread.items[i]->id].of_rows = emit_value(emit, items->spread.items[i]);
    if (items->by_row_length)
        emit_either_way(block, items);
    else
        emit_flat(block, items);
    for (int i = 0; i < items->spread.count; i++)
        emit->instrs[items->spread.items[i]->id].value = emit->instrs[items->spread.items[i]->id].of_rows;
    for (int i = 0; i < items->instrs.count; i++) {
        const loop_instr *fold = items->instrs.items[i];
        emitted *state = &emit->instrs[fold->id];
        if (is_monoid_fold(fold))
            state->total =
                state_of_one(block_read(emit, state->by_row, fold->dtype, emit_index(emit, 0), block->row_count));
    }
    emit->lanes = block->row_count;
}

/* Gives up unless every row is short. */
static void measure_lengths(block *block, LLVMValueRef lengths) {
    emitter *emit = block->emit;
    code_builder *code = emit->code;
    LLVMValueRef longest = code_call(code, "llvm.vector.reduce.umax", &lengths, 1);
    LLVMBasicBlockRef suits = code_basic_block(code, "short");
    LLVMValueRef most = emit_index(emit, emit->program->longest_row);
    LLVMBuildCondBr(code->builder, emit_arithmetic(emit, IR_OP_LE, longest, most), suits, emit->give_up);
    code_continue_in(code, suits);
    block->lengths = block_row_array(block, SERRATE_INT32, emit_convert(code, lengths, SERRATE_INT64, SERRATE_INT32));
    block->longest = emit_arithmetic(emit, IR_OP_MAX, longest, emit_index(emit, 1));
}

static LLVMValueRef starts_in_block(const block *block) {
    emitter *emit = block->emit;
    code_builder *code = emit->code;
    if (!emit->program->row_start)
        return emit_sums_before(emit,
                                block_read(emit, block->lengths, SERRATE_INT32, emit_index(emit, 0), block->row_count));
    LLVMValueRef starts = emit_convert(code, emit_vector(emit, emit->program->row_start), SERRATE_INT64, SERRATE_INT32);
    return emit_binary(code, IR_OP_SUB, SERRATE_INT32, starts,
                       code_splat(code, lane_of(emit, starts, 0), block->row_count));
}

static void find_starts(block *block) {
    emitter *emit = block->emit;
    block->starts = block_row_array(block, SERRATE_INT32, starts_in_block(block));
    LLVMValueRef last = emit_index(emit, block->row_count - 1);
    block->item_count = emit_arithmetic(emit, IR_OP_ADD, block_row_entry(block, block->starts, last),
                                        block_row_entry(block, block->lengths, last));
}

static void emit_block(emitter *emit, const loop *rows) {
    block whole = {emit, (unsigned)rows->short_lanes, (unsigned)rows->lanes,
                   (unsigned)(rows->lanes * emit->program->longest_row)};
    emit->lanes = whole.row_count;
    for (int i = 0; i < rows->instrs.count; i++) {
        const loop_instr *instr = rows->instrs.items[i];
        /* As soon as the lengths are known, so that giving up wastes little. */
        if (!whole.lengths && emit_value(emit, rows->short_length))
            measure_lengths(&whole, emit_vector(emit, rows->short_length));
        if (instr->inner && !whole.starts)
            find_starts(&whole);
        if (instr->inner)
            emit_pass(&whole, instr->inner);
        else if (instr->kind == LOOP_SCRATCH)
            emit->instrs[instr->id].value = block_item_array(&whole, instr->dtype);
        else
            emit_instr(emit, instr);
    }
    emit->lanes = 0;
}

static void set_task_integer(emitter *emit, size_t field_offset, LLVMValueRef value) {
    LLVMBuildStore(emit->code->builder, value, emit_offset(emit, emit->task, emit_index(emit, (int64_t)field_offset)));
}

void emit_blocks(emitter *emit, LLVMValueRef single_rows) {
    code_builder *code = emit->code;
    const loop *rows = emit->program->rows;
    LLVMValueRef begin = emit_task_integer(emit, offsetof(stage_task, begin));
    LLVMValueRef end = emit_task_integer(emit, offsetof(stage_task, end));
    code_loop blocks = code_loop_begin(code);
    LLVMValueRef first = emit_arithmetic(emit, IR_OP_ADD, begin, blocks.index);
    LLVMValueRef beyond = emit_arithmetic(emit, IR_OP_ADD, first, emit_index(emit, rows->lanes));
    LLVMBasicBlockRef done = code_basic_block(code, "done");
    emit->give_up = code_if(code, emit_arithmetic(emit, IR_OP_LE, beyond, end));
    emit->instrs[rows->index->id].value = first;
    emit_block(emit, rows);
    LLVMBuildBr(code->builder, done);

    code_continue_in(code, emit->give_up);
    emit->give_up = NULL;
    set_task_integer(emit, offsetof(stage_task, begin), first);
    set_task_integer(emit, offsetof(stage_task, end), emit_arithmetic(emit, IR_OP_MIN, beyond, end));
    LLVMValueRef outcome = LLVMBuildCall2(code->builder, LLVMGlobalGetValueType(single_rows), single_rows,
                                          (LLVMValueRef[]){emit->frame, emit->task}, 2, "");
    LLVMBasicBlockRef failed = code_basic_block(code, "failed");
    code_branch_rarely(code, emit_arithmetic(emit, IR_OP_NE, outcome, emit_index(emit, STAGE_DONE)), failed, done);
    code_continue_in(code, failed);
    LLVMBuildRet(code->builder, outcome);
    code_continue_in(code, done);
    code_loop_end(code, blocks, rows->lanes, emit_arithmetic(emit, IR_OP_SUB, end, begin));
}
