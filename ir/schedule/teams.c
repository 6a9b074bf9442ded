/* The GPU schedule: which loops the threads of a team divide, and how many iterations each thread takes at once. */
#include "ir/schedule/rewrites.h"

#include "runtime/plan/device_stage.h"

#include <math.h>

enum {
    UNKNOWN_LENGTH = 128,
    ACCESS_COST = 4,
    /* Threads that read far apart fetch a 32-byte sector each. */
    SCATTERED_COST = 8 * ACCESS_COST,
    TEAM_STEP_COST = 16,
    /* Past this cost a step waits for arithmetic and not for memory, so more loads at once would only add code. */
    HEAVY_BODY = 100,
};

static bool is_access(const loop_instr *instr) {
    return instr->kind == LOOP_LOAD || instr->kind == LOOP_STORE;
}

static double trips(const loop *loop) {
    return loop->length->kind == LOOP_CONST ? fmax((double)loop->length->number, 1) : (double)UNKNOWN_LENGTH;
}

/* Of one step, with patterns marked for `divided`; infinite if a team cannot divide that. */
static double instr_cost(const loop_instr *instr, const loop *divided) {
    if (is_access(instr))
        return instr->operands[1]->pattern == LOOP_VARYING ? SCATTERED_COST : ACCESS_COST;
    if (instr->kind == LOOP_SCRATCH || instr->kind == LOOP_SORT)
        return divided ? INFINITY : 1;
    if (loop_is_carry(instr) && instr->loop == divided)
        return loop_can_regroup(instr) ? (double)TEAM_STEP_COST : INFINITY;
    if (instr->kind == LOOP_FOLD)
        return loop_step_cost(instr);
    return instr->kind == LOOP_MAP ? ir_ops[instr->op].cost : 1;
}

static double body_cost(const loop *loop, const struct loop *divided) {
    double cost = 0;
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        cost += instr->inner ? trips(instr->inner) * body_cost(instr->inner, divided) : instr_cost(instr, divided);
    }
    return cost;
}

static void clear_inside(loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++) {
        if (loop->instrs.items[i]->inner) {
            loop->instrs.items[i]->inner->thread_items = 0;
            clear_inside(loop->instrs.items[i]->inner);
        }
    }
}

/* Tags the best choice at or inside `loop`, and returns its cost. */
static double choose(loop *loop, schedule_preference preference) {
    double step_cost = 0;
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        step_cost += instr->inner ? choose(instr->inner, preference) : instr_cost(instr, NULL);
    }
    if (!loop->length)
        return step_cost;
    double serial = trips(loop) * step_cost;
    schedule_patterns(loop, loop);
    double divided =
        (ceil(trips(loop) / (double)DEVICE_WARP) * body_cost(loop, loop)) + schedule_merging_cost(loop, TEAM_STEP_COST);
    schedule_patterns(loop, NULL);
    if (isinf(divided) || !schedule_prefers(preference, loop, divided < serial))
        return serial;
    clear_inside(loop);
    loop->thread_items = 1;
    return divided;
}

/* How many more of the accesses in the loops inside `loop` are consecutive than are scattered. */
static int coalescing_balance(const loop *loop, bool counts_own) {
    int balance = 0;
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (instr->inner)
            balance += coalescing_balance(instr->inner, true);
        else if (counts_own && is_access(instr))
            balance +=
                (instr->operands[1]->pattern == LOOP_CONSECUTIVE) - (instr->operands[1]->pattern == LOOP_VARYING);
    }
    return balance;
}

/* As in a sum over the first dimension: neighbouring rows read neighbouring memory, so each is best left one thread. */
static bool rows_are_columns(loop *rows) {
    schedule_patterns(rows, rows);
    int balance = coalescing_balance(rows, false);
    schedule_patterns(rows, NULL);
    return balance > 0;
}

/* Whether `index` can be worked out before `loop` starts, which is when alignment is tested. */
static bool is_known_early(const loop_instr *index, const loop *loop) {
    if (index->loop != loop || index->kind == LOOP_INDEX)
        return true;
    bool is_known = index->kind == LOOP_MAP && !index->predicate;
    for (int i = 0; i < index->operand_count && is_known; i++)
        is_known = is_known_early(index->operands[i], loop);
    return is_known;
}

/* A loop with a fold takes none, or the order of its sum would depend on addresses. */
static bool can_take_vectors(const loop *loop) {
    int run_count = 0;
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (!loop_is_run(instr))
            continue;
        if (instr->predicate || instr->accumulates || !is_known_early(instr->operands[1], loop))
            return false;
        run_count++;
    }
    bool is_ragged = loop->length && loop->length->loop->parent;
    return run_count > 0 && !is_ragged && loop_count(loop, LOOP_FOLD) == 0;
}

static void choose_items(loop *loop) {
    if (loop->may_stop || loop_count(loop, LOOP_FOR) > 0 || loop_has_carries(loop))
        return;
    schedule_patterns(loop, loop);
    if (body_cost(loop, loop) > (double)HEAVY_BODY)
        return;
    loop->thread_items = SCHEDULE_THREAD_ITEMS;
    loop->takes_vectors = can_take_vectors(loop);
}

/* Numbers the arrays that the runtime supplies, and finds the loops in which a thread may have to stop. */
static void survey(loop_program *program, loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++) {
        loop_instr *instr = loop->instrs.items[i];
        if (instr->inner)
            survey(program, instr->inner);
        if (instr->kind == LOOP_SCRATCH)
            instr->number = program->scratch_count++;
        loop->may_stop |=
            instr->kind == LOOP_CHECK || instr->kind == LOOP_SCRATCH || (instr->inner && instr->inner->may_stop);
    }
    if (loop->thread_items) {
        program->has_teams = true;
        choose_items(loop);
    }
}

loop_program *schedule_threads(loop_program *program, const schedule_options *options) {
    (void)options;
    survey(program, program->body);
    if (program->rows)
        choose_items(program->rows);
    return program;
}

static bool needs_private_bins(const loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (instr->inner ? needs_private_bins(instr->inner) : instr->accumulates && !loop_is_atomic(instr))
            return true;
    }
    return false;
}

loop_program *schedule_teams(loop_program *program, const schedule_options *options) {
    /* The threads of a team would share theirs. */
    if (needs_private_bins(program->body))
        return NULL;
    if (options->preference != SCHEDULE_CHEAPEST || !program->rows || !rows_are_columns(program->rows))
        choose(program->body, options->preference);
    survey(program, program->body);
    return program->has_teams || program->form == FORM_CHUNKS ? program : NULL;
}
