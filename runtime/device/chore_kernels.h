/* What the runtime and tools/chores.cu agree on. The kernels' arguments are listed there. */
#ifndef SERRATE_RUNTIME_DEVICE_CHORE_KERNELS_H
#define SERRATE_RUNTIME_DEVICE_CHORE_KERNELS_H

#include <stdint.h>

#define DEVICE_CHORES(X) X(STORE, store) X(COPY, copy) X(TALLY, tally) X(ARRANGE, arrange) X(COMPARE, compare)

enum {
    CHORE_STORE_WORDS = 16,
    CHORE_COPY_RANK = 6,
    CHORE_GROUP_SIZE = 256,
    /* Up to 8 items, up to 64, and so on. */
    ROW_CLASS_BITS = 3,
    ROW_CLASS_COUNT = 21,
};

/* How a list of rows is given. */
typedef enum chore_rows { CHORE_LENGTHS, CHORE_NARROW_OFFSETS, CHORE_WIDE_OFFSETS } chore_rows;

typedef struct row_tally {
    int64_t row_counts[ROW_CLASS_COUNT], item_counts[ROW_CLASS_COUNT], longest[ROW_CLASS_COUNT];
    int64_t negative_count; /* rows that end before they start */
    int64_t start;          /* the first offset */
} row_tally;

#define ROW_CLASS_OF(length) ((length) <= 1 ? 0 : (63 - __builtin_clzll((uint64_t)(length) - 1)) / ROW_CLASS_BITS)

#endif
