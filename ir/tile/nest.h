/* What the loops and values of a lowered product are for. */
#ifndef SERRATE_IR_TILE_NEST_H
#define SERRATE_IR_TILE_NEST_H

#include "ir/loops/loops.h"

enum { NEST_MAX_DEPTH = 32 };

/* Loops by depth, as bits. */
typedef uint32_t loop_set;

/* A sum of products over one loop, or over several that are nested. */
typedef struct nest_sum {
    const loop_instr *total;
    const loop_instr *left, *right; /* the factors: one for each row, and one for each column */
    int first_depth, last_depth;
} nest_sum;

typedef struct tile_nest {
    loop_program *program;
    loop *loops[NEST_MAX_DEPTH];             /* by depth: each has only the next inside it */
    int depth;                               /* of the innermost */
    int store_depth;                         /* of the innermost loop over the result */
    loop_set *needs;                         /* by id: the loops whose counters a value depends on */
    const loop_instr *folds[NEST_MAX_DEPTH]; /* by depth: the only fold of each loop inside that one */

    nest_sum sum;
    loop *rows, *columns; /* the two loops over the result that a tile spans */
} tile_nest;

/* Returns false unless the program is one chain of loops, with nothing in it but formulas, folds and stores. */
bool nest_read(loop_program *program, tile_nest *nest);

/* Sets `sum`, `rows` and `columns`, if the nest is a product and an epilogue. */
bool nest_find_product(tile_nest *nest);

static inline loop_set nest_bit(const loop *loop) {
    return (loop_set)1 << loop->depth;
}

/* Accepts NULL. */
static inline loop_set nest_needs(const tile_nest *nest, const loop_instr *value) {
    return value ? nest->needs[value->id] : 0;
}

/* What the lengths of the loops from `first_depth` to `last_depth` depend on. */
loop_set nest_length_needs(const tile_nest *nest, int first_depth, int last_depth);

/* How many of the loads that `value` needs would have to gather, if `along` had the lanes. */
int nest_gather_count(const tile_nest *nest, const loop_instr *value, loop *along);

/* Whether `value` is simply loaded, from the next element at each step of `along`. */
bool nest_is_run(const tile_nest *nest, const loop_instr *value, loop *along);

#endif
