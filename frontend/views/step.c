/* Reading through a step. */
#include "frontend/views/step.h"

#include "frontend/shapes/shape.h"
#include "ir/graph/marks.h"

step step_permuting(ir_graph *graph, const ir_node *x, const int *order) {
    step_axis *axes = ARENA_NEW(&graph->arena, step_axis, x->rank);
    for (int dim = 0; dim < x->rank; dim++)
        axes[dim].source = order[dim];
    return (step){STEP_AXES, .axis_count = x->rank, .axes = axes};
}

step step_inserting_units(ir_graph *graph, const ir_node *x, uint32_t view_dims) {
    int count = x->rank + dims_count(view_dims);
    step_axis *axes = ARENA_NEW(&graph->arena, step_axis, count);
    for (int dim = 0, next = 0; dim < count; dim++)
        axes[dim] =
            dims_have(view_dims, dim) ? (step_axis){STEP_NEW_AXIS, term_of(ir_int(graph, 1))} : (step_axis){next++};
    return (step){STEP_AXES, .axis_count = count, .axes = axes};
}

step step_removing_units(ir_graph *graph, const ir_node *x, uint32_t dims) {
    step_axis *axes = ARENA_NEW(&graph->arena, step_axis, x->rank);
    int count = 0;
    for (int dim = 0; dim < x->rank; dim++)
        if (!dims_have(dims, dim))
            axes[count++].source = dim;
    return (step){STEP_AXES, .axis_count = count, .axes = axes};
}

static ir_node *read_axes(ir_graph *graph, const step *step, ir_node *x) {
    domain result = {graph};
    reading source = reading_start(&result, x, 0);
    for (int dim = 0; dim < x->rank; dim++)
        reading_index(&source, dim, term_int(&result, 0));
    for (int dim = 0; dim < step->axis_count; dim++) {
        step_axis axis = step->axes[dim];
        domain_push(&result, axis.length.node ? axis.length : reading_length(&source, axis.source));
        if (axis.may_be_short) {
            term is_one = term_binary(&result, IR_OP_EQ, reading_length(&source, axis.source), term_int(&result, 1));
            reading_index(&source, axis.source,
                          term_select(&result, is_one, term_int(&result, 0), domain_position(&result, dim)));
        } else if (axis.source != STEP_NEW_AXIS) {
            reading_follow(&source, axis.source, dim);
        }
    }
    return reading_finish(&source);
}

slice_range step_range(const domain *domain, const step *step, term length) {
    term one = term_int(domain, 1);
    if (step->kind == STEP_SELECT)
        return (slice_range){lookup_wrap(domain, step->index, length), one, one};
    if (step->size.node)
        return (slice_range){step->index, step->size, one};
    return slice_range_in(domain, step->bounds, length);
}

static ir_node *read_part(ir_graph *graph, const step *step, ir_node *x) {
    domain result = domain_of(graph, x, step->dim);
    reading source = reading_start(&result, x, step->dim);
    if (step->kind == STEP_SELECT)
        lookup_index(&source, step->dim, step->index, step->rule);
    else
        slice_read_range(&source, step->dim, step_range(&result, step, reading_length(&source, step->dim)));
    return reading_finish(&source);
}

static ir_node *read_regrouped(ir_graph *graph, const step *step, ir_node *x) {
    ir_node *joined = shape_flatten(graph, x, step->dim, step->dim + step->count - 1);
    if (step->axis_count == 1 && !step->axes[0].length.node)
        return joined;
    term lengths[SERRATE_MAX_RANK];
    for (int i = 0; i < step->axis_count; i++)
        lengths[i] = step->axes[i].length;
    return shape_unflatten(graph, joined, step->dim, lengths, step->axis_count);
}

static ir_node *read_diagonal(ir_graph *graph, const step *step, ir_node *x) {
    domain result = {graph};
    reading source = reading_start(&result, x, 0);
    for (int dim = 0; dim < x->rank; dim++)
        if (dim != step->dim && dim != step->other)
            reading_keep(&source, dim);
    term a = reading_length(&source, step->dim);
    term b = reading_length(&source, step->other);
    bool is_square = a.dims == b.dims && ir_find(a.node) == ir_find(b.node);
    int last = domain_push(&result, is_square ? a : term_binary(&result, IR_OP_MIN, a, b));
    reading_follow(&source, step->dim, last);
    reading_follow(&source, step->other, last);
    return reading_finish(&source);
}

static ir_node *read_windows(ir_graph *graph, const step *step, ir_node *x) {
    domain result = domain_of(graph, x, step->dim);
    reading source = reading_start(&result, x, step->dim);
    term spare = term_binary(&result, IR_OP_SUB, reading_length(&source, step->dim), step->size);
    term count =
        term_binary(&result, IR_OP_ADD, term_binary(&result, IR_OP_DIV, spare, step->stride), term_int(&result, 1));
    term is_short = term_binary(&result, IR_OP_LT, spare, term_int(&result, 0));
    domain_push(&result, term_select(&result, is_short, term_int(&result, 0), count));
    for (int dim = step->dim + 1; dim < x->rank; dim++)
        reading_keep(&source, dim);
    term start = term_binary(&result, IR_OP_MUL, domain_position(&result, step->dim), step->stride);
    term within = domain_position(&result, domain_push(&result, step->size));
    reading_index(&source, step->dim, term_binary(&result, IR_OP_ADD, start, within));
    return reading_finish(&source);
}

ir_node *step_read(ir_graph *graph, const step *step, ir_node *x) {
    switch (step->kind) {
    case STEP_SAME: return step->detaches ? ir_detach(graph, x) : x;
    case STEP_AXES: return read_axes(graph, step, x);
    case STEP_SELECT:
    case STEP_SLICE: return read_part(graph, step, x);
    case STEP_REGROUP: return read_regrouped(graph, step, x);
    case STEP_DIAGONAL: return read_diagonal(graph, step, x);
    case STEP_WINDOWS: return read_windows(graph, step, x);
    case STEP_BITCAST: return ir_bitcast(graph, x, step->dtype);
    }
    return x;
}

static bool are_same(term a, term b) {
    return a.node && b.node ? a.dims == b.dims && ir_find(a.node) == ir_find(b.node) : a.node == b.node;
}

bool step_is_same(const step *a, const step *b) {
    bool same = a->kind == b->kind && a->dim == b->dim && a->other == b->other && a->count == b->count &&
                a->axis_count == b->axis_count && a->dtype == b->dtype && are_same(a->index, b->index) &&
                are_same(a->size, b->size) && are_same(a->stride, b->stride) &&
                are_same(a->bounds.start, b->bounds.start) && are_same(a->bounds.stop, b->bounds.stop) &&
                are_same(a->bounds.step, b->bounds.step);
    for (int i = 0; same && i < a->axis_count; i++)
        same = a->axes[i].source == b->axes[i].source && are_same(a->axes[i].length, b->axes[i].length);
    return same;
}
