/* The kernels, written once for any vector. A file includes this for each width of key, after defining:
 *
 *     KEY_BITS, LANES   32 or 64, and how many such keys a vector has
 *     TARGET            the attributes of every function
 *     TABLE             the name of the sort_kernels to define
 *     OWN(name)         a name of this width's own
 *
 * and under such names the type `vector` and these functions:
 *
 *     load_some(from, count), store_some(to, count, x)   the first `count` lanes, which may be all
 *     widen_some(from, count)                            as load_some(), from int32; only for 64-bit keys
 *     least(a, b), most(a, b)
 *     exchange(x, distance)                              lane i takes lane i ^ distance
 *     order_pairs(x, partners, bit)                      the larger of the two in lanes with `bit`, else the smaller
 *     above(x, limit)                                    a bit for each lane that is above the limit
 *     split(x, pivot, low, high_end)                     writes the keys up to the pivot from `low` on, and the rest so
 *                                                        as to end at `high_end`; returns how many the rest are
 *
 * split() may spoil a vector's room at each place, and those may be the same room.
 */
#include "runtime/core/util.h"
#include "runtime/sort/kernels.h"

#define VECTOR OWN(vector)
#define INLINE TARGET __attribute__((always_inline)) static inline
#if KEY_BITS == 32
#define KEY int32_t
#define KEY_MAX INT32_MAX
#else
#define KEY int64_t
#define KEY_MAX INT64_MAX
#endif

INLINE VECTOR OWN(all)(int64_t value) {
    return (VECTOR){0} + (KEY)value;
}

INLINE VECTOR OWN(lane_numbers)(void) {
    static const KEY numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    VECTOR lanes;
    memcpy(&lanes, numbers, sizeof lanes);
    return lanes;
}

INLINE VECTOR OWN(load)(const KEY *from) {
    VECTOR x;
    memcpy(&x, from, sizeof x);
    return x;
}

/* The first `count` lanes of `x`, and then the largest key. */
INLINE VECTOR OWN(padded)(VECTOR x, int64_t count) {
    VECTOR is_padding = OWN(lane_numbers)() >= OWN(all)(count);
    return (x & ~is_padding) | (KEY_MAX & is_padding);
}

/* --- Items and keys --- */

/* The keys of up to a vector of items, from number `first` on. Lanes of `is_odd` are set for odd ones. */
INLINE VECTOR OWN(load_keys)(const void *items, int64_t first, int64_t count, sort_coding coding, VECTOR *is_odd) {
#if KEY_BITS == 64
    VECTOR x = coding.item_bytes == 4 ? OWN(widen_some)((const int32_t *)items + first, count)
                                      : OWN(load_some)((const KEY *)items + first, count);
#else
    VECTOR x = OWN(load_some)((const KEY *)items + first, count);
#endif
    if (coding.magnitude) {
        VECTOR magnitude = x & (KEY)coding.magnitude;
        VECTOR is_nan = magnitude > (KEY)coding.infinity;
        VECTOR is_negative = x >> (KEY_BITS - 1);
        *is_odd |= is_nan | (x == (KEY)~coding.magnitude);
        x = (((magnitude ^ is_negative) - is_negative) & ~is_nan) | (is_nan & (KEY)coding.magnitude);
    }
    return x ^ (KEY)coding.flip;
}

INLINE VECTOR OWN(items_of)(VECTOR keys, sort_coding coding) {
    keys ^= (KEY)coding.flip;
    if (!coding.magnitude)
        return keys;
    VECTOR is_negative = keys >> (KEY_BITS - 1);
    /* The sign and the magnitude, in a way that cannot overflow for a lane of padding. */
    return ((keys & KEY_MAX) + is_negative) ^ is_negative;
}

INLINE bool OWN(any)(VECTOR flags) {
    return OWN(above)(OWN(all)(0), flags) != 0;
}

TARGET static bool OWN(encode)(const void *from, void *to, int64_t count, const sort_coding *given) {
    sort_coding coding = *given;
    VECTOR is_odd = {0};
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        sort_prefetch(from, (i * coding.item_bytes) + SORT_AHEAD_BYTES);
        sort_prefetch(to, (i * (KEY_BITS / 8)) + SORT_AHEAD_BYTES);
        OWN(store_some)((KEY *)to + i, LANES, OWN(load_keys)(from, i, LANES, coding, &is_odd));
    }
    if (i < count)
        OWN(store_some)((KEY *)to + i, count - i, OWN(load_keys)(from, i, count - i, coding, &is_odd));
    return OWN(any)(is_odd);
}

TARGET static void OWN(decode)(void *memory, int64_t count, const sort_coding *given) {
    sort_coding coding = *given;
    KEY *keys = memory;
    for (int64_t i = 0; i < count; i += LANES) {
        int64_t lanes = min_i64(count - i, LANES);
        sort_prefetch(keys + i, SORT_AHEAD_BYTES);
        OWN(store_some)(keys + i, lanes, OWN(items_of)(OWN(load_some)(keys + i, lanes), coding));
    }
}

/* --- Batcher's bitonic network --- */

/* Sorts each run of twice `distance` lanes, whose keys rise and then fall, or the other way round. */
INLINE VECTOR OWN(finish_runs)(VECTOR x, int distance) {
#pragma GCC unroll 4
    for (int bit = LANES / 2; bit > 0; bit /= 2)
        if (bit <= distance)
            x = OWN(order_pairs)(x, OWN(exchange)(x, bit), bit);
    return x;
}

/* Sorts each run of `width` lanes. */
INLINE VECTOR OWN(sort_runs)(VECTOR x, int width) {
#pragma GCC unroll 4
    for (int half = 1; half < LANES; half *= 2)
        if (half < width)
            x = OWN(finish_runs)(OWN(order_pairs)(x, OWN(exchange)(x, (2 * half) - 1), half), half / 2);
    return x;
}

INLINE VECTOR OWN(sort_lanes)(VECTOR x) {
    return OWN(sort_runs)(x, LANES);
}

/* Each vector is sorted already. Those that are missing from a power of two would hold the largest key, and so would
 * never move. */
TARGET static void OWN(merge_vectors)(VECTOR *vectors, int count) {
    for (int half = 1; half < count; half *= 2) {
        for (int upper = half; upper < count; upper = (upper + 1) | half) {
            VECTOR *lower = &vectors[upper ^ ((2 * half) - 1)];
            VECTOR mirrored = OWN(exchange)(vectors[upper], LANES - 1);
            vectors[upper] = OWN(most)(*lower, mirrored);
            *lower = OWN(least)(*lower, mirrored);
        }
        for (int bit = half / 2; bit > 0; bit /= 2) {
            for (int upper = bit; upper < count; upper = (upper + 1) | bit) {
                VECTOR lower = vectors[upper - bit];
                vectors[upper - bit] = OWN(least)(lower, vectors[upper]);
                vectors[upper] = OWN(most)(lower, vectors[upper]);
            }
        }
        for (int i = 0; i < count; i++)
            vectors[i] = OWN(finish_runs)(vectors[i], LANES / 2);
    }
}

TARGET static bool OWN(sort_few)(const void *from, void *to, int64_t count, int64_t wanted, const sort_coding *given) {
    sort_coding coding = *given;
    VECTOR is_odd = {0};
    if (count <= LANES) {
        VECTOR keys = OWN(padded)(OWN(load_keys)(from, 0, count, coding, &is_odd), count);
        OWN(store_some)(to, wanted, OWN(items_of)(OWN(sort_lanes)(keys), coding));
        return OWN(any)(is_odd);
    }
    VECTOR vectors[SORT_FEW_VECTORS];
    int vector_count = 0;
    for (int64_t i = 0; i < count; i += LANES) {
        int64_t lanes = min_i64(count - i, LANES);
        vectors[vector_count++] = OWN(sort_lanes)(OWN(padded)(OWN(load_keys)(from, i, lanes, coding, &is_odd), lanes));
    }
    OWN(merge_vectors)(vectors, vector_count);
    for (int64_t i = 0; i < vector_count && i * LANES < wanted; i++)
        OWN(store_some)((KEY *)to + (i * LANES), min_i64(wanted - (i * LANES), LANES),
                        OWN(items_of)(vectors[i], coding));
    return OWN(any)(is_odd);
}

/* --- Batches of short rows --- */

enum { OWN(POSITION_BITS) = 7, OWN(POSITION_MASK) = (1 << OWN(POSITION_BITS)) - 1 };

#if KEY_BITS == 64
typedef uint64_t OWN(unsigned_vector) __attribute__((vector_size(sizeof(VECTOR))));
#else
typedef uint32_t OWN(unsigned_vector) __attribute__((vector_size(sizeof(VECTOR))));
#endif

/* The keys with the positions from `first` on below them. Lanes of `is_too_large` are set where bits are lost. */
INLINE VECTOR OWN(with_positions)(VECTOR keys, int64_t first, VECTOR *is_too_large) {
    VECTOR packed = (VECTOR)((OWN(unsigned_vector))keys << OWN(POSITION_BITS));
    *is_too_large |= packed >> OWN(POSITION_BITS) != keys;
    return packed | (OWN(lane_numbers)() + (KEY)first);
}

/* How many of `count` items lie in the vector that starts at `first`. */
INLINE int64_t OWN(lanes_of)(int64_t count, int64_t first) {
    return min_i64(max_i64(count - first, 0), LANES);
}

/* Returns whether an item is odd or, for positions, too large. The last two arguments are constants. */
INLINE bool OWN(run_network)(const sort_batch *batch, sort_coding coding, int width, bool gives_positions) {
    int vector_count = width > LANES ? 2 : 1;
    VECTOR is_odd = {0};
    VECTOR is_too_large = {0};
    const void *from = batch->from;
    KEY *to = batch->to;
    int row_count = batch->count;
    /* All the loads come first. One would wait for an earlier store whose address has the same low bits. */
    VECTOR sorted[SORT_BATCH][2];
    for (int number = 0; number < row_count; number++) {
        struct sort_short_row row = batch->rows[number];
        VECTOR *vectors = sorted[number];
#pragma GCC unroll 2
        for (int i = 0; i < vector_count; i++) {
            int64_t first = (int64_t)i * LANES;
            int64_t lanes = vector_count == 1 ? row.count : OWN(lanes_of)(row.count, first);
            VECTOR keys = OWN(load_keys)(from, row.start + first, lanes, coding, &is_odd);
            keys = gives_positions ? OWN(with_positions)(keys, first, &is_too_large) : keys;
            vectors[i] = OWN(sort_runs)(OWN(padded)(keys, lanes), width);
        }
        if (vector_count == 2) {
            VECTOR mirrored = OWN(exchange)(vectors[1], LANES - 1);
            vectors[1] = OWN(finish_runs)(OWN(most)(vectors[0], mirrored), LANES / 2);
            vectors[0] = OWN(finish_runs)(OWN(least)(vectors[0], mirrored), LANES / 2);
        }
    }
    for (int number = 0; number < row_count; number++) {
        struct sort_short_row row = batch->rows[number];
        const VECTOR *vectors = sorted[number];
#pragma GCC unroll 2
        for (int i = 0; i < vector_count; i++) {
            int64_t first = (int64_t)i * LANES;
            int64_t lanes = vector_count == 1 ? row.wanted : OWN(lanes_of)(row.wanted, first);
            VECTOR results = gives_positions ? vectors[i] & OWN(POSITION_MASK) : OWN(items_of)(vectors[i], coding);
            OWN(store_some)(to + row.to_start + first, lanes, results);
        }
    }
    return OWN(any)(gives_positions ? is_too_large : is_odd);
}

INLINE bool OWN(run_smallest_network)(const sort_batch *batch, sort_coding coding, bool gives_positions) {
    if (batch->longest <= LANES / 2)
        return OWN(run_network)(batch, coding, LANES / 2, gives_positions);
    if (batch->longest <= LANES)
        return OWN(run_network)(batch, coding, LANES, gives_positions);
    return OWN(run_network)(batch, coding, 2 * LANES, gives_positions);
}

TARGET static bool OWN(sort_short)(const sort_batch *batch, const sort_coding *coding) {
    return OWN(run_smallest_network)(batch, *coding, false);
}

/* --- Quicksort's partition --- */

INLINE void OWN(place)(VECTOR x, VECTOR pivot, KEY **low, KEY **high) {
    int high_count = OWN(split)(x, pivot, *low, *high);
    *low += LANES - high_count;
    *high -= high_count;
}

/* A step's keys from each end are put aside, to leave room for writing. Each step then reads at the end that has less
 * room, so both have enough for all that it writes. */
TARGET static int64_t OWN(partition)(void *memory, int64_t count, int64_t pivot) {
    enum { STEP_VECTORS = SORT_FEW_VECTORS / 2, STEP = STEP_VECTORS * LANES };
    KEY *keys = memory;
    KEY aside[3 * STEP];
    int64_t odd_count = count % STEP;
    memcpy(aside, keys + count - STEP, sizeof(KEY[STEP]));
    memcpy(aside + STEP, keys, sizeof(KEY[2 * STEP]));

    VECTOR pivots = OWN(all)(pivot);
    KEY *low = keys;
    KEY *high = keys + count;
    for (const KEY *unread = low + STEP + odd_count, *unread_end = high - STEP; unread < unread_end;) {
        bool reads_low = unread - low < high - unread_end;
        const KEY *from = reads_low ? unread : unread_end - STEP;
        unread += reads_low ? STEP : 0;
        unread_end -= reads_low ? 0 : STEP;
        int64_t ahead_bytes = reads_low ? SORT_AHEAD_BYTES : -SORT_AHEAD_BYTES;
        VECTOR step[STEP_VECTORS];
#pragma GCC unroll 8
        for (int64_t i = 0; i < STEP_VECTORS; i++) {
            step[i] = OWN(load)(from + (i * LANES));
            if (i * (int64_t)sizeof(VECTOR) % 64 == 0)
                sort_prefetch(from + (i * LANES), ahead_bytes);
        }
#pragma GCC unroll 8
        for (int i = 0; i < STEP_VECTORS; i++)
            OWN(place)(step[i], pivots, &low, &high);
    }
    /* The padding goes with the low keys, after them, and is then overwritten. */
    int64_t whole_count = (high - low) / LANES * LANES;
    VECTOR is_padding = OWN(lane_numbers)() >= OWN(all)(odd_count % LANES);
    VECTOR rest = OWN(load_some)(aside + whole_count, odd_count % LANES);
    OWN(place)((rest & ~is_padding) | (pivots & is_padding), pivots, &low, &high);
    low -= LANES - (odd_count % LANES);
    for (int64_t i = 0; i < whole_count; i += LANES)
        OWN(place)(OWN(load)(aside + i), pivots, &low, &high);
    return low - keys;
}

#if KEY_BITS == 64

/* --- Positions --- */

TARGET static bool OWN(order_short)(const sort_batch *batch, const sort_coding *coding) {
    return !OWN(run_smallest_network)(batch, *coding, true);
}

TARGET static bool OWN(order_few)(const void *from, int64_t *to, int64_t count, int64_t wanted,
                                  const sort_coding *given) {
    sort_coding coding = *given;
    VECTOR vectors[SORT_FEW_VECTORS];
    VECTOR is_odd = {0};
    VECTOR is_too_large = {0};
    int vector_count = 0;
    for (int64_t i = 0; i < count; i += LANES) {
        int64_t lanes = min_i64(count - i, LANES);
        VECTOR packed = OWN(with_positions)(OWN(load_keys)(from, i, lanes, coding, &is_odd), i, &is_too_large);
        vectors[vector_count++] = OWN(sort_lanes)(OWN(padded)(packed, lanes));
    }
    if (OWN(any)(is_too_large))
        return false;
    if (vector_count > 1)
        OWN(merge_vectors)(vectors, vector_count);
    for (int64_t i = 0; i < vector_count && i * LANES < wanted; i++)
        OWN(store_some)(to + (i * LANES), min_i64(wanted - (i * LANES), LANES), vectors[i] & OWN(POSITION_MASK));
    return true;
}

TARGET static sort_bounds OWN(find_bounds)(const int64_t *keys, int64_t count) {
    VECTOR least = OWN(all)(keys[0]);
    VECTOR most = least;
    for (int64_t i = 0; i + LANES <= count; i += LANES) {
        least = OWN(least)(least, OWN(load)(keys + i));
        most = OWN(most)(most, OWN(load)(keys + i));
    }
    sort_bounds found = {keys[0], keys[0]};
    for (int lane = 0; lane < LANES; lane++) {
        int64_t late = keys[max_i64(count - 1 - lane, 0)];
        found.least = min_i64(found.least, min_i64(least[lane], late));
        found.most = max_i64(found.most, max_i64(most[lane], late));
    }
    return found;
}

TARGET static void OWN(pack)(int64_t *keys, int64_t count, int64_t first_position, const sort_packing *given) {
    sort_packing packing = *given;
    for (int64_t i = 0; i < count; i += LANES) {
        int64_t lanes = min_i64(count - i, LANES);
        OWN(unsigned_vector) x = (OWN(unsigned_vector))OWN(load_some)(keys + i, lanes) - (uint64_t)packing.least;
        x = x >> packing.dropped_bits << packing.position_bits;
        OWN(store_some)(keys + i, lanes, (VECTOR)x | (OWN(lane_numbers)() + (first_position + i)));
    }
}

TARGET static void OWN(unpack)(const int64_t *from, int64_t *to, int64_t count, const sort_packing *packing) {
    int64_t mask = (INT64_C(1) << packing->position_bits) - 1;
    for (int64_t i = 0; i < count; i += LANES) {
        int64_t lanes = min_i64(count - i, LANES);
        OWN(store_some)(to + i, lanes, OWN(load_some)(from + i, lanes) & mask);
    }
}

/* --- Selection --- */

TARGET static void OWN(fold_least)(const int64_t *keys, int64_t count, int64_t *least, int64_t width) {
    for (int64_t column = 0; column < width; column += LANES) {
        VECTOR x = OWN(load)(keys + column);
        for (int64_t i = column + width; i + LANES <= count; i += width)
            x = OWN(least)(x, OWN(load)(keys + i));
        OWN(store_some)(least + column, LANES, x);
    }
}

TARGET static int64_t OWN(find_at_most)(const int64_t *keys, int64_t count, int64_t limit, int64_t *positions) {
    int64_t found_count = 0;
    for (int64_t first = 0; first < count; first += 64) {
        uint64_t are_above = 0;
        int64_t span = min_i64(count - first, 64);
        for (int64_t i = 0; i < span; i += LANES) {
            VECTOR x =
                span == 64 ? OWN(load)(keys + first + i) : OWN(load_some)(keys + first + i, min_i64(span - i, LANES));
            are_above |= (uint64_t)OWN(above)(x, OWN(all)(limit)) << i;
        }
        for (uint64_t found = ~are_above & (UINT64_MAX >> (64 - span)); found; found &= found - 1)
            positions[found_count++] = first + __builtin_ctzll(found);
    }
    return found_count;
}

#endif

const sort_kernels TABLE = {
    .key_bytes = KEY_BITS / 8,
    .few = (int64_t)SORT_FEW_VECTORS * LANES,
    .short_length = (int64_t)2 * LANES,
    .encode = OWN(encode),
    .decode = OWN(decode),
    .sort_few = OWN(sort_few),
    .sort_short = OWN(sort_short),
    .partition = OWN(partition),
#if KEY_BITS == 64
    .order_few = OWN(order_few),
    .order_short = OWN(order_short),
    .find_bounds = OWN(find_bounds),
    .pack = OWN(pack),
    .unpack = OWN(unpack),
    .fold_least = OWN(fold_least),
    .find_at_most = OWN(find_at_most),
#endif
};

#undef VECTOR
#undef INLINE
#undef KEY
#undef KEY_MAX
#undef KEY_BITS
#undef LANES
#undef TABLE
#undef OWN
