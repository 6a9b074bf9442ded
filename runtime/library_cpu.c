/* Which of a library's targets this CPU can run. Older compilers have no built-in for x86-64's levels. */
#include "runtime/library.h"

#ifdef __x86_64__
#include <cpuid.h>

typedef struct cpu_features {
    unsigned basic, structured, extended; /* ECX of leaf 1, EBX of leaf 7, ECX of leaf 0x80000001 */
    unsigned saved_state;                 /* XCR0: the registers that the system saves */
} cpu_features;

/* What each level from the second adds, by the x86-64 psABI. */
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

int library_cpu_level(void) {
    return found_level ? found_level : detect_level();
}
