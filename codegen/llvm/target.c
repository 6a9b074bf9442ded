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
    {TARGET_X86, 1, "x86-64"},
    {TARGET_X86, 2, "x86-64-v2"},
    {TARGET_X86, 3, "x86-64-v3"},
    {TARGET_X86, 4, "x86-64-v4"},
    {TARGET_X86, 3, "haswell"},
    {TARGET_X86, 3, "skylake"},
    {TARGET_X86, 3, "alderlake"},
    {TARGET_X86, 3, "znver2"},
    {TARGET_X86, 3, "znver3"},
    {TARGET_X86, 4, "skylake-avx512"},
    {TARGET_X86, 4, "icelake-server"},
    {TARGET_X86, 4, "sapphirerapids"},
    {TARGET_X86, 4, "znver4"},
    {TARGET_X86, 4, "znver5"},
    {TARGET_AARCH64, 1, "generic"},
    {TARGET_AARCH64, 1, "cortex-a53"},
    {TARGET_AARCH64, 1, "cortex-a72"},
    {TARGET_AARCH64, 1, "cortex-a76"},
    {TARGET_AARCH64, 1, "neoverse-n1"},
    {TARGET_RISCV, 1, "generic-rv64"},
    {TARGET_RISCV, 1, "sifive-u74"},
    {TARGET_CUDA, 70, "sm_70"},
    {TARGET_CUDA, 75, "sm_75"},
    {TARGET_CUDA, 80, "sm_80"},
    {TARGET_CUDA, 86, "sm_86"},
    {TARGET_CUDA, 89, "sm_89"},
    {TARGET_CUDA, 90, "sm_90"},
    {TARGET_SPIRV, 1, "generic"},
    {TARGET_C, 1, "c99"},
};

static const char *const architectures[] = {[TARGET_X86] = "x86_64",    [TARGET_AARCH64] = "aarch64",
                                            [TARGET_RISCV] = "riscv64", [TARGET_CUDA] = "cuda",
                                            [TARGET_SPIRV] = "spirv",   [TARGET_C] = "c"};

/* The kinds of Linux that share GNU's 64-bit ABI. Android's name may end in its API level. */
static const char *const environments[] = {"gnu", "musl", "android", "ohos"};

/* Android and OpenHarmony keep their shadow call stack in x18, and a program on any Linux may. */
#define AARCH64_FEATURES "+reserve-x18"

static const char *const usual_features[] = {[TARGET_X86] = "",
                                             [TARGET_AARCH64] = AARCH64_FEATURES,
                                             [TARGET_RISCV] = "+m,+a,+f,+d,+c",
                                             [TARGET_CUDA] = "+ptx78",
                                             [TARGET_SPIRV] = "",
                                             [TARGET_C] = ""};

static target host;
static int host_level;

static target describe(target_family family, int level, const char *cpu) {
    bool is_x86 = family == TARGET_X86;
    target made = {.family = family,
                   .features = usual_features[family],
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
        made.has_half_convert = is_cuda;
        made.calls_only_libm = true;
    }
    if (family == TARGET_C)
        (void)snprintf(made.triple, sizeof made.triple, "%s", architectures[family]);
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
    if (family == TARGET_AARCH64) {
        static char features[2048];
        (void)snprintf(features, sizeof features, AARCH64_FEATURES "%s%s", *host.features ? "," : "", host.features);
        LLVMDisposeMessage((char *)host.features);
        host.features = features;
    }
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

static bool is_known_environment(const char *environment) {
    for (size_t i = 0; i < COUNT_OF(environments); i++) {
        if (strncmp(environment, environments[i], strlen(environments[i])) != 0)
            continue;
        const char *rest = environment + strlen(environments[i]);
        return !rest[strcmp(environments[i], "android") == 0 ? strspn(rest, "0123456789") : 0];
    }
    return false;
}

/* Reads what follows a CPU's architecture: nothing, or "[-vendor]-linux[-environment]". NULL if it is not that. */
static const char *find_environment(const char *system) {
    if (!*system)
        return "gnu";
    const char *from_linux = strstr(system, "-linux");
    if (!from_linux || (from_linux != system && from_linux != strchr(system + 1, '-')))
        return NULL;
    const char *rest = from_linux + strlen("-linux");
    if (!*rest)
        return "gnu";
    return *rest == '-' && is_known_environment(rest + 1) ? rest + 1 : NULL;
}

static serrate_status parse_system(target_family family, const char *name, target *out, serrate_error *err) {
    enum { LONGEST_ENVIRONMENT = 16 };
    const char *cpu = strchr(name, ':');
    TRY(parse_cpu(family, cpu ? cpu + 1 : NULL, out, err));
    const char *after = name + strlen(architectures[family]);
    char system[sizeof out->triple];
    bool fits = snprintf(system, sizeof system, "%.*s", (int)strcspn(after, ":"), after) < (int)sizeof system;
    bool has_system = !target_is_gpu(out) && family != TARGET_C;
    if (!has_system && !*system)
        return SERRATE_OK;
    if (family == TARGET_AARCH64 && (strcmp(system, "-none-elf") == 0 || strcmp(system, "-unknown-none-elf") == 0)) {
        (void)snprintf(out->triple, sizeof out->triple, "aarch64-unknown-none-elf");
        out->is_bare_metal = true;
        return SERRATE_OK;
    }
    const char *environment = fits && has_system ? find_environment(system) : NULL;
    if (!environment || strlen(environment) > LONGEST_ENVIRONMENT)
        return error_set(
            err, SERRATE_UNSUPPORTED,
            "unknown target '%s': a CPU's code is only for 64-bit Linux, so its triple ends in -linux-gnu, "
            "-linux-musl, -linux-android or -linux-ohos; for any other system, use aarch64-none-elf or c",
            name);
    (void)snprintf(out->triple, sizeof out->triple, "%s-unknown-linux-%s", architectures[family], environment);
    return SERRATE_OK;
}

serrate_status target_parse(const char *name, target *out, serrate_error *err) {
    name = name ? name : getenv("SERRATE_TARGET");
    if (!name || !*name || strcmp(name, "host") == 0) {
        *out = *host_target();
        return SERRATE_OK;
    }
    size_t architecture_length = strcspn(name, "-:");
    for (size_t family = 0; family < COUNT_OF(architectures); family++)
        if (strlen(architectures[family]) == architecture_length &&
            strncmp(name, architectures[family], architecture_length) == 0)
            return parse_system((target_family)family, name, out, err);
    return error_set(err, SERRATE_UNSUPPORTED,
                     "unknown target '%s': use host, c or spirv, or x86_64-linux-gnu, aarch64-linux-gnu, "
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
        memcpy(made.triple, machine->triple, sizeof made.triple);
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
            return machine->family == host.family && !machine->is_bare_metal && known_cpus[i].level <= host_level &&
                   (strstr(machine->cpu, "x86-64") || strcmp(machine->cpu, "generic") == 0);
    return false;
}
