/* Arrow's extension types, which a schema's metadata names. */
#ifndef SERRATE_RUNTIME_EXCHANGE_ARROW_EXTENSION_H
#define SERRATE_RUNTIME_EXCHANGE_ARROW_EXTENSION_H

#include "runtime/exchange/arrow.h"

/* The dimensions that one fixed-size list stands for, in the order that users see them. */
typedef struct arrow_shape {
    int rank;
    int64_t sizes[SERRATE_MAX_RANK];
    int64_t strides[SERRATE_MAX_RANK]; /* in items of the list */
    bool is_permuted;
} arrow_shape;

bool arrow_is_extension(const struct ArrowSchema *schema, const char *name);

/* Reads the parameters of an arrow.fixed_shape_tensor whose lists have `list_size` items. */
serrate_status arrow_read_shape(const struct ArrowSchema *schema, int64_t list_size, arrow_shape *out,
                                serrate_error *err);

#endif
