/* What the body of a catalog function calls: its arguments, their promotion and broadcasting, and its results. */
#include "frontend/calls/call.h"

#include "frontend/shapes/broadcast.h"
#include "frontend/shapes/shape.h"
#include "frontend/symbols/value.h"
#include "ir/graph/marks.h"

#include <assert.h>
#include <string.h>

void call_fail(const call *call, serrate_status status, const char *format, ...) {
    serrate_error error;
    va_list arguments;
    va_start(arguments, format);
    error_write_list(&error, status, format, arguments);
    va_end(arguments);
    arena_raise(&call->graph->arena, &error);
}

const char *call_name(const call *call) {
    return function_short_name(call->function->name);
}

/* --- Arguments --- */

const serrate_value *call_argument(const call *call, const char *name) {
    static const serrate_value none = {SERRATE_KIND_NONE};
    for (int i = 0; i < call->argument_count; i++)
        if (strcmp(call->arguments[i].name, name) == 0)
            return &call->arguments[i];
    return &none;
}

bool call_is_empty_tuple(const call *call, const char *name) {
    const serrate_value *value = call_argument(call, name);
    return value->kind == SERRATE_KIND_TUPLE && value->item_count == 0;
}

bool call_has(const call *call, const char *name) {
    return call_argument(call, name)->kind != SERRATE_KIND_NONE;
}

operand call_operand_of(const call *call, const serrate_value *value) {
    if (value->kind == SERRATE_KIND_NONE)
        return (operand){0};
    assert(value_is_tensor(value) || value_is_number(value));
    operand result = {value_read(call->builder, value, call->levels), DTYPE_OF_NUMBER};
    if (value_is_tensor(value))
        result.priority = symbol_rank(value->as.symbol) > 0 ? DTYPE_OF_TENSOR : DTYPE_OF_ZERO_DIM;
    return result;
}

operand call_operand(const call *call, const char *name) {
    return call_operand_of(call, call_argument(call, name));
}

ir_node *call_tensor(const call *call, const char *name) {
    ir_node *node = call_operand(call, name).node;
    if (!node || node->rank >= call->hidden)
        return node;
    domain levels = symbol_level_domain(call->builder, call->levels);
    return term_fill(&levels, term_of(node));
}

term call_scalar(const call *call, const serrate_value *value, serrate_dtype dtype) {
    if (value->kind == SERRATE_KIND_NONE)
        return (term){0};
    uint32_t levels = value->kind == SERRATE_KIND_SYMBOL ? value->as.symbol->levels : 0;
    ir_node *node = ir_cast(call->graph, value_read(call->builder, value, levels), dtype);
    return (term){node, dims_among(call->levels, levels)};
}

static serrate_value constant_of(const call *call, const serrate_value *value) {
    if (value->kind != SERRATE_KIND_SYMBOL)
        return *value;
    const char *what =
        arena_format(&call->graph->arena, "%s(): %s", call_name(call), value->name ? value->name : "each item");
    return value_specialize(call->builder, value, what);
}

int64_t call_int_of(const call *call, const serrate_value *value) {
    serrate_value constant = constant_of(call, value);
    assert(constant.kind == SERRATE_KIND_INT || constant.kind == SERRATE_KIND_BOOL);
    return constant.kind == SERRATE_KIND_BOOL ? constant.as.boolean : constant.as.integer;
}

int64_t call_int(const call *call, const char *name) {
    return call_int_of(call, call_argument(call, name));
}

bool call_bool(const call *call, const char *name) {
    return call_has(call, name) && call_int(call, name) != 0;
}

const char *call_text(const call *call, const char *name) {
    return call_has(call, name) ? call_argument(call, name)->as.text : NULL;
}

serrate_dtype call_dtype(const call *call, const char *name, serrate_dtype if_none) {
    return call_has(call, name) ? call_argument(call, name)->as.dtype : if_none;
}

const serrate_value *call_items(const call *call, const char *name, int *count) {
    const serrate_value *value = call_argument(call, name);
    if (value->kind == SERRATE_KIND_TUPLE) {
        *count = value->item_count;
        return value->as.items;
    }
    *count = value->kind != SERRATE_KIND_NONE;
    return value;
}

/* --- Dimensions --- */

int call_rank(const call *call, const ir_node *x) {
    return (int)max_i64(x->rank - call->hidden, 0);
}

uint32_t call_visible_dims(const call *call, const ir_node *x) {
    return dims_before(x->rank) & ~dims_before(call->hidden);
}

int call_wrap_dim(const call *call, int64_t dim, int rank) {
    return call->hidden + shape_wrap_dim(call->graph, dim, rank > 0 ? rank : 1);
}

int call_dim(const call *call, const char *name, const ir_node *x) {
    int dim = call_wrap_dim(call, call_int(call, name), call_rank(call, x));
    return dim < x->rank ? dim : -1;
}

uint32_t call_dims(const call *call, const char *name, const ir_node *x) {
    int count;
    const serrate_value *items = call_items(call, name, &count);
    uint32_t dims = 0;
    for (int i = 0; i < count; i++) {
        int dim = call_wrap_dim(call, call_int_of(call, &items[i]), call_rank(call, x));
        if (dims_have(dims, dim))
            call_fail(call, SERRATE_BAD_ARGUMENT, "dim %d appears multiple times in the list of dims",
                      dim - call->hidden);
        dims |= dim_bit(dim);
    }
    return count ? dims & call_visible_dims(call, x) : call_visible_dims(call, x);
}

void call_require_independent(const call *call, const ir_node *x, uint32_t dims) {
    for (int dim = 0; dim < x->rank; dim++)
        if (!dims_have(dims, dim) && x->axes[dim].parents & dims)
            call_fail(call, SERRATE_BAD_ARGUMENT,
                      "%s(): cannot work along dimension %d and keep ragged dimension %d, whose lengths depend on it",
                      call_name(call), dims_last(x->axes[dim].parents & dims) - call->hidden, dim - call->hidden);
}

void call_require_sizes(const call *call, term ok, serrate_status status, const char *pattern, ir_node *const *nodes) {
    if (!ok.node->on_host)
        return;
    ir_diagnostic diagnostic = shape_diagnostic(call->graph, status, pattern, nodes, call->hidden);
    for (int i = 0; i < diagnostic.detail_count; i++)
        if (!diagnostic.details[i]->on_host)
            return;
    ir_require(call->graph, ok.node, &diagnostic);
}

/* --- Promotion and broadcasting --- */

serrate_dtype call_promote(const call *call, const operand *operands, int count) {
    dtype_operand *types = ARENA_NEW(&call->graph->arena, dtype_operand, count);
    int present_count = 0;
    for (int i = 0; i < count; i++)
        if (operands[i].node)
            types[present_count++] = (dtype_operand){operands[i].node->dtype, operands[i].priority};
    serrate_dtype result = SERRATE_BOOL;
    serrate_error error;
    if (dtype_promote(types, present_count, call->graph->default_dtype, &result, &error) != SERRATE_OK)
        arena_raise(&call->graph->arena, &error);
    return result;
}

void call_broadcast(const call *call, ir_node **nodes, int count) {
    broadcast_nodes(call->graph, nodes, count, call->hidden, NULL);
}

ir_node *call_broadcast_to(const call *call, ir_node *x, ir_node *target) {
    domain result = domain_of(call->graph, target, target->rank);
    if (x->rank == 0)
        return term_fill(&result, term_of(x));
    ir_node *nodes[] = {target, x};
    call_broadcast(call, nodes, 2);
    return broadcast_conform(call->graph, nodes[1], target, call->hidden);
}

/* --- Results --- */

static uint32_t levels_of(const call *call, const ir_node *node) {
    assert(node->rank == 0 || node->rank >= call->hidden);
    return node->rank > 0 ? call->levels : 0;
}

serrate_value call_result(const call *call, ir_node *node) {
    domain levels = symbol_level_domain(call->builder, call->levels);
    node = node->rank < call->hidden ? term_fill(&levels, term_of(node)) : node;
    return symbol_value(symbol_create(call->builder, node, call->levels));
}

serrate_value call_number(const call *call, ir_node *node) {
    /* Under vmap, what is known for every row, such as that a length equals itself, is a broadcast constant. */
    if (node->kind == IR_REINDEX && node->operands[0]->kind == IR_CONST)
        node = node->operands[0];
    if (node->kind == IR_CONST)
        return value_of_constant(node->dtype, node->bits);
    serrate_symbol *symbol = symbol_create(call->builder, ir_detach(call->graph, node), levels_of(call, node));
    symbol->is_number = true;
    return symbol_value(symbol);
}

serrate_value call_values_and_indices(const call *call, ir_node *values, ir_node *indices) {
    serrate_value *items = ARENA_NEW(&call->graph->arena, serrate_value, 2);
    items[0] = call_result(call, values);
    items[0].name = "values";
    items[1] = call_result(call, indices);
    items[1].name = "indices";
    return (serrate_value){.kind = SERRATE_KIND_TUPLE, .item_count = 2, .as.items = items};
}

serrate_value call_self(const call *call) {
    serrate_value self = call->arguments[0];
    self.name = NULL;
    return self;
}

/* --- Views --- */

view *call_view_of(const call *call, const serrate_value *tensor) {
    assert(value_is_tensor(tensor));
    view *view = symbol_view(tensor->as.symbol, call->levels);
    view_read(call->graph, view);
    return view;
}

view *call_source(const call *call) {
    return call_view_of(call, &call->arguments[0]);
}

view *call_step(const call *call, view *source, step step) {
    return view_take(call->graph, source, &step);
}

serrate_value call_view(const call *call, view *view) {
    if (call->function->variant & CALL_COPIES)
        return call_result(call, view->node);
    /* A result of its own, so that it is never taken for the argument itself. */
    view = view->source ? view : call_step(call, view, (step){STEP_SAME});
    return symbol_value(symbol_of_view(call->builder, view, call->levels));
}

/* The first tensor that is not broadcast decides. An earlier one may overrule it for the dimensions that it has. */
void call_keep_order(const call *call, const serrate_value *result) {
    view *made = value_is_tensor(result) ? result->as.symbol->view : NULL;
    const char *format = call_text(call, "memory_format");
    if (format && strcmp(format, "preserve_format") != 0)
        return;
    bool is_overruled = false;
    for (int i = 0; made && i < call->argument_count; i++) {
        view *operand = value_is_tensor(&call->arguments[i]) ? call->arguments[i].as.symbol->view : NULL;
        if (operand == made || made->source)
            return;
        if (operand && shape_is_same(operand->node, made->node)) {
            bool is_like_another = !operand->source && operand->model;
            made->model = is_like_another ? operand->model : operand;
            made->has_known_order = !is_overruled && (!is_like_another || operand->has_known_order);
            return;
        }
        is_overruled |= operand && operand->node->rank > 1;
    }
}
