/* Tensors whose elements are all one value: zeros, ones, full and empty, and their `_like` and `new_` forms. */
#include "frontend/functions/construct/extent.h"
#include "frontend/functions/construct/options.h"
#include "frontend/functions/formula/operands.h"

/* The argument `fill_value`, or else the function's variant. `empty` is `zeros`, so that results repeat. */
static expr fill_value(const call *call, serrate_dtype dtype) {
    expr value = call_has(call, "fill_value") ? scalar_named(call, "fill_value")
                                              : (expr){call, ir_int(call->graph, call->function->variant)};
    return scalar_converted(value, dtype);
}

/* The dtype that `dtype=None` stands for. */
static serrate_dtype natural_dtype(const call *call) {
    if (call_has(call, "input"))
        return call_tensor(call, "input")->dtype;
    if (!call_has(call, "fill_value") || is_float(scalar_named(call, "fill_value")))
        return call->graph->default_dtype;
    return is_bool(scalar_named(call, "fill_value")) ? SERRATE_BOOL : SERRATE_INT64;
}

/* The input's ragged dimension `dim`, which None stands for. The sizes before it must be those that it depends on. */
static term ragged_size(const call *call, domain *result, int dim) {
    ir_node *x = call_tensor(call, "input");
    if (!x || dim >= x->rank || !x->axes[dim].parents)
        call_fail(call, SERRATE_BAD_CALL,
                  "%s(): a size can be None only in x.new_zeros() and its kin, where x has a ragged dimension in that "
                  "place; or use zeros_like()",
                  call_name(call));
    reading source = reading_start(result, x, call->hidden);
    for (int parent = call->hidden; parent < dim; parent++) {
        if (!dims_have(x->axes[dim].parents, parent))
            continue;
        term_match(result,
                   (term_diagnostic){SERRATE_BAD_ARGUMENT, "a ragged dimension has {} rows, and cannot be kept for {}",
                                     reading_length(&source, parent), domain_length(result, parent)});
        reading_follow(&source, parent, parent);
    }
    return reading_length(&source, dim);
}

static serrate_value filled(call *call) {
    serrate_dtype dtype = options_dtype(call, natural_dtype(call));
    domain result = extent_start(call);
    int rank;
    const serrate_value *sizes = call_items(call, "size", &rank);
    const char *if_negative = arena_format(
        &call->graph->arena,
        "%s: Dimension size must be non-negative. Trying to create tensor with negative dimension {}", call_name(call));
    for (int dim = 0; dim < rank; dim++) {
        if (sizes[dim].kind == SERRATE_KIND_NONE)
            domain_push(&result, ragged_size(call, &result, call->hidden + dim));
        else
            extent_push(&result, call_scalar(call, &sizes[dim], SERRATE_INT64), if_negative);
    }
    serrate_value tensor = extent_result(&result, fill_value(call, dtype));
    options_check_format(call, call_operand_of(call, &tensor).node);
    return tensor;
}

static serrate_value filled_like(call *call) {
    expr x = tensor_named(call, "input");
    serrate_dtype dtype = options_dtype(call, x.node->dtype);
    options_check_format(call, x.node);
    return tensor_result(expr_expand(fill_value(call, dtype), x), dtype);
}

static serrate_value scalar_tensor(call *call) {
    serrate_dtype dtype = options_dtype(call, call->graph->default_dtype);
    return tensor_result(scalar_converted(scalar_named(call, "s"), dtype), dtype);
}

#define SIZED "size: Shape, *, " TENSOR_OPTIONS
#define LIKE_OPTIONS "*, " TENSOR_OPTIONS ", " MEMORY_FORMAT

const function filled_functions[] = {
    {"zeros", SIZED, filled, 0},
    {"ones", SIZED, filled, 1},
    {"empty", SIZED ", " MEMORY_FORMAT, filled, 0},
    {"full", "size: Shape, fill_value: Number, *, " TENSOR_OPTIONS, filled},
    {"scalar_tensor", "s: Number, *, " TENSOR_OPTIONS, scalar_tensor},

    {"zeros_like", "input: Tensor, " LIKE_OPTIONS, filled_like, 0},
    {"ones_like", "input: Tensor, " LIKE_OPTIONS, filled_like, 1},
    {"empty_like", "input: Tensor, " LIKE_OPTIONS, filled_like, 0},
    {"full_like", "input: Tensor, fill_value: Number, " LIKE_OPTIONS, filled_like},

    {"new_zeros", "input: Tensor, " SIZED, filled, 0},
    {"new_ones", "input: Tensor, " SIZED, filled, 1},
    {"new_empty", "input: Tensor, " SIZED, filled, 0},
    {"new_full", "input: Tensor, size: Shape, fill_value: Number, *, " TENSOR_OPTIONS, filled},
    {0},
};
