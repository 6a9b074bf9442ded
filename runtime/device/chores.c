/* Launching the kernels of tools/chores.cu. */
#include "runtime/device/chores.h"

#include "runtime/core/util.h"

#include <stdlib.h>
#include <string.h>

enum {
    SMALL_GROUP_SIZE = 32,
    MOST_GROUPS = 1 << 12,
    /* Each group of a survey reads the tallies of all. */
    MOST_SURVEYING_GROUPS = 256,
    FEWEST_OWN_ROWS = 4,
};

#define CHORE_ID(id, name) CHORE_##id,
typedef enum chore { DEVICE_CHORES(CHORE_ID) CHORE_COUNT } chore;

/* From the C library, as it lasts as long as its device. */
typedef struct chore_module {
    void *handle, *kernels[CHORE_COUNT];
} chore_module;

static serrate_status load_into(chore_module *module, device *device, serrate_error *err) {
#define CHORE_NAME(id, name) "serrate_" #name,
    static const char *const names[] = {DEVICE_CHORES(CHORE_NAME)};
    const serrate_driver *driver = device->driver;
    const char *code = device_extras(device)->chores;
    TRY(driver->load(device, code, strlen(code) + 1, &module->handle, err));
    for (int i = 0; i < CHORE_COUNT; i++)
        TRY(driver->find_kernel(device, module->handle, names[i], &module->kernels[i], err));
    return SERRATE_OK;
}

static serrate_status load(device *device, serrate_error *err) {
    TRY(device_check_process(err));
    chore_module *module = calloc(1, sizeof *module);
    if (!module)
        return error_set(err, SERRATE_NO_MEMORY, "no memory to load code");
    serrate_status status = load_into(module, device, err);
    if (status == SERRATE_OK &&
        atomic_compare_exchange_strong(&device_record_of(device)->chores, &(chore_module *){NULL}, module))
        return SERRATE_OK;
    if (module->handle)
        device->driver->unload(device, module->handle);
    free(module);
    return status;
}

typedef struct chore_grid {
    int64_t group_count;
    int group_size;
} chore_grid;

static chore_grid grid_for(int64_t thread_count, int64_t most_groups) {
    int size = thread_count <= SMALL_GROUP_SIZE ? SMALL_GROUP_SIZE : CHORE_GROUP_SIZE;
    return (chore_grid){min_i64(ceil_div(thread_count, size), most_groups), size};
}

static int64_t thread_count_of(chore_grid grid) {
    return grid.group_count * grid.group_size;
}

/* `addresses` has a bit for each of the words that is one. */
static serrate_status start(device *device, chore chore, chore_grid grid, const int64_t *words, int word_count,
                            unsigned addresses, serrate_error *err) {
    if (!atomic_load(&device_record_of(device)->chores))
        TRY(load(device, err));
    void *regions[4];
    int region_count = 0;
    for (int word = 0; word < word_count; word++)
        if (addresses >> word & 1 && words[word])
            regions[region_count++] = (void *)(intptr_t)words[word]; /* NOLINT(performance-no-int-to-ptr) */
    void *kernel = atomic_load(&device_record_of(device)->chores)->kernels[chore];
    device_launch launch = {kernel, grid.group_count, grid.group_size, word_count, words, region_count, regions};
    return device_launch_kernel(device, &launch, err);
}

serrate_status device_store(device *device, void *to, const void *from, size_t size_bytes, serrate_error *err) {
    if (!device_has_chores(device))
        return device_copy(device, DEVICE_UPLOAD, to, from, size_bytes, err);
    for (int64_t done = 0, part; done < (int64_t)size_bytes; done += part) {
        part = min_i64((int64_t)size_bytes - done, CHORE_STORE_WORDS * sizeof(int64_t));
        int64_t words[2 + CHORE_STORE_WORDS] = {(intptr_t)to + done, part};
        memcpy(words + 2, (const char *)from + done, (size_t)part);
        TRY(start(device, CHORE_STORE, grid_for(part, 1), words, COUNT_OF(words), 1, err));
    }
    return SERRATE_OK;
}

static int by_target_stride(const void *a, const void *b) {
    int64_t left = llabs(((const device_copy_dim *)a)->to_bytes);
    int64_t right = llabs(((const device_copy_dim *)b)->to_bytes);
    return (left > right) - (left < right);
}

serrate_status device_copy_strided(device *device, char *to, const char *from, const device_copy_shape *shape,
                                   serrate_error *err) {
    int64_t all_bits = (intptr_t)to | (intptr_t)from | shape->run_bytes | (int64_t)sizeof(int64_t);
    for (int dim = 0; dim < shape->rank; dim++)
        all_bits |= shape->dims[dim].to_bytes | shape->dims[dim].from_bytes;
    int64_t unit_bytes = INT64_C(1) << __builtin_ctzll((uint64_t)all_bits);

    device_copy_dim dims[CHORE_COPY_RANK] = {{shape->run_bytes / unit_bytes, unit_bytes, unit_bytes}};
    int64_t unit_count = dims[0].count;
    for (int dim = 1; dim < CHORE_COPY_RANK; dim++) {
        dims[dim] = dim <= shape->rank ? shape->dims[dim - 1] : (device_copy_dim){1};
        unit_count *= dims[dim].count;
    }
    /* Neighbouring threads then write neighbouring places. */
    qsort(dims + 1, (size_t)shape->rank, sizeof *dims, by_target_stride);
    chore_grid grid = grid_for(unit_count, MOST_GROUPS);
    int64_t words[5 + (3 * CHORE_COPY_RANK)] = {(intptr_t)to, (intptr_t)from, unit_bytes, unit_count,
                                                thread_count_of(grid)};
    memcpy(words + 5, dims, sizeof dims);
    return start(device, CHORE_COPY, grid, words, COUNT_OF(words), 1U | 1U << 1, err);
}

/* A few items are uploaded, and then doubled. */
static serrate_status fill_by_copying(device *device, char *to, const void *item, int64_t item_bytes, int64_t count,
                                      serrate_error *err) {
    char first[4096];
    int64_t size_bytes = count * item_bytes;
    int64_t done = min_i64(size_bytes, sizeof first);
    for (int64_t at = 0; at < done; at += item_bytes)
        memcpy(first + at, item, (size_t)item_bytes);
    TRY(device_copy(device, DEVICE_UPLOAD, to, first, (size_t)done, err));
    for (; done < size_bytes; done *= 2)
        TRY(device_copy(device, DEVICE_WITHIN, to + done, to, (size_t)min_i64(done, size_bytes - done), err));
    return SERRATE_OK;
}

serrate_status device_fill(device *device, void *to, const void *item, int64_t item_bytes, int64_t count,
                           serrate_error *err) {
    if (!device_has_chores(device) || count == 0)
        return fill_by_copying(device, to, item, item_bytes, count, err);
    TRY(device_store(device, to, item, (size_t)item_bytes, err));
    device_copy_shape rest = {item_bytes, 1, {{count - 1, item_bytes, 0}}};
    return count > 1 ? device_copy_strided(device, (char *)to + item_bytes, to, &rest, err) : SERRATE_OK;
}

serrate_status device_survey_rows(device *device, device_rows rows, void *lists, void *offsets, row_tally *out,
                                  serrate_error *err) {
    chore_grid grid = grid_for(ceil_div(rows.count, FEWEST_OWN_ROWS), MOST_SURVEYING_GROUPS);
    device_buffer tallies;
    TRY(device_take_buffer(device, (size_t)(grid.group_count + 1) * sizeof *out, &tallies, err));
    int64_t own_rows = ceil_div(rows.count, thread_count_of(grid));
    int64_t words[] = {(intptr_t)rows.data,    rows.kind,        rows.count,      own_rows,
                       (intptr_t)tallies.data, grid.group_count, (intptr_t)lists, (intptr_t)offsets};
    unsigned addresses = 1U | 1U << 4 | 1U << 6 | 1U << 7;
    serrate_status status = start(device, CHORE_TALLY, grid, words, 5, addresses, err);
    if (status == SERRATE_OK)
        status = start(device, CHORE_ARRANGE, grid, words, COUNT_OF(words), addresses, err);
    if (status == SERRATE_OK)
        status =
            device_copy(device, DEVICE_DOWNLOAD, out, (row_tally *)tallies.data + grid.group_count, sizeof *out, err);
    device_return_buffer(tallies);
    return status;
}

serrate_status device_compare_rows(device *device, device_rows a, device_rows b, bool *are_same, serrate_error *err) {
    int64_t differs = 0;
    device_buffer flag;
    TRY(device_take_buffer(device, sizeof differs, &flag, err));
    chore_grid grid = grid_for(a.count, MOST_GROUPS);
    int64_t words[] = {(intptr_t)a.data,   a.kind, (intptr_t)b.data, b.kind, a.count, thread_count_of(grid),
                       (intptr_t)flag.data};
    serrate_status status = device_store(device, flag.data, &differs, sizeof differs, err);
    if (status == SERRATE_OK)
        status = start(device, CHORE_COMPARE, grid, words, COUNT_OF(words), 1U | 1U << 2 | 1U << 6, err);
    if (status == SERRATE_OK)
        status = device_copy(device, DEVICE_DOWNLOAD, &differs, flag.data, sizeof differs, err);
    device_return_buffer(flag);
    *are_same = status == SERRATE_OK && !differs;
    return status;
}
