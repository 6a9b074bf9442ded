/* What a CPU's code needs to be a good part of a hardened program. */
#ifndef SERRATE_CODEGEN_LLVM_CONVENTIONS_H
#define SERRATE_CODEGEN_LLVM_CONVENTIONS_H

#include "codegen/llvm/builder.h"

/* Gives every function of the module a landing pad, and the module the note that says so. A linker turns a protection
 * off for a whole program if one object lacks its note. On a CPU without the feature, the instructions do nothing. */
void conventions_protect_branches(code_builder *code);

/* Lets debuggers, profilers and backtrace() walk through every function of the module, from any instruction. */
void conventions_add_unwind_tables(code_builder *code);

/* Lets LLVM put a vector of the target's length in one scalable register. The code runs on longer ones too. */
void conventions_state_vector_length(code_builder *code);

#endif
