/* The passes over a huge row: each chunk saves its totals, and later phases merge them. */
#include "codegen/gpu/emitter.h"

/* A pass inside other loops has a total for each of their iterations. */
static LLVMValueRef iteration_of(gpu_emitter *emit, const loop *loop) {
    if (!loop->length)
        return gpu_index(emit, 0);
    return gpu_scaled_sum(emit, iteration_of(emit, loop->parent), gpu_value(emit, loop->length, 0),
                          gpu_value(emit, loop->index, 0));
}

static LLVMValueRef saved_address(gpu_emitter *emit, const loop_instr *instr, LLVMValueRef chunk) {
    LLVMValueRef owner = gpu_scaled_sum(emit, chunk, gpu_word(emit, WORD_ROW_COUNT), emit->row_slot);
    LLVMValueRef array = gpu_array(emit, AREA_CHUNK, owner, instr->number);
    return gpu_element_address(emit, array, iteration_of(emit, instr->loop->parent), SERRATE_INT64);
}

/* A thread that only takes a step for the sake of its team has no place among the totals. */
static LLVMValueRef has_place(gpu_emitter *emit, const loop *pass) {
    return pass->parent == emit->divided ? emit->is_active : NULL;
}

void gpu_save_totals(gpu_emitter *emit, const loop *pass) {
    for (int i = 0; i < pass->instrs.count; i++) {
        const loop_instr *instr = pass->instrs.items[i];
        if (emit->is_rehearsal ? !loop_is_carry(instr) : instr->kind != LOOP_FOLD)
            continue;
        LLVMValueRef address = saved_address(emit, instr, emit->chunk);
        gpu_store(emit, address, instr->dtype, gpu_value(emit, instr, 0),
                  gpu_both(emit, gpu_may_write(emit), has_place(emit, pass)));
    }
}

LLVMValueRef gpu_merge_totals(gpu_emitter *emit, const loop_instr *instr, LLVMValueRef chunk_count) {
    code_builder *code = emit->code;
    bool is_divided = emit->program->has_teams && !emit->divided;
    serrate_dtype wide = loop_long_total_dtype(instr);
    LLVMValueRef total = code_variable_from(code, emit_const(code, wide, ir_identity(instr->op, wide), 0));
    gpu_for chunks = gpu_for_begin(emit, is_divided ? emit->lane : gpu_index(emit, 0),
                                   gpu_choose(emit, has_place(emit, instr->loop), chunk_count, gpu_index(emit, 0)));
    LLVMValueRef part = gpu_load(emit, saved_address(emit, instr, chunks.index), instr->dtype);
    part = emit_convert(code, part, instr->dtype, wide);
    code_write(code, total, emit_binary(code, instr->op, wide, code_read(code, total), part));
    gpu_for_end(emit, chunks, is_divided ? emit->lane_count : gpu_index(emit, 1));
    LLVMValueRef own = code_read(code, total);
    return emit_convert(code, is_divided ? gpu_team_total(emit, instr->op, wide, own) : own, wide, instr->dtype);
}
