/* Statistics that are made of several reductions. */
#include "frontend/functions/formula/align.h"
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/formula/norm.h"

static serrate_value aminmax(call *call) {
    fold along = fold_take(call);
    expr has_items = fold_has_items(&along, along.dims);
    if (call_has(call, "dim"))
        expr_require(has_items, SERRATE_OUT_OF_RANGE,
                     arena_format(&call->graph->arena, "aminmax: Expected reduction dim %d to have non-zero size.",
                                  dims_last(along.dims) - call->hidden));
    else
        expr_require(has_items, SERRATE_BAD_ARGUMENT,
                     "aminmax(): cannot compute aminmax over an empty dimension as the operation has no identity.");
    serrate_value x = given_value(call, "input");
    serrate_value dim = given_value(call, "dim");
    serrate_value keepdim = given_value(call, "keepdim");
    expr least = COMPOSE(call, "amin", x, dim, keepdim);
    return pair_result("min", least, "max", COMPOSE(call, "amax", x, dim, keepdim));
}

enum { VARIANCE, DEVIATION };

static serrate_value spread_and_mean(call *call) {
    if (!is_float(operand_at(call, 0)))
        call_fail(call, SERRATE_BAD_ARGUMENT, "%s only support floating point and complex dtypes", call_name(call));
    expr spread =
        expr_of_value(call, call_as(call, call->function->variant == VARIANCE ? "var" : "std", call->arguments));
    return pair_result(NULL, spread, NULL, expr_of_value(call, call_as(call, "mean", call->arguments)));
}

static serrate_value nanmean(call *call) {
    fold along = fold_take(call);
    serrate_dtype dtype = call_dtype(call, "dtype", along.input.node->dtype);
    if (!is_float(along.input) || !dtype_is_float(dtype))
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "nanmean(): expected input to have floating point or complex dtype but got %s",
                  dtype_torch_name(is_float(along.input) ? dtype : along.input.node->dtype));
    expr x = rounded_to(along.input, dtype);
    expr count = fold_with(&along, IR_OP_ADD, cast(equal(x, x), SERRATE_INT64));
    expr total = fold_with(&along, IR_OP_ADD, choose(is_nan(x), like(x, 0), x));
    return fold_result(&along, over(total, cast(count, x.node->dtype)), dtype);
}

static serrate_value renorm(call *call) {
    operands in = operands_take(call, 1, TAKES_FLOATS, NULL);
    expr x = in.a;
    if (call_rank(call, x.node) < 2)
        call_fail(call, SERRATE_BAD_ARGUMENT, "renorm: input needs at least 2 dimensions, got %d dimensions",
                  call_rank(call, x.node));
    expr order = cast(scalar_named(call, "p"), SERRATE_FLOAT64);
    expr most = scalar_like(x, "maxnorm");
    expr_require(below(like(order, 0), order), SERRATE_BAD_ARGUMENT, "renorm: non-positive-norm not supported");
    expr_require(at_most(like(most, 0), most), SERRATE_BAD_ARGUMENT, "renorm: expected maxnorm to be >= 0");
    fold along = fold_over(x, call_visible_dims(call, x.node) & ~dim_bit(call_dim(call, "dim", x.node)));
    expr norm = fold_norm(&along, x, order);
    expr factor = choose(below(most, norm), over(most, plus(norm, like(x, 1e-7))), like(x, 1));
    return operands_result(&in, times(x, fold_expand(&along, factor)));
}

/* --- Covariance --- */

/* The input as [variables, observations], in the working dtype. */
static expr take_observations(const call *call, serrate_dtype *dtype) {
    expr x = tensor_named(call, "input");
    if (call_rank(call, x.node) > 2)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "%s(): expected input to have two or fewer dimensions but got an input with %d dimensions",
                  call_name(call), call_rank(call, x.node));
    if (is_bool(x))
        call_fail(call, SERRATE_BAD_ARGUMENT, "cov(): bool dtype is not supported for input");
    *dtype = is_float(x) ? x.node->dtype : call->graph->default_dtype;
    while (call_rank(call, x.node) < 2)
        x = with_unit_axis(x, call->hidden);
    return rounded_to(x, *dtype);
}

/* One for each observation of `x`, in its shape. */
static expr weights_named(expr x, const char *name, dtype_category category) {
    const call *call = x.call;
    arena *arena = &call->graph->arena;
    if (!call_has(call, name))
        return like(x, 1);
    expr given = at_least_one_axis(tensor_named(call, name));
    if (dtype_category_of(given.node->dtype) != category)
        call_fail(call, SERRATE_BAD_ARGUMENT, "cov(): expected %s to have %s dtype but got %s with %s dtype", name,
                  category == DTYPE_FLOATING ? "floating point" : "integral", name,
                  dtype_torch_name(given.node->dtype));
    expr weights = cast(given, x.node->dtype);
    weights = expr_checked(weights, inverted(is_negative(weights)), SERRATE_BAD_ARGUMENT,
                           arena_format(arena, "cov(): %s cannot be negative", name));
    const char *pattern = arena_format(
        arena, "cov(): expected %s to have the same numel as there are observations in the input but got {} != {}",
        name);
    return align_along(weights, x, dim_bit(call->hidden + 1), (mismatch){SERRATE_BAD_ARGUMENT, pattern});
}

/* The sum of products of each row of `a` with each row of `b`. */
static expr row_products(expr a, expr b) {
    int rows = a.call->hidden;
    expr products = align_and_combine(IR_OP_MUL, with_unit_axis(a, rows + 1), with_unit_axis(b, rows));
    fold along = fold_over(products, dim_bit(rows + 2));
    return fold_with(&along, IR_OP_ADD, products);
}

static serrate_value squeezed_result(expr matrix, serrate_dtype dtype) {
    return tensor_result(COMPOSE(matrix.call, "squeeze", tensor_value(matrix)), dtype);
}

static serrate_value cov(call *call) {
    serrate_dtype dtype;
    expr x = take_observations(call, &dtype);
    fold along = fold_over(x, dim_bit(call->hidden + 1));
    expr reliability = weights_named(x, "aweights", DTYPE_FLOATING);
    expr weights = times(weights_named(x, "fweights", DTYPE_INTEGRAL), reliability);
    bool is_weighted = !expr_is(weights, 1);
    expr total = is_weighted ? fold_with(&along, IR_OP_ADD, weights) : fold_count(&along, x.node->dtype);
    if (is_weighted)
        expr_require(either(inverted(is_zero(total)), is_zero(fold_count(&along, SERRATE_INT64))), SERRATE_BAD_ARGUMENT,
                     "cov(): weights sum to zero, can't be normalized");
    expr deviations = minus(x, fold_expand(&along, over(fold_with(&along, IR_OP_ADD, times(x, weights)), total)));

    expr lost = scalar_like(x, "correction");
    if (call_has(call, "aweights"))
        lost = choose(is_zero(lost), lost,
                      times(lost, over(fold_with(&along, IR_OP_ADD, times(weights, reliability)), total)));
    expr freedom = larger(minus(total, lost), like(x, 0));
    return squeezed_result(over(row_products(deviations, times(deviations, weights)), freedom), dtype);
}

static serrate_value corrcoef(call *call) {
    serrate_dtype dtype;
    expr x = take_observations(call, &dtype);
    fold along = fold_over(x, dim_bit(call->hidden + 1));
    expr deviations = minus(x, fold_expand(&along, fold_mean(&along, x)));
    expr lengths = apply(IR_OP_SQRT, fold_with(&along, IR_OP_ADD, squared(deviations)));
    expr cosines = align_and_combine(IR_OP_DIV, over(row_products(deviations, deviations), lengths), lengths);
    return squeezed_result(smaller(larger(cosines, like(x, -1)), like(x, 1)), dtype);
}

#define CORRECTED "input: Tensor, dim: Ints = None, *, correction: Number = None, keepdim: bool = False"
#define UNBIASED "input: Tensor, dim: Ints = None, unbiased: bool = True, keepdim: bool = False"

const function statistics_functions[] = {
    {"aminmax", "input: Tensor, *, dim: int = None, keepdim: bool = False", aminmax},
    {"var_mean", CORRECTED, spread_and_mean, VARIANCE},
    {"var_mean", UNBIASED, spread_and_mean, VARIANCE},
    {"var_mean", "input: Tensor, unbiased: bool", spread_and_mean, VARIANCE},
    {"std_mean", CORRECTED, spread_and_mean, DEVIATION},
    {"std_mean", UNBIASED, spread_and_mean, DEVIATION},
    {"std_mean", "input: Tensor, unbiased: bool", spread_and_mean, DEVIATION},
    {"nanmean", "input: Tensor, dim: Ints = None, keepdim: bool = False, *, dtype: dtype = None", nanmean},
    {"renorm", "input: Tensor, p: Number, dim: int, maxnorm: Number", renorm},
    {"cov", "input: Tensor, *, correction: int = 1, fweights: Tensor = None, aweights: Tensor = None", cov},
    {"corrcoef", "input: Tensor", corrcoef},
    {0},
};
