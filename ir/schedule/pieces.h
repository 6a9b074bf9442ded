/* What the rewrites share that cut a loop into pieces, and pass values from one loop to another in scratch. */
#ifndef SERRATE_IR_SCHEDULE_PIECES_H
#define SERRATE_IR_SCHEDULE_PIECES_H

#include "ir/schedule/rewrites.h"

/* Some iterations of a loop, in the new program. */
typedef struct piece {
    loop_instr *first, *count;
} piece;

/* All the iterations of the source's loop. */
piece piece_of_loop(const loop_rewriter *rewriter, const loop *source);

loop_instr *piece_end(const loop_rewriter *rewriter, piece range);

/* Opens a loop over the pieces of `whole`, and gives the one that it has come to. */
piece piece_open_all(loop_rewriter *rewriter, piece whole, int64_t size);

/* Opens a loop that is like the source's, but covers only `range`. */
loop *piece_open(loop_rewriter *rewriter, const loop *source, piece range);

/* Adds scratch that is on the stack. */
loop_instr *piece_put_array(loop_rewriter *rewriter, serrate_dtype dtype, int64_t count);

/* Adds a load, or with a `value` a store. */
loop_instr *piece_put_access(loop_rewriter *rewriter, loop_instr *address, loop_instr *element, loop_instr *value);

/* The outermost loop that is serial, runs many times, has loops inside and carries no scan or count; or NULL. */
const loop *piece_find_rows(const loop *outer);

#endif
