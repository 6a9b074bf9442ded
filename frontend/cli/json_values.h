/* JSON as a kernel's arguments. A tensor or text in `out` is the caller's; `dtype` is what NAME:DTYPE asks, or NULL. */
#ifndef SERRATE_CLI_JSON_VALUES_H
#define SERRATE_CLI_JSON_VALUES_H

#include "frontend/cli/json_lists.h"

/* A number, null, a string, nested lists, or a tensor written as an object. */
bool json_to_value(const json_place *place, const serrate_dtype *dtype, serrate_value *out, serrate_error *err);

/* `selector` is the text after '#', or NULL: a field of the file's objects, or the number of a saved result. */
bool json_read_value(const char *path, bool as_lines, const char *selector, const serrate_dtype *dtype,
                     serrate_value *out, serrate_error *err);

#endif
