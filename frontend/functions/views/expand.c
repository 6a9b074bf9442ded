/* Views that repeat items without copying them: expand, broadcast_tensors and meshgrid. */
#include "frontend/functions/catalog.h"
#include "frontend/functions/views/new_shape.h"
#include "frontend/shapes/broadcast.h"
#include "frontend/shapes/shape.h"

/* A view being expanded, axis by axis. */
typedef struct expansion {
    const call *call;
    view *x;
    domain result;
    reading source;
    step_axis axes[SERRATE_MAX_RANK];
    int added_count; /* of leading dimensions */
} expansion;

static void start(expansion *expansion, const call *call, view *x, int rank) {
    *expansion = (struct expansion){call, x, domain_of(call->graph, x->node, call->hidden),
                                    .added_count = rank - call_rank(call, x->node)};
    expansion->source = reading_start(&expansion->result, x->node, call->hidden);
    for (int dim = 0; dim < call->hidden; dim++)
        expansion->axes[dim].source = dim;
}

/* The dimension of the source that the next axis comes from. */
static int next_source(const expansion *expansion) {
    int dim = expansion->result.shape.rank - expansion->added_count;
    return dim < expansion->call->hidden ? STEP_NEW_AXIS : dim;
}

static void push(expansion *expansion, step_axis axis) {
    int from = next_source(expansion);
    int dim =
        domain_push(&expansion->result, axis.length.node ? axis.length : reading_length(&expansion->source, from));
    expansion->axes[dim] = axis;
    if (axis.source != STEP_NEW_AXIS && !axis.may_be_short)
        reading_follow(&expansion->source, from, dim);
    else if (from != STEP_NEW_AXIS)
        reading_index(&expansion->source, from, term_int(&expansion->result, 0));
}

/* Gives the next axis the length `wanted`, which the source's must have too unless it is one. */
static void push_length(expansion *expansion, term wanted) {
    ir_graph *graph = expansion->call->graph;
    const domain *result = &expansion->result;
    int from = next_source(expansion);
    if (from == STEP_NEW_AXIS) {
        push(expansion, (step_axis){from, wanted});
        return;
    }
    term length = reading_length(&expansion->source, from);
    verdict expands = broadcast_are_equal(graph, wanted, length)
                          ? VERDICT_NO
                          : broadcast_is_unit(graph, expansion->x->node->axes[from]);
    term_diagnostic lengths = {SERRATE_BAD_ARGUMENT,
                               arena_format(&graph->arena,
                                            "The expanded size of the tensor ({}) must match the existing size ({}) at "
                                            "non-singleton dimension %d",
                                            result->shape.rank - expansion->call->hidden),
                               wanted, length};
    if (expands == VERDICT_NO)
        wanted = term_match(result, lengths);
    if (expands == VERDICT_DEPENDS_ON_DATA)
        term_require(result,
                     term_binary(result, IR_OP_OR, term_binary(result, IR_OP_EQ, wanted, length),
                                 term_binary(result, IR_OP_EQ, length, term_int(result, 1))),
                     lengths);
    push(expansion,
         (step_axis){expands == VERDICT_YES ? STEP_NEW_AXIS : from, wanted, expands == VERDICT_DEPENDS_ON_DATA});
}

static serrate_value finish(const expansion *expansion) {
    step step = {STEP_AXES, .axis_count = expansion->result.shape.rank, .axes = expansion->axes};
    return call_view(expansion->call, call_step(expansion->call, expansion->x, step));
}

static void require_rank(const call *call, const ir_node *x, int rank) {
    if (rank < call_rank(call, x))
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "expand(): the number of sizes provided (%d) must be greater or equal to the number of dimensions in "
                  "the tensor (%d)",
                  rank, call_rank(call, x));
}

static serrate_value expand(call *call) {
    view *x = call_source(call);
    new_shape shape = new_shape_of(call, "size");
    require_rank(call, x->node, shape.count);
    expansion expansion;
    start(&expansion, call, x, shape.count);
    for (int i = 0; i < shape.count; i++) {
        wanted_size wanted = shape.sizes[i];
        int from = next_source(&expansion);
        if (wanted.kind == SIZE_INFERRED && from == STEP_NEW_AXIS)
            call_fail(call, SERRATE_BAD_ARGUMENT,
                      "The expanded size of the tensor (-1) isn't allowed in a leading, non-existing dimension %d", i);
        if (wanted.kind == SIZE_RAGGED && (from == STEP_NEW_AXIS || !x->node->axes[from].parents))
            call_fail(
                call, SERRATE_BAD_ARGUMENT,
                "%s(): None keeps a ragged dimension, but dimension %d is not one; to give it the rows of another "
                "tensor, use expand_as()",
                call_name(call), i);
        if (wanted.kind != SIZE_GIVEN) {
            push(&expansion, (step_axis){from});
            continue;
        }
        new_shape_require_size(&expansion.result, wanted.size, "The expanded size of the tensor ({}) is negative");
        push_length(&expansion, wanted.size);
    }
    return finish(&expansion);
}

static serrate_value expanded_like(const call *call, view *x, ir_node *model) {
    require_rank(call, x->node, call_rank(call, model));
    expansion expansion;
    start(&expansion, call, x, call_rank(call, model));
    reading lengths = reading_start(&expansion.result, model, call->hidden);
    for (int dim = call->hidden; dim < model->rank; dim++) {
        push_length(&expansion, reading_length(&lengths, dim));
        reading_follow(&lengths, dim, dim);
    }
    return finish(&expansion);
}

static serrate_value expand_as(call *call) {
    return expanded_like(call, call_source(call), call_tensor(call, "other"));
}

/* Expands the views to their common shape, and gives them as a tuple. */
static serrate_value broadcast_together(const call *call, view **views, int count) {
    ir_node **nodes = ARENA_NEW(&call->graph->arena, ir_node *, count);
    for (int i = 0; i < count; i++)
        nodes[i] = views[i]->node;
    call_broadcast(call, nodes, count);
    ir_node *widest = NULL;
    for (int i = 0; i < count; i++)
        widest = !widest || nodes[i]->rank > widest->rank ? nodes[i] : widest;
    serrate_value *items = ARENA_NEW(&call->graph->arena, serrate_value, count);
    for (int i = 0; i < count; i++)
        items[i] = expanded_like(call, views[i], widest);
    return (serrate_value){.kind = SERRATE_KIND_TUPLE, .item_count = count, .as.items = items};
}

static view **views_of(const call *call, int *count) {
    const serrate_value *tensors = call_items(call, "tensors", count);
    view **views = ARENA_NEW(&call->graph->arena, view *, *count);
    for (int i = 0; i < *count; i++)
        views[i] = call_view_of(call, &tensors[i]);
    return views;
}

static serrate_value broadcast_tensors(call *call) {
    int count;
    view **views = views_of(call, &count);
    return broadcast_together(call, views, count);
}

static serrate_value meshgrid(call *call) {
    int count;
    view **views = views_of(call, &count);
    const char *indexing = call_has(call, "indexing") ? call_text(call, "indexing") : "ij";
    bool swaps = strcmp(indexing, "xy") == 0;
    if (count == 0)
        call_fail(call, SERRATE_BAD_ARGUMENT, "meshgrid expects a non-empty TensorList");
    if (count > SERRATE_MAX_RANK)
        call_fail(call, SERRATE_BAD_ARGUMENT, "a tensor can have at most %d dimensions, not %d", SERRATE_MAX_RANK,
                  count);
    if (!swaps && strcmp(indexing, "ij") != 0)
        call_fail(call, SERRATE_BAD_ARGUMENT,
                  "torch.meshgrid: indexing must be one of \"xy\" or \"ij\", but received: %s", indexing);
    for (int i = 0; i < count; i++) {
        ir_node *x = views[i]->node;
        if (x->dtype != views[0]->node->dtype)
            call_fail(call, SERRATE_BAD_ARGUMENT, "meshgrid expects all tensors to have the same dtype");
        if (call_rank(call, x) > 1)
            shape_refuse(call->graph,
                         "torch.meshgrid: Expected 0D or 1D tensor in the tensor list but got one of shape []", &x,
                         call->hidden);
        int own = call->hidden + (swaps && i < 2 && count > 1 ? 1 - i : i);
        uint32_t units = dims_from(call->hidden, count) & ~(call_rank(call, x) > 0 ? dim_bit(own) : 0);
        views[i] = call_step(call, views[i], step_inserting_units(call->graph, x, units));
    }
    return broadcast_together(call, views, count);
}

const function expand_functions[] = {
    {"expand", "input: Tensor, size: Shape", expand},
    {"expand_copy", "input: Tensor, size: Shape", expand, CALL_COPIES},
    {"broadcast_to", "input: Tensor, size: Shape", expand},
    {"expand_as", "input: Tensor, other: Tensor", expand_as},
    {"broadcast_tensors", "tensors: Tensor | Tensors", broadcast_tensors},
    {"meshgrid", "tensors: Tensor | Tensors, *, indexing: str = None", meshgrid},
    {0},
};
