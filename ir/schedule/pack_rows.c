/* Costly work on the items of short rows, in a stage that cannot run in blocks. A row of three items pays for a whole
 * vector of sines. So the operands of a strip of rows are packed end to end, and that work is done with every lane
 * busy:
 *
 *     for each strip:
 *         for each of its rows that fits a vector:
 *             append the operands to arrays
 *         for all the items in those, in lanes:
 *             the costly work, whose results go into arrays
 *         for each of its rows:
 *             the row as it was; but if it fits a vector, it reads those results */
#include "ir/schedule/pieces.h"

enum {
    STRIP_ROWS = 32,
    MOST_ARRAYS = 16,
    COSTLY_OP = 10,
    /* What packing adds to a row, in the op table's units. */
    ARRAY_COST = 2,
    LOOP_COST = 24,
    FOLD_COST = 12,
};

typedef LIST(const loop_instr *) instr_list;

typedef struct packer {
    const loop *rows, *pass;
    int lanes;
    loop_instr_list masks; /* rows that these drop are skipped, and so are not packed */
    instr_list inputs, outputs;
    /* By id. */
    bool *is_packed;   /* the work that moves */
    bool *is_early;    /* the pass's length or a mask needs it */
    bool *is_gathered; /* the inputs need it */
    bool *is_kept;     /* the rest of the row needs it */

    /* While copying. */
    const bool *is_wanted; /* NULL for all */
    loop_instr *start;     /* of the row in the arrays */
    loop_instr *input_arrays[MOST_ARRAYS], *output_arrays[MOST_ARRAYS];
} packer;

/* --- What to move --- */

static bool is_on_items(const loop_instr *instr) {
    return instr->kind == LOOP_MAP && instr->pattern == LOOP_VARYING && !loop_is_unrank(instr);
}

static void add_once(instr_list *list, const loop_instr *value, arena *arena) {
    for (int i = 0; i < list->count; i++)
        if (list->items[i] == value)
            return;
    LIST_PUSH(arena, *list, value);
}

/* The costly ops move, and the ops on their results, as far as the first scan or load. Returns their cost. */
static int find_work(packer *pack, const loop_program *program) {
    bool *waits = ARENA_NEW(program->arena, bool, program->instr_count); /* it needs the work, and is no part of it */
    int cost = 0;
    for (int i = 0; i < pack->pass->instrs.count; i++) {
        const loop_instr *instr = pack->pass->instrs.items[i];
        bool follows = instr->predicate && pack->is_packed[instr->predicate->id];
        bool is_late = instr->predicate && waits[instr->predicate->id];
        for (int j = 0; j < instr->operand_count; j++) {
            follows |= pack->is_packed[instr->operands[j]->id];
            is_late |= waits[instr->operands[j]->id];
        }
        bool moves = is_on_items(instr) && !is_late && (follows || ir_ops[instr->op].cost >= COSTLY_OP);
        pack->is_packed[instr->id] = moves;
        waits[instr->id] = !moves && (follows || is_late);
        cost += moves ? ir_ops[instr->op].cost : 0;
        for (int j = 0; moves && j < instr->operand_count; j++)
            if (!pack->is_packed[instr->operands[j]->id] && loop_is_within(instr->operands[j]->loop, pack->rows))
                add_once(&pack->inputs, instr->operands[j], program->arena);
    }
    return cost;
}

static bool writes_scratch_of(const loop_instr *instr, const loop *rows) {
    return (instr->kind == LOOP_STORE || instr->kind == LOOP_SORT) && loop_is_within(instr->operands[0]->loop, rows);
}

static bool has_effect(const loop_instr *instr, const loop *rows) {
    return instr->kind == LOOP_CHECK || (instr->kind == LOOP_STORE && !writes_scratch_of(instr, rows));
}

/* Marks all that the marked instructions need. For the rest of the row, it starts from the effects, and stops at the
 * work. Returns whether the loop has anything marked. */
static bool mark_needs(const packer *pack, const loop *loop, bool *is_marked) {
    bool is_rest = is_marked == pack->is_kept;
    bool has_any = false;
    for (int i = loop->instrs.count - 1; i >= 0; i--) {
        const loop_instr *instr = loop->instrs.items[i];
        if (instr->inner && mark_needs(pack, instr->inner, is_marked))
            is_marked[instr->id] = is_marked[instr->inner->length->id] = true;
        is_marked[instr->id] |= (is_rest && has_effect(instr, pack->rows)) ||
                                (writes_scratch_of(instr, pack->rows) && is_marked[instr->operands[0]->id]);
        has_any |= is_marked[instr->id];
        if (!is_marked[instr->id] || (is_rest && pack->is_packed[instr->id]))
            continue;
        for (int j = 0; j < instr->operand_count; j++)
            is_marked[instr->operands[j]->id] = true;
        if (instr->predicate)
            is_marked[instr->predicate->id] = true;
    }
    return has_any;
}

/* What both loops over the rows would compute. A check has to fail in its turn, so it forbids packing. */
static int repeated_cost(const packer *pack, const loop *loop) {
    enum { FORBIDDEN = 1 << 16 };
    int cost = 0;
    for (int i = 0; i < loop->instrs.count && cost < FORBIDDEN; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        if (!pack->is_gathered[instr->id])
            continue;
        bool is_kept = pack->is_kept[instr->id];
        if (instr->kind == LOOP_CHECK || (instr->kind == LOOP_SORT && is_kept) ||
            (instr->inner && pack->is_early[instr->id]))
            return FORBIDDEN;
        if (instr->inner)
            cost += repeated_cost(pack, instr->inner);
        else if (is_kept && (instr->kind == LOOP_FOLD || instr->kind == LOOP_SCAN))
            cost += FOLD_COST;
        else if (is_kept && is_on_items(instr))
            cost += ir_ops[instr->op].cost;
    }
    return cost;
}

/* What packing its pass would save for each row. */
static int plan(packer *pack, const loop_program *program) {
    bool **marks[] = {&pack->is_packed, &pack->is_early, &pack->is_gathered, &pack->is_kept};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        *marks[i] = ARENA_NEW(program->arena, bool, program->instr_count);
    int cost = find_work(pack, program);
    if (cost == 0)
        return 0;
    pack->is_early[pack->pass->length->id] = pack->is_gathered[pack->pass->length->id] = true;
    for (int i = 0; i < pack->masks.count; i++)
        pack->is_early[pack->masks.items[i]->id] = pack->is_gathered[pack->masks.items[i]->id] = true;
    pack->is_gathered[pack->pass->index->id] = true;
    for (int i = 0; i < pack->inputs.count; i++)
        pack->is_gathered[pack->inputs.items[i]->id] = true;
    for (size_t i = 1; i < COUNT_OF(marks); i++)
        mark_needs(pack, pack->rows, *marks[i]);
    for (int i = 0; i < pack->pass->instrs.count; i++) {
        const loop_instr *instr = pack->pass->instrs.items[i];
        if (pack->is_packed[instr->id] && pack->is_kept[instr->id])
            LIST_PUSH(program->arena, pack->outputs, instr);
    }
    int array_count = pack->inputs.count + pack->outputs.count;
    return array_count > MOST_ARRAYS ? 0
                                     : cost - LOOP_COST - (ARRAY_COST * array_count) - repeated_cost(pack, pack->rows);
}

static bool has_idle_lanes(const loop *pass, int lanes) {
    bool is_short = pass->length->kind != LOOP_CONST || 2 * pass->length->number <= lanes;
    return pass->lanes && is_short && !pass->first && loop_count(pass, LOOP_FOR) == 0;
}

/* --- Building --- */

static bool is_wanted(const packer *pack, const loop_instr *instr) {
    if (!pack->is_wanted || instr->kind != LOOP_PREFETCH)
        return !pack->is_wanted || pack->is_wanted[instr->id];
    bool is_there = !instr->predicate;
    for (int i = 0; i < instr->operand_count; i++)
        is_there &= pack->is_wanted[instr->operands[i]->id] && !pack->is_packed[instr->operands[i]->id];
    return is_there;
}

static loop_instr *place_in_arrays(const loop_rewriter *rewriter) {
    const packer *pack = rewriter->context;
    return loop_binary(rewriter->program, IR_OP_ADD, pack->start, rewriter->open->index);
}

/* Copies what the row has besides its early part, or just that. */
static void copy_row(loop_rewriter *rewriter, const bool *wanted, bool is_early) {
    packer *pack = rewriter->context;
    pack->is_wanted = wanted;
    for (int i = 0; i < pack->rows->instrs.count; i++) {
        const loop_instr *instr = pack->rows->instrs.items[i];
        if (instr != pack->rows->index && pack->is_early[instr->id] == is_early)
            rewriter->rule(rewriter, instr);
    }
    pack->is_wanted = NULL;
}

/* Opens a loop over the strip, and a branch in it for a row that fits. Gives the running count of their items. */
static loop_instr *open_short_row(loop_rewriter *rewriter, piece strip, loop_instr **fits) {
    packer *pack = rewriter->context;
    loop_program *program = rewriter->program;
    piece_open(rewriter, pack->rows, strip);
    copy_row(rewriter, NULL, true);
    loop_instr *length = loop_rewritten(rewriter, pack->pass->length);
    *fits = loop_compare(program, IR_OP_LE, length, loop_const(program, SERRATE_INT64, pack->pass->lanes));
    for (int i = 0; i < pack->masks.count; i++)
        *fits = loop_both(program, *fits, loop_rewritten(rewriter, pack->masks.items[i]));
    loop_instr *end = loop_put(rewriter, (loop_instr){.kind = LOOP_SCAN,
                                                      .dtype = SERRATE_INT64,
                                                      .op = IR_OP_ADD,
                                                      .operand_count = 1,
                                                      .operands = &length,
                                                      .predicate = *fits});
    pack->start = loop_binary(program, IR_OP_SUB, end, length);
    loop_open_branch(rewriter);
    return end;
}

static void copy_short_pass(loop_rewriter *rewriter) {
    const packer *pack = rewriter->context;
    loop *copy = loop_open_like(rewriter, pack->pass);
    copy->is_one_step = schedule_can_be_one_step(pack->pass);
    copy->unroll = 1;
    for (int i = 0; pack->is_wanted == pack->is_kept && i < pack->outputs.count; i++)
        loop_replace(rewriter, pack->outputs.items[i],
                     piece_put_access(rewriter, pack->output_arrays[i], place_in_arrays(rewriter), NULL));
    loop_rewrite_body(rewriter, pack->pass);
    for (int i = 0; pack->is_wanted == pack->is_gathered && i < pack->inputs.count; i++)
        piece_put_access(rewriter, pack->input_arrays[i], place_in_arrays(rewriter),
                         loop_rewritten(rewriter, pack->inputs.items[i]));
    loop_close(rewriter);
}

static void do_work(loop_rewriter *rewriter, loop_instr *item_count) {
    const packer *pack = rewriter->context;
    loop *items = loop_open(rewriter, item_count);
    items->lanes = pack->lanes;
    items->unroll = 1;
    items->is_brief = true;
    for (int i = 0; i < pack->inputs.count; i++) {
        loop_instr *input = piece_put_access(rewriter, pack->input_arrays[i], items->index, NULL);
        loop_replace(rewriter, pack->inputs.items[i], input);
    }
    for (int i = 0; i < pack->pass->instrs.count; i++)
        if (pack->is_packed[pack->pass->instrs.items[i]->id])
            loop_copy(rewriter, pack->pass->instrs.items[i]);
    for (int i = 0; i < pack->outputs.count; i++)
        piece_put_access(rewriter, pack->output_arrays[i], items->index,
                         loop_rewritten(rewriter, pack->outputs.items[i]));
    loop_close(rewriter);
}

/* Whole vectors go in and out, so it has room for one more. */
static loop_instr *put_array(loop_rewriter *rewriter, const loop_instr *value) {
    const packer *pack = rewriter->context;
    loop_instr *array = piece_put_array(rewriter, value->dtype, (int64_t)(STRIP_ROWS + 1) * pack->lanes);
    array->is_lane_local = true;
    return array;
}

static void copy_in_strips(loop_rewriter *rewriter) {
    packer *pack = rewriter->context;
    for (int i = 0; i < pack->inputs.count; i++)
        pack->input_arrays[i] = put_array(rewriter, pack->inputs.items[i]);
    for (int i = 0; i < pack->outputs.count; i++)
        pack->output_arrays[i] = put_array(rewriter, pack->outputs.items[i]);
    piece strip = piece_open_all(rewriter, piece_of_loop(rewriter, pack->rows), STRIP_ROWS);

    loop_instr *fits;
    loop_instr *end = open_short_row(rewriter, strip, &fits);
    copy_row(rewriter, pack->is_gathered, false);
    loop_close_branch(rewriter, fits);
    loop_close(rewriter);

    do_work(rewriter,
            loop_put(rewriter,
                     (loop_instr){.kind = LOOP_TOTAL, .dtype = SERRATE_INT64, .operand_count = 1, .operands = &end}));

    open_short_row(rewriter, strip, &fits);
    copy_row(rewriter, pack->is_kept, false);
    loop_close_branch(rewriter, fits);
    copy_row(rewriter, NULL, false);
    loop_close(rewriter);
    loop_close(rewriter);
}

static void pack_rows(loop_rewriter *rewriter, const loop_instr *instr) {
    const packer *pack = rewriter->context;
    if (instr->inner == pack->rows)
        copy_in_strips(rewriter);
    else if (pack->is_wanted && instr->inner == pack->pass)
        copy_short_pass(rewriter);
    else if (is_wanted(pack, instr) && !(pack->is_wanted && pack->is_packed[instr->id]))
        loop_copy(rewriter, instr);
}

loop_program *schedule_pack_rows(loop_program *program, const schedule_options *options) {
    const loop *rows = piece_find_rows(program->body);
    if (!rows || options->has_blocks || loop_count(rows, LOOP_FOLD) > 0)
        return program;
    packer best = {0};
    int best_gain = 0;
    loop_instr_list masks = schedule_skipping_masks(program, rows);
    for (int i = 0; i < rows->instrs.count; i++) {
        packer next = {rows, rows->instrs.items[i]->inner, options->lanes, masks};
        int gain = next.pass && has_idle_lanes(next.pass, options->lanes) ? plan(&next, program) : 0;
        if (gain > best_gain) {
            best = next;
            best_gain = gain;
        }
    }
    if (best_gain == 0)
        return program;
    loop_program *packed = loop_rewrite(program, pack_rows, &best);
    schedule_renew_patterns(packed->body);
    return packed;
}
