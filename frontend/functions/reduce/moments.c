/* The sum of squared deviations from the mean. For floats narrower than float64 it takes one pass, which adds up
 * distances from one of the items, the *origin*. No item is further from the mean than sqrt(n) standard deviations, so
 * moving the origin to the mean afterwards loses at most log2(n) bits, and float64 has those to spare. */
#include "frontend/functions/reduce/moments.h"

#include "frontend/functions/gradients/rule.h"

/* From this cost on, fusion keeps a value in scratch. One more use of it, at the first item, would prevent that. */
enum { COSTLY_ITEM = 8 };

static expr about_the_mean(expr count, expr distances, expr squares) {
    return extreme_of(IR_OP_MAX, like(count, 0), minus(squares, times(distances, over(distances, count))));
}

/* --- For any operand: each state takes the first item that it meets as its origin --- */

enum { ORIGIN, COUNT, DISTANCES, SQUARES };

static void step_moments(expr *state, const expr *item) {
    expr x = cast(item[0], SERRATE_FLOAT64);
    state[ORIGIN] = choose(is_zero(state[COUNT]), x, state[ORIGIN]);
    expr distance = minus(x, state[ORIGIN]);
    state[COUNT] = plus(state[COUNT], like(x, 1));
    state[DISTANCES] = plus(state[DISTANCES], distance);
    state[SQUARES] = plus(state[SQUARES], squared(distance));
}

/* Each distance of `other` grows by `shift`, the gap between the two origins. */
static void merge_moments(expr *state, const expr *other) {
    state[ORIGIN] = choose(is_zero(state[COUNT]), other[ORIGIN], state[ORIGIN]);
    expr shift = minus(other[ORIGIN], state[ORIGIN]);
    expr distances = plus(other[DISTANCES], times(other[COUNT], shift));
    expr squares = plus(other[SQUARES], times(shift, plus(other[DISTANCES], distances)));
    state[COUNT] = plus(state[COUNT], other[COUNT]);
    state[DISTANCES] = plus(state[DISTANCES], distances);
    state[SQUARES] = plus(state[SQUARES], squares);
}

static expr finish_count(const expr *state) {
    return state[COUNT];
}

static expr finish_squares(const expr *state) {
    return about_the_mean(state[COUNT], state[DISTANCES], state[SQUARES]);
}

/* The count comes from the same state, since counting a filtered row would take a pass of its own. */
static moments about_own_origins(const fold *along) {
    static const fold_rule count = {step_moments, merge_moments, finish_count};
    static const fold_rule squares = {step_moments, merge_moments, finish_squares};
    expr x = rounded_to(along->input, along->input.node->dtype);
    expr zero = {x.call, ir_real(x.call->graph, SERRATE_FLOAT64, 0)};
    fold_tuple init = {{zero, zero, zero, zero}};
    fold_tuple item = {{x}};
    return (moments){fold_by_rule(along, &count, init, item), fold_by_rule(along, &squares, init, item)};
}

/* --- A short cut: if the first item is cheap to compute ahead, all states share it, and two plain sums are left --- */

static int budget_left(const ir_node *x, uint32_t dims, int budget);

static int budget_left_by_reindex(const ir_node *x, uint32_t dims, int budget) {
    uint32_t source_dims = 0;
    for (int dim = 0; dim < x->operands[0]->rank; dim++) {
        ir_index index = x->indices[dim];
        if (index.value)
            budget = budget_left(index.value, dims, budget - 1);
        if (index.value ? index.value->rank > 0 : dims_have(dims, index.dim))
            source_dims |= dim_bit(dim);
    }
    if (x->operand_count > 1)
        budget = budget_left(x->operands[1], dims, budget - 1);
    return budget_left(x->operands[0], source_dims, budget);
}

/* What is left of `budget` after computing one item of `x` out of turn, if its `dims` are the folded ones. It is not
 * positive if that takes too long, or takes the items around it. */
static int budget_left(const ir_node *x, uint32_t dims, int budget) {
    bool is_read = x->operand_count == 0 || (x->kind == IR_PACKED && x->operands[0]->kind == IR_INPUT);
    if (budget <= 0 || !dims || x->rank == 0 || is_read)
        return budget;
    if (x->kind == IR_REINDEX)
        return budget_left_by_reindex(x, dims, budget);
    if (x->kind == IR_MERGE)
        return budget_left(x->operands[IR_MERGE_FLAT], dims, budget);
    if (x->kind != IR_MAP)
        return 0;
    budget -= (int)max_i64(ir_ops[x->op].cost, 1);
    for (int i = 0; i < x->operand_count; i++)
        budget = budget_left(x->operands[i], dims, budget);
    return budget;
}

static bool has_cheap_first_items(const fold *along) {
    const ir_node *x = along->input.node;
    /* Where the rows of a ragged dimension are folded too, the first row may be empty. */
    for (int dim = 0; dim < x->rank; dim++)
        if (x->axes[dim].parents & along->dims)
            return false;
    return budget_left(x, along->dims, COSTLY_ITEM) > 0;
}

/* The first item of each fold; unspecified where there is none. */
static expr first_items(const fold *along) {
    const call *call = along->input.call;
    ir_node *x = along->input.node;
    ir_shape whole = ir_shape_of(x);
    ir_shape kept = ir_shape_keep(&whole, ~along->dims);
    ir_index indices[SERRATE_MAX_RANK];
    for (int dim = 0, next = 0; dim < x->rank; dim++)
        indices[dim] = dims_have(along->dims, dim) ? (ir_index){ir_int(call->graph, 0)} : (ir_index){.dim = next++};
    expr count = fold_count(along, SERRATE_INT64);
    expr exists = expr_expand(below(like(count, 0), count),
                              (expr){call, ir_expand(call->graph, ir_int(call->graph, 0), &kept, 0)});
    return (expr){call, ir_reindex(call->graph, x, &kept, indices, exists.node)};
}

static expr about_first_items(const fold *along, expr count) {
    expr origin = fold_expand(along, cast(first_items(along), SERRATE_FLOAT64));
    expr distance = minus(cast(along->input, SERRATE_FLOAT64), origin);
    expr distances = fold_with(along, IR_OP_ADD, distance);
    expr squares = fold_with(along, IR_OP_ADD, squared(distance));
    return about_the_mean(count, distances, squares);
}

/* --- For float64, which has no digits to spare --- */

static expr in_two_passes(const fold *along) {
    expr x = along->input;
    expr deviation = minus(x, fold_expand(along, fold_mean(along, x)));
    expr squares = fold_with(along, IR_OP_ADD, squared(deviation));
    /* Take out what the mean's own rounding added: equal items must give zero. */
    expr excess = times(fold_with(along, IR_OP_ADD, deviation), fold_mean(along, deviation));
    return choose(is_infinite(squares), squares, combine(IR_OP_MAX, minus(squares, excess), like(x, 0)));
}

static moments accurate_moments(const fold *along) {
    bool is_wide = along->input.node->dtype == SERRATE_FLOAT64;
    if (!is_wide && !has_cheap_first_items(along))
        return about_own_origins(along);
    expr count = fold_count(along, SERRATE_FLOAT64);
    return (moments){count, is_wide ? in_two_passes(along) : about_first_items(along, count)};
}

/* The deviations add up to zero, so the mean's own change takes no part in the gradient. */
moments moments_of(const fold *along) {
    moments found = accurate_moments(along);
    if (!is_tracked(along->input))
        return found;
    expr x = rounded_to(along->input, along->input.node->dtype);
    expr deviation = minus(x, fold_expand(along, fold_mean(along, x)));
    expr model = fold_with(along, IR_OP_ADD, with_slope(x, x, plus(deviation, deviation)));
    return (moments){detached(found.count), differentiated_as(found.squared_deviations, model)};
}
