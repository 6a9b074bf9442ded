/* Finding the catalog's functions by name. */
#include "frontend/functions/catalog.h"

#include <ctype.h>
#include <string.h>

static const function *const tables[] = {
#define CATALOG_TABLE(name) name##_functions,
#include "frontend/functions/tables.def"
#undef CATALOG_TABLE
    NULL,
};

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
    return entry.overloads ? entry : find_any_form(function_short_name(name));
}

const char *serrate_function_name(int index, const char **parameters) {
    for (const function *const *table = tables; *table && index >= 0; table++) {
        for (const function *row = *table; row->name; row++) {
            if (!islower((unsigned char)row->name[0]) || index-- > 0)
                continue;
            if (parameters)
                *parameters = row->parameters;
            return row->name;
        }
    }
    return NULL;
}
