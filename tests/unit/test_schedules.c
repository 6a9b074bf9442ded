/* Typical and hard shapes, in every schedule and for every target, against the interpreter. An argument is a pattern,
 * such as '*cumsum*', for the expressions to try. */
#include "tests/support/differential.h"
#include "tests/support/guarded_memory.h"
#include "tests/support/random_tensors.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct shape_case {
    const char *expression;
    serrate_dtype dtype;
    double tolerance; /* only where the order of a sum, or a math function, can show */
} shape_case;

static shape_case cases[] = {
    {"addcmul(x, y, x, value=k), x > y", SERRATE_FLOAT32},
    {"wide * 3 + m[:, :1]", SERRATE_INT8},
    {"w * v + m[:, None]", SERRATE_BFLOAT16},
    {"x.sum(1), x.amax(1), (x > 0).sum(1), (x > 3).any(1)", SERRATE_FLOAT32},
    {"x.sum(1), x.amin(1), x.argmax(1)", SERRATE_INT16},
    {"x.mean(1), x.var(1)", SERRATE_FLOAT64, 1e-13},
    {"where(x.amax(1, keepdim=True) > 2, y, x.prod(1, keepdim=True)), (x < 4).all(1)", SERRATE_INT64},
    {"masked_select(x, y > 0, dim=1).sum(1), table[:, 0][ids].amin(1)", SERRATE_FLOAT32},
    {"(x / y).amax(1), (wide / wide).amin(1), exp(x) / exp(x).sum(1, keepdim=True)", SERRATE_FLOAT16, 1e-3},
    {"softmax(x, 1)", SERRATE_FLOAT32, 1e-6},
    {"softmax(w, 1)", SERRATE_FLOAT32, 1e-6},
    {"softmax(wide, 1), softmax(wide, 0)", SERRATE_FLOAT32, 1e-6},
    {"(softmax((w * m[:, None]).sum(2, keepdim=True) / 8, 1) * w).sum(1)", SERRATE_FLOAT32, 1e-5},
    {"t.sum(), t.sum(dim=(1, 2)), t - t.amax(2, keepdim=True)", SERRATE_INT32},
    {"(x[:, :, None] * z[:, None, :]).sum(1)", SERRATE_FLOAT32},
    {"x[:, :, None] - z[:, None, :]", SERRATE_INT32},
    {"table[ids].sum(1)", SERRATE_FLOAT32},
    {"x[:, 1:] - x[:, :-1]", SERRATE_FLOAT16},
    {"masked_select(x, x > 0, dim=1)", SERRATE_FLOAT32},
    {"masked_select(x, y > 0, dim=1), masked_select(w, y > 0, dim=1)", SERRATE_INT64},
    {"masked_select(x, x > 0, dim=1)", SERRATE_INT8},
    {"masked_select(x, m[:, 0] > 0, dim=0), masked_select(wide.flatten(), wide.flatten() > 0, dim=0)", SERRATE_INT32},
    {"masked_select(w[:, ::2, :1], x[:, ::2] > 0, dim=1)", SERRATE_INT32},
    {"masked_select(x, lengths(x, 1) == v.shape[0], dim=0) + v", SERRATE_INT32},
    {"wide - wide.mean(0) - wide.mean(1, keepdim=True)", SERRATE_FLOAT32, 1e-6},
    {"cumsum(x, 1), cumsum(w, 1), cumsum(wide, 0), cumsum(x.flatten(), 0)", SERRATE_FLOAT32},
    {"cumsum(x, 1), cumsum(w.sum(2), 1), masked_select(x, y > 0, dim=1).cumsum(1)", SERRATE_INT32},
    {"cumsum(w, 1), cumsum(x, 1).amax(1), cumsum(cumsum(wide, 1), 1)", SERRATE_INT64},
    {"abs(x) ** k, abs(x) ** (k + 0.25), abs(x) ** (k / 4)", SERRATE_FLOAT32, 1e-6},
    {"(masked_select(wide, m[:, 0] > 0, dim=0).sort(1).values[:, None, :2] * v[:, None]).sum(2).sort(0).values.sum()",
     SERRATE_INT32},
    {"x.flip(1) + y, wide.flip(1), w.flip(2).sum(1), cat([z, x.flip(1)], 1), m.flip(0).sum(1)", SERRATE_FLOAT32},
    {"x.flip(1), wide.flip((0, 1)), topk(x, k, 1).indices, topk(wide, k, 1, largest=False).values", SERRATE_INT8},
    {"sort(x, dim=1, descending=True).indices, cat([z, x], 1)", SERRATE_FLOAT32},
    {"masked_select(w, m[:, 0] > 0, dim=0).sum(), masked_select(w, m[:, 0] > 0, dim=0).sum(dim=(1, 2))", SERRATE_INT32},
    /* Folds with a tuple state: along rows and columns, under a filter, over nested loops, and beside plain folds. */
    {"(x / y).argmax(1), x.argmin(1), (m / 0).argmin(1), w.argmax(1), t.flatten(1).argmax(1)", SERRATE_FLOAT32},
    {"x.max(1).indices, x.max(1).values, (x > 0).min(1).indices, masked_select(x, y > 0, dim=1).argmax(1)",
     SERRATE_INT8},
    {"masked_select(x, y > 0, dim=1).var(1), x - (x * x / 8 / (abs(y) + 1)).std(1, keepdim=True)", SERRATE_FLOAT32,
     1e-6},
    {"t.var(dim=(1, 2)), x.var(), exp(w).var(1), (x * 2 - y).var(1), (m + 1).var()", SERRATE_FLOAT32, 1e-6},
    {"(x[:, :, None] * z[:, None, :2]).flatten(1).var(1), cumsum(m[:, :1], 1).var(1, correction=0)", SERRATE_FLOAT16,
     1e-3},
    /* Combinations: stored, folded and looked up, of items that are computed, filtered and joined. */
    {"combinations(x[:, :40] * 2, dim=1), combinations(m[:, :5], 3, True, dim=1).amax(2)", SERRATE_INT16},
    {"combinations(stack([x, y * x], -1)[:, :36], dim=1).sum(2).prod(2).argmin(1)", SERRATE_FLOAT32},
    {"combinations(masked_select(x, y > 2, dim=1), dim=1).prod(2).sum(1), combinations(cat([x, z], 1)[:, :9], 3, dim=1)"
     ".sum(2).amax(1)",
     SERRATE_INT32},
    /* Scatters: flat, under filters, fed by folds, in blocks, and with bins for each row. */
    {"histogram(x, 7, range=(-3, 2.5)).hist, histc(x[y > 0], 5, -4, 4), histogram(w, 3, weight=w * 2).hist",
     SERRATE_FLOAT32},
    {"histc(m[:, 0][(x > 0).sum(1) >= 2], 6, -4, 4), histc(x - x.amax(1, keepdim=True), 4, -5, 0), histc(t * 0, 3)",
     SERRATE_FLOAT64},
    {"histc(masked_select(x * m[:, :1], y > 0, dim=1), 9, -8, 8), histc(w[m[:, 0] > 0].sum(1), 5, -9, 9)",
     SERRATE_FLOAT32},
    {"bincount(ids.flatten() + 5, x.flatten()), bincount(lengths(x, 1)), vmap(bincount)(ids + 5)", SERRATE_INT32},
    /* Filters of filters, whose masks need folds and scans of what the ones before have kept. */
    {"(lambda a: masked_select(a, a > a.amin(1, keepdim=True), dim=1))(masked_select(x, y > -3, dim=1))",
     SERRATE_INT32},
    {"(lambda a: (masked_select(a, a.cumsum(1) < 3, dim=1), masked_select(a, positions(a, 1) % 2 == 0, dim=1).flip(1)))"
     "(masked_select(x, y > -3, dim=1))",
     SERRATE_FLOAT32},
    {"(lambda a: (a[a.amax(1) > 3].sum(), (12 // a[(a != 0).all(1)]).sum(1), a[a.sum(1) > 0]))(x[lengths(x, 1) > 2])",
     SERRATE_INT32},
    {"x.amax(1)[(m[:, 0] > 0) & (y.sum(1) > 0) & (z.sum(1) < 5)].sum(), (7 // (x[m[:, 0] > 0] | 1)).sum(1).sum()",
     SERRATE_INT64},
    /* Filtered items in another order. */
    {"(lambda a: (a.flip(1), (a * 3).roll(1, 1), a.diff(dim=1), gather(a, 1, z % 5, default=9), a[:, :, None] * "
     "a.flip(1)[:, None, :2]))"
     "(masked_select(x, y > -3, dim=1))",
     SERRATE_INT32},
    {"(lambda a: masked_select(a, a < 3, dim=1).flip(1))(masked_select(x, y > -3, dim=1)), x[x > 0].flip(0)",
     SERRATE_FLOAT16},
    /* Recurrences in lanes, blocks and chunks; and the positions and scans of a block. */
    {"linear_scan(y, x, 1), linear_scan(3, x, 1, reverse=True), linear_scan(w, w, 1), linear_scan(k, x[x > 0], 0)",
     SERRATE_INT64},
    {"linear_scan(y.sign(), x, 1), linear_scan(-1, x, 1).amax(1)", SERRATE_FLOAT32},
    {"linear_scan(0.5, wide.abs(), 1), linear_scan(0.5, masked_select(x, x > 0, dim=1), 1)", SERRATE_FLOAT64, 1e-13},
    {"x * positions(x, 1), x.cummax(1).indices, (y * positions(x, 1) ** 2).sum(1)", SERRATE_INT16},
    {"x.cumsum(1), (y > 0).cumsum(1).amax(1), masked_select(x, y > 0, dim=1).cumsum(1).sum(1)", SERRATE_FLOAT32},
    {"tanh(x.roll(1, 1)).amax(1), tanh(tanh(x.flip(1))) * y", SERRATE_FLOAT32, 1e-6},
    /* Scratch that is read by the count of kept items; and totals of rows that are read down the rows. */
    {"(lambda a: (a - a.amax(1, keepdim=True), (a * 2).double().cumsum(1).sum(1)))(masked_select(x, y > -2, "
     "dim=1).cumsum(1))",
     SERRATE_FLOAT32},
    {"(lambda a: a - a.amax(1, keepdim=True))(masked_select(x, y > -2, dim=1).cumsum(1)), x.amax(1).cumsum(0), "
     "(w.sum(1) * 2).sum(0)",
     SERRATE_INT64},
    /* Costly work that is put off or packed, for a strip of rows. */
    {"(x[:, ::2].sum(1) % 7 * m[:, 0]), gcd(x[:, 1:], m[:, :1]).cumsum(1), (cat([x, z], 1) % 5).sort(1).values",
     SERRATE_INT32},
    {"(x.roll(1, 1).amax(1) % 5).sum(), (x[:, 1:].sum(1) % 9).double().var(0)", SERRATE_INT64, 1e-12},
    {"tanh(tanh(x[:, 1:] - x[:, 1:].amax(1, keepdim=True))).flip(1), combinations(tanh(tanh(y[:, :9])), "
     "dim=1).amax(2).amin(1)",
     SERRATE_FLOAT32, 1e-6},
    /* Small strides: forwards and backwards, of a lone field and of all, and with elements of each size. */
    {"x[:, ::2] + 1, wide[:, 1::3] * wide[:, 1::3], x.flip(1)[:, ::8], wide[:, ::2][:, :40].sum(1), w[..., -1]",
     SERRATE_INT8},
    {"wide[:, :-1:2] - wide[:, 1::2], w.flip(1), stack([x, y, x > 0], -1), x[:, ::7].amax(1)", SERRATE_FLOAT64},
    /* A count of bools that belong to the row. */
    {"x + (ones_like(x).bool() & (m[:, :1] > 0)).sum(1, keepdim=True)", SERRATE_INT32},
    /* In blocks: values of every width go from rows to items, and passes go flat or row by row. */
    {"where((x > 3).any(1, keepdim=True), x + x.amax(1, keepdim=True), y - m[:, :1])", SERRATE_INT8},
    {"where(y > 0, x, m[:, :1]), x.double() / 3 + (x.double() / 8).amin(1, keepdim=True)", SERRATE_BFLOAT16},
    {"(x + m[:, :1] * 2**40).amax(1), x - m[:, :1] * 2**40 - (x * y).sum(1, keepdim=True)", SERRATE_INT64},
    {"(x - x.mean(1, keepdim=True)) * rsqrt(x.var(1, correction=0, keepdim=True) + 1)", SERRATE_FLOAT32, 1e-6},
    {"(exp(x) * (exp(x) < exp(x).amax(1, keepdim=True))).amax(1), (x > y.amin(1, keepdim=True)).sum(1)",
     SERRATE_FLOAT32, 1e-6},
};

static void check_shapes(serrate_kernel *kernel, const shape_case *tested, dice *dice, const char *about) {
    /* The last three fill blocks of short rows, which some rows are too long for. */
    static const int64_t row_counts[] = {0, 2, 19, 70, 70, 70};
    static const int64_t longest_rows[] = {0, 130, 70, 7, 33, 65};
    static const int64_t widths[] = {3, 16, 17, 64, 70, 300};
    random_shape shape = {tested->dtype, .width = widths[dice_roll(dice, COUNT_OF(widths))],
                          .layout_seed = dice_roll(dice, 3) ? 0 : dice_roll(dice, 1000)};
    for (size_t i = 0; i < COUNT_OF(row_counts); i++) {
        shape.row_count = row_counts[i];
        shape.longest_row = longest_rows[i] - (i >= 4 ? dice_roll(dice, 3) : 0);
        shape.width = i > 1 ? min_i64(shape.width, 17) : shape.width;
        serrate_value arguments[RANDOM_ARGUMENT_COUNT];
        random_arguments(dice, shape, arguments);
        /* With tiny tasks, most rows count as huge. */
        for (int64_t work = 0; work <= 200; work += 200) {
            differential_cut_finely(work);
            assert_true(differential_check(kernel, arguments, RANDOM_ARGUMENT_COUNT, tested->tolerance, about));
        }
        random_arguments_release(arguments);
    }
}

static void matches_the_interpreter(void **state) {
    const shape_case *tested = *state;
    char source[512];
    char about[600];
    dice dice = {(tested - cases) * 1000000};
    snprintf(source, sizeof source, "def f(" RANDOM_PARAMETERS "): return %s", tested->expression);
    for (int number = 0; number < DIFFERENTIAL_TARGET_COUNT; number++) {
        int last = number == 0 ? SCHEDULE_INNERMOST : SCHEDULE_CHEAPEST;
        for (int preference = SCHEDULE_CHEAPEST; preference <= last && differential_use_target(number); preference++) {
            snprintf(about, sizeof about, "%s\non target %d with preference %d", source, number, preference);
            serrate_kernel *kernel = differential_parse(source, (schedule_preference)preference);
            check_shapes(kernel, tested, &dice, about);
            serrate_kernel_destroy(kernel);
        }
    }
    memory_drain_pool();
}

int main(int argc, char **argv) {
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    memory_use(&guarded_allocator);
    serrate_threads_set(3);
    struct CMUnitTest tests[COUNT_OF(cases)];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        tests[i] = (struct CMUnitTest){cases[i].expression, matches_the_interpreter, .initial_state = &cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
