/* Writing a function's result to a tensor that already has a name. */
#include "frontend/calls/in_place.h"

#include "frontend/shapes/broadcast.h"
#include "frontend/symbols/value.h"
#include "frontend/views/write.h"

/* Whether `value` is, or holds, a tensor that shares the memory of `target`. Refuses one that overlaps it only in part,
 * as PyTorch's result would then depend on the order of its loop. */
static bool reads_target(const call *call, const serrate_value *value, view *target) {
    bool reads = false;
    for (int i = 0; value->kind == SERRATE_KIND_TUPLE && i < value->item_count; i++)
        reads |= reads_target(call, &value->as.items[i], target);
    return value_is_tensor(value) ? write_require_no_overlap(call->graph, target, value->as.symbol->view) : reads;
}

void in_place_require_levels(const call *call, const serrate_symbol *target) {
    if (call->levels & ~target->levels)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "vmap: inplace arithmetic(self, *extra_args) is not possible because there exists a Tensor `other` "
                  "in extra_args that has more elements than `self`. This happened due to `other` being vmapped over "
                  "but `self` not being vmapped over at level %d.",
                  dims_last(call->levels & ~target->levels) + 1);
}

static pending_write prepare(const call *call, const serrate_value *result, const serrate_symbol *target) {
    in_place_require_levels(call, target);
    ir_node *before = view_read(call->graph, target->view);
    ir_node *value = value_read(call->builder, result, target->levels);
    if (!dtype_can_cast(value->dtype, before->dtype))
        call_fail(call, SERRATE_BAD_ARGUMENT, "result type %s can't be cast to the desired output type %s",
                  dtype_torch_name(value->dtype), dtype_torch_name(before->dtype));
    value = ir_cast(call->graph, value, before->dtype);

    serrate_value arguments = {SERRATE_KIND_TUPLE, call->argument_count, .as.items = call->arguments};
    bool may_resize = !reads_target(call, &arguments, target->view) && !target->view->source && !target->levels;
    if (!may_resize)
        value = broadcast_conform(call->graph, value, before, dims_count(target->levels));
    return write_prepare(call->graph, target->view, value, may_resize);
}

static bool is_view_of(const view *view, const struct view *source) {
    while (view && view != source)
        view = view->source;
    return view != NULL;
}

/* unsqueeze_() and its kin change how a tensor sees its memory, and leave the memory alone. */
static void reshape(const call *call, serrate_symbol *target, const serrate_symbol *reshaped) {
    if (reshaped->view->node == target->view->node)
        return;
    if ((target->view->input && !target->view->source) || reshaped->levels != target->levels)
        call_fail(call, SERRATE_UNSUPPORTED, "%s_() cannot change the shape of an argument; use %s()", call_name(call),
                  call_name(call));
    target->view = reshaped->view;
}

serrate_value in_place_update(const call *call, serrate_value result) {
    if (call->argument_count == 0 || !value_is_tensor(&call->arguments[0]) || !value_is_tensor(&result))
        call_fail(call, SERRATE_BAD_CALL, "%s() has no in-place form for these arguments", call_name(call));
    serrate_symbol *target = call->arguments[0].as.symbol;
    if (is_view_of(result.as.symbol->view, target->view)) {
        reshape(call, target, result.as.symbol);
    } else {
        pending_write write = prepare(call, &result, target);
        write_commit(call->graph, &write);
    }
    return call_self(call);
}

static serrate_symbol *output_tensor(const call *call, const serrate_value *result, const serrate_value *out) {
    if (!value_is_tensor(result))
        call_fail(call, SERRATE_BAD_CALL, "%s() got an unexpected keyword argument 'out'", call_name(call));
    if (!value_is_tensor(out))
        call_fail(call, SERRATE_BAD_CALL, "%s(): argument 'out' must be Tensor, not %s", call_name(call),
                  value_type_name(out));
    return out->as.symbol;
}

serrate_value in_place_output(const call *call, serrate_value result, serrate_value out) {
    if (result.kind != SERRATE_KIND_TUPLE) {
        pending_write write = prepare(call, &result, output_tensor(call, &result, &out));
        write_commit(call->graph, &write);
        return symbol_value(out.as.symbol);
    }
    int count = result.item_count;
    if (out.kind != SERRATE_KIND_TUPLE || out.item_count != count)
        call_fail(call, SERRATE_BAD_CALL, "%s(): argument 'out' must be a tuple of %d Tensors", call_name(call), count);

    pending_write *writes = ARENA_NEW(&call->graph->arena, pending_write, count);
    serrate_value *items = ARENA_NEW(&call->graph->arena, serrate_value, count);
    for (int i = 0; i < count; i++) {
        const serrate_value *part = &result.as.items[i];
        serrate_symbol *target = output_tensor(call, part, &out.as.items[i]);
        if (target->view->node->dtype != value_dtype(part))
            call_fail(call, SERRATE_BAD_ARGUMENT, "Expected out tensor to have dtype %s, but got %s instead",
                      dtype_torch_name(value_dtype(part)), dtype_torch_name(target->view->node->dtype));
        writes[i] = prepare(call, part, target);
        for (int earlier = 0; earlier < i; earlier++)
            if (writes[earlier].base == writes[i].base)
                call_fail(call, SERRATE_BAD_ARGUMENT, "%s(): the tensors of 'out' share their memory", call_name(call));
        items[i] = symbol_value(target);
        items[i].name = part->name;
    }
    for (int i = 0; i < count; i++)
        write_commit(call->graph, &writes[i]);
    result.as.items = items;
    return result;
}
