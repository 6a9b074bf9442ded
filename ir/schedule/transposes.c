/* Transposing in tiles. Where one buffer runs along the passes of a row and another down the rows, lanes along either
 * would gather from a different page each. So some rows of the second are first transposed into scratch, a square at
 * a time:
 *
 *     for each tile:
 *         transpose its squares into a panel
 *         for each of its rows:
 *             the passes, which read the panel
 *
 * A tile has whole rows, unless there is just one pass and it carries nothing. */
#include "ir/schedule/pieces.h"

#include "ir/loops/strides.h"

enum {
    /* Memory is read fastest in runs of several lines each way, and the panels have to fit the second cache. */
    TILE_ROWS = 64,
    TILE_COLUMNS = 512,
    WHOLE_ROWS = 16,
    MOST_LOADS = 8,
    LARGEST_SIDE = 16,
    LINE_BYTES = 64,
    DEEPEST_INDEX = 12,
};

typedef struct transposer {
    const loop *rows;
    const loop_instr *length; /* of the passes that read panels */
    LIST(const loop_instr *) loads;
    bool cuts_rows;
    int lanes;

    /* In the new program. */
    piece down, across;
    loop_instr *panels[MOST_LOADS], *strides[MOST_LOADS];
} transposer;

/* --- Finding the loads --- */

typedef enum slope { SLOPE_FLAT, SLOPE_ONE, SLOPE_STEADY, SLOPE_UNEVEN } slope;

/* How `value` grows with the counter of `along`, which is `rows` or one of its passes. */
static slope slope_of(const loop_instr *value, const loop *along, const loop *rows, int depth) {
    if (!loop_is_within(value->loop, rows) || value->kind == LOOP_INDEX)
        return value == along->index ? SLOPE_ONE : SLOPE_FLAT;
    if (value->kind != LOOP_MAP || value->operands[0]->dtype != SERRATE_INT64 || depth == DEEPEST_INDEX)
        return SLOPE_UNEVEN;
    slope first = slope_of(value->operands[0], along, rows, depth + 1);
    if (value->op == IR_OP_CAST || first == SLOPE_UNEVEN)
        return first;
    if (value->op == IR_OP_MUL && loop_is_within(value->operands[1]->loop, rows))
        return SLOPE_UNEVEN;
    if (value->op == IR_OP_MUL)
        return first == SLOPE_FLAT ? SLOPE_FLAT : SLOPE_STEADY;
    if (value->op != IR_OP_ADD && value->op != IR_OP_SUB)
        return SLOPE_UNEVEN;
    slope second = slope_of(value->operands[1], along, rows, depth + 1);
    if (second == SLOPE_FLAT || second == SLOPE_UNEVEN)
        return second == SLOPE_FLAT ? first : second;
    return first == SLOPE_FLAT && value->op == IR_OP_ADD ? second : SLOPE_STEADY;
}

static bool is_buffer_access(const loop_instr *instr) {
    return (instr->kind == LOOP_LOAD || instr->kind == LOOP_STORE) && instr->operands[0]->kind == LOOP_ADDRESS;
}

static bool has_slopes(const loop_instr *access, slope down, slope across) {
    const loop *pass = access->loop;
    return slope_of(access->operands[1], pass->parent, pass->parent, 0) == down &&
           slope_of(access->operands[1], pass, pass->parent, 0) == across;
}

static bool is_short(const loop *loop) {
    return loop->length && loop->length->kind == LOOP_CONST && loop->length->number <= LOOP_LARGEST_STRIDE;
}

/* Returns whether some buffer runs along the pass. */
static bool examine_pass(transposer *found, loop *pass, arena *arena) {
    bool has_run = false;
    schedule_patterns(pass, pass);
    for (int i = 0; i < pass->instrs.count; i++) {
        const loop_instr *instr = pass->instrs.items[i];
        if (!is_buffer_access(instr))
            continue;
        has_run |= has_slopes(instr, SLOPE_STEADY, SLOPE_ONE);
        if (instr->kind == LOOP_LOAD && !instr->predicate && has_slopes(instr, SLOPE_ONE, SLOPE_STEADY) &&
            !loop_small_stride(instr) && (!found->length || found->length == pass->length)) {
            found->length = pass->length;
            LIST_PUSH(arena, found->loads, instr);
        }
    }
    schedule_patterns(pass, NULL);
    return has_run;
}

static bool carries(const loop *loop) {
    return loop_has_carries(loop) || loop_count(loop, LOOP_FOLD) > 0;
}

/* Loads of the same elements, in different passes, share the panel of the first. */
static bool is_same_index(const loop_instr *a, const loop_instr *b, const loop *rows) {
    if (a == b || !loop_is_within(a->loop, rows) || a->kind != b->kind)
        return a == b;
    bool is_same = a->kind == LOOP_INDEX ? a->loop->parent == b->loop->parent : a->op == b->op;
    for (int i = 0; is_same && i < a->operand_count; i++)
        is_same = is_same_index(a->operands[i], b->operands[i], rows);
    return is_same;
}

static int first_alike(const transposer *found, int number) {
    loop_instr *const *own = found->loads.items[number]->operands;
    int first = 0;
    while (found->loads.items[first]->operands[0] != own[0] ||
           !is_same_index(found->loads.items[first]->operands[1], own[1], found->rows))
        first++;
    return first;
}

static bool find_rows(transposer *found, const loop *rows, arena *arena) {
    *found = (transposer){rows, .lanes = found->lanes};
    bool has_run = false;
    const loop *last = NULL;
    for (int i = 0; rows->index && i < rows->instrs.count; i++) {
        loop *pass = rows->instrs.items[i]->inner;
        if (pass && !loop_is_within(pass->length->loop, rows) && !is_short(pass))
            has_run |= examine_pass(found, pass, arena);
        last = pass ? pass : last;
    }
    if (has_run && found->loads.count > 0 && found->loads.count <= MOST_LOADS && !carries(rows) && !is_short(rows)) {
        found->cuts_rows =
            loop_count(rows, LOOP_FOR) == 1 && !carries(last) &&
            loop_count(rows, LOOP_STORE) + loop_count(rows, LOOP_CHECK) + loop_count(rows, LOOP_SCRATCH) == 0;
        return true;
    }
    for (int i = 0; i < rows->instrs.count; i++)
        if (rows->instrs.items[i]->inner && find_rows(found, rows->instrs.items[i]->inner, arena))
            return true;
    return false;
}

/* --- Building --- */

static loop_instr *compute(const loop_rewriter *rewriter, ir_op op, loop_instr *a, loop_instr *b) {
    return loop_binary(rewriter->program, op, a, b);
}

/* An index of the source, at another row and column. */
static loop_instr *index_at(const loop_rewriter *rewriter, const loop_instr *value, loop_instr *row,
                            loop_instr *column) {
    const transposer *t = rewriter->context;
    if (!loop_is_within(value->loop, t->rows))
        return loop_rewritten(rewriter, value);
    if (value->kind == LOOP_INDEX)
        return value->loop == t->rows ? row : column;
    loop_instr *first = index_at(rewriter, value->operands[0], row, column);
    return value->op == IR_OP_CAST
               ? first
               : compute(rewriter, value->op, first, index_at(rewriter, value->operands[1], row, column));
}

static loop_instr *place_in_panel(const loop_rewriter *rewriter, int panel, loop_instr *row, loop_instr *column) {
    const transposer *t = rewriter->context;
    loop_instr *start =
        compute(rewriter, IR_OP_MUL, compute(rewriter, IR_OP_SUB, row, t->down.first), t->strides[panel]);
    return compute(rewriter, IR_OP_ADD, compute(rewriter, IR_OP_SUB, start, t->across.first), column);
}

/* The last square of a tile overlaps the one before it. A tile that is smaller than a square is copied plainly. */
static void fill_panel(loop_rewriter *rewriter, int panel) {
    const transposer *t = rewriter->context;
    const loop_instr *load = t->loads.items[panel];
    loop_instr *address = loop_rewritten(rewriter, load->operands[0]);
    int64_t size = serrate_dtype_size(load->dtype);
    int64_t side = min_i64(4L * t->lanes / size, LARGEST_SIDE);
    loop_instr *least = compute(rewriter, IR_OP_MIN, t->down.count, t->across.count);
    loop_instr *has_squares = loop_compare(rewriter->program, IR_OP_LE, loop_integer(rewriter, side), least);
    piece columns = piece_open_all(rewriter, t->across, side);
    piece rows = piece_open_all(rewriter, t->down, side);
    rewriter->open->is_brief = true;

    loop_instr *row = compute(rewriter, IR_OP_SUB, piece_end(rewriter, rows), loop_integer(rewriter, side));
    loop_instr *column = compute(rewriter, IR_OP_SUB, piece_end(rewriter, columns), loop_integer(rewriter, side));
    loop_instr *zero = loop_integer(rewriter, 0);
    loop_instr *operands[] = {t->panels[panel],
                              place_in_panel(rewriter, panel, row, column),
                              t->strides[panel],
                              address,
                              index_at(rewriter, load->operands[1], row, column),
                              compute(rewriter, IR_OP_SUB,
                                      index_at(rewriter, load->operands[1], zero, loop_integer(rewriter, 1)),
                                      index_at(rewriter, load->operands[1], zero, zero))};
    loop_open_branch(rewriter);
    loop_put(rewriter, (loop_instr){.kind = LOOP_TRANSPOSE,
                                    .dtype = load->dtype,
                                    .number = side,
                                    .operand_count = COUNT_OF(operands),
                                    .operands = operands});
    loop_close_branch(rewriter, has_squares);

    row = compute(rewriter, IR_OP_ADD, rows.first, loop_open(rewriter, rows.count)->index);
    rewriter->open->is_brief = true;
    column = compute(rewriter, IR_OP_ADD, columns.first, loop_open(rewriter, columns.count)->index);
    rewriter->open->is_brief = true;
    loop_instr *value = piece_put_access(rewriter, address, index_at(rewriter, load->operands[1], row, column), NULL);
    piece_put_access(rewriter, t->panels[panel], place_in_panel(rewriter, panel, row, column), value);
    for (int i = 0; i < 4; i++)
        loop_close(rewriter);
}

/* Rows of a panel that were a power of two apart would compete for the same few sets of the cache. */
static void add_panel(loop_rewriter *rewriter, int panel) {
    transposer *t = rewriter->context;
    serrate_dtype dtype = t->loads.items[panel]->dtype;
    loop_instr *line = loop_integer(rewriter, LINE_BYTES / serrate_dtype_size(dtype));
    loop_instr *lines = compute(rewriter, IR_OP_DIV, compute(rewriter, IR_OP_ADD, t->across.count, line), line);
    t->strides[panel] =
        compute(rewriter, IR_OP_MUL, compute(rewriter, IR_OP_OR, lines, loop_integer(rewriter, 1)), line);
    t->panels[panel] = loop_put(rewriter, (loop_instr){.kind = LOOP_SCRATCH,
                                                       .dtype = dtype,
                                                       .number = rewriter->program->scratch_count++,
                                                       .operand_count = 2,
                                                       .operands = (loop_instr *[]){t->down.count, t->strides[panel]}});
    fill_panel(rewriter, panel);
}

static void copy_part(loop_rewriter *rewriter, const loop *source, piece range) {
    piece_open(rewriter, source, range);
    loop_rewrite_body(rewriter, source);
    loop_close(rewriter);
}

static void copy_in_tiles(loop_rewriter *rewriter) {
    transposer *t = rewriter->context;
    const loop *outer = rewriter->open;
    piece all = piece_of_loop(rewriter, t->rows);
    t->across = (piece){loop_integer(rewriter, 0), loop_rewritten(rewriter, t->length)};
    if (t->cuts_rows)
        t->across = piece_open_all(rewriter, t->across, TILE_COLUMNS);
    t->down = piece_open_all(rewriter, all, t->cuts_rows ? TILE_ROWS : WHOLE_ROWS);
    for (int i = 0; i < t->loads.count; i++)
        if (first_alike(t, i) == i)
            add_panel(rewriter, i);
    copy_part(rewriter, t->rows, t->down);
    while (rewriter->open != outer)
        loop_close(rewriter);
    if (!t->rows->length)
        rewriter->program->row_step = t->cuts_rows ? TILE_ROWS : WHOLE_ROWS;
}

static int load_number(const transposer *t, const loop_instr *address, const loop_instr *element) {
    for (int i = 0; i < t->loads.count; i++)
        if (t->loads.items[i]->operands[0] == address && t->loads.items[i]->operands[1] == element)
            return i;
    return -1;
}

static void transpose(loop_rewriter *rewriter, const loop_instr *instr) {
    const transposer *t = rewriter->context;
    bool reads = (instr->kind == LOOP_LOAD && !instr->predicate) || instr->kind == LOOP_PREFETCH;
    int number = reads ? load_number(t, instr->operands[0], instr->operands[1]) : -1;
    if (instr->inner && instr->inner == t->rows) {
        copy_in_tiles(rewriter);
    } else if (instr->inner && instr->loop == t->rows && t->cuts_rows) {
        copy_part(rewriter, instr->inner, t->across);
    } else if (number < 0) {
        loop_copy(rewriter, instr);
    } else if (instr->kind == LOOP_LOAD) {
        int panel = first_alike(t, number);
        loop_instr *element = place_in_panel(rewriter, panel, loop_rewritten(rewriter, t->rows->index),
                                             loop_rewritten(rewriter, instr->loop->index));
        loop_replace(rewriter, instr, piece_put_access(rewriter, t->panels[panel], element, NULL));
    }
}

static int scratch_count_of(const loop *loop) {
    int64_t count = 0;
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        count = max_i64(count, instr->inner                  ? scratch_count_of(instr->inner)
                               : instr->kind == LOOP_SCRATCH ? instr->number + 1
                                                             : 0);
    }
    return (int)count;
}

loop_program *schedule_transposes(loop_program *program, const schedule_options *options) {
    transposer found = {.lanes = options->lanes};
    if (program->accumulates || program->must_not_fail || options->preference == SCHEDULE_SERIAL ||
        !find_rows(&found, program->body, program->arena))
        return program;
    /* Some huge rows would not fit a panel. */
    if (program->form == FORM_CHUNKS && !found.cuts_rows)
        return program;
    program->scratch_count = scratch_count_of(program->body);
    return loop_rewrite(program, transpose, &found);
}
