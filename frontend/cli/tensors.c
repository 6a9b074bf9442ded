/* Making and walking the command's tensors. */
#include "frontend/cli/tensors.h"

#include "frontend/cli/number.h"

#include <inttypes.h>
#include <string.h>

serrate_layout layout_of(const serrate_tensor *tensor) {
    serrate_layout layout = {.struct_size = sizeof layout};
    serrate_tensor_layout(tensor, &layout);
    return layout;
}

tensor_shape shape_of(const serrate_layout *layout) {
    tensor_shape shape = {layout->rank};
    for (int dim = 0; dim < layout->rank; dim++)
        shape.sizes[dim] = layout->sizes[dim];
    return shape;
}

bool replace_tensor(serrate_tensor **tensor, serrate_tensor *replacement) {
    if (!replacement)
        return false;
    serrate_tensor_release(*tensor);
    *tensor = replacement;
    return true;
}

bool move_tensor(serrate_tensor **tensor, const char *device, serrate_error *err) {
    if (!layout_of(*tensor).device && strcmp(device, "cpu") == 0)
        return true;
    serrate_tensor *moved;
    return serrate_tensor_to(*tensor, device, &moved, err) == SERRATE_OK && replace_tensor(tensor, moved);
}

bool enclose_tensor(serrate_tensor **tensor, serrate_error *err) {
    serrate_layout layout = layout_of(*tensor);
    int64_t sizes[SERRATE_MAX_RANK + 1] = {1};
    for (int dim = 0; dim < layout.rank; dim++)
        sizes[dim + 1] = layout.sizes[dim];
    layout.rank++;
    layout.sizes = sizes;
    layout.strides = NULL;
    return replace_tensor(tensor, create_tensor(layout, err));
}

serrate_tensor *create_tensor(serrate_layout layout, serrate_error *err) {
    serrate_tensor *tensor;
    layout.struct_size = sizeof layout;
    return serrate_tensor_create(&layout, &tensor, err) == SERRATE_OK ? tensor : NULL;
}

const serrate_rows *layout_rows(const serrate_layout *layout, int dim) {
    if (layout->sizes[dim] != SERRATE_RAGGED)
        return NULL;
    int level = 0;
    for (int before = 0; before < dim; before++)
        level += layout->sizes[before] == SERRATE_RAGGED;
    return &layout->rows[level];
}

int64_t layout_row_start(const serrate_layout *layout, int dim, int64_t position) {
    const serrate_rows *rows = layout_rows(layout, dim);
    return rows ? (int64_t)number_load(rows->offset_dtype, rows->offsets, position).integer
                : position * layout->sizes[dim];
}

int64_t layout_position_count(const serrate_layout *layout, int rank) {
    int64_t count = 1;
    for (int dim = 0; dim < rank; dim++)
        count = layout_row_start(layout, dim, count);
    return count;
}

int layout_last_ragged(const serrate_layout *layout) {
    int last = 0;
    for (int dim = 0; dim < layout->rank; dim++)
        if (layout->sizes[dim] == SERRATE_RAGGED)
            last = dim;
    return last;
}

/* Writes "[2][0]" for the element at `position`. */
static void write_index(const serrate_layout *layout, int rank, int64_t position, FILE *out) {
    if (rank == 0)
        return;
    int64_t row = 0;
    while (layout_row_start(layout, rank - 1, row + 1) <= position)
        row++;
    write_index(layout, rank - 1, row, out);
    fprintf(out, "[%" PRId64 "]", position - layout_row_start(layout, rank - 1, row));
}

static bool convert_values(const serrate_layout *from, const serrate_layout *to, serrate_error *err) {
    int64_t count = layout_position_count(from, from->rank);
    for (int64_t i = 0; i < count; i++) {
        number value = number_load(from->dtype, from->data, i);
        if (number_store(value, to->dtype, to->data, i))
            continue;
        char text[NUMBER_TEXT_BYTES];
        FILE *message = allocated(fmemopen(err->message, sizeof err->message, "w"));
        fputs("element", message);
        write_index(from, from->rank, i, message);
        fprintf(message, ": %s does not fit %s", number_format(value, from->dtype, text),
                serrate_dtype_name(to->dtype));
        fclose(message);
        return false;
    }
    return true;
}

bool convert_tensor(serrate_tensor **tensor, serrate_dtype dtype, serrate_error *err) {
    serrate_layout from = layout_of(*tensor);
    if (from.dtype == dtype)
        return true;
    serrate_layout to = from;
    to.dtype = dtype;
    to.data = NULL;
    serrate_tensor *converted = create_tensor(to, err);
    if (!converted)
        return false;
    to = layout_of(converted);
    bool ok = convert_values(&from, &to, err);
    serrate_tensor_release(ok ? *tensor : converted);
    if (ok)
        *tensor = converted;
    return ok;
}

static bool check_offsets(serrate_tensor **offsets, int level, serrate_error *err) {
    serrate_layout layout = layout_of(*offsets);
    if (level + 1 >= SERRATE_MAX_RANK)
        return FAIL(err, "a tensor has at most %d dimensions", SERRATE_MAX_RANK);
    if (layout.rank != 1)
        return FAIL(err, "offsets must have one dimension, but these have %d", layout.rank);
    if (layout.sizes[0] == 0)
        return FAIL(err, "the offsets are empty; they number one more than the rows");
    if (dtype_number_kind(layout.dtype) != NUMBER_INTEGER)
        return FAIL(err, "offsets must be integers, but these are %s", serrate_dtype_name(layout.dtype));
    return layout.dtype == SERRATE_INT32 || convert_tensor(offsets, SERRATE_INT64, err);
}

bool levels_add(offset_levels *levels, serrate_tensor *offsets, serrate_error *err) {
    if (!offsets || !check_offsets(&offsets, levels->count, err)) {
        serrate_tensor_release(offsets);
        return false;
    }
    serrate_layout layout = layout_of(offsets);
    levels->rows[levels->count] = (serrate_rows){layout.data, layout.sizes[0], layout.dtype};
    levels->offsets[levels->count++] = offsets;
    return true;
}

void levels_release(offset_levels *levels) {
    for (int level = 0; level < levels->count; level++)
        serrate_tensor_release(levels->offsets[level]);
    levels->count = 0;
}

serrate_tensor *nest_values(const serrate_tensor *values, const offset_levels *levels, serrate_error *err) {
    serrate_layout layout = layout_of(values);
    if (layout.rank == 0 || layout.rank + levels->count > SERRATE_MAX_RANK) {
        set_message(err, "the values have %d dimensions; with these offsets they may have 1 to %d", layout.rank,
                    SERRATE_MAX_RANK - levels->count);
        return NULL;
    }
    int64_t sizes[SERRATE_MAX_RANK] = {levels->rows[0].offset_count - 1};
    serrate_rows rows[SERRATE_MAX_RANK];
    memcpy(rows, levels->rows, sizeof rows);
    int rank = 1;
    while (rank <= levels->count)
        sizes[rank++] = SERRATE_RAGGED;
    for (int dim = 1, level = levels->count; dim < layout.rank; dim++) {
        sizes[rank++] = layout.sizes[dim];
        const serrate_rows *inner = layout_rows(&layout, dim);
        if (inner)
            rows[level++] = (serrate_rows){inner->offsets, inner->offset_count, inner->offset_dtype};
    }
    int64_t item_count = layout_position_count(&layout, layout_last_ragged(&layout) + 1);
    return create_tensor((serrate_layout){.dtype = layout.dtype,
                                          .rank = rank,
                                          .sizes = sizes,
                                          .rows = rows,
                                          .data = layout.data,
                                          .item_count = item_count},
                         err);
}
