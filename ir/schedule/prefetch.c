/* Prefetching. The hardware stops at each page and loses a stream that pauses between passes, so streams are fetched
 * a page ahead. It cannot guess the rows of a table at all, but the indices that are still to come are in memory, even
 * past the end of the present row. */
#include "ir/schedule/rewrites.h"

#include "runtime/plan/stage.h"

enum {
    STREAM_AHEAD_BYTES = 4096,
    /* Enough look-ups to cover the latency of memory. */
    DISTANCE = 32,
    DEEPEST_INDEX_EXPRESSION = 8,
};

static bool is_counter_or_its_position(const loop_instr *element) {
    return element->kind == LOOP_INDEX || (element->is_position && element->operands[1]->kind == LOOP_INDEX);
}

static loop_instr *load_ahead(loop_program *program, const loop_instr *load) {
    loop_instr *address = load->operands[0];
    loop_instr *element = load->operands[1];
    if (!address->is_values || load->predicate || !is_counter_or_its_position(element))
        return NULL;
    loop_instr *last = loop_add(
        program,
        &(loop_instr){.kind = LOOP_SLOT, .dtype = SERRATE_INT64, .number = frame_last_slot((int)address->number)});
    loop_instr *ahead = loop_binary(program, IR_OP_ADD, element, loop_const(program, SERRATE_INT64, DISTANCE));
    ahead = loop_binary(program, IR_OP_MAX, element, loop_binary(program, IR_OP_MIN, ahead, last));
    return loop_add(program, &(loop_instr){.kind = LOOP_LOAD,
                                           .dtype = load->dtype,
                                           .operand_count = 2,
                                           .operands = (loop_instr *[]){address, ahead}});
}

/* What `value` will be some steps of its loop from now, unchecked; `value` itself if it reads no index, or NULL if
 * that cannot be told. */
static loop_instr *value_ahead(loop_program *program, loop_instr *value, const loop *steps, int depth) {
    if (value->loop != steps || value->kind == LOOP_INDEX)
        return value;
    if (depth == DEEPEST_INDEX_EXPRESSION || dtype_is_float(value->dtype))
        return NULL;
    if (value->kind == LOOP_LOAD)
        return load_ahead(program, value);
    if (value->kind == LOOP_CHECK)
        return value_ahead(program, value->operands[0], steps, depth + 1);
    if (value->kind != LOOP_MAP)
        return NULL;
    loop_instr *operands[3];
    bool has_changed = false;
    for (int i = 0; i < value->operand_count; i++) {
        operands[i] = value_ahead(program, value->operands[i], steps, depth + 1);
        if (!operands[i])
            return NULL;
        has_changed |= operands[i] != value->operands[i];
    }
    loop_instr draft = {.kind = LOOP_MAP,
                        .dtype = value->dtype,
                        .op = value->op,
                        .operand_count = value->operand_count,
                        .operands = operands};
    return has_changed ? loop_add(program, &draft) : value;
}

static void add_prefetch(loop_program *program, const loop_instr *load, loop_instr *element, int64_t ahead_bytes) {
    loop_add(program, &(loop_instr){.kind = LOOP_PREFETCH,
                                    .dtype = load->dtype,
                                    .number = ahead_bytes,
                                    .operand_count = 2,
                                    .operands = (loop_instr *[]){load->operands[0], element}});
}

static void prefetch_look_up(loop_program *program, const loop_instr *load) {
    const loop_instr *element = load->operands[1];
    if (!element->is_position || element->operands[1]->kind != LOOP_INDEX || element->operands[0]->kind != LOOP_MAP)
        return;
    loop_instr *start = element->operands[0];
    loop_instr *ahead = value_ahead(program, start, start->loop, 0);
    if (ahead && ahead != start)
        add_prefetch(program, load, loop_binary(program, IR_OP_ADD, ahead, element->operands[1]), 0);
}

/* The bins of a row that a key picks. The graph adds the position within that row, so the sum is not marked as one. */
static void prefetch_bins(loop_program *program, const loop_instr *store) {
    const loop_instr *element = store->operands[1];
    if (element->kind != LOOP_MAP || element->op != IR_OP_ADD || element->operands[1] != store->loop->index)
        return;
    loop_instr *start = element->operands[0];
    loop_instr *ahead = start->loop == store->loop ? NULL : value_ahead(program, start, start->loop, 0);
    if (ahead && ahead != start)
        add_prefetch(program, store, loop_binary(program, IR_OP_ADD, ahead, element->operands[1]), 0);
}

/* A walk down columns, as in a sum over the first dimension, meets another page at every step. */
static void prefetch_columns(loop_program *program, const loop_instr *load) {
    loop_instr *element = load->operands[1];
    for (int i = 0; element->kind == LOOP_MAP && element->op == IR_OP_ADD && i < 2; i++) {
        const loop_instr *start = element->operands[i];
        if (start->kind != LOOP_MAP || start->op != IR_OP_MUL || start->operands[0] != load->loop->index ||
            start->operands[1]->loop == load->loop || element->operands[1 - i]->loop == load->loop)
            continue;
        loop_instr *distance = loop_const(program, SERRATE_INT64, DISTANCE);
        loop_instr *ahead = loop_binary(program, IR_OP_MUL, start->operands[1], distance);
        add_prefetch(program, load, loop_binary(program, IR_OP_ADD, element, ahead), 0);
    }
}

/* Whether `element` is the position given by the counters of all the loops around `within`, so that it never goes
 * back. Loops nested in another order than the dimensions pass only if the inner dimension is short. */
static bool moves_forward(const loop_instr *element, const loop *within) {
    int counters = 0;
    const loop *inner = NULL;
    while (element && element->loop->depth > 0) {
        if (element->kind == LOOP_LOAD && !element->operands[0]->is_values) {
            element = element->operands[1];
        } else if (element->kind == LOOP_MAP && (element->op == IR_OP_CAST || element->op == IR_OP_MUL)) {
            element = element->operands[0];
        } else {
            const loop_instr *counter = element->is_position ? element->operands[1] : element;
            if (!loop_is_counter(counter))
                return false;
            if (inner && inner->depth < counter->loop->depth && (!inner->length || inner->length->kind != LOOP_CONST))
                return false;
            inner = counter->loop;
            counters++;
            element = element->is_position ? element->operands[0] : NULL;
        }
    }
    return counters > 0 && counters == within->depth;
}

typedef struct prefetcher {
    loop_program *program;
    int *pass_counts; /* by address: how many passes have read it as a stream */
} prefetcher;

static bool writes_results(const loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++)
        if (loop->instrs.items[i]->kind == LOOP_STORE && loop->instrs.items[i]->operands[0]->kind == LOOP_ADDRESS)
            return true;
    return false;
}

/* A later pass over a row finds it in cache, unless the row is huge. Where memory would then be idle, the second pass
 * fetches the next row. */
static void prefetch_stream(const prefetcher *fetcher, const loop_instr *load) {
    loop_program *program = fetcher->program;
    const loop *pass = load->loop;
    loop_instr *element = load->operands[1];
    int earlier = fetcher->pass_counts[load->operands[0]->id]++;
    if (earlier == 0 || program->form == FORM_CHUNKS)
        add_prefetch(program, load, element, STREAM_AHEAD_BYTES);
    else if (earlier == 1 && program->form == FORM_PLAIN && pass->parent == program->rows && !writes_results(pass))
        add_prefetch(program, load, loop_binary(program, IR_OP_ADD, element, pass->length), STREAM_AHEAD_BYTES);
}

static void prefetch_in(const prefetcher *fetcher, const loop *loop) {
    for (int i = 0, count = loop->instrs.count; i < count; i++) {
        loop_instr *instr = loop->instrs.items[i];
        if (instr->inner)
            prefetch_in(fetcher, instr->inner);
        if ((instr->kind != LOOP_LOAD && instr->kind != LOOP_STORE) || instr->operands[0]->kind != LOOP_ADDRESS)
            continue;
        bool is_stream = moves_forward(instr->operands[1], loop);
        if (instr->accumulates) {
            prefetch_bins(fetcher->program, instr);
        } else if (instr->kind == LOOP_STORE) {
            instr->number = is_stream ? STREAM_AHEAD_BYTES : 0;
        } else if (is_stream) {
            prefetch_stream(fetcher, instr);
        } else {
            prefetch_look_up(fetcher->program, instr);
            prefetch_columns(fetcher->program, instr);
        }
    }
}

loop_program *schedule_prefetches(loop_program *program, const schedule_options *options) {
    (void)options;
    prefetcher fetcher = {program, ARENA_NEW(program->arena, int, program->instr_count)};
    prefetch_in(&fetcher, program->body);
    loop_sort(program);
    return program;
}
