/* The scalar ops of ops.def, and what each means. */
#ifndef SERRATE_IR_GRAPH_OP_H
#define SERRATE_IR_GRAPH_OP_H

#include "runtime/core/dtype.h"

typedef enum ir_op {
#define IR_OP(id, ...) IR_OP_##id,
#include "ir/graph/ops.def"
#undef IR_OP
} ir_op;

enum {
    IR_ON_BOOL = 1 << 0,
    IR_ON_INTEGERS = 1 << 1,
    IR_ON_FLOATS = 1 << 2, /* float32 and float64 */
    IR_ON_HALVES = 1 << 3,
    IR_COMPARES = 1 << 4,     /* the result is bool */
    IR_MONOID = 1 << 5,       /* it can reduce and scan */
    IR_ON_HOST = 1 << 6,      /* a plan can compute it, on int64 and bool */
    IR_ON_POSITIONS = 1 << 7, /* it takes only int64, and its last operand is a constant */
    IR_ON_BITS = IR_ON_BOOL | IR_ON_INTEGERS,
    IR_ON_NUMBERS = IR_ON_INTEGERS | IR_ON_FLOATS,
    IR_ON_ALL = IR_ON_BOOL | IR_ON_NUMBERS,
};

/* The `op` of a fold that has a combiner instead. */
#define IR_NO_MONOID IR_OP_SELECT

typedef struct ir_op_facts {
    const char *name;
    int arity;
    unsigned traits;
    int cost;
    double max_ulp;
} ir_op_facts;

extern const ir_op_facts ir_ops[];
extern const int ir_op_count;

bool ir_op_accepts(ir_op op, serrate_dtype dtype);

/* The reference meaning of an op on the operands `given`. `dtype` is that of the last. The C library's functions run in
 * float64. */
element ir_evaluate(ir_op op, serrate_dtype dtype, serrate_dtype result_dtype, const element *given);

/* The meaning of IR_OP_CAST. A 16-bit float is reached by way of float32. A float is truncated towards zero, NaN
 * becoming 0, and clamped to int32 (to int64 for uint32 and int64, to both ranges for uint64); integers then wrap. */
element ir_convert(element value, serrate_dtype from, serrate_dtype to);

/* What a monoid gives for no items. */
element ir_identity(ir_op op, serrate_dtype dtype);

#endif
