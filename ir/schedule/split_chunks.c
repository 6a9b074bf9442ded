/* The chunk protocol, for CPUs and GPUs alike. Chunks never wait for each other, so a huge row is launched once for
 * each *phase*, and once more for what follows the last. A chunked pass becomes
 *
 *     if this is its phase:
 *         run this chunk's part of it, and save the totals of its folds
 *         continue
 *     merge the totals that all the chunks saved
 *
 * A scan or count has to know what came before its chunk. So a pass that has one takes two phases, of which the first
 * is a *rehearsal*: it runs only what those need, and saves their totals. */
#include "ir/schedule/rewrites.h"

/* A saved total has this much room, whatever its dtype. */
enum { TOTAL_BYTES = 8 };

typedef struct splitter {
    const bool *is_rehearsed;                         /* by id, while a rehearsal is being copied; else NULL */
    loop_instr **carried_in;                          /* by id: what the earlier chunks bring to a scan or count */
    loop_instr *(*rehearsed_parts)[RECURRENCE_PARTS]; /* by id, for a recurrence */
} splitter;

/* One part of the total of a fold, scan or count of the source. */
typedef struct total {
    const loop_instr *of;
    int part;
} total;

/* One launch over the chunks, and what it saves. */
typedef struct phase {
    int number, first_total;
    const loop *pass;
    loop_instr *is_divided; /* unless NULL or true, the first chunk takes the whole pass */
    LIST(total) saved;      /* of the pass's folds or, in a rehearsal, its scans and counts */
} phase;

static int saved_part_count(const loop_instr *instr) {
    return loop_is_recurrence(instr) ? RECURRENCE_PARTS : loop_part_count(instr);
}

static loop_instr *task_value(const loop_rewriter *rewriter, loop_task_value which) {
    return loop_add(rewriter->program, &(loop_instr){.kind = LOOP_TASK, .dtype = SERRATE_INT64, .number = which});
}

static loop_instr *plus(const loop_rewriter *rewriter, loop_instr *a, loop_instr *b) {
    return loop_binary(rewriter->program, IR_OP_ADD, a, b);
}

static loop_instr *times(const loop_rewriter *rewriter, loop_instr *a, loop_instr *b) {
    return loop_binary(rewriter->program, IR_OP_MUL, a, b);
}

static loop_instr *total_of(loop_rewriter *rewriter, loop_instr *carried, int part) {
    return loop_put(rewriter, (loop_instr){.kind = LOOP_TOTAL,
                                           .dtype = loop_part_dtype(carried, part),
                                           .number = part,
                                           .operand_count = 1,
                                           .operands = &carried});
}

/* --- Where totals are saved --- */

/* A pass runs once for each iteration of the loops around it, and saves totals each time. */
typedef struct turn {
    loop_instr *number, *count;
} turn;

static void add_to_turn(const loop_rewriter *rewriter, const loop *around, bool tells_apart, turn *turn) {
    loop_instr *index = around->index;
    if (!around->length)
        index = loop_binary(rewriter->program, IR_OP_SUB, index, task_value(rewriter, TASK_FIRST_ROW));
    if (tells_apart)
        turn->number = plus(rewriter, turn->number, times(rewriter, index, turn->count));
    turn->count = times(rewriter, turn->count, around->length ? around->length : task_value(rewriter, TASK_ROW_COUNT));
}

/* A loop with lanes counts fastest, so that its lanes are saved side by side; a uniform total is saved once for all. */
static turn turn_in(const loop_rewriter *rewriter, const loop *parent, bool is_uniform) {
    turn turn = {loop_integer(rewriter, 0), loop_integer(rewriter, 1)};
    for (const loop *around = parent; around->parent; around = around->parent)
        if (around->lanes)
            add_to_turn(rewriter, around, !is_uniform, &turn);
    for (const loop *around = parent; around->parent; around = around->parent)
        if (!around->lanes && !loop_is_branch(around))
            add_to_turn(rewriter, around, true, &turn);
    return turn;
}

/* `parent` is the new program's loop that the pass is in, here and below. */
static loop_instr *saved_address(loop_rewriter *rewriter, const phase *phase, const loop *parent, loop_instr *chunk) {
    loop_instr *size_bytes = times(rewriter, turn_in(rewriter, parent, false).count,
                                   loop_integer(rewriter, (int64_t)TOTAL_BYTES * phase->saved.count));
    return loop_put(
        rewriter, (loop_instr){.kind = LOOP_SAVED,
                               .dtype = SERRATE_INT64,
                               .number = phase->first_total,
                               .operand_count = 3,
                               .operands = (loop_instr *[]){chunk, loop_integer(rewriter, phase->number), size_bytes}});
}

/* Loads the phase's total `number` from `address`, or stores `value` as that. */
static loop_instr *access_total(loop_rewriter *rewriter, const phase *phase, const loop *parent, loop_instr *address,
                                int number, loop_instr *value) {
    total total = phase->saved.items[number];
    serrate_dtype dtype = loop_part_dtype(total.of, total.part);
    turn turn = turn_in(rewriter, parent, total.of->pattern == LOOP_UNIFORM);
    loop_instr *skipped = loop_integer(rewriter, (int64_t)number * TOTAL_BYTES / serrate_dtype_size(dtype));
    loop_instr *element = plus(rewriter, times(rewriter, turn.count, skipped), turn.number);
    return loop_put(rewriter, (loop_instr){.kind = value ? LOOP_STORE : LOOP_LOAD,
                                           .dtype = dtype,
                                           .operand_count = value ? 3 : 2,
                                           .operands = (loop_instr *[]){address, element, value}});
}

static void save_totals(loop_rewriter *rewriter, const phase *phase) {
    if (phase->saved.count == 0)
        return;
    const loop *parent = rewriter->open;
    loop_instr *address = saved_address(rewriter, phase, parent, task_value(rewriter, TASK_CHUNK));
    const splitter *split = rewriter->context;
    for (int i = 0; i < phase->saved.count; i++) {
        total total = phase->saved.items[i];
        loop_instr *value = loop_is_recurrence(total.of)
                                ? total_of(rewriter, split->rehearsed_parts[total.of->id][total.part], 0)
                                : total_of(rewriter, loop_rewritten(rewriter, total.of), total.part);
        access_total(rewriter, phase, parent, address, i, value);
    }
}

/* --- Merging them --- */

/* A chunk's results are its own scan, added to the total before it. For the next chunk to go on from the very bits that
 * this one ends with, float totals must be added one by one. Otherwise a cumsum could step down where a chunk starts.
 */
static bool must_keep_order(const phase *phase) {
    for (int i = 0; i < phase->saved.count; i++) {
        const loop_instr *scan = phase->saved.items[i].of;
        if (loop_is_recurrence(scan) ||
            (scan->kind == LOOP_SCAN && scan->op == IR_OP_ADD && dtype_is_float(scan->dtype)))
            return true;
    }
    return false;
}

static bool is_in_divided_loop(const loop *loop) {
    return loop && (loop->thread_items || is_in_divided_loop(loop->parent));
}

static bool has_idle_team(const loop_rewriter *rewriter) {
    return rewriter->program->has_teams && !is_in_divided_loop(rewriter->open);
}

/* A fold of `parts`, which are one chunk's total of `source`. */
static loop_instr *merging_fold(loop_rewriter *rewriter, const loop_instr *source, loop_instr **parts) {
    if (loop_is_recurrence(source))
        return schedule_merge_recurrence(rewriter, parts);
    if (source->kind == LOOP_FOLD)
        parts[0] = loop_cast(rewriter->program, parts[0], loop_long_total_dtype(source));
    return loop_put(rewriter, (loop_instr){.kind = LOOP_FOLD,
                                           .dtype = parts[0]->dtype,
                                           .op = source->op,
                                           .operand_count = loop_part_count(source),
                                           .operands = parts,
                                           .combiner = source->combiner,
                                           .merges = source->combiner != NULL});
}

/* Folds what the first `chunk_count` chunks saved. Each such fold then stands for the source's fold, scan or count. */
static void merge_totals(loop_rewriter *rewriter, const phase *phase, loop_instr *chunk_count) {
    if (phase->saved.count == 0)
        return;
    const loop *parent = rewriter->open;
    bool is_divided = has_idle_team(rewriter) && !must_keep_order(phase);
    loop *chunks = loop_open(rewriter, chunk_count);
    chunks->thread_items = is_divided;
    chunks->folds_in_order = !is_divided;
    loop_instr *address = saved_address(rewriter, phase, parent, chunks->index);
    loop_instr *parts[IR_MAX_PARTS];
    for (int i = 0; i < phase->saved.count; i++) {
        total total = phase->saved.items[i];
        parts[total.part] = access_total(rewriter, phase, parent, address, i, NULL);
        if (total.part == saved_part_count(total.of) - 1)
            loop_replace(rewriter, total.of, merging_fold(rewriter, total.of, parts));
    }
    loop_close(rewriter);
}

/* --- Phases --- */

static phase begin_phase(loop_rewriter *rewriter, const loop *pass, bool is_rehearsal) {
    loop_program *program = rewriter->program;
    phase made = {program->phase_count++, program->total_count, pass};
    for (int i = 0; i < pass->instrs.count; i++) {
        const loop_instr *instr = pass->instrs.items[i];
        bool is_saved = is_rehearsal ? loop_is_carry(instr) : instr->kind == LOOP_FOLD;
        for (int part = 0; is_saved && part < saved_part_count(instr); part++)
            LIST_PUSH(program->arena, made.saved, ((total){instr, part}));
    }
    program->total_count += made.saved.count;
    loop_open_branch(rewriter);
    return made;
}

/* How many iterations the pass takes at once. */
static loop_instr *step_size(const loop_rewriter *rewriter, const loop *pass) {
    if (pass->thread_items)
        return times(rewriter, task_value(rewriter, TASK_TEAM_SIZE), loop_integer(rewriter, pass->thread_items));
    return loop_integer(rewriter, pass->lanes ? (int64_t)pass->lanes * pass->unroll : 1);
}

/* Every chunk has the same number of whole steps, until the row ends. */
static void run_own_chunk(loop_rewriter *rewriter, const loop *pass, loop_instr *is_divided) {
    loop_program *program = rewriter->program;
    loop_instr *length = loop_rewritten(rewriter, pass->length);
    loop_instr *step = step_size(rewriter, pass);
    loop_instr *round = times(rewriter, task_value(rewriter, TASK_CHUNK_COUNT), step);
    loop_instr *padded = plus(rewriter, length, plus(rewriter, round, loop_integer(rewriter, -1)));
    loop_instr *size = times(rewriter, loop_binary(program, IR_OP_DIV, padded, round), step);
    if (is_divided)
        size = loop_map(program, IR_OP_SELECT, SERRATE_INT64, (loop_instr *[]){is_divided, size, length});
    loop_instr *begin = times(rewriter, task_value(rewriter, TASK_CHUNK), size);
    loop_instr *first = loop_binary(program, IR_OP_MIN, begin, length);
    loop_instr *end = loop_binary(program, IR_OP_MIN, plus(rewriter, begin, size), length);
    loop *chunk = loop_open_like(rewriter, pass);
    chunk->first = first;
    chunk->end = end;
    loop_rewrite_body(rewriter, pass);
    loop_close(rewriter);
}

static loop_instr *phase_is(const loop_rewriter *rewriter, ir_op comparison, int number) {
    return loop_compare(rewriter->program, comparison, task_value(rewriter, TASK_PHASE),
                        loop_integer(rewriter, number));
}

static void end_phase(loop_rewriter *rewriter, const phase *phase) {
    run_own_chunk(rewriter, phase->pass, phase->is_divided);
    save_totals(rewriter, phase);
    loop_close_branch(rewriter, phase_is(rewriter, IR_OP_EQ, phase->number));
}

static phase rehearse(loop_rewriter *rewriter, const loop *pass) {
    splitter *split = rewriter->context;
    bool *is_rehearsed = ARENA_NEW(rewriter->program->arena, bool, rewriter->source->instr_count);
    schedule_mark_rehearsal(pass, is_rehearsed);
    phase rehearsal = begin_phase(rewriter, pass, true);
    split->is_rehearsed = is_rehearsed;
    end_phase(rewriter, &rehearsal);
    split->is_rehearsed = NULL;
    return rehearsal;
}

static bool is_float_recurrence(const loop_instr *instr) {
    return loop_is_recurrence(instr) && dtype_is_float(instr->dtype);
}

/* Whether the recurrences of a pass allow it to be divided; NULL if it has none that could forbid it. */
static loop_instr *may_divide(loop_rewriter *rewriter, const phase *rehearsal) {
    loop_instr *all = NULL;
    for (int i = 0; i < rehearsal->saved.count; i++) {
        total saved = rehearsal->saved.items[i];
        if (!is_float_recurrence(saved.of) || saved.part > 0)
            continue;
        if (!all)
            merge_totals(rewriter, rehearsal, task_value(rewriter, TASK_CHUNK_COUNT));
        loop_instr *last = total_of(rewriter, loop_rewritten(rewriter, saved.of), 0);
        all = loop_both(rewriter->program, all, schedule_can_split_recurrence(rewriter, last));
    }
    return all;
}

static void split_pass(loop_rewriter *rewriter, const loop *pass) {
    splitter *split = rewriter->context;
    phase rehearsal = loop_has_carries(pass) ? rehearse(rewriter, pass) : (phase){0};
    phase own = begin_phase(rewriter, pass, false);
    own.is_divided = may_divide(rewriter, &rehearsal);
    merge_totals(rewriter, &rehearsal, task_value(rewriter, TASK_CHUNK));
    for (int i = 0; i < rehearsal.saved.count; i++) {
        const loop_instr *carry = rehearsal.saved.items[i].of;
        split->carried_in[carry->id] = total_of(rewriter, loop_rewritten(rewriter, carry), 0);
    }
    end_phase(rewriter, &own);
    merge_totals(rewriter, &own, task_value(rewriter, TASK_CHUNK_COUNT));
}

/* The chunks sort their shared scratch together, a step in each of several phases. */
static void split_sort(loop_rewriter *rewriter, const loop_instr *sort) {
    loop_program *program = rewriter->program;
    loop_instr *operands[4];
    for (int i = 0; i < 3; i++)
        operands[i] = loop_rewritten(rewriter, sort->operands[i]);
    operands[3] = plus(rewriter, task_value(rewriter, TASK_PHASE), loop_integer(rewriter, -program->phase_count));
    program->phase_count += SCHEDULE_SORT_STEPS;
    loop_open_branch(rewriter);
    loop_put(rewriter, (loop_instr){.kind = LOOP_SORT, .operand_count = 4, .operands = operands});
    loop_close_branch(rewriter, phase_is(rewriter, IR_OP_LT, program->phase_count));
}

/* What follows a loop with phases inside has to wait for the last of them. */
static void copy_around_phases(loop_rewriter *rewriter, const loop_instr *instr) {
    int earlier = rewriter->program->phase_count;
    loop_copy(rewriter, instr);
    const loop_instr_list *beside = &instr->loop->instrs;
    if (rewriter->program->phase_count == earlier || instr == beside->items[beside->count - 1])
        return;
    loop_open_branch(rewriter);
    loop_close_branch(rewriter, phase_is(rewriter, IR_OP_LT, rewriter->program->phase_count));
}

static void split_chunks(loop_rewriter *rewriter, const loop_instr *instr) {
    const splitter *split = rewriter->context;
    if (split->is_rehearsed && !split->is_rehearsed[instr->inner ? instr->inner->index->id : instr->id])
        return;
    if (instr->inner && instr->inner->is_chunked) {
        split_pass(rewriter, instr->inner);
    } else if (instr->kind == LOOP_TOTAL && instr->operands[0]->loop->is_chunked) {
        loop_instr *merged = total_of(rewriter, loop_rewritten(rewriter, instr->operands[0]), (int)instr->number);
        loop_replace(rewriter, instr, loop_cast(rewriter->program, merged, instr->dtype));
    } else if (instr->kind == LOOP_SORT && instr->operands[0]->is_shared) {
        split_sort(rewriter, instr);
    } else if (loop_is_recurrence(instr) && instr->loop->is_chunked && split->is_rehearsed) {
        schedule_rehearse_recurrence(rewriter, instr, split->rehearsed_parts[instr->id]);
    } else if (loop_is_recurrence(instr) && instr->loop->is_chunked) {
        loop_replace(rewriter, instr, schedule_resume_recurrence(rewriter, instr, split->carried_in[instr->id]));
    } else if (split->carried_in[instr->id]) {
        loop_copy(rewriter, instr);
        loop_replace(
            rewriter, instr,
            loop_binary(rewriter->program, instr->op, split->carried_in[instr->id], loop_rewritten(rewriter, instr)));
    } else {
        copy_around_phases(rewriter, instr);
    }
}

/* Lanes or threads around a recurrence could not each choose whether to divide it. */
static bool has_whole_recurrence(const loop *loop, bool is_for_gpu) {
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (instr->inner && has_whole_recurrence(instr->inner, is_for_gpu))
            return true;
        if (loop->is_chunked && loop_is_recurrence(instr) &&
            (is_for_gpu ? is_in_divided_loop(loop) : !loop->lanes && instr->pattern != LOOP_UNIFORM))
            return true;
    }
    return false;
}

loop_program *schedule_split_chunks(loop_program *program, const schedule_options *options) {
    if (has_whole_recurrence(program->body, options->is_for_gpu))
        return NULL;
    splitter split = {.carried_in = ARENA_NEW(program->arena, loop_instr *, program->instr_count),
                      .rehearsed_parts = (void *)ARENA_NEW(program->arena, loop_instr *,
                                                           (size_t)program->instr_count * RECURRENCE_PARTS)};
    loop_program *phased = loop_rewrite(program, split_chunks, &split);
    schedule_renew_patterns(phased->body);
    return phased;
}
