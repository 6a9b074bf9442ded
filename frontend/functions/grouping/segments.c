/* Cutting a dimension into rows, by offsets or by lengths: ragged(), segment_reduce() and embedding_bag(). */
#include "frontend/functions/catalog.h"
#include "frontend/functions/construct/options.h"
#include "frontend/functions/formula/fold.h"
#include "frontend/functions/gradients/rule.h"
#include "frontend/functions/lookup/gather.h"
#include "frontend/shapes/shape.h"

#include <string.h>

typedef enum boundaries {
    BY_OFFSETS,
    BY_STARTS, /* offsets without the last, which is the end */
    BY_LENGTHS,
} boundaries;

static term is_within(const domain *rows, term low, term x, term high) {
    return term_binary(rows, IR_OP_AND, term_binary(rows, IR_OP_LE, low, x), term_binary(rows, IR_OP_LE, x, high));
}

/* A row's start and its length, both checked. `marks` has an index for each dimension but its last. */
typedef struct extent {
    term start, length;
} extent;

static extent rows_by_offsets(domain *rows, reading marks, term item_count, boundaries kind) {
    int dim = marks.source->rank - 1;
    term count = reading_length(&marks, dim);
    term one = term_int(rows, 1);
    if (kind == BY_OFFSETS)
        term_require(rows, term_binary(rows, IR_OP_LE, one, count),
                     (term_diagnostic){SERRATE_BAD_VALUE,
                                       "offsets cannot be empty: they have one entry more than there are rows"});
    int row = domain_push(rows, kind == BY_OFFSETS ? term_binary(rows, IR_OP_SUB, count, one) : count);
    reading next = marks;
    reading_follow(&marks, dim, row);
    term start = reading_term(&marks);
    term after = term_binary(rows, IR_OP_ADD, domain_position(rows, row), one);
    term has_next = term_binary(rows, IR_OP_LT, after, count);
    if (kind == BY_STARTS)
        reading_restrict(&next, has_next);
    reading_index(&next, dim, after);
    term end = kind == BY_STARTS ? term_select(rows, has_next, reading_term(&next), item_count) : reading_term(&next);

    term_require(rows, is_within(rows, term_int(rows, 0), start, end),
                 (term_diagnostic){SERRATE_BAD_VALUE, "offsets must not be negative or decrease, but go from {} to {}",
                                   start, end});
    term_require(rows, term_binary(rows, IR_OP_LE, end, item_count),
                 (term_diagnostic){SERRATE_BAD_VALUE, "the offsets run to {}, past the {} items", end, item_count});
    return (extent){start, term_binary(rows, IR_OP_SUB, end, start)};
}

static extent rows_by_lengths(domain *rows, reading marks, term item_count) {
    int dim = marks.source->rank - 1;
    int row = domain_push(rows, reading_length(&marks, dim));
    reading_follow(&marks, dim, row);
    reading ends = marks;
    term length = reading_term(&marks);
    term_require(rows, is_within(rows, term_int(rows, 0), length, item_count),
                 (term_diagnostic){SERRATE_BAD_VALUE,
                                   "lengths must not be negative or too large, but one is {} and there are {} items",
                                   length, item_count});
    ends.source = ir_scan(rows->graph, IR_OP_ADD, marks.source, dim, SERRATE_INT64);
    term total = term_reduce(rows, IR_OP_ADD, length, dim_bit(row));
    term_require(
        rows, term_binary(rows, IR_OP_EQ, total, item_count),
        (term_diagnostic){SERRATE_BAD_VALUE, "the lengths add up to {}, but there are {} items", total, item_count});
    return (extent){term_binary(rows, IR_OP_SUB, reading_term(&ends), length), length};
}

/* Cuts the dimension of `x` at which `marks` ends. The ones before it must match. */
static ir_node *cut_into_rows(const call *call, ir_node *x, ir_node *marks, boundaries kind) {
    const char *name = kind == BY_LENGTHS ? "lengths" : "offsets";
    if (dtype_category_of(marks->dtype) != DTYPE_INTEGRAL)
        call_fail(call, SERRATE_BAD_CALL, "%s must be integers, not %s", name, serrate_dtype_name(marks->dtype));
    int cut = marks->rank - 1;
    domain rows = domain_of(call->graph, x, call->hidden);
    reading items = reading_start(&rows, x, call->hidden);
    reading bounds = reading_start(&rows, ir_cast(call->graph, marks, SERRATE_INT64), call->hidden);
    for (int dim = call->hidden; dim < cut; dim++)
        reading_match(&items, &bounds, dim, SERRATE_BAD_ARGUMENT,
                      arena_format(&call->graph->arena,
                                   "%s(): the data has size {} at dimension %d, but the %s have size {}",
                                   call_name(call), dim - call->hidden, name));
    term item_count = reading_length(&items, cut);
    extent row = kind == BY_LENGTHS ? rows_by_lengths(&rows, bounds, item_count)
                                    : rows_by_offsets(&rows, bounds, item_count, kind);
    term position = domain_position(&rows, domain_push(&rows, row.length));
    reading_index(&items, cut, term_binary(&rows, IR_OP_ADD, row.start, position));
    return reading_finish(&items);
}

/* Which of "offsets" and "lengths" is given. */
static boundaries boundaries_given(const call *call) {
    if (call_has(call, "offsets") == call_has(call, "lengths"))
        call_fail(call, SERRATE_BAD_CALL, "%s() needs either offsets or lengths", call_name(call));
    return call_has(call, "lengths") ? BY_LENGTHS : BY_OFFSETS;
}

static serrate_value ragged(call *call) {
    boundaries kind = boundaries_given(call);
    const char *name = kind == BY_LENGTHS ? "lengths" : "offsets";
    ir_node *x = call_tensor(call, "values");
    options_dtype(call, x->dtype);
    if (call_rank(call, x) == 0)
        call_fail(call, SERRATE_BAD_VALUE, "the values need at least one dimension");
    int level_count;
    const serrate_value *levels = call_items(call, name, &level_count);
    while (level_count-- > 0) {
        ir_node *marks = call_operand_of(call, &levels[level_count]).node;
        if (call_rank(call, marks) != 1)
            call_fail(call, SERRATE_BAD_VALUE, "%s must have one dimension, not %d", name, call_rank(call, marks));
        x = cut_into_rows(call, x, marks, kind);
    }
    return call_result(call, x);
}

/* The items of the last ragged dimension, row after row. */
static serrate_value values(call *call) {
    ir_node *x = call_tensor(call, "input");
    int last = 0;
    for (int dim = call->hidden; dim < x->rank; dim++)
        last = x->axes[dim].parents >> call->hidden ? dim - call->hidden : last;
    struct call flattening = *call;
    flattening.argument_count = 3;
    return call_as(&flattening, "flatten",
                   (serrate_value[]){call->arguments[0],
                                     {SERRATE_KIND_INT, .name = "start_dim"},
                                     {SERRATE_KIND_INT, .name = "end_dim", .as.integer = last}});
}

/* --- Reducing the rows --- */

static serrate_value segment_reduce(call *call) {
    ir_node *data = call_tensor(call, "data");
    if (call_has(call, "indices"))
        call_fail(call, SERRATE_BAD_ARGUMENT, "segment_reduce(): indices based reduction is not supported yet.");
    boundaries kind = boundaries_given(call);
    ir_node *marks = call_tensor(call, kind == BY_LENGTHS ? "lengths" : "offsets");
    int axis = call_dim(call, "axis", data);
    if (axis != marks->rank - 1 || axis < 0)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "segment_reduce(): Expected axis to be the last dimension of %s but got %d.",
                  kind == BY_LENGTHS ? "lengths" : "offsets", axis - call->hidden);
    expr x = rounded_to((expr){call, cut_into_rows(call, data, marks, kind)}, data->dtype);
    fold along = fold_over(x, dim_bit(axis + 1));

    const char *how = call_text(call, "reduce");
    bool is_mean = strcmp(how, "mean") == 0;
    bool is_max = strcmp(how, "max") == 0 || strcmp(how, "amax") == 0;
    bool is_extreme = is_max || strcmp(how, "min") == 0 || strcmp(how, "amin") == 0;
    if (!is_mean && !is_extreme && strcmp(how, "sum") != 0 && strcmp(how, "prod") != 0)
        call_fail(call, SERRATE_BAD_ARGUMENT, "reduce argument must be either sum, prod, mean, amax or amin, got %s",
                  how);
    require_dtype(call, data->dtype, is_mean ? TAKES_FLOATS : TAKES_NUMBERS, "_segment_reduce_cpu");
    ir_op op = is_extreme ? (is_max ? IR_OP_MAX : IR_OP_MIN) : *how == 'p' ? IR_OP_MUL : IR_OP_ADD;
    expr total = is_extreme ? fold_extreme(&along, op, x) : fold_with(&along, op, x);
    if (call_has(call, "initial"))
        total = is_extreme ? extreme_of(op, total, scalar_like(x, "initial"))
                           : combine(op, total, scalar_like(x, "initial"));
    if (is_mean) {
        expr count = fold_count(&along, x.node->dtype);
        total = over(total, call_has(call, "initial") ? larger(count, like(count, 1)) : count);
    }
    return tensor_result(total, data->dtype);
}

/* `ids`, or the weights that go with them, as a row for each bag. */
static ir_node *as_bags(const call *call, ir_node *x) {
    if (call_rank(call, x) == 2 && call_has(call, "offsets"))
        call_fail(call, SERRATE_BAD_VALUE,
                  "if input is 2D, then offsets has to be None, as input is treated is a mini-batch of fixed length "
                  "sequences.");
    if (call_rank(call, x) == 2)
        return x;
    if (call_rank(call, x) != 1)
        call_fail(call, SERRATE_BAD_VALUE, "input has to be 1D or 2D Tensor, but got Tensor of dimension %d",
                  call_rank(call, x));
    if (!call_has(call, "offsets") || call_rank(call, call_tensor(call, "offsets")) != 1)
        call_fail(call, SERRATE_BAD_VALUE, "offsets has to be a 1D Tensor");
    expr offsets = cast(tensor_named(call, "offsets"), SERRATE_INT64);
    expr place = fold_positions(&(fold){offsets, dim_bit(call->hidden)});
    expr_require(either(below(like(place, 0), place), is_zero(offsets)), SERRATE_BAD_ARGUMENT,
                 "offsets[0] has to be 0, i.e., the first sequence in the mini-batch has to start from position 0.");
    return cut_into_rows(call, x, call_tensor(call, "offsets"),
                         call_bool(call, "include_last_offset") ? BY_OFFSETS : BY_STARTS);
}

/* Whether each of `ids` is other than the padding. */
static expr counts_in_bag(expr ids, const ir_node *table) {
    const call *call = ids.call;
    if (!call_has(call, "padding_idx"))
        return expr_expand((expr){call, ir_const(call->graph, SERRATE_BOOL, true)}, ids);
    expr padding = scalar_like(ids, "padding_idx");
    domain rows = domain_of(call->graph, table, table->rank);
    expr row_count = {call, term_expand(&rows, domain_length(&rows, call->hidden), dims_before(call->hidden)).node};
    expr_require(both(at_most(negated(row_count), padding), below(padding, row_count)), SERRATE_BAD_ARGUMENT,
                 "padding_idx must be within the number of embeddings");
    return unequal(ids, choose(is_negative(padding), plus(padding, row_count), padding));
}

static expr bag_items(expr ids, ir_node *table) {
    const call *call = ids.call;
    domain items = domain_of(call->graph, ids.node, ids.node->rank);
    reading rows = reading_start(&items, table, call->hidden);
    lookup_rule rule = {.status = SERRATE_BAD_ARGUMENT,
                        .pattern = lookup_pattern(call, "embedding_bag(): index out of range", 0)};
    lookup_index(&rows, call->hidden, term_of(ids.node), rule);
    expr x =
        rounded_to((expr){call, lookup_weigh_gradient(call, reading_finish(&rows), ids.node, table)}, table->dtype);
    if (!call_has(call, "per_sample_weights"))
        return x;
    ir_node *weights = call_tensor(call, "per_sample_weights");
    if (strcmp(call_text(call, "mode"), "sum") != 0)
        call_fail(call, SERRATE_UNSUPPORTED, "embedding_bag: per_sample_weights is only supported for mode='sum'");
    if (weights->dtype != table->dtype || weights->rank != call_tensor(call, "input")->rank)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "embedding_bag: per_sample_weights must have the dtype of weight, and the same shape as the input");
    weights = as_bags(call, call_broadcast_to(call, weights, call_tensor(call, "input")));
    return times(x, rounded_to((expr){call, weights}, table->dtype));
}

/* An empty bag gives zeros. The parameters that are not read only matter to gradients. */
static serrate_value embedding_bag(call *call) {
    ir_node *table = call_tensor(call, "weight");
    const char *mode = call_text(call, "mode");
    if (call_rank(call, table) != 2)
        call_fail(call, SERRATE_BAD_VALUE, "weight has to be a 2D Tensor, but got Tensor of dimension %d",
                  call_rank(call, table));
    if (strcmp(mode, "sum") != 0 && strcmp(mode, "mean") != 0 && strcmp(mode, "max") != 0)
        call_fail(call, SERRATE_BAD_VALUE, "mode has to be one of sum, mean or max");
    if (!dtype_is_index(call_tensor(call, "input")->dtype))
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "Expected tensor for argument #1 'indices' to have one of the following scalar types: Long, Int");
    if (call_has(call, "max_norm"))
        call_fail(call, SERRATE_UNSUPPORTED, "embedding_bag(): max_norm, which changes the weights, is not supported");
    require_dtype(call, table->dtype, TAKES_FLOATS, NULL);

    expr ids = cast((expr){call, as_bags(call, call_tensor(call, "input"))}, SERRATE_INT64);
    expr counts = counts_in_bag(ids, table);
    expr x = bag_items(ids, table);
    fold bag = fold_over(ids, dim_bit(call->hidden + 1));
    fold along = fold_over(x, bag.dims);
    expr count = call_has(call, "padding_idx") ? fold_with(&bag, IR_OP_ADD, cast(counts, SERRATE_INT64))
                                               : fold_count(&bag, SERRATE_INT64);
    if (strcmp(mode, "max") == 0) {
        expr largest = fold_extreme(&along, IR_OP_MAX, choose(counts, x, identity_like(x, IR_OP_MAX)));
        if (is_tracked(x)) { /* of items that tie, the first gets the gradient */
            expr place = fold_positions(&along);
            expr ties = both(counts, equal(x, fold_expand(&along, largest)));
            expr first = fold_with(&along, IR_OP_MIN, choose(ties, place, identity_like(place, IR_OP_MIN)));
            expr picked = choose(equal(place, fold_expand(&along, first)), x, like(x, 0));
            largest = differentiated_as(largest, fold_with(&along, IR_OP_ADD, picked));
        }
        return tensor_result(choose(is_zero(count), like(x, 0), largest), table->dtype);
    }
    expr total = fold_with(&along, IR_OP_ADD, choose(counts, x, like(x, 0)));
    return tensor_result(*mode == 's' ? total : over(total, cast(larger(count, like(count, 1)), x.node->dtype)),
                         table->dtype);
}

const function segment_functions[] = {
    {"ragged",
     "values: Tensor, offsets: Tensor | Tensors = None, *, lengths: Tensor | Tensors = None, device: str | int = None",
     ragged},
    {"Tensor.values", "input: Tensor", values},
    {"segment_reduce",
     "data: Tensor, reduce: str, *, lengths: Tensor = None, indices: Tensor = None, offsets: Tensor = None, axis: int "
     "= 0, "
     "unsafe: bool = False, initial: Number = None",
     segment_reduce},
    {"embedding_bag",
     "input: Tensor, weight: Tensor, offsets: Tensor = None, max_norm: float = None, norm_type: float = 2.0, "
     "scale_grad_by_freq: bool = False, mode: str = 'mean', sparse: bool = False, per_sample_weights: Tensor = None, "
     "include_last_offset: bool = False, padding_idx: int = None",
     embedding_bag},
    {0},
};
