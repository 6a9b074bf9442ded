/* A plan's library_sizes_fn, as C: the bounds of runtime/freestanding/bounds.h, on each value that a length comes from.
 */
#include "frontend/aot/build.h"

#include "runtime/plan/stage.h"

#include <inttypes.h>

typedef struct sizer {
    arena *arena;
    const ir_graph *graph;
    bool *is_needed; /* by node */
    text calls;      /* of query.h's functions, which come after the bounds */
} sizer;

/* Others could be any number, as far as an int64 goes. */
static bool is_followed(const ir_node *node) {
    return !dtype_is_float(node->dtype) && node->dtype != SERRATE_UINT64;
}

static const char *bound_of(sizer *sizes, const ir_node *node) {
    sizes->is_needed[node->id] = true;
    return arena_format(sizes->arena, "b%d", node->id);
}

static const char *argument_of(const sizer *sizes, const ir_node *node) {
    return arena_format(sizes->arena, "arguments[%d].as", sizes->graph->inputs.items[node->input].argument);
}

/* NULL unless the node is a constant or is given with the call. */
static const char *exact_value(const sizer *sizes, const ir_node *node) {
    if (node->kind == IR_SIZE)
        return arena_format(sizes->arena, "%s.tensor->sizes[%d]", argument_of(sizes, node), node->dim);
    if (node->kind == IR_NUMBER && is_followed(node) && sizes->graph->inputs.items[node->input].argument != PLAN_SEED)
        return arena_format(sizes->arena, "%s.%s", argument_of(sizes, node),
                            node->dtype == SERRATE_BOOL ? "boolean" : "integer");
    return node->kind == IR_CONST && is_followed(node) ? quote_int64(sizes->arena, node->bits) : NULL;
}

/* The "low" or the "high" of a length. */
static const char *limit_of(sizer *sizes, const ir_node *length, const char *which) {
    const char *exact = exact_value(sizes, length);
    if (exact && length->kind != IR_NUMBER)
        return exact;
    return arena_format(sizes->arena, "max_i64(%s.%s, 0)", bound_of(sizes, length), which);
}

static const char *times(const sizer *sizes, const char *a, const char *b) {
    return strcmp(a, "1") == 0 ? b : arena_format(sizes->arena, "saturating_mul(%s, %s)", a, b);
}

/* `product` times the limits of `dims`. */
static const char *times_lengths(sizer *sizes, const char *product, const ir_axis *axes, uint32_t dims,
                                 const char *which) {
    for (int dim = 0; dim <= dims_last(dims); dim++)
        if (dims_have(dims, dim))
            product = times(sizes, product, limit_of(sizes, axes[dim].length, which));
    return product;
}

/* The most positions that the axes `dims` have together. The total of a ragged one counts its parents' too. */
static const char *count_of(sizer *sizes, const ir_axis *axes, uint32_t dims) {
    int dim = dims_last(dims);
    if (dim < 0)
        return "1";
    uint32_t parents = axes[dim].parents;
    uint32_t rest = dims & ~dim_bit(dim);
    if (!parents || (parents & ~dims))
        return times(sizes, count_of(sizes, axes, rest), limit_of(sizes, axes[dim].length, "high"));
    const char *total = arena_format(sizes->arena, "%s.total", bound_of(sizes, axes[dim].length));
    return times_lengths(sizes, total, axes, rest & ~parents, "high");
}

static const char *element_count(sizer *sizes, const ir_node *node) {
    return count_of(sizes, node->axes, dims_before(node->rank));
}

static const char *between(sizer *sizes, const char *low, const char *high, const ir_node *node) {
    return arena_format(sizes->arena, "bound_between(%s, %s, %s)", low, high, element_count(sizes, node));
}

/* Each element of `node` is some element of `source`. */
static const char *drawn_from(sizer *sizes, const ir_node *source, const ir_node *node) {
    const char *name = bound_of(sizes, source);
    return between(sizes, arena_format(sizes->arena, "%s.low", name), arena_format(sizes->arena, "%s.high", name),
                   node);
}

/* The address of the bound of an operand, which may lack the shape of `node`. */
static const char *operand_of(sizer *sizes, const ir_node *operand, const ir_node *node) {
    if (operand->rank == node->rank)
        return arena_format(sizes->arena, "&%s", bound_of(sizes, operand));
    return arena_format(sizes->arena, "(bound[]){%s}", drawn_from(sizes, operand, node));
}

static const char *operator_name(ir_op op) {
#define PLAN_OPERATOR(name) \
    if (op == IR_OP_##name) \
        return "PLAN_" #name;
    PLAN_OPERATORS(PLAN_OPERATOR)
#undef PLAN_OPERATOR
    return NULL;
}

static const char *bound_map(sizer *sizes, const ir_node *node) {
    int last = node->operand_count - 1;
    /* A mask depends on values, which say little about it. */
    bool is_mask = node->dtype == SERRATE_BOOL && (node->op == IR_OP_CAST || !node->on_host);
    if (is_mask || !is_followed(node->operands[last]) || (node->op != IR_OP_CAST && !operator_name(node->op)))
        return NULL;
    const char *operands[3];
    for (int i = 0; i < 3; i++)
        operands[i] = operand_of(sizes, node->operands[i < last ? i : last], node);
    if (node->op == IR_OP_CAST)
        return arena_format(sizes->arena, "*%s", operands[0]);
    return arena_format(sizes->arena, "bound_of_map(%s, %s, %s, %s, %s)", operator_name(node->op), operands[0],
                        operands[1], operands[2], element_count(sizes, node));
}

/* If it only moves or repeats whole axes, the total is kept. */
static const char *bound_reindex(sizer *sizes, const ir_node *node) {
    const ir_node *source = node->operands[0];
    uint32_t used = 0;
    for (int dim = 0; dim < source->rank; dim++) {
        if (node->indices[dim].value || dims_have(used, node->indices[dim].dim))
            return drawn_from(sizes, source, node);
        used |= dim_bit(node->indices[dim].dim);
    }
    const char *name = bound_of(sizes, source);
    const char *total = times_lengths(sizes, arena_format(sizes->arena, "%s.total", name), node->axes,
                                      dims_before(node->rank) & ~used, "high");
    return arena_format(sizes->arena, "(bound){%s.low, %s.high, min_i64(%s, %s.total)}", name, name, total,
                        drawn_from(sizes, source, node));
}

static const char *bound_fold(sizer *sizes, const ir_node *node) {
    const ir_node *items = node->operands[node->kind == IR_SCATTER];
    if (node->combiner || !is_followed(node->operands[0]) || (node->kind == IR_SCAN && node->operand_count > 1))
        return NULL;
    uint32_t dims = node->kind == IR_REDUCE ? node->dims
                    : node->kind == IR_SCAN ? dim_bit(node->dim)
                                            : dims_before(items->rank);
    const char *fewest = node->kind == IR_REDUCE ? times_lengths(sizes, "1", items->axes, dims, "low")
                         : node->kind == IR_SCAN ? "1"
                                                 : "0";
    return arena_format(sizes->arena, "bound_of_fold(%s, %s, %s, %s, %s, %s)", operator_name(node->op),
                        operand_of(sizes, node->operands[0], items), fewest, count_of(sizes, items->axes, dims),
                        node->kind == IR_SCAN ? "true" : "false", element_count(sizes, node));
}

static const char *bound_position(sizer *sizes, const ir_node *node, const ir_axis *axes, uint32_t dims) {
    return between(sizes, "0", arena_format(sizes->arena, "max_i64(%s, 1) - 1", count_of(sizes, axes, dims)), node);
}

/* As if it were computed in int64. NULL if it could be anything. */
static const char *wide_bound(sizer *sizes, const ir_node *node) {
    const char *exact = exact_value(sizes, node);
    switch (node->kind) {
    case IR_CONST:
    case IR_NUMBER:
    case IR_SIZE: return exact ? between(sizes, exact, exact, node) : NULL;
    case IR_INPUT:
        if (sizes->graph->inputs.items[node->input].lengths_of >= 0)
            break;
        return arena_format(sizes->arena, "bound_of_values(%s.tensor)", argument_of(sizes, node));
    case IR_ROW_LENGTH:
        return arena_format(sizes->arena, "bound_of_rows(%s.tensor, %d)", argument_of(sizes, node), node->dim);
    case IR_IOTA: return bound_position(sizes, node, node->axes, node->dims ? node->dims : dim_bit(node->dim));
    case IR_ARGSORT: return bound_position(sizes, node, node->axes, dim_bit(node->dim));
    case IR_FILTER: return bound_position(sizes, node, node->operands[0]->axes, dim_bit(node->rank - 1));
    case IR_MAP: return bound_map(sizes, node);
    case IR_CHECK: return arena_format(sizes->arena, "*%s", operand_of(sizes, node->operands[0], node));
    case IR_MARK:
    case IR_SORTED:
    case IR_PACKED: return bound_of(sizes, node->operands[0]);
    case IR_MERGE: return bound_of(sizes, node->operands[IR_MERGE_SOURCE]);
    case IR_REINDEX: return bound_reindex(sizes, node);
    case IR_REDUCE:
    case IR_SCAN:
    case IR_SCATTER: return bound_fold(sizes, node);
    case IR_STRIDE:
    case IR_VARIABLE: break;
    }
    return NULL;
}

static const char *bound_node(sizer *sizes, const ir_node *node) {
    const char *wide = wide_bound(sizes, node);
    const char *lowest = quote_int64(sizes->arena, ir_identity(IR_OP_MAX, node->dtype));
    const char *highest =
        node->dtype == SERRATE_BOOL ? "1" : quote_int64(sizes->arena, ir_identity(IR_OP_MIN, node->dtype));
    if (!wide)
        return between(sizes, lowest, highest, node);
    if (node->dtype == SERRATE_INT64)
        return wide;
    return arena_format(sizes->arena, "bound_in_range((bound[]){%s}, %s, %s, %s)", wide, lowest, highest,
                        element_count(sizes, node));
}

static void add_scratches(sizer *sizes, const fuse_stage *stage, int number) {
    bool *is_added = ARENA_NEW(sizes->arena, bool, stage->scratch_count);
    for (int i = 0; i < stage->uses.count; i++) {
        const fuse_scratch *scratch = stage->uses.items[i]->scratch;
        if (!scratch || is_added[scratch->id])
            continue;
        is_added[scratch->id] = true;
        int64_t item_bytes = serrate_dtype_size(scratch->node->dtype);
        const char *size =
            quote_int64(sizes->arena, item_bytes * (scratch->node->kind == IR_ARGSORT ? STAGE_SORT_ROOM : 1));
        for (int dim = 0; dim < scratch->node->rank; dim++)
            if (dims_have(scratch->dims, dim))
                size = times(sizes, size, limit_of(sizes, scratch->lengths[dim]->node, "high"));
        text_append(&sizes->calls, "    query_add_scratch(query, %d, %s);\n", number, size);
    }
}

void build_write_sizes(const ir_program *program, const char *symbol, text *out) {
    const fusion *fusion = program->fusion;
    const ir_graph *graph = program->graph;
    arena *arena = &program->graph->arena;
    sizer sizes = {arena, graph, ARENA_NEW(arena, bool, graph->nodes.count), {arena}};
    text_append(&sizes.calls, "    (void)arguments, (void)query;\n");
    for (int id = graph->inputs.count; id < fusion->buffers.count; id++) {
        const fuse_buffer *buffer = fusion->buffers.items[id];
        text_append(&sizes.calls, "    query_add_buffer(query, %d, %s);\n", id,
                    count_of(&sizes, buffer->axes, dims_before(buffer->type.rank)));
    }
    for (int stage = 0; stage < fusion->stages.count; stage++)
        add_scratches(&sizes, fusion->stages.items[stage], stage);

    /* A node refers only to earlier ones, so going backwards finds all that are needed. */
    const char **bounds = ARENA_NEW(arena, const char *, graph->nodes.count);
    for (int id = graph->nodes.count - 1; id >= 0; id--)
        bounds[id] = sizes.is_needed[id] ? bound_node(&sizes, graph->nodes.items[id]) : NULL;
    text_append(out, "static void %s_sizes(const serrate_value *arguments, library_query *query) {\n", symbol);
    for (int id = 0; id < graph->nodes.count; id++)
        if (bounds[id])
            text_append(out, "    const bound b%d = %s;\n", id, bounds[id]);
    text_append(out, "%s}\n", sizes.calls.chars);
}
