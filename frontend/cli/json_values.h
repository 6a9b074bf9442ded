/* JSON as a kernel's arguments. A tensor or text in `out` is the caller's. */
#ifndef SERRATE_CLI_JSON_VALUES_H
#define SERRATE_CLI_JSON_VALUES_H

#include "frontend/cli/json_lists.h"

/* A number, null, a string, nested lists, or a tensor written as an object. */
bool json_to_value(const json_place *place, json_reading *reading, serrate_value *out, serrate_error *err);

/* `selector` is the text after '#', or NULL: a field of the file's objects, or the number of a saved result. */
bool json_select_value(const json_document *document, const char *selector, json_reading *reading, serrate_value *out,
                       serrate_error *err);

#endif
