/* Views of real tensors. The function is traced with every size and stride compiled in, and nothing is compiled: the
 * steps that it took say where the view's elements lie. */
#include "frontend/functions/catalog.h"
#include "frontend/symbols/value.h"
#include "frontend/views/placement.h"

enum { MAX_NESTING = 4 }; /* a list within the tuple of an index is the deepest that a view takes */

typedef struct viewing {
    serrate_builder builder;
    const char *function;
    serrate_value arguments;        /* a tuple */
    LIST(serrate_tensor *) tensors; /* by argument of the graph */
    serrate_tensor *download;
    serrate_value result;
    serrate_view *views;
} viewing;

/* An integer with no dimensions may be an index or a size, so its value is compiled in. */
static ir_node *value_of_index(viewing *viewing, const serrate_tensor *tensor) {
    ir_graph *graph = viewing->builder.graph;
    serrate_error error;
    serrate_tensor_release(viewing->download);
    viewing->download = NULL;
    if (tensor->device && tensor_copy_to(tensor, NULL, &viewing->download, &error) != SERRATE_OK)
        arena_raise(&graph->arena, &error);
    const void *data = tensor->device ? viewing->download->data : tensor->data;
    return ir_const(graph, tensor->type.dtype, element_load(tensor->type.dtype, data, 0));
}

static serrate_symbol *symbol_of_tensor(viewing *viewing, serrate_tensor *tensor, bool may_be_index) {
    ir_graph *graph = viewing->builder.graph;
    placement place;
    placement_start(&place, tensor);
    serrate_symbol *symbol = symbol_of_argument(&viewing->builder, placement_argument(graph, &place));
    LIST_PUSH(&graph->arena, viewing->tensors, tensor);
    if (may_be_index && tensor->type.rank == 0 && dtype_category_of(tensor->type.dtype) == DTYPE_INTEGRAL)
        symbol->view->node = value_of_index(viewing, tensor);
    return symbol;
}

/* Whatever is malformed is left for the builder to report. */
static serrate_value symbolize(viewing *viewing, serrate_value value, int depth) {
    bool has_items = value.kind == SERRATE_KIND_TUPLE || value.kind == SERRATE_KIND_SLICE;
    if (has_items && value.item_count > 0 && value.as.items && depth < MAX_NESTING) {
        serrate_value *items = ARENA_NEW(&viewing->builder.graph->arena, serrate_value, value.item_count);
        for (int i = 0; i < value.item_count; i++)
            items[i] = symbolize(viewing, value.as.items[i], depth + 1);
        value.as.items = items;
    } else if (value.kind == SERRATE_KIND_TENSOR && value.as.tensor) {
        value.kind = SERRATE_KIND_SYMBOL;
        value.as.symbol = symbol_of_tensor(viewing, value.as.tensor, viewing->tensors.count > 0);
    }
    return value;
}

static serrate_view place_view(viewing *viewing, view *view) {
    ir_graph *graph = viewing->builder.graph;
    const struct view *base = view_settle(graph, view);
    if (!base->input)
        return (serrate_view){0};
    serrate_tensor *tensor = viewing->tensors.items[graph->inputs.items[base->input->input].argument];
    placement *place = ARENA_NEW(&graph->arena, placement, 1);
    placement_start(place, tensor);
    view_list path = view_path(graph, view);
    bool has_layout = !base->source;
    for (int i = 1; i < path.count && has_layout; i++)
        has_layout = path.items[i]->step->kind == STEP_SAME || placement_take(graph, place, path.items[i]->step);
    return (serrate_view){tensor, has_layout ? &place->layout : NULL};
}

static void trace_and_place(void *context) {
    viewing *viewing = context;
    ir_graph *graph = viewing->builder.graph;
    serrate_value arguments = symbolize(viewing, viewing->arguments, 0);
    serrate_value *result = &viewing->result;
    serrate_error error;
    if (serrate_builder_call(&viewing->builder, viewing->function, arguments.as.items, arguments.item_count, result,
                             &error) != SERRATE_OK)
        arena_raise(&graph->arena, &error);
    /* Only a kernel can write, or compare rows. */
    bool needs_kernel = graph->preconditions.count > 0;
    bool is_tuple = result->kind == SERRATE_KIND_TUPLE;
    int count = is_tuple ? result->item_count : 1;
    viewing->views = ARENA_NEW(&graph->arena, serrate_view, count);
    for (int i = 0; i < count && graph->write_count == 0; i++) {
        viewing->views[i] = place_view(viewing, (is_tuple ? result->as.items[i] : *result).as.symbol->view);
        viewing->views[i].layout = needs_kernel ? NULL : viewing->views[i].layout;
    }
}

serrate_status serrate_function_view(const char *function, const serrate_value *arguments, int argument_count,
                                     serrate_view_fn receive, void *context, serrate_error *err) {
    function_entry entry = function && receive ? catalog_find(function) : (function_entry){0};
    if (!entry.overloads || entry.form != FORM_PLAIN || !catalog_gives_views(entry.overloads))
        return error_set(err, SERRATE_BAD_CALL,
                         "serrate_function_view() needs a function that gives views, and a receiver");
    ir_graph graph = {.default_dtype = SERRATE_FLOAT32};
    viewing viewing = {{&graph}, function, {SERRATE_KIND_TUPLE, argument_count, .as.items = arguments}};
    serrate_status status = arena_try(&graph.arena, trace_and_place, &viewing, err);
    if (status == SERRATE_OK)
        receive(context, viewing.views, viewing.result.kind == SERRATE_KIND_TUPLE ? viewing.result.item_count : 1,
                viewing.result.kind == SERRATE_KIND_TUPLE);
    serrate_tensor_release(viewing.download);
    ir_graph_clear(&graph);
    return status;
}
