/* Moving the lanes that pass a mask to the front of a register. */
#include "codegen/cpu/emit.h"

/* For each mask of eight lanes, the numbers of those that hold, in four bits each. */
static LLVMValueRef kept_lanes_table(code_builder *code) {
    LLVMValueRef table = LLVMGetNamedGlobal(code->module, "kept_lanes");
    if (table)
        return table;
    LLVMValueRef entries[256];
    for (unsigned mask = 0; mask < COUNT_OF(entries); mask++) {
        int64_t numbers = 0;
        for (int lane = 7; lane >= 0; lane--)
            numbers = mask >> lane & 1 ? numbers << 4 | lane : numbers;
        entries[mask] = code_int(code_int_type(code, 32, 0), numbers);
    }
    LLVMValueRef all = LLVMConstArray2(code_int_type(code, 32, 0), entries, COUNT_OF(entries));
    table = LLVMAddGlobal(code->module, LLVMTypeOf(all), "kept_lanes");
    LLVMSetInitializer(table, all);
    LLVMSetGlobalConstant(table, true);
    LLVMSetLinkage(table, LLVMPrivateLinkage);
    return table;
}

/* AVX2 has no compress, and LLVM's goes through the stack a lane at a time. A 64-bit lane counts as two. */
static LLVMValueRef compress_by_table(code_builder *code, LLVMValueRef values, LLVMValueRef mask) {
    LLVMBuilderRef builder = code->builder;
    LLVMTypeRef word = code_int_type(code, 32, 0);
    LLVMTypeRef words = code_int_type(code, 32, 8);
    LLVMValueRef sources[8];
    LLVMValueRef shifts[8];
    for (int64_t i = 0; i < 8; i++) {
        sources[i] = code_int(word, i * code_lanes(mask) / 8);
        shifts[i] = code_int(word, 4 * i);
    }
    mask = LLVMBuildShuffleVector(builder, mask, mask, LLVMConstVector(sources, 8), "");
    LLVMValueRef row = LLVMBuildZExt(builder, LLVMBuildBitCast(builder, mask, code_int_type(code, 8, 0), ""), word, "");
    LLVMValueRef entry =
        LLVMBuildLoad2(builder, word, LLVMBuildGEP2(builder, word, kept_lanes_table(code), &row, 1, ""), "");
    LLVMValueRef operands[] = {LLVMBuildBitCast(builder, values, words, ""),
                               LLVMBuildLShr(builder, code_splat(code, entry, 8), LLVMConstVector(shifts, 8), "")};
    return LLVMBuildBitCast(builder, code_intrinsic(code, "llvm.x86.avx2.permd", NULL, 0, operands, 2),
                            LLVMTypeOf(values), "");
}

/* LLVM uses SVE's instruction only on a vector that is scalable or has 128 bits. Lanes past ours may hold anything. */
static LLVMValueRef compress_by_sve(code_builder *code, LLVMValueRef values, serrate_dtype dtype, LLVMValueRef mask) {
    LLVMBuilderRef builder = code->builder;
    unsigned bits = (unsigned)dtype_bits(dtype);
    LLVMTypeRef types[] = {LLVMScalableVectorType(code_int_type(code, bits, 0), 128 / bits),
                           code_int_type(code, bits, code_lanes(values))};
    LLVMValueRef first = code_int(code_int_type(code, 64, 0), 0);
    LLVMValueRef parts[] = {LLVMBuildSExt(builder, mask, types[1], ""),
                            LLVMBuildBitCast(builder, values, types[1], "")};
    for (int i = 0; i < 2; i++)
        parts[i] = code_intrinsic(code, "llvm.vector.insert", types, 2,
                                  (LLVMValueRef[]){LLVMGetUndef(types[0]), parts[i], first}, 3);
    parts[0] = LLVMBuildIsNotNull(builder, parts[0], "");
    LLVMValueRef packed = code_intrinsic(code, "llvm.aarch64.sve.compact", types, 1, parts, 2);
    packed = code_intrinsic(code, "llvm.vector.extract", (LLVMTypeRef[]){types[1], types[0]}, 2,
                            (LLVMValueRef[]){packed, first}, 2);
    return LLVMBuildBitCast(builder, packed, LLVMTypeOf(values), "");
}

LLVMValueRef emit_compress(code_builder *code, LLVMValueRef values, serrate_dtype dtype, LLVMValueRef mask) {
    bool is_avx2 = code->target->family == TARGET_X86 && code->target->vector_bytes == 32;
    if (is_avx2 && dtype_bits(dtype) >= 32 && code_lanes(values) * serrate_dtype_size(dtype) == 32)
        return compress_by_table(code, values, mask);
    bool is_sve = code->target->family == TARGET_AARCH64 && code->target->offers & CPU_SCALABLE;
    if (is_sve && dtype_bits(dtype) >= 32 && code_lanes(values) * serrate_dtype_size(dtype) > 16)
        return compress_by_sve(code, values, dtype, mask);
    /* For AVX-512, LLVM 22 crashes on a compress of eight bytes, so those are widened. */
    LLVMTypeRef type = LLVMTypeOf(values);
    bool is_widened = code->target->has_avx512 && type == code_int_type(code, 8, 8);
    if (is_widened)
        values = LLVMBuildZExt(code->builder, values, code_int_type(code, 32, 8), "");
    LLVMValueRef packed = code_call(code, "llvm.experimental.vector.compress",
                                    (LLVMValueRef[]){values, mask, LLVMGetUndef(LLVMTypeOf(values))}, 3);
    return is_widened ? LLVMBuildTrunc(code->builder, packed, type, "") : packed;
}
