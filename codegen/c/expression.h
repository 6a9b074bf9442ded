/* Scalar ops as expressions of C99, over the functions of runtime/plan/portable.h. */
#ifndef SERRATE_CODEGEN_C_EXPRESSION_H
#define SERRATE_CODEGEN_C_EXPRESSION_H

#include "ir/graph/op.h"
#include "ir/support/arena.h"

/* It has no side effect, and is defined whatever its operands are. A 16-bit float is a uint16_t. */
typedef struct c_expression {
    const char *chars;
    bool is_compound;  /* it needs brackets beside an operator */
    bool reads_memory; /* so it cannot move past a store */
    /* Unless zero, it is an int64_t of no more than this many times TENSOR_SIZE_LIMIT, either way. */
    int size_limits;
} c_expression;

/* Of a value. In memory a bool is a byte, which may hold any number. */
const char *c_type(arena *arena, serrate_dtype dtype);
const char *c_stored_type(arena *arena, serrate_dtype dtype);

c_expression c_constant(arena *arena, serrate_dtype dtype, element bits);

/* As emit_op(): `dtype` is that of the last operand. */
c_expression c_apply(arena *arena, ir_op op, serrate_dtype dtype, serrate_dtype result_dtype,
                     const c_expression *operands);

/* Its text, in brackets if it needs them. */
const char *c_operand(arena *arena, c_expression expression);

#endif
