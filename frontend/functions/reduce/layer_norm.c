/* layer_norm and rms_norm, which standardise a tensor's last dimensions. */
#include "frontend/functions/formula/fold.h"

#include <float.h>

/* A diagnostic being written. Its sizes are filled in when it is made, which may be at run time. */
typedef struct notice {
    const call *call;
    text pattern;
    ir_diagnostic diagnostic;
} notice;

static notice notice_start(const call *call) {
    return (notice){call, {.arena = &call->graph->arena}, {SERRATE_BAD_ARGUMENT}};
}

static void say_size(notice *notice, bool is_first, ir_node *size) {
    ir_diagnostic *diagnostic = &notice->diagnostic;
    bool is_detail = size->rank == 0 && diagnostic->detail_count < MESSAGE_MAX_DETAILS;
    text_append(&notice->pattern, "%s%s", is_first ? "" : ", ", is_detail ? "{}" : "*");
    if (is_detail)
        diagnostic->details[diagnostic->detail_count++] = size;
}

static expr size_at(const call *call, const serrate_value *sizes, int index) {
    return cast((expr){call, call_operand_of(call, &sizes[index]).node}, SERRATE_INT64);
}

static void say_normalized_shape(notice *notice, const char *before) {
    int count;
    const serrate_value *sizes = call_items(notice->call, "normalized_shape", &count);
    text_append(&notice->pattern, "%s", before);
    for (int i = 0; i < count; i++)
        say_size(notice, i == 0, size_at(notice->call, sizes, i).node);
    text_append(&notice->pattern, "]");
}

static void say_shape(notice *notice, const char *before, const ir_node *x) {
    text_append(&notice->pattern, "%s", before);
    for (int dim = notice->call->hidden; dim < x->rank; dim++)
        say_size(notice, dim == notice->call->hidden, x->axes[dim].length);
    text_append(&notice->pattern, "]");
}

/* Requires the shape of `x` to end with normalized_shape; if `is_whole`, to be just that. */
static void require_normalized_shape(notice *notice, const ir_node *x, bool is_whole) {
    const call *call = notice->call;
    int count;
    const serrate_value *sizes = call_items(call, "normalized_shape", &count);
    notice->diagnostic.pattern = notice->pattern.chars;
    if (is_whole ? call_rank(call, x) != count : call_rank(call, x) < count) {
        ir_require(call->graph, ir_const(call->graph, SERRATE_BOOL, false), &notice->diagnostic);
        /* That comes back only if the sizes are not known yet. */
        call_fail(call, SERRATE_BAD_ARGUMENT, "%s(): normalized_shape has %d dimensions, but a tensor has %d",
                  call_name(call), count, call_rank(call, x));
    }
    ir_shape shape = ir_shape_of(x);
    for (int i = 0, dim = x->rank - count; i < count; i++, dim++) {
        expr length = {call, ir_length(call->graph, &shape, dim, shape.axes[dim].parents ? dim : 0)};
        ir_require(call->graph, equal(length, size_at(call, sizes, i)).node, &notice->diagnostic);
    }
}

static void check_parameter_shape(const call *call, const char *name) {
    if (!call_has(call, name))
        return;
    notice notice = notice_start(call);
    text_append(&notice.pattern, "Expected %s to be of same shape as normalized_shape, but got %s", name, name);
    say_shape(&notice, " of shape [", call_tensor(call, name));
    say_normalized_shape(&notice, " and normalized_shape = [");
    require_normalized_shape(&notice, call_tensor(call, name), true);
}

/* `any_before` is how the function's message writes the leading dimensions. */
static fold take_normalized(const call *call, const char *any_before) {
    expr x = tensor_named(call, "input");
    int count;
    call_items(call, "normalized_shape", &count);
    if (count == 0)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "Expected normalized_shape to be at least 1-dimensional, i.e., containing at least one element, but "
                  "got normalized_shape = []");
    check_parameter_shape(call, "weight");
    check_parameter_shape(call, "bias");
    notice notice = notice_start(call);
    say_normalized_shape(&notice, "Given normalized_shape=[");
    text_append(&notice.pattern, ", expected input with shape [");
    say_normalized_shape(&notice, any_before);
    say_shape(&notice, ", but got input of size[", x.node);
    require_normalized_shape(&notice, x.node, false);
    return fold_over(x, dims_before(x.node->rank) & ~dims_before(x.node->rank - count));
}

/* `x`, combined by `op` with the weight or the bias if there is one. */
static expr adjusted(expr x, ir_op op, const char *name) {
    const call *call = x.call;
    if (!call_has(call, name))
        return x;
    ir_node *nodes[] = {x.node, cast(tensor_named(call, name), x.node->dtype).node};
    call_broadcast(call, nodes, 2);
    return combine(op, (expr){call, nodes[0]}, (expr){call, nodes[1]});
}

static serrate_value scaled_result(const fold *along, expr x, expr eps) {
    expr scale = reciprocal_of(apply(IR_OP_SQRT, plus(fold_mean(along, squared(x)), eps)));
    expr result = adjusted(times(x, fold_expand(along, scale)), IR_OP_MUL, "weight");
    return tensor_result(adjusted(result, IR_OP_ADD, "bias"), along->input.node->dtype);
}

/* The parameters have the input's dtype, or both have float32 if that is a 16-bit float. */
static void check_parameter_dtypes(const call *call, serrate_dtype dtype) {
    const ir_node *weight = call_tensor(call, "weight");
    const ir_node *bias = call_tensor(call, "bias");
    serrate_dtype first = weight ? weight->dtype : bias ? bias->dtype : dtype;
    serrate_dtype second = bias ? bias->dtype : first;
    if (first != dtype && (first != SERRATE_FLOAT32 || second != SERRATE_FLOAT32))
        call_fail(call, SERRATE_BAD_ARGUMENT, "mixed dtype (CPU): expect parameter to have scalar type of Float");
    if (first != dtype && !dtype_is_half(dtype))
        call_fail(call, SERRATE_BAD_ARGUMENT, "mixed dtype (CPU): all inputs must share same datatype.");
    require_dtype(call, dtype, TAKES_FLOATS, "LayerNormKernelImpl");
    if (second != first)
        call_fail(call, SERRATE_BAD_ARGUMENT, "expected scalar type %s but found %s", dtype_torch_name(first),
                  dtype_torch_name(second));
}

static serrate_value layer_norm(call *call) {
    fold along = take_normalized(call, "*, ");
    check_parameter_dtypes(call, along.input.node->dtype);
    expr x = rounded_to(along.input, along.input.node->dtype);
    return scaled_result(&along, minus(x, fold_expand(&along, fold_mean(&along, x))), scalar_like(x, "eps"));
}

static serrate_value rms_norm(call *call) {
    int rank = call_rank(call, call_tensor(call, "input"));
    int least_rank;
    call_items(call, "normalized_shape", &least_rank);
    if (rank < least_rank)
        call_fail(call, SERRATE_BAD_VALUE, "Input tensor must have at least %d dimensions, but got %d", least_rank,
                  rank);
    fold along = take_normalized(call, "*");
    serrate_dtype dtype = along.input.node->dtype;
    require_dtype(call, dtype, TAKES_FLOATS, "rms_norm");
    expr x = rounded_to(along.input, dtype);
    double usual_eps = dtype == SERRATE_FLOAT64 ? DBL_EPSILON : FLT_EPSILON;
    return scaled_result(&along, x, call_has(call, "eps") ? scalar_like(x, "eps") : like(x, usual_eps));
}

const function layer_norm_functions[] = {
    {"layer_norm",
     "input: Tensor, normalized_shape: Ints, weight: Tensor = None, bias: Tensor = None, eps: float = 1e-05",
     layer_norm},
    {"rms_norm", "input: Tensor, normalized_shape: Ints, weight: Tensor = None, eps: float = None", rms_norm},
    {0},
};
