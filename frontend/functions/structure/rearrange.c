/* Functions that only move or copy elements: unsqueeze, squeeze, transpose, flatten, flip, clone. */
#include "frontend/calls/call.h"
#include "frontend/shapes/broadcast.h"
#include "frontend/shapes/shape.h"

static serrate_value unsqueeze(call *call) {
    ir_node *x = call_tensor(call, "input");
    int dim = call_wrap_dim(call, call_int(call, "dim"), call_rank(call, x) + 1);
    return call_view(call, shape_insert_units(call->graph, x, dim_bit(dim)));
}

/* The answer decides the result's rank, so it must hold in every call. */
static bool can_squeeze(const call *call, const ir_node *x, int dim) {
    verdict is_unit = broadcast_is_unit(call->graph, x->axes[dim]);
    if (is_unit == VERDICT_DEPENDS_ON_DATA)
        call_fail(call, SERRATE_UNSUPPORTED,
                  "squeeze(): the size of dimension %d depends on the data, and so would the result's rank; name the "
                  "dimensions to squeeze, or index with 0",
                  dim - call->hidden);
    return is_unit == VERDICT_YES;
}

static serrate_value squeeze(call *call) {
    ir_node *x = call_tensor(call, "input");
    uint32_t candidates = call_is_empty_tuple(call, "dim") ? 0 : call_dims(call, "dim", x);
    uint32_t units = 0;
    for (int dim = 0; dim < x->rank; dim++)
        units |= dims_have(candidates, dim) && can_squeeze(call, x, dim) ? dim_bit(dim) : 0;
    return call_view(call, shape_remove_units(call->graph, x, units));
}

static serrate_value permuted(const call *call, ir_node *x, const int *order) {
    return call_view(call, shape_permute(call->graph, x, order, call_name(call), call->hidden));
}

static serrate_value swapped(const call *call, ir_node *x, int a, int b) {
    int order[SERRATE_MAX_RANK];
    for (int dim = 0; dim < x->rank; dim++)
        order[dim] = dim == a || dim == b ? a + b - dim : dim;
    return permuted(call, x, order);
}

static serrate_value transpose(call *call) {
    ir_node *x = call_tensor(call, "input");
    int first = call_dim(call, "dim0", x);
    return swapped(call, x, first, call_dim(call, "dim1", x));
}

static serrate_value transpose_matrices(call *call) {
    ir_node *x = call_tensor(call, "input");
    if (call_rank(call, x) < 2)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "tensor.mT is only supported on matrices or batches of matrices. Got %d-D tensor.",
                  call_rank(call, x));
    return swapped(call, x, x->rank - 2, x->rank - 1);
}

static serrate_value reverse_dims(call *call) {
    ir_node *x = call_tensor(call, "input");
    int order[SERRATE_MAX_RANK];
    for (int dim = 0; dim < x->rank; dim++)
        order[dim] = dim < call->hidden ? dim : x->rank - 1 - (dim - call->hidden);
    return permuted(call, x, order);
}

static serrate_value permute(call *call) {
    ir_node *x = call_tensor(call, "input");
    int count;
    const serrate_value *dims = call_items(call, "dims", &count);
    if (count != call_rank(call, x))
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "permute(): number of dimensions in the tensor input does not match the length of the desired "
                  "ordering of dimensions i.e. input.dim() = %d is not equal to len(dims) = %d",
                  call_rank(call, x), count);
    int order[SERRATE_MAX_RANK];
    uint32_t seen = 0;
    for (int dim = 0; dim < x->rank; dim++) {
        order[dim] =
            dim < call->hidden ? dim : call_wrap_dim(call, call_int_of(call, &dims[dim - call->hidden]), count);
        if (dims_have(seen, order[dim]))
            call_fail(call, SERRATE_BAD_ARGUMENT, "permute(): duplicate dims are not allowed.");
        seen |= dim_bit(order[dim]);
    }
    return permuted(call, x, order);
}

/* Whether PyTorch gives a view depends on the strides, so it is taken for one. */
static serrate_value flatten(call *call) {
    ir_node *x = call_tensor(call, "input");
    int first = call_dim(call, "start_dim", x);
    int last = call_dim(call, "end_dim", x);
    if (first > last)
        call_fail(call, SERRATE_BAD_ARGUMENT, "flatten() has invalid args: start_dim cannot come after end_dim");
    if (first < 0)
        return call_view(call, shape_flatten_from(call->graph, x, call->hidden));
    return first == last ? call_self(call) : call_view(call, shape_flatten(call->graph, x, first, last));
}

static serrate_value flip(call *call) {
    ir_node *x = call_tensor(call, "input");
    return call_result(call,
                       shape_flip(call->graph, x, call_is_empty_tuple(call, "dims") ? 0 : call_dims(call, "dims", x)));
}

static serrate_value clone(call *call) {
    return call_result(call, call_tensor(call, "input"));
}

static serrate_value alias(call *call) {
    return call_view(call, call_tensor(call, "input"));
}

/* Its in-place forms are the ones that PyTorch has: copy_(), fill_() and zero_(). */
static serrate_value overwrite(call *call) {
    ir_node *x = call_tensor(call, "input");
    ir_node *value =
        call->argument_count > 1 ? call_operand_of(call, &call->arguments[1]).node : ir_int(call->graph, 0);
    return call_result(call, call_broadcast_to(call, ir_cast(call->graph, value, x->dtype), x));
}

const function rearrange_functions[] = {
    {"unsqueeze", "input: Tensor, dim: int", unsqueeze},
    {"squeeze", "input: Tensor, dim: Ints = None", squeeze},
    {"transpose", "input: Tensor, dim0: int, dim1: int", transpose},
    {"permute", "input: Tensor, dims: Ints", permute},
    {"flatten", "input: Tensor, start_dim: int = 0, end_dim: int = -1", flatten},
    {"flip", "input: Tensor, dims: Ints", flip},
    {"clone", "input: Tensor", clone},
    {"Tensor.contiguous", "input: Tensor", alias},
    {"Tensor.detach", "input: Tensor", alias},
    {"Tensor.copy", "input: Tensor, other", overwrite},
    {"Tensor.fill", "input: Tensor, value: Number", overwrite},
    {"Tensor.zero", "input: Tensor", overwrite},
    {".T", "input: Tensor", reverse_dims},
    {".mT", "input: Tensor", transpose_matrices},
    {0},
};
