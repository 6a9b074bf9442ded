/* Loads and stores: scalar, contiguous, masked, gathered, compacted and streamed. */
#include "codegen/cpu/emit.h"

#include "ir/loops/strides.h"
#include "runtime/plan/stage.h"

#include <string.h>

enum { CACHE_LINE_BYTES = 64, AVX2_LANES = 8, AVX512_LANES = 16 };

LLVMTypeRef emit_stored_type(emitter *emit, serrate_dtype dtype, unsigned lanes) {
    return emit_type(emit->code, dtype == SERRATE_BOOL ? SERRATE_UINT8 : dtype, lanes);
}

LLVMValueRef emit_to_memory(emitter *emit, LLVMValueRef value, serrate_dtype dtype) {
    return dtype == SERRATE_BOOL ? emit_convert(emit->code, value, dtype, SERRATE_UINT8) : value;
}

LLVMValueRef emit_from_memory(emitter *emit, LLVMValueRef stored, serrate_dtype dtype) {
    return dtype == SERRATE_BOOL ? emit_convert(emit->code, stored, SERRATE_UINT8, dtype) : stored;
}

/* One address, or one for each lane if `element` is a vector. */
static LLVMValueRef address_of(emitter *emit, const loop_instr *access, LLVMValueRef element) {
    return LLVMBuildGEP2(emit->code->builder, emit_stored_type(emit, access->dtype, 0),
                         emit_value(emit, access->operands[0]), &element, 1, "");
}

/* A vector access is by default aligned to the whole vector, which ordinary buffers are not. */
static LLVMValueRef aligned(LLVMValueRef access, const loop_instr *instr) {
    LLVMSetAlignment(access, (unsigned)serrate_dtype_size(instr->dtype));
    return access;
}

/* The lanes of the registers in which a constant `mask` has every lane. */
static LLVMValueRef whole_registers(emitter *emit, LLVMValueRef mask) {
    LLVMValueRef lanes[CODE_MAX_LANES];
    for (unsigned lane = 0; lane < emit->lanes; lane++) {
        unsigned first = lane / AVX2_LANES * AVX2_LANES;
        bool is_whole = LLVMIsConstant(mask) && first + AVX2_LANES <= emit->lanes;
        for (unsigned other = first; is_whole && other < first + AVX2_LANES; other++)
            is_whole = !LLVMIsNull(LLVMGetAggregateElement(mask, other));
        lanes[lane] = emit_const(emit->code, SERRATE_BOOL, is_whole, 0);
    }
    return LLVMConstVector(lanes, emit->lanes);
}

/* The mask to give LLVM for an access; `mask` is NULL for all lanes. LLVM 22 goes past the end of a buffer where it
 * knows a mask. For AVX2 it may load a whole register, even one with no active lane. For AVX-512 it turns a narrowing
 * store of one lane into a store of the wide value. So each lane of such a mask, active or not, is made to depend on a
 * zero that LLVM cannot know. */
static LLVMValueRef safe_mask(emitter *emit, LLVMValueRef mask, bool may_narrow) {
    code_builder *code = emit->code;
    if (!mask)
        return emit_const(code, SERRATE_BOOL, true, emit->lanes);
    bool may_be_known_on_avx2 = code->target->vector_bytes == 32 && emit->has_known_length;
    if (!may_be_known_on_avx2 && !(code->target->has_avx512 && may_narrow))
        return mask;
    LLVMValueRef zero = emit_arithmetic(emit, IR_OP_SHR, emit->stays_in_cache, emit_index(emit, 1));
    LLVMValueRef never = code_splat(code, emit_arithmetic(emit, IR_OP_NE, zero, emit_index(emit, 0)), emit->lanes);
    LLVMValueRef hidden = LLVMBuildXor(code->builder, mask, never, "");
    /* A register that is wholly active is safe, and better loaded without a mask. */
    return may_be_known_on_avx2 ? LLVMBuildOr(code->builder, hidden, whole_registers(emit, mask), "") : hidden;
}

LLVMValueRef emit_masked_load(emitter *emit, serrate_dtype dtype, LLVMValueRef address, LLVMValueRef mask) {
    LLVMTypeRef type = emit_stored_type(emit, dtype, emit->lanes);
    LLVMValueRef call = code_intrinsic(emit->code, code_lanes(address) ? "llvm.masked.gather" : "llvm.masked.load",
                                       (LLVMTypeRef[]){type, LLVMTypeOf(address)}, 2,
                                       (LLVMValueRef[]){address, safe_mask(emit, mask, false), LLVMConstNull(type)}, 3);
    LLVMSetInstrParamAlignment(call, 1, (unsigned)serrate_dtype_size(dtype));
    return call;
}

static void masked_store(emitter *emit, const loop_instr *store, LLVMValueRef value, LLVMValueRef address,
                         LLVMValueRef mask) {
    mask = safe_mask(emit, mask, serrate_dtype_size(store->dtype) < 8);
    LLVMValueRef call = code_intrinsic(emit->code, code_lanes(address) ? "llvm.masked.scatter" : "llvm.masked.store",
                                       (LLVMTypeRef[]){LLVMTypeOf(value), LLVMTypeOf(address)}, 2,
                                       (LLVMValueRef[]){value, address, mask}, 3);
    LLVMSetInstrParamAlignment(call, 2, (unsigned)serrate_dtype_size(store->dtype));
}

/* Where the predicate fails it reads the frame instead, which saves a branch. */
static LLVMValueRef load_scalar(emitter *emit, const loop_instr *load) {
    LLVMBuilderRef builder = emit->code->builder;
    LLVMTypeRef type = emit_stored_type(emit, load->dtype, 0);
    LLVMValueRef address = address_of(emit, load, emit_value(emit, load->operands[1]));
    if (!load->predicate)
        return aligned(LLVMBuildLoad2(builder, type, address, ""), load);
    LLVMValueRef exists = emit_value(emit, load->predicate);
    address = LLVMBuildSelect(builder, exists, address, emit->frame, "");
    return LLVMBuildSelect(builder, exists, aligned(LLVMBuildLoad2(builder, type, address, ""), load),
                           LLVMConstNull(type), "");
}

/* Scratch is padded, and a whole vector reaches a later load sooner than a masked one. */
static LLVMValueRef mask_for(emitter *emit, const loop_instr *access) {
    return access->operands[0]->is_lane_local || loop_fills_scratch(access) ? NULL : emit_active(emit, access);
}

/* Accepts NULL. */
static LLVMValueRef reversed(emitter *emit, LLVMValueRef vector) {
    return vector ? code_call(emit->code, "llvm.vector.reverse", &vector, 1) : NULL;
}

LLVMValueRef emit_load_run(emitter *emit, const loop_instr *load, LLVMValueRef first, LLVMValueRef mask,
                           bool descends) {
    if (descends) {
        LLVMValueRef lowest = emit_arithmetic(emit, IR_OP_SUB, first, emit_index(emit, emit->lanes - 1));
        return reversed(emit, emit_load_run(emit, load, lowest, reversed(emit, mask), false));
    }
    LLVMValueRef address = address_of(emit, load, first);
    if (mask)
        return emit_masked_load(emit, load->dtype, address, mask);
    return aligned(LLVMBuildLoad2(emit->code->builder, emit_stored_type(emit, load->dtype, emit->lanes), address, ""),
                   load);
}

/* Whether the lanes that pass take consecutive elements, and one instruction for each register can spread those. */
static bool can_expand(const emitter *emit, const loop_instr *load) {
    int64_t size = serrate_dtype_size(load->dtype);
    return emit->code->target->has_avx512 && size >= 4 && emit->lanes == AVX512_LANES && emit_is_compaction(load);
}

static LLVMValueRef load_expanded(emitter *emit, const loop_instr *load, LLVMValueRef mask) {
    code_builder *code = emit->code;
    unsigned all = emit->lanes;
    emit->lanes = (unsigned)(code->target->vector_bytes / serrate_dtype_size(load->dtype));
    LLVMTypeRef type = emit_stored_type(emit, load->dtype, emit->lanes);
    LLVMValueRef element = emit_value(emit, load->operands[1]);
    LLVMValueRef parts[2] = {0};
    for (unsigned first = 0; first < all; first += emit->lanes) {
        LLVMValueRef kept = code_slice(code, mask, first, emit->lanes);
        parts[first > 0] =
            code_intrinsic(code, "llvm.masked.expandload", &type, 1,
                           (LLVMValueRef[]){address_of(emit, load, element), kept, LLVMConstNull(type)}, 3);
        element = LLVMBuildAdd(code->builder, element, emit_lane_count(emit, kept), "");
    }
    emit->lanes = all;
    return parts[1] ? LLVMBuildShuffleVector(code->builder, parts[0], parts[1], emit_lane_numbers(emit, 32), "")
                    : parts[0];
}

static LLVMValueRef load_vector(emitter *emit, const loop_instr *load) {
    const loop_instr *element = load->operands[1];
    LLVMValueRef shuffled = emit_strided_load(emit, load);
    if (shuffled)
        return shuffled;
    if (can_expand(emit, load))
        return load_expanded(emit, load, emit_active(emit, load));
    if (emit_can_permute(emit, load))
        return emit_permuting_load(emit, load);
    LLVMValueRef mask = mask_for(emit, load);
    if (element->pattern == LOOP_CONSECUTIVE || element->pattern == LOOP_DESCENDING)
        return emit_load_run(emit, load, emit_value(emit, element), mask, element->pattern == LOOP_DESCENDING);
    return emit_masked_load(emit, load->dtype, address_of(emit, load, emit_vector(emit, element)), mask);
}

LLVMValueRef emit_load(emitter *emit, const loop_instr *load) {
    if (load->operands[0]->is_register)
        return emit_value(emit, load->operands[0]);
    return emit_from_memory(emit, load->pattern == LOOP_UNIFORM ? load_scalar(emit, load) : load_vector(emit, load),
                            load->dtype);
}

static void prefetch_bytes(emitter *emit, LLVMValueRef address, int64_t first, int64_t size_bytes) {
    LLVMValueRef for_reading = emit_const(emit->code, SERRATE_INT32, 0, 0);
    /* The second cache can wait for more lines at once than the first, which nearly doubles the rate of look-ups. */
    LLVMValueRef second_cache = emit_const(emit->code, SERRATE_INT32, 2, 0);
    LLVMValueRef of_data = emit_const(emit->code, SERRATE_INT32, 1, 0);
    for (int64_t at = first; at < first + size_bytes; at += CACHE_LINE_BYTES)
        code_call(
            emit->code, "llvm.prefetch",
            (LLVMValueRef[]){emit_offset(emit, address, emit_index(emit, at)), for_reading, second_cache, of_data}, 4);
}

/* A run that does not start on a cache line reaches into one more. */
void emit_prefetch_run(emitter *emit, LLVMValueRef address, int64_t size_bytes) {
    prefetch_bytes(emit, address, 0, size_bytes);
    prefetch_bytes(emit, address, size_bytes - 1, 1);
}

void emit_prefetch(emitter *emit, const loop_instr *prefetch) {
    int stride = prefetch->operands[1]->pattern == LOOP_CONSECUTIVE ? 1 : loop_small_stride(prefetch);
    if (stride <= 0)
        return;
    LLVMValueRef address = address_of(emit, prefetch, emit_first_lane(emit, prefetch->operands[1]));
    int64_t size_bytes = emit->lanes * serrate_dtype_size(prefetch->dtype) * stride;
    if (prefetch->number)
        prefetch_bytes(emit, address, prefetch->number, size_bytes);
    else
        emit_prefetch_run(emit, address, size_bytes);
}

/* A store that waits for its line holds up all the stores after it, those to scratch too. */
static void prefetch_for_store(emitter *emit, const loop_instr *store, LLVMValueRef address) {
    if (store->number)
        prefetch_bytes(emit, address, store->number, emit->lanes * serrate_dtype_size(store->dtype));
}

static void store_scalar(emitter *emit, const loop_instr *store) {
    LLVMBasicBlockRef after = store->predicate ? code_if(emit->code, emit_value(emit, store->predicate)) : NULL;
    LLVMValueRef value = emit_to_memory(emit, emit_value(emit, store->operands[2]), store->dtype);
    LLVMValueRef address = address_of(emit, store, emit_value(emit, store->operands[1]));
    aligned(LLVMBuildStore(emit->code->builder, value, address), store);
    if (after)
        code_continue_in(emit->code, after);
}

/* Compressing in a register and storing a prefix is faster than LLVM's compressing store. It goes one register at a
 * time, because LLVM 22 splits a wider one through an aligned store to an unaligned place. */
static void store_compacted(emitter *emit, const loop_instr *store, LLVMValueRef value, LLVMValueRef mask) {
    code_builder *code = emit->code;
    unsigned all = emit->lanes;
    emit->lanes = (unsigned)min_i64(all, code->target->vector_bytes / serrate_dtype_size(store->dtype));
    LLVMValueRef element = emit_value(emit, store->operands[1]);
    for (unsigned first = 0; first < all; first += emit->lanes) {
        LLVMValueRef part = code_slice(code, value, first, emit->lanes);
        LLVMValueRef kept = code_slice(code, mask, first, emit->lanes);
        LLVMValueRef count = emit_lane_count(emit, kept);
        masked_store(emit, store, emit_compress(code, part, store->dtype, kept), address_of(emit, store, element),
                     emit_first_lanes(emit, count));
        element = LLVMBuildAdd(code->builder, element, count, "");
    }
    emit->lanes = all;
}

/* Only where every row starts alike are whole cache lines written, which is when going around the cache pays. */
static bool may_stream(const emitter *emit, const loop_instr *store) {
    const loop_instr *length = store->loop->length;
    return emit->code->target->family == TARGET_X86 && store->operands[0]->kind == LOOP_ADDRESS && store->loop->lanes &&
           (!length || !emit->give_up) && emit->lanes * serrate_dtype_size(store->dtype) >= 16 &&
           (!length || length->loop == emit->program->body);
}

static void store_streaming_if_asked(emitter *emit, const loop_instr *store, LLVMValueRef value, LLVMValueRef address) {
    code_builder *code = emit->code;
    int64_t alignment = min_i64(emit->lanes * serrate_dtype_size(store->dtype), code->target->vector_bytes);
    LLVMValueRef bits = LLVMBuildPtrToInt(code->builder, address, code_int_type(code, 64, 0), "");
    bits = LLVMBuildOr(code->builder, bits, emit->stays_in_cache, "");
    LLVMValueRef misses = LLVMBuildAnd(code->builder, bits, emit_index(emit, alignment - 1), "");
    LLVMBasicBlockRef usual = code_if(code, LLVMBuildIsNull(code->builder, misses, ""));
    LLVMBasicBlockRef done = code_basic_block(code, "stored");
    /* Masking changes nothing, but it stops LLVM from merging the two stores into an ordinary one. */
    LLVMValueRef same = code_intrinsic(code, "llvm.ptrmask", (LLVMTypeRef[]){LLVMTypeOf(address), LLVMTypeOf(bits)}, 2,
                                       (LLVMValueRef[]){address, emit_index(emit, -alignment)}, 2);
    LLVMValueRef streamed = LLVMBuildStore(code->builder, value, same);
    LLVMMetadataRef one = LLVMValueAsMetadata(emit_const(code, SERRATE_INT32, 1, 0));
    LLVMSetAlignment(streamed, (unsigned)alignment);
    LLVMSetMetadata(streamed, LLVMGetMDKindIDInContext(code->context, "nontemporal", (unsigned)strlen("nontemporal")),
                    LLVMMetadataAsValue(code->context, LLVMMDNodeInContext2(code->context, &one, 1)));
    LLVMBuildBr(code->builder, done);
    code_continue_in(code, usual);
    aligned(LLVMBuildStore(code->builder, value, address), store);
    code_continue_in(code, done);
    emit->has_streamed = true;
}

void emit_store_run(emitter *emit, const loop_instr *store, LLVMValueRef first, LLVMValueRef value, LLVMValueRef mask) {
    LLVMValueRef address = address_of(emit, store, first);
    if (store->accumulates)
        value = emit_binary(emit->code, store->op, store->dtype, emit_load_run(emit, store, first, mask, false), value);
    bool is_streamable = !store->accumulates && may_stream(emit, store);
    if (!is_streamable)
        prefetch_for_store(emit, store, address);
    if (mask)
        masked_store(emit, store, value, address, mask);
    else if (is_streamable)
        store_streaming_if_asked(emit, store, value, address);
    else
        aligned(LLVMBuildStore(emit->code->builder, value, address), store);
}

static void store_vector(emitter *emit, const loop_instr *store) {
    const loop_instr *element = store->operands[1];
    if (emit_strided_store(emit, store))
        return;
    LLVMValueRef value = emit_to_memory(emit, emit_vector(emit, store->operands[2]), store->dtype);
    LLVMValueRef mask = mask_for(emit, store);
    if (emit_is_compaction(store)) {
        prefetch_for_store(emit, store, address_of(emit, store, emit_value(emit, element)));
        store_compacted(emit, store, value, mask);
    } else if (element->pattern == LOOP_CONSECUTIVE) {
        emit_store_run(emit, store, emit_value(emit, element), value, mask);
    } else {
        masked_store(emit, store, value, address_of(emit, store, emit_vector(emit, element)), mask);
    }
}

void emit_store(emitter *emit, const loop_instr *store) {
    if (store->operands[0]->is_register)
        emit->instrs[store->operands[0]->id].value = emit_vector(emit, store->operands[2]);
    else if (store->accumulates && !loop_is_run(store))
        emit_scatter(emit, store);
    else if (store->pattern == LOOP_UNIFORM)
        store_scalar(emit, store);
    else
        store_vector(emit, store);
}
