/* Operators, indexing and attributes. Tuples are dealt with here; tensors and numbers go to the builder. */
#include "frontend/language/evaluator.h"

#include "frontend/functions/catalog.h"
#include "frontend/symbols/value.h"

#include <inttypes.h>
#include <string.h>

/* A call to the builder takes about as long as this many other steps. */
enum { BUILDER_CALL_STEPS = 8 };

/* --- The builder --- */

void evaluator_mark_place(evaluator *ev) {
    ev->builder->graph->location = source_locate(ev->memory, &ev->module->source, ev->place);
}

void evaluator_raise(evaluator *ev) {
    EVALUATOR_FAIL(ev, ev->error.status, "%s", ev->error.message);
}

const object *operation_apply(evaluator *ev, const char *name, object_items arguments) {
    const serrate_value *values = object_items_to_values(ev, arguments);
    serrate_value result;
    evaluator_spend(ev, BUILDER_CALL_STEPS);
    evaluator_mark_place(ev);
    if (serrate_builder_call(ev->builder, name, values, arguments.count, &result, &ev->error) != SERRATE_OK)
        evaluator_raise(ev);
    return object_from_value(ev, &result);
}

/* Unused operands are NULL. */
static const object *apply_to(evaluator *ev, const char *name, const object *a, const object *b, const object *c) {
    object_item operands[] = {{.value = a}, {.value = b}, {.value = c}};
    return operation_apply(ev, name, (object_items){operands, 1 + (b != NULL) + (c != NULL)});
}

/* --- Constants --- */

static serrate_value constant_value(evaluator *ev, const serrate_value *value) {
    serrate_value constant = *value;
    if (value->kind == SERRATE_KIND_TUPLE) {
        serrate_value *items = ARENA_NEW(ev->memory, serrate_value, value->item_count);
        for (int i = 0; i < value->item_count; i++)
            items[i] = constant_value(ev, &value->as.items[i]);
        constant.as.items = items;
    } else if (value_is_number(value) &&
               serrate_builder_specialize(ev->builder, value, &constant, &ev->error) != SERRATE_OK) {
        evaluator_raise(ev);
    }
    constant.name = value->name;
    return constant;
}

const object *operation_constant(evaluator *ev, const object *x) {
    serrate_value value = object_to_value(ev, x);
    value = constant_value(ev, &value);
    return object_from_value(ev, &value);
}

bool operation_truth(evaluator *ev, const object *x) {
    if (object_is(x, SERRATE_KIND_BOOL))
        return x->value.as.boolean;
    if (object_is_number(x))
        return operation_constant(ev, apply_to(ev, "!=", x, object_int(ev, 0), NULL))->value.as.boolean;
    if (object_is_tensor(x))
        EVALUATOR_FAIL(
            ev, SERRATE_BAD_SOURCE,
            "a tensor cannot be a condition; use &, | and ~ for 'and', 'or' and 'not', and where() for 'if'");
    if (object_is(x, SERRATE_KIND_TEXT))
        return *x->value.as.text != '\0';
    return object_is_sequence(x) ? x->items.count > 0 : !object_is(x, SERRATE_KIND_NONE);
}

/* Options are compared here, since the builder only computes with tensors and numbers. */
static bool is_option(const object *x) {
    return object_is(x, SERRATE_KIND_NONE) || object_is(x, SERRATE_KIND_TEXT) || object_is(x, SERRATE_KIND_DTYPE);
}

static bool is_bool(const object *x) {
    return object_is_number(x) && value_dtype(&x->value) == SERRATE_BOOL;
}

bool operation_is(evaluator *ev, const object *a, const object *b) {
    if (is_bool(a) && is_bool(b))
        return operation_truth(ev, a) == operation_truth(ev, b);
    if (a->kind != OBJECT_VALUE || !object_is(b, a->value.kind))
        return a == b;
    switch (a->value.kind) {
    case SERRATE_KIND_NONE:
    case SERRATE_KIND_ELLIPSIS: return true;
    case SERRATE_KIND_INT: return a->value.as.integer == b->value.as.integer;
    case SERRATE_KIND_TEXT:
        evaluator_spend(ev, (int64_t)strlen(a->value.as.text));
        return strcmp(a->value.as.text, b->value.as.text) == 0;
    case SERRATE_KIND_DTYPE: return a->value.as.dtype == b->value.as.dtype;
    case SERRATE_KIND_SYMBOL: return a->value.as.symbol == b->value.as.symbol;
    default: return a == b;
    }
}

/* --- Tuples and lists --- */

static int64_t constant_integer(evaluator *ev, const object *x) {
    if (object_is_number(x))
        x = operation_constant(ev, x);
    if (!object_is(x, SERRATE_KIND_INT) && !object_is(x, SERRATE_KIND_BOOL))
        EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "a tuple or a list needs an int here, not %s", object_describe(ev, x));
    return object_is(x, SERRATE_KIND_INT) ? x->value.as.integer : x->value.as.boolean;
}

static void append_item(evaluator *ev, object *sequence, const object *from, int64_t index) {
    evaluator_spend(ev, 1);
    LIST_PUSH(ev->memory, sequence->items, (object_item){.value = from->items.items[index].value});
}

static void append_all(evaluator *ev, object *sequence, const object *from) {
    for (int i = 0; i < from->items.count; i++)
        append_item(ev, sequence, from, i);
}

static const object *repeat(evaluator *ev, const object *sequence, const object *times) {
    object result = {sequence->kind};
    for (int64_t left = constant_integer(ev, times); left > 0 && sequence->items.count > 0; left--)
        append_all(ev, &result, sequence);
    return object_create(ev, result);
}

static const object *sequence_operator(evaluator *ev, const char *name, const object *a, const object *b) {
    if (a->kind == OBJECT_LIST && (strcmp(name, "+=") == 0 || strcmp(name, "*=") == 0))
        EVALUATOR_FAIL(ev, SERRATE_BAD_SOURCE, "a list cannot be changed in the kernel language; make a new one");
    if (strcmp(name, "*") == 0 || strcmp(name, "*=") == 0)
        return object_is_sequence(a) ? repeat(ev, a, b) : repeat(ev, b, a);
    if (*name != '+' || a->kind != b->kind)
        EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "unsupported operand type(s) for %s: %s and %s", name,
                       object_describe(ev, a), object_describe(ev, b));
    object result = {a->kind};
    append_all(ev, &result, a);
    append_all(ev, &result, b);
    return object_create(ev, result);
}

static int64_t slice_bound(evaluator *ev, const serrate_value *bound, int64_t if_none, int64_t count, int64_t step) {
    if (bound->kind == SERRATE_KIND_NONE)
        return if_none;
    int64_t index = constant_integer(ev, object_from_value(ev, bound));
    int64_t lowest = step < 0 ? -1 : 0;
    return min_i64(max_i64(index < 0 ? index + count : index, lowest), lowest + count);
}

static const object *slice_sequence(evaluator *ev, const object *sequence, const serrate_value *bounds) {
    int64_t count = sequence->items.count;
    int64_t step = bounds[2].kind == SERRATE_KIND_NONE ? 1 : constant_integer(ev, object_from_value(ev, &bounds[2]));
    if (step == 0)
        EVALUATOR_FAIL(ev, SERRATE_BAD_VALUE, "slice step cannot be zero");
    step = min_i64(max_i64(step, -count - 1), count + 1);
    int64_t start = slice_bound(ev, &bounds[0], step < 0 ? count - 1 : 0, count, step);
    int64_t stop = slice_bound(ev, &bounds[1], step < 0 ? -1 : count, count, step);
    object result = {sequence->kind};
    for (int64_t i = start; step < 0 ? i > stop : i < stop; i += step)
        append_item(ev, &result, sequence, i);
    return object_create(ev, result);
}

static const object *index_sequence(evaluator *ev, const object *sequence, const object *index) {
    if (object_is(index, SERRATE_KIND_SLICE))
        return slice_sequence(ev, sequence, index->value.as.items);
    int64_t i = constant_integer(ev, index);
    int count = sequence->items.count;
    if (i < -count || i >= count)
        EVALUATOR_FAIL(ev, SERRATE_OUT_OF_RANGE, "index %" PRId64 " is out of range for %d items", i, count);
    return sequence->items.items[i < 0 ? i + count : i].value;
}

/* --- Any object --- */

const object *operation_operator(evaluator *ev, const char *name, const object *a, const object *b) {
    if (b && (object_is_sequence(a) || object_is_sequence(b)))
        return sequence_operator(ev, name, a, b);
    bool is_equality = strcmp(name, "==") == 0 || strcmp(name, "!=") == 0;
    if (b && is_equality && (is_option(a) || is_option(b)))
        return object_bool(ev, operation_is(ev, a, b) == (*name == '='));
    return apply_to(ev, name, a, b, NULL);
}

/* The builder reads a tuple as several indices, but a list is a single one. */
static const object *tensor_index(evaluator *ev, const object *index) {
    if (index->kind != OBJECT_LIST)
        return index;
    object indices = {OBJECT_TUPLE};
    LIST_PUSH(ev->memory, indices.items, (object_item){.value = index});
    return object_create(ev, indices);
}

const object *operation_index(evaluator *ev, const object *x, const object *index) {
    if (object_is_sequence(x))
        return index_sequence(ev, x, index);
    if (!object_is_tensor(x))
        EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "%s is not subscriptable", object_describe(ev, x));
    return apply_to(ev, "[]", x, tensor_index(ev, index), NULL);
}

void operation_store(evaluator *ev, const object *x, const object *index, const object *value) {
    if (!object_is_tensor(x))
        EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "%s does not support item assignment", object_describe(ev, x));
    apply_to(ev, "[]=", x, tensor_index(ev, index), value);
}

static const object *tensor_attribute(evaluator *ev, const object *x, const char *name, nearest_name *search) {
    static const char *const common_attributes[] = {"shape", "dtype", "ndim"};
    const char *method = arena_format(ev->memory, "Tensor.%s", name);
    const char *attribute = strchr(method, '.');
    if (catalog_find(attribute).overloads)
        return apply_to(ev, attribute, x, NULL, NULL);
    if (catalog_find(method).overloads)
        return object_create(ev, (object){OBJECT_CATALOG_FUNCTION, method, .receiver = x});
    names_refuse_missing(ev, "Tensor", name);
    for (size_t i = 0; i < COUNT_OF(common_attributes); i++)
        nearest_offer(search, common_attributes[i]);
    names_offer_functions(search);
    return NULL;
}

static const object *tuple_field(evaluator *ev, const object *tuple, const char *name, nearest_name *search) {
    evaluator_spend(ev, tuple->items.count);
    for (int i = 0; i < tuple->items.count; i++) {
        const object_item *item = &tuple->items.items[i];
        if (item->name && strcmp(item->name, name) == 0)
            return item->value;
        if (item->name)
            nearest_offer(search, item->name);
    }
    return NULL;
}

const object *operation_attribute(evaluator *ev, const object *x, const char *name) {
    if (x->kind == OBJECT_MODULE || x->kind == OBJECT_FOREIGN)
        return names_member(ev, x, name);
    nearest_name search = {name};
    const object *found = NULL;
    if (object_is_tensor(x))
        found = tensor_attribute(ev, x, name, &search);
    else if (x->kind == OBJECT_TUPLE)
        found = tuple_field(ev, x, name, &search);
    if (!found)
        EVALUATOR_FAIL(ev, SERRATE_BAD_SOURCE, "%s has no attribute '%s'%s", object_describe(ev, x), name,
                       nearest_advice(ev->memory, &search));
    return found;
}
