/* Expressions: graph nodes that know their call, so that formulas can be written as nested calls.
 *
 * The operands of one operation share a dtype. One that has fewer axes than another must have its leading ones, as a
 * number or a tensor with no dimensions does. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_FORMULA_EXPR_H
#define SERRATE_FRONTEND_FUNCTIONS_FORMULA_EXPR_H

#include "frontend/calls/call.h"
#include "frontend/functions/catalog.h"

typedef struct expr {
    const call *call;
    ir_node *node;
} expr;

expr expr_map(ir_op op, expr a, expr b, expr c);

/* `x`, repeated along the trailing axes of `model` that it lacks. */
expr expr_expand(expr x, expr model);

/* `value`, unless `ok` is false: then the call fails with `reason`, which is static or in the arena. */
expr expr_checked(expr value, expr ok, serrate_status status, const char *reason);

/* The call fails with `reason` unless `ok` holds everywhere. That is settled before anything built later runs. */
void expr_require(expr ok, serrate_status status, const char *reason);

/* Whether `x` is known to be this constant. */
bool expr_is(expr x, double value);

static inline expr apply(ir_op op, expr x) {
    return expr_map(op, x, x, x);
}

static inline expr combine(ir_op op, expr a, expr b) {
    return expr_map(op, a, b, b);
}

static inline expr choose(expr condition, expr if_true, expr if_false) {
    return expr_map(IR_OP_SELECT, condition, if_true, if_false);
}

static inline expr cast(expr x, serrate_dtype dtype) {
    return (expr){x.call, ir_cast(x.call->graph, x.node, dtype)};
}

/* The dtype in which values of `dtype` are computed. */
static inline serrate_dtype working_dtype(serrate_dtype dtype) {
    return dtype_is_half(dtype) ? SERRATE_FLOAT32 : dtype;
}

/* `x` as `dtype` would hold it, ready to compute with. */
static inline expr rounded_to(expr x, serrate_dtype dtype) {
    return cast(cast(x, dtype), working_dtype(dtype));
}

/* A constant with the dtype of `model`. */
static inline expr like(expr model, double value) {
    return (expr){model.call, ir_real(model.call->graph, model.node->dtype, value)};
}

/* What the monoid `op` gives for no items of the dtype of `model`. */
static inline expr identity_like(expr model, ir_op op) {
    serrate_dtype dtype = model.node->dtype;
    return (expr){model.call, ir_const(model.call->graph, dtype, ir_identity(op, dtype))};
}

static inline bool is_float(expr x) {
    return dtype_is_float(x.node->dtype);
}

static inline bool is_bool(expr x) {
    return x.node->dtype == SERRATE_BOOL;
}

/* The op that does the work of `op` on the dtype of `x`: PyTorch's bools saturate. */
static inline ir_op op_for(expr x, ir_op op) {
    if (is_bool(x) && (op == IR_OP_ADD || op == IR_OP_MAX))
        return IR_OP_OR;
    return is_bool(x) && (op == IR_OP_MUL || op == IR_OP_MIN) ? IR_OP_AND : op;
}

#define EXPR_OPERATION(name, op) \
    static inline expr name(expr a, expr b) { \
        return combine(op_for(a, op), a, b); \
    }
EXPR_OPERATION(plus, IR_OP_ADD)
EXPR_OPERATION(minus, IR_OP_SUB)
EXPR_OPERATION(times, IR_OP_MUL)
EXPR_OPERATION(over, IR_OP_DIV)
EXPR_OPERATION(equal, IR_OP_EQ)
EXPR_OPERATION(unequal, IR_OP_NE)
EXPR_OPERATION(below, IR_OP_LT)
EXPR_OPERATION(at_most, IR_OP_LE)
EXPR_OPERATION(both, IR_OP_AND)
EXPR_OPERATION(either, IR_OP_OR)
EXPR_OPERATION(larger, IR_OP_MAX) /* these two give `a` if either is NaN; see extreme_of() */
EXPR_OPERATION(smaller, IR_OP_MIN)
#undef EXPR_OPERATION

/* a * b + c, with one rounding. */
static inline expr multiply_add(expr a, expr b, expr c) {
    return is_float(a) ? expr_map(IR_OP_FMA, a, b, c) : plus(times(a, b), c);
}

static inline expr negated(expr x) {
    return apply(IR_OP_NEG, x);
}

static inline expr magnitude(expr x) {
    return apply(IR_OP_ABS, x);
}

/* Every bit flipped, which for a bool is "not". */
static inline expr inverted(expr x) {
    return combine(IR_OP_XOR, x, identity_like(x, IR_OP_AND));
}

static inline expr is_zero(expr x) {
    return equal(x, like(x, 0));
}

static inline expr is_negative(expr x) {
    return below(x, like(x, 0));
}

static inline expr is_nan(expr x) {
    return unequal(x, x);
}

/* Of a float. */
static inline expr is_infinite(expr x) {
    return equal(apply(IR_OP_ABS, x), identity_like(x, IR_OP_MIN));
}

static inline expr is_finite(expr x) {
    return below(apply(IR_OP_ABS, x), identity_like(x, IR_OP_MIN));
}

static inline expr squared(expr x) {
    return times(x, x);
}

static inline expr reciprocal_of(expr x) {
    return over(like(x, 1), x);
}

/* Starting from the nearer end makes both ends exact. */
static inline expr interpolated_between(expr start, expr end, expr weight) {
    expr is_small = below(magnitude(weight), like(weight, 0.5));
    expr factor = choose(is_small, weight, minus(weight, like(weight, 1)));
    return multiply_add(factor, minus(end, start), choose(is_small, start, end));
}

/* IR_OP_MAX or IR_OP_MIN, but NaN if either is. A tie gives `a`. */
static inline expr extreme_of(ir_op op, expr a, expr b) {
    return choose(is_nan(b), b, combine(op_for(a, op), a, b));
}

/* exp(-|a - b|): the smaller of exp(a) and exp(b) over the larger. Equal infinities give one. */
static inline expr exp_of_gap(expr a, expr b) {
    expr gap = choose(equal(a, b), like(a, 0), apply(IR_OP_ABS, minus(a, b)));
    return apply(IR_OP_EXP, apply(IR_OP_NEG, gap));
}

#endif
