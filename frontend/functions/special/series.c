/* Evaluating a Chebyshev series, by Clenshaw's recurrence. */
#include "frontend/functions/special/series.h"

typedef struct series {
    double low, high;
    int float32_count, count; /* float32 needs only the first terms */
    const double *terms;
} series;

static const series all_series[] = {
#define SERIES(name, low, high, float32_count, ...) \
    {low, high, float32_count, (int)COUNT_OF(((double[]){__VA_ARGS__})), (const double[]){__VA_ARGS__}},
#include "frontend/functions/special/series.def"
#undef SERIES
};

expr series_at(series_name name, expr x) {
    const series *fit = &all_series[name];
    expr t = times(minus(x, like(x, (fit->low + fit->high) / 2)), like(x, 2 / (fit->high - fit->low)));
    expr twice = plus(t, t);
    int last = (x.node->dtype == SERRATE_FLOAT32 ? fit->float32_count : fit->count) - 1;
    expr next = like(x, fit->terms[last]);
    expr after = like(x, 0);
    for (int i = last - 1; i >= 0; i--) {
        expr value = plus(times(i > 0 ? twice : t, next), minus(like(x, fit->terms[i]), after));
        after = next;
        next = value;
    }
    return next;
}
