/* The loop IR: one stage as structured, scalar SSA. Lowering leaves no vector width, threads or branches in it: what
 * must not happen carries a predicate. The rewrites of ir/schedule/ then tag its loops, and add or copy some. */
#ifndef SERRATE_IR_LOOPS_LOOPS_H
#define SERRATE_IR_LOOPS_LOOPS_H

#include "ir/graph/combiner.h"

typedef struct loop loop;
typedef struct loop_instr loop_instr;
typedef LIST(loop_instr *) loop_instr_list;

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
    LOOP_FOLD,     /* takes its operands into a total over its loop, by `op` or `combiner` */
    LOOP_TOTAL,    /* part `number` of the total of the fold, scan or count operand 0, after its loop */
    LOOP_SCAN,     /* the total so far, this iteration's included; see also loop_is_recurrence() */
    LOOP_KEPT,     /* how many earlier iterations of its loop passed the predicate */
    LOOP_SORT,     /* stage_sort() of three operands; in shared scratch, the step of it that a fourth gives */
    LOOP_CHECK,    /* operand 0, unless operand 1 fails check `number`; the rest are its details and then its place */

    /* Only rewrites make these. */
    LOOP_BRANCH, /* if the predicate holds, runs `inner` once in place of the rest of this step */
    LOOP_TASK,   /* the loop_task_value `number` */
    /* The address of the operand 2 bytes that chunk operand 0 saves in phase operand 1. The phases before that one save
     * `number` totals. */
    LOOP_SAVED,
    /* Transposes a square into scratch, with a side of `number`. The operands are the address, the first element and
     * the stride of where it goes, and then of where it is. */
    LOOP_TRANSPOSE,
    LOOP_BARRIER, /* waits for the team, which then sees what each of its threads has stored */
} loop_kind;

/* What a task on a CPU, or a team on a GPU, is told about its share of a launch. */
typedef enum loop_task_value {
    TASK_FIRST_ROW,
    TASK_ROW_COUNT,
    TASK_PHASE,
    TASK_CHUNK,
    TASK_CHUNK_COUNT,
    TASK_TEAM_SIZE,
    TASK_THREAD, /* its place in the team */
} loop_task_value;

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
    const ir_combiner *combiner; /* of a fold with a tuple state; `dtype` is that of the first part */
    bool merges;                 /* such a fold's operands are a state, and not an item */
    bool accumulates;            /* a store that folds operand 2 into what is there, by `op`, once for each lane */

    int id;
    loop *loop;       /* the one it is directly in */
    uint64_t order;   /* that of the last loop beside it that it needs */
    bool is_values;   /* the address of a buffer's values, not of its offsets */
    bool is_position; /* the sum of where a row starts and an index into it */

    /* Set by the schedule. */
    loop_pattern pattern;
    bool is_lane_local;   /* scratch that is only accessed at the counters of loops with lanes */
    bool is_register;     /* such scratch, where those loops are one step each; in a GPU's tiles, a thread's own */
    bool is_shared;       /* scratch that the chunks of a row fill together; in a GPU's tiles, the group's */
    bool is_row_position; /* in a flat pass over a block, the copy of its counter that restarts with each row */
    bool is_on_stack;     /* scratch of a small, constant size, which has no `number` */
    /* Unless NULL, the same fold, scan or count in a branch of this one's loop. The two carry one total. */
    const loop_instr *twin;
    /* Unless zero, its stage has a frame of its own, which has this slot at one less: see ir/plan/repeats.c. */
    int own_slot;
};

enum { LOOP_NOT_FUSED = -1 };

struct loop {
    int depth;
    loop *parent;
    loop_instr *length;      /* NULL for the program's body, its rows and a branch */
    loop_instr *first, *end; /* unless NULL, it covers only this part of its length */
    loop_instr *index;       /* NULL for the program's body and a branch */
    loop_instr_list instrs;
    int fused_id;             /* of the innermost of the fused loops that it runs as one; or LOOP_NOT_FUSED */
    bool has_adjoining_runs;  /* each run starts, in every buffer, where the run for the step before ended */
    bool adjoins_past_parent; /* the same, for the steps of its parent's parent */

    /* Set by the schedule. */
    int lanes;  /* iterations at once; zero for a serial loop */
    int unroll; /* while that many are left, it takes this many times `lanes` */
    /* The length of all the loops directly inside, if they are worth a second copy for when one vector holds it. */
    loop_instr *short_length;
    int short_lanes;
    loop_instr_list spread; /* in blocks: the values of the rows that its items need */
    int by_row_length;      /* there too, unless zero: from this mean length on, it takes the rows one by one */
    bool needs_positions;   /* there too: it has a scan, or a row position */
    bool is_one_step;       /* its lanes hold all its iterations */
    bool is_chunked;        /* it is a pass that the chunks of a huge row divide */
    bool has_pieces;        /* it goes through the pieces of a loop that was cut, which is inside it */
    bool is_brief;          /* it is over soon, whatever its length may seem to be */
    bool folds_in_order;    /* its folds take one item at a time, in their own dtypes */

    /* Set by the GPU schedule. */
    int thread_items;   /* unless zero, threads divide it, and each takes this many iterations at once */
    bool takes_vectors; /* those iterations are neighbours, wherever that makes every run of memory aligned */
    bool may_stop;      /* it has a check or scratch, at any depth */
};

/* A stage is compiled in several forms, and the data decides among them as it runs. */
typedef enum loop_form {
    FORM_PLAIN,  /* one thread takes whole rows; every stage has this form */
    FORM_BLOCKS, /* on a CPU, many short rows at once; it leaves the blocks that do not suit it to the plain form */
    FORM_TEAMS,  /* on a GPU, several threads share each row */
    FORM_CHUNKS, /* several tasks or teams share a huge row */
    FORM_COUNT,
} loop_form;

/* A loop of a lowered program, and how many of its iterations one tile has. */
typedef struct loop_tile_side {
    const loop *loop;
    int size;
} loop_tile_side;

typedef struct loop_program {
    loop_form form;
    loop *body; /* runs once for each task */
    loop *rows; /* over the task's rows; or NULL */
    int instr_count;
    bool accumulates;   /* its stores do */
    bool must_not_fail; /* it writes part of an argument directly, so it cannot ask for memory */
    int row_step;       /* unless zero, tasks had better take multiples of this many rows */
    arena *arena;
    arena_map known;

    /* In blocks. */
    const loop_instr *row_start; /* where each row's items start; NULL if they are all gathered */
    int longest_row;             /* a block with a longer one does not suit */

    /* In chunks: the launches that divide a row, and the totals that a chunk saves in them. */
    int phase_count, total_count;

    bool is_tiled;                   /* a task does one chunk of its rows' work: see ir/tile/ */
    bool tiles_span_rows;            /* the rows are a side of the tiles, and not batches */
    LIST(loop_tile_side) tile_sides; /* on a GPU, the loops that the launch divides among teams */

    /* With tiles or on a GPU, where each scratch has a `number` below this count. */
    int scratch_count;
    bool has_teams;
} loop_program;

loop_program *loop_create_program(arena *arena, loop_form form);

/* Adds a loop to `parent`, after all of a lower `order`. */
loop *loop_add_loop(loop_program *program, loop *parent, loop_instr *length, uint64_t order);

/* Adds `draft` to the outermost loop that has its operands, or finds it there. `draft->loop`, if set, is the
 * outermost that it may go to, and `draft->order` the earliest. */
loop_instr *loop_add(loop_program *program, const loop_instr *draft);

/* Adds `draft` to the end of `draft->loop`, even if that has the same already. */
loop_instr *loop_append(loop_program *program, const loop_instr *draft);

loop_instr *loop_const(loop_program *program, serrate_dtype dtype, element bits);
loop_instr *loop_cast(loop_program *program, loop_instr *value, serrate_dtype dtype);
loop_instr *loop_compare(loop_program *program, ir_op op, loop_instr *a, loop_instr *b);

loop_instr *loop_map(loop_program *program, ir_op op, serrate_dtype dtype, loop_instr **operands);

/* `results` may be `variables`. */
void loop_apply_formula(loop_program *program, const ir_formula *formula, loop_instr *const *variables,
                        loop_instr **results);

/* Index arithmetic, with identities and constants folded. */
loop_instr *loop_binary(loop_program *program, ir_op op, loop_instr *a, loop_instr *b);

/* Both predicates; either may be NULL. */
loop_instr *loop_both(loop_program *program, loop_instr *a, loop_instr *b);

/* Gives a predicate to each costly op whose value only some calls use. */
void loop_skip_unused(loop_program *program);

/* Puts every loop's instructions in an order in which they can run, by their `order`. */
void loop_sort(loop_program *program);

/* Fails with SERRATE_INTERNAL if an instruction reads one that has not run yet. */
void loop_verify(const loop_program *program);

static inline bool loop_is_branch(const loop *loop) {
    return loop->parent && !loop->index;
}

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

/* Where such an instruction reads the frame that its stage's code is given. */
static inline int64_t loop_frame_slot(const loop_instr *instr) {
    return instr->own_slot ? instr->own_slot - 1 : instr->number;
}

/* Whether it is a load or store that moves on by one element in each lane. */
static inline bool loop_is_run(const loop_instr *instr) {
    return (instr->kind == LOOP_LOAD || instr->kind == LOOP_STORE) && instr->operands[1]->pattern == LOOP_CONSECUTIVE;
}

/* Whether it is the store by which its loop fills all of a scratch of one dimension, in order. */
static inline bool loop_fills_scratch(const loop_instr *instr) {
    const loop_instr *scratch = instr->kind == LOOP_STORE ? instr->operands[0] : NULL;
    return scratch && scratch->kind == LOOP_SCRATCH && scratch->operand_count == 1 && !instr->loop->first &&
           scratch->operands[0] == instr->loop->length && instr->operands[1] == instr->loop->index;
}

static inline bool loop_is_unrank(const loop_instr *instr) {
    return instr->kind == LOOP_MAP && instr->op == IR_OP_UNRANK;
}

static inline bool loop_is_counter(const loop_instr *instr) {
    return instr->kind == LOOP_INDEX || instr->kind == LOOP_KEPT;
}

/* Whether its value at one step depends on the steps before. */
static inline bool loop_is_carry(const loop_instr *instr) {
    return instr->kind == LOOP_SCAN || instr->kind == LOOP_KEPT;
}

/* Of a fold, scan or count. */
static inline int loop_part_count(const loop_instr *instr) {
    return instr->combiner ? instr->combiner->part_count : 1;
}

static inline serrate_dtype loop_part_dtype(const loop_instr *instr, int part) {
    return instr->combiner ? instr->combiner->dtypes[part] : instr->dtype;
}

/* What one step of a fold costs, and one merge of two of its states. */
static inline int loop_merge_cost(const loop_instr *fold) {
    return fold->combiner ? fold->combiner->merge->cost : 1;
}

static inline int loop_step_cost(const loop_instr *fold) {
    return fold->combiner && !fold->merges ? fold->combiner->step->cost : loop_merge_cost(fold);
}

/* Whether it adds up the products of its two operands, with FMA if the target has that. Only tiles do. */
static inline bool loop_adds_products(const loop_instr *instr) {
    return instr->kind == LOOP_FOLD && !instr->combiner && instr->operand_count == 2;
}

static inline bool loop_has_carries(const loop *loop) {
    return loop_count(loop, LOOP_SCAN) + loop_count(loop, LOOP_KEPT) > 0;
}

/* Whether it is a scan whose total is multiplied by operand 1 before each item. It starts from operand 2, if any. */
static inline bool loop_is_recurrence(const loop_instr *instr) {
    return instr->kind == LOOP_SCAN && instr->operand_count > 1;
}

/* Regrouping the items of a product of floats could turn a zero into NaN. */
static inline bool loop_can_regroup(const loop_instr *carry) {
    return carry->operand_count <= 1 && (carry->op != IR_OP_MUL || !dtype_is_float(carry->dtype));
}

/* Whether threads may accumulate into the same place in any order, and get the same bits. */
static inline bool loop_is_atomic(const loop_instr *store) {
    return store->dtype == SERRATE_INT64 && store->op != IR_OP_MUL;
}

/* The dtype in which the parts of a long fold or scan are combined. */
static inline serrate_dtype loop_long_total_dtype(const loop_instr *instr) {
    return instr->op == IR_OP_ADD && dtype_is_float(instr->dtype) ? SERRATE_FLOAT64 : instr->dtype;
}

/* Whether `instr` is the position, in some buffer, of the item that its own loop has come to. */
static inline bool loop_is_item_position(const loop_instr *instr) {
    return instr->is_position && loop_is_counter(instr->operands[1]) && instr->operands[1]->loop == instr->loop;
}

/* How many rows a GPU's team takes at once. */
static inline int loop_rows_of_team(const loop_program *program) {
    return program->tiles_span_rows ? program->tile_sides.items[0].size : 1;
}

void loop_print(const loop_program *program, text *out);

#endif
