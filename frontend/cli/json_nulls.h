/* What --nulls does to a JSON document. */
#ifndef SERRATE_CLI_JSON_NULLS_H
#define SERRATE_CLI_JSON_NULLS_H

#include "frontend/cli/json_text.h"

/* `policy` is "error", "drop" or a number. */
bool json_check_null_policy(const char *policy, serrate_error *err);

/* Carries out `policy`, which may be NULL, inside `root`. A null list becomes an empty one, and a missing field counts
 * as null. To drop a field drops its record. `lines`, unless NULL, has a number for each item of `root`. */
void json_remove_nulls(json_object *root, int64_t *lines, const char *policy);

#endif
