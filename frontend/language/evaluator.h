/* The evaluator runs a syntax tree against the builder, once for each signature. It keeps to itself all that Python
 * does without tensors: variables, tuples, functions and modules.
 *
 * All of it runs under arena_try() on the graph's arena, and fails at `place`. */
#ifndef SERRATE_FRONTEND_LANGUAGE_EVALUATOR_H
#define SERRATE_FRONTEND_LANGUAGE_EVALUATOR_H

#include "frontend/language/syntax.h"
#include "frontend/text/nearest.h"

#include <serrate/serrate.h>

enum { EVALUATOR_MAX_STEPS = 1 << 20, EVALUATOR_MAX_CALL_DEPTH = 200, EVALUATOR_MAX_TUPLE_DEPTH = 32 };

typedef struct evaluator {
    arena *memory;
    serrate_builder *builder;
    const syntax_module *module;
    source_place place; /* of the operation in progress */
    int step_count, depth, call_depth;
    serrate_error error; /* the builder's; here, so that it is not on the stack once for each level */
} evaluator;

#define EVALUATOR_FAIL(ev, status, ...) \
    source_fail((ev)->memory, &(ev)->module->source, (ev)->place, status, __VA_ARGS__)

/* --- Objects. Only lists and iterators change once made (objects.c) --- */

typedef struct object object;

typedef struct object_item {
    const char *name; /* a keyword or a field, or NULL */
    const object *value;
} object_item;

typedef LIST(object_item) object_items;

/* The variables of one run of a scope. */
typedef struct environment {
    struct environment *outer;
    const syntax_scope *scope;
    const object **slots; /* NULL until assigned */
} environment;

typedef struct builtin_function {
    const char *name;
    const object *(*call)(evaluator *ev, const struct builtin_function *self, object_items arguments);
} builtin_function;

typedef enum object_kind {
    OBJECT_VALUE, /* all that the builder takes, but tuples */
    OBJECT_TUPLE,
    OBJECT_LIST,
    OBJECT_RANGE,
    OBJECT_ITERATOR,         /* of the type `name` */
    OBJECT_MODULE,           /* `name` */
    OBJECT_FOREIGN,          /* the import `name`, which may be named but not used */
    OBJECT_CATALOG_FUNCTION, /* the catalog's function `name` */
    OBJECT_BUILTIN,
    OBJECT_DEF,
    OBJECT_VMAPPED,
} object_kind;

struct object {
    object_kind kind;
    const char *name;
    const object *receiver; /* of a method */
    union {
        serrate_value value;
        object_items items;
        struct iterator *iterator;
        struct {
            int64_t start, step, count;
        } range;
        const builtin_function *builtin;
        struct {
            const syntax_def *syntax;
            environment *outer;
            const object **defaults; /* for each parameter */
        } def;
        struct {
            const object *function, *in_dims, *out_dims; /* the dims may be NULL */
            bool wants_same_noise;
        } vmapped;
    };
};

const object *object_create(evaluator *ev, object contents);
const object *object_none(void);
const object *object_bool(evaluator *ev, bool value);
const object *object_int(evaluator *ev, int64_t value);
const object *object_float(evaluator *ev, double value);

bool object_is(const object *x, serrate_kind kind);
bool object_is_sequence(const object *x);
bool object_is_number(const object *x); /* constant or not */
bool object_is_tensor(const object *x);

/* For messages, in Python's words: "'Tensor' object", "module 'torch'". */
const char *object_describe(evaluator *ev, const object *x);

/* To and from what the builder sees. Names are those of keywords or fields. */
serrate_value object_to_value(evaluator *ev, const object *x);
const object *object_from_value(evaluator *ev, const serrate_value *value);
const serrate_value *object_items_to_values(evaluator *ev, object_items items);
object_items object_items_from_values(evaluator *ev, const serrate_value *values, int count);

/* Counts work against EVALUATOR_MAX_STEPS. */
void evaluator_spend(evaluator *ev, int64_t step_count);

/* Counts a level against SYNTAX_MAX_DEPTH, which keeps the stack small. The caller lowers `depth` again. */
void evaluator_descend(evaluator *ev);

/* --- Operations on objects (operations.c) --- */

/* Makes `place` the location of the checks that the builder records next. */
void evaluator_mark_place(evaluator *ev);

/* Leaves with `error`, which the builder gave. */
_Noreturn void evaluator_raise(evaluator *ev);

/* serrate_builder_call(). */
const object *operation_apply(evaluator *ev, const char *name, object_items arguments);

/* An operator, or a function of as many operands. `b` is NULL if there is just one. */
const object *operation_operator(evaluator *ev, const char *name, const object *a, const object *b);

const object *operation_attribute(evaluator *ev, const object *x, const char *name);
const object *operation_index(evaluator *ev, const object *x, const object *index);
void operation_store(evaluator *ev, const object *x, const object *index, const object *value);

/* Python's `is`. */
bool operation_is(evaluator *ev, const object *a, const object *b);

/* Python's `in`. */
bool operation_contains(evaluator *ev, const object *collection, const object *item);

/* These commit the kernel to what they find, and it is traced again for a call in which that differs. */
bool operation_truth(evaluator *ev, const object *x);
const object *operation_constant(evaluator *ev, const object *x); /* of each run-time number in `x` */
int64_t operation_integer(evaluator *ev, const object *x);

/* --- Tuples and lists (sequences.c) --- */

/* `items` must have been made by LIST_PUSH(). */
const object *sequence_create(evaluator *ev, object_kind kind, object_items items);

const object *sequence_operator(evaluator *ev, const char *name, const object *a, const object *b);
const object *sequence_index(evaluator *ev, const object *sequence, const object *index);
void sequence_store(evaluator *ev, const object *list, const object *index, const object *value);

/* They take the list as their first argument. */
extern const builtin_function builtins_of_lists[];

/* --- Iteration (iterators.c) --- */

/* The first member of each kind of iterator. */
typedef struct iterator {
    const object *(*next)(evaluator *ev, struct iterator *self);
    bool is_running, is_finished;
} iterator;

const object *iterator_object(evaluator *ev, const char *type_name, iterator *items);

/* Python's iter(). */
iterator *iterator_of(evaluator *ev, const object *x);

/* NULL at the end. */
const object *iterator_next(evaluator *ev, iterator *items);

/* All that iterating over `x` gives. */
object_items iterator_items(evaluator *ev, const object *x);

/* Whether `x` is iterable, and no tensor. */
bool object_is_collection(const object *x);

/* --- Names that the text does not define (names.c) --- */

bool names_exists(const char *name);

/* Whether it exists, and did in the first release. */
bool names_is_original(const char *name);

/* NULL if there is no such name. */
const object *names_find(evaluator *ev, const char *name);

const object *names_member(evaluator *ev, const object *module, const char *name);
const object *names_import(evaluator *ev, const char *path);

void names_offer_functions(nearest_name *search);

/* Fails if `name` is one of PyTorch's, to say that it is missing. `owner` is a module's path, or "Tensor". */
void names_refuse_missing(evaluator *ev, const char *owner, const char *name);

_Noreturn void names_fail_unknown(arena *memory, const syntax_module *module, syntax_use use);

/* --- Built-in functions (builtins.c). Each table ends with a row of zeros. --- */

extern const builtin_function builtins_of_python[], builtins_of_iteration[], builtins_of_math[], builtins_of_torch[];

extern const builtin_function builtins_of_gradients[]; /* gradients.c */

/* The dtype that `float`, `int` or `bool` stands for. Returns false for another function. */
bool builtin_dtype(const builtin_function *builtin, serrate_dtype *dtype);

/* --- Calls (calls.c) --- */

const object *evaluator_call(evaluator *ev, const object *function, object_items arguments);

/* Sets `slots[i]`, which starts as NULL, to the argument for `parameters[i]` if there is one. */
void evaluator_bind(evaluator *ev, const char *function, const syntax_parameter *parameters, int parameter_count,
                    object_items arguments, const object **slots);

/* The same for a built-in function, whose first `required_count` parameters need arguments. Other slots may be NULL. */
void evaluator_bind_required(evaluator *ev, const char *function, const syntax_parameter *parameters,
                             int parameter_count, int required_count, object_items arguments, const object **slots);

/* --- The tree (evaluate.c) --- */

environment *evaluator_environment(evaluator *ev, const syntax_scope *scope, environment *outer);

const object *evaluator_evaluate(evaluator *ev, environment *env, const syntax_expression *node);
void evaluator_assign(evaluator *ev, environment *env, const syntax_expression *target, const object *value);
void evaluator_augment(evaluator *ev, environment *env, const syntax_statement *statement);

/* --- Control flow (control.c) --- */

/* Runs the statements of the environment's scope, and gives what they return. */
const object *evaluator_run(evaluator *ev, environment *env);

/* An iterator over the elements of a comprehension. */
const object *evaluator_generator(evaluator *ev, environment *env, const syntax_expression *comprehension);

#endif
