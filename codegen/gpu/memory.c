/* Loads and stores, and where the arrays of a launch lie. */
#include "codegen/gpu/emitter.h"

#include <string.h>

enum { GLOBAL_ADDRESS_SPACE = 1, WIDEST_ACCESS_BYTES = 16 };

LLVMValueRef gpu_element_address(gpu_emitter *emit, LLVMValueRef base, LLVMValueRef index, serrate_dtype dtype) {
    return gpu_scaled_sum(emit, index, gpu_index(emit, serrate_dtype_size(dtype)), base);
}

LLVMValueRef gpu_pointer(gpu_emitter *emit, LLVMValueRef address) {
    unsigned space = emit->code->target->family == TARGET_PLUGIN_LLVM ? 0 : GLOBAL_ADDRESS_SPACE;
    return LLVMBuildIntToPtr(emit->code->builder, address, LLVMPointerTypeInContext(emit->code->context, space), "");
}

/* In memory a bool is a byte. */
static serrate_dtype stored_dtype(serrate_dtype dtype) {
    return dtype == SERRATE_BOOL ? SERRATE_UINT8 : dtype;
}

static unsigned alignment(serrate_dtype dtype, int count) {
    return (unsigned)min_i64(serrate_dtype_size(dtype) * max_i64(count, 1), WIDEST_ACCESS_BYTES);
}

/* A vector of `count` elements, or a scalar if that is zero. */
static LLVMValueRef load_stored(gpu_emitter *emit, LLVMValueRef address, serrate_dtype dtype, int count) {
    LLVMTypeRef type = emit_type(emit->code, stored_dtype(dtype), (unsigned)count);
    LLVMValueRef load = LLVMBuildLoad2(emit->code->builder, type, gpu_pointer(emit, address), "");
    LLVMSetAlignment(load, alignment(dtype, count));
    return load;
}

static void store_stored(gpu_emitter *emit, LLVMValueRef address, serrate_dtype dtype, LLVMValueRef stored) {
    LLVMSetAlignment(LLVMBuildStore(emit->code->builder, stored, gpu_pointer(emit, address)),
                     alignment(dtype, (int)code_lanes(stored)));
}

LLVMValueRef gpu_load(gpu_emitter *emit, LLVMValueRef address, serrate_dtype dtype) {
    return emit_convert(emit->code, load_stored(emit, address, dtype, 0), stored_dtype(dtype), dtype);
}

void gpu_store(gpu_emitter *emit, LLVMValueRef address, serrate_dtype dtype, LLVMValueRef value,
               LLVMValueRef condition) {
    LLVMBasicBlockRef after = condition ? code_if(emit->code, condition) : NULL;
    store_stored(emit, address, dtype, emit_convert(emit->code, value, dtype, stored_dtype(dtype)));
    if (after)
        code_continue_in(emit->code, after);
}

void gpu_update_atomically(gpu_emitter *emit, LLVMAtomicRMWBinOp op, LLVMValueRef address, LLVMValueRef value) {
    const char *scope_name = emit->code->target->family == TARGET_PLUGIN_LLVM ? "" : "device";
    unsigned scope = LLVMGetSyncScopeID(emit->code->context, scope_name, strlen(scope_name));
    LLVMBuildAtomicRMWSyncScope(emit->code->builder, op, gpu_pointer(emit, address), value, LLVMAtomicOrderingMonotonic,
                                scope);
}

static LLVMValueRef address_of(gpu_emitter *emit, const loop_instr *access, int item) {
    return gpu_element_address(emit, gpu_value(emit, access->operands[0], item),
                               gpu_value(emit, access->operands[1], item), access->dtype);
}

static bool is_vector(const gpu_emitter *emit, const loop_instr *access) {
    return emit->are_neighbours && loop_is_run(access);
}

static LLVMValueRef item_number(gpu_emitter *emit, int item) {
    return emit_const(emit->code, SERRATE_INT32, item, 0);
}

static LLVMTypeRef tile_array_type(gpu_emitter *emit, const loop_instr *scratch) {
    return LLVMArrayType2(emit_type(emit->code, scratch->dtype, 0),
                          (uint64_t)(scratch->operands[0]->number * scratch->operands[1]->number));
}

LLVMValueRef gpu_tile_array(gpu_emitter *emit, const loop_instr *scratch) {
    if (scratch->is_register)
        return code_variable(emit->code, tile_array_type(emit, scratch));
    char name[DEVICE_KERNEL_NAME_BYTES];
    (void)snprintf(name, sizeof name, "tile%d", (int)scratch->number);
    return gpu_group_variable(emit, name, tile_array_type(emit, scratch));
}

/* NULL unless the access is to such an array. */
static LLVMValueRef tile_element(gpu_emitter *emit, const loop_instr *access) {
    const loop_instr *array = access->operands[0];
    if (!emit->program->is_tiled || array->kind != LOOP_SCRATCH)
        return NULL;
    LLVMValueRef indices[] = {gpu_index(emit, 0), gpu_value(emit, access->operands[1], 0)};
    return LLVMBuildInBoundsGEP2(emit->code->builder, tile_array_type(emit, array), gpu_value(emit, array, 0), indices,
                                 2, "");
}

void gpu_emit_load(gpu_emitter *emit, const loop_instr *load) {
    LLVMValueRef *values = emit->instrs[load->id].values;
    LLVMValueRef in_tile = tile_element(emit, load);
    if (in_tile) {
        values[0] = LLVMBuildLoad2(emit->code->builder, emit_type(emit->code, load->dtype, 0), in_tile, "");
        return;
    }
    LLVMValueRef vector =
        is_vector(emit, load) ? load_stored(emit, address_of(emit, load, 0), load->dtype, emit->items) : NULL;
    for (int item = 0; item < emit->items; item++) {
        if (vector) {
            LLVMValueRef stored = LLVMBuildExtractElement(emit->code->builder, vector, item_number(emit, item), "");
            values[item] = emit_convert(emit->code, stored, stored_dtype(load->dtype), load->dtype);
            continue;
        }
        /* Choosing the address takes no branch, so the loads of a step are all under way at once. */
        LLVMValueRef is_enabled = gpu_is_enabled(emit, load, item);
        values[item] = gpu_load(
            emit, gpu_choose(emit, is_enabled, address_of(emit, load, item), gpu_word(emit, WORD_ZEROS)), load->dtype);
    }
}

/* Of the places that the team shares, only the first lane writes any; NULL if this thread's are its own. */
static LLVMValueRef may_write(gpu_emitter *emit) {
    bool is_shared = emit->program->has_teams && !emit->divided && !emit->program->is_tiled;
    return is_shared ? gpu_arithmetic(emit, IR_OP_EQ, emit->lane, gpu_index(emit, 0)) : NULL;
}

static void store_vector(gpu_emitter *emit, const loop_instr *store) {
    serrate_dtype dtype = stored_dtype(store->dtype);
    LLVMValueRef vector = emit_const(emit->code, dtype, 0, (unsigned)emit->items);
    for (int item = 0; item < emit->items; item++) {
        LLVMValueRef stored = emit_convert(emit->code, gpu_value(emit, store->operands[2], item), store->dtype, dtype);
        vector = LLVMBuildInsertElement(emit->code->builder, vector, stored, item_number(emit, item), "");
    }
    store_stored(emit, address_of(emit, store, 0), store->dtype, vector);
}

/* Where the order matters, each thread has bins of its own, which lie beside those of the others. */
static void accumulate(gpu_emitter *emit, const loop_instr *store, int item) {
    LLVMValueRef is_enabled = gpu_both(emit, gpu_is_enabled(emit, store, item), may_write(emit));
    LLVMBasicBlockRef after = is_enabled ? code_if(emit->code, is_enabled) : NULL;
    LLVMValueRef value = gpu_value(emit, store->operands[2], item);
    if (loop_is_atomic(store)) {
        LLVMAtomicRMWBinOp extreme = store->op == IR_OP_MIN ? LLVMAtomicRMWBinOpMin : LLVMAtomicRMWBinOpMax;
        gpu_update_atomically(emit, store->op == IR_OP_ADD ? LLVMAtomicRMWBinOpAdd : extreme,
                              address_of(emit, store, item), value);
    } else {
        LLVMValueRef own = gpu_scaled_sum(emit, gpu_value(emit, store->operands[1], item),
                                          gpu_word(emit, WORD_TEAM_COUNT), emit->team);
        LLVMValueRef address = gpu_element_address(emit, gpu_value(emit, store->operands[0], item), own, store->dtype);
        LLVMValueRef before = gpu_load(emit, address, store->dtype);
        gpu_store(emit, address, store->dtype, emit_binary(emit->code, store->op, store->dtype, before, value), NULL);
    }
    if (after)
        code_continue_in(emit->code, after);
}

void gpu_emit_store(gpu_emitter *emit, const loop_instr *store) {
    LLVMValueRef in_tile = tile_element(emit, store);
    if (in_tile) {
        LLVMBuildStore(emit->code->builder, gpu_value(emit, store->operands[2], 0), in_tile);
        return;
    }
    if (store->accumulates) {
        for (int item = 0; item < emit->items; item++)
            accumulate(emit, store, item);
        return;
    }
    if (is_vector(emit, store)) {
        store_vector(emit, store);
        return;
    }
    for (int item = 0; item < emit->items; item++) {
        LLVMValueRef is_enabled = gpu_is_enabled(emit, store, item);
        LLVMValueRef address = address_of(emit, store, item);
        gpu_store(emit, address, store->dtype, gpu_value(emit, store->operands[2], item),
                  gpu_both(emit, is_enabled, may_write(emit)));
    }
}

/* The value that `instr` will have in iteration `first` of `loop`. */
static LLVMValueRef value_at(gpu_emitter *emit, const loop_instr *instr, const loop *loop, LLVMValueRef first) {
    if (instr->loop != loop)
        return gpu_value(emit, instr, 0);
    if (instr->kind == LOOP_INDEX)
        return first;
    LLVMValueRef operands[3] = {0};
    for (int i = 0; i < instr->operand_count; i++)
        operands[i] = value_at(emit, instr->operands[i], loop, first);
    return emit_op(emit->code, instr->op, instr->operands[instr->operand_count - 1]->dtype, instr->dtype, operands);
}

LLVMValueRef gpu_runs_are_aligned(gpu_emitter *emit, const loop *loop, LLVMValueRef first) {
    LLVMValueRef stray_bits = gpu_index(emit, 0);
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *access = loop->instrs.items[i];
        if (!loop_is_run(access))
            continue;
        LLVMValueRef index = value_at(emit, access->operands[1], loop, first);
        LLVMValueRef address = gpu_element_address(emit, gpu_value(emit, access->operands[0], 0), index, access->dtype);
        LLVMValueRef low_bits = gpu_index(emit, alignment(access->dtype, loop->thread_items) - 1);
        stray_bits = gpu_arithmetic(emit, IR_OP_OR, stray_bits, gpu_arithmetic(emit, IR_OP_AND, address, low_bits));
    }
    return gpu_arithmetic(emit, IR_OP_EQ, stray_bits, gpu_index(emit, 0));
}

LLVMValueRef gpu_array_bytes(gpu_emitter *emit, device_area area) {
    return gpu_word(emit, WORD_AREAS + (2 * area) + 1);
}

LLVMValueRef gpu_array(gpu_emitter *emit, device_area area, LLVMValueRef owner, int64_t number) {
    int count = area == AREA_CHUNK ? emit->program->total_count : emit->program->scratch_count;
    LLVMValueRef place = gpu_scaled_sum(emit, owner, gpu_index(emit, count), gpu_index(emit, number));
    return gpu_scaled_sum(emit, place, gpu_array_bytes(emit, area), gpu_word(emit, WORD_AREAS + (2 * area)));
}
