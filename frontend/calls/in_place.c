/* Writing a function's result to a tensor that already has a name. */
#include "frontend/calls/in_place.h"

#include "frontend/shapes/broadcast.h"
#include "frontend/symbols/value.h"

/* A write that has passed every check. */
typedef struct pending_write {
    serrate_symbol *target;
    ir_node *value;
    bool may_resize;
} pending_write;

/* Whether `value` is, or holds, `target`. Refuses another view of its memory, as PyTorch's result would then depend on
 * the order of its loop. */
static bool reads_target(const call *call, const serrate_value *value, const serrate_symbol *target) {
    bool reads = false;
    for (int i = 0; value->kind == SERRATE_KIND_TUPLE && i < value->item_count; i++)
        reads |= reads_target(call, &value->as.items[i], target);
    if (!value_is_tensor(value) || value->as.symbol->storage != target->storage)
        return reads;
    if (value->as.symbol->node != target->node)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "unsupported operation: some elements of the input tensor and the written-to tensor may refer to a "
                  "single memory location. Please clone() the tensor before performing the operation.");
    return true;
}

static const serrate_symbol *last_source(const serrate_symbol *symbol) {
    while (symbol->source)
        symbol = symbol->source;
    return symbol;
}

static void require_writable(const call *call, const serrate_symbol *target) {
    if (call->levels & ~target->levels)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "vmap: inplace arithmetic(self, *extra_args) is not possible because there exists a Tensor `other` "
                  "in extra_args that has more elements than `self`. This happened due to `other` being vmapped over "
                  "but `self` not being vmapped over at level %d.",
                  dims_last(call->levels & ~target->levels) + 1);
    /* A temporary may be written through a view, since reading it by any other name is then refused. */
    if (target->storage->argument >= 0 && last_source(target) != target->storage->owner)
        call_fail(call, SERRATE_UNSUPPORTED,
                  "of the views of an argument, only those made by indexing or by vmap can be written to; write to "
                  "the tensor itself, or clone() the view");
    if (target->source)
        symbol_read(target, target->levels);
}

static pending_write prepare(const call *call, const serrate_value *result, serrate_symbol *target) {
    require_writable(call, target);
    ir_node *value = value_read(call->builder, result, target->levels);
    serrate_dtype dtype = target->node->dtype;
    if (!dtype_can_cast(value->dtype, dtype))
        call_fail(call, SERRATE_BAD_ARGUMENT, "result type %s can't be cast to the desired output type %s",
                  dtype_torch_name(value->dtype), dtype_torch_name(dtype));
    value = ir_cast(call->graph, value, dtype);

    serrate_value arguments = {SERRATE_KIND_TUPLE, call->argument_count, .as.items = call->arguments};
    bool may_resize = !reads_target(call, &arguments, target) && target == target->storage->owner && !target->levels;
    if (!may_resize)
        value = broadcast_conform(call->graph, value, target->node, dims_count(target->levels));
    return (pending_write){target, value, may_resize};
}

static void record(ir_graph *graph, ir_write write) {
    for (int i = 0; i < graph->writes.count; i++) {
        ir_write *earlier = &graph->writes.items[i];
        if (earlier->argument == write.argument) {
            *earlier = (ir_write){write.argument, write.value, write.may_resize || earlier->may_resize};
            return;
        }
    }
    LIST_PUSH(&graph->arena, graph->writes, write);
}

static void commit(ir_graph *graph, pending_write write) {
    storage *memory = write.target->storage;
    memory->version++;
    for (serrate_symbol *symbol = write.target; symbol; symbol = symbol->source) {
        symbol->node = write.value;
        symbol->version = memory->version;
        if (symbol->source)
            write.value = symbol->restore(symbol);
    }
    if (memory->argument >= 0)
        record(graph, (ir_write){memory->argument, write.value, write.may_resize});
}

/* unsqueeze_() and its kin change how a tensor sees its memory, and leave the memory alone. */
static void reshape(const call *call, serrate_symbol *target, const serrate_symbol *view) {
    if (view->node == target->node)
        return;
    if (target->storage->argument >= 0 || view->levels != target->levels)
        call_fail(call, SERRATE_UNSUPPORTED, "%s_() cannot change the shape of an argument; use %s()", call_name(call),
                  call_name(call));
    target->node = view->node;
    target->source = NULL;
    target->version = ++target->storage->version; /* views of it could no longer be written through */
}

serrate_value in_place_update(const call *call, serrate_value result) {
    if (call->argument_count == 0 || !value_is_tensor(&call->arguments[0]) || !value_is_tensor(&result))
        call_fail(call, SERRATE_BAD_CALL, "%s() has no in-place form for these arguments", call_name(call));
    serrate_symbol *target = call->arguments[0].as.symbol;
    if (result.as.symbol->storage == target->storage)
        reshape(call, target, result.as.symbol);
    else
        commit(call->graph, prepare(call, &result, target));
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
        commit(call->graph, prepare(call, &result, output_tensor(call, &result, &out)));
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
        if (target->node->dtype != value_dtype(part))
            call_fail(call, SERRATE_BAD_ARGUMENT, "Expected out tensor to have dtype %s, but got %s instead",
                      dtype_torch_name(value_dtype(part)), dtype_torch_name(target->node->dtype));
        if (i > 0 && target->storage == writes[i - 1].target->storage)
            call_fail(call, SERRATE_BAD_ARGUMENT, "%s(): the tensors of 'out' share their memory", call_name(call));
        writes[i] = prepare(call, part, target);
        items[i] = symbol_value(target);
        items[i].name = part->name;
    }
    for (int i = 0; i < count; i++)
        commit(call->graph, writes[i]);
    result.as.items = items;
    return result;
}
