/* Calling a function: binding its arguments as Python does, running a `def`, and vmap. */
#include "frontend/language/evaluator.h"
#include "frontend/symbols/symbol.h"

#include <string.h>

/* --- Binding --- */

static int bind_positional(evaluator *ev, const char *function, const syntax_parameter *parameters, int parameter_count,
                           object_items arguments, const object **slots) {
    int given = 0;
    while (given < arguments.count && !arguments.items[given].name)
        given++;
    int taken = 0;
    for (; taken < parameter_count && parameters[taken].kind <= PARAMETER_PLAIN; taken++)
        slots[taken] = taken < given ? arguments.items[taken].value : NULL;

    if (taken < parameter_count && parameters[taken].kind == PARAMETER_REST) {
        object rest = {OBJECT_TUPLE};
        for (int i = taken; i < given; i++)
            LIST_PUSH(ev->memory, rest.items, arguments.items[i]);
        slots[taken] = object_create(ev, rest);
    } else if (given > taken) {
        EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "%s() takes %d positional argument%s but %d %s given", function, taken,
                       taken == 1 ? "" : "s", given, given == 1 ? "was" : "were");
    }
    return given;
}

static bool takes_keyword(const syntax_parameter *parameter) {
    return parameter->kind == PARAMETER_PLAIN || parameter->kind == PARAMETER_KEYWORD_ONLY;
}

static int keyword_slot(evaluator *ev, const char *function, const syntax_parameter *parameters, int parameter_count,
                        const char *keyword) {
    for (int i = 0; i < parameter_count; i++)
        if (takes_keyword(&parameters[i]) && strcmp(parameters[i].name, keyword) == 0) {
            evaluator_spend(ev, i / 32); /* a step is worth about so many comparisons */
            return i;
        }
    nearest_name search = {keyword};
    for (int i = 0; i < parameter_count; i++)
        if (takes_keyword(&parameters[i]))
            nearest_offer(&search, parameters[i].name);
    EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "%s() got an unexpected keyword argument '%s'%s", function, keyword,
                   nearest_advice(ev->memory, &search));
}

void evaluator_bind(evaluator *ev, const char *function, const syntax_parameter *parameters, int parameter_count,
                    object_items arguments, const object **slots) {
    for (int i = bind_positional(ev, function, parameters, parameter_count, arguments, slots); i < arguments.count;
         i++) {
        const char *keyword = arguments.items[i].name;
        if (!keyword)
            EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "positional argument follows keyword argument");
        int slot = keyword_slot(ev, function, parameters, parameter_count, keyword);
        if (slots[slot])
            EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "%s() got multiple values for argument '%s'", function, keyword);
        slots[slot] = arguments.items[i].value;
    }
}

static _Noreturn void refuse_missing_argument(evaluator *ev, const char *function, const syntax_parameter *parameter) {
    EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "%s() missing a required argument: '%s'", function, parameter->name);
}

void evaluator_bind_required(evaluator *ev, const char *function, const syntax_parameter *parameters,
                             int parameter_count, int required_count, object_items arguments, const object **slots) {
    for (int i = 0; i < parameter_count; i++)
        slots[i] = NULL;
    evaluator_bind(ev, function, parameters, parameter_count, arguments, slots);
    for (int i = 0; i < required_count; i++)
        if (!slots[i])
            refuse_missing_argument(ev, function, &parameters[i]);
}

/* --- The text's own functions --- */

static const object *call_def(evaluator *ev, const object *function, object_items arguments) {
    const syntax_def *def = function->def.syntax;
    environment *env = evaluator_environment(ev, &def->body, function->def.outer);
    evaluator_bind(ev, def->name, def->parameters.items, def->parameters.count, arguments, env->slots);
    for (int i = 0; i < def->parameters.count; i++) {
        if (!env->slots[i])
            env->slots[i] = function->def.defaults[i];
        if (!env->slots[i])
            refuse_missing_argument(ev, def->name, &def->parameters.items[i]);
    }
    return evaluator_run(ev, env);
}

/* --- vmap --- */

typedef struct mapped_call {
    evaluator *ev;
    const object *function;
    object_items arguments;
    const serrate_value *mapped;
    int mapped_count;
    serrate_value *result;
    bool has_failed; /* inside the function, so the message has its place */
} mapped_call;

static void run_mapped(void *context) {
    mapped_call *call = context;
    evaluator *ev = call->ev;
    source_place place = ev->place;
    object_items arguments = object_items_from_values(ev, call->mapped, call->mapped_count);
    for (int i = 0; i < call->arguments.count; i++)
        if (call->arguments.items[i].value->kind == OBJECT_LIST) /* the builder knows only tuples */
            arguments.items[i].value =
                object_create(ev, (object){OBJECT_LIST, .items = arguments.items[i].value->items});
    const object *result = evaluator_call(ev, call->function, arguments);
    ev->place = place;
    *call->result = object_to_value(ev, result);
    evaluator_mark_place(ev);
}

static serrate_status trace_mapped(void *context, serrate_builder *builder, const serrate_value *arguments,
                                   int argument_count, serrate_value *result, serrate_error *err) {
    (void)builder;
    mapped_call *call = context;
    call->mapped = arguments;
    call->mapped_count = argument_count;
    call->result = result;
    serrate_status status = arena_try(call->ev->memory, run_mapped, call, err);
    call->has_failed = status != SERRATE_OK;
    return status;
}

static const serrate_value *dims_value(evaluator *ev, const object *dims) {
    if (!dims)
        return NULL;
    serrate_value value = object_to_value(ev, dims);
    return arena_copy(ev->memory, &value, sizeof value);
}

/* Kept out of line, so that only calls to vmap pay for its stack environment. */
__attribute__((noinline)) static const object *call_vmapped(evaluator *ev, const object *function,
                                                            object_items arguments) {
    mapped_call call = {ev, function->vmapped.function, arguments};
    serrate_value result;
    evaluator_mark_place(ev);
    int draw_count = ev->builder->graph->draw_count;
    if (serrate_builder_vmap(ev->builder, trace_mapped, &call, object_items_to_values(ev, arguments), arguments.count,
                             dims_value(ev, function->vmapped.in_dims), dims_value(ev, function->vmapped.out_dims),
                             &result, &ev->error) == SERRATE_OK) {
        if (function->vmapped.wants_same_noise && ev->builder->graph->draw_count > draw_count)
            EVALUATOR_FAIL(ev, SERRATE_UNSUPPORTED,
                           "vmap: for randomness='same', draw the numbers outside the function");
        return object_from_value(ev, &result);
    }
    if (call.has_failed)
        arena_raise(ev->memory, &ev->error);
    evaluator_raise(ev);
}

/* --- Any function --- */

static object_items with_receiver(evaluator *ev, const object *function, object_items arguments) {
    if (!function->receiver)
        return arguments;
    object_items all = {0};
    LIST_PUSH(ev->memory, all, (object_item){.value = function->receiver});
    for (int i = 0; i < arguments.count; i++)
        LIST_PUSH(ev->memory, all, arguments.items[i]);
    return all;
}

/* `half` and `long` name a cast as well as a dtype. */
static const object *call_dtype(evaluator *ev, const object *dtype, object_items arguments) {
    if (arguments.count != 1)
        EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "a cast takes one tensor");
    object_item operands[] = {{.value = arguments.items[0].value}, {.value = dtype}};
    return operation_apply(ev, "Tensor.to", (object_items){operands, 2});
}

static _Noreturn void refuse_import(evaluator *ev, const char *path) {
    const char *last_dot = strrchr(path, '.');
    if (strncmp(path, "torch.", strlen("torch.")) == 0)
        names_refuse_missing(ev, arena_format(ev->memory, "%.*s", (int)(last_dot - path), path), last_dot + 1);
    EVALUATOR_FAIL(ev, SERRATE_BAD_SOURCE, "'%s' is not in the kernel language", path);
}

static const object *dispatch(evaluator *ev, const object *function, object_items arguments) {
    switch (function->kind) {
    case OBJECT_CATALOG_FUNCTION: return operation_apply(ev, function->name, arguments);
    case OBJECT_BUILTIN: return function->builtin->call(ev, function->builtin, arguments);
    case OBJECT_DEF: return call_def(ev, function, arguments);
    case OBJECT_VMAPPED: return call_vmapped(ev, function, arguments);
    case OBJECT_FOREIGN: refuse_import(ev, function->name);
    case OBJECT_VALUE:
    case OBJECT_TUPLE:
    case OBJECT_LIST:
    case OBJECT_RANGE:
    case OBJECT_ITERATOR:
    case OBJECT_MODULE: break;
    }
    if (!object_is(function, SERRATE_KIND_DTYPE))
        EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "%s is not callable", object_describe(ev, function));
    return call_dtype(ev, function, arguments);
}

const object *evaluator_call(evaluator *ev, const object *function, object_items arguments) {
    if (++ev->call_depth > EVALUATOR_MAX_CALL_DEPTH)
        EVALUATOR_FAIL(ev, SERRATE_BAD_SOURCE,
                       "maximum recursion depth exceeded: the limit is %d calls inside one another",
                       EVALUATOR_MAX_CALL_DEPTH);
    const object *result = dispatch(ev, function, with_receiver(ev, function, arguments));
    ev->call_depth--;
    return result;
}
