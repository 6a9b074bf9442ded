/* The TYPE of NAME:TYPE=VALUE: a dtype, dimensions as in "float32[n,*,64]", or dimensions alone. */
#ifndef SERRATE_CLI_STATED_TYPE_H
#define SERRATE_CLI_STATED_TYPE_H

#include "frontend/cli/tensors.h"

/* For a dimension that is named: it is regular, of whatever size the data has. */
enum { ANY_SIZE = SERRATE_RAGGED - 1 };

typedef struct stated_type {
    bool has_dtype, has_shape;
    serrate_dtype dtype;
    tensor_shape shape; /* each a size, ANY_SIZE or SERRATE_RAGGED */
} stated_type;

bool stated_type_parse(const char *text, stated_type *type, serrate_error *err);

/* "[n,*,64]", for free(). */
char *stated_shape_text(const tensor_shape *shape);

/* Replaces `*tensor` by a copy whose dimensions are ragged just where `shape` says, unless its sizes are others. */
bool stated_shape_apply(const tensor_shape *shape, serrate_tensor **tensor, serrate_error *err);

#endif
