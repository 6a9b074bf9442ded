/* Generated code as text. */
#ifndef SERRATE_CODEGEN_LISTING_H
#define SERRATE_CODEGEN_LISTING_H

#include "codegen/target.h"
#include "ir/pipeline.h"

/* Appends the assembly, or else the LLVM IR. Runs under arena_try(). */
void listing_print(const ir_program *program, const target *machine, bool as_assembly, text *out);

#endif
