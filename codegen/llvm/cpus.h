/* LLVM's names of CPUs and features, and what Serrate uses of each. */
#ifndef SERRATE_CODEGEN_LLVM_CPUS_H
#define SERRATE_CODEGEN_LLVM_CPUS_H

#include "codegen/llvm/target.h"

typedef struct named_cpu {
    char name[32];
    int level;       /* as in a target */
    bool is_changed; /* by features */
} named_cpu;

/* Reads "cpu", "cpu+feature,-feature" or "+feature". NULL is the family's baseline. */
serrate_status cpus_parse(target_family family, const char *text, named_cpu *out, serrate_error *err);

/* The level of the code for a CPU that has `level`, which may have longer vectors than any schedule fills. */
int cpus_usable_level(int level);

/* Appends the features of AArch64 or RISC-V that `level` stands for, each after `separator` and a plus. */
void cpus_append_features(target_family family, int level, const char *separator, char *out, size_t size_bytes);

/* The latest of CUDA's levels that is no later than `level`, or else that itself. */
int cpus_best_for_cuda(int level);

#endif
