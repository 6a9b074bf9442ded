/* Finding the nulls of Arrow arrays, and dropping or replacing them. */
#include "runtime/exchange/arrow_nulls.h"

#include "runtime/core/error.h"
#include "runtime/core/util.h"

#include <math.h>
#include <string.h>

serrate_status arrow_mark_nulls(null_marks *found, const struct ArrowSchema *schema, const struct ArrowArray *array,
                                int64_t origin, null_mark mark, serrate_error *err) {
    /* The null type has no buffers. Unions and run-end encodings keep their nulls elsewhere, and are never read. */
    bool is_all_null = strcmp(schema->format, "n") == 0;
    bool has_bits = !is_all_null && array->n_buffers > 0 && strncmp(schema->format, "+u", 2) != 0;
    const uint8_t *validity = has_bits && array->null_count != 0 ? array->buffers[ARROW_VALIDITY] : NULL;
    for (int64_t position = found->first; (validity || is_all_null) && position < found->last; position++) {
        if (validity && arrow_bit_at(validity, origin + position))
            continue;
        if (!found->marks)
            found->marks = memory_allocate((size_t)(found->last - found->first));
        if (!found->marks)
            return error_set(err, SERRATE_NO_MEMORY, "no memory to note the nulls of an Arrow array");
        uint8_t *noted = &found->marks[position - found->first];
        *noted = (uint8_t)max_i64(*noted, mark);
    }
    return SERRATE_OK;
}

serrate_status arrow_mark_incomplete(null_marks *found, const struct ArrowSchema *schema,
                                     const struct ArrowArray *array, int64_t origin, serrate_error *err) {
    if (arrow_is_list(schema))
        return SERRATE_OK;
    bool is_record = arrow_is_record(schema);
    if (saturating_add(origin, found->last) > saturating_add(array->offset, array->length) ||
        (is_record && array->n_children != schema->n_children))
        return error_set(err, SERRATE_BAD_VALUE, "a field of the Arrow array does not match its record");
    TRY(arrow_mark_nulls(found, schema, array, origin, NULL_DROPPED, err));
    for (int64_t i = 0; is_record && i < array->n_children; i++) {
        const struct ArrowArray *field = array->children[i];
        TRY(arrow_mark_incomplete(found, schema->children[i], field, saturating_add(origin, field->offset), err));
    }
    return SERRATE_OK;
}

serrate_status arrow_fill_element(const serrate_value *number, serrate_dtype dtype, element *out, serrate_error *err) {
    bool is_real = number->kind == SERRATE_KIND_FLOAT;
    int64_t integer = number->kind == SERRATE_KIND_BOOL ? number->as.boolean : number->as.integer;
    double real = is_real ? number->as.real : (double)integer;
    if (dtype_is_float(dtype)) {
        *out = element_from_double(dtype, real);
        return SERRATE_OK;
    }
    bool is_whole = !is_real || (real == trunc(real) && fabs(real) < 0x1p63);
    *out = is_real && is_whole ? (int64_t)real : integer;
    int64_t stored = 0;
    element_store(dtype, &stored, 0, *out);
    bool fits = dtype == SERRATE_BOOL ? *out == 0 || *out == 1 : element_load(dtype, &stored, 0) == *out;
    if (!is_whole || !fits || (dtype_is_unsigned(dtype) && *out < 0))
        return error_set(err, SERRATE_BAD_VALUE, "the number for nulls= does not fit the data, which is %s",
                         serrate_dtype_name(dtype));
    return SERRATE_OK;
}

/* One walk counts what stays, and a second copies it. */
typedef struct removal {
    const serrate_tensor *source;
    const null_marks *found;
    element fill;
    int64_t counts[SERRATE_MAX_RANK];   /* the positions kept so far */
    int64_t *lengths[SERRATE_MAX_RANK]; /* of each ragged dimension's rows; NULL where they are not wanted */
    void *values;                       /* likewise */
    int torn_dim;                       /* a regular dimension that would lose an item; or zero */
} removal;

/* Takes the positions of `dim` from `first` up to `last`, and returns how many stay. */
static int64_t keep(removal *state, int dim, int64_t first, int64_t last, bool is_within_null) {
    const serrate_tensor *source = state->source;
    const null_marks *found = &state->found[dim];
    bool is_leaf = dim == source->type.rank - 1;
    const row_partition *rows = is_leaf ? NULL : source->partitions[dim + 1];
    /* The tensor's positions start where the marks do, but may be numbered from elsewhere. */
    static const int64_t zeros[SERRATE_MAX_RANK];
    int64_t origin = found->marks ? tensor_position(source, dim + 1, zeros) : 0;
    int64_t earlier = state->counts[dim];
    for (int64_t position = first; position < last; position++) {
        null_mark mark = is_within_null ? NULL_REPLACED : found->marks ? found->marks[position - origin] : NOT_NULL;
        if (mark == NULL_DROPPED) {
            state->torn_dim = dim > 0 && !source->partitions[dim] ? dim : state->torn_dim;
            continue;
        }
        int64_t place = state->counts[dim]++;
        if (is_leaf && state->values) {
            serrate_dtype dtype = source->type.dtype;
            element_store(dtype, state->values, place,
                          mark ? state->fill : element_load(dtype, source->data, position));
        } else if (rows) {
            int64_t length = mark ? 0
                                  : keep(state, dim + 1, partition_offset(rows, position),
                                         partition_offset(rows, position + 1), false);
            if (state->lengths[dim + 1])
                state->lengths[dim + 1][place] = length;
        } else if (!is_leaf) {
            keep(state, dim + 1, position * source->sizes[dim + 1], (position + 1) * source->sizes[dim + 1], mark);
        }
    }
    return state->counts[dim] - earlier;
}

static serrate_status allocate_kept(removal *state, serrate_tensor **out, serrate_error *err) {
    const serrate_tensor *source = state->source;
    int64_t sizes[SERRATE_MAX_RANK];
    memcpy(sizes, source->sizes, sizeof sizes);
    sizes[0] = keep(state, 0, 0, source->sizes[0], false);
    if (state->torn_dim)
        return error_set(err, SERRATE_BAD_VALUE,
                         "dimension %d of the Arrow array has a fixed size, so its nulls cannot be dropped: give "
                         "nulls= a number",
                         state->torn_dim);
    row_partition *rows[SERRATE_MAX_RANK] = {0};
    serrate_status status = SERRATE_OK;
    for (int dim = 1; dim < source->type.rank && status == SERRATE_OK; dim++)
        if (source->partitions[dim])
            status = partition_from_lengths(state->lengths[dim], state->counts[dim - 1], 0, NULL, &rows[dim], err);
    if (status == SERRATE_OK)
        status = tensor_allocate(source->type.dtype, source->type.rank, sizes, rows, out, err);
    for (int dim = 1; dim < source->type.rank; dim++)
        partition_release(rows[dim]);
    return status;
}

serrate_status arrow_remove_nulls(const serrate_tensor *source, const null_marks *found, element fill,
                                  serrate_tensor **out, serrate_error *err) {
    removal counting = {source, found, fill};
    serrate_status status = SERRATE_OK;
    for (int dim = 1; dim < source->type.rank && status == SERRATE_OK; dim++) {
        if (!source->partitions[dim])
            continue;
        counting.lengths[dim] = memory_allocate((size_t)(1 + tensor_position_count(source, dim)) * sizeof(int64_t));
        if (!counting.lengths[dim])
            status = error_set(err, SERRATE_NO_MEMORY, "no memory for the lengths of an Arrow array's rows");
    }
    if (status == SERRATE_OK)
        status = allocate_kept(&counting, out, err);
    for (int dim = 1; dim < source->type.rank; dim++)
        memory_free(counting.lengths[dim]);
    TRY(status);
    keep(&(removal){source, found, fill, .values = (*out)->data}, 0, 0, source->sizes[0], false);
    (*out)->read_only = true;
    return SERRATE_OK;
}
