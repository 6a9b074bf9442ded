/* The coordinates of elements: of those that are not zero, and of those at given places in a flattened tensor. */
#include "frontend/functions/construct/extent.h"
#include "frontend/functions/formula/align.h"
#include "frontend/functions/formula/compose.h"
#include "frontend/functions/formula/operands.h"
#include "frontend/functions/lookup/gather.h"
#include "frontend/shapes/shape.h"

/* The coordinates of `places` among `rank` dimensions of `sizes`. The first is not wrapped around. */
static void unravel(expr places, const expr *sizes, int rank, expr *coordinates) {
    for (int dim = rank - 1; dim > 0; dim--) {
        expr rest = over(places, sizes[dim]);
        coordinates[dim] = minus(places, times(rest, sizes[dim]));
        places = rest;
    }
    coordinates[0] = places;
}

/* The coordinates of the elements of `x` at `places`, which count through all its visible dimensions. */
static void locate(expr x, expr places, expr *coordinates) {
    const call *call = x.call;
    int rank = call_rank(call, x.node);
    bool is_ragged = false;
    expr sizes[SERRATE_MAX_RANK] = {0};
    for (int dim = 0; dim < rank; dim++) {
        sizes[dim] = axis_length(x, call->hidden + dim);
        is_ragged |= sizes[dim].node->rank > call->hidden;
    }
    if (!is_ragged) {
        unravel(places, sizes, rank, coordinates);
        return;
    }
    for (int dim = 0; dim < rank; dim++) {
        ir_node *all = shape_flatten_from(call->graph, axis_positions(x, call->hidden + dim).node, call->hidden);
        coordinates[dim] = (expr){call, shape_take_along(call->graph, all, call->hidden, places.node)};
    }
}

static serrate_value as_tuple(const call *call, const expr *coordinates, int count) {
    serrate_value *items = ARENA_NEW(&call->graph->arena, serrate_value, count);
    for (int i = 0; i < count; i++)
        items[i] = tensor_value(coordinates[i]);
    return (serrate_value){.kind = SERRATE_KIND_TUPLE, .item_count = count, .as.items = items};
}

/* The coordinates side by side, along a new last dimension. They have the shape of `places`. */
static serrate_value as_columns(expr places, const expr *coordinates, int count) {
    const call *call = places.call;
    domain result = domain_of(call->graph, places.node, places.node->rank);
    int dim = domain_push(&result, term_int(&result, count));
    expr column = extent_positions(call, &result, dim - call->hidden);
    expr value = count > 0 ? coordinates[0] : column;
    for (int i = 1; i < count; i++)
        value = choose(equal(column, like(column, i)), coordinates[i], value);
    return tensor_value(expr_expand(value, column));
}

static serrate_value nonzero(call *call) {
    expr x = tensor_named(call, "input");
    int rank = call_rank(call, x.node);
    expr places = {call, lookup_filter(call, call_argument(call, "input"), 0)};
    expr coordinates[SERRATE_MAX_RANK] = {0};
    locate(x, places, coordinates);
    return call_bool(call, "as_tuple") ? as_tuple(call, coordinates, rank > 0 ? rank : 1)
                                       : as_columns(places, coordinates, rank);
}

static serrate_value nonzero_static(call *call) {
    ir_node *found = COMPOSE(call, "nonzero", given_value(call, "input")).node;
    domain result = extent_start(call);
    extent_push_named(call, &result, "size", "nonzero_static: 'size' must be an non-negative integer");
    reading source = reading_start(&result, found, call->hidden);
    term row = domain_position(&result, call->hidden);
    reading_restrict(&source, term_binary(&result, IR_OP_LT, row, reading_length(&source, call->hidden)));
    reading_index(&source, call->hidden, row);
    return call_result(call,
                       reading_finish_or(&source, call_scalar(call, call_argument(call, "fill_value"), SERRATE_INT64)));
}

static serrate_value unravel_index(call *call) {
    expr places = tensor_named(call, "indices");
    if (dtype_category_of(places.node->dtype) != DTYPE_INTEGRAL)
        call_fail(call, SERRATE_BAD_CALL, "expected 'indices' to be integer dtype, but got torch.%s",
                  serrate_dtype_name(places.node->dtype));
    int rank;
    const serrate_value *given = call_items(call, "shape", &rank);
    expr *sizes = ARENA_NEW(&call->graph->arena, expr, rank + 1);
    expr *coordinates = ARENA_NEW(&call->graph->arena, expr, rank + 1);
    places = cast(places, SERRATE_INT64);
    expr total = like(places, 1);
    for (int dim = 0; dim < rank; dim++) {
        sizes[dim] = cast(expr_of_value(call, given[dim]), SERRATE_INT64);
        expr_require(inverted(is_negative(sizes[dim])), SERRATE_BAD_VALUE, "'shape' cannot have negative values");
        total = times(total, sizes[dim]);
    }
    /* As in PyTorch, an index out of range wraps around. */
    unravel(COMPOSE(call, "remainder", tensor_value(places), call_number(call, total.node)), sizes, rank, coordinates);
    return as_tuple(call, coordinates, rank);
}

const function coordinate_functions[] = {
    {"nonzero", "input: Tensor, *, as_tuple: bool = False", nonzero},
    {"argwhere", "input: Tensor", nonzero},
    {"nonzero_static", "input: Tensor, *, size: int, fill_value: int = -1", nonzero_static},
    {"unravel_index", "indices: Tensor, shape: Ints", unravel_index},
    {0},
};
