/* Surveying offsets on their device, and fetching them. */
#include "runtime/tensor/partition_away.h"

#include "runtime/core/util.h"
#include "runtime/tensor/partition_mirror.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

static int64_t offset_bytes(const row_partition *partition) {
    return serrate_dtype_size(partition->view.offset_dtype);
}

static void set_offset(row_partition *partition, int64_t row, int64_t offset) {
    void *offsets = (void *)partition->view.offsets;
    if (partition->view.offset_dtype == SERRATE_INT32)
        ((int32_t *)offsets)[row] = (int32_t)offset;
    else
        ((int64_t *)offsets)[row] = offset;
}

static void leave_away(row_partition *partition, int64_t start, int64_t item_count) {
    set_offset(partition, partition->first, start);
    set_offset(partition, partition->last, start + item_count);
    atomic_store(&partition->is_away, true);
}

/* Makes owned rows from `rows`; or NULL if something is wrong with those, which the host will then find and name. */
static serrate_status survey(device *home, device_rows rows, int64_t *start, row_partition **out, serrate_error *err) {
    *out = NULL;
    if (!device_has_chores(home) || rows.count == 0)
        return SERRATE_OK;
    row_partition *made;
    TRY(partition_create_owned(rows.count, 0, NULL, NULL, &made, err));
    partition_mirror *mirror;
    row_classes *classes = NULL;
    serrate_status status = partition_mirror_begin(made, home, &mirror, err);
    if (status == SERRATE_OK)
        status = row_classes_survey(home, rows, mirror->offsets, &classes, start, err);
    if (!classes) {
        partition_release(made);
        return status;
    }
    atomic_store(&mirror->classes, classes);
    made->home = home;
    made->home_offsets = mirror->offsets;
    leave_away(made, 0, classes->all.item_count);
    *out = made;
    return SERRATE_OK;
}

serrate_status partition_sum_on(device *home, const void *lengths, int64_t count, row_partition **out,
                                serrate_error *err) {
    return survey(home, (device_rows){lengths, CHORE_LENGTHS, count}, &(int64_t){0}, out, err);
}

/* `on_host` has room for the offsets at `on_device`. */
static serrate_status wrap_with_copy(device *home, const void *on_device, serrate_rows on_host, int dim, int64_t first,
                                     int64_t last, row_partition **out, serrate_error *err) {
    row_partition *rebased = NULL;
    int64_t start;
    /* The host has to hold lengths over parents against the offsets. */
    if (!on_host.parents)
        TRY(survey(home, row_classes_rows(on_device, on_host.offset_dtype, first, last), &start, &rebased, err));
    if (!rebased) {
        TRY(device_copy(home, DEVICE_DOWNLOAD, (void *)on_host.offsets, on_device,
                        (size_t)(on_host.offset_count * serrate_dtype_size(on_host.offset_dtype)), err));
        return partition_wrap(&on_host, dim, first, last, out, err);
    }
    serrate_status status = partition_create(on_host, first, last, out, err);
    if (status != SERRATE_OK) {
        partition_release(rebased);
        return status;
    }
    atomic_store(&(*out)->rebased, rebased);
    leave_away(*out, start, partition_item_count(rebased));
    return SERRATE_OK;
}

serrate_status partition_wrap_on(device *home, const serrate_rows *view, int dim, int64_t first, int64_t last,
                                 row_partition **out, serrate_error *err) {
    TRY(partition_check_view(view, dim, last, err));
    memory_buffer copy = memory_take_buffer((size_t)saturating_mul(last + 1, serrate_dtype_size(view->offset_dtype)));
    if (!copy.data)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for the offsets of %" PRId64 " rows", last);
    serrate_rows on_host = {copy.data, last + 1, view->offset_dtype, view->parents, view->lengths};
    serrate_status status = wrap_with_copy(home, view->offsets, on_host, dim, first, last, out, err);
    if (status != SERRATE_OK) {
        memory_return_buffer(copy);
        return status;
    }
    (*out)->home = home;
    (*out)->home_offsets = view->offsets;
    (*out)->downloaded = copy;
    return SERRATE_OK;
}

/* Straight from the driver, since device_copy() may run a lender's code, and a lock is held. */
static serrate_status download(const row_partition *partition, int64_t begin, int64_t end, serrate_error *err) {
    device *home = partition->home;
    char *to = (char *)partition->view.offsets + (begin * offset_bytes(partition));
    const char *from = (const char *)partition->home_offsets + (begin * offset_bytes(partition));
    size_t size_bytes = (size_t)((end - begin) * offset_bytes(partition));
    serrate_status status = device_check_process(err);
    if (status == SERRATE_OK && size_bytes > 0)
        status = home->driver->copy(home, device_stream(home), DEVICE_DOWNLOAD, to, from, size_bytes, err);
    if (status != SERRATE_OK)
        memset(to, -1, size_bytes);
    return status;
}

serrate_status partition_fetch(const row_partition *partition, serrate_error *err) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (!atomic_load(&partition->is_away))
        return SERRATE_OK;
    /* A forked child fails, and may have been left a lock that is held. */
    bool locks = device_check_process(NULL) == SERRATE_OK;
    if (locks)
        pthread_mutex_lock(&lock);
    serrate_status status = SERRATE_OK;
    if (atomic_load(&partition->is_away)) {
        /* Other threads may be reading the two offsets that are here already. */
        serrate_status before = download(partition, 0, partition->first, err);
        status = download(partition, partition->first + 1, partition->last, err);
        status = status == SERRATE_OK ? before : status;
        atomic_store(&((row_partition *)partition)->is_away, status != SERRATE_OK);
    }
    if (locks)
        pthread_mutex_unlock(&lock);
    return status;
}

static bool find_rows(const row_partition *partition, device *device, device_rows *out) {
    partition_mirror *mirror;
    if (partition_mirror_on((row_partition *)partition, device, &mirror, NULL) != SERRATE_OK)
        return false;
    *out = row_classes_rows(mirror->offsets, partition->view.offset_dtype, partition->first, partition->last);
    return true;
}

bool partition_is_same_on_device(const row_partition *a, const row_partition *b) {
    const row_partition *away = atomic_load(&a->is_away) ? a : b;
    const row_partition *other = away == a ? b : a;
    if (!atomic_load(&away->is_away) || (other->home != away->home && !partition_mirror_find(other, away->home)))
        return false;
    device_rows rows[2];
    bool are_same = false;
    if (find_rows(away, away->home, &rows[0]) && find_rows(other, away->home, &rows[1])) {
        rows[0].count = rows[1].count = a->last - a->first;
        (void)device_compare_rows(away->home, rows[0], rows[1], &are_same, NULL);
    }
    return are_same;
}
