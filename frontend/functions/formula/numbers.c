/* Python's arithmetic on numbers. */
#include "frontend/functions/formula/numbers.h"

#include "frontend/functions/formula/division.h"

serrate_value number_result(expr x) {
    return call_number(x.call, x.node);
}

expr number_positive(expr x) {
    return is_bool(x) ? cast(x, SERRATE_INT64) : x;
}

static void promote(expr *a, expr *b) {
    serrate_dtype dtype = is_float(*a) || is_float(*b) ? SERRATE_FLOAT64 : SERRATE_INT64;
    *a = cast(*a, dtype);
    *b = cast(*b, dtype);
}

/* Numbers that differ from row to row are lengths, far from the limit, and checking them would slow the loops. */
static expr unless_overflowed(expr value, expr overflowed) {
    if (overflowed.node->rank > 0)
        return value;
    return expr_checked(value, inverted(overflowed), SERRATE_BAD_ARGUMENT,
                        "OverflowError: the result is an int that does not fit in 64 bits");
}

static expr checked_divisor(expr b) {
    return expr_checked(b, unequal(b, like(b, 0)), SERRATE_BAD_ARGUMENT, "ZeroDivisionError: division by zero");
}

expr number_add(expr a, expr b) {
    promote(&a, &b);
    expr sum = plus(a, b);
    return is_float(sum) ? sum : unless_overflowed(sum, unequal(below(sum, a), is_negative(b)));
}

expr number_subtract(expr a, expr b) {
    promote(&a, &b);
    expr difference = minus(a, b);
    return is_float(a) ? difference : unless_overflowed(difference, unequal(below(a, difference), is_negative(b)));
}

/* The one quotient that wraps is that of the lowest int and -1. */
static expr quotient_overflows(expr a, expr b) {
    return both(equal(a, identity_like(a, IR_OP_MAX)), equal(b, like(b, -1)));
}

expr number_multiply(expr a, expr b) {
    promote(&a, &b);
    expr product = times(a, b);
    if (is_float(product))
        return product;
    expr is_undone = either(is_zero(b), equal(over(product, b), a));
    return unless_overflowed(product, either(inverted(is_undone), quotient_overflows(product, b)));
}

expr number_divide(expr a, expr b) {
    return over(cast(a, SERRATE_FLOAT64), cast(checked_divisor(b), SERRATE_FLOAT64));
}

expr number_floor_divide(expr a, expr b) {
    b = checked_divisor(b);
    promote(&a, &b);
    expr quotient = floor_quotient(a, b, a.node->dtype);
    return is_float(quotient) ? quotient : unless_overflowed(quotient, quotient_overflows(a, b));
}

expr number_modulo(expr a, expr b) {
    b = checked_divisor(b);
    promote(&a, &b);
    expr rest = floor_remainder(a, b);
    return is_float(rest) ? combine(IR_OP_COPYSIGN, rest, b) : rest;
}

/* The graph leaves pow() to the target, but a constant has to stay one. */
static expr real_power(expr a, expr b) {
    a = cast(a, SERRATE_FLOAT64);
    b = cast(b, SERRATE_FLOAT64);
    if (a.node->kind != IR_CONST || b.node->kind != IR_CONST)
        return combine(IR_OP_POW, a, b);
    element bits = ir_evaluate(IR_OP_POW, SERRATE_FLOAT64, SERRATE_FLOAT64, (element[3]){a.node->bits, b.node->bits});
    return (expr){a.call, ir_const(a.call->graph, SERRATE_FLOAT64, bits)};
}

/* An int to a negative power is a float, so the exponent's sign is part of the signature. Where the sign is not known
 * while tracing, the power has to be an int. */
static bool is_negative_exponent(expr *exponent) {
    expr negative = is_negative(*exponent);
    element is_so = false;
    if (!ir_specialize(exponent->call->graph, negative.node, &is_so))
        *exponent = expr_checked(*exponent, inverted(negative), SERRATE_BAD_ARGUMENT,
                                 "this int cannot be raised to a negative power: make one of the two a float");
    return is_so;
}

expr number_power(expr a, expr b) {
    a = number_positive(a);
    b = number_positive(b);
    if (is_float(a) || is_float(b) || is_negative_exponent(&b)) {
        a = expr_checked(a, inverted(both(is_zero(a), is_negative(b))), SERRATE_BAD_ARGUMENT,
                         "ZeroDivisionError: zero cannot be raised to a negative power");
        return real_power(a, b);
    }
    if (expr_is(b, 2))
        return number_multiply(a, a);
    expr estimate = real_power(a, b);
    expr is_outside = either(below(estimate, like(estimate, -0x1p63)), at_most(like(estimate, 0x1p63), estimate));
    return unless_overflowed(combine(IR_OP_IPOW, a, b), is_outside);
}

static expr as_bits(expr x) {
    if (is_float(x))
        call_fail(x.call, SERRATE_BAD_CALL, "unsupported operand type for %s: 'float'", x.call->function->name);
    return number_positive(x);
}

static expr shifted(ir_op op, expr a, expr count) {
    count = as_bits(count);
    count = expr_checked(count, inverted(is_negative(count)), SERRATE_BAD_VALUE, "negative shift count");
    return combine(op, as_bits(a), count);
}

expr number_shift_right(expr a, expr b) {
    return shifted(IR_OP_SHR, a, b);
}

expr number_shift_left(expr a, expr b) {
    expr result = shifted(IR_OP_SHL, a, b);
    return unless_overflowed(result, unequal(combine(IR_OP_SHR, result, as_bits(b)), as_bits(a)));
}

expr number_invert(expr x) {
    return inverted(as_bits(x));
}

static expr sign_changed(ir_op op, expr x) {
    x = number_positive(x);
    return is_float(x) ? apply(op, x) : unless_overflowed(apply(op, x), equal(x, identity_like(x, IR_OP_MAX)));
}

expr number_negate(expr x) {
    return sign_changed(IR_OP_NEG, x);
}

expr number_absolute(expr x) {
    return sign_changed(IR_OP_ABS, x);
}

expr number_to_int(expr x, ir_op rounding) {
    if (!is_float(x))
        return number_positive(x);
    expr fits = both(at_most(like(x, -0x1p63), x), below(x, like(x, 0x1p63)));
    return expr_checked(cast(apply(rounding, x), SERRATE_INT64), fits, SERRATE_BAD_VALUE,
                        "cannot convert the float to an int: it is NaN, or does not fit in 64 bits");
}
