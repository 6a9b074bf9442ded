/* Machine code in this process. Programs with the same loops share it, in memory and through the disk cache. */
#ifndef SERRATE_CODEGEN_JIT_JIT_H
#define SERRATE_CODEGEN_JIT_JIT_H

#include "codegen/llvm/target.h"
#include "ir/plan/pipeline.h"

#include <serrate/serrate.h>

typedef struct jit_code jit_code;

/* Sets the functions of the plan's stages. `loops` is the program's printed loops, which identify its code.
 * `*out` is yours to pass to jit_release(). */
serrate_status jit_acquire(const ir_program *program, const char *loops, const target *machine, plan *plan,
                           jit_code **out, serrate_error *err);

/* For a run of the plan: what compiles its deferred functions. Accepts NULL, and may give it. */
struct deferred_code *jit_deferred(jit_code *code);

/* Accepts NULL. */
void jit_release(jit_code *code);

#endif
