/* batch_norm, instance_norm and group_norm, which standardise an input of shape [batch, channels, ...]. */
#include "frontend/calls/in_place.h"
#include "frontend/functions/formula/align.h"
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/formula/fold.h"
#include "frontend/functions/gradients/rule.h"

typedef struct moments {
    expr mean, variance;
} moments;

/* In two passes, so that a large mean does no harm. */
static moments moments_of(const fold *along) {
    expr mean = fold_mean(along, along->input);
    return (moments){mean, fold_mean(along, squared(minus(along->input, fold_expand(along, mean))))};
}

/* The input, in the working dtype. Parameters have its dtype, or float32 if that is a 16-bit float. */
static expr take_input(const call *call, const char *kernel) {
    static const char *const parameters[] = {"weight", "bias", "running_mean", "running_var"};
    expr x = tensor_named(call, "input");
    serrate_dtype dtype = x.node->dtype;
    if (call_rank(call, x.node) < 2)
        call_fail(call, SERRATE_BAD_ARGUMENT, "Expected at least 2 dimensions for input tensor but received %d",
                  call_rank(call, x.node));
    require_dtype(call, dtype, TAKES_FLOATS, kernel);
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        const ir_node *parameter = call_tensor(call, parameters[i]);
        if (parameter && parameter->dtype != dtype && parameter->dtype != working_dtype(dtype))
            call_fail(call, SERRATE_BAD_ARGUMENT, "mixed dtype (CPU): expected %s to have scalar type %s but found %s",
                      parameters[i], dtype_torch_name(dtype), dtype_torch_name(parameter->dtype));
    }
    return rounded_to(x, dtype);
}

/* `items`, which come from the argument `name`, along the channels of `model`: its second dimension, or its only one.
 */
static expr along_channels(expr items, expr model, const char *name) {
    const call *call = model.call;
    const char *pattern = arena_format(&call->graph->arena, "%s should contain {} elements not {}", name);
    mismatch otherwise = {SERRATE_BAD_ARGUMENT, pattern, true};
    if (call_has(call, "num_groups"))
        otherwise = (mismatch){SERRATE_BAD_ARGUMENT,
                               arena_format(&call->graph->arena,
                                            "Expected %s to be a vector of size equal to the number of channels in "
                                            "input, but got %s of shape [] and input of shape []",
                                            name, name)};
    return align_along(items, model, dim_bit(call->hidden + (call_rank(call, model.node) > 1)), otherwise);
}

static expr per_channel(expr model, const char *name) {
    return along_channels(cast(tensor_named(model.call, name), model.node->dtype), model, name);
}

static expr scale_for(expr variance) {
    return reciprocal_of(apply(IR_OP_SQRT, plus(variance, scalar_like(variance, "eps"))));
}

/* `mean` and `scale` have the shape of `x`. */
static expr standardised(expr x, expr mean, expr scale) {
    const call *call = x.call;
    expr result = times(minus(x, mean), scale);
    if (call_has(call, "weight"))
        result = times(result, per_channel(x, "weight"));
    if (call_has(call, "bias"))
        result = plus(result, per_channel(x, "bias"));
    return cast(result, call_tensor(call, "input")->dtype);
}

/* --- batch_norm and instance_norm --- */

enum { OVER_BATCH, OVER_INSTANCE };

static expr by_running_statistics(expr x) {
    const call *call = x.call;
    if (!call_has(call, "running_mean") || !call_has(call, "running_var"))
        call_fail(call, SERRATE_BAD_ARGUMENT, "%s must be defined in evaluation mode",
                  call_has(call, "running_mean") ? "running_var" : "running_mean");
    expr mean = per_channel(x, "running_mean");
    expr scale = scale_for(cast(tensor_named(call, "running_var"), x.node->dtype));
    return standardised(x, mean, along_channels(scale, x, "running_var"));
}

/* The next value of a running statistic. `seen` has an item for each channel, or for each channel of each instance.
 * An empty batch leaves it as it was. */
static expr blended(expr seen, const char *name, expr is_empty) {
    const call *call = seen.call;
    if (call_rank(call, seen.node) > 1) {
        fold batch = fold_over(seen, dim_bit(call->hidden));
        seen = fold_mean(&batch, seen);
    }
    expr before = per_channel(seen, name);
    expr momentum = scalar_like(seen, "momentum");
    return choose(is_empty, before,
                  plus(times(momentum, detached(seen)), times(minus(like(seen, 1), momentum), before)));
}

static void update_running_statistics(const fold *along, moments seen) {
    static const char *const names[] = {"running_mean", "running_var"};
    const call *call = along->input.call;
    expr count = fold_count(along, seen.mean.node->dtype);
    expr values[] = {seen.mean, times(seen.variance, over(count, minus(count, like(count, 1))))};
    fold whole = fold_over(along->input, call_visible_dims(call, along->input.node));
    expr is_empty = is_zero(fold_count(&whole, SERRATE_INT64));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (call_has(call, names[i]))
            in_place_output(call, tensor_value(blended(values[i], names[i], is_empty)), *call_argument(call, names[i]));
}

static serrate_value batch_or_instance_norm(call *call) {
    bool is_per_instance = call->function->variant == OVER_INSTANCE;
    expr x = take_input(call, "batch_norm");
    if (!call_bool(call, is_per_instance ? "use_input_stats" : "training"))
        return tensor_value(by_running_statistics(x));

    uint32_t kept = dim_bit(call->hidden + 1) | (is_per_instance ? dim_bit(call->hidden) : 0);
    fold along = fold_over(x, call_visible_dims(call, x.node) & ~kept);
    /* A ragged row may have one item, as it may have none. */
    expr count = fold_count(&along, SERRATE_INT64);
    call_require_sizes(call, term_of(unequal(count, like(count, 1)).node), SERRATE_BAD_VALUE,
                       is_per_instance
                           ? "Expected more than 1 spatial element when training, got input size torch.Size([])"
                           : "Expected more than 1 value per channel when training, got input size torch.Size([])",
                       &x.node);
    moments seen = moments_of(&along);
    expr result = standardised(x, fold_expand(&along, seen.mean), fold_expand(&along, scale_for(seen.variance)));
    update_running_statistics(&along, seen);
    return tensor_value(result);
}

/* --- group_norm --- */

/* `x` with its channels split into `group_count` groups of `group_size`. */
static expr in_groups(expr x, expr group_count, expr group_size) {
    int channels = x.call->hidden + 1;
    domain result = domain_of(x.call->graph, x.node, channels);
    reading source = reading_start(&result, x.node, channels);
    term group = domain_position(&result, domain_push(&result, term_of(group_count.node)));
    term member = domain_position(&result, domain_push(&result, term_of(group_size.node)));
    term first = term_binary(&result, IR_OP_MUL, group, term_of(group_size.node));
    reading_index(&source, channels, term_binary(&result, IR_OP_ADD, first, member));
    return (expr){x.call, reading_finish(&source)};
}

/* A value of shape [batch, groups], in the shape of `x`. */
static expr over_channels(expr of_groups, expr x, expr group_size) {
    int channels = x.call->hidden + 1;
    domain whole = domain_of(x.call->graph, x.node, x.node->rank);
    reading source = reading_start(&whole, of_groups.node, channels);
    reading_index(&source, channels,
                  term_binary(&whole, IR_OP_DIV, domain_position(&whole, channels), term_of(group_size.node)));
    return (expr){x.call, reading_finish(&source)};
}

static serrate_value group_norm(call *call) {
    expr x = take_input(call, "GroupNormKernelImpl");
    int channels = call->hidden + 1;
    expr channel_count = axis_length(x, channels);
    expr group_count = scalar_like(channel_count, "num_groups");
    expr group_size = over(channel_count, group_count);
    expr divides = both(below(like(group_count, 0), group_count), equal(times(group_size, group_count), channel_count));
    static const char indivisible[] = "Expected number of channels in input to be divisible by num_groups";
    call_require_sizes(
        call, term_of(divides.node), SERRATE_BAD_ARGUMENT,
        arena_format(&call->graph->arena, "%s, but got input of shape [] and num_groups={}", indivisible),
        (ir_node *[]){x.node, group_count.node});
    expr_require(divides, SERRATE_BAD_ARGUMENT, indivisible);

    expr grouped = in_groups(x, group_count, group_size);
    fold along = fold_over(grouped, dims_before(grouped.node->rank) & ~dims_before(channels + 1));
    moments seen = moments_of(&along);
    return tensor_value(standardised(x, over_channels(seen.mean, x, group_size),
                                     over_channels(scale_for(seen.variance), x, group_size)));
}

/* torch.batch_norm and torch.instance_norm take all nine arguments, in another order than torch.nn.functional's. */
#define IN_TORCH_ORDER(flag) \
    "input: Tensor, weight: Tensor | None, bias: Tensor | None, running_mean: Tensor | None, running_var: Tensor | " \
    "None, " flag ": bool, momentum: float, eps: float, cudnn_enabled: bool"
#define AFFINE "weight: Tensor = None, bias: Tensor = None, "
#define STEP "momentum: float = 0.1, eps: float = 1e-05"

const function channel_norm_functions[] = {
    {"batch_norm",
     "input: Tensor, running_mean: Tensor | None, running_var: Tensor | None, " AFFINE "training: bool = False, " STEP,
     batch_or_instance_norm, OVER_BATCH},
    {"batch_norm", IN_TORCH_ORDER("training"), batch_or_instance_norm, OVER_BATCH},
    {"instance_norm",
     "input: Tensor, running_mean: Tensor = None, running_var: Tensor = None, " AFFINE
     "use_input_stats: bool = True, " STEP,
     batch_or_instance_norm, OVER_INSTANCE},
    {"instance_norm", IN_TORCH_ORDER("use_input_stats"), batch_or_instance_norm, OVER_INSTANCE},
    {"group_norm", "input: Tensor, num_groups: int, " AFFINE "eps: float = 1e-05, cudnn_enabled: bool = True",
     group_norm},
    {0},
};
