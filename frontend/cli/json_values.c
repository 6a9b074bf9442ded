/* JSON as a kernel's arguments: scalars, the object forms of a tensor, fields of records, and saved results. */
#include "frontend/cli/json_values.h"

#include "frontend/cli/files.h"
#include "frontend/cli/json_nulls.h"

#include <stdlib.h>
#include <string.h>

static bool has_field(json_object *object, const char *name) {
    return json_object_is_type(object, json_type_object) && json_object_object_get_ex(object, name, NULL);
}

static json_place field_place(json_object *object, const char *name) {
    return (json_place){json_object_object_get(object, name), name};
}

static void append_field_names(json_object *object, serrate_error *err) {
    size_t index = 0;
    for (struct lh_entry *entry = lh_table_head(json_object_get_object(object)); entry; entry = lh_entry_next(entry))
        append_choice(err, index++, lh_entry_k(entry));
    if (index == 0)
        append_choice(err, 0, "none");
}

static bool read_shape(json_object *list, tensor_shape *shape, serrate_error *err) {
    if (!json_object_is_type(list, json_type_array) || json_object_array_length(list) > SERRATE_MAX_RANK)
        return FAIL(err, "shape: should be a list of at most %d sizes", SERRATE_MAX_RANK);
    shape->rank = (int)json_object_array_length(list);
    for (int dim = 0; dim < shape->rank; dim++) {
        json_object *size = json_object_array_get_idx(list, (size_t)dim);
        if (!size && dim == 0)
            return FAIL(err, "shape[0]: the first dimension cannot be ragged");
        shape->sizes[dim] = SERRATE_RAGGED;
        bool is_number = json_object_is_type(size, json_type_int) || json_object_is_type(size, json_type_double);
        if (size &&
            !(is_number && json_number_store(size, SERRATE_INT64, shape->sizes, dim, err) && shape->sizes[dim] >= 0))
            return FAIL(err, "shape[%d]: should be a size, or null for a ragged dimension, not %.40s", dim,
                        json_object_to_json_string(size));
    }
    return true;
}

static serrate_tensor *read_data_form(json_object *object, json_reading *reading, serrate_error *err) {
    tensor_shape shape;
    bool has_shape = has_field(object, "shape");
    if (has_shape && !read_shape(json_object_object_get(object, "shape"), &shape, err))
        return NULL;
    json_place data = field_place(object, "data");
    return json_lists_to_tensor(&data, reading, has_shape ? &shape : NULL, err);
}

/* One list of offsets, or a list of such lists. */
static bool read_levels(json_object *offsets, offset_levels *levels, serrate_error *err) {
    static const serrate_dtype offset_dtype = SERRATE_INT64;
    bool has_several = json_object_is_type(offsets, json_type_array) &&
                       json_object_is_type(json_object_array_get_idx(offsets, 0), json_type_array);
    for (size_t i = 0; i < (has_several ? json_object_array_length(offsets) : 1); i++) {
        char name[32];
        snprintf(name, sizeof name, "offsets[%zu]", i);
        json_place level =
            has_several ? (json_place){json_object_array_get_idx(offsets, i), name} : (json_place){offsets, "offsets"};
        if (!levels_add(levels, json_lists_to_tensor(&level, &(json_reading){&offset_dtype}, NULL, err), err))
            return false;
    }
    return true;
}

static serrate_tensor *read_offsets_form(json_object *object, json_reading *reading, serrate_error *err) {
    json_place place = field_place(object, "values");
    serrate_tensor *values = json_lists_to_tensor(&place, reading, NULL, err);
    offset_levels levels = {0};
    serrate_tensor *tensor = NULL;
    if (values && read_levels(json_object_object_get(object, "offsets"), &levels, err))
        tensor = nest_values(values, &levels, err);
    levels_release(&levels);
    serrate_tensor_release(values);
    return tensor;
}

/* A field that we ignored could be a misspelt "dtype", so there may be no others. */
static bool check_tensor_fields(json_object *object, serrate_error *err) {
    int others = json_object_object_length(object) - has_field(object, "dtype");
    if (has_field(object, "data") ? others == 1 + has_field(object, "shape")
                                  : others == 2 && has_field(object, "values") && has_field(object, "offsets"))
        return true;
    set_message(err,
                "a tensor has the fields dtype, shape and data, or dtype, values and offsets; to read one field of "
                "a file, add #FIELD. This object has:");
    append_field_names(object, err);
    return false;
}

static serrate_tensor *read_tensor_object(json_object *object, json_reading *reading, serrate_error *err) {
    if (!check_tensor_fields(object, err))
        return NULL;
    json_object *name = json_object_object_get(object, "dtype");
    serrate_dtype stated;
    if (name && !dtype_parse(json_object_get_string(name), &stated, err))
        return NULL;
    const serrate_dtype *wanted = reading->dtype;
    reading->dtype = name ? &stated : wanted;
    serrate_tensor *tensor =
        has_field(object, "data") ? read_data_form(object, reading, err) : read_offsets_form(object, reading, err);
    reading->dtype = wanted;
    if (!tensor || !wanted || convert_tensor(&tensor, *wanted, err))
        return tensor;
    serrate_tensor_release(tensor);
    return NULL;
}

static bool read_scalar(json_object *value, serrate_value *out, serrate_error *err) {
    static const struct {
        serrate_kind kind;
        serrate_dtype dtype;
    } scalars[] = {[NUMBER_BOOL] = {SERRATE_KIND_BOOL, SERRATE_BOOL},
                   [NUMBER_INTEGER] = {SERRATE_KIND_INT, SERRATE_INT64},
                   [NUMBER_REAL] = {SERRATE_KIND_FLOAT, SERRATE_FLOAT64}};
    if (!value) {
        out->kind = SERRATE_KIND_NONE;
    } else if (json_object_is_type(value, json_type_string)) {
        out->kind = SERRATE_KIND_TEXT;
        out->as.text = allocated(strdup(json_object_get_string(value)));
    } else {
        number_kind kind = json_number_kind(value);
        out->kind = scalars[kind].kind;
        return json_number_store(value, scalars[kind].dtype, &out->as, 0, err);
    }
    return true;
}

bool json_to_value(const json_place *place, json_reading *reading, serrate_value *out, serrate_error *err) {
    bool is_object = json_object_is_type(place->value, json_type_object);
    if (!is_object && !reading->dtype && !reading->is_tensor && !json_object_is_type(place->value, json_type_array))
        return read_scalar(place->value, out, err);
    if (!is_object)
        json_remove_nulls(place->value, place->lines, reading->nulls);
    out->kind = SERRATE_KIND_TENSOR;
    reading->has_inferred_shape = !is_object;
    out->as.tensor =
        is_object ? read_tensor_object(place->value, reading, err) : json_lists_to_tensor(place, reading, NULL, err);
    return out->as.tensor != NULL;
}

typedef struct field_picker {
    json_place root;
    size_t index[JSON_MAX_DEPTH + 1];
    serrate_error *err;
} field_picker;

static bool fail_no_field(const field_picker *picker, json_object *value, const char *field, int depth) {
    if (json_object_is_type(value, json_type_object)) {
        set_message(picker->err, "no field '%s'; the fields are:", field);
        append_field_names(value, picker->err);
    } else {
        char found[64];
        json_describe(value, found, sizeof found);
        set_message(picker->err, "%s where an object with the field '%s' should be", found, field);
    }
    json_prefix_place(&picker->root, picker->index, depth, picker->err);
    return false;
}

/* Sets `*out` to `value` with each object replaced by its `field`, through any lists. "a.b" is the field of that name
 * if there is one, and otherwise the field b of the field a. */
static bool pick_field(field_picker *picker, json_object *value, const char *field, int depth, json_object **out) {
    if (json_object_is_type(value, json_type_array)) {
        *out = allocated(json_object_new_array());
        bool ok = true;
        for (size_t i = 0; ok && i < json_object_array_length(value); i++) {
            json_object *item = NULL;
            picker->index[depth] = i;
            ok = pick_field(picker, json_object_array_get_idx(value, i), field, depth + 1, &item);
            allocated(json_object_array_add(*out, item) == 0 ? *out : NULL);
        }
        return ok;
    }
    if (has_field(value, field)) {
        *out = json_object_get(json_object_object_get(value, field));
        return true;
    }
    size_t length = strcspn(field, ".");
    char *outer = allocated(strndup(field, length));
    bool ok = has_field(value, outer)
                  ? pick_field(picker, json_object_object_get(value, outer), field + length + 1, depth, out)
                  : fail_no_field(picker, value, field, depth);
    free(outer);
    return ok;
}

static bool read_field(const json_document *document, const char *field, json_reading *reading, serrate_value *out,
                       serrate_error *err) {
    json_remove_nulls(document->root, document->lines, reading->nulls);
    field_picker picker = {.root = {document->root, "", document->lines}, .err = err};
    json_place picked = {NULL, field, document->lines};
    bool ok = pick_field(&picker, document->root, field, 0, &picked.value) && json_to_value(&picked, reading, out, err);
    json_object_put(picked.value);
    return ok;
}

/* What --json prints, and what -o writes: the same with a version. */
static bool is_result_file(json_object *root) {
    json_object *results = has_field(root, "results") ? json_object_object_get(root, "results") : NULL;
    return json_object_is_type(results, json_type_array) &&
           (has_field(root, "serrate_format") || has_field(json_object_array_get_idx(results, 0), "dtype"));
}

static bool read_result(json_object *root, const char *selector, json_reading *reading, serrate_value *out,
                        serrate_error *err) {
    json_object *version = json_object_object_get(root, "serrate_format");
    json_object *results = json_object_object_get(root, "results");
    int64_t index;
    return (!version || check_result_file_version(json_object_get_int64(version), err)) &&
           choose_result(selector, (int64_t)json_object_array_length(results), &index, err) &&
           json_to_value(&(json_place){json_object_array_get_idx(results, (size_t)index), ""}, reading, out, err);
}

bool json_select_value(const json_document *document, const char *selector, json_reading *reading, serrate_value *out,
                       serrate_error *err) {
    if (is_result_file(document->root))
        return read_result(document->root, selector, reading, out, err);
    if (selector)
        return read_field(document, selector, reading, out, err);
    return json_to_value(&(json_place){document->root, "", document->lines}, reading, out, err);
}
