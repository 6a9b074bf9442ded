/* From a lowered program to object code, or to text that shows it. */
#ifndef SERRATE_CODEGEN_COMPILE_COMPILE_H
#define SERRATE_CODEGEN_COMPILE_COMPILE_H

#include "codegen/llvm/target.h"
#include "ir/plan/pipeline.h"

#include <llvm-c/Error.h>
#include <llvm-c/Types.h>

/* For CUDA the object is PTX, as the assembly is. */
typedef enum compile_form { COMPILE_OBJECT, COMPILE_ASSEMBLY, COMPILE_LLVM, COMPILE_BITCODE } compile_form;

enum { COMPILE_NAME_BYTES = 96 };

/* The symbol of a stage's function over rows, or over chunks. */
void compile_symbol_name(const char *prefix, int stage, bool is_chunked, char name[COMPILE_NAME_BYTES]);

/* `*out` is yours to pass to LLVMDisposeMemoryBuffer(). Threads may compile at once.
 * An object is for an ahead-of-time library, and the other forms show what the JIT runs. */
serrate_status compile_program(const ir_program *program, const target *machine, const char *prefix, compile_form form,
                               LLVMMemoryBufferRef *out, serrate_error *err);

typedef struct compiled_objects {
    int count;
    LLVMMemoryBufferRef *items;
} compiled_objects;

/* Whether a stage's function over chunks may be *deferred*: left as bitcode until a call has a huge row. That is a
 * third of LLVM's work or more, and most kernels never meet one. A stage without rows is itself one row. */
static inline bool compile_may_defer(const ir_stage *stage) {
    return stage->forms[FORM_CHUNKS] && stage->forms[FORM_CHUNKS]->rows;
}

/* The code for the JIT, as objects that link together. They are compiled on several threads. If it `defers`, they come
 * after the bitcode of each stage that may be deferred, other than repeats, which their original's serves.
 * Pass `out` to compile_free_objects(), even after a failure. */
serrate_status compile_objects(const ir_program *program, const target *machine, const char *prefix, bool defers,
                               compiled_objects *out, serrate_error *err);
void compile_free_objects(compiled_objects *objects);

/* The object for a stage's bitcode, to pass to LLVMDisposeMemoryBuffer(). */
serrate_status compile_deferred(const target *machine, const char *bitcode, size_t size_bytes, LLVMMemoryBufferRef *out,
                                serrate_error *err);

/* Takes over an LLVM error, which may be NULL for success. */
serrate_status compile_status(LLVMErrorRef error, serrate_error *err);

#endif
