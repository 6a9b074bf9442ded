/* From a lowered program to object code, or to text that shows it. */
#ifndef SERRATE_CODEGEN_COMPILE_COMPILE_H
#define SERRATE_CODEGEN_COMPILE_COMPILE_H

#include "codegen/llvm/target.h"
#include "ir/plan/pipeline.h"

#include <llvm-c/Error.h>
#include <llvm-c/Types.h>

/* For CUDA the object is PTX, as the assembly is. */
typedef enum compile_form { COMPILE_OBJECT, COMPILE_ASSEMBLY, COMPILE_LLVM } compile_form;

enum { COMPILE_NAME_BYTES = 96 };

/* The symbol of a stage's function over rows, or over chunks. */
void compile_symbol_name(const char *prefix, int stage, bool is_chunked, char name[COMPILE_NAME_BYTES]);

/* `*out` is yours to pass to LLVMDisposeMemoryBuffer(). Threads may compile at once. */
serrate_status compile_program(const ir_program *program, const target *machine, const char *prefix, compile_form form,
                               LLVMMemoryBufferRef *out, serrate_error *err);

/* The same as one object or, on two threads, as two that link together. Dispose of those that are not NULL, even after
 * a failure. */
serrate_status compile_objects(const ir_program *program, const target *machine, const char *prefix,
                               LLVMMemoryBufferRef objects[2], serrate_error *err);

/* Takes over an LLVM error, which may be NULL for success. */
serrate_status compile_status(LLVMErrorRef error, serrate_error *err);

#endif
