/* Names that a text uses without defining them: modules, constants, dtypes and functions.
 *
 * PyTorch's modules and Serrate's share one namespace, which is also in scope with no prefix. */
#include "frontend/language/evaluator.h"

#include "frontend/functions/catalog.h"
#include "runtime/core/dtype.h"
#include "runtime/core/util.h"

#include <math.h>
#include <string.h>

/* Where a name is looked for. A name's own entry lists all that have it. */
enum { IN_GLOBAL = 1, IN_TORCH = 2, IN_MATH = 4, IN_LIBRARY = IN_GLOBAL | IN_TORCH };

typedef struct named_module {
    const char *name;
    unsigned found_in;
    const char *path;
} named_module;

static const named_module modules[] = {
    {"torch", IN_GLOBAL, "torch"},
    {"serrate", IN_GLOBAL, "serrate"},
    {"sr", IN_GLOBAL, "serrate"},
    {"functorch", IN_GLOBAL, "functorch"},
    {"math", IN_GLOBAL, "math"},
    {"F", IN_GLOBAL, "torch.nn.functional"},
    {"nn", IN_LIBRARY, "torch.nn"},
    {"functional", IN_TORCH, "torch.nn.functional"},
    {"func", IN_LIBRARY, "torch.func"},
    {"linalg", IN_LIBRARY, "torch.linalg"},
    {"nested", IN_LIBRARY, "torch.nested"},
    {"special", IN_LIBRARY, "torch.special"},
};

/* A bare `e` is far likelier to be a forgotten variable. */
static const struct {
    const char *name;
    unsigned found_in;
    serrate_value value;
} constants[] = {
    {"pi", IN_LIBRARY | IN_MATH, {SERRATE_KIND_FLOAT, .as.real = M_PI}},
    {"inf", IN_LIBRARY | IN_MATH, {SERRATE_KIND_FLOAT, .as.real = INFINITY}},
    {"nan", IN_LIBRARY | IN_MATH, {SERRATE_KIND_FLOAT, .as.real = NAN}},
    {"e", IN_TORCH | IN_MATH, {SERRATE_KIND_FLOAT, .as.real = M_E}},
    {"tau", IN_MATH, {SERRATE_KIND_FLOAT, .as.real = 2 * M_PI}},
    {"newaxis", IN_LIBRARY, {SERRATE_KIND_NONE}},
    {"strided", IN_TORCH, {SERRATE_KIND_TEXT, .as.text = "strided"}},
    {"jagged", IN_TORCH, {SERRATE_KIND_TEXT, .as.text = "jagged"}},
    {"preserve_format", IN_TORCH, {SERRATE_KIND_TEXT, .as.text = "preserve_format"}},
    {"contiguous_format", IN_TORCH, {SERRATE_KIND_TEXT, .as.text = "contiguous_format"}},
    {"channels_last", IN_TORCH, {SERRATE_KIND_TEXT, .as.text = "channels_last"}},
    {"channels_last_3d", IN_TORCH, {SERRATE_KIND_TEXT, .as.text = "channels_last_3d"}},
    {"Ellipsis", IN_GLOBAL, {SERRATE_KIND_ELLIPSIS}},
    {"half", IN_LIBRARY, {SERRATE_KIND_DTYPE, .as.dtype = SERRATE_FLOAT16}},
    {"float", IN_TORCH, {SERRATE_KIND_DTYPE, .as.dtype = SERRATE_FLOAT32}},
    {"double", IN_LIBRARY, {SERRATE_KIND_DTYPE, .as.dtype = SERRATE_FLOAT64}},
    {"short", IN_LIBRARY, {SERRATE_KIND_DTYPE, .as.dtype = SERRATE_INT16}},
    {"int", IN_TORCH, {SERRATE_KIND_DTYPE, .as.dtype = SERRATE_INT32}},
    {"long", IN_LIBRARY, {SERRATE_KIND_DTYPE, .as.dtype = SERRATE_INT64}},
};

static const struct {
    unsigned found_in;
    const builtin_function *rows;
} builtin_tables[] = {
    {IN_GLOBAL, builtins_of_python}, {IN_GLOBAL, builtins_of_iteration},  {IN_MATH, builtins_of_math},
    {IN_LIBRARY, builtins_of_torch}, {IN_LIBRARY, builtins_of_gradients},
};

/* Beside the catalog's functions, all that the first release had with no prefix. This never changes. */
static const char *const original_names[] = {
    "torch",  "serrate", "sr",   "functorch", "math",     "F",     "nn",      "func",    "linalg",  "nested", "special",
    "pi",     "inf",     "nan",  "newaxis",   "Ellipsis", "len",   "vmap",    "finfo",   "iinfo",   "uint8",  "uint16",
    "uint32", "uint64",  "int8", "int16",     "int32",    "int64", "float16", "float32", "float64",
};

/* Python's commoner built-in functions that the language lacks. These are no misspellings. */
static const char *const omitted_builtins[] = {
    "dict", "divmod", "filter", "getattr", "hasattr", "isinstance", "iter",
    "next", "print",  "set",    "slice",   "sorted",  "str",        "type",
};

/* --- Looking up --- */

void names_offer_functions(nearest_name *search) {
    for (int i = 0; serrate_function_name(i, NULL); i++)
        if (!strchr(serrate_function_name(i, NULL), '.'))
            nearest_offer(search, serrate_function_name(i, NULL));
}

static bool matches(const char *candidate, const char *name, nearest_name *search) {
    if (search)
        nearest_offer(search, candidate);
    return strcmp(candidate, name) == 0;
}

/* Offers each name that it passes to `search`, unless that is NULL. */
static bool look_up(unsigned where, const char *name, object *found, nearest_name *search) {
    if (search && (where & IN_LIBRARY))
        names_offer_functions(search);
    for (size_t i = 0; i < COUNT_OF(builtin_tables); i++)
        for (const builtin_function *row = builtin_tables[i].rows; (builtin_tables[i].found_in & where) && row->name;
             row++)
            if (matches(row->name, name, search)) {
                *found = (object){OBJECT_BUILTIN, row->name, .builtin = row};
                return true;
            }
    for (size_t i = 0; i < COUNT_OF(modules); i++)
        if ((modules[i].found_in & where) && matches(modules[i].name, name, search)) {
            *found = (object){OBJECT_MODULE, modules[i].path};
            return true;
        }
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        if ((constants[i].found_in & where) && matches(constants[i].name, name, search)) {
            *found = (object){OBJECT_VALUE, .value = constants[i].value};
            return true;
        }
    for (int dtype = 0; (where & IN_LIBRARY) && dtype < DTYPE_COUNT; dtype++)
        if (matches(serrate_dtype_name((serrate_dtype)dtype), name, search)) {
            *found = (object){OBJECT_VALUE, .value = {SERRATE_KIND_DTYPE, .as.dtype = (serrate_dtype)dtype}};
            return true;
        }
    *found = (object){OBJECT_CATALOG_FUNCTION, name};
    return (where & IN_LIBRARY) && catalog_find(name).overloads;
}

static unsigned namespace_of(const object *module) {
    return strcmp(module->name, "math") == 0 ? IN_MATH : IN_TORCH;
}

/* What the catalog calls a function of the module. */
static const char *qualified_name(evaluator *ev, const object *module, const char *name) {
    if (strcmp(module->name, "serrate") == 0)
        return name;
    const char *last_dot = strrchr(module->name, '.');
    const char *qualifier = last_dot ? last_dot + 1 : module->name;
    return arena_format(ev->memory, "%s.%s", strcmp(qualifier, "functional") == 0 ? "F" : qualifier, name);
}

static bool look_up_member(evaluator *ev, const object *module, const char *name, object *found) {
    unsigned where = namespace_of(module);
    const char *qualified = qualified_name(ev, module, name);
    if (look_up(where, name, found, NULL) && found->kind != OBJECT_CATALOG_FUNCTION)
        return true;
    *found = (object){OBJECT_CATALOG_FUNCTION, qualified};
    return where == IN_TORCH && catalog_find(qualified).overloads;
}

bool names_is_original(const char *name) {
    for (size_t i = 0; i < COUNT_OF(original_names); i++)
        if (strcmp(original_names[i], name) == 0)
            return true;
    return catalog_is_original(name) && names_exists(name);
}

void names_refuse_missing(evaluator *ev, const char *owner, const char *name) {
    if (catalog_is_torch_name(name))
        EVALUATOR_FAIL(ev, SERRATE_BAD_SOURCE, CATALOG_MISSING, arena_format(ev->memory, "%s.%s", owner, name));
}

bool names_exists(const char *name) {
    object found;
    return look_up(IN_GLOBAL, name, &found, NULL);
}

const object *names_find(evaluator *ev, const char *name) {
    object found;
    return look_up(IN_GLOBAL, name, &found, NULL) ? object_create(ev, found) : NULL;
}

const object *names_member(evaluator *ev, const object *module, const char *name) {
    if (module->kind == OBJECT_FOREIGN)
        EVALUATOR_FAIL(ev, SERRATE_BAD_SOURCE,
                       "'%s.%s' is not in the kernel language, which knows the modules torch, serrate and math",
                       module->name, name);
    object found;
    if (look_up_member(ev, module, name, &found))
        return object_create(ev, found);
    if (namespace_of(module) == IN_TORCH)
        names_refuse_missing(ev, module->name, name);
    nearest_name search = {name};
    look_up(namespace_of(module), name, &found, &search);
    EVALUATOR_FAIL(ev, SERRATE_BAD_SOURCE, "unknown name '%s.%s'%s", module->name, name,
                   nearest_advice(ev->memory, &search));
}

/* What we do not have is no error until it is used: it may be there for an annotation or a decorator. */
const object *names_import(evaluator *ev, const char *path) {
    object found = {OBJECT_MODULE};
    for (const char *rest = path; found.kind == OBJECT_MODULE; rest++) {
        bool is_first = rest == path;
        int length = (int)strcspn(rest, ".");
        const char *name = arena_format(ev->memory, "%.*s", length, rest);
        rest += length;
        evaluator_spend(ev, 1);
        object module = found;
        if (is_first ? !look_up(IN_GLOBAL, name, &found, NULL) || found.kind != OBJECT_MODULE ||
                           strcmp(found.name, name) != 0
                     : !look_up_member(ev, &module, name, &found))
            break;
        if (!*rest)
            return object_create(ev, found);
    }
    return object_create(ev, (object){OBJECT_FOREIGN, path});
}

void names_fail_unknown(arena *memory, const syntax_module *module, syntax_use use) {
    nearest_name search = {use.name->name};
    for (const syntax_scope *scope = use.scope; scope; scope = scope->outer)
        for (int i = 0; i < scope->variables.count; i++)
            nearest_offer(&search, scope->variables.items[i]);
    for (size_t i = 0; i < COUNT_OF(omitted_builtins); i++)
        if (use.name->is_called && strcmp(omitted_builtins[i], search.wanted) == 0)
            source_fail(memory, &module->source, use.name->place, SERRATE_BAD_SOURCE,
                        "Python's '%s' is not in the kernel language", search.wanted);
    bool is_torch_name = catalog_is_torch_name(search.wanted);
    if (is_torch_name && use.name->is_called)
        source_fail(memory, &module->source, use.name->place, SERRATE_BAD_SOURCE, CATALOG_MISSING, search.wanted);
    /* `angle` may as well be a variable that was forgotten. */
    if (is_torch_name)
        source_fail(memory, &module->source, use.name->place, SERRATE_BAD_SOURCE,
                    "unknown name '%s': it is no variable, and Serrate does not have PyTorch's function of that name%s",
                    search.wanted, nearest_advice(memory, &search));
    object found;
    look_up(IN_GLOBAL, search.wanted, &found, &search);
    source_fail(memory, &module->source, use.name->place, SERRATE_BAD_SOURCE, "unknown name '%s'%s", search.wanted,
                nearest_advice(memory, &search));
}
