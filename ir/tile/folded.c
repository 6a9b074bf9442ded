/* A product that is folded along its rows, as in a search for the nearest neighbour. It is never stored.
 *
 * Each block of a sweep is folded on its own, and then merged into the states of its columns, which are in scratch. */
#include "ir/tile/schemes.h"
#include "ir/tile/sweep.h"

typedef struct kept_fold {
    const loop_instr *source;
    loop_instr *of_block;
    sweep_array states[IR_MAX_PARTS];
} kept_fold;

typedef LIST(kept_fold) kept_folds;

static serrate_dtype state_dtype(const loop_instr *fold, int part) {
    return fold->combiner ? loop_part_dtype(fold, part) : loop_long_total_dtype(fold);
}

static kept_folds start_states(tiler *t, tile_sweep *sweep) {
    const loop_instr_list *instrs = &t->nest->rows->instrs;
    loop_program *program = t->rewriter->program;
    kept_folds folds = {0};
    sweep_open_panels(t, sweep);
    loop_instr *column = sweep_open_columns(t, sweep);
    for (int i = 0; i < instrs->count; i++) {
        kept_fold fold = {instrs->items[i]};
        if (fold.source->kind != LOOP_FOLD)
            continue;
        for (int part = 0; part < loop_part_count(fold.source); part++) {
            serrate_dtype dtype = state_dtype(fold.source, part);
            element bits =
                fold.source->combiner ? fold.source->combiner->init[part] : ir_identity(fold.source->op, dtype);
            fold.states[part] = sweep_scratch(t, dtype, tile_int(t, 1));
            tile_store(t, sweep_own(t, sweep, fold.states[part]), NULL, column, loop_const(program, dtype, bits));
        }
        LIST_PUSH(program->arena, folds, fold);
    }
    return folds;
}

static loop_instr *fold_block(tiler *t, const loop_instr *source) {
    loop_instr *items[IR_MAX_PARTS];
    for (int i = 0; i < source->operand_count; i++)
        items[i] = tile_value(t, source->operands[i]);
    loop_instr draft = *source;
    draft.operands = items;
    t->rewriter->open->folds_in_order = true;
    return loop_put(t->rewriter, draft);
}

static void merge_block(tiler *t, const tile_sweep *sweep, const kept_fold *fold, loop_instr *column) {
    loop_program *program = t->rewriter->program;
    const ir_combiner *combiner = fold->source->combiner;
    int count = loop_part_count(fold->source);
    loop_instr *parts[2 * IR_MAX_PARTS] = {0};
    for (int part = 0; part < count; part++) {
        parts[part] = tile_load(t, sweep_own(t, sweep, fold->states[part]), NULL, column);
        parts[count + part] = loop_cast(program, tile_total(t, fold->of_block, part), parts[part]->dtype);
    }
    if (combiner)
        loop_apply_formula(program, combiner->merge, parts, parts);
    else
        parts[0] = tile_map(t, fold->source->op, parts[0], parts[1], NULL);
    for (int part = 0; part < count; part++)
        tile_store(t, sweep_own(t, sweep, fold->states[part]), NULL, column, parts[part]);
}

static void run_epilogue(tiler *t, tile_sweep *sweep, kept_folds folds) {
    const loop_instr_list *instrs = &t->nest->rows->parent->instrs;
    sweep_open_panels(t, sweep);
    loop_instr *column = sweep_open_columns(t, sweep);
    for (int i = 0; i < instrs->count; i++) {
        const loop_instr *total = instrs->items[i];
        for (int j = 0; j < folds.count && total->kind == LOOP_TOTAL; j++) {
            if (folds.items[j].source != total->operands[0])
                continue;
            loop_instr *state = tile_load(t, sweep_own(t, sweep, folds.items[j].states[total->number]), NULL, column);
            tile_bind(t, total, loop_cast(t->rewriter->program, state, total->dtype));
        }
    }
    tile_put_stores(t);
}

void tile_folded_product(tiler *t) {
    int batch_depth = nest_last_batch_of_right(t->nest);
    tile_start_share(t);
    tile_open_batches(t, 1, batch_depth);
    tile_sweep sweep = sweep_open_groups(t, batch_depth + 1);
    const loop *batch = t->rewriter->open;
    kept_folds folds = start_states(t, &sweep);
    tile_close_to(t, batch);

    sweep_open_blocks(t, &sweep);
    sweep_pack_left(t, &sweep);
    sweep_open_panels(t, &sweep);
    sweep_multiply(t, &sweep);
    loop_instr *column = sweep_open_columns(t, &sweep);
    sweep_open_rows(t, &sweep, column);
    for (int i = 0; i < folds.count; i++)
        folds.items[i].of_block = fold_block(t, folds.items[i].source);
    tile_close(t);
    for (int i = 0; i < folds.count; i++)
        merge_block(t, &sweep, &folds.items[i], column);
    tile_close_to(t, batch);
    run_epilogue(t, &sweep, folds);
}
