/* The structs of Arrow's C data and stream interfaces, as their specification lays them out. */
#ifndef SERRATE_RUNTIME_EXCHANGE_ARROW_H
#define SERRATE_RUNTIME_EXCHANGE_ARROW_H

#include <serrate/exchange.h>
#include <string.h>

enum { ARROW_NULLABLE = 2 };

/* The buffers of the types that we take. A fixed-size list has only the first. */
enum { ARROW_VALIDITY = 0, ARROW_VALUES = 1, ARROW_OFFSETS = 1 };

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *self);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *self);
    void *private_data;
};

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *self, struct ArrowSchema *out);
    int (*get_next)(struct ArrowArrayStream *self, struct ArrowArray *out);
    const char *(*get_last_error)(struct ArrowArrayStream *self);
    void (*release)(struct ArrowArrayStream *self);
    void *private_data;
};

static inline bool arrow_bit_at(const uint8_t *bits, int64_t index) {
    return (bits[index / 8] >> (index % 8)) & 1;
}

static inline bool arrow_is_record(const struct ArrowSchema *schema) {
    return strcmp(schema->format, "+s") == 0;
}

/* Of any length. */
static inline bool arrow_is_list(const struct ArrowSchema *schema) {
    return strcmp(schema->format, "+l") == 0 || strcmp(schema->format, "+L") == 0;
}

static inline bool arrow_is_fixed_list(const struct ArrowSchema *schema) {
    return strncmp(schema->format, "+w:", 3) == 0;
}

/* The format string of a dtype; NULL for bfloat16, which Arrow lacks. */
static inline const char *arrow_format_of(serrate_dtype dtype) {
    static const char *const formats[] = {
#define DTYPE(id, name, bits, category, digits, traits, torch, cpp, arrow, numpy) [SERRATE_##id] = (arrow),
#include "runtime/core/dtypes.def"
#undef DTYPE
    };
    return formats[dtype];
}

#endif
