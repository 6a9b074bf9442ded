/* Division and remainders, in each way of rounding. */
#include "frontend/functions/formula/division.h"

#include "frontend/functions/formula/operands.h"
#include "frontend/functions/gradients/rule.h"

#include <string.h>

/* Whether the division that left `rest` rounded up, by rounding towards zero. */
static expr rounded_up(expr rest, expr b) {
    return both(unequal(rest, like(rest, 0)), unequal(is_negative(rest), is_negative(b)));
}

expr floor_remainder(expr a, expr b) {
    expr rest = combine(IR_OP_REM, a, b);
    return choose(rounded_up(rest, b), plus(rest, b), rest);
}

expr floor_quotient(expr a, expr b, serrate_dtype dtype) {
    expr quotient = over(a, b);
    expr one = like(a, 1);
    if (!is_float(a))
        return choose(rounded_up(minus(a, times(quotient, b)), b), minus(quotient, one), quotient);
    /* floor(a / b) would make 2.0 // 0.2 ten, though the remainder is nearly 0.2. So divide what the exact remainder
     * leaves, which gives a whole number but for rounding. */
    expr rest = combine(IR_OP_REM, a, b);
    expr near = rounded_to(over(rounded_to(minus(a, rest), dtype), b), dtype);
    near = choose(rounded_up(rest, b), rounded_to(minus(near, one), dtype), near);
    expr whole = apply(IR_OP_FLOOR, near);
    whole = choose(below(like(a, 0.5), rounded_to(minus(near, whole), dtype)), plus(whole, one), whole);
    whole = choose(is_zero(near), combine(IR_OP_COPYSIGN, like(a, 0), quotient), whole);
    return detached(choose(is_zero(b), quotient, whole));
}

/* The check goes on the result, so that an empty tensor may be divided by zero. */
static serrate_value division_result(const operands *in, expr value) {
    const call *call = value.call;
    if (!is_float(in->b)) {
        const char *reason = arena_format(&call->graph->arena, "ZeroDivisionError: integer division by zero in %s()",
                                          call->function->name);
        value =
            expr_checked(expr_expand(value, in->shape), unequal(in->b, like(in->b, 0)), SERRATE_BAD_ARGUMENT, reason);
    }
    return operands_result(in, value);
}

/* PyTorch divides 16-bit floats in float32 only when the divisor is a scalar. */
static serrate_dtype step_dtype(const operands *in) {
    return dtype_is_half(in->dtype) && operand_is_single(in->b.call, 1) ? SERRATE_FLOAT32 : in->dtype;
}

static serrate_value true_divide(call *call) {
    operands in = operands_take(call, 2, MAKES_FLOATS | KEEPS_SCALAR, NULL);
    return operands_result(&in, over(in.a, in.b));
}

enum { HAS_GRADIENT, HAS_NO_RULE };

static serrate_value floor_divide(call *call) {
    operands in = operands_take(call, 2, TAKES_NUMBERS | KEEPS_SCALAR, "div_floor_cpu");
    expr quotient = floor_quotient(in.a, in.b, step_dtype(&in));
    if (call->function->variant == HAS_NO_RULE)
        quotient = without_rule(without_rule(quotient, in.a), in.b);
    return division_result(&in, quotient);
}

static serrate_value trunc_divide(call *call) {
    operands in = operands_take(call, 2, TAKES_NUMBERS | KEEPS_SCALAR, "div_trunc_cpu");
    expr quotient = rounded_to(over(in.a, in.b), step_dtype(&in));
    return division_result(&in, is_float(quotient) ? apply(IR_OP_TRUNC, quotient) : quotient);
}

static serrate_value divide(call *call) {
    const char *mode = call_text(call, "rounding_mode");
    if (!mode)
        return true_divide(call);
    if (strcmp(mode, "floor") == 0)
        return floor_divide(call);
    if (strcmp(mode, "trunc") == 0)
        return trunc_divide(call);
    call_fail(call, SERRATE_BAD_ARGUMENT,
              "div expected rounding_mode to be one of None, 'trunc', or 'floor' but found '%s'", mode);
}

static serrate_value floored_modulo(call *call) {
    operands in = operands_take(call, 2, TAKES_NUMBERS, NULL);
    return division_result(&in, floor_remainder(in.a, in.b));
}

static serrate_value truncated_modulo(call *call) {
    operands in = operands_take(call, 2, TAKES_NUMBERS, NULL);
    return division_result(&in, combine(IR_OP_REM, in.a, in.b));
}

const function division_functions[] = {
    {"div", "input, other, *, rounding_mode: str = None", divide},
    {"divide", "input, other, *, rounding_mode: str = None", divide},
    {"true_divide", "input, other", true_divide},
    {"floor_divide", "input, other", floor_divide, HAS_NO_RULE},
    {"remainder", "input, other", floored_modulo},
    {"fmod", "input, other", truncated_modulo},
    {0},
};
