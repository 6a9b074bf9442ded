/* Scatters of any shape and dtype, over the one primitive. */
#include "frontend/functions/grouping/places.h"

#include "frontend/functions/construct/extent.h"
#include "frontend/functions/gradients/rule.h"
#include "frontend/shapes/shape.h"

static expr places_in(const call *call, const domain *target) {
    term places = domain_flat_position(target, dims_before(target->shape.rank));
    /* An index into an axis of length one is zero, but unless it is read its check is not made. */
    for (int dim = 0; dim < target->shape.rank; dim++)
        if (ir_is_const(target->shape.axes[dim].length, 1))
            places = term_binary(target, IR_OP_ADD, places, domain_position(target, dim));
    return (expr){call, term_fill(target, places)};
}

expr places_of(expr x, int rank) {
    domain target = domain_of(x.call->graph, x.node, rank);
    return places_in(x.call, &target);
}

expr places_of_bins(expr length) {
    domain target = extent_start(length.call);
    domain_push(&target, term_of(length.node));
    return places_in(length.call, &target);
}

placed_items places_by_key(expr bins, expr keys, expr keeps) {
    const call *call = bins.call;
    domain items = domain_of(call->graph, keys.node, keys.node->rank);
    reading source = reading_start(&items, bins.node, call->hidden);
    if (keeps.node)
        reading_restrict(&source, term_of(keeps.node));
    reading_index(&source, call->hidden, term_of(keys.node));
    return (placed_items){bins, {call, reading_finish(&source)}, keeps};
}

/* As an operand of a node with the shape of `model`. */
static ir_node *operand_like(expr x, expr model) {
    return x.node->rank > 0 ? expr_expand(x, model).node : x.node;
}

expr places_fold(const placed_items *items, ir_op op, expr values) {
    ir_graph *graph = values.call->graph;
    ir_node *places = items->places.node;
    domain target = domain_of(graph, places, places->rank);
    ir_node *keeps =
        items->keeps.node ? operand_like(items->keeps, items->picked) : ir_const(graph, SERRATE_BOOL, true);
    ir_node *bins = ir_scatter(graph, op, operand_like(values, items->picked), items->picked.node, keeps,
                               domain_count(&target, dims_before(places->rank)).node);
    return (expr){values.call, ir_reindex(graph, bins, &target.shape, &(ir_index){.value = places}, NULL)};
}

expr places_count(const placed_items *items) {
    return places_fold(items, IR_OP_ADD, like(items->picked, 1));
}

/* The sum of the `values` for each element of `base`. Both may have more axes than the places and the items. */
static expr totals_of_slices(const placed_items *items, expr base, expr values) {
    domain all = domain_of(base.call->graph, values.node, values.node->rank);
    uint32_t within = dims_before(values.node->rank) & ~dims_before(items->picked.node->rank);
    term first = term_binary(&all, IR_OP_MUL, term_of(items->picked.node), domain_count(&all, within));
    expr picked = {base.call, term_fill(&all, term_binary(&all, IR_OP_ADD, first, domain_flat_position(&all, within)))};
    return places_fold(&(placed_items){places_of(base, base.node->rank), picked, items->keeps}, IR_OP_ADD, values);
}

static expr with_items_put(const placed_items *items, expr base, expr values) {
    ir_graph *graph = base.call->graph;
    if (call_rank(base.call, values.node) <= 0)
        return choose(is_zero(places_count(items)), base, values);
    int item_rank = items->picked.node->rank;
    expr last = places_fold(items, IR_OP_MAX, places_of(items->picked, item_rank));
    domain result = domain_of(graph, base.node, base.node->rank);
    reading source = reading_start(&result, shape_flatten(graph, values.node, 0, item_rank - 1), 0);
    reading_restrict(&source, term_of(at_most(like(last, 0), last).node));
    reading_index(&source, 0, term_of(last.node));
    for (int dim = last.node->rank; dim < base.node->rank; dim++)
        reading_follow(&source, 1 + dim - last.node->rank, dim);
    expr written = {base.call, reading_finish_or(&source, term_of(base.node))};
    if (!is_tracked(values))
        return written;
    /* As in PyTorch, an item that is overwritten gets its place's gradient too. */
    expr totals = totals_of_slices(items, base, rounded_to(values, values.node->dtype));
    return differentiated_as(written, choose(is_negative(last), cast(base, totals.node->dtype), totals));
}

expr places_put(const placed_items *items, expr base, expr values) {
    expr written = with_items_put(items, base, values);
    if (!items->keeps.node)
        base.call->graph->last_put = (ir_put){base.node, written.node, items->picked.node, items->places.node->rank};
    return written;
}

int places_rank_for(expr x, int least) {
    for (int dim = least; dim < x.node->rank; dim++)
        least = x.node->axes[dim].parents ? dim + 1 : least;
    return least;
}

expr places_unflatten(expr flat, expr model) {
    const call *call = flat.call;
    domain result = domain_of(call->graph, model.node, model.node->rank);
    reading source = reading_start(&result, flat.node, call->hidden);
    reading_merged(&source, call->hidden, call_visible_dims(call, model.node));
    return (expr){call, reading_finish(&source)};
}

expr places_put_in_order(expr base, expr mask, expr values) {
    const call *call = base.call;
    ir_node *ones = ir_cast(call->graph, shape_flatten_from(call->graph, mask.node, call->hidden), SERRATE_INT64);
    expr counts =
        places_unflatten((expr){call, ir_scan(call->graph, IR_OP_ADD, ones, call->hidden, SERRATE_INT64)}, mask);
    domain result = domain_of(call->graph, base.node, base.node->rank);
    reading source = reading_start(&result, values.node, call->hidden);
    reading_restrict(&source, term_of(mask.node));
    reading_index(&source, call->hidden, term_of(minus(counts, like(counts, 1)).node));
    return (expr){call, reading_finish_or(&source, term_of(base.node))};
}

/* Exchanges a float64's bits and an int64 that orders as the float does. */
static expr with_order_of_floats(expr bits) {
    return choose(is_negative(bits), combine(IR_OP_XOR, bits, identity_like(bits, IR_OP_MIN)), bits);
}

/* Bins compare only int64, which needs no float atomics on a GPU. NaN becomes the key that wins. */
static expr extreme_of_floats(const placed_items *items, ir_op op, expr base, expr values) {
    const call *call = base.call;
    expr bits = {call, ir_bitcast(call->graph, cast(values, SERRATE_FLOAT64).node, SERRATE_INT64)};
    expr winner = identity_like(bits, op == IR_OP_MAX ? IR_OP_MIN : IR_OP_MAX);
    expr keys = places_fold(items, op, choose(is_nan(values), winner, with_order_of_floats(bits)));
    expr found = {call, ir_bitcast(call->graph, with_order_of_floats(keys).node, SERRATE_FLOAT64)};
    return choose(equal(keys, identity_like(keys, op)), base, extreme_of(op, base, cast(found, base.node->dtype)));
}

expr places_reduce(const placed_items *items, ir_op op, expr base, expr values) {
    serrate_dtype dtype = working_dtype(base.node->dtype);
    base = cast(base, dtype);
    values = cast(values, dtype);
    bool compares = op == IR_OP_MIN || op == IR_OP_MAX;
    if (dtype_is_float(dtype))
        return compares ? extreme_of_floats(items, op, base, values)
                        : combine(op, base, places_fold(items, op, values));
    base = cast(base, SERRATE_INT64);
    expr sign = compares && dtype == SERRATE_UINT64 ? identity_like(base, IR_OP_MAX) : like(base, 0);
    expr found = places_fold(items, op, plus(cast(values, SERRATE_INT64), sign));
    return cast(minus(combine(op, plus(base, sign), found), sign), dtype);
}
