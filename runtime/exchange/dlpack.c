/* Tensors to and from DLPack. */
#include "runtime/exchange/dlpack.h"

#include "runtime/core/error.h"
#include "runtime/device/loans.h"
#include "runtime/tensor/tensor.h"

#include <stdio.h>
#include <string.h>

static uint8_t code_of(serrate_dtype dtype) {
    if (dtype == SERRATE_BOOL)
        return DLPACK_BOOL;
    if (dtype_is_float(dtype))
        return dtype == SERRATE_BFLOAT16 ? DLPACK_BFLOAT : DLPACK_FLOAT;
    return dtype_is_unsigned(dtype) ? DLPACK_UINT : DLPACK_INT;
}

static uint8_t bits_of(serrate_dtype dtype) {
    return (uint8_t)(8 * serrate_dtype_size(dtype));
}

static serrate_status find_dtype(const dlpack_tensor *source, serrate_dtype *out, serrate_error *err) {
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        *out = (serrate_dtype)dtype;
        if (source->code == code_of(*out) && source->bits == bits_of(*out) && source->lanes == 1)
            return SERRATE_OK;
    }
    if (source->code == DLPACK_COMPLEX)
        return error_set(err, SERRATE_BAD_CALL,
                         "complex numbers are not supported: pass the real and imaginary parts as two tensors");
    return error_set(err, SERRATE_BAD_CALL,
                     "the DLPack type with code %d, %d bits and %d lanes is not supported: cast it to float32 first",
                     source->code, source->bits, source->lanes);
}

/* DLPack cannot tell a producer that kernels still use its memory, which it would hand out again at once. */
static serrate_status import_from_cuda(int32_t index, serrate_layout layout, void (*release)(void *owner), void *owner,
                                       serrate_tensor **out, serrate_error *err) {
    char name[32];
    snprintf(name, sizeof name, "cuda:%d", index);
    layout.device = name;
    device_loan *loan = device_loan_create(release, owner);
    if (!loan)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for a DLPack tensor");
    serrate_status status = serrate_tensor_wrap(&layout, device_loan_end, loan, out, err);
    if (status != SERRATE_OK) {
        device_loan_cancel(loan);
        return status;
    }
    tensor_extent extent = tensor_extent_of(*out);
    device_loan_begin(loan, (*out)->device, (uintptr_t)extent.begin, (uintptr_t)extent.end);
    return SERRATE_OK;
}

/* A write to the copy would not reach the producer's memory, so none is allowed. */
static serrate_status import_copy(const serrate_layout *layout, void (*release)(void *owner), void *owner,
                                  serrate_tensor **out, serrate_error *err) {
    TRY(serrate_tensor_create(layout, out, err));
    (*out)->read_only = true;
    release(owner);
    return SERRATE_OK;
}

static serrate_status import(const dlpack_tensor *source, bool read_only, void (*release)(void *owner), void *owner,
                             serrate_tensor **out, serrate_error *err) {
    int32_t type = source->device_type;
    bool is_on_cuda = type == DLPACK_CUDA || type == DLPACK_CUDA_MANAGED;
    if (!is_on_cuda && type != DLPACK_CPU && type != DLPACK_CUDA_HOST && type != DLPACK_ROCM_HOST)
        return error_set(err, SERRATE_UNSUPPORTED, "the tensor is on DLPack device type %d: move it to the CPU first",
                         type);
    serrate_layout layout = {.struct_size = sizeof layout,
                             .rank = source->ndim,
                             .sizes = source->shape,
                             .strides = source->strides,
                             .data = source->data ? (char *)source->data + source->byte_offset : NULL,
                             .read_only = read_only};
    TRY(find_dtype(source, &layout.dtype, err));
    if (is_on_cuda)
        return import_from_cuda(source->device_id, layout, release, owner, out, err);
    return tensor_is_aligned(layout.data, layout.dtype) ? serrate_tensor_wrap(&layout, release, owner, out, err)
                                                        : import_copy(&layout, release, owner, out, err);
}

static void delete_imported(void *owner) {
    struct DLManagedTensorVersioned *managed = owner;
    if (managed->deleter)
        managed->deleter(managed);
}

static void delete_imported_legacy(void *owner) {
    struct DLManagedTensor *managed = owner;
    if (managed->deleter)
        managed->deleter(managed);
}

serrate_status serrate_tensor_from_dlpack(struct DLManagedTensorVersioned *managed, serrate_tensor **out,
                                          serrate_error *err) {
    NEED(out, err);
    *out = NULL;
    NEED(managed, err);
    if (managed->major != DLPACK_MAJOR)
        return error_set(err, SERRATE_UNSUPPORTED, "DLPack %u.%u is not supported: ask its producer for version %d",
                         managed->major, managed->minor, DLPACK_MAJOR);
    return import(&managed->dl_tensor, managed->flags & DLPACK_READ_ONLY, delete_imported, managed, out, err);
}

serrate_status serrate_tensor_from_legacy_dlpack(struct DLManagedTensor *managed, serrate_tensor **out,
                                                 serrate_error *err) {
    NEED(out, err);
    *out = NULL;
    NEED(managed, err);
    return import(&managed->dl_tensor, false, delete_imported_legacy, managed, out, err);
}

/* One block serves both structs, and is the `manager_ctx` of each. */
typedef struct loan {
    struct DLManagedTensorVersioned versioned;
    struct DLManagedTensor legacy;
    serrate_tensor *tensor; /* a share of our own, so its sizes and strides never change */
} loan;

static void end_loan(loan *ended) {
    serrate_tensor_release(ended->tensor);
    memory_free(ended);
}

static void delete_exported(struct DLManagedTensorVersioned *managed) {
    end_loan(managed->manager_ctx);
}

static void delete_exported_legacy(struct DLManagedTensor *managed) {
    end_loan(managed->manager_ctx);
}

static serrate_status lend(const serrate_tensor *tensor, loan **out, serrate_error *err) {
    /* For OpenCL, DLPack wants a cl_mem, and has no way to name the context that owns it. */
    if (tensor->device && strcmp(tensor->device->driver->name, "cuda") != 0)
        return error_set(err, SERRATE_UNSUPPORTED, "DLPack cannot carry a tensor on %s: move it to the CPU first",
                         tensor->device->label);
    if (tensor->type.ragged)
        return error_set(err, SERRATE_BAD_VALUE,
                         "DLPack has no ragged tensors: export the values and the offsets separately, or use Arrow. "
                         "In Python, call the tensor's awkward(), arrow() or torch()");
    serrate_tensor *share;
    TRY(serrate_tensor_share(tensor, &share, err));
    loan *made = memory_allocate(sizeof *made);
    if (!made) {
        serrate_tensor_release(share);
        return error_set(err, SERRATE_NO_MEMORY, "no memory for a DLPack tensor");
    }
    dlpack_tensor described = {.data = share->data,
                               .device_type = share->device ? DLPACK_CUDA : DLPACK_CPU,
                               .device_id = share->device ? share->device->index : 0,
                               .ndim = share->type.rank,
                               .code = code_of(share->type.dtype),
                               .bits = bits_of(share->type.dtype),
                               .lanes = 1,
                               .shape = share->sizes,
                               .strides = share->strides};
    uint64_t flags = share->read_only ? DLPACK_READ_ONLY : 0;
    *made = (loan){.versioned = {DLPACK_MAJOR, DLPACK_MINOR, made, delete_exported, flags, described},
                   .legacy = {described, made, delete_exported_legacy},
                   .tensor = share};
    *out = made;
    return SERRATE_OK;
}

serrate_status serrate_tensor_to_dlpack(const serrate_tensor *tensor, struct DLManagedTensorVersioned **out,
                                        serrate_error *err) {
    NEED(out, err);
    *out = NULL;
    NEED(tensor, err);
    loan *made;
    TRY(lend(tensor, &made, err));
    *out = &made->versioned;
    return SERRATE_OK;
}

serrate_status serrate_tensor_to_legacy_dlpack(const serrate_tensor *tensor, struct DLManagedTensor **out,
                                               serrate_error *err) {
    NEED(out, err);
    *out = NULL;
    NEED(tensor, err);
    if (tensor->read_only)
        return error_set(err, SERRATE_BAD_VALUE,
                         "DLPack before version 1 cannot mark a tensor read-only: ask for version 1, or export a copy");
    loan *made;
    TRY(lend(tensor, &made, err));
    *out = &made->legacy;
    return SERRATE_OK;
}
