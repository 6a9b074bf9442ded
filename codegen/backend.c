/* LLVM's code generator for a target. */
#include "codegen/backend.h"

#include <pthread.h>

static void initialize_x86(void) {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
}

static void initialize_aarch64(void) {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
}

void backend_initialize(const target *machine) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool is_ready[TARGET_AARCH64 + 1];
    static void (*const initialize[])(void) = {[TARGET_X86] = initialize_x86, [TARGET_AARCH64] = initialize_aarch64};
    pthread_mutex_lock(&lock);
    if (!is_ready[machine->family])
        initialize[machine->family]();
    is_ready[machine->family] = true;
    pthread_mutex_unlock(&lock);
}

LLVMTargetMachineRef backend_create(const target *machine) {
    backend_initialize(machine);
    LLVMTargetRef backend = LLVMGetTargetFromName(machine->family == TARGET_X86 ? "x86-64" : "aarch64");
    return LLVMCreateTargetMachine(backend, machine->triple, machine->cpu, machine->features, LLVMCodeGenLevelLess,
                                   LLVMRelocPIC, LLVMCodeModelSmall);
}
