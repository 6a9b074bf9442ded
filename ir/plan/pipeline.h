/* From a traced graph to loop programs and the plan that launches them. Everything runs under arena_try(). */
#ifndef SERRATE_IR_PLAN_PIPELINE_H
#define SERRATE_IR_PLAN_PIPELINE_H

#include "ir/fuse/fusion.h"
#include "ir/schedule/schedule.h"
#include "ir/support/stopwatch.h"
#include "runtime/plan/plan.h"

typedef struct ir_stage {
    loop_program *forms[FORM_COUNT]; /* NULL for those that it does not have */

    /* Stages that are alike share the code of the first. */
    const struct ir_stage *original; /* NULL unless it repeats an earlier one */
    LIST(int) repeats;               /* the numbers of the later ones that repeat it */
    LIST(int32_t) slots;             /* what the frame of that code holds, among the slots of the call's */
} ir_stage;

static inline bool ir_shares_code(const ir_stage *stage) {
    return stage->original || stage->repeats.count > 0;
}

typedef struct ir_program {
    ir_graph *graph;
    schedule_options schedule;
    bool sorts_only_in_stages;       /* the runtime has no sort_rows() */
    bool may_specialize;             /* whether inner widths may be compiled in */
    uint64_t varied_widths;          /* but for these; see `fusion` */
    stopwatch *watch;                /* unless NULL, the compile is timed, and so no cache is used */
    text *lowered_log, *rewrite_log; /* unless NULL, where the loop IR is printed before scheduling, and during it */

    /* What ir_compile() leaves, in the graph's arena. */
    fusion *fusion;
    bool is_specialized;
    int stage_count;
    ir_stage *stages;
} ir_program;

void ir_compile(ir_program *program);

/* The plan, wholly in `lasting`, so that it outlives the graph. Its stages have no functions yet. */
plan *ir_build_plan(const ir_program *program, arena *lasting);

void ir_print_loops(const ir_program *program, text *out);
void ir_print_plan(const plan *plan, text *out);

/* --- For ir_compile() --- */

void ir_find_repeats(ir_program *program);
void ir_print_forms(const ir_stage *stage, text *out);

/* --- For ir_build_plan() --- */

/* Sets how `described` is cut into tasks. `slot_of` gives the slot that holds a length which is on the host. */
void ir_estimate_stage(fusion *fusion, const fuse_stage *stage, arena *lasting, plan_stage *described,
                       int (*slot_of)(void *context, ir_node *length), void *context);

/* Whether `length` is that of the guide's row, at each of the stage's rows. */
bool ir_is_length_of_guide(fusion *fusion, const fuse_stage *stage, const fuse_use *length);

/* The place of a fused loop among the stage's plan_loops; PLAN_NONE for the rows and the loops around them. */
int ir_plan_loop_number(const fuse_stage *stage, int fused_id);

const device_stage *ir_describe_device_stage(fusion *fusion, const fuse_stage *fused, const ir_stage *lowered,
                                             arena *lasting);

/* Whether the last stage may write this output straight into its argument. */
bool ir_can_write_in_place(fusion *fusion, int write);

#endif
