/* Calling a private compile of a kernel again and again, without changing the caller's tensors. */
#include "frontend/bench.h"

#include <string.h>

/* Takes the place of a tensor that the kernel writes. It has the same strides and offsets, so the same code runs. */
typedef struct stand_in {
    serrate_tensor **place;
    serrate_tensor *original;
    memory_buffer memory; /* empty if `data` is that of a twin */
    void *data;
} stand_in;

/* flat_call_begin() has already limited how deep tuples go. */
static serrate_value *copy_values(arena *arena, bench_trial *trial, const serrate_value *values, int count) {
    serrate_value *copies = ARENA_NEW(arena, serrate_value, count);
    for (int i = 0; i < count; i++) {
        serrate_value *copy = &copies[i];
        *copy = values[i];
        serrate_error error;
        if (copy->kind == SERRATE_KIND_TENSOR && tensor_check_on_host(copy->as.tensor, "bench", &error) != SERRATE_OK)
            arena_raise(arena, &error);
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
        int64_t last = max_i64((model->rows[dim] ? model->item_count : model->sizes[dim]) - 1, 0);
        before -= last * min_i64(model->strides[dim], 0);
        after += last * max_i64(model->strides[dim], 0);
    }
    int64_t element_bytes = serrate_dtype_size(model->type.dtype);
    made->memory = memory_take_buffer((size_t)((before + after) * element_bytes));
    if (!made->memory.data)
        arena_fail(arena, SERRATE_NO_MEMORY, "no memory to copy a tensor that the kernel writes");
    made->data = (char *)made->memory.data + (before * element_bytes);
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
    serrate_status status = flat_call_begin(&call, arguments.items, arguments.count, err);
    trial->watch.lap_start = stopwatch_now();
    if (status == SERRATE_OK)
        status = variant_create(&trial->kernel, &call, &trial->variant, err);
    flat_call_end(&call);
    return status;
}

void bench_trial_begin(arena *arena, bench_trial *trial, const serrate_kernel *kernel, bench_arguments arguments,
                       bool is_op_by_op) {
    trial->kernel.trace = kernel->trace;
    trial->kernel.context = kernel->context;
    trial->kernel.watch = &trial->watch;
    trial->kernel.is_op_by_op = is_op_by_op;
    serrate_error error;
    if (compile(trial, arguments, &error) != SERRATE_OK)
        arena_raise(arena, &error);
    trial->kernel.watch = NULL;
    variant *made = trial->variant;
    atomic_store(&trial->kernel.variants, made);

    trial->results = ARENA_NEW(arena, serrate_tensor *, made->plan->result_count);
    trial->arguments = (bench_arguments){copy_values(arena, trial, arguments.items, arguments.count), arguments.count};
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

/* A new tensor for each call, because `out=` may have resized the last. */
static void put_in_place(arena *arena, const stand_in *stand_in) {
    serrate_layout layout = {.struct_size = sizeof layout};
    serrate_tensor_layout(stand_in->original, &layout);
    layout.data = stand_in->data;
    serrate_tensor *copy;
    serrate_error error;
    if (serrate_tensor_wrap(&layout, NULL, NULL, &copy, &error) != SERRATE_OK)
        arena_raise(arena, &error);
    if (stand_in->memory.data)
        tensor_copy_host_values(copy, stand_in->original);
    *stand_in->place = copy;
}

double bench_trial_call(arena *arena, bench_trial *trial) {
    forget_call(trial);
    for (int i = 0; i < trial->stand_ins.count; i++)
        put_in_place(arena, trial->stand_ins.items[i]);
    serrate_error error;
    int count = trial->variant->plan->result_count;
    double start = stopwatch_now();
    serrate_status status = serrate_kernel_call(&trial->kernel, trial->arguments.items, trial->arguments.count,
                                                trial->results, count, NULL, &error);
    double seconds = stopwatch_now() - start;
    if (status != SERRATE_OK)
        arena_raise(arena, &error);
    trial->result_count = count;
    return seconds;
}

void bench_trial_end(bench_trial *trial) {
    forget_call(trial);
    for (int i = 0; i < trial->stand_ins.count; i++)
        memory_return_buffer(trial->stand_ins.items[i]->memory);
    kernel_drop_variants(&trial->kernel);
    memset(trial, 0, sizeof *trial);
}
