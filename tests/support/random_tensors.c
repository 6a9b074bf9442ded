/* Seeded arguments on guarded memory. */
#include "tests/support/random_tensors.h"

#include "ir/graph/op.h"
#include "tests/support/guarded_memory.h"
#include "tests/support/samples.h"

enum { MOST_ROWS = 1024, TABLE_ROWS = 5 };

int64_t dice_roll(dice *dice, int64_t count) {
    return min_i64((int64_t)((sample_noise(dice->state++) + 1) / 2 * (double)count), count - 1);
}

typedef struct lengths {
    int64_t count, total, of[MOST_ROWS];
} lengths;

/* Empty and short rows, and rows within one of a multiple of each vector width. */
static void roll_lengths(dice *dice, int64_t count, int64_t longest, lengths *out) {
    static const int64_t near[] = {1, 1, 2, 4, 4, 8, 16, 32, 64, 128};
    assert_true(count <= MOST_ROWS);
    out->count = count;
    out->total = 0;
    for (int64_t row = 0; row < count; row++) {
        int64_t length = near[dice_roll(dice, COUNT_OF(near))] + dice_roll(dice, 3) - 1;
        out->of[row] = length > longest ? dice_roll(dice, longest + 1) : length;
        out->of[row] = dice_roll(dice, 16) == 0 ? longest : out->of[row];
        out->total += out->of[row];
    }
}

static void *add_block(dice *dice, guarded_blocks *held, int64_t count, serrate_dtype dtype) {
    return guarded_blocks_add(held, count, (size_t)serrate_dtype_size(dtype), dice_roll(dice, 4) == 0);
}

typedef struct maker {
    dice *data, layout;
    bool is_plain;
} maker;

/* Offsets for rows `*first` on, which start anywhere. Leaves `*first` at the first item. */
static serrate_rows make_rows(maker *make, guarded_blocks *held, const lengths *of_rows, int64_t *first) {
    serrate_dtype dtype = !make->is_plain && dice_roll(&make->layout, 2) ? SERRATE_INT32 : SERRATE_INT64;
    int64_t count = *first + of_rows->count + 1;
    void *offsets = add_block(make->data, held, count, dtype);
    int64_t start = dice_roll(make->data, 2) * dice_roll(make->data, 5);
    for (int64_t at = 0, offset = start; at < count; at++) {
        element_store(dtype, offsets, at, offset);
        offset += at >= *first && at < count - 1 ? of_rows->of[at - *first] : 0;
    }
    *first = start;
    return (serrate_rows){offsets, count, dtype};
}

/* `levels` gives the lengths of each ragged dimension, up to a NULL, and those come right after the first. */
static serrate_value make_tensor(maker *make, serrate_dtype dtype, int rank, const int64_t *sizes,
                                 const lengths *const *levels) {
    guarded_blocks *held = guarded_blocks_create();
    serrate_rows rows[2];
    int strided_dim = 0;
    int64_t first = 0;
    int64_t outer_count = sizes[0];
    for (; levels && levels[strided_dim]; strided_dim++) {
        rows[strided_dim] = make_rows(make, held, levels[strided_dim], &first);
        outer_count = first + levels[strided_dim]->total;
    }
    int64_t width = strided_dim + 1 < rank ? sizes[rank - 1] : 1;
    /* Packed, with gaps between rows, or transposed. */
    const int64_t choices[][2] = {{width, 1}, {width, 1}, {width + 1, 1}, {width > 1 ? 1 : 2, outer_count}};
    const int64_t *steps = choices[make->is_plain ? 0 : dice_roll(&make->layout, COUNT_OF(choices))];
    int64_t strides[SERRATE_MAX_RANK] = {0};
    strides[strided_dim] = steps[0];
    strides[strided_dim + 1] = steps[1];
    int64_t count = outer_count && width ? ((outer_count - 1) * steps[0]) + ((width - 1) * steps[1]) + 1 : 0;
    void *data = add_block(make->data, held, count, dtype);
    for (int64_t at = 0; at < count; at++)
        element_store(dtype, data, at,
                      ir_convert(dice_roll(make->data, 2L * TABLE_ROWS) - TABLE_ROWS, SERRATE_INT64, dtype));
    serrate_layout layout = {sizeof layout, dtype, rank, sizes, strides, rows, data, outer_count};
    serrate_value made = {SERRATE_KIND_TENSOR};
    serrate_error err;
    assert_ok(serrate_tensor_wrap(&layout, guarded_blocks_free, held, &made.as.tensor, &err), &err);
    return made;
}

void random_arguments(dice *dice, random_shape shape, serrate_value arguments[RANDOM_ARGUMENT_COUNT]) {
    static lengths common, other, outer, inner, wide;
    const int64_t b = shape.row_count;
    const int64_t d = shape.width;
    const int64_t ragged = SERRATE_RAGGED;
    roll_lengths(dice, b, shape.longest_row, &common);
    roll_lengths(dice, b, min_i64(shape.longest_row, 40), &other);
    roll_lengths(dice, b, 4, &outer);
    roll_lengths(dice, outer.total, min_i64(shape.longest_row, 40), &inner);
    roll_lengths(dice, 1, shape.longest_row, &wide);
    maker make = {dice, {shape.layout_seed * 100}, shape.layout_seed == 0};
    const lengths *of_x[] = {&common, NULL};
    serrate_value *next = arguments;
    *next++ = make_tensor(&make, shape.dtype, 2, (int64_t[]){b, ragged}, of_x);
    *next++ = make_tensor(&make, shape.dtype, 2, (int64_t[]){b, ragged}, of_x);
    *next++ = make_tensor(&make, shape.dtype, 2, (int64_t[]){b, ragged}, (const lengths *[]){&other, NULL});
    *next++ = make_tensor(&make, shape.dtype, 3, (int64_t[]){b, ragged, d}, of_x);
    *next++ =
        make_tensor(&make, shape.dtype, 3, (int64_t[]){b, ragged, ragged}, (const lengths *[]){&outer, &inner, NULL});
    *next++ = make_tensor(&make, shape.dtype, 2, (int64_t[]){b, d}, NULL);
    *next++ = make_tensor(&make, shape.dtype, 2, (int64_t[]){b, wide.total + 2}, NULL);
    *next++ = make_tensor(&make, shape.dtype, 1, (int64_t[]){d}, NULL);
    *next++ = make_tensor(&make, shape.dtype, 2, (int64_t[]){TABLE_ROWS, d}, NULL);
    *next++ = make_tensor(&make, SERRATE_INT64, 2, (int64_t[]){b, ragged}, of_x);
    *next = (serrate_value){SERRATE_KIND_INT, .as.integer = 2};
}

void random_arguments_release(serrate_value arguments[RANDOM_ARGUMENT_COUNT]) {
    for (int i = 0; i < RANDOM_ARGUMENT_COUNT; i++)
        if (arguments[i].kind == SERRATE_KIND_TENSOR)
            serrate_tensor_release(arguments[i].as.tensor);
}
