/* What every tiled product is made of: packing a factor, and multiplying one tile in registers.
 *
 * A *panel* is `panel_width` columns of the right factor, with each step of the sum right after the one before. */
#ifndef SERRATE_IR_TILE_PANELS_H
#define SERRATE_IR_TILE_PANELS_H

#include "ir/tile/share.h"

enum { TILE_HEIGHT = 6 };

/* A left factor. */
typedef struct tile_factor {
    tile_block block;
    tile_array copy; /* it has no address if the factor is read where it is */
    bool has_row_for_each_step;
} tile_factor;

/* Copies a block into panels, which lie one after another. `most_steps` is their height, in whole vectors. */
void tile_pack_panels(tiler *t, const tile_block *block, tile_array panels, loop_instr *most_steps);

/* Copies a block in the order that it is quickest to read. The sizes are the most that it can have. */
tile_factor tile_pack_left(tiler *t, tile_block block, loop_instr *most_lines, loop_instr *most_steps);

/* Whether a left factor lies along the steps in memory, with nothing to compute. */
bool tile_is_read_in_place(const loop_instr *left, loop *step_loop);

/* As tile_pack_left(), unless it is read in place. */
tile_factor tile_take_left(tiler *t, tile_block block, loop_instr *most_lines, loop_instr *most_steps);

/* As tile_block_at(). */
loop_instr *tile_factor_at(tiler *t, const tile_factor *left, loop_instr *line, loop_instr *step);

/* Transposes a square of one vector's side. */
void tile_transpose(tiler *t, tile_array to, tile_array from);

typedef struct tile_product {
    const tile_factor *left;
    loop_instr *first_line; /* of the tile's; those past the factor's last repeat that one */
    tile_array panel;
    tile_array sums; /* the tile's first row and column */
    /* Unless NULL, `sums` are added to where the bool `adds` holds; they are first scaled by the row `scales`, if that
     * has an address. */
    loop_instr *adds;
    tile_array scales;
} tile_product;

/* Multiplies `height` lines by the first vectors of the panel, in one pass over the steps. */
void tile_multiply(tiler *t, const tile_product *product, int height, int vector_count);

/* A panel that is not whole goes in parts, one for each bit in its number of `vectors`. This opens a loop that runs if
 * it has the part of `count` vectors, and returns the product for that. */
tile_product tile_open_part(tiler *t, tile_product product, loop_instr *vectors, int count);

#endif
