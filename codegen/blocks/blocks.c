/* Blocks of short rows: see ir/schedule_blocks.c. Values pass between rows and items through arrays on the stack. */
#include "codegen/emit.h"

#include "ir/schedule.h"
#include "runtime/stage.h"

enum { GROUP_ROWS = 4 }; /* how many rows one step of a loop over a block's rows takes */

typedef struct block {
    emitter *emit;
    unsigned lanes, row_count;
    LLVMValueRef starts, lengths; /* int32 arrays by row; starts count from the block's first item */
    LLVMValueRef item_count, longest;
} block;

static LLVMValueRef new_array(emitter *emit, serrate_dtype dtype, unsigned count) {
    LLVMValueRef array = code_variable(emit->code, LLVMArrayType2(emit_stored_type(emit, dtype, 0), count));
    LLVMSetAlignment(array, (unsigned)emit->code->target->vector_bytes);
    return array;
}

/* With room past the last item for the widest access that starts in a row. */
static LLVMValueRef new_item_array(const block *block, serrate_dtype dtype) {
    return new_array(block->emit, dtype, (block->row_count + 1) * SCHEDULE_BLOCK_ROW_VECTORS * block->lanes);
}

static LLVMValueRef place_in(emitter *emit, LLVMValueRef array, serrate_dtype dtype, LLVMValueRef at) {
    return LLVMBuildGEP2(emit->code->builder, emit_stored_type(emit, dtype, 0), array, &at, 1, "");
}

static LLVMValueRef read_array(emitter *emit, LLVMValueRef array, serrate_dtype dtype, LLVMValueRef at,
                               unsigned lanes) {
    LLVMValueRef load =
        LLVMBuildLoad2(emit->code->builder, emit_stored_type(emit, dtype, lanes), place_in(emit, array, dtype, at), "");
    LLVMSetAlignment(load, (unsigned)serrate_dtype_size(dtype));
    return emit_from_memory(emit, load, dtype);
}

static void write_array(emitter *emit, LLVMValueRef array, serrate_dtype dtype, LLVMValueRef at, LLVMValueRef value) {
    LLVMSetAlignment(
        LLVMBuildStore(emit->code->builder, emit_to_memory(emit, value, dtype), place_in(emit, array, dtype, at)),
        (unsigned)serrate_dtype_size(dtype));
}

static LLVMValueRef row_array(const block *block, serrate_dtype dtype, LLVMValueRef rows) {
    LLVMValueRef array = new_array(block->emit, dtype, block->row_count);
    write_array(block->emit, array, dtype, emit_index(block->emit, 0), rows);
    return array;
}

static LLVMValueRef row_entry(const block *block, LLVMValueRef array, LLVMValueRef row) {
    return emit_convert(block->emit->code, read_array(block->emit, array, SERRATE_UINT32, row, 0), SERRATE_UINT32,
                        SERRATE_INT64);
}

/* --- From rows to items --- */

/* Whole vectors are written, and then overwritten by the rows that follow; so a row's later vectors go first. */
static void spread_rows(const block *block, const loop *items) {
    emitter *emit = block->emit;
    code_builder *code = emit->code;
    for (int i = 0; i < items->spread.count; i++) {
        const loop_instr *value = items->spread.items[i];
        emitted *state = &emit->instrs[value->id];
        if (state->spread)
            continue;
        state->spread = new_item_array(block, value->dtype);
        state->rows = state->value;
        LLVMValueRef by_row = row_array(block, value->dtype, state->value);
        LLVMValueRef last =
            emit_arithmetic(emit, IR_OP_AND, emit_arithmetic(emit, IR_OP_SUB, block->longest, emit_index(emit, 1)),
                            emit_index(emit, -(int64_t)block->lanes));
        code_loop vectors = code_loop_begin(code);
        LLVMValueRef target =
            place_in(emit, state->spread, value->dtype, emit_arithmetic(emit, IR_OP_SUB, last, vectors.index));
        code_loop rows = code_loop_begin(code);
        for (int64_t step = 0; step < GROUP_ROWS; step++) {
            LLVMValueRef row = emit_arithmetic(emit, IR_OP_ADD, rows.index, emit_index(emit, step));
            write_array(emit, target, value->dtype, row_entry(block, block->starts, row),
                        code_splat(code, read_array(emit, by_row, value->dtype, row, 0), block->lanes));
        }
        code_loop_end(code, rows, GROUP_ROWS, emit_index(emit, block->row_count));
        code_loop_end(code, vectors, block->lanes, block->longest);
    }
}

void emit_spread_step(emitter *emit, const loop *items) {
    for (int i = 0; i < items->spread.count; i++) {
        const loop_instr *value = items->spread.items[i];
        emitted *state = &emit->instrs[value->id];
        state->value = read_array(emit, state->spread, value->dtype, emit_value(emit, items->index), emit->lanes);
    }
}

/* --- From items to rows --- */

/* Bools, and counts of them, are combined as int32. */
static serrate_dtype working_dtype(const loop_instr *fold) {
    return fold->dtype == SERRATE_BOOL || emit_counted_bools(fold) ? SERRATE_INT32 : fold->dtype;
}

static LLVMValueRef identity_of(emitter *emit, const loop_instr *fold, unsigned lanes) {
    return emit_const(emit->code, working_dtype(fold), ir_identity(fold->op, fold->dtype), lanes);
}

/* The load whose buffer already has the fold's items, where masked loads can take them from there; else NULL. */
static const loop_instr *items_in_memory(const emitter *emit, const loop_instr *fold) {
    const loop_instr *item = fold->operands[0];
    bool is_plain_run = item->kind == LOOP_LOAD && !item->predicate && !fold->predicate &&
                        loop_is_item_position(item->operands[1]) && item->operands[1]->operands[1] == fold->loop->index;
    return is_plain_run && dtype_bits(item->dtype) >= 32 && emit->code->target->vector_bytes >= 32 ? item : NULL;
}

void emit_keep_items(emitter *emit, const loop_instr *fold) {
    if (items_in_memory(emit, fold))
        return;
    const loop_instr *item = emit_counted_bools(fold) ? emit_counted_bools(fold) : fold->operands[0];
    serrate_dtype dtype = working_dtype(fold);
    LLVMValueRef kept = emit_convert(emit->code, emit_vector(emit, item), item->dtype, dtype);
    if (fold->predicate)
        kept = LLVMBuildSelect(emit->code->builder, emit_vector(emit, fold->predicate), kept,
                               identity_of(emit, fold, emit->lanes), "");
    write_array(emit, emit->instrs[fold->id].carried, dtype, emit_value(emit, fold->loop->index), kept);
}

/* Of two vectors laid end to end and cut into groups of `size`, the first or the second half of every group. */
static LLVMValueRef halves(const block *block, LLVMValueRef a, LLVMValueRef b, unsigned size, unsigned which) {
    LLVMValueRef picks[64];
    unsigned half = size / 2;
    for (unsigned lane = 0; lane < block->lanes; lane++)
        picks[lane] =
            emit_const(block->emit->code, SERRATE_INT32, (lane / half * size) + (which * half) + (lane % half), 0);
    return LLVMBuildShuffleVector(block->emit->code->builder, a, b, LLVMConstVector(picks, block->lanes), "");
}

typedef struct folding {
    const loop_instr *fold;
    LLVMValueRef items; /* advanced to the present vector of each row */
    LLVMValueRef item_numbers;
} folding;

static LLVMValueRef load_row(const block *block, const folding *folding, LLVMValueRef row) {
    emitter *emit = block->emit;
    code_builder *code = emit->code;
    const loop_instr *fold = folding->fold;
    serrate_dtype dtype = working_dtype(fold);
    LLVMValueRef length = code_splat(code, read_array(emit, block->lengths, SERRATE_INT32, row, 0), block->lanes);
    LLVMValueRef mask = emit_binary(code, IR_OP_LT, SERRATE_INT32, folding->item_numbers, length);
    LLVMValueRef start = row_entry(block, block->starts, row);
    LLVMValueRef nothing = identity_of(emit, fold, block->lanes);
    LLVMValueRef loaded = items_in_memory(emit, fold)
                              ? emit_masked_load(emit, dtype, place_in(emit, folding->items, dtype, start), mask)
                              : read_array(emit, folding->items, dtype, start, block->lanes);
    /* Starting from the identity is what makes min and max skip NaN. */
    if (dtype_is_float(dtype) && (fold->op == IR_OP_MIN || fold->op == IR_OP_MAX))
        loaded = emit_binary(code, fold->op, dtype, nothing, loaded);
    return LLVMBuildSelect(code->builder, mask, loaded, nothing, "");
}

/* Makes one vector of `count`, in each of which a row has `size` lanes. Pairing rows as their lanes halve takes three
 * instructions a row, where folding each by itself takes eight. */
static LLVMValueRef pair_up(const block *block, const loop_instr *fold, LLVMValueRef *vectors, unsigned count,
                            unsigned size) {
    for (; count > 1; count /= 2, size /= 2)
        for (size_t i = 0; i < count / 2; i++)
            vectors[i] = emit_binary(block->emit->code, fold->op, working_dtype(fold),
                                     halves(block, vectors[2 * i], vectors[(2 * i) + 1], size, 0),
                                     halves(block, vectors[2 * i], vectors[(2 * i) + 1], size, 1));
    return vectors[0];
}

/* Folds each row down to `size` lanes, and gives the array of those. */
static LLVMValueRef fold_partly(const block *block, const loop_instr *fold, LLVMValueRef items, unsigned size) {
    emitter *emit = block->emit;
    code_builder *code = emit->code;
    serrate_dtype dtype = working_dtype(fold);
    unsigned count = block->lanes / size;
    LLVMValueRef parts = new_array(emit, dtype, block->row_count * size);
    code_loop vectors = code_loop_begin(code);
    LLVMValueRef skipped =
        code_splat(code, emit_convert(code, vectors.index, SERRATE_INT64, SERRATE_INT32), block->lanes);
    folding present = {fold, place_in(emit, items, dtype, vectors.index),
                       emit_binary(code, IR_OP_ADD, SERRATE_INT32, emit_lane_numbers(emit, 32), skipped)};
    LLVMValueRef is_first = emit_arithmetic(emit, IR_OP_EQ, vectors.index, emit_index(emit, 0));
    code_loop rows = code_loop_begin(code);
    LLVMValueRef loaded[GROUP_ROWS] = {0};
    for (unsigned i = 0; i < count; i++)
        loaded[i] = load_row(block, &present, emit_arithmetic(emit, IR_OP_ADD, rows.index, emit_index(emit, i)));
    LLVMValueRef at = emit_arithmetic(emit, IR_OP_MUL, rows.index, emit_index(emit, size));
    LLVMValueRef before =
        LLVMBuildSelect(code->builder, code_splat(code, is_first, block->lanes), identity_of(emit, fold, block->lanes),
                        read_array(emit, parts, dtype, at, block->lanes), "");
    write_array(emit, parts, dtype, at,
                emit_binary(code, fold->op, dtype, before, pair_up(block, fold, loaded, count, block->lanes)));
    code_loop_end(code, rows, count, emit_index(emit, block->row_count));
    code_loop_end(code, vectors, block->lanes, block->longest);
    return parts;
}

/* In two rounds of loops, which is much less code than one for a whole vector of rows. */
static LLVMValueRef fold_rows(const block *whole, const loop_instr *fold) {
    emitter *emit = whole->emit;
    code_builder *code = emit->code;
    serrate_dtype dtype = working_dtype(fold);
    const loop_instr *load = items_in_memory(emit, fold);
    LLVMValueRef items = load ? place_in(emit, emit_value(emit, load->operands[0]), dtype,
                                         emit->instrs[load->operands[1]->operands[0]->id].first_row)
                              : emit->instrs[fold->id].carried;
    /* A register holds half as many wide values. */
    block narrowed = *whole;
    unsigned lanes = narrowed.lanes = emit->lanes = dtype_bits(dtype) == 64 ? whole->lanes / 2 : whole->lanes;
    unsigned size = (unsigned)max_i64(lanes / GROUP_ROWS, 1);
    LLVMValueRef parts = fold_partly(&narrowed, fold, items, size);
    LLVMValueRef totals = new_array(emit, dtype, whole->row_count);
    code_loop rows = code_loop_begin(code);
    LLVMValueRef first = emit_arithmetic(emit, IR_OP_MUL, rows.index, emit_index(emit, size));
    LLVMValueRef loaded[GROUP_ROWS] = {0};
    for (unsigned i = 0; i < size; i++)
        loaded[i] = read_array(emit, parts, dtype,
                               emit_arithmetic(emit, IR_OP_ADD, first, emit_index(emit, (int64_t)i * lanes)), lanes);
    write_array(emit, totals, dtype, rows.index, pair_up(&narrowed, fold, loaded, size, size));
    code_loop_end(code, rows, lanes, emit_index(emit, whole->row_count));
    return emit_convert(code, read_array(emit, totals, dtype, emit_index(emit, 0), whole->row_count), dtype,
                        fold->dtype);
}

/* --- The block --- */

static LLVMValueRef lane_of(emitter *emit, LLVMValueRef vector, int64_t lane) {
    return LLVMBuildExtractElement(emit->code->builder, vector, emit_index(emit, lane), "");
}

static void emit_pass(const block *block, const loop *items) {
    emitter *emit = block->emit;
    bool has_work = false;
    for (int i = 0; i < items->instrs.count; i++) {
        const loop_instr *instr = items->instrs.items[i];
        bool keeps_items = instr->kind == LOOP_FOLD && !items_in_memory(emit, instr);
        has_work |=
            keeps_items || instr->kind == LOOP_STORE || instr->kind == LOOP_CHECK || instr->kind == LOOP_PREFETCH;
        if (keeps_items)
            emit->instrs[instr->id].carried = new_item_array(block, working_dtype(instr));
        if (loop_is_item_position(instr))
            emit->instrs[instr->operands[0]->id].first_row = lane_of(emit, emit_vector(emit, instr->operands[0]), 0);
    }
    spread_rows(block, items);
    if (has_work)
        emit_range_of(emit, items, (emit_range){emit_index(emit, 0), block->item_count});
    for (int i = 0; i < items->spread.count; i++)
        emit->instrs[items->spread.items[i]->id].value = emit->instrs[items->spread.items[i]->id].rows;
    for (int i = 0; i < items->instrs.count; i++)
        if (items->instrs.items[i]->kind == LOOP_FOLD)
            emit->instrs[items->instrs.items[i]->id].value = fold_rows(block, items->instrs.items[i]);
    emit->lanes = block->row_count;
}

/* Gives up unless every row is short. */
static void measure_rows(block *block, const loop *rows) {
    emitter *emit = block->emit;
    code_builder *code = emit->code;
    LLVMValueRef lengths = emit_vector(emit, rows->short_length);
    LLVMValueRef longest = code_call(code, "llvm.vector.reduce.umax", &lengths, 1);
    LLVMBasicBlockRef suits = code_block(code, "short");
    LLVMValueRef most = emit_index(emit, (int64_t)SCHEDULE_BLOCK_ROW_VECTORS * block->lanes);
    LLVMBuildCondBr(code->builder, emit_arithmetic(emit, IR_OP_LE, longest, most), suits, emit->give_up);
    code_continue_in(code, suits);
    LLVMValueRef starts = emit_convert(code, emit_vector(emit, emit->program->row_start), SERRATE_INT64, SERRATE_INT32);
    starts = emit_binary(code, IR_OP_SUB, SERRATE_INT32, starts,
                         code_splat(code, lane_of(emit, starts, 0), block->row_count));
    block->starts = row_array(block, SERRATE_INT32, starts);
    block->lengths = row_array(block, SERRATE_INT32, emit_convert(code, lengths, SERRATE_INT64, SERRATE_INT32));
    block->longest = emit_arithmetic(emit, IR_OP_MAX, longest, emit_index(emit, 1));
    LLVMValueRef last = emit_index(emit, block->row_count - 1);
    block->item_count =
        emit_arithmetic(emit, IR_OP_ADD, row_entry(block, block->starts, last), row_entry(block, block->lengths, last));
}

static void emit_block(emitter *emit, const loop *rows) {
    block whole = {emit, (unsigned)rows->short_lanes, (unsigned)rows->lanes};
    emit->lanes = whole.row_count;
    for (int i = 0; i < rows->instrs.count; i++) {
        const loop_instr *instr = rows->instrs.items[i];
        if (instr->inner && !whole.starts)
            measure_rows(&whole, rows);
        if (instr->inner)
            emit_pass(&whole, instr->inner);
        else if (instr->kind == LOOP_SCRATCH)
            emit->instrs[instr->id].value = new_item_array(&whole, instr->dtype);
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
    LLVMBasicBlockRef done = code_block(code, "done");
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
    LLVMBasicBlockRef failed = code_block(code, "failed");
    code_branch_rarely(code, emit_arithmetic(emit, IR_OP_NE, outcome, emit_index(emit, STAGE_DONE)), failed, done);
    code_continue_in(code, failed);
    LLVMBuildRet(code->builder, outcome);
    code_continue_in(code, done);
    code_loop_end(code, blocks, rows->lanes, emit_arithmetic(emit, IR_OP_SUB, end, begin));
}
