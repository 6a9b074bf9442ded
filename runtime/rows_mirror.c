/* Keeping offsets on devices. */
#include "runtime/rows_mirror.h"

#include "runtime/row_classes.h"
#include "runtime/tensor.h"

void rows_mirror_destroy(rows_mirror *mirror) {
    while (mirror) {
        rows_mirror *done = mirror;
        mirror = done->next;
        device_return_buffer(done->owned);
        serrate_tensor_release(done->lengths);
        row_classes_destroy(atomic_load(&done->classes));
        memory_free(done);
    }
}

static rows_mirror *find(rows_mirror *mirror, const device *device) {
    while (mirror && (mirror->device != device || mirror->stream != device_stream(device)))
        mirror = mirror->next;
    return mirror;
}

/* `same_offsets`, unless NULL, are already on the device. */
static serrate_status fill(rows_mirror *mirror, const rows *rows, const void *same_offsets, serrate_error *err) {
    device *device = mirror->device;
    if (rows->view.lengths)
        TRY(tensor_copy_to(rows->view.lengths, device, &mirror->lengths, err));
    if (rows->lender == device) {
        mirror->offsets = (void *)rows->lent_offsets;
        return SERRATE_OK;
    }
    size_t size_bytes = (size_t)((rows->last + 1) * serrate_dtype_size(rows->view.offset_dtype));
    TRY(device_take_buffer(device, size_bytes, &mirror->owned, err));
    mirror->offsets = mirror->owned.data;
    return device_copy(device, same_offsets ? DEVICE_WITHIN : DEVICE_UPLOAD, mirror->offsets,
                       same_offsets ? same_offsets : rows->view.offsets, size_bytes, err);
}

static serrate_status find_or_make(rows *rows, device *device, const void *same_offsets, rows_mirror **out,
                                   serrate_error *err) {
    rows_mirror *first = atomic_load(&rows->mirrors);
    if ((*out = find(first, device)))
        return SERRATE_OK;
    rows_mirror *made = memory_allocate(sizeof *made);
    if (!made)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for a ragged dimension");
    *made = (rows_mirror){.device = device, .stream = device_stream(device)};
    serrate_status status = fill(made, rows, same_offsets, err);
    while (status == SERRATE_OK && !*out) {
        made->next = first;
        *out = atomic_compare_exchange_strong(&rows->mirrors, &first, made) ? made : find(first, device);
    }
    if (*out != made) {
        made->next = NULL;
        rows_mirror_destroy(made);
    }
    return status;
}

serrate_status rows_mirror_on(rows *rows, device *device, rows_mirror **out, serrate_error *err) {
    return find_or_make(rows, device, NULL, out, err);
}

serrate_status rows_mirror_rebased(rows *source, rows *rebased, device *device, serrate_error *err) {
    bool are_same = source->view.offset_dtype == SERRATE_INT64 && source->first == 0 && rows_offset(source, 0) == 0;
    if (source == rebased || !are_same)
        return SERRATE_OK;
    rows_mirror *mirror;
    TRY(rows_mirror_on(source, device, &mirror, err));
    return find_or_make(rebased, device, mirror->offsets, &mirror, err);
}
