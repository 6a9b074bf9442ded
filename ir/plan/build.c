/* Building the plan: the preconditions, then each stage after what it needs, then the writes to arguments. */
#include "ir/plan/pipeline.h"

#include <assert.h>
#include <string.h>

typedef struct planner {
    const ir_program *program;
    fusion *fusion;
    arena *scratch, *lasting;
    plan *plan;
    LIST(plan_step) steps;
    int *slots;          /* by node: one more than the slot that holds it, or zero */
    bool *has_partition; /* by partition */
    int *last_reader;    /* by buffer: a stage */
    int *stand_ins;      /* by buffer: the argument's buffer that may take its place */
} planner;

static void add_step(planner *planner, plan_step step) {
    LIST_PUSH(planner->scratch, planner->steps, step);
}

/* Adds a step that sets a new slot, and returns the slot. */
static int add_slot(planner *planner, plan_step step) {
    step.to = planner->plan->slot_count++;
    add_step(planner, step);
    return step.to;
}

static const char *lasting_text(planner *planner, const char *text) {
    return text ? arena_copy(planner->lasting, text, strlen(text) + 1) : NULL;
}

static message lasting_message(planner *planner, const message *original) {
    return (message){
        original->status,
        lasting_text(planner, original->pattern),
        {lasting_text(planner, original->location.position), lasting_text(planner, original->location.excerpt)}};
}

static const message *keep_message(planner *planner, const message *original) {
    message copy = lasting_message(planner, original);
    return arena_copy(planner->lasting, &copy, sizeof copy);
}

static plan_operator operator_for(ir_op op) {
#define PLAN_OPERATOR(name) \
    if (op == IR_OP_##name) \
        return PLAN_##name;
    PLAN_OPERATORS(PLAN_OPERATOR)
#undef PLAN_OPERATOR
    assert(false && "the op table allows no other op on the host");
    return PLAN_ADD;
}

static int held(const planner *planner, const ir_node *node) {
    return planner->slots[node->id] - 1;
}

/* The slot for a node whose operands have theirs. */
static int place_in_slot(planner *planner, const ir_node *node) {
    fuse_buffer **buffers = planner->fusion->buffers.items;
    if (node->kind == IR_CONST)
        return add_slot(planner, (plan_step){PLAN_CONST, .number = node->bits});
    if (node->kind == IR_NUMBER)
        return buffers[node->input]->slot;
    if (node->kind == IR_SIZE)
        return frame_size_slot(buffers[node->input]->slot, node->dim);
    if (node->kind == IR_STRIDE)
        return frame_stride_slot(buffers[node->input]->slot, node->dim);
    if (!node->on_host)
        return add_slot(planner, (plan_step){PLAN_READ, .from = {planner->fusion->stored[node->id]->id}});
    plan_step step = {PLAN_COMPUTE};
    for (int i = 0; i < 3; i++)
        step.from[i] = held(planner, node->operands[i < node->operand_count ? i : 0]);
    if (node->op == IR_OP_CAST && node->dtype == SERRATE_INT64)
        return step.from[0];
    if (node->op == IR_OP_CAST)
        step.from[1] = add_slot(planner, (plan_step){PLAN_CONST, .number = 0});
    step.number = node->op == IR_OP_CAST ? PLAN_NE : operator_for(node->op);
    return add_slot(planner, step);
}

/* Takes nodes as they were built, not as ir_find() has merged them, since this is what checks the merges. */
static int slot_of(planner *planner, ir_node *wanted) {
    LIST(ir_node *) pending = {0};
    LIST_PUSH(planner->scratch, pending, wanted);
    for (int top = 0; top >= 0;) {
        ir_node *node = pending.items[top];
        ir_node *missing = NULL;
        for (int i = 0; node->on_host && i < node->operand_count; i++)
            missing = held(planner, node->operands[i]) < 0 ? node->operands[i] : missing;
        if (missing && ++top == pending.count)
            LIST_PUSH(planner->scratch, pending, missing);
        else if (missing)
            pending.items[top] = missing;
        else if (top--, held(planner, node) < 0)
            planner->slots[node->id] = place_in_slot(planner, node) + 1;
    }
    return held(planner, wanted);
}

static int length_slot(void *context, ir_node *length) {
    return slot_of(context, ir_find(length));
}

static void add_precondition(planner *planner, const ir_precondition *precondition) {
    ir_node *a = precondition->a;
    if (precondition->kind == IR_GUARD) {
        add_step(planner, (plan_step){PLAN_GUARD, .from = {slot_of(planner, a)}, .number = precondition->bits});
    } else if (precondition->kind == IR_GUARD_ROWS) {
        int agree = add_slot(
            planner, (plan_step){PLAN_COMPARE_ROWS, .from = {a->input, precondition->b->input}, .number = a->dim});
        add_step(planner, (plan_step){PLAN_GUARD, .from = {agree}, .number = true});
    } else if (precondition->kind == IR_SAME_ROWS) {
        add_step(planner, (plan_step){PLAN_SAME_ROWS, .from = {a->input, precondition->b->input}, .number = a->dim,
                                      .message = keep_message(planner, precondition->message)});
    } else {
        int count = a->operand_count - 2;
        int *details = ARENA_NEW(planner->lasting, int, count);
        for (int i = 0; i < count; i++)
            details[i] = slot_of(planner, a->operands[2 + i]);
        add_step(planner, (plan_step){PLAN_REQUIRE, .from = {slot_of(planner, a->operands[1])}, .list_count = count,
                                      .list = details, .message = keep_message(planner, a->message)});
    }
}

static int partition_id(planner *planner, const fuse_partition *partition) {
    if (planner->has_partition[partition->id])
        return partition->id;
    planner->has_partition[partition->id] = true;
    if (partition->shared) {
        add_step(planner,
                 (plan_step){PLAN_SHARE_PARTITION, partition->id, {partition->shared->input}, partition->shared->dim});
        return partition->id;
    }
    const fuse_buffer *over_parents = partition->parent_lengths;
    add_step(planner, (plan_step){PLAN_SUM_LENGTHS,
                                  partition->id,
                                  {partition->lengths->id, over_parents ? over_parents->id : PLAN_NONE},
                                  over_parents ? partition->axes[partition->dim].parents : 0});
    add_step(planner, (plan_step){PLAN_RELEASE, partition->lengths->id});
    return partition->id;
}

static void allocate(planner *planner, const fuse_buffer *buffer) {
    int rank = buffer->type.rank;
    int *sizes = ARENA_NEW(planner->lasting, int, rank);
    for (int dim = 0; dim < rank; dim++)
        sizes[dim] = buffer->partitions[dim] ? partition_id(planner, buffer->partitions[dim])
                                             : length_slot(planner, buffer->axes[dim].length);
    add_step(
        planner,
        (plan_step){PLAN_ALLOCATE, buffer->id, {planner->stand_ins[buffer->id]}, .list_count = rank, .list = sizes});
}

static int row_count_slot(planner *planner, const fuse_loop *rows) {
    int count = length_slot(planner, rows->length->node);
    for (; rows->joins_child; rows = rows->children.items[0]) {
        ir_node *length = rows->children.items[0]->length->node;
        if (length->rank > 0)
            count = add_slot(planner, (plan_step){PLAN_POSITIONS, .from = {length->input}, .number = length->dim + 1});
        else
            count = add_slot(planner, (plan_step){PLAN_COMPUTE, .from = {count, length_slot(planner, length), count},
                                                  .number = PLAN_MUL});
    }
    return count;
}

/* A CPU's schedule may add to what fusion asked for. */
static int scratch_count_of(const planner *planner, int number) {
    int count = planner->fusion->stages.items[number]->scratch_count;
    loop_program *const *forms = planner->program->stages[number].forms;
    for (loop_form form = 0; form < FORM_COUNT && !planner->program->schedule.is_for_gpu; form++)
        count = (int)max_i64(count, forms[form] ? forms[form]->scratch_count : 0);
    return count;
}

static int row_step_of(const loop_program *program) {
    if (program->is_tiled || program->row_step)
        return program->is_tiled ? PLAN_TILED : program->row_step;
    return program->rows && program->rows->lanes ? 4 * program->rows->lanes : 1;
}

static void prepare_stage(planner *planner, int number) {
    const fuse_stage *stage = planner->fusion->stages.items[number];
    const ir_stage *lowered = &planner->program->stages[number];
    plan_stage *described = &planner->plan->stages[number];
    int *outputs = ARENA_NEW(planner->lasting, int, stage->stores.count);
    for (int i = 0; i < stage->stores.count; i++) {
        if (stage->stores.items[i].buffer && stage->order >= 0) {
            allocate(planner, stage->stores.items[i].buffer);
            outputs[described->output_count++] = stage->stores.items[i].buffer->id;
        }
    }
    plan_check *checks = ARENA_NEW(planner->lasting, plan_check, stage->checks.count);
    for (int i = 0; i < stage->checks.count; i++)
        checks[i] =
            (plan_check){lasting_message(planner, stage->checks.items[i]->message), stage->checks.items[i]->rank};
    described->outputs = outputs;
    described->checks = checks;
    described->check_count = stage->checks.count;
    described->scratch_count = scratch_count_of(planner, number);
    described->pass_count = lowered->forms[FORM_CHUNKS] ? lowered->forms[FORM_CHUNKS]->phase_count : 0;
    described->row_count_slot = stage->rows ? row_count_slot(planner, stage->rows) : PLAN_NONE;
    described->row_step = row_step_of(lowered->forms[FORM_PLAIN]);
    ir_estimate_stage(planner->fusion, stage, planner->lasting, described, length_slot, planner);
    /* Rows that share tiles or lanes are alike, and must be taken together. */
    if (lowered->forms[FORM_PLAIN]->tiles_span_rows ||
        (described->row_step > 1 && !lowered->forms[FORM_PLAIN]->is_tiled))
        described->guide = PLAN_NONE;
    if (planner->program->schedule.is_for_gpu)
        described->on_device = ir_describe_device_stage(planner->fusion, stage, lowered, planner->lasting);
}

/* The first of an argument's inputs is the argument itself. */
static int argument_buffer(const ir_graph *graph, int argument) {
    int input = 0;
    while (graph->inputs.items[input].argument != argument)
        input++;
    return input;
}

static void add_write_steps(planner *planner, plan_action action) {
    const ir_graph *graph = planner->fusion->graph;
    for (int i = 0; i < graph->writes.count; i++)
        if (graph->writes.items[i].patches.count == 0)
            add_step(planner, (plan_step){action,
                                          argument_buffer(graph, graph->writes.items[i].argument),
                                          {planner->fusion->outputs[graph->results.count + i]->id},
                                          graph->writes.items[i].may_resize});
}

/* Whatever could fail comes before the first stage that may write an argument. Patches have nothing to allocate. */
static void prepare_to_write(planner *planner, int first) {
    const fusion *fusion = planner->fusion;
    for (int number = first; number < fusion->stages.count; number++)
        prepare_stage(planner, number);
    add_write_steps(planner, PLAN_ADMIT);
    for (int number = first; number < fusion->stages.count && fusion->stages.items[number]->order < 0; number++) {
        int patched = fusion->stages.items[number]->stores.items[0].buffer->id;
        add_step(planner, (plan_step){PLAN_ADMIT, patched, {patched}});
    }
}

static plan_step launch_step(planner *planner, int number) {
    const fuse_stage *stage = planner->fusion->stages.items[number];
    int count = stage->scatters ? stage->stores.count : 0;
    int *operators = ARENA_NEW(planner->lasting, int, count);
    for (int i = 0; i < count; i++)
        operators[i] = (int)operator_for(stage->stores.items[i].scatter->op);
    return (plan_step){PLAN_LAUNCH, number, .list_count = count, .list = operators};
}

/* The stage that a sort comes just before, which may be one past the last. */
static int stage_after(const fusion *fusion, const fuse_sort *sort) {
    int number = 0;
    while (number < fusion->stages.count && fusion->stages.items[number]->order > sort->order)
        number++;
    return number;
}

/* Sorts are listed with each before those whose results it reads. */
static void add_sorts_before(planner *planner, int number) {
    const fusion *fusion = planner->fusion;
    for (int i = fusion->sorts.count - 1; i >= 0; i--) {
        const fuse_sort *sort = &fusion->sorts.items[i];
        if (stage_after(fusion, sort) != number)
            continue;
        const fuse_buffer *extra = fuse_sort_source(fusion, sort, IR_SORTED_EXTRA);
        allocate(planner, sort->buffer);
        add_step(planner,
                 (plan_step){PLAN_SORT,
                             sort->buffer->id,
                             {fuse_sort_source(fusion, sort, IR_SORTED_ITEMS)->id, extra ? extra->id : PLAN_NONE},
                             sort->node->input});
    }
}

static void note_what_sorts_read(planner *planner) {
    const fusion *fusion = planner->fusion;
    for (int i = 0; i < fusion->sorts.count; i++) {
        for (int operand = IR_SORTED_ITEMS; operand <= IR_SORTED_EXTRA; operand++) {
            const fuse_buffer *source = fuse_sort_source(fusion, &fusion->sorts.items[i], operand);
            if (source)
                planner->last_reader[source->id] =
                    (int)max_i64(planner->last_reader[source->id], stage_after(fusion, &fusion->sorts.items[i]));
        }
    }
}

static void add_stages(planner *planner) {
    fusion *fusion = planner->fusion;
    for (int number = 0; number < fusion->stages.count; number++) {
        fuse_access_list accesses = fuse_accesses(fusion, fusion->stages.items[number]);
        for (int i = 0; i < accesses.count; i++)
            if (accesses.items[i].use)
                planner->last_reader[accesses.items[i].buffer->id] = number;
    }
    note_what_sorts_read(planner);
    int first_to_write = fusion->stages.count - 1;
    while (first_to_write > 0 && fusion->stages.items[first_to_write - 1]->order < 0)
        first_to_write--;
    for (int number = 0; number < fusion->stages.count; number++) {
        add_sorts_before(planner, number);
        if (number < first_to_write)
            prepare_stage(planner, number);
        else if (number == first_to_write)
            prepare_to_write(planner, number);
        add_step(planner, launch_step(planner, number));
        for (int id = fusion->graph->inputs.count; id < fusion->buffers.count && number > 0; id++) {
            const fuse_buffer *buffer = fusion->buffers.items[id];
            if (planner->last_reader[id] == number && !buffer->is_output && buffer->type.rank > 0)
                add_step(planner, (plan_step){PLAN_RELEASE, id});
        }
    }
    add_sorts_before(planner, fusion->stages.count);
    add_write_steps(planner, PLAN_COMMIT);
}

static void describe_buffers(planner *planner) {
    static_assert((int)IR_SEED_ARGUMENT == (int)PLAN_SEED, "an input's argument is its buffer's");
    fusion *fusion = planner->fusion;
    const ir_graph *graph = fusion->graph;
    plan_buffer *buffers = ARENA_NEW(planner->lasting, plan_buffer, fusion->buffers.count);
    for (int id = 0; id < fusion->buffers.count; id++) {
        const fuse_buffer *buffer = fusion->buffers.items[id];
        const ir_input *input = buffer->input < 0 ? NULL : &graph->inputs.items[buffer->input];
        buffers[id] = (plan_buffer){buffer->type, buffer->slot, input ? input->argument : PLAN_NONE,
                                    input ? input->lengths_of : PLAN_NONE};
        planner->stand_ins[id] = PLAN_NONE;
    }
    for (int i = 0; i < graph->writes.count; i++)
        if (graph->writes.items[i].patches.count == 0 && ir_can_write_in_place(fusion, i) &&
            scratch_count_of(planner, fusion->stages.count - 1) == 0)
            planner->stand_ins[fusion->outputs[graph->results.count + i]->id] =
                argument_buffer(graph, graph->writes.items[i].argument);
    int *results = ARENA_NEW(planner->lasting, int, graph->results.count);
    for (int i = 0; i < graph->results.count; i++) {
        int argument = graph->results.items[i].argument;
        results[i] = argument < 0 ? fusion->outputs[i]->id : argument_buffer(graph, argument);
    }
    planner->plan->buffers = buffers;
    planner->plan->results = results;
}

plan *ir_build_plan(const ir_program *program, arena *lasting) {
    ir_graph *graph = program->graph;
    fusion *fusion = program->fusion;
    plan *built = ARENA_NEW(lasting, plan, 1);
    *built = (plan){.slot_count = fusion->slot_count,
                    .partition_count = fusion->partitions.count,
                    .buffer_count = fusion->buffers.count,
                    .stage_count = fusion->stages.count,
                    .result_count = graph->results.count,
                    .stages = ARENA_NEW(lasting, plan_stage, fusion->stages.count)};
    planner planner = {.program = program,
                       .fusion = fusion,
                       .scratch = &graph->arena,
                       .lasting = lasting,
                       .plan = built,
                       .slots = ARENA_NEW(&graph->arena, int, graph->nodes.count),
                       .has_partition = ARENA_NEW(&graph->arena, bool, fusion->partitions.count),
                       .last_reader = ARENA_NEW(&graph->arena, int, fusion->buffers.count),
                       .stand_ins = ARENA_NEW(&graph->arena, int, fusion->buffers.count)};
    describe_buffers(&planner);
    for (int i = 0; i < graph->preconditions.count; i++)
        add_precondition(&planner, &graph->preconditions.items[i]);
    built->precondition_count = planner.steps.count;
    add_stages(&planner);
    built->step_count = planner.steps.count;
    built->steps = arena_copy(lasting, planner.steps.items, (size_t)planner.steps.count * sizeof(plan_step));
    return built;
}
