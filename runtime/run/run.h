/* Running a plan. */
#ifndef SERRATE_RUNTIME_RUN_RUN_H
#define SERRATE_RUNTIME_RUN_RUN_H

#include "runtime/core/seed.h"
#include "runtime/plan/plan.h"

typedef enum plan_extent {
    PLAN_IN_FULL,
    PLAN_PRECONDITIONS_ONLY, /* there are no results */
    PLAN_SHAPES_ONLY, /* it runs only stages that shapes depend on, writes no argument, and gives tensor_outline()s */
} plan_extent;

/* The guards that a run has asked about, up to and including one that failed. */
typedef struct plan_guards {
    int count;
    uint64_t digest; /* a hash of the values that they found */
} plan_guards;

typedef struct plan_call {
    const serrate_value *arguments; /* tensors and numbers, of the types that the plan was made for */
    plan_extent extent;
    /* NULL; or for each result NULL or a tensor apart from all others, whose dtype and shape it must have. If the
     * layout suits, the result is that tensor. */
    serrate_tensor *const *outputs;
    device *device;      /* what tensor_find_device() gives for the arguments and outputs */
    plan_guards *guards; /* unless NULL, each guard is added to it */
    seed_source seed;
    struct deferred_code *deferred; /* NULL if the plan has all its code */
} plan_call;

/* What PLAN_COMPUTE gives. */
int64_t plan_compute(plan_operator operator, int64_t a, int64_t b, int64_t c);

/* A run keeps this many int64s, on the stack unless there are more than PLAN_STACK_WORDS. */
static inline size_t plan_word_count(const plan *plan) {
    return (size_t)plan->slot_count + (size_t)plan->buffer_count + (size_t)plan->partition_count;
}

enum { PLAN_STACK_WORDS = 256 };

/* If a guard fails, `*fits` is false, the status is SERRATE_OK and nothing has happened. */
serrate_status plan_run(const plan *plan, const plan_call *call, serrate_tensor **results, bool *fits,
                        serrate_error *err);

#endif
