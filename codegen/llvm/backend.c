/* LLVM's code generator for a target. */
#include "codegen/llvm/backend.h"

#include "runtime/core/util.h"

#include <llvm-c/Support.h>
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

static void initialize_riscv(void) {
    LLVMInitializeRISCVTargetInfo();
    LLVMInitializeRISCVTarget();
    LLVMInitializeRISCVTargetMC();
    LLVMInitializeRISCVAsmPrinter();
}

static void initialize_cuda(void) {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
}

static void initialize_spirv(void) {
    LLVMInitializeSPIRVTargetInfo();
    LLVMInitializeSPIRVTarget();
    LLVMInitializeSPIRVTargetMC();
    LLVMInitializeSPIRVAsmPrinter();
}

static const struct {
    const char *name, *abi;
    void (*initialize)(void);
} backends[] = {
    [TARGET_X86] = {"x86-64", "", initialize_x86},           [TARGET_AARCH64] = {"aarch64", "", initialize_aarch64},
    [TARGET_RISCV] = {"riscv64", "lp64d", initialize_riscv}, [TARGET_CUDA] = {"nvptx64", "", initialize_cuda},
    [TARGET_SPIRV] = {"spirv64", "", initialize_spirv},
};

/* Tail merging compares every pair of a function's error exits, to save a few bytes of cold code. Our LLVM is private,
 * so no one else sees its options. */
static void set_options(void) {
    static const char *const words[] = {"serrate", "-enable-tail-merge=false"};
    LLVMParseCommandLineOptions(COUNT_OF(words), words, NULL);
}

void backend_initialize(const target *machine) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_options);
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool is_ready[COUNT_OF(backends)];
    pthread_mutex_lock(&lock);
    if (!is_ready[machine->family])
        backends[machine->family].initialize();
    is_ready[machine->family] = true;
    pthread_mutex_unlock(&lock);
}

LLVMTargetMachineRef backend_create(const target *machine) {
    backend_initialize(machine);
    LLVMTargetMachineOptionsRef options = LLVMCreateTargetMachineOptions();
    LLVMTargetMachineOptionsSetCPU(options, machine->cpu);
    LLVMTargetMachineOptionsSetFeatures(options, machine->features);
    LLVMTargetMachineOptionsSetABI(options, backends[machine->family].abi);
    /* The driver optimises SPIR-V. LLVM would bring in instructions, such as OpIAddCarry, that not every driver has. */
    LLVMTargetMachineOptionsSetCodeGenOptLevel(options, machine->family == TARGET_SPIRV ? LLVMCodeGenLevelNone
                                                                                        : LLVMCodeGenLevelLess);
    LLVMTargetMachineOptionsSetRelocMode(options, LLVMRelocPIC);
    LLVMTargetMachineOptionsSetCodeModel(options, LLVMCodeModelSmall);
    LLVMTargetRef backend = LLVMGetTargetFromName(backends[machine->family].name);
    LLVMTargetMachineRef made = LLVMCreateTargetMachineWithOptions(backend, machine->triple, options);
    LLVMDisposeTargetMachineOptions(options);
    return made;
}
