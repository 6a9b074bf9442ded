/* Items picked by their rank in a row: median, kthvalue, mode and quantile. */
#include "frontend/functions/catalog.h"
#include "frontend/functions/formula/fold.h"
#include "frontend/functions/gradients/rule.h"
#include "frontend/functions/reduce/sorting.h"
#include "frontend/shapes/shape.h"

#include <math.h>
#include <string.h>

enum { KEEPS_NAN, SKIPS_NAN };

/* A row's items in order, read into the shape of a result. */
typedef struct ranking {
    fold along; /* one dimension */
    int dim;
    ir_node *order;
    expr first;      /* if it has a node, `order` only has the places from this one on */
    uint32_t folded; /* the dimensions of the input that `dim` stands for */
    int added;       /* how many the result has in front of the input's others */
    domain result;
} ranking;

/* With no "dim", all the items are one row. `front`, if it has a node, is the length of a first dimension to add. */
static ranking rank_items(const call *call, ir_node *wanted, term front) {
    ir_node *x = call_tensor(call, "input");
    int dim = call_has(call, "dim") ? call_dim(call, "dim", x) : -1;
    ranking ranks = {.folded = dim < 0 ? call_visible_dims(call, x) : dim_bit(dim), .added = front.node != NULL};
    if (dim < 0)
        x = shape_flatten_from(call->graph, x, call->hidden);
    ranks.dim = dim < 0 ? call->hidden : dim;
    ranks.along = fold_over((expr){call, x}, dim_bit(ranks.dim));
    ranks.order = wanted ? sorted_positions(call, x, ranks.dim, false, wanted)
                         : sorted_in_full(call, x, ranks.dim, false).positions;
    ranks.result = domain_of(call->graph, x, call->hidden);
    if (front.node)
        domain_push(&ranks.result, front);
    reading rows = reading_start(&ranks.result, x, call->hidden);
    for (int other = call->hidden; other < x->rank; other++)
        if (other != ranks.dim)
            reading_keep(&rows, other);
    return ranks;
}

static expr whole(const ranking *ranks, term x) {
    return (expr){ranks->along.input.call, term_fill(&ranks->result, x)};
}

/* Gives every dimension of `x` its index but `ranks->dim`, if `x` has that. */
static reading start_in_row(ranking *ranks, ir_node *x, bool has_items) {
    int hidden = ranks->along.input.call->hidden;
    reading row = reading_start(&ranks->result, x, (int)min_i64(hidden, x->rank));
    for (int dim = hidden, place = hidden + ranks->added; dim < x->rank; dim++)
        if (!has_items || dim != ranks->dim)
            reading_follow(&row, dim, place++);
    return row;
}

/* `folded` has a value for each row. */
static expr of_row(ranking *ranks, expr folded) {
    reading row = start_in_row(ranks, folded.node, false);
    return whole(ranks, reading_term(&row));
}

/* The item of `x` at `place` in each row, or `otherwise` where that is negative. */
static expr item_at(ranking *ranks, ir_node *x, expr place, expr otherwise) {
    reading row = start_in_row(ranks, x, true);
    reading_restrict(&row, term_of(at_most(like(place, 0), place).node));
    reading_index(&row, ranks->dim, term_of(place.node));
    return (expr){place.call, reading_finish_or(&row, term_of(otherwise.node))};
}

/* Says that only `count` places of each row will be asked for, from `first` on, so that selecting those is enough. */
static void narrow_to(ranking *ranks, expr first, int count) {
    const call *call = first.call;
    ir_node *x = ranks->along.input.node;
    if (ranks->added || ranks->dim != x->rank - 1)
        return;
    first = larger(first, like(first, 0));
    domain places = domain_of(call->graph, x, ranks->dim);
    reading row = reading_start(&places, ranks->order, ranks->dim);
    term last = term_binary(&places, IR_OP_SUB, reading_length(&row, ranks->dim), term_int(&places, 1));
    term step = domain_position(&places, domain_push(&places, term_int(&places, count)));
    reading_restrict(&row, term_binary(&places, IR_OP_LE, term_int(&places, 0), last));
    reading_index(&row, ranks->dim,
                  term_binary(&places, IR_OP_MIN, term_binary(&places, IR_OP_ADD, term_of(first.node), step), last));
    ranks->order = sorted_by_runtime(call, reading_finish_or(&row, term_int(&places, 0)), x, ranks->dim,
                                     (plan_sort_kind){PLAN_SORT_POSITIONS}, first.node);
    ranks->first = first;
}

static expr position_at(ranking *ranks, expr rank) {
    if (ranks->first.node)
        rank = minus(rank, ranks->first);
    return item_at(ranks, ranks->order, rank, like(rank, -1));
}

static expr value_at(ranking *ranks, expr position) {
    expr x = ranks->along.input;
    expr nothing = is_float(x) ? like(x, NAN) : identity_like(x, op_for(x, IR_OP_MAX));
    return item_at(ranks, x.node, position, nothing);
}

static expr item_count(ranking *ranks) {
    return of_row(ranks, fold_count(&ranks->along, SERRATE_INT64));
}

/* How many items are not NaN, and so come first. */
static expr number_count(ranking *ranks) {
    expr x = rounded_to(ranks->along.input, ranks->along.input.node->dtype);
    return is_float(x) ? of_row(ranks, fold_with(&ranks->along, IR_OP_ADD, cast(equal(x, x), SERRATE_INT64)))
                       : item_count(ranks);
}

static ir_node *with_kept_dims(const ranking *ranks, expr x) {
    if (!call_bool(x.call, "keepdim"))
        return x.node;
    return shape_insert_units(x.call->graph, x.node, ranks->folded << ranks->added);
}

/* Without "dim", all the items that equal the result share its gradient. */
static expr shared_by_ties(const ranking *ranks, expr value) {
    const fold *along = &ranks->along;
    expr x = rounded_to(along->input, value.node->dtype);
    expr found = cast(value, x.node->dtype);
    expr ties = either(equal(x, found), both(is_nan(x), is_nan(found)));
    expr total = fold_with(along, IR_OP_ADD, choose(ties, x, like(x, 0)));
    return differentiated_as(value, over(total, fold_with(along, IR_OP_ADD, cast(ties, x.node->dtype))));
}

static serrate_value ranked_result(ranking *ranks, expr rank) {
    expr position = position_at(ranks, rank);
    expr value = value_at(ranks, position);
    ir_node *values =
        with_kept_dims(ranks, is_tracked(value) && !call_has(rank.call, "dim") ? shared_by_ties(ranks, value) : value);
    return call_has(rank.call, "dim") ? call_values_and_indices(rank.call, values, with_kept_dims(ranks, position))
                                      : call_result(rank.call, values);
}

static void require_items(const ranking *ranks) {
    const call *call = ranks->along.input.call;
    const char *name = call->function->variant == SKIPS_NAN ? "median" : call_name(call);
    expr_require(fold_has_items(&ranks->along, ranks->along.dims), SERRATE_OUT_OF_RANGE,
                 arena_format(&call->graph->arena, "%s(): Expected reduction dim %d to have non-zero size.", name,
                              ranks->dim - call->hidden));
}

/* The lower of two middle items; -1 for a count of zero. */
static expr middle_of(expr count) {
    expr last = minus(count, like(count, 1));
    return choose(is_zero(count), last, over(last, like(last, 2)));
}

static serrate_value median(call *call) {
    require_dtype(call, call_tensor(call, "input")->dtype, TAKES_NUMBERS,
                  call_has(call, "dim") ? "median_out" : "median_cpu");
    ranking ranks = rank_items(call, NULL, (term){0});
    if (call_has(call, "dim"))
        require_items(&ranks);
    expr count = item_count(&ranks);
    expr numbers = number_count(&ranks);
    expr rank = call->function->variant == SKIPS_NAN ? middle_of(choose(is_zero(numbers), count, numbers))
                                                     : choose(below(numbers, count), numbers, middle_of(count));
    narrow_to(&ranks, rank, 1);
    return ranked_result(&ranks, rank);
}

static serrate_value kthvalue(call *call) {
    require_dtype(call, call_tensor(call, "input")->dtype, TAKES_NUMBERS, NULL);
    term k = call_scalar(call, call_argument(call, "k"), SERRATE_INT64);
    ranking ranks = rank_items(call, k.dims ? NULL : k.node, (term){0});
    require_items(&ranks);
    domain items = domain_of(call->graph, ranks.along.input.node, ranks.along.input.node->rank);
    term length = domain_length(&items, ranks.dim);
    term fits = term_binary(&items, IR_OP_AND, term_binary(&items, IR_OP_LT, term_int(&items, 0), k),
                            term_binary(&items, IR_OP_LE, k, length));
    const char *pattern = arena_format(
        &call->graph->arena, "kthvalue(): selected number k out of range for dimension %d: k is {}, and the length {}",
        ranks.dim - call->hidden);
    term_require(&items, fits, (term_diagnostic){SERRATE_BAD_ARGUMENT, pattern, k, length});
    expr rank = whole(&ranks, k);
    rank = minus(rank, like(rank, 1));
    narrow_to(&ranks, rank, 1);
    return ranked_result(&ranks, rank);
}

/* The least of the commonest values, at its last position: the end of the first of the longest runs. */
static serrate_value mode(call *call) {
    ranking ranks = rank_items(call, NULL, (term){0});
    require_items(&ranks);
    ir_graph *graph = call->graph;
    const fold *along = &ranks.along;
    expr sorted = {call, shape_take_along(graph, along->input.node, ranks.dim, ranks.order)};
    expr rank = fold_positions(along);
    expr before = {
        call, shape_take_along(graph, sorted.node, ranks.dim, larger(minus(rank, like(rank, 1)), like(rank, 0)).node)};
    serrate_dtype dtype = sorted.node->dtype;
    expr starts = choose(equal(rounded_to(sorted, dtype), rounded_to(before, dtype)), like(rank, 0), rank);
    expr repeats = minus(rank, (expr){call, ir_scan(graph, IR_OP_MAX, starts.node, ranks.dim, SERRATE_INT64)});
    expr is_longest = equal(repeats, fold_expand(along, fold_with(along, IR_OP_MAX, repeats)));
    expr end = of_row(&ranks, fold_with(along, IR_OP_MIN, choose(is_longest, rank, identity_like(rank, IR_OP_MIN))));
    return ranked_result(&ranks, smaller(end, minus(item_count(&ranks), like(end, 1))));
}

/* --- Quantiles --- */

/* Checks the arguments, and gives `q` in the input's dtype. */
static expr take_fractions(const call *call) {
    serrate_dtype dtype = call_tensor(call, "input")->dtype;
    operand given = call_operand(call, "q");
    const char *name = call_name(call);
    if (call_rank(call, given.node) > 1)
        call_fail(call, SERRATE_BAD_ARGUMENT, "%s() q must be a scalar or 1D tensor", name);
    if (dtype != SERRATE_FLOAT32 && dtype != SERRATE_FLOAT64)
        call_fail(call, SERRATE_BAD_ARGUMENT, "%s() input tensor must be either float or double dtype", name);
    bool is_number = given.priority == DTYPE_OF_NUMBER;
    if (!is_number && given.node->dtype != dtype)
        call_fail(call, SERRATE_BAD_ARGUMENT, "%s() q tensor must be same dtype as the input tensor", name);
    expr q = cast((expr){call, given.node}, dtype);
    expr_require(
        both(at_most(like(q, 0), q), at_most(q, like(q, 1))), SERRATE_BAD_ARGUMENT,
        arena_format(&call->graph->arena, "%s() q%s must be in the range [0, 1]", name, is_number ? "" : " values"));
    return q;
}

static expr quantile_at(ranking *ranks, expr rank, expr last) {
    return value_at(ranks, position_at(ranks, smaller(cast(rank, SERRATE_INT64), last)));
}

static expr interpolated(ranking *ranks, expr rank, expr last) {
    const call *call = rank.call;
    const char *how = call_text(call, "interpolation");
    bool is_midpoint = strcmp(how, "midpoint") == 0;
    expr lower = apply(IR_OP_FLOOR, rank);
    expr higher = apply(IR_OP_CEIL, rank);
    narrow_to(ranks, smaller(cast(lower, SERRATE_INT64), last), 2);
    if (strcmp(how, "lower") == 0 || strcmp(how, "higher") == 0)
        return quantile_at(ranks, *how == 'l' ? lower : higher, last);
    if (strcmp(how, "nearest") == 0)
        return quantile_at(ranks, apply(IR_OP_ROUND, rank), last);
    if (!is_midpoint && strcmp(how, "linear") != 0)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "quantile() interpolation must be one of linear, lower, higher, midpoint or nearest, but got %s",
                  how);
    return interpolated_between(quantile_at(ranks, lower, last), quantile_at(ranks, higher, last),
                                is_midpoint ? like(rank, 0.5) : minus(rank, lower));
}

static serrate_value quantile(call *call) {
    expr q = take_fractions(call);
    bool has_several = q.node->rank > call->hidden;
    domain fractions = domain_of(call->graph, q.node, q.node->rank);
    ranking ranks = rank_items(call, NULL, has_several ? domain_length(&fractions, call->hidden) : (term){0});
    ir_node *x = call_tensor(call, "input");
    /* PyTorch refuses any tensor without elements. But a ragged one may have no rows, as after a cut. */
    uint32_t dims = call_visible_dims(call, x);
    for (int dim = call->hidden; dim < x->rank; dim++)
        dims &= x->axes[dim].parents ? ~dims_before(dim) : dims;
    expr_require(fold_has_items(&(fold){{call, x}}, dims), SERRATE_BAD_ARGUMENT,
                 arena_format(&call->graph->arena, "%s() input tensor must be non-empty", call_name(call)));
    expr count = item_count(&ranks);
    expr numbers = number_count(&ranks);
    /* No item has the rank -1, which so gives NaN. */
    expr last = minus(numbers, like(numbers, 1));
    if (call->function->variant == KEEPS_NAN)
        last = choose(below(numbers, count), like(last, -1), last);
    expr rank = times(whole(&ranks, term_of(q.node)), cast(larger(last, like(last, 0)), x->dtype));
    return call_result(call, with_kept_dims(&ranks, interpolated(&ranks, rank, last)));
}

#define QUANTILE "input: Tensor, q, dim: int = None, keepdim: bool = False, *, interpolation: str = 'linear'"

const function order_statistic_functions[] = {
    {"median", "input: Tensor", median},
    {"median", "input: Tensor, dim: int, keepdim: bool = False", median},
    {"nanmedian", "input: Tensor", median, SKIPS_NAN},
    {"nanmedian", "input: Tensor, dim: int, keepdim: bool = False", median, SKIPS_NAN},
    {"kthvalue", "input: Tensor, k: int, dim: int = -1, keepdim: bool = False", kthvalue},
    {"mode", "input: Tensor, dim: int = -1, keepdim: bool = False", mode},
    {"quantile", QUANTILE, quantile},
    {"nanquantile", QUANTILE, quantile, SKIPS_NAN},
    {0},
};
