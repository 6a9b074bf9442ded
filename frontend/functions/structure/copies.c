/* Copies that PyTorch lays out as it does the original: clone and flip; and overwriting a tensor whole. */
#include "frontend/functions/catalog.h"
#include "frontend/functions/construct/options.h"
#include "frontend/shapes/shape.h"

static serrate_value clone(call *call) {
    ir_node *x = call_tensor(call, "input");
    options_check_format(call, x);
    return call_result(call, x);
}

static serrate_value flip(call *call) {
    ir_node *x = call_tensor(call, "input");
    return call_result(call,
                       shape_flip(call->graph, x, call_is_empty_tuple(call, "dims") ? 0 : call_dims(call, "dims", x)));
}

/* The variant is the dimension. */
static serrate_value flip_one(call *call) {
    ir_node *x = call_tensor(call, "input");
    int dim = call->function->variant;
    if (call_rank(call, x) <= dim)
        call_fail(call, SERRATE_BAD_ARGUMENT, "Input must be >= %d-d.", dim + 1);
    return call_result(call, shape_flip(call->graph, x, dim_bit(call->hidden + dim)));
}

static serrate_value rot90(call *call) {
    ir_node *x = call_tensor(call, "input");
    int count;
    const serrate_value *items = call_items(call, "dims", &count);
    if (call_has(call, "dims") && count != 2)
        call_fail(call, SERRATE_BAD_ARGUMENT, "expected total rotation dims == 2, but got dims = %d", count);
    if (call_rank(call, x) < 2)
        call_fail(call, SERRATE_BAD_ARGUMENT, "expected total dims >= 2, but got total dims = %d", call_rank(call, x));
    int dims[2];
    for (int i = 0; i < 2; i++)
        dims[i] = call_wrap_dim(call, count ? call_int_of(call, &items[i]) : i, call_rank(call, x));
    if (dims[0] == dims[1])
        call_fail(call, SERRATE_BAD_ARGUMENT, "expected rotation dims to be different, but got dim0 = %d and dim1 = %d",
                  dims[0] - call->hidden, dims[1] - call->hidden);
    int64_t turns = call_int(call, "k") & 3;
    x = shape_flip(call->graph, x,
                   (turns >= 2 ? dim_bit(dims[0]) : 0) | (turns == 1 || turns == 2 ? dim_bit(dims[1]) : 0));
    int order[SERRATE_MAX_RANK];
    shape_swap_order(order, x->rank, dims[0], turns % 2 ? dims[1] : dims[0]);
    return call_result(call, shape_permute(call->graph, x, order, call_name(call), call->hidden));
}

/* Its in-place forms are the ones that PyTorch has: copy_(), fill_() and zero_(). */
static serrate_value overwrite(call *call) {
    ir_node *x = call_tensor(call, "input");
    ir_node *value =
        call->argument_count > 1 ? call_operand_of(call, &call->arguments[1]).node : ir_int(call->graph, 0);
    return call_result(call, call_broadcast_to(call, ir_cast(call->graph, value, x->dtype), x));
}

const function copies_functions[] = {
    {"clone", "input: Tensor, *, " MEMORY_FORMAT, clone},
    {"flip", "input: Tensor, dims: Ints", flip},
    {"flipud", "input: Tensor", flip_one, 0},
    {"fliplr", "input: Tensor", flip_one, 1},
    {"rot90", "input: Tensor, k: int = 1, dims: Ints = None", rot90},
    {"Tensor.copy", "input: Tensor, other", overwrite},
    {"Tensor.fill", "input: Tensor, value: Number", overwrite},
    {"Tensor.zero", "input: Tensor", overwrite},
    {0},
};
