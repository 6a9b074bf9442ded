/* Transposing a square in registers. */
#include "codegen/cpu/emit.h"

enum { MOST_SIDE = 16, PREFETCHED_ROWS = 16, GROUP_BYTES = 16 };

/* The address of one row of the array whose address, start and stride are the operands from `first` on. */
static LLVMValueRef row_address(emitter *emit, const loop_instr *instr, int first, unsigned row) {
    loop_instr *const *array = &instr->operands[first];
    LLVMValueRef down = emit_arithmetic(emit, IR_OP_MUL, emit_value(emit, array[2]), emit_index(emit, row));
    LLVMValueRef element = emit_arithmetic(emit, IR_OP_ADD, emit_value(emit, array[1]), down);
    return LLVMBuildGEP2(emit->code->builder, emit_stored_type(emit, instr->dtype, 0), emit_value(emit, array[0]),
                         &element, 1, "");
}

/* Within each `span` lanes, interleaves the lower or the upper halves of two vectors, `unit` lanes at a time. */
static LLVMValueRef interleave(emitter *emit, LLVMValueRef a, LLVMValueRef b, unsigned unit, unsigned span,
                               bool takes_upper) {
    unsigned side = code_lanes(a);
    LLVMValueRef picks[MOST_SIDE];
    for (unsigned lane = 0; lane < side; lane++) {
        unsigned place = lane % span / unit;
        unsigned source = (lane / span * span) + (takes_upper ? span / 2 : 0) + (place / 2 * unit) + (lane % unit);
        picks[lane] = emit_const(emit->code, SERRATE_INT32, source + (place % 2 * side), 0);
    }
    return LLVMBuildShuffleVector(emit->code->builder, a, b, LLVMConstVector(picks, side), "");
}

/* Transposes each square of `count` units that the vectors `gap` apart have within `unit * count` lanes. Interleaving
 * the first half of them with the second rotates the bits of a unit's place by one, so that is done once for each. */
static void transpose_units(emitter *emit, LLVMValueRef *rows, unsigned side, unsigned gap, unsigned count) {
    unsigned span = gap * count;
    for (unsigned round = 1; round < count; round *= 2) {
        LLVMValueRef next[MOST_SIDE];
        for (unsigned row = 0; row < side; row++) {
            unsigned place = row % span / gap;
            unsigned first = (row / span * span) + (place / 2 * gap) + (row % gap);
            next[row] = interleave(emit, rows[first], rows[first + (span / 2)], gap, span, place % 2);
        }
        for (unsigned row = 0; row < side; row++)
            rows[row] = next[row];
    }
}

/* Shuffles that stay within 16 bytes, or move 16 at once, are the cheap ones on x86. */
void emit_transpose(emitter *emit, const loop_instr *instr) {
    LLVMBuilderRef builder = emit->code->builder;
    unsigned side = (unsigned)instr->number;
    unsigned size_bytes = (unsigned)serrate_dtype_size(instr->dtype);
    LLVMValueRef rows[MOST_SIDE];
    for (unsigned row = 0; row < side; row++) {
        rows[row] =
            LLVMBuildLoad2(builder, emit_stored_type(emit, instr->dtype, side), row_address(emit, instr, 3, row), "");
        LLVMSetAlignment(rows[row], size_bytes);
        /* The hardware does not follow a walk down the columns of a buffer. */
        if (instr->operands[3]->kind == LOOP_ADDRESS)
            emit_prefetch_run(emit, row_address(emit, instr, 3, row + PREFETCHED_ROWS), (int64_t)side * size_bytes);
    }
    unsigned group = GROUP_BYTES / size_bytes;
    transpose_units(emit, rows, side, 1, group);
    transpose_units(emit, rows, side, group, side / group);
    for (unsigned row = 0; row < side; row++)
        LLVMSetAlignment(LLVMBuildStore(builder, rows[row], row_address(emit, instr, 0, row)), size_bytes);
}
