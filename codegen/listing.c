/* Generated code as text. */
#include "codegen/listing.h"

#include "codegen/compile.h"

#include <llvm-c/Core.h>

typedef struct listing {
    LLVMMemoryBufferRef buffer;
    text *out;
} listing;

static void append_listing(void *context) {
    const listing *made = context;
    text_append(made->out, "%.*s", (int)LLVMGetBufferSize(made->buffer), LLVMGetBufferStart(made->buffer));
}

void listing_print(const ir_program *program, const target *machine, bool as_assembly, text *out) {
    listing made = {.out = out};
    serrate_error error;
    serrate_status status = compile_program(program, machine, "serrate", as_assembly ? COMPILE_ASSEMBLY : COMPILE_LLVM,
                                            &made.buffer, &error);
    if (status == SERRATE_OK) {
        status = arena_try(out->arena, append_listing, &made, &error);
        LLVMDisposeMemoryBuffer(made.buffer);
    }
    if (status != SERRATE_OK)
        arena_raise(out->arena, &error);
}
