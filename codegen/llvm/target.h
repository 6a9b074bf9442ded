/* The machine that code is generated for. */
#ifndef SERRATE_CODEGEN_LLVM_TARGET_H
#define SERRATE_CODEGEN_LLVM_TARGET_H

#include "runtime/aot/cpu_level.h"
#include "runtime/device/device.h"

typedef enum target_family {
    TARGET_X86,
    TARGET_AARCH64,
    TARGET_RISCV,
    TARGET_CUDA,
    TARGET_SPIRV,
    TARGET_C,
    TARGET_PLUGIN_C,    /* C for a device, where each thread is a task */
    TARGET_PLUGIN_LLVM, /* a GPU's code without teams, left as LLVM IR */
} target_family;

typedef struct target {
    target_family family;
    char triple[64], cpu[64];
    char name[64];        /* of the CPU, as a library's files and manifest have it */
    const char *features; /* static; LLVM is given those of `offers` too */
    unsigned offers;      /* cpu_offers */
    int vector_bytes;
    bool has_fma;
    bool has_rounding;     /* floor and its kin are instructions */
    bool has_half_convert; /* between float16 and float32 */
    bool has_avx512;       /* F, BW, DQ and VL */
    int level;             /* a cpu_level(); CUDA's compute capability, such as 90; or else 1 */
    char tuning[64];       /* the CPU to tune for, unless empty */
    bool is_bare_metal;    /* the triple names no operating system */
} target;

/* Reads "host", "spirv", "c", "plugin-c", "plugin-llvm", or a triple or "cuda" with an optional ":cpu" and features.
 * NULL means SERRATE_TARGET if that is set, and else the host. */
serrate_status target_parse(const char *name, target *out, serrate_error *err);

/* The best that runs on `device`; for NULL, that of target_parse(). */
serrate_status target_for_device(const device *device, target *out, serrate_error *err);

/* As target_parse() reads it: "x86_64", "cuda". */
const char *target_family_name(target_family family);

static inline bool target_is_gpu(const target *machine) {
    return machine->family == TARGET_CUDA || machine->family == TARGET_SPIRV || machine->family == TARGET_PLUGIN_LLVM;
}

static inline bool target_is_device(const target *machine) {
    return target_is_gpu(machine) || machine->family == TARGET_PLUGIN_C;
}

static inline bool target_is_c(const target *machine) {
    return machine->family == TARGET_C || machine->family == TARGET_PLUGIN_C;
}

static inline int target_vector_registers(const target *machine) {
    if (machine->family == TARGET_X86)
        return machine->has_avx512 ? 32 : 16;
    /* Tiles take hundreds of kilobytes of scratch, which a workspace would have to allow for. */
    return (machine->family == TARGET_AARCH64 || machine->offers & CPU_SCALABLE) && !machine->is_bare_metal ? 32 : 0;
}

/* `machine` as an ahead-of-time library targets it. Even for the host, the code then keeps to the CPU's level. */
target target_ahead_of_time(const target *machine);

/* Whether code for `machine` can run in this process. */
bool target_runs_here(const target *machine);

#endif
