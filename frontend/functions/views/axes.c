/* Views that add, drop or reorder dimensions: unsqueeze, squeeze, transpose, permute and their kin. */
#include "frontend/functions/catalog.h"
#include "frontend/functions/construct/options.h"
#include "frontend/shapes/broadcast.h"
#include "frontend/shapes/shape.h"

static serrate_value alias(call *call) {
    return call_view(call, call_source(call));
}

static serrate_value detach(call *call) {
    return call_view(call, call_step(call, call_source(call), (step){STEP_SAME, .detaches = true}));
}

/* Moves dimension `from` to `to`. */
static view *moved(const call *call, view *x, int from, int to) {
    int order[SERRATE_MAX_RANK];
    for (int dim = 0, next = 0; dim < x->node->rank; dim++) {
        next += next == from;
        order[dim] = dim == to ? from : next++;
    }
    shape_require_order(call->graph, x->node, order, call_name(call), call->hidden);
    return call_step(call, x, step_permuting(call->graph, x->node, order));
}

static serrate_value contiguous(call *call) {
    view *x = call_source(call);
    options_check_format(call, x->node);
    if (!call_has(call, "memory_format") || !strstr(call_text(call, "memory_format"), "channels_last"))
        return call_view(call, view_contiguous(call->graph, x, call->hidden));
    int channels = call->hidden + 1;
    int last = x->node->rank - 1;
    return call_view(
        call, moved(call, view_contiguous(call->graph, moved(call, x, channels, last), call->hidden), last, channels));
}

/* --- Dimensions of size one --- */

static serrate_value unsqueeze(call *call) {
    view *x = call_source(call);
    int dim = call_wrap_dim(call, call_int(call, "dim"), call_rank(call, x->node) + 1);
    return call_view(call, call_step(call, x, step_inserting_units(call->graph, x->node, dim_bit(dim))));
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
    view *x = call_source(call);
    uint32_t candidates = call_is_empty_tuple(call, "dim") ? 0 : call_dims(call, "dim", x->node);
    uint32_t units = 0;
    for (int dim = 0; dim < x->node->rank; dim++)
        units |= dims_have(candidates, dim) && can_squeeze(call, x->node, dim) ? dim_bit(dim) : 0;
    return call_view(call, call_step(call, x, step_removing_units(call->graph, x->node, units)));
}

/* The variant is the least rank. */
static serrate_value with_least_rank(const call *call, const serrate_value *tensor) {
    view *x = call_view_of(call, tensor);
    uint32_t units = shape_units_for_rank(call_rank(call, x->node), call->function->variant) << call->hidden;
    return call_view(call, call_step(call, x, step_inserting_units(call->graph, x->node, units)));
}

static serrate_value at_least(call *call) {
    int count;
    const serrate_value *tensors = call_items(call, "tensors", &count);
    if (call_argument(call, "tensors")->kind != SERRATE_KIND_TUPLE)
        return with_least_rank(call, tensors);
    serrate_value *items = ARENA_NEW(&call->graph->arena, serrate_value, count);
    for (int i = 0; i < count; i++)
        items[i] = with_least_rank(call, &tensors[i]);
    return (serrate_value){.kind = SERRATE_KIND_TUPLE, .item_count = count, .as.items = items};
}

/* --- Reordering --- */

static serrate_value permuted(const call *call, view *x, const int *order) {
    shape_require_order(call->graph, x->node, order, call_name(call), call->hidden);
    return call_view(call, call_step(call, x, step_permuting(call->graph, x->node, order)));
}

static serrate_value swapped(const call *call, view *x, int a, int b) {
    int order[SERRATE_MAX_RANK];
    shape_swap_order(order, x->node->rank, a, b);
    return permuted(call, x, order);
}

/* Its two dimensions go by several names. */
static serrate_value transpose(call *call) {
    view *x = call_source(call);
    int first = call_dim(call, call->arguments[1].name, x->node);
    return swapped(call, x, first, call_dim(call, call->arguments[2].name, x->node));
}

static serrate_value transpose_matrices(call *call) {
    view *x = call_source(call);
    int rank = call_rank(call, x->node);
    if (rank == 1)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "tensor%s%s%s is only supported on matrices or batches of matrices. Got 1-D tensor.",
                  function_is_identifier(call_name(call)) ? "." : "", call_name(call),
                  function_is_identifier(call_name(call)) ? "()" : "");
    return rank == 0 ? alias(call) : swapped(call, x, x->node->rank - 2, x->node->rank - 1);
}

static serrate_value reverse_dims(call *call) {
    view *x = call_source(call);
    int rank = x->node->rank;
    int order[SERRATE_MAX_RANK];
    for (int dim = 0; dim < rank; dim++)
        order[dim] = dim < call->hidden ? dim : rank - 1 - (dim - call->hidden);
    return permuted(call, x, order);
}

static serrate_value transpose_matrix(call *call) {
    int rank = call_rank(call, call_source(call)->node);
    if (rank > 2)
        call_fail(call, SERRATE_BAD_ARGUMENT, "t() expects a tensor with <= 2 dimensions, but self is %dD", rank);
    return reverse_dims(call);
}

static serrate_value conjugate_matrix(call *call) {
    int rank = call_rank(call, call_source(call)->node);
    if (rank != 2 && rank != 0)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "tensor.H is only supported on matrices (2-D tensors). Got %d-D tensor.%s", rank,
                  rank > 2 ? " For batches of matrices, consider using tensor.mH" : "");
    return reverse_dims(call);
}

static serrate_value permute(call *call) {
    view *x = call_source(call);
    int count;
    const serrate_value *dims = call_items(call, "dims", &count);
    if (count != call_rank(call, x->node))
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "permute(): number of dimensions in the tensor input does not match the length of the desired "
                  "ordering of dimensions i.e. input.dim() = %d is not equal to len(dims) = %d",
                  call_rank(call, x->node), count);
    int order[SERRATE_MAX_RANK];
    uint32_t seen = 0;
    for (int dim = 0; dim < x->node->rank; dim++) {
        order[dim] =
            dim < call->hidden ? dim : call_wrap_dim(call, call_int_of(call, &dims[dim - call->hidden]), count);
        if (dims_have(seen, order[dim]))
            call_fail(call, SERRATE_BAD_ARGUMENT, "permute(): duplicate dims are not allowed.");
        seen |= dim_bit(order[dim]);
    }
    return permuted(call, x, order);
}

static int new_dim(const call *call, const serrate_value *item, int rank, uint32_t *seen, const char *which) {
    int dim = call_wrap_dim(call, call_int_of(call, item), rank);
    if (dims_have(*seen, dim))
        call_fail(call, SERRATE_BAD_ARGUMENT, "movedim: repeated dim in `%s`", which);
    *seen |= dim_bit(dim);
    return dim;
}

static serrate_value movedim(call *call) {
    view *x = call_source(call);
    int count;
    int destination_count;
    const serrate_value *sources = call_items(call, "source", &count);
    const serrate_value *destinations = call_items(call, "destination", &destination_count);
    if (count != destination_count)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "movedim: Invalid source or destination dims: source (%d dims) should contain the same number of "
                  "dims as destination (%d dims)",
                  count, destination_count);
    int order[SERRATE_MAX_RANK + 1];
    uint32_t moved = 0;
    uint32_t filled = 0;
    for (int i = 0; i < count; i++) {
        int from = new_dim(call, &sources[i], call_rank(call, x->node), &moved, "source");
        order[new_dim(call, &destinations[i], call_rank(call, x->node), &filled, "destination")] = from;
    }
    for (int dim = 0, next = 0; dim < x->node->rank; dim++) {
        while (dims_have(moved, next))
            next++;
        if (!dims_have(filled, dim))
            order[dim] = next++;
    }
    return permuted(call, x, order);
}

const function axes_functions[] = {
    {"unsqueeze", "input: Tensor, dim: int", unsqueeze},
    {"unsqueeze_copy", "input: Tensor, dim: int", unsqueeze, CALL_COPIES},
    {"squeeze", "input: Tensor, dim: Ints = None", squeeze},
    {"squeeze_copy", "input: Tensor, dim: Ints = None", squeeze, CALL_COPIES},
    {"atleast_1d", "tensors: Tensor | Tensors", at_least, 1},
    {"atleast_2d", "tensors: Tensor | Tensors", at_least, 2},
    {"atleast_3d", "tensors: Tensor | Tensors", at_least, 3},
    {"transpose", "input: Tensor, dim0: int, dim1: int", transpose},
    {"transpose_copy", "input: Tensor, dim0: int, dim1: int", transpose, CALL_COPIES},
    {"swapdims", "input: Tensor, dim0: int, dim1: int", transpose},
    {"swapaxes", "input: Tensor, axis0: int, axis1: int", transpose},
    {"t", "input: Tensor", transpose_matrix},
    {"t_copy", "input: Tensor", transpose_matrix, CALL_COPIES},
    {"adjoint", "input: Tensor", transpose_matrices},
    {"permute", "input: Tensor, dims: Ints", permute},
    {"permute_copy", "input: Tensor, dims: Ints", permute, CALL_COPIES},
    {"movedim", "input: Tensor, source: Ints, destination: Ints", movedim},
    {"moveaxis", "input: Tensor, source: Ints, destination: Ints", movedim},
    {"alias_copy", "input: Tensor", alias, CALL_COPIES},
    {"Tensor.contiguous", "input: Tensor, *, " MEMORY_FORMAT, contiguous},
    {"Tensor.detach", "input: Tensor", detach},
    {".T", "input: Tensor", reverse_dims},
    {".H", "input: Tensor", conjugate_matrix},
    {".mT", "input: Tensor", transpose_matrices},
    {".mH", "input: Tensor", transpose_matrices},
    {0},
};
