/* x[index], x[index] = value, and index_put. */
#include "frontend/calls/in_place.h"
#include "frontend/functions/catalog.h"
#include "frontend/functions/grouping/items.h"
#include "frontend/functions/grouping/places.h"
#include "frontend/functions/lookup/gather.h"
#include "frontend/functions/structure/subscript.h"
#include "frontend/shapes/broadcast.h"
#include "frontend/symbols/value.h"
#include "frontend/views/write.h"

static bool is_tensor(const subscript *subscript) {
    return subscript->kind == SUBSCRIPT_POSITIONS || subscript->kind == SUBSCRIPT_MASK;
}

static lookup_rule rule_for(const call *call, const subscript *subscript) {
    return (lookup_rule){.wraps = true,
                         .status = SERRATE_OUT_OF_RANGE,
                         .pattern = lookup_pattern(call, "subscript out of range", subscript->dim)};
}

/* A mask, which must have the shape of the dimensions that it indexes, as a term of the indexed tensor's domain. */
static term read_mask(const call *call, domain *indexed, ir_node *x, const subscript *mask) {
    static const char pattern[] =
        "The shape of the mask %s at index %d does not match the shape of the indexed tensor %s at index %d";
    arena *arena = &call->graph->arena;
    ir_node *keeps = ir_cast(call->graph, call_operand_of(call, &mask->tensor).node, SERRATE_BOOL);
    reading source = reading_start(indexed, keeps, call->hidden);
    for (int i = 0; i < mask->dim_count; i++) {
        int dim = call->hidden + mask->dim + i;
        term_diagnostic lengths = {SERRATE_OUT_OF_RANGE, arena_format(arena, pattern, "({})", i, "({})", mask->dim + i),
                                   reading_length(&source, call->hidden + i), domain_length(indexed, dim)};
        call_require_sizes(call, term_binary(indexed, IR_OP_EQ, lengths.a, lengths.b), lengths.status,
                           arena_format(arena, pattern, "[]", i, "[]", mask->dim + i), (ir_node *[]){keeps, x});
        term_match(indexed, lengths);
        reading_follow(&source, call->hidden + i, dim);
    }
    return reading_term(&source);
}

/* --- Reading --- */

/* Sets `positions` for each tensor among the subscripts. Gives `x` with the dimensions of each mask merged. */
static ir_node *find_positions(const call *call, ir_node *x, subscript_list subscripts, ir_node **positions) {
    domain whole = domain_of(call->graph, x, x->rank);
    ir_node *merged = x;
    for (int i = subscripts.count - 1; i >= 0; i--) {
        const subscript *subscript = &subscripts.items[i];
        if (subscript->kind == SUBSCRIPT_POSITIONS)
            positions[i] = ir_cast(call->graph, call_operand_of(call, &subscript->tensor).node, SERRATE_INT64);
        if (subscript->kind != SUBSCRIPT_MASK)
            continue;
        read_mask(call, &whole, x, subscript);
        positions[i] = lookup_filter(call, &subscript->tensor, 0);
        int first = call->hidden + subscript->dim;
        merged = shape_flatten(call->graph, merged, first, first + subscript->dim_count - 1);
    }
    call_broadcast(call, positions, subscripts.count);
    return merged;
}

/* The subscript at which the tensors' shape enters the result: the first tensor if only integers lie between them,
 * and otherwise the very first. It is -1 if there is no tensor. */
static int place_of_tensors(subscript_list subscripts) {
    int first = -1;
    bool has_gap = false;
    for (int i = 0; i < subscripts.count; i++) {
        if (!is_tensor(&subscripts.items[i]))
            has_gap |= first >= 0 && subscripts.items[i].kind != SUBSCRIPT_INTEGER;
        else if (has_gap)
            return 0;
        else if (first < 0)
            first = i;
    }
    return first;
}

/* Appends the common shape of `positions` to the domain, and gives each as a term. */
static term *place_tensors(const call *call, domain *result, ir_node *const *positions, int count) {
    term *terms = ARENA_NEW(&call->graph->arena, term, count);
    reading source = {0};
    for (int i = 0; i < count; i++) {
        if (!positions[i])
            continue;
        source = source.domain ? source : reading_start(result, positions[i], call->hidden);
        source.source = positions[i];
        terms[i] = reading_term(&source);
    }
    return terms;
}

static ir_node *read_region(const call *call, ir_node *x, subscript_list subscripts) {
    ir_node **positions = ARENA_NEW(&call->graph->arena, ir_node *, subscripts.count);
    x = find_positions(call, x, subscripts, positions);

    domain result = domain_of(call->graph, x, call->hidden);
    reading source = reading_start(&result, x, call->hidden);
    int place = place_of_tensors(subscripts);
    const term *placed = NULL;
    for (int i = 0, dim = call->hidden; i < subscripts.count; i++) {
        const subscript *subscript = &subscripts.items[i];
        if (i == place)
            placed = place_tensors(call, &result, positions, subscripts.count);
        switch (subscript->kind) {
        case SUBSCRIPT_NEW_AXIS: domain_push(&result, term_int(&result, 1)); break;
        case SUBSCRIPT_INTEGER: lookup_index(&source, dim++, subscript->integer, rule_for(call, subscript)); break;
        case SUBSCRIPT_SLICE: slice_read(&source, dim++, subscript->bounds); break;
        case SUBSCRIPT_POSITIONS: lookup_index(&source, dim++, placed[i], rule_for(call, subscript)); break;
        case SUBSCRIPT_MASK: reading_index(&source, dim++, placed[i]); break;
        }
    }
    return reading_finish(&source);
}

/* The view that the integers, slices and new axes select. Each other subscript is given the view's dimension. */
static view *take_region(const call *call, subscript_list subscripts) {
    view *region = call_source(call);
    for (int i = 0, dim = call->hidden; i < subscripts.count; i++) {
        subscript *subscript = &subscripts.items[i];
        if (subscript->kind == SUBSCRIPT_NEW_AXIS)
            region = call_step(call, region, step_inserting_units(call->graph, region->node, dim_bit(dim++)));
        else if (subscript->kind == SUBSCRIPT_INTEGER)
            region = call_step(
                call, region, (step){STEP_SELECT, dim, .index = subscript->integer, .rule = rule_for(call, subscript)});
        else if (subscript->kind == SUBSCRIPT_SLICE && !slice_is_whole(subscript->bounds))
            region = call_step(call, region, (step){STEP_SLICE, dim++, .bounds = subscript->bounds});
        else {
            subscript->dim = dim - call->hidden;
            dim += subscript->dim_count;
        }
    }
    return region;
}

static serrate_value get_item(call *call) {
    ir_node *x = call_tensor(call, "input");
    subscript_list subscripts = subscripts_of(call, x);
    if (place_of_tensors(subscripts) >= 0)
        return call_result(call, read_region(call, x, subscripts));
    return call_view(call, take_region(call, subscripts));
}

/* --- Writing --- */

/* Unlike an in-place form, assignment drops leading dimensions of size one. */
static ir_node *fit_to_region(const call *call, ir_node *value, ir_node *region) {
    while (value->rank > region->rank && broadcast_is_unit(call->graph, value->axes[call->hidden]) == VERDICT_YES)
        value = shape_remove_units(call->graph, value, dim_bit(call->hidden));
    return call_broadcast_to(call, value, region);
}

/* The subscripts that still apply after take_region(), with whole slices for the rest, up to the last tensor. */
static subscript_list within_region(const call *call, subscript_list subscripts) {
    subscript_list kept = {0};
    for (int i = 0, dim = 0; i < subscripts.count; i++) {
        if (!is_tensor(&subscripts.items[i]))
            continue;
        for (; dim < subscripts.items[i].dim; dim++)
            LIST_PUSH(&call->graph->arena, kept, {SUBSCRIPT_SLICE, dim, 1});
        LIST_PUSH(&call->graph->arena, kept, subscripts.items[i]);
        dim += subscripts.items[i].dim_count;
    }
    return kept;
}

/* The subscript, if a mask is the only tensor among those of within_region(). */
static const subscript *only_mask(subscript_list subscripts) {
    const subscript *last = &subscripts.items[subscripts.count - 1];
    return last->kind == SUBSCRIPT_MASK && place_of_tensors(subscripts) == subscripts.count - 1 &&
                   last->dim == subscripts.count - 1
               ? last
               : NULL;
}

static placed_items indexed_places(expr x, int rank, subscript_list subscripts) {
    expr places = places_of(x, rank);
    return (placed_items){places, {x.call, read_region(x.call, places.node, subscripts)}};
}

/* `x` after x[subscripts] = value, or after adding each value in. The subscripts are those of within_region(). */
static ir_node *write_at_tensors(const call *call, ir_node *x, subscript_list subscripts, ir_node *value, bool adds) {
    expr base = {call, x};
    const subscript *mask = adds ? NULL : only_mask(subscripts);
    domain whole = domain_of(call->graph, x, x->rank);
    term keeps = mask ? read_mask(call, &whole, x, mask) : (term){0};
    bool is_uniform = call_rank(call, value) == 0;
    if (mask && is_uniform)
        return term_select(&whole, keeps, term_of(value), term_of(x)).node;

    placed_items items = indexed_places(base, x->rank, subscripts);
    expr values = {call, is_uniform ? value : fit_to_region(call, value, items.picked.node)};
    if (adds)
        return cast(places_reduce(&items, IR_OP_ADD, base, values), x->dtype).node;
    if (mask && mask->dim_count == call_rank(call, x)) {
        /* This is how `x[mask] += 1` ends. */
        ir_node *positions = lookup_filter(call, &mask->tensor, 0);
        expr everywhere = items_before_filter(values, positions->kind == IR_FILTER ? positions->operands[0] : NULL);
        expr kept = {call, term_fill(&whole, keeps)};
        return everywhere.node ? choose(kept, places_unflatten(everywhere, base), base).node
                               : places_put_in_order(base, kept, values).node;
    }
    const subscript *last = &subscripts.items[subscripts.count - 1];
    items = indexed_places(base, places_rank_for(base, call->hidden + last->dim + last->dim_count), subscripts);
    return places_put(&items, base, values).node;
}

static serrate_value set_item(call *call) {
    ir_node *x = call_tensor(call, "input");
    subscript_list subscripts = subscripts_of(call, x);
    ir_node *value = ir_cast(call->graph, call_tensor(call, "value"), x->dtype);
    in_place_require_levels(call, call->arguments[0].as.symbol);
    view *region = take_region(call, subscripts);
    subscripts = within_region(call, subscripts);
    /* This is how `x[0] += 1` ends. */
    const serrate_value *given = call_argument(call, "value");
    if (subscripts.count == 0 && value == region->node && value_is_tensor(given) && given->as.symbol->view->source)
        return call_self(call);
    /* PyTorch reads a single value before it writes. */
    if (call_rank(call, value) > 0 && write_require_no_overlap(call->graph, region, given->as.symbol->view) &&
        subscripts.count > 0 && value == region->node)
        call_fail(
            call, SERRATE_BAD_ARGUMENT,
            "unsupported operation: some elements of the input tensor and the written-to tensor refer to a single "
            "memory location. Please clone() the tensor before performing the operation.");
    value = subscripts.count > 0 ? write_at_tensors(call, region->node, subscripts, value, false)
                                 : fit_to_region(call, value, region->node);
    pending_write write = write_prepare(call->graph, region, value, false);
    write_commit(call->graph, &write);
    return call_self(call);
}

static serrate_value index_put(call *call) {
    ir_node *x = call_tensor(call, "input");
    ir_node *values = call_tensor(call, "values");
    if (values->dtype != x->dtype)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "Index put requires the source and destination dtypes match, got %s for the destination and %s for "
                  "the source.",
                  dtype_torch_name(x->dtype), dtype_torch_name(values->dtype));
    subscript_list subscripts = within_region(call, subscripts_of_tensors(call, x));
    if (subscripts.count == 0)
        call_fail(call, SERRATE_OUT_OF_RANGE, "index_put(): at least one index must be provided");
    return call_result(call, write_at_tensors(call, x, subscripts, values, call_bool(call, "accumulate")));
}

const function indexing_functions[] = {
    {"[]", "input: Tensor, index: Any", get_item},
    {"[]=", "input: Tensor, index: Any, value", set_item},
    {"index_put", "input: Tensor, indices: Any, values: Tensor, accumulate: bool = False", index_put},
    {0},
};
