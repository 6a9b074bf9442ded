/* Cutting a tiled stage into tasks. A task gets some rows, and does one chunk of all their work.
 *
 * Tiled code rounds alike wherever it is cut, and has no checks. So the cut may depend on the number of threads, which
 * keeps tasks large enough to pay for the factors that each one packs. */
#include "runtime/cpu/tiles.h"

#include "runtime/core/threads.h"
#include "runtime/core/util.h"
#include "runtime/cpu/launch.h"

enum {
    /* Tiles take this many times less than the costs of their stage's loops say. */
    SPEED_UP = 8,
    /* Threads get a further task each for this many times the least work, to even out their speeds. */
    WORK_OF_ANOTHER_TASK = 256,
    WORK_OF_ANOTHER_RAGGED_TASK = 16,
    MOST_TASKS_PER_THREAD = 16,
    MOST_TASKS = 128,
    MOST_POWER = 3,
};

typedef struct portion {
    int64_t begin, end;
    int chunk, chunk_count;
} portion;

typedef struct cut {
    int64_t count;
    /* A long row ends the task before it, and its chunks are rounded up. */
    portion portions[(3 * MOST_TASKS) + 1];
} cut;

/* The work of a row whose length is some multiple of the mean, as the coefficients of a polynomial in that. */
typedef struct row_work {
    double terms[MOST_POWER + 1];
} row_work;

static row_work estimate(const job *job, serrate_tensor *const *buffers) {
    const plan_stage *stage = job->stage;
    row_work work = {{stage->row_cost}};
    for (int i = 0; i < stage->loop_count; i++) {
        double cost = (double)stage->loops[i].cost / (double)SPEED_UP;
        int power = 0;
        for (int outer = i; outer != PLAN_NONE; outer = stage->loops[outer].parent) {
            cost *= launch_mean_length(&stage->loops[outer], job->frame, buffers);
            power += stage->loops[outer].slot == PLAN_NONE;
        }
        work.terms[min_i64(power, MOST_POWER)] += cost;
    }
    return work;
}

static double work_at(const row_work *work, double multiple) {
    double sum = 0;
    for (int power = MOST_POWER; power >= 0; power--)
        sum = (sum * multiple) + work->terms[power];
    return sum;
}

static int count_tasks(double least_tasks, int work_of_another) {
    int64_t threads = min_i64(serrate_threads_get(), MOST_TASKS);
    if (threads == 1 || least_tasks < (double)threads)
        return threads == 1 || least_tasks < 1 ? 1 : (int)least_tasks;
    double each = 1 + (least_tasks / (double)(threads * work_of_another));
    int64_t most = min_i64(MOST_TASKS_PER_THREAD, MOST_TASKS / threads);
    return (int)(threads * (each < (double)most ? (int64_t)each : most));
}

static void add_chunks(cut *tasks, int64_t begin, int64_t end, int chunk_count) {
    for (int chunk = 0; chunk < chunk_count && begin < end; chunk++)
        tasks->portions[tasks->count++] = (portion){begin, end, chunk, chunk_count};
}

typedef struct ragged_rows {
    const plan_stage *stage;
    const serrate_tensor *guide;
    int64_t first_position;
    row_work work;
    double mean_length;
} ragged_rows;

static int64_t items_in(const ragged_rows *rows, int64_t begin, int64_t end) {
    return launch_first_item(rows->stage, rows->guide, rows->first_position + end) -
           launch_first_item(rows->stage, rows->guide, rows->first_position + begin);
}

static double work_of_row(const ragged_rows *rows, int64_t row) {
    return work_at(&rows->work, (double)items_in(rows, row, row + 1) / rows->mean_length);
}

static void cut_ragged_rows(cut *tasks, ragged_rows rows, int64_t row_count, double task_work) {
    rows.first_position = tensor_position(rows.guide, rows.stage->guide_rank, (int64_t[SERRATE_MAX_RANK]){0});
    rows.mean_length = (double)max_i64(items_in(&rows, 0, row_count), 1) / (double)row_count;
    double total = 0;
    for (int64_t row = 0; row < row_count; row++)
        total += work_of_row(&rows, row);
    int task_count = count_tasks(total / task_work, WORK_OF_ANOTHER_RAGGED_TASK);
    double share = total / task_count;
    double gathered = 0;
    int64_t begin = 0;
    for (int64_t row = 0; row < row_count && task_count > 1; row++) {
        double work = work_of_row(&rows, row);
        gathered += work;
        if (gathered < share)
            continue;
        if (work > share) {
            add_chunks(tasks, begin, row, 1);
            begin = row;
        }
        add_chunks(tasks, begin, row + 1, work > share ? (int)(work / share) + 1 : 1);
        begin = row + 1;
        gathered = 0;
    }
    add_chunks(tasks, begin, row_count, 1);
}

static void describe(job *job, int64_t index, stage_task *task) {
    const portion *own = &((const cut *)job->context)->portions[index];
    task->begin = own->begin;
    task->end = own->end;
    task->chunk = own->chunk;
    task->chunk_count = own->chunk_count;
}

serrate_status tiles_launch(job *job, serrate_tensor *const *buffers, int64_t row_count, double task_work,
                            serrate_error *err) {
    const plan_stage *stage = job->stage;
    row_work work = estimate(job, buffers);
    cut tasks; /* not zeroed: small products use only the first portion */
    tasks.count = 0;
    if (stage->guide != PLAN_NONE && serrate_threads_get() > 1)
        cut_ragged_rows(&tasks, (ragged_rows){stage, buffers[stage->guide], .work = work}, row_count, task_work);
    else
        add_chunks(&tasks, 0, row_count,
                   count_tasks(work_at(&work, 1) * (double)row_count / task_work, WORK_OF_ANOTHER_TASK));
    job->function = stage->run_rows;
    job->describe = describe;
    job->task_count = tasks.count;
    job->context = &tasks;
    serrate_status status = job_run(job, err);
    job->context = NULL;
    return status;
}
