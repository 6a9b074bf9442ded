/* Cutting a stage into tasks: by rows, by rows plus items where they are ragged, and by chunks within a huge row. */
#include "runtime/cpu/launch.h"

#include "runtime/core/util.h"
#include "runtime/cpu/scatter.h"
#include "runtime/cpu/tiles.h"
#include "runtime/plan/bins.h"

enum {
    /* In the op table's costs. It takes some ten microseconds, which is what starting a task elsewhere is worth. */
    DEFAULT_TASK_WORK = 1 << 20,
    /* A row of more tasks' work than this is split. That also bounds the scratch of the rows that are not. */
    HUGE_ROW_TASKS = 4,
    /* With fewer rows than this, large ones are split even if they are not huge. */
    FEW_ROWS = 16,
    /* Every chunk merges what all chunks saved in earlier passes, so their number is bounded. */
    MAX_CHUNKS = 128,
    UNKNOWN_LENGTH = 32,
    AIMED_PROBES = 10,
    /* Outputs larger than this would only push the inputs out of cache. */
    STREAMING_BYTES = 24 << 20,
};

static atomic_int_least64_t task_work = DEFAULT_TASK_WORK;
static atomic_int_least64_t task_total;

void launch_set_task_work(int64_t work) {
    atomic_store(&task_work, work ? work : DEFAULT_TASK_WORK);
}

int64_t launch_task_total(void) {
    return atomic_load(&task_total);
}

typedef struct launch {
    const plan *plan;
    const plan_step *step;
    const plan_stage *stage;
    const int64_t *frame;
    serrate_tensor *const *buffers;
    deferred_code *deferred;
    bool streams;
    int64_t row_count;
    double row_work, task_work;

    int64_t task_size; /* in rows or, with a guide, in rows plus items */
    const serrate_tensor *guide;
    double rows_per_size;
    int64_t first_position, first_item;
    atomic_bool has_huge_row;

    int64_t begin, end, phase, chunk_count; /* of the rows being split */
} launch;

double launch_mean_length(const plan_loop *loop, const int64_t *frame, serrate_tensor *const *buffers) {
    if (loop->slot != PLAN_NONE)
        return (double)frame[loop->slot];
    if (loop->buffer == PLAN_NONE)
        return UNKNOWN_LENGTH;
    const serrate_tensor *tensor = buffers[loop->buffer];
    return (double)tensor_position_count(tensor, loop->dim + 1) /
           (double)max_i64(tensor_position_count(tensor, loop->dim), 1);
}

static double mean_iterations(const plan_stage *stage, int loop, const int64_t *frame, serrate_tensor *const *buffers) {
    double iterations = 1;
    for (int outer = loop; outer != PLAN_NONE; outer = stage->loops[outer].parent)
        iterations *= launch_mean_length(&stage->loops[outer], frame, buffers);
    return iterations;
}

double launch_mean_items(const plan_stage *stage, const int64_t *frame, serrate_tensor *const *buffers) {
    double most = 1;
    for (int i = 0; i < stage->loop_count; i++) {
        double iterations = mean_iterations(stage, i, frame, buffers);
        most = iterations > most ? iterations : most;
    }
    return most;
}

static double mean_row_work(const launch *launch) {
    const plan_stage *stage = launch->stage;
    double work = stage->row_cost;
    for (int i = 0; i < stage->loop_count; i++)
        work += mean_iterations(stage, i, launch->frame, launch->buffers) * stage->loops[i].cost;
    return work;
}

static int64_t clamp_count(double count, int64_t most) {
    return count >= (double)most ? most : max_i64((int64_t)count, 1);
}

static serrate_status run_job(launch *launch, job *job, int64_t task_count, serrate_error *err) {
    job->stage = launch->stage;
    job->frame = launch->frame;
    job->streams = launch->streams;
    job->task_count = task_count;
    job->context = launch;
    if (task_count > 1)
        atomic_fetch_add_explicit(&task_total, task_count, memory_order_relaxed);
    if (launch->step->list_count == 0)
        return job_run(job, err);
    double item_count = (double)launch->row_count * launch_mean_items(launch->stage, launch->frame, launch->buffers);
    return scatter_run(job, launch->plan, launch->step, launch->buffers, item_count, err);
}

static bool can_split_rows(const launch *launch) {
    return launch->stage->run_chunk || (launch->deferred && launch->stage->pass_count > 0);
}

static void describe_chunk(job *job, int64_t index, stage_task *task) {
    const launch *launch = job->context;
    task->begin = launch->begin;
    task->end = launch->end;
    task->phase = launch->phase;
    task->chunk = index;
    task->chunk_count = launch->chunk_count;
}

/* Runs rows `begin` up to `end` a pass at a time, and then once more for what follows the last pass. */
static serrate_status run_in_chunks(launch *launch, int64_t begin, int64_t end, double tasks, serrate_error *err) {
    const plan_stage *stage = launch->stage;
    stage_function run_chunk = stage->run_chunk;
    if (!run_chunk)
        TRY(launch->deferred->find(launch->deferred, launch->step->to, &run_chunk, err));
    launch->begin = begin;
    launch->end = end;
    launch->chunk_count = clamp_count(tasks, MAX_CHUNKS);
    int64_t kept_count = job_kept_count(stage, launch->chunk_count);
    /* Enough for a stage that writes an argument directly, which must not fail between rows. */
    memory_buffer few[MAX_CHUNKS] = {0};
    job job = {.function = run_chunk,
               .describe = describe_chunk,
               .kept = kept_count <= MAX_CHUNKS ? few : memory_allocate((size_t)kept_count * sizeof(memory_buffer))};
    if (!job.kept)
        return error_set(err, SERRATE_NO_MEMORY, "no memory to split a long row");
    serrate_status status = SERRATE_OK;
    for (launch->phase = 0; launch->phase <= stage->pass_count && status == SERRATE_OK; launch->phase++)
        status = run_job(launch, &job, launch->phase < stage->pass_count ? launch->chunk_count : 1, err);
    job_free_buffers(job.kept, kept_count);
    if (job.kept != few)
        memory_free(job.kept);
    return status;
}

static void describe_even_rows(job *job, int64_t index, stage_task *task) {
    const launch *launch = job->context;
    task->begin = index * launch->task_size;
    task->end = min_i64(task->begin + launch->task_size, launch->row_count);
}

static serrate_status run_even_rows(launch *launch, serrate_error *err) {
    int64_t step = launch->stage->row_step;
    int64_t group_count = ceil_div(launch->row_count, step);
    double group_tasks = launch->row_work * (double)min_i64(step, launch->row_count) / launch->task_work;
    bool is_huge = step == 1 && group_tasks > (double)HUGE_ROW_TASKS;
    if (can_split_rows(launch) && (is_huge || (group_count < FEW_ROWS && group_tasks >= 2))) {
        for (int64_t begin = 0; begin < launch->row_count; begin += step)
            TRY(run_in_chunks(launch, begin, min_i64(begin + step, launch->row_count), group_tasks, err));
        return SERRATE_OK;
    }
    /* Tasks are whole, so a last small one does not wake a thread. */
    int64_t task_count = clamp_count(group_tasks * (double)group_count, group_count);
    launch->task_size = task_count == 1 ? launch->row_count : ceil_div(group_count, task_count) * step;
    job job = {.function = launch->stage->run_rows, .describe = describe_even_rows};
    return run_job(launch, &job, task_count, err);
}

int64_t launch_first_item(const plan_stage *stage, const serrate_tensor *guide, int64_t position) {
    for (int dim = stage->guide_rank; dim <= dims_last(guide->type.ragged); dim++)
        position =
            guide->partitions[dim] ? partition_offset(guide->partitions[dim], position) : position * guide->sizes[dim];
    return position;
}

/* How many items of the guide's last ragged dimension come before `row`. */
static int64_t items_before(const launch *launch, int64_t row) {
    return launch_first_item(launch->stage, launch->guide, launch->first_position + row) - launch->first_item;
}

/* Most probes of a bisection miss the cache, so the first few are aimed as if every row had the mean length. */
static int64_t first_row_of_task(const launch *launch, int64_t index) {
    int64_t low = 0;
    int64_t high = launch->row_count;
    int64_t row = 0;
    int64_t shortfall = index * launch->task_size;
    for (int probe = 0; low < high; probe++) {
        row = probe < AIMED_PROBES ? row + (int64_t)((double)shortfall * launch->rows_per_size)
                                   : low + ((high - low) / 2);
        row = min_i64(max_i64(row, low), high - 1);
        shortfall = (index * launch->task_size) - row - items_before(launch, row);
        if (shortfall > 0)
            low = row + 1;
        else
            high = row;
    }
    return low;
}

/* A row longer than a task is the last of its task, so that is the only place to look for a huge one. */
static int64_t huge_row_length(const launch *launch, int64_t begin, int64_t end) {
    int64_t length = begin < end ? items_before(launch, end) - items_before(launch, end - 1) : 0;
    return can_split_rows(launch) && length > HUGE_ROW_TASKS * launch->task_size ? length : 0;
}

static void describe_ragged_rows(job *job, int64_t index, stage_task *task) {
    launch *launch = job->context;
    task->begin = first_row_of_task(launch, index);
    task->end = first_row_of_task(launch, index + 1);
    if (huge_row_length(launch, task->begin, task->end)) {
        task->end--;
        atomic_store(&launch->has_huge_row, true);
    }
}

static serrate_status run_ragged_rows(launch *launch, serrate_error *err) {
    const plan_stage *stage = launch->stage;
    launch->guide = launch->buffers[stage->guide];
    launch->first_position = tensor_position(launch->guide, stage->guide_rank, (int64_t[SERRATE_MAX_RANK]){0});
    launch->first_item = items_before(launch, 0);
    int64_t size = launch->row_count + items_before(launch, launch->row_count);
    int64_t task_count = clamp_count(launch->row_work * (double)launch->row_count / launch->task_work, size);
    launch->task_size = ceil_div(size, task_count);
    launch->rows_per_size = (double)launch->row_count / (double)size;
    job job = {.function = stage->run_rows, .describe = describe_ragged_rows};
    TRY(run_job(launch, &job, task_count, err));
    for (int64_t index = 0, begin = 0; index < task_count && atomic_load(&launch->has_huge_row); index++) {
        int64_t end = first_row_of_task(launch, index + 1);
        int64_t length = huge_row_length(launch, begin, end);
        if (length)
            TRY(run_in_chunks(launch, end - 1, end, (double)length / (double)launch->task_size, err));
        begin = end;
    }
    return SERRATE_OK;
}

static bool has_large_outputs(const plan_stage *stage, serrate_tensor *const *buffers) {
    int64_t size_bytes = 0;
    for (int i = 0; i < stage->output_count; i++) {
        const serrate_tensor *output = buffers[stage->outputs[i]];
        size_bytes += tensor_position_count(output, output->type.rank) * serrate_dtype_size(output->type.dtype);
    }
    return size_bytes > STREAMING_BYTES;
}

serrate_status launch_stage(const plan *plan, const plan_step *step, const int64_t *frame,
                            serrate_tensor *const *buffers, deferred_code *deferred, serrate_error *err) {
    const plan_stage *stage = &plan->stages[step->to];
    launch launch = {.plan = plan,
                     .step = step,
                     .stage = stage,
                     .frame = frame,
                     .buffers = buffers,
                     .deferred = deferred,
                     .row_count = stage->row_count_slot == PLAN_NONE ? 1 : frame[stage->row_count_slot],
                     .task_work = (double)atomic_load_explicit(&task_work, memory_order_relaxed)};
    for (int i = 0; i < step->list_count && launch.row_count == 0; i++)
        bins_empty(bins_of(plan, step, buffers, i));
    if (launch.row_count == 0)
        return SERRATE_OK;
    launch.row_work = mean_row_work(&launch);
    bool is_large = launch.row_work * (double)launch.row_count >= 2 * launch.task_work;
    launch.streams = is_large && step->list_count == 0 && has_large_outputs(stage, buffers);
    if (stage->row_step == PLAN_TILED)
        return tiles_launch(&(job){stage, .frame = frame}, buffers, launch.row_count, launch.task_work, err);
    return is_large && stage->guide != PLAN_NONE ? run_ragged_rows(&launch, err) : run_even_rows(&launch, err);
}
