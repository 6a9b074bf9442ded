/* Functions that are not the catalog's: Python's own, the math module's, and a few of PyTorch's. */
#include "frontend/language/evaluator.h"

#include "frontend/symbols/value.h"
#include "frontend/text/lexer.h"

#include <string.h>

/* --- Python's. The library's functions of these names do the arithmetic, on numbers too. --- */

static bool are_numbers(object_items arguments) {
    for (int i = 0; i < arguments.count; i++)
        if (arguments.items[i].name || !object_is_number(arguments.items[i].value))
            return false;
    return arguments.count > 0;
}

static bool takes_collection(object_items arguments) {
    return arguments.count > 0 && !arguments.items[0].name && object_is_collection(arguments.items[0].value);
}

static const object *parse_float(evaluator *ev, const char *written) {
    evaluator_spend(ev, (int64_t)strlen(written));
    double value;
    const char *end = literal_read_float(ev->memory, written + strspn(written, " \t\n"), &value);
    if (!end || end[strspn(end, " \t\n")])
        EVALUATOR_FAIL(ev, SERRATE_BAD_VALUE, "could not convert the string to a float");
    return object_float(ev, value);
}

static const object *python_cast(evaluator *ev, const builtin_function *self, object_items arguments) {
    const object *only = arguments.count == 1 ? arguments.items[0].value : object_none();
    if (object_is(only, SERRATE_KIND_TEXT) && strcmp(self->name, "float") == 0)
        return parse_float(ev, only->value.as.text);
    if (object_is_tensor(only) && symbol_rank(only->value.as.symbol) == 0)
        return operation_operator(ev, self->name, operation_operator(ev, "Tensor.item", only, NULL), NULL);
    return operation_apply(ev, self->name, arguments);
}

/* Python gives back one of the numbers, so where their types differ the choice is made while compiling. */
static const object *choose_extreme(evaluator *ev, const char *name, const object *best, const object *next) {
    if (value_dtype(&best->value) == value_dtype(&next->value))
        return operation_operator(ev, name, best, next);
    return operation_truth(ev, operation_operator(ev, strcmp(name, "min") == 0 ? "<" : ">", next, best)) ? next : best;
}

static const object *python_extreme(evaluator *ev, const builtin_function *self, object_items arguments) {
    bool is_collection = arguments.count == 1 && takes_collection(arguments);
    object_items numbers = is_collection ? iterator_items(ev, arguments.items[0].value) : arguments;
    if (is_collection && !are_numbers(numbers))
        EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "%s() of a list needs one or more numbers; for tensors, use %simum()",
                       self->name, self->name);
    if (!are_numbers(numbers))
        return operation_apply(ev, self->name, arguments);
    const object *best = numbers.items[0].value;
    for (int i = 1; i < numbers.count; i++)
        best = choose_extreme(ev, self->name, best, numbers.items[i].value);
    return best;
}

static const object *python_len(evaluator *ev, const builtin_function *self, object_items arguments) {
    (void)self;
    if (arguments.count == 1 && object_is_sequence(arguments.items[0].value))
        return object_int(ev, arguments.items[0].value->items.count);
    if (arguments.count == 1 && arguments.items[0].value->kind == OBJECT_RANGE)
        return object_int(ev, arguments.items[0].value->range.count);
    return operation_apply(ev, "Tensor.len", arguments);
}

/* Python's sum(), and math.prod(). */
static const object *total_of(evaluator *ev, const builtin_function *self, object_items arguments) {
    static const syntax_parameter parameters[] = {{"iterable"}, {"start", PARAMETER_PLAIN}};
    const object *given[COUNT_OF(parameters)];
    evaluator_bind_required(ev, self->name, parameters, COUNT_OF(parameters), 1, arguments, given);
    bool is_sum = strcmp(self->name, "sum") == 0;
    const object *total = given[1] ? given[1] : object_int(ev, !is_sum);
    iterator *items = iterator_of(ev, given[0]);
    for (const object *item; (item = iterator_next(ev, items));)
        total = operation_operator(ev, is_sum ? "+" : "*", total, item);
    return total;
}

static const object *python_sum(evaluator *ev, const builtin_function *self, object_items arguments) {
    return takes_collection(arguments) ? total_of(ev, self, arguments) : operation_apply(ev, self->name, arguments);
}

static const object *python_any_or_all(evaluator *ev, const builtin_function *self, object_items arguments) {
    if (arguments.count != 1 || !takes_collection(arguments))
        return operation_apply(ev, self->name, arguments);
    bool sought = strcmp(self->name, "any") == 0;
    iterator *items = iterator_of(ev, arguments.items[0].value);
    for (const object *item; (item = iterator_next(ev, items));)
        if (operation_truth(ev, item) == sought)
            return object_bool(ev, sought);
    return object_bool(ev, !sought);
}

const builtin_function builtins_of_python[] = {
    {"float", python_cast},     {"int", python_cast},
    {"bool", python_cast},      {"min", python_extreme},
    {"max", python_extreme},    {"len", python_len},
    {"sum", python_sum},        {"any", python_any_or_all},
    {"all", python_any_or_all}, {0},
};

bool builtin_dtype(const builtin_function *builtin, serrate_dtype *dtype) {
    if (builtin->call != python_cast)
        return false;
    if (strcmp(builtin->name, "bool") == 0)
        *dtype = SERRATE_BOOL;
    else
        *dtype = strcmp(builtin->name, "int") == 0 ? SERRATE_INT64 : SERRATE_FLOAT64;
    return true;
}

/* --- The math module's --- */

static void require_numbers(evaluator *ev, const builtin_function *self, object_items arguments) {
    if (!are_numbers(arguments))
        EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "math.%s() takes numbers; for a tensor, use torch's function", self->name);
}

static const object *math_real(evaluator *ev, const builtin_function *self, object_items arguments) {
    require_numbers(ev, self, arguments);
    object_items floats = {0};
    for (int i = 0; i < arguments.count; i++)
        LIST_PUSH(ev->memory, floats,
                  (object_item){.value = operation_operator(ev, "float", arguments.items[i].value, NULL)});
    return operation_apply(ev, strcmp(self->name, "fabs") == 0 ? "abs" : self->name, floats);
}

static const object *math_round(evaluator *ev, const builtin_function *self, object_items arguments) {
    require_numbers(ev, self, arguments);
    return operation_apply(ev, self->name, arguments);
}

static const object *math_log(evaluator *ev, const builtin_function *self, object_items arguments) {
    if (arguments.count != 2)
        return math_real(ev, self, arguments);
    const object *of_number = math_real(ev, self, (object_items){arguments.items, 1});
    return operation_operator(ev, "/", of_number, math_real(ev, self, (object_items){arguments.items + 1, 1}));
}

const builtin_function builtins_of_math[] = {
    {"sqrt", math_real},  {"exp", math_real},    {"exp2", math_real},     {"expm1", math_real},
    {"log", math_log},    {"log2", math_real},   {"log10", math_real},    {"log1p", math_real},
    {"pow", math_real},   {"sin", math_real},    {"cos", math_real},      {"tan", math_real},
    {"asin", math_real},  {"acos", math_real},   {"atan", math_real},     {"atan2", math_real},
    {"sinh", math_real},  {"cosh", math_real},   {"tanh", math_real},     {"asinh", math_real},
    {"acosh", math_real}, {"atanh", math_real},  {"erf", math_real},      {"erfc", math_real},
    {"hypot", math_real}, {"fabs", math_real},   {"copysign", math_real}, {"fmod", math_real},
    {"isnan", math_real}, {"isinf", math_real},  {"isfinite", math_real}, {"floor", math_round},
    {"ceil", math_round}, {"trunc", math_round}, {"prod", total_of},      {0},
};

/* --- PyTorch's --- */

/* `chunk_size` cannot change an answer here. */
static const object *torch_vmap(evaluator *ev, const builtin_function *self, object_items arguments) {
    static const syntax_parameter parameters[] = {
        {"func", PARAMETER_PLAIN},       {"in_dims", PARAMETER_PLAIN},           {"out_dims", PARAMETER_PLAIN},
        {"randomness", PARAMETER_PLAIN}, {"chunk_size", PARAMETER_KEYWORD_ONLY},
    };
    const object *given[COUNT_OF(parameters)] = {0};
    evaluator_bind(ev, self->name, parameters, COUNT_OF(parameters), arguments, given);
    if (!given[0] || given[0]->kind == OBJECT_VALUE || object_is_collection(given[0]))
        EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "vmap() takes a function and gives one: write vmap(f)(x)");
    bool is_same = given[3] && object_is(given[3], SERRATE_KIND_TEXT) && strcmp(given[3]->value.as.text, "same") == 0;
    return object_create(ev, (object){OBJECT_VMAPPED, self->name, .vmapped = {given[0], given[1], given[2], is_same}});
}

static serrate_dtype dtype_argument(evaluator *ev, const builtin_function *self, object_items arguments,
                                    dtype_category category) {
    serrate_value given = arguments.count == 1 ? object_to_value(ev, arguments.items[0].value) : (serrate_value){0};
    if (given.kind != SERRATE_KIND_DTYPE || dtype_category_of(given.as.dtype) != category ||
        given.as.dtype == SERRATE_UINT64)
        EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "%s() takes one %s", self->name,
                       category == DTYPE_FLOATING ? "floating point dtype" : "integer dtype other than uint64");
    return given.as.dtype;
}

static const object *named_tuple(evaluator *ev, const object_item *fields, size_t size_bytes) {
    object_items items = {arena_copy(ev->memory, fields, size_bytes), (int)(size_bytes / sizeof *fields)};
    return object_create(ev, (object){OBJECT_TUPLE, .items = items});
}

static const object *torch_finfo(evaluator *ev, const builtin_function *self, object_items arguments) {
    serrate_dtype dtype = dtype_argument(ev, self, arguments, DTYPE_FLOATING);
    float_limits limits = dtype_float_limits(dtype);
    const object *tiny = object_float(ev, limits.smallest_normal);
    object_item fields[] = {
        {"bits", object_int(ev, dtype_bits(dtype))},
        {"min", object_float(ev, -limits.largest)},
        {"max", object_float(ev, limits.largest)},
        {"eps", object_float(ev, limits.epsilon)},
        {"tiny", tiny},
        {"smallest_normal", tiny},
    };
    return named_tuple(ev, fields, sizeof fields);
}

static const object *torch_iinfo(evaluator *ev, const builtin_function *self, object_items arguments) {
    serrate_dtype dtype = dtype_argument(ev, self, arguments, DTYPE_INTEGRAL);
    int64_t max = INT64_MAX >> (64 - dtype_bits(dtype) - dtype_is_unsigned(dtype));
    object_item fields[] = {
        {"bits", object_int(ev, dtype_bits(dtype))},
        {"min", object_int(ev, dtype_is_unsigned(dtype) ? 0 : -max - 1)},
        {"max", object_int(ev, max)},
    };
    return named_tuple(ev, fields, sizeof fields);
}

const builtin_function builtins_of_torch[] = {
    {"vmap", torch_vmap}, {"finfo", torch_finfo}, {"iinfo", torch_iinfo}, {0}};
