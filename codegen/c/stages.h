/* The emitter for C: loop programs that no rewrite has tagged, as functions of C99. It runs under arena_try(). */
#ifndef SERRATE_CODEGEN_C_STAGES_H
#define SERRATE_CODEGEN_C_STAGES_H

#include "ir/loops/loops.h"

/* Appends the definition of a stage_function. It needs runtime/plan/stage.h and portable.h before it. */
void c_write_stage(const loop_program *program, const char *name, text *out);

#endif
