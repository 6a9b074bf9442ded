/* Dividing a tiled stage's work among tasks. */
#include "ir/tile/share.h"

/* A share's fraction bits. Times any count of rows that memory could hold, it still fits an int64. */
enum { SHARE_BITS = 16, WHOLE_SHARE = 1 << SHARE_BITS };

void tile_start_share(tiler *t) {
    loop_instr *start = tile_times(t, tile_task_value(t, TASK_CHUNK), WHOLE_SHARE);
    loop_instr *count = tile_task_value(t, TASK_CHUNK_COUNT);
    t->share =
        (tile_range){tile_div(t, start, count), tile_div(t, tile_add(t, start, tile_int(t, WHOLE_SHARE)), count)};
}

static loop_instr *whole_part(tiler *t, loop_instr *fixed) {
    return tile_map(t, IR_OP_SHR, fixed, tile_int(t, SHARE_BITS), NULL);
}

/* Where a bound of the share of `whole` lies in `part`. */
static loop_instr *narrowed(tiler *t, loop_instr *bound, tile_range whole, loop_instr *first, loop_instr *count) {
    loop_instr *before = tile_times(t, tile_sub(t, first, whole.first), WHOLE_SHARE);
    loop_instr *within = tile_div(t, tile_sub(t, tile_mul(t, bound, tile_count(t, whole)), before), count);
    return tile_min(t, tile_max(t, within, tile_int(t, 0)), tile_int(t, WHOLE_SHARE));
}

static void narrow_share(tiler *t, tile_range whole, loop_instr *first, loop_instr *count) {
    t->share =
        (tile_range){narrowed(t, t->share.first, whole, first, count), narrowed(t, t->share.end, whole, first, count)};
}

loop_instr *tile_has_whole_share(tiler *t) {
    return tile_map(t, IR_OP_EQ, tile_count(t, t->share), tile_int(t, WHOLE_SHARE), NULL);
}

void tile_narrow_share(tiler *t, tile_range part, tile_range whole) {
    narrow_share(t, whole, part.first, tile_count(t, part));
}

loop_instr *tile_open_shared(tiler *t, tile_range whole) {
    loop_instr *count = tile_count(t, whole);
    loop_instr *first = whole_part(t, tile_mul(t, t->share.first, count));
    loop_instr *end = whole_part(t, tile_add(t, tile_mul(t, t->share.end, count), tile_int(t, WHOLE_SHARE - 1)));
    loop_instr *index = tile_open(t, (tile_range){tile_add(t, whole.first, first), tile_add(t, whole.first, end)});
    narrow_share(t, whole, index, tile_int(t, 1));
    return index;
}

void tile_open_batches(tiler *t, int first_depth, int last_depth) {
    const tile_nest *nest = t->nest;
    for (int depth = first_depth; depth <= last_depth; depth++)
        if (nest_is_batch(nest, depth))
            tile_bind(t, nest->loops[depth]->index, tile_open_shared(t, tile_range_of(t, nest->loops[depth])));
}

tile_range tile_take_share(tiler *t, tile_range whole, int size) {
    loop_instr *count = tile_pieces(t, tile_count(t, whole), tile_int(t, size));
    loop_instr *bounds[] = {t->share.first, t->share.end};
    for (int i = 0; i < 2; i++) {
        loop_instr *before = tile_times(t, whole_part(t, tile_mul(t, bounds[i], count)), size);
        bounds[i] = tile_min(t, tile_add(t, whole.first, before), whole.end);
    }
    return (tile_range){bounds[0], bounds[1]};
}

static tile_range either(tiler *t, loop_instr *condition, tile_range yes, tile_range no) {
    return (tile_range){tile_map(t, IR_OP_SELECT, condition, yes.first, no.first),
                        tile_map(t, IR_OP_SELECT, condition, yes.end, no.end)};
}

tile_range tile_spend_share_if(tiler *t, loop_instr *condition, tile_range whole, int size) {
    tile_range own = either(t, condition, tile_take_share(t, whole, size), whole);
    t->share = either(t, condition, tile_up_to(t, tile_int(t, WHOLE_SHARE)), t->share);
    return own;
}
