/* The functions of stages that share their code. */
#ifndef SERRATE_CODEGEN_COMPILE_ENTRIES_H
#define SERRATE_CODEGEN_COMPILE_ENTRIES_H

#include "codegen/llvm/builder.h"
#include "ir/plan/pipeline.h"

/* Defines the function over rows, or over chunks, of stage `number` and of each that repeats it. They gather their
 * slots into a frame of their own, and call `shared` with that. */
void entries_define(code_builder *code, const ir_program *program, const char *prefix, int number, bool is_chunked,
                    LLVMValueRef shared);

#endif
