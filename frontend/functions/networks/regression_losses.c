/* Losses that measure how far each element is from its target. */
#include "frontend/functions/gradients/rule.h"
#include "frontend/functions/networks/loss.h"

#include <math.h>

static expr error_of(const operands *in) {
    return expr_expand(minus(in->a, in->b), in->shape);
}

enum { MEAN_OVER_ELEMENTS, MEAN_OVER_WEIGHTS };

/* The result, once the losses are scaled by "weight" if there is one. */
static serrate_value scaled_result(const operands *in, expr losses, int mean) {
    const call *call = losses.call;
    if (!call_has(call, "weight"))
        return loss_result(losses, in->dtype);
    operand typed[] = {call_operand(call, "input"), call_operand(call, "target"), call_operand(call, "weight")};
    serrate_dtype dtype = call_promote(call, typed, 3);
    expr weights =
        align_exactly(rounded_to(tensor_named(call, "weight"), dtype), losses,
                      (mismatch){SERRATE_BAD_VALUE, "Weights and input must have the same size. Got [] and []"});
    losses = times(cast(losses, weights.node->dtype), weights);
    return loss_weighted_result(losses, mean == MEAN_OVER_WEIGHTS ? weights : (expr){0}, dtype);
}

static serrate_value mse_loss(call *call) {
    operands in = operands_take(call, 2, TAKES_FLOATS, "mse_cpu");
    return scaled_result(&in, squared(error_of(&in)), MEAN_OVER_WEIGHTS);
}

static serrate_value l1_loss(call *call) {
    operands in = operands_take(call, 2, TAKES_FLOATS, NULL);
    return scaled_result(&in, magnitude(error_of(&in)), MEAN_OVER_WEIGHTS);
}

static serrate_value smooth_l1_loss(call *call) {
    operands in = operands_take(call, 2, TAKES_FLOATS, "smooth_l1_cpu");
    expr beta = scalar_like(in.a, "beta");
    expr_require(at_most(like(beta, 0), beta), SERRATE_BAD_ARGUMENT,
                 "smooth_l1_loss does not support negative values for beta.");
    expr gap = magnitude(error_of(&in));
    expr half = like(gap, 0.5);
    return loss_result(
        choose(below(gap, beta), over(times(times(half, gap), gap), beta), minus(gap, times(half, beta))), in.dtype);
}

static serrate_value huber_loss(call *call) {
    operands in = operands_take(call, 2, TAKES_FLOATS, "huber_cpu");
    in.dtype = is_float(operand_at(call, 0)) ? operand_at(call, 0).node->dtype : in.dtype; /* as in PyTorch */
    expr delta = scalar_like(in.a, "delta");
    expr_require(below(like(delta, 0), delta), SERRATE_BAD_ARGUMENT,
                 "huber_loss does not support non-positive values for delta.");
    expr gap = magnitude(error_of(&in));
    expr half = like(gap, 0.5);
    expr losses = choose(below(gap, delta), times(times(half, gap), gap), times(delta, minus(gap, times(half, delta))));
    return scaled_result(&in, losses, MEAN_OVER_ELEMENTS);
}

static serrate_value poisson_nll_loss(call *call) {
    operands in = operands_take(call, 2, MAKES_FLOATS, NULL);
    expr x = in.a;
    expr target = in.b;
    expr losses = call_bool(call, "log_input")
                      ? minus(apply(IR_OP_EXP, x), times(target, x))
                      : minus(x, times(target, apply(IR_OP_LOG, plus(x, scalar_like(x, "eps")))));
    if (call_bool(call, "full")) {
        expr spread = times(like(x, 0.5), apply(IR_OP_LOG, times(like(x, 2 * M_PI), target)));
        expr stirling = plus(minus(times(target, apply(IR_OP_LOG, target)), target), spread);
        losses = plus(losses, choose(at_most(target, like(x, 1)), like(x, 0), stirling));
    }
    return loss_result(expr_expand(losses, in.shape), in.dtype);
}

/* The variance may lack the input's last dimension. */
static serrate_value gaussian_nll_loss(call *call) {
    operands in = operands_take(call, 2, TAKES_FLOATS, NULL);
    operand typed[] = {call_operand(call, "input"), call_operand(call, "target"), call_operand(call, "var")};
    serrate_dtype dtype = call_promote(call, typed, 3);
    expr variance = rounded_to(tensor_named(call, "var"), dtype);
    int missing = operand_is_number(call, 2) ? 0 : call_tensor(call, "input")->rank - variance.node->rank;
    if (missing != 0 && missing != 1)
        call_fail(call, SERRATE_BAD_VALUE, "var is of incorrect size");
    variance =
        expr_checked(variance, inverted(is_negative(variance)), SERRATE_BAD_VALUE, "var has negative entry/entries");
    variance = missing ? with_unit_axis(variance, variance.node->rank) : variance;
    variance = differentiated_as(larger(variance, scalar_like(variance, "eps")), variance);
    expr error = cast(error_of(&in), variance.node->dtype);
    align_pair(&error, &variance);
    expr losses = times(like(error, 0.5), plus(apply(IR_OP_LOG, variance), over(squared(error), variance)));
    return loss_result(call_bool(call, "full") ? plus(losses, like(losses, log(2 * M_PI) / 2)) : losses, dtype);
}

#define PAIR "input: Tensor, target: Tensor, "

const function regression_loss_functions[] = {
    {"mse_loss", PAIR REDUCTION ", weight: Tensor = None", mse_loss},
    {"l1_loss", PAIR REDUCTION ", weight: Tensor = None", l1_loss},
    {"smooth_l1_loss", PAIR REDUCTION ", beta: float = 1.0", smooth_l1_loss},
    {"huber_loss", PAIR "reduction: str = 'mean', delta: float = 1.0, weight: Tensor = None", huber_loss},
    {"poisson_nll_loss",
     PAIR "log_input: bool = True, full: bool = False, " SIZE_AVERAGE ", eps: float = 1e-08, " REDUCE,
     poisson_nll_loss},
    {"gaussian_nll_loss", PAIR "var, full: bool = False, eps: float = 1e-06, reduction: str = 'mean'",
     gaussian_nll_loss},
    {0},
};
