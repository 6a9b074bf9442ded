/* Folds, scans and counts: what a loop carries from step to step, and how the threads of a team combine it. */
#include "codegen/gpu/emitter.h"

/* A float32 sum of more items than this is kept in float64, so that its error does not grow with its length. */
enum { SHORT_SUM = 64 };

/* A state that a team is combining, by the op or combiner of `instr`. Both are in variables. */
typedef struct partial {
    const loop_instr *instr;
    code_state total;
    code_state prefix; /* unless it has no parts, the total of the lanes up to this one */
} partial;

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

static void take_in(gpu_emitter *emit, const partial *partial, code_state other, LLVMValueRef is_upper) {
    code_builder *code = emit->code;
    code_state own = state_read(code, partial->total);
    /* Both partners put the lower one first, since even min and max tell -0 from 0 by order. */
    code_state lower = state_select(code, is_upper, other, own);
    state_write(code, partial->total,
                state_merge(code, partial->instr, lower, state_select(code, is_upper, own, other)));
    if (partial->prefix.count > 0) {
        code_state prefix = state_read(code, partial->prefix);
        state_write(code, partial->prefix,
                    state_select(code, is_upper, state_merge(code, partial->instr, other, prefix), prefix));
    }
}

/* A butterfly: after each round, a thread has the total of twice as many lanes. Its prefixes are those of Sklansky's
 * network, so a running sum of floats only steps down at a negative item. */
static void combine_over_team(gpu_emitter *emit, const partial *partials, int count) {
    gpu_for rounds = gpu_for_begin(emit, gpu_index(emit, 1), emit->lane_count);
    LLVMValueRef others[GPU_MOST_EXCHANGED];
    int part_count = 0;
    for (int i = 0; i < count; i++) {
        for (int part = 0; part < partials[i].total.count; part++) {
            serrate_dtype dtype = loop_part_dtype(partials[i].instr, part);
            others[part_count++] =
                recast(emit, code_read(emit->code, partials[i].total.parts[part]), dtype, exchanged_dtype(dtype));
        }
    }
    gpu_exchange(emit, others, part_count, rounds.index);
    LLVMValueRef is_upper =
        gpu_arithmetic(emit, IR_OP_NE, gpu_arithmetic(emit, IR_OP_AND, emit->lane, rounds.index), gpu_index(emit, 0));
    for (int i = 0, next = 0; i < count; i++) {
        code_state other = {partials[i].total.count};
        for (int part = 0; part < other.count; part++) {
            serrate_dtype dtype = loop_part_dtype(partials[i].instr, part);
            other.parts[part] = recast(emit, others[next++], exchanged_dtype(dtype), dtype);
        }
        take_in(emit, &partials[i], other, is_upper);
    }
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
        code_state nothing = instr->combiner ? state_init(emit->code, instr, 0)
                                             : state_of_one(identity(emit, instr->op, carried_dtype(instr)));
        if (loop_is_recurrence(instr) && instr->operand_count > 2)
            nothing = state_of_one(gpu_value(emit, instr->operands[2], 0));
        emit->instrs[instr->id].carried = state_variables_from(emit->code, nothing);
    }
}

/* What one iteration brings: for a count a one, and the identity if the iteration does not count. */
static LLVMValueRef item_of(gpu_emitter *emit, const loop_instr *instr, int item) {
    LLVMValueRef value = instr->kind == LOOP_KEPT ? gpu_index(emit, 1) : gpu_value(emit, instr->operands[0], item);
    return gpu_choose(emit, gpu_is_enabled(emit, instr, item), value, identity(emit, instr->op, instr->dtype));
}

static void state_steps(gpu_emitter *emit, const loop_instr *fold) {
    code_builder *code = emit->code;
    code_state state = state_read(code, emit->instrs[fold->id].carried);
    for (int item = 0; item < emit->items; item++) {
        code_state operands = {fold->operand_count};
        for (int i = 0; i < operands.count; i++)
            operands.parts[i] = gpu_value(emit, fold->operands[i], item);
        LLVMValueRef is_enabled = gpu_is_enabled(emit, fold, item);
        state = state_select(code, is_enabled, state_step(code, fold, state, operands), state);
    }
    state_write(code, emit->instrs[fold->id].carried, state);
}

static void monoid_step(gpu_emitter *emit, const loop_instr *fold) {
    code_builder *code = emit->code;
    LLVMValueRef carried = emit->instrs[fold->id].carried.parts[0];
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

void gpu_fold_step(gpu_emitter *emit, const loop_instr *fold) {
    (fold->combiner || loop_adds_products(fold) ? state_steps : monoid_step)(emit, fold);
}

static LLVMValueRef serial_carry_step(gpu_emitter *emit, const loop_instr *carry, LLVMValueRef before) {
    code_builder *code = emit->code;
    LLVMValueRef kept = carry->operand_count < 2 ? before
                                                 : emit_binary(code, IR_OP_MUL, carry->dtype, before,
                                                               gpu_value(emit, carry->operands[1], 0));
    LLVMValueRef next = emit_binary(code, carry->op, carry->dtype, kept, item_of(emit, carry, 0));
    next = gpu_choose(emit, gpu_is_enabled(emit, carry, 0), next, before);
    code_write(code, emit->instrs[carry->id].carried.parts[0], next);
    return carry->kind == LOOP_KEPT ? before : next;
}

LLVMValueRef gpu_carry_step(gpu_emitter *emit, const loop_instr *carry) {
    code_builder *code = emit->code;
    LLVMValueRef before = code_read(code, emit->instrs[carry->id].carried.parts[0]);
    if (carry->loop != emit->divided)
        return serial_carry_step(emit, carry, before);
    ir_op op = carry->op;
    serrate_dtype dtype = carry->kind == LOOP_KEPT ? SERRATE_INT32 : carry->dtype;
    /* Starting each lane from the identity is what makes min and max skip NaN. */
    LLVMValueRef item = emit_binary(code, op, dtype, identity(emit, op, dtype),
                                    emit_convert(code, item_of(emit, carry, 0), carry->dtype, dtype));
    LLVMValueRef own = carry->kind == LOOP_KEPT ? identity(emit, op, dtype) : item;
    partial scanned = {&(loop_instr){.kind = LOOP_SCAN, .dtype = dtype, .op = op},
                       state_of_one(code_variable_from(code, item)), state_of_one(code_variable_from(code, own))};
    combine_over_team(emit, &scanned, 1);
    LLVMValueRef step = emit_convert(code, code_read(code, scanned.total.parts[0]), dtype, carry->dtype);
    code_write(code, emit->instrs[carry->id].carried.parts[0], emit_binary(code, op, carry->dtype, before, step));
    return emit_binary(code, op, carry->dtype, before,
                       emit_convert(code, code_read(code, scanned.prefix.parts[0]), dtype, carry->dtype));
}

/* As many at once as one exchange holds. */
static void combine_folds(gpu_emitter *emit, const loop *loop) {
    static const loop_instr all_running = {.kind = LOOP_FOLD, .dtype = SERRATE_BOOL, .op = IR_OP_AND};
    partial partials[GPU_MOST_EXCHANGED] = {{&all_running, state_of_one(emit->is_running)}};
    int count = loop->may_stop;
    int part_count = count;
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *fold = loop->instrs.items[i];
        if (fold->kind != LOOP_FOLD)
            continue;
        if (part_count + loop_part_count(fold) > GPU_MOST_EXCHANGED) {
            combine_over_team(emit, partials, count);
            count = part_count = 0;
        }
        partials[count++] = (partial){fold, emit->instrs[fold->id].carried};
        part_count += loop_part_count(fold);
    }
    if (count > 0)
        combine_over_team(emit, partials, count);
}

void gpu_carried_finish(gpu_emitter *emit, const loop *loop) {
    code_builder *code = emit->code;
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *fold = loop->instrs.items[i];
        LLVMValueRef *carried = emit->instrs[fold->id].carried.parts;
        if (fold->kind == LOOP_FOLD)
            *carried = code_variable_from(
                code, emit_convert(code, code_read(code, *carried), carried_dtype(fold), fold->dtype));
    }
    if (loop->thread_items)
        combine_folds(emit, loop);
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (instr->kind == LOOP_FOLD || loop_is_carry(instr))
            emit->instrs[instr->id].total = state_read(code, emit->instrs[instr->id].carried);
    }
}
