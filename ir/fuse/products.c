/* Choosing the products that are tiled, and what each one's stage computes.
 *
 * That is the product and its *epilogue*: the elementwise work through which alone it is read, and perhaps folds along
 * one dimension. Attention has its scores too. The end of the epilogue is stored. The stage may compute other
 * elementwise values, such as its factors, but it gets folds and checks from earlier stages, so that it is one nest of
 * loops that can run in any order. */
#include "ir/fuse/products.h"

#include "ir/graph/contraction.h"

enum {
    /* A product this small is better left to fuse with what surrounds it. */
    FEW_STEPS = 4,
    SMALL_FACTOR = 128,
    SMALL_RESULT = 32,
    /* No product of lengths up to this overflows, and one that is longer is not small. */
    LONG_LENGTH = 1024,
    STEPS_OF_A_FOLDED_PRODUCT = 512,
    MOST_VISITS = 256,
};

typedef struct chooser {
    ir_graph *graph;
    int node_count;
    int *reader_counts; /* by node: only those that are needed count, and so does being an output */
    const ir_node **products;
    bool *sets_layout;  /* by node: it is an output or is merged, so its own order of axes is the best to store */
    int *visits, visit; /* by node, the last search that came to it; and the present one */
} chooser;

/* --- Who reads what --- */

typedef struct sources {
    int count;
    ir_node *items[2 + MESSAGE_MAX_DETAILS + (2 * SERRATE_MAX_RANK)];
} sources;

static void list_sources(const ir_node *node, sources *found) {
    found->count = 0;
    /* A merge's last way reads past the views of its source, which would keep a product from being stored as those. */
    for (int i = 0; i < (node->kind == IR_MERGE ? IR_MERGE_DIVIDED : node->operand_count); i++)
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
    choice->sets_layout = ARENA_NEW(&choice->graph->arena, bool, choice->node_count);
    for (int id = 0; id < choice->node_count; id++)
        choice->sets_layout[id] = counts[id] > 0;
    for (int id = choice->node_count - 1; id >= 0; id--) {
        const ir_node *node = graph->nodes.items[id];
        if (node->kind == IR_MERGE && counts[id] > 0)
            choice->sets_layout[node->operands[IR_MERGE_SOURCE]->id] = true;
        counts[id] += node->is_required;
        sources read;
        list_sources(node, &read);
        for (int i = 0; i < read.count && counts[id] > 0; i++)
            counts[read.items[i]->id]++;
    }
}

/* --- Which products --- */

/* The dimensions of a product's factors. */
typedef struct roles {
    const ir_axis *axes;
    uint32_t rows, columns, steps;
    uint32_t parents; /* those that some length depends on */
} roles;

static roles roles_of(const ir_node *product) {
    const ir_node *terms = product->operands[0];
    ir_node *const *factors = product->combiner ? product->operands : terms->operands;
    uint32_t left = ir_varying_dims(factors[0]);
    uint32_t right = ir_varying_dims(factors[1]);
    uint32_t kept = fuse_factors(terms->axes, dims_before(terms->rank) & ~product->dims);
    roles dims = {terms->axes, kept & left & ~right, kept & right & ~left, fuse_factors(terms->axes, product->dims)};
    for (int dim = 0; dim < terms->rank; dim++)
        dims.parents |= terms->axes[dim].parents;
    return dims;
}

static bool has_rows_and_columns(roles dims) {
    return (dims.rows & ~dims.parents) && (dims.columns & ~dims.parents) && dims.steps;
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
static bool decide(ir_graph *graph, ir_node *condition) {
    element holds = false;
    ir_specialize(graph, condition, &holds);
    return holds;
}

static bool is_small(ir_graph *graph, roles dims) {
    ir_node *reasons[] = {has_at_most(graph, dims.axes, dims.steps, FEW_STEPS),
                          has_at_most(graph, dims.axes, dims.steps | dims.columns, SMALL_FACTOR),
                          has_at_most(graph, dims.axes, dims.rows | dims.columns, SMALL_RESULT)};
    return decide(graph, ir_binary(graph, IR_OP_OR, ir_binary(graph, IR_OP_OR, reasons[0], reasons[1]), reasons[2]));
}

static bool suits_tiles(ir_graph *graph, const ir_node *product) {
    return product->is_contraction && dtype_is_float(product->dtype) && has_rows_and_columns(roles_of(product)) &&
           !is_small(graph, roles_of(product));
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

/* How many times a needed node reads those that the present search has come to. */
static int count_reads(const chooser *choice, const ir_node *node) {
    sources read;
    list_sources(node, &read);
    int count = 0;
    for (int i = 0; i < read.count && choice->reader_counts[node->id] > 0; i++)
        count += choice->visits[read.items[i]->id] == choice->visit;
    return count;
}

/* Whether tiles can take in `fold` as they go: it runs along just the rows or just the columns, and the sums are short
 * enough for one panel to hold. Longer ones take far more time than storing the product does. */
static bool can_fold(ir_graph *graph, const ir_node *product, const ir_node *fold, uint32_t *folded) {
    const ir_node *items = fold->operands[0];
    uint32_t dims = fuse_factors(items->axes, fold->dims);
    if (fold->is_contraction || items->rank != product->rank || dims_count(dims) != 1 || (*folded && *folded != dims))
        return false;
    roles own = roles_of(product);
    int dim = 0;
    for (int kept = 0; dims_have(product->dims, dim) || kept++ < dims_last(dims);)
        dim++;
    *folded = dims;
    return dims_have(own.rows | own.columns, dim) && dims_count(own.steps) == 1 &&
           decide(graph, has_at_most(graph, own.axes, own.steps, STEPS_OF_A_FOLDED_PRODUCT));
}

/* The last node that all reads of the product go through, with only elementwise work and reordering on the way, and if
 * it `may_fold`, folds along one dimension. It is `last` if that is one of them. */
static int end_of_epilogue(chooser *choice, const ir_node *product, bool may_fold, const ir_node *last) {
    int end = product->id;
    int unmet = choice->reader_counts[end];
    uint32_t folded = 0;
    choice->visits[end] = ++choice->visit;
    for (int id = end + 1; id < choice->node_count && unmet > 0 && end != (last ? last->id : -1); id++) {
        const ir_node *node = choice->graph->nodes.items[id];
        int reads = count_reads(choice, node);
        if (reads == 0)
            continue;
        unmet -= reads;
        bool reorders = unmet == 0 && only_reorders(node);
        may_fold &= !reorders;
        bool joins = node->kind == IR_MAP || reorders ||
                     (node->kind == IR_REDUCE && may_fold && can_fold(choice->graph, product, node, &folded));
        if (!joins || choice->products[id])
            break;
        end = unmet == 0 && (!reorders || choice->sets_layout[id] || node == last) ? id : end;
        unmet += choice->reader_counts[id];
        choice->visits[id] = choice->visit;
    }
    return end;
}

/* Gives the nodes that the last search came to, up to `end`, to the stage of `product`. */
static void claim(chooser *choice, int first, int end, const ir_node *product) {
    for (int id = first; id <= end; id++)
        if (choice->visits[id] == choice->visit)
            choice->products[id] = product;
}

/* --- Attention --- */

static const ir_node *behind_views(const ir_node *node) {
    while (node->kind == IR_REINDEX)
        node = node->operands[0];
    return node;
}

/* The last contraction that `node` is an elementwise function of; or NULL. */
static const ir_node *product_behind(const ir_node *node, int *budget) {
    if (node->is_contraction)
        return node->combiner ? NULL : node;
    const ir_node *found = NULL;
    for (int i = 0; (node->kind == IR_MAP || only_reorders(node)) && i < node->operand_count && --*budget > 0; i++) {
        const ir_node *other = product_behind(node->operands[i], budget);
        found = other && (!found || other->id > found->id) ? other : found;
    }
    return found;
}

static const ir_node *product_of_scores(const ir_node *online) {
    return product_behind(behind_views(online->operands[0]), &(int){MOST_VISITS});
}

/* Whether one of the dimensions `among` has this length, and is no other's parent. */
static bool has_free_length(roles dims, uint32_t among, ir_node *length) {
    for (int dim = 0; dim <= dims_last(among); dim++)
        if (dims_have(among & ~dims.parents, dim) && ir_find(dims.axes[dim].length) == ir_find(length))
            return true;
    return false;
}

/* Small attention too: exp() magnifies a score's rounding, and tiles round as PyTorch does, with FMA and in order. */
static bool suits_attention(ir_graph *graph, const ir_node *online) {
    const ir_node *scores = product_of_scores(online);
    if (!scores || !has_rows_and_columns(roles_of(online)) || scores->dtype != online->dtype)
        return false;
    roles dims = roles_of(scores);
    ir_node *key_count = online->operands[0]->axes[dims_last(online->dims)].length;
    return has_free_length(dims, dims.rows | dims.columns, key_count) && dims_count(dims.steps) == 1 &&
           dtype_is_float(scores->dtype) && has_rows_and_columns(dims) &&
           !decide(graph, has_at_most(graph, dims.axes, dims.steps, FEW_STEPS));
}

/* Gives the scores to the attention's stage, and returns true, if nothing else needs them. */
static bool claim_scores(chooser *choice, const ir_node *attention) {
    const ir_node *product = product_of_scores(attention);
    const ir_node *scores = attention->operands[0];
    while (scores->kind == IR_REINDEX && choice->reader_counts[scores->id] == 1)
        scores = scores->operands[0];
    bool is_private =
        choice->reader_counts[scores->id] == 1 && end_of_epilogue(choice, product, false, scores) == scores->id;
    if (is_private)
        claim(choice, product->id, scores->id, attention);
    return is_private;
}

static void choose_attention(chooser *choice) {
    LIST(ir_node *) online = {0};
    for (int id = 0; id < choice->node_count; id++) {
        ir_node *node = choice->graph->nodes.items[id];
        if (node->other_way && !node->combiner && choice->reader_counts[id] > 0 &&
            suits_attention(choice->graph, node->other_way))
            LIST_PUSH(&choice->graph->arena, online, node);
    }
    if (online.count == 0)
        return;
    for (int i = 0; i < online.count; i++)
        ir_take_other_way(online.items[i]);
    count_readers(choice);
    for (int i = 0; i < online.count; i++)
        if (!claim_scores(choice, online.items[i]))
            ir_take_other_way(online.items[i]);
    count_readers(choice);
}

/* --- The whole --- */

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
    choose_attention(&choice);
    for (int id = count - 1; id >= 0; id--) {
        const ir_node *node = graph->nodes.items[id];
        if (choice.reader_counts[id] > 0 && !choice.products[id] &&
            (ir_is_online_attention(node) || suits_tiles(graph, node)))
            claim(&choice, id, end_of_epilogue(&choice, node, !node->combiner, NULL), node);
    }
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
