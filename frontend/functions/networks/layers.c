/* Layers that are nearly elementwise: glu, prelu and softmin. */
#include "frontend/functions/formula/align.h"
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/formula/operands.h"
#include "frontend/shapes/broadcast.h"
#include "frontend/shapes/shape.h"

/* The half of `dim` that starts at `start`. Both halves get the one length, so that they are known to match. */
static expr half_from(expr x, int dim, expr half, expr start) {
    domain result = domain_of(x.call->graph, x.node, dim);
    reading source = reading_start(&result, x.node, dim);
    term position = domain_position(&result, domain_push(&result, term_of(half.node)));
    reading_index(&source, dim, term_binary(&result, IR_OP_ADD, position, term_of(start.node)));
    return (expr){x.call, reading_finish(&source)};
}

static serrate_value glu(call *call) {
    if (call_rank(call, call_tensor(call, "input")) == 0)
        call_fail(call, SERRATE_BAD_ARGUMENT, "glu does not support scalars because halving size must be even");
    operands in = operands_take(call, 1, TAKES_FLOATS, NULL);
    int dim = call_dim(call, "dim", in.a.node);
    call_require_independent(call, in.a.node, dim_bit(dim));
    expr length = axis_length(in.a, dim);
    expr half = over(length, like(length, 2));
    const char *pattern = arena_format(
        &call->graph->arena, "Halving dimension must be even, but dimension %d is size {}", dim - call->hidden);
    ir_require(call->graph, equal(plus(half, half), length).node,
               &(ir_diagnostic){SERRATE_BAD_ARGUMENT, pattern, 1, {length.node}});
    expr gate = COMPOSE(call, "sigmoid", tensor_value(half_from(in.a, dim, half, half)));
    return tensor_result(times(half_from(in.a, dim, half, like(half, 0)), gate), in.dtype);
}

/* One slope for all, or one for each channel. */
static expr slopes_for(expr x, expr slopes) {
    const call *call = x.call;
    int rank = call_rank(call, slopes.node);
    if (rank > 1)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "prelu: Expected `weight` to be a scalar or 1D tensor, but got: ndim = %d", rank);
    if (rank == 0)
        return slopes;
    verdict is_unit = broadcast_is_unit(call->graph, slopes.node->axes[call->hidden]);
    if (is_unit == VERDICT_YES)
        return (expr){call, shape_remove_units(call->graph, slopes.node, dim_bit(call->hidden))};
    if (call_rank(call, x.node) < 2)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "Mismatch of parameter numbers and input channel size. The input has one channel.");
    mismatch otherwise = {SERRATE_BAD_ARGUMENT, "Mismatch of parameter numbers and input channel size. Found "
                                                "parameter numbers = {} and channel size = {}."};
    if (is_unit == VERDICT_DEPENDS_ON_DATA) {
        while (slopes.node->rank < x.node->rank - 1)
            slopes = with_unit_axis(slopes, slopes.node->rank);
        expr model = x;
        align_pair(&slopes, &model);
        return align_exactly(slopes, x, otherwise);
    }
    return align_along(slopes, x, dim_bit(call->hidden + 1), otherwise);
}

static serrate_value prelu(call *call) {
    serrate_dtype dtype = call_tensor(call, "input")->dtype;
    expr slopes = tensor_named(call, "weight");
    if (slopes.node->dtype != dtype)
        call_fail(call, SERRATE_BAD_ARGUMENT, "prelu: Type promoting not supported. Got %s and %s",
                  dtype_torch_name(dtype), dtype_torch_name(slopes.node->dtype));
    operands in = operands_take(call, 1, TAKES_FLOATS, NULL);
    expr x = in.a;
    return operands_result(&in, choose(below(like(x, 0), x), x, times(x, slopes_for(x, rounded_to(slopes, dtype)))));
}

static serrate_value softmin(call *call) {
    return COMPOSE_VALUE(call, "softmax", COMPOSE_VALUE(call, "neg", given_value(call, "input")),
                         given_value(call, "dim"), given_value(call, "dtype"));
}

const function layer_functions[] = {
    {"glu", "input: Tensor, dim: int = -1", glu},
    {"prelu", "input: Tensor, weight: Tensor", prelu},
    {"softmin", "input: Tensor, dim: int = None, *, dtype: dtype = None", softmin},
    {0},
};
