/* The C library's functions of ops.def, as inline code or as calls. */
#ifndef SERRATE_CODEGEN_MATH_MATH_H
#define SERRATE_CODEGEN_MATH_MATH_H

#include "codegen/llvm/builder.h"
#include "ir/graph/op.h"

/* `op` has a `max_ulp` above zero, or is IR_OP_REM. The operands share a type: float or double, or a vector of either
 * with any number of lanes. A lane's bits depend neither on that number nor on the other lanes. It may add basic
 * blocks, and leaves the builder at the end of the last. */
LLVMValueRef emit_math(code_builder *code, ir_op op, const LLVMValueRef *operands);

#endif
