/* Views of a part of a tensor: select, narrow, diagonal and unfold. */
#include "frontend/functions/views/parts.h"

#include "frontend/functions/catalog.h"
#include "frontend/functions/views/new_shape.h"
#include "frontend/shapes/broadcast.h"

static term number_named(const call *call, const char *name) {
    return call_scalar(call, call_argument(call, name), SERRATE_INT64);
}

view *parts_select(const call *call, view *x, int dim, term index) {
    static const char pattern[] = "select(): index {} out of range for tensor of size %s at dimension %d";
    arena *arena = &call->graph->arena;
    domain whole = domain_of(call->graph, x->node, x->node->rank);
    term length = domain_length(&whole, dim);
    call_require_sizes(call, lookup_is_within(&whole, lookup_wrap(&whole, index, length), length), SERRATE_OUT_OF_RANGE,
                       arena_format(arena, pattern, "[]", dim - call->hidden), (ir_node *[]){index.node, x->node});
    lookup_rule rule = {true, false, SERRATE_OUT_OF_RANGE, arena_format(arena, pattern, "{}", dim - call->hidden)};
    return call_step(call, x, (step){STEP_SELECT, dim, .index = index, .rule = rule});
}

static serrate_value select_along(call *call) {
    view *x = call_source(call);
    if (call_rank(call, x->node) == 0)
        call_fail(call, SERRATE_OUT_OF_RANGE, "select() cannot be applied to a 0-dim tensor.");
    int dim = call_dim(call, "dim", x->node);
    if (!call_has(call, "default"))
        return call_view(call, parts_select(call, x, dim, number_named(call, "index")));
    domain result = domain_of(call->graph, x->node, dim);
    reading source = reading_start(&result, x->node, dim);
    lookup_index(&source, dim, number_named(call, "index"), (lookup_rule){.wraps = true, .has_default = true});
    return call_result(call,
                       reading_finish_or(&source, call_scalar(call, call_argument(call, "default"), x->node->dtype)));
}

static serrate_value narrow(call *call) {
    view *x = call_source(call);
    if (call_rank(call, x->node) == 0)
        call_fail(call, SERRATE_BAD_ARGUMENT, "narrow() cannot be applied to a 0-dim tensor.");
    int dim = call_dim(call, "dim", x->node);
    domain whole = domain_of(call->graph, x->node, x->node->rank);
    term length = domain_length(&whole, dim);
    term given = number_named(call, "start");
    term count = number_named(call, "length");
    new_shape_require_size(&whole, count, "narrow(): length must be non-negative.");
    term start = lookup_wrap(&whole, given, length);
    term_require_with(&whole,
                      lookup_is_within(&whole, start, term_binary(&whole, IR_OP_ADD, length, term_int(&whole, 1))),
                      SERRATE_OUT_OF_RANGE, "start out of range (expected to be in range of [-{}, {}], but got {})",
                      (term[]){length, length, given}, 3);
    term_require_with(&whole, term_binary(&whole, IR_OP_LE, count, term_binary(&whole, IR_OP_SUB, length, start)),
                      SERRATE_BAD_ARGUMENT, "start ({}) + length ({}) exceeds dimension size ({}).",
                      (term[]){start, count, length}, 3);
    return call_view(call, call_step(call, x, (step){STEP_SLICE, dim, .index = start, .size = count}));
}

view *parts_diagonal(const call *call, view *x, term offset, int dim1, int dim2) {
    if (dim1 == dim2)
        call_fail(call, SERRATE_BAD_ARGUMENT, "diagonal dimensions cannot be identical %d, %d",
                  (int)max_i64(dim1 - call->hidden, 0), (int)max_i64(dim2 - call->hidden, 0));
    call_require_independent(call, x->node, dim_bit(dim1));
    call_require_independent(call, x->node, dim_bit(dim2));
    domain whole = domain_of(call->graph, x->node, x->node->rank);
    term zero = term_int(&whole, 0);
    offset = term_binary(&whole, IR_OP_MAX, offset, term_int(&whole, -TENSOR_SIZE_LIMIT));
    slice skips[] = {{term_binary(&whole, IR_OP_MAX, term_binary(&whole, IR_OP_SUB, zero, offset), zero)},
                     {term_binary(&whole, IR_OP_MAX, offset, zero)}};
    for (int i = 0; i < 2; i++)
        if (!slice_is_whole(skips[i]))
            x = call_step(call, x, (step){STEP_SLICE, i ? dim2 : dim1, .bounds = skips[i]});
    return call_step(call, x, (step){STEP_DIAGONAL, dim1, dim2});
}

static serrate_value diagonal(call *call) {
    view *x = call_source(call);
    int dim1 = call_dim(call, "dim1", x->node);
    return call_view(call,
                     parts_diagonal(call, x, number_named(call, "offset"), dim1, call_dim(call, "dim2", x->node)));
}

static serrate_value unfold(call *call) {
    view *x = call_source(call);
    int dim = call_dim(call, "dimension", x->node);
    bool is_scalar = dim < 0;
    if (is_scalar) {
        dim = call->hidden;
        x = call_step(call, x, step_inserting_units(call->graph, x->node, dim_bit(dim)));
    }
    call_require_independent(call, x->node, dim_bit(dim));
    domain whole = domain_of(call->graph, x->node, x->node->rank);
    term length = domain_length(&whole, dim);
    term size = number_named(call, "size");
    term stride = number_named(call, "step");
    new_shape_require_size(&whole, size, "size is {} but must be >= 0");
    /* A ragged row that is too short has no windows. */
    if (!length.dims)
        term_require(&whole, term_binary(&whole, IR_OP_LE, size, length),
                     (term_diagnostic){SERRATE_BAD_ARGUMENT,
                                       arena_format(&call->graph->arena,
                                                    "maximum size for tensor at dimension %d is {} but size is {}",
                                                    dim - call->hidden),
                                       length, size});
    term_require(&whole, term_binary(&whole, IR_OP_LT, term_int(&whole, 0), stride),
                 (term_diagnostic){SERRATE_BAD_ARGUMENT, "step is {} but must be > 0", stride});
    x = call_step(call, x, (step){STEP_WINDOWS, dim, .size = size, .stride = stride});
    return call_view(call, is_scalar ? parts_select(call, x, dim, term_int(&whole, 0)) : x);
}

const function parts_functions[] = {
    {"select", "input: Tensor, dim: int, index: int, default: Number = None", select_along},
    {"select_copy", "input: Tensor, dim: int, index: int", select_along, CALL_COPIES},
    {"narrow", "input: Tensor, dim: int, start: int, length: int", narrow},
    {"narrow_copy", "input: Tensor, dim: int, start: int, length: int", narrow, CALL_COPIES},
    {"diagonal", "input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1", diagonal},
    {"diagonal_copy", "input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1", diagonal, CALL_COPIES},
    {"linalg.diagonal", "A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1", diagonal},
    {"unfold", "input: Tensor, dimension: int, size: int, step: int", unfold},
    {"unfold_copy", "input: Tensor, dimension: int, size: int, step: int", unfold, CALL_COPIES},
    {0},
};
