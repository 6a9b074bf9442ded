/* Calling a private compile of a kernel again and again, without changing the caller's tensors. */
#include "frontend/inspect/bench.h"

#include <string.h>

/* Takes the place of a tensor that the kernel writes. It has the same strides and offsets, so the same code runs. */
typedef struct stand_in {
    serrate_tensor **place;
    serrate_tensor *original;
    serrate_tensor *memory; /* flat; NULL if `data` is that of a twin */
    void *data;
} stand_in;

/* flat_call_begin() has already limited how deep tuples go. */
static serrate_value *copy_values(arena *arena, bench_trial *trial, const serrate_value *values, int count) {
    serrate_value *copies = ARENA_NEW(arena, serrate_value, count);
    for (int i = 0; i < count; i++) {
        serrate_value *copy = &copies[i];
        *copy = values[i];
        if (copy->kind == SERRATE_KIND_TUPLE || copy->kind == SERRATE_KIND_SLICE)
            copy->as.items = copy_values(arena, trial, copy->as.items, copy->item_count);
        else if (copy->kind >= SERRATE_KIND_BOOL && copy->kind <= SERRATE_KIND_TENSOR)
            LIST_PUSH(arena, trial->leaves, copy->kind == SERRATE_KIND_TENSOR ? &copy->as.tensor : NULL);
    }
    return copies;
}

static void allocate_stand_in(arena *arena, stand_in *made) {
    const serrate_tensor *model = made->original;
    int64_t before = 0; /* elements, which a negative stride reaches */
    int64_t after = 1;
    for (int dim = (int)max_i64(dims_last(model->type.ragged), 0); dim < model->type.rank; dim++) {
        int64_t last = max_i64((model->partitions[dim] ? model->item_count : model->sizes[dim]) - 1, 0);
        before -= last * min_i64(model->strides[dim], 0);
        after += last * max_i64(model->strides[dim], 0);
    }
    serrate_dtype dtype = model->type.dtype;
    serrate_error error;
    if (tensor_allocate_on(model->device, dtype, 1, &(int64_t){before + after}, NULL, &made->memory, &error) !=
        SERRATE_OK)
        arena_raise(arena, &error);
    made->data = (char *)made->memory->data + (before * serrate_dtype_size(dtype));
}

static void protect(arena *arena, bench_trial *trial, int written) {
    serrate_tensor *tensor = *trial->leaves.items[written];
    for (int i = 0; i < trial->stand_ins.count; i++)
        if (trial->stand_ins.items[i]->place == trial->leaves.items[written])
            return;
    void *data = NULL;
    for (int leaf = 0; leaf < trial->leaves.count; leaf++) {
        serrate_tensor **place = trial->leaves.items[leaf];
        if (!place || (*place != tensor && tensor_overlap_of(*place, tensor) != TENSOR_IDENTICAL))
            continue;
        stand_in *made = arena_copy(arena, &(stand_in){place, *place, .data = data}, sizeof *made);
        LIST_PUSH(arena, trial->stand_ins, made);
        if (!data)
            allocate_stand_in(arena, made);
        data = made->data;
    }
}

static serrate_status compile(bench_trial *trial, bench_arguments arguments, serrate_error *err) {
    flat_call call;
    serrate_status status = flat_call_begin(&call, arguments.items, arguments.count, arguments.default_dtype, err);
    trial->watch.lap_start = stopwatch_now();
    if (status == SERRATE_OK)
        status = variant_create(&trial->kernel, &call, &trial->variant, err);
    flat_call_end(&call);
    return status;
}

static serrate_status load_on_device(bench_trial *trial, serrate_error *err) {
    const variant *made = trial->variant;
    trial->watch.lap_start = stopwatch_now();
    for (int stage = 0; stage < made->plan->stage_count; stage++)
        TRY(device_image_find(made->plan->image, made->device, stage, KERNEL_THREADS, &(device_entry){0}, err));
    stopwatch_lap(&trial->watch, PHASE_DRIVER);
    return SERRATE_OK;
}

void bench_trial_begin(arena *arena, bench_trial *trial, const serrate_kernel *kernel, bench_arguments arguments) {
    trial->kernel.trace = kernel->trace;
    trial->kernel.context = kernel->context;
    trial->kernel.watch = &trial->watch;
    serrate_error error;
    if (compile(trial, arguments, &error) != SERRATE_OK)
        arena_raise(arena, &error);
    trial->kernel.watch = NULL;
    variant *made = trial->variant;
    made->host.check = NULL; /* every call has the captures of the trace */
    variant_table *table;
    if (kernel_table(&trial->kernel, &table, &error) != SERRATE_OK) {
        variant_destroy(made);
        arena_raise(arena, &error);
    }
    variant_table_add(table, made);
    if (made->device && load_on_device(trial, &error) != SERRATE_OK)
        arena_raise(arena, &error);

    trial->results = ARENA_NEW(arena, serrate_tensor *, made->plan->result_count);
    trial->arguments = (bench_arguments){copy_values(arena, trial, arguments.items, arguments.count), arguments.count,
                                         arguments.default_dtype};
    for (int i = 0; i < made->capture_count; i++)
        LIST_PUSH(arena, trial->leaves, &made->captures[i]);
    for (int i = 0; i < made->write_count; i++)
        protect(arena, trial, made->written[i]);
    bench_trial_call(arena, trial);
}

static void forget_call(bench_trial *trial) {
    while (trial->result_count > 0)
        serrate_tensor_release(trial->results[--trial->result_count]);
    for (int i = 0; i < trial->stand_ins.count; i++) {
        const stand_in *stand_in = trial->stand_ins.items[i];
        if (*stand_in->place != stand_in->original)
            serrate_tensor_release(*stand_in->place);
        *stand_in->place = stand_in->original;
    }
}

/* A new tensor for each call, because `out=` may have resized the last. It shares the rows, and what is kept with them.
 */
static serrate_status put_in_place(const stand_in *stand_in, serrate_error *err) {
    serrate_tensor *copy;
    TRY(serrate_tensor_share(stand_in->original, &copy, err));
    copy->data = stand_in->data;
    *stand_in->place = copy;
    return stand_in->memory ? tensor_copy_values(copy, stand_in->original, err) : SERRATE_OK;
}

static serrate_status call_kernel(void *context, serrate_error *err) {
    bench_trial *trial = context;
    int count = trial->variant->plan->result_count;
    serrate_kernel_options options = {sizeof options, trial->arguments.default_dtype};
    TRY(serrate_kernel_call_with(&trial->kernel, trial->arguments.items, trial->arguments.count, &options,
                                 trial->results, count, NULL, err));
    trial->result_count = count;
    return SERRATE_OK;
}

double bench_trial_call(arena *arena, bench_trial *trial) {
    forget_call(trial);
    serrate_error error;
    for (int i = 0; i < trial->stand_ins.count; i++)
        if (put_in_place(trial->stand_ins.items[i], &error) != SERRATE_OK)
            arena_raise(arena, &error);
    double seconds;
    if (device_time(trial->variant->device, call_kernel, trial, &seconds, &error) != SERRATE_OK)
        arena_raise(arena, &error);
    return seconds;
}

void bench_trial_end(bench_trial *trial) {
    forget_call(trial);
    for (int i = 0; i < trial->stand_ins.count; i++)
        serrate_tensor_release(trial->stand_ins.items[i]->memory);
    kernel_drop_variants(&trial->kernel);
    memset(trial, 0, sizeof *trial);
}
