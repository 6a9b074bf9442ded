/* Views with the same elements in the same order: reshape, view, flatten and unflatten. */
#include "frontend/calls/call.h"
#include "frontend/functions/catalog.h"
#include "frontend/functions/views/new_shape.h"
#include "frontend/shapes/shape.h"
#include "frontend/views/regroup.h"

/* A variant: where strides allow no view, there is an error and not a copy. */
enum { NEVER_COPIES = 1 };

static serrate_value regrouped(const call *call, view *x, const step *steps, int count) {
    bool never_copies = call->function->variant & NEVER_COPIES;
    return call_view(call, (never_copies ? view_take_or_refuse : view_take_or_copy)(call->graph, x, steps, count));
}

static step_list steps_to(const call *call, const ir_node *x, int first, int end, new_shape shape,
                          const char *mismatch) {
    int inferred_count = 0;
    domain whole = domain_of(call->graph, x, x->rank);
    for (int i = 0; i < shape.count; i++) {
        inferred_count += shape.sizes[i].kind == SIZE_INFERRED;
        if (inferred_count > 1)
            call_fail(call, SERRATE_BAD_ARGUMENT, "only one dimension can be inferred");
        if (shape.sizes[i].kind == SIZE_GIVEN)
            new_shape_require_size(&whole, shape.sizes[i].size, "invalid shape dimension {}");
    }
    return regroup_steps(&(regrouping){call->graph, x, call->hidden, first, end, shape.sizes, shape.count, mismatch});
}

static step_list steps_to_whole(const call *call, const ir_node *x, new_shape shape) {
    arena *arena = &call->graph->arena;
    return steps_to(call, x, call->hidden, x->rank, shape,
                    arena_format(arena, "shape '%s' is invalid for input of size {}",
                                 regroup_show(arena, shape.sizes, shape.count)));
}

static serrate_value reshape(call *call) {
    view *x = call_source(call);
    step_list steps = steps_to_whole(call, x->node, new_shape_of(call, call->arguments[1].name));
    return regrouped(call, x, steps.items, steps.count);
}

/* A ragged `other` has lengths that no shape can state: the elements are joined, and then cut into its rows. */
static serrate_value reshape_as(call *call) {
    view *x = call_source(call);
    const ir_node *other = call_tensor(call, "other");
    int count = call_rank(call, other);
    domain rows = domain_of(call->graph, other, other->rank);
    wanted_size sizes[SERRATE_MAX_RANK];
    step_axis axes[SERRATE_MAX_RANK];
    bool is_ragged = false;
    for (int i = 0; i < count; i++) {
        axes[i] = (step_axis){.length = domain_length(&rows, call->hidden + i)};
        sizes[i] = (wanted_size){SIZE_GIVEN, axes[i].length};
        is_ragged |= axes[i].length.dims >> call->hidden != 0;
    }
    for (int dim = call->hidden; dim < x->node->rank; dim++)
        is_ragged |= x->node->axes[dim].parents >> call->hidden != 0;
    if (shape_is_same(x->node, other))
        return call_view(call, x);
    if (!is_ragged) {
        step_list steps = steps_to_whole(call, x->node, (new_shape){sizes, count});
        return regrouped(call, x, steps.items, steps.count);
    }
    domain whole = domain_of(call->graph, x->node, x->node->rank);
    term_match(&whole,
               (term_diagnostic){SERRATE_BAD_ARGUMENT, "a shape with {} elements is invalid for input of size {}",
                                 domain_count(&rows, call_visible_dims(call, other)),
                                 domain_count(&whole, call_visible_dims(call, x->node))});
    step step = {STEP_REGROUP, call->hidden, .count = call_rank(call, x->node), .axis_count = count, .axes = axes};
    return regrouped(call, x, &step, 1);
}

static serrate_value view_as_dtype(call *call) {
    view *x = call_source(call);
    serrate_dtype from = x->node->dtype;
    serrate_dtype to = call_dtype(call, "dtype", from);
    if (from != to &&
        (serrate_dtype_size(from) != serrate_dtype_size(to) || from == SERRATE_BOOL || to == SERRATE_BOOL))
        call_fail(call, SERRATE_UNSUPPORTED, "view(): %s cannot be viewed as %s, but only as numbers of the same size",
                  serrate_dtype_name(from), serrate_dtype_name(to));
    return call_view(call, call_step(call, x, (step){STEP_BITCAST, .dtype = to}));
}

static step joining(int first, int end) {
    static const step_axis all = {0};
    return (step){STEP_REGROUP, first, .count = end - first, .axis_count = 1, .axes = &all};
}

static serrate_value flatten(call *call) {
    view *x = call_source(call);
    int first = call_dim(call, "start_dim", x->node);
    int last = call_dim(call, "end_dim", x->node);
    if (first > last)
        call_fail(call, SERRATE_BAD_ARGUMENT, "flatten() has invalid args: start_dim cannot come after end_dim");
    if (first == last && first >= 0)
        return call_self(call);
    step step = first < 0 ? joining(call->hidden, call->hidden) : joining(first, last + 1);
    return regrouped(call, x, &step, 1);
}

static serrate_value ravel(call *call) {
    view *x = view_contiguous(call->graph, call_source(call), call->hidden);
    return call_view(call, call_step(call, x, joining(call->hidden, x->node->rank)));
}

static serrate_value unflatten(call *call) {
    view *x = call_source(call);
    new_shape shape = new_shape_of(call, "sizes");
    int dim = call_dim(call, "dim", x->node);
    if (shape.count == 0)
        call_fail(call, SERRATE_BAD_ARGUMENT, "unflatten: sizes must be non-empty");
    if (dim < 0)
        call_fail(call, SERRATE_OUT_OF_RANGE, "Dimension specified as %d but tensor has no dimensions",
                  (int)call_int(call, "dim"));
    arena *arena = &call->graph->arena;
    const char *mismatch = arena_format(
        arena, "unflatten: Provided sizes %s don't multiply up to the size of dim %d ({}) in the input tensor",
        regroup_show(arena, shape.sizes, shape.count), dim - call->hidden);
    step_list steps = steps_to(call, x->node, dim, dim + 1, shape, mismatch);
    return regrouped(call, x, steps.items, steps.count);
}

const function reshape_functions[] = {
    {"reshape", "input: Tensor, shape: Shape", reshape},
    {"reshape_as", "input: Tensor, other: Tensor", reshape_as},
    {"view", "input: Tensor, size: Shape", reshape, NEVER_COPIES},
    {"view", "input: Tensor, dtype: dtype", view_as_dtype},
    {"view_as", "input: Tensor, other: Tensor", reshape_as, NEVER_COPIES},
    {"view_copy", "input: Tensor, size: Shape", reshape, CALL_COPIES},
    {"flatten", "input: Tensor, start_dim: int = 0, end_dim: int = -1", flatten},
    {"ravel", "input: Tensor", ravel},
    {"unflatten", "input: Tensor, dim: int, sizes: Shape", unflatten},
    {0},
};
