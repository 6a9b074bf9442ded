/* The math functions, each written once for both formats and every target. */
#ifndef SERRATE_CODEGEN_MATH_FUNCTIONS_H
#define SERRATE_CODEGEN_MATH_FUNCTIONS_H

#include "codegen/math/arithmetic.h"

/* exponential.c */
LLVMValueRef math_exp(const math_builder *m, LLVMValueRef x);
LLVMValueRef math_exp2(const math_builder *m, LLVMValueRef x);
LLVMValueRef math_expm1(const math_builder *m, LLVMValueRef x);
LLVMValueRef math_sinh(const math_builder *m, LLVMValueRef x);
LLVMValueRef math_cosh(const math_builder *m, LLVMValueRef x);
LLVMValueRef math_tanh(const math_builder *m, LLVMValueRef x);
LLVMValueRef math_erf(const math_builder *m, LLVMValueRef x);
LLVMValueRef math_erfc(const math_builder *m, LLVMValueRef x);
/* 2^x in float32, for a float64 x. `m` is the builder for float32. */
LLVMValueRef math_narrow_exp2(const math_builder *m, LLVMValueRef x);
/* e^x, for an x below 1,000 in magnitude. It is exact where the format can hold it, if x is close enough. */
LLVMValueRef math_exp_of_pair(const math_builder *m, math_pair x);

/* logarithm.c */
LLVMValueRef math_log(const math_builder *m, LLVMValueRef x);
LLVMValueRef math_log2(const math_builder *m, LLVMValueRef x);
LLVMValueRef math_log10(const math_builder *m, LLVMValueRef x);
LLVMValueRef math_log1p(const math_builder *m, LLVMValueRef x);
LLVMValueRef math_asinh(const math_builder *m, LLVMValueRef x);
LLVMValueRef math_acosh(const math_builder *m, LLVMValueRef x);
LLVMValueRef math_atanh(const math_builder *m, LLVMValueRef x);
/* log2 x in float64, to 36 bits, for a float32 x. */
LLVMValueRef math_wide_log2(const math_builder *m, LLVMValueRef x);
/* ln x, to 63 bits, for a float64 x. Where that is not finite, only `rough` is right. */
math_pair math_long_log(const math_builder *m, LLVMValueRef x, LLVMValueRef *rough);

/* trigonometric.c */
LLVMValueRef math_sin(const math_builder *m, LLVMValueRef x);
LLVMValueRef math_cos(const math_builder *m, LLVMValueRef x);
LLVMValueRef math_tan(const math_builder *m, LLVMValueRef x);
LLVMValueRef math_asin(const math_builder *m, LLVMValueRef x);
LLVMValueRef math_acos(const math_builder *m, LLVMValueRef x);
LLVMValueRef math_atan(const math_builder *m, LLVMValueRef x);
LLVMValueRef math_atan2(const math_builder *m, LLVMValueRef y, LLVMValueRef x);

/* algebraic.c */
LLVMValueRef math_hypot(const math_builder *m, LLVMValueRef x, LLVMValueRef y);
LLVMValueRef math_fmod(const math_builder *m, LLVMValueRef x, LLVMValueRef y);
LLVMValueRef math_pow(const math_builder *m, LLVMValueRef x, LLVMValueRef y);

#endif
