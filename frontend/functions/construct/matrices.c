/* The identity matrix, and the positions in a matrix's triangles. */
#include "frontend/functions/construct/extent.h"
#include "frontend/functions/construct/options.h"
#include "frontend/functions/formula/operands.h"

static serrate_value eye(call *call) {
    serrate_dtype dtype = options_dtype(call, call->graph->default_dtype);
    domain result = extent_start(call);
    extent_push_named(call, &result, "n", "n must be greater or equal to 0, got {}");
    extent_push_named(call, &result, call_has(call, "m") ? "m" : "n", "m must be greater or equal to 0, got {}");
    expr is_diagonal = equal(extent_positions(call, &result, 0), extent_positions(call, &result, 1));
    return extent_result(&result, cast(is_diagonal, dtype));
}

/* The lower triangle of a matrix is, from the top: rows with nothing, rows that each have one item more than the last,
 * and whole rows. */
typedef struct triangle {
    expr columns;
    expr empty_rows, growing_rows, whole_rows;
    expr first_width; /* of the growing rows */
} triangle;

static triangle lower_triangle(expr rows, expr columns, expr offset) {
    expr zero = like(rows, 0);
    expr one = like(rows, 1);
    triangle shape = {columns, larger(negated(offset), zero)};
    shape.first_width = smaller(columns, plus(larger(offset, zero), one));
    expr filled_rows = larger(minus(rows, shape.empty_rows), zero);
    shape.growing_rows = smaller(filled_rows, plus(minus(columns, shape.first_width), one));
    shape.whole_rows = minus(filled_rows, shape.growing_rows);
    return shape;
}

/* How many items the first `count` of the growing rows have. */
static expr items_in(const triangle *shape, expr count) {
    expr extra = over(times(count, minus(count, like(count, 1))), like(count, 2));
    return plus(times(count, shape->first_width), extra);
}

/* Inverts items_in(). The root is within one of the answer, which integers then settle. */
static expr growing_row_of(const triangle *shape, expr item) {
    expr x = cast(item, SERRATE_FLOAT64);
    expr half = minus(cast(shape->first_width, SERRATE_FLOAT64), like(x, 0.5));
    expr row = cast(minus(apply(IR_OP_SQRT, plus(squared(half), plus(x, x))), half), SERRATE_INT64);
    row = minus(row, cast(below(item, items_in(shape, row)), SERRATE_INT64));
    return plus(row, cast(at_most(items_in(shape, plus(row, like(row, 1))), item), SERRATE_INT64));
}

static expr row_or_column_of(const triangle *shape, expr item, expr wants_row) {
    expr beyond = minus(item, items_in(shape, shape->growing_rows));
    expr whole_row = over(beyond, shape->columns);
    expr growing_row = growing_row_of(shape, item);
    expr row = choose(is_negative(beyond), growing_row, plus(shape->growing_rows, whole_row));
    expr column = choose(is_negative(beyond), minus(item, items_in(shape, growing_row)),
                         minus(beyond, times(whole_row, shape->columns)));
    return choose(wants_row, plus(shape->empty_rows, row), column);
}

enum { LOWER, UPPER };

static serrate_value triangle_indices(call *call) {
    serrate_dtype dtype = options_dtype(call, SERRATE_INT64);
    require_dtype(call, dtype, TAKES_NUMBERS, call_name(call));
    domain matrix = extent_start(call);
    extent_push_named(call, &matrix, "row", "row must be non-negative, got{}");
    extent_push_named(call, &matrix, "col", "col must be non-negative, got{}");
    extent_require_few_enough(call, &matrix);
    expr rows = cast(scalar_named(call, "row"), SERRATE_INT64);
    expr columns = cast(scalar_named(call, "col"), SERRATE_INT64);
    expr offset = smaller(larger(scalar_like(rows, "offset"), negated(rows)), columns);

    /* An upper triangle is a lower one, turned half way round. */
    bool is_upper = call->function->variant == UPPER;
    triangle shape = lower_triangle(rows, columns, is_upper ? minus(minus(columns, rows), offset) : offset);
    expr count = plus(items_in(&shape, shape.growing_rows), times(shape.whole_rows, columns));
    domain result = extent_start(call);
    domain_push(&result, term_int(&result, 2));
    domain_push(&result, term_of(count.node));

    expr wants_row = is_zero(extent_positions(call, &result, 0));
    expr item = extent_positions(call, &result, 1);
    expr one = like(item, 1);
    expr index = row_or_column_of(&shape, is_upper ? minus(minus(count, one), item) : item, wants_row);
    return tensor_result(is_upper ? minus(minus(choose(wants_row, rows, columns), one), index) : index, dtype);
}

#define TRIANGLE "row: int, col: int, offset: int = 0, *, " TENSOR_OPTIONS

const function matrix_functions[] = {
    {"eye", "n: int, m: int = None, *, " TENSOR_OPTIONS, eye},
    {"tril_indices", TRIANGLE, triangle_indices, LOWER},
    {"triu_indices", TRIANGLE, triangle_indices, UPPER},
    {0},
};
