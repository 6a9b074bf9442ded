/* Tensors on devices: which one a call is on, and copies to, from and within them. */
#include "runtime/tensor/tensor.h"

#include "runtime/core/util.h"
#include "runtime/tensor/partition_away.h"
#include "runtime/tensor/partition_mirror.h"

#include <string.h>

serrate_status tensor_refuse_devices(const device *a, const device *b, serrate_error *err) {
    return error_set(err, SERRATE_BAD_ARGUMENT,
                     "Expected all tensors to be on the same device, but found at least two devices, %s and %s!",
                     device_label(a), device_label(b));
}

serrate_status tensor_find_device(const serrate_value *values, int count, device **out, serrate_error *err) {
    device *found = NULL;
    for (int i = 0; i < count && !found; i++)
        found = values[i].kind == SERRATE_KIND_TENSOR ? values[i].as.tensor->device : NULL;
    *out = found;
    for (int i = 0; found && i < count; i++) {
        const serrate_tensor *tensor = values[i].kind == SERRATE_KIND_TENSOR ? values[i].as.tensor : NULL;
        if (tensor && tensor->device != found && (tensor->device || tensor->type.rank > 0))
            return tensor_refuse_devices(found, tensor->device, err);
    }
    return SERRATE_OK;
}

serrate_status tensor_check_on_host(const serrate_tensor *tensor, const char *user, serrate_error *err) {
    if (tensor->device)
        return error_set(err, SERRATE_UNSUPPORTED, "%s needs a tensor on the CPU, but this one is on %s: move it first",
                         user, tensor->device->label);
    return SERRATE_OK;
}

serrate_status tensor_fetch_offsets(const serrate_tensor *tensor, serrate_error *err) {
    serrate_status status = SERRATE_OK;
    for (int dim = 0; dim < tensor->type.rank; dim++) {
        serrate_status own = tensor->partitions[dim] ? partition_fetch(tensor->partitions[dim], err) : SERRATE_OK;
        status = own == SERRATE_OK ? status : own;
    }
    return status;
}

serrate_status tensor_device_offsets(const serrate_tensor *tensor, int dim, void **out, serrate_error *err) {
    partition_mirror *mirror;
    TRY(partition_mirror_on(tensor->partitions[dim], tensor->device, &mirror, err));
    *out = mirror->offsets;
    return SERRATE_OK;
}

/* --- Copying within a device --- */

static char *first_element(const serrate_tensor *tensor) {
    int64_t skipped = tensor_element_offset(tensor, (int64_t[SERRATE_MAX_RANK]){0});
    return (char *)tensor->data + (skipped * serrate_dtype_size(tensor->type.dtype));
}

/* Joins one dimension into the run or into another, if both tensors go through the two without a jump. */
static bool join_once(device_copy_shape *shape) {
    for (device_copy_dim *outer = shape->dims; outer < shape->dims + shape->rank; outer++) {
        bool joins =
            outer->count == 1 || (outer->to_bytes == shape->run_bytes && outer->from_bytes == shape->run_bytes);
        if (joins)
            shape->run_bytes *= outer->count;
        for (device_copy_dim *inner = shape->dims; inner < shape->dims + shape->rank && !joins; inner++) {
            joins = inner != outer && outer->to_bytes == inner->count * inner->to_bytes &&
                    outer->from_bytes == inner->count * inner->from_bytes;
            if (joins)
                inner->count *= outer->count;
        }
        if (joins) {
            *outer = shape->dims[--shape->rank];
            return true;
        }
    }
    return false;
}

static device_copy_shape shape_of_copy(const serrate_tensor *to, const serrate_tensor *from) {
    int64_t element_bytes = serrate_dtype_size(from->type.dtype);
    device_copy_shape shape = {element_bytes};
    for (int dim = (int)max_i64(dims_last(from->type.ragged), 0); dim < from->type.rank; dim++)
        shape.dims[shape.rank++] =
            (device_copy_dim){from->partitions[dim] ? tensor_position_count(from, dim + 1) : from->sizes[dim],
                              to->strides[dim] * element_bytes, from->strides[dim] * element_bytes};
    while (join_once(&shape))
        continue;
    return shape;
}

/* Removes the longest dimension that a driver can take in one call. */
static device_copy_dim take_best_dim(device_copy_shape *shape) {
    device_copy_dim *best = NULL;
    for (device_copy_dim *dim = shape->dims; dim < shape->dims + shape->rank; dim++)
        if (min_i64(dim->to_bytes, dim->from_bytes) >= shape->run_bytes && (!best || dim->count > best->count))
            best = dim;
    if (!best)
        return (device_copy_dim){.count = 1};
    device_copy_dim taken = *best;
    *best = shape->dims[--shape->rank];
    return taken;
}

static serrate_status copy_along(device *device, device_runs runs, const device_copy_dim *dims, int rank,
                                 serrate_error *err) {
    if (device_has_chores(device) && rank > 0 && rank < CHORE_COPY_RANK) {
        device_copy_shape shape = {runs.run_bytes, rank};
        memcpy(shape.dims, dims, (size_t)rank * sizeof *dims);
        return device_copy_strided(device, runs.to, runs.from, &shape, err);
    }
    if (rank == 0)
        return device_copy_runs(device, &runs, err);
    for (int64_t i = 0; i < dims->count; i++) {
        device_runs part = runs;
        part.to += i * dims->to_bytes;
        part.from += i * dims->from_bytes;
        TRY(copy_along(device, part, dims + 1, rank - 1, err));
    }
    return SERRATE_OK;
}

static serrate_status copy_within(serrate_tensor *to, const serrate_tensor *from, serrate_error *err) {
    device_copy_shape shape = shape_of_copy(to, from);
    device_copy_dim best = device_has_chores(to->device) ? (device_copy_dim){.count = 1} : take_best_dim(&shape);
    device_runs runs = {first_element(to), first_element(from), best.to_bytes,
                        best.from_bytes,   shape.run_bytes,     best.count};
    return copy_along(to->device, runs, shape.dims, shape.rank, err);
}

/* --- Copying across. Only packed values travel, and only between the host and a device. --- */

static serrate_status copy_by_way_of(device *stop, serrate_tensor *to, const serrate_tensor *from, serrate_error *err) {
    serrate_tensor *packed;
    TRY(tensor_copy_to(from, stop, &packed, err));
    serrate_status status = tensor_copy_values(to, packed, err);
    serrate_tensor_release(packed);
    return status;
}

serrate_status tensor_copy_values(serrate_tensor *to, const serrate_tensor *from, serrate_error *err) {
    if (!to->device && !from->device) {
        tensor_copy_host_values(to, from);
        return SERRATE_OK;
    }
    size_t size_bytes = serrate_tensor_size_bytes(from);
    if (size_bytes == 0)
        return SERRATE_OK;
    if (to->device == from->device)
        return copy_within(to, from, err);
    if (to->device && from->device)
        return copy_by_way_of(NULL, to, from, err);
    if (from->type.packing != TENSOR_PACKED)
        return copy_by_way_of(from->device, to, from, err);
    if (to->type.packing != TENSOR_PACKED)
        return copy_by_way_of(to->device, to, from, err);
    if (to->device && from->type.rank == 0)
        return device_store(to->device, first_element(to), first_element(from), size_bytes, err);
    return device_copy(to->device ? to->device : from->device, to->device ? DEVICE_UPLOAD : DEVICE_DOWNLOAD,
                       first_element(to), first_element(from), size_bytes, err);
}

serrate_status tensor_copy_to(const serrate_tensor *tensor, device *device, serrate_tensor **out, serrate_error *err) {
    TRY(tensor_allocate_like(tensor, device, out, err));
    serrate_status status = tensor_copy_values(*out, tensor, err);
    if (status != SERRATE_OK) {
        serrate_tensor_release(*out);
        *out = NULL;
    }
    return status;
}

serrate_status tensor_move(serrate_tensor **tensor, device *device, serrate_error *err) {
    if ((*tensor)->device == device)
        return SERRATE_OK;
    serrate_tensor *moved;
    TRY(tensor_copy_to(*tensor, device, &moved, err));
    serrate_tensor_release(*tensor);
    *tensor = moved;
    return SERRATE_OK;
}

serrate_status serrate_tensor_to(const serrate_tensor *tensor, const char *device_name, serrate_tensor **out,
                                 serrate_error *err) {
    NEED(out, err);
    *out = NULL;
    NEED(tensor, err);
    device *device;
    TRY(device_open(device_name, &device, err));
    return tensor_copy_to(tensor, device, out, err);
}

serrate_status serrate_tensor_device_offsets(const serrate_tensor *tensor, int dim, const void **offsets,
                                             serrate_error *err) {
    NEED(offsets, err);
    *offsets = NULL;
    NEED(tensor, err);
    if (dim < 0 || dim >= tensor->type.rank || !tensor->partitions[dim])
        return error_set(err, SERRATE_BAD_VALUE, "the tensor has no ragged dimension %d", dim);
    if (tensor->device)
        return tensor_device_offsets(tensor, dim, (void **)offsets, err);
    *offsets = tensor->partitions[dim]->view.offsets;
    return SERRATE_OK;
}
