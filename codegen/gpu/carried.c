/* Folds, scans and counts: what a loop carries from step to step, and how the threads of a team combine it. */
#include "codegen/gpu/emitter.h"

/* A float32 sum of more items than this is kept in float64, so that its error does not grow with its length. */
enum { SHORT_SUM = 64 };

/* A value that a team is combining. Both parts are variables. */
typedef struct share {
    ir_op op;
    serrate_dtype dtype;
    LLVMValueRef total;
    LLVMValueRef prefix; /* unless NULL, the total of the lanes up to this one */
} share;

static LLVMValueRef identity(gpu_emitter *emit, ir_op op, serrate_dtype dtype) {
    return emit_const(emit->code, dtype, ir_identity(op, dtype), 0);
}

static serrate_dtype exchanged_dtype(serrate_dtype dtype) {
    return serrate_dtype_size(dtype) == 8 ? SERRATE_INT64 : SERRATE_INT32;
}

static LLVMValueRef recast(gpu_emitter *emit, LLVMValueRef value, serrate_dtype from, serrate_dtype to) {
    return emit_op(emit->code, dtype_is_float(from) || dtype_is_float(to) ? IR_OP_BITCAST : IR_OP_CAST, from, to,
                   &value);
}

static void take_in(gpu_emitter *emit, const share *share, LLVMValueRef other, LLVMValueRef is_upper) {
    code_builder *code = emit->code;
    LLVMValueRef own = code_read(code, share->total);
    /* Both partners put the lower one first, since even min and max tell -0 from 0 by order. */
    LLVMValueRef lower = gpu_choose(emit, is_upper, other, own);
    code_write(code, share->total,
               emit_binary(code, share->op, share->dtype, lower, gpu_choose(emit, is_upper, own, other)));
    if (share->prefix) {
        LLVMValueRef prefix = code_read(code, share->prefix);
        code_write(code, share->prefix,
                   gpu_choose(emit, is_upper, emit_binary(code, share->op, share->dtype, other, prefix), prefix));
    }
}

/* A butterfly: after each round, a thread has the total of twice as many lanes. Its prefixes are those of Sklansky's
 * network, so a running sum of floats only steps down at a negative item. */
static void combine_over_team(gpu_emitter *emit, const share *shares, int count) {
    gpu_for rounds = gpu_for_begin(emit, gpu_index(emit, 1), emit->lane_count);
    LLVMValueRef others[GPU_MOST_EXCHANGED];
    for (int i = 0; i < count; i++)
        others[i] =
            recast(emit, code_read(emit->code, shares[i].total), shares[i].dtype, exchanged_dtype(shares[i].dtype));
    gpu_exchange(emit, others, count, rounds.index);
    LLVMValueRef is_upper =
        gpu_arithmetic(emit, IR_OP_NE, gpu_arithmetic(emit, IR_OP_AND, emit->lane, rounds.index), gpu_index(emit, 0));
    for (int i = 0; i < count; i++)
        take_in(emit, &shares[i], recast(emit, others[i], exchanged_dtype(shares[i].dtype), shares[i].dtype), is_upper);
    gpu_for_end(emit, rounds, rounds.index);
}

static serrate_dtype carried_dtype(const loop_instr *instr) {
    const loop_instr *length = instr->loop->length;
    bool is_short = length->kind == LOOP_CONST && length->number <= SHORT_SUM;
    bool widens = instr->kind == LOOP_FOLD && !is_short && !instr->loop->folds_in_order;
    return widens ? loop_long_total_dtype(instr) : instr->dtype;
}

void gpu_carried_start(gpu_emitter *emit, const loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (instr->kind != LOOP_FOLD && !loop_is_carry(instr))
            continue;
        emit->instrs[instr->id].carried =
            code_variable_from(emit->code, identity(emit, instr->op, carried_dtype(instr)));
    }
}

/* What one iteration brings: for a count a one, and the identity if the iteration does not count. */
static LLVMValueRef item_of(gpu_emitter *emit, const loop_instr *instr, int item) {
    LLVMValueRef value = instr->kind == LOOP_KEPT ? gpu_index(emit, 1) : gpu_value(emit, instr->operands[0], item);
    return gpu_choose(emit, gpu_is_enabled(emit, instr, item), value, identity(emit, instr->op, instr->dtype));
}

void gpu_fold_step(gpu_emitter *emit, const loop_instr *fold) {
    code_builder *code = emit->code;
    LLVMValueRef carried = emit->instrs[fold->id].carried;
    serrate_dtype dtype = carried_dtype(fold);
    /* Most GPUs are slow in float64, so a step's items are added up first. */
    LLVMValueRef step = item_of(emit, fold, 0);
    if (dtype == fold->dtype)
        step = emit_binary(code, fold->op, dtype, code_read(code, carried), step);
    for (int item = 1; item < emit->items; item++)
        step = emit_binary(code, fold->op, fold->dtype, step, item_of(emit, fold, item));
    if (dtype != fold->dtype)
        step =
            emit_binary(code, fold->op, dtype, code_read(code, carried), emit_convert(code, step, fold->dtype, dtype));
    code_write(code, carried, step);
}

static LLVMValueRef serial_carry_step(gpu_emitter *emit, const loop_instr *carry, LLVMValueRef before) {
    code_builder *code = emit->code;
    LLVMValueRef kept = carry->operand_count < 2 ? before
                                                 : emit_binary(code, IR_OP_MUL, carry->dtype, before,
                                                               gpu_value(emit, carry->operands[1], 0));
    LLVMValueRef next = emit_binary(code, carry->op, carry->dtype, kept, item_of(emit, carry, 0));
    next = gpu_choose(emit, gpu_is_enabled(emit, carry, 0), next, before);
    code_write(code, emit->instrs[carry->id].carried, next);
    return carry->kind == LOOP_KEPT ? before : next;
}

LLVMValueRef gpu_carry_step(gpu_emitter *emit, const loop_instr *carry) {
    code_builder *code = emit->code;
    LLVMValueRef before = code_read(code, emit->instrs[carry->id].carried);
    if (carry->loop != emit->divided)
        return serial_carry_step(emit, carry, before);
    ir_op op = carry->op;
    serrate_dtype dtype = carry->kind == LOOP_KEPT ? SERRATE_INT32 : carry->dtype;
    /* Starting each lane from the identity is what makes min and max skip NaN. */
    LLVMValueRef item = emit_binary(code, op, dtype, identity(emit, op, dtype),
                                    emit_convert(code, item_of(emit, carry, 0), carry->dtype, dtype));
    LLVMValueRef own = carry->kind == LOOP_KEPT ? identity(emit, op, dtype) : item;
    share scanned = {op, dtype, code_variable_from(code, item), code_variable_from(code, own)};
    combine_over_team(emit, &scanned, 1);
    LLVMValueRef step = emit_convert(code, code_read(code, scanned.total), dtype, carry->dtype);
    code_write(code, emit->instrs[carry->id].carried, emit_binary(code, op, carry->dtype, before, step));
    return emit_binary(code, op, carry->dtype, before,
                       emit_convert(code, code_read(code, scanned.prefix), dtype, carry->dtype));
}

static void combine_folds(gpu_emitter *emit, const loop *loop) {
    share shares[GPU_MOST_EXCHANGED] = {{IR_OP_AND, SERRATE_BOOL, emit->is_running}};
    int count = loop->may_stop;
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *fold = loop->instrs.items[i];
        if (fold->kind != LOOP_FOLD)
            continue;
        if (count == GPU_MOST_EXCHANGED) {
            combine_over_team(emit, shares, count);
            count = 0;
        }
        shares[count++] = (share){fold->op, fold->dtype, emit->instrs[fold->id].carried};
    }
    if (count > 0)
        combine_over_team(emit, shares, count);
}

void gpu_carried_finish(gpu_emitter *emit, const loop *loop) {
    code_builder *code = emit->code;
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *fold = loop->instrs.items[i];
        LLVMValueRef *carried = &emit->instrs[fold->id].carried;
        if (fold->kind == LOOP_FOLD)
            *carried = code_variable_from(
                code, emit_convert(code, code_read(code, *carried), carried_dtype(fold), fold->dtype));
    }
    if (loop->thread_items)
        combine_folds(emit, loop);
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (instr->kind == LOOP_FOLD || loop_is_carry(instr))
            emit->instrs[instr->id].values[0] = code_read(code, emit->instrs[instr->id].carried);
    }
}
