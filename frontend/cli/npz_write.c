/* Writing results as .npz, in the layout that npz.h describes. */
#include "frontend/cli/npz.h"

#include "frontend/cli/files.h"
#include "frontend/cli/npy.h"
#include "frontend/cli/tensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

member_name npz_member_name(const char *folder, const char *stem, int level, const char *suffix) {
    member_name name;
    if (level)
        snprintf(name.text, sizeof name.text, "%.256s%s_%d%s", folder, stem, level, suffix);
    else
        snprintf(name.text, sizeof name.text, "%.256s%s%s", folder, stem, suffix);
    return name;
}

member_name npz_result_folder(int64_t index, int64_t count) {
    member_name folder = {""};
    if (count > 1)
        snprintf(folder.text, sizeof folder.text, "%" PRId64 "/", index);
    return folder;
}

static bool add_array(zip_t *archive, const char *folder, const char *stem, int level, const serrate_layout *array) {
    char *bytes = NULL;
    size_t size_bytes = 0;
    FILE *memory = allocated(open_memstream(&bytes, &size_bytes));
    npy_write(array, memory);
    bool is_whole = !ferror(memory);
    fclose(memory);
    zip_source_t *source = allocated(is_whole && bytes ? zip_source_buffer(archive, bytes, size_bytes, true) : NULL);
    zip_int64_t index = zip_file_add(archive, npz_member_name(folder, stem, level, ".npy").text, source, 0);
    if (index < 0)
        zip_source_free(source);
    return index >= 0 && zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0;
}

static bool add_vector(zip_t *archive, const char *folder, const char *stem, int level, serrate_dtype dtype,
                       const void *values, int64_t count) {
    return add_array(archive, folder, stem, level,
                     &(serrate_layout){.dtype = dtype, .rank = 1, .sizes = &count, .data = (void *)values});
}

static bool add_scalar(zip_t *archive, const char *folder, const char *stem, int level, int64_t value) {
    return add_array(archive, folder, stem, level, &(serrate_layout){.dtype = SERRATE_INT64, .data = &value});
}

static bool add_values(zip_t *archive, const char *folder, const serrate_layout *layout) {
    int last = layout_last_ragged(layout);
    int64_t sizes[SERRATE_MAX_RANK];
    for (int dim = last; dim < layout->rank; dim++)
        sizes[dim - last] = dim == last ? layout_position_count(layout, last + 1) : layout->sizes[dim];
    return add_array(
        archive, folder, "values", 0,
        &(serrate_layout){.dtype = layout->dtype, .rank = layout->rank - last, .sizes = sizes, .data = layout->data});
}

static bool add_tensor(zip_t *archive, const char *folder, const serrate_tensor *tensor) {
    serrate_layout layout = layout_of(tensor);
    bool ok = add_values(archive, folder, &layout) &&
              add_vector(archive, folder, "shape", 0, SERRATE_INT64, layout.sizes, layout.rank) &&
              add_scalar(archive, folder, "dtype", 0, layout.dtype);
    for (int dim = 0, level = 0; ok && dim < layout.rank; dim++) {
        const serrate_rows *rows = layout_rows(&layout, dim);
        if (!rows)
            continue;
        ok = add_vector(archive, folder, "offsets", level, rows->offset_dtype, rows->offsets,
                        layout_position_count(&layout, dim) + 1);
        if (ok && rows->parents)
            ok = add_scalar(archive, folder, "parents", level, rows->parents) &&
                 add_tensor(archive, npz_member_name(folder, "lengths", level, "/").text, rows->lengths);
        level++;
    }
    return ok;
}

static bool build_archive(zip_source_t *memory, serrate_tensor *const *results, int count, serrate_error *err) {
    zip_t *archive = allocated(zip_open_from_source(memory, ZIP_TRUNCATE, NULL));
    zip_source_keep(memory);
    bool ok = add_scalar(archive, "", "serrate_format", 0, RESULT_FILE_VERSION) &&
              add_scalar(archive, "", "result_count", 0, count);
    for (int i = 0; ok && i < count; i++)
        ok = add_tensor(archive, npz_result_folder(i, count).text, results[i]);
    if (ok && zip_close(archive) == 0)
        return true;
    set_message(err, "%s", zip_strerror(archive));
    zip_discard(archive);
    return false;
}

static bool copy_archive(zip_source_t *memory, FILE *out, serrate_error *err) {
    char block[1 << 16];
    zip_int64_t count = zip_source_open(memory) == 0 ? 1 : -1;
    while (count > 0 && (count = zip_source_read(memory, block, sizeof block)) > 0)
        fwrite(block, 1, (size_t)count, out);
    return count == 0 || FAIL(err, "%s", zip_error_strerror(zip_source_error(memory)));
}

/* The archive is made in memory, because libzip would otherwise keep a temporary file of its own beside ours. */
bool npz_write(serrate_tensor *const *results, int count, FILE *out, serrate_error *err) {
    zip_source_t *memory = allocated(zip_source_buffer_create(NULL, 0, false, NULL));
    bool ok = build_archive(memory, results, count, err) && copy_archive(memory, out, err);
    zip_source_free(memory);
    return ok;
}
