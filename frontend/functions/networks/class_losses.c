/* Losses over classes, which lie along dimension 1 of the input, or along its only one: nll_loss and cross_entropy. */
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/lookup/gather.h"
#include "frontend/functions/networks/loss.h"
#include "frontend/shapes/shape.h"

typedef struct classes {
    fold along; /* its input is the log-probabilities, in the working dtype */
    int dim;
    expr weights; /* in the input's shape */
    serrate_dtype dtype;
} classes;

static expr class_weights(const call *call, const classes *all) {
    expr x = all->along.input;
    if (!call_has(call, "weight"))
        return expr_expand(like(x, 1), x);
    expr weights = tensor_named(call, "weight");
    if (weights.node->dtype != all->dtype)
        call_fail(call, SERRATE_BAD_ARGUMENT, "expected scalar type %s but found %s", dtype_torch_name(all->dtype),
                  dtype_torch_name(weights.node->dtype));
    return align_along(cast(weights, x.node->dtype), x, all->along.dims,
                       (mismatch){SERRATE_BAD_ARGUMENT,
                                  "weight tensor should be defined either for all {} classes or no classes but got "
                                  "weight tensor of shape: [{}]",
                                  true});
}

enum { OF_LOG_PROBABILITIES, OF_LOGITS };

static classes take_classes(const call *call) {
    expr x = tensor_named(call, "input");
    int rank = call_rank(call, x.node);
    if (rank == 0)
        call_fail(call, SERRATE_BAD_VALUE, "Expected 1 or more dimensions (got 0)");
    classes all = {.dim = call->hidden + (rank > 1), .dtype = x.node->dtype};
    bool has_logits = call->function->variant == OF_LOGITS;
    require_dtype(call, all.dtype, TAKES_FLOATS, has_logits ? "log_softmax_lastdim_kernel_impl" : "nll_loss_out_frame");
    all.along = fold_over(rounded_to(x, all.dtype), dim_bit(all.dim));
    if (has_logits)
        all.along.input = COMPOSE(call, "log_softmax", tensor_value(all.along.input), dim_value(call, all.dim));
    all.weights = class_weights(call, &all);
    return all;
}

static expr smoothing_of(const classes *all) {
    expr x = all->along.input;
    if (!call_has(x.call, "label_smoothing"))
        return like(x, 0);
    expr smoothing = scalar_like(x, "label_smoothing");
    expr_require(at_most(smoothing, like(x, 1)), SERRATE_BAD_ARGUMENT, "label_smoothing must be between 0.0 and 1.0.");
    return smoothing;
}

/* --- Targets that name a class --- */

/* The int64 targets, in the shape of the input without its classes. */
static expr take_targets(const classes *all) {
    expr x = all->along.input;
    const call *call = x.call;
    expr targets = tensor_named(call, "target");
    serrate_dtype dtype = targets.node->dtype;
    if (dtype != SERRATE_INT64 && dtype != SERRATE_UINT8)
        call_fail(call, SERRATE_BAD_ARGUMENT, "expected scalar type Long but found %s", dtype_torch_name(dtype));
    int rank = call_rank(call, x.node);
    if (rank <= 2 && call_rank(call, targets.node) > 1)
        call_fail(call, SERRATE_BAD_ARGUMENT, "0D or 1D target tensor expected, multi-target not supported");
    if (rank == 1 && call_rank(call, targets.node) == 1) {
        expr count = axis_length(targets, call->hidden);
        expr_require(equal(count, like(count, 1)), SERRATE_BAD_VALUE, "For 1D input, 1D target must have size 1");
        targets.node = shape_remove_units(call->graph, targets.node, dim_bit(call->hidden));
    }
    mismatch otherwise = {SERRATE_BAD_VALUE, "Expected input batch_size ({}) to match target batch_size ({}).", true};
    if (rank > 2)
        otherwise = (mismatch){SERRATE_BAD_ARGUMENT, "Expected target size [], got []", true};
    return align_exactly(cast(targets, SERRATE_INT64), fold_with(&all->along, IR_OP_ADD, x), otherwise);
}

/* The item of `x`, which has the input's shape, that each target names; zero where it does not count. */
static expr at_targets(const classes *all, expr x, expr targets, expr counts) {
    const call *call = x.call;
    domain result = domain_of(call->graph, targets.node, targets.node->rank);
    reading source = reading_start(&result, x.node, all->dim);
    for (int dim = all->dim + 1; dim < x.node->rank; dim++)
        reading_follow(&source, dim, dim - 1);
    expr is_within = {call, lookup_is_within(&result, term_of(targets.node), reading_length(&source, all->dim)).node};
    term checked =
        term_check(&result, term_of(targets.node), term_of(either(is_within, inverted(counts)).node),
                   (term_diagnostic){SERRATE_OUT_OF_RANGE, "Target {} is out of bounds.", term_of(targets.node)});
    reading_restrict(&source, term_of(counts.node));
    reading_index(&source, all->dim, checked);
    return choose(counts, (expr){call, reading_finish(&source)}, like(x, 0));
}

static serrate_value loss_of_targets(const classes *all) {
    expr x = all->along.input;
    expr targets = take_targets(all);
    expr counts = unequal(targets, scalar_like(targets, "ignore_index"));
    expr losses = at_targets(all, negated(times(x, all->weights)), targets, counts);

    expr smoothing = smoothing_of(all);
    expr of_all = choose(counts, negated(fold_mean(&all->along, times(x, all->weights))), like(x, 0));
    expr smoothed = plus(times(minus(like(x, 1), smoothing), losses), times(smoothing, of_all));
    losses = choose(below(like(x, 0), smoothing), smoothed, losses);
    return loss_weighted_result(losses, at_targets(all, all->weights, targets, counts), all->dtype);
}

/* --- Targets that give each class a probability --- */

static serrate_value loss_of_probabilities(const classes *all) {
    const call *call = all->along.input.call;
    expr given = tensor_named(call, "target");
    expr ignored = scalar_named(call, "ignore_index");
    expr_require(is_negative(ignored), SERRATE_BAD_ARGUMENT, "ignore_index is not supported for floating point target");
    operand typed[] = {call_operand(call, "input"), call_operand(call, "target")};
    serrate_dtype dtype = call_promote(call, typed, 2);
    expr x = cast(times(all->along.input, all->weights), working_dtype(dtype));
    expr targets = align_exactly(cast(given, x.node->dtype), x,
                                 (mismatch){SERRATE_BAD_ARGUMENT, "Expected target size [], got []", true});
    expr smoothing = cast(larger(smoothing_of(all), like(all->weights, 0)), x.node->dtype);
    if (!expr_is(smoothing, 0)) {
        expr share = over(smoothing, cast(axis_length(x, all->dim), x.node->dtype));
        targets = plus(times(targets, minus(like(x, 1), smoothing)), share);
    }
    return loss_result(negated(fold_with(&all->along, IR_OP_ADD, times(x, targets))), dtype);
}

static serrate_value class_loss(call *call) {
    classes all = take_classes(call);
    expr given = tensor_named(call, "target");
    bool has_probabilities =
        call->function->variant == OF_LOGITS && is_float(given) && given.node->rank == all.along.input.node->rank;
    return has_probabilities ? loss_of_probabilities(&all) : loss_of_targets(&all);
}

#define CLASSES \
    "input: Tensor, target: Tensor, weight: Tensor = None, " SIZE_AVERAGE ", ignore_index: int = -100, " REDUCE

const function class_loss_functions[] = {
    {"nll_loss", CLASSES, class_loss, OF_LOG_PROBABILITIES},
    {"cross_entropy", CLASSES ", label_smoothing: float = 0.0", class_loss, OF_LOGITS},
    {0},
};
