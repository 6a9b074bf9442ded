/* Types, constants and the scalar ops, for every target. bool is i1, and the 16-bit floats are their bits. */
#ifndef SERRATE_CODEGEN_SCALAR_OPS_H
#define SERRATE_CODEGEN_SCALAR_OPS_H

#include "codegen/llvm/builder.h"
#include "ir/graph/op.h"

/* --- ops.c --- */

LLVMTypeRef emit_type(code_builder *code, serrate_dtype dtype, unsigned lanes);
LLVMValueRef emit_const(code_builder *code, serrate_dtype dtype, element bits, unsigned lanes);

/* The operands have one width; `dtype` is that of the last. */
LLVMValueRef emit_op(code_builder *code, ir_op op, serrate_dtype dtype, serrate_dtype result_dtype,
                     const LLVMValueRef *operands);
LLVMValueRef emit_binary(code_builder *code, ir_op op, serrate_dtype dtype, LLVMValueRef a, LLVMValueRef b);

/* --- unrank.c --- */

/* Sets all `count` int32 digits of an int64 rank. */
void emit_unrank_digits(code_builder *code, LLVMValueRef rank, int count, LLVMValueRef *digits);

/* IR_OP_UNRANK, given its digit. `last` may be a scalar beside a vector. */
LLVMValueRef emit_unranked_item(code_builder *code, LLVMValueRef last, LLVMValueRef digit);

LLVMValueRef emit_unrank(code_builder *code, const LLVMValueRef *operands);

/* --- convert.c --- */

LLVMValueRef emit_convert(code_builder *code, LLVMValueRef value, serrate_dtype from, serrate_dtype to);

#endif
