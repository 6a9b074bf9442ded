/* The stable sort that generated code calls for one row. */
#include "runtime/stage.h"
#include "runtime/util.h"

#include <string.h>

enum { RUN_LENGTH = 16 };

typedef struct entry {
    int64_t key, position;
} entry;

/* Places each entry by counting those that go before it: more comparisons, but no branch on the data. */
static void sort_run(const entry *from, entry *to, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        int64_t place = 0;
        for (int64_t j = 0; j < count; j++)
            place += (from[j].key < from[i].key) | ((from[j].key == from[i].key) & (j < i));
        to[place] = from[i];
    }
}

static void merge(const entry *left, const entry *right, const entry *end, entry *to) {
    const entry *middle = right;
    while (left < middle && right < end) {
        bool takes_right = right->key < left->key;
        *to++ = *(takes_right ? right : left);
        right += takes_right;
        left += !takes_right;
    }
    memcpy(to, left, (size_t)(middle - left) * sizeof *to);
    memcpy(to + (middle - left), right, (size_t)(end - right) * sizeof *to);
}

void stage_sort(int64_t *keys, int64_t count) {
    entry *spare = (entry *)(keys + (2 * count));
    entry *sorted = (entry *)keys;
    for (int64_t i = 0; i < count; i++)
        spare[i] = (entry){keys[i], i};
    for (int64_t at = 0; at < count; at += RUN_LENGTH)
        sort_run(spare + at, sorted + at, min_i64(RUN_LENGTH, count - at));
    for (int64_t width = RUN_LENGTH; width < count; width *= 2) {
        for (int64_t at = 0; at < count; at += 2 * width)
            merge(sorted + at, sorted + min_i64(at + width, count), sorted + min_i64(at + (2 * width), count),
                  spare + at);
        entry *merged = spare;
        spare = sorted;
        sorted = merged;
    }
    for (int64_t i = 0; i < count; i++)
        keys[i] = sorted[i].position;
}
