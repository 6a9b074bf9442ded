/* Evenly spaced numbers: arange, linspace and logspace. */
#include "frontend/functions/construct/extent.h"
#include "frontend/functions/construct/options.h"
#include "frontend/functions/formula/operands.h"
#include "frontend/functions/gradients/rule.h"

static const char inconsistent_bounds[] = "upper bound and lower bound inconsistent with step sign";
static const char invalid_size[] = "invalid size, possible overflow?";

/* --- arange --- */

typedef struct range {
    expr start, end, step;
} range;

static range range_as(range given, serrate_dtype dtype) {
    return (range){cast(given.start, dtype), cast(given.end, dtype), cast(given.step, dtype)};
}

static void require_direction(range bounds) {
    expr_require(unequal(bounds.step, like(bounds.step, 0)), SERRATE_BAD_ARGUMENT, "step must be nonzero");
    if (is_float(bounds.step))
        expr_require(both(is_finite(bounds.start), is_finite(bounds.end)), SERRATE_BAD_ARGUMENT,
                     "unsupported range: the bounds must be finite");
    expr is_up = both(below(like(bounds.step, 0), bounds.step), at_most(bounds.start, bounds.end));
    expr is_down = both(is_negative(bounds.step), at_most(bounds.end, bounds.start));
    expr_require(either(is_up, is_down), SERRATE_BAD_ARGUMENT, inconsistent_bounds);
}

/* Of int64 or float64 bounds. A count that overflows comes out negative or huge, and so is refused either way. */
static expr count_of(range bounds) {
    require_direction(bounds);
    expr span = minus(bounds.end, bounds.start);
    if (is_float(span))
        return cast(apply(IR_OP_CEIL, over(span, bounds.step)), SERRATE_INT64);
    expr_require(either(is_zero(span), equal(is_negative(span), is_negative(bounds.step))), SERRATE_BAD_ARGUMENT,
                 invalid_size);
    expr whole = over(span, bounds.step);
    return plus(whole, cast(unequal(times(whole, bounds.step), span), SERRATE_INT64));
}

static expr bound_named(const call *call, const char *name, int64_t if_absent) {
    return call_has(call, name) ? scalar_named(call, name) : (expr){call, ir_int(call->graph, if_absent)};
}

static serrate_value arange(call *call) {
    range given = {bound_named(call, "start", 0), scalar_named(call, "end"), bound_named(call, "step", 1)};
    bool has_float = is_float(given.start) || is_float(given.end) || is_float(given.step);
    serrate_dtype dtype = options_dtype(call, has_float ? call->graph->default_dtype : SERRATE_INT64);
    require_dtype(call, dtype, TAKES_NUMBERS, NULL);

    /* As in PyTorch, an int64 range truncates its bounds first. Counting from zero to a size gives that very length, so
     * the range shares its loops with the tensor that the size came from. */
    range bounds = range_as(given, has_float && dtype != SERRATE_INT64 ? SERRATE_FLOAT64 : SERRATE_INT64);
    bool is_plain = !is_float(bounds.end) && expr_is(bounds.start, 0) && expr_is(bounds.step, 1);
    if (has_float)
        require_direction(range_as(given, SERRATE_FLOAT64));
    domain result = extent_start(call);
    if (is_plain)
        extent_push(&result, call_scalar(call, call_argument(call, "end"), SERRATE_INT64), inconsistent_bounds);
    else
        extent_push(&result, term_of(count_of(bounds).node), invalid_size);

    bounds = range_as(given, has_float && dtype_is_float(dtype) ? SERRATE_FLOAT64 : SERRATE_INT64);
    expr index = cast(extent_positions(call, &result, 0), bounds.step.node->dtype);
    return extent_result(&result, cast(plus(bounds.start, times(bounds.step, index)), dtype));
}

/* --- linspace and logspace --- */

/* The points from "start" to "end", which are first converted to `dtype`, computed in `working`. Each half is measured
 * from its own end, so that both ends are exact. */
static expr evenly_spaced(const call *call, domain *result, serrate_dtype dtype, serrate_dtype working) {
    require_dtype(call, dtype, TAKES_NUMBERS, NULL);
    extent_push_named(call, result, "steps", "number of steps must be non-negative");
    expr start = cast(scalar_converted(scalar_named(call, "start"), dtype), working);
    expr end = cast(scalar_converted(scalar_named(call, "end"), dtype), working);
    expr steps = cast(scalar_named(call, "steps"), SERRATE_INT64);
    expr last = minus(steps, like(steps, 1));
    expr step = over(minus(end, start), cast(last, working));

    expr index = extent_positions(call, result, 0);
    expr is_early = below(index, over(steps, like(steps, 2)));
    expr distance = cast(choose(is_early, index, minus(index, last)), working);
    return choose(is_zero(last), start, multiply_add(step, distance, choose(is_early, start, end)));
}

static serrate_value linspace(call *call) {
    serrate_dtype dtype = options_dtype(call, call->graph->default_dtype);
    domain result = extent_start(call);
    expr points = evenly_spaced(call, &result, dtype, dtype_is_float(dtype) ? working_dtype(dtype) : SERRATE_FLOAT64);
    return extent_result(&result, cast(detached(points), dtype));
}

static serrate_value logspace(call *call) {
    serrate_dtype dtype = options_dtype(call, call->graph->default_dtype);
    domain result = extent_start(call);
    expr exponents = evenly_spaced(call, &result, dtype, SERRATE_FLOAT64);
    /* With a single step, PyTorch does not convert the start. */
    expr steps = scalar_named(call, "steps");
    exponents = choose(equal(steps, like(steps, 1)), scalar_like(exponents, "start"), exponents);
    expr points = combine(IR_OP_POW, scalar_like(exponents, "base"), exponents);
    return extent_result(&result, cast(detached(points), dtype));
}

const function range_functions[] = {
    {"arange", "end: Number, *, " TENSOR_OPTIONS, arange},
    {"arange", "start: Number, end: Number, step: Number = 1, *, " TENSOR_OPTIONS, arange},
    {"linspace", "start: Number, end: Number, steps: int, *, " TENSOR_OPTIONS, linspace},
    {"logspace", "start: Number, end: Number, steps: int, base: float = 10.0, *, " TENSOR_OPTIONS, logspace},
    {0},
};
