/* Folding some dimensions of a value away, and expanding the outcome back over them. */
#ifndef SERRATE_FRONTEND_FUNCTIONS_FORMULA_FOLD_H
#define SERRATE_FRONTEND_FUNCTIONS_FORMULA_FOLD_H

#include "frontend/functions/formula/operands.h"
#include "ir/graph/combiner.h"

/* A tensor and the dimensions to work along. A tensor with no dimensions has none: it is its own single item. */
typedef struct fold {
    expr input;
    uint32_t dims;
} fold;

/* Refuses `dims` if a ragged dimension that stays depends on them. */
fold fold_over(expr input, uint32_t dims);

/* Of the arguments "input" and "dim". */
fold fold_take(const call *call);

/* `x` has the shape of the input; the result lacks the folded dimensions. */
expr fold_with(const fold *along, ir_op op, expr x);

/* A fold whose state is a tuple. Its functions are formulas: they may use their arguments and constants, and nothing
 * else. ir/graph/combiner.h says what they may count on. */
typedef struct fold_rule {
    void (*step)(expr *state, const expr *item);
    void (*merge)(expr *state, const expr *other);
    expr (*finish)(const expr *state);
} fold_rule;

/* Up to IR_MAX_PARTS values; the first that has no node ends them. */
typedef struct fold_tuple {
    expr parts[IR_MAX_PARTS];
} fold_tuple;

/* As fold_with(). The parts of `init` are constants, and those of `item` have the shape of the input. */
expr fold_by_rule(const fold *along, const fold_rule *rule, fold_tuple init, fold_tuple item);

/* The other way: `x` lacks the folded dimensions, and the result has the shape of the input. */
expr fold_expand(const fold *along, expr x);

/* How many items each fold takes in, as a value of `dtype`. */
expr fold_count(const fold *along, serrate_dtype dtype);

expr fold_mean(const fold *along, expr x);

/* IR_OP_MAX or IR_OP_MIN, but NaN if any item is. */
expr fold_extreme(const fold *along, ir_op op, expr x);

/* Whether none of `dims` is empty, as a bool with no axes. Ragged ones do not count, since rows may be empty. */
expr fold_has_items(const fold *along, uint32_t dims);

/* A folded value as the function's result: of `dtype`, and honouring "keepdim". */
expr fold_finish(const fold *along, expr value, serrate_dtype dtype);
serrate_value fold_result(const fold *along, expr value, serrate_dtype dtype);

/* The int64 index of each item along the one folded dimension. */
expr fold_positions(const fold *along);

/* The "dtype" argument of a sum or product: unless it is given, bools and integers go to int64. */
serrate_dtype fold_total_dtype(const fold *along);

#endif
