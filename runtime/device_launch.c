/* Running one stage on a device: a launch for each class of rows, and the search for a failure. */
#include "runtime/device_launch.h"

#include "runtime/device_grid.h"
#include "runtime/util.h"

#include <string.h>

typedef struct launcher {
    device *device;
    device_image *image;
    int number; /* of the stage */
    device_batch batch;
    const row_classes *classes; /* NULL unless each gets a launch of its own */
    device_report report;

    int64_t *words; /* with all the slots, though only the first DEVICE_MAX_WORDS are passed */
    void **regions;
    device_buffer more_slots, reported;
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
    words[WORD_LAUNCH]++;
    device_launch request = {.kernel = kernel,
                             .group_count = ceil_div(words[WORD_TEAM_COUNT] << grid->team_bits, grid->group_size),
                             .group_size = grid->group_size,
                             .word_count = (int)min_i64(WORD_FIRST_SLOT + stage->slot_count, DEVICE_MAX_WORDS),
                             .words = words,
                             .region_count = region_count,
                             .regions = launch->regions};
    return launch->device->driver->launch(launch->device, device_stream(launch->device), &request, err);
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
        words[WORD_TEAM_COUNT] = phase < last_phase ? grid->team_count : min_i64(grid->team_count, rows->row_count);
        TRY(launch_kernel(launch, grid, entry.kernel, err));
    }
    return SERRATE_OK;
}

static serrate_status launch_batch(launcher *launch, serrate_error *err) {
    device_grid grid = device_grid_for(&launch->batch, launch->report.needed_bytes);
    device_buffer areas[AREA_COUNT] = {0};
    serrate_status status = launch_phases(launch, &grid, areas, err);
    for (int area = 0; area < AREA_COUNT; area++)
        device_return_buffer(areas[area]);
    return status;
}

static serrate_status launch_all_rows(launcher *launch, serrate_error *err) {
    if (!launch->classes)
        return launch_batch(launch, err);
    for (int class = 0; class < ROW_CLASS_COUNT; class++) {
        launch->batch.rows = launch->classes->each[class];
        if (launch->batch.rows.row_count > 0)
            TRY(launch_batch(launch, err));
    }
    return SERRATE_OK;
}

/* Runs the stage until it has had room enough, and has either passed its checks or named the first that fails. */
static serrate_status launch_and_hear(launcher *launch, serrate_error *err) {
    device_report *report = &launch->report;
    TRY(device_take_buffer(launch->device, sizeof *report, &launch->reported, err));
    launch->words[WORD_REPORT] = (intptr_t)launch->reported.data;
    while (report->known_parts <= DEVICE_KEY_PARTS) {
        for (int64_t part = report->known_parts; part < DEVICE_KEY_PARTS; part++)
            report->first_key[part] = INT64_MAX;
        report->last_stopped_launch = launch->words[WORD_LAUNCH] = 0;
        TRY(device_copy(launch->device, DEVICE_UPLOAD, launch->reported.data, report, sizeof *report, err));
        TRY(launch_all_rows(launch, err));
        device_report heard;
        TRY(device_copy(launch->device, DEVICE_DOWNLOAD, &heard, launch->reported.data, sizeof heard, err));
        if (heard.last_stopped_launch == 0)
            return SERRATE_OK;
        bool had_room = memcmp(heard.needed_bytes, report->needed_bytes, sizeof heard.needed_bytes) == 0;
        *report = heard;
        report->known_parts = had_room ? report->known_parts + 1 : 0;
    }
    const plan_check *check = &launch->batch.stage->checks[report->check];
    return message_report(&check->message, report->details, report->place, check->rank, err);
}

static serrate_status find_classes(launcher *launch, serrate_error *err) {
    device_batch *batch = &launch->batch;
    const plan_stage *stage = batch->stage;
    rows *guide = stage->guide == PLAN_NONE ? NULL : batch->buffers[stage->guide]->rows[stage->guide_rank];
    /* A guide that is longer than the stage only shows how its first rows go. */
    if (!guide || guide->last - guide->first != batch->rows.row_count)
        return SERRATE_OK;
    const row_classes *classes;
    TRY(row_classes_on(guide, launch->device, &classes, err));
    batch->rows = classes->all;
    batch->mean_length = (double)classes->all.item_count / (double)classes->all.row_count;
    launch->classes = classes->lists.data && device_grid_is_large(classes->all.item_count) ? classes : NULL;
    return SERRATE_OK;
}

static serrate_status prepare_and_launch(launcher *launch, serrate_error *err) {
    const plan_stage *stage = launch->batch.stage;
    int slot_count = stage->on_device->slot_count;
    for (int i = 0; i < slot_count; i++)
        launch->words[WORD_FIRST_SLOT + i] = launch->batch.frame[stage->on_device->slots[i].slot];
    if (slot_count > DEVICE_SLOT_WORDS) {
        size_t size_bytes = (size_t)(slot_count - DEVICE_SLOT_WORDS) * sizeof(int64_t);
        TRY(device_take_buffer(launch->device, size_bytes, &launch->more_slots, err));
        TRY(device_copy(launch->device, DEVICE_UPLOAD, launch->more_slots.data, launch->words + DEVICE_MAX_WORDS,
                        size_bytes, err));
        launch->words[WORD_MORE_SLOTS] = (intptr_t)launch->more_slots.data;
    }
    TRY(find_classes(launch, err));
    bool may_stop = stage->check_count > 0 || stage->on_device->scratch_count > 0;
    return may_stop ? launch_and_hear(launch, err) : launch_all_rows(launch, err);
}

serrate_status launch_on_device(const plan *plan, int stage, device *device, const int64_t *frame,
                                serrate_tensor *const *buffers, serrate_error *err) {
    const plan_stage *described = &plan->stages[stage];
    int64_t row_count = described->row_count_slot == PLAN_NONE ? 1 : frame[described->row_count_slot];
    if (row_count == 0)
        return SERRATE_OK;
    size_t word_count = (size_t)WORD_FIRST_SLOT + (size_t)described->on_device->slot_count;
    int64_t *words = memory_allocate(word_count * (sizeof *words + sizeof(void *)));
    if (!words)
        return error_set(err, SERRATE_NO_MEMORY, "no memory to launch a kernel");
    launcher launch = {.device = device,
                       .image = plan->image,
                       .number = stage,
                       .batch = {described, frame, buffers, plan->image->warp_size, {row_count}},
                       .words = words,
                       .regions = (void **)(words + word_count)};
    serrate_status status = prepare_and_launch(&launch, err);
    device_return_buffer(launch.more_slots);
    device_return_buffer(launch.reported);
    memory_free(words);
    return status;
}
