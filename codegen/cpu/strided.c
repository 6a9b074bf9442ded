/* Loads and stores with a small constant stride, as runs of memory and shuffles: see ir/loops/strides.h. */
#include "codegen/cpu/emit.h"

#include "ir/loops/strides.h"

#include <stdlib.h>

LLVMValueRef emit_first_lane(emitter *emit, const loop_instr *index) {
    if (index->pattern != LOOP_VARYING)
        return emit_value(emit, index);
    LLVMValueRef first = emit_first_lane(emit, index->operands[0]);
    return index->op == IR_OP_CAST ? first
                                   : emit_arithmetic(emit, index->op, first, emit_first_lane(emit, index->operands[1]));
}

/* Without masked instructions, several masked vectors would be far more code than one gather. */
static bool can_shuffle(const emitter *emit, const loop_instr *access) {
    const target *target = emit->code->target;
    bool has_masks = target->has_avx512 || (target->family == TARGET_X86 && target->vector_bytes >= 32 &&
                                            serrate_dtype_size(access->dtype) >= 4);
    return !access->predicate && (!emit->mask || has_masks);
}

/* The mask of the vector that lies `start` elements into a run of `count` elements; NULL if `count` is. */
static LLVMValueRef mask_within(emitter *emit, LLVMValueRef count, int start) {
    if (!count)
        return NULL;
    LLVMValueRef left = emit_arithmetic(emit, IR_OP_SUB, count, emit_index(emit, start));
    left = emit_arithmetic(emit, IR_OP_MAX, left, emit_index(emit, 0));
    return emit_first_lanes(emit, emit_arithmetic(emit, IR_OP_MIN, left, emit_index(emit, emit->lanes)));
}

/* How many elements the active lanes cover, but for `spare` at the end; NULL if all lanes are active. */
static LLVMValueRef covered_count(emitter *emit, int stride, int spare) {
    if (!emit->mask)
        return NULL;
    LLVMValueRef all = emit_arithmetic(emit, IR_OP_MUL, emit_lane_count(emit, emit->mask), emit_index(emit, stride));
    return emit_arithmetic(emit, IR_OP_SUB, all, emit_index(emit, spare));
}

/* `into`, but with the lanes of `from` that `sources` name; a negative source keeps a lane as it is. */
static LLVMValueRef blend(emitter *emit, LLVMValueRef into, LLVMValueRef from, const int *sources) {
    LLVMValueRef picks[CODE_MAX_LANES];
    for (unsigned lane = 0; lane < emit->lanes; lane++)
        picks[lane] =
            emit_const(emit->code, SERRATE_INT32, sources[lane] < 0 ? lane : emit->lanes + (unsigned)sources[lane], 0);
    return LLVMBuildShuffleVector(emit->code->builder, into ? into : LLVMGetPoison(LLVMTypeOf(from)), from,
                                  LLVMConstVector(picks, emit->lanes), "");
}

/* The loads of all fields read the same vectors. For a lone field, memory may end with the last lane's element, so its
 * last vector is masked or else ends there too. */
LLVMValueRef emit_strided_load(emitter *emit, const loop_instr *load) {
    int stride = loop_small_stride(load);
    if (!stride || !can_shuffle(emit, load))
        return NULL;
    int size = abs(stride);
    int lanes = (int)emit->lanes;
    loop_fields fields = loop_fields_of(load);
    int spare = fields.count ? 0 : size - 1;
    LLVMValueRef first =
        emit_arithmetic(emit, IR_OP_SUB, emit_first_lane(emit, load->operands[1]), emit_index(emit, fields.own));
    LLVMValueRef count = covered_count(emit, size, spare);
    LLVMValueRef picked = NULL;
    for (int start = 0; start < (lanes * size) - spare; start += lanes) {
        int skipped = count ? start : (int)min_i64(start, (lanes * (size - 1)) - spare);
        int sources[CODE_MAX_LANES] = {0};
        for (int lane = 0, at = fields.own; lane < lanes; lane++, at += size)
            sources[lane] = at >= start && at < start + lanes ? at - skipped : -1;
        LLVMValueRef element =
            emit_arithmetic(emit, stride > 0 ? IR_OP_ADD : IR_OP_SUB, first, emit_index(emit, skipped));
        picked = blend(emit, picked, emit_load_run(emit, load, element, mask_within(emit, count, start), stride < 0),
                       sources);
    }
    return picked;
}

static void store_fields(emitter *emit, const loop_fields *fields) {
    const loop_instr *leader = fields->accesses[0];
    LLVMValueRef first = emit_first_lane(emit, leader->operands[1]);
    LLVMValueRef count = covered_count(emit, fields->count, 0);
    int lanes = (int)emit->lanes;
    for (int number = 0; number < fields->count; number++) {
        LLVMValueRef run = NULL;
        for (int field = 0; field < fields->count; field++) {
            int sources[CODE_MAX_LANES] = {0};
            for (int lane = 0, at = number * lanes; lane < lanes; lane++, at++)
                sources[lane] = at % fields->count == field ? at / fields->count : -1;
            LLVMValueRef value = emit_vector(emit, fields->accesses[field]->operands[2]);
            run = blend(emit, run, emit_to_memory(emit, value, leader->dtype), sources);
        }
        emit_store_run(emit, leader, emit_arithmetic(emit, IR_OP_ADD, first, emit_index(emit, (int64_t)number * lanes)),
                       run, mask_within(emit, count, number * lanes));
    }
}

bool emit_strided_store(emitter *emit, const loop_instr *store) {
    loop_fields fields = loop_fields_of(store);
    if (fields.count == 0 || !can_shuffle(emit, store))
        return false;
    if (store == fields.last)
        store_fields(emit, &fields);
    return true;
}
