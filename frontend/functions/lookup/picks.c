/* Picking items by their positions: index_select, take and take_along_dim; and one_hot, which marks them. */
#include "frontend/functions/construct/extent.h"
#include "frontend/functions/formula/align.h"
#include "frontend/functions/formula/fold.h"
#include "frontend/functions/lookup/gather.h"
#include "frontend/shapes/broadcast.h"
#include "frontend/shapes/shape.h"

static serrate_value index_select(call *call) {
    expr given = tensor_named(call, "input");
    expr x = at_least_one_axis(given);
    expr index = at_least_one_axis(tensor_named(call, "index"));
    int dim = call_dim(call, "dim", x.node);
    if (call_rank(call, index.node) > 1)
        call_fail(call, SERRATE_OUT_OF_RANGE, "index_select(): Index is supposed to be a vector");
    if (!dtype_is_index(index.node->dtype))
        call_fail(call, SERRATE_BAD_ARGUMENT, "index_select(): Expected dtype int32 or int64 for index");

    domain result = domain_of(call->graph, x.node, dim);
    reading source = reading_start(&result, x.node, dim);
    reading positions = reading_start(&result, cast(index, SERRATE_INT64).node, call->hidden);
    lookup_rule rule = {.status = SERRATE_OUT_OF_RANGE,
                        .pattern =
                            lookup_pattern(call, "index_select(): index out of range in self", dim - call->hidden)};
    lookup_index(&source, dim, reading_term(&positions), rule);
    ir_node *picked = reading_finish(&source);
    if (x.node == given.node)
        return call_result(call, picked);
    term count = domain_length(&result, dim);
    term_require(&result, term_binary(&result, IR_OP_EQ, count, term_int(&result, 1)),
                 (term_diagnostic){SERRATE_BAD_ARGUMENT,
                                   "index_select(): Index to scalar can have only 1 value, got {} value(s)", count});
    return call_result(call, shape_remove_units(call->graph, picked, dim_bit(dim)));
}

static expr flattened(expr x) {
    return (expr){x.call, shape_flatten_from(x.call->graph, x.node, x.call->hidden)};
}

static serrate_value take(call *call) {
    ir_node *index = call_tensor(call, "index");
    if (index->dtype != SERRATE_INT64)
        call_fail(call, SERRATE_BAD_ARGUMENT, "take(): Expected a long tensor for index, but got %s",
                  dtype_torch_name(index->dtype));
    domain result = domain_of(call->graph, index, index->rank);
    reading source = reading_start(&result, flattened(tensor_named(call, "input")).node, call->hidden);
    lookup_rule rule = {.wraps = true,
                        .status = SERRATE_OUT_OF_RANGE,
                        .pattern = "out of range: tried to access index {} on a tensor of {} elements."};
    lookup_index(&source, call->hidden, term_of(index), rule);
    return call_result(call, reading_finish(&source));
}

/* Appends `dim` of two sources to their domain. One of length one is repeated. */
static void read_broadcast(const call *call, reading *a, reading *b, int dim) {
    if (!ir_same_axis(a->source->axes[dim], b->source->axes[dim])) {
        reading *sides[] = {a, b};
        for (int side = 0; side < 2; side++) {
            if (broadcast_is_unit(call->graph, sides[side]->source->axes[dim]) != VERDICT_YES)
                continue;
            reading_index(sides[side], dim, term_int(a->domain, 0));
            reading_keep(sides[!side], dim);
            return;
        }
    }
    reading_match(
        a, b, dim, SERRATE_BAD_ARGUMENT,
        arena_format(&call->graph->arena,
                     "The size of tensor a ({}) must match the size of tensor b ({}) at non-singleton dimension %d",
                     dim - call->hidden));
}

static serrate_value take_along_dim(call *call) {
    expr x = tensor_named(call, "input");
    expr index = tensor_named(call, "indices");
    if (index.node->dtype != SERRATE_INT64)
        call_fail(call, SERRATE_BAD_ARGUMENT, "torch.take_along_dim(): dtype of indices should be Long but got %s",
                  dtype_torch_name(index.node->dtype));
    bool has_dim = call_has(call, "dim");
    if (!has_dim) {
        x = flattened(x);
        index = flattened(index);
    }
    if (x.node->rank != index.node->rank)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "torch.take_along_dim(): input and indices should have the same number of dimensions, but got %d "
                  "dimensions for input, and %d dimensions for indices",
                  call_rank(call, x.node), call_rank(call, index.node));
    x = at_least_one_axis(x);
    int along = has_dim ? call_dim(call, "dim", x.node) : call->hidden;
    call_require_independent(call, x.node, dim_bit(along));

    domain result = domain_of(call->graph, x.node, call->hidden);
    reading source = reading_start(&result, x.node, call->hidden);
    reading positions = reading_start(&result, at_least_one_axis(index).node, call->hidden);
    for (int dim = call->hidden; dim < x.node->rank; dim++) {
        if (dim == along)
            reading_keep(&positions, dim);
        else
            read_broadcast(call, &source, &positions, dim);
    }
    lookup_rule rule = {.wraps = has_dim,
                        .status = SERRATE_BAD_ARGUMENT,
                        .pattern = lookup_pattern(call, "take_along_dim(): index out of range", along - call->hidden)};
    lookup_index(&source, along, reading_term(&positions), rule);
    uint32_t added = dims_before(x.node->rank) & ~dims_before(index.node->rank);
    return call_result(call, shape_remove_units(call->graph, reading_finish(&source), added));
}

/* The argument `num_classes`; or if that is -1, one more than the largest of `classes`. */
static term class_count(expr classes) {
    const call *call = classes.call;
    term given = call_scalar(call, call_argument(call, "num_classes"), SERRATE_INT64);
    element is_inferred = false;
    ir_specialize(call->graph, ir_binary(call->graph, IR_OP_EQ, given.node, ir_int(call->graph, -1)), &is_inferred);
    if (!is_inferred)
        return given;
    fold all = fold_over(classes, call_visible_dims(call, classes.node));
    expr_require(fold_has_items(&all, all.dims), SERRATE_BAD_ARGUMENT,
                 "Can not infer total number of classes from empty tensor.");
    expr highest = larger(fold_with(&all, IR_OP_MAX, classes), like(classes, 0));
    return term_of(plus(highest, like(highest, 1)).node);
}

static serrate_value one_hot(call *call) {
    expr classes = tensor_named(call, "input");
    if (classes.node->dtype != SERRATE_INT64)
        call_fail(call, SERRATE_BAD_ARGUMENT, "one_hot is only applicable to index tensor of type LongTensor.");
    static const char too_high[] = "Class values must be smaller than num_classes.";
    int rank = classes.node->rank;
    domain result = domain_of(call->graph, classes.node, rank);
    extent_push(&result, class_count(classes), too_high);
    /* With no classes there would be no element to make the check. */
    expr count = {call, ir_length(call->graph, &result.shape, rank, dims_last(result.shape.axes[rank].parents) + 1)};
    fold all = fold_over(classes, call_visible_dims(call, classes.node));
    expr_require(either(below(like(count, 0), count), is_zero(fold_count(&all, SERRATE_INT64))), SERRATE_BAD_ARGUMENT,
                 too_high);

    classes = expr_checked(classes, inverted(is_negative(classes)), SERRATE_BAD_ARGUMENT,
                           "Class values must be non-negative.");
    classes = expr_checked(classes, below(classes, count), SERRATE_BAD_ARGUMENT, too_high);
    return tensor_result(equal(classes, extent_positions(call, &result, rank - call->hidden)), SERRATE_INT64);
}

const function pick_functions[] = {
    {"index_select", "input: Tensor, dim: int, index: Tensor", index_select},
    {"take", "input: Tensor, index: Tensor", take},
    {"take_along_dim", "input: Tensor, indices: Tensor, dim: int = None", take_along_dim},
    {"one_hot", "input: Tensor, num_classes: int = -1", one_hot},
    {0},
};
