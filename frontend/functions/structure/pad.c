/* pad, in its four modes. */
#include "frontend/functions/formula/operands.h"
#include "frontend/shapes/lookup.h"

typedef enum pad_mode { PAD_CONSTANT, PAD_REFLECT, PAD_REPLICATE, PAD_CIRCULAR } pad_mode;

typedef struct padded_dim {
    int dim; /* as the user counts */
    term before, after, length;
} padded_dim;

static pad_mode mode_of(const call *call) {
    static const char *const names[] = {"constant", "reflect", "replicate", "circular"};
    const char *name = call_has(call, "mode") ? call_text(call, "mode") : names[PAD_CONSTANT];
    for (size_t mode = 0; mode < COUNT_OF(names); mode++)
        if (strcmp(name, names[mode]) == 0)
            return (pad_mode)mode;
    call_fail(call, SERRATE_UNSUPPORTED, "Unrecognised padding mode %s", name);
}

static term limited(const domain *result, term amount) {
    term most = term_int(result, TENSOR_SIZE_LIMIT);
    return term_binary(result, IR_OP_MAX, term_binary(result, IR_OP_MIN, amount, most),
                       term_binary(result, IR_OP_SUB, term_int(result, 0), most));
}

/* What the modes other than a constant need of a row to take their items from. */
static void require_enough_items(const domain *result, pad_mode mode, padded_dim pad) {
    term most = term_binary(result, IR_OP_MAX, pad.before, pad.after);
    term details[] = {pad.before, pad.after, pad.length};
    arena *arena = &result->graph->arena;
    switch (mode) {
    case PAD_CONSTANT: break;
    case PAD_REFLECT:
        term_require_with(result, term_binary(result, IR_OP_LT, most, pad.length), SERRATE_BAD_ARGUMENT,
                          arena_format(arena,
                                       "Argument #4: Padding size should be less than the corresponding input "
                                       "dimension, but got: padding ({}, {}) at dimension %d of size {}",
                                       pad.dim),
                          details, COUNT_OF(details));
        break;
    case PAD_REPLICATE:
        term_require(result, term_binary(result, IR_OP_LT, term_int(result, 0), pad.length),
                     (term_diagnostic){SERRATE_BAD_ARGUMENT,
                                       arena_format(arena, "pad(): dimension %d has no item to replicate", pad.dim)});
        break;
    case PAD_CIRCULAR:
        term_require(result, term_binary(result, IR_OP_LE, most, pad.length),
                     (term_diagnostic){SERRATE_BAD_ARGUMENT, "Padding value causes wrapping around more than once."});
        break;
    }
}

/* A negative amount crops. A ragged row that has too few items for that is left empty, as by a slice. */
static term padded_length(const domain *result, pad_mode mode, padded_dim pad) {
    term zero = term_int(result, 0);
    term growth = term_binary(result, IR_OP_ADD, pad.before, pad.after);
    term length = term_grow(result, IR_OP_ADD, pad.length, growth);
    if (pad.length.dims && mode == PAD_CONSTANT)
        return growth.node->kind == IR_CONST && growth.node->bits >= 0 ? length
                                                                       : term_binary(result, IR_OP_MAX, length, zero);
    term cropped = term_binary(result, IR_OP_ADD, term_binary(result, IR_OP_MIN, pad.before, zero),
                               term_binary(result, IR_OP_MIN, pad.after, zero));
    term kept =
        mode == PAD_REFLECT || mode == PAD_REPLICATE ? length : term_binary(result, IR_OP_ADD, pad.length, cropped);
    term_require_with(result, term_binary(result, IR_OP_LE, zero, kept), SERRATE_BAD_ARGUMENT,
                      arena_format(&result->graph->arena,
                                   "The input size {}, plus negative padding {} and {} resulted in a negative output "
                                   "size, which is invalid. Check dimension %d of your input.",
                                   pad.dim),
                      (term[]){pad.length, pad.before, pad.after}, 3);
    return length;
}

static term absolute(const domain *result, term x) {
    return (term){ir_map(result->graph, IR_OP_ABS, x.node, NULL, NULL), x.dims};
}

/* PyTorch crops first, and wraps around what is left. */
static term wrapped(const domain *result, padded_dim pad, term index) {
    term zero = term_int(result, 0);
    term first = term_binary(result, IR_OP_MAX, term_binary(result, IR_OP_SUB, zero, pad.before), zero);
    term end = term_binary(result, IR_OP_ADD, pad.length, term_binary(result, IR_OP_MIN, pad.after, zero));
    term kept = term_binary(result, IR_OP_SUB, end, first);
    require_enough_items(result, PAD_CIRCULAR, (padded_dim){pad.dim, pad.before, pad.after, kept});
    term back = term_select(result, term_binary(result, IR_OP_LT, index, end), index,
                            term_binary(result, IR_OP_SUB, index, kept));
    return term_select(result, term_binary(result, IR_OP_LT, index, first), term_binary(result, IR_OP_ADD, index, kept),
                       back);
}

static void read_padded(reading *source, int dim, pad_mode mode, padded_dim pad) {
    domain *result = source->domain;
    require_enough_items(result, mode, pad);
    term position = domain_position(result, domain_push(result, padded_length(result, mode, pad)));
    term index = term_binary(result, IR_OP_SUB, position, pad.before);
    term last = term_binary(result, IR_OP_ADD, pad.length, term_int(result, -1));
    switch (mode) {
    case PAD_CONSTANT: reading_restrict(source, lookup_is_within(result, index, pad.length)); break;
    case PAD_REFLECT:
        index = term_binary(result, IR_OP_SUB, last,
                            absolute(result, term_binary(result, IR_OP_SUB, last, absolute(result, index))));
        break;
    case PAD_REPLICATE:
        index = term_binary(result, IR_OP_MIN, term_binary(result, IR_OP_MAX, index, term_int(result, 0)), last);
        break;
    case PAD_CIRCULAR: index = wrapped(result, pad, index); break;
    }
    reading_index(source, dim, index);
}

static serrate_value pad(call *call) {
    ir_node *x = call_tensor(call, "input");
    pad_mode mode = mode_of(call);
    int count;
    const serrate_value *amounts = call_items(call, "pad", &count);
    if (count % 2)
        call_fail(call, SERRATE_BAD_ARGUMENT, "Padding length must be divisible by 2");
    if (count > 2 * call_rank(call, x))
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "Padding length should be less than or equal to two times the input dimension but got padding "
                  "length %d and input of dimension %d",
                  count, call_rank(call, x));
    expr value = call_has(call, "value") ? scalar_named(call, "value") : (expr){call, ir_int(call->graph, 0)};
    domain result = domain_of(call->graph, x, x->rank - (count / 2));
    if (mode != PAD_CONSTANT)
        term_require(
            &result,
            term_binary(&result, IR_OP_EQ, term_of(ir_cast(call->graph, value.node, SERRATE_BOOL)),
                        term_of(ir_const(call->graph, SERRATE_BOOL, false))),
            (term_diagnostic){SERRATE_BAD_ARGUMENT,
                              arena_format(&call->graph->arena, "Padding mode \"%s\" doesn't take in value argument",
                                           call_text(call, "mode"))});
    reading source = reading_start(&result, x, result.shape.rank);
    for (int dim = result.shape.rank; dim < x->rank; dim++) {
        const serrate_value *pair = &amounts[(ptrdiff_t)2 * (x->rank - 1 - dim)];
        padded_dim pad = {dim - call->hidden, limited(&result, call_scalar(call, &pair[0], SERRATE_INT64)),
                          limited(&result, call_scalar(call, &pair[1], SERRATE_INT64)), reading_length(&source, dim)};
        if (ir_is_const(pad.before.node, 0) && ir_is_const(pad.after.node, 0))
            reading_keep(&source, dim);
        else
            read_padded(&source, dim, mode, pad);
    }
    return call_result(call, reading_finish_or(&source, term_of(scalar_converted(value, x->dtype).node)));
}

const function pad_functions[] = {
    {"pad", "input: Tensor, pad: Ints, mode: str = 'constant', value: Number = None", pad},
    {"constant_pad_nd", "input: Tensor, pad: Ints, value: Number = 0", pad},
    {0},
};
