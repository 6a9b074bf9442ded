/* The steps that functions share: checking dtypes, promoting and widening operands, and rounding the result. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_FORMULA_OPERANDS_H
#define SERRATE_FRONTEND_FUNCTIONS_FORMULA_OPERANDS_H

#include "frontend/functions/formula/expr.h"

/* What a function does with dtypes. */
enum {
    TAKES_BOOL = 1 << DTYPE_BOOLEAN,
    TAKES_INTEGERS = 1 << DTYPE_INTEGRAL,
    TAKES_FLOATS = 1 << DTYPE_FLOATING,
    TAKES_BITS = TAKES_BOOL | TAKES_INTEGERS,
    TAKES_NUMBERS = TAKES_INTEGERS | TAKES_FLOATS,
    TAKES_ALL = TAKES_BOOL | TAKES_NUMBERS,
    MAKES_FLOATS = (1 << 3) | TAKES_FLOATS, /* bools and integers become float32 */
    KEEPS_SCALAR = 1 << 4,                  /* a single second operand is not rounded to 16 bits on the way in */
};

/* A function's leading arguments, broadcast together and in the working dtype. */
typedef struct operands {
    expr a, b, c;
    expr shape;          /* the one of them that has the result's axes */
    serrate_dtype dtype; /* what they promote to */
    bool are_numbers;    /* none is a tensor, so the result is a Python number too */
} operands;

/* Takes the first `count` arguments. `kernel` names the function if the dtype is refused; NULL means "NAME_cpu". */
operands operands_take(const call *call, int count, unsigned rules, const char *kernel);

/* The function's result: `value` in the operands' shape, and in their dtype unless it is a bool. */
serrate_value operands_result(const operands *in, expr value);

/* Argument number `index` as it was given. */
expr operand_at(const call *call, int index);
bool operand_is_number(const call *call, int index);

/* Whether it has just one element. Asking may cost a guard on its first dimension. */
bool operand_is_single(const call *call, int index);

/* A tensor argument, and a number or a tensor with no dimensions, as they were given. */
expr tensor_named(const call *call, const char *name);
expr scalar_named(const call *call, const char *name);

/* A scalar argument in the dtype of `model`. */
expr scalar_like(expr model, const char *name);

/* A scalar cast to `dtype`, with PyTorch's error if it does not fit. */
expr scalar_converted(expr scalar, serrate_dtype dtype);

/* What the library's function `name` gives for these arguments. It sees None for parameters that they lack. */
serrate_value call_as(const call *call, const char *name, const serrate_value *arguments);

/* A new tensor of `dtype`. */
serrate_value tensor_result(expr value, serrate_dtype dtype);

/* Fails as PyTorch's kernels do unless `rules` admit `dtype`. */
void require_dtype(const call *call, serrate_dtype dtype, unsigned rules, const char *kernel);

#endif
