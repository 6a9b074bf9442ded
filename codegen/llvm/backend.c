/* LLVM's code generator for a target. */
#include "codegen/llvm/backend.h"

#include "codegen/llvm/cpus.h"
#include "runtime/core/util.h"

#include <llvm-c/Support.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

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

/* Our LLVM is private, so no one else sees its options. */
static void set_options(void) {
    static const char *const words[] = {
        "serrate",
        /* It compares every pair of a function's error exits, to save a few bytes of cold code. */
        "-enable-tail-merge=false",
        /* Looking for the best region in which to keep each constant in a register is quadratic in a stage's loops. */
        "-grow-region-complexity-budget=200",
    };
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
    char features[4096];
    (void)snprintf(features, sizeof features, "%s", machine->features);
    cpus_append_features(machine->family, machine->level, ",", features, sizeof features);
    LLVMTargetMachineOptionsSetFeatures(options, features);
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

enum { MOST_IDLE = 8 };

static struct {
    pthread_mutex_t lock;
    int count;
    struct {
        target machine;
        LLVMTargetMachineRef backend;
    } items[MOST_IDLE]; /* the oldest first */
} idle = {.lock = PTHREAD_MUTEX_INITIALIZER};

static LLVMTargetMachineRef remove_idle(int at) {
    LLVMTargetMachineRef backend = idle.items[at].backend;
    memmove(&idle.items[at], &idle.items[at + 1], (size_t)(--idle.count - at) * sizeof *idle.items);
    return backend;
}

LLVMTargetMachineRef backend_take(const target *machine) {
    LLVMTargetMachineRef found = NULL;
    pthread_mutex_lock(&idle.lock);
    for (int at = idle.count - 1; at >= 0 && !found; at--) {
        const target *other = &idle.items[at].machine;
        if (strcmp(other->triple, machine->triple) == 0 && strcmp(other->cpu, machine->cpu) == 0 &&
            strcmp(other->features, machine->features) == 0 && other->offers == machine->offers)
            found = remove_idle(at);
    }
    pthread_mutex_unlock(&idle.lock);
    return found ? found : backend_create(machine);
}

void backend_put_back(const target *machine, LLVMTargetMachineRef backend) {
    /* A GPU's keeps something of each module that it has compiled. */
    if (target_is_gpu(machine)) {
        LLVMDisposeTargetMachine(backend);
        return;
    }
    pthread_mutex_lock(&idle.lock);
    if (idle.count == MOST_IDLE)
        LLVMDisposeTargetMachine(remove_idle(0));
    idle.items[idle.count].machine = *machine;
    idle.items[idle.count++].backend = backend;
    pthread_mutex_unlock(&idle.lock);
}
