/* A comparison of two linear functions of the row and the column splits a block along a straight line. So if it has one
 * outcome at all four corners, it has that everywhere. */
#include "ir/tile/hidden.h"

#include <math.h>

enum { MOST_VISITS = 256 };

static bool is_linear(const tile_nest *nest, const loop_instr *value, int *budget) {
    loop_set both = nest_bit(nest->rows) | nest_bit(nest->columns);
    if (!(nest_needs(nest, value) & both) || value->kind == LOOP_INDEX)
        return value->dtype == SERRATE_INT64;
    if (value->kind != LOOP_MAP || value->dtype != SERRATE_INT64 || --*budget < 0)
        return false;
    bool holds =
        value->op == IR_OP_ADD || value->op == IR_OP_SUB || value->op == IR_OP_NEG || value->op == IR_OP_CAST ||
        (value->op == IR_OP_MUL && (value->operands[0]->kind == LOOP_CONST || value->operands[1]->kind == LOOP_CONST));
    for (int i = 0; holds && i < value->operand_count; i++)
        holds = is_linear(nest, value->operands[i], budget);
    return holds;
}

typedef struct supposition {
    const loop_instr *comparison;
    bool outcome;
    int budget;
} supposition;

/* Whether `value` is then a constant, and which. */
static bool is_decided(supposition *given, const loop_instr *value, element *bits) {
    *bits = value == given->comparison ? given->outcome : value->number;
    if (value == given->comparison || value->kind == LOOP_CONST)
        return true;
    if (value->kind != LOOP_MAP || ir_ops[value->op].max_ulp > 0 || --given->budget < 0)
        return false;
    element operands[3] = {0};
    bool are_all = true;
    for (int i = 0; i < value->operand_count; i++) {
        bool is_known = is_decided(given, value->operands[i], &operands[i]);
        if (value->op == IR_OP_SELECT)
            return is_known && is_decided(given, value->operands[operands[0] ? 1 : 2], bits);
        *bits = operands[i];
        if (is_known && value->dtype == SERRATE_BOOL && value->op == (operands[i] ? IR_OP_OR : IR_OP_AND))
            return true;
        are_all &= is_known;
    }
    if (are_all)
        *bits = ir_evaluate(value->op, value->operands[value->operand_count - 1]->dtype, value->dtype, operands);
    return are_all;
}

static bool hides(const tile_nest *nest, const loop_instr *score, const loop_instr *comparison, bool outcome) {
    int budget = MOST_VISITS;
    element bits;
    return comparison->kind == LOOP_MAP && (comparison->op == IR_OP_LT || comparison->op == IR_OP_LE) &&
           is_linear(nest, comparison->operands[0], &budget) && is_linear(nest, comparison->operands[1], &budget) &&
           is_decided(&(supposition){comparison, outcome, MOST_VISITS}, score, &bits) &&
           element_to_double(score->dtype, bits) == -INFINITY;
}

bool hidden_can_be(const tile_nest *nest, const loop_instr *score) {
    const loop_instr_list *instrs = &nest->rows->instrs;
    for (int i = 0; i < instrs->count; i++)
        if (hides(nest, score, instrs->items[i], false) || hides(nest, score, instrs->items[i], true))
            return true;
    return false;
}

static loop_instr *end_of(tiler *t, tile_range range, bool is_last) {
    return is_last ? tile_sub(t, range.end, tile_int(t, 1)) : range.first;
}

loop_instr *hidden_is_not_all(tiler *t, const loop_instr *score, tile_range rows, tile_range columns) {
    const tile_nest *nest = t->nest;
    loop_program *program = t->rewriter->program;
    loop_instr *shows = loop_const(program, SERRATE_BOOL, true);
    for (int i = 0; i < 2 * nest->rows->instrs.count; i++) {
        const loop_instr *comparison = nest->rows->instrs.items[i / 2];
        bool outcome = i % 2;
        if (!hides(nest, score, comparison, outcome))
            continue;
        loop_instr *differs = loop_const(program, SERRATE_BOOL, false);
        for (int corner = 0; corner < 4; corner++) {
            tile_bind(t, nest->rows->index, end_of(t, rows, corner / 2));
            tile_bind(t, nest->columns->index, end_of(t, columns, corner % 2));
            loop_instr *here =
                loop_binary(program, IR_OP_XOR, tile_value(t, comparison), loop_const(program, SERRATE_BOOL, outcome));
            differs = loop_binary(program, IR_OP_OR, differs, here);
        }
        shows = loop_both(program, shows, differs);
    }
    return shows;
}
