/* What a tensor says about itself: its sizes, lengths and positions, and its attributes. */
#include "frontend/calls/call.h"
#include "frontend/functions/formula/expr.h"
#include "frontend/shapes/shape.h"
#include "frontend/symbols/value.h"

/* Under vmap, the row that a function sees has a size even if the rows' sizes differ. */
static bool is_ragged(const call *call, const ir_node *x, int dim) {
    return x->axes[dim].parents & call_visible_dims(call, x);
}

static serrate_value number_of(const call *call, const ir_node *x, term value) {
    domain whole = domain_of(call->graph, x, x->rank);
    return call_number(call,
                       ir_find(value.dims ? term_expand(&whole, value, dims_before(call->hidden)).node : value.node));
}

static serrate_value size_at(const call *call, const ir_node *x, int dim) {
    return number_of(call, x, (term){x->axes[dim].length, x->axes[dim].parents});
}

static int existing_dim(const call *call, const ir_node *x) {
    int dim = call_dim(call, "dim", x);
    if (dim < 0)
        call_fail(call, SERRATE_OUT_OF_RANGE, "Dimension specified as %d but tensor has no dimensions",
                  (int)call_int(call, "dim"));
    return dim;
}

static serrate_value shape(call *call) {
    ir_node *x = call_tensor(call, "input");
    int rank = call_rank(call, x);
    serrate_value *sizes = ARENA_NEW(&call->graph->arena, serrate_value, rank);
    for (int dim = call->hidden; dim < x->rank; dim++)
        if (!is_ragged(call, x, dim))
            sizes[dim - call->hidden] = size_at(call, x, dim);
    return (serrate_value){.kind = SERRATE_KIND_TUPLE, .item_count = rank, .as.items = sizes};
}

static serrate_value size(call *call) {
    if (!call_has(call, "dim"))
        return shape(call);
    ir_node *x = call_tensor(call, "input");
    int dim = existing_dim(call, x);
    if (is_ragged(call, x, dim))
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "Given dimension %d is irregular and does not have a size; lengths() gives those of its rows",
                  dim - call->hidden);
    return size_at(call, x, dim);
}

static serrate_value len(call *call) {
    ir_node *x = call_tensor(call, "input");
    if (call_rank(call, x) == 0)
        call_fail(call, SERRATE_BAD_CALL, "len() of a 0-d tensor");
    return size_at(call, x, call->hidden);
}

static serrate_value numel(call *call) {
    ir_node *x = call_tensor(call, "input");
    domain whole = domain_of(call->graph, x, x->rank);
    return number_of(call, x, domain_count(&whole, call_visible_dims(call, x)));
}

static serrate_value ndim(call *call) {
    return value_of_constant(SERRATE_INT64, symbol_rank(call->arguments[0].as.symbol));
}

static serrate_value dtype(call *call) {
    return (serrate_value){.kind = SERRATE_KIND_DTYPE, .as.dtype = value_dtype(&call->arguments[0])};
}

static serrate_value item(call *call) {
    static const serrate_dtype of_numbers[] = {
        [DTYPE_BOOLEAN] = SERRATE_BOOL, [DTYPE_INTEGRAL] = SERRATE_INT64, [DTYPE_FLOATING] = SERRATE_FLOAT64};
    ir_node *x = call_tensor(call, "input");
    domain whole = domain_of(call->graph, x, x->rank);
    term count = domain_count(&whole, call_visible_dims(call, x));
    term_require(
        &whole, term_binary(&whole, IR_OP_EQ, count, term_int(&whole, 1)),
        (term_diagnostic){SERRATE_BAD_ARGUMENT, "a Tensor with {} elements cannot be converted to Scalar", count});
    if (x->rank > call->hidden) {
        domain result = domain_of(call->graph, x, call->hidden);
        reading source = reading_start(&result, shape_flatten_from(call->graph, x, call->hidden), call->hidden);
        reading_index(&source, call->hidden, term_int(&result, 0));
        x = reading_finish(&source);
    }
    expr number = cast((expr){call, x}, of_numbers[dtype_category_of(x->dtype)]);
    if (x->dtype == SERRATE_UINT64)
        number = expr_checked(number, inverted(is_negative(number)), SERRATE_BAD_ARGUMENT,
                              "item(): a number inside a kernel is an int64, and this uint64 does not fit one");
    return call_number(call, number.node);
}

/* These answer for PyTorch's layout, which the kernel's own need not be. */
static ir_node *about_strides(const call *call, ir_node *answer) {
    if (!ir_find(answer)->has_example)
        call_fail(call, SERRATE_UNSUPPORTED,
                  "%s() depends on strides or sizes that are not known when the kernel is compiled", call_name(call));
    return ir_find(answer);
}

static serrate_value is_contiguous(call *call) {
    const strides *strides = view_strides(call->graph, call_source(call));
    return call_number(call, about_strides(call, strides_are_contiguous(call->graph, strides, call->hidden)));
}

static serrate_value stride(call *call) {
    view *x = call_source(call);
    for (int dim = call->hidden; dim < x->node->rank; dim++)
        if (x->node->axes[dim].parents)
            call_fail(call, SERRATE_BAD_ARGUMENT, "stride(): a tensor with a ragged dimension has no strides");
    ir_node *const *strides = view_strides(call->graph, x)->at;
    if (call_has(call, "dim"))
        return call_number(call, about_strides(call, strides[existing_dim(call, x->node)]));
    int rank = call_rank(call, x->node);
    serrate_value *items = ARENA_NEW(&call->graph->arena, serrate_value, rank);
    for (int i = 0; i < rank; i++)
        items[i] = call_number(call, about_strides(call, strides[call->hidden + i]));
    return (serrate_value){.kind = SERRATE_KIND_TUPLE, .item_count = rank, .as.items = items};
}

static serrate_value lengths(call *call) {
    ir_node *x = call_tensor(call, "input");
    ir_shape whole = ir_shape_of(x);
    int dim = existing_dim(call, x);
    return call_result(call, ir_length(call->graph, &whole, dim, dim));
}

static serrate_value positions(call *call) {
    ir_node *x = call_tensor(call, "input");
    int dim = existing_dim(call, x);
    domain result = domain_of(call->graph, x, dim + 1);
    return call_result(call, term_fill(&result, domain_position(&result, dim)));
}

const function sizes_functions[] = {
    {"lengths", "input: Tensor, dim: int", lengths},
    {"positions", "input: Tensor, dim: int", positions},
    {"numel", "input: Tensor", numel},
    {"Tensor.size", "input: Tensor, dim: int = None", size},
    {"Tensor.stride", "input: Tensor, dim: int = None", stride},
    {"Tensor.is_contiguous", "input: Tensor", is_contiguous},
    {"Tensor.dim", "input: Tensor", ndim},
    {"Tensor.item", "input: Tensor", item},
    {"Tensor.len", "input: Tensor", len},
    {".shape", "input: Tensor", shape},
    {".ndim", "input: Tensor", ndim},
    {".dtype", "input: Tensor", dtype},
    {0},
};
