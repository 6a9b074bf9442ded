/* Between ragged tensors and padded dense ones. */
#include "frontend/calls/call.h"
#include "frontend/functions/catalog.h"
#include "frontend/shapes/broadcast.h"

/* The size that the user asked for, which must hold every row of `dim`. */
static term requested_size(const call *call, const domain *ragged, int dim, const serrate_value *request) {
    term size = call_scalar(call, request, SERRATE_INT64);
    term length = domain_length(ragged, dim);
    term_require(
        ragged, term_binary(ragged, IR_OP_LE, term_int(ragged, 0), size),
        (term_diagnostic){SERRATE_BAD_ARGUMENT, "to_padded_tensor(): output_size has the negative size {}", size});
    term_require(
        ragged, term_binary(ragged, IR_OP_LT, size, term_int(ragged, TENSOR_SIZE_LIMIT)),
        (term_diagnostic){SERRATE_BAD_ARGUMENT, "to_padded_tensor(): the size {} overflows the limit of 2^61", size});
    const char *pattern = arena_format(&call->graph->arena,
                                       "Value in output_size is less than NestedTensor padded size. Truncation is not "
                                       "supported. Dimension %d has length {}, and output_size gives it {}",
                                       dim - call->hidden);
    term_require(ragged, term_binary(ragged, IR_OP_LE, length, size),
                 (term_diagnostic){SERRATE_BAD_ARGUMENT, pattern, length, size});
    return size;
}

static term longest_row(const call *call, const domain *ragged, int dim) {
    term length = domain_length(ragged, dim);
    term longest = term_reduce(ragged, IR_OP_MAX, length, ~dims_before(call->hidden));
    return longest.node == length.node ? length : term_binary(ragged, IR_OP_MAX, longest, term_int(ragged, 0));
}

static serrate_value to_padded_tensor(call *call) {
    ir_node *x = call_tensor(call, "input");
    int count;
    const serrate_value *sizes = call_items(call, "output_size", &count);
    if (call_has(call, "output_size") && count != call_rank(call, x))
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "Length of output_size does not match NestedTensor dims. Broadcasting is not supported.");

    domain ragged = domain_of(call->graph, x, x->rank);
    domain result = domain_of(call->graph, x, call->hidden);
    reading source = reading_start(&result, x, call->hidden);
    for (int dim = call->hidden; dim < x->rank; dim++) {
        term size =
            count ? requested_size(call, &ragged, dim, &sizes[dim - call->hidden]) : longest_row(call, &ragged, dim);
        if (broadcast_are_equal(call->graph, size, domain_length(&ragged, dim))) {
            reading_keep(&source, dim);
            continue;
        }
        term position = domain_position(&result, domain_push(&result, size));
        reading_restrict(&source, term_binary(&result, IR_OP_LT, position, reading_length(&source, dim)));
        reading_index(&source, dim, position);
    }
    return call_result(call, reading_finish_or(&source, call_scalar(call, call_argument(call, "padding"), x->dtype)));
}

static serrate_value from_padded(call *call) {
    ir_node *x = call_tensor(call, "input");
    ir_node *lengths = call_tensor(call, "lengths");
    if (dtype_category_of(lengths->dtype) != DTYPE_INTEGRAL)
        call_fail(call, SERRATE_BAD_ARGUMENT, "from_padded(): lengths must be integers, not %s",
                  dtype_torch_name(lengths->dtype));
    if (lengths->rank >= x->rank)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "from_padded(): lengths must have fewer dimensions than the input, but they have %d and %d",
                  call_rank(call, lengths), call_rank(call, x));

    domain result = domain_of(call->graph, x, call->hidden);
    reading source = reading_start(&result, x, call->hidden);
    reading rows = reading_start(&result, ir_cast(call->graph, lengths, SERRATE_INT64), call->hidden);
    int dim = call->hidden;
    for (; dim < lengths->rank; dim++)
        reading_match(&source, &rows, dim, SERRATE_BAD_ARGUMENT,
                      arena_format(&call->graph->arena,
                                   "from_padded(): the input has size {} at dimension %d, but lengths has size {}",
                                   dim - call->hidden));
    term length = reading_term(&rows);
    term room = reading_length(&source, dim);
    term fits = term_binary(&result, IR_OP_LE, term_int(&result, 0), length);
    fits = term_binary(&result, IR_OP_AND, fits, term_binary(&result, IR_OP_LE, length, room));
    term_diagnostic misfit = {SERRATE_OUT_OF_RANGE, "from_padded(): length {} is out of range for a row of size {}",
                              length, room};
    reading_follow(&source, dim, domain_push(&result, term_check(&result, length, fits, misfit)));
    return call_result(call, reading_finish(&source));
}

const function padding_functions[] = {
    {"to_padded_tensor", "input: Tensor, padding: Number, output_size: Ints = None", to_padded_tensor},
    {"from_padded", "input: Tensor, lengths: Tensor | int", from_padded},
    {0},
};
