/* Finding the catalog's functions by name. */
#include "frontend/functions/catalog.h"

#include "frontend/calls/call.h"
#include "runtime/core/error.h"
#include "runtime/core/util.h"

#include <string.h>

static const function *const tables[] = {
#define CATALOG_TABLE(name) name##_functions,
#include "frontend/functions/tables.def"
#undef CATALOG_TABLE
    NULL,
};

/* Lists of names. Each string holds several, with a space between them. */
static const char *const original_names[] = {
#include "frontend/functions/original_names.def"
    NULL,
};
static const char *const torch_names[] = {
#include "frontend/functions/torch_names.def"
    NULL,
};

/* In PyTorch these differ from the functions of their bare names, so they mean a row of their own or nothing. */
static const char *const distinct_names[] = {"F.unfold linalg.cross linalg.diagonal linalg.norm linalg.vander", NULL};

/* An in-place form counts as its function. */
static bool is_listed(const char *const *list, const char *name) {
    size_t length = strlen(name);
    length -= length > 1 && name[length - 1] == '_';
    for (; *list; list++)
        for (const char *word = *list; *word; word += strspn(word, " ")) {
            size_t word_length = strcspn(word, " ");
            if (word_length == length && memcmp(word, name, length) == 0)
                return true;
            word += word_length;
        }
    return false;
}

static bool is_named(const function *row, const char *name, size_t length) {
    return row->name && strncmp(row->name, name, length) == 0 && row->name[length] == '\0';
}

static function_entry find_exact(const char *name, size_t length) {
    function_entry entry = {0};
    for (const function *const *table = tables; *table && !entry.overloads; table++)
        for (const function *row = *table; row->name && !entry.overloads; row++)
            entry.overloads = is_named(row, name, length) ? row : NULL;
    while (entry.overloads && is_named(&entry.overloads[entry.overload_count], name, length))
        entry.overload_count++;
    return entry;
}

static function_entry find_any_form(const char *name) {
    size_t length = strlen(name);
    function_entry entry = find_exact(name, length);
    if (entry.overloads || length < 2)
        return entry;
    bool is_identifier = function_is_identifier(name);
    if (name[length - 1] == (is_identifier ? '_' : '=')) {
        entry = find_exact(name, length - 1);
        entry.form = is_identifier ? FORM_IN_PLACE : FORM_AUGMENTED;
    }
    return entry;
}

function_entry catalog_find(const char *name) {
    function_entry entry = find_any_form(name);
    const char *bare = function_short_name(name);
    return entry.overloads || bare == name || is_listed(distinct_names, name) ? entry : find_any_form(bare);
}

static bool is_among(const function *const *some_tables, const function *wanted) {
    for (; *some_tables; some_tables++)
        for (const function *row = *some_tables; row->name; row++)
            if (row == wanted)
                return true;
    return false;
}

bool catalog_gives_views(const function *row) {
    static const function *const views[] = {axes_functions,  reshape_functions, expand_functions,
                                            parts_functions, split_functions,   NULL};
    return (is_among(views, row) && !(row->variant & CALL_COPIES)) || strcmp(row->name, "[]") == 0;
}

bool catalog_keeps_order(const function *row) {
    static const function *const elementwise[] = {operator_functions, unary_functions,      activation_functions,
                                                  cast_functions,     arithmetic_functions, division_functions,
                                                  binary_functions,   selection_functions,  filled_functions,
                                                  dropout_functions,  copies_functions,     NULL};
    return is_among(elementwise, row);
}

/* Of torch.linalg, the Python package took over only what is listed by its whole name. */
bool catalog_is_original(const char *name) {
    return !function_is_identifier(name) || is_listed(original_names, name) ||
           (!function_is_in(name, "linalg") && is_listed(original_names, function_short_name(name)));
}

bool catalog_is_torch_name(const char *name) {
    return is_listed(torch_names, function_short_name(name));
}

serrate_status serrate_function_describe(const char *name, serrate_function_info *info, serrate_error *err) {
    if (!name || !info)
        return error_set(err, SERRATE_BAD_CALL, "serrate_function_describe() needs a name and a place for the answer");
    function_entry entry = catalog_find(name);
    if (!entry.overloads && catalog_is_torch_name(name))
        return error_set(err, SERRATE_UNSUPPORTED, CATALOG_MISSING, name);
    if (!entry.overloads)
        return error_set(err, SERRATE_BAD_SOURCE, "there is no function '%s'", function_short_name(name));
    serrate_function_info known = {info->struct_size, entry.overloads->name, catalog_is_original(name),
                                   entry.form == FORM_PLAIN && catalog_gives_views(entry.overloads)};
    COPY_SHARED_FIELDS(info, &known, info->struct_size);
    return SERRATE_OK;
}

const char *serrate_function_name(int index, const char **parameters) {
    for (const function *const *table = tables; *table && index >= 0; table++) {
        for (const function *row = *table; row->name; row++) {
            if (!function_is_identifier(row->name) || function_is_in(row->name, "Tensor") || index-- > 0)
                continue;
            if (parameters)
                *parameters = row->parameters;
            return row->name;
        }
    }
    return NULL;
}
