/* Blocks of short rows: see ir/schedule/blocks.c. Values pass between rows and items through arrays on the stack. */
#ifndef SERRATE_CODEGEN_CPU_BLOCK_H
#define SERRATE_CODEGEN_CPU_BLOCK_H

#include "codegen/cpu/emit.h"

enum { BLOCK_GROUP_ROWS = 4 }; /* how many rows one step of a loop over a block's rows takes */

typedef struct block {
    emitter *emit;
    unsigned lanes, row_count;
    unsigned most_items;          /* in all its rows together */
    LLVMValueRef starts, lengths; /* int32 arrays by row; starts count from the block's first item */
    LLVMValueRef item_count, longest;
    LLVMValueRef owners; /* the uint8 array that has each item's row, once something needs it */
} block;

static inline LLVMValueRef block_array(emitter *emit, serrate_dtype dtype, unsigned count) {
    LLVMValueRef array = code_variable(emit->code, LLVMArrayType2(emit_stored_type(emit, dtype, 0), count));
    LLVMSetAlignment(array, (unsigned)emit->code->target->vector_bytes);
    return array;
}

/* With room past the last item for the widest access that starts in a row. */
static inline LLVMValueRef block_item_array(const block *block, serrate_dtype dtype) {
    return block_array(block->emit, dtype, block->most_items + (unsigned)block->emit->program->longest_row);
}

static inline LLVMValueRef block_place(emitter *emit, LLVMValueRef array, serrate_dtype dtype, LLVMValueRef at) {
    return LLVMBuildGEP2(emit->code->builder, emit_stored_type(emit, dtype, 0), array, &at, 1, "");
}

static inline LLVMValueRef block_read(emitter *emit, LLVMValueRef array, serrate_dtype dtype, LLVMValueRef at,
                                      unsigned lanes) {
    LLVMValueRef load = LLVMBuildLoad2(emit->code->builder, emit_stored_type(emit, dtype, lanes),
                                       block_place(emit, array, dtype, at), "");
    LLVMSetAlignment(load, (unsigned)serrate_dtype_size(dtype));
    return emit_from_memory(emit, load, dtype);
}

static inline void block_write(emitter *emit, LLVMValueRef array, serrate_dtype dtype, LLVMValueRef at,
                               LLVMValueRef value) {
    LLVMSetAlignment(
        LLVMBuildStore(emit->code->builder, emit_to_memory(emit, value, dtype), block_place(emit, array, dtype, at)),
        (unsigned)serrate_dtype_size(dtype));
}

static inline LLVMValueRef block_row_array(const block *block, serrate_dtype dtype, LLVMValueRef rows) {
    LLVMValueRef array = block_array(block->emit, dtype, block->row_count);
    block_write(block->emit, array, dtype, emit_index(block->emit, 0), rows);
    return array;
}

static inline LLVMValueRef block_row_entry(const block *block, LLVMValueRef array, LLVMValueRef row) {
    return emit_convert(block->emit->code, block_read(block->emit, array, SERRATE_UINT32, row, 0), SERRATE_UINT32,
                        SERRATE_INT64);
}

/* --- block_spread.c: from rows to items --- */

/* Readies the values of the rows for emit_spread_step(). */
void block_spread_rows(block *block, const loop *items);

/* --- block_folds.c: from items to rows --- */

/* Before a flat pass. Returns whether the fold needs the pass to keep its items. */
bool block_ready_fold(const block *block, const loop_instr *fold);

/* In each of its steps. */
void block_keep_items(emitter *emit, const loop_instr *fold);

/* After it: the total of each row. */
LLVMValueRef block_fold_rows(const block *whole, const loop_instr *fold);

/* After one row of a pass that goes row by row: keeps the fold's lanes as they are, and gives the array that has them.
 * It gives NULL for a fold of bools, whose total is cheap. */
LLVMValueRef block_keep_lanes(const block *whole, const loop_instr *fold, LLVMValueRef row);

/* After all those rows: the total of each. */
LLVMValueRef block_fold_lanes(const block *whole, const loop_instr *fold, LLVMValueRef kept);

/* --- block_tuples.c: the same for a fold with a combiner --- */

void block_ready_tuple(const block *block, const loop_instr *fold);
void block_keep_tuple(emitter *emit, const loop_instr *fold);
code_state block_fold_tuple(const block *block, const loop_instr *fold);

#endif
