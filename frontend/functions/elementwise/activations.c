/* The activation functions of torch.nn.functional. */
#include "frontend/functions/formula/operands.h"
#include "frontend/functions/gradients/rule.h"

#include <math.h>
#include <string.h>

/* x * sigmoid(gate), in one division. As in PyTorch, it is zero once exp(-gate) overflows. */
static expr gated(expr x, expr gate) {
    expr value = over(x, plus(like(x, 1), apply(IR_OP_EXP, apply(IR_OP_NEG, gate))));
    return differentiated_as(value, times(x, logistic(gate)));
}

static expr log_one_plus_exp(expr x) {
    return with_slope(apply(IR_OP_LOG1P, apply(IR_OP_EXP, x)), x, logistic(x));
}

static expr clamped(expr x, expr low, expr high) {
    return extreme_of(IR_OP_MIN, extreme_of(IR_OP_MAX, x, low), high);
}

/* Unlike clamp(), it has no gradient at the limits themselves. */
static expr saturated(expr x, expr low, expr high) {
    return passing_where(clamped(x, low, high), inverted(either(at_most(x, low), at_most(high, x))), x);
}

static serrate_value sigmoid(call *call) {
    operands in = operands_take(call, 1, MAKES_FLOATS, NULL);
    return operands_result(&in, logistic(in.a));
}

static serrate_value silu(call *call) {
    operands in = operands_take(call, 1, TAKES_FLOATS, NULL);
    return operands_result(&in, gated(in.a, in.a));
}

static serrate_value logsigmoid(call *call) {
    operands in = operands_take(call, 1, TAKES_FLOATS, "log_sigmoid_cpu");
    expr tail = log_one_plus_exp(apply(IR_OP_NEG, apply(IR_OP_ABS, in.a)));
    expr value = minus(combine(IR_OP_MIN, like(in.a, 0), in.a), tail);
    return operands_result(&in, with_slope(value, in.a, logistic(negated(in.a))));
}

static serrate_value gelu(call *call) {
    const char *approximate = call_text(call, "approximate");
    bool uses_tanh = strcmp(approximate, "tanh") == 0;
    if (!uses_tanh && strcmp(approximate, "none") != 0)
        call_fail(call, SERRATE_BAD_ARGUMENT, "approximate argument must be either none or tanh.");
    operands in = operands_take(call, 1, TAKES_FLOATS, "GeluKernelImpl");
    expr x = in.a;
    if (!uses_tanh) {
        expr erf_part = apply(IR_OP_ERF, times(x, like(x, M_SQRT1_2)));
        return operands_result(&in, times(times(x, like(x, 0.5)), plus(like(x, 1), erf_part)));
    }
    /* (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and does not cancel. */
    double slope = M_SQRT2 * M_2_SQRTPI;
    return operands_result(&in, gated(x, times(x, plus(like(x, slope), times(like(x, slope * 0.044715), squared(x))))));
}

static serrate_value softplus(call *call) {
    operands in = operands_take(call, 1, TAKES_FLOATS, NULL);
    expr beta = scalar_like(in.a, "beta");
    expr scaled = times(in.a, beta);
    expr smooth = expr_is(beta, 1) ? log_one_plus_exp(scaled) : over(log_one_plus_exp(scaled), beta);
    return operands_result(&in, choose(below(scalar_like(in.a, "threshold"), scaled), in.a, smooth));
}

static serrate_value mish(call *call) {
    operands in = operands_take(call, 1, TAKES_FLOATS, NULL);
    return operands_result(&in, times(in.a, apply(IR_OP_TANH, log_one_plus_exp(in.a))));
}

static serrate_value relu(call *call) {
    if (is_bool(operand_at(call, 0)))
        call_fail(call, SERRATE_BAD_ARGUMENT, "Boolean inputs not supported for relu");
    operands in = operands_take(call, 1, TAKES_NUMBERS, "clamp_min_scalar_cpu");
    expr zero = like(in.a, 0);
    return operands_result(&in, passing_where(larger(in.a, zero), inverted(at_most(in.a, zero)), in.a));
}

static serrate_value leaky_relu(call *call) {
    operands in = operands_take(call, 1, TAKES_FLOATS, NULL);
    expr x = in.a;
    return operands_result(&in, choose(below(like(x, 0), x), x, times(x, scalar_like(x, "negative_slope"))));
}

/* At zero, the gradient is that of the left side. */
static expr joined_at_zero(expr x, expr left, expr right) {
    return differentiated_as(choose(is_negative(x), left, right), choose(at_most(x, like(x, 0)), left, right));
}

static expr exponential_unit(expr x, expr alpha, expr scale) {
    return joined_at_zero(x, times(apply(IR_OP_EXPM1, x), times(alpha, scale)), times(x, scale));
}

static serrate_value elu(call *call) {
    operands in = operands_take(call, 1, TAKES_FLOATS, NULL);
    return operands_result(&in, exponential_unit(in.a, scalar_like(in.a, "alpha"), like(in.a, 1)));
}

static serrate_value selu(call *call) {
    operands in = operands_take(call, 1, TAKES_FLOATS, "elu_cpu");
    return operands_result(&in, exponential_unit(in.a, like(in.a, 1.6732632423543772), like(in.a, 1.0507009873554805)));
}

static serrate_value celu(call *call) {
    operands in = operands_take(call, 1, TAKES_FLOATS, "elu_cpu");
    expr x = in.a;
    expr alpha = scalar_like(x, "alpha");
    expr_require(inverted(is_zero(alpha)), SERRATE_BAD_ARGUMENT, "ZeroDivisionError: alpha cannot be 0 for CELU");
    expr curve = times(apply(IR_OP_EXPM1, times(x, reciprocal_of(alpha))), alpha);
    return operands_result(&in, joined_at_zero(x, curve, x));
}

static serrate_value softsign(call *call) {
    operands in = operands_take(call, 1, MAKES_FLOATS, NULL);
    return operands_result(&in, over(in.a, plus(magnitude(in.a), like(in.a, 1))));
}

static serrate_value tanhshrink(call *call) {
    operands in = operands_take(call, 1, MAKES_FLOATS, NULL);
    return operands_result(&in, minus(in.a, apply(IR_OP_TANH, in.a)));
}

static serrate_value hardshrink(call *call) {
    operands in = operands_take(call, 1, TAKES_FLOATS, NULL);
    expr limit = rounded_to(scalar_named(call, "lambd"), in.dtype);
    return operands_result(&in, choose(at_most(magnitude(in.a), limit), like(in.a, 0), in.a));
}

static serrate_value softshrink(call *call) {
    operands in = operands_take(call, 1, TAKES_FLOATS, NULL);
    expr limit = scalar_like(in.a, "lambd");
    expr_require(at_most(like(limit, 0), limit), SERRATE_BAD_ARGUMENT, "lambda must be in range [0, inf)");
    return operands_result(&in, minus(in.a, clamped(in.a, negated(limit), limit)));
}

static serrate_value threshold(call *call) {
    operands in = operands_take(call, 1, TAKES_NUMBERS, NULL);
    expr limit = scalar_converted(scalar_named(call, "threshold"), in.a.node->dtype);
    expr value = rounded_to(scalar_converted(scalar_named(call, "value"), in.dtype), in.dtype);
    return operands_result(&in, choose(at_most(in.a, limit), value, in.a));
}

static operands take_for_hardtanh(const call *call) {
    if (is_bool(operand_at(call, 0)))
        call_fail(call, SERRATE_BAD_ARGUMENT, "Bool inputs not supported for hardtanh");
    return operands_take(call, 1, TAKES_NUMBERS, "clamp_scalar_cpu");
}

/* Unlike clamp's, these limits do not promote an integer tensor: they are truncated. */
static expr hardtanh_limit(const operands *in, expr limit) {
    if (!is_float(in->a))
        limit = scalar_converted(limit, SERRATE_INT64);
    if (dtype_is_unsigned(in->dtype))
        limit = expr_checked(limit, inverted(is_negative(limit)), SERRATE_BAD_ARGUMENT,
                             "cannot do hardtanh on an unsigned type with negative limits");
    return rounded_to(scalar_converted(limit, in->dtype), in->dtype);
}

static serrate_value hardtanh(call *call) {
    expr low = scalar_named(call, "min_val");
    expr high = scalar_named(call, "max_val");
    expr is_reversed = below(cast(high, SERRATE_FLOAT64), cast(low, SERRATE_FLOAT64));
    low = expr_checked(low, inverted(is_reversed), SERRATE_BAD_VALUE, "min_val cannot be greater than max_val");
    operands in = take_for_hardtanh(call);
    low = hardtanh_limit(&in, low);
    return operands_result(&in, saturated(in.a, low, hardtanh_limit(&in, high)));
}

static serrate_value relu6(call *call) {
    operands in = take_for_hardtanh(call);
    return operands_result(&in, saturated(in.a, like(in.a, 0), like(in.a, 6)));
}

/* hardsigmoid, or for variant 1 hardswish, which is x times that. */
static serrate_value hard_gate(call *call) {
    operands in = operands_take(call, 1, TAKES_FLOATS, NULL);
    expr x = in.a;
    expr ramp = saturated(plus(x, like(x, 3)), like(x, 0), like(x, 6));
    return operands_result(&in, over(call->function->variant ? times(x, ramp) : ramp, like(x, 6)));
}

const function activation_functions[] = {
    {"sigmoid", "input", sigmoid},
    {"expit", "input", sigmoid},
    {"logsigmoid", "input", logsigmoid},
    {"silu", "input, inplace: bool = False", silu},
    {"gelu", "input, approximate: str = 'none'", gelu},
    {"softplus", "input, beta: Number = 1.0, threshold: Number = 20.0", softplus},
    {"mish", "input, inplace: bool = False", mish},
    {"relu", "input, inplace: bool = False", relu},
    {"relu6", "input, inplace: bool = False", relu6},
    {"leaky_relu", "input, negative_slope: Number = 0.01, inplace: bool = False", leaky_relu},
    {"elu", "input, alpha: Number = 1.0, inplace: bool = False", elu},
    {"selu", "input, inplace: bool = False", selu},
    {"celu", "input, alpha: Number = 1.0, inplace: bool = False", celu},
    {"softsign", "input", softsign},
    {"tanhshrink", "input", tanhshrink},
    {"hardshrink", "input, lambd: Number = 0.5", hardshrink},
    {"softshrink", "input, lambd: Number = 0.5", softshrink},
    {"threshold", "input, threshold: Number, value: Number, inplace: bool = False", threshold},
    {"hardtanh", "input, min_val: Number = -1.0, max_val: Number = 1.0, inplace: bool = False", hardtanh},
    {"hardsigmoid", "input, inplace: bool = False", hard_gate, 0},
    {"hardswish", "input, inplace: bool = False", hard_gate, 1},
    {0},
};
