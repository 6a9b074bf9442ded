/* Walking the syntax tree: expressions and assignments. */
#include "frontend/language/evaluator.h"

/* --- Variables --- */

environment *evaluator_environment(evaluator *ev, const syntax_scope *scope, environment *outer) {
    evaluator_spend(ev, scope->variables.count);
    environment env = {outer, scope, ARENA_NEW(ev->memory, const object *, scope->variables.count)};
    return arena_copy(ev->memory, &env, sizeof env);
}

/* As in Python, a global that has no value yet lets a built-in name show through, and a local does not. */
static const object *read_variable(evaluator *ev, const environment *env, const syntax_expression *name) {
    if (name->variable.slot == SYNTAX_NO_SLOT)
        return names_find(ev, name->name); /* it was seen to exist when the text was parsed */
    for (int i = 0; i < name->variable.scopes_out; i++)
        env = env->outer;
    const object *value = env->slots[name->variable.slot];
    /* In a lone expression such as `t(t)`, a call cannot mean the argument. */
    bool is_hidden = value && ev->module->is_expression && name->is_called &&
                     (object_is_tensor(value) || object_is_number(value)) && names_exists(name->name);
    if (!env->outer && (!value || is_hidden))
        value = names_find(ev, name->name);
    if (!value)
        EVALUATOR_FAIL(ev, SERRATE_BAD_SOURCE, "'%s' is used before it is assigned", name->name);
    return value;
}

static const object *make_function(evaluator *ev, environment *env, const syntax_def *def) {
    evaluator_spend(ev, def->parameters.count);
    const object **defaults = ARENA_NEW(ev->memory, const object *, def->parameters.count);
    for (int i = 0; i < def->parameters.count; i++)
        if (def->parameters.items[i].default_value)
            defaults[i] = evaluator_evaluate(ev, env, def->parameters.items[i].default_value);
    object *function = ARENA_NEW(ev->memory, object, 1);
    *function = (object){OBJECT_DEF, def->name, .def = {def, env, defaults}};
    return function;
}

/* --- Expressions --- */

/* Evaluates an operand, and comes back to the place of the operation. */
static const object *operand_value(evaluator *ev, environment *env, const syntax_expression *node, int index) {
    const object *value = evaluator_evaluate(ev, env, node->operands.items[index]);
    ev->place = node->place;
    return value;
}

static object_items operand_values(evaluator *ev, environment *env, const syntax_expression *node) {
    object_items values = {0};
    for (int i = 0; i < node->operands.count; i++) {
        const syntax_expression *item = node->operands.items[i];
        if (item->kind != SYNTAX_STARRED) {
            LIST_PUSH(ev->memory, values, (object_item){item->keyword, evaluator_evaluate(ev, env, item)});
            continue;
        }
        object_items spread = iterator_items(ev, operand_value(ev, env, item, 0));
        for (int j = 0; j < spread.count; j++)
            LIST_PUSH(ev->memory, values, (object_item){.value = spread.items[j].value});
    }
    ev->place = node->place;
    return values;
}

static const object *make_slice(evaluator *ev, object_items bounds) {
    object *slice = ARENA_NEW(ev->memory, object, 1);
    slice->value = (serrate_value){SERRATE_KIND_SLICE, bounds.count, .as.items = object_items_to_values(ev, bounds)};
    return slice;
}

/* A step whose right operand is always evaluated. */
static const object *apply_step(evaluator *ev, const syntax_expression *step, const object *a, const object *b) {
    switch (step->kind) {
    case SYNTAX_STEP_OPERATOR: return operation_operator(ev, step->name, a, b);
    case SYNTAX_STEP_IS: return object_bool(ev, operation_is(ev, a, b));
    case SYNTAX_STEP_IS_NOT: return object_bool(ev, !operation_is(ev, a, b));
    case SYNTAX_STEP_IN: return object_bool(ev, operation_contains(ev, b, a));
    case SYNTAX_STEP_NOT_IN: return object_bool(ev, !operation_contains(ev, b, a));
    default: return operation_index(ev, a, b);
    }
}

static const object *take_step(evaluator *ev, environment *env, const object *so_far, const syntax_expression *step) {
    ev->place = step->place;
    evaluator_spend(ev, 1);
    switch (step->kind) {
    case SYNTAX_STEP_AND: return operation_truth(ev, so_far) ? operand_value(ev, env, step, 0) : so_far;
    case SYNTAX_STEP_OR: return operation_truth(ev, so_far) ? so_far : operand_value(ev, env, step, 0);
    case SYNTAX_STEP_ATTRIBUTE: return operation_attribute(ev, so_far, step->name);
    case SYNTAX_STEP_CALL: return evaluator_call(ev, so_far, operand_values(ev, env, step));
    default: return apply_step(ev, step, so_far, operand_value(ev, env, step, 0));
    }
}

/* Of its first `length` operands. */
static const object *evaluate_chain(evaluator *ev, environment *env, const syntax_expression *chain, int length) {
    const object *so_far = evaluator_evaluate(ev, env, chain->operands.items[0]);
    for (int i = 1; i < length; i++)
        so_far = take_step(ev, env, so_far, chain->operands.items[i]);
    return so_far;
}

/* `a < b < c` is `a < b and b < c`, with one evaluation of `b`. */
static const object *evaluate_comparisons(evaluator *ev, environment *env, const syntax_expression *node) {
    const object *left = operand_value(ev, env, node, 0);
    for (int i = 1;; i++) {
        const object *right = operand_value(ev, env, node->operands.items[i], 0);
        const object *outcome = apply_step(ev, node->operands.items[i], left, right);
        if (i + 1 == node->operands.count)
            return outcome;
        ev->place = node->operands.items[i + 1]->place;
        if (object_is_tensor(outcome))
            EVALUATOR_FAIL(ev, SERRATE_BAD_SOURCE,
                           "comparisons cannot be chained on tensors; put each in brackets, as in (a < x) & (x < b)");
        if (!operation_truth(ev, outcome))
            return outcome;
        left = right;
    }
}

static const object *evaluate_by_kind(evaluator *ev, environment *env, const syntax_expression *node) {
    switch (node->kind) {
    case SYNTAX_CONSTANT: return object_from_value(ev, &node->constant);
    case SYNTAX_NAME: return read_variable(ev, env, node);
    case SYNTAX_IMPORT: return names_import(ev, node->name);
    case SYNTAX_DEF: return make_function(ev, env, node->def);
    case SYNTAX_TUPLE: return sequence_create(ev, OBJECT_TUPLE, operand_values(ev, env, node));
    case SYNTAX_LIST: return sequence_create(ev, OBJECT_LIST, operand_values(ev, env, node));
    case SYNTAX_SLICE: return make_slice(ev, operand_values(ev, env, node));
    case SYNTAX_UNARY: return operation_operator(ev, node->name, operand_value(ev, env, node, 0), NULL);
    case SYNTAX_NOT: return object_bool(ev, !operation_truth(ev, operand_value(ev, env, node, 0)));
    case SYNTAX_CONDITIONAL:
        return operand_value(ev, env, node, operation_truth(ev, operand_value(ev, env, node, 1)) ? 0 : 2);
    case SYNTAX_COMPARISONS: return evaluate_comparisons(ev, env, node);
    case SYNTAX_GENERATOR: return evaluator_generator(ev, env, node);
    case SYNTAX_LIST_COMPREHENSION:
        return sequence_create(ev, OBJECT_LIST, iterator_items(ev, evaluator_generator(ev, env, node)));
    default: return evaluate_chain(ev, env, node, node->operands.count);
    }
}

const object *evaluator_evaluate(evaluator *ev, environment *env, const syntax_expression *node) {
    ev->place = node->place;
    evaluator_spend(ev, 1);
    evaluator_descend(ev);
    const object *value = evaluate_by_kind(ev, env, node);
    ev->depth--;
    return value;
}

/* --- Assignments --- */

/* `container[index]`, evaluated once. */
typedef struct subscript {
    const object *container, *index;
} subscript;

static subscript evaluate_subscript(evaluator *ev, environment *env, const syntax_expression *chain) {
    int last = chain->operands.count - 1;
    const object *container = evaluate_chain(ev, env, chain, last);
    return (subscript){container, operand_value(ev, env, chain->operands.items[last], 0)};
}

static int starred_position(const syntax_expression *targets) {
    for (int i = 0; i < targets->operands.count; i++)
        if (targets->operands.items[i]->kind == SYNTAX_STARRED)
            return i;
    return -1;
}

static void unpack(evaluator *ev, environment *env, const syntax_expression *targets, object_items values) {
    int star = starred_position(targets);
    int needed = targets->operands.count - (star >= 0);
    int spare = values.count - needed;
    if (spare < 0 || (spare > 0 && star < 0))
        EVALUATOR_FAIL(ev, SERRATE_BAD_VALUE, "%s values to unpack (expected %s%d, got %d)",
                       spare < 0 ? "not enough" : "too many", star < 0 ? "" : "at least ", needed, values.count);
    for (int i = 0, next = 0; i < targets->operands.count; i++) {
        const syntax_expression *target = targets->operands.items[i];
        if (i != star) {
            evaluator_assign(ev, env, target, values.items[next++].value);
            continue;
        }
        object_items rest = {0};
        for (int j = 0; j < spare; j++)
            LIST_PUSH(ev->memory, rest, values.items[next++]);
        evaluator_assign(ev, env, target->operands.items[0], sequence_create(ev, OBJECT_LIST, rest));
    }
}

void evaluator_assign(evaluator *ev, environment *env, const syntax_expression *target, const object *value) {
    ev->place = target->place;
    evaluator_spend(ev, 1);
    ev->depth++;
    if (target->kind == SYNTAX_NAME) {
        env->slots[target->variable.slot] = value;
    } else if (target->kind == SYNTAX_CHAIN) {
        subscript item = evaluate_subscript(ev, env, target);
        operation_store(ev, item.container, item.index, value);
    } else {
        unpack(ev, env, target, iterator_items(ev, value));
    }
    ev->depth--;
}

static const object *evaluate_value(evaluator *ev, environment *env, const syntax_statement *statement) {
    const object *value = evaluator_evaluate(ev, env, statement->value);
    ev->place = statement->place;
    return value;
}

void evaluator_augment(evaluator *ev, environment *env, const syntax_statement *statement) {
    const syntax_expression *target = statement->targets.items[0];
    if (target->kind == SYNTAX_NAME) {
        const object *old = evaluator_evaluate(ev, env, target);
        env->slots[target->variable.slot] =
            operation_operator(ev, statement->operator_name, old, evaluate_value(ev, env, statement));
        return;
    }
    subscript item = evaluate_subscript(ev, env, target);
    object_item old = {.value = operation_index(ev, item.container, item.index)};
    const object *change = evaluate_value(ev, env, statement);
    /* Updating a copy leaves the store as the only write, so none goes through a view. */
    if (object_is_tensor(item.container))
        old.value = operation_apply(ev, "clone", (object_items){&old, 1});
    const object *value = operation_operator(ev, statement->operator_name, old.value, change);
    operation_store(ev, item.container, item.index, value);
}
