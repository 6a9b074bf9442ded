/* Writing through a view: the new values are carried back, step by step, to the base. */
#include "frontend/views/write.h"

#include "frontend/shapes/shape.h"
#include "ir/graph/marks.h"

static bool may_repeat(const view *target, const view *base) {
    bool repeats = false;
    for (const view *at = target; at != base; at = at->source)
        for (int dim = 0; at->step->kind == STEP_AXES && dim < at->step->axis_count; dim++)
            repeats |= at->step->axes[dim].source == STEP_NEW_AXIS && !ir_is_const(at->node->axes[dim].length, 1);
    return repeats;
}

/* As in PyTorch, an expanded tensor can be filled with one value, and takes no other write. */
static void require_distinct_elements(ir_graph *graph, view *target, const ir_node *value) {
    if (value->kind == IR_REINDEX && value->operands[0]->rank == 0)
        return;
    ir_node *repeats = strides_repeat(graph, view_strides(graph, target), 0);
    ir_require(graph, ir_binary(graph, IR_OP_EQ, repeats, ir_const(graph, SERRATE_BOOL, false)),
               &(ir_diagnostic){SERRATE_BAD_ARGUMENT,
                                "unsupported operation: more than one element of the written-to tensor refers to a "
                                "single memory location. Please clone() the tensor before performing the operation."});
}

/* The view that `target` is of the argument as it was passed. */
static ir_node *part_of_argument(ir_graph *graph, view *target) {
    view_list path = view_path(graph, target);
    ir_node *part = path.items[0]->input;
    for (int i = 1; i < path.count; i++)
        part = step_read(graph, path.items[i]->step, part);
    return part;
}

static bool has_plain_sizes(const ir_node *x) {
    for (int dim = 0; dim < x->rank; dim++)
        if (x->axes[dim].parents || !ir_find(x->axes[dim].length)->on_host)
            return false;
    return true;
}

/* Whether `value` is the target with some slices put into it, as by `cache[:, positions] = keys`. Single elements do
 * not count, since finding the last item for each takes as long as writing them all. */
static bool puts_slices(const ir_put *put, const view *target, const ir_node *value) {
    return put->after == value && put->before == target->node && put->rank < value->rank && has_plain_sizes(value) &&
           has_plain_sizes(put->places);
}

static ir_node *slices_of(ir_graph *graph, const ir_put *put, ir_node *x) {
    domain result = domain_of(graph, put->places, put->places->rank);
    term indices[SERRATE_MAX_RANK] = {term_of(put->places)};
    for (int dim = put->rank - 1; dim > 0; dim--) {
        term length = term_binary(&result, IR_OP_MAX, term_of(x->axes[dim].length), term_int(&result, 1));
        indices[dim] = term_binary(&result, IR_OP_REM, indices[0], length);
        indices[0] = term_binary(&result, IR_OP_DIV, indices[0], length);
    }
    reading source = reading_start(&result, x, 0);
    for (int dim = 0; dim < put->rank; dim++)
        reading_index(&source, dim, indices[dim]);
    return reading_finish(&source);
}

pending_write write_prepare(ir_graph *graph, view *target, ir_node *value, bool may_resize) {
    view_read(graph, target);
    view *base = view_settle(graph, target);
    /* Where it may be a copy, it can be taken for one as long as nobody looks at the original again. */
    pending_write write = {base, base->source, .may_resize = may_resize};
    if (write.doubted && view_first_source(base)->input)
        view_refuse_unknown_strides(graph);
    bool repeats = may_repeat(target, base);
    if (repeats)
        require_distinct_elements(graph, target, value);
    patch written = {value};
    for (const view *at = target; at != base; at = at->source) {
        written = step_write(graph, at->step, at->source->node, written);
        if (at->step->detaches) /* as in PyTorch, gradients do not see the write */
            written.values = ir_with_slopes(graph, written.values, &(ir_slope){at->source->node}, 1);
    }
    write.value = written.mask ? ir_select(graph, written.mask, written.values, base->node) : written.values;
    if (!base->input || repeats || !shape_is_same(base->node, base->input))
        return write;
    const ir_put *put = &graph->last_put;
    if (puts_slices(put, target, value))
        write.patch = (ir_patch){slices_of(graph, put, part_of_argument(graph, target)), slices_of(graph, put, value)};
    else if (written.mask)
        write.patch = (ir_patch){part_of_argument(graph, target), value};
    return write;
}

static void record(ir_graph *graph, const pending_write *write) {
    int argument = graph->inputs.items[write->base->input->input].argument;
    ir_write *recorded = graph->writes.items;
    while (recorded < graph->writes.items + graph->writes.count && recorded->argument != argument)
        recorded++;
    if (recorded == graph->writes.items + graph->writes.count) {
        LIST_PUSH(&graph->arena, graph->writes, {argument});
        recorded = &graph->writes.items[graph->writes.count - 1];
    }
    if (write->patch.part && (!recorded->value || recorded->patches.count > 0))
        LIST_PUSH(&graph->arena, recorded->patches, write->patch);
    else
        recorded->patches.count = 0;
    recorded->value = write->value;
    recorded->may_resize |= write->may_resize;
}

void write_commit(ir_graph *graph, const pending_write *write) {
    view *base = write->base;
    for (view *original = write->doubted; original; original = original->source)
        original->is_in_doubt = true;
    if (write->doubted)
        view_detach(base);
    if (!shape_is_same(write->value, base->node))
        *base = (view){.input = base->input};
    base->node = write->value;
    base->is_written = true;
    graph->write_count++;
    if (base->input)
        record(graph, write);
}
