/* Tensors from Arrow arrays and streams. */
#include "runtime/core/error.h"
#include "runtime/core/util.h"
#include "runtime/exchange/arrow.h"
#include "runtime/tensor/tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A tensor being described. A schema gives its type, which on its own is a tensor with no rows. */
typedef struct draft {
    serrate_dtype dtype;
    int rank;
    bool only_nulls; /* Arrow's null type, which it infers for lists that are all empty */
    int64_t sizes[SERRATE_MAX_RANK];
    serrate_rows rows[SERRATE_MAX_RANK]; /* by dimension */
    const void *data;
    int64_t item_count;
} draft;

static const int64_t no_offsets[1];

static serrate_status wrap(const draft *from, void (*release)(void *owner), void *owner, serrate_tensor **out,
                           serrate_error *err) {
    serrate_rows ragged[SERRATE_MAX_RANK];
    int ragged_count = 0;
    for (int dim = 1; dim < from->rank; dim++)
        if (from->sizes[dim] == SERRATE_RAGGED)
            ragged[ragged_count++] = from->rows[dim];
    serrate_layout layout = {.struct_size = sizeof layout,
                             .dtype = from->dtype,
                             .rank = from->rank,
                             .sizes = from->sizes,
                             .rows = ragged,
                             .data = (void *)from->data,
                             .item_count = from->item_count,
                             .read_only = true};
    return serrate_tensor_wrap(&layout, release, owner, out, err);
}

static serrate_status read_dtype(const struct ArrowSchema *schema, draft *type, serrate_error *err) {
    if (schema->dictionary)
        return error_set(err, SERRATE_BAD_CALL, "the Arrow array is dictionary-encoded: decode it first");
    if (strcmp(schema->format, "+s") == 0)
        return error_set(err, SERRATE_BAD_CALL,
                         "the Arrow data is a table or holds structs: pass each column or field as its own tensor");
    type->only_nulls = strcmp(schema->format, "n") == 0;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        type->dtype = (serrate_dtype)dtype;
        const char *format = arrow_format_of(type->dtype);
        if (type->only_nulls ? dtype == SERRATE_FLOAT32 : format && strcmp(schema->format, format) == 0)
            return SERRATE_OK;
    }
    return error_set(err, SERRATE_BAD_CALL,
                     "the Arrow type with format '%s' is not supported: cast it to numbers, booleans or lists of them",
                     schema->format);
}

static serrate_status read_schema(const struct ArrowSchema *schema, draft *type, serrate_error *err) {
    for (*type = (draft){.rank = 1};; schema = schema->children[0]) {
        bool is_large = strcmp(schema->format, "+L") == 0;
        bool is_fixed = strncmp(schema->format, "+w:", 3) == 0;
        if (!is_large && !is_fixed && strcmp(schema->format, "+l") != 0)
            return read_dtype(schema, type, err);
        if (type->rank == SERRATE_MAX_RANK)
            return error_set(err, SERRATE_BAD_VALUE, "the Arrow array has more than %d dimensions", SERRATE_MAX_RANK);
        int64_t size = is_fixed ? strtoll(schema->format + 3, NULL, 10) : SERRATE_RAGGED;
        if (schema->n_children != 1 || (is_fixed && size < 0))
            return error_set(err, SERRATE_BAD_VALUE, "the Arrow list type '%s' is malformed", schema->format);
        type->sizes[type->rank] = size;
        type->rows[type->rank++] = (serrate_rows){no_offsets, 1, is_large ? SERRATE_INT64 : SERRATE_INT32};
    }
}

/* The part of one nested array that the tensor reaches: its positions from `first` up to `last`, position zero being
 * slot `origin` of the array's buffers. */
typedef struct reach {
    const struct ArrowArray *array;
    int64_t origin, first, last;
} reach;

static bool bit_at(const uint8_t *bits, int64_t index) {
    return (bits[index / 8] >> (index % 8)) & 1;
}

static bool reaches_null(const reach *at, bool only_nulls) {
    if (only_nulls)
        return at->first < at->last;
    const uint8_t *validity = at->array->buffers[ARROW_VALIDITY];
    for (int64_t position = at->first; validity && at->array->null_count != 0 && position < at->last; position++)
        if (!bit_at(validity, at->origin + position))
            return true;
    return false;
}

static serrate_status check_reach(const draft *type, int dim, const reach *at, serrate_error *err) {
    const struct ArrowArray *array = at->array;
    bool is_leaf = dim == type->rank - 1;
    bool only_nulls = is_leaf && type->only_nulls;
    int buffer_count = is_leaf || type->sizes[dim + 1] == SERRATE_RAGGED ? 2 : 1;
    if (array->n_children != !is_leaf || array->offset < 0 || (!only_nulls && array->n_buffers != buffer_count))
        return error_set(err, SERRATE_BAD_VALUE, "dimension %d of the Arrow array does not match its schema", dim);
    if (at->first < 0 || at->first > at->last ||
        saturating_add(at->origin, at->last) > saturating_add(array->offset, array->length))
        return error_set(err, SERRATE_BAD_VALUE,
                         "dimension %d of the Arrow array has %" PRId64 " items, but its lists run from %" PRId64
                         " to %" PRId64,
                         dim, array->length, at->first, at->last);
    if (!only_nulls && buffer_count == 2 && !array->buffers[ARROW_VALUES] && at->first < at->last)
        return error_set(err, SERRATE_BAD_VALUE, "dimension %d of the Arrow array has no buffer", dim);
    if (reaches_null(at, only_nulls))
        return error_set(err, SERRATE_BAD_VALUE,
                         "dimension %d of the Arrow array has nulls: replace them (fill_null) or drop them (drop_null)",
                         dim);
    return SERRATE_OK;
}

/* Goes from a list array to its items, which are dimension `dim`. */
static reach descend(draft *into, int dim, const reach *at) {
    const struct ArrowArray *child = at->array->children[0];
    int64_t size = into->sizes[dim];
    if (size != SERRATE_RAGGED)
        return (reach){child, saturating_add(child->offset, saturating_mul(at->origin, size)),
                       saturating_mul(at->first, size), saturating_mul(at->last, size)};
    serrate_rows *view = &into->rows[dim];
    const char *offsets = at->array->buffers[ARROW_OFFSETS];
    into->item_count = 0;
    if (!offsets || at->array->length == 0) /* producers leave out the one offset of an empty array */
        return (reach){child, child->offset, 0, 0};
    view->offsets = offsets + (at->origin * serrate_dtype_size(view->offset_dtype));
    view->offset_count = at->last + 1;
    into->item_count = element_load(view->offset_dtype, view->offsets, at->last);
    return (reach){child, child->offset, element_load(view->offset_dtype, view->offsets, at->first), into->item_count};
}

/* What an imported tensor keeps alive. */
typedef struct holding {
    struct ArrowArray array;
    memory_buffer booleans;
} holding;

static void release_holding(void *owner) {
    holding *held = owner;
    if (held->array.release)
        held->array.release(&held->array);
    memory_return_buffer(held->booleans);
    memory_free(held);
}

static serrate_status find_values(draft *into, const reach *at, holding *held, serrate_error *err) {
    const uint8_t *values = into->only_nulls ? NULL : at->array->buffers[ARROW_VALUES];
    if (into->dtype != SERRATE_BOOL) {
        into->data = values ? values + (at->origin * serrate_dtype_size(into->dtype)) : NULL;
        return SERRATE_OK;
    }
    held->booleans = memory_take_buffer((size_t)at->last);
    uint8_t *booleans = held->booleans.data;
    if (!booleans)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for %" PRId64 " booleans", at->last);
    memset(booleans, 0, (size_t)at->first);
    for (int64_t position = at->first; position < at->last; position++)
        booleans[position] = bit_at(values, at->origin + position);
    into->data = booleans;
    return SERRATE_OK;
}

static serrate_status import(const draft *type, struct ArrowArray *array, serrate_tensor **out, serrate_error *err) {
    draft made = *type;
    made.sizes[0] = array->length;
    reach at = {array, array->offset, 0, array->length};
    TRY(check_reach(&made, 0, &at, err));
    for (int dim = 1; dim < made.rank; dim++) {
        at = descend(&made, dim, &at);
        TRY(check_reach(&made, dim, &at, err));
    }
    holding *held = memory_allocate(sizeof *held);
    if (!held)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for an Arrow array");
    serrate_status status = find_values(&made, &at, held, err);
    if (status == SERRATE_OK)
        status = wrap(&made, release_holding, held, out, err);
    if (status != SERRATE_OK) {
        release_holding(held);
        return status;
    }
    held->array = *array;
    array->release = NULL;
    return SERRATE_OK;
}

serrate_status serrate_tensor_from_arrow(const struct ArrowSchema *schema, struct ArrowArray *array,
                                         serrate_tensor **out, serrate_error *err) {
    NEED(out, err);
    *out = NULL;
    NEED(schema, err);
    NEED(array, err);
    if (!schema->release || !array->release)
        return error_set(err, SERRATE_BAD_VALUE, "the Arrow array has already been released or moved");
    draft type;
    TRY(read_schema(schema, &type, err));
    return import(&type, array, out, err);
}

/* --- Streams --- */

typedef struct chunk {
    serrate_tensor *tensor;
    struct chunk *next;
} chunk;

static serrate_status stream_failure(struct ArrowArrayStream *stream, int code, serrate_error *err) {
    const char *reason = stream->get_last_error(stream);
    return error_set(err, SERRATE_BAD_VALUE, "reading the Arrow stream failed with code %d: %s", code,
                     reason ? reason : "it gave no reason");
}

static serrate_status import_chunk(const draft *type, struct ArrowArray *array, chunk **out, serrate_error *err) {
    *out = memory_allocate(sizeof **out);
    if (!*out)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for an Arrow chunk");
    return import(type, array, &(*out)->tensor, err);
}

/* Lists the chunks that have rows. The caller frees the list, after a failure too. */
static serrate_status read_chunks(struct ArrowArrayStream *stream, const draft *type, chunk **end, serrate_error *err) {
    for (;;) {
        struct ArrowArray array;
        int code = stream->get_next(stream, &array);
        if (code != 0)
            return stream_failure(stream, code, err);
        if (!array.release)
            return SERRATE_OK;
        serrate_status status = array.length != 0 ? import_chunk(type, &array, end, err) : SERRATE_OK;
        if (array.release)
            array.release(&array);
        TRY(status);
        if (*end)
            end = &(*end)->next;
    }
}

static serrate_status join_rows(const chunk *chunks, int dim, row_partition **out, serrate_error *err) {
    int64_t count = 0;
    for (const chunk *part = chunks; part; part = part->next)
        count += tensor_position_count(part->tensor, dim);
    memory_buffer buffer = memory_take_buffer((size_t)count * sizeof(int64_t));
    int64_t *next = buffer.data;
    if (!next)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for the lengths of %" PRId64 " rows", count);
    for (const chunk *part = chunks; part; part = part->next) {
        const row_partition *source = part->tensor->partitions[dim];
        for (int64_t row = source->first; row < source->last; row++)
            *next++ = partition_length(source, row);
    }
    serrate_status status = partition_from_lengths(buffer.data, count, 0, NULL, out, err);
    memory_return_buffer(buffer);
    return status;
}

static void join_values(const chunk *chunks, serrate_tensor *joined) {
    static const int64_t origin[SERRATE_MAX_RANK];
    int64_t element_bytes = serrate_dtype_size(joined->type.dtype);
    char *next = joined->data;
    for (const chunk *part = chunks; part; part = part->next) {
        size_t size_bytes = (size_t)(tensor_position_count(part->tensor, joined->type.rank) * element_bytes);
        if (size_bytes == 0)
            continue;
        const char *values = part->tensor->data;
        memcpy(next, values + (tensor_element_offset(part->tensor, origin) * element_bytes), size_bytes);
        next += size_bytes;
    }
}

static serrate_status join(const chunk *chunks, draft *type, serrate_tensor **out, serrate_error *err) {
    for (const chunk *part = chunks; part; part = part->next)
        type->sizes[0] += part->tensor->sizes[0];
    row_partition *joined[SERRATE_MAX_RANK] = {0};
    serrate_status status = SERRATE_OK;
    for (int dim = 1; dim < type->rank && status == SERRATE_OK; dim++)
        if (type->sizes[dim] == SERRATE_RAGGED)
            status = join_rows(chunks, dim, &joined[dim], err);
    if (status == SERRATE_OK)
        status = tensor_allocate(type->dtype, type->rank, type->sizes, joined, out, err);
    for (int dim = 1; dim < type->rank; dim++)
        partition_release(joined[dim]);
    TRY(status);
    join_values(chunks, *out);
    (*out)->read_only = true; /* whether a write succeeds must not depend on how the data was chunked */
    return SERRATE_OK;
}

serrate_status serrate_tensor_from_arrow_stream(struct ArrowArrayStream *stream, serrate_tensor **out,
                                                serrate_error *err) {
    NEED(out, err);
    *out = NULL;
    NEED(stream, err);
    if (!stream->release)
        return error_set(err, SERRATE_BAD_VALUE, "the Arrow stream has already been released or moved");
    struct ArrowSchema schema;
    int code = stream->get_schema(stream, &schema);
    if (code != 0)
        return stream_failure(stream, code, err);
    draft type;
    serrate_status status = read_schema(&schema, &type, err);
    schema.release(&schema);
    TRY(status);

    chunk *chunks = NULL;
    status = read_chunks(stream, &type, &chunks, err);
    if (status == SERRATE_OK && chunks && !chunks->next)
        *out = serrate_tensor_retain(chunks->tensor);
    else if (status == SERRATE_OK)
        status = join(chunks, &type, out, err);
    while (chunks) {
        chunk *next = chunks->next;
        serrate_tensor_release(chunks->tensor);
        memory_free(chunks);
        chunks = next;
    }
    return status;
}
