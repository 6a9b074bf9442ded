/* What every tiled product is made of: packing a factor, and multiplying one tile in registers.
 *
 * A *panel* is `panel_width` columns of the right factor, with each step of the sum right after the one before. */
#ifndef SERRATE_IR_TILE_PANELS_H
#define SERRATE_IR_TILE_PANELS_H

#include "ir/tile/builder.h"

enum { TILE_HEIGHT = 6 };

/* A formula of the source over a block of two of its loops: `steps` of the one that sums, and `lines` of the other. */
typedef struct tile_factor {
    const loop_instr *value;
    loop *step_loop, *line_loop;
    tile_range steps, lines;

    /* Unless it has no address, a copy of the block. Its rows are the lines, or else the steps. */
    tile_array copy;
    bool has_row_for_each_step;
} tile_factor;

/* Whether a tile could read it where it is, with nothing to compute. */
static inline bool tile_is_loaded(const tile_factor *factor) {
    return factor->value->kind == LOOP_LOAD && !factor->value->predicate;
}

/* Copies the factor into panels, which lie one after another. `most_steps` is their height, in whole vectors. */
void tile_pack_panels(tiler *t, const tile_factor *factor, tile_array panels, loop_instr *most_steps);

/* Gives a left factor a copy, in the order that it is quickest to read. The sizes are the most that the block can have.
 */
void tile_pack_left(tiler *t, tile_factor *factor, loop_instr *most_lines, loop_instr *most_steps);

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

/* Multiplies `height` lines by the first `width` columns of the panel, in one pass over the steps. */
void tile_multiply(tiler *t, const tile_product *product, int height, int width);

#endif
