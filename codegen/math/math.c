/* Finds the code in codegen/math/ for each of the C library's functions. */
#include "codegen/math/math.h"

#include "codegen/math/functions.h"
#include "runtime/core/util.h"

#include <assert.h>

typedef struct math_function {
    LLVMValueRef (*unary)(const math_builder *m, LLVMValueRef x);
    LLVMValueRef (*binary)(const math_builder *m, LLVMValueRef x, LLVMValueRef y);
} math_function;

static const math_function functions[] = {
    [IR_OP_EXP] = {math_exp},
    [IR_OP_EXP2] = {math_exp2},
    [IR_OP_EXPM1] = {math_expm1},
    [IR_OP_LOG] = {math_log},
    [IR_OP_LOG2] = {math_log2},
    [IR_OP_LOG10] = {math_log10},
    [IR_OP_LOG1P] = {math_log1p},
    [IR_OP_SIN] = {math_sin},
    [IR_OP_COS] = {math_cos},
    [IR_OP_TAN] = {math_tan},
    [IR_OP_ASIN] = {math_asin},
    [IR_OP_ACOS] = {math_acos},
    [IR_OP_ATAN] = {math_atan},
    [IR_OP_SINH] = {math_sinh},
    [IR_OP_COSH] = {math_cosh},
    [IR_OP_TANH] = {math_tanh},
    [IR_OP_ASINH] = {math_asinh},
    [IR_OP_ACOSH] = {math_acosh},
    [IR_OP_ATANH] = {math_atanh},
    [IR_OP_ERF] = {math_erf},
    [IR_OP_ERFC] = {math_erfc},
    [IR_OP_REM] = {.binary = math_fmod},
    [IR_OP_POW] = {.binary = math_pow},
    [IR_OP_ATAN2] = {.binary = math_atan2},
    [IR_OP_HYPOT] = {.binary = math_hypot},
};

LLVMValueRef emit_math(code_builder *code, ir_op op, const LLVMValueRef *operands) {
    assert(op < COUNT_OF(functions));
    const math_function *function = &functions[op];
    assert(function->unary || function->binary);
    math_builder m = math_builder_for(code, operands[0]);
    return function->unary ? function->unary(&m, operands[0]) : function->binary(&m, operands[0], operands[1]);
}
