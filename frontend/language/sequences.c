/* Tuples and lists: their operators, indices and methods. */
#include "frontend/language/evaluator.h"

#include "runtime/core/util.h"

#include <inttypes.h>
#include <string.h>

const object *sequence_create(evaluator *ev, object_kind kind, object_items items) {
    object *sequence = ARENA_NEW(ev->memory, object, 1);
    sequence->kind = kind;
    sequence->items = items;
    return sequence;
}

/* A list is changed where it is, so that every name for it sees that. */
static object *changeable(const object *list) {
    return (object *)list;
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
    for (int64_t left = operation_integer(ev, times); left > 0 && sequence->items.count > 0; left--)
        append_all(ev, &result, sequence);
    return object_create(ev, result);
}

static void extend(evaluator *ev, const object *list, const object *iterable) {
    append_all(ev, changeable(list), sequence_create(ev, OBJECT_TUPLE, iterator_items(ev, iterable)));
}

const object *sequence_operator(evaluator *ev, const char *name, const object *a, const object *b) {
    if (a->kind == OBJECT_LIST && strcmp(name, "+=") == 0) {
        extend(ev, a, b);
        return a;
    }
    if (a->kind == OBJECT_LIST && strcmp(name, "*=") == 0) {
        changeable(a)->items = repeat(ev, a, b)->items;
        return a;
    }
    bool has_sequence = object_is_sequence(a) || object_is_sequence(b);
    if (has_sequence && (strcmp(name, "*") == 0 || strcmp(name, "*=") == 0))
        return object_is_sequence(a) ? repeat(ev, a, b) : repeat(ev, b, a);
    if (!has_sequence || *name != '+' || a->kind != b->kind)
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
    int64_t index = operation_integer(ev, object_from_value(ev, bound));
    int64_t lowest = step < 0 ? -1 : 0;
    return min_i64(max_i64(index < 0 ? index + count : index, lowest), lowest + count);
}

static const object *slice_sequence(evaluator *ev, const object *sequence, const serrate_value *bounds) {
    int64_t count = sequence->items.count;
    int64_t step = bounds[2].kind == SERRATE_KIND_NONE ? 1 : operation_integer(ev, object_from_value(ev, &bounds[2]));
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

static int64_t position_in(evaluator *ev, const object *sequence, const object *index) {
    int64_t i = operation_integer(ev, index);
    int count = sequence->items.count;
    if (i < -count || i >= count)
        EVALUATOR_FAIL(ev, SERRATE_OUT_OF_RANGE, "index %" PRId64 " is out of range for %d items", i, count);
    return i < 0 ? i + count : i;
}

const object *sequence_index(evaluator *ev, const object *sequence, const object *index) {
    if (object_is(index, SERRATE_KIND_SLICE))
        return slice_sequence(ev, sequence, index->value.as.items);
    return sequence->items.items[position_in(ev, sequence, index)].value;
}

void sequence_store(evaluator *ev, const object *list, const object *index, const object *value) {
    if (object_is(index, SERRATE_KIND_SLICE))
        EVALUATOR_FAIL(ev, SERRATE_BAD_SOURCE, "a slice of a list cannot be assigned to; make a new list");
    list->items.items[position_in(ev, list, index)].value = value;
}

/* --- Methods of lists --- */

static void require_arguments(evaluator *ev, const builtin_function *self, object_items arguments, int least,
                              int most) {
    int count = arguments.count - 1;
    if (count < least || count > most || arguments.items[count].name)
        EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "list.%s() takes %s %d positional argument%s", self->name,
                       least == most ? "exactly" : "at most", most, most == 1 ? "" : "s");
}

static const object *list_append(evaluator *ev, const builtin_function *self, object_items arguments) {
    require_arguments(ev, self, arguments, 1, 1);
    LIST_PUSH(ev->memory, changeable(arguments.items[0].value)->items, arguments.items[1]);
    return object_none();
}

static const object *list_extend(evaluator *ev, const builtin_function *self, object_items arguments) {
    require_arguments(ev, self, arguments, 1, 1);
    extend(ev, arguments.items[0].value, arguments.items[1].value);
    return object_none();
}

/* Puts `added` before the item at `position`; or if that is NULL, takes the item out. */
static void splice(evaluator *ev, const object *list, int64_t position, const object *added) {
    object result = {OBJECT_LIST};
    for (int i = 0; i <= list->items.count; i++) {
        if (i == position && added)
            LIST_PUSH(ev->memory, result.items, (object_item){.value = added});
        if (i < list->items.count && (i != position || added))
            append_item(ev, &result, list, i);
    }
    changeable(list)->items = result.items;
}

static const object *list_insert(evaluator *ev, const builtin_function *self, object_items arguments) {
    require_arguments(ev, self, arguments, 2, 2);
    const object *list = arguments.items[0].value;
    serrate_value index = object_to_value(ev, object_int(ev, operation_integer(ev, arguments.items[1].value)));
    splice(ev, list, slice_bound(ev, &index, 0, list->items.count, 1), arguments.items[2].value);
    return object_none();
}

static const object *list_pop(evaluator *ev, const builtin_function *self, object_items arguments) {
    require_arguments(ev, self, arguments, 0, 1);
    const object *list = arguments.items[0].value;
    int64_t position = position_in(ev, list, arguments.count > 1 ? arguments.items[1].value : object_int(ev, -1));
    const object *item = list->items.items[position].value;
    splice(ev, list, position, NULL);
    return item;
}

const builtin_function builtins_of_lists[] = {
    {"append", list_append}, {"extend", list_extend}, {"insert", list_insert}, {"pop", list_pop}, {0},
};
