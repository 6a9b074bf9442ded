/* The parameter lists of function.h: reading them, and binding arguments to them. */
#include "frontend/calls/parameters.h"

#include "frontend/symbols/value.h"
#include "frontend/text/lexer.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
    TAKES_TENSOR = 1 << 0,
    TAKES_TENSORS = 1 << 1,
    TAKES_NUMBER = 1 << 2,
    TAKES_INT = 1 << 3,
    TAKES_INTS = 1 << 4,
    TAKES_BOOL = 1 << 5,
    TAKES_TEXT = 1 << 6,
    TAKES_DTYPE = 1 << 7,
    TAKES_NONE = 1 << 8,
    TAKES_ANY = 1 << 9,
    TAKES_SHAPE = 1 << 10,
};

static const struct {
    const char *name, *description;
    unsigned takes;
} annotations[] = {
    {"Tensor", "Tensor", TAKES_TENSOR}, {"Tensors", "tuple of Tensors", TAKES_TENSORS},
    {"Number", "Number", TAKES_NUMBER}, {"float", "float", TAKES_NUMBER},
    {"int", "int", TAKES_INT},          {"Ints", "tuple of ints", TAKES_INT | TAKES_INTS},
    {"bool", "bool", TAKES_BOOL},       {"str", "str", TAKES_TEXT},
    {"dtype", "dtype", TAKES_DTYPE},    {"None", "None", TAKES_NONE},
    {"Any", "anything", TAKES_ANY},     {"Shape", "tuple of ints", TAKES_INT | TAKES_INTS | TAKES_SHAPE},
};

typedef struct parameter {
    const char *name;
    const char *description; /* of its first annotation */
    unsigned takes;
    bool has_default;
    serrate_value default_value;
} parameter;

typedef struct parameter_list {
    LIST(parameter) all;
    int positional_count;
} parameter_list;

/* --- Reading --- */

static serrate_value read_default(arena *arena, const char *word) {
    if (strcmp(word, "None") == 0)
        return (serrate_value){.kind = SERRATE_KIND_NONE};
    if (strcmp(word, "()") == 0)
        return (serrate_value){.kind = SERRATE_KIND_TUPLE};
    if (strcmp(word, "True") == 0 || strcmp(word, "False") == 0)
        return value_of_constant(SERRATE_BOOL, word[0] == 'T');
    char *end;
    int64_t integer = strtoll(word, &end, 10);
    if (*end == '\0')
        return value_of_constant(SERRATE_INT64, integer);
    double real = 0;
    const char *rest = literal_read_float(arena, word, &real);
    assert(rest && !*rest);
    return (serrate_value){.kind = SERRATE_KIND_FLOAT, .as.real = real};
}

static void annotate(parameter *parameter, const char *word) {
    size_t i = 0;
    while (i < COUNT_OF(annotations) && strcmp(annotations[i].name, word) != 0)
        i++;
    assert(i < COUNT_OF(annotations));
    parameter->description = parameter->takes ? parameter->description : annotations[i].description;
    parameter->takes |= annotations[i].takes;
}

/* `words` is "name: A | B = default", and is cut up. */
static parameter read_parameter(arena *arena, char *words) {
    char *default_text = strchr(words, '=');
    if (default_text)
        *default_text++ = '\0';
    char *rest;
    parameter result = {.name = strtok_r(words, " :", &rest), .description = "Tensor or Number"};
    for (const char *word; (word = strtok_r(NULL, " |", &rest));)
        annotate(&result, word);
    if (!result.takes)
        result.takes = TAKES_TENSOR | TAKES_NUMBER;
    if (default_text) {
        bool is_text = strchr(default_text, '\'') != NULL;
        const char *word = strtok_r(default_text, " '", &rest);
        result.has_default = true;
        result.default_value =
            is_text ? (serrate_value){.kind = SERRATE_KIND_TEXT, .as.text = word} : read_default(arena, word);
        result.takes |= result.default_value.kind == SERRATE_KIND_NONE ? TAKES_NONE : 0;
    }
    return result;
}

static parameter_list read_parameters(arena *arena, const char *source) {
    parameter_list list = {0};
    bool is_keyword_only = false;
    char *rest;
    for (char *words = strtok_r(arena_format(arena, "%s", source), ",", &rest); words;
         words = strtok_r(NULL, ",", &rest)) {
        if (strchr(words, '*')) {
            is_keyword_only = true;
            continue;
        }
        LIST_PUSH(arena, list.all, read_parameter(arena, words));
        list.positional_count += !is_keyword_only;
    }
    return list;
}

/* --- Binding --- */

/* Everything that a value other than a tuple can be passed as. */
static unsigned roles_of_item(const serrate_value *value) {
    bool is_tensor = value_is_tensor(value);
    if (is_tensor && symbol_rank(value->as.symbol) > 0)
        return TAKES_TENSOR;
    if (is_tensor || value_is_number(value)) {
        dtype_category category = dtype_category_of(value_dtype(value));
        return TAKES_NUMBER | (is_tensor ? TAKES_TENSOR : 0) | (category == DTYPE_INTEGRAL ? TAKES_INT : 0) |
               (category == DTYPE_BOOLEAN && !is_tensor ? TAKES_BOOL : 0);
    }
    return (value->kind == SERRATE_KIND_NONE ? TAKES_NONE : 0) | (value->kind == SERRATE_KIND_TEXT ? TAKES_TEXT : 0) |
           (value->kind == SERRATE_KIND_DTYPE ? TAKES_DTYPE : 0);
}

static unsigned roles_of(const serrate_value *value) {
    if (value->kind != SERRATE_KIND_TUPLE)
        return TAKES_ANY | roles_of_item(value);
    unsigned common = TAKES_TENSOR | TAKES_INT;
    bool is_shape = true;
    for (int i = 0; i < value->item_count; i++) {
        common &= roles_of_item(&value->as.items[i]);
        is_shape &= (roles_of_item(&value->as.items[i]) & (TAKES_INT | TAKES_NONE)) != 0;
    }
    return TAKES_ANY | (is_shape ? TAKES_SHAPE : 0) | (common & TAKES_TENSOR ? TAKES_TENSORS : 0) |
           (common & TAKES_INT ? TAKES_INTS : 0);
}

static int find_parameter(const parameter_list *list, const char *keyword) {
    for (int i = 0; i < list->all.count; i++)
        if (strcmp(list->all.items[i].name, keyword) == 0)
            return i;
    /* PyTorch takes NumPy's spellings too. */
    if (strcmp(keyword, "axis") == 0)
        return find_parameter(list, "dim");
    return strcmp(keyword, "keepdims") == 0 ? find_parameter(list, "keepdim") : -1;
}

/* One attempt to bind. Each step returns what is wrong, to follow the function's name; or NULL. */
typedef struct attempt {
    arena *arena;
    parameter_list list;
    serrate_value *bound; /* those without a name are not yet given */
} attempt;

static const char *bind_one(attempt *attempt, int index, serrate_value argument) {
    const parameter *parameter = &attempt->list.all.items[index];
    if (attempt->bound[index].name)
        return arena_format(attempt->arena, " got multiple values for argument '%s'", parameter->name);
    if (!(roles_of(&argument) & parameter->takes))
        return arena_format(attempt->arena, ": argument '%s'%s must be %s, not %s", parameter->name,
                            argument.name ? "" : arena_format(attempt->arena, " (position %d)", index + 1),
                            parameter->description, value_type_name(&argument));
    attempt->bound[index] = argument;
    attempt->bound[index].name = parameter->name;
    return NULL;
}

static const char *bind_positional(attempt *attempt, const serrate_value *arguments, int count) {
    int most = attempt->list.positional_count;
    const parameter *last = most == 1 || most == 2 ? &attempt->list.all.items[most - 1] : NULL;
    /* As in zeros(2, 3) and x.permute(1, 0): the only parameter, or a tensor's only other one, may be spelt out. */
    if (count > most && last && last->takes & (TAKES_INTS | TAKES_TENSORS) && !last->has_default) {
        serrate_value rest = {
            .kind = SERRATE_KIND_TUPLE, .item_count = count - most + 1, .as.items = arguments + most - 1};
        const char *fault = most == 2 ? bind_one(attempt, 0, arguments[0]) : NULL;
        return fault ? fault : bind_one(attempt, most - 1, rest);
    }
    if (count > most)
        return arena_format(attempt->arena, " takes %d positional argument%s but %d %s given", most,
                            most == 1 ? "" : "s", count, count == 1 ? "was" : "were");
    const char *fault = NULL;
    for (int i = 0; i < count && !fault; i++)
        fault = bind_one(attempt, i, arguments[i]);
    return fault;
}

static const char *bind_keyword(attempt *attempt, serrate_value argument) {
    if (!argument.name)
        return " got a positional argument after a keyword argument";
    int index = find_parameter(&attempt->list, argument.name);
    if (index < 0)
        return arena_format(attempt->arena, " got an unexpected keyword argument '%s'", argument.name);
    return bind_one(attempt, index, argument);
}

static const char *bind_defaults(attempt *attempt) {
    text missing = {.arena = attempt->arena};
    int missing_count = 0;
    for (int i = 0; i < attempt->list.all.count; i++) {
        const parameter *parameter = &attempt->list.all.items[i];
        if (attempt->bound[i].name)
            continue;
        if (!parameter->has_default)
            text_append(&missing, "%s\"%s\"", missing_count++ ? ", " : "", parameter->name);
        attempt->bound[i] = parameter->default_value;
        attempt->bound[i].name = parameter->name;
    }
    if (!missing_count)
        return NULL;
    return arena_format(attempt->arena, " missing %d required positional argument%s: %s", missing_count,
                        missing_count == 1 ? "" : "s", missing.chars);
}

static const char *bind_all(attempt *attempt, const serrate_value *arguments, int count) {
    int positional_count = 0;
    while (positional_count < count && !arguments[positional_count].name)
        positional_count++;
    const char *fault = bind_positional(attempt, arguments, positional_count);
    for (int i = positional_count; i < count && !fault; i++)
        fault = bind_keyword(attempt, arguments[i]);
    return fault ? fault : bind_defaults(attempt);
}

static _Noreturn void refuse_operands(arena *arena, const char *name, const serrate_value *arguments, int count) {
    text types = {.arena = arena};
    for (int i = 0; i < count; i++)
        text_append(&types, "%s'%s'", i ? " and " : "", value_type_name(&arguments[i]));
    if (name[0] == '.')
        arena_fail(arena, SERRATE_BAD_CALL, "%s object has no attribute '%s'", count ? types.chars : "no", name + 1);
    arena_fail(arena, SERRATE_BAD_CALL, "unsupported operand type(s) for %s: %s", name, count ? types.chars : "none");
}

static _Noreturn void refuse_overloads(arena *arena, const char *name, function_entry entry,
                                       const serrate_value *arguments, int count) {
    text message = {.arena = arena};
    text_append(&message, "%s() received an invalid combination of arguments - got (", name);
    for (int i = 0; i < count; i++)
        text_append(&message, "%s%s%s%s", i ? ", " : "", arguments[i].name ? arguments[i].name : "",
                    arguments[i].name ? "=" : "", value_type_name(&arguments[i]));
    text_append(&message, "), but expected one of:");
    for (int i = 0; i < entry.overload_count; i++)
        text_append(&message, "\n * (%s)", entry.overloads[i].parameters);
    arena_fail(arena, SERRATE_BAD_CALL, "%s", message.chars);
}

binding parameters_bind(arena *arena, const char *name, function_entry entry, const serrate_value *arguments,
                        int argument_count) {
    const char *fault = NULL;
    for (int i = 0; i < entry.overload_count; i++) {
        attempt attempt = {arena, read_parameters(arena, entry.overloads[i].parameters)};
        attempt.bound = ARENA_NEW(arena, serrate_value, attempt.list.all.count);
        fault = bind_all(&attempt, arguments, argument_count);
        if (!fault)
            return (binding){&entry.overloads[i], attempt.list.all.count, attempt.bound};
    }
    if (!function_is_identifier(name))
        refuse_operands(arena, name, arguments, argument_count);
    if (entry.overload_count > 1)
        refuse_overloads(arena, name, entry, arguments, argument_count);
    arena_fail(arena, SERRATE_BAD_CALL, "%s()%s", name, fault);
}
