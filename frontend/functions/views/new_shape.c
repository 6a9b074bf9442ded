/* Reading a shape that the user asks for. */
#include "frontend/functions/views/new_shape.h"

#include "frontend/shapes/broadcast.h"
#include "frontend/symbols/symbol.h"

/* Another tensor's size needs neither a guard nor a check. */
static bool is_length(term size) {
    const ir_node *node = ir_find(size.node);
    return node->kind == IR_SIZE || node->kind == IR_ROW_LENGTH;
}

new_shape new_shape_of(const call *call, const char *name) {
    int count;
    const serrate_value *items = call_items(call, name, &count);
    if (count > SERRATE_MAX_RANK)
        call_fail(call, SERRATE_BAD_ARGUMENT, "a tensor can have at most %d dimensions, not %d", SERRATE_MAX_RANK,
                  count);
    domain levels = symbol_level_domain(call->builder, call->levels);
    wanted_size *sizes = ARENA_NEW(&call->graph->arena, wanted_size, count);
    for (int i = 0; i < count; i++) {
        term size = sizes[i].size = call_scalar(call, &items[i], SERRATE_INT64);
        if (!size.node)
            sizes[i].kind = SIZE_RAGGED;
        else if (!is_length(size) && broadcast_decide(call->graph, term_binary(&levels, IR_OP_EQ, size,
                                                                               term_int(&levels, -1))) == VERDICT_YES)
            sizes[i].kind = SIZE_INFERRED;
    }
    return (new_shape){sizes, count};
}

void new_shape_require_size(const domain *domain, term size, const char *if_negative) {
    if (is_length(size))
        return;
    term_require(domain, term_binary(domain, IR_OP_LE, term_int(domain, 0), size),
                 (term_diagnostic){SERRATE_BAD_ARGUMENT, if_negative, size});
    term_require(domain, term_binary(domain, IR_OP_LT, size, term_int(domain, TENSOR_SIZE_LIMIT)),
                 (term_diagnostic){SERRATE_BAD_ARGUMENT, "the size {} overflows the limit of 2^61", size});
}
