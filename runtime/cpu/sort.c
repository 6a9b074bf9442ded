/* The stable sort that generated code calls for one row. */
#include "runtime/core/stop.h"
#include "runtime/core/util.h"
#include "runtime/plan/stage.h"

#include <string.h>

enum {
    /* Up to here, comparing every pair is faster than clearing the counts of a radix sort. */
    FEW_KEYS = 28,
    /* Keeping the first few in order takes this many moves for each key, if the keys come in reverse. */
    FEW_WANTED = 64,
    DIGIT_BITS = 8,
    DIGIT_VALUES = 1 << DIGIT_BITS,
    SPAN_KEYS = 1 << 18, /* between two pauses */
};

typedef struct entry {
    uint64_t key; /* less the smallest, so that high digits are often all zero */
    int64_t position;
} entry;

/* A long pass goes through its keys in spans, and ends early if its call is stopped. */
typedef struct span {
    int64_t begin, end;
} span;

static inline bool next_span(span *keys, int64_t count) {
    *keys = (span){keys->end, min_i64(keys->end + SPAN_KEYS, count)};
    return keys->begin < count && (keys->begin == 0 || !stop_is_wanted());
}

static bool was_cut_short(int64_t count) {
    return count > SPAN_KEYS && stop_is_known();
}

/* Places each key by counting those that go before it, with no branch on the data. */
static void sort_by_counting(int64_t *keys, int64_t count) {
    int64_t places[FEW_KEYS];
    for (int64_t i = 0; i < count; i++) {
        int64_t place = i;
        for (int64_t j = 0; j < i; j++) {
            bool passes = keys[i] < keys[j];
            place -= passes;
            places[j] += passes;
        }
        places[i] = place;
    }
    for (int64_t i = 0; i < count; i++)
        keys[places[i]] = i;
}

/* Most keys are no better than the last of those kept, and so cost one comparison. */
static void select_first(int64_t *keys, int64_t count, int64_t wanted) {
    int64_t best[FEW_WANTED];
    int64_t positions[FEW_WANTED];
    for (span part = {0}; next_span(&part, count);)
        for (int64_t i = part.begin; i < part.end; i++) {
            if (i >= wanted && keys[i] >= best[wanted - 1])
                continue;
            int64_t place = min_i64(i, wanted - 1);
            for (; place > 0 && keys[i] < best[place - 1]; place--) {
                best[place] = best[place - 1];
                positions[place] = positions[place - 1];
            }
            best[place] = keys[i];
            positions[place] = i;
        }
    memcpy(keys, positions, (size_t)wanted * sizeof *keys);
}

static void sort_by_digit(const entry *from, entry *to, int64_t count, int shift) {
    int64_t starts[DIGIT_VALUES] = {0};
    for (span part = {0}; next_span(&part, count);)
        for (int64_t i = part.begin; i < part.end; i++)
            starts[(from[i].key >> shift) % DIGIT_VALUES]++;
    if (was_cut_short(count))
        return;
    for (int64_t digit = 0, total = 0; digit < DIGIT_VALUES; digit++) {
        total += starts[digit];
        starts[digit] = total - starts[digit];
    }
    for (span part = {0}; next_span(&part, count);)
        for (int64_t i = part.begin; i < part.end; i++)
            to[starts[(from[i].key >> shift) % DIGIT_VALUES]++] = from[i];
}

static void sort_by_digits(int64_t *keys, int64_t count) {
    int64_t smallest = INT64_MAX;
    for (span part = {0}; next_span(&part, count);)
        for (int64_t i = part.begin; i < part.end; i++)
            smallest = min_i64(smallest, keys[i]);
    entry *sorted = (entry *)(keys + (2 * count));
    entry *spare = (entry *)keys;
    uint64_t used_bits = 0;
    for (span part = {0}; next_span(&part, count);)
        for (int64_t i = part.begin; i < part.end; i++) {
            sorted[i] = (entry){(uint64_t)keys[i] - (uint64_t)smallest, i};
            used_bits |= sorted[i].key;
        }
    for (int shift = 0; shift < 64 && used_bits >> shift && !was_cut_short(count); shift += DIGIT_BITS) {
        shift += __builtin_ctzll(used_bits >> shift);
        sort_by_digit(sorted, spare, count, shift);
        entry *result = spare;
        spare = sorted;
        sorted = result;
    }
    for (span part = {0}; next_span(&part, count);)
        for (int64_t i = part.begin; i < part.end; i++)
            keys[i] = sorted[i].position;
}

void stage_sort(int64_t *keys, int64_t count, int64_t wanted) {
    if (wanted <= 0)
        return;
    if (count <= FEW_KEYS)
        sort_by_counting(keys, count);
    else if (wanted <= FEW_WANTED && wanted * wanted <= count)
        select_first(keys, count, wanted);
    else
        sort_by_digits(keys, count);
    if (was_cut_short(count))
        for (int64_t i = 0; i < count; i++)
            keys[i] = i;
}
