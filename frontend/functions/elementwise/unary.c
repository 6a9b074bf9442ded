/* Functions of one operand: signs, rounding, the C library's functions, and tests for special values. */
#include "frontend/functions/formula/numbers.h"
#include "frontend/functions/formula/operands.h"
#include "frontend/functions/gradients/rule.h"

#include <math.h>

/* --- Signs and bits --- */

static serrate_value absolute(call *call) {
    if (operand_is_number(call, 0))
        return number_result(number_absolute(operand_at(call, 0)));
    operands in = operands_take(call, 1, TAKES_NUMBERS, "abs_cpu");
    return operands_result(&in, apply(IR_OP_ABS, in.a));
}

static serrate_value negative(call *call) {
    if (is_bool(operand_at(call, 0)))
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "Negation, the `-` operator, on a bool tensor is not supported. If you are trying to invert a mask, "
                  "use the `~` or `logical_not()` operator instead.");
    operands in = operands_take(call, 1, TAKES_NUMBERS, "neg_cpu");
    return operands_result(&in, apply(IR_OP_NEG, in.a));
}

static serrate_value positive(call *call) {
    if (is_bool(operand_at(call, 0)))
        call_fail(call, SERRATE_BAD_ARGUMENT, "The `+` operator, on a bool tensor is not supported.");
    return call_self(call);
}

static serrate_value sign(call *call) {
    operands in = operands_take(call, 1, TAKES_ALL, "sign_cpu");
    return operands_result(&in, sign_of(in.a));
}

static serrate_value sign_bit(call *call) {
    operands in = operands_take(call, 1, TAKES_ALL, NULL);
    expr x = in.a;
    return operands_result(&in, is_negative(is_float(x) ? combine(IR_OP_COPYSIGN, like(x, 1), x) : x));
}

static serrate_value logical_not(call *call) {
    operands in = operands_take(call, 1, TAKES_ALL, NULL);
    return operands_result(&in, is_zero(in.a));
}

static serrate_value bitwise_not(call *call) {
    operands in = operands_take(call, 1, TAKES_BITS, NULL);
    return operands_result(&in, inverted(in.a));
}

/* --- Rounding --- */

static serrate_value to_whole(call *call) {
    ir_op op = (ir_op)call->function->variant;
    if (operand_is_number(call, 0))
        return number_result(number_to_int(operand_at(call, 0), op));
    operands in =
        operands_take(call, 1, TAKES_NUMBERS, arena_format(&call->graph->arena, "%s_vml_cpu", ir_ops[op].name));
    return operands_result(&in, is_float(in.a) ? apply(op, in.a) : in.a);
}

static serrate_value round_to_decimals(call *call) {
    operands in = operands_take(call, 1, TAKES_FLOATS, NULL);
    double decimals = (double)call_int(call, "decimals");
    expr scale = like(in.a, pow(10, fabs(decimals)));
    if (decimals < 0)
        return operands_result(&in, times(apply(IR_OP_ROUND, over(in.a, scale)), scale));
    return operands_result(&in, over(apply(IR_OP_ROUND, times(in.a, scale)), scale));
}

static serrate_value frac(call *call) {
    operands in = operands_take(call, 1, TAKES_FLOATS, NULL);
    return operands_result(&in, minus(in.a, apply(IR_OP_TRUNC, in.a)));
}

/* --- Powers and transcendental functions --- */

static serrate_value square(call *call) {
    operands in = operands_take(call, 1, TAKES_ALL, "pow");
    in.dtype = is_bool(in.a) ? SERRATE_INT64 : in.dtype;
    return operands_result(&in, squared(cast(in.a, working_dtype(in.dtype))));
}

static serrate_value reciprocal(call *call) {
    operands in = operands_take(call, 1, MAKES_FLOATS, NULL);
    return operands_result(&in, reciprocal_of(in.a));
}

static serrate_value rsqrt(call *call) {
    operands in = operands_take(call, 1, MAKES_FLOATS, NULL);
    return operands_result(&in, reciprocal_of(apply(IR_OP_SQRT, in.a)));
}

static serrate_value math_function(call *call) {
    operands in = operands_take(call, 1, MAKES_FLOATS, NULL);
    return operands_result(&in, apply((ir_op)call->function->variant, in.a));
}

static serrate_value logit(call *call) {
    operands in = operands_take(call, 1, MAKES_FLOATS, NULL);
    expr x = in.a;
    if (call_has(call, "eps")) {
        expr low = scalar_like(x, "eps");
        expr clamped = choose(below(x, low), low, combine(IR_OP_MIN, x, minus(like(x, 1), low)));
        x = choose(is_negative(low), x, clamped);
    }
    expr rest = minus(like(x, 1), x);
    return operands_result(&in, with_slope(apply(IR_OP_LOG, over(x, rest)), x, reciprocal_of(times(x, rest))));
}

static serrate_value sinc(call *call) {
    operands in = operands_take(call, 1, MAKES_FLOATS, NULL);
    expr angle = times(in.a, like(in.a, M_PI));
    return operands_result(&in, choose(is_zero(angle), like(angle, 1), over(apply(IR_OP_SIN, angle), angle)));
}

static serrate_value entr(call *call) {
    operands in = operands_take(call, 1, MAKES_FLOATS, NULL);
    expr x = in.a;
    expr entropy = choose(is_zero(x), like(x, 0), times(negated(x), apply(IR_OP_LOG, x)));
    entropy = choose(is_negative(x), like(x, -INFINITY), entropy);
    return operands_result(&in, with_slope(entropy, x, minus(like(x, -1), apply(IR_OP_LOG, x))));
}

enum { TO_RADIANS, TO_DEGREES };

static serrate_value convert_angle(call *call) {
    operands in = operands_take(call, 1, MAKES_FLOATS, NULL);
    return operands_result(&in,
                           times(in.a, like(in.a, call->function->variant == TO_RADIANS ? M_PI / 180 : 180 / M_PI)));
}

/* --- What the functions for complex numbers give for real ones --- */

static serrate_value angle(call *call) {
    operands in = operands_take(call, 1, MAKES_FLOATS, NULL);
    expr x = in.a;
    return operands_result(&in, choose(is_nan(x), x, choose(is_negative(x), like(x, M_PI), like(x, 0))));
}

static serrate_value isreal(call *call) {
    operands in = operands_take(call, 1, TAKES_ALL, NULL);
    return operands_result(&in, (expr){call, ir_const(call->graph, SERRATE_BOOL, true)});
}

static serrate_value unchanged(call *call) {
    return call_self(call);
}

/* --- Special values --- */

enum { TEST_NAN, TEST_INFINITE, TEST_FINITE, TEST_PLUS_INFINITY, TEST_MINUS_INFINITY };

static serrate_value test_special(call *call) {
    operands in = operands_take(call, 1, MAKES_FLOATS, NULL);
    expr x = is_float(operand_at(call, 0)) ? in.a : like(in.a, 0);
    switch (call->function->variant) {
    case TEST_NAN: return operands_result(&in, is_nan(x));
    case TEST_INFINITE: return operands_result(&in, is_infinite(x));
    case TEST_FINITE: return operands_result(&in, below(apply(IR_OP_ABS, x), like(x, INFINITY)));
    case TEST_PLUS_INFINITY: return operands_result(&in, equal(x, like(x, INFINITY)));
    default: return operands_result(&in, equal(x, like(x, -INFINITY)));
    }
}

static expr stand_in(expr x, const char *name, double if_none) {
    return call_has(x.call, name) ? scalar_like(x, name) : like(x, if_none);
}

static serrate_value nan_to_num(call *call) {
    operands in = operands_take(call, 1, TAKES_ALL, NULL);
    expr x = in.a;
    if (!is_float(x))
        return operands_result(&in, x);
    expr result = choose(is_nan(x), stand_in(x, "nan", 0), x);
    result = choose(equal(x, like(x, INFINITY)), stand_in(x, "posinf", dtype_float_limits(in.dtype).largest), result);
    result = choose(equal(x, like(x, -INFINITY)), stand_in(x, "neginf", -dtype_float_limits(in.dtype).largest), result);
    return operands_result(&in, result);
}

const function unary_functions[] = {
    {"abs", "input", absolute},
    {"absolute", "input", absolute},
    {"neg", "input: Tensor", negative},
    {"negative", "input: Tensor", negative},
    {"positive", "input: Tensor", positive},
    {"sign", "input", sign},
    {"sgn", "input", sign},
    {"signbit", "input", sign_bit},
    {"logical_not", "input", logical_not},
    {"bitwise_not", "input: Tensor", bitwise_not},

    {"floor", "input", to_whole, IR_OP_FLOOR},
    {"ceil", "input", to_whole, IR_OP_CEIL},
    {"trunc", "input", to_whole, IR_OP_TRUNC},
    {"fix", "input", to_whole, IR_OP_TRUNC},
    {"round", "input", to_whole, IR_OP_ROUND},
    {"round", "input: Tensor, *, decimals: int", round_to_decimals},
    {"frac", "input", frac},

    {"square", "input", square},
    {"reciprocal", "input", reciprocal},
    {"sqrt", "input", math_function, IR_OP_SQRT},
    {"rsqrt", "input", rsqrt},
    {"exp", "input", math_function, IR_OP_EXP},
    {"exp2", "input", math_function, IR_OP_EXP2},
    {"expm1", "input", math_function, IR_OP_EXPM1},
    {"log", "input", math_function, IR_OP_LOG},
    {"log2", "input", math_function, IR_OP_LOG2},
    {"log10", "input", math_function, IR_OP_LOG10},
    {"log1p", "input", math_function, IR_OP_LOG1P},
    {"sin", "input", math_function, IR_OP_SIN},
    {"cos", "input", math_function, IR_OP_COS},
    {"tan", "input", math_function, IR_OP_TAN},
    {"asin", "input", math_function, IR_OP_ASIN},
    {"arcsin", "input", math_function, IR_OP_ASIN},
    {"acos", "input", math_function, IR_OP_ACOS},
    {"arccos", "input", math_function, IR_OP_ACOS},
    {"atan", "input", math_function, IR_OP_ATAN},
    {"arctan", "input", math_function, IR_OP_ATAN},
    {"sinh", "input", math_function, IR_OP_SINH},
    {"cosh", "input", math_function, IR_OP_COSH},
    {"tanh", "input", math_function, IR_OP_TANH},
    {"asinh", "input", math_function, IR_OP_ASINH},
    {"arcsinh", "input", math_function, IR_OP_ASINH},
    {"acosh", "input", math_function, IR_OP_ACOSH},
    {"arccosh", "input", math_function, IR_OP_ACOSH},
    {"atanh", "input", math_function, IR_OP_ATANH},
    {"arctanh", "input", math_function, IR_OP_ATANH},
    {"erf", "input", math_function, IR_OP_ERF},
    {"erfc", "input", math_function, IR_OP_ERFC},
    {"logit", "input, eps: float = None", logit},
    {"sinc", "input", sinc},
    {"entr", "input", entr},
    {"deg2rad", "input", convert_angle, TO_RADIANS},
    {"rad2deg", "input", convert_angle, TO_DEGREES},

    {"angle", "input", angle},
    {"isreal", "input", isreal},
    {"conj", "input: Tensor", unchanged},
    {"conj_physical", "input: Tensor", unchanged},
    {"resolve_conj", "input: Tensor", unchanged},
    {"resolve_neg", "input: Tensor", unchanged},

    {"isnan", "input", test_special, TEST_NAN},
    {"isinf", "input", test_special, TEST_INFINITE},
    {"isfinite", "input", test_special, TEST_FINITE},
    {"isposinf", "input", test_special, TEST_PLUS_INFINITY},
    {"isneginf", "input", test_special, TEST_MINUS_INFINITY},
    {"nan_to_num", "input, nan: float = None, posinf: float = None, neginf: float = None", nan_to_num},
    {0},
};
