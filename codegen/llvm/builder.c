/* Conveniences over LLVM's builder. */
#include "codegen/llvm/builder.h"

#include <assert.h>
#include <string.h>

static unsigned type_lanes(LLVMTypeRef type) {
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetVectorSize(type) : 0;
}

unsigned code_lanes(LLVMValueRef value) {
    return type_lanes(LLVMTypeOf(value));
}

LLVMTypeRef code_vector_type(LLVMTypeRef scalar, unsigned lanes) {
    return lanes ? LLVMVectorType(scalar, lanes) : scalar;
}

LLVMTypeRef code_scalar_type(LLVMTypeRef type) {
    return type_lanes(type) ? LLVMGetElementType(type) : type;
}

LLVMTypeRef code_int_type(code_builder *code, unsigned bits, unsigned lanes) {
    return code_vector_type(LLVMIntTypeInContext(code->context, bits), lanes);
}

static LLVMValueRef repeat(LLVMValueRef constant, unsigned lanes) {
    assert(lanes <= CODE_MAX_LANES);
    LLVMValueRef all[CODE_MAX_LANES];
    for (unsigned lane = 0; lane < lanes; lane++)
        all[lane] = constant;
    return lanes ? LLVMConstVector(all, lanes) : constant;
}

LLVMValueRef code_int(LLVMTypeRef type, int64_t value) {
    LLVMTypeRef scalar = code_scalar_type(type);
    unsigned bits = LLVMGetIntTypeWidth(scalar);
    uint64_t low = bits < 64 ? (uint64_t)value & ((UINT64_C(1) << bits) - 1) : (uint64_t)value;
    return repeat(LLVMConstInt(scalar, low, false), type_lanes(type));
}

LLVMValueRef code_real(LLVMTypeRef type, double value) {
    return repeat(LLVMConstReal(code_scalar_type(type), value), type_lanes(type));
}

LLVMValueRef code_splat(code_builder *code, LLVMValueRef value, unsigned lanes) {
    if (!lanes || code_lanes(value))
        return value;
    LLVMValueRef blank = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(value), lanes));
    LLVMValueRef one = LLVMBuildInsertElement(code->builder, blank, value, code_int(code_int_type(code, 32, 0), 0), "");
    return LLVMBuildShuffleVector(code->builder, one, blank, code_int(code_int_type(code, 32, lanes), 0), "");
}

LLVMValueRef code_slice(code_builder *code, LLVMValueRef vector, unsigned first, unsigned count) {
    assert(count <= CODE_MAX_LANES);
    unsigned lanes = code_lanes(vector);
    LLVMValueRef picks[CODE_MAX_LANES];
    for (unsigned i = 0; i < count; i++)
        picks[i] = code_int(code_int_type(code, 32, 0), first + i < lanes ? first + i : lanes);
    return LLVMBuildShuffleVector(code->builder, vector, LLVMConstNull(LLVMTypeOf(vector)),
                                  LLVMConstVector(picks, count), "");
}

/* QEMU before version 8, as in Debian 12, aborts on RISC-V's vector conversions that round toward zero. */
static bool must_round_down(const code_builder *code, LLVMValueRef x) {
    return code->target->family == TARGET_RISCV && code_lanes(x);
}

LLVMValueRef code_truncate(code_builder *code, LLVMValueRef x) {
    if (!must_round_down(code, x))
        return code_call(code, "llvm.trunc", &x, 1);
    LLVMValueRef magnitude = code_call(code, "llvm.fabs", &x, 1);
    return code_call(code, "llvm.copysign", (LLVMValueRef[]){code_call(code, "llvm.floor", &magnitude, 1), x}, 2);
}

LLVMValueRef code_to_integer(code_builder *code, LLVMValueRef x, unsigned bits) {
    LLVMTypeRef type = code_int_type(code, bits, code_lanes(x));
    if (!must_round_down(code, x))
        return LLVMBuildFPToSI(code->builder, x, type, "");
    x = code_truncate(code, x);
    return code_intrinsic(code, "llvm.lrint", (LLVMTypeRef[]){type, LLVMTypeOf(x)}, 2, &x, 1);
}

LLVMValueRef code_any(code_builder *code, LLVMValueRef condition) {
    return code_lanes(condition) ? code_call(code, "llvm.vector.reduce.or", &condition, 1) : condition;
}

LLVMValueRef code_intrinsic(code_builder *code, const char *name, const LLVMTypeRef *overloads, unsigned overload_count,
                            const LLVMValueRef *operands, unsigned operand_count) {
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    assert(id != 0);
    LLVMValueRef function = LLVMGetIntrinsicDeclaration(code->module, id, (LLVMTypeRef *)overloads, overload_count);
    return LLVMBuildCall2(code->builder, LLVMGlobalGetValueType(function), function, (LLVMValueRef *)operands,
                          operand_count, "");
}

LLVMValueRef code_call(code_builder *code, const char *name, const LLVMValueRef *operands, unsigned operand_count) {
    LLVMTypeRef type = LLVMTypeOf(operands[0]);
    return code_intrinsic(code, name, &type, 1, operands, operand_count);
}

void code_add_attribute(code_builder *code, LLVMValueRef function, const char *name) {
    unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    LLVMAddAttributeAtIndex(function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex,
                            LLVMCreateEnumAttribute(code->context, kind, 0));
}

LLVMValueRef code_call_external(code_builder *code, const char *name, LLVMTypeRef result, const LLVMValueRef *operands,
                                unsigned operand_count, const char *const *attributes) {
    LLVMTypeRef types[2];
    assert(operand_count <= 2);
    for (unsigned i = 0; i < operand_count; i++)
        types[i] = LLVMTypeOf(operands[i]);
    LLVMTypeRef signature = LLVMFunctionType(result, types, operand_count, false);
    unsigned convention = code->target->family == TARGET_SPIRV ? LLVMSPIRFUNCCallConv : LLVMCCallConv;
    LLVMValueRef function = LLVMGetNamedFunction(code->module, name);
    if (!function) {
        function = LLVMAddFunction(code->module, name, signature);
        LLVMSetFunctionCallConv(function, convention);
        for (; *attributes; attributes++)
            code_add_attribute(code, function, *attributes);
    }
    LLVMValueRef call = LLVMBuildCall2(code->builder, signature, function, (LLVMValueRef *)operands, operand_count, "");
    LLVMSetInstructionCallConv(call, convention);
    return call;
}

static LLVMValueRef current_function(code_builder *code) {
    return LLVMGetBasicBlockParent(LLVMGetInsertBlock(code->builder));
}

LLVMBasicBlockRef code_basic_block(code_builder *code, const char *name) {
    return LLVMAppendBasicBlockInContext(code->context, current_function(code), name);
}

void code_branch_rarely(code_builder *code, LLVMValueRef condition, LLVMBasicBlockRef rare, LLVMBasicBlockRef usual) {
    LLVMTypeRef weight = code_int_type(code, 32, 0);
    LLVMMetadataRef parts[] = {LLVMMDStringInContext2(code->context, "branch_weights", strlen("branch_weights")),
                               LLVMValueAsMetadata(code_int(weight, 1)), LLVMValueAsMetadata(code_int(weight, 2000))};
    LLVMSetMetadata(LLVMBuildCondBr(code->builder, condition, rare, usual),
                    LLVMGetMDKindIDInContext(code->context, "prof", (unsigned)strlen("prof")),
                    LLVMMetadataAsValue(code->context, LLVMMDNodeInContext2(code->context, parts, 3)));
}

LLVMValueRef code_variable(code_builder *code, LLVMTypeRef type) {
    LLVMBasicBlockRef here = LLVMGetInsertBlock(code->builder);
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(current_function(code));
    LLVMPositionBuilder(code->builder, entry, LLVMGetFirstInstruction(entry));
    LLVMValueRef variable = LLVMBuildAlloca(code->builder, type, "");
    LLVMPositionBuilderAtEnd(code->builder, here);
    return variable;
}

LLVMValueRef code_variable_from(code_builder *code, LLVMValueRef initial) {
    LLVMValueRef variable = code_variable(code, LLVMTypeOf(initial));
    code_write(code, variable, initial);
    return variable;
}

LLVMValueRef code_read(code_builder *code, LLVMValueRef variable) {
    return LLVMBuildLoad2(code->builder, LLVMGetAllocatedType(variable), variable, "");
}

void code_write(code_builder *code, LLVMValueRef variable, LLVMValueRef value) {
    LLVMBuildStore(code->builder, value, variable);
}

void code_continue_in(code_builder *code, LLVMBasicBlockRef next) {
    if (!LLVMGetBasicBlockTerminator(LLVMGetInsertBlock(code->builder)))
        LLVMBuildBr(code->builder, next);
    LLVMPositionBuilderAtEnd(code->builder, next);
}

LLVMBasicBlockRef code_if(code_builder *code, LLVMValueRef condition) {
    LLVMBasicBlockRef then = code_basic_block(code, "then");
    LLVMBasicBlockRef after = code_basic_block(code, "after");
    LLVMBuildCondBr(code->builder, condition, then, after);
    LLVMPositionBuilderAtEnd(code->builder, then);
    return after;
}

LLVMBasicBlockRef code_if_rarely(code_builder *code, LLVMValueRef condition) {
    LLVMBasicBlockRef rare = code_basic_block(code, "rare");
    LLVMBasicBlockRef after = code_basic_block(code, "after");
    code_branch_rarely(code, condition, rare, after);
    LLVMPositionBuilderAtEnd(code->builder, rare);
    return after;
}

code_loop code_loop_begin(code_builder *code) {
    code_loop made = {.counter = code_variable(code, code_int_type(code, 64, 0)),
                      .top = code_basic_block(code, "loop")};
    code_write(code, made.counter, code_int(code_int_type(code, 64, 0), 0));
    code_continue_in(code, made.top);
    made.index = code_read(code, made.counter);
    return made;
}

void code_loop_end(code_builder *code, code_loop loop, int64_t step, LLVMValueRef limit) {
    LLVMValueRef next = LLVMBuildNSWAdd(code->builder, loop.index, code_int(LLVMTypeOf(limit), step), "");
    LLVMBasicBlockRef done = code_basic_block(code, "done");
    code_write(code, loop.counter, next);
    LLVMBuildCondBr(code->builder, LLVMBuildICmp(code->builder, LLVMIntSLT, next, limit, ""), loop.top, done);
    code_continue_in(code, done);
}
