/* Accesses that move on by a small constant from lane to lane, as those to x[::2] or to one field of a point do. A few
 * whole vectors hold all their elements, so shuffles can take the place of a gather or a scatter. */
#ifndef SERRATE_IR_LOOPS_STRIDES_H
#define SERRATE_IR_LOOPS_STRIDES_H

#include "ir/fuse/fusion.h"
#include "ir/loops/loops.h"

enum { LOOP_LARGEST_STRIDE = FUSE_NARROW };

/* Of a load, prefetch or store whose patterns are set: from 2 up to LOOP_LARGEST_STRIDE, or the negative of that; or
 * else zero. */
int loop_small_stride(const loop_instr *access);

/* The loads, or the stores, of one loop that together cover a run of memory, each with one field of every lane. */
typedef struct loop_fields {
    int count; /* zero if there are no such accesses */
    int own;   /* the field of the one that was asked about */
    const loop_instr *accesses[LOOP_LARGEST_STRIDE];
    const loop_instr *last; /* to run */
} loop_fields;

/* Those that `access` is one of. */
loop_fields loop_fields_of(const loop_instr *access);

#endif
