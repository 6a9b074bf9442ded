/* Single instructions, and the task's services. */
#include "codegen/cpu/block.h"

#include "runtime/plan/stage.h"

LLVMValueRef emit_index(emitter *emit, int64_t value) {
    return emit_const(emit->code, SERRATE_INT64, value, 0);
}

LLVMValueRef emit_arithmetic(emitter *emit, ir_op op, LLVMValueRef a, LLVMValueRef b) {
    return emit_binary(emit->code, op, SERRATE_INT64, a, b);
}

LLVMValueRef emit_offset(emitter *emit, LLVMValueRef address, LLVMValueRef bytes) {
    return LLVMBuildGEP2(emit->code->builder, code_int_type(emit->code, 8, 0), address, &bytes, 1, "");
}

static LLVMTypeRef pointer_type(emitter *emit) {
    return LLVMPointerTypeInContext(emit->code->context, 0);
}

static LLVMValueRef load_field(emitter *emit, LLVMTypeRef type, LLVMValueRef record, size_t offset) {
    return LLVMBuildLoad2(emit->code->builder, type, emit_offset(emit, record, emit_index(emit, (int64_t)offset)), "");
}

LLVMValueRef emit_task_integer(emitter *emit, size_t field_offset) {
    return load_field(emit, code_int_type(emit->code, 64, 0), emit->task, field_offset);
}

LLVMValueRef emit_call_task(emitter *emit, size_t field_offset, LLVMTypeRef result, LLVMValueRef *arguments,
                            unsigned count) {
    LLVMTypeRef types[4];
    for (unsigned i = 0; i < count; i++)
        types[i] = LLVMTypeOf(arguments[i]);
    return LLVMBuildCall2(emit->code->builder, LLVMFunctionType(result, types, count, false),
                          load_field(emit, pointer_type(emit), emit->task, field_offset), arguments, count, "");
}

/* Calls one of the task's functions with the task and `count` integers, and leaves the stage if that gives NULL. */
static LLVMValueRef ask_for_memory(emitter *emit, size_t field_offset, const LLVMValueRef *integers, unsigned count) {
    LLVMValueRef arguments[4] = {emit->task};
    for (unsigned i = 0; i < count; i++)
        arguments[1 + i] = integers[i];
    LLVMValueRef memory = emit_call_task(emit, field_offset, pointer_type(emit), arguments, 1 + count);
    LLVMBasicBlockRef after = code_if_rarely(emit->code, LLVMBuildIsNull(emit->code->builder, memory, ""));
    LLVMBuildRet(emit->code->builder, emit_index(emit, STAGE_NO_MEMORY));
    code_continue_in(emit->code, after);
    return memory;
}

LLVMValueRef emit_lane_numbers(emitter *emit, unsigned bits) {
    LLVMValueRef numbers[CODE_MAX_LANES];
    for (unsigned lane = 0; lane < emit->lanes; lane++)
        numbers[lane] = code_int(code_int_type(emit->code, bits, 0), lane);
    return LLVMConstVector(numbers, emit->lanes);
}

LLVMValueRef emit_first_lanes(emitter *emit, LLVMValueRef count) {
    code_builder *code = emit->code;
    if (code->target->has_avx512 && emit->lanes <= 32) {
        LLVMValueRef beyond = LLVMBuildShl(code->builder, emit_index(emit, -1), count, "");
        LLVMValueRef bits = LLVMBuildTrunc(code->builder, LLVMBuildNot(code->builder, beyond, ""),
                                           code_int_type(code, emit->lanes, 0), "");
        return LLVMBuildBitCast(code->builder, bits, code_int_type(code, 1, emit->lanes), "");
    }
    LLVMValueRef limit = code_splat(code, emit_convert(code, count, SERRATE_INT64, SERRATE_INT32), emit->lanes);
    return LLVMBuildICmp(code->builder, LLVMIntSLT, emit_lane_numbers(emit, 32), limit, "");
}

/* A compact value counts the lanes that pass the predicate of the count it was derived from. */
static const loop_instr *count_behind(const loop_instr *instr) {
    while (instr->kind != LOOP_KEPT)
        instr = instr->operands[instr->operands[0]->pattern == LOOP_COMPACT ? 0 : 1];
    return instr;
}

LLVMValueRef emit_vector(emitter *emit, const loop_instr *instr) {
    LLVMValueRef all = code_splat(emit->code, emit_value(emit, instr), emit->lanes);
    if (instr->pattern == LOOP_CONSECUTIVE)
        return LLVMBuildAdd(emit->code->builder, all, emit_lane_numbers(emit, 64), "");
    if (instr->pattern == LOOP_DESCENDING)
        return LLVMBuildSub(emit->code->builder, all, emit_lane_numbers(emit, 64), "");
    if (instr->pattern == LOOP_COMPACT)
        return LLVMBuildAdd(emit->code->builder, all, emit_lanes_before(emit, emit_active(emit, count_behind(instr))),
                            "");
    return all;
}

LLVMValueRef emit_active(emitter *emit, const loop_instr *instr) {
    if (!instr->predicate)
        return emit->mask;
    LLVMValueRef passes = emit_vector(emit, instr->predicate);
    return emit->mask ? LLVMBuildAnd(emit->code->builder, emit->mask, passes, "") : passes;
}

bool emit_is_compaction(const loop_instr *access) {
    return access->operands[1]->pattern == LOOP_COMPACT &&
           count_behind(access->operands[1])->predicate == access->predicate;
}

static LLVMValueRef map(emitter *emit, const loop_instr *instr) {
    if (emit->give_up && instr->loop != emit->program->rows && loop_is_item_position(instr))
        return emit_arithmetic(emit, IR_OP_ADD, emit->instrs[instr->operands[0]->id].first_row,
                               emit_value(emit, instr->operands[1]));
    if (instr->is_row_position)
        return emit_convert(emit->code, emit->positions, SERRATE_INT32, SERRATE_INT64);
    if (loop_is_unrank(instr))
        return emit_combination_item(emit, instr);
    LLVMValueRef operands[3] = {0};
    for (int i = 0; i < instr->operand_count; i++)
        operands[i] = instr->pattern == LOOP_VARYING ? emit_vector(emit, instr->operands[i])
                                                     : emit_value(emit, instr->operands[i]);
    return emit_op(emit->code, instr->op, instr->operands[instr->operand_count - 1]->dtype, instr->dtype, operands);
}

static LLVMValueRef map_if_needed(emitter *emit, const loop_instr *instr) {
    if (!instr->predicate)
        return map(emit, instr);
    LLVMTypeRef type = emit_type(emit->code, instr->dtype, instr->pattern == LOOP_VARYING ? emit->lanes : 0);
    LLVMValueRef result = code_variable(emit->code, type);
    code_write(emit->code, result, LLVMConstNull(type));
    LLVMBasicBlockRef after = code_if(emit->code, emit_value(emit, instr->predicate));
    code_write(emit->code, result, map(emit, instr));
    code_continue_in(emit->code, after);
    return code_read(emit->code, result);
}

/* A size that would overflow becomes one that cannot be had. */
static LLVMValueRef scratch_bytes(emitter *emit, const loop_instr *scratch) {
    LLVMBuilderRef builder = emit->code->builder;
    LLVMValueRef bytes = emit_index(emit, serrate_dtype_size(scratch->dtype));
    for (int i = 0; i < scratch->operand_count; i++) {
        LLVMValueRef factors[] = {bytes, emit_value(emit, scratch->operands[i])};
        LLVMValueRef product = code_call(emit->code, "llvm.smul.with.overflow", factors, 2);
        bytes = LLVMBuildSelect(builder, LLVMBuildExtractValue(builder, product, 1, ""), emit_index(emit, INT64_MAX),
                                LLVMBuildExtractValue(builder, product, 0, ""), "");
    }
    return bytes;
}

static LLVMValueRef scratch_address(emitter *emit, const loop_instr *scratch) {
    code_builder *code = emit->code;
    if (scratch->is_on_stack)
        return block_array(emit, scratch->dtype, (unsigned)scratch->operands[0]->number);
    LLVMValueRef request[] = {emit_index(emit, scratch->number), scratch_bytes(emit, scratch)};
    if (scratch->is_shared)
        return ask_for_memory(emit, offsetof(stage_task, shared_scratch), request, 2);
    LLVMValueRef buffers = load_field(emit, pointer_type(emit), emit->task, offsetof(stage_task, scratch));
    size_t own = (size_t)scratch->number * sizeof(memory_buffer);
    LLVMValueRef capacity =
        load_field(emit, code_int_type(code, 64, 0), buffers, own + offsetof(memory_buffer, capacity_bytes));
    /* Asking when they are equal too means that even an empty row gets an address. */
    LLVMBasicBlockRef after = code_if_rarely(code, LLVMBuildICmp(code->builder, LLVMIntUGE, request[1], capacity, ""));
    ask_for_memory(emit, offsetof(stage_task, grow_scratch), request, 2);
    code_continue_in(code, after);
    return load_field(emit, pointer_type(emit), buffers, own + offsetof(memory_buffer, data));
}

static LLVMValueRef saved_address(emitter *emit, const loop_instr *saved) {
    loop_instr *const *operands = saved->operands;
    LLVMValueRef request[] = {emit_value(emit, operands[1]), emit_value(emit, operands[0]),
                              emit_value(emit, operands[2])};
    return ask_for_memory(emit, offsetof(stage_task, saved), request, 3);
}

static LLVMValueRef task_value(emitter *emit, loop_task_value which) {
    switch (which) {
    case TASK_FIRST_ROW: return emit_task_integer(emit, offsetof(stage_task, begin));
    case TASK_ROW_COUNT:
        return emit_arithmetic(emit, IR_OP_SUB, emit_task_integer(emit, offsetof(stage_task, end)),
                               task_value(emit, TASK_FIRST_ROW));
    case TASK_PHASE: return emit_task_integer(emit, offsetof(stage_task, phase));
    case TASK_CHUNK: return emit_task_integer(emit, offsetof(stage_task, chunk));
    case TASK_CHUNK_COUNT: return emit_task_integer(emit, offsetof(stage_task, chunk_count));
    case TASK_THREAD: return emit_index(emit, 0);
    case TASK_TEAM_SIZE: break;
    }
    return emit_index(emit, 1);
}

static void report_failure(emitter *emit, const loop_instr *check, LLVMValueRef fails) {
    code_builder *code = emit->code;
    LLVMValueRef lane = NULL;
    if (emit->lanes) {
        LLVMValueRef bits = LLVMBuildBitCast(code->builder, fails, code_int_type(code, emit->lanes, 0), "");
        lane = code_call(code, "llvm.cttz", (LLVMValueRef[]){bits, emit_const(code, SERRATE_BOOL, true, 0)}, 2);
    }
    for (int i = 0; i < check->operand_count - 2; i++) {
        const loop_instr *operand = check->operands[2 + i];
        LLVMValueRef value = lane && operand->pattern != LOOP_UNIFORM
                                 ? LLVMBuildExtractElement(code->builder, emit_vector(emit, operand), lane, "")
                                 : emit_value(emit, operand);
        int64_t field = i < check->detail_count
                            ? (int64_t)offsetof(stage_task, details) + (8L * i)
                            : (int64_t)offsetof(stage_task, place) + (8L * (i - check->detail_count));
        LLVMBuildStore(code->builder, value, emit_offset(emit, emit->task, emit_index(emit, field)));
    }
    LLVMBuildRet(code->builder, emit_index(emit, check->number + 1));
}

static LLVMValueRef check(emitter *emit, const loop_instr *check) {
    LLVMBuilderRef builder = emit->code->builder;
    LLVMValueRef fails = LLVMBuildNot(builder, emit_vector(emit, check->operands[1]), "");
    LLVMValueRef active = emit_active(emit, check);
    if (active)
        fails = LLVMBuildAnd(builder, fails, active, "");
    LLVMBasicBlockRef after = code_if_rarely(emit->code, code_any(emit->code, fails));
    if (emit->give_up)
        LLVMBuildBr(builder, emit->give_up);
    else
        report_failure(emit, check, fails);
    code_continue_in(emit->code, after);
    return emit_value(emit, check->operands[0]);
}

static LLVMValueRef result_of(emitter *emit, const loop_instr *instr) {
    code_builder *code = emit->code;
    size_t slot_offset = (size_t)loop_frame_slot(instr) * sizeof(int64_t);
    switch (instr->kind) {
    case LOOP_CONST: return emit_const(code, instr->dtype, instr->number, 0);
    case LOOP_SLOT: return load_field(emit, emit_type(code, instr->dtype, 0), emit->frame, slot_offset);
    case LOOP_ADDRESS: return load_field(emit, pointer_type(emit), emit->frame, slot_offset);
    case LOOP_SCRATCH: return instr->is_register ? NULL : scratch_address(emit, instr);
    case LOOP_MAP: return map_if_needed(emit, instr);
    case LOOP_LOAD: return emit_load(emit, instr);
    case LOOP_PREFETCH: emit_prefetch(emit, instr); return NULL;
    case LOOP_STORE: emit_store(emit, instr); return NULL;
    case LOOP_FOLD: (emit->keeps_items ? emit_keep_items : emit_fold_step)(emit, instr); return NULL;
    case LOOP_TOTAL: return emit->instrs[instr->operands[0]->id].total.parts[instr->number];
    case LOOP_SCAN: return emit_scan_step(emit, instr);
    case LOOP_KEPT: return emit_kept_step(emit, instr);
    case LOOP_SORT:
        return emit_call_task(emit, offsetof(stage_task, sort), LLVMVoidTypeInContext(code->context),
                              (LLVMValueRef[]){emit_value(emit, instr->operands[0]),
                                               emit_value(emit, instr->operands[1]),
                                               emit_value(emit, instr->operands[2])},
                              3);
    case LOOP_CHECK: return check(emit, instr);
    case LOOP_TASK: return task_value(emit, (loop_task_value)instr->number);
    case LOOP_SAVED: return saved_address(emit, instr);
    case LOOP_TRANSPOSE: emit_transpose(emit, instr); return NULL;
    case LOOP_BARRIER:
    case LOOP_FOR:
    case LOOP_BRANCH:
    case LOOP_INDEX: break;
    }
    return emit_value(emit, instr);
}

void emit_instr(emitter *emit, const loop_instr *instr) {
    emit->instrs[instr->id].value = result_of(emit, instr);
}
