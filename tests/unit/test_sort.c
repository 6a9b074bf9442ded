/* The sort of one row, at the sizes where it changes method, against counting each key's place. */
#include "runtime/core/util.h"
#include "runtime/plan/stage.h"
#include "tests/support/random_tensors.h"

#include <string.h>

enum { MOST_KEYS = 4100 };

static int64_t make_key(dice *dice, int kind, int64_t at) {
    switch (kind) {
    case 0: return dice_roll(dice, 3);
    case 1: return -at;
    case 2: return (dice_roll(dice, 1 << 20) - (1 << 19)) * (INT64_C(1) << 21);
    case 3: return (int64_t[]){INT64_MIN, INT64_MAX, 0, -1}[dice_roll(dice, 4)] ^ dice_roll(dice, 300);
    default: return 7;
    }
}

static void check_sort(const int64_t *keys, int64_t count, const int64_t *expected, int64_t wanted) {
    static int64_t room[STAGE_SORT_ROOM * MOST_KEYS];
    int64_t *last_part = room + (STAGE_SORT_ROOM * (MOST_KEYS - count));
    memcpy(last_part, keys, (size_t)count * sizeof *keys);
    stage_sort(last_part, count, wanted);
    assert_memory_equal(last_part, expected, (size_t)min_i64(wanted, count) * sizeof *keys);
}

static void the_first_positions_are_in_stable_order(void **state) {
    (void)state;
    static const int64_t counts[] = {0, 1, 2, 27, 28, 29, 100, 257, MOST_KEYS};
    static const int64_t wanted[] = {0, 1, 5, 10, 11, 64, 65, INT64_MAX};
    static int64_t keys[MOST_KEYS];
    static int64_t expected[MOST_KEYS];
    dice dice = {1};
    for (size_t size = 0; size < COUNT_OF(counts); size++) {
        for (int kind = 0; kind < 5; kind++) {
            int64_t count = counts[size];
            for (int64_t at = 0; at < count; at++)
                keys[at] = make_key(&dice, kind, at);
            for (int64_t at = 0; at < count; at++) {
                int64_t place = 0;
                for (int64_t other = 0; other < count; other++)
                    place += other < at ? keys[other] <= keys[at] : keys[other] < keys[at];
                expected[place] = at;
            }
            for (size_t i = 0; i < COUNT_OF(wanted); i++)
                check_sort(keys, count, expected, wanted[i]);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_first_positions_are_in_stable_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
