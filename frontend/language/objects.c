/* The evaluator's objects, and turning them into the builder's values and back. */
#include "frontend/language/evaluator.h"

#include "frontend/symbols/value.h"

void evaluator_spend(evaluator *ev, int64_t step_count) {
    if (step_count > EVALUATOR_MAX_STEPS - ev->step_count)
        EVALUATOR_FAIL(ev, SERRATE_BAD_SOURCE,
                       "the kernel is too large: with its calls and loops written out it passes the limit of %d steps",
                       EVALUATOR_MAX_STEPS);
    ev->step_count += (int)step_count;
}

void evaluator_descend(evaluator *ev) {
    if (++ev->depth > SYNTAX_MAX_DEPTH)
        EVALUATOR_FAIL(ev, SERRATE_BAD_SOURCE, "calls and expressions are nested too deeply: the limit is %d",
                       SYNTAX_MAX_DEPTH);
}

const object *object_create(evaluator *ev, object contents) {
    return arena_copy(ev->memory, &contents, sizeof contents);
}

const object *object_none(void) {
    static const object none = {OBJECT_VALUE, .value.kind = SERRATE_KIND_NONE};
    return &none;
}

const object *object_bool(evaluator *ev, bool value) {
    return object_from_value(ev, &(serrate_value){SERRATE_KIND_BOOL, .as.boolean = value});
}

const object *object_int(evaluator *ev, int64_t value) {
    return object_from_value(ev, &(serrate_value){SERRATE_KIND_INT, .as.integer = value});
}

const object *object_float(evaluator *ev, double value) {
    return object_from_value(ev, &(serrate_value){SERRATE_KIND_FLOAT, .as.real = value});
}

bool object_is(const object *x, serrate_kind kind) {
    return x->kind == OBJECT_VALUE && x->value.kind == kind;
}

bool object_is_sequence(const object *x) {
    return x->kind == OBJECT_TUPLE || x->kind == OBJECT_LIST;
}

bool object_is_number(const object *x) {
    return x->kind == OBJECT_VALUE && value_is_number(&x->value);
}

bool object_is_tensor(const object *x) {
    return x->kind == OBJECT_VALUE && value_is_tensor(&x->value);
}

const char *object_describe(evaluator *ev, const object *x) {
    switch (x->kind) {
    case OBJECT_VALUE: return arena_format(ev->memory, "'%s' object", value_type_name(&x->value));
    case OBJECT_TUPLE: return "'tuple' object";
    case OBJECT_LIST: return "'list' object";
    case OBJECT_RANGE: return "'range' object";
    case OBJECT_ITERATOR: return arena_format(ev->memory, "'%s' object", x->name);
    case OBJECT_MODULE: return arena_format(ev->memory, "module '%s'", x->name);
    case OBJECT_FOREIGN: return arena_format(ev->memory, "import '%s'", x->name);
    case OBJECT_CATALOG_FUNCTION:
    case OBJECT_BUILTIN:
    case OBJECT_DEF:
    case OBJECT_VMAPPED: break;
    }
    return arena_format(ev->memory, "function '%s'", x->name);
}

/* --- Conversion --- */

/* Each item costs a step, because `t = (t, t)` doubles what there is to convert. */
static void enter_tuple(evaluator *ev, int item_count, int depth) {
    if (depth > EVALUATOR_MAX_TUPLE_DEPTH)
        EVALUATOR_FAIL(ev, SERRATE_BAD_SOURCE, "tuples are nested too deeply: the limit is %d",
                       EVALUATOR_MAX_TUPLE_DEPTH);
    evaluator_spend(ev, item_count);
}

static const serrate_value *to_values(evaluator *ev, object_items items, int depth);

static serrate_value to_value(evaluator *ev, const object *x, int depth) {
    serrate_value dtype = {SERRATE_KIND_DTYPE};
    if (x->kind == OBJECT_VALUE)
        return x->value;
    if (x->kind == OBJECT_RANGE)
        x = sequence_create(ev, OBJECT_TUPLE, iterator_items(ev, x));
    if (object_is_sequence(x))
        return (serrate_value){SERRATE_KIND_TUPLE, x->items.count, .as.items = to_values(ev, x->items, depth + 1)};
    if (x->kind == OBJECT_BUILTIN && builtin_dtype(x->builtin, &dtype.as.dtype))
        return dtype;
    EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "%s cannot be used as a value%s", object_describe(ev, x),
                   x->kind == OBJECT_ITERATOR ? "; make a list of it" : "");
}

static const serrate_value *to_values(evaluator *ev, object_items items, int depth) {
    enter_tuple(ev, items.count, depth);
    serrate_value *values = ARENA_NEW(ev->memory, serrate_value, items.count);
    for (int i = 0; i < items.count; i++) {
        values[i] = to_value(ev, items.items[i].value, depth);
        values[i].name = items.items[i].name;
    }
    return values;
}

static object_items from_values(evaluator *ev, const serrate_value *values, int count, int depth);

static const object *from_value(evaluator *ev, const serrate_value *value, int depth) {
    if (value->kind == SERRATE_KIND_TUPLE)
        return object_create(
            ev, (object){OBJECT_TUPLE, .items = from_values(ev, value->as.items, value->item_count, depth + 1)});
    object plain = {OBJECT_VALUE, .value = *value};
    plain.value.name = NULL;
    return object_create(ev, plain);
}

static object_items from_values(evaluator *ev, const serrate_value *values, int count, int depth) {
    enter_tuple(ev, count, depth);
    object_items items = {0};
    for (int i = 0; i < count; i++)
        LIST_PUSH(ev->memory, items, (object_item){values[i].name, from_value(ev, &values[i], depth)});
    return items;
}

serrate_value object_to_value(evaluator *ev, const object *x) {
    return to_value(ev, x, 0);
}

const object *object_from_value(evaluator *ev, const serrate_value *value) {
    return from_value(ev, value, 0);
}

const serrate_value *object_items_to_values(evaluator *ev, object_items items) {
    return to_values(ev, items, 0);
}

object_items object_items_from_values(evaluator *ev, const serrate_value *values, int count) {
    return from_values(ev, values, count, 0);
}
