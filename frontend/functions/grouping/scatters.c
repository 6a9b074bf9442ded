/* Writing items at positions that come from data: the counterparts of gather, index_select, take and masked_select. */
#include "frontend/functions/formula/align.h"
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/formula/division.h"
#include "frontend/functions/formula/operands.h"
#include "frontend/functions/gradients/rule.h"
#include "frontend/functions/grouping/places.h"
#include "frontend/functions/lookup/gather.h"
#include "frontend/shapes/broadcast.h"
#include "frontend/shapes/shape.h"
#include "frontend/symbols/value.h"

#include <string.h>

/* The argument "input", with an axis if it has none, and the dimension that is indexed. */
typedef struct target {
    expr base;
    int dim;
} target;

static target take_target(const call *call) {
    expr base = at_least_one_axis(tensor_named(call, "input"));
    return (target){base, call_dim(call, "dim", base.node)};
}

static serrate_value target_result(const target *into, expr x) {
    const call *call = x.call;
    const ir_node *given = call_tensor(call, "input");
    x.node = shape_remove_units(call->graph, x.node, given->rank < x.node->rank ? dim_bit(into->dim) : 0);
    return tensor_result(x, given->dtype);
}

/* --- Ways to combine --- */

typedef struct reduction {
    const char *name;
    ir_op op;
    bool is_mean;
} reduction;

static const reduction reductions[] = {
    {"sum", IR_OP_ADD}, {"prod", IR_OP_MUL}, {"mean", IR_OP_ADD, true}, {"amax", IR_OP_MAX},
    {"max", IR_OP_MAX}, {"amin", IR_OP_MIN}, {"min", IR_OP_MIN},
};

static const reduction *reduction_named(const call *call) {
    const char *name = call_text(call, "reduce");
    for (size_t i = 0; i < COUNT_OF(reductions); i++)
        if (strcmp(reductions[i].name, name) == 0)
            return &reductions[i];
    call_fail(call, SERRATE_BAD_ARGUMENT, "reduce argument must be either sum, prod, mean, amax or amin, got %s", name);
}

/* The values that equal an extreme share its gradient. As in PyTorch, the base counts among them even if `start` has
 * left it out. */
static expr shared_by_ties(const placed_items *items, expr extreme, expr base, expr start, expr values) {
    ir_graph *graph = base.call->graph;
    ir_shape shape = ir_shape_of(items->picked.node);
    ir_node *flat = shape_flatten_from(graph, extreme.node, 0);
    expr own = {base.call, ir_reindex(graph, flat, &shape, &(ir_index){items->picked.node}, NULL)};
    expr ties = equal(values, own);
    expr zero = like(base, 0);
    expr total =
        plus(choose(equal(start, extreme), start, zero), places_fold(items, IR_OP_ADD, choose(ties, values, zero)));
    expr count =
        plus(cast(equal(base, extreme), base.node->dtype), places_fold(items, IR_OP_ADD, cast(ties, base.node->dtype)));
    return differentiated_as(extreme, over(total, count));
}

/* Without "include_self", a place that gets an item forgets what it held. */
static expr reduce_into(const placed_items *items, const reduction *how, expr base, expr values) {
    const call *call = base.call;
    bool includes_base = call_bool(call, "include_self");
    require_dtype(call, base.node->dtype, how->is_mean ? TAKES_NUMBERS : TAKES_ALL, NULL);
    base = rounded_to(base, base.node->dtype);
    expr count = places_count(items);
    expr start = includes_base ? base : choose(is_zero(count), base, identity_like(base, op_for(base, how->op)));
    expr total = places_reduce(items, how->op, start, values);
    if (is_tracked(total) && (how->op == IR_OP_MIN || how->op == IR_OP_MAX))
        return shared_by_ties(items, total, base, start, cast(values, base.node->dtype));
    if (!how->is_mean)
        return total;
    count = includes_base ? plus(count, like(count, 1)) : larger(count, like(count, 1));
    return is_float(total) ? over(total, cast(count, total.node->dtype))
                           : floor_quotient(cast(total, SERRATE_INT64), count, SERRATE_INT64);
}

/* --- scatter --- */

static const char index_too_large[] = "Expected index [] to be no larger than self [] apart from dimension %d and to "
                                      "be no larger size than src []";

/* Indexes `dim` of the source by the same dimension of the index, which may be shorter. */
static void follow_index(const call *call, reading *source, int dim, const target *into) {
    const domain *items = source->domain;
    term wanted = domain_length(items, dim);
    term length = reading_length(source, dim);
    if (!broadcast_are_equal(call->graph, wanted, length)) {
        arena *arena = &call->graph->arena;
        ir_node *index = call_tensor(call, "index");
        ir_node *values = call_has(call, "src") ? call_tensor(call, "src") : index;
        term fits = term_binary(items, IR_OP_LE, wanted, length);
        call_require_sizes(call, fits, SERRATE_BAD_ARGUMENT,
                           arena_format(arena, index_too_large, into->dim - call->hidden),
                           (ir_node *[]){index, into->base.node, values});
        const char *of_rows = arena_format(arena, "Expected index ({}) to be no larger than %s ({}) at dimension %d",
                                           source->source == values ? "src" : "self", dim - call->hidden);
        term_require(items, fits, (term_diagnostic){SERRATE_BAD_ARGUMENT, of_rows, wanted, length});
    }
    reading_follow(source, dim, dim);
}

static placed_items gathered_places(const target *into) {
    const call *call = into->base.call;
    expr index = at_least_one_axis(tensor_named(call, "index"));
    if (!dtype_is_index(index.node->dtype))
        call_fail(call, SERRATE_BAD_ARGUMENT, "scatter(): Expected dtype int32/int64 for index");
    if (index.node->rank != into->base.node->rank)
        call_fail(call, SERRATE_BAD_ARGUMENT, "Index tensor must have the same number of dimensions as self tensor");
    expr places = places_of(into->base, index.node->rank);
    domain items = domain_of(call->graph, index.node, index.node->rank);
    reading source = reading_start(&items, places.node, call->hidden);
    for (int dim = call->hidden; dim < index.node->rank; dim++) {
        lookup_rule rule = {.status = SERRATE_BAD_ARGUMENT,
                            .pattern = lookup_pattern(call, "scatter(): index out of range", dim - call->hidden)};
        if (dim == into->dim)
            lookup_index(&source, dim, term_of(cast(index, SERRATE_INT64).node), rule);
        else if (reading_is_indirect(&source, dim))
            lookup_index(&source, dim, domain_position(&items, dim), rule);
        else
            follow_index(call, &source, dim, into);
    }
    return (placed_items){places, {call, reading_finish(&source)}};
}

/* "src" in the shape of the index, or else the number "value". */
static expr scattered_values(const target *into, const placed_items *items) {
    const call *call = into->base.call;
    if (!call_has(call, "src"))
        return scalar_converted(scalar_named(call, "value"), into->base.node->dtype);
    expr values = at_least_one_axis(tensor_named(call, "src"));
    if (values.node->dtype != into->base.node->dtype)
        call_fail(call, SERRATE_BAD_ARGUMENT, "scatter(): Expected self.dtype to be equal to src.dtype");
    if (values.node->rank != into->base.node->rank)
        call_fail(call, SERRATE_BAD_ARGUMENT, "Index tensor must have the same number of dimensions as src tensor");
    domain shape = domain_of(call->graph, items->picked.node, values.node->rank);
    reading source = reading_start(&shape, values.node, call->hidden);
    for (int dim = call->hidden; dim < values.node->rank; dim++)
        follow_index(call, &source, dim, into);
    return (expr){call, reading_finish(&source)};
}

enum { SCATTER_PUTS, SCATTER_ADDS, SCATTER_REDUCES };

static serrate_value scatter(call *call) {
    target into = take_target(call);
    placed_items items = gathered_places(&into);
    expr values = scattered_values(&into, &items);
    if (call->function->variant == SCATTER_REDUCES)
        return target_result(&into, reduce_into(&items, reduction_named(call), into.base, values));
    const char *how = call->function->variant == SCATTER_ADDS ? "add" : call_text(call, "reduce");
    if (!how)
        return target_result(&into, places_put(&items, into.base, values));
    if (strcmp(how, "add") != 0 && strcmp(how, "multiply") != 0)
        call_fail(call, SERRATE_BAD_ARGUMENT, "reduce argument must be either add or multiply.");
    return target_result(&into, places_reduce(&items, *how == 'a' ? IR_OP_ADD : IR_OP_MUL, into.base, values));
}

/* --- index_add and its kin --- */

static expr take_vector_index(const call *call) {
    expr index = tensor_named(call, "index");
    if (call_rank(call, index.node) > 1) {
        const char *pattern = arena_format(
            &call->graph->arena, "%s_(): Index is supposed to be a vector, but got dim: %d with type: %s and size: []",
            call_name(call), call_rank(call, index.node), dtype_torch_name(index.node->dtype));
        ir_diagnostic diagnostic =
            shape_diagnostic(call->graph, SERRATE_OUT_OF_RANGE, pattern, &index.node, call->hidden);
        ir_refuse(call->graph, &diagnostic);
    }
    if (!dtype_is_index(index.node->dtype))
        call_fail(call, SERRATE_BAD_ARGUMENT, "%s_(): Expected dtype int32/int64 for index but got: %s",
                  call_name(call), dtype_torch_name(index.node->dtype));
    return cast(at_least_one_axis(index), SERRATE_INT64);
}

/* The places that "index" selects among those of the target's first `rank` axes. */
static placed_items selected_places(const target *into, int rank, lookup_rule rule) {
    const call *call = into->base.call;
    expr places = places_of(into->base, rank);
    domain items = domain_of(call->graph, places.node, into->dim);
    reading source = reading_start(&items, places.node, into->dim);
    reading positions = reading_start(&items, take_vector_index(call).node, call->hidden);
    const char *who = arena_format(&call->graph->arena, "index out of range in self: %s_()", call_name(call));
    rule.pattern = lookup_pattern(call, who, into->dim - call->hidden);
    lookup_index(&source, into->dim, reading_term(&positions), rule);
    return (placed_items){places, {call, reading_finish(&source)}};
}

/* "source", which has a slice like the target's for each index. `shape` has those. */
static expr selected_values(const target *into, expr shape) {
    static const char pattern[] = "source tensor shape must match self tensor shape, excluding the specified "
                                  "dimension. Got self.shape = [] source.shape = []";
    const call *call = shape.call;
    expr values = at_least_one_axis(tensor_named(call, "source"));
    if (values.node->dtype != into->base.node->dtype)
        call_fail(call, SERRATE_BAD_ARGUMENT, "%s_(): self (%s) and source (%s) must have the same scalar type",
                  call_name(call), dtype_torch_name(into->base.node->dtype), dtype_torch_name(values.node->dtype));
    if (into->dim < values.node->rank && !values.node->axes[into->dim].parents &&
        !shape.node->axes[into->dim].parents) {
        domain none = {call->graph};
        const char *counts = arena_format(
            &call->graph->arena, "%s_(): Number of indices ({}) should be equal to source.size(dim): ({}), for dim: %d",
            call_name(call), into->dim - call->hidden);
        term_match(&none, (term_diagnostic){SERRATE_BAD_ARGUMENT, counts, term_of(shape.node->axes[into->dim].length),
                                            term_of(values.node->axes[into->dim].length)});
    }
    ir_node *shown[] = {into->base.node, values.node};
    if (values.node->rank != shape.node->rank)
        shape_refuse(call->graph, pattern, shown, call->hidden);
    for (int dim = call->hidden; dim < values.node->rank; dim++) {
        ir_axis wanted = shape.node->axes[dim];
        ir_axis given = values.node->axes[dim];
        if (!wanted.parents && !given.parents)
            call_require_sizes(call, term_of(ir_binary(call->graph, IR_OP_EQ, wanted.length, given.length)),
                               SERRATE_BAD_ARGUMENT, pattern, shown);
    }
    return align_exactly(
        values, shape,
        (mismatch){SERRATE_BAD_ARGUMENT, "The size of source ({}) must match that of the slices it goes to ({})"});
}

static serrate_value index_add(call *call) {
    target into = take_target(call);
    int rank = into.base.node->rank;
    /* PyTorch leaves these to scatter_add(), whose error has another class. */
    bool is_scatter = call_rank(call, into.base.node) > 1 && (into.dim == call->hidden || into.dim == rank - 1);
    placed_items items =
        selected_places(&into, rank, (lookup_rule){.status = is_scatter ? SERRATE_BAD_ARGUMENT : SERRATE_OUT_OF_RANGE});
    serrate_dtype dtype = into.base.node->dtype;
    expr values = rounded_to(selected_values(&into, items.picked), dtype);
    expr alpha = rounded_to(scalar_converted(scalar_named(call, "alpha"), dtype), dtype);
    values = expr_is(alpha, 1) ? values : times(values, alpha);
    return target_result(&into, places_reduce(&items, IR_OP_ADD, into.base, values));
}

static serrate_value index_reduce(call *call) {
    target into = take_target(call);
    const reduction *how = reduction_named(call);
    if (how->op == IR_OP_ADD && !how->is_mean)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "index_reduce(): Expected reduce to be one of prod, mean, amax or amin but got sum.");
    placed_items items = selected_places(&into, into.base.node->rank, (lookup_rule){.status = SERRATE_OUT_OF_RANGE});
    return target_result(&into, reduce_into(&items, how, into.base, selected_values(&into, items.picked)));
}

static serrate_value index_copy(call *call) {
    target into = take_target(call);
    lookup_rule rule = {.status = SERRATE_OUT_OF_RANGE};
    expr values = selected_values(&into, selected_places(&into, into.base.node->rank, rule).picked);
    placed_items items = selected_places(&into, places_rank_for(into.base, into.dim + 1), rule);
    return target_result(&into, places_put(&items, into.base, values));
}

static serrate_value index_fill(call *call) {
    target into = take_target(call);
    placed_items items =
        selected_places(&into, into.dim + 1, (lookup_rule){.wraps = true, .status = SERRATE_OUT_OF_RANGE});
    expr value = scalar_converted(scalar_named(call, "value"), into.base.node->dtype);
    return target_result(&into, places_put(&items, into.base, value));
}

/* --- put and masked_scatter --- */

static expr flattened(expr x) {
    return (expr){x.call, shape_flatten_from(x.call->graph, x.node, x.call->hidden)};
}

static serrate_value put(call *call) {
    expr base = tensor_named(call, "input");
    expr values = flattened(tensor_named(call, "source"));
    if (values.node->dtype != base.node->dtype)
        call_fail(
            call, SERRATE_BAD_ARGUMENT,
            "put_(): self and source expected to have the same dtype, but got self.dtype = %s and source.dtype = %s",
            dtype_torch_name(base.node->dtype), dtype_torch_name(values.node->dtype));
    expr places = places_of(base, base.node->rank);
    placed_items items = {
        places, COMPOSE(call, "take", tensor_value(places), tensor_value(flattened(tensor_named(call, "index"))))};
    values =
        align_exactly(values, items.picked,
                      (mismatch){SERRATE_OUT_OF_RANGE, "put_(): Expected source and index to have the same number "
                                                       "of elements, but got source.numel() = {}, index.numel() = {}"});
    bool adds = call_bool(call, "accumulate");
    return tensor_result(adds ? places_reduce(&items, IR_OP_ADD, base, values) : places_put(&items, base, values),
                         base.node->dtype);
}

static serrate_value masked_scatter(call *call) {
    expr base = tensor_named(call, "input");
    expr mask = tensor_named(call, "mask");
    expr values = flattened(tensor_named(call, "source"));
    if (!is_bool(mask))
        call_fail(call, SERRATE_BAD_ARGUMENT, "masked_scatter_ only supports boolean masks, but got mask with dtype %s",
                  dtype_torch_name(mask.node->dtype));
    if (values.node->dtype != base.node->dtype)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "masked_scatter: expected self and source to have same dtypes but got%s and %s",
                  dtype_torch_name(base.node->dtype), dtype_torch_name(values.node->dtype));
    align_pair(&base, &mask);
    expr needed = {call,
                   ir_reduce(call->graph, IR_OP_ADD, cast(flattened(mask), SERRATE_INT64).node, dim_bit(call->hidden))};
    expr_require(at_most(needed, axis_length(values, call->hidden)), SERRATE_BAD_ARGUMENT,
                 "Number of elements of source < number of ones in mask");
    return tensor_result(places_put_in_order(base, mask, values), base.node->dtype);
}

#define SCATTER "input: Tensor, dim: int, index: Tensor, "

const function scatter_functions[] = {
    {"scatter", SCATTER "src: Tensor, *, reduce: str = None", scatter, SCATTER_PUTS},
    {"scatter", SCATTER "value: Number, *, reduce: str = None", scatter, SCATTER_PUTS},
    {"scatter_add", SCATTER "src: Tensor", scatter, SCATTER_ADDS},
    {"scatter_reduce", SCATTER "src: Tensor, reduce: str, *, include_self: bool = True", scatter, SCATTER_REDUCES},
    {"index_add", SCATTER "source: Tensor, *, alpha: Number = 1", index_add},
    {"index_reduce", SCATTER "source: Tensor, reduce: str, *, include_self: bool = True", index_reduce},
    {"index_copy", SCATTER "source: Tensor", index_copy},
    {"index_fill", SCATTER "value: Number", index_fill},
    {"put", "input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False", put},
    {"masked_scatter", "input: Tensor, mask: Tensor, source: Tensor", masked_scatter},
    {0},
};
