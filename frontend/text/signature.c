/* Signatures: reading their text, with the kernel language's lexer, and declaring them in a graph. */
#include "frontend/text/signature.h"

#include "frontend/text/lexer.h"

#include <serrate/serrate.h>

#include <string.h>

enum { MAX_COMBINATIONS = 256 };

/* One argument as written. */
typedef struct argument_pattern {
    const char *name;
    LIST(lexer_token) choices; /* dtypes, or kinds of number */
    ir_parameter parameter;    /* all but the dtype */
    int64_t fixed_bytes;       /* the product of the literal sizes, in the widest dtype */
    const char *size_names[SERRATE_MAX_RANK];
} argument_pattern;

typedef LIST(argument_pattern) pattern_list;

static const struct {
    const char *name;
    serrate_kind kind;
    serrate_dtype dtype;
} number_types[] = {
    {"bool", SERRATE_KIND_BOOL, SERRATE_BOOL},
    {"int", SERRATE_KIND_INT, SERRATE_INT64},
    {"float", SERRATE_KIND_FLOAT, SERRATE_FLOAT64},
};

const char *signature_number_type(serrate_kind kind) {
    return number_types[kind - SERRATE_KIND_BOOL].name;
}

/* --- Reading --- */

static lexer_token take_name(lexer *lx) {
    lexer_token token = lx->token;
    lexer_expect_name(lx, "a type, such as float32[n] or float");
    return token;
}

static void read_dimension(lexer *lx, argument_pattern *pattern) {
    ir_parameter *parameter = &pattern->parameter;
    int dim = parameter->type.rank++;
    if (dim == SERRATE_MAX_RANK)
        LEXER_FAIL(lx, lx->token.place, "too many dimensions: the limit is %d", SERRATE_MAX_RANK);
    if (lexer_at(lx, "*")) {
        if (dim == 0)
            LEXER_FAIL(lx, lx->token.place, "the first dimension cannot be ragged");
        parameter->sizes[dim] = SERRATE_RAGGED;
        parameter->type.ragged |= (uint16_t)dim_bit(dim);
        parameter->type.parents[dim] = (uint16_t)dims_before(dim);
    } else if (lx->token.kind == TOKEN_INT) {
        if (lx->token.integer > INT64_MAX)
            LEXER_FAIL(lx, lx->token.place, "this size does not fit in 64 bits");
        parameter->sizes[dim] = (int64_t)lx->token.integer;
        pattern->fixed_bytes = saturating_mul(pattern->fixed_bytes, max_i64(parameter->sizes[dim], 1));
        if (pattern->fixed_bytes == INT64_MAX)
            LEXER_FAIL(lx, lx->token.place, "these sizes make a tensor too large to address");
        if (lx->token.integer == 1 && dim > 0)
            parameter->type.units |= (uint16_t)dim_bit(dim);
        else
            parameter->fixed |= dim_bit(dim);
    } else if (lx->token.kind == TOKEN_NAME || lexer_at(lx, "in")) { /* float32[out, in] is too natural to refuse */
        pattern->size_names[dim] = lx->token.chars;
    } else {
        lexer_fail_expecting(lx, "a size: a number, a name or '*'");
    }
    lexer_advance(lx);
}

/* After an item of a list that `closer` ends: whether another follows. */
static bool list_continues(lexer *lx, const char *closer) {
    if (lexer_accept(lx, ","))
        return !lexer_accept(lx, closer);
    if (!lexer_accept(lx, closer))
        lexer_fail_expecting(lx, arena_format(lx->memory, "',' or '%s'", closer));
    return false;
}

/* A number in place of a type. */
static bool read_constant(lexer *lx, argument_pattern *pattern) {
    bool is_negative = lexer_accept(lx, "-");
    lexer_token token = lx->token;
    element *bits = &pattern->parameter.bits;
    if (token.kind == TOKEN_INT) {
        if (token.integer > (uint64_t)INT64_MAX + is_negative)
            LEXER_FAIL(lx, token.place, "this int does not fit in 64 bits");
        *bits = (int64_t)(is_negative ? -token.integer : token.integer);
        token.chars = "int";
    } else if (token.kind == TOKEN_FLOAT) {
        *bits = element_from_double(SERRATE_FLOAT64, is_negative ? -token.real : token.real);
        token.chars = "float";
    } else if (is_negative) {
        lexer_fail_expecting(lx, "a number");
    } else if (lexer_at(lx, "True") || lexer_at(lx, "False")) {
        *bits = lexer_at(lx, "True");
        token.chars = "bool";
    } else {
        return false;
    }
    lexer_advance(lx);
    LIST_PUSH(lx->memory, pattern->choices, token);
    pattern->parameter.has_example = true;
    return true;
}

static void read_choices(lexer *lx, argument_pattern *pattern) {
    if (read_constant(lx, pattern))
        return;
    bool is_set = lexer_accept(lx, "{");
    do {
        lexer_token choice = take_name(lx);
        for (int i = 0; i < pattern->choices.count; i++)
            if (strcmp(pattern->choices.items[i].chars, choice.chars) == 0)
                LEXER_FAIL(lx, choice.place, "'%s' is in the set twice", choice.chars);
        if (pattern->choices.count == DTYPE_COUNT)
            LEXER_FAIL(lx, choice.place, "the set has more members than there are dtypes");
        LIST_PUSH(lx->memory, pattern->choices, choice);
    } while (is_set && list_continues(lx, "}"));
}

static argument_pattern read_argument(lexer *lx) {
    argument_pattern pattern = {.parameter.type.packing = TENSOR_PACKED, .fixed_bytes = sizeof(double)};
    bool may_be_keyword = lx->token.kind == TOKEN_NAME;
    read_choices(lx, &pattern);
    if (may_be_keyword && (lexer_accept(lx, "=") || lexer_accept(lx, ":"))) {
        pattern.name = pattern.choices.items[0].chars;
        pattern.choices.count = 0;
        read_choices(lx, &pattern);
    }
    pattern.parameter.is_number = pattern.parameter.has_example || !lexer_accept(lx, "[");
    if (!pattern.parameter.is_number)
        for (bool more = !lexer_accept(lx, "]"); more; more = list_continues(lx, "]"))
            read_dimension(lx, &pattern);
    return pattern;
}

static pattern_list read_arguments(lexer *lx) {
    pattern_list patterns = {0};
    lexer_expect(lx, "(");
    for (bool more = !lexer_accept(lx, ")"); more; more = list_continues(lx, ")")) {
        source_place place = lx->token.place;
        if (patterns.count == SERRATE_MAX_ARGUMENTS)
            LEXER_FAIL(lx, place, "too many arguments: the limit is %d", SERRATE_MAX_ARGUMENTS);
        argument_pattern pattern = read_argument(lx);
        for (int i = 0; i < patterns.count; i++) {
            const char *earlier = patterns.items[i].name;
            if (earlier && !pattern.name)
                LEXER_FAIL(lx, place, "positional argument follows keyword argument");
            if (earlier && strcmp(earlier, pattern.name) == 0)
                LEXER_FAIL(lx, place, "keyword argument repeated: %s", earlier);
        }
        LIST_PUSH(lx->memory, patterns, pattern);
    }
    if (lx->token.kind == TOKEN_NEWLINE)
        lexer_advance(lx);
    if (lx->token.kind != TOKEN_END)
        lexer_fail_expecting(lx, "the end of the signature");
    return patterns;
}

/* --- Combinations --- */

static serrate_kind choose_number(const lexer *lx, const lexer_token *choice, ir_parameter *parameter) {
    for (size_t i = 0; i < COUNT_OF(number_types); i++)
        if (strcmp(choice->chars, number_types[i].name) == 0) {
            parameter->type.dtype = (uint8_t)number_types[i].dtype;
            return number_types[i].kind;
        }
    LEXER_FAIL(lx, choice->place,
               "'%s' is not bool, int or float; a tensor's dtype takes sizes, as in float32[n], or [] for none",
               choice->chars);
}

static serrate_kind choose_dtype(const lexer *lx, const lexer_token *choice, ir_parameter *parameter) {
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (strcmp(choice->chars, serrate_dtype_name((serrate_dtype)dtype)) == 0) {
            parameter->type.dtype = (uint8_t)dtype;
            return SERRATE_KIND_TENSOR;
        }
    text known = {.arena = lx->memory};
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        text_append(&known, " %s", serrate_dtype_name((serrate_dtype)dtype));
    LEXER_FAIL(lx, choice->place, "unknown dtype '%s'; the dtypes are%s", choice->chars, known.chars);
}

/* The last argument's choice changes fastest with `number`. */
static signature combination(const lexer *lx, const pattern_list *patterns, int number) {
    serrate_value *arguments = ARENA_NEW(lx->memory, serrate_value, patterns->count);
    ir_parameter *parameters = ARENA_NEW(lx->memory, ir_parameter, patterns->count);
    for (int i = patterns->count - 1; i >= 0; i--) {
        const argument_pattern *pattern = &patterns->items[i];
        const lexer_token *choice = &pattern->choices.items[number % pattern->choices.count];
        number /= pattern->choices.count;
        parameters[i] = pattern->parameter;
        arguments[i].name = pattern->name;
        arguments[i].kind = (pattern->parameter.is_number ? choose_number : choose_dtype)(lx, choice, &parameters[i]);
    }
    return (signature){.argument_count = patterns->count, .arguments = arguments, .parameters = parameters};
}

signature_list signature_parse(arena *arena, const char *source) {
    source_text loaded = source_load(arena, "<signature>", source, strlen(source));
    lexer *lx = lexer_create(arena, &loaded, true);
    const char *kernel_name = lx->token.kind == TOKEN_NAME ? take_name(lx).chars : NULL;
    pattern_list patterns = read_arguments(lx);

    const char *(*size_names)[SERRATE_MAX_RANK] = arena_allocate(arena, (size_t)patterns.count * sizeof *size_names);
    int combination_count = 1;
    for (int i = 0; i < patterns.count; i++) {
        memcpy((void *)size_names[i], (const void *)patterns.items[i].size_names, sizeof *size_names);
        combination_count *= patterns.items[i].choices.count;
        if (combination_count > MAX_COMBINATIONS)
            LEXER_FAIL(lx, patterns.items[i].choices.items[0].place, "too many combinations of dtypes: the limit is %d",
                       MAX_COMBINATIONS);
    }

    signature_list list = {0};
    for (int number = 0; number < combination_count; number++) {
        signature next = combination(lx, &patterns, number);
        next.kernel_name = kernel_name;
        next.size_names = (const char *const(*)[SERRATE_MAX_RANK])size_names;
        LIST_PUSH(arena, list, next);
    }
    return list;
}

/* --- Declaring --- */

static void name_size(ir_graph *graph, arena_map *sizes, const char *name, ir_node *size) {
    void **first = arena_map_slot(&graph->arena, sizes, name, strlen(name));
    if (*first)
        ir_require_equal(graph, *first, size, SERRATE_BAD_ARGUMENT,
                         arena_format(&graph->arena, "the sizes named '%s' in the signature differ: {} and {}", name));
    else
        *first = size;
}

ir_node **signature_declare(ir_graph *graph, const signature *signature) {
    ir_node **nodes = ARENA_NEW(&graph->arena, ir_node *, signature->argument_count);
    arena_map sizes = {0};
    for (int i = 0; i < signature->argument_count; i++) {
        nodes[i] = ir_argument(graph, &signature->parameters[i]);
        for (int dim = 0; dim < nodes[i]->rank; dim++)
            if (signature->size_names[i][dim])
                name_size(graph, &sizes, signature->size_names[i][dim], nodes[i]->axes[dim].length);
    }
    return nodes;
}
