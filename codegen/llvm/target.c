/* Naming and describing targets. */
#include "codegen/llvm/target.h"

#include "codegen/llvm/cpus.h"
#include "runtime/core/util.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const architectures[] = {[TARGET_X86] = "x86_64",        [TARGET_AARCH64] = "aarch64",
                                            [TARGET_RISCV] = "riscv64",     [TARGET_CUDA] = "cuda",
                                            [TARGET_SPIRV] = "spirv",       [TARGET_C] = "c",
                                            [TARGET_PLUGIN_C] = "plugin-c", [TARGET_PLUGIN_LLVM] = "plugin-llvm"};

/* The kinds of Linux that share GNU's 64-bit ABI. Android's name may end in its API level. */
static const char *const environments[] = {"gnu", "musl", "android", "ohos"};

/* Android and OpenHarmony keep their shadow call stack in x18, and a program on any Linux may. */
#define AARCH64_FEATURES "+reserve-x18"

static const char *const usual_features[] = {[TARGET_X86] = "",
                                             [TARGET_AARCH64] = AARCH64_FEATURES,
                                             [TARGET_RISCV] = "+m,+a,+f,+d,+c",
                                             [TARGET_CUDA] = "+ptx78",
                                             [TARGET_SPIRV] = "",
                                             [TARGET_C] = "",
                                             [TARGET_PLUGIN_C] = "",
                                             [TARGET_PLUGIN_LLVM] = ""};

static target host;

static target describe(target_family family, int level, const char *cpu) {
    bool is_x86 = family == TARGET_X86;
    bool has_offers = family == TARGET_AARCH64 || family == TARGET_RISCV;
    target made = {.family = family,
                   .features = usual_features[family],
                   .offers = has_offers ? cpu_level_offers(level) : 0,
                   .vector_bytes = !is_x86 || level < 3 ? 16 : 32 * (level - 2),
                   .has_fma = !is_x86 || level >= 3,
                   .has_rounding = !is_x86 || level >= 2,
                   .has_half_convert = family == TARGET_AARCH64 || (is_x86 && level >= 3),
                   .has_avx512 = is_x86 && level >= 4,
                   .level = level};
    if (made.offers & CPU_SCALABLE)
        made.vector_bytes = cpu_level_vector_bytes(level);
    (void)snprintf(made.triple, sizeof made.triple, "%s-unknown-linux-gnu", architectures[family]);
    if (target_is_gpu(&made)) {
        bool is_cuda = family == TARGET_CUDA;
        /* PTX 7.8 is the first with sm_90, and needs the driver of CUDA 11.8. OpenCL 2.2 takes SPIR-V up to 1.2. */
        (void)snprintf(made.triple, sizeof made.triple, "%s",
                       is_cuda ? "nvptx64-nvidia-cuda" : "spirv64v1.2-unknown-unknown");
        made.has_half_convert = is_cuda;
    }
    if (target_is_c(&made) || family == TARGET_PLUGIN_LLVM)
        (void)snprintf(made.triple, sizeof made.triple, "%s", architectures[family]);
    (void)snprintf(made.cpu, sizeof made.cpu, "%s", cpu);
    (void)snprintf(made.name, sizeof made.name, "%s", cpu);
    return made;
}

/* Code that keeps to the CPU's level, which is all that a library checks when it loads, and is only tuned for it. */
static target describe_level(target_family family, const named_cpu *cpu) {
    static const char *const x86_levels[] = {"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"};
    if (family != TARGET_X86 && family != TARGET_AARCH64 && family != TARGET_RISCV)
        return describe(family, cpu->level, cpu->name);
    const char *generic = family == TARGET_RISCV ? "generic-rv64" : "generic";
    target made = describe(family, cpu->level, family == TARGET_X86 ? x86_levels[cpu->level - 1] : generic);
    if (strcmp(made.cpu, cpu->name) != 0)
        (void)snprintf(made.tuning, sizeof made.tuning, "%s", cpu->name);
    if (family != TARGET_X86)
        (void)snprintf(made.name, sizeof made.name, "%s", cpu->is_changed ? generic : cpu->name);
    if (cpu->is_changed)
        cpus_append_features(family, cpu->level, "", made.name, sizeof made.name);
    if (cpu->is_changed && made.vector_bytes > 16)
        (void)snprintf(made.name + strlen(made.name), sizeof made.name - strlen(made.name),
                       family == TARGET_RISCV ? "+zvl%db" : "+sve%d", 8 * made.vector_bytes);
    return made;
}

static void find_host(void) {
#ifdef __x86_64__
    target_family family = TARGET_X86;
    int host_level = cpu_level();
#else
    target_family family = TARGET_AARCH64;
    /* SVE's length is the process's own, and the disk cache does not know it. */
    int host_level = cpu_level_of(cpu_level_offers(cpu_level()) & (CPU_FP16 | CPU_DOT), 0);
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
    named_cpu named;
    TRY(cpus_parse(family, cpu, &named, err));
    *out = describe_level(family, &named);
    return SERRATE_OK;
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

/* `after` is what follows the architecture in `name`. */
static serrate_status parse_system(target_family family, const char *name, const char *after, target *out,
                                   serrate_error *err) {
    enum { LONGEST_ENVIRONMENT = 16 };
    const char *cpu = strpbrk(name, ":+");
    TRY(parse_cpu(family, cpu ? cpu + (*cpu == ':') : NULL, out, err));
    char system[sizeof out->triple];
    bool fits = snprintf(system, sizeof system, "%.*s", (int)strcspn(after, ":+"), after) < (int)sizeof system;
    bool has_system = !target_is_device(out) && family != TARGET_C;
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

static bool starts_with_word(const char *name, const char *word) {
    return strncmp(name, word, strlen(word)) == 0 && strchr("-:+", name[strlen(word)]);
}

serrate_status target_parse(const char *name, target *out, serrate_error *err) {
    name = name ? name : getenv("SERRATE_TARGET");
    if (!name || !*name || strcmp(name, "host") == 0) {
        *out = *host_target();
        return SERRATE_OK;
    }
    for (size_t family = 0; family < COUNT_OF(architectures); family++)
        if (starts_with_word(name, architectures[family]))
            return parse_system((target_family)family, name, name + strlen(architectures[family]), out, err);
    if (starts_with_word(name, "arm64"))
        return parse_system(TARGET_AARCH64, name, name + strlen("arm64"), out, err);
    return error_set(
        err, SERRATE_UNSUPPORTED,
        "unknown target '%s': use host, c, spirv, plugin-c or plugin-llvm, or x86_64-linux-gnu, aarch64-linux-gnu, "
        "riscv64-linux-gnu or cuda with an optional :CPU",
        name);
}

serrate_status target_for_device(const device *device, target *out, serrate_error *err) {
    static const char cuda[] = "cuda:sm_";
    if (!device || strncmp(device->target, cuda, strlen(cuda)) != 0)
        return target_parse(device ? device->target : NULL, out, err);
    /* The driver compiles PTX for any later GPU too. */
    char best[16];
    (void)snprintf(best, sizeof best, "sm_%d", cpus_best_for_cuda(device_level(device)));
    return parse_cpu(TARGET_CUDA, best, out, err);
}

const char *target_family_name(target_family family) {
    return architectures[family];
}

static bool is_host(const target *machine) {
    return machine->features == host_target()->features;
}

target target_ahead_of_time(const target *machine) {
    if (!is_host(machine))
        return *machine;
    named_cpu cpu = {.level = machine->family == TARGET_X86 ? cpu_level() : cpus_usable_level(cpu_level())};
    (void)snprintf(cpu.name, sizeof cpu.name, "%.31s", machine->cpu);
    return describe_level(machine->family, &cpu);
}

/* The caches tell code apart by `cpu` and `features` alone. */
bool target_runs_here(const target *machine) {
    return is_host(machine) || (machine->family == host.family && !machine->is_bare_metal && !machine->offers &&
                                !*machine->tuning && machine->level <= host.level);
}
