/* Every way of sorting a row, with each kind of vector and at the sizes where the method changes, against qsort(). */
#include "runtime/core/dtype.h"
#include "runtime/core/util.h"
#include "runtime/plan/stage.h"
#include "runtime/sort/sorter.h"
#include "tests/support/random_tensors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ITEMS = 70001, PATTERN_COUNT = 11 };

static int64_t make_integer(dice *dice, int pattern, int64_t at) {
    switch (pattern) {
    case 0: return dice_roll(dice, 3);
    case 1: return -at;
    case 2: return (dice_roll(dice, 1 << 20) - (1 << 19)) * (int64_t)((1 << 21) + 1);
    case 3: return (int64_t[]){INT64_MIN, INT64_MAX, 0, -1}[dice_roll(dice, 4)] ^ dice_roll(dice, 300);
    case 4: return dice_roll(dice, 2000) * INT64_C(1000000007000);
    case 5: return dice_roll(dice, 9) ? (int64_t[]){INT32_MIN, INT32_MAX}[at % 2] : dice_roll(dice, 100);
    case 6: return INT64_C(1) << dice_roll(dice, 1 + dice_roll(dice, 63));
    case 7: return dice_roll(dice, 20000) - 9000;
    case 8: return dice_roll(dice, 2) ? dice_roll(dice, 5000) : 4999;
    case 9: return dice_roll(dice, 20) ? dice_roll(dice, 3) : dice_roll(dice, 30000);
    default: return 7;
    }
}

static double make_real(dice *dice, int pattern, int64_t at) {
    static const double special[] = {0.0, -0.0, NAN, -NAN, INFINITY, -INFINITY, 1e-44, -1e-44, 1};
    if (pattern == 0 || (pattern == 4 && dice_roll(dice, 50) == 0))
        return special[dice_roll(dice, COUNT_OF(special))];
    return pattern == 5 ? (double[]){0.0, -0.0, 2}[dice_roll(dice, 3)] : (double)make_integer(dice, pattern, at) / 3;
}

/* A row, and its items as numbers that compare plainly. */
static struct {
    serrate_dtype dtype;
    bool is_descending;
    sort_row row;
    int64_t items[MOST_ITEMS], integers[MOST_ITEMS], order[MOST_ITEMS];
    double reals[MOST_ITEMS];
} tried;

static int compare_items(int64_t a, int64_t b) {
    if (!dtype_is_float(tried.dtype))
        return (tried.integers[a] > tried.integers[b]) - (tried.integers[a] < tried.integers[b]);
    double x = tried.reals[a];
    double y = tried.reals[b];
    return isnan(x) || isnan(y) ? !isnan(y) - !isnan(x) : (x > y) - (x < y);
}

static int compare_positions(const void *first, const void *second) {
    int64_t a = *(const int64_t *)first;
    int64_t b = *(const int64_t *)second;
    int order = tried.is_descending ? compare_items(b, a) : compare_items(a, b);
    return order ? order : (a > b) - (a < b);
}

/* The row ends where the array does, so that a sanitizer sees a read past it. */
static void make_row(dice *dice, serrate_dtype dtype, int pattern, int64_t count) {
    void *items = (char *)(tried.items + MOST_ITEMS) - (count * serrate_dtype_size(dtype));
    tried.dtype = dtype;
    tried.is_descending = dice_roll(dice, 3) == 0;
    tried.row = (sort_row){items, count, sort_coding_of(dtype, tried.is_descending)};
    for (int64_t at = 0; at < count; at++) {
        if (dtype == SERRATE_INT32)
            tried.integers[at] = ((int32_t *)items)[at] = (int32_t)make_integer(dice, pattern, at);
        else if (dtype == SERRATE_INT64)
            tried.integers[at] = ((int64_t *)items)[at] = make_integer(dice, pattern, at);
        else if (dtype == SERRATE_FLOAT32)
            tried.reals[at] = ((float *)items)[at] = (float)make_real(dice, pattern, at);
        else
            tried.reals[at] = ((double *)items)[at] = make_real(dice, pattern, at);
        tried.order[at] = at;
    }
    qsort(tried.order, (size_t)count, sizeof(int64_t), compare_positions);
}

static int64_t got[STAGE_SORT_ROOM * MOST_ITEMS];

static void check_part(sorter *sort, int64_t first, int64_t last) {
    size_t size_bytes = (size_t)(last - first) * sizeof(int64_t);
    got[last - first] = -5;
    sort_positions(sort, &tried.row, got, first, last);
    assert_memory_equal(got, tried.order + first, size_bytes);
    assert_int_equal(got[last - first], -5);
    if (first > 0)
        return;
    sort_values(sort, &tried.row, got, last);
    assert_int_equal(got[last], -5);
    int64_t item_bytes = tried.row.coding.item_bytes;
    int64_t wrong_count = 0;
    for (int64_t i = 0; i < last; i++)
        wrong_count += memcmp((char *)got + (i * item_bytes), sort_slice(&tried.row, tried.order[i], 1).items,
                              (size_t)item_bytes) != 0;
    assert_int_equal(wrong_count, 0);

    int64_t *keys = got + COUNT_OF(got) - (STAGE_SORT_ROOM * tried.row.count);
    sort->wide->encode(tried.row.items, keys, tried.row.count, &tried.row.coding);
    stage_sort(keys, tried.row.count, last);
    assert_memory_equal(keys, tried.order, size_bytes);
}

static void check_ranks(sorter *sort) {
    sort_ranks(sort, &tried.row, got);
    int64_t wrong_count = 0;
    for (int64_t i = 0, rank = -1; i < tried.row.count; i++) {
        int64_t at = tried.order[i];
        rank += i == 0 || compare_items(at, tried.order[i - 1]) != 0 ||
                (dtype_is_float(tried.dtype) && isnan(tried.reals[at]));
        wrong_count += got[at] != rank;
    }
    assert_int_equal(wrong_count, 0);
}

static void check_payload(sorter *sort, int item_bytes) {
    static int64_t payload[MOST_ITEMS];
    for (int64_t i = 0; i < tried.row.count; i++)
        sort_copy_item(&(int64_t){~i}, 0, payload, i, item_bytes);
    sort_payload(sort, &tried.row, payload, item_bytes, got);
    int64_t wrong_count = 0;
    for (int64_t i = 0; i < tried.row.count; i++)
        wrong_count += sort_bits_at(got, i, item_bytes) != sort_bits_at(payload, tried.order[i], item_bytes);
    assert_int_equal(wrong_count, 0);
}

/* The row twice, around an empty one: first its leading item, and then all. A kernel may decline. */
static void check_batch(const sorter *sort) {
    const sort_coding *coding = &tried.row.coding;
    int64_t count = tried.row.count;
    sort_batch batch = {tried.row.items, got, 3, count, {{0, count, 0, 1}, {count, 0, 1, 0}, {0, count, 1, count}}};
    got[count + 1] = -5;
    if (count <= sort->wide->short_length && sort->wide->order_short(&batch, coding)) {
        assert_int_equal(got[0], tried.order[0]);
        assert_memory_equal(got + 1, tried.order, (size_t)count * sizeof *got);
    }
    const sort_kernels *kernels = coding->item_bytes == 4 ? sort->narrow : sort->wide;
    if (count <= kernels->short_length && !kernels->sort_short(&batch, coding))
        for (int64_t i = 0; i <= count; i++)
            assert_int_equal(sort_bits_at(got, i, coding->item_bytes),
                             sort_bits_at(tried.row.items, tried.order[max_i64(i - 1, 0)], coding->item_bytes));
    assert_int_equal(got[count + 1], -5);
}

static void check_row(dice *dice, sorter *sort) {
    int64_t count = tried.row.count;
    int64_t middle = dice_roll(dice, count);
    check_part(sort, 0, count);
    check_part(sort, 0, min_i64(1 + dice_roll(dice, 50), count));
    check_part(sort, 0, 1 + (middle / (1 + dice_roll(dice, 12))));
    check_part(sort, middle, min_i64(middle + 2, count));
    check_payload(sort, dice_roll(dice, 2) ? 4 : 8);
    check_batch(sort);
    if (!tried.is_descending)
        check_ranks(sort);
}

static void rows_come_out_in_stable_order(void **state) {
    static const int64_t counts[] = {1,  2,   3,   4,   7,   8,   9,   16,  17,   32,   33,        64,
                                     65, 100, 128, 129, 200, 256, 257, 700, 1025, 4100, MOST_ITEMS};
    serrate_dtype dtype = *(serrate_dtype *)*state;
    dice dice = {1};
    for (size_t size = 0; size < COUNT_OF(counts); size++) {
        for (int pattern = 0; pattern < PATTERN_COUNT; pattern++) {
            make_row(&dice, dtype, pattern, counts[size]);
            for (sort_vectors vectors = SORT_PORTABLE; vectors <= SORT_AVX512; vectors++) {
                if (counts[size] == MOST_ITEMS && (pattern + (int)dtype) % 3 != (int)vectors)
                    continue;
                sort_limit_vectors(vectors);
                sorter sort = sorter_create(1 + (int)dice_roll(&dice, 4));
                check_row(&dice, &sort);
                memory_return_buffer(sort.spare);
            }
        }
    }
}

int main(void) {
    static serrate_dtype dtypes[] = {SERRATE_INT32, SERRATE_INT64, SERRATE_FLOAT32, SERRATE_FLOAT64};
    struct CMUnitTest tests[COUNT_OF(dtypes)];
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        tests[i] = (struct CMUnitTest){serrate_dtype_name(dtypes[i]), rows_come_out_in_stable_order,
                                       .initial_state = &dtypes[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
