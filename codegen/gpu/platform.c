/* Kernels, thread numbers, barriers and exchanges, in PTX and in SPIR-V.
 *
 * In PTX, teams of up to a warp share a group and go their own ways. OpenCL does not promise that this works, so there
 * a team is always a whole group, however small. A plug-in's LLVM IR has no teams. */
#include "codegen/gpu/emitter.h"

enum { GROUP_ADDRESS_SPACE = 3, LOCAL_AND_GLOBAL_FENCE = 3 };

static bool is_cuda(const code_builder *code) {
    return code->target->family == TARGET_CUDA;
}

static bool is_for_plugin(const code_builder *code) {
    return code->target->family == TARGET_PLUGIN_LLVM;
}

static LLVMValueRef int32(gpu_emitter *emit, int64_t value) {
    return emit_const(emit->code, SERRATE_INT32, value, 0);
}

static LLVMValueRef narrow(gpu_emitter *emit, LLVMValueRef value) {
    return emit_convert(emit->code, value, SERRATE_INT64, SERRATE_INT32);
}

static LLVMValueRef widen(gpu_emitter *emit, LLVMValueRef value) {
    return LLVMBuildZExtOrBitCast(emit->code->builder, value, code_int_type(emit->code, 64, 0), "");
}

static LLVMValueRef declare_thread_fn(code_builder *code, const char *name) {
    LLVMTypeRef parameters[] = {LLVMPointerTypeInContext(code->context, 0), code_int_type(code, 64, 0)};
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(code->context), parameters, 2, false);
    LLVMValueRef function = LLVMAddFunction(code->module, name, type);
    code_add_attribute(code, function, "nounwind");
    return function;
}

LLVMValueRef gpu_word(const gpu_emitter *emit, unsigned word) {
    code_builder *code = emit->code;
    if (!is_for_plugin(code))
        return LLVMGetParam(emit->function, word);
    LLVMTypeRef type = code_int_type(code, 64, 0);
    LLVMValueRef index = code_int(type, word);
    return LLVMBuildLoad2(code->builder, type,
                          LLVMBuildGEP2(code->builder, type, LLVMGetParam(emit->function, 0), &index, 1, ""), "");
}

LLVMValueRef gpu_declare_kernel(code_builder *code, const char *name, unsigned word_count) {
    if (is_for_plugin(code))
        return declare_thread_fn(code, name);
    LLVMTypeRef words[DEVICE_MAX_WORDS];
    for (unsigned i = 0; i < word_count; i++)
        words[i] = code_int_type(code, 64, 0);
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(code->context), words, word_count, false);
    LLVMValueRef function = LLVMAddFunction(code->module, name, type);
    LLVMSetFunctionCallConv(function, is_cuda(code) ? LLVMPTXKernelCallConv : LLVMSPIRKERNELCallConv);
    code_add_attribute(code, function, "nounwind");
    code_add_attribute(code, function, "convergent");
    LLVMAddTargetDependentFunctionAttr(function, "no-jump-tables", "true");
    return function;
}

static LLVMValueRef special_register(gpu_emitter *emit, const char *name) {
    return widen(emit, code_intrinsic(emit->code, name, NULL, 0, NULL, 0));
}

static LLVMValueRef opencl_id(gpu_emitter *emit, const char *name) {
    static const char *const attributes[] = {"nounwind", "willreturn", "memory", NULL};
    return code_call_external(emit->code, name, code_int_type(emit->code, 64, 0), (LLVMValueRef[]){int32(emit, 0)}, 1,
                              attributes);
}

LLVMValueRef gpu_thread_number(gpu_emitter *emit) {
    if (is_for_plugin(emit->code))
        return LLVMGetParam(emit->function, 1);
    if (!is_cuda(emit->code))
        return opencl_id(emit, "_Z13get_global_idj");
    LLVMValueRef group = special_register(emit, "llvm.nvvm.read.ptx.sreg.ctaid.x");
    LLVMValueRef size = special_register(emit, "llvm.nvvm.read.ptx.sreg.ntid.x");
    return gpu_scaled_sum(emit, group, size, special_register(emit, "llvm.nvvm.read.ptx.sreg.tid.x"));
}

static void group_barrier(gpu_emitter *emit) {
    static const char *const attributes[] = {"nounwind", "convergent", NULL};
    if (is_cuda(emit->code))
        code_intrinsic(emit->code, "llvm.nvvm.barrier.cta.sync.all", NULL, 0, (LLVMValueRef[]){int32(emit, 0)}, 1);
    else
        code_call_external(emit->code, "_Z7barrierj", LLVMVoidTypeInContext(emit->code->context),
                           (LLVMValueRef[]){int32(emit, LOCAL_AND_GLOBAL_FENCE)}, 1, attributes);
}

/* The threads of this warp that are in the team. */
static LLVMValueRef team_mask(gpu_emitter *emit) {
    LLVMBuilderRef builder = emit->code->builder;
    LLVMValueRef count = gpu_arithmetic(emit, IR_OP_MIN, emit->lane_count, gpu_index(emit, DEVICE_WARP));
    LLVMValueRef ones = LLVMBuildNot(builder, LLVMBuildShl(builder, gpu_index(emit, -1), count, ""), "");
    LLVMValueRef first =
        gpu_arithmetic(emit, IR_OP_SUB, special_register(emit, "llvm.nvvm.read.ptx.sreg.tid.x"), emit->lane);
    return narrow(emit, LLVMBuildShl(builder, ones,
                                     gpu_arithmetic(emit, IR_OP_AND, first, gpu_index(emit, DEVICE_WARP - 1)), ""));
}

/* Goes on in a basic block for when `condition` holds; the builder is then to be moved to `*otherwise`. Returns their
 * join. */
static LLVMBasicBlockRef branch(gpu_emitter *emit, LLVMValueRef condition, LLVMBasicBlockRef *otherwise) {
    *otherwise = code_if(emit->code, condition);
    return code_basic_block(emit->code, "joined");
}

static void go_on_otherwise(gpu_emitter *emit, LLVMBasicBlockRef otherwise, LLVMBasicBlockRef joined) {
    LLVMBuildBr(emit->code->builder, joined);
    code_continue_in(emit->code, otherwise);
}

void gpu_team_barrier(gpu_emitter *emit) {
    if (!emit->program->has_teams)
        return;
    if (!is_cuda(emit->code) || emit->program->is_tiled) {
        group_barrier(emit);
        return;
    }
    LLVMBasicBlockRef otherwise;
    LLVMBasicBlockRef joined =
        branch(emit, gpu_arithmetic(emit, IR_OP_LE, emit->lane_count, gpu_index(emit, DEVICE_WARP)), &otherwise);
    code_intrinsic(emit->code, "llvm.nvvm.bar.warp.sync", NULL, 0, (LLVMValueRef[]){team_mask(emit)}, 1);
    go_on_otherwise(emit, otherwise, joined);
    group_barrier(emit);
    code_continue_in(emit->code, joined);
}

/* Valid code needs nothing here. But PoCL 7.1's usual way of running a group miscompiles, or aborts on, barriers under
 * branches. It has a sound one, which it takes if an outermost loop with a barrier has two exits. So this adds an exit
 * that is never taken, and a barrier that keeps the optimiser from merging it with the real one. */
void gpu_begin_share(gpu_emitter *emit, LLVMValueRef share, LLVMBasicBlockRef done) {
    if (!emit->program->has_teams || is_cuda(emit->code))
        return;
    group_barrier(emit);
    LLVMValueRef never_negative = gpu_arithmetic(emit, IR_OP_ADD, share, gpu_word(emit, WORD_PHASE));
    LLVMBasicBlockRef rest = code_basic_block(emit->code, "share");
    LLVMBuildCondBr(emit->code->builder, gpu_arithmetic(emit, IR_OP_LT, never_negative, gpu_index(emit, 0)), done,
                    rest);
    code_continue_in(emit->code, rest);
}

LLVMValueRef gpu_group_variable(gpu_emitter *emit, const char *own_name, LLVMTypeRef type) {
    /* PoCL only takes a variable for the group's own if it is named after its kernel. */
    char name[2 * DEVICE_KERNEL_NAME_BYTES];
    (void)snprintf(name, sizeof name, "%s.%s", LLVMGetValueName2(emit->function, &(size_t){0}), own_name);
    LLVMValueRef variable = LLVMAddGlobalInAddressSpace(emit->code->module, type, name, GROUP_ADDRESS_SPACE);
    LLVMSetLinkage(variable, LLVMInternalLinkage);
    LLVMSetInitializer(variable, LLVMGetUndef(type));
    LLVMSetAlignment(variable, sizeof(int64_t));
    return variable;
}

static LLVMValueRef exchange_place(gpu_emitter *emit, int number, LLVMValueRef lane) {
    code_builder *code = emit->code;
    LLVMTypeRef type = LLVMArrayType2(code_int_type(code, 64, 0), (uint64_t)GPU_MOST_EXCHANGED * DEVICE_GROUP_SIZE);
    if (!emit->exchange)
        emit->exchange = gpu_group_variable(emit, "exchange", type);
    LLVMValueRef place = gpu_arithmetic(emit, IR_OP_ADD, gpu_index(emit, (int64_t)number * DEVICE_GROUP_SIZE), lane);
    return LLVMBuildInBoundsGEP2(code->builder, type, emit->exchange, (LLVMValueRef[]){gpu_index(emit, 0), place}, 2,
                                 "");
}

static void exchange_in_group(gpu_emitter *emit, LLVMValueRef *values, int count, LLVMValueRef distance) {
    LLVMBuilderRef builder = emit->code->builder;
    for (int i = 0; i < count; i++)
        LLVMBuildStore(builder, widen(emit, values[i]), exchange_place(emit, i, emit->lane));
    group_barrier(emit);
    LLVMValueRef partner = gpu_arithmetic(emit, IR_OP_XOR, emit->lane, distance);
    for (int i = 0; i < count; i++) {
        LLVMValueRef wide = LLVMBuildLoad2(builder, LLVMTypeOf(partner), exchange_place(emit, i, partner), "");
        values[i] = LLVMBuildTruncOrBitCast(builder, wide, LLVMTypeOf(values[i]), "");
    }
    group_barrier(emit);
}

static LLVMValueRef exchange_in_warp(gpu_emitter *emit, LLVMValueRef value, LLVMValueRef distance) {
    if (LLVMGetIntTypeWidth(LLVMTypeOf(value)) == 32) {
        LLVMValueRef operands[] = {team_mask(emit), value, narrow(emit, distance), int32(emit, DEVICE_WARP - 1)};
        return code_intrinsic(emit->code, "llvm.nvvm.shfl.sync.bfly.i32", NULL, 0, operands, 4);
    }
    LLVMBuilderRef builder = emit->code->builder;
    LLVMValueRef half = gpu_index(emit, 32);
    LLVMValueRef low = exchange_in_warp(emit, narrow(emit, value), distance);
    LLVMValueRef high = exchange_in_warp(emit, narrow(emit, LLVMBuildLShr(builder, value, half, "")), distance);
    return LLVMBuildOr(builder, LLVMBuildShl(builder, widen(emit, high), half, ""), widen(emit, low), "");
}

void gpu_exchange(gpu_emitter *emit, LLVMValueRef *values, int count, LLVMValueRef distance) {
    code_builder *code = emit->code;
    if (!is_cuda(code)) {
        exchange_in_group(emit, values, count, distance);
        return;
    }
    LLVMValueRef received[GPU_MOST_EXCHANGED];
    LLVMBasicBlockRef otherwise;
    LLVMBasicBlockRef joined =
        branch(emit, gpu_arithmetic(emit, IR_OP_LT, distance, gpu_index(emit, DEVICE_WARP)), &otherwise);
    for (int i = 0; i < count; i++)
        received[i] = code_variable_from(code, exchange_in_warp(emit, values[i], distance));
    go_on_otherwise(emit, otherwise, joined);
    exchange_in_group(emit, values, count, distance);
    for (int i = 0; i < count; i++)
        code_write(code, received[i], values[i]);
    code_continue_in(code, joined);
    for (int i = 0; i < count; i++)
        values[i] = code_read(code, received[i]);
}
