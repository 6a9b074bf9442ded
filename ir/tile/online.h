/* The online softmax of attention, as the tiles of every target compute it. */
#ifndef SERRATE_IR_TILE_ONLINE_H
#define SERRATE_IR_TILE_ONLINE_H

#include "ir/graph/contraction.h"
#include "ir/tile/builder.h"

/* The two parts of an item of the nest's fold. */
static inline const loop_instr *online_score(const tile_nest *nest) {
    return nest->folds[nest->rows->depth]->operands[0];
}

static inline const loop_instr *online_value(const tile_nest *nest) {
    return nest->folds[nest->rows->depth]->operands[1];
}

/* exp(score - top). */
loop_instr *online_weight(tiler *t, loop_instr *score, loop_instr *top);

/* Has the epilogue read these in place of the fold's totals. */
void online_bind_state(tiler *t, loop_instr *top, loop_instr *total, loop_instr *sum);

#endif
