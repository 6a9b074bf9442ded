/* Functions of two operands other than arithmetic: comparisons, logic, bits, extremes and the C library's. */
#include "frontend/functions/formula/operands.h"
#include "frontend/functions/gradients/rule.h"

#include <math.h>

static ir_op op_of(const call *call) {
    return (ir_op)call->function->variant;
}

/* --- Comparisons and logic. The wide unsigned dtypes take part by value, where promotion would wrap or round. --- */

static bool meets_wide_unsigned(const call *call) {
    serrate_dtype a = operand_at(call, 0).node->dtype;
    serrate_dtype b = operand_at(call, 1).node->dtype;
    return a != b && (dtype_is_wide_unsigned(a) || dtype_is_wide_unsigned(b));
}

/* Both operands, broadcast together but in their own dtypes. */
static operands unpromoted_operands(const call *call) {
    ir_node *nodes[] = {operand_at(call, 0).node, operand_at(call, 1).node};
    call_broadcast(call, nodes, 2);
    return (operands){{call, nodes[0]}, {call, nodes[1]}, .shape = {call, nodes[nodes[1]->rank > nodes[0]->rank]}};
}

static expr ordered(ir_op op, bool is_reversed, expr a, expr b) {
    return is_reversed ? combine(op, b, a) : combine(op, a, b);
}

/* No dtype holds both a uint64 and `other`. A rough comparison settles all but the cases in which uint64 does. */
static expr compared_with_uint64(ir_op op, bool is_reversed, expr wide, expr other) {
    expr exact = ordered(op, is_reversed, wide, cast(other, SERRATE_UINT64));
    if (dtype_is_unsigned(other.node->dtype))
        return exact;
    if (!is_float(other))
        return choose(is_negative(other), ordered(op, is_reversed, like(other, 0), other), exact);
    expr rough = cast(wide, SERRATE_FLOAT64);
    other = cast(other, SERRATE_FLOAT64);
    /* The largest ones round up to 2^64, which none of them equals. */
    other = choose(equal(other, like(other, 0x1p64)), like(other, INFINITY), other);
    return choose(equal(rough, other), exact, ordered(op, is_reversed, rough, other));
}

static expr compared_by_value(ir_op op, expr a, expr b) {
    if (a.node->dtype == SERRATE_UINT64)
        return compared_with_uint64(op, false, a, b);
    if (b.node->dtype == SERRATE_UINT64)
        return compared_with_uint64(op, true, b, a);
    serrate_dtype common = is_float(a) || is_float(b) ? SERRATE_FLOAT64 : SERRATE_INT64;
    return combine(op, cast(a, common), cast(b, common));
}

static serrate_value comparison(const call *call, bool is_reversed) {
    if (!meets_wide_unsigned(call)) {
        operands in = operands_take(call, 2, TAKES_ALL, NULL);
        return operands_result(&in, ordered(op_of(call), is_reversed, in.a, in.b));
    }
    operands in = unpromoted_operands(call);
    return operands_result(&in, compared_by_value(op_of(call), is_reversed ? in.b : in.a, is_reversed ? in.a : in.b));
}

static serrate_value compare(call *call) {
    return comparison(call, false);
}

static serrate_value compare_reversed(call *call) {
    return comparison(call, true);
}

static serrate_value logical(call *call) {
    operands in = meets_wide_unsigned(call) ? unpromoted_operands(call) : operands_take(call, 2, TAKES_ALL, NULL);
    return operands_result(&in, combine(op_of(call), cast(in.a, SERRATE_BOOL), cast(in.b, SERRATE_BOOL)));
}

/* --- The others --- */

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
    return operands_result(&in, extreme_sharing_ties(op_of(call), in.a, in.b));
}

static serrate_value extreme_ignoring_nan(call *call) {
    operands in = operands_take(call, 2, TAKES_ALL, NULL);
    return operands_result(&in, choose(is_nan(in.a), in.b, combine(op_for(in.a, op_of(call)), in.a, in.b)));
}

static serrate_value math_function(call *call) {
    operands in = operands_take(call, 2, op_of(call) == IR_OP_HYPOT ? TAKES_FLOATS : MAKES_FLOATS, NULL);
    return operands_result(&in, combine(op_of(call), in.a, in.b));
}

/* `lead` is the natural logarithm of the first term over the second. */
static serrate_value log_of_sum_result(const operands *in, expr value, expr lead) {
    return operands_result(in, with_slopes(value, in->a, logistic(lead), in->b, logistic(negated(lead))));
}

static serrate_value logaddexp(call *call) {
    operands in = operands_take(call, 2, TAKES_FLOATS, NULL);
    expr total = plus(combine(IR_OP_MAX, in.a, in.b), apply(IR_OP_LOG1P, exp_of_gap(in.a, in.b)));
    return log_of_sum_result(&in, total, minus(in.a, in.b));
}

static serrate_value logaddexp2(call *call) {
    operands in = operands_take(call, 2, TAKES_FLOATS, NULL);
    expr gap = choose(equal(in.a, in.b), like(in.a, 0), magnitude(minus(in.a, in.b)));
    expr rest = times(apply(IR_OP_LOG1P, apply(IR_OP_EXP2, negated(gap))), like(gap, M_LOG2E));
    return log_of_sum_result(&in, plus(larger(in.a, in.b), rest), times(minus(in.a, in.b), like(gap, M_LN2)));
}

static serrate_value heaviside(call *call) {
    if (operand_at(call, 0).node->dtype != operand_at(call, 1).node->dtype)
        call_fail(call, SERRATE_BAD_ARGUMENT, "heaviside is not yet implemented for tensors with different dtypes.");
    operands in = operands_take(call, 2, TAKES_ALL, NULL);
    expr step = choose(is_zero(in.a), in.b, cast(below(like(in.a, 0), in.a), in.a.node->dtype));
    return operands_result(&in, without_rule(step, in.a));
}

static serrate_value gcd(call *call) {
    operands in = operands_take(call, 2, TAKES_INTEGERS, NULL);
    return operands_result(&in, combine(IR_OP_GCD, in.a, in.b));
}

/* Narrow integers are multiplied in 32 bits, as in C. Two zeros divide by zero, which the graph defines as zero. */
static serrate_value lcm(call *call) {
    operands in = operands_take(call, 2, TAKES_INTEGERS, NULL);
    serrate_dtype wide = dtype_bits(in.dtype) < 32 ? SERRATE_INT32 : in.dtype;
    expr a = cast(in.a, wide);
    expr b = cast(in.b, wide);
    return operands_result(&in, magnitude(times(over(a, combine(IR_OP_GCD, a, b)), b)));
}

/* x times the logarithm that the variant names, or zero for an x of zero. */
static serrate_value xlogy(call *call) {
    operands in = operands_take(call, 2, MAKES_FLOATS, NULL);
    expr vanishes = both(is_zero(in.a), equal(in.b, in.b));
    expr logarithm = apply(op_of(call), in.b);
    expr value = choose(vanishes, like(in.a, 0), times(in.a, logarithm));
    expr argument = op_of(call) == IR_OP_LOG ? in.b : plus(in.b, like(in.b, 1));
    expr is_undefined = both(is_zero(in.a), at_most(argument, like(in.b, 0)));
    return operands_result(
        &in, with_slopes(value, in.a, choose(is_undefined, like(in.a, 0), logarithm), in.b, over(in.a, argument)));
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
    {"logaddexp2", "input, other", logaddexp2},
    {"xlogy", "input, other", xlogy, IR_OP_LOG},
    {"xlog1py", "input, other", xlogy, IR_OP_LOG1P},
    {"heaviside", "input: Tensor, values: Tensor", heaviside},
    {"gcd", "input, other", gcd},
    {"lcm", "input, other", lcm},
    {0},
};
