/* Choosing how a stage is tiled. */
#include "ir/tile/tile.h"

#include "ir/tile/schemes.h"

static loop_program *in_tiles(loop_program *lowered, const schedule_options *options) {
    tile_nest nest;
    if (!nest_read(lowered, &nest))
        return NULL;
    return nest_find_product(&nest) ? tile_build(&nest, options, tile_matrix_product) : NULL;
}

bool tile_stage(loop_program *forms[FORM_COUNT], const schedule_options *options, text *log) {
    loop_program *tiled = in_tiles(forms[FORM_PLAIN], options);
    if (!tiled)
        return false;
    loop_verify(tiled);
    for (loop_form form = 0; form < FORM_COUNT; form++)
        forms[form] = form == FORM_PLAIN ? tiled : NULL;
    if (log) {
        text_append(log, "%s, after \"tiles\":\n", schedule_form_title(FORM_PLAIN));
        loop_print(tiled, log);
    }
    return true;
}
