/* Scans across lanes, by Sklansky's network. Each half goes on from the very total that the half before it ends with,
 * so a running sum of floats only steps down at a negative item. Shifting all the lanes would round neighbours in
 * different ways. In a flat pass over a block, no lane takes anything from before the start of its row. */
#include "codegen/cpu/emit.h"

#include <float.h>
#include <math.h>

/* In the upper half of each group of twice `half` lanes, the last lane of the lower half; elsewhere, `filler`. */
static LLVMValueRef lower_totals(emitter *emit, LLVMValueRef vector, LLVMValueRef filler, unsigned half) {
    LLVMValueRef picks[CODE_MAX_LANES];
    for (unsigned lane = 0; lane < emit->lanes; lane++)
        picks[lane] =
            emit_const(emit->code, SERRATE_INT32, lane & half ? (lane / half * half) - 1 : emit->lanes + lane, 0);
    return LLVMBuildShuffleVector(emit->code->builder, vector, filler, LLVMConstVector(picks, emit->lanes), "");
}

/* The lanes that go on from such a total; or, if `half` is all the lanes, from the step before. NULL if all do. */
static LLVMValueRef continuing_lanes(emitter *emit, unsigned half, LLVMValueRef positions) {
    if (!positions && half == emit->lanes)
        return NULL;
    LLVMValueRef distances[CODE_MAX_LANES];
    for (unsigned lane = 0; lane < emit->lanes; lane++) {
        bool has_total = lane & half || half == emit->lanes;
        distances[lane] = emit_const(emit->code, SERRATE_INT32, has_total ? lane % half : INT32_MAX, 0);
    }
    return emit_binary(emit->code, IR_OP_LT, SERRATE_INT32, LLVMConstVector(distances, emit->lanes),
                       positions ? positions : emit_const(emit->code, SERRATE_INT32, INT32_MAX, emit->lanes));
}

static LLVMValueRef choose(emitter *emit, LLVMValueRef condition, LLVMValueRef if_true, LLVMValueRef if_false) {
    return condition ? LLVMBuildSelect(emit->code->builder, condition, if_true, if_false, "") : if_true;
}

static LLVMValueRef scan_lanes(emitter *emit, ir_op op, serrate_dtype dtype, LLVMValueRef vector,
                               LLVMValueRef positions) {
    LLVMValueRef nothing = emit_const(emit->code, dtype, ir_identity(op, dtype), emit->lanes);
    for (unsigned half = 1; half < emit->lanes; half *= 2) {
        LLVMValueRef joined = emit_binary(emit->code, op, dtype, lower_totals(emit, vector, nothing, half), vector);
        vector = positions ? choose(emit, continuing_lanes(emit, half, positions), joined, vector) : joined;
    }
    return vector;
}

LLVMValueRef emit_sums_before(emitter *emit, LLVMValueRef counts) {
    return LLVMBuildSub(emit->code->builder, scan_lanes(emit, IR_OP_ADD, SERRATE_INT32, counts, NULL), counts, "");
}

LLVMValueRef emit_lanes_before(emitter *emit, LLVMValueRef mask) {
    LLVMValueRef ones = emit_convert(emit->code, mask, SERRATE_BOOL, SERRATE_INT32);
    return emit_convert(emit->code, emit_sums_before(emit, ones), SERRATE_INT32, SERRATE_INT64);
}

static LLVMValueRef last_lane(emitter *emit, LLVMValueRef vector) {
    return LLVMBuildExtractElement(emit->code->builder, vector, emit_index(emit, emit->lanes - 1), "");
}

static LLVMValueRef scan_monoid(emitter *emit, const loop_instr *scan, LLVMValueRef *total) {
    code_builder *code = emit->code;
    /* Starting each lane from the identity is what makes min and max skip NaN. */
    LLVMValueRef nothing = emit_const(code, scan->dtype, ir_identity(scan->op, scan->dtype), emit->lanes);
    LLVMValueRef item = emit_binary(code, scan->op, scan->dtype, nothing, emit_vector(emit, scan->operands[0]));
    LLVMValueRef within =
        scan_lanes(emit, scan->op, scan->dtype, choose(emit, emit_active(emit, scan), item, nothing), emit->positions);
    LLVMValueRef all = emit_binary(code, scan->op, scan->dtype, code_splat(code, *total, emit->lanes), within);
    all = choose(emit, continuing_lanes(emit, emit->lanes, emit->positions), all, within);
    *total = emit->positions ? last_lane(emit, all)
                             : emit_binary(code, scan->op, scan->dtype, *total, last_lane(emit, within));
    return all;
}

/* --- Recurrences: h = factor * h + item --- */

typedef struct recurrence {
    serrate_dtype dtype;
    LLVMValueRef factors, items, before;
} recurrence;

static LLVMValueRef advance(emitter *emit, serrate_dtype dtype, LLVMValueRef factor, LLVMValueRef h,
                            LLVMValueRef item) {
    if (dtype_is_float(dtype) && emit->code->target->has_fma)
        return emit_op(emit->code, IR_OP_FMA, dtype, dtype, (LLVMValueRef[]){factor, h, item});
    return emit_binary(emit->code, IR_OP_ADD, dtype, emit_binary(emit->code, IR_OP_MUL, dtype, factor, h), item);
}

static LLVMValueRef recur_together(emitter *emit, recurrence step) {
    for (unsigned half = 1; half < emit->lanes; half *= 2) {
        LLVMValueRef continues = continuing_lanes(emit, half, emit->positions);
        LLVMValueRef items =
            advance(emit, step.dtype, step.factors, lower_totals(emit, step.items, step.items, half), step.items);
        LLVMValueRef factors = emit_binary(emit->code, IR_OP_MUL, step.dtype, step.factors,
                                           lower_totals(emit, step.factors, step.factors, half));
        step.items = choose(emit, continues, items, step.items);
        step.factors = choose(emit, continues, factors, step.factors);
    }
    LLVMValueRef all =
        advance(emit, step.dtype, step.factors, code_splat(emit->code, step.before, emit->lanes), step.items);
    return choose(emit, continuing_lanes(emit, emit->lanes, emit->positions), all, step.items);
}

/* Whether the product of a vector of such factors could overflow or underflow, or is NaN. */
static LLVMValueRef are_extreme(emitter *emit, serrate_dtype dtype, LLVMValueRef factors) {
    code_builder *code = emit->code;
    double limit = ldexp(1, ((dtype == SERRATE_FLOAT64 ? DBL_MAX_EXP : FLT_MAX_EXP) - 2) / (int)emit->lanes);
    LLVMTypeRef type = LLVMTypeOf(factors);
    LLVMValueRef sizes = emit_op(code, IR_OP_ABS, dtype, dtype, &factors);
    LLVMValueRef is_small =
        LLVMBuildAnd(code->builder, emit_binary(code, IR_OP_LT, dtype, sizes, code_real(type, 1 / limit)),
                     emit_binary(code, IR_OP_NE, dtype, sizes, code_real(type, 0)), "");
    return LLVMBuildOr(code->builder, is_small,
                       LLVMBuildFCmp(code->builder, LLVMRealUGT, sizes, code_real(type, limit), ""), "");
}

/* Redoes, one at a time, the lanes of `*results` from an extreme factor to the end of its row. The others keep their
 * bits, so that no row affects another. */
static void recur_in_order(emitter *emit, recurrence step, LLVMValueRef results) {
    code_builder *code = emit->code;
    LLVMBuilderRef builder = code->builder;
    LLVMValueRef h = code_variable_from(code, step.before);
    LLVMValueRef is_redone = code_variable_from(code, emit_const(code, SERRATE_BOOL, false, 0));
    code_loop lanes = code_loop_begin(code);
    LLVMValueRef factor = LLVMBuildExtractElement(builder, step.factors, lanes.index, "");
    LLVMValueRef before = code_read(code, h);
    LLVMValueRef redoes = code_read(code, is_redone);
    if (emit->positions) {
        LLVMValueRef continues =
            LLVMBuildIsNotNull(builder, LLVMBuildExtractElement(builder, emit->positions, lanes.index, ""), "");
        before = choose(emit, continues, before, LLVMConstNull(LLVMTypeOf(before)));
        redoes = LLVMBuildAnd(builder, redoes, continues, "");
    }
    redoes = LLVMBuildOr(builder, redoes, are_extreme(emit, step.dtype, factor), "");
    LLVMValueRef all = code_read(code, results);
    LLVMValueRef next =
        advance(emit, step.dtype, factor, before, LLVMBuildExtractElement(builder, step.items, lanes.index, ""));
    next = choose(emit, redoes, next, LLVMBuildExtractElement(builder, all, lanes.index, ""));
    code_write(code, results, LLVMBuildInsertElement(builder, all, next, lanes.index, ""));
    code_write(code, h, next);
    code_write(code, is_redone, redoes);
    code_loop_end(code, lanes, 1, emit_index(emit, emit->lanes));
}

static LLVMValueRef recur(emitter *emit, const loop_instr *scan, LLVMValueRef *total) {
    code_builder *code = emit->code;
    LLVMValueRef active = emit_active(emit, scan);
    recurrence step = {scan->dtype, emit_vector(emit, scan->operands[1]), emit_vector(emit, scan->operands[0]), *total};
    step.items = choose(emit, active, step.items, LLVMConstNull(LLVMTypeOf(step.items)));
    /* Idle lanes come last, and only a chunk needs the total after them. Leaving their factors alone keeps a constant's
     * powers constant. */
    if (scan->predicate || emit->program->form == FORM_CHUNKS || scan->operands[1]->pattern != LOOP_UNIFORM)
        step.factors = choose(emit, active, step.factors,
                              emit_const(code, scan->dtype, ir_identity(IR_OP_MUL, scan->dtype), emit->lanes));
    LLVMValueRef results = code_variable_from(code, recur_together(emit, step));
    if (dtype_is_float(scan->dtype)) {
        LLVMBasicBlockRef after = code_if_rarely(code, code_any(code, are_extreme(emit, scan->dtype, step.factors)));
        recur_in_order(emit, step, results);
        code_continue_in(code, after);
    }
    *total = last_lane(emit, code_read(code, results));
    return code_read(code, results);
}

LLVMValueRef emit_scan_lanes(emitter *emit, const loop_instr *scan, LLVMValueRef *total) {
    return (loop_is_recurrence(scan) ? recur : scan_monoid)(emit, scan, total);
}
