/* Finding the library's functions by name. */
#include "frontend/library.h"

#include <ctype.h>
#include <string.h>

static const function *const tables[] = {
#define LIBRARY_TABLE(name) name##_functions,
#include "frontend/functions/tables.def"
#undef LIBRARY_TABLE
    NULL,
};

static const char method_prefix[] = "Tensor.";

const char *library_short_name(const char *name) {
    return strncmp(name, method_prefix, strlen(method_prefix)) == 0 ? name + strlen(method_prefix) : name;
}

bool library_is_identifier(const char *name) {
    return isalpha((unsigned char)name[0]);
}

static bool is_named(const function *row, const char *name, size_t length) {
    return row->name && strncmp(row->name, name, length) == 0 && row->name[length] == '\0';
}

static library_entry find_exact(const char *name, size_t length) {
    library_entry entry = {0};
    for (const function *const *table = tables; *table && !entry.overloads; table++)
        for (const function *row = *table; row->name && !entry.overloads; row++)
            entry.overloads = is_named(row, name, length) ? row : NULL;
    while (entry.overloads && is_named(&entry.overloads[entry.overload_count], name, length))
        entry.overload_count++;
    return entry;
}

static library_entry find_any_form(const char *name) {
    size_t length = strlen(name);
    library_entry entry = find_exact(name, length);
    if (entry.overloads || length < 2)
        return entry;
    bool is_identifier = library_is_identifier(name);
    if (name[length - 1] == (is_identifier ? '_' : '=')) {
        entry = find_exact(name, length - 1);
        entry.form = is_identifier ? FORM_IN_PLACE : FORM_AUGMENTED;
    }
    return entry;
}

library_entry library_find(const char *name) {
    library_entry entry = find_any_form(name);
    return entry.overloads ? entry : find_any_form(library_short_name(name));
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
