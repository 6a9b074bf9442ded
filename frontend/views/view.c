/* Taking views and reading them. Chains of views can be long, so nothing here recurses along one. */
#include "frontend/views/view.h"

#include "frontend/shapes/broadcast.h"
#include "frontend/shapes/shape.h"

static const step same = {STEP_SAME};

view *view_create_base(ir_graph *graph, ir_node *node) {
    return arena_copy(&graph->arena, &(view){node}, sizeof(view));
}

view *view_take(ir_graph *graph, view *source, const step *step) {
    struct step *kept = arena_copy(&graph->arena, step, sizeof *step);
    kept->axes = arena_copy(&graph->arena, step->axes, (size_t)step->axis_count * sizeof(step_axis));
    ir_node *x = view_read(graph, source);
    view taken = {step_read(graph, kept, x), source, kept, x, graph->write_count, .input = source->input};
    return arena_copy(&graph->arena, &taken, sizeof taken);
}

view *view_contiguous(ir_graph *graph, view *source, int hidden) {
    view *result = view_take(graph, source, &same);
    result->sharing = VIEW_IF_CONTIGUOUS;
    result->hidden = hidden;
    return result;
}

static view *take_all(ir_graph *graph, view *source, const step *steps, int count) {
    for (int i = 0; i < count; i++)
        source = view_take(graph, source, &steps[i]);
    return source;
}

static bool joins_dimensions(const step *steps, int count) {
    bool joins = false;
    for (int i = 0; i < count; i++)
        joins |= steps[i].kind == STEP_REGROUP && steps[i].count > 1;
    return joins;
}

view *view_take_or_copy(ir_graph *graph, view *source, const step *steps, int count) {
    view *first = view_take(graph, source, &same);
    first->sharing = joins_dimensions(steps, count) ? VIEW_IF_STEPS_FIT : VIEW_SHARES;
    first->last_step = take_all(graph, first, steps, count);
    return first->last_step;
}

/* The views after `end`, up to `last`. */
static view_list path_between(ir_graph *graph, const view *end, view *last) {
    view_list path = {0};
    for (const view *at = last; at != end; at = at->source)
        path.count++;
    path.items = ARENA_NEW(&graph->arena, view *, path.count);
    for (int i = path.count - 1; i >= 0; i--, last = last->source)
        path.items[i] = last;
    return path;
}

view_list view_path(ir_graph *graph, view *view) {
    return path_between(graph, NULL, view);
}

const view *view_first_source(const view *view) {
    while (view->source)
        view = view->source;
    return view;
}

/* --- Strides --- */

/* A bool: whether the steps from `first` to `last` could be taken if the former had these strides. */
static ir_node *do_steps_fit(ir_graph *graph, strides before, const view *first, view *last) {
    view_list path = path_between(graph, first, last);
    ir_node *all = ir_const(graph, SERRATE_BOOL, true);
    for (int i = 0; i < path.count; i++) {
        const view *at = path.items[i];
        strides after = strides_after(graph, &before, at->step, at->source->node, at->node);
        all = ir_binary(graph, IR_OP_AND, all, strides_allow(graph, &before, at->step, &after));
        before = after;
    }
    return all;
}

/* A bool, for a view whose source has its strides. */
static ir_node *does_share(ir_graph *graph, const view *view) {
    const strides *before = view->source->strides;
    return view->sharing == VIEW_IF_CONTIGUOUS ? strides_are_contiguous(graph, before, view->hidden)
                                               : do_steps_fit(graph, *before, view, view->last_step);
}

static view *strides_come_from(const view *view) {
    return view->source ? view->source : view->model;
}

static strides work_out_strides(ir_graph *graph, const view *view) {
    const struct view *from = strides_come_from(view);
    if (view->source && view->sharing == VIEW_SHARES)
        return strides_after(graph, from->strides, view->step, from->node, view->node);
    if (view->source && view->sharing == VIEW_IF_STEPS_FIT)
        return strides_or_packed(graph, does_share(graph, view), from->strides);
    if (view->source)
        return strides_packed(graph, view->node);
    if (view->input && shape_is_same(view->input, view->node))
        return strides_of_argument(graph, view->input);
    strides result = from ? strides_like(graph, from->strides) : strides_packed(graph, view->node);
    result.is_guess |= !view->has_known_order;
    return result;
}

const strides *view_strides(ir_graph *graph, view *view) {
    view_list pending = {0};
    for (struct view *at = view; at && !at->strides; at = strides_come_from(at))
        LIST_PUSH(&graph->arena, pending, at);
    for (int i = pending.count - 1; i >= 0; i--) {
        strides found = work_out_strides(graph, pending.items[i]);
        pending.items[i]->strides = arena_copy(&graph->arena, &found, sizeof found);
    }
    return view->strides;
}

view *view_take_or_refuse(ir_graph *graph, view *source, const step *steps, int count) {
    view *result = take_all(graph, source, steps, count);
    if (!joins_dimensions(steps, count) || view_strides(graph, source)->is_guess)
        return result;
    ir_node *fits = do_steps_fit(graph, *source->strides, source, result);
    if (fits->on_host)
        ir_require(graph, fits,
                   &(ir_diagnostic){SERRATE_BAD_ARGUMENT,
                                    "view size is not compatible with input tensor's size and stride (at least one "
                                    "dimension spans across two contiguous subspaces). Use .reshape(...) instead."});
    return result;
}

void view_refuse_unknown_strides(ir_graph *graph) {
    arena_fail(&graph->arena, SERRATE_UNSUPPORTED,
               "the effect of a write depends on whether contiguous(), reshape() or flatten() made a copy, and so on "
               "strides or sizes that are not known when the kernel is compiled; use clone() for a copy, or view() "
               "for a view");
}

/* --- Copies --- */

void view_detach(view *view) {
    *view = (struct view){view->node, .has_known_order = true, .strides = view->strides};
}

/* Settles whether a view that may be a copy is one, by guarding on its strides. */
static bool can_decide(ir_graph *graph, view *view) {
    view_strides(graph, view);
    element shares;
    if (!ir_specialize(graph, does_share(graph, view), &shares))
        return false;
    if (shares)
        view->sharing = VIEW_SHARES;
    else
        view_detach(view);
    return true;
}

view *view_settle(ir_graph *graph, view *view) {
    while (view->source && (view->sharing == VIEW_SHARES || can_decide(graph, view)))
        view = view->source ? view->source : view;
    return view;
}

/* --- Reading --- */

/* Brings a view up to date with its source, which is so itself. A write that has not reached it leaves it as it is. */
static void refresh(ir_graph *graph, view *view) {
    const struct view *source = view->source;
    bool may_differ = source->node != view->seen || source->is_in_doubt;
    bool is_open = may_differ && view->sharing != VIEW_SHARES && !can_decide(graph, view);
    if (!view->source)
        return;
    view->is_in_doubt |= is_open || source->is_in_doubt;
    view->write_count = graph->write_count;
    if (!may_differ || view->is_in_doubt)
        return;
    /* `out=` may have given the base another shape, of which the step says nothing. */
    ir_node *x = broadcast_conform(graph, source->node, view->seen, 0);
    view->node = step_read(graph, view->step, x);
    view->seen = source->node;
}

ir_node *view_read(ir_graph *graph, view *view) {
    const struct view *fresh = view;
    while (fresh->source && fresh->write_count != graph->write_count)
        fresh = fresh->source;
    view_list stale = path_between(graph, fresh, view);
    for (int i = 0; i < stale.count; i++)
        refresh(graph, stale.items[i]);
    if (view->is_in_doubt)
        view_refuse_unknown_strides(graph);
    if (view->input && graph->writes.count > 0)
        graph->inputs.items[view->input->input].is_read_after_write = true;
    return view->node;
}
