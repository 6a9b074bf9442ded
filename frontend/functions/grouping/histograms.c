/* Counting items by bin: bincount, histc and histogram. Counts are int64 and weights add up in float64, so each result
 * is rounded once. */
#include "frontend/functions/formula/align.h"
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/formula/operands.h"
#include "frontend/functions/gradients/rule.h"
#include "frontend/functions/grouping/items.h"
#include "frontend/functions/grouping/places.h"
#include "frontend/shapes/broadcast.h"
#include "frontend/shapes/shape.h"
#include "frontend/symbols/value.h"

/* Up to here, float32 finds an item's bin to well within half a bin. */
enum { MOST_BINS_IN_FLOAT32 = 1 << 18 };

/* `keys` has the shape of the items. */
static expr totals_by_key(const loose_items *items, expr bins, expr keys, expr keeps) {
    placed_items placed = places_by_key(bins, expr_expand(keys, items->x), keeps);
    if (!items->weights.node)
        return places_count(&placed);
    expr sums = places_fold(&placed, IR_OP_ADD, cast(items->weights, SERRATE_FLOAT64));
    return plus(sums, like(sums, 0)); /* an empty bin is -0.0 */
}

/* --- bincount --- */

static const char bincount_domain[] = "bincount only supports 1-d non-negative integral inputs.";

static expr bincount_weights(expr x) {
    static const char pattern[] = "weights should be 1-d and have the same length as input: [] against []";
    if (!call_has(x.call, "weights"))
        return (expr){0};
    return align_exactly(tensor_named(x.call, "weights"), x, (mismatch){SERRATE_BAD_ARGUMENT, pattern});
}

static serrate_value bincount(call *call) {
    expr x = tensor_named(call, "input");
    require_dtype(call, x.node->dtype, TAKES_INTEGERS, NULL);
    expr least = cast(scalar_named(call, "minlength"), SERRATE_INT64);
    expr_require(at_most(like(least, 0), least), SERRATE_BAD_ARGUMENT, "minlength should be >= 0");
    if (call_rank(call, x.node) != 1)
        call_fail(call, SERRATE_BAD_ARGUMENT, "%s", bincount_domain);
    expr weights = bincount_weights(x);

    expr keys = cast(x, SERRATE_INT64);
    expr checked = expr_checked(keys, at_most(like(keys, 0), keys), SERRATE_BAD_ARGUMENT, bincount_domain);
    expr highest = items_fold(&(loose_items){checked}, IR_OP_MAX, checked);
    highest = expr_checked(highest, below(highest, like(highest, (double)TENSOR_SIZE_LIMIT)), SERRATE_BAD_ARGUMENT,
                           "maximum value of input overflowed, it should be < 2^61");
    expr bins = places_of_bins(larger(least, plus(highest, like(highest, 1))));
    loose_items items = items_loosen(keys, weights);
    expr totals = totals_by_key(&items, bins, items.x, items.keeps);
    bool is_narrow = weights.node && weights.node->dtype == SERRATE_FLOAT32;
    return tensor_result(totals, is_narrow ? SERRATE_FLOAT32 : totals.node->dtype);
}

/* --- Bins of equal width --- */

/* `low` and `high` are in the working dtype. Each of the three has the axes of vmap, or none. */
typedef struct even_bins {
    expr low, high, count;
    serrate_dtype dtype; /* of the items */
} even_bins;

/* The least and greatest item, `margin` further apart if they are equal. Both are NaN if an item is. */
static even_bins span_of(const loose_items *items, even_bins bins, double margin) {
    expr has_nan = items_fold(items, IR_OP_OR, is_nan(items->x));
    expr low = items_fold(items, IR_OP_MIN, items->x);
    expr high = items_fold(items, IR_OP_MAX, items->x);
    expr is_empty = below(high, low);
    expr gap = choose(equal(low, high), like(low, margin), like(low, 0));
    expr nan = over(like(low, 0), like(low, 0));
    bins.low = choose(has_nan, nan, choose(is_empty, like(low, 0), minus(low, gap)));
    bins.high = choose(has_nan, nan, choose(is_empty, like(low, 1), plus(high, gap)));
    return bins;
}

/* Checks the range, and rounds it to the items' dtype. */
static even_bins settled(even_bins bins, const char *if_infinite, const char *if_reversed) {
    expr_require(both(is_finite(bins.low), is_finite(bins.high)), SERRATE_BAD_ARGUMENT, if_infinite);
    expr_require(at_most(bins.low, bins.high), SERRATE_BAD_ARGUMENT, if_reversed);
    bins.low = rounded_to(bins.low, bins.dtype);
    bins.high = rounded_to(bins.high, bins.dtype);
    return bins;
}

static expr is_within(expr x, expr low, expr high) {
    return both(at_most(low, x), at_most(x, high));
}

/* The float dtype in which positions among the bins are worked out. */
static serrate_dtype counting_dtype(const even_bins *bins) {
    term are_few = term_of(at_most(bins->count, like(bins->count, MOST_BINS_IN_FLOAT32)).node);
    bool is_narrow = bins->low.node->dtype == SERRATE_FLOAT32 && !are_few.dims &&
                     broadcast_decide(bins->count.call->graph, are_few) == VERDICT_YES;
    return is_narrow ? SERRATE_FLOAT32 : SERRATE_FLOAT64;
}

/* The int64 bin for a whole `position`, which may be anything. Adding 2^23 to a float32, or 2^52 to a float64, leaves
 * the number in its low bits, which is cheaper than a cast that has to saturate. */
static expr key_at(expr position, const even_bins *bins) {
    const call *call = position.call;
    bool is_narrow = position.node->dtype == SERRATE_FLOAT32;
    serrate_dtype integer = is_narrow ? SERRATE_INT32 : SERRATE_INT64;
    expr last = cast(minus(bins->count, like(bins->count, 1)), position.node->dtype);
    expr offset = like(position, is_narrow ? 0x1p23 : 0x1p52);
    position = plus(smaller(last, larger(like(position, 0), position)), offset);
    expr bits = {call, ir_bitcast(call->graph, position.node, integer)};
    return cast(minus(bits, (expr){call, ir_bitcast(call->graph, offset.node, integer)}), SERRATE_INT64);
}

/* The edge at a whole `position`, as linspace() has it. */
static expr edge_at(expr position, const even_bins *bins) {
    serrate_dtype working = bins->low.node->dtype;
    expr step = over(minus(bins->high, bins->low), cast(bins->count, working));
    expr half = over(plus(bins->count, like(bins->count, 1)), like(bins->count, 2));
    expr is_early = below(position, cast(half, position.node->dtype));
    expr distance = minus(position, choose(is_early, like(position, 0), cast(bins->count, position.node->dtype)));
    return rounded_to(multiply_add(step, cast(distance, working), choose(is_early, bins->low, bins->high)),
                      bins->dtype);
}

/* Scaling finds the nearest edge, and comparing with that settles the bin, so the counts agree with the edges. */
static expr key_by_edges(expr x, const even_bins *bins) {
    serrate_dtype dtype = counting_dtype(bins);
    expr low = cast(bins->low, dtype);
    expr scale = over(cast(bins->count, dtype), minus(cast(bins->high, dtype), low));
    expr nearest = apply(IR_OP_ROUND, times(minus(cast(x, dtype), low), scale));
    expr is_before = below(x, edge_at(nearest, bins));
    return key_at(minus(nearest, choose(is_before, like(nearest, 1), like(nearest, 0))), bins);
}

static loose_items take_items(const call *call, expr weights) {
    expr x = tensor_named(call, "input");
    require_dtype(call, x.node->dtype, TAKES_FLOATS, call_has(call, "min") ? "histogram_cpu" : "histogramdd");
    return items_loosen(cast(x, working_dtype(x.node->dtype)), weights);
}

static even_bins take_bins(const call *call) {
    static const char if_too_few[] = "torch.histogram(): bins must be > 0, but got {} for dimension 0";
    expr count = cast(scalar_named(call, "bins"), SERRATE_INT64);
    ir_require(call->graph, below(like(count, 0), count).node,
               &(ir_diagnostic){SERRATE_BAD_ARGUMENT, if_too_few, 1, {count.node}});
    return (even_bins){.count = count, .dtype = call_tensor(call, "input")->dtype};
}

static serrate_value histc(call *call) {
    even_bins bins = take_bins(call);
    loose_items items = take_items(call, (expr){0});
    expr low = cast(scalar_named(call, "min"), SERRATE_FLOAT64);
    expr high = cast(scalar_named(call, "max"), SERRATE_FLOAT64);
    expr is_given = unequal(low, high);
    even_bins own = span_of(&items, bins, 1);
    bins.low = choose(is_given, low, cast(own.low, SERRATE_FLOAT64));
    bins.high = choose(is_given, high, cast(own.high, SERRATE_FLOAT64));
    bins = settled(bins, "torch.histc: range of [min, max] is not finite", "torch.histc: max must be larger than min");

    expr scaled =
        over(times(minus(items.x, bins.low), cast(bins.count, items.x.node->dtype)), minus(bins.high, bins.low));
    expr keys = key_at(cast(apply(IR_OP_FLOOR, scaled), counting_dtype(&bins)), &bins);
    expr keeps = items_where(&items, is_within(items.x, bins.low, bins.high));
    expr counts = cast(totals_by_key(&items, places_of_bins(bins.count), keys, keeps), bins.dtype);
    return tensor_result(without_rule(counts, tensor_named(call, "input")), bins.dtype);
}

/* --- histogram --- */

static loose_items take_weighted_items(const call *call) {
    static const char pattern[] = "torch.histogram: if weight tensor is provided it should have the same shape as the "
                                  "input tensor, but got weight with shape [] and input with shape []";
    if (!call_has(call, "weight"))
        return take_items(call, (expr){0});
    expr x = tensor_named(call, "input");
    expr weights = tensor_named(call, "weight");
    if (weights.node->dtype != x.node->dtype)
        call_fail(
            call, SERRATE_BAD_ARGUMENT,
            "torch.histogramdd: if weight tensor is provided, input tensor and weight tensor should have the same "
            "dtype, but got input(%s), and weight(%s)",
            dtype_cpp_name(x.node->dtype), dtype_cpp_name(weights.node->dtype));
    return take_items(call, align_exactly(weights, x, (mismatch){SERRATE_BAD_ARGUMENT, pattern}));
}

/* `edges` has one more item than `totals`. */
static serrate_value histogram_result(expr totals, expr edges, serrate_dtype dtype) {
    const call *call = totals.call;
    if (call_bool(call, "density")) {
        totals = cast(totals, SERRATE_FLOAT64);
        expr next = plus(axis_positions(totals, call->hidden), (expr){call, ir_int(call->graph, 1)});
        expr upper = {call, shape_take_along(call->graph, edges.node, call->hidden, next.node)};
        expr lower = {
            call, shape_take_along(call->graph, edges.node, call->hidden, axis_positions(totals, call->hidden).node)};
        expr all = items_fold(&(loose_items){totals}, IR_OP_ADD, totals);
        totals = over(over(totals, all), cast(minus(upper, lower), SERRATE_FLOAT64));
    }
    totals = cast(totals, dtype);
    if (!call_has(call, "weight"))
        totals = without_rule(totals, tensor_named(call, "input"));
    return pair_result("hist", totals, "bin_edges", cast(edges, dtype));
}

static even_bins with_given_range(const call *call, even_bins bins) {
    const serrate_value *range = call_argument(call, "range");
    if (range->kind != SERRATE_KIND_TUPLE || range->item_count != 2)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "torch.histogramdd: for a 1-dimensional histogram range should have 2 elements, but got %d",
                  range->kind == SERRATE_KIND_TUPLE ? range->item_count : 1);
    expr ends[2];
    for (int i = 0; i < 2; i++) {
        const serrate_value *end = &range->as.items[i];
        if (!value_is_number(end) && !(value_is_tensor(end) && symbol_rank(end->as.symbol) == 0))
            call_fail(call, SERRATE_BAD_CALL, "histogram(): argument 'range' must be a tuple of floats, not of %s",
                      value_type_name(end));
        ends[i] = cast((expr){call, call_operand_of(call, end).node}, SERRATE_FLOAT64);
    }
    expr gap = choose(equal(ends[0], ends[1]), like(ends[0], 0.5), like(ends[0], 0));
    bins.low = minus(ends[0], gap);
    bins.high = plus(ends[1], gap);
    return bins;
}

static serrate_value histogram(call *call) {
    even_bins bins = take_bins(call);
    loose_items items = take_weighted_items(call);
    bins = settled(call_has(call, "range") ? with_given_range(call, bins) : span_of(&items, bins, 0.5),
                   "torch.histogramdd: dimension 0's range [min, max] is not finite",
                   "torch.histogramdd: min should not exceed max, for dimension 0");
    expr keeps = items_where(&items, is_within(items.x, bins.low, bins.high));
    expr totals = totals_by_key(&items, places_of_bins(bins.count), key_by_edges(items.x, &bins), keeps);
    expr positions = axis_positions(places_of_bins(plus(bins.count, like(bins.count, 1))), call->hidden);
    return histogram_result(totals, edge_at(cast(positions, counting_dtype(&bins)), &bins), bins.dtype);
}

static serrate_value histogram_by_edges(call *call) {
    serrate_dtype dtype = call_tensor(call, "input")->dtype;
    expr edges = tensor_named(call, "bins");
    if (call_rank(call, edges.node) != 1)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "torch.histogramdd: bins tensor should have one dimension, but got %d dimensions in the bins tensor "
                  "for dimension 0",
                  call_rank(call, edges.node));
    if (edges.node->dtype != dtype)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "torch.histogramdd: input tensor and bins tensors should have the same dtype, but got input with "
                  "dtype %s and bins for dimension 0 with dtype %s",
                  dtype_cpp_name(dtype), dtype_cpp_name(edges.node->dtype));
    loose_items items = take_weighted_items(call);
    edges = cast(edges, working_dtype(dtype));
    expr count = minus(axis_length(edges, call->hidden), (expr){call, ir_int(call->graph, 1)});
    expr_require(below(like(count, 0), count), SERRATE_BAD_ARGUMENT,
                 "torch.histogram(): bins must be > 0, so the bins tensor needs at least 2 edges");

    expr high = items_fold(&(loose_items){edges}, IR_OP_MAX, edges);
    serrate_value from_right = value_of_constant(SERRATE_BOOL, true);
    from_right.name = "right";
    expr keys = COMPOSE(call, "searchsorted", tensor_value(edges), tensor_value(items.x), from_right);
    expr keeps = items_where(&items, both(below(like(keys, 0), keys), at_most(items.x, high)));
    keys = minus(smaller(keys, count), like(keys, 1));
    return histogram_result(totals_by_key(&items, places_of_bins(count), keys, keeps), edges, dtype);
}

const function histogram_functions[] = {
    {"bincount", "input: Tensor, weights: Tensor = None, minlength: int = 0", bincount},
    {"histc", "input: Tensor, bins: int = 100, min: Number = 0, max: Number = 0", histc},
    {"histogram", "input: Tensor, bins: int = 100, *, range: Any = None, weight: Tensor = None, density: bool = False",
     histogram},
    {"histogram", "input: Tensor, bins: Tensor, *, weight: Tensor = None, density: bool = False", histogram_by_edges},
    {0},
};
