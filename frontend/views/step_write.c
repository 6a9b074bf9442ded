/* Writing through a step: for each element of the source, which element of the view it is, if any. */
#include "frontend/views/step.h"

#include "frontend/shapes/shape.h"

/* Gives the view's `dim` the source's own index. Rows that the view leaves out may be longer than its own, so where a
 * row depends on a dimension that it has `narrowed`, the index only counts where the reading is valid. */
static void pass_through(reading *view, int dim, int source_dim, uint32_t narrowed) {
    if (view->domain->shape.axes[source_dim].parents & narrowed)
        reading_index(view, dim, domain_position(view->domain, source_dim));
    else
        reading_follow(view, dim, source_dim);
}

static void require_distinct(const domain *domain, term are_distinct) {
    term_require(domain, are_distinct,
                 (term_diagnostic){SERRATE_UNSUPPORTED,
                                   "unsupported operation: more than one element of a tensor that the written-to "
                                   "tensor is a view of refers to a single memory location. Please clone() the tensor "
                                   "before performing the operation."});
}

/* A new axis copies each item. Keeps one copy along `dim`, which gets length one: a written one, if there is any. */
static patch keep_one_copy(ir_graph *graph, patch written, int dim) {
    const ir_node *x = written.values;
    domain all = domain_of(graph, x, x->rank);
    for (int later = dim + 1; later < x->rank; later++)
        if (dims_have(x->axes[later].parents, dim))
            require_distinct(&all, term_of(ir_const(graph, SERRATE_BOOL, false)));
    term none = term_int(&all, -1);
    term last = term_binary(&all, IR_OP_ADD, domain_length(&all, dim), none);
    if (written.mask) {
        term candidates = term_select(&all, term_of(written.mask), domain_position(&all, dim), none);
        last = term_reduce(&all, IR_OP_MAX, candidates, dim_bit(dim));
    }
    domain kept = all;
    kept.shape.axes[dim] = (ir_axis){ir_int(graph, 1)};
    reading copies = reading_start(&kept, written.values, x->rank);
    reading_index(&copies, dim, last);
    reading_restrict(&copies, term_binary(&kept, IR_OP_LT, none, last));
    return (patch){reading_finish(&copies), term_fill(&kept, copies.valid)};
}

static void invert_axes(const step *step, reading *view) {
    const domain *source = view->domain;
    for (int dim = 0; dim < step->axis_count; dim++) {
        step_axis axis = step->axes[dim];
        if (axis.may_be_short)
            require_distinct(
                source, term_binary(source, IR_OP_EQ, reading_length(view, dim), domain_length(source, axis.source)));
        if (axis.source == STEP_NEW_AXIS)
            reading_index(view, dim, term_int(source, 0));
        else
            reading_follow(view, dim, axis.source);
    }
}

/* A row too short has no element that would check the index later, so it is checked here. */
static void invert_select(const step *step, reading *view) {
    const domain *source = view->domain;
    term length = domain_length(source, step->dim);
    term position = step_range(source, step, length).start;
    term_require(source, lookup_is_within(source, position, length),
                 (term_diagnostic){step->rule.status, step->rule.pattern, step->index, length});
    reading_restrict(view, term_binary(source, IR_OP_EQ, domain_position(source, step->dim), position));
    for (int dim = step->dim + 1; dim < source->shape.rank; dim++)
        pass_through(view, dim - 1, dim, dim_bit(step->dim));
}

static void invert_slice(const step *step, reading *view) {
    const domain *source = view->domain;
    slice_read_inverse(view, step->dim, step_range(source, step, domain_length(source, step->dim)));
    for (int dim = step->dim + 1; dim < source->shape.rank; dim++)
        pass_through(view, dim, dim, dim_bit(step->dim));
}

/* The view's new axes have been joined into one again. */
static void invert_regroup(const step *step, reading *view) {
    reading_merged(view, step->dim, dims_from(step->dim, step->count));
    for (int dim = step->dim + step->count; dim < view->domain->shape.rank; dim++)
        reading_follow(view, dim + 1 - step->count, dim);
}

static void invert_diagonal(const step *step, reading *view) {
    const domain *source = view->domain;
    int kept_count = 0;
    for (int dim = 0; dim < source->shape.rank; dim++)
        if (dim != step->dim && dim != step->other)
            reading_follow(view, kept_count++, dim);
    term position = domain_position(source, step->dim);
    reading_restrict(view, term_binary(source, IR_OP_EQ, position, domain_position(source, step->other)));
    reading_index(view, kept_count, position);
}

static void invert_windows(const step *step, reading *view) {
    const domain *source = view->domain;
    term count = reading_length(view, step->dim);
    term is_alone = term_binary(source, IR_OP_LE, count, term_int(source, 1));
    require_distinct(source,
                     term_binary(source, IR_OP_OR, term_binary(source, IR_OP_LE, step->size, step->stride), is_alone));
    term position = domain_position(source, step->dim);
    term stride = term_binary(source, IR_OP_MAX, step->stride, step->size);
    term window = term_binary(source, IR_OP_DIV, position, stride);
    term within = term_binary(source, IR_OP_REM, position, stride);
    reading_restrict(view, term_binary(source, IR_OP_LT, window, count));
    reading_restrict(view, term_binary(source, IR_OP_LT, within, step->size));
    reading_index(view, step->dim, window);
    for (int dim = step->dim + 1; dim < source->shape.rank; dim++)
        reading_follow(view, dim, dim);
    reading_index(view, source->shape.rank, within);
}

static patch read_back(ir_graph *graph, const step *step, const ir_node *x, patch written,
                       void (*invert)(const struct step *, reading *)) {
    domain source = domain_of(graph, x, x->rank);
    reading view = reading_start(&source, written.values, step->kind == STEP_DIAGONAL ? 0 : step->dim);
    invert(step, &view);
    patch result = {reading_finish(&view), view.valid.node ? term_fill(&source, view.valid) : NULL};
    if (written.mask) {
        view.source = written.mask;
        result.mask = reading_finish_or(&view, term_of(ir_const(graph, SERRATE_BOOL, false)));
    }
    return result;
}

patch step_write(ir_graph *graph, const step *step, const ir_node *x, patch written) {
    int last = step->dim + step->axis_count - 1;
    switch (step->kind) {
    case STEP_SAME: break;
    case STEP_AXES:
        for (int dim = last; dim >= 0; dim--)
            if (step->axes[dim].source == STEP_NEW_AXIS && !ir_is_const(written.values->axes[dim].length, 1))
                written = keep_one_copy(graph, written, dim);
        return read_back(graph, step, x, written, invert_axes);
    case STEP_SELECT: return read_back(graph, step, x, written, invert_select);
    case STEP_SLICE: return read_back(graph, step, x, written, invert_slice);
    case STEP_REGROUP:
        written.values = shape_flatten(graph, written.values, step->dim, last);
        written.mask = written.mask ? shape_flatten(graph, written.mask, step->dim, last) : NULL;
        return read_back(graph, step, x, written, invert_regroup);
    case STEP_DIAGONAL: return read_back(graph, step, x, written, invert_diagonal);
    case STEP_WINDOWS: return read_back(graph, step, x, written, invert_windows);
    case STEP_BITCAST: return (patch){ir_bitcast(graph, written.values, x->dtype), written.mask};
    }
    return written;
}
