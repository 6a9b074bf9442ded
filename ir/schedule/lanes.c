/* Choosing the loops that run in lanes, by estimating the cost of each legal choice. */
#include "ir/schedule/rewrites.h"

#include "ir/loops/strides.h"

#include <math.h>
#include <stdlib.h>

enum {
    UNKNOWN_LENGTH = 32,
    MANY_ROWS = 1024,
    LANE_FOLD_COST = 8,
    SERIAL_TAIL = 14,
    /* A loop of a known length up to this many vectors is one wide step. */
    MOST_VECTORS = 8,
    UNROLL = 4,
    SHORTEST_RUN = 4,
    /* Unrolling around more loops than this, as a search has, takes LLVM most of a second. */
    MOST_UNROLLED_LOOPS = 6,
    /* A body cheaper than this waits on its accumulators, or on the loop itself, unless it is unrolled. */
    LIGHT_BODY = 12,
    /* A tuple's steps wait longer for each other, but the registers hold only two of its states. */
    LIGHT_TUPLE_BODY = 16,
    /* Up to this cost a flat loop takes two vectors a step, which overlaps the long chains of math functions. */
    HEAVY_BODY = 80,
};

static loop_pattern pattern_of(const loop_instr *instr) {
    return instr ? instr->pattern : LOOP_UNIFORM;
}

static bool has_varying_input(const loop_instr *instr) {
    for (int i = 0; i < instr->operand_count; i++)
        if (instr->operands[i]->pattern != LOOP_UNIFORM)
            return true;
    return pattern_of(instr->predicate) != LOOP_UNIFORM;
}

/* Adding a uniform value keeps a pattern of indices. */
static loop_pattern map_pattern(const loop_instr *instr) {
    loop_pattern first = instr->operands[0]->pattern;
    if (instr->dtype == SERRATE_INT64 && (instr->op == IR_OP_ADD || instr->op == IR_OP_SUB)) {
        if (instr->operands[1]->pattern == LOOP_UNIFORM)
            return first;
        if (instr->op == IR_OP_ADD && first == LOOP_UNIFORM)
            return instr->operands[1]->pattern;
        if (first == LOOP_UNIFORM && instr->operands[1]->pattern == LOOP_CONSECUTIVE)
            return LOOP_DESCENDING;
    }
    if (instr->op == IR_OP_CAST && instr->dtype == instr->operands[0]->dtype)
        return first;
    return has_varying_input(instr) ? LOOP_VARYING : LOOP_UNIFORM;
}

static loop_pattern derive_pattern(const loop_instr *instr, const loop *wide) {
    /* Only in blocks do lanes nest: the items of all the rows take the rows' place in them. */
    bool is_own = instr->loop == wide || (wide->lanes && instr->loop->lanes);
    if (is_own && instr->loop != wide && loop_is_item_position(instr))
        return instr->operands[1]->pattern;
    if (instr->kind == LOOP_SCRATCH)
        return LOOP_UNIFORM;
    if (instr->accumulates || instr->is_row_position)
        return LOOP_VARYING;
    if (instr->kind == LOOP_INDEX)
        return is_own ? LOOP_CONSECUTIVE : LOOP_UNIFORM;
    if (instr->kind == LOOP_MAP)
        return map_pattern(instr);
    if (instr->kind == LOOP_CHECK)
        return instr->operands[0]->pattern;
    if (instr->kind == LOOP_KEPT && is_own)
        return LOOP_COMPACT;
    bool is_carried = instr->kind == LOOP_FOLD || instr->kind == LOOP_SCAN;
    return (is_carried && is_own) || has_varying_input(instr) ? LOOP_VARYING : LOOP_UNIFORM;
}

void schedule_patterns(loop *loop, const struct loop *wide) {
    for (int i = 0; i < loop->instrs.count; i++) {
        loop_instr *instr = loop->instrs.items[i];
        instr->pattern = wide ? derive_pattern(instr, wide) : LOOP_UNIFORM;
        if (instr->inner)
            schedule_patterns(instr->inner, wide);
    }
}

void schedule_renew_patterns(loop *loop) {
    if (loop->lanes)
        schedule_patterns(loop, loop);
    for (int i = 0; i < loop->instrs.count && !loop->lanes; i++)
        if (loop->instrs.items[i]->inner)
            schedule_renew_patterns(loop->instrs.items[i]->inner);
}

static double trips(const loop *loop) {
    if (!loop->length)
        return MANY_ROWS;
    return loop->length->kind == LOOP_CONST ? (double)loop->length->number : (double)UNKNOWN_LENGTH;
}

static double access_cost(const loop_instr *access, int lanes) {
    loop_pattern index = access->operands[1]->pattern;
    bool stores = access->kind == LOOP_STORE;
    if (access->pattern == LOOP_UNIFORM || index == LOOP_CONSECUTIVE ||
        index == (stores ? LOOP_COMPACT : LOOP_DESCENDING))
        return 1;
    double one_by_one = 2.5 * lanes;
    int stride = access->predicate ? 0 : abs(loop_small_stride(access));
    /* Each field takes a shuffle for each other, at half the rate of arithmetic. Alone, it also loads all the vectors.
     */
    if (stride && loop_fields_of(access).count)
        return (2 * stride) - 1;
    return stride && !stores ? fmin(stride * (1 + (stride / 2.0)), one_by_one) : one_by_one;
}

/* Of one step, with patterns marked for `wide`; infinite if it cannot run in those lanes. */
static double instr_cost(const loop_instr *instr, const loop *wide, int lanes) {
    switch (instr->kind) {
    case LOOP_MAP: return ir_ops[instr->op].cost;
    case LOOP_LOAD:
    case LOOP_STORE: return access_cost(instr, lanes);
    case LOOP_SCAN:
        if (instr->loop == wide && loop_is_recurrence(instr))
            return 2 * LANE_FOLD_COST;
        if (instr->loop == wide)
            return loop_can_regroup(instr) ? (double)LANE_FOLD_COST : INFINITY;
        return 2;
    case LOOP_SCRATCH:
    case LOOP_TRANSPOSE:
    case LOOP_BARRIER:
    case LOOP_SORT: return wide ? INFINITY : 1;
    case LOOP_FOR: return instr->inner && pattern_of(instr->inner->length) == LOOP_UNIFORM ? 1 : INFINITY;
    case LOOP_FOLD: return loop_step_cost(instr);
    case LOOP_KEPT:
    case LOOP_CHECK:
    case LOOP_BRANCH:
    case LOOP_SAVED:
    case LOOP_INDEX: return 1;
    case LOOP_CONST:
    case LOOP_SLOT:
    case LOOP_ADDRESS:
    case LOOP_PREFETCH:
    case LOOP_TASK:
    case LOOP_TOTAL: return 0;
    }
    return 0;
}

static double body_cost(const loop *loop, const struct loop *wide, int lanes) {
    double cost = 0;
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        cost += instr_cost(instr, wide, lanes);
        if (instr->inner)
            cost += fmax(trips(instr->inner), 1) * body_cost(instr->inner, wide, lanes);
    }
    return cost;
}

static double cost_in_lanes(loop *loop, int lanes) {
    schedule_patterns(loop, loop);
    double cost = (fmax(ceil(trips(loop) / lanes), 1) * body_cost(loop, loop, lanes)) +
                  schedule_merging_cost(loop, LANE_FOLD_COST);
    schedule_patterns(loop, NULL);
    return cost;
}

static void clear_lanes_inside(loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++) {
        if (loop->instrs.items[i]->inner) {
            loop->instrs.items[i]->inner->lanes = 0;
            clear_lanes_inside(loop->instrs.items[i]->inner);
        }
    }
}

/* Whether a loop inside, with the lanes that it has been given, folds whole vectors into neighbouring bins. */
static bool scatters_runs_inside(const loop *outer) {
    bool found = false;
    for (int i = 0; i < outer->instrs.count && !found; i++) {
        loop *inner = outer->instrs.items[i]->inner;
        if (!inner || !inner->lanes) {
            found = inner && scatters_runs_inside(inner);
            continue;
        }
        schedule_patterns(inner, inner);
        for (int at = 0; at < inner->instrs.count && trips(inner) >= (double)SHORTEST_RUN; at++)
            found |= inner->instrs.items[at]->accumulates && loop_is_run(inner->instrs.items[at]);
        schedule_patterns(inner, NULL);
    }
    return found;
}

/* Tags the best choice at or inside `loop`, and returns its cost. */
static double choose(loop *loop, const schedule_options *options) {
    double step_cost = 0;
    double tail_cost = 0;
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        step_cost += instr->inner ? choose(instr->inner, options) : instr_cost(instr, NULL, 1);
        tail_cost = instr->inner ? 0 : tail_cost + (instr->kind == LOOP_MAP ? ir_ops[instr->op].cost : 0);
    }
    /* Costly work after the passes of a row gets lanes either way: see row_tails.c. */
    if (!loop->length && loop->parent && loop_count(loop, LOOP_FOR) > 0)
        step_cost -= fmax(tail_cost - (double)SERIAL_TAIL, 0) * (1 - (1.0 / options->lanes));
    double serial = trips(loop) * step_cost;
    /* Further out, a scatter's lanes would take turns, and an idle lane's turn takes as long as any. */
    bool keeps_runs = options->preference == SCHEDULE_CHEAPEST && scatters_runs_inside(loop);
    double wide = loop->parent && !keeps_runs ? cost_in_lanes(loop, options->lanes) : INFINITY;
    if (isinf(wide) || !schedule_prefers(options->preference, loop, wide < serial))
        return serial;
    clear_lanes_inside(loop);
    loop->lanes = options->lanes;
    return wide;
}

double schedule_cost(loop_program *program, const schedule_options *options) {
    double cost = choose(program->body, options);
    clear_lanes_inside(program->body);
    return cost;
}

static bool stores_narrow_values(const loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++)
        if (loop->instrs.items[i]->kind == LOOP_STORE && dtype_bits(loop->instrs.items[i]->dtype) < 32)
            return true;
    return false;
}

static bool has_tuple(const loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++)
        if (loop->instrs.items[i]->combiner)
            return true;
    return false;
}

static bool folds_doubles(const loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (instr->inner ? folds_doubles(instr->inner) : instr->kind == LOOP_FOLD && instr->dtype == SERRATE_FLOAT64)
            return true;
    }
    return false;
}

static void choose_width(loop *loop, bool is_for_chunks) {
    double step_cost = body_cost(loop, loop, loop->lanes);
    bool is_leaf = loop_count(loop, LOOP_FOR) == 0;
    bool is_carried = loop_has_carries(loop);
    int64_t length = loop->length && !loop->first && loop->length->kind == LOOP_CONST ? loop->length->number : 0;
    /* Totals in float64 take twice the registers. */
    int most_vectors = folds_doubles(loop) ? MOST_VECTORS / 2 : MOST_VECTORS;
    loop->unroll = 1;
    if (length > 0 && length <= (int64_t)loop->lanes * (is_carried ? 1 : most_vectors) && !loop->is_chunked) {
        for (loop->lanes = 4; loop->lanes < length;)
            loop->lanes *= 2;
    } else if (has_tuple(loop)) {
        loop->unroll = is_carried || step_cost >= (double)LIGHT_TUPLE_BODY ? 1 : 2;
    } else if (!is_leaf) {
        loop->unroll = is_carried || loop_count(loop, LOOP_FOR) > MOST_UNROLLED_LOOPS ? 1 : UNROLL;
    } else if (step_cost < (double)LIGHT_BODY && !is_carried && !is_for_chunks) {
        int fold_count = loop_count(loop, LOOP_FOLD);
        loop->unroll = fold_count == 1 || fold_count == 2 || stores_narrow_values(loop) ? UNROLL : 1;
    } else if (!loop->length && !is_carried && step_cost < (double)HEAVY_BODY) {
        loop->unroll = 2;
    }
}

static void apply(loop *loop, bool is_for_chunks) {
    if (loop->lanes) {
        schedule_patterns(loop, loop);
        choose_width(loop, is_for_chunks);
        return;
    }
    for (int i = 0; i < loop->instrs.count; i++)
        if (loop->instrs.items[i]->inner)
            apply(loop->instrs.items[i]->inner, is_for_chunks);
}

loop_program *schedule_lanes(loop_program *program, const schedule_options *options) {
    choose(program->body, options);
    apply(program->body, program->form == FORM_CHUNKS);
    return program;
}
