/* Planning a reshape.
 *
 * The old and the new shape are cut into *groups* that have equally many elements, and each group is a step of its own.
 * For [b, t, 12] to [b, t, 3, 4] only the last dimension has to change. */
#include "frontend/views/regroup.h"

#include "frontend/shapes/broadcast.h"

/* Some adjacent dimensions of the source, and the new sizes for them. */
typedef struct group {
    int first, end;
    const wanted_size *sizes;
    int count;
} group;

typedef struct planner {
    const regrouping *request;
    domain whole;
    step_list steps; /* from the last dimension to the first, so that no step renumbers those of a later one */
    const char *mismatch;
    LIST(term) details;
} planner;

const char *regroup_show(arena *arena, const wanted_size *sizes, int count) {
    static const char *const words[] = {[SIZE_GIVEN] = "{}", [SIZE_INFERRED] = "-1", [SIZE_RAGGED] = "None"};
    text out = {arena};
    text_append(&out, "[");
    for (int i = 0; i < count; i++)
        text_append(&out, "%s%s", i ? ", " : "", words[sizes[i].kind]);
    text_append(&out, "]");
    return out.chars;
}

static void require(const planner *planner, term ok, const char *pattern) {
    term_require_with(&planner->whole, ok, SERRATE_BAD_ARGUMENT, pattern, planner->details.items,
                      planner->details.count);
}

static term compare(const planner *planner, ir_op op, term a, term b) {
    return term_binary(&planner->whole, op, a, b);
}

static term old_count(const planner *planner, group group) {
    return domain_count(&planner->whole, dims_from(group.first, group.end - group.first));
}

/* The product of the sizes that are given. */
static term new_count(const planner *planner, group group) {
    term count = term_int(&planner->whole, 1);
    for (int i = group.count - 1; i >= 0; i--)
        if (group.sizes[i].kind == SIZE_GIVEN)
            count = term_grow(&planner->whole, IR_OP_MUL, group.sizes[i].size, count);
    return count;
}

static int find_size(group group, int kind) {
    for (int i = 0; i < group.count; i++)
        if ((int)group.sizes[i].kind == kind)
            return i;
    return -1;
}

static void add_step(planner *planner, int dim, int count, const step_axis *axes, int axis_count) {
    LIST_PUSH(&planner->whole.graph->arena, planner->steps,
              {STEP_REGROUP, dim, .count = count, .axis_count = axis_count, .axes = axes});
}

static void add_join(planner *planner, int first, int end) {
    static const step_axis all = {0};
    if (end - first != 1)
        add_step(planner, first, end - first, &all, 1);
}

static void add_group(planner *planner, group group) {
    if (group.count == 1) {
        add_join(planner, group.first, group.end);
        return;
    }
    step_axis *axes = ARENA_NEW(&planner->whole.graph->arena, step_axis, group.count);
    for (int i = 0; i < group.count; i++)
        axes[i].length = group.sizes[i].kind == SIZE_GIVEN
                             ? group.sizes[i].size
                             : compare(planner, IR_OP_DIV, old_count(planner, group), new_count(planner, group));
    if (group.count > 0 || group.end > group.first)
        add_step(planner, group.first, group.end - group.first, axes, group.count);
}

/* --- Regular dimensions --- */

static bool is_known(term size) {
    return ir_find(size.node)->has_example && ir_find(size.node)->on_host;
}

/* The first or the last `dim_count` dimensions and `size_count` sizes. */
static group end_of(group all, bool at_back, int dim_count, int size_count) {
    return at_back ? (group){all.end - dim_count, all.end, all.sizes + all.count - size_count, size_count}
                   : (group){all.first, all.first + dim_count, all.sizes, size_count};
}

/* Whether a group's two sides have equally many elements. If that only shows in the call being traced, a guard makes
 * it hold in the others. An answer of no needs none, since larger groups are always right. */
static bool is_balanced(const planner *planner, group group) {
    term old = old_count(planner, group);
    term new = new_count(planner, group);
    bool is_unequal = is_known(old) && is_known(new) && ir_find(old.node)->bits != ir_find(new.node)->bits;
    return find_size(group, SIZE_INFERRED) < 0 && !is_unequal && broadcast_are_equal(planner->whole.graph, old, new);
}

/* Takes the smallest group off one end. A size that is always one is a group by itself. */
static bool peel(const planner *planner, group *rest, bool at_back, group *peeled) {
    int dim_limit = rest->end - rest->first;
    for (int total = 1; total <= dim_limit + rest->count; total++) {
        for (int dim_count = (int)max_i64(total - rest->count, 0); dim_count <= min_i64(total, dim_limit);
             dim_count++) {
            int size_count = total - dim_count;
            group part = end_of(*rest, at_back, dim_count, size_count);
            bool fits = dim_count > 0 && size_count > 0
                            ? is_balanced(planner, part)
                            : total == 1 && find_size(part, SIZE_INFERRED) < 0 &&
                                  ir_find(old_count(planner, part).node) == new_count(planner, part).node;
            if (!fits)
                continue;
            *peeled = part;
            *rest = end_of(*rest, !at_back, dim_limit - dim_count, rest->count - size_count);
            return true;
        }
    }
    return false;
}

static void require_same_count(const planner *planner, group all) {
    term zero = term_int(&planner->whole, 0);
    term old = old_count(planner, all);
    term new = new_count(planner, all);
    if (find_size(all, SIZE_INFERRED) < 0) {
        require(planner, compare(planner, IR_OP_EQ, old, new), planner->mismatch);
        return;
    }
    term whole_part = compare(planner, IR_OP_MUL, compare(planner, IR_OP_DIV, old, new), new);
    require(planner, compare(planner, IR_OP_EQ, whole_part, old), planner->mismatch);
    const regrouping *request = planner->request;
    arena *arena = &request->graph->arena;
    require(planner, compare(planner, IR_OP_NE, new, zero),
            arena_format(arena,
                         "cannot reshape tensor of 0 elements into shape %s because the unspecified dimension size -1 "
                         "can be any value and is ambiguous",
                         regroup_show(arena, request->sizes, request->count)));
}

static void plan_regular(planner *planner, group all) {
    ir_graph *graph = planner->whole.graph;
    require_same_count(planner, all);
    /* Any two empty shapes have the same elements, even if no part of one matches a part of the other. */
    term is_empty = compare(planner, IR_OP_EQ, old_count(planner, all), term_int(&planner->whole, 0));
    bool may_peel =
        !is_known(is_empty) || !ir_find(is_empty.node)->bits || broadcast_decide(graph, is_empty) == VERDICT_NO;

    group front[2 * SERRATE_MAX_RANK];
    int front_count = 0;
    while (may_peel && peel(planner, &all, false, &front[front_count]))
        front_count++;
    for (group back; may_peel && peel(planner, &all, true, &back);)
        add_group(planner, back);
    if (find_size(all, SIZE_INFERRED) < 0) {
        term matches = compare(planner, IR_OP_EQ, old_count(planner, all), new_count(planner, all));
        if (broadcast_decide(graph, matches) != VERDICT_YES)
            require(planner, matches, planner->mismatch);
    }
    add_group(planner, all);
    while (front_count > 0)
        add_group(planner, front[--front_count]);
}

/* --- Ragged dimensions --- */

static uint32_t ragged_dims(const planner *planner, group group) {
    uint32_t ragged = 0;
    for (int dim = group.first; dim < group.end; dim++)
        ragged |= planner->whole.shape.axes[dim].parents >> planner->request->hidden ? dim_bit(dim) : 0;
    return ragged;
}

static int first_of(uint32_t dims) {
    return __builtin_ctz(dims);
}

/* Where the dimensions end that the sizes before a -1 replace. The others are joined with the ragged one. */
static int end_of_outer_dims(const planner *planner, group outer) {
    term wanted = new_count(planner, outer);
    for (int end = outer.end; end > outer.first && outer.count > 0; end--)
        if (broadcast_are_equal(planner->whole.graph, old_count(planner, (group){outer.first, end}), wanted))
            return end;
    return outer.count == 0 || ir_is_const(wanted.node, 1) ? outer.first : outer.end;
}

/* A -1 stands for the ragged dimensions, and for what the other sizes leave of their neighbours. */
static void plan_inferred_ragged(planner *planner, group all, int inferred) {
    uint32_t ragged = ragged_dims(planner, all);
    group outer = {all.first, first_of(ragged), all.sizes, inferred};
    group inner = {dims_last(ragged) + 1, all.end, all.sizes + inferred + 1, all.count - inferred - 1};
    term fills = compare(planner, IR_OP_EQ, old_count(planner, inner), new_count(planner, inner));
    bool is_taken_whole = inner.count == 0 && inner.end > inner.first;
    int joined_end = inner.first;
    if (is_taken_whole) {
        joined_end = inner.end;
    } else if (broadcast_decide(planner->whole.graph, fills) == VERDICT_NO) {
        plan_regular(planner, (group){inner.first, inner.end, inner.sizes - 1, inner.count + 1});
        joined_end++;
    } else {
        plan_regular(planner, inner);
    }
    outer.end = end_of_outer_dims(planner, outer);
    add_join(planner, outer.end, joined_end);
    plan_regular(planner, outer);
}

static void plan(planner *planner, group all) {
    uint32_t ragged = ragged_dims(planner, all);
    int inferred = find_size(all, SIZE_INFERRED);
    int marked = find_size(all, SIZE_RAGGED);
    /* A None after the -1 counts ragged dimensions from the end. */
    bool from_end = inferred >= 0 && marked > inferred;
    for (int i = marked; from_end && i < all.count; i++)
        marked = all.sizes[i].kind == SIZE_RAGGED ? i : marked;
    if (ragged && marked >= 0) {
        int dim = from_end ? dims_last(ragged) : first_of(ragged);
        plan(planner, (group){dim + 1, all.end, all.sizes + marked + 1, all.count - marked - 1});
        plan(planner, (group){all.first, dim, all.sizes, marked});
    } else if (ragged && inferred >= 0) {
        plan_inferred_ragged(planner, all, inferred);
    } else if (ragged || marked >= 0) {
        require(planner, term_of(ir_const(planner->whole.graph, SERRATE_BOOL, false)), planner->mismatch);
        arena_fail(&planner->whole.graph->arena, SERRATE_BAD_ARGUMENT,
                   "the new shape does not keep a ragged dimension");
    } else {
        plan_regular(planner, all);
    }
}

step_list regroup_steps(const regrouping *request) {
    arena *arena = &request->graph->arena;
    planner planner = {request, domain_of(request->graph, request->x, request->x->rank), .mismatch = request->mismatch};
    group all = {request->first, request->end, request->sizes, request->count};
    for (int i = 0; i < all.count; i++)
        if (all.sizes[i].kind == SIZE_GIVEN)
            LIST_PUSH(arena, planner.details, all.sizes[i].size);
    uint32_t ragged = ragged_dims(&planner, all);
    const char *shown = regroup_show(arena, all.sizes, all.count);
    if (ragged)
        planner.mismatch = arena_format(arena,
                                        "shape '%s' is invalid for an input with ragged dimension %d. None or -1 keeps "
                                        "that dimension, and the sizes on each side of it must keep their product",
                                        shown, first_of(ragged) - request->hidden);
    else if (find_size(all, SIZE_RAGGED) >= 0)
        planner.mismatch = arena_format(arena, "shape '%s' is invalid for an input with no ragged dimension", shown);
    else
        LIST_PUSH(arena, planner.details, old_count(&planner, all));
    plan(&planner, all);
    return planner.steps;
}
