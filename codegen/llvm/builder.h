/* Conveniences over LLVM's builder that work alike on scalars and on vectors of any width. */
#ifndef SERRATE_CODEGEN_LLVM_BUILDER_H
#define SERRATE_CODEGEN_LLVM_BUILDER_H

#include "codegen/llvm/target.h"

#include <llvm-c/Core.h>

enum { CODE_MAX_LANES = 256 };

/* Which loops of a CPU's function ask whether to stop: see codegen/cpu/pauses.c. */
typedef enum code_pauses { PAUSES_NOWHERE, PAUSES_IN_NESTS, PAUSES_IN_ALL_LOOPS } code_pauses;

typedef struct code_builder {
    const target *target;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    code_pauses pauses;
} code_builder;

/* Zero for a scalar. */
unsigned code_lanes(LLVMValueRef value);

/* `scalar` itself if `lanes` is zero. */
LLVMTypeRef code_vector_type(LLVMTypeRef scalar, unsigned lanes);
LLVMTypeRef code_scalar_type(LLVMTypeRef type);
LLVMTypeRef code_int_type(code_builder *code, unsigned bits, unsigned lanes);

/* The same constant in every lane of `type`. */
LLVMValueRef code_int(LLVMTypeRef type, int64_t value);
LLVMValueRef code_real(LLVMTypeRef type, double value);

/* A vector, or any value if `lanes` is zero, is returned as it is. */
LLVMValueRef code_splat(code_builder *code, LLVMValueRef value, unsigned lanes);

/* `count` lanes from lane `first` on; those past the end are zero. */
LLVMValueRef code_slice(code_builder *code, LLVMValueRef vector, unsigned first, unsigned count);

/* Both round a float toward zero. The integer, which has `bits` bits, must be able to hold it. */
LLVMValueRef code_truncate(code_builder *code, LLVMValueRef x);
LLVMValueRef code_to_integer(code_builder *code, LLVMValueRef x, unsigned bits);

/* Whether any lane of a condition holds. */
LLVMValueRef code_any(code_builder *code, LLVMValueRef condition);

LLVMValueRef code_intrinsic(code_builder *code, const char *name, const LLVMTypeRef *overloads, unsigned overload_count,
                            const LLVMValueRef *operands, unsigned operand_count);

/* An intrinsic that is overloaded on the type of its first operand. */
LLVMValueRef code_call(code_builder *code, const char *name, const LLVMValueRef *operands, unsigned operand_count);

void code_add_attribute(code_builder *code, LLVMValueRef function, const char *name);

/* Calls a function from outside the module, which is declared with `attributes`; a NULL ends those. */
LLVMValueRef code_call_external(code_builder *code, const char *name, LLVMTypeRef result, const LLVMValueRef *operands,
                                unsigned operand_count, const char *const *attributes);

/* A new, empty basic block at the end of the current function. */
LLVMBasicBlockRef code_basic_block(code_builder *code, const char *name);

/* A branch that is laid out for `condition` being false. */
void code_branch_rarely(code_builder *code, LLVMValueRef condition, LLVMBasicBlockRef rare, LLVMBasicBlockRef usual);

/* A variable in the function's first basic block, which LLVM turns into registers. */
LLVMValueRef code_variable(code_builder *code, LLVMTypeRef type);

/* The same, set to `initial` here. */
LLVMValueRef code_variable_from(code_builder *code, LLVMValueRef initial);

LLVMValueRef code_read(code_builder *code, LLVMValueRef variable);
void code_write(code_builder *code, LLVMValueRef variable, LLVMValueRef value);

/* Goes on in `next`, falling into it unless the present basic block has already branched. */
void code_continue_in(code_builder *code, LLVMBasicBlockRef next);

/* Goes on in a basic block that runs if `condition` holds. Returns the one after it, for code_continue_in(). */
LLVMBasicBlockRef code_if(code_builder *code, LLVMValueRef condition);
LLVMBasicBlockRef code_if_rarely(code_builder *code, LLVMValueRef condition);

/* A loop whose int64 `index` starts at zero. Its body runs at least once. */
typedef struct code_loop {
    LLVMValueRef index, counter;
    LLVMBasicBlockRef top;
} code_loop;

code_loop code_loop_begin(code_builder *code);
void code_loop_end(code_builder *code, code_loop loop, int64_t step, LLVMValueRef limit);

#endif
