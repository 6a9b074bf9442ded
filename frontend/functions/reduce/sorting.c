/* sort, argsort and topk: stable, with NaN the largest value and the two zeros equal. */
#include "frontend/functions/reduce/sorting.h"

#include "frontend/functions/catalog.h"
#include "frontend/shapes/shape.h"

/* A float's bits are a sign and a magnitude; as a two's complement number they order as the float does. */
static ir_node *float_keys(ir_graph *graph, ir_node *x) {
    x = dtype_is_half(x->dtype) ? ir_cast(graph, x, SERRATE_FLOAT32) : x;
    serrate_dtype dtype = x->dtype == SERRATE_FLOAT32 ? SERRATE_INT32 : SERRATE_INT64;
    ir_node *bits = ir_bitcast(graph, x, dtype);
    ir_node *lowest = ir_const(graph, dtype, ir_identity(IR_OP_MAX, dtype));
    ir_node *highest = ir_const(graph, dtype, ir_identity(IR_OP_MIN, dtype));
    ir_node *is_negative = ir_binary(graph, IR_OP_LT, bits, ir_const(graph, dtype, 0));
    ir_node *keys = ir_select(graph, is_negative, ir_binary(graph, IR_OP_SUB, lowest, bits), bits);
    return ir_select(graph, ir_binary(graph, IR_OP_NE, x, x), highest, keys);
}

static ir_node *integer_keys(ir_graph *graph, ir_node *x) {
    ir_node *keys = ir_cast(graph, dtype_is_float(x->dtype) ? float_keys(graph, x) : x, SERRATE_INT64);
    return x->dtype == SERRATE_UINT64 ? ir_binary(graph, IR_OP_XOR, keys, ir_int(graph, INT64_MIN)) : keys;
}

ir_node *sorted_positions(const call *call, ir_node *x, int dim, bool is_descending, ir_node *wanted) {
    ir_graph *graph = call->graph;
    call_require_independent(call, x, dim_bit(dim));
    ir_node *keys = integer_keys(graph, x);
    /* Complementing reverses the order without overflow, and ties stay in their first order. */
    return ir_argsort(graph, is_descending ? ir_binary(graph, IR_OP_XOR, keys, ir_int(graph, -1)) : keys, dim, wanted);
}

/* `x`, or else items in the same order of a dtype that the runtime sorts. */
static ir_node *sortable(ir_graph *graph, ir_node *x) {
    if (dtype_is_float(x->dtype))
        return dtype_is_half(x->dtype) ? ir_cast(graph, x, SERRATE_FLOAT32) : x;
    return serrate_dtype_size(x->dtype) < 4 || x->dtype == SERRATE_INT32 ? ir_cast(graph, x, SERRATE_INT32)
                                                                         : integer_keys(graph, x);
}

ir_node *sorted_by_runtime(const call *call, ir_node *formula, ir_node *x, int dim, plan_sort_kind kind,
                           ir_node *extra) {
    if (dim != x->rank - 1 || ir_is_const(x->axes[dim].length, 1))
        return formula;
    ir_node *items = sortable(call->graph, x);
    if (kind.gives == PLAN_SORT_VALUES && items != x)
        return formula;
    extra = extra && kind.gives == PLAN_SORT_POSITIONS ? ir_stored(call->graph, extra) : extra;
    return ir_sorted(call->graph, formula, items, plan_sort_number(kind), extra);
}

/* `positions` are the first so many of sorted_positions(). */
static sorted_items items_at(const call *call, ir_node *x, int dim, bool is_descending, ir_node *positions) {
    positions = sorted_by_runtime(call, positions, x, dim, (plan_sort_kind){PLAN_SORT_POSITIONS, is_descending}, NULL);
    ir_node *values = shape_take_along(call->graph, x, dim, positions);
    return (sorted_items){
        sorted_by_runtime(call, values, x, dim, (plan_sort_kind){PLAN_SORT_VALUES, is_descending}, positions),
        positions};
}

sorted_items sorted_in_full(const call *call, ir_node *x, int dim, bool is_descending) {
    return items_at(call, x, dim, is_descending,
                    sorted_positions(call, x, dim, is_descending, ir_int(call->graph, INT64_MAX)));
}

static ir_node *zeros_like(const call *call, ir_node *x) {
    return call_broadcast_to(call, ir_int(call->graph, 0), x);
}

static serrate_value sort(call *call) {
    ir_node *x = call_tensor(call, "input");
    int dim = call_dim(call, "dim", x);
    if (dim < 0)
        return call_values_and_indices(call, x, zeros_like(call, x));
    sorted_items sorted = sorted_in_full(call, x, dim, call_bool(call, "descending"));
    return call_values_and_indices(call, sorted.values, sorted.positions);
}

static serrate_value argsort(call *call) {
    ir_node *x = call_tensor(call, "input");
    int dim = call_dim(call, "dim", x);
    return call_result(call, dim < 0 ? zeros_like(call, x)
                                     : sorted_in_full(call, x, dim, call_bool(call, "descending")).positions);
}

static serrate_value topk(call *call) {
    ir_node *x = call_tensor(call, "input");
    int dim = call_dim(call, "dim", x);
    domain whole = domain_of(call->graph, x, x->rank);
    term k = call_scalar(call, call_argument(call, "k"), SERRATE_INT64);
    term length = dim < 0 ? term_int(&whole, 1) : domain_length(&whole, dim);
    term ok = term_binary(&whole, IR_OP_LE, term_int(&whole, 0), k);
    if (!length.dims)
        ok = term_binary(&whole, IR_OP_AND, ok, term_binary(&whole, IR_OP_LE, k, length));
    term_require(&whole, ok, (term_diagnostic){SERRATE_BAD_ARGUMENT, "selected index k out of range: it is {}", k});
    if (dim < 0)
        return call_values_and_indices(call, x, zeros_like(call, x));

    domain result = domain_of(call->graph, x, dim);
    /* Under vmap, k may differ from row to row. */
    ir_node *wanted = k.dims ? ir_int(call->graph, INT64_MAX) : k.node;
    reading order = reading_start(&result, sorted_positions(call, x, dim, call_bool(call, "largest"), wanted), dim);
    reading_follow(&order, dim, domain_push(&result, length.dims ? term_binary(&result, IR_OP_MIN, length, k) : k));
    sorted_items sorted = items_at(call, x, dim, call_bool(call, "largest"), reading_finish(&order));
    return call_values_and_indices(call, sorted.values, sorted.positions);
}

const function sorting_functions[] = {
    {"sort", "input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = False", sort},
    {"argsort", "input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False", argsort},
    {"topk", "input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True", topk},
    {0},
};
