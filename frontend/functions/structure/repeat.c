/* Copies that repeat or turn a tensor's items: repeat, tile, repeat_interleave and roll. */
#include "frontend/functions/catalog.h"
#include "frontend/functions/views/new_shape.h"
#include "frontend/shapes/broadcast.h"
#include "frontend/shapes/shape.h"

/* Gives `x` an axis of `count` copies, before or after `dim`, and joins the two. */
static ir_node *with_copies(const call *call, ir_node *x, int dim, term count, bool copies_each_item) {
    domain result = domain_of(call->graph, x, dim);
    reading source = reading_start(&result, x, dim);
    if (ir_is_const(count.node, 1))
        return x;
    if (copies_each_item)
        reading_keep(&source, dim);
    domain_push(&result, count);
    return shape_flatten(call->graph, reading_finish(&source), dim, dim + 1);
}

static serrate_value repeated(const call *call, ir_node *x, const serrate_value *counts, int count) {
    int added = (int)max_i64(count - call_rank(call, x), 0);
    if (count > SERRATE_MAX_RANK)
        call_fail(call, SERRATE_BAD_ARGUMENT, "a tensor can have at most %d dimensions, not %d", SERRATE_MAX_RANK,
                  count);
    x = shape_insert_units(call->graph, x, dims_from(call->hidden, added));
    for (int i = 0; i < count; i++) {
        domain whole = domain_of(call->graph, x, x->rank);
        term copies = call_scalar(call, &counts[i], SERRATE_INT64);
        new_shape_require_size(&whole, copies, "Trying to create tensor with negative dimension {}");
        x = with_copies(call, x, x->rank - count + i, copies, false);
    }
    return call_result(call, x);
}

static serrate_value tile(call *call) {
    int count;
    const serrate_value *counts = call_items(call, call->arguments[1].name, &count);
    return repeated(call, call_tensor(call, "input"), counts, count);
}

static serrate_value repeat(call *call) {
    int count;
    call_items(call, "repeats", &count);
    if (count < call_rank(call, call_tensor(call, "input")))
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "Number of dimensions of repeat dims can not be smaller than number of dimensions of tensor");
    return tile(call);
}

/* --- repeat_interleave --- */

static void require_not_negative(const domain *domain, term count) {
    new_shape_require_size(domain, count, "repeats can not be negative");
}

/* Item `i` along `dim` becomes a ragged row of `counts[i]` copies, and those rows are joined. */
static ir_node *with_counted_copies(const call *call, ir_node *x, int dim, ir_node *counts) {
    domain result = domain_of(call->graph, x, dim);
    reading source = reading_start(&result, x, dim);
    reading counted = reading_start(&result, counts, call->hidden);
    term length = reading_length(&source, dim);
    const char *pattern = arena_format(&call->graph->arena,
                                       "repeats must have the same size as input along dim, but got repeats.size(0) = "
                                       "{} and input.size(%d) = {}",
                                       dim - call->hidden);
    (void)term_match(&result,
                     (term_diagnostic){SERRATE_BAD_ARGUMENT, pattern, reading_length(&counted, call->hidden), length});

    /* Only the positions are stored, however large the items are. */
    domain copies = domain_of(call->graph, counts, counts->rank);
    require_not_negative(&copies, term_of(counts));
    domain_push(&copies, term_of(counts));
    ir_node *positions = shape_flatten(call->graph, term_fill(&copies, domain_position(&copies, call->hidden)),
                                       call->hidden, call->hidden + 1);
    reading picked = reading_start(&result, positions, call->hidden);
    reading_index(&source, dim, reading_term(&picked));
    return reading_finish(&source);
}

static serrate_value interleaved(const call *call, ir_node *x, int dim) {
    ir_node *counts = call_tensor(call, "repeats");
    if (call_rank(call, counts) > 1)
        call_fail(call, SERRATE_BAD_ARGUMENT, "repeats must be 0-dim or 1-dim tensor");
    if (dtype_category_of(counts->dtype) != DTYPE_INTEGRAL)
        call_fail(call, SERRATE_UNSUPPORTED, "\"repeat_interleave_cpu\" not implemented for '%s'",
                  dtype_torch_name(counts->dtype));
    counts = ir_cast(call->graph, counts, SERRATE_INT64);
    domain whole = domain_of(call->graph, x, x->rank);
    if (call_rank(call, counts) == 1 && broadcast_is_unit(call->graph, counts->axes[call->hidden]) != VERDICT_YES) {
        x = with_counted_copies(call, x, dim, counts);
    } else {
        term count = call_rank(call, counts) == 0
                         ? call_scalar(call, call_argument(call, "repeats"), SERRATE_INT64)
                         : term_of(shape_remove_units(call->graph, counts, dim_bit(call->hidden)));
        require_not_negative(&whole, count);
        x = with_copies(call, x, dim, count, true);
    }
    whole = domain_of(call->graph, x, x->rank);
    term promised = call_scalar(call, call_argument(call, "output_size"), SERRATE_INT64);
    if (promised.node)
        term_require(&whole, term_binary(&whole, IR_OP_EQ, promised, domain_length(&whole, dim)),
                     (term_diagnostic){SERRATE_BAD_ARGUMENT,
                                       "repeat_interleave: Invalid output_size, expected {} but got {}",
                                       domain_length(&whole, dim), promised});
    return call_result(call, x);
}

static serrate_value repeat_interleave(call *call) {
    ir_node *x = call_tensor(call, "input");
    int dim = call_has(call, "dim") ? call_dim(call, "dim", x) : -1;
    return dim < 0 ? interleaved(call, shape_flatten(call->graph, x, call->hidden, x->rank - 1), call->hidden)
                   : interleaved(call, x, dim);
}

static serrate_value repeat_positions(call *call) {
    ir_node *counts = call_tensor(call, "repeats");
    if (call_rank(call, counts) != 1)
        call_fail(call, SERRATE_BAD_ARGUMENT, "repeat_interleave only accept 1D vector as repeat");
    domain whole = domain_of(call->graph, counts, counts->rank);
    return interleaved(call,
                       ir_cast(call->graph, term_fill(&whole, domain_position(&whole, call->hidden)), counts->dtype),
                       call->hidden);
}

/* --- roll --- */

/* One division for each row finds where it starts; its items need none. */
static ir_node *rolled(const call *call, ir_node *x, int dim, term shift) {
    domain result = domain_of(call->graph, x, dim + 1);
    reading source = reading_start(&result, x, dim);
    term length = domain_length(&result, dim);
    term turn = lookup_wrap(&result, term_binary(&result, IR_OP_REM, shift, length), length);
    term position = term_binary(&result, IR_OP_SUB, domain_position(&result, dim), turn);
    reading_index(&source, dim, lookup_wrap(&result, position, length));
    return reading_finish(&source);
}

static serrate_value roll_all(const call *call, ir_node *x, term shift) {
    domain whole = domain_of(call->graph, x, x->rank);
    reading turned = reading_start(
        &whole, rolled(call, shape_flatten_from(call->graph, x, call->hidden), call->hidden, shift), call->hidden);
    reading_merged(&turned, call->hidden, call_visible_dims(call, x));
    return call_result(call, reading_finish(&turned));
}

static serrate_value roll(call *call) {
    ir_node *x = call_tensor(call, "input");
    int count;
    int dim_count;
    const serrate_value *shifts = call_items(call, "shifts", &count);
    const serrate_value *dims = call_items(call, "dims", &dim_count);
    if (count == 0)
        call_fail(call, SERRATE_BAD_ARGUMENT, "`shifts` required");
    if (dim_count == 0 && count == 1)
        return roll_all(call, x, call_scalar(call, shifts, SERRATE_INT64));
    if (count != dim_count)
        call_fail(call, SERRATE_BAD_ARGUMENT, "shifts and dimensions must align. shifts: %d, dims:%d", count,
                  dim_count);
    for (int i = 0; i < count; i++) {
        int dim = call_wrap_dim(call, call_int_of(call, &dims[i]), call_rank(call, x));
        x = dim < x->rank ? rolled(call, x, dim, call_scalar(call, &shifts[i], SERRATE_INT64)) : x;
    }
    return call_result(call, x);
}

const function repeat_functions[] = {
    {"repeat", "input: Tensor, repeats: Ints", repeat},
    {"tile", "input: Tensor, dims: Ints", tile},
    {"repeat_interleave", "input: Tensor, repeats: Tensor | int, dim: int = None, *, output_size: int = None",
     repeat_interleave},
    {"repeat_interleave", "repeats: Tensor, *, output_size: int = None", repeat_positions},
    {"roll", "input: Tensor, shifts: Ints, dims: Ints = ()", roll},
    {0},
};
