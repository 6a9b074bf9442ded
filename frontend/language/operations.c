/* Operators, indexing and attributes of any object. Those of tensors and numbers go to the builder. */
#include "frontend/language/evaluator.h"

#include "frontend/functions/catalog.h"
#include "frontend/symbols/value.h"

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

static _Noreturn void refuse_unknown_number(evaluator *ev) {
    if (!strstr(ev->error.message, "must be known"))
        evaluator_raise(ev);
    EVALUATOR_FAIL(ev, ev->error.status,
                   "%s. Loops, conditions and indices into lists are worked out while compiling: write the size or "
                   "number in the signature, or use where() to choose by a tensor's values",
                   ev->error.message);
}

static serrate_value constant_value(evaluator *ev, const serrate_value *value) {
    serrate_value constant = *value;
    if (value->kind == SERRATE_KIND_TUPLE) {
        serrate_value *items = ARENA_NEW(ev->memory, serrate_value, value->item_count);
        for (int i = 0; i < value->item_count; i++)
            items[i] = constant_value(ev, &value->as.items[i]);
        constant.as.items = items;
    } else if (value_is_number(value) &&
               serrate_builder_specialize(ev->builder, value, &constant, &ev->error) != SERRATE_OK) {
        refuse_unknown_number(ev);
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
    if (x->kind == OBJECT_RANGE)
        return x->range.count > 0;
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

int64_t operation_integer(evaluator *ev, const object *x) {
    if (object_is_number(x))
        x = operation_constant(ev, x);
    if (!object_is(x, SERRATE_KIND_INT) && !object_is(x, SERRATE_KIND_BOOL))
        EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "%s cannot be interpreted as an integer%s", object_describe(ev, x),
                       object_is_tensor(x) ? ": its values are not known until the kernel runs" : "");
    return object_is(x, SERRATE_KIND_INT) ? x->value.as.integer : x->value.as.boolean;
}

/* --- Equality of what is no tensor --- */

/* Tuples and lists compare their items so. */
static bool are_equal(evaluator *ev, const object *a, const object *b) {
    evaluator_spend(ev, 1);
    if (a->kind == OBJECT_VALUE && b->kind == OBJECT_VALUE)
        return (object_is_tensor(a) && operation_is(ev, a, b)) ||
               operation_truth(ev, operation_operator(ev, "==", a, b));
    if (a->kind == OBJECT_RANGE && b->kind == OBJECT_RANGE)
        return a->range.count == b->range.count && (a->range.count < 1 || a->range.start == b->range.start) &&
               (a->range.count < 2 || a->range.step == b->range.step);
    if (a == b || !object_is_sequence(a) || a->kind != b->kind)
        return a == b;
    evaluator_descend(ev);
    bool is_equal = a->items.count == b->items.count;
    for (int i = 0; is_equal && i < a->items.count; i++)
        is_equal = are_equal(ev, a->items.items[i].value, b->items.items[i].value);
    ev->depth--;
    return is_equal;
}

bool operation_contains(evaluator *ev, const object *collection, const object *item) {
    if (object_is_tensor(collection))
        EVALUATOR_FAIL(ev, SERRATE_BAD_SOURCE, "'in' cannot look at a tensor's values; use (x == value).any()");
    iterator *items = iterator_of(ev, collection);
    for (const object *each; (each = iterator_next(ev, items));)
        if (are_equal(ev, item, each))
            return true;
    return false;
}

/* --- Any object --- */

const object *operation_operator(evaluator *ev, const char *name, const object *a, const object *b) {
    bool is_equality = strcmp(name, "==") == 0 || strcmp(name, "!=") == 0;
    bool has_collection = b && (object_is_collection(a) || object_is_collection(b));
    if (has_collection && is_equality && !object_is_tensor(a) && !object_is_tensor(b))
        return object_bool(ev, are_equal(ev, a, b) == (*name == '='));
    if (has_collection)
        return sequence_operator(ev, name, a, b);
    if (b && is_equality && (is_option(a) || is_option(b)))
        return object_bool(ev, operation_is(ev, a, b) == (*name == '='));
    return apply_to(ev, name, a, b, NULL);
}

/* The builder reads a tuple as several indices, but a list is a single one. */
static const object *tensor_index(evaluator *ev, const object *index) {
    if (index->kind != OBJECT_LIST && index->kind != OBJECT_RANGE)
        return index;
    object indices = {OBJECT_TUPLE};
    LIST_PUSH(ev->memory, indices.items, (object_item){.value = index});
    return object_create(ev, indices);
}

const object *operation_index(evaluator *ev, const object *x, const object *index) {
    if (x->kind == OBJECT_RANGE)
        x = sequence_create(ev, OBJECT_TUPLE, iterator_items(ev, x));
    if (x->kind == OBJECT_TUPLE && object_is(index, SERRATE_KIND_TEXT))
        return operation_attribute(ev, x, index->value.as.text);
    if (object_is_sequence(x))
        return sequence_index(ev, x, index);
    if (!object_is_tensor(x))
        EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "%s is not subscriptable", object_describe(ev, x));
    return apply_to(ev, "[]", x, tensor_index(ev, index), NULL);
}

void operation_store(evaluator *ev, const object *x, const object *index, const object *value) {
    if (x->kind == OBJECT_LIST)
        sequence_store(ev, x, index, value);
    else if (object_is_tensor(x))
        apply_to(ev, "[]=", x, tensor_index(ev, index), value);
    else
        EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "%s does not support item assignment", object_describe(ev, x));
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

static const object *list_method(evaluator *ev, const object *list, const char *name, nearest_name *search) {
    for (const builtin_function *row = builtins_of_lists; row->name; row++) {
        if (strcmp(row->name, name) == 0)
            return object_create(ev, (object){OBJECT_BUILTIN, row->name, list, .builtin = row});
        nearest_offer(search, row->name);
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
    else if (x->kind == OBJECT_LIST)
        found = list_method(ev, x, name, &search);
    if (!found)
        EVALUATOR_FAIL(ev, SERRATE_BAD_SOURCE, "%s has no attribute '%s'%s", object_describe(ev, x), name,
                       nearest_advice(ev->memory, &search));
    return found;
}
