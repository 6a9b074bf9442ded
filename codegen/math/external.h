/* Calls to the C library. `name` is the C library's for float64. */
#ifndef SERRATE_CODEGEN_MATH_EXTERNAL_H
#define SERRATE_CODEGEN_MATH_EXTERNAL_H

#include "codegen/math/arithmetic.h"

/* One call for each lane. */
LLVMValueRef math_call_libm(const math_builder *m, const char *name, const LLVMValueRef *operands, int count);

/* `usual`, but for a call in each lane where `is_rare` holds. */
LLVMValueRef math_call_libm_where(const math_builder *m, LLVMValueRef is_rare, const char *name,
                                  const LLVMValueRef *operands, int count, LLVMValueRef usual);

#endif
