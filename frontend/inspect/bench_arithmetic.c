/* Counting a call's floating-point operations, and the kernel that shows how many the machine can do.
 * Each is a revision of a traced graph, so ragged and filtered sizes are counted exactly, by the code that has them. */
#include "frontend/inspect/bench.h"

#include "frontend/shapes/domain.h"
#include "ir/graph/combiner.h"

static void forget_outputs(ir_graph *graph) {
    graph->results.count = graph->writes.count = 0;
}

static void add_result(ir_graph *graph, ir_node *value) {
    LIST_PUSH(&graph->arena, graph->results, {value, -1});
}

/* --- Counting --- */

/* A math function counts as the instructions that it takes. */
static int flops_of(ir_op op, serrate_dtype dtype) {
    if (!dtype_is_float(dtype) || op == IR_OP_CAST || op == IR_OP_BITCAST || op == IR_OP_SELECT)
        return 0;
    if (ir_ops[op].max_ulp > 0)
        return ir_ops[op].cost;
    return op == IR_OP_FMA ? 2 : 1;
}

static bool *find_needed(ir_graph *graph) {
    bool *is_needed = ARENA_NEW(&graph->arena, bool, graph->nodes.count);
    for (int i = 0; i < graph->results.count; i++)
        is_needed[graph->results.items[i].value->id] |= graph->results.items[i].argument < 0;
    for (int i = 0; i < graph->writes.count; i++) {
        const ir_write *write = &graph->writes.items[i];
        is_needed[write->value->id] |= write->patches.count == 0;
        for (int j = 0; j < write->patches.count; j++)
            is_needed[write->patches.items[j].value->id] = true;
    }
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        const ir_node *node = graph->nodes.items[id];
        for (int i = 0; is_needed[id] && i < node->operand_count; i++)
            is_needed[node->operands[i]->id] = true;
        for (int dim = 0; is_needed[id] && dim < node->rank; dim++)
            is_needed[node->axes[dim].length->id] = true;
        for (int dim = 0; is_needed[id] && node->indices && dim < node->operands[0]->rank; dim++)
            if (node->indices[dim].value)
                is_needed[node->indices[dim].value->id] = true;
    }
    return is_needed;
}

/* Operations for each element of one shape, by bench_width. */
typedef struct shape_tally {
    ir_node *element_count;
    int64_t flops[WIDTH_COUNT];
} shape_tally;

typedef LIST(shape_tally) shape_tallies;

static void tally(ir_graph *graph, shape_tallies *tallies, const ir_node *items, serrate_dtype dtype, int flops) {
    if (flops == 0 || items->rank == 0)
        return;
    domain whole = domain_of(graph, items, items->rank);
    ir_node *count = domain_count(&whole, dims_before(items->rank)).node;
    int at = 0;
    while (at < tallies->count && tallies->items[at].element_count != count)
        at++;
    if (at == tallies->count)
        LIST_PUSH(&graph->arena, *tallies, {count});
    tallies->items[at].flops[dtype == SERRATE_FLOAT64 ? WIDTH_64 : WIDTH_32] += flops;
}

static void tally_node(ir_graph *graph, shape_tallies *tallies, const ir_node *node) {
    if (node->kind == IR_MAP) {
        serrate_dtype dtype = node->operands[node->operand_count - 1]->dtype;
        tally(graph, tallies, node, dtype, flops_of(node->op, dtype));
    } else if (node->combiner) {
        const ir_formula *step = node->combiner->step;
        for (int i = 0; i < step->line_count; i++) {
            if (step->lines[i].kind != IR_MAP)
                continue;
            serrate_dtype dtype = ir_formula_operand_dtype(step, &step->lines[i]);
            tally(graph, tallies, node->operands[0], dtype, flops_of(step->lines[i].op, dtype));
        }
    } else if (node->kind == IR_REDUCE || node->kind == IR_SCAN || node->kind == IR_SCATTER) {
        const ir_node *items = node->operands[0];
        bool is_recurrence = node->kind == IR_SCAN && node->operand_count > 1;
        tally(graph, tallies, items, items->dtype, flops_of(is_recurrence ? IR_OP_FMA : node->op, items->dtype));
    }
}

void bench_count_flops(ir_graph *graph, const target *machine) {
    (void)machine;
    int node_count = graph->nodes.count;
    const bool *is_needed = find_needed(graph);
    shape_tallies tallies = {0};
    for (int id = 0; id < node_count; id++)
        if (is_needed[id])
            tally_node(graph, &tallies, graph->nodes.items[id]);
    forget_outputs(graph);
    for (int width = 0; width < WIDTH_COUNT; width++) {
        ir_node *total = ir_int(graph, 0);
        for (int i = 0; i < tallies.count; i++) {
            ir_node *each = ir_int(graph, tallies.items[i].flops[width]);
            total =
                ir_binary(graph, IR_OP_ADD, total, ir_binary(graph, IR_OP_MUL, tallies.items[i].element_count, each));
        }
        add_result(graph, total);
    }
}

/* --- The peak --- */

enum { LEAF_LENGTH = 2, TREE_DEPTH = 4, LEAF_COUNT = 3 * 3 * 3 * 3 };

const int bench_peak_flops = 2 * ((LEAF_COUNT * LEAF_LENGTH) + (LEAF_COUNT / 2));

typedef struct tree {
    ir_graph *graph;
    bool has_fma;
    ir_node *x;
    int leaf_count;
} tree;

static ir_node *multiply_add(const tree *tree, ir_node *a, ir_node *b, ir_node *c) {
    return tree->has_fma ? ir_map(tree->graph, IR_OP_FMA, a, b, c)
                         : ir_binary(tree->graph, IR_OP_ADD, ir_binary(tree->graph, IR_OP_MUL, a, b), c);
}

/* In any order of evaluation, a tree has many steps that need not wait for each other, and needs few registers. */
static ir_node *grow(tree *tree, int depth) {
    if (depth > 0) {
        ir_node *a = grow(tree, depth - 1);
        ir_node *b = grow(tree, depth - 1);
        return multiply_add(tree, a, b, grow(tree, depth - 1));
    }
    ir_node *leaf = ir_real(tree->graph, tree->x->dtype, -0.5 - (++tree->leaf_count / 1024.0));
    for (int i = 0; i < LEAF_LENGTH; i++)
        leaf = multiply_add(tree, leaf, tree->x, tree->x);
    return leaf;
}

void bench_saturate(ir_graph *graph, const target *machine) {
    tree made = {graph, machine->has_fma, graph->inputs.items[0].node};
    forget_outputs(graph);
    add_result(graph, ir_reduce(graph, IR_OP_ADD, grow(&made, TREE_DEPTH), dim_bit(0)));
}
