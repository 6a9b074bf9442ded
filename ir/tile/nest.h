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
    const loop_instr *folds[NEST_MAX_DEPTH]; /* by depth: the last fold of each loop inside that one */

    const loop_instr *store; /* the last */

    nest_sum sum;
    loop *rows, *columns; /* the two loops that a tile spans */
    loop *widths;         /* of attention: the loop over the elements of a value */
} tile_nest;

/* Returns false unless the program is one chain of loops, with nothing in it but formulas, folds and stores. */
bool nest_read(loop_program *program, tile_nest *nest);

/* Sets `sum`, `rows` and `columns`, if the nest is a product and an epilogue. */
bool nest_find_product(tile_nest *nest);

/* The same, if the nest folds the rows of a product. */
bool nest_find_folded_product(tile_nest *nest);

/* Sets `widths` too, if that fold is attention's. Its rows are the keys, and its columns the queries. */
bool nest_find_attention(tile_nest *nest);

static inline loop_set nest_bit(const loop *loop) {
    return (loop_set)1 << loop->depth;
}

/* Whether the loop over the result at `depth` is one that tiles do not span. */
static inline bool nest_is_batch(const tile_nest *nest, int depth) {
    const loop *loop = nest->loops[depth];
    return loop != nest->rows && loop != nest->columns && loop != nest->widths;
}

/* Accepts NULL. */
static inline loop_set nest_needs(const tile_nest *nest, const loop_instr *value) {
    return value ? nest->needs[value->id] : 0;
}

/* What the lengths of the loops from `first_depth` to `last_depth` depend on. */
loop_set nest_length_needs(const tile_nest *nest, int first_depth, int last_depth);

/* The depth of the last loop over batches that the right factor changes with. Those inside only give it more rows. */
int nest_last_batch_of_right(const tile_nest *nest);

/* Whether `index` goes up by one at each step of `along`. */
bool nest_counts_up(const loop_instr *index, loop *along);

/* How many of the loads that `value` needs would have to gather, if `along` had the lanes. */
int nest_gather_count(const tile_nest *nest, const loop_instr *value, loop *along);

#endif
