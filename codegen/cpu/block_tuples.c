/* The folds of a flat pass that have a tuple state. Merging such states is dear, so there are no merges: each row has a
 * lane, and takes in its kept items one position at a time. */
#include "codegen/cpu/block.h"

enum { TILE = 4 };

static bool is_position(const loop_instr *fold, int operand) {
    return fold->operands[operand] == fold->loop->index;
}

void block_ready_tuple(const block *block, const loop_instr *fold) {
    emitted *own = &block->emit->instrs[fold->id];
    for (int i = 0; i < fold->operand_count; i++)
        own->items.parts[i] = is_position(fold, i) ? NULL : block_item_array(block, fold->operands[i]->dtype);
    own->counted = fold->predicate ? block_item_array(block, SERRATE_INT32) : NULL;
}

void block_keep_tuple(emitter *emit, const loop_instr *fold) {
    const emitted *own = &emit->instrs[fold->id];
    LLVMValueRef at = emit_value(emit, fold->loop->index);
    for (int i = 0; i < fold->operand_count; i++)
        if (!is_position(fold, i))
            block_write(emit, own->items.parts[i], fold->operands[i]->dtype, at, emit_vector(emit, fold->operands[i]));
    if (fold->predicate)
        block_write(emit, own->counted, SERRATE_INT32, at,
                    emit_convert(emit->code, emit_vector(emit, fold->predicate), SERRATE_BOOL, SERRATE_INT32));
}

/* A tile's width of `items` from each of `count` rows, laid end to end. They are every fourth row from `row` on. */
static LLVMValueRef read_tiles(const block *block, LLVMValueRef items, serrate_dtype dtype, unsigned row,
                               unsigned count) {
    emitter *emit = block->emit;
    if (count == 1)
        return block_read(emit, items, dtype, block_row_entry(block, block->starts, emit_index(emit, row)), TILE);
    LLVMValueRef low = read_tiles(block, items, dtype, row, count / 2);
    LLVMValueRef high = read_tiles(block, items, dtype, row + (TILE * count / 2), count / 2);
    emit->lanes = TILE * count;
    return LLVMBuildShuffleVector(emit->code->builder, low, high, emit_lane_numbers(emit, 32), "");
}

/* Within each tile, the even lanes of `a` and then of `b`; or, if `which` is one, the odd ones. */
static LLVMValueRef alternate(const block *block, LLVMValueRef a, LLVMValueRef b, unsigned which) {
    LLVMValueRef picks[CODE_MAX_LANES];
    for (unsigned lane = 0; lane < block->row_count; lane++) {
        unsigned source = (lane & 2 ? block->row_count : 0) + (lane / TILE * TILE) + (lane % 2 * 2) + which;
        picks[lane] = emit_const(block->emit->code, SERRATE_INT32, source, 0);
    }
    return LLVMBuildShuffleVector(block->emit->code->builder, a, b, LLVMConstVector(picks, block->row_count), "");
}

/* The kept items again, but with those of all the rows side by side for each position. Transposing small square tiles
 * is several times faster than a gather. Past its end a row has anything. */
static LLVMValueRef by_position(const block *block, LLVMValueRef items, serrate_dtype dtype) {
    emitter *emit = block->emit;
    LLVMValueRef transposed = block_item_array(block, dtype);
    code_loop positions = code_loop_begin(emit->code);
    LLVMValueRef rows[TILE];
    for (unsigned row = 0; row < TILE; row++)
        rows[row] =
            read_tiles(block, block_place(emit, items, dtype, positions.index), dtype, row, block->row_count / TILE);
    for (unsigned step = 0; step < TILE; step++) {
        LLVMValueRef column = alternate(block, alternate(block, rows[0], rows[1], step % 2),
                                        alternate(block, rows[2], rows[3], step % 2), step / 2);
        LLVMValueRef position = emit_arithmetic(emit, IR_OP_ADD, positions.index, emit_index(emit, step));
        block_write(emit, transposed, dtype,
                    emit_arithmetic(emit, IR_OP_MUL, position, emit_index(emit, block->row_count)), column);
    }
    code_loop_end(emit->code, positions, TILE, block->longest);
    return transposed;
}

code_state block_fold_tuple(const block *block, const loop_instr *fold) {
    emitter *emit = block->emit;
    code_builder *code = emit->code;
    const emitted *own = &emit->instrs[fold->id];
    unsigned lanes = block->row_count;
    LLVMValueRef arrays[IR_MAX_PARTS];
    for (int i = 0; i < fold->operand_count; i++)
        arrays[i] = is_position(fold, i) ? NULL : by_position(block, own->items.parts[i], fold->operands[i]->dtype);
    LLVMValueRef counted = fold->predicate ? by_position(block, own->counted, SERRATE_INT32) : NULL;
    LLVMValueRef lengths = block_read(emit, block->lengths, SERRATE_INT32, emit_index(emit, 0), lanes);
    code_state variables = state_variables_from(code, state_init(code, fold, lanes));

    code_loop positions = code_loop_begin(code);
    LLVMValueRef at = emit_arithmetic(emit, IR_OP_MUL, positions.index, emit_index(emit, lanes));
    code_state operands = {fold->operand_count};
    for (int i = 0; i < operands.count; i++)
        operands.parts[i] = arrays[i] ? block_read(emit, arrays[i], fold->operands[i]->dtype, at, lanes)
                                      : code_splat(code, positions.index, lanes);
    LLVMValueRef position = code_splat(code, emit_convert(code, positions.index, SERRATE_INT64, SERRATE_INT32), lanes);
    LLVMValueRef counts = emit_binary(code, IR_OP_LT, SERRATE_INT32, position, lengths);
    if (counted) {
        LLVMValueRef passed = block_read(emit, counted, SERRATE_INT32, at, lanes);
        counts = LLVMBuildAnd(code->builder, counts, emit_convert(code, passed, SERRATE_INT32, SERRATE_BOOL), "");
    }
    code_state before = state_read(code, variables);
    state_write(code, variables, state_select(code, counts, state_step(code, fold, before, operands), before));
    code_loop_end(code, positions, 1, block->longest);
    return state_read(code, variables);
}
