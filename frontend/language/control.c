/* Control flow: blocks, `if`, `for` and comprehensions. It all happens while tracing, so a loop is written out. */
#include "frontend/language/evaluator.h"

/* --- Statements --- */

/* How a statement ends. */
typedef enum flow { FLOW_ON, FLOW_BREAK, FLOW_CONTINUE, FLOW_RETURN } flow;

/* One run of a scope's statements. */
typedef struct activation {
    evaluator *ev;
    environment *env;
    const object *result;
} activation;

static flow run_block(activation *run, syntax_block block);

static bool holds(evaluator *ev, environment *env, const syntax_expression *condition) {
    const object *value = evaluator_evaluate(ev, env, condition);
    ev->place = condition->place;
    return operation_truth(ev, value);
}

static iterator *iterate_over(evaluator *ev, environment *env, const syntax_expression *iterable) {
    const object *value = evaluator_evaluate(ev, env, iterable);
    ev->place = iterable->place;
    return iterator_of(ev, value);
}

/* Gives the target of the loop at `place` the next item. Returns false if there is none. */
static bool advance(evaluator *ev, environment *env, source_place place, const syntax_expression *target,
                    iterator *items) {
    ev->place = place;
    const object *item = iterator_next(ev, items);
    if (item)
        evaluator_assign(ev, env, target, item);
    return item != NULL;
}

static flow run_if(activation *run, const syntax_statement *statement) {
    for (int i = 0; i < statement->branches.count; i++) {
        const syntax_branch *branch = &statement->branches.items[i];
        if (!branch->condition || holds(run->ev, run->env, branch->condition))
            return run_block(run, branch->body);
    }
    return FLOW_ON;
}

static flow run_for(activation *run, const syntax_statement *loop) {
    iterator *items = iterate_over(run->ev, run->env, loop->value);
    while (advance(run->ev, run->env, loop->place, loop->targets.items[0], items)) {
        flow outcome = run_block(run, loop->branches.items[0].body);
        if (outcome == FLOW_BREAK || outcome == FLOW_RETURN)
            return outcome == FLOW_BREAK ? FLOW_ON : FLOW_RETURN;
    }
    return loop->branches.count > 1 ? run_block(run, loop->branches.items[1].body) : FLOW_ON;
}

static flow run_statement(activation *run, const syntax_statement *statement) {
    switch (statement->kind) {
    case SYNTAX_IF: return run_if(run, statement);
    case SYNTAX_FOR: return run_for(run, statement);
    case SYNTAX_BREAK: return FLOW_BREAK;
    case SYNTAX_CONTINUE: return FLOW_CONTINUE;
    case SYNTAX_AUGMENT: evaluator_augment(run->ev, run->env, statement); return FLOW_ON;
    case SYNTAX_ASSIGN:
    case SYNTAX_RETURN: break;
    }
    const object *value = evaluator_evaluate(run->ev, run->env, statement->value);
    run->ev->place = statement->place;
    for (int i = 0; i < statement->targets.count; i++)
        evaluator_assign(run->ev, run->env, statement->targets.items[i], value);
    if (statement->kind == SYNTAX_ASSIGN)
        return FLOW_ON;
    run->result = value;
    return FLOW_RETURN;
}

static flow run_statements(activation *run, syntax_block block) {
    flow outcome = FLOW_ON;
    for (int i = 0; i < block.count && outcome == FLOW_ON; i++)
        outcome = run_statement(run, &block.items[i]);
    return outcome;
}

static flow run_block(activation *run, syntax_block block) {
    evaluator_descend(run->ev);
    flow outcome = run_statements(run, block);
    run->ev->depth--;
    return outcome;
}

const object *evaluator_run(evaluator *ev, environment *env) {
    activation run = {ev, env, object_none()};
    run_statements(&run, env->scope->statements);
    return run.result;
}

/* --- Comprehensions --- */

typedef struct generator {
    iterator base;
    environment *env;
    syntax_expressions parts; /* the element, and then the clauses */
    iterator **loops;         /* for each part; NULL unless it is a `for` that is under way */
    int part;                 /* the clause to go on from */
} generator;

/* Whether the clause lets evaluation go on to the next. One that is come back to moves on, which an `if` cannot. */
static bool passes(evaluator *ev, generator *self, bool is_entered) {
    const syntax_expression *clause = self->parts.items[self->part];
    if (clause->kind == SYNTAX_CLAUSE_IF)
        return is_entered && holds(ev, self->env, clause->operands.items[0]);
    if (is_entered)
        self->loops[self->part] = iterate_over(ev, self->env, clause->operands.items[1]);
    return advance(ev, self->env, clause->place, clause->operands.items[0], self->loops[self->part]);
}

static const object *generator_next(evaluator *ev, iterator *base) {
    generator *self = (generator *)base;
    for (bool is_entered = false; self->part > 0 && self->part < self->parts.count;) {
        is_entered = passes(ev, self, is_entered);
        self->part += is_entered ? 1 : -1;
    }
    if (self->part == 0)
        return NULL;
    self->part--;
    return evaluator_evaluate(ev, self->env, self->parts.items[0]);
}

/* As in Python, the first iterable is evaluated at once, and the rest when an element is wanted. */
const object *evaluator_generator(evaluator *ev, environment *env, const syntax_expression *comprehension) {
    syntax_expressions parts = comprehension->operands;
    evaluator_spend(ev, parts.count);
    generator *self = ARENA_NEW(ev->memory, generator, 1);
    self->base.next = generator_next;
    self->env = evaluator_environment(ev, comprehension->scope, env);
    self->parts = parts;
    self->loops = ARENA_NEW(ev->memory, iterator *, parts.count);
    self->part = 1;
    self->loops[1] = iterate_over(ev, env, parts.items[1]->operands.items[1]);
    return iterator_object(ev, "generator", &self->base);
}
