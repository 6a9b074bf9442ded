/* Choosing the products that are tiled, and what each one's stage computes.
 *
 * That is the product and its *epilogue*: the elementwise work that nothing else reads the product but through. The
 * end of the epilogue is stored. The stage may compute other elementwise values, such as its factors, but it gets folds
 * and checks from earlier stages, so that it is one nest of loops that can run in any order. */
#include "ir/fuse/products.h"

#include "ir/graph/contraction.h"

enum {
    /* A product this small is better left to fuse with what surrounds it. */
    FEW_STEPS = 4,
    SMALL_FACTOR = 128,
    SMALL_RESULT = 32,
    /* No product of lengths up to this overflows, and one that is longer is not small. */
    LONG_LENGTH = 256,
};

typedef struct chooser {
    ir_graph *graph;
    int node_count;
    int *reader_counts; /* by node: only those that are needed count, and so does being an output */
    const ir_node **products;
    int *visits; /* by node: the id of the last product whose readers led to it */
} chooser;

/* --- Who reads what --- */

typedef struct sources {
    int count;
    ir_node *items[2 + MESSAGE_MAX_DETAILS + (2 * SERRATE_MAX_RANK)];
} sources;

static void list_sources(const ir_node *node, sources *found) {
    found->count = 0;
    for (int i = 0; i < node->operand_count; i++)
        found->items[found->count++] = ir_find(node->operands[i]);
    for (int dim = 0; node->indices && dim < node->operands[0]->rank; dim++)
        if (node->indices[dim].value)
            found->items[found->count++] = ir_find(node->indices[dim].value);
    for (int dim = 0; dim < node->rank; dim++)
        found->items[found->count++] = ir_find(node->axes[dim].length);
}

static void count_readers(chooser *choice) {
    const ir_graph *graph = choice->graph;
    int *counts = choice->reader_counts = ARENA_NEW(&choice->graph->arena, int, choice->node_count);
    for (int i = 0; i < graph->results.count; i++)
        if (graph->results.items[i].argument < 0)
            counts[graph->results.items[i].value->id]++;
    for (int i = 0; i < graph->writes.count; i++) {
        const ir_write *write = &graph->writes.items[i];
        counts[write->value->id] += write->patches.count == 0;
        for (int j = 0; j < write->patches.count; j++)
            counts[write->patches.items[j].value->id]++;
    }
    for (int id = choice->node_count - 1; id >= 0; id--) {
        const ir_node *node = graph->nodes.items[id];
        counts[id] += node->is_required;
        sources read;
        list_sources(node, &read);
        for (int i = 0; i < read.count && counts[id] > 0; i++)
            counts[read.items[i]->id]++;
    }
}

/* --- Which products --- */

/* The dimensions of a product's operand. */
typedef struct roles {
    const ir_axis *axes;
    uint32_t rows, columns, steps;
} roles;

static roles roles_of(const ir_node *product) {
    const ir_node *terms = product->operands[0];
    uint32_t left = ir_varying_dims(terms->operands[0]);
    uint32_t right = ir_varying_dims(terms->operands[1]);
    uint32_t kept = fuse_factors(terms->axes, dims_before(terms->rank) & ~product->dims);
    return (roles){terms->axes, kept & left & ~right, kept & right & ~left, fuse_factors(terms->axes, product->dims)};
}

/* Whether a guard may depend on it. A number of rows may not, so that it never causes a compile. */
static bool is_width(const ir_node *length, int depth) {
    enum { DEEPEST = 6 };
    if (length->kind == IR_CONST || length->kind == IR_SIZE)
        return length->has_example && (length->kind == IR_CONST || length->dim > 0);
    bool holds = length->kind == IR_MAP && length->on_host && depth < DEEPEST;
    for (int i = 0; holds && i < length->operand_count; i++)
        holds = is_width(ir_find(length->operands[i]), depth + 1);
    return holds;
}

/* Whether `dims` have at most `limit` elements, as a bool on the host. It is false unless they are all widths. */
static ir_node *has_at_most(ir_graph *graph, const ir_axis *axes, uint32_t dims, int64_t limit) {
    ir_node *count = ir_int(graph, 1);
    for (int dim = 0; dim <= dims_last(dims); dim++) {
        ir_node *length = ir_find(axes[dim].length);
        if (dims_have(dims, dim) && !is_width(length, 0))
            return ir_const(graph, SERRATE_BOOL, false);
        if (dims_have(dims, dim))
            count = ir_binary(graph, IR_OP_MUL, count, ir_binary(graph, IR_OP_MIN, length, ir_int(graph, LONG_LENGTH)));
    }
    return ir_binary(graph, IR_OP_LE, count, ir_int(graph, limit));
}

/* Commits the graph to calls with the same answer. */
static bool is_small(ir_graph *graph, roles dims) {
    ir_node *reasons[] = {has_at_most(graph, dims.axes, dims.steps, FEW_STEPS),
                          has_at_most(graph, dims.axes, dims.steps | dims.columns, SMALL_FACTOR),
                          has_at_most(graph, dims.axes, dims.rows | dims.columns, SMALL_RESULT)};
    element holds = false;
    ir_specialize(graph, ir_binary(graph, IR_OP_OR, ir_binary(graph, IR_OP_OR, reasons[0], reasons[1]), reasons[2]),
                  &holds);
    return holds;
}

static bool suits_tiles(ir_graph *graph, const ir_node *product) {
    if (!product->is_contraction || !dtype_is_float(product->dtype))
        return false;
    roles dims = roles_of(product);
    uint32_t parents = 0;
    for (int dim = 0; dim < product->operands[0]->rank; dim++)
        parents |= dims.axes[dim].parents;
    return (dims.rows & ~parents) && (dims.columns & ~parents) && dims.steps && !is_small(graph, dims);
}

/* --- Epilogues --- */

/* Whether it has each element of its operand just once. */
static bool only_reorders(const ir_node *node) {
    if (node->kind != IR_REINDEX || node->operand_count > 1)
        return false;
    const ir_node *source = node->operands[0];
    uint32_t passed = 0;
    for (int dim = 0; dim < source->rank; dim++) {
        ir_index index = node->indices[dim];
        if (ir_is_const(source->axes[dim].length, 1) && (!index.value || ir_is_const(index.value, 0)))
            continue;
        if (index.value || dims_have(passed, index.dim) ||
            ir_find(source->axes[dim].length) != ir_find(node->axes[index.dim].length))
            return false;
        passed |= dim_bit(index.dim);
    }
    return passed == fuse_factors(node->axes, dims_before(node->rank));
}

/* How many times a needed node reads those that the readers of `product` have led to. */
static int count_reads(const chooser *choice, const ir_node *node, const ir_node *product) {
    sources read;
    list_sources(node, &read);
    int count = 0;
    for (int i = 0; i < read.count && choice->reader_counts[node->id] > 0; i++)
        count += choice->visits[read.items[i]->id] == product->id;
    return count;
}

/* The last node that all reads of the product go through, with only elementwise work and reordering on the way. */
static int end_of_epilogue(chooser *choice, const ir_node *product) {
    int end = product->id;
    int unmet = choice->reader_counts[end];
    choice->visits[end] = product->id;
    for (int id = end + 1; id < choice->node_count && unmet > 0; id++) {
        const ir_node *node = choice->graph->nodes.items[id];
        int reads = count_reads(choice, node, product);
        if (reads == 0)
            continue;
        unmet -= reads;
        if (choice->products[id] || (node->kind != IR_MAP && !(unmet == 0 && only_reorders(node))))
            break;
        end = unmet == 0 ? id : end;
        unmet += choice->reader_counts[id];
        choice->visits[id] = product->id;
    }
    return end;
}

static void claim_epilogue(chooser *choice, const ir_node *product) {
    for (int id = end_of_epilogue(choice, product); id >= product->id; id--)
        if (choice->visits[id] == product->id)
            choice->products[id] = product;
}

static bool has_contraction(const ir_graph *graph) {
    for (int id = 0; id < graph->nodes.count; id++)
        if (graph->nodes.items[id]->is_contraction)
            return true;
    return false;
}

/* Of two products that meet in one formula, the later one has it as its epilogue. */
const ir_node **fuse_choose_products(ir_graph *graph) {
    if (!has_contraction(graph))
        return NULL;
    int count = graph->nodes.count;
    chooser choice = {graph, count, .products = ARENA_NEW(&graph->arena, const ir_node *, count),
                      .visits = ARENA_NEW(&graph->arena, int, count)};
    count_readers(&choice);
    for (int id = count - 1; id >= 0; id--)
        if (choice.reader_counts[id] > 0 && suits_tiles(graph, graph->nodes.items[id]))
            claim_epilogue(&choice, graph->nodes.items[id]);
    const ir_node **products = ARENA_NEW(&graph->arena, const ir_node *, graph->nodes.count);
    for (int id = 0; id < count; id++)
        products[id] = choice.products[id];
    return products;
}

bool fuse_tiles_need_buffer(const fusion *fusion, const ir_node *node, bool needs_loops) {
    const ir_node *own = fuse_product_of(fusion, node);
    const struct fuse_uses *uses = &fusion->uses[node->id];
    for (int i = 0; i < uses->count; i++) {
        const ir_node *tiled = uses->items[i]->stage->product;
        if (own ? tiled != own || uses->count > 1 : tiled && (needs_loops || node->kind == IR_CHECK))
            return true;
    }
    return false;
}
