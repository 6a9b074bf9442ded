/* The machine that code is generated for. */
#ifndef SERRATE_CODEGEN_TARGET_H
#define SERRATE_CODEGEN_TARGET_H

#include <serrate/runtime.h>

typedef enum target_family { TARGET_X86, TARGET_AARCH64 } target_family;

typedef struct target {
    target_family family;
    char triple[64], cpu[64];
    const char *features; /* static */
    int vector_bytes;
    bool has_fma;
    bool has_rounding;     /* floor and its kin are instructions */
    bool has_half_convert; /* between float16 and float32 */
    bool has_avx512;       /* F, BW, DQ and VL */
} target;

/* Reads "host", or a triple with an optional ":cpu". NULL means SERRATE_TARGET if that is set, and else the host. */
serrate_status target_parse(const char *name, target *out, serrate_error *err);

/* Whether code for `machine` can run in this process. */
bool target_runs_here(const target *machine);

#endif
