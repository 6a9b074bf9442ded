/* Naming and describing targets. LLVM ends the process over a CPU that it cannot use, so only listed ones are taken. */
#include "codegen/llvm/target.h"

#include "runtime/core/error.h"
#include "runtime/core/util.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct known_cpu {
    target_family family;
    int level;
    const char *name;
} known_cpu;

static const known_cpu known_cpus[] = {
    {TARGET_X86, 1, "x86-64"},          {TARGET_X86, 2, "x86-64-v2"},      {TARGET_X86, 3, "x86-64-v3"},
    {TARGET_X86, 4, "x86-64-v4"},       {TARGET_X86, 3, "haswell"},        {TARGET_X86, 3, "skylake"},
    {TARGET_X86, 3, "alderlake"},       {TARGET_X86, 3, "znver2"},         {TARGET_X86, 3, "znver3"},
    {TARGET_X86, 4, "skylake-avx512"},  {TARGET_X86, 4, "icelake-server"}, {TARGET_X86, 4, "sapphirerapids"},
    {TARGET_X86, 4, "znver4"},          {TARGET_X86, 4, "znver5"},         {TARGET_AARCH64, 1, "generic"},
    {TARGET_AARCH64, 1, "cortex-a53"},  {TARGET_AARCH64, 1, "cortex-a72"}, {TARGET_AARCH64, 1, "cortex-a76"},
    {TARGET_AARCH64, 1, "neoverse-n1"}, {TARGET_RISCV, 1, "generic-rv64"}, {TARGET_RISCV, 1, "sifive-u74"},
    {TARGET_CUDA, 70, "sm_70"},         {TARGET_CUDA, 75, "sm_75"},        {TARGET_CUDA, 80, "sm_80"},
    {TARGET_CUDA, 86, "sm_86"},         {TARGET_CUDA, 89, "sm_89"},        {TARGET_CUDA, 90, "sm_90"},
    {TARGET_SPIRV, 1, "generic"},
};

static const char *const architectures[] = {[TARGET_X86] = "x86_64",
                                            [TARGET_AARCH64] = "aarch64",
                                            [TARGET_RISCV] = "riscv64",
                                            [TARGET_CUDA] = "cuda",
                                            [TARGET_SPIRV] = "spirv"};

static target host;
static int host_level;

static target describe(target_family family, int level, const char *cpu) {
    bool is_x86 = family == TARGET_X86;
    target made = {.family = family,
                   .features = family == TARGET_RISCV ? "+m,+a,+f,+d,+c" : "",
                   .vector_bytes = !is_x86 || level < 3 ? 16 : 32 * (level - 2),
                   .has_fma = !is_x86 || level >= 3,
                   .has_rounding = !is_x86 || level >= 2,
                   .has_half_convert = family == TARGET_AARCH64 || level >= 3,
                   .has_avx512 = is_x86 && level >= 4,
                   .level = level};
    (void)snprintf(made.triple, sizeof made.triple, "%s-unknown-linux-gnu", architectures[family]);
    if (target_is_gpu(&made)) {
        bool is_cuda = family == TARGET_CUDA;
        /* PTX 7.8 is the first with sm_90, and needs the driver of CUDA 11.8. OpenCL 2.2 takes SPIR-V up to 1.2. */
        (void)snprintf(made.triple, sizeof made.triple, "%s",
                       is_cuda ? "nvptx64-nvidia-cuda" : "spirv64v1.2-unknown-unknown");
        made.features = is_cuda ? "+ptx78" : "";
        made.has_half_convert = is_cuda;
        made.calls_only_libm = true;
    }
    (void)snprintf(made.cpu, sizeof made.cpu, "%s", cpu);
    return made;
}

static void find_host(void) {
#ifdef __x86_64__
    target_family family = TARGET_X86;
    host_level = 1 + !!__builtin_cpu_supports("x86-64-v2") + !!__builtin_cpu_supports("x86-64-v3") +
                 !!__builtin_cpu_supports("x86-64-v4");
#else
    target_family family = TARGET_AARCH64;
    host_level = 1;
#endif
    char *cpu = LLVMGetHostCPUName();
    host = describe(family, host_level, cpu);
    host.features = LLVMGetHostCPUFeatures();
    LLVMDisposeMessage(cpu);
}

static const target *host_target(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_host);
    return &host;
}

static serrate_status parse_cpu(target_family family, const char *cpu, target *out, serrate_error *err) {
    for (size_t i = 0; i < COUNT_OF(known_cpus); i++) {
        if (known_cpus[i].family == family && (!cpu || strcmp(cpu, known_cpus[i].name) == 0)) {
            *out = describe(family, known_cpus[i].level, known_cpus[i].name);
            return SERRATE_OK;
        }
    }
    error_write(err, SERRATE_UNSUPPORTED, "unknown CPU '%s' for %s; the known ones are:", cpu, architectures[family]);
    for (size_t i = 0; i < COUNT_OF(known_cpus); i++)
        if (known_cpus[i].family == family)
            error_append(err, " %s", known_cpus[i].name);
    return SERRATE_UNSUPPORTED;
}

serrate_status target_parse(const char *name, target *out, serrate_error *err) {
    name = name ? name : getenv("SERRATE_TARGET");
    if (!name || !*name || strcmp(name, "host") == 0) {
        *out = *host_target();
        return SERRATE_OK;
    }
    size_t triple_length = strcspn(name, ":");
    size_t architecture_length = strcspn(name, "-:");
    bool is_linux = architecture_length == triple_length || memmem(name, triple_length, "-linux", strlen("-linux"));
    for (size_t family = 0; family < COUNT_OF(architectures) && is_linux; family++)
        if (strlen(architectures[family]) == architecture_length &&
            strncmp(name, architectures[family], architecture_length) == 0)
            return parse_cpu((target_family)family, name[triple_length] ? name + triple_length + 1 : NULL, out, err);
    return error_set(err, SERRATE_UNSUPPORTED,
                     "unknown target '%s': use host or spirv, or x86_64-linux-gnu, aarch64-linux-gnu, "
                     "riscv64-linux-gnu or cuda with an optional :CPU",
                     name);
}

serrate_status target_for_device(const device *device, target *out, serrate_error *err) {
    static const char cuda[] = "cuda:sm_";
    if (!device || strncmp(device->target, cuda, strlen(cuda)) != 0)
        return target_parse(device ? device->target : NULL, out, err);
    /* The driver compiles PTX for any later GPU too. */
    const char *best = NULL;
    for (size_t i = 0; i < COUNT_OF(known_cpus); i++)
        if (known_cpus[i].family == TARGET_CUDA && known_cpus[i].level <= device_level(device))
            best = known_cpus[i].name;
    return parse_cpu(TARGET_CUDA, best ? best : device->target + strlen("cuda:"), out, err);
}

const char *target_family_name(target_family family) {
    return architectures[family];
}

target target_ahead_of_time(const target *machine) {
    target made = *machine;
    if (machine->family == TARGET_X86) {
        /* The list starts with the levels. */
        made = describe(TARGET_X86, machine->level, known_cpus[machine->level - 1].name);
        if (strcmp(made.cpu, machine->cpu) != 0)
            memcpy(made.tuning, machine->cpu, sizeof made.tuning);
    }
    made.calls_only_libm = true;
    return made;
}

/* A named CPU may have more than its level says, so of those only the levels themselves are sure to run. */
bool target_runs_here(const target *machine) {
    if (machine->features == host_target()->features)
        return true;
    for (size_t i = 0; i < COUNT_OF(known_cpus); i++)
        if (strcmp(known_cpus[i].name, machine->cpu) == 0)
            return machine->family == host.family && known_cpus[i].level <= host_level &&
                   (strstr(machine->cpu, "x86-64") || strcmp(machine->cpu, "generic") == 0);
    return false;
}
