/* Stages, and the buffers that they write. */
#include "ir/fuse/stores.h"

#include "ir/graph/contraction.h"
#include "ir/graph/node.h"
#include "runtime/plan/plan.h"

/* LLVM's time grows faster than a function's size, so a stage is closed at this size. A use counts one. */
enum { USUAL_STAGE_SIZE = 1000, LOOP_SIZE = 16, FOLD_SIZE = 12, CHECK_SIZE = 24 };

static int stage_size = USUAL_STAGE_SIZE;

void fuse_set_stage_size(int size) {
    stage_size = size ? size : USUAL_STAGE_SIZE;
}

bool fuse_is_full(const fuse_stage *stage) {
    int size = stage->uses.count + (LOOP_SIZE * stage->loops.count) + (FOLD_SIZE * stage->fold_count) +
               (CHECK_SIZE * stage->checks.count);
    return size > stage_size;
}

int fuse_row_dim(const ir_node *node) {
    return node->kind == IR_SCAN || node->kind == IR_ARGSORT || node->kind == IR_FILTER ? node->dim : -1;
}

static fuse_buffer *add_buffer(fusion *fusion, tensor_type type, const ir_axis *axes, int input) {
    arena *arena = &fusion->graph->arena;
    fuse_buffer *buffer = ARENA_NEW(arena, fuse_buffer, 1);
    *buffer = (fuse_buffer){
        .id = fusion->buffers.count, .type = type, .axes = axes, .input = input, .slot = fusion->slot_count};
    fusion->slot_count += frame_slot_count(type.rank);
    LIST_PUSH(arena, fusion->buffers, buffer);
    return buffer;
}

void fuse_add_inputs(fuser *fuser) {
    const ir_graph *graph = fuser->fusion->graph;
    for (int i = 0; i < graph->inputs.count; i++)
        add_buffer(fuser->fusion, graph->inputs.items[i].parameter.type, graph->inputs.items[i].node->axes, i);
}

static void need_on_host(fuser *fuser, ir_node *length, int order) {
    length = ir_find(length);
    if (!length->on_host)
        fuser->host_order[length->id] = (int)max_i64(fuser->host_order[length->id], max_i64(order, 0) + 1);
}

/* Stores of one order share a stage, until it is full, if they have the same rows and the same tiled product. Each is
 * NULL for none. */
static fuse_stage *stage_for(fuser *fuser, int order, ir_node *row_count, bool scatters, const ir_node *product) {
    fusion *fusion = fuser->fusion;
    arena *arena = &fusion->graph->arena;
    intptr_t key[] = {order, (intptr_t)row_count, scatters, (intptr_t)product};
    void **slot = arena_map_slot(arena, &fusion->known, key, sizeof key);
    if (*slot && !fuse_is_full(*slot))
        return *slot;
    fuse_stage *stage = *slot = ARENA_NEW(arena, fuse_stage, 1);
    *stage = (fuse_stage){.id = fusion->stages.count, .order = order, .scatters = scatters, .product = product};
    fuser->highest_order = (int)max_i64(fuser->highest_order, order);
    LIST_PUSH(arena, fusion->stages, stage);
    fuse_reader reader = {fusion, stage, 0, true};
    stage->body = fuse_new_loop(reader, NULL, 0);
    if (row_count) {
        need_on_host(fuser, row_count, order);
        stage->rows = fuse_new_loop(reader, stage->body, FUSE_STORE_ORDER);
        stage->rows->length = fuse_private_use(reader, row_count, (fuse_coords){0}.at);
    }
    return stage;
}

/* The first axis with more than one index, if tasks can each take a range of it; else -1. */
static int shareable_dim(fuse_nest nest) {
    const ir_axis *axes = nest.axes;
    for (int dim = 0; dim < dims_count(nest.dims); dim++) {
        ir_node *length = ir_find(axes[dim].length);
        if (dim != nest.last_dim && !dims_have(nest.late_dims, dim) && !ir_is_const(length, 1))
            return axes[dim].parents || ir_counted_mask(length) ? -1 : dim;
    }
    return -1;
}

static ir_node *outermost_length(const ir_axis *axes, int dim, const ir_node *merge) {
    if (!merge)
        return ir_find(axes[dim].length);
    const ir_axis *factors = merge->operands[IR_MERGE_SOURCE]->axes;
    return ir_find(factors[__builtin_ctz(fuse_factors(factors, merge->dims))].length);
}

/* Opens loops over all of `nest` in a stage of `order`, and gives a store in the innermost, with only its place set. */
static fuse_store open_store_in_rows(fuser *fuser, fuse_nest nest, int row_dim, int order, bool scatters,
                                     fuse_stage **stage) {
    *stage =
        stage_for(fuser, order,
                  row_dim < 0 ? NULL : outermost_length(nest.axes, row_dim, nest.merges ? nest.merges[row_dim] : NULL),
                  scatters, nest.product);
    nest.is_begun = row_dim >= 0;
    fuse_store store = {0};
    store.scope =
        fuse_open_nest((fuse_reader){fuser->fusion, *stage, 0, true}, nest.is_begun ? (*stage)->rows : (*stage)->body,
                       FUSE_STORE_ORDER, nest, &store.coords);
    return store;
}

static fuse_store open_store(fuser *fuser, fuse_nest nest, int order, fuse_stage **stage) {
    int row_dim = shareable_dim(nest);
    return open_store_in_rows(fuser, nest, row_dim, order, false, stage);
}

/* Runs over `rank` axes, of which `node` has `node_dims`, and writes it to `buffer`. */
static void add_store(fuser *fuser, fuse_buffer *buffer, const ir_axis *axes, int rank, ir_node *node,
                      uint32_t node_dims, int order) {
    fuse_nest nest = {axes, dims_before(rank), -1};
    if (node_dims == nest.dims) {
        nest.last_dim = fuse_row_dim(ir_find(node));
        nest.late_dims = fuse_late_dims(fuser->fusion, ir_find(node));
        nest.product = fuse_product_of(fuser->fusion, ir_find(node));
        /* The tiles of attention need just one loop for each axis. */
        nest.merges = ir_is_online_attention(nest.product) ? NULL : fuser->fusion->merges[ir_find(node)->id];
    }
    fuse_stage *stage;
    fuse_store store = open_store(fuser, nest, order, &stage);
    fuse_coords at = fuse_pick(store.coords.at, node_dims);
    store.buffer = buffer;
    store.value = fuse_demand((fuse_reader){fuser->fusion, stage, 0, true}, node, at.at);
    LIST_PUSH(&fuser->fusion->graph->arena, stage->stores, store);
}

void fuse_add_patches(fuser *fuser) {
    fusion *fusion = fuser->fusion;
    for (int i = 0, order = -1; i < fusion->graph->writes.count; i++) {
        const ir_write *write = &fusion->graph->writes.items[i];
        for (int j = 0; j < write->patches.count; j++, order--) {
            ir_node *part = write->patches.items[j].part;
            fuse_stage *stage;
            fuse_store store = open_store(
                fuser, (fuse_nest){part->axes, dims_before(part->rank), -1, fusion->merges[part->id]}, order, &stage);
            fuse_reader reader = {fusion, stage, 0, true};
            fuse_coords at = store.coords;
            store.value = fuse_demand(reader, write->patches.items[j].value, at.at);
            store.buffer = fusion->buffers.items[fuse_locate(reader, part, at.at, &store.coords)->input];
            LIST_PUSH(&fusion->graph->arena, stage->stores, store);
        }
    }
}

/* Runs over the items of the scatter `node`. Tasks share even a filtered axis, since no item has a place of its own. */
static void add_scatter(fuser *fuser, fuse_buffer *buffer, const ir_node *node, int order) {
    const ir_node *keys = node->operands[1];
    fuse_nest nest = {keys->axes, dims_before(keys->rank), -1, fuse_merges_of_operands(fuser->fusion, node)};
    uint32_t varying = fuse_factors(keys->axes, nest.dims);
    int row_dim = varying && !keys->axes[__builtin_ctz(varying)].parents ? __builtin_ctz(varying) : -1;
    fuse_stage *stage;
    fuse_store store = open_store_in_rows(fuser, nest, row_dim, order, true, &stage);
    fuse_reader reader = {fuser->fusion, stage, 0, true};
    store.buffer = buffer;
    store.scatter = node;
    store.key = fuse_demand(reader, node->operands[1], store.coords.at);
    store.keeps = fuse_demand(reader, node->operands[2], store.coords.at);
    store.value = fuse_demand(reader, node->operands[0], store.coords.at);
    LIST_PUSH(&fuser->fusion->graph->arena, stage->stores, store);
}

static fuse_buffer *plan_buffer_for(fuser *fuser, serrate_dtype dtype, const ir_axis *axes, int rank, int order,
                                    bool is_output);

static fuse_partition *known_rows(const fusion *fusion, const ir_axis *axes, int dim, int order, bool needs_parents) {
    for (int i = 0; i < fusion->partitions.count; i++) {
        fuse_partition *rows = fusion->partitions.items[i];
        if (rows->dim == dim && (rows->shared || rows->order >= order) && (rows->parent_lengths || !needs_parents) &&
            ir_same_axes(rows->axes, axes, dim + 1))
            return rows;
    }
    return NULL;
}

/* The offsets of `axes[dim]`, ready for a stage of `order`. */
static fuse_partition *rows_for(fuser *fuser, const ir_axis *axes, int dim, int order, bool is_output) {
    fusion *fusion = fuser->fusion;
    ir_node *length = ir_find(axes[dim].length);
    bool skips_a_dim = axes[dim].parents != dims_before(dim);
    fuse_partition *rows = known_rows(fusion, axes, dim, order, is_output && skips_a_dim);
    if (rows)
        return rows;
    rows = ARENA_NEW(&fusion->graph->arena, fuse_partition, 1);
    *rows = (fuse_partition){.id = fusion->partitions.count, .dim = dim, .order = order, .axes = axes};
    LIST_PUSH(&fusion->graph->arena, fusion->partitions, rows);
    if (length->kind == IR_ROW_LENGTH && !skips_a_dim) {
        rows->shared = length;
        return rows;
    }
    rows->lengths = plan_buffer_for(fuser, SERRATE_INT64, axes, dim, order + 1, false);
    add_store(fuser, rows->lengths, axes, dim, length, axes[dim].parents, order + 1);
    if (is_output && skips_a_dim) {
        /* Its shape is taken from the parents, since the length's own axes may be spelled otherwise. */
        ir_shape whole = {.rank = dim};
        for (int parent = 0; parent < dim; parent++)
            whole.axes[parent] = axes[parent];
        ir_shape over = ir_shape_keep(&whole, axes[dim].parents);
        const ir_axis *parents = arena_copy(&fusion->graph->arena, over.axes, sizeof over.axes);
        rows->parent_lengths = plan_buffer_for(fuser, SERRATE_INT64, parents, over.rank, order + 1, false);
        add_store(fuser, rows->parent_lengths, parents, over.rank, length, dims_before(over.rank), order + 1);
    }
    return rows;
}

static fuse_buffer *plan_buffer_for(fuser *fuser, serrate_dtype dtype, const ir_axis *axes, int rank, int order,
                                    bool is_output) {
    fuse_buffer *buffer = add_buffer(fuser->fusion, (tensor_type){(uint8_t)dtype, (uint8_t)rank}, axes, -1);
    buffer->is_output = is_output;
    for (int dim = 0; dim < rank; dim++) {
        if (axes[dim].parents) {
            buffer->type.ragged |= (uint16_t)dim_bit(dim);
            buffer->partitions[dim] = rows_for(fuser, axes, dim, order, is_output);
        } else {
            need_on_host(fuser, axes[dim].length, order);
        }
    }
    return buffer;
}

fuse_buffer *fuse_store_value(fuser *fuser, ir_node *node, int order, bool is_output) {
    fuse_buffer *buffer = plan_buffer_for(fuser, node->dtype, node->axes, node->rank, order, is_output);
    if (node->kind == IR_SORTED && !node->same_as) {
        fuse_add_sort(fuser, node, buffer, order);
        return buffer;
    }
    if (node->kind == IR_SCATTER && !node->same_as) {
        add_scatter(fuser, buffer, node, order);
        return buffer;
    }
    add_store(fuser, buffer, node->axes, node->rank, node->kind == IR_PACKED ? node->operands[0] : node,
              dims_before(node->rank), order);
    return buffer;
}

void fuse_require(fuser *fuser, ir_node *node) {
    add_store(fuser, NULL, node->axes, node->rank, node, dims_before(node->rank), fuser->highest_order + 1);
}
