/* Rewriting the loop IR. A rewrite goes through a program in order, and builds a new one.
 *
 * For each instruction it either calls loop_copy(), or adds something else in its place. loop_add(), loop_const() and
 * loop_binary() work on the new program as usual: they put a value in the outermost loop that has its operands, ahead
 * of the loop that is open there. The source is left as it was, so any part of it can be copied any number of times. */
#ifndef SERRATE_IR_LOOPS_REWRITE_H
#define SERRATE_IR_LOOPS_REWRITE_H

#include "ir/loops/loops.h"

typedef struct loop_rewriter loop_rewriter;

/* Adds what is to stand for `instr`, which is the source's. */
typedef void loop_rule(loop_rewriter *rewriter, const loop_instr *instr);

struct loop_rewriter {
    const loop_program *source;
    loop_program *program;
    loop *open;          /* the loop of `program` that is being filled */
    loop_instr **values; /* by id in the source: what stands for it now */
    loop_rule *rule;
    void *context;
};

/* Applies `rule` to the instructions of the source's body. With loop_copy() as the rule, this is a clone. */
loop_program *loop_rewrite(const loop_program *source, loop_rule *rule, void *context);

/* Adds `instr` to the open loop, on what stands for its operands. To the instructions inside a loop, it applies the
 * rule. */
void loop_copy(loop_rewriter *rewriter, const loop_instr *instr);

/* Applies the rule to each instruction of the source's loop but its counter. */
void loop_rewrite_body(loop_rewriter *rewriter, const loop *source);

/* What stands for a value of the source. Accepts NULL. */
static inline loop_instr *loop_rewritten(const loop_rewriter *rewriter, const loop_instr *value) {
    return value ? rewriter->values[value->id] : NULL;
}

/* Has the instructions that are copied from now on read `replacement` in place of the source's `value`. */
static inline void loop_replace(loop_rewriter *rewriter, const loop_instr *value, loop_instr *replacement) {
    rewriter->values[value->id] = replacement;
}

/* Adds `draft`, whose operands are the new program's, to the open loop. */
loop_instr *loop_put(loop_rewriter *rewriter, loop_instr draft);

/* These open an empty loop inside the open one. That which is like `source` has its length and tags, and its counter
 * stands for the source's. */
loop *loop_open(loop_rewriter *rewriter, loop_instr *length);
loop *loop_open_like(loop_rewriter *rewriter, const loop *source);
void loop_close(loop_rewriter *rewriter);

/* What is added between these two runs if `condition` holds, in place of the rest of the open loop's step. */
void loop_open_branch(loop_rewriter *rewriter);
void loop_close_branch(loop_rewriter *rewriter, loop_instr *condition);

static inline loop_instr *loop_integer(const loop_rewriter *rewriter, int64_t value) {
    return loop_const(rewriter->program, SERRATE_INT64, value);
}

#endif
