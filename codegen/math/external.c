/* Calls to the target's own library: libm, libdevice or OpenCL's. */
#include "codegen/math/external.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

static LLVMValueRef call_symbol(code_builder *code, const LLVMValueRef *operands, int count, const char *symbol) {
    /* "memory" is none: no kernel reads errno. Without "nobuiltin" LLVM would rewrite calls whose operands it knows,
     * and a result would depend on what was fused. */
    static const char *const attributes[] = {"nounwind", "willreturn", "memory", "nobuiltin", NULL};
    return code_call_external(code, symbol, LLVMTypeOf(operands[0]), operands, (unsigned)count, attributes);
}

/* The C library's result for one lane, or for scalar operands if `lane` is NULL. */
static LLVMValueRef call_for_lane(const math_builder *m, const char *name, const LLVMValueRef *operands, int count,
                                  LLVMValueRef lane) {
    char symbol[32];
    target_family family = m->code->target->family;
    if (family == TARGET_SPIRV) /* OpenCL's functions are overloaded, and so mangled */
        (void)snprintf(symbol, sizeof symbol, "_Z%zu%s%.*s", strlen(name), name, count, is_float32(m) ? "ff" : "dd");
    else
        (void)snprintf(symbol, sizeof symbol, "%s%s%s", family == TARGET_CUDA ? "__nv_" : "", name,
                       is_float32(m) ? "f" : "");
    LLVMValueRef scalars[2];
    assert(count == 1 || count == 2);
    for (int i = 0; i < count; i++)
        scalars[i] = lane ? LLVMBuildExtractElement(m->code->builder, operands[i], lane, "") : operands[i];
    return call_symbol(m->code, scalars, count, symbol);
}

/* A loop, so that the code does not grow with the lanes. */
LLVMValueRef math_call_libm(const math_builder *m, const char *name, const LLVMValueRef *operands, int count) {
    code_builder *code = m->code;
    LLVMBuilderRef builder = code->builder;
    unsigned lanes = code_lanes(operands[0]);
    if (!lanes)
        return call_for_lane(m, name, operands, count, NULL);

    LLVMTypeRef index = code_int_type(code, 64, 0);
    LLVMTypeRef scalar = code_scalar_type(m->type);
    LLVMValueRef results = code_variable(code, m->type);
    LLVMBasicBlockRef before = LLVMGetInsertBlock(builder);
    LLVMBasicBlockRef loop = code_basic_block(code, "lane");
    LLVMBasicBlockRef after = code_basic_block(code, "lanes_done");
    LLVMBuildBr(builder, loop);

    LLVMPositionBuilderAtEnd(builder, loop);
    LLVMValueRef lane = LLVMBuildPhi(builder, index, "");
    LLVMBuildStore(builder, call_for_lane(m, name, operands, count, lane),
                   LLVMBuildGEP2(builder, scalar, results, &lane, 1, ""));
    LLVMValueRef next = LLVMBuildAdd(builder, lane, code_int(index, 1), "");
    LLVMAddIncoming(lane, (LLVMValueRef[]){code_int(index, 0), next}, (LLVMBasicBlockRef[]){before, loop}, 2);
    LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntULT, next, code_int(index, lanes), ""), loop, after);

    LLVMPositionBuilderAtEnd(builder, after);
    return LLVMBuildLoad2(builder, m->type, results, "");
}

LLVMValueRef math_call_libm_where(const math_builder *m, LLVMValueRef is_rare, const char *name,
                                  const LLVMValueRef *operands, int count, LLVMValueRef usual) {
    code_builder *code = m->code;
    LLVMBasicBlockRef rare = code_basic_block(code, "rare");
    LLVMBasicBlockRef after = code_basic_block(code, "usual");
    code_branch_rarely(code, code_any(code, is_rare), rare, after);
    LLVMBasicBlockRef before = LLVMGetInsertBlock(code->builder);

    LLVMPositionBuilderAtEnd(code->builder, rare);
    LLVMValueRef patched = choose(m, is_rare, math_call_libm(m, name, operands, count), usual);
    LLVMBasicBlockRef rare_end = LLVMGetInsertBlock(code->builder);
    LLVMBuildBr(code->builder, after);

    LLVMPositionBuilderAtEnd(code->builder, after);
    LLVMValueRef result = LLVMBuildPhi(code->builder, m->type, "");
    LLVMAddIncoming(result, (LLVMValueRef[]){usual, patched}, (LLVMBasicBlockRef[]){before, rare_end}, 2);
    return result;
}
