/* Nested JSON lists as tensors. */
#ifndef SERRATE_CLI_JSON_LISTS_H
#define SERRATE_CLI_JSON_LISTS_H

#include "frontend/cli/json_text.h"
#include "frontend/cli/tensors.h"

/* A value in a document, and what messages call it. */
typedef struct json_place {
    json_object *value;
    const char *name; /* "pt" makes "pt[3][1]" */
    int64_t *lines;   /* of the items of `value`, in JSON Lines: "line 4: pt[1]" */
} json_place;

/* How to read numbers, and what came of it. */
typedef struct json_reading {
    const serrate_dtype *dtype; /* NULL to infer it as PyTorch does: bool, int64 or `default_dtype` */
    serrate_dtype default_dtype;
    bool is_tensor;          /* even if it is one number, as it is with a `dtype` */
    char rounding[160];      /* set to say so, if that dtype loses digits of a number */
    bool has_inferred_shape; /* set if lists alone said which dimensions are ragged */
    const char *nulls;       /* NULL, or as --nulls gives it */
} json_reading;

/* Puts the place of the item at the first `depth` numbers of `index` before the message. */
void json_prefix_place(const json_place *place, const size_t *index, int depth, serrate_error *err);

/* If `shape` is NULL, a dimension is ragged where the lists' lengths differ. */
serrate_tensor *json_lists_to_tensor(const json_place *place, json_reading *reading, const tensor_shape *shape,
                                     serrate_error *err);

#endif
