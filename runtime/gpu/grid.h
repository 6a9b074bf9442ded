/* How some rows of a stage are laid over a GPU's threads. It depends on shapes and offsets alone, so results repeat. */
#ifndef SERRATE_RUNTIME_GPU_GRID_H
#define SERRATE_RUNTIME_GPU_GRID_H

#include "runtime/plan/plan.h"
#include "runtime/tensor/row_classes.h"

typedef struct device_batch {
    const plan_stage *stage;
    const int64_t *frame;
    serrate_tensor *const *buffers;
    int warp_size;
    row_class rows;
    bool knows_lengths; /* of the guide's rows */
    double mean_length; /* of all the guide's rows, in the batch or not; zero if their lengths are not known */
} device_batch;

typedef struct device_grid {
    device_kernel kernel;
    int team_bits, group_size;
    int64_t chunk_count;
    int64_t team_count; /* there may be more rows or chunks, which the teams then take in turn */
    int64_t array_bytes[AREA_COUNT], area_bytes[AREA_COUNT];
    bool may_lack_room;
} device_grid;

/* Scratch is sized by a guess, but no smaller than `needed_bytes`. */
device_grid device_grid_for(const device_batch *batch, const int64_t needed_bytes[AREA_COUNT]);

/* Whether rows with this many items in all are worth more than one launch. */
bool device_grid_is_large(int64_t item_count);

/* Sets how many steps a chunk takes, so that tests reach every grid with small inputs. Zero restores it. */
void device_grid_set_chunk_steps(int steps);

#endif
