/* A kernel's arguments. */
#include "frontend/cli/arguments.h"

#include "frontend/cli/files.h"
#include "frontend/cli/json_values.h"
#include "frontend/cli/npy.h"
#include "frontend/cli/npz.h"
#include "frontend/cli/tensors.h"
#include "runtime/core/util.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The argument being read. */
typedef struct slot {
    serrate_value *value;
    char **path;
    const serrate_dtype *dtype; /* what NAME:DTYPE asks, or NULL */
    serrate_dtype dtype_storage;
} slot;

static size_t name_length(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || (unsigned char)text[length] >= 0x80)
        length++;
    return isdigit((unsigned char)*text) ? 0 : length;
}

bool is_assignment(const char *word) {
    const char *end = word + name_length(word);
    return end > word && (*end == '=' || (*end == ':' && strchr(end, '=')));
}

/* `label` is NAME or NAME:DTYPE. */
static bool parse_label_dtype(const char *label, slot *slot, serrate_error *err) {
    const char *colon = strchr(label, ':');
    slot->dtype = colon ? &slot->dtype_storage : NULL;
    return !colon || dtype_parse(colon + 1, &slot->dtype_storage, err);
}

bool check_assignment(const char *word, serrate_error *err) {
    if (!is_assignment(word))
        return FAIL(err, "'%.100s' is not NAME=VALUE; a value with spaces needs quotes", word);
    char *label = allocated(strndup(word, strcspn(word, "=")));
    bool ok = parse_label_dtype(label, &(slot){0}, err);
    free(label);
    return ok;
}

static bool add_slot(argument_list *list, const char *label, slot *slot, serrate_error *err) {
    if (list->count == SERRATE_MAX_ARGUMENTS)
        return FAIL(err, "a kernel takes at most %d arguments", SERRATE_MAX_ARGUMENTS);
    slot->value = &list->values[list->count];
    slot->path = &list->paths[list->count++];
    slot->value->name = allocated(strndup(label, strcspn(label, ":")));
    for (int i = 0; i + 1 < list->count; i++)
        if (strcmp(list->values[i].name, slot->value->name) == 0)
            return FAIL(err, "is given twice");
    return parse_label_dtype(label, slot, err);
}

/* How much of "data.npz#member" is the path; 0 if `text` names no data file. Either part may hold a '#' itself. */
static size_t data_path_length(const char *text) {
    for (const char *end = text;; end++) {
        end += strcspn(end, "#");
        if (format_of_path(text, (size_t)(end - text)) != FORMAT_UNKNOWN)
            return (size_t)(end - text);
        if (!*end)
            return 0;
    }
}

static bool read_data_file(const char *path, const char *selector, const slot *slot, serrate_error *err) {
    file_format format = format_of_path(path, strlen(path));
    if (format == FORMAT_JSON || format == FORMAT_JSON_LINES)
        return json_read_value(path, format == FORMAT_JSON_LINES, selector, slot->dtype, slot->value, err);
    if (format == FORMAT_NPY && selector)
        return FAIL(err, "a .npy file holds one array, so it has no #%s", selector);
    serrate_tensor **tensor = &slot->value->as.tensor;
    slot->value->kind = SERRATE_KIND_TENSOR;
    *tensor = format == FORMAT_NPY ? npy_read_path(path, err) : npz_read(path, selector, err);
    return *tensor && (!slot->dtype || convert_tensor(tensor, *slot->dtype, err));
}

/* `text` is a path and perhaps a selector. A relative path starts from the folder of the file `origin`. */
static bool read_reference(const char *text, const char *origin, const slot *slot, serrate_error *err) {
    size_t length = data_path_length(text);
    int folder_length = *text == '/' ? 0 : (int)(basename(origin) - origin);
    *slot->path = format_text("%.*s%.*s", folder_length, origin, (int)length, text);
    return read_data_file(*slot->path, text[length] ? text + length + 1 : NULL, slot, err) ||
           FAIL_AT(err, "%s", *slot->path);
}

/* A value on its own may be spelt as in Python. */
static const char *as_json(const char *text) {
    static const char *const spellings[][2] = {{"True", "true"}, {"False", "false"},  {"None", "null"},
                                               {"nan", "NaN"},   {"inf", "Infinity"}, {"-inf", "-Infinity"}};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strcmp(text, spellings[i][0]) == 0)
            return spellings[i][1];
    return text;
}

/* "(0, 1)": a tuple of integers, such as dimensions. A JSON list would be a tensor. */
static bool read_tuple(const char *text, serrate_value *tuple, serrate_error *err) {
    serrate_value *items = allocated(calloc(strlen(text), sizeof *items));
    tuple->kind = SERRATE_KIND_TUPLE;
    tuple->as.items = items;
    const char *at = text + 1;
    for (bool has_more = true; has_more;) {
        char *end;
        errno = 0;
        int64_t integer = strtoll(at, &end, 10);
        if (end == at || errno)
            break;
        items[tuple->item_count++] = (serrate_value){.kind = SERRATE_KIND_INT, .as.integer = integer};
        at = end + strspn(end, " ");
        has_more = *at == ',';
        at += has_more;
    }
    return strcmp(at + strspn(at, " "), ")") == 0 || FAIL(err, "'%.200s' is not a tuple of integers", text);
}

static bool read_word(const char *text, const slot *slot, serrate_error *err) {
    if (data_path_length(text) && !strchr("{\"", *text))
        return read_reference(text, "", slot, err);
    if (!slot->dtype && *text == '(')
        return read_tuple(text, slot->value, err);
    if (!slot->dtype && dtype_parse(text, &slot->value->as.dtype, err)) {
        slot->value->kind = SERRATE_KIND_DTYPE;
        return true;
    }
    json_document document;
    if (!document_parse(as_json(text), false, &document, err))
        return *text && !strchr("[{\"", *text)
                   ? FAIL(err, "'%.200s' is neither JSON nor a .json, .jsonl, .npy or .npz file", text)
                   : false;
    bool ok = json_to_value(&(json_place){document.root, "", document.lines}, slot->dtype, slot->value, err);
    document_release(&document);
    return ok;
}

static bool fail_in_argument(const char *label, serrate_error *err) {
    return FAIL_AT(err, "argument '%.*s'", (int)strcspn(label, ":"), label);
}

bool arguments_add_assignment(argument_list *list, const char *assignment, serrate_error *err) {
    size_t length = strcspn(assignment, "=");
    char *label = allocated(strndup(assignment, length));
    slot slot;
    bool ok = (add_slot(list, label, &slot, err) && read_word(assignment + length + 1, &slot, err)) ||
              fail_in_argument(label, err);
    free(label);
    return ok;
}

static bool add_field(argument_list *list, const char *label, json_object *value, const char *origin,
                      serrate_error *err) {
    slot slot;
    if (!add_slot(list, label, &slot, err))
        return false;
    if (json_object_is_type(value, json_type_string) && data_path_length(json_object_get_string(value)))
        return read_reference(json_object_get_string(value), origin, &slot, err);
    return json_to_value(&(json_place){value, ""}, slot.dtype, slot.value, err);
}

static bool add_fields(argument_list *list, json_object *object, const char *origin, serrate_error *err) {
    if (!json_object_is_type(object, json_type_object))
        return FAIL(err, "should hold one JSON object, with a field for each argument");
    for (struct lh_entry *entry = lh_table_head(json_object_get_object(object)); entry; entry = lh_entry_next(entry))
        if (!add_field(list, lh_entry_k(entry), lh_entry_v(entry), origin, err))
            return fail_in_argument(lh_entry_k(entry), err);
    return true;
}

bool arguments_add_file(argument_list *list, const char *path, serrate_error *err) {
    json_document document = {0};
    bool ok = document_read(path, false, &document, err) && add_fields(list, document.root, path, err);
    document_release(&document);
    return ok || FAIL_AT(err, "%s", path);
}

void arguments_release(argument_list *list) {
    for (int i = 0; i < list->count; i++) {
        serrate_value *value = &list->values[i];
        if (value->kind == SERRATE_KIND_TENSOR)
            serrate_tensor_release(value->as.tensor);
        if (value->kind == SERRATE_KIND_TEXT)
            free((char *)value->as.text);
        if (value->kind == SERRATE_KIND_TUPLE)
            free((serrate_value *)value->as.items);
        free((char *)value->name);
        free(list->paths[i]);
    }
    list->count = 0;
}
