/* Functions of two operands other than arithmetic: comparisons, logic, bits, extremes and the C library's. */
#include "frontend/functions/formula/operands.h"

static ir_op op_of(const call *call) {
    return (ir_op)call->function->variant;
}

static serrate_value compare(call *call) {
    operands in = operands_take(call, 2, TAKES_ALL, NULL);
    return operands_result(&in, combine(op_of(call), in.a, in.b));
}

static serrate_value compare_reversed(call *call) {
    operands in = operands_take(call, 2, TAKES_ALL, NULL);
    return operands_result(&in, combine(op_of(call), in.b, in.a));
}

static serrate_value logical(call *call) {
    operands in = operands_take(call, 2, TAKES_ALL, NULL);
    return operands_result(&in, combine(op_of(call), cast(in.a, SERRATE_BOOL), cast(in.b, SERRATE_BOOL)));
}

static serrate_value bitwise(call *call) {
    operands in = operands_take(call, 2, TAKES_BITS, NULL);
    return operands_result(&in, combine(op_of(call), in.a, in.b));
}

static serrate_value shift(call *call) {
    operands in = operands_take(call, 2, TAKES_INTEGERS, op_of(call) == IR_OP_SHL ? "lshift_cpu" : "rshift_cpu");
    return operands_result(&in, combine(op_of(call), in.a, in.b));
}

static serrate_value extreme(call *call) {
    operands in = operands_take(call, 2, TAKES_ALL, NULL);
    return operands_result(&in, extreme_of(op_of(call), in.a, in.b));
}

static serrate_value extreme_ignoring_nan(call *call) {
    operands in = operands_take(call, 2, TAKES_ALL, NULL);
    return operands_result(&in, choose(is_nan(in.a), in.b, combine(op_for(in.a, op_of(call)), in.a, in.b)));
}

static serrate_value math_function(call *call) {
    operands in = operands_take(call, 2, op_of(call) == IR_OP_HYPOT ? TAKES_FLOATS : MAKES_FLOATS, NULL);
    return operands_result(&in, combine(op_of(call), in.a, in.b));
}

static serrate_value logaddexp(call *call) {
    operands in = operands_take(call, 2, TAKES_FLOATS, NULL);
    return operands_result(&in, plus(combine(IR_OP_MAX, in.a, in.b), apply(IR_OP_LOG1P, exp_of_gap(in.a, in.b))));
}

static serrate_value xlogy(call *call) {
    operands in = operands_take(call, 2, MAKES_FLOATS, NULL);
    expr vanishes = both(is_zero(in.a), equal(in.b, in.b));
    return operands_result(&in, choose(vanishes, like(in.a, 0), times(in.a, apply(IR_OP_LOG, in.b))));
}

const function binary_functions[] = {
    {"eq", "input, other", compare, IR_OP_EQ},
    {"ne", "input, other", compare, IR_OP_NE},
    {"not_equal", "input, other", compare, IR_OP_NE},
    {"lt", "input, other", compare, IR_OP_LT},
    {"less", "input, other", compare, IR_OP_LT},
    {"le", "input, other", compare, IR_OP_LE},
    {"less_equal", "input, other", compare, IR_OP_LE},
    {"gt", "input, other", compare_reversed, IR_OP_LT},
    {"greater", "input, other", compare_reversed, IR_OP_LT},
    {"ge", "input, other", compare_reversed, IR_OP_LE},
    {"greater_equal", "input, other", compare_reversed, IR_OP_LE},

    {"logical_and", "input, other", logical, IR_OP_AND},
    {"logical_or", "input, other", logical, IR_OP_OR},
    {"logical_xor", "input, other", logical, IR_OP_XOR},
    {"bitwise_and", "input, other", bitwise, IR_OP_AND},
    {"bitwise_or", "input, other", bitwise, IR_OP_OR},
    {"bitwise_xor", "input, other", bitwise, IR_OP_XOR},
    {"bitwise_left_shift", "input, other", shift, IR_OP_SHL},
    {"bitwise_right_shift", "input, other", shift, IR_OP_SHR},

    {"maximum", "input, other", extreme, IR_OP_MAX},
    {"minimum", "input, other", extreme, IR_OP_MIN},
    {"fmax", "input, other", extreme_ignoring_nan, IR_OP_MAX},
    {"fmin", "input, other", extreme_ignoring_nan, IR_OP_MIN},

    {"atan2", "input, other", math_function, IR_OP_ATAN2},
    {"arctan2", "input, other", math_function, IR_OP_ATAN2},
    {"hypot", "input, other", math_function, IR_OP_HYPOT},
    {"copysign", "input, other", math_function, IR_OP_COPYSIGN},
    {"logaddexp", "input, other", logaddexp},
    {"xlogy", "input, other", xlogy},
    {0},
};
