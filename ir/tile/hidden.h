/* Finding the blocks of scores that a mask of positions hides, as a causal one or a sliding window does. */
#ifndef SERRATE_IR_TILE_HIDDEN_H
#define SERRATE_IR_TILE_HIDDEN_H

#include "ir/tile/builder.h"

/* Whether the scores can be seen to be -inf by comparing positions. */
bool hidden_can_be(const tile_nest *nest, const loop_instr *score);

/* A bool that fails only if `score` is -inf in all of a block of the nest's rows and columns. */
loop_instr *hidden_is_not_all(tiler *t, const loop_instr *score, tile_range rows, tile_range columns);

#endif
