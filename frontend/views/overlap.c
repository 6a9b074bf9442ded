/* Whether two views of one base have elements in common.
 *
 * Each is described as a range along every dimension of the last tensor that both come from. They are apart if their
 * ranges miss each other along any one dimension. */
#include "frontend/views/write.h"

enum { UNTRACKED = -1 };

typedef struct region {
    slice_range ranges[SERRATE_MAX_RANK]; /* by dimension of the common source; they may cover too much */
    int rank;                             /* of the view */
    int along[SERRATE_MAX_RANK];          /* by dimension of the view: the source's that it runs along, or UNTRACKED */
    bool is_exact;
} region;

static term add(const domain *domain, term a, term b) {
    return term_binary(domain, IR_OP_ADD, a, b);
}

static term scale(const domain *domain, term a, term b) {
    return term_binary(domain, IR_OP_MUL, a, b);
}

/* Replaces `count` of the view's dimensions by `new_count` that are not tracked. */
static void splice(region *region, int first, int count, int new_count) {
    int *start = &region->along[first];
    memmove(start + new_count, start + count, (size_t)(region->rank - first - count) * sizeof *start);
    for (int i = 0; i < new_count; i++)
        start[i] = UNTRACKED;
    region->rank += new_count - count;
}

/* A bound that varies along the axes of vmap means the same in the common source only if those have stayed in place. */
static bool can_narrow(const region *region, const step *step) {
    uint32_t dims =
        step->index.dims | step->size.dims | step->bounds.start.dims | step->bounds.stop.dims | step->bounds.step.dims;
    for (int dim = 0; dim <= dims_last(dims); dim++)
        if (region->along[dim] != dim)
            return false;
    return region->along[step->dim] != UNTRACKED;
}

static void narrow(const domain *domain, region *region, const step *step) {
    if (!can_narrow(region, step)) {
        region->is_exact = false;
        region->along[step->dim] = UNTRACKED;
        return;
    }
    slice_range *range = &region->ranges[region->along[step->dim]];
    slice_range part = step_range(domain, step, range->count);
    *range = (slice_range){add(domain, range->start, scale(domain, part.start, range->step)), part.count,
                           scale(domain, range->step, part.step)};
}

static void rearrange(region *region, const view *view) {
    struct region before = *region;
    region->rank = view->step->axis_count;
    for (int dim = 0; dim < region->rank; dim++) {
        step_axis axis = view->step->axes[dim];
        bool is_kept = axis.source != STEP_NEW_AXIS && !axis.may_be_short;
        region->along[dim] = is_kept ? before.along[axis.source] : UNTRACKED;
        region->is_exact &= is_kept || ir_is_const(view->node->axes[dim].length, 1);
    }
}

static void follow(const domain *domain, region *region, const view *view) {
    const step *step = view->step;
    region->is_exact &= step->kind != STEP_REGROUP && step->kind != STEP_DIAGONAL && step->kind != STEP_WINDOWS;
    switch (step->kind) {
    case STEP_SAME:
    case STEP_BITCAST: break;
    case STEP_AXES: rearrange(region, view); break;
    case STEP_SELECT:
    case STEP_SLICE:
        narrow(domain, region, step);
        splice(region, step->dim, step->kind == STEP_SELECT, 0);
        break;
    case STEP_REGROUP: splice(region, step->dim, step->count, step->axis_count); break;
    case STEP_DIAGONAL:
        splice(region, (int)max_i64(step->dim, step->other), 1, 0);
        splice(region, (int)min_i64(step->dim, step->other), 1, 0);
        splice(region, region->rank, 0, 1);
        break;
    case STEP_WINDOWS:
        splice(region, step->dim, 1, 1);
        splice(region, region->rank, 0, 1);
        break;
    }
}

static region region_of(const domain *domain, view_list path, int first) {
    region region = {.rank = domain->shape.rank, .is_exact = true};
    for (int dim = 0; dim < region.rank; dim++) {
        region.ranges[dim] = (slice_range){term_int(domain, 0), domain_length(domain, dim), term_int(domain, 1)};
        region.along[dim] = dim;
    }
    for (int i = first; i < path.count; i++)
        follow(domain, &region, path.items[i]);
    return region;
}

/* Settles at once what one side settles, so that a ragged dimension adds no check where a regular one has decided. */
static term either(const domain *domain, term a, term b) {
    if (ir_is_const(a.node, true) || ir_is_const(b.node, true))
        return ir_is_const(a.node, true) ? a : b;
    return term_binary(domain, IR_OP_OR, a, b);
}

static term ends_before(const domain *domain, slice_range a, slice_range b) {
    term last = add(domain, a.start, scale(domain, add(domain, a.count, term_int(domain, -1)), a.step));
    return either(domain, term_binary(domain, IR_OP_LT, last, b.start),
                  term_binary(domain, IR_OP_LE, a.count, term_int(domain, 0)));
}

/* As x[0::2] and x[1::2] do, or x[0::2] and x[3]. */
static term interleave(const domain *domain, slice_range a, slice_range b) {
    term zero = term_int(domain, 0);
    term gap = term_binary(domain, IR_OP_REM, term_binary(domain, IR_OP_SUB, b.start, a.start), a.step);
    term keeps_gap = either(domain, term_binary(domain, IR_OP_EQ, term_binary(domain, IR_OP_REM, b.step, a.step), zero),
                            term_binary(domain, IR_OP_EQ, b.count, term_int(domain, 1)));
    return term_binary(domain, IR_OP_AND, term_binary(domain, IR_OP_NE, gap, zero), keeps_gap);
}

static term are_apart(const domain *domain, const region *a, const region *b) {
    term apart = term_of(ir_const(domain->graph, SERRATE_BOOL, false));
    for (int dim = 0; dim < domain->shape.rank; dim++) {
        const slice_range both[] = {a->ranges[dim], b->ranges[dim]};
        for (int side = 0; side < 2; side++) {
            apart = either(domain, apart, ends_before(domain, both[side], both[1 - side]));
            if (!ir_is_const(both[side].step.node, 1))
                apart = either(domain, apart, interleave(domain, both[side], both[1 - side]));
        }
    }
    return apart;
}

/* The source's dimension that the view's runs along, counting from the end as broadcasting does. */
static int along_from_end(const region *region, int from_end) {
    return from_end <= region->rank ? region->along[region->rank - from_end] : UNTRACKED;
}

static term coincide(const domain *domain, const region *a, const region *b) {
    term one = term_int(domain, 1);
    term same = term_of(ir_const(domain->graph, SERRATE_BOOL, a->is_exact && b->is_exact));
    for (int dim = 0; dim < domain->shape.rank && a->is_exact && b->is_exact; dim++) {
        slice_range p = a->ranges[dim];
        slice_range q = b->ranges[dim];
        bool lines_up = false;
        for (int from_end = 1; from_end <= a->rank; from_end++)
            lines_up |= along_from_end(a, from_end) == dim && along_from_end(b, from_end) == dim;
        term in_step = term_binary(domain, IR_OP_LE, p.count, one);
        if (lines_up)
            in_step = either(domain, in_step, term_binary(domain, IR_OP_EQ, p.step, q.step));
        same = term_binary(domain, IR_OP_AND, same, in_step);
        same = term_binary(domain, IR_OP_AND, same, term_binary(domain, IR_OP_EQ, p.start, q.start));
        same = term_binary(domain, IR_OP_AND, same, term_binary(domain, IR_OP_EQ, p.count, q.count));
    }
    return same;
}

/* The path without its steps that change nothing. */
static view_list steps_of(ir_graph *graph, view *view) {
    view_list path = view_path(graph, view);
    int count = 1;
    for (int i = 1; i < path.count; i++)
        if (path.items[i]->step->kind != STEP_SAME)
            path.items[count++] = path.items[i];
    path.count = count;
    return path;
}

/* An operand that may be a copy counts as one: were it not, there would only be an error to report. */
bool write_require_no_overlap(ir_graph *graph, view *target, view *operand) {
    if (target == operand)
        return true;
    if (view_first_source(target) != view_first_source(operand) ||
        view_settle(graph, target) != view_settle(graph, operand))
        return false;
    view_list a = steps_of(graph, target);
    view_list b = steps_of(graph, operand);
    int shared = 1;
    while (shared < a.count && shared < b.count && step_is_same(a.items[shared]->step, b.items[shared]->step))
        shared++;
    if (shared == a.count && shared == b.count)
        return true;
    const ir_node *common = a.items[shared - 1]->node;
    domain source = domain_of(graph, common, common->rank);
    region written = region_of(&source, a, shared);
    region read = region_of(&source, b, shared);
    term_require(&source, either(&source, are_apart(&source, &written, &read), coincide(&source, &written, &read)),
                 (term_diagnostic){SERRATE_BAD_ARGUMENT,
                                   "unsupported operation: some elements of the input tensor and the written-to tensor "
                                   "may refer to a single memory location. Please clone() the tensor before performing "
                                   "the operation."});
    return true;
}
