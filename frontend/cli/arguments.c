/* A kernel's arguments. */
#include "frontend/cli/arguments.h"

#include "frontend/cli/files.h"
#include "frontend/cli/json_values.h"
#include "frontend/cli/npy.h"
#include "frontend/cli/npz.h"
#include "frontend/cli/other_formats.h"
#include "frontend/cli/stated_type.h"
#include "runtime/core/util.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The argument being read. */
typedef struct slot {
    serrate_value *value;
    char **path;
    stated_type type;
    json_reading json;
    bool is_one_list; /* JSON Lines with one line, which may have been meant as the whole tensor */
} slot;

bool is_assignment(const char *word) {
    const char *end = word + name_length(word);
    return end > word && (*end == '=' || (*end == ':' && strchr(end, '=')));
}

/* `label` is NAME or NAME:TYPE. */
static bool parse_label_type(const char *label, stated_type *type, serrate_error *err) {
    const char *colon = strchr(label, ':');
    return !colon || stated_type_parse(colon + 1, type, err);
}

bool check_assignment(const char *word, serrate_error *err) {
    if (!is_assignment(word))
        return FAIL(err, "'%.100s' is not NAME=VALUE; a value with spaces needs quotes", word);
    char *label = allocated(strndup(word, strcspn(word, "=")));
    bool ok = parse_label_type(label, &(stated_type){0}, err);
    free(label);
    return ok;
}

static bool add_slot(argument_list *list, const char *label, slot *slot, serrate_error *err) {
    if (list->count == SERRATE_MAX_ARGUMENTS)
        return FAIL(err, "a kernel takes at most %d arguments", SERRATE_MAX_ARGUMENTS);
    *slot = (struct slot){&list->values[list->count], &list->paths[list->count]};
    list->count++;
    slot->value->name = allocated(strndup(label, strcspn(label, ":")));
    for (int i = 0; i + 1 < list->count; i++)
        if (strcmp(list->values[i].name, slot->value->name) == 0)
            return FAIL(err, "is given twice");
    if (!parse_label_type(label, &slot->type, err))
        return false;
    slot->json = (json_reading){slot->type.has_dtype ? &slot->type.dtype : NULL,
                                list->default_dtype ? list->default_dtype : SERRATE_FLOAT32, slot->type.has_shape,
                                .nulls = list->nulls};
    return true;
}

static void give_warnings(const slot *slot, FILE *out) {
    const char *name = slot->value->name;
    if (*slot->json.rounding)
        fprintf(out, "serrate: warning: argument '%s': %s; write %s:float64= to keep the digits, or %s:%s= to round\n",
                name, slot->json.rounding, name, name, serrate_dtype_name(slot->json.default_dtype));
    if (slot->is_one_list && !slot->type.has_shape)
        fprintf(out,
                "serrate: warning: argument '%s': %s is one list, and so one row, which adds a first dimension of size "
                "1; if the list is the whole tensor, name the file .json, and if not, state its dimensions, as in "
                "%s:[n,*]=\n",
                name, *slot->path, name);
}

/* Once the value has been read. */
static bool finish_slot(argument_list *list, const slot *slot, serrate_error *err) {
    list->has_inferred_shape[list->count - 1] = slot->json.has_inferred_shape && !slot->type.has_shape;
    if (slot->type.has_shape && !stated_shape_apply(&slot->type.shape, &slot->value->as.tensor, err))
        return false;
    if (list->warnings)
        give_warnings(slot, list->warnings);
    return true;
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

/* One value on standard input may be a whole document, or JSON Lines that happen to have one line. Only the stated
 * dimensions can tell. */
static bool is_meant_as_a_line(const json_document *document, const char *selector, const slot *slot) {
    if (document->lines || !slot->type.has_shape || !slot->json.has_inferred_shape)
        return false;
    serrate_layout layout = layout_of(slot->value->as.tensor);
    bool has_numbers = layout_position_count(&layout, layout.rank) > 0;
    return layout.rank < slot->type.shape.rank && (has_numbers ? layout.rank + 1 == slot->type.shape.rank : !!selector);
}

static bool read_json_file(const char *path, bool as_lines, const char *selector, slot *slot, serrate_error *err) {
    /* With its dimensions stated, an empty shard has a meaning. */
    bool may_be_empty = slot->type.has_shape && (as_lines || is_standard_stream(path));
    json_document document;
    if (!document_read(path, (as_lines ? JSON_AS_LINES : 0) | (may_be_empty ? JSON_MAY_BE_EMPTY : 0), &document, err))
        return false;
    slot->is_one_list = as_lines && json_object_array_length(document.root) == 1 &&
                        json_object_is_type(json_object_array_get_idx(document.root, 0), json_type_array);
    bool ok = json_select_value(&document, selector, &slot->json, slot->value, err);
    if (ok && is_standard_stream(path) && is_meant_as_a_line(&document, selector, slot))
        ok = enclose_tensor(&slot->value->as.tensor, err);
    document_release(&document);
    return ok;
}

static bool read_data_file(const char *path, const char *selector, slot *slot, serrate_error *err) {
    file_format format = is_standard_stream(path) ? format_of_content(path) : format_of_path(path, strlen(path));
    serrate_tensor **tensor = &slot->value->as.tensor;
    switch (format) {
    case FORMAT_UNKNOWN:
    case FORMAT_JSON:
    case FORMAT_JSON_LINES: return read_json_file(path, format == FORMAT_JSON_LINES, selector, slot, err);
    case FORMAT_NPY:
        if (selector)
            return FAIL(err, "a .npy file holds one array, so it has no #%s", selector);
        *tensor = npy_read_path(path, err);
        break;
    case FORMAT_NPZ: *tensor = npz_read(path, selector, err); break;
    }
    slot->value->kind = SERRATE_KIND_TENSOR;
    return *tensor && (!slot->type.has_dtype || convert_tensor(tensor, slot->type.dtype, err));
}

/* The first `length` bytes of `text`, for free(). A relative path starts from the folder of the file `origin`. */
static char *path_from(const char *origin, const char *text, size_t length) {
    int folder_length = *text == '/' ? 0 : (int)(basename(origin) - origin);
    return format_text("%.*s%.*s", folder_length, origin, (int)length, text);
}

/* `text` is a path of `length` bytes, and perhaps a selector. */
static bool read_reference(const char *text, size_t length, const char *origin, slot *slot, serrate_error *err) {
    *slot->path = path_from(origin, text, length);
    if (read_data_file(*slot->path, text[length] ? text + length + 1 : NULL, slot, err))
        return true;
    advise_on_other_format(*slot->path, err);
    return FAIL_AT(err, "%s", is_standard_stream(*slot->path) ? "standard input" : *slot->path);
}

/* Whether `text`, which is no value that we read, names a file of another format. The message then says so. */
static bool names_other_format(const char *text, const char *origin, serrate_error *err) {
    char *path = path_from(origin, text, strcspn(text, "#"));
    bool is_other = advise_on_other_format(path, err);
    if (is_other)
        prefix_message(err, "%.200s", path);
    free(path);
    return is_other;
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

static bool read_word(const char *text, slot *slot, serrate_error *err) {
    if (text[0] == '-' && (text[1] == '\0' || text[1] == '#'))
        return read_reference(text, 1, "", slot, err);
    if (data_path_length(text) && !strchr("{\"", *text))
        return read_reference(text, data_path_length(text), "", slot, err);
    bool is_typed = slot->type.has_dtype || slot->type.has_shape;
    if (!is_typed && *text == '(')
        return read_tuple(text, slot->value, err);
    if (!is_typed && dtype_parse(text, &slot->value->as.dtype, err)) {
        slot->value->kind = SERRATE_KIND_DTYPE;
        return true;
    }
    json_document document;
    if (!document_parse(as_json(text), 0, &document, err))
        return *text && !strchr("[{\"", *text) && !names_other_format(text, "", err)
                   ? FAIL(err, "'%.200s' is neither JSON nor a .json, .jsonl, .npy or .npz file", text)
                   : false;
    bool ok = json_to_value(&(json_place){document.root, "", document.lines}, &slot->json, slot->value, err);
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
    bool ok = (add_slot(list, label, &slot, err) && read_word(assignment + length + 1, &slot, err) &&
               finish_slot(list, &slot, err)) ||
              fail_in_argument(label, err);
    free(label);
    return ok;
}

static bool add_field(argument_list *list, const char *label, json_object *value, const char *origin,
                      serrate_error *err) {
    slot slot;
    if (!add_slot(list, label, &slot, err))
        return false;
    const char *text = json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";
    bool ok = data_path_length(text) ? read_reference(text, data_path_length(text), origin, &slot, err)
                                     : json_to_value(&(json_place){value, ""}, &slot.json, slot.value, err);
    /* No function takes a string with a dot, so that is meant as a file. */
    return !(strchr(text, '.') && !*slot.path && names_other_format(text, origin, err)) && ok &&
           finish_slot(list, &slot, err);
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
    bool ok = document_read(path, 0, &document, err) && add_fields(list, document.root, path, err);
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
