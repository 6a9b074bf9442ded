/* The loop IR: one stage as structured, scalar SSA. It has no vector width and no threads in it; a schedule only tags
 * its loops. There is no `if`: what must not happen carries a predicate. */
#ifndef SERRATE_IR_LOOPS_LOOPS_H
#define SERRATE_IR_LOOPS_LOOPS_H

#include "ir/graph/graph.h"

typedef struct loop loop;
typedef struct loop_instr loop_instr;

typedef enum loop_kind {
    LOOP_CONST,    /* `number` */
    LOOP_SLOT,     /* the int64 or float64 in frame slot `number` */
    LOOP_ADDRESS,  /* the address in frame slot `number` */
    LOOP_SCRATCH,  /* the address of scratch `number`, with room for the product of the operands */
    LOOP_FOR,      /* runs `inner` */
    LOOP_INDEX,    /* the counter of its loop */
    LOOP_MAP,      /* `op` on the operands; its predicate is the same for a whole call */
    LOOP_LOAD,     /* operand 0 [operand 1]; zero where the predicate fails */
    LOOP_PREFETCH, /* a hint that what lies `number` bytes past operand 0 [operand 1] will be read, if it exists */
    LOOP_STORE,    /* operand 0 [operand 1] = operand 2; unless zero, what lies `number` bytes on will be written too */
    LOOP_FOLD,     /* takes operand 0 into a total over its loop, by `op` */
    LOOP_TOTAL,    /* the total of the fold operand 0, after its loop */
    LOOP_SCAN,     /* the total so far, this iteration's included; first multiplied by operand 1, if there is one */
    LOOP_KEPT,     /* how many earlier iterations of its loop passed the predicate */
    LOOP_SORT,     /* stage_sort() of the three operands */
    LOOP_CHECK,    /* operand 0, unless operand 1 fails check `number`; the rest are its details and then its place */
} loop_kind;

/* How a value varies over the lanes of the loop around it that has them. */
typedef enum loop_pattern {
    LOOP_UNIFORM,
    LOOP_CONSECUTIVE, /* one more in each lane */
    LOOP_DESCENDING,  /* one less */
    LOOP_COMPACT,     /* one more after each lane that passed the loop's mask */
    LOOP_VARYING,
} loop_pattern;

struct loop_instr {
    loop_kind kind;
    serrate_dtype dtype; /* of an address, that of its elements */
    ir_op op;
    int64_t number;
    int operand_count, detail_count;
    loop_instr **operands;
    loop_instr *predicate; /* NULL if it always holds */
    loop *inner;

    int id;
    loop *loop;       /* the one it is directly in */
    uint64_t order;   /* that of the last loop beside it that it needs */
    bool is_values;   /* the address of a buffer's values, not of its offsets */
    bool is_position; /* the sum of where a row starts and an index into it */

    /* Set by the schedule. */
    loop_pattern pattern;
    bool is_lane_local; /* scratch that is only accessed at the counters of loops with lanes */
    bool feeds_carry;   /* a scan or count of a chunked pass, or something that one needs */
    bool is_shared;     /* scratch that the chunks of a row fill together */
};

enum { LOOP_NO_PASS = -1 };

struct loop {
    int depth;
    loop *parent;
    loop_instr *length; /* NULL for the program's body and its rows */
    loop_instr *index;
    LIST(loop_instr *) instrs;
    int fused_id;            /* of the innermost of the fused loops that it runs as one */
    bool has_adjoining_runs; /* each run starts, in every buffer, where the run for the step before ended */

    /* Set by the schedule. */
    int lanes;  /* iterations at once; zero for a serial loop */
    int unroll; /* while that many are left, it takes this many times `lanes` */
    /* The length of all the loops directly inside, if they are worth a second copy for when one vector holds it. */
    loop_instr *short_length;
    int short_lanes;
    LIST(loop_instr *) spread; /* in a program over blocks: the values of the rows that its items need */
    int by_row_length;         /* there too, unless zero: from this mean length on, it takes the rows one by one */
    int pass;                  /* its number, if the chunks of a row divide it */
    bool carries;  /* it has scans or counts, so the pass before it is a rehearsal that finds each chunk's totals */
    int last_pass; /* the last such number at or inside it */

    /* Set by the GPU schedule. */
    int thread_items;   /* unless zero, threads divide it, and each takes this many iterations at once */
    bool takes_vectors; /* those iterations are neighbours, wherever that makes every run of memory aligned */
    bool may_stop;      /* it has a check or scratch, at any depth */
};

typedef struct loop_program {
    loop *body; /* runs once for each task */
    loop *rows; /* over the task's rows; or NULL */
    int instr_count, pass_count;
    bool is_chunked;
    /* Set by the GPU schedule, which gives each scratch and each total of a pass a `number` below these counts. */
    bool has_teams;
    int scratch_count, total_count;
    /* The same program scheduled for blocks of short rows; it leaves the blocks that do not suit it to this one. */
    struct loop_program *blocks;
    const loop_instr *row_start; /* of a program over blocks: where each row's items start; else NULL */
    int most_items;              /* and how many a row may have */
    arena *arena;
    arena_map known;
} loop_program;

loop_program *loop_create_program(arena *arena);

/* Adds a loop to `parent`, after all of a lower `order`. */
loop *loop_add_loop(loop_program *program, loop *parent, loop_instr *length, uint64_t order);

/* Adds `draft` to the outermost loop that has its operands, or finds it there. `draft->loop`, if set, is the
 * outermost that it may go to, and `draft->order` the earliest. */
loop_instr *loop_add(loop_program *program, const loop_instr *draft);

loop_instr *loop_const(loop_program *program, serrate_dtype dtype, element bits);
loop_instr *loop_cast(loop_program *program, loop_instr *value, serrate_dtype dtype);

/* Index arithmetic, with identities and constants folded. */
loop_instr *loop_binary(loop_program *program, ir_op op, loop_instr *a, loop_instr *b);

/* Both predicates; either may be NULL. */
loop_instr *loop_both(loop_program *program, loop_instr *a, loop_instr *b);

/* Gives a predicate to each costly op whose value only some calls use. */
void loop_skip_unused(loop_program *program);

/* Puts every loop's instructions in an order in which they can run, and verifies it. */
void loop_finish(loop_program *program);

static inline bool loop_is_within(const loop *inner, const loop *outer) {
    while (inner && inner->depth > outer->depth)
        inner = inner->parent;
    return inner == outer;
}

/* How many instructions of this kind are directly in `loop`. */
int loop_count(const loop *loop, loop_kind kind);

/* Such instructions are all in the program's body. */
static inline bool loop_reads_frame(const loop_instr *instr) {
    return instr->kind == LOOP_SLOT || instr->kind == LOOP_ADDRESS;
}

/* Whether it is a load or store that moves on by one element in each lane. */
static inline bool loop_is_run(const loop_instr *instr) {
    return (instr->kind == LOOP_LOAD || instr->kind == LOOP_STORE) && instr->operands[1]->pattern == LOOP_CONSECUTIVE;
}

/* Whether a rehearsal of the pass that it is in needs it. */
bool loop_is_rehearsed(const loop_instr *instr);

static inline bool loop_is_counter(const loop_instr *instr) {
    return instr->kind == LOOP_INDEX || instr->kind == LOOP_KEPT;
}

/* Whether its value at one step depends on the steps before. */
static inline bool loop_is_carry(const loop_instr *instr) {
    return instr->kind == LOOP_SCAN || instr->kind == LOOP_KEPT;
}

/* Regrouping the items of a product of floats could turn a zero into NaN. */
static inline bool loop_can_regroup(const loop_instr *carry) {
    return carry->operand_count <= 1 && (carry->op != IR_OP_MUL || !dtype_is_float(carry->dtype));
}

/* The dtype in which the parts of a long fold or scan are combined. */
static inline serrate_dtype loop_long_total_dtype(const loop_instr *instr) {
    return instr->op == IR_OP_ADD && dtype_is_float(instr->dtype) ? SERRATE_FLOAT64 : instr->dtype;
}

/* Whether `instr` is the position, in some buffer, of the item that its own loop has come to. */
static inline bool loop_is_item_position(const loop_instr *instr) {
    return instr->is_position && loop_is_counter(instr->operands[1]) && instr->operands[1]->loop == instr->loop;
}

void loop_print(const loop_program *program, text *out);

#endif
