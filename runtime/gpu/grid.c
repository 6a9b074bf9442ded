/* Choosing a thread, part of a warp, a group or several groups for each row. */
#include "runtime/gpu/grid.h"

#include "runtime/core/util.h"
#include "runtime/cpu/launch.h"

enum {
    /* About what the largest GPUs run at once. */
    FULL_THREADS = 1 << 18,
    MOST_THREADS = 1 << 24,
    /* A row that gives fewer threads than this a step each is left to one. */
    SMALLEST_TEAM = 4,
    /* In a team that needs barriers, each thread should have this many steps. */
    GROUP_THREAD_STEPS = 8,
    DEFAULT_CHUNK_STEPS = 16,
    FEWEST_CHUNKS = 4,
    /* Teams and chunks are made fewer, and guesses smaller, if an area would take more than this. */
    SCRATCH_BYTES = 256 << 20,
    ARRAY_ALIGNMENT = 16,
};

static atomic_int chunk_steps = DEFAULT_CHUNK_STEPS;

void device_grid_set_chunk_steps(int steps) {
    atomic_store(&chunk_steps, steps ? steps : DEFAULT_CHUNK_STEPS);
}

bool device_grid_is_large(int64_t item_count) {
    int64_t steps = atomic_load(&chunk_steps);
    return item_count > DEVICE_WARP * steps * steps;
}

typedef enum measure { MEAN_ROW, LONGEST_ROW } measure;

static double length_of(const device_batch *batch, const plan_loop *loop, measure measure) {
    double length = launch_mean_length(loop, batch->frame, batch->buffers);
    bool is_unknown = loop->buffer == PLAN_NONE;
    if (loop->slot != PLAN_NONE || batch->mean_length == 0 || !(is_unknown || loop->dim == batch->stage->guide_rank))
        return length;
    const row_class *rows = &batch->rows;
    double own = measure == LONGEST_ROW ? (double)rows->longest : (double)rows->item_count / (double)rows->row_count;
    return is_unknown ? own : own * (length / batch->mean_length);
}

static double iterations_of(const device_batch *batch, device_nest nest, measure measure) {
    double iterations = 1;
    for (int loop = nest.inner; loop != nest.outer; loop = batch->stage->loops[loop].parent)
        iterations *= length_of(batch, &batch->stage->loops[loop], measure);
    return iterations;
}

/* In a whole row. */
static double all_iterations_of(const device_batch *batch, int loop, measure measure) {
    return iterations_of(batch, (device_nest){loop, PLAN_NONE}, measure);
}

static const device_divided_loop *heaviest_divided_loop(const device_batch *batch) {
    const device_stage *stage = batch->stage->on_device;
    const device_divided_loop *heaviest = NULL;
    for (int i = 0; i < stage->divided_loop_count; i++)
        if (!heaviest || all_iterations_of(batch, stage->divided_loops[i].nest.inner, MEAN_ROW) >
                             all_iterations_of(batch, heaviest->nest.inner, MEAN_ROW))
            heaviest = &stage->divided_loops[i];
    return heaviest;
}

static int choose_team_bits(const device_batch *batch, const device_divided_loop *divided) {
    double steps = divided ? iterations_of(batch, divided->nest, MEAN_ROW) / divided->items : 0;
    if (steps < (double)SMALLEST_TEAM)
        return 0;
    int size = SMALLEST_TEAM;
    for (; size < DEVICE_GROUP_SIZE; size *= 2) {
        /* Every round of exchanges costs about a step, so a larger team must pay for itself unless threads are idle. */
        bool has_idle_threads = batch->rows.row_count < FULL_THREADS / (4 * size);
        int least_steps = size < DEVICE_WARP ? 2 : GROUP_THREAD_STEPS;
        if (steps < 2.0 * size * (has_idle_threads ? 1 : least_steps))
            break;
    }
    /* A driver without warps may compile the kernel again for each size of group. */
    if (batch->warp_size == 0)
        size = size < DEVICE_GROUP_SIZE ? DEVICE_WARP : size;
    return __builtin_ctz((unsigned)size);
}

/* Room for a pass's totals is not checked, so the loops around it must have lengths that are known here. */
static bool can_split(const device_batch *batch) {
    const device_stage *stage = batch->stage->on_device;
    for (int i = 0; i < stage->pass_count; i++)
        for (int loop = stage->passes[i].outer; loop != PLAN_NONE; loop = batch->stage->loops[loop].parent)
            if (batch->stage->loops[loop].slot == PLAN_NONE)
                return false;
    return stage->pass_count > 0;
}

static double larger(double a, double b) {
    return a > b ? a : b;
}

static int64_t to_count(double value) {
    return value < 0x1p62 ? (int64_t)value : INT64_C(1) << 62;
}

/* Of one array in AREA_CHUNK. */
static double total_bytes(const device_batch *batch) {
    const device_stage *stage = batch->stage->on_device;
    double count = 0;
    for (int i = 0; i < stage->pass_count; i++)
        count = larger(count, all_iterations_of(batch, stage->passes[i].outer, MEAN_ROW));
    return count * sizeof(int64_t);
}

static int64_t choose_chunk_count(const device_batch *batch, const device_divided_loop *divided, int64_t team_size) {
    if (!can_split(batch))
        return 1;
    double steps = 0;
    for (int loop = 0; loop < batch->stage->loop_count; loop++)
        steps = larger(steps, all_iterations_of(batch, loop, LONGEST_ROW));
    if (divided)
        steps /=
            (double)min_i64(team_size * divided->items, to_count(iterations_of(batch, divided->nest, LONGEST_ROW)) + 1);
    double longest_pass = 0;
    for (int i = 0; i < batch->stage->on_device->pass_count; i++)
        longest_pass = larger(longest_pass, iterations_of(batch, batch->stage->on_device->passes[i], LONGEST_ROW));
    int64_t count = min_i64(to_count(steps / atomic_load(&chunk_steps)), to_count(longest_pass));
    count = min_i64(count, FULL_THREADS / saturating_mul(batch->rows.row_count, team_size));
    double chunk_bytes = total_bytes(batch) * batch->stage->on_device->total_count * (double)batch->rows.row_count;
    count = min_i64(count, SCRATCH_BYTES / max_i64(to_count(chunk_bytes), 1));
    /* Each chunk merges the totals of all, which should not take longer than its own part. */
    while ((double)count * (double)count > steps * (double)team_size)
        count /= 2;
    return count < FEWEST_CHUNKS ? 1 : count;
}

/* What the longest row needs; INT64_MAX if only the kernel can tell. */
static int64_t most_bytes(const device_batch *batch, const device_scratch *scratch) {
    int64_t size_bytes = scratch->is_exact ? scratch->item_bytes : INT64_MAX;
    for (int loop = scratch->fill.inner; scratch->is_exact && loop != scratch->fill.outer;
         loop = batch->stage->loops[loop].parent) {
        int slot = batch->stage->loops[loop].slot;
        if (slot == PLAN_NONE && !batch->knows_lengths)
            return INT64_MAX;
        size_bytes =
            saturating_mul(size_bytes, slot == PLAN_NONE ? batch->rows.longest : max_i64(batch->frame[slot], 0));
    }
    return size_bytes;
}

static void size_arrays(const device_batch *batch, const int64_t *needed_bytes, device_grid *grid) {
    const device_stage *stage = batch->stage->on_device;
    int64_t sizes[AREA_COUNT] = {[AREA_CHUNK] = grid->kernel == KERNEL_CHUNKS ? to_count(total_bytes(batch)) : 0};
    for (int i = 0; i < stage->scratch_count; i++) {
        const device_scratch *scratch = &stage->scratches[i];
        device_area area = scratch->is_shared && grid->kernel == KERNEL_CHUNKS ? AREA_ROW : AREA_TEAM;
        /* A guess can be far too large, as it is for a short slice of a long row. */
        int64_t most_allowed = SCRATCH_BYTES / stage->scratch_count / (area == AREA_ROW ? batch->rows.row_count : 1);
        int64_t guess =
            min_i64(to_count(iterations_of(batch, scratch->fill, LONGEST_ROW) * scratch->item_bytes), most_allowed);
        int64_t most = most_bytes(batch, scratch);
        bool is_sure = most <= most_allowed;
        grid->may_lack_room |= !is_sure;
        sizes[area] = max_i64(sizes[area], max_i64(is_sure ? most : guess, needed_bytes[area]));
    }
    for (int area = 0; area < AREA_COUNT; area++)
        grid->array_bytes[area] = saturating_mul(ceil_div(sizes[area], ARRAY_ALIGNMENT), ARRAY_ALIGNMENT);
}

/* A chunk for each tile of the longest row, as far as that is known. The results do not depend on their number. */
static device_grid grid_of_tiles(const device_batch *batch) {
    const device_stage *stage = batch->stage->on_device;
    int64_t most_teams = MOST_THREADS / DEVICE_GROUP_SIZE;
    int64_t tile_count = 1;
    for (int i = 0; i < stage->divided_loop_count; i++) {
        int64_t length = to_count(iterations_of(batch, stage->divided_loops[i].nest, LONGEST_ROW));
        tile_count = saturating_mul(tile_count, ceil_div(max_i64(length, 1), stage->divided_loops[i].items));
    }
    device_grid grid = {KERNEL_THREADS, __builtin_ctz(DEVICE_GROUP_SIZE), DEVICE_GROUP_SIZE,
                        min_i64(tile_count, most_teams)};
    grid.team_count =
        min_i64(saturating_mul(ceil_div(batch->rows.row_count, stage->row_items), grid.chunk_count), most_teams);
    return grid;
}

device_grid device_grid_for(const device_batch *batch, const int64_t needed_bytes[AREA_COUNT]) {
    if (batch->stage->row_step == PLAN_TILED)
        return grid_of_tiles(batch);
    const device_stage *stage = batch->stage->on_device;
    const device_divided_loop *divided = heaviest_divided_loop(batch);
    device_grid grid = {.team_bits = choose_team_bits(batch, divided)};
    int team_size = 1 << grid.team_bits;
    grid.chunk_count = choose_chunk_count(batch, divided, team_size);
    grid.kernel = team_size > 1 ? KERNEL_TEAMS : KERNEL_THREADS;
    if (grid.chunk_count > 1)
        grid.kernel = KERNEL_CHUNKS;
    bool has_teams = divided && grid.kernel != KERNEL_THREADS;
    grid.group_size = has_teams && team_size > batch->warp_size ? team_size : DEVICE_GROUP_SIZE;

    size_arrays(batch, needed_bytes, &grid);
    int64_t row_count = batch->rows.row_count;
    int64_t team_bytes = saturating_mul(grid.array_bytes[AREA_TEAM], stage->scratch_count);
    grid.team_count = min_i64(ceil_div(row_count, stage->row_items) * grid.chunk_count, MOST_THREADS / team_size);
    grid.team_count = min_i64(grid.team_count, max_i64(SCRATCH_BYTES / max_i64(team_bytes, 1), 1));
    grid.area_bytes[AREA_TEAM] = saturating_mul(team_bytes, grid.team_count);
    grid.area_bytes[AREA_ROW] =
        saturating_mul(grid.array_bytes[AREA_ROW], saturating_mul(row_count, stage->scratch_count));
    grid.area_bytes[AREA_CHUNK] =
        saturating_mul(grid.array_bytes[AREA_CHUNK], saturating_mul(row_count, grid.chunk_count * stage->total_count));
    return grid;
}
