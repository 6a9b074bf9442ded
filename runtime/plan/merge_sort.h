/* stage_sort() for firmware and for a plug-in's device: a merge sort, which takes little code and next to no stack. */
#ifndef SERRATE_RUNTIME_PLAN_MERGE_SORT_H
#define SERRATE_RUNTIME_PLAN_MERGE_SORT_H

#include <stdbool.h>
#include <stdint.h>

static inline void merge_runs(const int64_t *keys, const int64_t *from, int64_t *to, int64_t count, int64_t width) {
    for (int64_t begin = 0; begin < count; begin += 2 * width) {
        int64_t middle = width < count - begin ? begin + width : count;
        int64_t end = width < count - middle ? middle + width : count;
        for (int64_t i = begin, left = begin, right = middle; i < end; i++) {
            bool takes_right = left == middle || (right < end && keys[from[right]] < keys[from[left]]);
            to[i] = from[takes_right ? right++ : left++];
        }
    }
}

static inline void merge_sort(int64_t *keys, int64_t count, int64_t wanted) {
    (void)wanted;
    int64_t *sorted = keys + count;
    int64_t *spare = keys + (2 * count);
    for (int64_t i = 0; i < count; i++)
        sorted[i] = i;
    for (int64_t width = 1; width < count; width *= 2) {
        merge_runs(keys, sorted, spare, count, width);
        int64_t *merged = spare;
        spare = sorted;
        sorted = merged;
    }
    for (int64_t i = 0; i < count; i++)
        keys[i] = sorted[i];
}

#endif
