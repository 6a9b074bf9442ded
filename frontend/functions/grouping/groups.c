/* Bringing equal keys together: group_by, unique and unique_consecutive. */
#include "frontend/functions/construct/extent.h"
#include "frontend/functions/formula/align.h"
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/formula/operands.h"
#include "frontend/functions/gradients/rule.h"
#include "frontend/functions/grouping/places.h"
#include "frontend/functions/reduce/sorting.h"
#include "frontend/shapes/lookup.h"
#include "frontend/shapes/shape.h"

/* The functions below work along the first visible dimension. */

static expr running_total(expr x) {
    return (expr){x.call, ir_scan(x.call->graph, IR_OP_ADD, x.node, x.call->hidden, SERRATE_INT64)};
}

static expr items_at(expr x, expr positions) {
    const call *call = x.call;
    domain result = domain_of(call->graph, positions.node, positions.node->rank);
    reading source = reading_start(&result, x.node, call->hidden);
    reading_index(&source, call->hidden, term_of(positions.node));
    return (expr){call, reading_finish(&source)};
}

static expr order_of(expr x) {
    const call *call = x.call;
    return (expr){call, sorted_in_full(call, x.node, call->hidden, false).positions};
}

/* --- group_by --- */

/* The items of `x` at these places in the order of `keys`. A sort that takes the items along with it leaves each
 * group's side by side, which is faster than looking each one up afterwards. */
static expr in_order_of(expr keys, expr x, expr places) {
    const call *call = x.call;
    expr order = order_of(keys);
    if (x.node->rank > 1 || serrate_dtype_size(x.node->dtype) < 4 || is_tracked(x) ||
        !ir_is_in_packed_memory(call->graph, x.node))
        return items_at(x, items_at(order, places));
    ir_node *moved =
        sorted_by_runtime(call, items_at(x, order).node, keys.node, 0, (plan_sort_kind){PLAN_SORT_PAYLOAD}, x.node);
    return items_at((expr){call, moved}, places);
}

static serrate_value group_by(call *call) {
    expr x = tensor_named(call, "input");
    expr keys = tensor_named(call, "keys");
    int dim = call->hidden;
    if (dtype_category_of(keys.node->dtype) != DTYPE_INTEGRAL)
        call_fail(call, SERRATE_BAD_ARGUMENT, "group_by(): keys must be integers, not %s; unique() numbers any keys",
                  serrate_dtype_name(keys.node->dtype));
    if (call_rank(call, keys.node) > 1 && keys.node->rank == x.node->rank)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "group_by(): keys must have the shape input.shape[:1]; to group the items of all rows, flatten both");
    if (call_rank(call, keys.node) != 1 || call_rank(call, x.node) == 0)
        shape_refuse(call->graph,
                     "group_by(): keys must have the shape input.shape[:1], but their shape is [] and the input's []",
                     (ir_node *[]){keys.node, x.node}, dim);
    domain items = domain_of(call->graph, keys.node, dim + 1);
    term_match(&items, (term_diagnostic){SERRATE_BAD_ARGUMENT, "group_by(): there are {} keys for {} items",
                                         domain_length(&items, dim),
                                         (term){x.node->axes[dim].length, x.node->axes[dim].parents}});

    domain result = extent_start(call);
    extent_push_named(call, &result, "num_groups", "group_by(): num_groups must not be negative, but is {}");
    term group_count = domain_length(&result, dim);
    term key = term_of(cast(keys, SERRATE_INT64).node);
    term_diagnostic outside = {SERRATE_OUT_OF_RANGE, "group_by(): key {} is out of range for {} groups", key,
                               group_count};
    expr checked = {call, term_check(&items, key, lookup_is_within(&items, key, group_count), outside).node};
    placed_items placed = places_by_key(places_of_bins(scalar_like(checked, "num_groups")), checked, (expr){0});
    expr counts = places_count(&placed);
    term starts = term_of(minus(running_total(counts), counts).node);

    domain_push(&result, term_of(counts.node));
    term place = term_binary(&result, IR_OP_ADD, starts, domain_position(&result, dim + 1));
    return call_result(call, in_order_of(keys, x, (expr){call, place.node}).node);
}

/* --- unique --- */

/* What the functions return, of which the last two only if they are asked for. */
typedef struct distinct {
    expr values, inverse, counts;
} distinct;

/* The items along the first visible dimension: the slices along "dim", or without that all the elements. */
static expr take_items(const call *call) {
    expr x = tensor_named(call, "input");
    if (!call_has(call, "dim"))
        return (expr){call, shape_flatten_from(call->graph, x.node, call->hidden)};
    if (call_rank(call, x.node) == 0)
        call_fail(call, SERRATE_OUT_OF_RANGE, "%s(): a dimension is specified but the tensor has no dimensions",
                  call_name(call));
    for (int dim = call->hidden + 1; dim < x.node->rank; dim++)
        if (x.node->axes[dim].parents >> call->hidden)
            call_fail(call, SERRATE_BAD_ARGUMENT,
                      "%s(): slices with a ragged dimension cannot be compared; vmap(%s) serves each row",
                      call_name(call), call_name(call));
    return COMPOSE(call, "movedim", tensor_value(x), given_value(call, "dim"), int_value(0));
}

static serrate_value distinct_result(const call *call, distinct found) {
    serrate_value *items = ARENA_NEW(&call->graph->arena, serrate_value, 3);
    int count = 0;
    bool has_dim = call_has(call, "dim");
    items[count++] = tensor_value(
        has_dim ? COMPOSE(call, "movedim", tensor_value(found.values), int_value(0), given_value(call, "dim"))
                : found.values);
    if (call_bool(call, "return_inverse"))
        items[count++] =
            tensor_value(has_dim ? found.inverse : places_unflatten(found.inverse, tensor_named(call, "input")));
    if (call_bool(call, "return_counts"))
        items[count++] = tensor_value(found.counts);
    return count == 1 ? items[0] : (serrate_value){.kind = SERRATE_KIND_TUPLE, .item_count = count, .as.items = items};
}

/* Whether each item differs from the one before it. A NaN differs from all. */
static expr starts_run(expr x) {
    const call *call = x.call;
    domain items = domain_of(call->graph, x.node, call->hidden + 1);
    expr position = {call, term_fill(&items, domain_position(&items, call->hidden))};
    x = rounded_to(x, x.node->dtype);
    expr differs = unequal(x, items_at(x, larger(minus(position, like(position, 1)), like(position, 0))));
    uint32_t within_item = dims_before(x.node->rank) & ~dims_before(call->hidden + 1);
    if (within_item)
        differs.node = ir_reduce(call->graph, IR_OP_OR, differs.node, within_item);
    return either(is_zero(position), differs);
}

static distinct runs_of(expr x) {
    const call *call = x.call;
    expr is_first = starts_run(x);
    expr starts = {call, ir_filter(call->graph, is_first.node)};
    expr inverse = running_total(cast(is_first, SERRATE_INT64));

    domain runs = domain_of(call->graph, starts.node, starts.node->rank);
    reading next = reading_start(&runs, starts.node, call->hidden);
    expr after = plus(axis_positions(starts, call->hidden), like(starts, 1));
    reading_restrict(&next, term_of(below(after, axis_length(starts, call->hidden)).node));
    reading_index(&next, call->hidden, term_of(after.node));
    expr ends = {call, reading_finish_or(&next, term_of(axis_length(x, call->hidden).node))};
    return (distinct){items_at(x, starts), minus(inverse, like(inverse, 1)), minus(ends, starts)};
}

static serrate_value unique_consecutive(call *call) {
    return distinct_result(call, runs_of(take_items(call)));
}

/* How many distinct items are less than each. */
static expr ranks_of(expr x) {
    const call *call = x.call;
    expr order = order_of(x);
    placed_items placed = places_by_key(places_of(x, call->hidden + 1), order, (expr){0});
    expr ranks = places_fold(&placed, IR_OP_MAX, runs_of(items_at(x, order)).inverse);
    return (expr){call,
                  sorted_by_runtime(call, ranks.node, x.node, call->hidden, (plan_sort_kind){PLAN_SORT_RANKS}, NULL)};
}

/* The ranks of all the elements of a matrix, among one another. */
static expr ranks_of_elements(expr matrix) {
    const call *call = matrix.call;
    return places_unflatten(ranks_of((expr){call, shape_flatten_from(call->graph, matrix.node, call->hidden)}), matrix);
}

/* Slices compare as words do. Each round joins neighbouring columns, by ranking the pairs of their ranks. */
static expr ranks_of_slices(expr x) {
    const call *call = x.call;
    int across = call->hidden + 1;
    expr matrix = {call, shape_flatten_from(call->graph, x.node, across)};
    element width;
    if (!ir_specialize(call->graph, matrix.node->axes[across].length, &width))
        call_fail(call, SERRATE_UNSUPPORTED, "unique(): the size of a slice must be known when the kernel is compiled");
    if (width == 0)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "There are 0 sized dimensions, and they aren't selected, so unique cannot be applied");
    expr ranks = ranks_of_elements(matrix);
    expr item_count = axis_length(x, call->hidden);
    expr limit = times(item_count, like(item_count, (double)width));
    expr_require(at_most(limit, like(limit, INT32_MAX)), SERRATE_UNSUPPORTED,
                 "unique(): with a dim, the input must have fewer than 2^31 elements");
    for (; width > 1; width = ceil_div(width, 2)) {
        domain halved = domain_of(call->graph, ranks.node, across);
        domain_push(&halved, term_int(&halved, ceil_div(width, 2)));
        expr left = {call, term_fill(&halved, domain_position(&halved, across))};
        left = plus(left, left);
        expr right = smaller(plus(left, like(left, 1)), like(left, (double)(width - 1)));
        expr high = {call, shape_take_along(call->graph, ranks.node, across, left.node)};
        expr low = {call, shape_take_along(call->graph, ranks.node, across, right.node)};
        ranks = ranks_of_elements(plus(times(high, limit), low));
    }
    return (expr){call, shape_flatten_from(call->graph, ranks.node, call->hidden)};
}

/* The values come sorted whatever "sorted" says, as PyTorch's do. */
static serrate_value unique(call *call) {
    expr x = take_items(call);
    bool has_slices = call_rank(call, x.node) > 1;
    if (!has_slices && !call_bool(call, "return_inverse"))
        return distinct_result(call, runs_of((expr){call, sorted_in_full(call, x.node, call->hidden, false).values}));
    expr ranks = has_slices ? ranks_of_slices(x) : ranks_of(x);
    expr highest = {call, ir_reduce(call->graph, IR_OP_MAX, ranks.node, dim_bit(call->hidden))};
    expr count = plus(larger(highest, like(highest, -1)), like(highest, 1));
    placed_items placed = places_by_key(places_of_bins(count), ranks, (expr){0});
    expr firsts = places_fold(&placed, IR_OP_MIN, axis_positions(ranks, call->hidden));
    return distinct_result(call, (distinct){items_at(x, firsts), ranks, places_count(&placed)});
}

#define WITH_INVERSE "return_inverse: bool = False, return_counts: bool = False, dim: int = None"

const function group_functions[] = {
    {"group_by", "input: Tensor, keys: Tensor, num_groups: int", group_by},
    {"unique", "input: Tensor, sorted: bool = True, " WITH_INVERSE, unique},
    {"unique_consecutive", "input: Tensor, " WITH_INVERSE, unique_consecutive},
    {0},
};
