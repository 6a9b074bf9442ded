/* serrate_kernel_parse(): a kernel whose trace function evaluates a text. */
#include "frontend/language/program.h"

#include "frontend/kernel/kernel.h"
#include "frontend/language/evaluator.h"
#include "frontend/symbols/symbol.h"
#include "runtime/core/memory.h"

#include <string.h>

typedef struct program {
    arena memory;
    const syntax_module *module;
    int kernel_slot; /* the global variable that holds the kernel; unused for an expression */
} program;

static int slot_named(const syntax_scope *scope, const char *name) {
    for (int slot = 0; slot < scope->variables.count; slot++)
        if (strcmp(scope->variables.items[slot], name) == 0)
            return slot;
    return SYNTAX_NO_SLOT;
}

/* --- Tracing --- */

typedef struct trace_request {
    evaluator ev;
    const program *program;
    const serrate_value *arguments;
    int argument_count;
    serrate_value *result;
} trace_request;

/* How many positional arguments are left once each name that means nothing has one. */
static int spare_argument_count(const environment *env, object_items arguments) {
    int count = 0;
    while (count < arguments.count && !arguments.items[count].name)
        count++;
    for (int slot = 0; slot < env->scope->variables.count && count > 0; slot++)
        count -= !env->slots[slot] && !names_exists(env->scope->variables.items[slot]);
    return count;
}

/* Keywords go first. Positional arguments then take, in order, the names that still mean nothing. Spare ones take the
 * names added since the first release, so that `a + t * grad` means what it always has. */
static void bind_expression(evaluator *ev, environment *env, object_items arguments) {
    const syntax_scope *scope = env->scope;
    for (int i = 0; i < arguments.count; i++) {
        int slot = arguments.items[i].name ? slot_named(scope, arguments.items[i].name) : SYNTAX_NO_SLOT;
        if (slot != SYNTAX_NO_SLOT)
            env->slots[slot] = arguments.items[i].value;
    }
    int next = 0;
    int spare_count = spare_argument_count(env, arguments);
    for (int slot = 0; slot < scope->variables.count; slot++) {
        syntax_use use = ev->module->free_names.items[slot];
        if (env->slots[slot])
            continue;
        if (names_exists(use.name->name)) {
            if (spare_count == 0 || use.is_only_called || names_is_original(use.name->name))
                continue;
            spare_count--;
        }
        if (next == arguments.count || arguments.items[next].name) {
            syntax_scope given = {0};
            for (int i = next; i < arguments.count; i++)
                if (arguments.items[i].name)
                    LIST_PUSH(ev->memory, given.variables, arguments.items[i].name);
            names_fail_unknown(ev->memory, ev->module, (syntax_use){use.name, &given});
        }
        env->slots[slot] = arguments.items[next++].value;
    }
    if (next < arguments.count && !arguments.items[next].name)
        EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "the expression has names for only %d of the positional arguments", next);
}

static void fix_keyword_only(evaluator *ev, const syntax_def *def, object_items arguments) {
    for (int i = 0; i < arguments.count; i++)
        for (int j = 0; arguments.items[i].name && j < def->parameters.count; j++)
            if (def->parameters.items[j].kind == PARAMETER_KEYWORD_ONLY &&
                strcmp(def->parameters.items[j].name, arguments.items[i].name) == 0)
                arguments.items[i].value = operation_constant(ev, arguments.items[i].value);
}

static const object *call_kernel(evaluator *ev, environment *globals, int slot, object_items arguments) {
    evaluator_run(ev, globals);
    const object *kernel = globals->slots[slot];
    ev->place = kernel && kernel->kind == OBJECT_DEF ? kernel->def.syntax->place : SOURCE_START;
    if (!kernel)
        EVALUATOR_FAIL(ev, SERRATE_BAD_SOURCE, "'%s' is never assigned", globals->scope->variables.items[slot]);
    serrate_builder_name(ev->builder, globals->scope->variables.items[slot]);
    if (kernel->kind == OBJECT_DEF)
        fix_keyword_only(ev, kernel->def.syntax, arguments);
    return evaluator_call(ev, kernel, arguments);
}

static void run_program(void *context) {
    trace_request *request = context;
    evaluator *ev = &request->ev;
    object_items arguments = object_items_from_values(ev, request->arguments, request->argument_count);
    environment *globals = evaluator_environment(ev, &ev->module->body, NULL);
    if (ev->module->is_expression)
        bind_expression(ev, globals, arguments);
    const object *result = ev->module->is_expression
                               ? evaluator_run(ev, globals)
                               : call_kernel(ev, globals, request->program->kernel_slot, arguments);
    *request->result = object_to_value(ev, result);
    evaluator_mark_place(ev);
}

static serrate_status trace_program(void *context, serrate_builder *builder, const serrate_value *arguments,
                                    int argument_count, serrate_value *result, serrate_error *err) {
    const program *parsed = context;
    trace_request request = {
        {&builder->graph->arena, builder, parsed->module, SOURCE_START}, parsed, arguments, argument_count, result,
    };
    return arena_try(request.ev.memory, run_program, &request, err);
}

/* --- Parsing --- */

typedef struct parse_request {
    program *program;
    const char *bytes;
    size_t size_bytes;
    serrate_parse_options options;
} parse_request;

static int find_kernel(arena *memory, const syntax_module *module, const char *name) {
    if (!name && !module->last_def)
        source_fail(memory, &module->source, SOURCE_START, SERRATE_BAD_SOURCE, "the text has no def to be the kernel");
    int slot = slot_named(&module->body, name ? name : module->last_def->name);
    if (slot != SYNTAX_NO_SLOT)
        return slot;
    nearest_name search = {name};
    for (int i = 0; i < module->body.statements.count; i++) {
        const syntax_expression *value = module->body.statements.items[i].value;
        if (value && value->kind == SYNTAX_DEF)
            nearest_offer(&search, value->def->name);
    }
    arena_fail(memory, SERRATE_BAD_SOURCE, "%s: there is no def named '%s'%s", module->source.file_name, name,
               nearest_advice(memory, &search));
}

static void parse_program(void *context) {
    const parse_request *request = context;
    const serrate_parse_options *options = &request->options;
    arena *memory = &request->program->memory;
    source_text source =
        source_load(memory, options->file_name ? options->file_name : "<kernel>", request->bytes, request->size_bytes);
    if (options->is_expression) {
        request->program->module = syntax_parse_expression(memory, source);
        return;
    }
    const syntax_module *module = syntax_parse_module(memory, source);
    for (int i = 0; i < module->free_names.count; i++)
        if (!names_exists(module->free_names.items[i].name->name))
            names_fail_unknown(memory, module, module->free_names.items[i]);
    request->program->module = module;
    request->program->kernel_slot = find_kernel(memory, module, options->kernel_name);
}

static void destroy_program(void *context) {
    program *parsed = context;
    arena_clear(&parsed->memory);
    memory_free(parsed);
}

serrate_status serrate_kernel_parse(const char *text, size_t size_bytes, const serrate_parse_options *options,
                                    serrate_kernel **out, serrate_error *err) {
    if (out)
        *out = NULL;
    if (!out || (!text && size_bytes > 0))
        return error_set(err, SERRATE_BAD_CALL, "serrate_kernel_parse() needs a text and a place for the kernel");
    if (options && options->struct_size < sizeof options->struct_size)
        return error_set(err, SERRATE_BAD_CALL, "the options' struct_size is not set");
    parse_request request = {memory_allocate(sizeof(program)), text, size_bytes};
    if (!request.program)
        return error_set(err, SERRATE_NO_MEMORY, "no memory to parse a kernel");
    if (options)
        COPY_SHARED_FIELDS(&request.options, options, options->struct_size);

    serrate_status status = arena_try(&request.program->memory, parse_program, &request, err);
    if (status == SERRATE_OK)
        status = serrate_kernel_create(trace_program, request.program, destroy_program, out, err);
    if (status != SERRATE_OK)
        destroy_program(request.program);
    return status;
}

/* --- The kernel's parameters --- */

const char *program_kernel_name(const serrate_kernel *kernel) {
    const program *parsed = kernel->context;
    return parsed->module->body.variables.items[parsed->kernel_slot];
}

/* What the last assignment to the kernel's name gives it, if that is a `def`. */
static const syntax_def *kernel_def(const serrate_kernel *kernel) {
    const program *parsed = kernel->context;
    for (int i = parsed->module->body.statements.count - 1; i >= 0; i--) {
        const syntax_statement *statement = &parsed->module->body.statements.items[i];
        for (int j = 0; j < statement->targets.count; j++) {
            const syntax_expression *assigned = statement->targets.items[j];
            if (assigned->kind == SYNTAX_NAME && assigned->variable.slot == parsed->kernel_slot)
                return statement->value->kind == SYNTAX_DEF ? statement->value->def : NULL;
        }
    }
    return NULL;
}

const char *program_keyword_at(const serrate_kernel *kernel, int position) {
    const syntax_def *def = kernel_def(kernel);
    bool is_plain = def && position < def->parameters.count && def->parameters.items[position].kind == PARAMETER_PLAIN;
    return is_plain ? def->parameters.items[position].name : NULL;
}

int program_position_of(const serrate_kernel *kernel, const char *keyword) {
    const syntax_def *def = kernel_def(kernel);
    for (int i = 0; def && i < def->parameters.count; i++)
        if (def->parameters.items[i].kind == PARAMETER_PLAIN && strcmp(def->parameters.items[i].name, keyword) == 0)
            return i;
    return -1;
}
