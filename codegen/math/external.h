/* Calls to SLEEF and to the C library. `name` is the C library's for float64. */
#ifndef SERRATE_CODEGEN_MATH_EXTERNAL_H
#define SERRATE_CODEGEN_MATH_EXTERNAL_H

#include "codegen/math/arithmetic.h"

/* SLEEF's vector function of this `accuracy`, such as "u10", if the SLEEF here has it for the target. Else
 * math_call_libm(). */
LLVMValueRef math_call_external(const math_builder *m, const char *name, const char *accuracy,
                                const LLVMValueRef *operands, int count);

/* One call for each lane. */
LLVMValueRef math_call_libm(const math_builder *m, const char *name, const LLVMValueRef *operands, int count);

/* `usual`, but for a call in each lane where `is_rare` holds. */
LLVMValueRef math_call_libm_where(const math_builder *m, LLVMValueRef is_rare, const char *name,
                                  const LLVMValueRef *operands, int count, LLVMValueRef usual);

#endif
