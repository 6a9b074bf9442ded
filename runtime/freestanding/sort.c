/* In place of runtime/sort/. */
#include "runtime/plan/merge_sort.h"
#include "runtime/plan/stage.h"

void stage_sort(int64_t *keys, int64_t count, int64_t wanted) {
    merge_sort(keys, count, wanted);
}
