/* The reference interpreter: one whole node at a time, one element at a time. It shares nothing with lowering, and it
 * checks every read, so a graph that would read out of bounds fails here instead of crashing there.
 *
 * ir_interpret_needed() goes on after a check fails. That element is "spoiled", and so is each that is computed from a
 * spoiled one or lies in a row of spoiled length. A spoiled element holds 1, so such a row has one spoiled item. */
#include "ir/graph/interpret.h"

#include "ir/graph/combiner.h"

#include <stdlib.h>
#include <string.h>

typedef struct interpreter {
    ir_graph *graph;
    const serrate_value *arguments;
    bool *is_needed;
    serrate_tensor **values;        /* by node */
    LIST(serrate_tensor *) tensors; /* all that must be released */
    LIST(row_partition *) partitions;

    bool defers_failures, any_failed;
    serrate_error first_failure;
    bool **spoiled;    /* by node, then by element; NULL for a node that has none */
    bool *any_spoiled; /* by node: an element or a length is */
    bool saw_spoiled;  /* in the reads for the element or row at hand */
} interpreter;

typedef int64_t index_array[SERRATE_MAX_RANK];

/* Takes `error` by address, since the call that gives `status` is what fills it. */
static void must(interpreter *run, serrate_status status, const serrate_error *error) {
    if (status != SERRATE_OK)
        arena_raise(&run->graph->arena, error);
}

static element read_tensor(const serrate_tensor *tensor, const int64_t *index) {
    return element_load(tensor->type.dtype, tensor->data, tensor_element_offset(tensor, index));
}

static void write_tensor(serrate_tensor *tensor, const int64_t *index, element value) {
    element_store(tensor->type.dtype, tensor->data, tensor_element_offset(tensor, index), value);
}

static bool is_spoiled(const interpreter *run, const ir_node *node, const int64_t *index) {
    return run->spoiled[node->id] && run->spoiled[node->id][tensor_element_offset(run->values[node->id], index)];
}

/* Spoils an element if what has been read for it was spoiled. */
static void pass_on_spoilage(interpreter *run, const ir_node *node, const int64_t *index) {
    if (!run->saw_spoiled)
        return;
    const serrate_tensor *tensor = run->values[node->id];
    if (!run->spoiled[node->id])
        run->spoiled[node->id] = ARENA_NEW(&run->graph->arena, bool, tensor_position_count(tensor, node->rank));
    run->spoiled[node->id][tensor_element_offset(tensor, index)] = run->any_spoiled[node->id] = true;
}

/* A node of rank zero ignores the index. */
static element read(interpreter *run, const ir_node *node, const int64_t *index) {
    const serrate_tensor *tensor = run->values[node->id];
    for (int dim = 0; dim < node->rank; dim++) {
        if (index[dim] >= 0 && (node->kind == IR_PACKED || index[dim] < tensor_length_at(tensor, dim, index)))
            continue;
        /* A sound index may lie past a spoiled length, as where a merged axis is split again. */
        if (!run->any_spoiled[node->axes[dim].length->id])
            arena_fail(&run->graph->arena, SERRATE_INTERNAL, "the graph reads %%%d out of bounds", node->id);
        run->saw_spoiled = true;
        return 1;
    }
    run->saw_spoiled |= is_spoiled(run, node, index);
    return read_tensor(tensor, index);
}

static void keep_dims(const int64_t *index, int rank, uint32_t kept, int64_t *narrowed) {
    for (int dim = 0; dim < rank; dim++)
        if (dims_have(kept, dim))
            *narrowed++ = index[dim];
}

static serrate_tensor *allocate(interpreter *run, serrate_dtype dtype, int rank, const ir_axis *axes);

static row_partition *partition_of(interpreter *run, const ir_axis *axes, int dim) {
    serrate_tensor *lengths = allocate(run, SERRATE_INT64, dim, axes);
    index_array index;
    index_array parent_index = {0};
    for (bool more = tensor_first_index(lengths, dim, index); more; more = tensor_next_index(lengths, dim, index)) {
        keep_dims(index, dim, axes[dim].parents, parent_index);
        write_tensor(lengths, index, read(run, axes[dim].length, parent_index));
    }
    bool skips = axes[dim].parents != dims_before(dim);
    serrate_error error;
    LIST_PUSH(&run->graph->arena, run->partitions, NULL);
    row_partition **made = &run->partitions.items[run->partitions.count - 1];
    must(run,
         partition_from_lengths(lengths->data, tensor_position_count(lengths, dim), skips ? axes[dim].parents : 0,
                                skips ? run->values[axes[dim].length->id] : NULL, made, &error),
         &error);
    return *made;
}

static serrate_tensor *allocate(interpreter *run, serrate_dtype dtype, int rank, const ir_axis *axes) {
    int64_t sizes[SERRATE_MAX_RANK] = {0};
    row_partition *partitions[SERRATE_MAX_RANK] = {0};
    for (int dim = 0; dim < rank; dim++) {
        sizes[dim] = axes[dim].parents ? SERRATE_RAGGED : read(run, axes[dim].length, sizes);
        partitions[dim] = axes[dim].parents ? partition_of(run, axes, dim) : NULL;
    }
    serrate_error error;
    LIST_PUSH(&run->graph->arena, run->tensors, NULL);
    serrate_tensor **made = &run->tensors.items[run->tensors.count - 1];
    must(run, tensor_allocate(dtype, rank, sizes, partitions, made, &error), &error);
    return *made;
}

static const serrate_tensor *input_tensor(const interpreter *run, int number) {
    const ir_input *input = &run->graph->inputs.items[number];
    const serrate_tensor *tensor = run->arguments[input->argument].as.tensor;
    return input->lengths_of < 0 ? tensor : tensor->partitions[input->lengths_of]->view.lengths;
}

static element input_number(const interpreter *run, int number) {
    int argument = run->graph->inputs.items[number].argument;
    return argument == IR_SEED_ARGUMENT ? 0 : ir_parameter_of(&run->arguments[argument]).bits;
}

static _Noreturn void complain(interpreter *run, const message *message, const int64_t *details, const int64_t *index,
                               int rank) {
    serrate_error error;
    message_report(message, details, index, rank, &error);
    arena_raise(&run->graph->arena, &error);
}

static void fail_check(interpreter *run, const ir_node *check, const element *details, const int64_t *index) {
    if (!run->defers_failures)
        complain(run, check->message, details, index, check->rank);
    if (!run->any_failed)
        message_report(check->message, details, index, check->rank, &run->first_failure);
    run->any_failed = run->saw_spoiled = true;
}

/* The operands of a map, a check or an item. */
static void read_operands(interpreter *run, const ir_node *node, const int64_t *index, element *operands) {
    for (int i = 0; i < node->operand_count; i++)
        operands[i] = read(run, node->operands[i], index);
}

static element reindexed(interpreter *run, const ir_node *node, const int64_t *index) {
    if (node->operand_count > 1 && !read(run, node->operands[1], index))
        return 0;
    index_array source = {0};
    for (int dim = 0; dim < node->operands[0]->rank; dim++) {
        ir_index how = node->indices[dim];
        source[dim] = how.value ? read(run, how.value, index) : index[how.dim];
    }
    return run->saw_spoiled ? 0 : read(run, node->operands[0], source);
}

static int64_t flat_position(interpreter *run, const ir_node *iota, const int64_t *index) {
    int64_t position = 0;
    for (int dim = 0; dim < iota->rank; dim++)
        if (dims_have(iota->dims, dim))
            position = (position * tensor_length_at(run->values[iota->id], dim, index)) + index[dim];
    return position;
}

/* One element of a node that needs none of its other elements. */
static element element_at(interpreter *run, const ir_node *node, const int64_t *index) {
    element operands[2 + MESSAGE_MAX_DETAILS] = {0};
    switch (node->kind) {
    case IR_CONST: return node->bits;
    case IR_NUMBER: return input_number(run, node->input);
    case IR_INPUT: return read_tensor(input_tensor(run, node->input), index);
    case IR_STRIDE: return input_tensor(run, node->input)->strides[node->dim];
    case IR_SIZE:
    case IR_ROW_LENGTH: return tensor_length_at(input_tensor(run, node->input), node->dim, index);
    case IR_IOTA: return node->dims ? flat_position(run, node, index) : index[node->dim];
    case IR_MAP:
        read_operands(run, node, index, operands);
        return ir_evaluate(node->op, node->operands[node->operand_count - 1]->dtype, node->dtype, operands);
    case IR_CHECK:
        if (!read(run, node->operands[1], index)) {
            read_operands(run, node, index, operands);
            fail_check(run, node, operands + 2, index);
        }
        return read(run, node->operands[0], index);
    case IR_REINDEX: return reindexed(run, node, index);
    case IR_MERGE:
    case IR_SORTED:
    case IR_MARK:
    case IR_PACKED: return read(run, node->operands[0], index);
    case IR_REDUCE:
    case IR_SCAN:
    case IR_ARGSORT:
    case IR_FILTER:
    case IR_SCATTER:
    case IR_VARIABLE: break;
    }
    return 0;
}

/* Floats accumulate in float64, which is more exact than any order that generated code may choose. */
static serrate_dtype accumulator_of(serrate_dtype dtype) {
    return dtype_is_float(dtype) ? SERRATE_FLOAT64 : dtype;
}

static element accumulate(interpreter *run, ir_op op, element total, const ir_node *x, const int64_t *index) {
    serrate_dtype wide = accumulator_of(x->dtype);
    return ir_evaluate(op, wide, wide, (element[]){total, ir_convert(read(run, x, index), x->dtype, wide)});
}

/* A state has one part for a monoid. */
static void start_state(const ir_node *node, element *state) {
    if (node->combiner)
        memcpy(state, node->combiner->init, (size_t)node->combiner->part_count * sizeof *state);
    else
        *state = ir_identity(node->op, accumulator_of(node->dtype));
}

static void step_state(interpreter *run, const ir_node *node, const int64_t *index, element *state) {
    const ir_combiner *combiner = node->combiner;
    if (!combiner) {
        *state = accumulate(run, node->op, *state, node->operands[0], index);
        return;
    }
    element variables[2 * IR_MAX_PARTS];
    memcpy(variables, state, (size_t)combiner->part_count * sizeof *state);
    read_operands(run, node, index, variables + combiner->part_count);
    ir_evaluate_formula(combiner->step, variables, state);
}

static element finish_state(const ir_node *node, element *state) {
    if (!node->combiner)
        return ir_convert(*state, accumulator_of(node->dtype), node->dtype);
    ir_evaluate_formula(node->finish, state, state);
    return *state;
}

static void reduce(interpreter *run, const ir_node *node, serrate_tensor *result) {
    const ir_node *x = node->operands[0];
    const serrate_tensor *items = run->values[x->id];
    int64_t count = tensor_position_count(result, node->rank);
    int part_count = node->combiner ? node->combiner->part_count : 1;
    element *states = ARENA_NEW(&run->graph->arena, element, count * part_count);
    for (int64_t at = 0; at < count; at++)
        start_state(node, &states[at * part_count]);
    index_array index;
    index_array kept = {0};
    for (bool more = tensor_first_index(items, x->rank, index); more; more = tensor_next_index(items, x->rank, index)) {
        keep_dims(index, x->rank, ~node->dims, kept);
        run->saw_spoiled = false;
        step_state(run, node, index, &states[tensor_element_offset(result, kept) * part_count]);
        pass_on_spoilage(run, node, kept);
    }
    for (int64_t at = 0; at < count; at++)
        element_store(node->dtype, result->data, at, finish_state(node, &states[at * part_count]));
}

/* A spoiled key might have picked any bin. */
static void scatter(interpreter *run, const ir_node *node, serrate_tensor *result) {
    const serrate_tensor *keys = run->values[node->operands[1]->id];
    int rank = keys->type.rank;
    int64_t count = result->sizes[0];
    serrate_dtype wide = accumulator_of(node->dtype);
    element *bins = ARENA_NEW(&run->graph->arena, element, count);
    for (int64_t bin = 0; bin < count; bin++)
        bins[bin] = ir_empty_bin(node->op, wide);
    bool spoils_all = run->any_spoiled[node->id];
    index_array index;
    for (bool more = tensor_first_index(keys, rank, index); more; more = tensor_next_index(keys, rank, index)) {
        run->saw_spoiled = false;
        bool is_kept = read(run, node->operands[2], index);
        int64_t bin = is_kept ? read(run, node->operands[1], index) : 0;
        spoils_all |= run->saw_spoiled;
        if (!is_kept || spoils_all)
            continue;
        if (bin < 0 || bin >= count)
            arena_fail(&run->graph->arena, SERRATE_INTERNAL, "the graph writes %%%d out of bounds", node->id);
        bins[bin] = accumulate(run, node->op, bins[bin], node->operands[0], index);
        pass_on_spoilage(run, node, &bin);
    }
    run->saw_spoiled = spoils_all;
    for (int64_t bin = 0; bin < count; bin++) {
        element_store(node->dtype, result->data, bin, ir_convert(bins[bin], wide, node->dtype));
        pass_on_spoilage(run, node, &bin);
    }
}

/* Each of these fills one row of `result`, along the node's dimension. `length` is the row's in the operand. */

static void scan_row(interpreter *run, const ir_node *node, serrate_tensor *result, int64_t *index, int64_t length) {
    serrate_dtype wide = accumulator_of(node->operands[0]->dtype);
    element total = ir_identity(node->op, wide);
    for (index[node->dim] = 0; index[node->dim] < length; index[node->dim]++) {
        if (node->operand_count > 1)
            total = accumulate(run, IR_OP_MUL, total, node->operands[1], index);
        total = accumulate(run, node->op, total, node->operands[0], index);
        write_tensor(result, index, ir_convert(total, wide, node->dtype));
        pass_on_spoilage(run, node, index);
    }
}

static int compare_pairs(const void *first, const void *second) {
    const int64_t *a = first;
    const int64_t *b = second;
    int part = a[0] == b[0];
    return (a[part] > b[part]) - (a[part] < b[part]);
}

static void sort_row(interpreter *run, const ir_node *node, serrate_tensor *result, int64_t *index, int64_t length) {
    int64_t *pairs = ARENA_NEW(&run->graph->arena, int64_t, 2 * length);
    for (int64_t i = 0; i < length; i++) {
        index[node->dim] = pairs[(2 * i) + 1] = i;
        pairs[2 * i] = read(run, node->operands[0], index);
    }
    qsort(pairs, (size_t)length, 2 * sizeof *pairs, compare_pairs);
    for (index[node->dim] = 0; index[node->dim] < length; index[node->dim]++) {
        write_tensor(result, index, pairs[(2 * index[node->dim]) + 1]);
        pass_on_spoilage(run, node, index);
    }
}

static void filter_row(interpreter *run, const ir_node *node, serrate_tensor *result, int64_t *index, int64_t length) {
    /* A spoiled mask has spoiled the row's length. */
    if (tensor_length_at(result, node->dim, index) == 0 || is_spoiled(run, node, index))
        return;
    for (int64_t source = 0, kept = 0; source < length; source++) {
        index[node->dim] = source;
        if (read(run, node->operands[0], index)) {
            index[node->dim] = kept++;
            write_tensor(result, index, source);
        }
    }
}

static void along_rows(interpreter *run, const ir_node *node, serrate_tensor *result,
                       void (*fill_row)(interpreter *, const ir_node *, serrate_tensor *, int64_t *, int64_t)) {
    const serrate_tensor *x = run->values[node->operands[0]->id];
    index_array index;
    for (bool more = tensor_first_index(x, node->rank, index); more; more = tensor_next_index(x, node->rank, index)) {
        if (index[node->dim] == 0) {
            run->saw_spoiled = false;
            fill_row(run, node, result, index, tensor_length_at(x, node->dim, index));
            index[node->dim] = 0;
        }
    }
}

static void each_element(interpreter *run, const ir_node *node, serrate_tensor *result) {
    index_array index = {0};
    for (bool more = tensor_first_index(result, node->rank, index); more;
         more = tensor_next_index(result, node->rank, index)) {
        if (is_spoiled(run, node, index))
            continue;
        run->saw_spoiled = false;
        write_tensor(result, index, element_at(run, node, index));
        pass_on_spoilage(run, node, index);
    }
}

static void spoil_rows(interpreter *run, const ir_node *node, const serrate_tensor *result) {
    run->any_spoiled[node->id] = true;
    index_array index;
    index_array parent_index = {0};
    for (bool more = tensor_first_index(result, node->rank, index); more;
         more = tensor_next_index(result, node->rank, index)) {
        run->saw_spoiled = false;
        for (int dim = 0; dim < node->rank && !run->saw_spoiled; dim++) {
            keep_dims(index, dim, node->axes[dim].parents, parent_index);
            read(run, node->axes[dim].length, parent_index);
        }
        pass_on_spoilage(run, node, index);
    }
}

static void require_unspoiled(interpreter *run, const ir_node *node) {
    if (run->any_spoiled[node->id])
        arena_raise(&run->graph->arena, &run->first_failure);
}

static void evaluate(interpreter *run, const ir_node *node) {
    run->saw_spoiled = false;
    serrate_tensor *result = run->values[node->id] = allocate(run, node->dtype, node->rank, node->axes);
    if (run->saw_spoiled)
        spoil_rows(run, node, result);
    if (node->kind == IR_REDUCE)
        reduce(run, node, result);
    else if (node->kind == IR_SCAN)
        along_rows(run, node, result, scan_row);
    else if (node->kind == IR_ARGSORT)
        along_rows(run, node, result, sort_row);
    else if (node->kind == IR_SCATTER)
        scatter(run, node, result);
    else if (node->kind == IR_FILTER)
        along_rows(run, node, result, filter_row);
    else
        each_element(run, node, result);
    const bool *spoiled = run->spoiled[node->id];
    for (int64_t at = 0; spoiled && at < tensor_position_count(result, node->rank); at++)
        if (spoiled[at])
            element_store(node->dtype, result->data, at, 1);
    if (node->is_required)
        require_unspoiled(run, node);
}

static ir_node *output_node(const ir_graph *graph, int output) {
    return output < graph->results.count ? graph->results.items[output].value
                                         : graph->writes.items[output - graph->results.count].value;
}

static void mark_needed(interpreter *run) {
    const ir_graph *graph = run->graph;
    for (int i = 0; i < graph->results.count + graph->writes.count; i++)
        run->is_needed[output_node(graph, i)->id] = true;
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        const ir_node *node = graph->nodes.items[id];
        if (!(run->is_needed[id] |= node->is_required))
            continue;
        for (int i = 0; i < node->operand_count; i++)
            run->is_needed[node->operands[i]->id] = true;
        for (int dim = 0; dim < node->rank; dim++)
            run->is_needed[node->axes[dim].length->id] = true;
        for (int dim = 0; node->indices && dim < node->operands[0]->rank; dim++)
            if (node->indices[dim].value)
                run->is_needed[node->indices[dim].value->id] = true;
    }
}

static void check_same_rows(interpreter *run, const ir_precondition *precondition) {
    const serrate_tensor *a = input_tensor(run, precondition->a->input);
    const serrate_tensor *b = input_tensor(run, precondition->b->input);
    int dim = precondition->a->dim;
    index_array index;
    for (bool more = tensor_first_index(a, dim, index); more; more = tensor_next_index(a, dim, index)) {
        int64_t lengths[] = {tensor_length_at(a, dim, index), tensor_length_at(b, dim, index)};
        if (lengths[0] != lengths[1])
            complain(run, precondition->message, lengths, index, dim);
    }
}

static void interpret(void *context) {
    interpreter *run = context;
    ir_graph *graph = run->graph;
    run->is_needed = ARENA_NEW(&graph->arena, bool, graph->nodes.count);
    run->values = ARENA_NEW(&graph->arena, serrate_tensor *, graph->nodes.count);
    run->spoiled = ARENA_NEW(&graph->arena, bool *, graph->nodes.count);
    run->any_spoiled = ARENA_NEW(&graph->arena, bool, graph->nodes.count);
    mark_needed(run);
    for (int id = 0; id < graph->nodes.count; id++)
        if (run->is_needed[id] && graph->nodes.items[id]->on_host)
            evaluate(run, graph->nodes.items[id]);
    for (int i = 0; i < graph->preconditions.count; i++)
        if (graph->preconditions.items[i].kind == IR_SAME_ROWS)
            check_same_rows(run, &graph->preconditions.items[i]);
    for (int id = 0; id < graph->nodes.count; id++)
        if (run->is_needed[id] && !graph->nodes.items[id]->on_host)
            evaluate(run, graph->nodes.items[id]);
    for (int i = 0; i < graph->results.count + graph->writes.count; i++)
        require_unspoiled(run, output_node(graph, i));
}

static serrate_status run_graph(interpreter *run, serrate_tensor **outputs, serrate_error *err) {
    ir_graph *graph = run->graph;
    serrate_status status = arena_try(&graph->arena, interpret, run, err);
    for (int i = 0; i < graph->results.count + graph->writes.count && status == SERRATE_OK; i++)
        outputs[i] = serrate_tensor_retain(run->values[output_node(graph, i)->id]);
    for (int i = 0; i < run->tensors.count; i++)
        serrate_tensor_release(run->tensors.items[i]);
    for (int i = 0; i < run->partitions.count; i++)
        partition_release(run->partitions.items[i]);
    return status;
}

serrate_status ir_interpret(ir_graph *graph, const serrate_value *arguments, serrate_tensor **outputs,
                            serrate_error *err) {
    return run_graph(&(interpreter){.graph = graph, .arguments = arguments}, outputs, err);
}

serrate_status ir_interpret_needed(ir_graph *graph, const serrate_value *arguments, serrate_tensor **outputs,
                                   bool *any_failed, serrate_error *err) {
    interpreter run = {.graph = graph, .arguments = arguments, .defers_failures = true};
    serrate_status status = run_graph(&run, outputs, err);
    *any_failed = run.any_failed;
    return status;
}
