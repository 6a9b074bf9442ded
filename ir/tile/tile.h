/* Tiling: the schedule of a stage that fusion has given to one product.
 *
 * Such a stage is lowered as any other, to loops over the result around a loop that sums. Its values are pure formulas
 * of the counters, so tiling builds other loops, and asks for each formula at the indices where it needs it. */
#ifndef SERRATE_IR_TILE_TILE_H
#define SERRATE_IR_TILE_TILE_H

#include "ir/schedule/schedule.h"

static inline bool tile_is_wanted(const schedule_options *options) {
    return (options->vector_registers > 0 || (options->is_for_gpu && !options->lacks_teams)) &&
           options->preference == SCHEDULE_CHEAPEST;
}

/* As schedule_stage(), but it leaves only the plain form. Returns false, and changes nothing, if the stage has come out
 * as something that tiles do not suit. */
bool tile_stage(loop_program *forms[FORM_COUNT], const ir_node *product, const schedule_options *options, text *log);

#endif
