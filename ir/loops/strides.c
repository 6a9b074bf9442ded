/* Finding small constant strides in index arithmetic. */
#include "ir/loops/strides.h"

#include <stdlib.h>

enum { DEEPEST_INDEX = 8 };

static bool is_small_constant(const loop_instr *value) {
    return value->kind == LOOP_CONST && value->number >= -LOOP_LARGEST_STRIDE && value->number <= LOOP_LARGEST_STRIDE;
}

static bool find_stride(const loop_instr *access, const loop_instr *value, int depth, int *stride) {
    *stride = (value->pattern == LOOP_CONSECUTIVE) - (value->pattern == LOOP_DESCENDING);
    if (value->pattern != LOOP_VARYING)
        return value->pattern != LOOP_COMPACT;
    /* In a block, a row's value is spread over lanes of another kind. */
    bool is_spread = value->loop->lanes && access->loop->lanes && value->loop != access->loop;
    if (is_spread || value->is_row_position || value->kind != LOOP_MAP || value->operands[0]->dtype != SERRATE_INT64 ||
        value->dtype != SERRATE_INT64 || depth == DEEPEST_INDEX)
        return false;
    if (value->op == IR_OP_CAST)
        return find_stride(access, value->operands[0], depth + 1, stride);
    int strides[2];
    if ((value->op != IR_OP_ADD && value->op != IR_OP_SUB && value->op != IR_OP_MUL) ||
        !find_stride(access, value->operands[0], depth + 1, &strides[0]) ||
        !find_stride(access, value->operands[1], depth + 1, &strides[1]))
        return false;
    if (value->op != IR_OP_MUL) {
        *stride = value->op == IR_OP_ADD ? strides[0] + strides[1] : strides[0] - strides[1];
        return true;
    }
    int factor = is_small_constant(value->operands[1]);
    if (!is_small_constant(value->operands[factor]))
        return false;
    *stride = strides[1 - factor] * (int)value->operands[factor]->number;
    return true;
}

int loop_small_stride(const loop_instr *access) {
    int stride;
    bool is_found = find_stride(access, access->operands[1], 0, &stride);
    return is_found && abs(stride) >= 2 && abs(stride) <= LOOP_LARGEST_STRIDE ? stride : 0;
}

/* The element of `access` is `*start` plus the field that this returns. */
static int64_t field_of(const loop_instr *access, const loop_instr **start) {
    const loop_instr *element = access->operands[1];
    bool adds = element->kind == LOOP_MAP && element->op == IR_OP_ADD && element->operands[1]->kind == LOOP_CONST;
    *start = adds ? element->operands[0] : element;
    return adds ? element->operands[1]->number : 0;
}

loop_fields loop_fields_of(const loop_instr *access) {
    loop_fields found = {.own = -1};
    int stride = loop_small_stride(access);
    const loop_instr *start;
    field_of(access, &start);
    for (int i = 0; i < access->loop->instrs.count && stride > 0; i++) {
        const loop_instr *other = access->loop->instrs.items[i];
        if (other->kind != access->kind || other->operands[0] != access->operands[0])
            continue;
        const loop_instr *other_start;
        int64_t field = field_of(other, &other_start);
        bool belongs = !other->predicate && !other->accumulates && other_start == start && field >= 0 && field < stride;
        /* Stores are put off until the last, so no other may come between them. */
        if (access->kind == LOOP_STORE && (!belongs || found.accesses[field]))
            return (loop_fields){0};
        if (!belongs)
            continue;
        found.count += !found.accesses[field];
        found.accesses[field] = found.last = other;
        found.own = other == access ? (int)field : found.own;
    }
    return found.count == stride && found.own >= 0 ? found : (loop_fields){0};
}
