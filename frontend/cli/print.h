/* Results as text. */
#ifndef SERRATE_CLI_PRINT_H
#define SERRATE_CLI_PRINT_H

#include "frontend/cli/support.h"

/* For people: the dtype and shape, then a row to a line, without the middle of a large tensor. */
void print_readable(serrate_tensor *const *results, int count, FILE *out);

/* {"results": [...]}, in full. In a file it also has the version of its layout. */
void print_json(serrate_tensor *const *results, int count, bool with_version, FILE *out);

/* A line for each row. Several results, which must have equally many, make objects with the fields "0", "1" and so on.
 */
void print_json_lines(serrate_tensor *const *results, int count, FILE *out);

#endif
