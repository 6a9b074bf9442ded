/* The ways to put a nest in tiles. Each is for tile_build(). */
#ifndef SERRATE_IR_TILE_SCHEMES_H
#define SERRATE_IR_TILE_SCHEMES_H

#include "ir/tile/panels.h"

void tile_matrix_product(tiler *t);
void tile_folded_product(tiler *t);
void tile_attention(tiler *t);

#endif
