/* The weights and the final state of an online softmax. */
#include "ir/tile/online.h"

#include <float.h>
#include <math.h>

/* A weight that would be subnormal is zero, since a CPU takes a hundred times as long over those. */
loop_instr *online_weight(tiler *t, loop_instr *score, loop_instr *top) {
    loop_instr *least = tile_real(t, ceil(log(t->dtype == SERRATE_FLOAT64 ? DBL_MIN : FLT_MIN)));
    loop_instr *gap = tile_map(t, IR_OP_SUB, score, top, NULL);
    loop_instr *weight = tile_map(t, IR_OP_EXP, tile_map(t, IR_OP_MAX, gap, least, NULL), NULL, NULL);
    return tile_map(t, IR_OP_SELECT, tile_map(t, IR_OP_LT, gap, least, NULL), tile_real(t, 0), weight);
}

void online_bind_state(tiler *t, loop_instr *top, loop_instr *total, loop_instr *sum) {
    const loop *keys = t->nest->rows;
    loop_instr *any = tile_map(t, IR_OP_NE, tile_range_of(t, keys).end, tile_int(t, 0), NULL);
    loop_instr *parts[] = {
        [IR_ATTENTION_TOP] = top, [IR_ATTENTION_TOTAL] = total, [IR_ATTENTION_SUM] = sum, [IR_ATTENTION_ANY] = any};
    const loop_instr_list *instrs = &keys->parent->instrs;
    for (int i = 0; i < instrs->count; i++)
        if (instrs->items[i]->kind == LOOP_TOTAL)
            tile_bind(t, instrs->items[i], parts[instrs->items[i]->number]);
}
