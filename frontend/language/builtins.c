/* Functions that are not the library's: Python's own, the math module's, vmap, finfo and iinfo. */
#include "frontend/language/evaluator.h"

#include "frontend/language/lexer.h"
#include "frontend/symbol.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* --- Numbers, which the library computes with as tensors of no dimensions --- */

static bool are_numbers(object_items arguments) {
    for (int i = 0; i < arguments.count; i++)
        if (arguments.items[i].name || !object_is_number(arguments.items[i].value))
            return false;
    return arguments.count > 0;
}

static serrate_dtype dtype_of(const object *x) {
    return value_dtype(&x->value);
}

static serrate_value cast_symbol(evaluator *ev, const object *x, serrate_dtype dtype) {
    uint32_t levels = object_is(x, SERRATE_KIND_SYMBOL) ? x->value.as.symbol->levels : 0;
    ir_node *node = ir_cast(ev->builder->graph, value_read(ev->builder, &x->value, levels), dtype);
    return symbol_value(symbol_create(ev->builder, node, levels));
}

static const object *as_tensor(evaluator *ev, const object *number, serrate_dtype dtype) {
    serrate_value tensor = cast_symbol(ev, number, dtype);
    return object_from_value(ev, &tensor);
}

static const object *as_number(evaluator *ev, const object *x, serrate_dtype dtype) {
    serrate_value number = cast_symbol(ev, x, dtype);
    const ir_node *node = number.as.symbol->node;
    number.as.symbol->is_number = true;
    if (node->kind == IR_CONST)
        number = value_of_constant(dtype, node->bits);
    return object_from_value(ev, &number);
}

/* Applies the library's function `name` to numbers, each cast to `dtype`. */
static const object *compute(evaluator *ev, const char *name, object_items numbers, serrate_dtype dtype) {
    object_items tensors = {0};
    for (int i = 0; i < numbers.count; i++)
        LIST_PUSH(ev->memory, tensors, (object_item){.value = as_tensor(ev, numbers.items[i].value, dtype)});
    const object *result = operation_apply(ev, name, tensors);
    return as_number(ev, result, dtype_of(result));
}

static bool is_float(const object *number) {
    return dtype_of(number) == SERRATE_FLOAT64;
}

static const object *to_integer(evaluator *ev, const object *number) {
    if (object_is(number, SERRATE_KIND_FLOAT) && !(fabs(number->value.as.real) < 0x1p63))
        EVALUATOR_FAIL(ev, SERRATE_BAD_VALUE, "cannot convert this float to a 64-bit integer");
    return as_number(ev, number, SERRATE_INT64);
}

/* --- Python's. Given tensors, these are the library's functions of the same name. --- */

static const object *parse_float(evaluator *ev, const char *written) {
    evaluator_spend(ev, (int64_t)strlen(written));
    double value;
    const char *end = literal_read_float(ev->memory, written + strspn(written, " \t\n"), &value);
    if (!end || end[strspn(end, " \t\n")])
        EVALUATOR_FAIL(ev, SERRATE_BAD_VALUE, "could not convert the string to a float");
    return object_float(ev, value);
}

static bool is_scalar(const object *x) {
    return object_is_number(x) || (object_is_tensor(x) && symbol_rank(x->value.as.symbol) == 0);
}

static const object *python_cast(evaluator *ev, const builtin_function *self, object_items arguments) {
    serrate_dtype dtype = SERRATE_BOOL;
    builtin_dtype(self, &dtype);
    if (arguments.count == 1 && dtype == SERRATE_FLOAT64 && object_is(arguments.items[0].value, SERRATE_KIND_TEXT))
        return parse_float(ev, arguments.items[0].value->value.as.text);
    if (arguments.count != 1 || !is_scalar(arguments.items[0].value))
        return operation_apply(ev, self->name, arguments);
    const object *number = arguments.items[0].value;
    return dtype == SERRATE_INT64 ? to_integer(ev, number) : as_number(ev, number, dtype);
}

static const object *python_abs(evaluator *ev, const builtin_function *self, object_items arguments) {
    if (!are_numbers(arguments))
        return operation_apply(ev, self->name, arguments);
    return compute(ev, self->name, arguments, is_float(arguments.items[0].value) ? SERRATE_FLOAT64 : SERRATE_INT64);
}

static const object *python_pow(evaluator *ev, const builtin_function *self, object_items arguments) {
    return operation_apply(ev, are_numbers(arguments) ? "**" : self->name, arguments);
}

/* round, and math's floor, ceil and trunc. */
static const object *python_round(evaluator *ev, const builtin_function *self, object_items arguments) {
    if (arguments.count != 1 || !are_numbers(arguments))
        return operation_apply(ev, self->name, arguments);
    const object *number = arguments.items[0].value;
    return to_integer(ev, is_float(number) ? compute(ev, self->name, arguments, SERRATE_FLOAT64) : number);
}

/* Python gives back one of the numbers, so where their types differ the choice is made while compiling. */
static const object *choose_extreme(evaluator *ev, bool is_min, const object *best, const object *next) {
    const object *is_better = operation_operator(ev, is_min ? "<" : ">", next, best);
    if (dtype_of(best) != dtype_of(next))
        return operation_truth(ev, is_better) ? next : best;
    serrate_dtype dtype = dtype_of(best);
    object_item operands[] = {{.value = as_tensor(ev, is_better, SERRATE_BOOL)},
                              {.value = as_tensor(ev, next, dtype)},
                              {.value = as_tensor(ev, best, dtype)}};
    return as_number(ev, operation_apply(ev, "where", (object_items){operands, COUNT_OF(operands)}), dtype);
}

static const object *python_extreme(evaluator *ev, const builtin_function *self, object_items arguments) {
    bool is_sequence = arguments.count == 1 && object_is_sequence(arguments.items[0].value);
    object_items numbers = is_sequence ? arguments.items[0].value->items : arguments;
    if (!are_numbers(numbers))
        return operation_apply(ev, self->name, arguments);
    const object *best = numbers.items[0].value;
    for (int i = 1; i < numbers.count; i++)
        best = choose_extreme(ev, strcmp(self->name, "min") == 0, best, numbers.items[i].value);
    return best;
}

static const object *python_len(evaluator *ev, const builtin_function *self, object_items arguments) {
    if (arguments.count == 1 && object_is_sequence(arguments.items[0].value))
        return object_int(ev, arguments.items[0].value->items.count);
    return operation_apply(ev, self->name, arguments);
}

const builtin_function builtins_of_python[] = {
    {"float", python_cast},  {"int", python_cast},    {"bool", python_cast},   {"abs", python_abs}, {"pow", python_pow},
    {"round", python_round}, {"min", python_extreme}, {"max", python_extreme}, {"len", python_len}, {0},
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
    return compute(ev, strcmp(self->name, "fabs") == 0 ? "abs" : self->name, arguments, SERRATE_FLOAT64);
}

static const object *math_round(evaluator *ev, const builtin_function *self, object_items arguments) {
    require_numbers(ev, self, arguments);
    return python_round(ev, self, arguments);
}

static const object *math_log(evaluator *ev, const builtin_function *self, object_items arguments) {
    if (arguments.count != 2)
        return math_real(ev, self, arguments);
    const object *of_number = math_real(ev, self, (object_items){arguments.items, 1});
    return operation_operator(ev, "/", of_number, math_real(ev, self, (object_items){arguments.items + 1, 1}));
}

const builtin_function builtins_of_math[] = {
    {"sqrt", math_real},     {"exp", math_real},      {"exp2", math_real},  {"expm1", math_real},  {"log", math_log},
    {"log2", math_real},     {"log10", math_real},    {"log1p", math_real}, {"pow", math_real},    {"sin", math_real},
    {"cos", math_real},      {"tan", math_real},      {"asin", math_real},  {"acos", math_real},   {"atan", math_real},
    {"atan2", math_real},    {"sinh", math_real},     {"cosh", math_real},  {"tanh", math_real},   {"asinh", math_real},
    {"acosh", math_real},    {"atanh", math_real},    {"erf", math_real},   {"erfc", math_real},   {"hypot", math_real},
    {"fabs", math_real},     {"copysign", math_real}, {"fmod", math_real},  {"isnan", math_real},  {"isinf", math_real},
    {"isfinite", math_real}, {"floor", math_round},   {"ceil", math_round}, {"trunc", math_round}, {0},
};

/* --- PyTorch's --- */

/* `randomness` and `chunk_size` cannot change an answer here. */
static const object *torch_vmap(evaluator *ev, const builtin_function *self, object_items arguments) {
    static const syntax_parameter parameters[] = {
        {"func", PARAMETER_PLAIN},       {"in_dims", PARAMETER_PLAIN},           {"out_dims", PARAMETER_PLAIN},
        {"randomness", PARAMETER_PLAIN}, {"chunk_size", PARAMETER_KEYWORD_ONLY},
    };
    const object *given[COUNT_OF(parameters)] = {0};
    evaluator_bind(ev, self->name, parameters, COUNT_OF(parameters), arguments, given);
    if (!given[0] || given[0]->kind == OBJECT_VALUE || object_is_sequence(given[0]))
        EVALUATOR_FAIL(ev, SERRATE_BAD_CALL, "vmap() takes a function and gives one: write vmap(f)(x)");
    return object_create(ev, (object){OBJECT_VMAPPED, self->name, .vmapped = {given[0], given[1], given[2]}});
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
    static const struct {
        double eps, max, tiny;
    } formats[DTYPE_COUNT] = {
        [SERRATE_FLOAT16] = {0x1p-10, 0x1.FFCp15, 0x1p-14},
        [SERRATE_BFLOAT16] = {0x1p-7, 0x1.FEp127, 0x1p-126},
        [SERRATE_FLOAT32] = {FLT_EPSILON, FLT_MAX, FLT_MIN},
        [SERRATE_FLOAT64] = {DBL_EPSILON, DBL_MAX, DBL_MIN},
    };
    serrate_dtype dtype = dtype_argument(ev, self, arguments, DTYPE_FLOATING);
    const object *tiny = object_float(ev, formats[dtype].tiny);
    object_item fields[] = {
        {"bits", object_int(ev, dtype_bits(dtype))},
        {"min", object_float(ev, -formats[dtype].max)},
        {"max", object_float(ev, formats[dtype].max)},
        {"eps", object_float(ev, formats[dtype].eps)},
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
