/* Values while a kernel is traced. */
#include "frontend/symbols/value.h"

enum { MAX_NESTING = 64, MAX_CALLS = 1 << 15 };

static void require_usable(const serrate_builder *builder, const serrate_symbol *symbol) {
    arena *arena = &builder->graph->arena;
    if (symbol->builder != builder)
        arena_fail(arena, SERRATE_BAD_VALUE, "a traced value of one kernel is used in another; pass it as an argument");
    int level = dims_last(symbol->levels);
    if (level >= builder->levels.rank || (level >= 0 && builder->level_serials[level] != symbol->level_serial))
        arena_fail(arena, SERRATE_BAD_ARGUMENT,
                   "a tensor may have escaped from inside a function being vmapped: it is used after that vmap ended");
}

static bool is_well_formed(const serrate_value *value) {
    switch (value->kind) {
    case SERRATE_KIND_NONE:
    case SERRATE_KIND_BOOL:
    case SERRATE_KIND_INT:
    case SERRATE_KIND_FLOAT:
    case SERRATE_KIND_ELLIPSIS: return true;
    case SERRATE_KIND_TENSOR: return value->as.tensor != NULL;
    case SERRATE_KIND_TEXT: return value->as.text != NULL;
    case SERRATE_KIND_DTYPE: return serrate_dtype_name(value->as.dtype) != NULL;
    case SERRATE_KIND_TUPLE: return value->item_count == 0 || (value->item_count > 0 && value->as.items);
    case SERRATE_KIND_SLICE: return value->item_count == 3 && value->as.items;
    case SERRATE_KIND_SYMBOL: return value->as.symbol != NULL;
    }
    return false;
}

/* `*budget` bounds the copy of a tuple that holds one tuple many times over. */
static serrate_value adopt(serrate_builder *builder, const serrate_value *value, uint32_t *levels, int depth,
                           int *budget) {
    arena *arena = &builder->graph->arena;
    if (!is_well_formed(value))
        arena_fail(arena, SERRATE_BAD_VALUE, "a serrate_value of kind %d is malformed", (int)value->kind);
    serrate_value copy = *value;
    if (value->kind == SERRATE_KIND_TENSOR) {
        copy.kind = SERRATE_KIND_SYMBOL;
        copy.as.symbol = symbol_of_argument(builder, ir_capture(builder->graph, value->as.tensor));
    } else if (value->kind == SERRATE_KIND_SYMBOL) {
        require_usable(builder, value->as.symbol);
        *levels |= value->as.symbol->levels;
    } else if (value->kind == SERRATE_KIND_TUPLE || value->kind == SERRATE_KIND_SLICE) {
        if (depth == MAX_NESTING || value->item_count > *budget)
            arena_fail(arena, SERRATE_BAD_VALUE, "tuples can be nested at most %d deep, and hold at most %d items",
                       MAX_NESTING, IR_MAX_NODES);
        *budget -= value->item_count;
        serrate_value *items = ARENA_NEW(arena, serrate_value, value->item_count);
        for (int i = 0; i < value->item_count; i++)
            items[i] = adopt(builder, &value->as.items[i], levels, depth + 1, budget);
        copy.as.items = items;
    }
    return copy;
}

serrate_value value_adopt(serrate_builder *builder, const serrate_value *value, uint32_t *levels) {
    /* Every builder call comes through here. Those that add no node take memory too, so a loop of them must end. */
    if (builder->call_count == MAX_CALLS)
        arena_fail(&builder->graph->arena, SERRATE_UNSUPPORTED,
                   "the kernel is too large: it has more than %d operations", MAX_CALLS);
    builder->call_count++;
    int budget = IR_MAX_NODES;
    return adopt(builder, value, levels, 0, &budget);
}

bool value_is_tensor(const serrate_value *value) {
    return value->kind == SERRATE_KIND_SYMBOL && !value->as.symbol->is_number;
}

bool value_is_number(const serrate_value *value) {
    return value->kind == SERRATE_KIND_SYMBOL ? value->as.symbol->is_number
                                              : value->kind >= SERRATE_KIND_BOOL && value->kind <= SERRATE_KIND_FLOAT;
}

serrate_dtype value_dtype(const serrate_value *value) {
    if (value->kind == SERRATE_KIND_SYMBOL)
        return value->as.symbol->view->node->dtype;
    if (value->kind == SERRATE_KIND_BOOL)
        return SERRATE_BOOL;
    return value->kind == SERRATE_KIND_INT ? SERRATE_INT64 : SERRATE_FLOAT64;
}

ir_node *value_read(serrate_builder *builder, const serrate_value *value, uint32_t levels) {
    if (value->kind == SERRATE_KIND_SYMBOL) {
        const serrate_symbol *symbol = value->as.symbol;
        return symbol_read(symbol, symbol->is_number && !symbol->levels ? 0 : levels);
    }
    if (value->kind == SERRATE_KIND_FLOAT)
        return ir_real(builder->graph, SERRATE_FLOAT64, value->as.real);
    element bits = value->kind == SERRATE_KIND_BOOL ? value->as.boolean : value->as.integer;
    return ir_const(builder->graph, value_dtype(value), bits);
}

serrate_value value_of_constant(serrate_dtype dtype, element bits) {
    if (dtype == SERRATE_BOOL)
        return (serrate_value){.kind = SERRATE_KIND_BOOL, .as.boolean = bits != 0};
    if (dtype_is_float(dtype))
        return (serrate_value){.kind = SERRATE_KIND_FLOAT, .as.real = element_to_double(dtype, bits)};
    return (serrate_value){.kind = SERRATE_KIND_INT, .as.integer = bits};
}

/* Works out a number that no guard can test, such as a float computed from arguments, by specialising on all that it
 * is computed from. */
static bool specialize_sources(ir_graph *graph, const ir_node *number, element *value) {
    bool *is_needed = ARENA_NEW(&graph->arena, bool, number->id + 1);
    element *values = ARENA_NEW(&graph->arena, element, number->id + 1);
    is_needed[number->id] = true;
    for (int id = number->id; id >= 0; id--) {
        const ir_node *node = graph->nodes.items[id];
        for (int i = 0; is_needed[id] && node->kind == IR_MAP && !node->on_host && i < node->operand_count; i++)
            is_needed[node->operands[i]->id] = true;
    }
    for (int id = 0; id <= number->id; id++) {
        ir_node *node = graph->nodes.items[id];
        if (!is_needed[id] || ir_specialize(graph, node, &values[id]))
            continue;
        if (node->kind != IR_MAP || node->on_host)
            return false;
        element operands[3] = {0};
        for (int i = 0; i < node->operand_count; i++)
            operands[i] = values[node->operands[i]->id];
        values[id] = ir_evaluate(node->op, node->operands[node->operand_count - 1]->dtype, node->dtype, operands);
    }
    *value = values[number->id];
    return true;
}

serrate_value value_specialize(serrate_builder *builder, const serrate_value *number, const char *what) {
    if (number->kind != SERRATE_KIND_SYMBOL)
        return *number;
    ir_node *node = number->as.symbol->view->node;
    element bits;
    if (!number->as.symbol->is_number || node->rank > 0 ||
        !(ir_specialize(builder->graph, node, &bits) || specialize_sources(builder->graph, node, &bits)))
        arena_fail(&builder->graph->arena, SERRATE_UNSUPPORTED,
                   "%s must be known when the kernel is compiled, but it depends on a tensor's values or on an "
                   "argument whose value is not given",
                   what);
    return value_of_constant(node->dtype, bits);
}

const char *value_type_name(const serrate_value *value) {
    static const char *const numbers[] = {
        [DTYPE_BOOLEAN] = "bool", [DTYPE_INTEGRAL] = "int", [DTYPE_FLOATING] = "float"};
    static const char *const others[] = {[SERRATE_KIND_NONE] = "NoneType",     [SERRATE_KIND_TENSOR] = "Tensor",
                                         [SERRATE_KIND_TEXT] = "str",          [SERRATE_KIND_DTYPE] = "dtype",
                                         [SERRATE_KIND_TUPLE] = "tuple",       [SERRATE_KIND_SLICE] = "slice",
                                         [SERRATE_KIND_ELLIPSIS] = "ellipsis", [SERRATE_KIND_SYMBOL] = "Tensor"};
    return value_is_number(value) ? numbers[dtype_category_of(value_dtype(value))] : others[value->kind];
}
