/* The rewrites that schedule.c lists, and what they share. */
#ifndef SERRATE_IR_SCHEDULE_REWRITES_H
#define SERRATE_IR_SCHEDULE_REWRITES_H

#include "ir/loops/rewrite.h"
#include "ir/schedule/schedule.h"

/* Returns a new program, or `program` itself with more tags; or NULL if the program's form does not suit the stage. */
typedef loop_program *schedule_rewrite(loop_program *program, const schedule_options *options);

/* --- For CPUs --- */

/* Adds prefetches for streams, and for look-ups of whole rows. Only those that end up in lanes are emitted. */
schedule_rewrite schedule_prefetches;

/* Writes out the loops of a few steps, if the loops around them then make better use of lanes. */
schedule_rewrite schedule_narrow_loops;

/* Has loads that go down the rows, beside others that go along them, read tiles that were transposed into scratch. */
schedule_rewrite schedule_transposes;

/* Gives lanes to at most one loop on each path, and sets every instruction's pattern. */
schedule_rewrite schedule_lanes;

/* Tags the loops whose passes one vector may hold, and the scratch that could then be a register. */
schedule_rewrite schedule_find_short_rows;

/* Does the costly work that follows the passes of serial rows in lanes, for a strip of rows at a time. */
schedule_rewrite schedule_row_tails;

/* Packs the items of a strip of short rows end to end, for the costly work of one pass. */
schedule_rewrite schedule_pack_rows;

/* Gives each loop that may be short a branch for when one vector does, in which every pass is a single step. */
schedule_rewrite schedule_copy_short_rows;

/* Ends the step of a serial loop as soon as its mask is known to drop the row. */
schedule_rewrite schedule_skip_rows;

/* Puts short rows in lanes, and runs each pass over all the items of a block of them. */
schedule_rewrite schedule_blocks;

/* --- For GPUs --- */

/* A thread for each row, or for a few if they have no loops. */
schedule_rewrite schedule_threads;

/* A team for each row, which divides at most one loop on each path. */
schedule_rewrite schedule_teams;

/* --- For both --- */

/* Tags the passes that the chunks of a huge row will divide. */
schedule_rewrite schedule_find_chunks;

/* Turns each of those into phases, in which a chunk runs its part and saves its totals for the later ones. */
schedule_rewrite schedule_split_chunks;

/* --- What they share --- */

/* Whether to divide a loop that can be divided, given whether that looks cheaper. */
static inline bool schedule_prefers(schedule_preference preference, const loop *loop, bool is_cheaper) {
    bool divides[] = {[SCHEDULE_CHEAPEST] = is_cheaper,
                      [SCHEDULE_SERIAL] = false,
                      [SCHEDULE_OUTERMOST] = true,
                      [SCHEDULE_INNERMOST] = loop_count(loop, LOOP_FOR) == 0};
    return divides[preference];
}

/* What it costs to bring the lanes or threads of `loop` together after it, if that is `plain_cost` for a monoid. */
static inline double schedule_merging_cost(const loop *loop, double plain_cost) {
    double cost = 0;
    for (int i = 0; i < loop->instrs.count; i++)
        if (loop->instrs.items[i]->kind == LOOP_FOLD)
            cost += plain_cost * (1 + loop_merge_cost(loop->instrs.items[i])) / 2;
    return cost;
}

/* The estimate for the best choice of lanes, in a program that has none yet. */
double schedule_cost(loop_program *program, const schedule_options *options);

/* Whether a loop is safe to run as one masked step, even with no lane active. */
bool schedule_can_be_one_step(const loop *loop);

/* The bools of a row by which schedule_skip_rows() would save it some pass. */
loop_instr_list schedule_skipping_masks(const loop_program *program, const loop *rows);

/* Sets the patterns within `loop` for the lanes of `wide`, or makes them uniform if that is NULL. */
void schedule_patterns(loop *loop, const struct loop *wide);

/* Sets the patterns within every loop that has lanes, at or inside `loop`. */
void schedule_renew_patterns(loop *loop);

/* Marks, by id, what the scans and counts of a chunked pass need. Returns false if one needs another, or scratch of the
 * pass's own. */
bool schedule_mark_rehearsal(const loop *pass, bool *is_needed);

/* --- Recurrences in chunks --- */

enum { RECURRENCE_PARTS = 2 };

/* Adds to the open loop, in place of the source's `scan`, the scans whose totals a chunk has to save. */
void schedule_rehearse_recurrence(loop_rewriter *rewriter, const loop_instr *scan, loop_instr *parts[RECURRENCE_PARTS]);

/* In a loop over chunks, which saved `parts`: the scan whose total is the value that the next chunk starts from. */
loop_instr *schedule_merge_recurrence(loop_rewriter *rewriter, loop_instr *const parts[RECURRENCE_PARTS]);

/* Whether chunks may divide the row, given that scan's float total over all of them. */
loop_instr *schedule_can_split_recurrence(loop_rewriter *rewriter, loop_instr *total);

/* A copy of the source's `scan` that goes on from `start`. */
loop_instr *schedule_resume_recurrence(loop_rewriter *rewriter, const loop_instr *scan, loop_instr *start);

#endif
