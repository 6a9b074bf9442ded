/* Sharing a stage's rows among a device's threads, and running it again while its scratch is too small. */
#include "runtime/gpu/tasks.h"

#include "runtime/core/util.h"
#include "runtime/gpu/scatter.h"
#include "runtime/plan/device_task.h"

#include <inttypes.h>
#include <string.h>

_Static_assert(TASK_DONE == (int)STAGE_DONE && TASK_MOST_DETAILS == (int)MESSAGE_MAX_DETAILS &&
                   TASK_MOST_DIMS == (int)SERRATE_MAX_RANK,
               "a task_report holds what a stage_task does");

enum {
    MOST_TASKS = 1 << 12,
    FIRST_ARRAY_BYTES = 1 << 10,
    /* Tasks are made fewer if their scratch would take more. */
    SCRATCH_BYTES = 64 << 20,
    OWN_REGIONS = 3,
};

typedef struct task_launcher {
    const plan *plan;
    const plan_stage *stage;
    device *device;
    device_bins bins;
    device_buffer frame, reports;
    int64_t words[TASK_WORD_COUNT];
    device_launch request;
    void **regions;
    task_report *heard;
} task_launcher;

static void add_region(task_launcher *launch, int64_t address) {
    if (address)
        memcpy((void *)&launch->regions[launch->request.region_count++], &address, sizeof(void *));
}

static serrate_status run_with_scratch(task_launcher *launch, device_buffer scratch, serrate_error *err) {
    int64_t *words = launch->words;
    device_launch request = launch->request;
    request.group_count = words[TASK_COUNT];
    words[TASK_SCRATCH] = (intptr_t)scratch.data;
    if (scratch.data)
        launch->regions[request.region_count++] = scratch.data;
    TRY(device_bins_empty(&launch->bins, 1, err));
    TRY(device_launch_kernel(launch->device, &request, err));
    if (launch->stage->check_count == 0 && launch->stage->scratch_count == 0)
        return SERRATE_OK;
    return device_copy(launch->device, DEVICE_DOWNLOAD, launch->heard, launch->reports.data,
                       (size_t)words[TASK_COUNT] * sizeof(task_report), err);
}

static serrate_status run_once(task_launcher *launch, serrate_error *err) {
    int64_t *words = launch->words;
    int64_t task_bytes = saturating_mul(words[TASK_ARRAY_COUNT], words[TASK_ARRAY_BYTES]);
    if (task_bytes == INT64_MAX || (uint64_t)task_bytes != (size_t)task_bytes)
        return error_set(err, SERRATE_NO_MEMORY, "cannot allocate %" PRId64 " bytes to work on a row", task_bytes);
    words[TASK_COUNT] = min_i64(words[TASK_COUNT], max_i64(SCRATCH_BYTES / max_i64(task_bytes, 1), 1));
    device_buffer scratch;
    TRY(device_take_buffer(launch->device, (size_t)(task_bytes * words[TASK_COUNT]), &scratch, err));
    serrate_status status = run_with_scratch(launch, scratch, err);
    device_return_buffer(scratch);
    return status;
}

/* Tasks take the rows in order, so the first that has stopped has the first failure. */
static serrate_status run_until_settled(task_launcher *launch, serrate_error *err) {
    for (int64_t *words = launch->words;;) {
        TRY(run_once(launch, err));
        const task_report *report = launch->heard;
        while (report < launch->heard + words[TASK_COUNT] && report->outcome == TASK_DONE)
            report++;
        if (report == launch->heard + words[TASK_COUNT])
            return SERRATE_OK;
        if (report->outcome > 0 && report->outcome <= launch->stage->check_count) {
            const plan_check *check = &launch->stage->checks[report->outcome - 1];
            return message_report(&check->message, report->details, report->place, check->rank, err);
        }
        if (report->outcome != TASK_NO_ROOM || report->needed_bytes <= words[TASK_ARRAY_BYTES])
            return error_set(err, SERRATE_INTERNAL, "%s gave a report that no kernel writes", launch->device->label);
        int64_t size_bytes = max_i64(report->needed_bytes, saturating_mul(words[TASK_ARRAY_BYTES], 2));
        words[TASK_ARRAY_BYTES] = saturating_mul(ceil_div(size_bytes, FIRST_ARRAY_BYTES), FIRST_ARRAY_BYTES);
    }
}

static serrate_status prepare_and_run(task_launcher *launch, int number, const int64_t *frame,
                                      serrate_tensor *const *buffers, serrate_error *err) {
    if (!launch->heard || !launch->regions)
        return error_set(err, SERRATE_NO_MEMORY, "no memory to launch a kernel");
    device *device = launch->device;
    const plan *plan = launch->plan;
    device_entry entry;
    TRY(device_image_find(plan->image, device, number, KERNEL_THREADS, &entry, err));
    size_t frame_bytes = (size_t)plan->slot_count * sizeof *frame;
    TRY(device_take_buffer(device, frame_bytes, &launch->frame, err));
    TRY(device_copy(device, DEVICE_UPLOAD, launch->frame.data, frame, frame_bytes, err));
    TRY(device_take_buffer(device, (size_t)launch->words[TASK_COUNT] * sizeof(task_report), &launch->reports, err));
    launch->request = (device_launch){entry.kernel, 0, 1, TASK_WORD_COUNT, launch->words, 0, launch->regions};
    add_region(launch, launch->words[TASK_FRAME] = (intptr_t)launch->frame.data);
    add_region(launch, launch->words[TASK_REPORTS] = (intptr_t)launch->reports.data);
    for (int i = 0; i < plan->buffer_count; i++) {
        if (!buffers[i])
            continue;
        add_region(launch, frame[plan->buffers[i].slot]);
        for (int dim = 0; dim < buffers[i]->type.rank; dim++)
            if (buffers[i]->partitions[dim])
                add_region(launch, frame[frame_size_slot(plan->buffers[i].slot, dim)]);
    }
    return run_until_settled(launch, err);
}

serrate_status launch_tasks_on_device(const plan *plan, const plan_step *step, device *device, int64_t *frame,
                                      serrate_tensor *const *buffers, serrate_error *err) {
    const plan_stage *stage = &plan->stages[step->to];
    int64_t row_count = stage->row_count_slot == PLAN_NONE ? 1 : frame[stage->row_count_slot];
    task_launcher launch = {plan, stage, device, {plan, step, device, buffers, frame}};
    if (row_count == 0)
        return device_bins_empty(&launch.bins, 1, err);
    /* Any row may add to any bin. */
    int64_t most_tasks = step->list_count > 0 ? 1 : min_i64(max_i64(device->task_count, 1), MOST_TASKS);
    launch.words[TASK_ROW_COUNT] = row_count;
    launch.words[TASK_COUNT] = min_i64(row_count, most_tasks);
    launch.words[TASK_ARRAY_COUNT] = stage->scratch_count;
    launch.words[TASK_ARRAY_BYTES] = FIRST_ARRAY_BYTES;
    launch.heard = memory_allocate((size_t)launch.words[TASK_COUNT] * sizeof(task_report));
    launch.regions =
        memory_allocate((OWN_REGIONS + ((size_t)plan->buffer_count * (1 + SERRATE_MAX_RANK))) * sizeof(void *));
    serrate_status status = prepare_and_run(&launch, step->to, frame, buffers, err);
    device_return_buffer(launch.frame);
    device_return_buffer(launch.reports);
    memory_free(launch.heard);
    memory_free((void *)launch.regions);
    return status;
}
