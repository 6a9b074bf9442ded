/* Which of a library's targets this CPU, or a device, can run. */
#include "runtime/aot/library.h"

#include <string.h>

#if RUNTIME_IS_FREESTANDING
/* It has one target, and no system to ask about the CPU. */
serrate_status library_choose_target(const library_kernel *kernel, const device *device, int *target,
                                     serrate_error *err) {
    (void)kernel, (void)device, (void)err;
    *target = 0;
    return SERRATE_OK;
}
#else
#ifdef __x86_64__
#include <cpuid.h>

typedef struct cpu_features {
    unsigned basic, structured, extended; /* ECX of leaf 1, EBX of leaf 7, ECX of leaf 0x80000001 */
    unsigned saved_state;                 /* XCR0: the registers that the system saves */
} cpu_features;

/* What each level from the second adds, by the x86-64 psABI. Older compilers have no built-in for levels. */
static const cpu_features levels[] = {
    {bit_SSE3 | bit_SSSE3 | bit_CMPXCHG16B | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT, 0, bit_LAHF_LM, 0},
    {bit_FMA | bit_MOVBE | bit_AVX | bit_F16C, bit_BMI | bit_AVX2 | bit_BMI2, bit_LZCNT, 0x06},
    {0, bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL, 0, 0xE0},
};

static int detect_level(void) {
    cpu_features has = {0};
    unsigned unused[3];
    __get_cpuid(1, &unused[0], &unused[1], &has.basic, &unused[2]);
    __get_cpuid_count(7, 0, &unused[0], &has.structured, &unused[1], &unused[2]);
    __get_cpuid(0x80000001, &unused[0], &unused[1], &has.extended, &unused[2]);
    if (has.basic & bit_OSXSAVE)
        __asm__ volatile("xgetbv" : "=a"(has.saved_state), "=d"(unused[0]) : "c"(0));
    int level = 1;
    for (const cpu_features *needs = levels; level < 4; needs++, level++)
        if ((needs->basic & ~has.basic) | (needs->structured & ~has.structured) | (needs->extended & ~has.extended) |
            (needs->saved_state & ~has.saved_state))
            break;
    return level;
}
#else
static int detect_level(void) {
    return 1;
}
#endif

static int found_level;

/* Before the program's own constructors, which may call kernels. */
__attribute__((constructor(101))) static void find_level(void) {
    found_level = detect_level();
}

static int cpu_level(void) {
    return found_level ? found_level : detect_level();
}

static serrate_status check_family(const library_kernel *kernel, const device *device, serrate_error *err) {
    const char *family = kernel->device_family;
    if (family && device ? strncmp(device->target, family, strlen(family)) == 0 : !family && !device)
        return SERRATE_OK;
    return error_set(err, SERRATE_UNSUPPORTED,
                     "%s was built for %s, but its arguments are on %s; move them with serrate_tensor_to(), or build "
                     "it with --target %.*s",
                     kernel->name, family ? family : "the CPU", device ? device->label : "the CPU",
                     (int)strcspn(device ? device->target : "host", ":"), device ? device->target : "host");
}

serrate_status library_choose_target(const library_kernel *kernel, const device *device, int *target,
                                     serrate_error *err) {
    TRY(check_family(kernel, device, err));
    int level = device ? device_level(device) : cpu_level();
    for (*target = kernel->target_count - 1; *target >= 0; --*target)
        if (kernel->levels[*target] <= level)
            return SERRATE_OK;
    if (device)
        return error_set(err, SERRATE_UNSUPPORTED,
                         "%s was built for sm_%d and later, but %s (%s) is sm_%d; add an older GPU to its --target",
                         kernel->name, kernel->levels[0], device->label, device->name, level);
    return error_set(err, SERRATE_UNSUPPORTED,
                     "%s was built for x86-64-v%d, which this CPU lacks; build it with --target x86_64-linux-gnu",
                     kernel->name, kernel->levels[0]);
}
#endif
