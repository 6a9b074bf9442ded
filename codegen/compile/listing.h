/* Generated code in an arena, for those who do not see LLVM. Everything runs under arena_try(). */
#ifndef SERRATE_CODEGEN_COMPILE_LISTING_H
#define SERRATE_CODEGEN_COMPILE_LISTING_H

#include "codegen/llvm/target.h"
#include "ir/plan/pipeline.h"

/* Appends the assembly, or else the LLVM IR. */
void listing_print(const ir_program *program, const target *machine, bool as_assembly, text *out);

typedef struct listing {
    const char *bytes;
    size_t size_bytes;
} listing;

/* An object file or a file of C, and the name that it gives one stage's function over rows or over chunks. */
listing listing_object(arena *arena, const ir_program *program, const target *machine, const char *prefix);
const char *listing_symbol(arena *arena, const char *prefix, int stage, bool is_chunked);

#endif
