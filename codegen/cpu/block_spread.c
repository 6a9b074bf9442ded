/* Giving each item of a block a value of its row. */
#include "codegen/cpu/block.h"

#include <assert.h>

/* An array that has a row's entry of `by_row`, or else its number, at each of its items. Runs of `width` are written,
 * and then overwritten by the rows that follow; so a row's later runs go first. */
static LLVMValueRef repeat_by_row(const block *block, serrate_dtype dtype, LLVMValueRef by_row, unsigned width) {
    emitter *emit = block->emit;
    code_builder *code = emit->code;
    LLVMValueRef repeated = block_item_array(block, dtype);
    LLVMValueRef last =
        emit_arithmetic(emit, IR_OP_AND, emit_arithmetic(emit, IR_OP_SUB, block->longest, emit_index(emit, 1)),
                        emit_index(emit, -(int64_t)width));
    code_loop runs = code_loop_begin(code);
    LLVMValueRef target = block_place(emit, repeated, dtype, emit_arithmetic(emit, IR_OP_SUB, last, runs.index));
    code_loop rows = code_loop_begin(code);
    for (int64_t step = 0; step < BLOCK_GROUP_ROWS; step++) {
        LLVMValueRef row = emit_arithmetic(emit, IR_OP_ADD, rows.index, emit_index(emit, step));
        LLVMValueRef value =
            by_row ? block_read(emit, by_row, dtype, row, 0) : emit_convert(code, row, SERRATE_INT64, dtype);
        block_write(emit, target, dtype, block_row_entry(block, block->starts, row), code_splat(code, value, width));
    }
    code_loop_end(code, rows, BLOCK_GROUP_ROWS, emit_index(emit, block->row_count));
    code_loop_end(code, runs, width, block->longest);
    return repeated;
}

/* Where lanes can be picked from registers by number, only those numbers go through memory: once, and as bytes. */
static bool can_pick(const emitter *emit) {
    return emit->code->target->family == TARGET_X86 && emit->code->target->vector_bytes >= 32;
}

static void spread(block *block, emitted *state, serrate_dtype dtype) {
    if (can_pick(block->emit) && !block->owners)
        block->owners = repeat_by_row(block, SERRATE_UINT8, NULL, 2 * block->lanes);
    if (!state->spread)
        state->spread = can_pick(block->emit)
                            ? block->owners
                            : repeat_by_row(block, dtype, block_row_array(block, dtype, state->of_rows), block->lanes);
}

/* The entry of the pass's counter holds where the rows start in the block. */
void block_spread_rows(block *block, const loop *items) {
    emitter *emit = block->emit;
    for (int i = 0; i < items->spread.count; i++)
        spread(block, &emit->instrs[items->spread.items[i]->id], items->spread.items[i]->dtype);
    if (!items->needs_positions)
        return;
    emitted *starts = &emit->instrs[items->index->id];
    starts->of_rows = block_read(emit, block->starts, SERRATE_INT32, emit_index(emit, 0), block->row_count);
    spread(block, starts, SERRATE_INT32);
}

/* From int32 values that fill two registers. */
static LLVMValueRef pick_words(code_builder *code, LLVMValueRef words, LLVMValueRef numbers) {
    unsigned lanes = code_lanes(numbers);
    assert(code_lanes(words) == 2 * lanes);
    LLVMValueRef low = code_slice(code, words, 0, lanes);
    LLVMValueRef high = code_slice(code, words, lanes, lanes);
    if (code->target->has_avx512)
        return code_intrinsic(code, "llvm.x86.avx512.vpermi2var.d.512", NULL, 0, (LLVMValueRef[]){low, numbers, high},
                              3);
    low = code_intrinsic(code, "llvm.x86.avx2.permd", NULL, 0, (LLVMValueRef[]){low, numbers}, 2);
    high = code_intrinsic(code, "llvm.x86.avx2.permd", NULL, 0, (LLVMValueRef[]){high, numbers}, 2);
    LLVMValueRef is_low = emit_binary(code, IR_OP_LT, SERRATE_INT32, numbers, code_int(LLVMTypeOf(numbers), lanes));
    return LLVMBuildSelect(code->builder, is_low, low, high, "");
}

static LLVMValueRef pick(emitter *emit, serrate_dtype dtype, LLVMValueRef values, LLVMValueRef numbers) {
    code_builder *code = emit->code;
    LLVMBuilderRef builder = code->builder;
    unsigned bits = dtype == SERRATE_BOOL ? 1 : (unsigned)dtype_bits(dtype);
    LLVMValueRef all = LLVMBuildBitCast(builder, values, code_int_type(code, bits, code_lanes(values)), "");
    LLVMTypeRef type = code_int_type(code, bits, emit->lanes);
    LLVMValueRef picked = LLVMConstNull(type);
    for (unsigned shift = 0; shift < bits; shift += 32) {
        LLVMValueRef words =
            LLVMBuildIntCast2(builder, LLVMBuildLShr(builder, all, code_int(LLVMTypeOf(all), shift), ""),
                              code_int_type(code, 32, code_lanes(values)), false, "");
        LLVMValueRef part = LLVMBuildIntCast2(builder, pick_words(code, words, numbers), type, false, "");
        picked = LLVMBuildOr(builder, picked, LLVMBuildShl(builder, part, code_int(type, shift), ""), "");
    }
    return LLVMBuildBitCast(builder, picked, emit_type(code, dtype, emit->lanes), "");
}

static LLVMValueRef at_items(emitter *emit, const emitted *state, serrate_dtype dtype, LLVMValueRef first) {
    if (!can_pick(emit))
        return block_read(emit, state->spread, dtype, first, emit->lanes);
    LLVMValueRef owners = block_read(emit, state->spread, SERRATE_UINT8, first, emit->lanes);
    return pick(emit, dtype, state->of_rows, emit_convert(emit->code, owners, SERRATE_UINT8, SERRATE_INT32));
}

void emit_spread_step(emitter *emit, const loop *items) {
    code_builder *code = emit->code;
    LLVMValueRef first = emit_value(emit, items->index);
    for (int i = 0; i < items->spread.count; i++) {
        emitted *state = &emit->instrs[items->spread.items[i]->id];
        state->value = at_items(emit, state, items->spread.items[i]->dtype, first);
    }
    emit->positions = NULL;
    if (!items->needs_positions)
        return;
    LLVMValueRef base = code_splat(code, emit_convert(code, first, SERRATE_INT64, SERRATE_INT32), emit->lanes);
    LLVMValueRef positions = emit_binary(code, IR_OP_SUB, SERRATE_INT32,
                                         emit_binary(code, IR_OP_ADD, SERRATE_INT32, base, emit_lane_numbers(emit, 32)),
                                         at_items(emit, &emit->instrs[items->index->id], SERRATE_INT32, first));
    /* Idle lanes have no row, and a scan may branch on them. */
    emit->positions = emit->mask
                          ? LLVMBuildSelect(code->builder, emit->mask, positions, LLVMConstNull(LLVMTypeOf(base)), "")
                          : positions;
}
