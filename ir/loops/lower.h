/* Lowering one fused stage to the loop IR. */
#ifndef SERRATE_IR_LOOPS_LOWER_H
#define SERRATE_IR_LOOPS_LOWER_H

#include "ir/fuse/fusion.h"
#include "ir/loops/loops.h"

/* The program that a schedule makes `form` from. If it `recomputes`, it does without optional scratch. */
loop_program *ir_lower(const fusion *fusion, const fuse_stage *stage, loop_form form, bool recomputes);

/* --- Addresses: the part of lowering that knows how buffers are laid out --- */

/* An index along each dimension of a buffer. Each exists only where its predicate, which may be NULL, holds. */
typedef struct lower_indices {
    loop_instr *at[SERRATE_MAX_RANK], *predicates[SERRATE_MAX_RANK];
} lower_indices;

/* Whether the first `rank` indices all exist; NULL if they always do. */
loop_instr *lower_predicate(loop_program *program, const lower_indices *indices, int rank);

loop_instr *lower_slot(loop_program *program, serrate_dtype dtype, int slot);
loop_instr *lower_address(loop_program *program, const fuse_buffer *buffer);

/* The distance in elements from lower_address(). */
loop_instr *lower_element(loop_program *program, const fusion *fusion, const fuse_buffer *buffer,
                          const lower_indices *indices);

/* How many items ragged dimension `dim` has in `row_count` rows, from the one at `indices` on. */
loop_instr *lower_item_count(loop_program *program, const fusion *fusion, const fuse_buffer *buffer,
                             const lower_indices *indices, int dim, loop_instr *row_count);

/* `start + index`, where the one is where a row starts and the other is within it. */
loop_instr *lower_position(loop_program *program, loop_instr *start, loop_instr *index);

#endif
