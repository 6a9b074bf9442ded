/* The inner loops of sorting, for the vectors that the processor has. They work on *keys*: signed integers that are in
 * the order wanted of the items. */
#ifndef SERRATE_RUNTIME_SORT_KERNELS_H
#define SERRATE_RUNTIME_SORT_KERNELS_H

#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__) && defined(__GNUC__)
#define SORT_HAS_X86_KERNELS 1
#else
#define SORT_HAS_X86_KERNELS 0
#endif

enum { SORT_FEW_VECTORS = 16, SORT_BATCH = 16, SORT_LONGEST_SHORT_ORDER = 16, SORT_AHEAD_BYTES = 4096 };

/* The place need not exist. */
static inline void sort_prefetch(const void *base, int64_t offset_bytes) {
    __builtin_prefetch(
        (const void *)((uintptr_t)base + (uintptr_t)offset_bytes)); /* NOLINT(performance-no-int-to-ptr) */
}

/* How items become keys. A float's key is its magnitude with its sign, so both zeros have one key, as have all NaNs.
 * Those *odd* items, -0.0 and NaN, are the only ones that cannot be got back from their keys. */
typedef struct sort_coding {
    int item_bytes;    /* 4 or 8 */
    int64_t magnitude; /* of a float: all the bits but the sign; zero for an integer */
    int64_t infinity;  /* its bits */
    int64_t flip;      /* -1 to descend, or else zero */
} sort_coding;

/* A 64-bit key and its position as one number, so that sorting those numbers is stable:
 * (key - least) >> dropped_bits << position_bits | position. */
typedef struct sort_packing {
    int64_t least;
    int dropped_bits, position_bits;
} sort_packing;

typedef struct sort_bounds {
    int64_t least, most;
} sort_bounds;

/* Rows of at most two vectors, which all go through one network. So no branch depends on a row's length, and the
 * processor works on several rows at once. Places count items, from `from` and from `to`. */
typedef struct sort_batch {
    const void *from;
    void *to;
    int count;
    int64_t longest;
    struct sort_short_row {
        int64_t start, count, to_start, wanted;
    } rows[SORT_BATCH];
} sort_batch;

/* For keys of one width. Counts are at least one. Where there is a `from` and a `to`, they may be the same. */
typedef struct sort_kernels {
    int key_bytes;
    int64_t few;          /* the most that sort_few() and order_few() take */
    int64_t short_length; /* the most in a row of a batch */

    /* The keys of `count` items, which are no wider. Returns whether any item is odd. */
    bool (*encode)(const void *from, void *to, int64_t count, const sort_coding *coding);
    /* The inverse, for items as wide as the keys. */
    void (*decode)(void *keys, int64_t count, const sort_coding *coding);
    /* Sorts such items, and writes the first `wanted`. Returns whether any is odd. */
    bool (*sort_few)(const void *from, void *to, int64_t count, int64_t wanted, const sort_coding *coding);
    bool (*sort_short)(const sort_batch *batch, const sort_coding *coding); /* the same for each row */
    /* Moves the keys that are at most `pivot` to the front, and returns their number. There are more than `few`. */
    int64_t (*partition)(void *keys, int64_t count, int64_t pivot);

    /* The rest are only for 64-bit keys. */

    /* Writes the first `wanted` of the positions that sort the items. Returns false if a key is too large to pack. */
    bool (*order_few)(const void *from, int64_t *to, int64_t count, int64_t wanted, const sort_coding *coding);
    bool (*order_short)(const sort_batch *batch, const sort_coding *coding);
    sort_bounds (*find_bounds)(const int64_t *keys, int64_t count);
    void (*pack)(int64_t *keys, int64_t count, int64_t first_position, const sort_packing *packing);
    void (*unpack)(const int64_t *from, int64_t *to, int64_t count, const sort_packing *packing);
    /* Sets `least[j]` to the least key at a position j + i * `width`. The width is a multiple of 8, up to `count`. */
    void (*fold_least)(const int64_t *keys, int64_t count, int64_t *least, int64_t width);
    /* Writes the positions of the keys that are at most `limit`, and returns their number. */
    int64_t (*find_at_most)(const int64_t *keys, int64_t count, int64_t limit, int64_t *positions);
} sort_kernels;

typedef enum sort_vectors { SORT_PORTABLE, SORT_AVX2, SORT_AVX512 } sort_vectors;

const sort_kernels *sort_kernels_for(int key_bytes);

/* For tests: use no better than these, even if the processor has them. */
void sort_limit_vectors(sort_vectors best);

extern const sort_kernels sort_portable_32, sort_portable_64;
#if SORT_HAS_X86_KERNELS
extern const sort_kernels sort_avx2_32, sort_avx2_64, sort_avx512_32, sort_avx512_64;
#endif

#endif
