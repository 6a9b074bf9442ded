/* Running one stage on a device: a launch for each class of rows, and the search for a failure. */
#include "runtime/gpu/launch.h"

#include "runtime/core/util.h"
#include "runtime/cpu/launch.h"
#include "runtime/device/chores.h"
#include "runtime/gpu/grid.h"
#include "runtime/gpu/scatter.h"

#include <string.h>

typedef struct launcher {
    device *device;
    device_image *image;
    int number; /* of the stage */
    device_batch batch;
    int class_count; /* each gets launches of its own */
    row_class classes[ROW_CLASS_COUNT];

    int64_t *words; /* with all the slots, though only the first DEVICE_MAX_WORDS are passed */
    void **regions;
    device_buffer more_slots, reported;
    device_bins bins;
} launcher;

static serrate_status launch_kernel(launcher *launch, const device_grid *grid, void *kernel, serrate_error *err) {
    const device_stage *stage = launch->batch.stage->on_device;
    int64_t *words = launch->words;
    int region_count = 0;
    for (int word = 0; word < WORD_FIRST_SLOT + stage->slot_count; word++) {
        bool is_area = word >= WORD_AREAS && word < WORD_MORE_SLOTS && (word - WORD_AREAS) % 2 == 0;
        bool is_address = word >= WORD_FIRST_SLOT ? stage->slots[word - WORD_FIRST_SLOT].is_address
                                                  : is_area || word == WORD_ZEROS || word == WORD_REPORT ||
                                                        word == WORD_ROW_LIST || word == WORD_MORE_SLOTS;
        if (is_address && words[word])
            memcpy((void *)&launch->regions[region_count++], &words[word], sizeof(void *));
    }
    device_launch request = {.kernel = kernel,
                             .group_count = ceil_div(words[WORD_TEAM_COUNT] << grid->team_bits, grid->group_size),
                             .group_size = grid->group_size,
                             .word_count = (int)min_i64(WORD_FIRST_SLOT + stage->slot_count, DEVICE_MAX_WORDS),
                             .words = words,
                             .region_count = region_count,
                             .regions = launch->regions};
    return device_launch_kernel(launch->device, &request, err);
}

static serrate_status launch_phases(launcher *launch, const device_grid *grid, device_buffer *areas,
                                    serrate_error *err) {
    int64_t *words = launch->words;
    device_entry entry;
    TRY(device_image_find(launch->image, launch->device, launch->number, grid->kernel, &entry, err));
    for (int area = 0; area < AREA_COUNT; area++) {
        if (grid->area_bytes[area] > 0)
            TRY(device_take_buffer(launch->device, (size_t)grid->area_bytes[area], &areas[area], err));
        words[WORD_AREAS + (2 * area)] = (intptr_t)areas[area].data;
        words[WORD_AREAS + (2 * area) + 1] = grid->array_bytes[area];
    }
    const row_class *rows = &launch->batch.rows;
    words[WORD_ZEROS] = (intptr_t)entry.zeros;
    words[WORD_ROW_COUNT] = rows->row_count;
    words[WORD_ROW_LIST] = (intptr_t)rows->list;
    words[WORD_TEAM_BITS] = grid->team_bits;
    words[WORD_CHUNK_COUNT] = grid->chunk_count;
    int last_phase = grid->kernel == KERNEL_CHUNKS ? launch->batch.stage->pass_count : 0;
    for (int phase = 0; phase <= last_phase; phase++) {
        words[WORD_PHASE] = phase;
        bool has_team_for_each_row = last_phase > 0 && phase == last_phase;
        words[WORD_TEAM_COUNT] = has_team_for_each_row ? min_i64(grid->team_count, rows->row_count) : grid->team_count;
        TRY(launch_kernel(launch, grid, entry.kernel, err));
    }
    return SERRATE_OK;
}

static serrate_status launch_class(launcher *launch, int class, const int64_t needed_bytes[AREA_COUNT],
                                   serrate_error *err) {
    launch->batch.rows = launch->classes[class];
    device_grid grid = device_grid_for(&launch->batch, needed_bytes);
    grid.team_count = min_i64(grid.team_count, launch->bins.most_threads);
    TRY(device_bins_empty(&launch->bins, grid.team_count, err));
    device_buffer areas[AREA_COUNT] = {0};
    serrate_status status = launch_phases(launch, &grid, areas, err);
    for (int area = 0; area < AREA_COUNT; area++)
        device_return_buffer(areas[area]);
    return status;
}

static bool has_stopped(const device_report *report) {
    return report->stopped_phase < INT64_MAX;
}

/* Runs `count` classes from `first` on, and waits once for their reports. Each has its own, so that the room which a
 * long row asks for is not given to every short one. */
static serrate_status launch_and_hear(launcher *launch, int first, int count, device_report *reports,
                                      serrate_error *err) {
    device_report *on_device = launch->reported.data;
    size_t size_bytes = (size_t)count * sizeof *reports;
    for (device_report *report = reports; report < reports + count; report++) {
        report->stopped_phase = INT64_MAX;
        for (int64_t part = report->known_parts; part < DEVICE_KEY_PARTS; part++)
            report->first_key[part] = INT64_MAX;
    }
    for (int i = 0; i < count; i++) {
        /* The rest of a report is only written. */
        TRY(device_store(launch->device, on_device + i, reports + i, offsetof(device_report, check), err));
        launch->words[WORD_REPORT] = (intptr_t)(on_device + i);
        TRY(launch_class(launch, first + i, reports[i].needed_bytes, err));
    }
    return device_copy(launch->device, DEVICE_DOWNLOAD, reports, on_device, size_bytes, err);
}

/* Runs a class again until it has had room enough, and has either passed its checks or named the first that fails. */
static serrate_status settle(launcher *launch, int class, device_report *report, serrate_error *err) {
    int64_t given_bytes[AREA_COUNT] = {0};
    while (has_stopped(report) && report->known_parts < DEVICE_KEY_PARTS) {
        bool had_room = memcmp(report->needed_bytes, given_bytes, sizeof given_bytes) == 0;
        report->known_parts = had_room ? report->known_parts + 1 : 0;
        memcpy(given_bytes, report->needed_bytes, sizeof given_bytes);
        TRY(launch_and_hear(launch, class, 1, report, err));
    }
    return SERRATE_OK;
}

static serrate_status launch_with_reports(launcher *launch, serrate_error *err) {
    device_report reports[ROW_CLASS_COUNT];
    size_t size_bytes = (size_t)launch->class_count * sizeof *reports;
    memset(reports, 0, size_bytes);
    TRY(device_take_buffer(launch->device, size_bytes, &launch->reported, err));
    TRY(launch_and_hear(launch, 0, launch->class_count, reports, err));
    const device_report *first = NULL;
    for (int class = 0; class < launch->class_count; class++) {
        TRY(settle(launch, class, &reports[class], err));
        if (has_stopped(&reports[class]) && (!first || reports[class].first_key[0] < first->first_key[0]))
            first = &reports[class];
    }
    if (!first)
        return SERRATE_OK;
    const plan_check *check = &launch->batch.stage->checks[first->check];
    return message_report(&check->message, first->details, first->place, check->rank, err);
}

static bool may_lack_room(launcher *launch) {
    bool may = false;
    for (int class = 0; class < launch->class_count && launch->batch.stage->on_device->scratch_count > 0; class++) {
        launch->batch.rows = launch->classes[class];
        may |= device_grid_for(&launch->batch, (int64_t[AREA_COUNT]){0}).may_lack_room;
    }
    return may;
}

/* For kernels that read their report, but will have nothing to say. */
static serrate_status give_calm_report(launcher *launch, serrate_error *err) {
    TRY(device_take_buffer(launch->device, sizeof(device_report), &launch->reported, err));
    launch->words[WORD_REPORT] = (intptr_t)launch->reported.data;
    device_report calm = {.stopped_phase = INT64_MAX};
    return device_store(launch->device, launch->reported.data, &calm, offsetof(device_report, check), err);
}

static serrate_status find_classes(launcher *launch, serrate_error *err) {
    device_batch *batch = &launch->batch;
    const plan_stage *stage = batch->stage;
    row_partition *guide =
        stage->guide == PLAN_NONE ? NULL : batch->buffers[stage->guide]->partitions[stage->guide_rank];
    /* A guide that is longer than the stage only shows how its first rows go. */
    if (!guide || guide->last - guide->first != launch->classes[0].row_count)
        return SERRATE_OK;
    const row_classes *classes;
    TRY(row_classes_on(guide, launch->device, &classes, err));
    launch->classes[0] = classes->all;
    batch->knows_lengths = true;
    batch->mean_length = (double)classes->all.item_count / (double)classes->all.row_count;
    /* Each launch starts with empty bins. */
    if (!classes->lists.data || launch->bins.launch->list_count > 0 || !device_grid_is_large(classes->all.item_count))
        return SERRATE_OK;
    launch->class_count = 0;
    for (int class = 0; class < ROW_CLASS_COUNT; class++)
        if (classes->each[class].row_count > 0)
            launch->classes[launch->class_count++] = classes->each[class];
    return SERRATE_OK;
}

static serrate_status prepare_and_launch(launcher *launch, serrate_error *err) {
    const plan_stage *stage = launch->batch.stage;
    int slot_count = stage->on_device->slot_count;
    double row_items = launch_mean_items(stage, launch->batch.frame, launch->batch.buffers);
    TRY(device_bins_place(&launch->bins, (double)launch->classes[0].row_count * row_items, err));
    for (int i = 0; i < slot_count; i++)
        launch->words[WORD_FIRST_SLOT + i] = launch->batch.frame[stage->on_device->slots[i].slot];
    if (slot_count > DEVICE_SLOT_WORDS) {
        size_t size_bytes = (size_t)(slot_count - DEVICE_SLOT_WORDS) * sizeof(int64_t);
        TRY(device_take_buffer(launch->device, size_bytes, &launch->more_slots, err));
        TRY(device_store(launch->device, launch->more_slots.data, launch->words + DEVICE_MAX_WORDS, size_bytes, err));
        launch->words[WORD_MORE_SLOTS] = (intptr_t)launch->more_slots.data;
    }
    TRY(find_classes(launch, err));
    if (stage->check_count > 0 || may_lack_room(launch))
        return launch_with_reports(launch, err);
    if (stage->on_device->scratch_count > 0)
        TRY(give_calm_report(launch, err));
    for (int class = 0; class < launch->class_count; class++)
        TRY(launch_class(launch, class, (int64_t[AREA_COUNT]){0}, err));
    return SERRATE_OK;
}

serrate_status launch_on_device(const plan *plan, const plan_step *step, device *device, int64_t *frame,
                                serrate_tensor *const *buffers, serrate_error *err) {
    const plan_stage *described = &plan->stages[step->to];
    device_bins bins = {plan, step, device, buffers, frame};
    int64_t row_count = described->row_count_slot == PLAN_NONE ? 1 : frame[described->row_count_slot];
    if (row_count == 0)
        return device_bins_empty(&bins, 1, err);
    size_t word_count = (size_t)WORD_FIRST_SLOT + (size_t)described->on_device->slot_count;
    int64_t *words = memory_allocate(word_count * (sizeof *words + sizeof(void *)));
    if (!words)
        return error_set(err, SERRATE_NO_MEMORY, "no memory to launch a kernel");
    launcher launch = {.device = device,
                       .image = plan->image,
                       .number = step->to,
                       .batch = {described, frame, buffers, plan->image->warp_size},
                       .class_count = 1,
                       .classes = {{row_count}},
                       .words = words,
                       .regions = (void **)(words + word_count),
                       .bins = bins};
    serrate_status status = prepare_and_launch(&launch, err);
    if (status == SERRATE_OK)
        status = device_bins_merge(&launch.bins, err);
    device_return_buffer(launch.bins.copies);
    device_return_buffer(launch.more_slots);
    device_return_buffer(launch.reported);
    memory_free(words);
    return status;
}
