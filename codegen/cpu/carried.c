/* Folds, scans and counts: what a loop carries from step to step, and how its lanes are combined. */
#include "codegen/cpu/emit.h"

/* Twins keep their variables in one place. */
static emitted *variables_of(const emitter *emit, const loop_instr *instr) {
    return &emit->instrs[(instr->twin ? instr->twin : instr)->id];
}

static bool is_across_lanes(const loop_instr *instr) {
    return instr->loop->lanes > 0;
}

/* A sum of bools across lanes is a count of mask bits. Those from outside the loop may have lanes of another kind. */
const loop_instr *emit_counted_bools(const loop_instr *fold) {
    const loop_instr *item = fold->operands[0];
    bool counts = is_across_lanes(fold) && fold->op == IR_OP_ADD && fold->dtype == SERRATE_INT64 &&
                  item->loop == fold->loop && item->kind == LOOP_MAP && item->op == IR_OP_CAST &&
                  item->operands[0]->dtype == SERRATE_BOOL;
    return counts ? item->operands[0] : NULL;
}

static bool is_carried_fold(const emitter *emit, const loop_instr *instr) {
    return instr->kind == LOOP_FOLD && !emit->keeps_items;
}

static bool is_vector_fold(const loop_instr *instr) {
    return instr->kind == LOOP_FOLD && is_across_lanes(instr) && !emit_counted_bools(instr);
}

/* `count` lanes of each part from `first` on; or, if that is zero, the one lane as a scalar. */
static code_state lanes_of(emitter *emit, code_state state, unsigned first, unsigned count) {
    for (int part = 0; part < state.count; part++)
        state.parts[part] =
            count ? code_slice(emit->code, state.parts[part], first, count)
                  : LLVMBuildExtractElement(emit->code->builder, state.parts[part], emit_index(emit, first), "");
    return state;
}

static code_state merge_halves(emitter *emit, const loop_instr *fold, code_state state, unsigned half) {
    code_state upper = lanes_of(emit, state, half, half > 1 ? half : 0);
    return state_merge(emit->code, fold, lanes_of(emit, state, 0, half > 1 ? half : 0), upper);
}

/* Halves the lanes until `lanes` are left, or scalars if that is zero. */
static code_state fold_lanes(emitter *emit, const loop_instr *fold, code_state state, unsigned lanes) {
    if (!fold->combiner && fold->dtype == SERRATE_BOOL && lanes == 0)
        return state_of_one(code_call(
            emit->code, fold->op == IR_OP_OR ? "llvm.vector.reduce.or" : "llvm.vector.reduce.and", state.parts, 1));
    while (code_lanes(state.parts[0]) > lanes)
        state = merge_halves(emit, fold, state, code_lanes(state.parts[0]) / 2);
    return state;
}

void emit_carried_start(emitter *emit, const loop *loop, bool is_long) {
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (!is_carried_fold(emit, instr) && !loop_is_carry(instr))
            continue;
        unsigned result_lanes = is_across_lanes(instr) || instr->pattern == LOOP_UNIFORM ? 0 : emit->lanes;
        emitted *own = variables_of(emit, instr);
        code_state nothing = state_init(emit->code, instr, is_vector_fold(instr) ? emit->lanes : result_lanes);
        if (instr->kind == LOOP_SCAN && instr->operand_count > 2)
            nothing.parts[0] =
                result_lanes ? emit_vector(emit, instr->operands[2]) : emit_value(emit, instr->operands[2]);
        *own = (emitted){.carried = state_variables_from(emit->code, nothing), .by_row = own->by_row};
        if (is_long && instr->kind == LOOP_FOLD && instr->op == IR_OP_ADD && dtype_is_float(instr->dtype))
            own->subtotals = code_variable_from(emit->code, emit_const(emit->code, SERRATE_FLOAT64, 0, result_lanes));
    }
}

void emit_folds_widen(emitter *emit, const loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *fold = loop->instrs.items[i];
        if (!is_vector_fold(fold))
            continue;
        emitted *own = variables_of(emit, fold);
        own->narrow = own->carried;
        own->carried = state_variables_from(emit->code, state_init(emit->code, fold, emit->lanes));
    }
}

void emit_folds_narrow(emitter *emit, const loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *fold = loop->instrs.items[i];
        if (!is_vector_fold(fold))
            continue;
        emitted *own = variables_of(emit, fold);
        state_write(emit->code, own->narrow,
                    fold_lanes(emit, fold, state_read(emit->code, own->carried), (unsigned)loop->lanes));
        own->carried = own->narrow;
    }
}

bool emit_has_subtotals(const emitter *emit, const loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++)
        if (loop->instrs.items[i]->kind == LOOP_FOLD && variables_of(emit, loop->instrs.items[i])->subtotals)
            return true;
    return false;
}

static code_state total_so_far(emitter *emit, const loop_instr *fold) {
    code_state carried = state_read(emit->code, variables_of(emit, fold)->carried);
    return is_vector_fold(fold) ? fold_lanes(emit, fold, carried, 0) : carried;
}

static LLVMValueRef add_to_subtotals(emitter *emit, const loop_instr *fold, LLVMValueRef subtotal) {
    return emit_binary(emit->code, IR_OP_ADD, SERRATE_FLOAT64,
                       code_read(emit->code, variables_of(emit, fold)->subtotals),
                       emit_convert(emit->code, subtotal, fold->dtype, SERRATE_FLOAT64));
}

void emit_end_subtotals(emitter *emit, const loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *fold = loop->instrs.items[i];
        const emitted *own = variables_of(emit, fold);
        if (fold->kind != LOOP_FOLD || !own->subtotals)
            continue;
        code_write(emit->code, own->subtotals, add_to_subtotals(emit, fold, total_so_far(emit, fold).parts[0]));
        code_write(emit->code, own->carried.parts[0], LLVMConstNull(LLVMGetAllocatedType(own->carried.parts[0])));
    }
}

void emit_carried_finish(emitter *emit, const loop *loop, LLVMValueRef has_subtotals) {
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *fold = loop->instrs.items[i];
        if (!is_carried_fold(emit, fold) && !loop_is_carry(fold))
            continue;
        emitted *own = variables_of(emit, fold);
        emit->instrs[fold->id].total = total_so_far(emit, fold);
        LLVMValueRef *value = emit->instrs[fold->id].total.parts;
        if (!own->subtotals)
            continue;
        LLVMValueRef total = code_variable_from(emit->code, *value);
        LLVMBasicBlockRef after = code_if_rarely(emit->code, has_subtotals);
        code_write(emit->code, total,
                   emit_convert(emit->code, add_to_subtotals(emit, fold, *value), SERRATE_FLOAT64, fold->dtype));
        code_continue_in(emit->code, after);
        *value = code_read(emit->code, total);
    }
}

LLVMValueRef emit_lane_count(emitter *emit, LLVMValueRef mask) {
    code_builder *code = emit->code;
    LLVMValueRef bits = LLVMBuildBitCast(code->builder, mask, code_int_type(code, emit->lanes, 0), "");
    return LLVMBuildIntCast2(code->builder, code_call(code, "llvm.ctpop", &bits, 1), code_int_type(code, 64, 0), false,
                             "");
}

/* An operand, as wide as what `instr` carries when it is not across lanes. */
static LLVMValueRef operand_of(emitter *emit, const loop_instr *instr, const loop_instr *operand) {
    return instr->pattern == LOOP_UNIFORM ? emit_value(emit, operand) : emit_vector(emit, operand);
}

/* Of a scan, a count, or a fold that is no tuple. */
static LLVMValueRef variable_of(const emitter *emit, const loop_instr *instr) {
    return variables_of(emit, instr)->carried.parts[0];
}

/* Stores `next` where the step counts. Idle lanes of an outer loop need no care: no one reads them. */
static code_state advance(emitter *emit, const loop_instr *instr, code_state before, code_state next) {
    LLVMValueRef counts = instr->predicate ? operand_of(emit, instr, instr->predicate) : NULL;
    if (is_across_lanes(instr))
        counts = emit_active(emit, instr);
    next = state_select(emit->code, counts, next, before);
    state_write(emit->code, variables_of(emit, instr)->carried, next);
    return next;
}

static void add_lane_count(emitter *emit, const loop_instr *instr, LLVMValueRef before, LLVMValueRef mask) {
    code_write(emit->code, variable_of(emit, instr),
               LLVMBuildAdd(emit->code->builder, before, emit_lane_count(emit, mask), ""));
}

void emit_fold_step(emitter *emit, const loop_instr *fold) {
    code_state before = state_read(emit->code, variables_of(emit, fold)->carried);
    LLVMValueRef sums = emit_dot_product(emit, fold);
    if (sums) {
        code_write(emit->code, variable_of(emit, fold),
                   emit_binary(emit->code, fold->op, fold->dtype, before.parts[0], sums));
        return;
    }
    const loop_instr *bools = emit_counted_bools(fold);
    if (!bools) {
        code_state operands = {fold->operand_count};
        for (int i = 0; i < operands.count; i++)
            operands.parts[i] = operand_of(emit, fold, fold->operands[i]);
        advance(emit, fold, before, state_step(emit->code, fold, before, operands));
        return;
    }
    LLVMValueRef active = emit_active(emit, fold);
    LLVMValueRef holds = emit_vector(emit, bools);
    add_lane_count(emit, fold, before.parts[0], active ? LLVMBuildAnd(emit->code->builder, holds, active, "") : holds);
}

LLVMValueRef emit_scan_step(emitter *emit, const loop_instr *scan) {
    code_builder *code = emit->code;
    LLVMValueRef total = code_read(code, variable_of(emit, scan));
    if (is_across_lanes(scan)) {
        LLVMValueRef all = emit_scan_lanes(emit, scan, &total);
        code_write(code, variable_of(emit, scan), total);
        return all;
    }
    LLVMValueRef kept = loop_is_recurrence(scan) ? emit_binary(code, IR_OP_MUL, scan->dtype, total,
                                                               operand_of(emit, scan, scan->operands[1]))
                                                 : total;
    LLVMValueRef next = emit_binary(code, scan->op, scan->dtype, kept, operand_of(emit, scan, scan->operands[0]));
    return advance(emit, scan, state_of_one(total), state_of_one(next)).parts[0];
}

LLVMValueRef emit_kept_step(emitter *emit, const loop_instr *kept) {
    LLVMValueRef before = code_read(emit->code, variable_of(emit, kept));
    if (is_across_lanes(kept))
        add_lane_count(emit, kept, before, emit_active(emit, kept));
    else
        advance(emit, kept, state_of_one(before),
                state_of_one(LLVMBuildAdd(emit->code->builder, before, code_int(LLVMTypeOf(before), 1), "")));
    return before;
}
