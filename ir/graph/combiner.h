/* Folds whose state is a tuple, such as the best item so far and its position.
 *
 * A combiner says how the state starts, how it takes in an item, and how two states become one. Its formulas are plain
 * lists of scalar ops, so the interpreter runs them on elements, and an emitter on lanes or threads. */
#ifndef SERRATE_IR_GRAPH_COMBINER_H
#define SERRATE_IR_GRAPH_COMBINER_H

#include "ir/graph/graph.h"

enum { IR_MAX_PARTS = 4, IR_MAX_FORMULA_LINES = 64 };

/* An IR_VARIABLE numbered `bits`, an IR_CONST, or an IR_MAP on earlier lines. */
typedef struct ir_formula_line {
    ir_kind kind;
    serrate_dtype dtype;
    ir_op op;
    element bits;
    int operands[3];
} ir_formula_line;

struct ir_formula {
    int line_count, result_count;
    ir_formula_line lines[IR_MAX_FORMULA_LINES];
    int results[IR_MAX_PARTS]; /* lines */
    int cost;                  /* in the op table's units */
};

/* A schedule may deal the items out among many states, in any way, and merge those in any order. All that it keeps is
 * that each state meets its own items in order. */
struct ir_combiner {
    int part_count;
    serrate_dtype dtypes[IR_MAX_PARTS];
    element init[IR_MAX_PARTS]; /* the state of no items, which changes nothing when it is merged */
    const ir_formula *step;     /* its variables are a state and then an item's operands; it gives the next state */
    const ir_formula *merge;    /* its variables are two states */
};

/* What formulas are written over. It has no axes, and no value outside a formula. */
ir_node *ir_variable(ir_graph *graph, serrate_dtype dtype, int number);

/* `results` are maps on variables and constants. Equal formulas are one object, and so are equal combiners. */
const ir_formula *ir_formula_of(ir_graph *graph, ir_node *const *results, int result_count);

/* `init` has a constant for each result of the formulas. */
const ir_combiner *ir_combiner_of(ir_graph *graph, ir_node *const *init, const ir_formula *step,
                                  const ir_formula *merge);

/* Folds `dims` away as ir_reduce() does. An item has up to IR_MAX_PARTS `operands`, which share a shape. The result is
 * `finish` of the last state. Folds that differ only in that share their state, wherever they share a loop. */
ir_node *ir_reduce_tuple(ir_graph *graph, const ir_combiner *combiner, const ir_formula *finish,
                         ir_node *const *operands, int operand_count, uint32_t dims);

/* `results` may be `variables`. */
void ir_evaluate_formula(const ir_formula *formula, const element *variables, element *results);

/* Each starts its lines with `indent` spaces, and ends them. */
void ir_print_formula(const char *name, const ir_formula *formula, int indent, text *out);
void ir_print_combiner(const ir_combiner *combiner, int indent, text *out);

/* The dtype that ir_evaluate() and emit_op() take for a map. */
static inline serrate_dtype ir_formula_operand_dtype(const ir_formula *formula, const ir_formula_line *map) {
    return formula->lines[map->operands[ir_ops[map->op].arity - 1]].dtype;
}

#endif
