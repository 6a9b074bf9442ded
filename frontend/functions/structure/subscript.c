/* Sorting out what stands between square brackets. */
#include "frontend/functions/structure/subscript.h"

#include "frontend/symbols/value.h"

/* As in PyTorch, a tensor with no dimensions counts as a number. */
static bool is_scalar_of(const serrate_value *value, dtype_category category) {
    bool is_scalar = value_is_number(value) || (value_is_tensor(value) && symbol_rank(value->as.symbol) == 0);
    return is_scalar && dtype_category_of(value_dtype(value)) == category;
}

static slice slice_of(const call *call, const serrate_value *parts) {
    term terms[3];
    for (int i = 0; i < 3; i++) {
        if (parts[i].kind != SERRATE_KIND_NONE && !is_scalar_of(&parts[i], DTYPE_INTEGRAL))
            call_fail(call, SERRATE_BAD_CALL, "slice indices must be integers or None, not %s",
                      value_type_name(&parts[i]));
        terms[i] = call_scalar(call, &parts[i], SERRATE_INT64);
    }
    domain levels = symbol_level_domain(call->builder, call->levels);
    if (terms[2].node)
        term_require(&levels, term_binary(&levels, IR_OP_LT, term_int(&levels, 0), terms[2]),
                     (term_diagnostic){SERRATE_BAD_VALUE, "step must be greater than zero"});
    return (slice){terms[0], terms[1], terms[2]};
}

/* The item at each position of the domain's last axis, among those from `first` up to `last`. Halving keeps the
 * expression shallow. */
static term choose_item(const call *call, const domain *list, const serrate_value *items, int first, int last) {
    if (last - first == 1)
        return call_scalar(call, &items[first], is_scalar_of(items, DTYPE_BOOLEAN) ? SERRATE_BOOL : SERRATE_INT64);
    int middle = first + ((last - first) / 2);
    term is_early = term_binary(list, IR_OP_LT, domain_position(list, call->hidden), term_int(list, middle));
    term early = choose_item(call, list, items, first, middle);
    return term_select(list, is_early, early, choose_item(call, list, items, middle, last));
}

static serrate_value tensor_of_list(const call *call, const serrate_value *list) {
    const serrate_value *items = list->as.items;
    for (int i = 0; i < list->item_count; i++)
        if (!is_scalar_of(&items[i], is_scalar_of(items, DTYPE_BOOLEAN) ? DTYPE_BOOLEAN : DTYPE_INTEGRAL))
            call_fail(call, SERRATE_OUT_OF_RANGE, "a list used as an index must hold only integers, or only booleans");
    domain result = symbol_level_domain(call->builder, call->levels);
    domain_push(&result, term_int(&result, list->item_count));
    term values = list->item_count ? choose_item(call, &result, items, 0, list->item_count) : term_int(&result, 0);
    values = term_expand(&result, values, dim_bit(call->hidden));

    uint32_t levels = 0;
    for (int level = 0; level <= dims_last(call->levels); level++)
        if (dims_have(call->levels, level) && values.dims & dims_among(call->levels, dim_bit(level)))
            levels |= dim_bit(level);
    return symbol_value(symbol_create(call->builder, values.node, levels));
}

static subscript subscript_of_tensor(const call *call, serrate_value tensor) {
    serrate_dtype dtype = value_dtype(&tensor);
    if (dtype == SERRATE_BOOL || dtype == SERRATE_UINT8)
        return (subscript){SUBSCRIPT_MASK, .dim_count = symbol_rank(tensor.as.symbol), .tensor = tensor};
    if (!dtype_is_index(dtype))
        call_fail(call, SERRATE_OUT_OF_RANGE, "tensors used as indices must be long, int, byte or bool tensors");
    return (subscript){SUBSCRIPT_POSITIONS, .dim_count = 1, .tensor = tensor};
}

/* A plain cast would make the largest ones negative, and those would count from the end. */
static serrate_value positions_of_uint64(const call *call, serrate_symbol *tensor) {
    ir_node *largest = ir_const(call->graph, SERRATE_UINT64, INT64_MAX);
    ir_node *held = ir_binary(call->graph, IR_OP_MIN, symbol_read(tensor, tensor->levels), largest);
    return symbol_value(symbol_create(call->builder, ir_cast(call->graph, held, SERRATE_INT64), tensor->levels));
}

static subscript subscript_of(const call *call, const serrate_value *item) {
    if (value_is_tensor(item) && value_dtype(item) == SERRATE_UINT64)
        return subscript_of(call, (serrate_value[]){positions_of_uint64(call, item->as.symbol)});
    if (item->kind == SERRATE_KIND_NONE)
        return (subscript){SUBSCRIPT_NEW_AXIS};
    if (item->kind == SERRATE_KIND_SLICE)
        return (subscript){SUBSCRIPT_SLICE, .dim_count = 1, .bounds = slice_of(call, item->as.items)};
    if (item->kind == SERRATE_KIND_TUPLE)
        return subscript_of_tensor(call, tensor_of_list(call, item));
    if (value_is_number(item) && value_dtype(item) == SERRATE_BOOL)
        return subscript_of_tensor(call, call_result(call, call_operand_of(call, item).node));
    if (is_scalar_of(item, DTYPE_INTEGRAL) && value_dtype(item) != SERRATE_UINT8)
        return (subscript){SUBSCRIPT_INTEGER, .dim_count = 1, .integer = call_scalar(call, item, SERRATE_INT64)};
    if (!value_is_tensor(item))
        call_fail(call, SERRATE_OUT_OF_RANGE,
                  "only integers, slices (`:`), ellipsis (`...`), None and long or byte Variables are valid indices "
                  "(got %s)",
                  value_type_name(item));
    return subscript_of_tensor(call, *item);
}

subscript_list subscripts_of(const call *call, const ir_node *x) {
    arena *arena = &call->graph->arena;
    const serrate_value *index = call_argument(call, "index");
    int count = index->kind == SERRATE_KIND_TUPLE ? index->item_count : 1;
    const serrate_value *items = index->kind == SERRATE_KIND_TUPLE ? index->as.items : index;

    subscript *given = ARENA_NEW(arena, subscript, count);
    int ellipsis = count;
    int left_over = call_rank(call, x);
    for (int i = 0; i < count; i++) {
        if (items[i].kind != SERRATE_KIND_ELLIPSIS)
            given[i] = subscript_of(call, &items[i]);
        else if (ellipsis < count)
            call_fail(call, SERRATE_OUT_OF_RANGE, "an index can only have a single ellipsis ('...')");
        else
            ellipsis = i;
        left_over -= given[i].dim_count;
    }
    if (left_over < 0)
        call_fail(call, SERRATE_OUT_OF_RANGE, "too many indices for tensor of dimension %d", call_rank(call, x));

    subscript_list list = {0};
    for (int i = 0, dim = 0; i <= count; i++) {
        for (int whole = 0; i == ellipsis && whole < left_over; whole++)
            LIST_PUSH(arena, list, {SUBSCRIPT_SLICE, dim++, 1});
        if (i == ellipsis || i == count)
            continue;
        given[i].dim = dim;
        dim += given[i].dim_count;
        LIST_PUSH(arena, list, given[i]);
    }
    return list;
}

subscript_list subscripts_of_tensors(const call *call, const ir_node *x) {
    int count;
    const serrate_value *items = call_items(call, "indices", &count);
    subscript_list list = {0};
    int dim = 0;
    for (int i = 0; i < count; i++) {
        bool skips = items[i].kind == SERRATE_KIND_NONE;
        if (!skips && !value_is_tensor(&items[i]))
            call_fail(call, SERRATE_BAD_CALL, "%s(): argument 'indices' must be tuple of Tensors, not of %s",
                      call_name(call), value_type_name(&items[i]));
        subscript made = skips ? (subscript){SUBSCRIPT_SLICE, .dim_count = 1} : subscript_of_tensor(call, items[i]);
        made.dim = dim;
        dim += made.dim_count;
        LIST_PUSH(&call->graph->arena, list, made);
    }
    if (dim > call_rank(call, x))
        call_fail(call, SERRATE_OUT_OF_RANGE, "too many indices for tensor of dimension %d", call_rank(call, x));
    return list;
}
