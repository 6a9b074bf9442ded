/* Tensors from Arrow arrays and streams. */
#include "runtime/core/error.h"
#include "runtime/core/util.h"
#include "runtime/exchange/arrow_extension.h"
#include "runtime/exchange/arrow_nulls.h"
#include "runtime/tensor/tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RECORD_LEVELS = 16 };

/* A tensor being described. A schema gives its type, which on its own is a tensor with no rows. */
typedef struct draft {
    serrate_dtype dtype;
    int rank;
    bool only_nulls; /* Arrow's null type, which it infers for lists that are all empty */
    bool is_bool8;   /* booleans that are bytes, where Arrow's own are bits */
    int64_t sizes[SERRATE_MAX_RANK];
    serrate_rows rows[SERRATE_MAX_RANK]; /* by dimension */
    const void *data;
    int64_t item_count;

    const struct ArrowSchema *schema;
    int64_t fields[MOST_RECORD_LEVELS]; /* which child to take of each record on the way */
    bool drops_nulls, fills_nulls;
    serrate_value fill;
} draft;

/* The dimensions that users see. They are a draft's, but that a fixed-shape tensor's list stands for all of its own. */
typedef struct presentation {
    bool differs, is_permuted;
    int rank;
    int64_t sizes[SERRATE_MAX_RANK];
    /* One step along a dimension is `steps` along the draft's dimension `stored_dims`. */
    int stored_dims[SERRATE_MAX_RANK];
    int64_t steps[SERRATE_MAX_RANK];
} presentation;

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
    type->is_bool8 = strcmp(schema->format, "c") == 0 && arrow_is_extension(schema, "arrow.bool8");
    if (type->is_bool8) {
        type->dtype = SERRATE_BOOL;
        return SERRATE_OK;
    }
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

static serrate_status refuse_rank(serrate_error *err) {
    return error_set(err, SERRATE_BAD_VALUE, "the Arrow array has more than %d dimensions", SERRATE_MAX_RANK);
}

/* Adds what a list stands for. An extension type that we do not know is read as its storage, as Arrow prescribes. */
static serrate_status present_list(const struct ArrowSchema *list, int stored_dim, int64_t size, presentation *shown,
                                   serrate_error *err) {
    arrow_shape shape = {1, {size}, {1}};
    if (size == SERRATE_RAGGED && shown->is_permuted)
        return error_set(err, SERRATE_UNSUPPORTED,
                         "an Arrow fixed-shape tensor with a permutation cannot have lists as its elements");
    if (size != SERRATE_RAGGED && arrow_is_extension(list, "arrow.fixed_shape_tensor")) {
        TRY(arrow_read_shape(list, size, &shape, err));
        shown->differs = true;
        shown->is_permuted |= shape.is_permuted;
    }
    if (shown->rank + shape.rank > SERRATE_MAX_RANK)
        return refuse_rank(err);
    for (int dim = 0; dim < shape.rank; dim++, shown->rank++) {
        shown->sizes[shown->rank] = shape.sizes[dim];
        shown->stored_dims[shown->rank] = stored_dim;
        shown->steps[shown->rank] = shape.strides[dim];
    }
    return SERRATE_OK;
}

static serrate_status find_field(const struct ArrowSchema *record, const serrate_arrow_options *options, int depth,
                                 int64_t *field, serrate_error *err) {
    if (depth >= options->field_count)
        return error_set(err, SERRATE_BAD_CALL,
                         "the Arrow data is a table or holds structs: take each column or field by its name");
    for (*field = 0; *field < record->n_children; ++*field)
        if (record->children[*field]->name && strcmp(record->children[*field]->name, options->fields[depth]) == 0)
            return SERRATE_OK;
    return error_set(err, SERRATE_BAD_VALUE, "the Arrow data has no field '%s'", options->fields[depth]);
}

static serrate_status read_null_policy(const serrate_value *nulls, draft *type, serrate_error *err) {
    const char *text = nulls->kind == SERRATE_KIND_TEXT && nulls->as.text ? nulls->as.text : "";
    type->fill = *nulls;
    type->fills_nulls =
        nulls->kind == SERRATE_KIND_BOOL || nulls->kind == SERRATE_KIND_INT || nulls->kind == SERRATE_KIND_FLOAT;
    type->drops_nulls = strcmp(text, "drop") == 0;
    if (!type->fills_nulls && !type->drops_nulls && nulls->kind != SERRATE_KIND_NONE && strcmp(text, "error") != 0)
        return error_set(err, SERRATE_BAD_VALUE, "nulls= takes \"error\", \"drop\" or a number");
    return SERRATE_OK;
}

static serrate_status read_schema(const struct ArrowSchema *schema, const serrate_arrow_options *options, draft *type,
                                  presentation *shown, serrate_error *err) {
    *shown = (presentation){.rank = 1, .steps = {1}};
    *type = (draft){.rank = 1, .schema = schema};
    TRY(read_null_policy(&options->nulls, type, err));
    for (int depth = 0;; schema = schema->children[0]) {
        for (; arrow_is_record(schema); schema = schema->children[type->fields[depth++]])
            TRY(find_field(schema, options, depth, &type->fields[depth], err));
        bool is_large = strcmp(schema->format, "+L") == 0;
        bool is_fixed = arrow_is_fixed_list(schema);
        if (!is_fixed && !arrow_is_list(schema) && depth < options->field_count)
            return error_set(err, SERRATE_BAD_VALUE, "the Arrow data has no field '%s'", options->fields[depth]);
        if (!is_fixed && !arrow_is_list(schema))
            return read_dtype(schema, type, err);
        if (type->rank == SERRATE_MAX_RANK)
            return refuse_rank(err);
        int64_t size = is_fixed ? strtoll(schema->format + 3, NULL, 10) : SERRATE_RAGGED;
        if (schema->n_children != 1 || (is_fixed && size < 0))
            return error_set(err, SERRATE_BAD_VALUE, "the Arrow list type '%s' is malformed", schema->format);
        TRY(present_list(schema, type->rank, size, shown, err));
        type->sizes[type->rank] = size;
        type->rows[type->rank++] = (serrate_rows){no_offsets, 1, is_large ? SERRATE_INT64 : SERRATE_INT32};
    }
}

static void release_stored(void *stored) {
    serrate_tensor_release(stored);
}

/* Takes over the reference to `stored` if it succeeds. */
static serrate_status present(serrate_tensor *stored, const presentation *shown, serrate_tensor **out,
                              serrate_error *err) {
    if (!shown->differs) {
        *out = stored;
        return SERRATE_OK;
    }
    int64_t sizes[SERRATE_MAX_RANK];
    int64_t strides[SERRATE_MAX_RANK];
    for (int dim = 0; dim < shown->rank; dim++) {
        sizes[dim] = dim == 0 ? stored->sizes[0] : shown->sizes[dim];
        strides[dim] = saturating_mul(shown->steps[dim], stored->strides[shown->stored_dims[dim]]);
    }
    serrate_layout layout = {.struct_size = sizeof layout};
    serrate_tensor_layout(stored, &layout);
    layout.rank = shown->rank;
    layout.sizes = sizes;
    layout.strides = strides;
    layout.resizable = false;
    return serrate_tensor_wrap(&layout, release_stored, stored, out, err);
}

/* The part of one nested array that the tensor reaches: its positions from `first` up to `last`, position zero being
 * slot `origin` of the array's buffers. */
typedef struct reach {
    const struct ArrowArray *array;
    int64_t origin, first, last;
} reach;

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
    /* What could not be borrowed. Only the part that the tensor reaches is copied. */
    memory_buffer values, offsets[SERRATE_MAX_RANK];
} holding;

static void release_holding(void *owner) {
    holding *held = owner;
    if (held->array.release)
        held->array.release(&held->array);
    memory_return_buffer(held->values);
    for (int dim = 0; dim < SERRATE_MAX_RANK; dim++)
        memory_return_buffer(held->offsets[dim]);
    memory_free(held);
}

static serrate_status take_copy(memory_buffer *buffer, int64_t count, serrate_dtype dtype, serrate_error *err) {
    *buffer = memory_take_buffer((size_t)saturating_mul(count, serrate_dtype_size(dtype)));
    if (!buffer->data)
        return error_set(err, SERRATE_NO_MEMORY, "no memory to copy %" PRId64 " items of an Arrow array", count);
    return SERRATE_OK;
}

/* Copies the offsets of the rows that `lists` reaches, so that both the rows and their items count from zero. */
static serrate_status copy_offsets(serrate_rows *view, const reach *lists, memory_buffer *copy, serrate_error *err) {
    serrate_dtype dtype = view->offset_dtype;
    if (view->offsets == no_offsets)
        return SERRATE_OK;
    view->offset_count = lists->last - lists->first + 1;
    TRY(take_copy(copy, view->offset_count, dtype, err));
    int64_t base = element_load(dtype, view->offsets, lists->first);
    for (int64_t row = 0; row < view->offset_count; row++) {
        /* An offset below the first stays below it, for the tensor's own check to find. */
        int64_t offset = max_i64(element_load(dtype, view->offsets, lists->first + row), -1);
        element_store(dtype, copy->data, row, offset - base);
    }
    view->offsets = copy->data;
    return SERRATE_OK;
}

/* Any byte but zero is true in Arrow, while a tensor's true is one. */
static bool has_other_truths(const uint8_t *bytes, int64_t count) {
    uint8_t all = 0;
    for (int64_t i = 0; i < count; i++)
        all |= bytes[i];
    return all > 1;
}

static serrate_status copy_values(draft *into, const uint8_t *values, const reach *at, memory_buffer *copy,
                                  serrate_error *err) {
    int64_t count = at->last - at->first;
    int64_t start = at->origin + at->first;
    int64_t item_bytes = serrate_dtype_size(into->dtype);
    TRY(take_copy(copy, count, into->dtype, err));
    uint8_t *bytes = copy->data;
    into->data = bytes;
    for (int64_t i = 0; into->dtype == SERRATE_BOOL && i < count; i++)
        bytes[i] = into->is_bool8 ? values[start + i] != 0 : arrow_bit_at(values, start + i);
    if (into->dtype != SERRATE_BOOL && count > 0 && values)
        memcpy(bytes, values + (start * item_bytes), (size_t)(count * item_bytes));
    return SERRATE_OK;
}

static bool can_borrow_values(const draft *type, const uint8_t *values, const reach *at) {
    if (type->only_nulls)
        return at->first == at->last;
    if (type->is_bool8)
        return !values || !has_other_truths(values + at->origin + at->first, at->last - at->first);
    return type->dtype != SERRATE_BOOL && tensor_is_aligned(values, type->dtype);
}

/* Borrows the buffers as they are if it can. If not, the tensor starts at the first item that it reaches. */
static serrate_status find_buffers(draft *into, const reach *reaches, holding *held, serrate_error *err) {
    const reach *leaf = &reaches[into->rank - 1];
    const uint8_t *values = into->only_nulls ? NULL : leaf->array->buffers[ARROW_VALUES];
    bool borrows_values = can_borrow_values(into, values, leaf);
    bool borrows_offsets = borrows_values;
    for (int dim = 1; dim < into->rank; dim++)
        borrows_offsets &= tensor_is_aligned(into->rows[dim].offsets, into->rows[dim].offset_dtype);
    for (int dim = 1; dim < into->rank && !borrows_offsets; dim++) {
        if (into->sizes[dim] != SERRATE_RAGGED)
            continue;
        TRY(copy_offsets(&into->rows[dim], &reaches[dim - 1], &held->offsets[dim], err));
        into->item_count = reaches[dim].last - reaches[dim].first;
    }
    if (!borrows_values)
        return copy_values(into, values, leaf, &held->values, err);
    int64_t start = leaf->origin + (borrows_offsets ? 0 : leaf->first);
    into->data = values ? values + (start * serrate_dtype_size(into->dtype)) : NULL;
    return SERRATE_OK;
}

/* Goes from the records at one depth to the field that is wanted, noting the nulls among them. */
static serrate_status enter_records(const draft *type, const struct ArrowSchema **schema, int *depth, reach *at,
                                    null_marks *found, serrate_error *err) {
    while (arrow_is_record(*schema)) {
        const struct ArrowArray *records = at->array;
        if (records->n_children != (*schema)->n_children || records->offset < 0 || at->first < 0 ||
            at->first > at->last ||
            saturating_add(at->origin, at->last) > saturating_add(records->offset, records->length))
            return error_set(err, SERRATE_BAD_VALUE,
                             "the records of the Arrow array do not match its schema or its lists");
        TRY(type->drops_nulls ? arrow_mark_incomplete(found, *schema, records, at->origin, err)
                              : arrow_mark_nulls(found, *schema, records, at->origin, NULL_REPLACED, err));
        int64_t field = type->fields[(*depth)++];
        *schema = (*schema)->children[field];
        at->array = records->children[field];
        at->origin = saturating_add(at->origin, at->array->offset);
    }
    return SERRATE_OK;
}

static serrate_status find_reaches(draft *made, const struct ArrowArray *array, reach *reaches, null_marks *found,
                                   serrate_error *err) {
    const struct ArrowSchema *schema = made->schema;
    for (int dim = 0, depth = 0; dim < made->rank; dim++) {
        reach *at = &reaches[dim];
        *at = dim == 0 ? (reach){array, array->offset, 0, array->length} : descend(made, dim, at - 1);
        schema = dim == 0 ? schema : schema->children[0];
        found[dim] = (null_marks){at->first, at->last};
        TRY(enter_records(made, &schema, &depth, at, &found[dim], err));
        TRY(check_reach(made, dim, at, err));
        null_mark mark = made->drops_nulls && !arrow_is_list(schema) ? NULL_DROPPED : NULL_REPLACED;
        TRY(arrow_mark_nulls(&found[dim], schema, at->array, at->origin, mark, err));
        if (found[dim].marks && !made->drops_nulls && !made->fills_nulls)
            return error_set(
                err, SERRATE_BAD_VALUE,
                "dimension %d of the Arrow array has nulls: read it with from_arrow(x, nulls=\"drop\"), or "
                "give nulls= a number to fill them with. Arrow's own fill_null reaches only the outer dimension",
                dim);
    }
    return SERRATE_OK;
}

/* Takes over the reference to `*tensor`, and leaves that NULL if it fails. */
static serrate_status remove_nulls(const draft *type, const null_marks *found, serrate_tensor **tensor,
                                   serrate_error *err) {
    bool has_nulls = false;
    for (int dim = 0; dim < type->rank; dim++)
        has_nulls |= found[dim].marks != NULL;
    if (!has_nulls)
        return SERRATE_OK;
    serrate_tensor *source = *tensor;
    *tensor = NULL;
    element fill = 0;
    serrate_status status = type->fills_nulls ? arrow_fill_element(&type->fill, type->dtype, &fill, err) : SERRATE_OK;
    if (status == SERRATE_OK)
        status = arrow_remove_nulls(source, found, fill, tensor, err);
    serrate_tensor_release(source);
    return status;
}

static serrate_status wrap_buffers(draft *made, const reach *reaches, holding *held, serrate_tensor **out,
                                   serrate_error *err) {
    serrate_status status = find_buffers(made, reaches, held, err);
    if (status == SERRATE_OK)
        status = wrap(made, release_holding, held, out, err);
    if (status != SERRATE_OK)
        release_holding(held);
    return status;
}

/* On success `array` has been moved into the tensor, unless that is a copy. */
static serrate_status import(const draft *type, const presentation *shown, struct ArrowArray *array,
                             serrate_tensor **out, serrate_error *err) {
    draft made = *type;
    made.sizes[0] = array->length;
    reach reaches[SERRATE_MAX_RANK];
    null_marks found[SERRATE_MAX_RANK] = {0};
    serrate_status status = find_reaches(&made, array, reaches, found, err);
    holding *held = status == SERRATE_OK ? memory_allocate(sizeof *held) : NULL;
    if (status == SERRATE_OK && !held)
        status = error_set(err, SERRATE_NO_MEMORY, "no memory for an Arrow array");
    serrate_tensor *borrowed = NULL;
    if (status == SERRATE_OK)
        status = wrap_buffers(&made, reaches, held, &borrowed, err);
    serrate_tensor *stored = borrowed;
    if (status == SERRATE_OK)
        status = remove_nulls(&made, found, &stored, err);
    for (int dim = 0; dim < made.rank; dim++)
        memory_free(found[dim].marks);
    TRY(status);
    bool is_copy = stored != borrowed;
    status = present(stored, shown, out, err);
    if (status != SERRATE_OK) {
        serrate_tensor_release(stored);
    } else if (!is_copy) {
        held->array = *array;
        array->release = NULL;
    }
    return status;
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
    presentation shown;
    TRY(read_schema(schema, &(serrate_arrow_options){0}, &type, &shown, err));
    return import(&type, &shown, array, out, err);
}

/* --- Several chunks --- */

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
    return import(type, &(presentation){.differs = false}, array, &(*out)->tensor, err);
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

/* Makes one tensor of the chunks, if `status` says that they were all read, and frees them. */
static serrate_status finish_chunks(serrate_status status, chunk *chunks, draft *type, const presentation *shown,
                                    serrate_tensor **out, serrate_error *err) {
    serrate_tensor *stored = NULL;
    if (status == SERRATE_OK && chunks && !chunks->next)
        stored = serrate_tensor_retain(chunks->tensor);
    else if (status == SERRATE_OK)
        status = join(chunks, type, &stored, err);
    if (status == SERRATE_OK)
        status = present(stored, shown, out, err);
    if (status != SERRATE_OK)
        serrate_tensor_release(stored);
    while (chunks) {
        chunk *next = chunks->next;
        serrate_tensor_release(chunks->tensor);
        memory_free(chunks);
        chunks = next;
    }
    return status;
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
    presentation shown;
    chunk *chunks = NULL;
    serrate_status status = read_schema(&schema, &(serrate_arrow_options){0}, &type, &shown, err);
    if (status == SERRATE_OK)
        status = read_chunks(stream, &type, &chunks, err);
    schema.release(&schema);
    return finish_chunks(status, chunks, &type, &shown, out, err);
}

/* The caller's arrays stay its own. Each is lent to import() as a copy, whose release drops one share in them all. */
typedef struct lending {
    atomic_int shares;
    void (*release)(void *owner);
    void *owner;
} lending;

static void drop_share(lending *loan) {
    if (atomic_fetch_sub(&loan->shares, 1) > 1)
        return;
    if (loan->release)
        loan->release(loan->owner);
    memory_free(loan);
}

static void release_lent(struct ArrowArray *array) {
    drop_share(array->private_data);
    array->release = NULL;
}

static serrate_status borrow_chunks(const struct ArrowArray *const *arrays, int count, const draft *type, lending *loan,
                                    chunk **end, serrate_error *err) {
    for (int i = 0; i < count; i++) {
        if (!arrays[i] || !arrays[i]->release)
            return error_set(err, SERRATE_BAD_VALUE, "the Arrow array has already been released or moved");
        struct ArrowArray lent = *arrays[i];
        if (lent.length == 0 && count > 1)
            continue;
        lent.release = release_lent;
        lent.private_data = loan;
        serrate_status status = import_chunk(type, &lent, end, err);
        atomic_fetch_add(&loan->shares, lent.release == NULL);
        TRY(status);
        end = &(*end)->next;
    }
    return SERRATE_OK;
}

serrate_status serrate_tensor_borrow_arrow(const struct ArrowSchema *schema, const struct ArrowArray *const *chunks,
                                           int chunk_count, const serrate_arrow_options *options, serrate_tensor **out,
                                           serrate_error *err) {
    NEED(out, err);
    *out = NULL;
    NEED(schema, err);
    serrate_arrow_options known = {0};
    if (options)
        COPY_SHARED_FIELDS(&known, options, options->struct_size);
    if (chunk_count < 0 || (chunk_count > 0 && !chunks) || !schema->release || known.field_count < 0 ||
        known.field_count > MOST_RECORD_LEVELS || (known.field_count > 0 && !known.fields))
        return error_set(err, SERRATE_BAD_CALL,
                         "borrowing Arrow data needs its schema, its chunks and at most %d field names",
                         MOST_RECORD_LEVELS);
    draft type;
    presentation shown;
    TRY(read_schema(schema, &known, &type, &shown, err));
    lending *loan = memory_allocate(sizeof *loan);
    if (!loan)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for an Arrow array");
    *loan = (lending){1, NULL, known.owner};
    chunk *parts = NULL;
    serrate_status status = borrow_chunks(chunks, chunk_count, &type, loan, &parts, err);
    status = finish_chunks(status, parts, &type, &shown, out, err);
    loan->release = status == SERRATE_OK ? known.release : NULL;
    drop_share(loan);
    return status;
}
