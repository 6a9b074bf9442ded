/* Taking steps on real tensors. Strides are worked out as for a traced view; only offsets need code of their own. */
#include "frontend/views/placement.h"

#include "frontend/views/strides.h"

static uint32_t ragged_dims(const placement *place) {
    uint32_t ragged = 0;
    for (int dim = 0; dim < place->layout.rank; dim++)
        ragged |= place->sizes[dim] == SERRATE_RAGGED ? dim_bit(dim) : 0;
    return ragged;
}

void placement_start(placement *place, const serrate_tensor *tensor) {
    serrate_layout *layout = &place->layout;
    *layout = (serrate_layout){sizeof *layout};
    serrate_tensor_layout(tensor, layout);
    for (int dim = 0, count = 0; dim < layout->rank; dim++) {
        place->sizes[dim] = layout->sizes[dim];
        place->strides[dim] = layout->strides[dim];
        if (layout->sizes[dim] == SERRATE_RAGGED) {
            place->rows[count] = layout->rows[count];
            count++;
        }
    }
    layout->sizes = place->sizes;
    layout->strides = place->strides;
    layout->rows = place->rows;
    layout->resizable = false;
}

ir_node *placement_argument(ir_graph *graph, const placement *place) {
    uint32_t ragged = ragged_dims(place);
    ir_parameter parameter = {
        .has_example = true,
        .type = {(uint8_t)place->layout.dtype, (uint8_t)place->layout.rank, TENSOR_STRIDED, (uint16_t)ragged},
        .fixed = dims_before(place->layout.rank)};
    for (int dim = 0, count = 0; dim < place->layout.rank; dim++) {
        parameter.sizes[dim] = place->sizes[dim];
        parameter.strides[dim] = place->strides[dim];
        if (dims_have(ragged, dim)) {
            uint32_t parents = place->rows[count++].parents;
            parameter.type.parents[dim] = (uint16_t)(parents ? parents : dims_before(dim));
        }
    }
    return ir_argument(graph, &parameter);
}

static void move(placement *place, int64_t element_count) {
    if (place->layout.data)
        place->layout.data = (char *)place->layout.data + (element_count * serrate_dtype_size(place->layout.dtype));
}

static void drop_first_dims(placement *place, int count) {
    size_t size_bytes = (size_t)(place->layout.rank -= count) * sizeof(int64_t);
    memmove(place->sizes, place->sizes + count, size_bytes);
    memmove(place->strides, place->strides + count, size_bytes);
}

/* --- Steps along the rows of a ragged tensor --- */

static int64_t offset_at(const serrate_rows *rows, int64_t row) {
    return element_load(rows->offset_dtype, rows->offsets, row);
}

static void skip_rows(serrate_rows *rows, int64_t count) {
    rows->offsets = (const char *)rows->offsets + (count * serrate_dtype_size(rows->offset_dtype));
    rows->offset_count -= count;
}

static bool has_own_lengths(const serrate_rows *rows, int count) {
    bool found = false;
    for (int i = 0; i < count; i++)
        found |= rows[i].parents != 0;
    return found;
}

static bool take_rows(placement *place, int64_t first, int64_t count) {
    if (has_own_lengths(place->rows, dims_count(ragged_dims(place))))
        return false;
    first = min_i64(first, place->sizes[0]);
    for (int dim = 1; place->sizes[dim] != SERRATE_RAGGED; dim++)
        first *= place->sizes[dim];
    skip_rows(&place->rows[0], first);
    place->sizes[0] = count;
    return true;
}

/* Dimensions whose lengths depend on nothing but the row become regular. */
static bool take_row(placement *place, int64_t row) {
    int last = dims_last(ragged_dims(place));
    int remaining = dims_count(ragged_dims(place));
    serrate_rows *rows = place->rows;
    int64_t position = row;
    for (int dim = 1; dim <= last; dim++) {
        if (place->sizes[dim] != SERRATE_RAGGED) {
            position *= place->sizes[dim];
            continue;
        }
        if (dim > 1 && rows->parents != dim_bit(0)) {
            bool has_layout = !has_own_lengths(rows, remaining);
            skip_rows(rows, position);
            memmove(place->rows, rows, (size_t)remaining * sizeof *rows);
            drop_first_dims(place, 1);
            return has_layout;
        }
        place->sizes[dim] = rows->lengths ? element_load(SERRATE_INT64, rows->lengths->data, row)
                                          : offset_at(rows, position + 1) - offset_at(rows, position);
        position = offset_at(rows++, position);
        remaining--;
    }
    move(place, position * place->strides[last]);
    for (int dim = last - 1; dim >= 1; dim--)
        place->strides[dim] = place->strides[dim + 1] * place->sizes[dim + 1];
    drop_first_dims(place, 1);
    return true;
}

/* Joins all the dimensions up to the last ragged one, which leaves a dense tensor. */
static void take_items(placement *place) {
    int last = dims_last(ragged_dims(place));
    const serrate_rows *rows = place->rows;
    int64_t first = 0;
    int64_t end = 1;
    for (int dim = 0; dim <= last; dim++) {
        bool is_ragged = place->sizes[dim] == SERRATE_RAGGED;
        first = is_ragged ? offset_at(rows, first) : first * place->sizes[dim];
        end = is_ragged ? offset_at(rows++, end) : end * place->sizes[dim];
    }
    move(place, first * place->strides[last]);
    place->sizes[last] = end - first;
    drop_first_dims(place, last);
}

/* --- Other steps --- */

static bool depends_on_all_before(const ir_node *x, int dim) {
    return x->axes[dim].parents == dims_before(dim);
}

/* Whether the view has the same ragged dimensions as `x`, with the same offsets. */
static bool keeps_offsets(const step *step, const ir_node *x, const ir_node *view, uint32_t ragged) {
    int last = dims_last(ragged);
    int shift = step->kind == STEP_REGROUP && step->dim <= last ? step->axis_count - step->count : 0;
    uint32_t view_ragged = 0;
    for (int dim = 0; dim < view->rank; dim++)
        view_ragged |= view->axes[dim].parents ? dim_bit(dim) : 0;
    bool keeps = dims_count(view_ragged) == dims_count(ragged) && dims_last(view_ragged) == last + shift;
    switch (step->kind) {
    case STEP_SAME:
    case STEP_BITCAST: break;
    case STEP_AXES:
        for (int dim = 0; keeps && dim <= last; dim++)
            keeps = step->axes[dim].source == dim;
        break;
    case STEP_REGROUP:
        keeps &= !(ragged & dims_from(step->dim, step->count));
        for (int dim = 0; keeps && step->dim <= last && dim <= last + shift; dim++)
            keeps = (!dims_have(view_ragged, dim) || depends_on_all_before(view, dim)) &&
                    (dim > last || !dims_have(ragged, dim) || depends_on_all_before(x, dim));
        break;
    case STEP_DIAGONAL: return keeps && min_i64(step->dim, step->other) > last;
    case STEP_SELECT:
    case STEP_SLICE:
    case STEP_WINDOWS: return keeps && step->dim > last;
    }
    return keeps;
}

static bool take_strided(ir_graph *graph, placement *place, const step *step) {
    ir_node *x = placement_argument(graph, place);
    const ir_node *view = step_read(graph, step, x);
    if (!keeps_offsets(step, x, view, ragged_dims(place)))
        return false;
    strides before = strides_of_argument(graph, x);
    strides after = strides_after(graph, &before, step, x, view);
    bool is_empty = false;
    for (int dim = 0; dim < view->rank; dim++) {
        if (!view->axes[dim].parents && after.sizes[dim]->kind != IR_CONST)
            return false;
        place->sizes[dim] = view->axes[dim].parents ? SERRATE_RAGGED : after.sizes[dim]->bits;
        place->strides[dim] = after.at[dim]->bits;
        is_empty |= place->sizes[dim] == 0;
    }
    move(place, is_empty ? 0 : after.offset->bits);
    place->layout.rank = view->rank;
    place->layout.dtype = view->dtype;
    return after.offset->kind == IR_CONST;
}

bool placement_take(ir_graph *graph, placement *place, const step *step) {
    int last = dims_last(ragged_dims(place));
    if (last >= 0 && step->dim == 0 && step->kind == STEP_REGROUP && step->count > last) {
        struct step rest = *step;
        rest.count -= last;
        take_items(place);
        return take_strided(graph, place, &rest);
    }
    if (last < 0 || step->dim > 0 || (step->kind != STEP_SELECT && step->kind != STEP_SLICE))
        return take_strided(graph, place, step);
    ir_node *x = placement_argument(graph, place);
    step_read(graph, step, x); /* for its checks */
    domain whole = domain_of(graph, x, x->rank);
    slice_range range = step_range(&whole, step, domain_length(&whole, 0));
    if (range.start.node->kind != IR_CONST || range.count.node->kind != IR_CONST)
        return false;
    if (step->kind == STEP_SELECT)
        return take_row(place, range.start.node->bits);
    return ir_is_const(range.step.node, 1) && take_rows(place, range.start.node->bits, range.count.node->bits);
}
