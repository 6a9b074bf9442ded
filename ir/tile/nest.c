/* Finding the product in a lowered program. */
#include "ir/tile/nest.h"

#include "ir/schedule/rewrites.h"

static loop_set needs_of(const tile_nest *nest, const loop_instr *instr) {
    loop_set needs = instr->kind == LOOP_INDEX ? nest_bit(instr->loop) : nest_needs(nest, instr->predicate);
    for (int i = 0; i < instr->operand_count; i++)
        needs |= nest_needs(nest, instr->operands[i]);
    if (instr->kind != LOOP_TOTAL)
        return needs;
    const loop *folded = instr->operands[0]->loop;
    return (needs & ~nest_bit(folded)) | nest_needs(nest, folded->length);
}

static bool read_loop(tile_nest *nest, loop *loop) {
    if (loop->depth == NEST_MAX_DEPTH || nest->loops[loop->depth])
        return false;
    nest->loops[nest->depth = loop->depth] = loop;
    for (int i = 0; i < loop->instrs.count; i++) {
        const loop_instr *instr = loop->instrs.items[i];
        loop_kind kind = instr->kind;
        nest->needs[instr->id] = needs_of(nest, instr);
        bool suits = kind == LOOP_CONST || loop_reads_frame(instr) || kind == LOOP_INDEX || kind == LOOP_MAP ||
                     kind == LOOP_LOAD || kind == LOOP_TOTAL;
        if (kind == LOOP_FOR) {
            suits = read_loop(nest, instr->inner);
        } else if (kind == LOOP_FOLD) {
            suits = !instr->predicate;
            nest->folds[loop->depth] = instr;
        } else if (kind == LOOP_STORE) {
            suits = !nest->store_depth || nest->store_depth == loop->depth;
            nest->store_depth = loop->depth;
            nest->store = instr;
        }
        if (!suits)
            return false;
    }
    return true;
}

bool nest_read(loop_program *program, tile_nest *nest) {
    *nest = (tile_nest){program, .needs = ARENA_NEW(program->arena, loop_set, program->instr_count)};
    if (!read_loop(nest, program->body))
        return false;
    for (int depth = 1; depth <= nest->depth; depth++)
        if ((nest->folds[depth] != NULL) != (depth > nest->store_depth))
            return false;
    return nest->depth > nest->store_depth;
}

loop_set nest_length_needs(const tile_nest *nest, int first_depth, int last_depth) {
    loop_set needs = 0;
    for (int depth = first_depth; depth <= last_depth; depth++)
        needs |= nest_needs(nest, nest->loops[depth]->length);
    return needs;
}

static const loop_instr *total_of(const loop_instr *fold) {
    const loop_instr_list *around = &fold->loop->parent->instrs;
    int i = 0;
    while (around->items[i]->kind != LOOP_TOTAL)
        i++;
    return around->items[i];
}

/* Of the innermost loops, from `first_depth` on. */
static bool find_sum(tile_nest *nest, int first_depth) {
    for (int depth = first_depth; depth <= nest->depth; depth++) {
        const loop_instr *fold = nest->folds[depth];
        if (loop_count(nest->loops[depth], LOOP_FOLD) > 1 || fold->op != IR_OP_ADD ||
            (depth < nest->depth && fold->operands[0]->kind != LOOP_TOTAL))
            return false;
    }
    const loop_instr *product = nest->folds[nest->depth]->operands[0];
    if (product->kind != LOOP_MAP || product->op != IR_OP_MUL)
        return false;
    nest->sum = (nest_sum){total_of(nest->folds[first_depth]), product->operands[0], product->operands[1], first_depth,
                           nest->depth};
    return true;
}

static void swap_factors(nest_sum *sum) {
    *sum = (nest_sum){sum->total, sum->right, sum->left, sum->first_depth, sum->last_depth};
}

/* The innermost loop over the result that is in `among`, and that no loop's length depends on; or NULL. */
static loop *innermost_free(const tile_nest *nest, loop_set among) {
    among &= ~nest_length_needs(nest, 1, nest->depth);
    for (int depth = nest->store_depth; depth > 0; depth--)
        if (among & nest_bit(nest->loops[depth]))
            return nest->loops[depth];
    return NULL;
}

/* The columns get the lanes, so they should be what runs along the result's memory. */
bool nest_find_product(tile_nest *nest) {
    if (!find_sum(nest, nest->store_depth + 1))
        return false;
    nest_sum *sum = &nest->sum;
    nest->columns = innermost_free(nest, nest_needs(nest, sum->left) ^ nest_needs(nest, sum->right));
    if (!nest->columns)
        return false;
    if (nest_needs(nest, sum->left) & nest_bit(nest->columns))
        swap_factors(sum);
    nest->rows = innermost_free(nest, nest_needs(nest, sum->left) & ~nest_needs(nest, sum->right));
    return nest->rows != NULL;
}

bool nest_find_folded_product(tile_nest *nest) {
    if (nest->depth != nest->store_depth + 2 || !find_sum(nest, nest->depth))
        return false;
    nest_sum *sum = &nest->sum;
    nest->rows = nest->loops[nest->store_depth + 1];
    if (nest_needs(nest, sum->right) & nest_bit(nest->rows))
        swap_factors(sum);
    nest->columns = innermost_free(nest, nest_needs(nest, sum->right) & ~nest_needs(nest, sum->left));
    loop_set blind_to_rows = nest_needs(nest, sum->right) | nest_length_needs(nest, nest->depth, nest->depth);
    return nest->columns && !(blind_to_rows & nest_bit(nest->rows));
}

bool nest_find_attention(tile_nest *nest) {
    const loop_instr *fold = nest->folds[nest->rows->depth];
    if (!fold->combiner || loop_count(nest->rows, LOOP_FOLD) > 1)
        return false;
    loop_set of_scores = nest_needs(nest, fold->operands[0]);
    loop_set of_values = nest_needs(nest, fold->operands[1]);
    nest->widths = innermost_free(nest, ~of_scores);
    nest->columns =
        innermost_free(nest, nest_needs(nest, nest->sum.right) & ~nest_needs(nest, nest->sum.left) & ~of_values);
    return nest->widths && nest->columns;
}

int nest_last_batch_of_right(const tile_nest *nest) {
    loop_set needs = nest_needs(nest, nest->sum.right) | nest_needs(nest, nest->columns->length) |
                     nest_length_needs(nest, nest->sum.first_depth, nest->sum.last_depth);
    int depth = nest->store_depth;
    while (depth > 0 && !(needs & ~nest_bit(nest->columns) & nest_bit(nest->loops[depth])))
        depth--;
    return depth;
}

bool nest_counts_up(const loop_instr *index, loop *along) {
    schedule_patterns(along, along);
    bool counts_up = index->pattern == LOOP_CONSECUTIVE;
    schedule_patterns(along, NULL);
    return counts_up;
}

static int count_gathers(const loop_instr *value, bool *is_seen) {
    if (is_seen[value->id] || value->pattern == LOOP_UNIFORM || value->kind == LOOP_TOTAL)
        return 0;
    is_seen[value->id] = true;
    int count = value->kind == LOOP_LOAD && value->operands[1]->pattern != LOOP_CONSECUTIVE;
    for (int i = 0; i < value->operand_count; i++)
        count += count_gathers(value->operands[i], is_seen);
    return count;
}

int nest_gather_count(const tile_nest *nest, const loop_instr *value, loop *along) {
    schedule_patterns(along, along);
    int count = count_gathers(value, ARENA_NEW(nest->program->arena, bool, nest->program->instr_count));
    schedule_patterns(along, NULL);
    return count;
}
