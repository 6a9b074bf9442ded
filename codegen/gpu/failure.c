/* Failed checks and scratch that is too small, as they are written in the device_report. */
#include "codegen/gpu/emitter.h"

static LLVMValueRef field(gpu_emitter *emit, size_t offset, LLVMValueRef index) {
    LLVMValueRef start = gpu_arithmetic(emit, IR_OP_ADD, gpu_word(emit, WORD_REPORT), gpu_index(emit, (int64_t)offset));
    return index ? gpu_element_address(emit, start, index, SERRATE_INT64) : start;
}

static void stop(gpu_emitter *emit) {
    code_write(emit->code, emit->is_running, emit_const(emit->code, SERRATE_BOOL, false, 0));
    gpu_update_atomically(emit, LLVMAtomicRMWBinOpMin, field(emit, offsetof(device_report, stopped_phase), NULL),
                          gpu_word(emit, WORD_PHASE));
}

/* A thread of this launch may lower the number meanwhile, but only to this phase, which leaves the answer as it is. */
LLVMValueRef gpu_phases_went_well(gpu_emitter *emit) {
    LLVMValueRef stopped = gpu_load(emit, field(emit, offsetof(device_report, stopped_phase), NULL), SERRATE_INT64);
    return gpu_arithmetic(emit, IR_OP_LE, gpu_word(emit, WORD_PHASE), stopped);
}

void gpu_require_room(gpu_emitter *emit, device_area area, LLVMValueRef size_bytes) {
    LLVMBasicBlockRef after =
        code_if(emit->code, gpu_arithmetic(emit, IR_OP_LT, gpu_array_bytes(emit, area), size_bytes));
    gpu_update_atomically(emit, LLVMAtomicRMWBinOpMax,
                          field(emit, offsetof(device_report, needed_bytes), gpu_index(emit, area)), size_bytes);
    stop(emit);
    code_continue_in(emit->code, after);
}

/* Takes this failure's part in the search for the first. Returns whether it has been found to be that. */
static LLVMValueRef compete(gpu_emitter *emit) {
    LLVMValueRef step = emit->divided ? gpu_value(emit, emit->divided->index, 0) : gpu_index(emit, 0);
    LLVMValueRef key[DEVICE_KEY_PARTS] = {emit->row, emit->chunk, step};
    LLVMValueRef known_parts = gpu_load(emit, field(emit, offsetof(device_report, known_parts), NULL), SERRATE_INT64);
    LLVMValueRef agrees = NULL;
    LLVMValueRef next_part = gpu_index(emit, 0);
    for (int part = DEVICE_KEY_PARTS - 1; part >= 0; part--) {
        LLVMValueRef number = gpu_index(emit, part);
        LLVMValueRef first = gpu_load(emit, field(emit, offsetof(device_report, first_key), number), SERRATE_INT64);
        LLVMValueRef is_open = gpu_arithmetic(emit, IR_OP_LE, known_parts, number);
        LLVMValueRef is_equal = gpu_arithmetic(emit, IR_OP_EQ, first, key[part]);
        agrees = gpu_both(emit, agrees, LLVMBuildOr(emit->code->builder, is_open, is_equal, ""));
        next_part = gpu_choose(emit, is_open, key[part], next_part);
    }
    gpu_update_atomically(emit, LLVMAtomicRMWBinOpMin, field(emit, offsetof(device_report, first_key), known_parts),
                          gpu_choose(emit, agrees, next_part, gpu_index(emit, INT64_MAX)));
    return gpu_both(emit, agrees, gpu_arithmetic(emit, IR_OP_EQ, known_parts, gpu_index(emit, DEVICE_KEY_PARTS)));
}

static void describe(gpu_emitter *emit, const loop_instr *check) {
    gpu_store(emit, field(emit, offsetof(device_report, check), NULL), SERRATE_INT64, gpu_index(emit, check->number),
              NULL);
    for (int i = 0; i < check->operand_count - 2; i++) {
        LLVMValueRef address =
            i < check->detail_count
                ? field(emit, offsetof(device_report, details), gpu_index(emit, i))
                : field(emit, offsetof(device_report, place), gpu_index(emit, i - check->detail_count));
        gpu_store(emit, address, SERRATE_INT64, gpu_value(emit, check->operands[2 + i], 0), NULL);
    }
}

void gpu_emit_check(gpu_emitter *emit, const loop_instr *check) {
    LLVMValueRef fails = LLVMBuildNot(emit->code->builder, gpu_value(emit, check->operands[1], 0), "");
    LLVMBasicBlockRef after = code_if(emit->code, gpu_both(emit, fails, gpu_is_enabled(emit, check, 0)));
    stop(emit);
    LLVMBasicBlockRef described = code_if(emit->code, compete(emit));
    describe(emit, check);
    code_continue_in(emit->code, described);
    code_continue_in(emit->code, after);
}
