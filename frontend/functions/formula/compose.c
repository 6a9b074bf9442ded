/* Defining a function by others of the catalog. */
#include "frontend/functions/formula/compose.h"

#include "frontend/calls/parameters.h"
#include "frontend/functions/catalog.h"
#include "frontend/symbols/value.h"

#include <assert.h>

serrate_value compose_call(const call *call, const char *name, const serrate_value *arguments, int count) {
    function_entry entry = catalog_find(name);
    assert(entry.overloads && entry.form == FORM_PLAIN);
    binding bound = parameters_bind(&call->graph->arena, name, entry, arguments, count);
    struct call inner = *call;
    inner.function = bound.function;
    inner.argument_count = bound.argument_count;
    inner.arguments = bound.arguments;
    return bound.function->body(&inner);
}

expr expr_of_value(const call *call, serrate_value value) {
    return (expr){call, call_operand_of(call, &value).node};
}

serrate_value tensor_value(expr x) {
    return call_result(x.call, x.node);
}

serrate_value int_value(int64_t value) {
    return value_of_constant(SERRATE_INT64, value);
}

serrate_value dim_value(const call *call, int dim) {
    return int_value(dim - call->hidden);
}

serrate_value given_value(const call *call, const char *name) {
    serrate_value value = *call_argument(call, name);
    value.name = NULL;
    return value;
}

serrate_value pair_result(const char *first_name, expr first, const char *second_name, expr second) {
    serrate_value *items = ARENA_NEW(&first.call->graph->arena, serrate_value, 2);
    items[0] = tensor_value(first);
    items[0].name = first_name;
    items[1] = tensor_value(second);
    items[1].name = second_name;
    return (serrate_value){.kind = SERRATE_KIND_TUPLE, .item_count = 2, .as.items = items};
}
