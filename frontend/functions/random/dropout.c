/* Dropout: of items, of whole channels, and the kind that keeps the mean and variance for selu. */
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/formula/operands.h"
#include "frontend/functions/random/noise.h"

/* A row's `variant`. The low bits count the dimensions of a channel, where the function's name says. */
enum { CHANNEL_RANK = 3, BY_CHANNEL = 4, IS_ALPHA = 8 };

/* How many leading dimensions tell apart the parts that are dropped as one. */
static int count_noisy_dims(const call *call, int rank) {
    int channel_rank = call->function->variant & CHANNEL_RANK;
    if (!(call->function->variant & BY_CHANNEL))
        return rank;
    if (channel_rank == 1 && rank != 2 && rank != 3)
        call_fail(call, SERRATE_BAD_ARGUMENT, "dropout1d: Expected 2D or 3D input, but received a %dD input.", rank);
    /* Unlike the other two, dropout2d takes an input with a dimension too few as a batch. */
    bool lacks_batch = channel_rank % 2 == 1 && rank != channel_rank + 2;
    if (rank + lacks_batch < 2)
        call_fail(call, SERRATE_BAD_ARGUMENT, "Feature dropout requires at least 2 dimensions in the input");
    return 2 - lacks_batch;
}

static serrate_value scaled_input(expr factor) {
    const call *call = factor.call;
    expr x = tensor_named(call, "input");
    return COMPOSE_VALUE(call, "mul", given_value(call, "input"), tensor_result(expr_expand(factor, x), x.node->dtype));
}

/* A dropped item takes selu's lowest value, and the whole is then scaled and shifted back. */
static serrate_value alpha_dropped(const domain *parts, expr p, expr x) {
    serrate_dtype dtype = x.node->dtype;
    expr lowest = like(p, -1.7580993408473766);
    expr kept = minus(like(p, 1), p);
    expr scale = reciprocal_of(apply(IR_OP_SQRT, times(multiply_add(squared(lowest), p, like(p, 1)), kept)));
    scale = choose(is_zero(kept), kept, scale);
    expr is_dropped = noise_below(parts, cast(p, SERRATE_FLOAT32));
    expr factor = rounded_to(scale, dtype);
    expr shift = choose(is_dropped, rounded_to(times(times(lowest, scale), kept), dtype),
                        rounded_to(negated(times(times(lowest, scale), p)), dtype));
    return COMPOSE_VALUE(x.call, "add", scaled_input(choose(is_dropped, like(factor, 0), factor)),
                         tensor_result(expr_expand(shift, x), dtype));
}

static serrate_value dropout(call *call) {
    bool drops = (call_bool(call, "training") || call_bool(call, "train")) &&
                 !expr_is(cast(scalar_named(call, "p"), SERRATE_FLOAT64), 0);
    if (drops)
        noise_begin(call);
    expr p = cast(scalar_named(call, "p"), SERRATE_FLOAT64);
    expr_require(both(at_most(like(p, 0), p), at_most(p, like(p, 1))), SERRATE_BAD_VALUE,
                 "dropout probability has to be between 0 and 1");
    expr x = tensor_named(call, "input");
    int noisy_count =
        drops || (call->function->variant & CHANNEL_RANK) == 1 ? count_noisy_dims(call, call_rank(call, x.node)) : 0;
    if (!drops)
        return call_self(call);
    if (!is_float(x))
        call_fail(call, SERRATE_BAD_ARGUMENT, "result type Float can't be cast to the desired output type %s",
                  dtype_torch_name(x.node->dtype));
    domain parts = domain_of(call->graph, x.node, call->hidden + noisy_count);
    return call->function->variant & IS_ALPHA ? alpha_dropped(&parts, p, x)
                                              : scaled_input(noise_dropout_factor(&parts, p, x.node->dtype));
}

#define DROPOUT(training) "input: Tensor, p: float = 0.5, training: bool = " training ", inplace: bool = False"

const function dropout_functions[] = {
    {"dropout", DROPOUT("True"), dropout},
    {"dropout", "input: Tensor, p: float, train: bool", dropout},
    {"dropout1d", DROPOUT("True"), dropout, BY_CHANNEL | 1},
    {"dropout2d", DROPOUT("True"), dropout, BY_CHANNEL | 2},
    {"dropout3d", DROPOUT("True"), dropout, BY_CHANNEL | 3},
    {"alpha_dropout", DROPOUT("False"), dropout, IS_ALPHA},
    {"feature_alpha_dropout", DROPOUT("False"), dropout, IS_ALPHA | BY_CHANNEL},
    {0},
};
