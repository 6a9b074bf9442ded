/* Making and releasing tensors. */
#include "runtime/tensor/tensor.h"

#include "runtime/core/config.h"
#include "runtime/core/error.h"
#include "runtime/core/util.h"
#include "runtime/tensor/partition_away.h"

#include <inttypes.h>
#include <string.h>

struct tensor_storage {
    atomic_int references;
    memory_buffer owned; /* these two are empty if the values are borrowed */
    device_buffer owned_on_device;
    void (*release)(void *owner);
    void *owner;
    bool is_resizable;
};

_Static_assert(sizeof(struct tensor_storage) <= TENSOR_STORAGE_BYTES, "a workspace query counts on this");

static void release_storage(struct tensor_storage *storage) {
    if (!storage || atomic_fetch_sub_explicit(&storage->references, 1, memory_order_acq_rel) != 1)
        return;
    if (storage->release)
        storage->release(storage->owner);
    if (storage->owned_on_device.data)
        device_return_buffer(storage->owned_on_device);
    memory_return_buffer(storage->owned);
    memory_free(storage);
}

serrate_tensor *serrate_tensor_retain(serrate_tensor *tensor) {
    if (tensor)
        atomic_fetch_add_explicit(&tensor->references, 1, memory_order_relaxed);
    return tensor;
}

void serrate_tensor_release(serrate_tensor *tensor) {
    if (!tensor || atomic_fetch_sub_explicit(&tensor->references, 1, memory_order_acq_rel) != 1)
        return;
    for (int dim = 0; dim < tensor->type.rank; dim++)
        partition_release(tensor->partitions[dim]);
    release_storage(tensor->storage);
    memory_free(tensor->public_rows);
    memory_free(tensor);
}

static serrate_status no_memory(serrate_error *err) {
    return error_set(err, SERRATE_NO_MEMORY, "no memory for a tensor");
}

/* A tensor with its sizes, but no rows or values yet. */
static serrate_status begin(serrate_dtype dtype, int rank, const int64_t *sizes, serrate_tensor **out,
                            serrate_error *err) {
    serrate_tensor *tensor = *out = memory_allocate(sizeof *tensor);
    if (!tensor)
        return no_memory(err);
    atomic_init(&tensor->references, 1);
    tensor->type = (tensor_type){.dtype = (uint8_t)dtype, .rank = (uint8_t)rank};
    for (int dim = 0; dim < rank; dim++) {
        tensor->sizes[dim] = sizes[dim];
        if (sizes[dim] == SERRATE_RAGGED)
            tensor->type.ragged |= (uint16_t)dim_bit(dim);
        if (sizes[dim] == 1 && dim > 0)
            tensor->type.units |= (uint16_t)dim_bit(dim);
    }
    if (tensor->type.ragged)
        tensor->public_rows = memory_allocate((size_t)dims_count(tensor->type.ragged) * sizeof(serrate_rows));
    return tensor->type.ragged && !tensor->public_rows ? no_memory(err) : SERRATE_OK;
}

/* Takes over a reference to `partition`. */
static void attach_rows(serrate_tensor *tensor, int dim, row_partition *partition) {
    tensor->partitions[dim] = partition;
    tensor->public_rows[dims_count(tensor->type.ragged & dims_before(dim))] = partition->view;
    tensor->type.parents[dim] = (uint16_t)(partition->view.parents ? partition->view.parents : dims_before(dim));
    if (partition->view.offset_dtype == SERRATE_INT32)
        tensor->type.narrow_offsets |= (uint16_t)dim_bit(dim);
}

static serrate_status attach_storage(serrate_tensor *tensor, serrate_error *err) {
    tensor->storage = memory_allocate(sizeof *tensor->storage);
    if (!tensor->storage)
        return no_memory(err);
    atomic_init(&tensor->storage->references, 1);
    return SERRATE_OK;
}

/* Hands over a tensor under construction, or releases it. */
static serrate_status finish(serrate_status status, serrate_tensor *tensor, serrate_tensor **out) {
    if (status != SERRATE_OK)
        serrate_tensor_release(tensor);
    *out = status == SERRATE_OK ? tensor : NULL;
    return status;
}

#if PTRDIFF_MAX > INT32_MAX
#define SIZE_LIMITS "2^63 bytes, or 2^61 along an axis"
#else
#define SIZE_LIMITS "this machine's address space, or 2^61 along an axis"
#endif

/* Whether positions and byte offsets stay below 2^63, even in an empty tensor, and sizes below their limit; and whether
 * the values would fit the address space. */
static bool is_addressable(const serrate_tensor *tensor) {
    for (int dim = 0; dim < tensor->type.rank; dim++) {
        const row_partition *partition = tensor->partitions[dim];
        if ((partition ? partition_offset(partition, partition->last) : tensor->sizes[dim]) >= TENSOR_SIZE_LIMIT)
            return false;
    }
    int64_t span = serrate_dtype_size(tensor->type.dtype);
    for (int dim = tensor->type.rank - 1; dim >= 0 && span < INT64_MAX; dim--) {
        const row_partition *partition = tensor->partitions[dim];
        span = saturating_mul(
            span, max_i64(partition ? partition_offset(partition, partition->last) : tensor->sizes[dim], 1));
        if (partition)
            break;
    }
    bool has_short_addresses = PTRDIFF_MAX < INT64_MAX;
    return span < INT64_MAX && !(has_short_addresses && serrate_tensor_size_bytes(tensor) == PTRDIFF_MAX);
}

static void set_strides(serrate_tensor *tensor, const int64_t *strides) {
    int last = tensor->type.rank - 1;
    int64_t packed_stride = 1;
    bool is_packed = true;
    bool is_empty = false;
    int packing = TENSOR_STRIDED;
    for (int dim = last; dim >= 0 && dim >= dims_last(tensor->type.ragged); dim--) {
        tensor->strides[dim] = strides && tensor->sizes[dim] != 1 ? strides[dim] : packed_stride;
        is_packed &= tensor->strides[dim] == packed_stride;
        is_empty |= tensor->sizes[dim] == 0;
        if (packing == TENSOR_STRIDED && tensor->strides[dim] == 1 && tensor->sizes[dim] != 1)
            packing = TENSOR_UNIT_STRIDE + dim;
        packed_stride *= max_i64(tensor->sizes[dim], 1);
    }
    if (!is_packed && !is_empty)
        tensor->type.packing = (uint16_t)packing;
}

void tensor_unpermute(serrate_tensor *tensor, const int *order) {
    int64_t sizes[SERRATE_MAX_RANK];
    int64_t strides[SERRATE_MAX_RANK] = {0};
    memcpy(sizes, tensor->sizes, sizeof sizes);
    tensor->type.units = 0;
    for (int dim = 0; dim < tensor->type.rank; dim++) {
        tensor->sizes[order[dim]] = sizes[dim];
        strides[order[dim]] = tensor->strides[dim];
        if (sizes[dim] == 1 && order[dim] > 0)
            tensor->type.units |= (uint16_t)dim_bit(order[dim]);
    }
    set_strides(tensor, strides);
}

static void place_values(serrate_tensor *tensor, void *data) {
    tensor->data = data;
    if (tensor->type.ragged)
        tensor->item_count = tensor_position_count(tensor, dims_last(tensor->type.ragged) + 1);
    set_strides(tensor, NULL);
}

static serrate_status refuse_size(const serrate_tensor *tensor, int64_t size_bytes, serrate_error *err) {
    error_write(err, SERRATE_NO_MEMORY, "cannot allocate %s%" PRId64 " bytes for a %s tensor of shape ",
                size_bytes == PTRDIFF_MAX ? "more than " : "", size_bytes, serrate_dtype_name(tensor->type.dtype));
    tensor_append_shape(err, tensor);
    return SERRATE_NO_MEMORY;
}

static serrate_status allocate_values(serrate_tensor *tensor, device *device, serrate_error *err) {
    TRY(attach_storage(tensor, err));
    if (!is_addressable(tensor))
        return refuse_size(tensor, PTRDIFF_MAX, err);
    struct tensor_storage *storage = tensor->storage;
    size_t size_bytes = serrate_tensor_size_bytes(tensor);
    if (device)
        TRY(device_take_buffer(device, size_bytes, &storage->owned_on_device, err));
    else if (!(storage->owned = memory_take_buffer(size_bytes)).data)
        return refuse_size(tensor, (int64_t)size_bytes, err);
    tensor->device = device;
    place_values(tensor, device ? storage->owned_on_device.data : storage->owned.data);
    storage->is_resizable = true;
    return SERRATE_OK;
}

static serrate_status begin_with_rows(serrate_dtype dtype, int rank, const int64_t *sizes,
                                      row_partition *const *partitions, serrate_tensor **out, serrate_error *err) {
    TRY(begin(dtype, rank, sizes, out, err));
    for (int dim = 0; dim < rank; dim++)
        if (sizes[dim] == SERRATE_RAGGED)
            attach_rows(*out, dim, partition_retain(partitions[dim]));
    return SERRATE_OK;
}

serrate_status tensor_allocate_on(device *device, serrate_dtype dtype, int rank, const int64_t *sizes,
                                  row_partition *const *partitions, serrate_tensor **out, serrate_error *err) {
    serrate_tensor *tensor;
    serrate_status status = begin_with_rows(dtype, rank, sizes, partitions, &tensor, err);
    return finish(status == SERRATE_OK ? allocate_values(tensor, device, err) : status, tensor, out);
}

serrate_status tensor_allocate(serrate_dtype dtype, int rank, const int64_t *sizes, row_partition *const *partitions,
                               serrate_tensor **out, serrate_error *err) {
    return tensor_allocate_on(NULL, dtype, rank, sizes, partitions, out, err);
}

/* Gives a tensor under construction packed values that are someone else's. */
static serrate_status borrow_values(serrate_tensor *tensor, void *data, serrate_error *err) {
    if (!is_addressable(tensor))
        return error_set(err, SERRATE_NO_MEMORY, "the tensor's size overflows the limit: " SIZE_LIMITS);
    place_values(tensor, data);
    return attach_storage(tensor, err);
}

serrate_status tensor_outline(device *device, serrate_dtype dtype, int rank, const int64_t *sizes,
                              row_partition *const *partitions, serrate_tensor **out, serrate_error *err) {
    static const int64_t zeros[SERRATE_MAX_RANK];
    void *zero = (void *)zeros;
    *out = NULL;
    if (device)
        TRY(device_zeros(device, &zero, err));
    serrate_tensor *tensor;
    serrate_status status = begin_with_rows(dtype, rank, sizes, partitions, &tensor, err);
    if (status == SERRATE_OK)
        status = borrow_values(tensor, zero, err);
    if (status == SERRATE_OK) {
        tensor->device = device;
        tensor->read_only = true;
        set_strides(tensor, zeros);
    }
    return finish(status, tensor, out);
}

static serrate_status check_alignment(const void *data, serrate_dtype dtype, serrate_error *err) {
    if (!tensor_is_aligned(data, dtype))
        return error_set(err, SERRATE_BAD_VALUE, "the values are not aligned to the size of %s",
                         serrate_dtype_name(dtype));
    return SERRATE_OK;
}

static const serrate_tensor *rows_model(const serrate_layout *layout) {
    return layout->struct_size > offsetof(serrate_layout, rows_of) && !layout->rows ? layout->rows_of : NULL;
}

static serrate_status check_rows_model(const serrate_tensor *tensor, const serrate_tensor *model, serrate_error *err) {
    size_t size_bytes = (size_t)(dims_last(model->type.ragged) + 1) * sizeof *model->sizes;
    if (tensor->type.ragged != model->type.ragged || memcmp(tensor->sizes, model->sizes, size_bytes) != 0)
        return error_set(err, SERRATE_BAD_VALUE, "the sizes must be those of rows_of, up to the last ragged one");
    return tensor->device == model->device ? SERRATE_OK : tensor_refuse_devices(tensor->device, model->device, err);
}

static serrate_status check_layout(const serrate_layout *layout, serrate_error *err) {
    if (!layout || layout->struct_size < offsetof(serrate_layout, resizable) + sizeof layout->resizable)
        return error_set(err, SERRATE_BAD_CALL, "the layout is missing, or its struct_size is not set");
    if (!serrate_dtype_name(layout->dtype))
        return error_set(err, SERRATE_BAD_VALUE, "%d is not a dtype", (int)layout->dtype);
    if (layout->rank < 0 || layout->rank > SERRATE_MAX_RANK)
        return error_set(err, SERRATE_BAD_VALUE, "a tensor has from 0 to %d dimensions, not %d", SERRATE_MAX_RANK,
                         layout->rank);
    if (layout->rank > 0 && !layout->sizes)
        return error_set(err, SERRATE_BAD_VALUE, "the layout has no sizes");
    for (int dim = 0; dim < layout->rank; dim++) {
        if (layout->sizes[dim] == SERRATE_RAGGED && dim == 0)
            return error_set(err, SERRATE_BAD_VALUE, "the first dimension cannot be ragged");
        if (layout->sizes[dim] < SERRATE_RAGGED)
            return error_set(err, SERRATE_BAD_VALUE, "dimension %d has the negative size %" PRId64, dim,
                             layout->sizes[dim]);
    }
    return SERRATE_OK;
}

static serrate_status wrap_rows(serrate_tensor *tensor, int dim, serrate_rows view, device *lender, int64_t first,
                                int64_t last, serrate_error *err) {
    /* A library's plans read only the offsets, so a runtime that has to be small ignores the rest. */
    if (RUNTIME_IS_FREESTANDING || view.parents == 0 || view.parents == dims_before(dim))
        view = (serrate_rows){view.offsets, view.offset_count, view.offset_dtype};
    row_partition *partition;
    TRY(!RUNTIME_IS_FREESTANDING && lender ? partition_wrap_on(lender, &view, dim, first, last, &partition, err)
                                           : partition_wrap(&view, dim, first, last, &partition, err));
    attach_rows(tensor, dim, partition);
    return RUNTIME_IS_FREESTANDING ? SERRATE_OK : tensor_check_parents(tensor, dim, err);
}

/* Checks each level's offsets over the rows that the level before it reaches. */
static serrate_status wrap_dimensions(const serrate_layout *layout, serrate_tensor **out, serrate_error *err) {
    *out = NULL;
    TRY(check_layout(layout, err));
    TRY(begin(layout->dtype, layout->rank, layout->sizes, out, err));
    serrate_tensor *tensor = *out;
    bool knows_devices = layout->struct_size > offsetof(serrate_layout, offsets_on_device);
    if (knows_devices && layout->device)
        TRY(device_open(layout->device, &tensor->device, err));
    device *lender = knows_devices && layout->offsets_on_device ? tensor->device : NULL;
    const serrate_tensor *model = tensor->type.ragged ? rows_model(layout) : NULL;
    if (model)
        TRY(check_rows_model(tensor, model, err));
    int64_t first = 0;
    int64_t last = 1;
    for (int dim = 0, level = 0; dim <= dims_last(tensor->type.ragged); dim++) {
        if (layout->sizes[dim] != SERRATE_RAGGED) {
            first = saturating_mul(first, layout->sizes[dim]);
            last = saturating_mul(last, layout->sizes[dim]);
            continue;
        }
        if (model)
            attach_rows(tensor, dim, partition_retain(model->partitions[dim]));
        else if (layout->rows)
            TRY(wrap_rows(tensor, dim, layout->rows[level++], lender, first, last, err));
        else
            return error_set(err, SERRATE_BAD_VALUE, "ragged dimension %d has no offsets", dim);
        first = partition_offset(tensor->partitions[dim], first);
        last = partition_offset(tensor->partitions[dim], last);
    }
    if (tensor->type.ragged && layout->data && last > layout->item_count)
        return error_set(err, SERRATE_BAD_VALUE,
                         "the offsets of dimension %d run to %" PRId64 ", past the %" PRId64 " values",
                         dims_last(tensor->type.ragged), last, layout->item_count);
    if (!is_addressable(tensor))
        return error_set(err, SERRATE_BAD_VALUE, "the tensor's size overflows the limit: " SIZE_LIMITS);
    tensor->data = layout->data;
    tensor->item_count = tensor->type.ragged ? max_i64(layout->item_count, 0) : 0;
    tensor->read_only = layout->read_only;
    set_strides(tensor, layout->strides);
    return SERRATE_OK;
}

serrate_status serrate_tensor_wrap(const serrate_layout *layout, void (*release)(void *owner), void *owner,
                                   serrate_tensor **out, serrate_error *err) {
    NEED(out, err);
    serrate_tensor *tensor;
    serrate_status status = wrap_dimensions(layout, &tensor, err);
    if (status == SERRATE_OK)
        status = check_alignment(layout->data, layout->dtype, err);
    if (status == SERRATE_OK && !layout->data && tensor_position_count(tensor, layout->rank) > 0)
        status =
            error_set(err, SERRATE_BAD_VALUE, "the shape or offsets call for %" PRId64 " values, but there are none",
                      tensor_position_count(tensor, layout->rank));
    if (status == SERRATE_OK)
        status = attach_storage(tensor, err);
    if (status == SERRATE_OK) {
        tensor->storage->release = release;
        tensor->storage->owner = owner;
        tensor->storage->is_resizable = layout->resizable;
    }
    return finish(status, tensor, out);
}

/* A tensor with the dtype and shape of `model` and offsets from zero, but no values yet. On another device it does not
 * share the offsets, whose mirrors would then hold one device's memory for as long as a tensor elsewhere lives. */
static serrate_status begin_like(const serrate_tensor *model, device *device, serrate_tensor **out,
                                 serrate_error *err) {
    TRY(begin(model->type.dtype, model->type.rank, model->sizes, out, err));
    (*out)->device = device;
    for (int dim = 0; dim < model->type.rank; dim++) {
        row_partition *rebased;
        if (!model->partitions[dim])
            continue;
        TRY(device == model->device ? partition_rebase(model->partitions[dim], &rebased, err)
                                    : partition_copy(model->partitions[dim], &rebased, err));
        attach_rows(*out, dim, rebased);
    }
    return SERRATE_OK;
}

serrate_status tensor_allocate_like(const serrate_tensor *model, device *device, serrate_tensor **out,
                                    serrate_error *err) {
    serrate_tensor *tensor;
    serrate_status status = begin_like(model, device, &tensor, err);
    return finish(status == SERRATE_OK ? allocate_values(tensor, device, err) : status, tensor, out);
}

size_t serrate_tensor_size_bytes(const serrate_tensor *tensor) {
    if (!tensor)
        return 0;
    return saturating_size(tensor_position_count(tensor, tensor->type.rank) * serrate_dtype_size(tensor->type.dtype));
}

serrate_status serrate_tensor_wrap_like(const serrate_tensor *model, void *data, size_t size_bytes,
                                        serrate_tensor **out, serrate_error *err) {
    NEED(out, err);
    *out = NULL;
    NEED(model, err);
    size_t given_bytes = data ? size_bytes : 0;
    if (given_bytes < serrate_tensor_size_bytes(model))
        return error_set(err, SERRATE_BAD_VALUE, "the values take %zu bytes, but the buffer has %zu",
                         serrate_tensor_size_bytes(model), given_bytes);
    TRY(check_alignment(data, model->type.dtype, err));
    serrate_tensor *tensor;
    serrate_status status = begin_like(model, model->device, &tensor, err);
    return finish(status == SERRATE_OK ? borrow_values(tensor, data, err) : status, tensor, out);
}

static void share_storage(serrate_tensor *twin, const serrate_tensor *tensor) {
    twin->read_only = tensor->read_only;
    twin->storage = tensor->storage;
    atomic_fetch_add_explicit(&twin->storage->references, 1, memory_order_relaxed);
}

serrate_status tensor_widen_offsets(const serrate_tensor *tensor, serrate_tensor **out, serrate_error *err) {
    serrate_tensor *twin;
    serrate_status status = begin_like(tensor, tensor->device, &twin, err);
    if (status == SERRATE_OK) {
        int64_t skipped =
            serrate_tensor_size_bytes(tensor) ? tensor_element_offset(tensor, (int64_t[SERRATE_MAX_RANK]){0}) : 0;
        place_values(twin, skipped ? (char *)tensor->data + (skipped * serrate_dtype_size(tensor->type.dtype))
                                   : tensor->data);
        share_storage(twin, tensor);
    }
    return finish(status, twin, out);
}

serrate_status serrate_tensor_create(const serrate_layout *layout, serrate_tensor **out, serrate_error *err) {
    NEED(out, err);
    *out = NULL;
    serrate_tensor *source;
    serrate_status status = wrap_dimensions(layout, &source, err);
    if (status == SERRATE_OK && source->device)
        status = check_alignment(layout->data, layout->dtype, err);
    if (status == SERRATE_OK)
        status = (layout->data ? tensor_copy_to : tensor_allocate_like)(source, source->device, out, err);
    serrate_tensor_release(source);
    return status;
}

serrate_status serrate_tensor_share(const serrate_tensor *tensor, serrate_tensor **out, serrate_error *err) {
    NEED(out, err);
    *out = NULL;
    NEED(tensor, err);
    serrate_tensor *twin;
    serrate_status status = begin(tensor->type.dtype, tensor->type.rank, tensor->sizes, &twin, err);
    if (status == SERRATE_OK) {
        for (int dim = 0; dim < tensor->type.rank; dim++)
            if (tensor->partitions[dim])
                attach_rows(twin, dim, partition_retain(tensor->partitions[dim]));
        twin->type = tensor->type;
        twin->device = tensor->device;
        twin->data = tensor->data;
        twin->item_count = tensor->item_count;
        memcpy(twin->strides, tensor->strides, sizeof twin->strides);
        share_storage(twin, tensor);
    }
    return finish(status, twin, out);
}

static void describe(const serrate_tensor *tensor, bool lists_rows, serrate_layout *layout) {
    serrate_layout all = {.struct_size = layout->struct_size,
                          .dtype = tensor->type.dtype,
                          .rank = tensor->type.rank,
                          .sizes = tensor->sizes,
                          .strides = tensor->strides,
                          .rows = lists_rows ? tensor->public_rows : NULL,
                          .data = tensor->data,
                          .item_count = tensor->item_count,
                          .read_only = tensor->read_only,
                          .resizable = tensor_is_resizable(tensor),
                          .device = tensor->device ? tensor->device->label : NULL,
                          .rows_of = lists_rows ? NULL : tensor};
    COPY_SHARED_FIELDS(layout, &all, layout->struct_size);
}

void serrate_tensor_layout(const serrate_tensor *tensor, serrate_layout *layout) {
    if (!tensor || !layout)
        return;
    if (tensor->type.ragged)
        (void)tensor_fetch_offsets(tensor, NULL);
    describe(tensor, true, layout);
}

void serrate_tensor_brief_layout(const serrate_tensor *tensor, serrate_layout *layout) {
    if (tensor && layout)
        describe(tensor, false, layout);
}

memory_buffer *tensor_memory(const serrate_tensor *tensor) {
    return &tensor->storage->owned;
}

bool tensor_is_resizable(const serrate_tensor *tensor) {
    return tensor->storage->is_resizable;
}

void tensor_fix_shape(serrate_tensor *tensor) {
    tensor->storage->is_resizable = false;
}

static void swap_contents(serrate_tensor *a, serrate_tensor *b) {
    enum { START = offsetof(serrate_tensor, type), SIZE = sizeof(serrate_tensor) - START };
    char held[SIZE];
    memcpy(held, (char *)a + START, SIZE);
    memcpy((char *)a + START, (char *)b + START, SIZE);
    memcpy((char *)b + START, held, SIZE);
}

serrate_status tensor_commit(serrate_tensor *target, serrate_tensor *value, serrate_error *err) {
    if (target == value)
        return SERRATE_OK;
    if (tensor_same_shape(target, value))
        return tensor_copy_values(target, value, err);
    swap_contents(target, value);
    return SERRATE_OK;
}
