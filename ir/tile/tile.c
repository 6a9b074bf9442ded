/* Choosing how a stage is tiled. */
#include "ir/tile/tile.h"

#include "ir/tile/schemes.h"

static loop_program *in_tiles(loop_program *lowered, const ir_node *product, const schedule_options *options) {
    tile_nest nest;
    if (!nest_read(lowered, &nest))
        return NULL;
    if (nest_find_product(&nest))
        return tile_build(&nest, options, options->is_for_gpu ? tile_product_for_teams : tile_matrix_product);
    if (!nest_find_folded_product(&nest))
        return NULL;
    /* A few columns would keep a GPU idle, where its usual schedule divides the fold as well. */
    if (!product->combiner)
        return options->is_for_gpu ? NULL : tile_build(&nest, options, tile_folded_product);
    if (!nest_find_attention(&nest))
        return NULL;
    return tile_build(&nest, options, options->is_for_gpu ? tile_attention_for_teams : tile_attention);
}

bool tile_stage(loop_program *forms[FORM_COUNT], const ir_node *product, const schedule_options *options, text *log) {
    loop_program *tiled = in_tiles(forms[FORM_PLAIN], product, options);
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
