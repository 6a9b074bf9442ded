/* Asking the CPU, or Linux, what this CPU has. */
#include "runtime/aot/cpu_level.h"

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
#elif defined __aarch64__
#include <sys/auxv.h>
#include <sys/prctl.h>

/* The numbers are those of Linux's asm/hwcap.h and linux/prctl.h, which older systems' copies lack. */
static int detect_level(void) {
    enum { FPHP = 1 << 9, ASIMDHP = 1 << 10, ASIMDDP = 1 << 20, SVE = 1 << 22, SECOND_SVE2 = 1 << 1 };
    enum { SVE_GET_VL = 51, SVE_VL_LEN_MASK = 0xFFFF };
    unsigned long has = getauxval(AT_HWCAP);
    unsigned offers = (has & FPHP && has & ASIMDHP ? CPU_FP16 : 0) | (has & ASIMDDP ? CPU_DOT : 0);
    int length = has & SVE ? prctl(SVE_GET_VL, 0, 0, 0, 0) : -1;
    if (length < 0)
        return cpu_level_of(offers, 0);
    offers |= CPU_SCALABLE | (getauxval(AT_HWCAP2) & SECOND_SVE2 ? CPU_SVE2 : 0);
    return cpu_level_of(offers, length & SVE_VL_LEN_MASK);
}
#elif defined __riscv && defined __LP64__
#include <sys/auxv.h>

static int detect_level(void) {
    if (!(getauxval(AT_HWCAP) >> ('V' - 'A') & 1))
        return 1;
    unsigned long vector_bytes;
    __asm__ volatile("csrr %0, 0xC22" : "=r"(vector_bytes)); /* vlenb, for assemblers that do not know V */
    return cpu_level_of(CPU_SCALABLE, (int)vector_bytes);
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

int cpu_level(void) {
    return found_level ? found_level : detect_level();
}

#ifdef __x86_64__
bool cpu_runs(int level) {
    return level <= cpu_level();
}

serrate_status cpu_refuse(const char *kernel, int level, serrate_error *err) {
    return error_set(err, SERRATE_UNSUPPORTED,
                     "%s was built for x86-64-v%d, which this CPU lacks; build it with --target x86_64-linux-gnu",
                     kernel, level);
}
#else
static unsigned missing_offers(int level) {
    return cpu_level_offers(level) & ~cpu_level_offers(cpu_level());
}

/* Code for scalable vectors runs on longer ones too. */
bool cpu_runs(int level) {
    return !missing_offers(level) && cpu_level_vector_bytes(level) <= cpu_level_vector_bytes(cpu_level());
}

static const char *offer_name(unsigned offers) {
#ifdef __riscv
    (void)offers;
    return "the vector extension V";
#else
    if (offers & (CPU_SCALABLE | CPU_SVE2))
        return offers & CPU_SCALABLE ? "SVE" : "SVE2";
    return offers & CPU_DOT ? "dot products (+dotprod)" : "float16 arithmetic (+fullfp16)";
#endif
}

serrate_status cpu_refuse(const char *kernel, int level, serrate_error *err) {
    if (missing_offers(level))
        error_write(err, SERRATE_UNSUPPORTED, "%s was built for %s, which this CPU lacks", kernel,
                    offer_name(missing_offers(level)));
    else
        error_write(err, SERRATE_UNSUPPORTED, "%s was built for vectors of %d bits or more, but this CPU's have %d",
                    kernel, 8 * cpu_level_vector_bytes(level), 8 * cpu_level_vector_bytes(cpu_level()));
    error_append(err, "; add this CPU to its --target");
    return SERRATE_UNSUPPORTED;
}
#endif
