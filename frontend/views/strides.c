/* PyTorch's strides, as formulas over sizes. */
#include "frontend/views/strides.h"

/* Divisible by all small numbers, so that splitting a row leaves no remainder. */
enum { RAGGED_SIZE = 5040 };

static ir_node *times(ir_graph *graph, ir_node *a, ir_node *b) {
    return ir_is_const(a, 0) || ir_is_const(b, 0) ? ir_int(graph, 0) : ir_binary(graph, IR_OP_MUL, a, b);
}

static ir_node *equals(ir_graph *graph, ir_node *a, int64_t b) {
    return ir_binary(graph, IR_OP_EQ, a, ir_int(graph, b));
}

/* These two settle at once what one side settles, since the other may not be known before the call. */
static ir_node *either(ir_graph *graph, ir_node *a, ir_node *b) {
    return ir_is_const(b, true) ? b : ir_select(graph, a, ir_const(graph, SERRATE_BOOL, true), b);
}

static ir_node *both(ir_graph *graph, ir_node *a, ir_node *b) {
    return ir_is_const(b, false) || ir_is_const(a, true) ? b
           : ir_is_const(a, false)                       ? a
                                                         : ir_binary(graph, IR_OP_AND, a, b);
}

static ir_node *size_or(const ir_node *x, int dim, ir_node *if_ragged) {
    return x->axes[dim].parents ? if_ragged : ir_find(x->axes[dim].length);
}

/* How many elements the dimensions from `first` up to `end` have. */
static ir_node *count_of(ir_graph *graph, const strides *strides, int first, int end) {
    ir_node *count = ir_int(graph, 1);
    for (int dim = end - 1; dim >= first; dim--)
        count = times(graph, strides->sizes[dim], count);
    return count;
}

static strides packed(ir_graph *graph, strides sized) {
    for (int dim = 0; dim < sized.rank; dim++)
        sized.at[dim] = count_of(graph, &sized, dim + 1, sized.rank);
    sized.offset = ir_int(graph, 0);
    return sized;
}

strides strides_packed(ir_graph *graph, const ir_node *x) {
    strides result = {x->rank};
    for (int dim = 0; dim < x->rank; dim++)
        result.sizes[dim] = size_or(x, dim, ir_int(graph, RAGGED_SIZE));
    return packed(graph, result);
}

strides strides_of_argument(ir_graph *graph, const ir_node *input) {
    const ir_parameter *parameter = &graph->inputs.items[input->input].parameter;
    strides result = strides_packed(graph, input);
    if (parameter->has_example && parameter->type.packing == TENSOR_PACKED)
        return result;
    for (int dim = input->rank - 1; dim >= 0; dim--)
        result.at[dim] = dim >= dims_last(parameter->type.ragged)
                             ? ir_stride(graph, input, dim)
                             : times(graph, result.sizes[dim + 1], result.at[dim + 1]);
    return result;
}

/* A stride of zero says nothing about the order, so the dimensions then keep theirs. */
static ir_node *is_inside(ir_graph *graph, const strides *model, int dim, int other) {
    ir_node *first = model->at[min_i64(dim, other)];
    ir_node *second = model->at[max_i64(dim, other)];
    ir_node *are_swapped =
        both(graph, ir_binary(graph, IR_OP_LT, ir_int(graph, 0), first), ir_binary(graph, IR_OP_LT, first, second));
    return ir_binary(graph, IR_OP_EQ, are_swapped, ir_const(graph, SERRATE_BOOL, dim < other));
}

strides strides_like(ir_graph *graph, const strides *model) {
    strides result = packed(graph, *model);
    if (ir_is_const(strides_are_contiguous(graph, model, 0), true))
        return result;
    for (int dim = 0; dim < model->rank; dim++) {
        result.is_guess |= ir_is_const(model->at[dim], 0);
        result.at[dim] = ir_int(graph, 1);
        for (int other = model->rank - 1; other >= 0; other--)
            if (other != dim)
                result.at[dim] = times(
                    graph, ir_select(graph, is_inside(graph, model, other, dim), model->sizes[other], ir_int(graph, 1)),
                    result.at[dim]);
    }
    return result;
}

const int *strides_settle_order(ir_graph *graph, const strides *strides, const ir_node *x) {
    bool has_moved = false;
    for (int dim = 0; dim < x->rank; dim++)
        if (x->axes[dim].parents)
            return NULL;
    if (ir_is_const(strides_are_contiguous(graph, strides, 0), true))
        return NULL;
    /* A dimension of size one stays where it is, and the others are sorted into the places that are left. */
    int *order = ARENA_NEW(&graph->arena, int, x->rank);
    for (int dim = 0; dim < x->rank; dim++) {
        int place = dim;
        for (int before = dim - 1; before >= 0 && !ir_is_const(strides->sizes[dim], 1); before--) {
            element moves;
            if (ir_is_const(strides->sizes[order[before]], 1))
                continue;
            if (!ir_specialize(graph, is_inside(graph, strides, order[before], dim), &moves))
                return NULL;
            if (!moves)
                break;
            order[place] = order[before];
            place = before;
            has_moved = true;
        }
        order[place] = dim;
    }
    return has_moved ? order : NULL;
}

strides strides_or_packed(ir_graph *graph, ir_node *condition, const strides *if_true) {
    strides result = packed(graph, *if_true);
    for (int dim = 0; dim < result.rank; dim++)
        result.at[dim] = ir_select(graph, condition, if_true->at[dim], result.at[dim]);
    result.offset = ir_select(graph, condition, if_true->offset, result.offset);
    return result;
}

/* --- Steps --- */

/* A number that differs from row to row gets a made-up value too. */
static ir_node *uniform_or(ir_graph *graph, term number, int64_t otherwise) {
    return number.dims ? ir_int(graph, otherwise) : number.node;
}

static void append(strides *to, ir_node *size, ir_node *stride) {
    to->sizes[to->rank] = size;
    to->at[to->rank++] = stride;
}

static void append_some(strides *to, const strides *from, uint32_t dims, const ir_node *view) {
    for (int dim = 0; dim < from->rank; dim++)
        if (dims_have(dims, dim))
            append(to, size_or(view, to->rank, from->sizes[dim]), from->at[dim]);
}

static void after_axes(ir_graph *graph, const strides *source, const step *step, const ir_node *view, strides *result) {
    for (int dim = 0; dim < step->axis_count; dim++) {
        int from = step->axes[dim].source;
        bool is_new = from == STEP_NEW_AXIS;
        ir_node *stride = is_new ? ir_int(graph, 0) : source->at[from];
        if (step->axes[dim].may_be_short)
            stride = ir_select(graph, equals(graph, source->sizes[from], 1), ir_int(graph, 0), stride);
        append(result, size_or(view, dim, is_new ? ir_int(graph, RAGGED_SIZE) : source->sizes[from]), stride);
    }
    /* Any stride would do for a new axis of one item. This is the one that PyTorch reports. */
    for (int dim = result->rank - 1; dim >= 0; dim--)
        if (step->axes[dim].source == STEP_NEW_AXIS && ir_is_const(result->sizes[dim], 1))
            result->at[dim] =
                dim + 1 < result->rank ? times(graph, result->sizes[dim + 1], result->at[dim + 1]) : ir_int(graph, 1);
}

static void after_part(ir_graph *graph, const strides *source, const step *step, const ir_node *x, const ir_node *view,
                       strides *result) {
    int dim = step->dim;
    domain whole = domain_of(graph, x, x->rank);
    slice_range range = step_range(&whole, step, domain_length(&whole, dim));
    result->offset =
        ir_binary(graph, IR_OP_ADD, result->offset, times(graph, uniform_or(graph, range.start, 0), source->at[dim]));
    append_some(result, source, dims_before(dim), view);
    if (step->kind == STEP_SLICE)
        append(result, size_or(view, dim, ir_binary(graph, IR_OP_DIV, source->sizes[dim], ir_int(graph, 2))),
               times(graph, source->at[dim], uniform_or(graph, range.step, 2)));
    append_some(result, source, ~dims_before(dim + 1), view);
}

/* The stride for a new axis that has `inside` elements within each of its items. It comes from the outermost of the
 * source's dimensions whose items are no larger. */
static ir_node *regrouped_stride(ir_graph *graph, const strides *source, const step *step, ir_node *inside) {
    int end = step->dim + step->count;
    ir_node *stride = inside;
    bool is_found = false;
    for (int dim = end - 1; dim >= step->dim; dim--) {
        if (ir_is_const(source->sizes[dim], 1))
            continue;
        ir_node *item = count_of(graph, source, dim + 1, end);
        ir_node *own = times(graph, ir_binary(graph, IR_OP_DIV, inside, item), source->at[dim]);
        bool continues =
            is_found && ir_find(source->at[dim]) == times(graph, source->sizes[dim + 1], source->at[dim + 1]);
        ir_node *applies = both(graph, ir_binary(graph, IR_OP_LE, item, inside),
                                ir_binary(graph, IR_OP_NE, source->sizes[dim], ir_int(graph, 1)));
        if (!continues)
            stride = is_found ? ir_select(graph, applies, own, stride) : own;
        is_found = true;
    }
    return is_found || end == source->rank ? stride : times(graph, source->sizes[end], source->at[end]);
}

static void after_regroup(ir_graph *graph, const strides *source, const step *step, const ir_node *view,
                          strides *result) {
    int end = step->dim + step->axis_count;
    append_some(result, source, dims_before(step->dim), view);
    /* The first ragged axis takes up what the others leave. */
    int ragged = -1;
    for (int dim = step->dim; dim < end; dim++) {
        append(result, size_or(view, dim, ir_int(graph, ragged < 0 ? 1 : RAGGED_SIZE)), NULL);
        ragged = ragged < 0 && view->axes[dim].parents ? dim : ragged;
    }
    if (ragged >= 0)
        result->sizes[ragged] = ir_binary(graph, IR_OP_DIV, count_of(graph, source, step->dim, step->dim + step->count),
                                          count_of(graph, result, step->dim, end));
    for (int dim = step->dim; dim < end; dim++)
        result->at[dim] = regrouped_stride(graph, source, step, count_of(graph, result, dim + 1, end));
    append_some(result, source, ~dims_before(step->dim + step->count), view);
}

strides strides_after(ir_graph *graph, const strides *source, const step *step, const ir_node *x, const ir_node *view) {
    strides result = {.offset = source->offset, .is_guess = source->is_guess};
    int dim = step->dim;
    switch (step->kind) {
    case STEP_SAME:
    case STEP_BITCAST: return *source;
    case STEP_AXES: after_axes(graph, source, step, view, &result); break;
    case STEP_SELECT:
    case STEP_SLICE: after_part(graph, source, step, x, view, &result); break;
    case STEP_REGROUP: after_regroup(graph, source, step, view, &result); break;
    case STEP_DIAGONAL:
        append_some(&result, source, ~(dim_bit(dim) | dim_bit(step->other)), view);
        append(&result, size_or(view, result.rank, source->sizes[dim]),
               ir_binary(graph, IR_OP_ADD, source->at[dim], source->at[step->other]));
        break;
    case STEP_WINDOWS:
        append_some(&result, source, dims_before(source->rank), view);
        result.at[dim] = times(graph, source->at[dim], uniform_or(graph, step->stride, 1));
        append(&result, uniform_or(graph, step->size, 2), source->at[dim]);
        break;
    }
    /* Made-up sizes have met real ones. */
    for (int i = 0; step->kind == STEP_REGROUP && i < step->count; i++)
        result.is_guess |=
            x->axes[dim + i].parents && step->axis_count > 0 && !view->axes[dim + step->axis_count - 1].parents;
    return result;
}

/* --- Questions --- */

static ir_node *is_empty(ir_graph *graph, const strides *strides, int first) {
    return equals(graph, count_of(graph, strides, first, strides->rank), 0);
}

/* Each dimension must go on where the one inside it ends, unless a new axis begins at just that point. */
ir_node *strides_allow(ir_graph *graph, const strides *source, const step *step, const strides *view) {
    ir_node *all = ir_const(graph, SERRATE_BOOL, true);
    if (step->kind != STEP_REGROUP)
        return all;
    int end = step->dim + step->count;
    int view_end = step->dim + step->axis_count;
    ir_node *next = NULL;
    for (int dim = end - 1; dim >= step->dim; dim--) {
        if (ir_is_const(source->sizes[dim], 1))
            continue;
        ir_node *is_unit = equals(graph, source->sizes[dim], 1);
        ir_node *ok = next ? ir_binary(graph, IR_OP_EQ, source->at[dim], next) : all;
        ir_node *reach = times(graph, source->sizes[dim], source->at[dim]);
        next = ir_is_const(ok, true) ? reach : ir_select(graph, is_unit, next, reach);
        for (int cut = step->dim + 1; cut <= view_end && !ir_is_const(ok, true); cut++)
            ok = either(graph, ok,
                        ir_binary(graph, IR_OP_EQ, count_of(graph, source, dim + 1, end),
                                  count_of(graph, view, cut, view_end)));
        all = both(graph, all, either(graph, is_unit, ok));
    }
    return either(graph, is_empty(graph, source, 0), all);
}

ir_node *strides_are_contiguous(ir_graph *graph, const strides *strides, int first) {
    ir_node *all = ir_const(graph, SERRATE_BOOL, true);
    for (int dim = strides->rank - 1; dim >= first; dim--) {
        ir_node *follows =
            ir_binary(graph, IR_OP_EQ, strides->at[dim], count_of(graph, strides, dim + 1, strides->rank));
        all = both(graph, all, either(graph, equals(graph, strides->sizes[dim], 1), follows));
    }
    return either(graph, is_empty(graph, strides, first), all);
}

ir_node *strides_repeat(ir_graph *graph, const strides *strides, int first) {
    ir_node *any = ir_const(graph, SERRATE_BOOL, false);
    for (int dim = first; dim < strides->rank; dim++) {
        ir_node *has_several = ir_binary(graph, IR_OP_LT, ir_int(graph, 1), strides->sizes[dim]);
        any = either(graph, both(graph, has_several, equals(graph, strides->at[dim], 0)), any);
    }
    return both(graph, ir_binary(graph, IR_OP_NE, count_of(graph, strides, first, strides->rank), ir_int(graph, 0)),
                any);
}
