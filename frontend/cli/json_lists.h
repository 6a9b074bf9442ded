/* Nested JSON lists as tensors. */
#ifndef SERRATE_CLI_JSON_LISTS_H
#define SERRATE_CLI_JSON_LISTS_H

#include "frontend/cli/json_text.h"

/* A value in a document, and what messages call it. */
typedef struct json_place {
    json_object *value;
    const char *name;     /* "pt" makes "pt[3][1]" */
    const int64_t *lines; /* of the items of `value`, in JSON Lines: "line 4: pt[1]" */
} json_place;

typedef struct tensor_shape {
    int rank;
    int64_t sizes[SERRATE_MAX_RANK];
} tensor_shape;

/* Puts the place of the item at the first `depth` numbers of `index` before the message. */
void json_prefix_place(const json_place *place, const size_t *index, int depth, serrate_error *err);

/* If `dtype` is NULL it is bool, int64 or float32, as PyTorch infers it.
 * If `shape` is NULL, a dimension is ragged where the lists' lengths differ. */
serrate_tensor *json_lists_to_tensor(const json_place *place, const serrate_dtype *dtype, const tensor_shape *shape,
                                     serrate_error *err);

#endif
