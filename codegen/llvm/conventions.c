/* Landing pads, vector lengths and unwind tables, by the attributes and module flags that Clang sets for them. */
#include "codegen/llvm/conventions.h"

#include <string.h>

static void set_flag(code_builder *code, const char *name) {
    LLVMAddModuleFlag(code->module, LLVMModuleFlagBehaviorOverride, name, strlen(name),
                      LLVMValueAsMetadata(code_int(code_int_type(code, 32, 0), 1)));
}

static void add_to_functions(code_builder *code, LLVMAttributeRef attribute) {
    for (LLVMValueRef each = LLVMGetFirstFunction(code->module); each; each = LLVMGetNextFunction(each))
        if (!LLVMIsDeclaration(each))
            LLVMAddAttributeAtIndex(each, (LLVMAttributeIndex)LLVMAttributeFunctionIndex, attribute);
}

/* On AArch64 the flag makes the note, and the attribute of that name makes the instructions. */
static void set_flag_and_attribute(code_builder *code, const char *name, const char *value) {
    set_flag(code, name);
    add_to_functions(
        code, LLVMCreateStringAttribute(code->context, name, (unsigned)strlen(name), value, (unsigned)strlen(value)));
}

void conventions_protect_branches(code_builder *code) {
    if (code->target->family == TARGET_X86) {
        set_flag(code, "cf-protection-branch");
        set_flag(code, "cf-protection-return");
    } else if (code->target->family == TARGET_AARCH64) {
        set_flag_and_attribute(code, "branch-target-enforcement", "");
        set_flag_and_attribute(code, "sign-return-address", "non-leaf");
    }
}

void conventions_state_vector_length(code_builder *code) {
    if (!(code->target->offers & CPU_SCALABLE))
        return;
    /* LLVM counts in units of 128 bits for SVE and 64 for RISC-V. These are the most that each allows. */
    bool is_sve = code->target->family == TARGET_AARCH64;
    uint64_t least = (uint64_t)code->target->vector_bytes / (is_sve ? 16 : 8);
    uint64_t most = is_sve ? 16 : 1024;
    unsigned kind = LLVMGetEnumAttributeKindForName("vscale_range", strlen("vscale_range"));
    add_to_functions(code, LLVMCreateEnumAttribute(code->context, kind, least << 32 | most));
}

void conventions_add_unwind_tables(code_builder *code) {
    enum { ASYNCHRONOUS = 2 }; /* llvm::UWTableKind::Async */
    unsigned kind = LLVMGetEnumAttributeKindForName("uwtable", strlen("uwtable"));
    add_to_functions(code, LLVMCreateEnumAttribute(code->context, kind, ASYNCHRONOUS));
}
