/* Building a tiled program. */
#include "ir/tile/builder.h"

#include "ir/schedule/rewrites.h"

/* --- Arithmetic --- */

/* Seeing the count in `first + count` lets what depends only on that leave the loops that `first` is in. */
loop_instr *tile_count(tiler *t, tile_range range) {
    const loop_instr *end = range.end;
    if (end->kind == LOOP_MAP && end->op == IR_OP_ADD && end->operands[0] == range.first)
        return end->operands[1];
    return tile_sub(t, range.end, range.first);
}

loop_instr *tile_real(tiler *t, double value) {
    return loop_const(t->rewriter->program, t->dtype, element_from_double(t->dtype, value));
}

loop_instr *tile_map(tiler *t, ir_op op, loop_instr *a, loop_instr *b, loop_instr *c) {
    loop_program *program = t->rewriter->program;
    if (op == IR_OP_SELECT && a->kind == LOOP_CONST)
        return a->number ? b : c;
    bool compares = ir_ops[op].traits & IR_COMPARES;
    serrate_dtype dtype = op == IR_OP_SELECT ? b->dtype : a->dtype;
    dtype = compares ? SERRATE_BOOL : dtype;
    if (ir_ops[op].arity == 2 && a->kind == LOOP_CONST && b->kind == LOOP_CONST)
        return loop_const(program, dtype, ir_evaluate(op, a->dtype, dtype, (element[]){a->number, b->number}));
    return loop_map(program, op, dtype, (loop_instr *[]){a, b, c});
}

loop_instr *tile_pieces(tiler *t, loop_instr *count, loop_instr *size) {
    return tile_div(t, tile_add(t, count, tile_sub(t, size, tile_int(t, 1))), size);
}

loop_instr *tile_round_up(tiler *t, loop_instr *count, int unit) {
    return tile_times(t, tile_pieces(t, count, tile_int(t, unit)), unit);
}

tile_range tile_piece(tiler *t, tile_range whole, loop_instr *number, loop_instr *size) {
    loop_instr *first = tile_add(t, whole.first, tile_mul(t, number, size));
    return (tile_range){first, tile_min(t, tile_add(t, first, size), whole.end)};
}

loop_instr *tile_clamp(tiler *t, loop_instr *index, tile_range range) {
    return tile_min(t, index, tile_sub(t, tile_count(t, range), tile_int(t, 1)));
}

/* --- Loops --- */

loop_instr *tile_open(tiler *t, tile_range range) {
    loop *made = loop_open(t->rewriter, range.end);
    if (!tile_is(range.first, 0)) {
        made->first = range.first;
        made->end = range.end;
    }
    return made->index;
}

loop_instr *tile_open_brief(tiler *t, loop_instr *count) {
    loop_instr *index = tile_open(t, tile_up_to(t, count));
    index->loop->is_brief = true;
    return index;
}

loop_instr *tile_open_lanes(tiler *t, tile_range range, int lanes) {
    loop_instr *index = tile_open(t, range);
    index->loop->is_brief = true;
    index->loop->lanes = lanes;
    index->loop->unroll = 1;
    return index;
}

loop_instr *tile_open_vector(tiler *t, loop_instr *count) {
    loop_instr *index = tile_open_lanes(t, tile_up_to(t, count), t->lanes);
    index->loop->is_one_step = true;
    return index;
}

tile_range tile_open_pieces(tiler *t, tile_range whole, loop_instr *size) {
    loop_instr *count = tile_pieces(t, tile_count(t, whole), size);
    loop_instr *number = tile_open(t, tile_up_to(t, count));
    return tile_is(count, 1) ? whole : tile_piece(t, whole, number, size);
}

void tile_open_if(tiler *t, loop_instr *condition) {
    tile_open_brief(t, loop_cast(t->rewriter->program, condition, SERRATE_INT64));
}

void tile_close(tiler *t) {
    loop_close(t->rewriter);
}

void tile_close_to(tiler *t, const loop *outer) {
    while (t->rewriter->open != outer)
        tile_close(t);
}

/* --- Scratch --- */

tile_array tile_scratch(tiler *t, serrate_dtype dtype, loop_instr *row_count, loop_instr *stride) {
    loop_instr *address = loop_add(t->rewriter->program, &(loop_instr){.kind = LOOP_SCRATCH,
                                                                       .dtype = dtype,
                                                                       .number = t->rewriter->program->scratch_count++,
                                                                       .operand_count = 2,
                                                                       .operands = (loop_instr *[]){row_count, stride},
                                                                       .is_lane_local = true});
    return (tile_array){address, tile_int(t, 0), stride};
}

/* The terms are added from the outermost loop's inwards, so that each loop adds only its own. */
tile_array tile_from(tiler *t, tile_array array, loop_instr *row, loop_instr *column) {
    loop_instr *down = row ? tile_mul(t, row, array.stride) : tile_int(t, 0);
    loop_instr *across = column ? column : tile_int(t, 0);
    bool goes_down_first = down->loop->depth <= across->loop->depth;
    array.start =
        tile_add(t, tile_add(t, array.start, goes_down_first ? down : across), goes_down_first ? across : down);
    return array;
}

static loop_instr *put_access(tiler *t, tile_array at, loop_instr *value) {
    return loop_put(t->rewriter, (loop_instr){.kind = value ? LOOP_STORE : LOOP_LOAD,
                                              .dtype = at.address->dtype,
                                              .operand_count = value ? 3 : 2,
                                              .operands = (loop_instr *[]){at.address, at.start, value}});
}

loop_instr *tile_load(tiler *t, tile_array array, loop_instr *row, loop_instr *column) {
    return put_access(t, tile_from(t, array, row, column), NULL);
}

void tile_store(tiler *t, tile_array array, loop_instr *row, loop_instr *column, loop_instr *value) {
    put_access(t, tile_from(t, array, row, column), value);
}

loop_instr *tile_fold(tiler *t, ir_op op, loop_instr *item, loop_instr *factor) {
    t->rewriter->open->folds_in_order = true;
    return loop_put(t->rewriter, (loop_instr){.kind = LOOP_FOLD,
                                              .dtype = item->dtype,
                                              .op = op,
                                              .operand_count = factor ? 2 : 1,
                                              .operands = (loop_instr *[]){item, factor}});
}

loop_instr *tile_total(tiler *t, loop_instr *fold, int part) {
    return loop_put(t->rewriter, (loop_instr){.kind = LOOP_TOTAL,
                                              .dtype = loop_part_dtype(fold, part),
                                              .number = part,
                                              .operand_count = 1,
                                              .operands = &fold});
}

/* --- The source's formulas --- */

void tile_bind(tiler *t, const loop_instr *source, loop_instr *value) {
    t->bound[source->id] = value;
    t->version++;
}

/* Lowering holds some indices inside loops that may be empty, by a cast that changes nothing. */
static loop *loop_to_stay_in(const tiler *t, const loop_instr *source) {
    if (source->kind != LOOP_MAP || source->op != IR_OP_CAST || source->dtype != source->operands[0]->dtype)
        return NULL;
    loop *deepest = NULL;
    for (const loop *around = source->loop; around->index; around = around->parent) {
        const loop_instr *index = t->bound[around->index->id];
        if (index && loop_is_within(t->rewriter->open, index->loop) &&
            (!deepest || index->loop->depth > deepest->depth))
            deepest = index->loop;
    }
    return deepest;
}

static loop_instr *copy_of(tiler *t, const loop_instr *source) {
    loop_instr *operands[3];
    for (int i = 0; i < source->operand_count; i++)
        operands[i] = tile_value(t, source->operands[i]);
    loop_instr draft = {.kind = source->kind,
                        .dtype = source->dtype,
                        .op = source->op,
                        .number = source->number,
                        .operand_count = source->operand_count,
                        .operands = operands,
                        .predicate = tile_value(t, source->predicate),
                        .loop = loop_to_stay_in(t, source),
                        .is_values = source->is_values};
    return source->kind == LOOP_STORE ? loop_put(t->rewriter, draft) : loop_add(t->rewriter->program, &draft);
}

loop_instr *tile_value(tiler *t, const loop_instr *source) {
    if (!source)
        return NULL;
    if (t->bound[source->id])
        return t->bound[source->id];
    if (t->versions[source->id] != t->version) {
        loop_replace(t->rewriter, source, copy_of(t, source));
        t->versions[source->id] = t->version;
    }
    return loop_rewritten(t->rewriter, source);
}

loop_instr *tile_block_at(tiler *t, const tile_block *block, loop_instr *line, loop_instr *step) {
    tile_bind(t, block->line_loop->index, tile_add(t, block->lines.first, line));
    tile_bind(t, block->step_loop->index, tile_add(t, block->steps.first, step));
    return loop_cast(t->rewriter->program, tile_value(t, block->value), t->dtype);
}

bool tile_runs_along_steps(const tiler *t, const tile_block *block) {
    return nest_gather_count(t->nest, block->value, block->step_loop) <
           nest_gather_count(t->nest, block->value, block->line_loop);
}

loop_instr *tile_task_value(tiler *t, loop_task_value which) {
    return loop_add(t->rewriter->program, &(loop_instr){.kind = LOOP_TASK, .dtype = SERRATE_INT64, .number = which});
}

tile_range tile_range_of(tiler *t, const loop *source) {
    if (source->length)
        return tile_up_to(t, tile_value(t, source->length));
    loop_instr *first = tile_task_value(t, TASK_FIRST_ROW);
    return (tile_range){first, tile_add(t, first, tile_task_value(t, TASK_ROW_COUNT))};
}

void tile_put_stores(tiler *t) {
    const loop_instr_list *instrs = &t->nest->loops[t->nest->store_depth]->instrs;
    for (int i = 0; i < instrs->count; i++)
        if (instrs->items[i]->kind == LOOP_STORE)
            copy_of(t, instrs->items[i]);
}

/* --- The whole --- */

typedef struct building {
    tiler tiler;
    void (*build)(tiler *);
} building;

static void build_in_place_of_nest(loop_rewriter *rewriter, const loop_instr *instr) {
    building *job = rewriter->context;
    tiler *t = &job->tiler;
    if (!instr->inner)
        return;
    t->rewriter = rewriter;
    job->build(t);
    tile_close_to(t, rewriter->program->body);
}

/* A tile's sums take three quarters of the registers: six rows of two vectors, or of four. */
loop_program *tile_build(const tile_nest *nest, const schedule_options *options, void (*build)(tiler *)) {
    const loop_program *source = nest->program;
    serrate_dtype dtype = nest->sum.total->dtype;
    int lanes = options->lanes * 32 / dtype_bits(dtype);
    building job = {{.nest = nest,
                     .options = options,
                     .dtype = dtype,
                     .lanes = lanes,
                     .panel_width = lanes * options->vector_registers / 8,
                     .bound = ARENA_NEW(source->arena, loop_instr *, source->instr_count),
                     .versions = ARENA_NEW(source->arena, int, source->instr_count),
                     .version = 1},
                    build};
    loop_program *program = loop_rewrite(source, build_in_place_of_nest, &job);
    program->is_tiled = true;
    program->tiles_span_rows = source->rows && !nest_is_batch(nest, source->rows->depth);
    schedule_renew_patterns(program->body);
    return program;
}
