/* Running a stage as one task. Its scratches get equal shares of all that is left of the workspace, and never grow. */
#include "runtime/freestanding/launch.h"

#include "runtime/core/util.h"
#include "runtime/freestanding/blocks.h"
#include "runtime/plan/bins.h"

enum { VECTOR_ALIGNMENT = 64 };

typedef struct only_task {
    stage_task task; /* first, so that callbacks can find the rest */
    int64_t refused_bytes;
} only_task;

static void (*sort)(int64_t *keys, int64_t count, int64_t wanted);

void launch_provide_sort(void) {
    sort = stage_sort;
}

static size_t table_bytes(const plan_stage *stage) {
    return ((size_t)stage->scratch_count * sizeof(memory_buffer)) + VECTOR_ALIGNMENT;
}

int64_t launch_room_bytes(const plan_stage *stage, int64_t size_bytes) {
    int64_t share_bytes = saturating_add(size_bytes, STAGE_SCRATCH_PADDING + VECTOR_ALIGNMENT);
    return saturating_add(saturating_mul(stage->scratch_count, share_bytes), (int64_t)table_bytes(stage));
}

static void *refuse_to_grow(stage_task *task, int64_t slot, int64_t size_bytes) {
    (void)slot;
    ((only_task *)task)->refused_bytes = size_bytes;
    return NULL;
}

/* Gives the table of scratches, which comes first; or NULL. */
static memory_buffer *share_out(const plan_stage *stage) {
    memory_buffer rest = blocks_rest();
    if (!rest.data || rest.capacity_bytes < saturating_size(launch_room_bytes(stage, 0)))
        return NULL;
    size_t share_bytes = (rest.capacity_bytes - table_bytes(stage)) / (size_t)stage->scratch_count;
    share_bytes -= share_bytes % VECTOR_ALIGNMENT;
    char *next = (char *)rest.data + table_bytes(stage);
    next -= (uintptr_t)next % VECTOR_ALIGNMENT;
    memory_buffer *table = rest.data;
    for (int i = 0; i < stage->scratch_count; i++, next += share_bytes)
        table[i] = (memory_buffer){next, share_bytes - STAGE_SCRATCH_PADDING};
    return table;
}

serrate_status launch_stage(const plan *plan, const plan_step *step, const int64_t *frame,
                            serrate_tensor *const *buffers, deferred_code *deferred, serrate_error *err) {
    (void)deferred;
    const plan_stage *stage = &plan->stages[step->to];
    for (int i = 0; i < step->list_count; i++)
        bins_empty(bins_of(plan, step, buffers, i));
    only_task only = {{.end = stage->row_count_slot == PLAN_NONE ? 1 : frame[stage->row_count_slot],
                       .scratch = stage->scratch_count ? share_out(stage) : NULL,
                       .grow_scratch = refuse_to_grow,
                       .sort = sort}};
    if (only.task.end == 0)
        return SERRATE_OK;
    int64_t outcome = stage->scratch_count && !only.task.scratch ? STAGE_NO_MEMORY : stage->run_rows(frame, &only.task);
    if (outcome == STAGE_DONE)
        return SERRATE_OK;
    if (outcome == STAGE_NO_MEMORY) {
        blocks_refuse(launch_room_bytes(stage, only.refused_bytes));
        return error_set(err, SERRATE_NO_MEMORY, "no memory to work on a row");
    }
    const plan_check *check = &stage->checks[outcome - 1];
    return message_report(&check->message, only.task.details, only.task.place, check->rank, err);
}
