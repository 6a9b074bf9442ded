/* Reading .npz: single members, values with their offsets, and saved results. */
#include "frontend/cli/npz.h"

#include "frontend/cli/files.h"
#include "frontend/cli/npy.h"
#include "frontend/cli/number.h"
#include "frontend/cli/tensors.h"

#include <stdlib.h>
#include <string.h>
#include <zip.h>

/* As in NumPy, a member is named with or without ".npy". Negative if there is none. */
static zip_int64_t find_member(zip_t *archive, const char *name) {
    char *file_name = format_text("%s.npy", name);
    zip_int64_t index = zip_name_locate(archive, file_name, 0);
    free(file_name);
    return index >= 0 ? index : zip_name_locate(archive, name, 0);
}

static void append_member_names(zip_t *archive, serrate_error *err) {
    zip_int64_t count = zip_get_num_entries(archive, 0);
    for (zip_int64_t i = 0; i < count; i++) {
        const char *file_name = allocated((void *)zip_get_name(archive, (zip_uint64_t)i, 0));
        size_t length = strlen(file_name);
        char *name = allocated(
            strndup(file_name, format_of_path(file_name, length) == FORMAT_NPY ? length - strlen(".npy") : length));
        append_choice(err, (size_t)i, name);
        free(name);
    }
    if (count == 0)
        append_choice(err, 0, "none");
}

static ssize_t read_zip_file(void *member, char *bytes, size_t count) {
    return zip_fread(member, bytes, count);
}

static serrate_tensor *read_open_member(zip_file_t *member, int64_t size_bytes, serrate_error *err) {
    FILE *file = allocated(fopencookie(member, "r", (cookie_io_functions_t){.read = read_zip_file}));
    serrate_tensor *tensor = npy_read(file, size_bytes, err);
    /* libzip compares the checksum once it is asked for a byte past the end. */
    if (tensor && (fgetc(file) != EOF || ferror(file))) {
        set_message(err, "is damaged: %s", ferror(file) ? zip_file_strerror(member) : "it is longer than stated");
        serrate_tensor_release(tensor);
        tensor = NULL;
    }
    fclose(file);
    return tensor;
}

static serrate_tensor *read_member(zip_t *archive, const char *name, serrate_error *err) {
    zip_int64_t index = find_member(archive, name);
    if (index < 0) {
        set_message(err, "has no member '%s'; its members are:", name);
        append_member_names(archive, err);
        return NULL;
    }
    zip_stat_t status;
    zip_file_t *member = zip_stat_index(archive, (zip_uint64_t)index, 0, &status) == 0
                             ? zip_fopen_index(archive, (zip_uint64_t)index, 0)
                             : NULL;
    serrate_tensor *tensor = NULL;
    if (member) {
        tensor = read_open_member(member, status.size < INT64_MAX ? (int64_t)status.size : INT64_MAX - 1, err);
        zip_fclose(member);
    } else {
        set_message(err, "cannot be read: %s", zip_strerror(archive));
    }
    if (!tensor)
        prefix_message(err, "member '%s'", name);
    return tensor;
}

/* `names` is "values,offsets", with more offsets for more levels. */
static serrate_tensor *read_nested(zip_t *archive, const char *names, serrate_error *err) {
    char *copy = allocated(strdup(names));
    char *rest = copy;
    serrate_tensor *values = read_member(archive, strsep(&rest, ","), err);
    offset_levels levels = {0};
    bool ok = values != NULL;
    while (ok && rest)
        ok = levels_add(&levels, read_member(archive, strsep(&rest, ","), err), err);
    serrate_tensor *tensor = ok ? nest_values(values, &levels, err) : NULL;
    levels_release(&levels);
    serrate_tensor_release(values);
    free(copy);
    return tensor;
}

/* A scalar or a vector of at most `capacity` integers. `count` may be NULL if there must be `capacity`. */
static bool read_integers(zip_t *archive, const char *name, int64_t *values, int capacity, int *count,
                          serrate_error *err) {
    serrate_tensor *tensor = read_member(archive, name, err);
    if (!tensor)
        return false;
    serrate_layout layout = layout_of(tensor);
    int64_t found = layout_position_count(&layout, layout.rank);
    bool ok = layout.dtype == SERRATE_INT64 && (count ? found <= capacity : found == capacity);
    for (int64_t i = 0; ok && i < found; i++)
        values[i] = ((const int64_t *)layout.data)[i];
    if (ok && count)
        *count = (int)found;
    serrate_tensor_release(tensor);
    return ok || FAIL(err, "member '%s' is not as Serrate writes it", name);
}

/* The parts of a saved tensor, as they are read. */
typedef struct saved_tensor {
    int rank;
    int64_t sizes[SERRATE_MAX_RANK];
    serrate_tensor *values;
    offset_levels levels;
} saved_tensor;

static serrate_tensor *read_saved(zip_t *archive, const char *folder, int max_rank, serrate_error *err);

static bool read_saved_level(zip_t *archive, const char *folder, int dim, offset_levels *levels, serrate_error *err) {
    int level = levels->count;
    if (!levels_add(levels, read_member(archive, npz_member_name(folder, "offsets", level, "").text, err), err))
        return false;
    member_name name = npz_member_name(folder, "parents", level, "");
    if (find_member(archive, name.text) < 0)
        return true;
    int64_t parents = 0;
    if (!read_integers(archive, name.text, &parents, 1, NULL, err))
        return false;
    serrate_rows *rows = &levels->rows[level];
    rows->parents = (uint32_t)parents;
    rows->lengths = read_saved(archive, npz_member_name(folder, "lengths", level, "/").text, dim, err);
    return rows->lengths != NULL;
}

static bool read_saved_parts(zip_t *archive, const char *folder, int max_rank, saved_tensor *saved,
                             serrate_error *err) {
    int64_t dtype = 0;
    if (!read_integers(archive, npz_member_name(folder, "shape", 0, "").text, saved->sizes, max_rank, &saved->rank,
                       err) ||
        !read_integers(archive, npz_member_name(folder, "dtype", 0, "").text, &dtype, 1, NULL, err))
        return false;
    for (int dim = 0; dim < saved->rank; dim++)
        if (saved->sizes[dim] == SERRATE_RAGGED && !read_saved_level(archive, folder, dim, &saved->levels, err))
            return false;
    saved->values = read_member(archive, npz_member_name(folder, "values", 0, "").text, err);
    return saved->values && (dtype != SERRATE_BFLOAT16 || convert_tensor(&saved->values, SERRATE_BFLOAT16, err));
}

static serrate_tensor *assemble_saved(const saved_tensor *saved, serrate_error *err) {
    serrate_layout values = layout_of(saved->values);
    serrate_layout layout = {.dtype = values.dtype,
                             .rank = saved->rank,
                             .sizes = saved->sizes,
                             .rows = saved->levels.rows,
                             .data = values.data,
                             .item_count = values.rank ? values.sizes[0] : 0};
    int last = layout_last_ragged(&layout);
    int merged = last > 0; /* the values' first size is checked against the offsets instead */
    if (values.rank == layout.rank - last && memcmp(values.sizes + merged, layout.sizes + last + merged,
                                                    (size_t)(values.rank - merged) * sizeof(int64_t)) == 0)
        return create_tensor(layout, err);
    set_message(err, "the saved values do not have the saved shape");
    return NULL;
}

/* Lengths have fewer dimensions than the tensor they describe; `max_rank` holds them to that, and so ends the
 * recursion. */
static serrate_tensor *read_saved(zip_t *archive, const char *folder, int max_rank, serrate_error *err) {
    saved_tensor saved = {0};
    serrate_tensor *tensor =
        read_saved_parts(archive, folder, max_rank, &saved, err) ? assemble_saved(&saved, err) : NULL;
    for (int level = 0; level < saved.levels.count; level++)
        serrate_tensor_release(saved.levels.rows[level].lengths);
    levels_release(&saved.levels);
    serrate_tensor_release(saved.values);
    return tensor;
}

static serrate_tensor *read_result(zip_t *archive, const char *selector, serrate_error *err) {
    int64_t version = 0;
    int64_t count = 0;
    int64_t index = 0;
    bool ok = read_integers(archive, "serrate_format", &version, 1, NULL, err) &&
              check_result_file_version(version, err) && read_integers(archive, "result_count", &count, 1, NULL, err) &&
              choose_result(selector, count, &index, err);
    return ok ? read_saved(archive, npz_result_folder(index, count).text, SERRATE_MAX_RANK, err) : NULL;
}

static serrate_tensor *read_selection(zip_t *archive, const char *selector, serrate_error *err) {
    bool is_result_file = find_member(archive, "serrate_format") >= 0;
    if (is_result_file && (!selector || !selector[strspn(selector, "0123456789")]))
        return read_result(archive, selector, err);
    if (selector)
        return strchr(selector, ',') && find_member(archive, selector) < 0 ? read_nested(archive, selector, err)
                                                                           : read_member(archive, selector, err);
    if (zip_get_num_entries(archive, 0) == 1)
        return read_member(archive, allocated((void *)zip_get_name(archive, 0, 0)), err);
    set_message(err, "add #MEMBER, or #VALUES,OFFSETS for a ragged tensor; its members are:");
    append_member_names(archive, err);
    return NULL;
}

serrate_tensor *npz_read(const char *path, const char *selector, serrate_error *err) {
    FILE *file = open_file(path, err);
    if (!file)
        return NULL;
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *source = zip_source_filep_create(file, 0, -1, &error);
    zip_t *archive = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : NULL;
    serrate_tensor *tensor = NULL;
    if (archive) {
        tensor = read_selection(archive, selector, err);
        zip_discard(archive);
    } else {
        set_message(err, "is truncated, or not in the .npz format: %s", zip_error_strerror(&error));
        if (source)
            zip_source_free(source);
        else
            fclose(file);
    }
    zip_error_fini(&error);
    return tensor;
}
