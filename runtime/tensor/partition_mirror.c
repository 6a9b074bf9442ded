/* Keeping offsets on devices. */
#include "runtime/tensor/partition_mirror.h"

#include "runtime/tensor/partition_away.h"
#include "runtime/tensor/tensor.h"

#include <string.h>

enum { MOST_DERIVED_ROWS = 16 };

typedef struct derived_rows {
    struct derived_rows *next;
    int number; /* in the list, from its end */
    rows_cause cause;
    row_partition *rows;
} derived_rows;

serrate_status partition_mirror_remember(partition_mirror *mirror, const rows_cause *cause, row_partition *rows,
                                         serrate_error *err) {
    derived_rows *first = atomic_load(&mirror->derived);
    int number = first ? first->number + 1 : 0;
    if (number >= MOST_DERIVED_ROWS)
        return SERRATE_OK;
    derived_rows *made = memory_allocate(sizeof *made);
    if (!made)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for a ragged dimension");
    *made = (derived_rows){first, number, *cause, partition_retain(rows)};
    while (!atomic_compare_exchange_weak(&mirror->derived, &made->next, made))
        continue;
    return SERRATE_OK;
}

row_partition *partition_mirror_recall(const partition_mirror *mirror, const rows_cause *cause) {
    for (const derived_rows *each = atomic_load(&mirror->derived); each; each = each->next)
        if (memcmp(&each->cause, cause, sizeof *cause) == 0)
            return partition_retain(each->rows);
    return NULL;
}

void partition_mirror_destroy(partition_mirror *mirror) {
    while (mirror) {
        partition_mirror *done = mirror;
        mirror = done->next;
        device_return_buffer(done->owned);
        serrate_tensor_release(done->lengths);
        row_classes_destroy(atomic_load(&done->classes));
        for (derived_rows *next = atomic_load(&done->derived), *each; (each = next); memory_free(each)) {
            next = each->next;
            partition_release(each->rows);
        }
        memory_free(done);
    }
}

static partition_mirror *find(partition_mirror *mirror, const device *device) {
    while (mirror && mirror->device != device)
        mirror = mirror->next;
    return mirror;
}

partition_mirror *partition_mirror_find(const row_partition *partition, const device *device) {
    return find(atomic_load(&partition->mirrors), device);
}

static serrate_status create(device *device, partition_mirror **out, serrate_error *err) {
    if (!(*out = memory_allocate(sizeof **out)))
        return error_set(err, SERRATE_NO_MEMORY, "no memory for a ragged dimension");
    (*out)->device = device;
    return SERRATE_OK;
}

static serrate_status allocate_offsets(partition_mirror *mirror, const row_partition *partition, serrate_error *err) {
    size_t size_bytes = (size_t)((partition->last + 1) * serrate_dtype_size(partition->view.offset_dtype));
    TRY(device_take_buffer(mirror->device, size_bytes, &mirror->owned, err));
    mirror->offsets = mirror->owned.data;
    return SERRATE_OK;
}

serrate_status partition_mirror_begin(row_partition *partition, device *device, partition_mirror **out,
                                      serrate_error *err) {
    TRY(create(device, out, err));
    atomic_store(&partition->mirrors, *out);
    return allocate_offsets(*out, partition, err);
}

/* `same_offsets`, unless NULL, are already on the device. */
static serrate_status fill(partition_mirror *mirror, const row_partition *partition, const void *same_offsets,
                           serrate_error *err) {
    device *device = mirror->device;
    if (partition->view.lengths)
        TRY(tensor_copy_to(partition->view.lengths, device, &mirror->lengths, err));
    if (partition->home == device) {
        mirror->offsets = (void *)partition->home_offsets;
        return SERRATE_OK;
    }
    TRY(allocate_offsets(mirror, partition, err));
    if (same_offsets) {
        TRY(device_copy(device, DEVICE_WITHIN, mirror->offsets, same_offsets, mirror->owned.size_bytes, err));
        return device_synchronize(device, err);
    }
    TRY(partition_fetch(partition, err));
    return device_copy(device, DEVICE_UPLOAD, mirror->offsets, partition->view.offsets, mirror->owned.size_bytes, err);
}

static serrate_status find_or_make(row_partition *partition, device *device, const void *same_offsets,
                                   partition_mirror **out, serrate_error *err) {
    partition_mirror *first = atomic_load(&partition->mirrors);
    if ((*out = find(first, device)))
        return SERRATE_OK;
    partition_mirror *made;
    TRY(create(device, &made, err));
    serrate_status status = fill(made, partition, same_offsets, err);
    while (status == SERRATE_OK && !*out) {
        made->next = first;
        *out = atomic_compare_exchange_strong(&partition->mirrors, &first, made) ? made : find(first, device);
    }
    if (*out != made) {
        made->next = NULL;
        partition_mirror_destroy(made);
    }
    return status;
}

serrate_status partition_mirror_on(row_partition *partition, device *device, partition_mirror **out,
                                   serrate_error *err) {
    return find_or_make(partition, device, NULL, out, err);
}

serrate_status partition_mirror_rebased(row_partition *source, row_partition *rebased, device *device,
                                        serrate_error *err) {
    bool are_same =
        source->view.offset_dtype == SERRATE_INT64 && source->first == 0 && partition_offset(source, 0) == 0;
    if (source == rebased || !are_same || partition_mirror_find(rebased, device))
        return SERRATE_OK;
    partition_mirror *mirror;
    TRY(partition_mirror_on(source, device, &mirror, err));
    return find_or_make(rebased, device, mirror->offsets, &mirror, err);
}
