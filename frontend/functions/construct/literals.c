/* Tensors that are written out item by item: tensor([[1, 2], [3, n]]). */
#include "frontend/functions/construct/extent.h"
#include "frontend/functions/construct/options.h"
#include "frontend/functions/formula/operands.h"
#include "frontend/functions/gradients/rule.h"
#include "frontend/symbols/value.h"

/* Reading an element chooses among all the items, so a longer table is stored first, and a very long one refused. */
enum { MOST_INLINE_ITEMS = 16, MOST_ITEMS = 4096 };

typedef struct literal {
    const call *call;
    int rank;
    int sizes[SERRATE_MAX_RANK];
    LIST(operand) items;
} literal;

/* The first item at each depth decides the shape. */
static void measure(literal *table, const serrate_value *data) {
    for (; data && data->kind == SERRATE_KIND_TUPLE; data = data->item_count ? data->as.items : NULL) {
        if (table->rank == SERRATE_MAX_RANK)
            call_fail(table->call, SERRATE_BAD_VALUE, "too many dimensions: a tensor has at most %d", SERRATE_MAX_RANK);
        table->sizes[table->rank++] = data->item_count;
    }
}

static void collect_item(literal *table, const serrate_value *data) {
    const call *call = table->call;
    if (!value_is_number(data) && !value_is_tensor(data))
        call_fail(call, SERRATE_BAD_CALL, "%s(): must be real number, not %s", call_name(call), value_type_name(data));
    operand item = call_operand_of(call, data);
    if (item.priority == DTYPE_OF_TENSOR)
        call_fail(call, SERRATE_BAD_VALUE,
                  "only one element tensors can be converted to Python scalars; to join tensors, use stack()");
    if (table->items.count == MOST_ITEMS)
        call_fail(call, SERRATE_UNSUPPORTED, "%s() takes at most %d items in a kernel; pass more as an argument",
                  call_name(call), MOST_ITEMS);
    LIST_PUSH(&call->graph->arena, table->items, item);
}

static void collect(literal *table, const serrate_value *data, int dim) {
    if (dim == table->rank) {
        collect_item(table, data);
        return;
    }
    if (data->kind != SERRATE_KIND_TUPLE)
        call_fail(table->call, SERRATE_BAD_CALL, "not a sequence");
    if (data->item_count != table->sizes[dim])
        call_fail(table->call, SERRATE_BAD_VALUE, "expected sequence of length %d at dim %d (got %d)",
                  table->sizes[dim], dim, data->item_count);
    for (int i = 0; i < data->item_count; i++)
        collect(table, &data->as.items[i], dim + 1);
}

/* Unlike in arithmetic, a number has as much say as a tensor. */
static serrate_dtype inferred_dtype(const literal *table) {
    const call *call = table->call;
    ir_node *any_float = ir_real(call->graph, call->graph->default_dtype, 0);
    operand *typed = ARENA_NEW(&call->graph->arena, operand, table->items.count);
    for (int i = 0; i < table->items.count; i++) {
        operand item = table->items.items[i];
        bool is_float_number = item.priority == DTYPE_OF_NUMBER && dtype_is_float(item.node->dtype);
        typed[i] = (operand){is_float_number ? any_float : item.node, DTYPE_OF_TENSOR};
    }
    return table->items.count ? call_promote(call, typed, table->items.count) : any_float->dtype;
}

/* The item at `index`, which is from `first` up to `end`. */
static expr item_at(const literal *table, expr index, int first, int end, serrate_dtype dtype) {
    if (end - first == 1) {
        expr item = detached((expr){table->call, table->items.items[first].node});
        return dtype_is_float(dtype) ? cast(item, dtype) : scalar_converted(item, dtype);
    }
    int middle = (first + end) / 2;
    expr early = item_at(table, index, first, middle, dtype);
    return choose(below(index, like(index, middle)), early, item_at(table, index, middle, end, dtype));
}

static serrate_dtype wanted_dtype(const call *call, serrate_dtype of_data) {
    return options_dtype(call, call_has(call, "input") ? call_tensor(call, "input")->dtype : of_data);
}

enum { COPIES, SHARES };

static serrate_value from_tensor(const call *call) {
    expr x = tensor_named(call, "data");
    serrate_dtype dtype = wanted_dtype(call, x.node->dtype);
    if (call->function->variant == COPIES)
        return tensor_result(detached(x), dtype);
    return dtype == x.node->dtype ? call_self(call) : tensor_result(x, dtype);
}

static serrate_value tensor(call *call) {
    const serrate_value *data = call_argument(call, "data");
    if (value_is_tensor(data))
        return from_tensor(call);
    literal table = {call};
    measure(&table, data);
    collect(&table, data, 0);
    serrate_dtype dtype = wanted_dtype(call, inferred_dtype(&table));

    domain result = extent_start(call);
    for (int dim = 0; dim < table.rank; dim++)
        domain_push(&result, term_int(&result, table.sizes[dim]));
    expr index = {call, ir_int(call->graph, 0)};
    for (int dim = 0; dim < table.rank; dim++)
        index = plus(times(index, like(index, table.sizes[dim])), extent_positions(call, &result, dim));
    expr value = table.items.count ? item_at(&table, index, 0, table.items.count, dtype) : cast(index, dtype);
    ir_node *whole = term_fill(&result, term_of(value.node));
    return call_result(call, table.items.count > MOST_INLINE_ITEMS ? ir_packed(call->graph, whole) : whole);
}

const function literal_functions[] = {
    {"tensor", "data: Any, *, " TENSOR_OPTIONS, tensor, COPIES},
    {"as_tensor", "data: Any, dtype: dtype = None, device: str | int = None", tensor, SHARES},
    {"new_tensor", "input: Tensor, data: Any, *, " TENSOR_OPTIONS, tensor, COPIES},
    {0},
};
