/* Adding up lengths that a device has computed.
 *
 * Lengths that follow from other rows alone, as those of x[:, 1:] or of all pairs do, are remembered with those rows.
 * So only the first call has to wait for their sum. */
#ifndef SERRATE_RUNTIME_GPU_LENGTHS_H
#define SERRATE_RUNTIME_GPU_LENGTHS_H

#include "runtime/gpu/place.h"

/* Takes a PLAN_SUM_LENGTHS step. `*out` is NULL if that is left to the host. */
serrate_status device_sum_lengths(const device_call *call, const plan_step *step, row_partition **out,
                                  serrate_error *err);

#endif
