/* The shape of a tensor that is made from nothing. */
#include "frontend/functions/construct/extent.h"

#include "frontend/symbols/symbol.h"

#include <string.h>

/* A constructor stores nothing, so no allocation would fail for one that no memory could hold. Without a limit, a sum
 * over it would simply never end. */
static const int64_t most_elements = (int64_t)1 << 40;

domain extent_start(const call *call) {
    return symbol_level_domain(call->builder, call->levels);
}

/* Whether `size` is that of a tensor that exists. Checking it row by row would take a pass of its own. */
static bool is_existing_size(ir_node *size) {
    for (size = ir_find(size); size->kind == IR_REINDEX && size->operand_count == 1;)
        size = ir_find(size->operands[0]);
    return size->kind == IR_SIZE || size->kind == IR_ROW_LENGTH;
}

static void require_at_most(const domain *result, term count, term most) {
    term_require(
        result, term_binary(result, IR_OP_LE, count, most),
        (term_diagnostic){SERRATE_NO_MEMORY, "can't allocate memory: a constructor makes at most 2^40 elements"});
}

void extent_push(domain *result, term size, const char *if_negative) {
    if (!is_existing_size(size.node)) {
        term shown = strstr(if_negative, "{}") ? size : (term){0};
        term_require(result, term_binary(result, IR_OP_LE, term_int(result, 0), size),
                     (term_diagnostic){SERRATE_BAD_ARGUMENT, if_negative, shown});
        require_at_most(result, size, term_int(result, most_elements));
    }
    domain_push(result, size);
}

void extent_push_named(const call *call, domain *result, const char *name, const char *if_negative) {
    extent_push(result, call_scalar(call, call_argument(call, name), SERRATE_INT64), if_negative);
}

expr extent_positions(const call *call, const domain *result, int dim) {
    return (expr){call, term_fill(result, domain_position(result, call->hidden + dim))};
}

/* The product is compared by way of quotients, which cannot overflow. */
void extent_require_few_enough(const call *call, const domain *result) {
    term room = term_int(result, most_elements);
    term is_empty = term_of(ir_const(call->graph, SERRATE_BOOL, false));
    int count = 0;
    for (int dim = call->hidden; dim < result->shape.rank; dim++) {
        term size = domain_length(result, dim);
        if (size.dims && is_existing_size(size.node))
            continue;
        room = term_binary(result, IR_OP_DIV, room, size);
        is_empty = term_binary(result, IR_OP_OR, is_empty, term_binary(result, IR_OP_EQ, size, term_int(result, 0)));
        count++;
    }
    if (count > 1)
        require_at_most(result, term_select(result, is_empty, term_int(result, 0), term_int(result, 1)), room);
}

serrate_value extent_result(const domain *result, expr value) {
    extent_require_few_enough(value.call, result);
    return call_result(value.call, term_fill(result, term_of(value.node)));
}
