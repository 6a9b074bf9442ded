/* The folds of a flat pass: its items are kept, and then combined for several rows at once. */
#include "codegen/cpu/block.h"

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

bool block_ready_fold(const block *block, const loop_instr *fold) {
    if (items_in_memory(block->emit, fold))
        return false;
    block->emit->instrs[fold->id].items = state_of_one(block_item_array(block, working_dtype(fold)));
    return true;
}

void block_keep_items(emitter *emit, const loop_instr *fold) {
    if (items_in_memory(emit, fold))
        return;
    const loop_instr *item = emit_counted_bools(fold) ? emit_counted_bools(fold) : fold->operands[0];
    serrate_dtype dtype = working_dtype(fold);
    LLVMValueRef kept = emit_convert(emit->code, emit_vector(emit, item), item->dtype, dtype);
    if (fold->predicate)
        kept = LLVMBuildSelect(emit->code->builder, emit_vector(emit, fold->predicate), kept,
                               identity_of(emit, fold, emit->lanes), "");
    block_write(emit, emit->instrs[fold->id].items.parts[0], dtype, emit_value(emit, fold->loop->index), kept);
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
    LLVMValueRef length = code_splat(code, block_read(emit, block->lengths, SERRATE_INT32, row, 0), block->lanes);
    LLVMValueRef mask = emit_binary(code, IR_OP_LT, SERRATE_INT32, folding->item_numbers, length);
    LLVMValueRef start = block_row_entry(block, block->starts, row);
    LLVMValueRef nothing = identity_of(emit, fold, block->lanes);
    LLVMValueRef loaded = items_in_memory(emit, fold)
                              ? emit_masked_load(emit, dtype, block_place(emit, folding->items, dtype, start), mask)
                              : block_read(emit, folding->items, dtype, start, block->lanes);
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
    LLVMValueRef parts = block_array(emit, dtype, block->row_count * size);
    code_loop vectors = code_loop_begin(code);
    LLVMValueRef skipped =
        code_splat(code, emit_convert(code, vectors.index, SERRATE_INT64, SERRATE_INT32), block->lanes);
    folding present = {fold, block_place(emit, items, dtype, vectors.index),
                       emit_binary(code, IR_OP_ADD, SERRATE_INT32, emit_lane_numbers(emit, 32), skipped)};
    LLVMValueRef is_first = emit_arithmetic(emit, IR_OP_EQ, vectors.index, emit_index(emit, 0));
    code_loop rows = code_loop_begin(code);
    LLVMValueRef loaded[BLOCK_GROUP_ROWS] = {0};
    for (unsigned i = 0; i < count; i++)
        loaded[i] = load_row(block, &present, emit_arithmetic(emit, IR_OP_ADD, rows.index, emit_index(emit, i)));
    LLVMValueRef at = emit_arithmetic(emit, IR_OP_MUL, rows.index, emit_index(emit, size));
    LLVMValueRef before =
        LLVMBuildSelect(code->builder, code_splat(code, is_first, block->lanes), identity_of(emit, fold, block->lanes),
                        block_read(emit, parts, dtype, at, block->lanes), "");
    block_write(emit, parts, dtype, at,
                emit_binary(code, fold->op, dtype, before, pair_up(block, fold, loaded, count, block->lanes)));
    code_loop_end(code, rows, count, emit_index(emit, block->row_count));
    code_loop_end(code, vectors, block->lanes, block->longest);
    return parts;
}

/* From an array in which each row has `size` lanes, to one in which it has `count` times fewer. */
static LLVMValueRef pair_up_all(const block *block, const loop_instr *fold, LLVMValueRef parts, unsigned size,
                                unsigned count) {
    emitter *emit = block->emit;
    serrate_dtype dtype = working_dtype(fold);
    unsigned total = block->row_count * size / count;
    LLVMValueRef paired = block_array(emit, dtype, total);
    code_loop vectors = code_loop_begin(emit->code);
    LLVMValueRef first = emit_arithmetic(emit, IR_OP_MUL, vectors.index, emit_index(emit, count));
    LLVMValueRef loaded[BLOCK_GROUP_ROWS] = {0};
    for (unsigned i = 0; i < count; i++)
        loaded[i] = block_read(emit, parts, dtype,
                               emit_arithmetic(emit, IR_OP_ADD, first, emit_index(emit, (int64_t)i * block->lanes)),
                               block->lanes);
    block_write(emit, paired, dtype, vectors.index, pair_up(block, fold, loaded, count, size));
    code_loop_end(emit->code, vectors, block->lanes, emit_index(emit, total));
    return paired;
}

/* A register holds half as many wide values. */
static block narrowed_for(const block *whole, const loop_instr *fold) {
    block narrowed = *whole;
    narrowed.lanes /= dtype_bits(working_dtype(fold)) == 64 ? 2 : 1;
    return narrowed;
}

/* Rows are folded in two rounds of loops, which is much less code than one for a whole vector of rows. This is how many
 * lanes each has after the first. */
static unsigned halfway_size(const block *block) {
    return (unsigned)max_i64(block->lanes / BLOCK_GROUP_ROWS, 1);
}

static LLVMValueRef second_round(const block *block, const loop_instr *fold, LLVMValueRef parts) {
    emitter *emit = block->emit;
    LLVMValueRef totals = pair_up_all(block, fold, parts, halfway_size(block), halfway_size(block));
    return emit_convert(emit->code,
                        block_read(emit, totals, working_dtype(fold), emit_index(emit, 0), block->row_count),
                        working_dtype(fold), fold->dtype);
}

LLVMValueRef block_fold_rows(const block *whole, const loop_instr *fold) {
    emitter *emit = whole->emit;
    const loop_instr *load = items_in_memory(emit, fold);
    LLVMValueRef items = load ? block_place(emit, emit_value(emit, load->operands[0]), working_dtype(fold),
                                            emit->instrs[load->operands[1]->operands[0]->id].first_row)
                              : emit->instrs[fold->id].items.parts[0];
    block narrowed = narrowed_for(whole, fold);
    emit->lanes = narrowed.lanes;
    return second_round(&narrowed, fold, fold_partly(&narrowed, fold, items, halfway_size(&narrowed)));
}

LLVMValueRef block_keep_lanes(const block *whole, const loop_instr *fold, LLVMValueRef row) {
    emitter *emit = whole->emit;
    code_builder *code = emit->code;
    if (working_dtype(fold) != fold->dtype)
        return NULL;
    unsigned lanes = narrowed_for(whole, fold).lanes;
    LLVMValueRef kept = code_read(code, emit->instrs[fold->id].carried.parts[0]);
    if (lanes < whole->lanes)
        kept = emit_binary(code, fold->op, fold->dtype, code_slice(code, kept, 0, lanes),
                           code_slice(code, kept, lanes, lanes));
    LLVMValueRef array = block_array(emit, fold->dtype, whole->row_count * lanes);
    block_write(emit, array, fold->dtype, emit_arithmetic(emit, IR_OP_MUL, row, emit_index(emit, lanes)), kept);
    return array;
}

LLVMValueRef block_fold_lanes(const block *whole, const loop_instr *fold, LLVMValueRef kept) {
    block narrowed = narrowed_for(whole, fold);
    return second_round(&narrowed, fold,
                        pair_up_all(&narrowed, fold, kept, narrowed.lanes, narrowed.lanes / halfway_size(&narrowed)));
}
