/* Building a tiled program: index arithmetic, loops, scratch and the source's formulas. */
#ifndef SERRATE_IR_TILE_BUILDER_H
#define SERRATE_IR_TILE_BUILDER_H

#include "ir/loops/rewrite.h"
#include "ir/schedule/schedule.h"
#include "ir/tile/nest.h"

/* The indices from `first` up to `end`. */
typedef struct tile_range {
    loop_instr *first, *end;
} tile_range;

/* A value of the source over a block of two of its loops. Of a factor, the steps are those of the sum. */
typedef struct tile_block {
    const loop_instr *value;
    loop *step_loop, *line_loop;
    tile_range steps, lines;
} tile_block;

typedef struct tiler {
    loop_rewriter *rewriter;
    const tile_nest *nest;
    const schedule_options *options;
    serrate_dtype dtype; /* of the sums */
    int lanes;           /* of those in one vector */
    int panel_width;     /* the columns of a whole tile */

    /* By id in the source. */
    loop_instr **bound; /* what stands for a counter, a total, or a value that is in scratch */
    int *versions;      /* that for which the rewriter has its value */
    int version;        /* it goes up with each binding */

    tile_range share; /* on a CPU, the task's part of the work inside the open loop, in fixed point */
} tiler;

/* The program that `build` makes in place of the nest. */
loop_program *tile_build(const tile_nest *nest, const schedule_options *options, void (*build)(tiler *));

/* --- Arithmetic, which goes to the outermost loop that it can --- */

static inline loop_instr *tile_int(tiler *t, int64_t value) {
    return loop_const(t->rewriter->program, SERRATE_INT64, value);
}

static inline loop_instr *tile_bool(tiler *t, bool value) {
    return loop_const(t->rewriter->program, SERRATE_BOOL, value);
}

#define TILE_OPERATION(name, op) \
    static inline loop_instr *name(tiler *t, loop_instr *a, loop_instr *b) { \
        return loop_binary(t->rewriter->program, op, a, b); \
    }
TILE_OPERATION(tile_add, IR_OP_ADD)
TILE_OPERATION(tile_sub, IR_OP_SUB)
TILE_OPERATION(tile_mul, IR_OP_MUL)
TILE_OPERATION(tile_div, IR_OP_DIV)
TILE_OPERATION(tile_min, IR_OP_MIN)
TILE_OPERATION(tile_max, IR_OP_MAX)
#undef TILE_OPERATION

static inline loop_instr *tile_times(tiler *t, loop_instr *a, int64_t factor) {
    return tile_mul(t, a, tile_int(t, factor));
}

loop_instr *tile_count(tiler *t, tile_range range);

static inline tile_range tile_up_to(tiler *t, loop_instr *count) {
    return (tile_range){tile_int(t, 0), count};
}

static inline bool tile_is(const loop_instr *instr, element bits) {
    return instr->kind == LOOP_CONST && instr->number == bits;
}

/* `count`, rounded up to whole units. */
loop_instr *tile_round_up(tiler *t, loop_instr *count, int unit);

loop_instr *tile_task_value(tiler *t, loop_task_value which);

loop_instr *tile_real(tiler *t, double value);

/* Any op but a cast. Unused operands are NULL. */
loop_instr *tile_map(tiler *t, ir_op op, loop_instr *a, loop_instr *b, loop_instr *c);

/* How many pieces of `size` it takes to hold `count`. */
loop_instr *tile_pieces(tiler *t, loop_instr *count, loop_instr *size);

/* Piece `number` of `whole`. */
tile_range tile_piece(tiler *t, tile_range whole, loop_instr *number, loop_instr *size);

/* `index`, but no more than the last within `range`. It counts from the first. */
loop_instr *tile_clamp(tiler *t, loop_instr *index, tile_range range);

/* --- Loops. Each returns its counter, and is ended by tile_close() --- */

loop_instr *tile_open(tiler *t, tile_range range);

/* For a loop that is over soon, whatever the sizes. */
loop_instr *tile_open_brief(tiler *t, loop_instr *count);
loop_instr *tile_open_lanes(tiler *t, tile_range range, int lanes);

/* One masked step, over `count` lanes or fewer. */
loop_instr *tile_open_vector(tiler *t, loop_instr *count);

/* Over the pieces of `whole`. */
tile_range tile_open_pieces(tiler *t, tile_range whole, loop_instr *size);

/* It runs once if `condition` holds. */
void tile_open_if(tiler *t, loop_instr *condition);

/* Closes the open loop; or all those inside `outer`. */
void tile_close(tiler *t);
void tile_close_to(tiler *t, const loop *outer);

/* --- Scratch. Vectors are read and written whole there, even in a masked step --- */

/* An array in scratch. Element `start + (row * stride) + column` is at that row and column. */
typedef struct tile_array {
    loop_instr *address, *start, *stride;
} tile_array;

tile_array tile_scratch(tiler *t, serrate_dtype dtype, loop_instr *row_count, loop_instr *stride);

/* The same memory, from that row and column on. Either may be NULL, for zero, here and below. */
tile_array tile_from(tiler *t, tile_array array, loop_instr *row, loop_instr *column);

loop_instr *tile_load(tiler *t, tile_array array, loop_instr *row, loop_instr *column);
void tile_store(tiler *t, tile_array array, loop_instr *row, loop_instr *column, loop_instr *value);

/* A fold over the open loop. With a `factor`, which may be NULL, it adds up products. */
loop_instr *tile_fold(tiler *t, ir_op op, loop_instr *item, loop_instr *factor);
loop_instr *tile_total(tiler *t, loop_instr *fold, int part);

/* --- The source's formulas --- */

void tile_bind(tiler *t, const loop_instr *source, loop_instr *value);

/* `source` at the present bindings. Accepts NULL. */
loop_instr *tile_value(tiler *t, const loop_instr *source);

/* The block's value at a line and a step, which count from its first. */
loop_instr *tile_block_at(tiler *t, const tile_block *block, loop_instr *line, loop_instr *step);

/* Whether it is better read with the lanes along its steps than along its lines. */
bool tile_runs_along_steps(const tiler *t, const tile_block *block);

/* The indices of one of the source's loops. */
tile_range tile_range_of(tiler *t, const loop *source);

/* The source's stores, at the present bindings. */
void tile_put_stores(tiler *t);

#endif
