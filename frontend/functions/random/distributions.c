/* Tensors of random numbers: rand, randn, randint and their `_like` forms, normal, bernoulli and multinomial. */
#include "frontend/functions/construct/extent.h"
#include "frontend/functions/construct/options.h"
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/formula/fold.h"
#include "frontend/functions/gradients/rule.h"
#include "frontend/functions/random/noise.h"
#include "frontend/shapes/shape.h"

#include <math.h>

#define NEGATIVE_SIZE "Trying to create tensor with negative dimension {}"

/* The shape and dtype of the tensor to fill. */
typedef struct sample {
    domain items;
    serrate_dtype dtype;
} sample;

/* From "input" or "size", and the options. */
static sample sample_take(call *call, serrate_dtype natural_dtype) {
    noise_begin(call);
    ir_node *model = call_tensor(call, "input");
    if (model) {
        options_check_format(call, model);
        return (sample){domain_of(call->graph, model, model->rank), options_dtype(call, model->dtype)};
    }
    sample made = {extent_start(call), options_dtype(call, natural_dtype)};
    int rank;
    const serrate_value *sizes = call_items(call, "size", &rank);
    for (int dim = 0; dim < rank; dim++)
        extent_push(&made.items, call_scalar(call, &sizes[dim], SERRATE_INT64), NEGATIVE_SIZE);
    return made;
}

static sample sample_take_floats(call *call, const char *kernel) {
    sample made = sample_take(call, call->graph->default_dtype);
    require_dtype(call, made.dtype, TAKES_FLOATS, kernel);
    return made;
}

static serrate_value sample_result(const sample *made, expr value) {
    return extent_result(&made->items, cast(value, made->dtype));
}

static expr real_named(const call *call, const char *name) {
    return cast(scalar_named(call, name), SERRATE_FLOAT64);
}

static serrate_value uniform(call *call) {
    sample made = sample_take_floats(call, "check_uniform_bounds");
    expr u = noise_uniform(call, &made.items, made.dtype);
    if (!call_has(call, "to"))
        return sample_result(&made, u);
    expr low = rounded_to(real_named(call, "from"), made.dtype);
    expr high = rounded_to(real_named(call, "to"), made.dtype);
    expr_require(at_most(low, high), SERRATE_BAD_ARGUMENT,
                 "uniform_ expects to return a [from, to) range, but found from > to");
    expr value = rounded_to(multiply_add(u, minus(high, low), low), made.dtype);
    return sample_result(&made, choose(below(value, high), value, low));
}

static void require_deviation(expr std) {
    expr_require(at_most(like(std, 0), std), SERRATE_BAD_ARGUMENT, "normal expects std >= 0.0");
}

static serrate_value normal(call *call) {
    sample made = sample_take_floats(call, "normal_kernel_cpu");
    expr z = noise_normal(call, &made.items, made.dtype);
    if (!call_has(call, "std"))
        return sample_result(&made, z);
    require_deviation(real_named(call, "std"));
    return sample_result(&made, multiply_add(z, scalar_like(z, "std"), scalar_like(z, "mean")));
}

static serrate_value normal_of_tensors(call *call) {
    noise_begin(call);
    operands in = operands_take(call, 2, TAKES_FLOATS, "normal_kernel_cpu");
    if (in.are_numbers)
        call_fail(call, SERRATE_BAD_CALL, "normal() needs a size if neither mean nor std is a tensor");
    domain items = domain_of(call->graph, in.shape.node, in.shape.node->rank);
    expr std = expr_checked(in.b, at_most(like(in.b, 0), in.b), SERRATE_BAD_ARGUMENT,
                            "normal expects all elements of std >= 0.0");
    /* As in PyTorch, a sample passes no gradient to its distribution. */
    return operands_result(&in, detached(multiply_add(noise_normal(call, &items, in.dtype), std, in.a)));
}

static serrate_value exponential(call *call) {
    sample made = sample_take_floats(call, "exponential_cpu");
    expr rate = real_named(call, "lambd");
    expr_require(below(like(rate, 0), rate), SERRATE_BAD_ARGUMENT, "exponential_ expects lambda > 0.0");
    expr waited = noise_exponential(call, &made.items, made.dtype);
    return sample_result(&made, over(waited, cast(rate, waited.node->dtype)));
}

/* The high word of the product of two uint64s. */
static expr high_product(expr a, expr b) {
    expr width = like(a, 32);
    expr low_half = like(a, UINT32_MAX);
    expr a_low = both(a, low_half);
    expr b_low = both(b, low_half);
    expr a_high = combine(IR_OP_SHR, a, width);
    expr b_high = combine(IR_OP_SHR, b, width);
    expr first = plus(times(a_high, b_low), combine(IR_OP_SHR, times(a_low, b_low), width));
    expr second = plus(times(a_low, b_high), both(first, low_half));
    return plus(times(a_high, b_high), plus(combine(IR_OP_SHR, first, width), combine(IR_OP_SHR, second, width)));
}

static void require_within_dtype(expr bound, serrate_dtype dtype, const char *name) {
    if (dtype_is_float(dtype) || dtype == SERRATE_INT64)
        return;
    expr fits = both(equal(cast(cast(bound, dtype), SERRATE_INT64), bound),
                     dtype == SERRATE_UINT64 ? at_most(like(bound, 0), bound) : equal(bound, bound));
    expr_require(
        fits, SERRATE_BAD_ARGUMENT,
        arena_format(&bound.call->graph->arena, "%s is out of bounds for %s", name, serrate_dtype_name(dtype)));
}

static serrate_value integers(call *call) {
    sample made = sample_take(call, SERRATE_INT64);
    expr high = cast(scalar_named(call, "high"), SERRATE_INT64);
    expr low = expr_expand(call_has(call, "low") ? scalar_like(high, "low") : like(high, 0), high);
    high = expr_expand(high, low);
    ir_require(call->graph, below(low, high).node,
               &(ir_diagnostic){SERRATE_BAD_ARGUMENT,
                                "random_ expects 'from' to be less than 'to', but got from={} >= to={}",
                                2,
                                {low.node, high.node}});
    require_within_dtype(low, made.dtype, "from");
    require_within_dtype(minus(high, like(high, 1)), made.dtype, "to - 1");
    expr offset = high_product(noise_bits(call, &made.items), cast(minus(high, low), SERRATE_UINT64));
    return sample_result(&made, plus(low, cast(offset, SERRATE_INT64)));
}

static serrate_value permutation(call *call) {
    noise_begin(call);
    domain items = extent_start(call);
    extent_push_named(call, &items, "n", "n must be non-negative, got {}");
    expr order = COMPOSE(call, "argsort", tensor_value(cast(noise_bits(call, &items), SERRATE_INT64)));
    return tensor_result(order, options_dtype(call, SERRATE_INT64));
}

static serrate_value bernoulli(call *call) {
    sample made = sample_take(call, SERRATE_BOOL);
    ir_node *x = call_tensor(call, "input");
    expr p = {call, call_has(call, "p") ? call_operand(call, "p").node : x};
    if (call_has(call, "p") && operand_is_number(call, 1))
        p = cast(p, made.dtype == SERRATE_FLOAT64 ? SERRATE_FLOAT64 : SERRATE_FLOAT32);
    else
        p.node = call_broadcast_to(call, p.node, x);
    require_dtype(call, p.node->dtype, TAKES_FLOATS, "bernoulli_tensor_cpu_p_");
    p = cast(p, working_dtype(p.node->dtype));
    p = expr_checked(p, both(at_most(like(p, 0), p), at_most(p, like(p, 1))), SERRATE_BAD_ARGUMENT,
                     "Expected p_in >= 0 && p_in <= 1 to be true, but got false.");
    return sample_result(&made, noise_below(&made.items, p));
}

/* Each draw finds its place among the running totals. An item of weight zero adds nothing, so none lands on it. */
static serrate_value with_replacement(const fold *along, expr weights, term count) {
    const call *call = weights.call;
    expr totals = COMPOSE(call, "cumsum", tensor_value(weights), int_value(-1));
    domain draws = domain_of(call->graph, weights.node, weights.node->rank - 1);
    domain_push(&draws, count);
    expr total = fold_with(along, IR_OP_MAX, totals);
    expr targets = times(noise_uniform(call, &draws, SERRATE_FLOAT64), total);
    serrate_value right = {SERRATE_KIND_BOOL, .name = "right", .as.boolean = true};
    return COMPOSE_VALUE(call, "searchsorted", tensor_value(totals), tensor_value(targets), right);
}

/* Each item waits an exponential time at the rate of its weight, and they are taken as they arrive. */
static serrate_value without_replacement(expr weights, term count) {
    const call *call = weights.call;
    domain items = domain_of(call->graph, weights.node, weights.node->rank);
    term length = domain_length(&items, items.shape.rank - 1);
    term_require(&items, term_binary(&items, IR_OP_LE, count, length),
                 (term_diagnostic){SERRATE_BAD_ARGUMENT,
                                   "cannot sample n_sample > prob_dist.size(-1) samples without replacement"});
    expr speeds = over(weights, cast(noise_exponential(call, &items, SERRATE_FLOAT32), SERRATE_FLOAT64));
    if (ir_is_const(count.node, 1))
        return COMPOSE_VALUE(call, "argmax", tensor_value(speeds), int_value(-1),
                             (serrate_value){SERRATE_KIND_BOOL, .as.boolean = true});
    serrate_value fastest = COMPOSE_VALUE(call, "topk", tensor_value(speeds), given_value(call, "num_samples"));

    /* Every row has that many, so the result is regular. */
    domain result = domain_of(call->graph, weights.node, weights.node->rank - 1);
    reading source = reading_start(&result, expr_of_value(call, fastest.as.items[1]).node, result.shape.rank);
    int last = domain_push(&result, count);
    reading_follow(&source, last, last);
    return call_result(call, reading_finish(&source));
}

static serrate_value multinomial(call *call) {
    noise_begin(call);
    expr given = tensor_named(call, "input");
    int rank = call_rank(call, given.node);
    if (rank < 1 || rank > 2)
        call_fail(call, SERRATE_BAD_ARGUMENT, "prob_dist must be 1 or 2 dim");
    if (!is_float(given))
        call_fail(call, SERRATE_BAD_ARGUMENT, "multinomial only supports floating-point dtypes for input, got: %s",
                  dtype_torch_name(given.node->dtype));
    expr weights = cast(given, SERRATE_FLOAT64);
    fold along = fold_over(weights, dim_bit(weights.node->rank - 1));
    domain items = domain_of(call->graph, weights.node, weights.node->rank);
    term count = call_scalar(call, call_argument(call, "num_samples"), SERRATE_INT64);
    term_require(&items, term_binary(&items, IR_OP_LT, term_int(&items, 0), count),
                 (term_diagnostic){SERRATE_BAD_ARGUMENT, "cannot sample n_sample <= 0 samples"});
    expr is_sound = both(at_most(like(weights, 0), weights), is_finite(weights));
    expr_require(fold_with(&along, IR_OP_AND, is_sound), SERRATE_BAD_ARGUMENT,
                 "probability tensor contains either `inf`, `nan` or element < 0");
    expr_require(fold_with(&along, IR_OP_OR, below(like(weights, 0), weights)), SERRATE_BAD_ARGUMENT,
                 "invalid multinomial distribution (sum of probabilities <= 0)");
    return call_bool(call, "replacement") ? with_replacement(&along, weights, count)
                                          : without_replacement(weights, count);
}

#define SIZED "size: Ints, *, " TENSOR_OPTIONS
#define LIKE_OPTIONS "*, " TENSOR_OPTIONS ", " MEMORY_FORMAT

const function distribution_functions[] = {
    {"rand", SIZED, uniform},
    {"randn", SIZED, normal},
    {"randint", "high: int, " SIZED, integers},
    {"randint", "low: int, high: int, " SIZED, integers},
    {"randperm", "n: int, *, " TENSOR_OPTIONS, permutation},
    {"rand_like", "input: Tensor, " LIKE_OPTIONS, uniform},
    {"randn_like", "input: Tensor, " LIKE_OPTIONS, normal},
    {"randint_like", "input: Tensor, high: int, " LIKE_OPTIONS, integers},
    {"randint_like", "input: Tensor, low: int, high: int, " LIKE_OPTIONS, integers},
    {"normal", "mean, std = 1.0", normal_of_tensors},
    {"normal", "mean: float, std: float, " SIZED, normal},
    {"bernoulli", "input: Tensor, p = None", bernoulli},
    {"multinomial", "input: Tensor, num_samples: int, replacement: bool = False", multinomial},

    {"Tensor.bernoulli_", "input: Tensor, p = 0.5, *, inplace: bool = True", bernoulli},
    {"Tensor.uniform", "input: Tensor, from: float = 0, to: float = 1", uniform},
    {"Tensor.normal", "input: Tensor, mean: float = 0, std: float = 1", normal},
    {"Tensor.exponential", "input: Tensor, lambd: float = 1", exponential},
    {0},
};
