/* Keeping Serrate's arithmetic apart from the host program's floating-point modes and flags.
 *
 * Vector code computes on lanes that hold no item, and the math functions rely on rounding to nearest. So between
 * float_modes_enter() and float_modes_leave() nothing traps and rounding is to nearest. Afterwards the thread has the
 * modes and the flags that it had before. */
#ifndef SERRATE_RUNTIME_CORE_FLOAT_MODES_H
#define SERRATE_RUNTIME_CORE_FLOAT_MODES_H

#include <fenv.h>
#include <stdbool.h>

/* A host flushes subnormals to zero for speed, so kernels follow it. The compiler never does, as its work is kept. */
typedef enum float_subnormals { FLOAT_EXACT_SUBNORMALS, FLOAT_HOSTS_SUBNORMALS } float_subnormals;

typedef struct float_modes {
    bool is_whole; /* whether `whole` is saved, or only `sse` */
    unsigned sse;
    fenv_t whole;
} float_modes;

static inline void float_modes_enter(float_modes *hosts, float_subnormals subnormals) {
#if defined __x86_64__ && defined __GNUC__
    /* An fenv_t takes in the x87 unit, which costs as much as a tiny call. A host that has set no mode is spared it. */
    enum { FLAGS = 0x3F, FLUSHING = 0x8040, DEFAULT_MODES = 0x1F80 }; /* MXCSR's */
    hosts->sse = __builtin_ia32_stmxcsr();
    unsigned ignored = subnormals == FLOAT_HOSTS_SUBNORMALS ? FLAGS | FLUSHING : FLAGS;
    hosts->is_whole = (hosts->sse & ~ignored) != DEFAULT_MODES;
    if (!hosts->is_whole)
        return;
#else
    hosts->is_whole = true;
#endif
    (void)feholdexcept(&hosts->whole);
    (void)(subnormals == FLOAT_HOSTS_SUBNORMALS ? fesetround(FE_TONEAREST) : fesetenv(FE_DFL_ENV));
}

static inline void float_modes_leave(const float_modes *hosts) {
    if (hosts->is_whole)
        (void)fesetenv(&hosts->whole);
#if defined __x86_64__ && defined __GNUC__
    else if (__builtin_ia32_stmxcsr() != hosts->sse)
        __builtin_ia32_ldmxcsr(hosts->sse);
#endif
}

#endif
