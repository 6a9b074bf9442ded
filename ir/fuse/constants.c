/* Values that constant coordinates decide. `stack((a, b), -1)[..., 0]` needs only `a`, and fusion has to see that
 * before it asks for `b`. */
#include "ir/fuse/fusion.h"

enum { MOST_VISITS = 64 };

static bool value_at(ir_node *node, const fuse_coord *const *coords, element *value, int *budget);

static bool coord_value(const fuse_coord *coord, element *value, int *budget) {
    *value = 0;
    return !coord || (coord->kind == COORD_VALUE && !coord->valid &&
                      value_at(coord->value->node, coord->value->coords, value, budget));
}

static bool value_at(ir_node *node, const fuse_coord *const *coords, element *value, int *budget) {
    node = ir_find(node);
    *value = node->bits;
    if (node->kind == IR_CONST || node->rank == 0 || --*budget < 0)
        return node->kind == IR_CONST;
    if (node->kind == IR_IOTA)
        return !node->dims && coord_value(coords[node->dim], value, budget);
    if (node->kind == IR_REINDEX && node->operand_count == 1) {
        fuse_coords source = {0};
        for (int dim = 0; dim < node->operands[0]->rank; dim++) {
            if (node->indices[dim].value)
                return false;
            source.at[dim] = coords[node->indices[dim].dim];
        }
        return value_at(node->operands[0], source.at, value, budget);
    }
    if (node->kind != IR_MAP || ir_ops[node->op].max_ulp > 0)
        return false;
    element operands[3] = {0};
    for (int i = 0; i < node->operand_count; i++)
        if (!value_at(node->operands[i], coords, &operands[i], budget))
            return false;
    *value = ir_evaluate(node->op, node->operands[node->operand_count - 1]->dtype, node->dtype, operands);
    return true;
}

bool fuse_is_constant(const fuse_coord *coord) {
    element value;
    return coord_value(coord, &value, &(int){MOST_VISITS});
}

ir_node *fuse_chosen_operand(const ir_node *node, const fuse_coord *const *coords) {
    element holds;
    if (node->kind != IR_MAP || node->op != IR_OP_SELECT ||
        !value_at(node->operands[0], coords, &holds, &(int){MOST_VISITS}))
        return NULL;
    ir_node *chosen = node->operands[holds ? 1 : 2];
    return chosen->rank == node->rank ? chosen : NULL;
}
