/* The ways to put a nest in tiles. Each is for tile_build(). */
#ifndef SERRATE_IR_TILE_SCHEMES_H
#define SERRATE_IR_TILE_SCHEMES_H

#include "ir/tile/builder.h"

/* For CPUs. */
void tile_matrix_product(tiler *t);
void tile_folded_product(tiler *t);
void tile_attention(tiler *t);

/* For GPUs. */
void tile_product_for_teams(tiler *t);
void tile_attention_for_teams(tiler *t);

#endif
