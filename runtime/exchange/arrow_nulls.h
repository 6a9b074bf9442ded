/* Nulls in Arrow data: noting where they are, and copying a tensor without them. */
#ifndef SERRATE_RUNTIME_EXCHANGE_ARROW_NULLS_H
#define SERRATE_RUNTIME_EXCHANGE_ARROW_NULLS_H

#include "runtime/exchange/arrow.h"
#include "runtime/tensor/tensor.h"

typedef enum null_mark { NOT_NULL, NULL_REPLACED /* by a number, or by an empty list */, NULL_DROPPED } null_mark;

/* The positions of one dimension that a tensor reaches. */
typedef struct null_marks {
    int64_t first, last;
    uint8_t *marks; /* a null_mark for each; NULL while there is none. It is for memory_free(). */
} null_marks;

/* Marks the positions at which `array` is null. Position zero is slot `origin` of its buffers. */
serrate_status arrow_mark_nulls(null_marks *found, const struct ArrowSchema *schema, const struct ArrowArray *array,
                                int64_t origin, null_mark mark, serrate_error *err);

/* Marks for dropping each record that is null or has a null field, unless that field is a list. */
serrate_status arrow_mark_incomplete(null_marks *found, const struct ArrowSchema *schema,
                                     const struct ArrowArray *array, int64_t origin, serrate_error *err);

/* Checks that `number` can stand in for a null of `dtype`. */
serrate_status arrow_fill_element(const serrate_value *number, serrate_dtype dtype, element *out, serrate_error *err);

/* A read-only copy of `source`, which is packed, with the marks of each of its dimensions carried out. */
serrate_status arrow_remove_nulls(const serrate_tensor *source, const null_marks *found, element fill,
                                  serrate_tensor **out, serrate_error *err);

#endif
