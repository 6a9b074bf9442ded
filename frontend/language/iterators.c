/* Iteration, and Python's functions that make iterators. As in Python these are lazy, and give their items once. */
#include "frontend/language/evaluator.h"

#include "frontend/symbols/symbol.h"
#include "runtime/core/util.h"

#include <string.h>

bool object_is_collection(const object *x) {
    return object_is_sequence(x) || x->kind == OBJECT_RANGE || x->kind == OBJECT_ITERATOR;
}

const object *iterator_object(evaluator *ev, const char *type_name, iterator *items) {
    return object_create(ev, (object){OBJECT_ITERATOR, type_name, .iterator = items});
}

const object *iterator_next(evaluator *ev, iterator *items) {
    evaluator_spend(ev, 1);
    if (items->is_finished)
        return NULL;
    if (items->is_running)
        EVALUATOR_FAIL(ev, SERRATE_BAD_VALUE, "generator already executing");
    source_place place = ev->place;
    evaluator_descend(ev);
    items->is_running = true;
    const object *item = items->next(ev, items);
    items->is_running = false;
    items->is_finished = !item;
    ev->depth--;
    ev->place = place;
    return item;
}

object_items iterator_items(evaluator *ev, const object *x) {
    object_items all = {0};
    iterator *items = iterator_of(ev, x);
    for (const object *item; (item = iterator_next(ev, items));)
        LIST_PUSH(ev->memory, all, (object_item){.value = item});
    return all;
}

/* --- Going by position: tuples, lists, ranges, and the first dimension of a tensor --- */

typedef struct walk {
    iterator base;
    const object *source;
    int64_t position, step;
    int64_t count; /* at the start; a list's may change */
} walk;

static int64_t count_of(evaluator *ev, const object *x) {
    if (object_is_sequence(x))
        return x->items.count;
    if (x->kind == OBJECT_RANGE)
        return x->range.count;
    if (!object_is_tensor(x))
        EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "%s is not %s", object_describe(ev, x),
                       x->kind == OBJECT_ITERATOR ? "reversible" : "iterable");
    if (symbol_rank(x->value.as.symbol) == 0)
        EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "iteration over a 0-d tensor");
    return operation_integer(ev, operation_operator(ev, "Tensor.len", x, NULL));
}

static const object *walk_next(evaluator *ev, iterator *base) {
    walk *self = (walk *)base;
    const object *source = self->source;
    int64_t position = self->position;
    if (position < 0 || position >= (object_is_sequence(source) ? source->items.count : self->count))
        return NULL;
    self->position += self->step;
    if (object_is_sequence(source))
        return source->items.items[position].value;
    if (source->kind == OBJECT_RANGE) /* the product alone may wrap around */
        return object_int(
            ev, (int64_t)((uint64_t)source->range.start + ((uint64_t)position * (uint64_t)source->range.step)));
    return operation_index(ev, source, object_int(ev, position));
}

static iterator *walk_over(evaluator *ev, const object *x, int64_t step) {
    int64_t count = count_of(ev, x);
    return arena_copy(ev->memory, &(walk){{walk_next}, x, step > 0 ? 0 : count - 1, step, count}, sizeof(walk));
}

iterator *iterator_of(evaluator *ev, const object *x) {
    return x->kind == OBJECT_ITERATOR ? x->iterator : walk_over(ev, x, 1);
}

/* --- Going over several at once --- */

typedef struct lockstep {
    iterator base;
    LIST(iterator *) parts;
    bool is_strict;
    const object *function; /* to call on each group of items, or NULL for a tuple of them */
} lockstep;

static void require_equal_lengths(evaluator *ev, const lockstep *self, int ended) {
    if (ended > 0)
        EVALUATOR_FAIL(ev, SERRATE_BAD_VALUE, "zip() argument %d is shorter than argument 1", ended + 1);
    for (int i = 1; i < self->parts.count; i++)
        if (iterator_next(ev, self->parts.items[i]))
            EVALUATOR_FAIL(ev, SERRATE_BAD_VALUE, "zip() argument %d is longer than argument 1", i + 1);
}

static const object *lockstep_next(evaluator *ev, iterator *base) {
    const lockstep *self = (const lockstep *)base;
    object_items group = {0};
    for (int i = 0; i < self->parts.count; i++) {
        const object *item = iterator_next(ev, self->parts.items[i]);
        if (!item && self->is_strict)
            require_equal_lengths(ev, self, i);
        if (!item)
            return NULL;
        LIST_PUSH(ev->memory, group, (object_item){.value = item});
    }
    if (self->function)
        return evaluator_call(ev, self->function, group);
    return group.count ? sequence_create(ev, OBJECT_TUPLE, group) : NULL;
}

static lockstep *lockstep_over(evaluator *ev, object_items iterables) {
    lockstep *self = ARENA_NEW(ev->memory, lockstep, 1);
    self->base.next = lockstep_next;
    for (int i = 0; i < iterables.count; i++)
        LIST_PUSH(ev->memory, self->parts, iterator_of(ev, iterables.items[i].value));
    return self;
}

/* --- Python's functions --- */

static const object *make_range(evaluator *ev, int64_t start, int64_t stop, int64_t step) {
    if (step == 0)
        EVALUATOR_FAIL(ev, SERRATE_BAD_VALUE, "range() arg 3 must not be zero");
    uint64_t distance = step > 0 ? (uint64_t)stop - (uint64_t)start : (uint64_t)start - (uint64_t)stop;
    uint64_t stride = step > 0 ? (uint64_t)step : -(uint64_t)step;
    uint64_t count = (step > 0 ? start < stop : start > stop) ? ((distance - 1) / stride) + 1 : 0;
    if (count > INT64_MAX)
        EVALUATOR_FAIL(ev, SERRATE_BAD_VALUE, "the length of this range does not fit in 64 bits");
    return object_create(ev, (object){OBJECT_RANGE, .range = {start, step, (int64_t)count}});
}

static const object *python_range(evaluator *ev, const builtin_function *self, object_items arguments) {
    static const syntax_parameter parameters[] = {{"stop"}, {"stop"}, {"step"}};
    const object *given[COUNT_OF(parameters)];
    evaluator_bind_required(ev, self->name, parameters, COUNT_OF(parameters), 1, arguments, given);
    int64_t first = operation_integer(ev, given[0]);
    if (!given[1])
        return make_range(ev, 0, first, 1);
    int64_t stop = operation_integer(ev, given[1]);
    return make_range(ev, first, stop, given[2] ? operation_integer(ev, given[2]) : 1);
}

static const object *python_reversed(evaluator *ev, const builtin_function *self, object_items arguments) {
    const object *sequence;
    evaluator_bind_required(ev, self->name, &(syntax_parameter){"sequence"}, 1, 1, arguments, &sequence);
    return iterator_object(ev, self->name, walk_over(ev, sequence, -1));
}

static const object *python_zip(evaluator *ev, const builtin_function *self, object_items arguments) {
    static const syntax_parameter parameters[] = {{"iterables", PARAMETER_REST}, {"strict", PARAMETER_KEYWORD_ONLY}};
    const object *given[COUNT_OF(parameters)];
    evaluator_bind_required(ev, self->name, parameters, COUNT_OF(parameters), 1, arguments, given);
    lockstep *pairs = lockstep_over(ev, given[0]->items);
    pairs->is_strict = given[1] && operation_truth(ev, given[1]);
    return iterator_object(ev, self->name, &pairs->base);
}

static const object *python_map(evaluator *ev, const builtin_function *self, object_items arguments) {
    static const syntax_parameter parameters[] = {{"function"}, {"iterables", PARAMETER_REST}};
    const object *given[COUNT_OF(parameters)];
    evaluator_bind_required(ev, self->name, parameters, COUNT_OF(parameters), 1, arguments, given);
    if (given[1]->items.count == 0)
        EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "map() must have at least two arguments");
    lockstep *calls = lockstep_over(ev, given[1]->items);
    calls->function = given[0];
    return iterator_object(ev, self->name, &calls->base);
}

static const object *python_enumerate(evaluator *ev, const builtin_function *self, object_items arguments) {
    static const syntax_parameter parameters[] = {{"iterable", PARAMETER_PLAIN}, {"start", PARAMETER_PLAIN}};
    const object *given[COUNT_OF(parameters)];
    evaluator_bind_required(ev, self->name, parameters, COUNT_OF(parameters), 1, arguments, given);
    int64_t start = given[1] ? operation_integer(ev, given[1]) : 0;
    /* Counting to the limit on steps is as good as counting for ever. */
    int64_t stop = start > INT64_MAX - EVALUATOR_MAX_STEPS ? INT64_MAX : start + EVALUATOR_MAX_STEPS;
    object_item parts[] = {{.value = make_range(ev, start, stop, 1)}, {.value = given[0]}};
    return iterator_object(ev, self->name, &lockstep_over(ev, (object_items){parts, 2})->base);
}

static const object *python_sequence(evaluator *ev, const builtin_function *self, object_items arguments) {
    const object *iterable;
    evaluator_bind_required(ev, self->name, &(syntax_parameter){"iterable"}, 1, 0, arguments, &iterable);
    return sequence_create(ev, strcmp(self->name, "list") == 0 ? OBJECT_LIST : OBJECT_TUPLE,
                           iterable ? iterator_items(ev, iterable) : (object_items){0});
}

const builtin_function builtins_of_iteration[] = {
    {"range", python_range},         {"reversed", python_reversed}, {"zip", python_zip},        {"map", python_map},
    {"enumerate", python_enumerate}, {"list", python_sequence},     {"tuple", python_sequence}, {0},
};
