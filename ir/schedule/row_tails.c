/* What a row does after its passes, such as taking a logarithm or finding a histogram's bin, is scalar work, and on
 * short rows it can outweigh them. So it is put off for a strip of rows, and then done in lanes:
 *
 *     for each strip:
 *         for each of its rows:
 *             the passes, whose totals go into arrays
 *         for each of its rows, in lanes:
 *             the rest, which reads the arrays */
#include "ir/schedule/pieces.h"

enum {
    STRIP_ROWS = 64,
    MOST_SAVED = 16,
    SAVING_COST = 2,
    LEAST_GAIN = 12,
};

typedef struct tail {
    const loop *rows;
    int lanes;
    bool *is_put_off; /* by id */
    bool *is_read;    /* by id: something that is not put off reads it */
    LIST(const loop_instr *) saved;
} tail;

static void note_reads(const tail *tail, const loop_instr *instr) {
    for (int i = 0; i < instr->operand_count; i++)
        tail->is_read[instr->operands[i]->id] = true;
    if (instr->predicate)
        tail->is_read[instr->predicate->id] = true;
    if (instr->inner)
        tail->is_read[instr->inner->length->id] = true;
    for (int i = 0; instr->inner && i < instr->inner->instrs.count; i++)
        note_reads(tail, instr->inner->instrs.items[i]);
}

/* Loads stay, since a pass may overwrite what they read. */
static bool can_put_off(const tail *tail, const loop_instr *instr) {
    if (instr->kind == LOOP_STORE)
        return !loop_is_within(instr->operands[0]->loop, tail->rows);
    return instr->kind == LOOP_FOLD || (instr->kind == LOOP_MAP && !tail->is_read[instr->id]);
}

static void save(tail *tail, const loop_instr *value, arena *arena) {
    if (!value || value->loop != tail->rows || value == tail->rows->index || tail->is_put_off[value->id])
        return;
    for (int i = 0; i < tail->saved.count; i++)
        if (tail->saved.items[i] == value)
            return;
    LIST_PUSH(arena, tail->saved, value);
}

/* Returns whether putting it off pays. */
static bool find_tail(tail *tail, arena *arena) {
    const loop_instr_list *all = &tail->rows->instrs;
    for (int i = all->count - 1; i >= 0; i--) {
        tail->is_put_off[all->items[i]->id] = can_put_off(tail, all->items[i]);
        if (!tail->is_put_off[all->items[i]->id])
            note_reads(tail, all->items[i]);
    }
    int cost = 0;
    for (int i = 0; i < all->count; i++) {
        const loop_instr *instr = all->items[i];
        if (!tail->is_put_off[instr->id])
            continue;
        cost += instr->kind == LOOP_MAP ? ir_ops[instr->op].cost : instr->kind == LOOP_FOLD ? loop_step_cost(instr) : 0;
        save(tail, instr->predicate, arena);
        for (int j = 0; j < instr->operand_count; j++)
            save(tail, instr->operands[j], arena);
    }
    return tail->saved.count <= MOST_SAVED && cost - (SAVING_COST * tail->saved.count) >= LEAST_GAIN;
}

/* Copies the instructions that are put off, or else the others. */
static void copy_half(loop_rewriter *rewriter, bool is_put_off) {
    const tail *tail = rewriter->context;
    for (int i = 0; i < tail->rows->instrs.count; i++) {
        const loop_instr *instr = tail->rows->instrs.items[i];
        if (instr != tail->rows->index && tail->is_put_off[instr->id] == is_put_off)
            loop_copy(rewriter, instr);
    }
}

/* A fold over the strips' totals stands for the one over the rows. */
static void fold_strips(loop_rewriter *rewriter, const loop_instr *source) {
    loop_instr *fold = loop_rewritten(rewriter, source);
    loop_instr *parts[IR_MAX_PARTS];
    for (int part = 0; part < loop_part_count(fold); part++)
        parts[part] = loop_put(rewriter, (loop_instr){.kind = LOOP_TOTAL,
                                                      .dtype = loop_part_dtype(fold, part),
                                                      .number = part,
                                                      .operand_count = 1,
                                                      .operands = &fold});
    loop_replace(rewriter, source,
                 loop_put(rewriter, (loop_instr){.kind = LOOP_FOLD,
                                                 .dtype = fold->dtype,
                                                 .op = fold->op,
                                                 .operand_count = loop_part_count(fold),
                                                 .operands = parts,
                                                 .combiner = fold->combiner,
                                                 .merges = fold->combiner != NULL}));
}

static void copy_in_strips(loop_rewriter *rewriter, const loop_instr *instr) {
    const tail *tail = rewriter->context;
    const loop *rows = tail->rows;
    if (instr->inner != rows) {
        loop_copy(rewriter, instr);
        return;
    }
    loop_instr *arrays[MOST_SAVED];
    for (int i = 0; i < tail->saved.count; i++)
        arrays[i] = piece_put_array(rewriter, tail->saved.items[i]->dtype, STRIP_ROWS);
    piece strip = piece_open_all(rewriter, piece_of_loop(rewriter, rows), STRIP_ROWS);
    rewriter->open->has_pieces = true;

    loop_instr *place =
        loop_binary(rewriter->program, IR_OP_SUB, piece_open(rewriter, rows, strip)->index, strip.first);
    copy_half(rewriter, false);
    for (int i = 0; i < tail->saved.count; i++)
        piece_put_access(rewriter, arrays[i], place, loop_rewritten(rewriter, tail->saved.items[i]));
    loop_close(rewriter);

    loop *wide = piece_open(rewriter, rows, strip);
    wide->lanes = tail->lanes;
    wide->unroll = 1;
    wide->is_brief = true;
    place = loop_binary(rewriter->program, IR_OP_SUB, wide->index, strip.first);
    for (int i = 0; i < tail->saved.count; i++)
        loop_replace(rewriter, tail->saved.items[i], piece_put_access(rewriter, arrays[i], place, NULL));
    copy_half(rewriter, true);
    loop_close(rewriter);

    for (int i = 0; i < rows->instrs.count; i++)
        if (rows->instrs.items[i]->kind == LOOP_FOLD)
            fold_strips(rewriter, rows->instrs.items[i]);
    loop_close(rewriter);
}

loop_program *schedule_row_tails(loop_program *program, const schedule_options *options) {
    const loop *rows = piece_find_rows(program->body);
    if (!rows || options->has_blocks || options->preference == SCHEDULE_SERIAL ||
        schedule_skipping_masks(program, rows).count > 0)
        return program;
    tail found = {rows, options->lanes, ARENA_NEW(program->arena, bool, program->instr_count),
                  ARENA_NEW(program->arena, bool, program->instr_count)};
    if (!find_tail(&found, program->arena))
        return program;
    loop_program *in_strips = loop_rewrite(program, copy_in_strips, &found);
    schedule_renew_patterns(in_strips->body);
    return in_strips;
}
