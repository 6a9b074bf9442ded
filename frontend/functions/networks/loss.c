/* Reducing the losses of elements to a function's result. */
#include "frontend/functions/networks/loss.h"

#include <string.h>

const char *loss_reduction(const call *call) {
    if (call_has(call, "reduce") && !call_bool(call, "reduce"))
        return "none";
    if (call_has(call, "size_average"))
        return call_bool(call, "size_average") ? "mean" : "sum";
    return call_has(call, "reduce") ? "mean" : call_text(call, "reduction");
}

serrate_value loss_weighted_result(expr losses, expr weights, serrate_dtype dtype) {
    const call *call = losses.call;
    const char *reduction = loss_reduction(call);
    if (strcmp(reduction, "none") == 0)
        return tensor_result(losses, dtype);
    fold all = fold_over(losses, call_visible_dims(call, losses.node));
    expr total = fold_with(&all, IR_OP_ADD, losses);
    if (strcmp(reduction, "sum") == 0)
        return tensor_result(total, dtype);
    if (strcmp(reduction, "mean") != 0)
        call_fail(call, SERRATE_BAD_VALUE, "%s is not a valid value for reduction", reduction);
    return tensor_result(
        over(total, weights.node ? fold_with(&all, IR_OP_ADD, weights) : fold_count(&all, total.node->dtype)), dtype);
}

serrate_value loss_result(expr losses, serrate_dtype dtype) {
    return loss_weighted_result(losses, (expr){0}, dtype);
}
