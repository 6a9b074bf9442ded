/* grad, grad_and_value and vjp, as torch.func has them. The functions that they give are built-in ones, whose receiver
 * is a tuple of what they remember. */
#include "frontend/language/evaluator.h"

#include "runtime/core/util.h"

#include <inttypes.h>
#include <string.h>

static const object *tuple_of(evaluator *ev, const object *const *objects, int count) {
    object_items items = {0};
    for (int i = 0; i < count; i++)
        LIST_PUSH(ev->memory, items, (object_item){.value = objects[i]});
    return sequence_create(ev, OBJECT_TUPLE, items);
}

#define TUPLE(ev, ...) tuple_of(ev, (const object *[]){__VA_ARGS__}, (int)COUNT_OF(((const object *[]){__VA_ARGS__})))

static const object *item_at(const object *sequence, int index) {
    return sequence->items.items[index].value;
}

static const object *closure_of(evaluator *ev, const builtin_function *function, const object *memory) {
    return object_create(ev, (object){OBJECT_BUILTIN, function->name, memory, .builtin = function});
}

/* --- Trees of tensors --- */

static void add_leaves(evaluator *ev, const object *tree, object_items *leaves, const char *what) {
    evaluator_descend(ev);
    evaluator_spend(ev, 1);
    for (int i = 0; object_is_sequence(tree) && i < tree->items.count; i++)
        add_leaves(ev, item_at(tree, i), leaves, what);
    if (object_is_tensor(tree))
        LIST_PUSH(ev->memory, *leaves, (object_item){.value = tree});
    else if (!object_is_sequence(tree))
        EVALUATOR_FAIL(ev, SERRATE_BAD_VALUE, "Expected %s to be Tensors, or tuples or lists of them, but got %s", what,
                       object_describe(ev, tree));
    ev->depth--;
}

static const object *leaves_of(evaluator *ev, const object *tree, const char *what) {
    object_items leaves = {0};
    add_leaves(ev, tree, &leaves, what);
    return sequence_create(ev, OBJECT_TUPLE, leaves);
}

static const object *rebuilt(evaluator *ev, const object *tree, const object_item **next_leaf) {
    if (!object_is_sequence(tree))
        return (*next_leaf)++->value;
    object_items items = {0};
    for (int i = 0; i < tree->items.count; i++)
        LIST_PUSH(ev->memory, items,
                  (object_item){tree->items.items[i].name, rebuilt(ev, item_at(tree, i), next_leaf)});
    return sequence_create(ev, tree->kind, items);
}

/* `tree` with other leaves. */
static const object *shaped_like(evaluator *ev, const object *tree, const object *leaves) {
    const object_item *next_leaf = leaves->items.items;
    return rebuilt(ev, tree, &next_leaf);
}

static bool have_same_structure(const object *a, const object *b) {
    if (!object_is_sequence(a) || !object_is_sequence(b))
        return object_is_sequence(a) == object_is_sequence(b);
    bool is_same = a->items.count == b->items.count;
    for (int i = 0; is_same && i < a->items.count; i++)
        is_same = have_same_structure(item_at(a, i), item_at(b, i));
    return is_same;
}

/* --- What the three share --- */

static const object *tracked(evaluator *ev, const object *primals) {
    const object *leaves = leaves_of(ev, primals, "the arguments that a gradient is taken for");
    return shaped_like(ev, primals, operation_operator(ev, "<track>", leaves, NULL));
}

static const object *pulled(evaluator *ev, const object *results, const object *cotangents, const object *variables) {
    const object *operands = TUPLE(ev, results, cotangents, leaves_of(ev, variables, "variables"));
    return shaped_like(ev, variables, operation_apply(ev, "<pull>", operands->items));
}

/* Gives the output, and sets `*aux` unless that is NULL. */
static const object *run_forward(evaluator *ev, const char *name, const object *function, object_items arguments,
                                 const object **aux) {
    source_place place = ev->place;
    const object *output = evaluator_call(ev, function, arguments);
    ev->place = place;
    if (!aux)
        return output;
    if (output->kind != OBJECT_TUPLE || output->items.count != 2)
        EVALUATOR_FAIL(ev, SERRATE_BAD_ARGUMENT,
                       "%s(): output of function f should be a tuple: (output, aux) if has_aux is True", name);
    *aux = item_at(output, 1);
    return item_at(output, 0);
}

static void require_function(evaluator *ev, const builtin_function *self, const object *function) {
    if (!function || function->kind == OBJECT_VALUE || object_is_collection(function))
        EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "%s() takes a function as its first argument", self->name);
}

/* --- grad and grad_and_value --- */

enum { FUNCTION, ARGNUMS, HAS_AUX };

/* The places of the arguments that `argnums` names. */
static const int *chosen_places(evaluator *ev, const object *argnums, object_items arguments) {
    int positional_count = 0;
    while (positional_count < arguments.count && !arguments.items[positional_count].name)
        positional_count++;
    if (argnums->items.count == 0)
        EVALUATOR_FAIL(ev, SERRATE_BAD_ARGUMENT, "argnums must be non-empty");
    int *places = ARENA_NEW(ev->memory, int, argnums->items.count);
    bool *is_chosen = ARENA_NEW(ev->memory, bool, positional_count);
    for (int i = 0; i < argnums->items.count; i++) {
        int64_t number = operation_integer(ev, item_at(argnums, i));
        if (number < -positional_count || number >= positional_count)
            EVALUATOR_FAIL(ev, SERRATE_BAD_ARGUMENT, "Got argnum=%" PRId64 ", but only %d positional inputs", number,
                           positional_count);
        places[i] = (int)(number < 0 ? number + positional_count : number);
        if (is_chosen[places[i]])
            EVALUATOR_FAIL(ev, SERRATE_BAD_ARGUMENT, "argnums elements must be unique, but %d is there twice",
                           places[i]);
        is_chosen[places[i]] = true;
    }
    return places;
}

static const object *call_differentiated(evaluator *ev, const builtin_function *self, object_items all) {
    const object *memory = all.items[0].value;
    const object *argnums = item_at(memory, ARGNUMS);
    bool is_single = !object_is_sequence(argnums);
    argnums = is_single ? TUPLE(ev, argnums) : argnums;
    object_items arguments = {0};
    for (int i = 1; i < all.count; i++)
        LIST_PUSH(ev->memory, arguments, all.items[i]);
    const int *places = chosen_places(ev, argnums, arguments);
    object_items primals = {0};
    for (int i = 0; i < argnums->items.count; i++)
        LIST_PUSH(ev->memory, primals, arguments.items[places[i]]);
    const object *variables = tracked(ev, sequence_create(ev, OBJECT_TUPLE, primals));
    const object *copies = shaped_like(ev, variables, leaves_of(ev, variables, "variables")); /* f may change a list */
    for (int i = 0; i < argnums->items.count; i++)
        arguments.items[places[i]].value = item_at(copies, i);

    const object *aux = NULL;
    bool has_aux = operation_truth(ev, item_at(memory, HAS_AUX));
    const object *value = run_forward(ev, self->name, item_at(memory, FUNCTION), arguments, has_aux ? &aux : NULL);
    if (!object_is_tensor(value))
        EVALUATOR_FAIL(ev, SERRATE_BAD_ARGUMENT, "%s(f)(*args): Expected f(*args) to return a scalar Tensor, got %s",
                       self->name, object_describe(ev, value));
    const object *gradients = pulled(ev, TUPLE(ev, value), TUPLE(ev, object_none()), variables);
    gradients = is_single ? item_at(gradients, 0) : gradients;
    if (strcmp(self->name, "grad") == 0)
        return has_aux ? TUPLE(ev, gradients, aux) : gradients;
    return TUPLE(ev, gradients, has_aux ? TUPLE(ev, value, aux) : value);
}

static const object *differentiate(evaluator *ev, const builtin_function *self, object_items arguments) {
    static const syntax_parameter parameters[] = {
        {"func", PARAMETER_PLAIN}, {"argnums", PARAMETER_PLAIN}, {"has_aux", PARAMETER_PLAIN}};
    static const builtin_function results[] = {{"grad", call_differentiated}, {"grad_and_value", call_differentiated}};
    const object *given[COUNT_OF(parameters)] = {0};
    evaluator_bind(ev, self->name, parameters, COUNT_OF(parameters), arguments, given);
    require_function(ev, self, given[FUNCTION]);
    return closure_of(ev, &results[strcmp(self->name, "grad") != 0],
                      TUPLE(ev, given[FUNCTION], given[ARGNUMS] ? given[ARGNUMS] : object_int(ev, 0),
                            given[HAS_AUX] ? given[HAS_AUX] : object_bool(ev, false)));
}

/* --- vjp --- */

enum { RESULTS, VARIABLES };

/* A graph is always kept, and can always be differentiated again. */
static const object *call_pullback(evaluator *ev, const builtin_function *self, object_items arguments) {
    static const syntax_parameter parameters[] = {{"self", PARAMETER_PLAIN},
                                                  {"cotangents", PARAMETER_PLAIN},
                                                  {"retain_graph", PARAMETER_PLAIN},
                                                  {"create_graph", PARAMETER_PLAIN}};
    const object *given[COUNT_OF(parameters)];
    evaluator_bind_required(ev, self->name, parameters, COUNT_OF(parameters), 2, arguments, given);
    const object *results = item_at(given[0], RESULTS);
    const object *cotangents = leaves_of(ev, given[1], "the cotangents");
    if (!have_same_structure(results, given[1]))
        EVALUATOR_FAIL(
            ev, SERRATE_BAD_ARGUMENT,
            "Expected pytree structure of cotangents to be the same as pytree structure of outputs to the function");
    return pulled(ev, leaves_of(ev, results, "results"), cotangents, item_at(given[0], VARIABLES));
}

static const object *vjp(evaluator *ev, const builtin_function *self, object_items arguments) {
    static const syntax_parameter parameters[] = {
        {"func", PARAMETER_PLAIN}, {"primals", PARAMETER_REST}, {"has_aux", PARAMETER_KEYWORD_ONLY}};
    static const builtin_function pullback = {"vjp_fn", call_pullback};
    const object *given[COUNT_OF(parameters)] = {0};
    evaluator_bind(ev, self->name, parameters, COUNT_OF(parameters), arguments, given);
    require_function(ev, self, given[0]);
    const object *variables = tracked(ev, given[1]);
    const object *copies = shaped_like(ev, variables, leaves_of(ev, variables, "variables"));
    const object *aux = NULL;
    bool has_aux = given[2] && operation_truth(ev, given[2]);
    const object *output = run_forward(ev, self->name, given[0], copies->items, has_aux ? &aux : NULL);

    /* Copies, since the caller may write to the output. */
    object_items results = leaves_of(ev, output, "the results of the function that vjp() takes")->items;
    for (int i = 0; i < results.count; i++)
        results.items[i].value = operation_operator(ev, "clone", results.items[i].value, NULL);
    const object *kept = shaped_like(ev, output, sequence_create(ev, OBJECT_TUPLE, results));
    const object *function = closure_of(ev, &pullback, TUPLE(ev, kept, variables));
    return has_aux ? TUPLE(ev, output, function, aux) : TUPLE(ev, output, function);
}

const builtin_function builtins_of_gradients[] = {
    {"grad", differentiate}, {"grad_and_value", differentiate}, {"vjp", vjp}, {0}};
