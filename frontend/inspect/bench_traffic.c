/* Counting the bytes that a call has to move. */
#include "frontend/inspect/bench.h"

typedef struct tally {
    arena *arena;
    LIST(const row_partition *) counted_rows;
} tally;

/* Tensors with the same row lengths are served by one set of offsets. */
static int64_t offset_bytes(tally *tally, const row_partition *wanted) {
    int64_t row_count = wanted->last - wanted->first;
    for (int i = 0; i < tally->counted_rows.count; i++) {
        const row_partition *counted = tally->counted_rows.items[i];
        if (counted->last - counted->first == row_count && partition_first_difference(counted, wanted) < 0)
            return 0;
    }
    LIST_PUSH(tally->arena, tally->counted_rows, wanted);
    return (row_count + 1) * serrate_dtype_size(wanted->view.offset_dtype);
}

static int64_t tensor_bytes(tally *tally, const serrate_tensor *tensor, bool with_values) {
    int64_t value_count = with_values ? tensor_position_count(tensor, tensor->type.rank) : 0;
    int64_t size_bytes = 0;
    for (int dim = 0; dim < tensor->type.rank; dim++) {
        if (tensor->partitions[dim])
            size_bytes += offset_bytes(tally, tensor->partitions[dim]);
        else if (dim > dims_last(tensor->type.ragged) && tensor->strides[dim] == 0)
            value_count /= max_i64(tensor->sizes[dim], 1);
    }
    return size_bytes + (value_count * serrate_dtype_size(tensor->type.dtype));
}

static bool has_loaded_twin(const bench_trial *trial, int leaf) {
    for (int earlier = 0; earlier < leaf; earlier++)
        if (trial->leaves.items[earlier] && trial->variant->is_loaded[earlier] &&
            tensor_overlap_of(*trial->leaves.items[earlier], *trial->leaves.items[leaf]) == TENSOR_IDENTICAL)
            return true;
    return false;
}

static bool is_written_argument(const bench_trial *trial, const serrate_tensor *result) {
    for (int i = 0; i < trial->variant->write_count; i++)
        if (*trial->leaves.items[trial->variant->written[i]] == result)
            return true;
    return false;
}

bench_traffic bench_count_traffic(arena *arena, const bench_trial *trial) {
    tally tally = {arena};
    bench_traffic traffic = {0};
    for (int leaf = 0; leaf < trial->leaves.count; leaf++)
        if (trial->leaves.items[leaf])
            traffic.read_bytes += tensor_bytes(&tally, *trial->leaves.items[leaf],
                                               trial->variant->is_loaded[leaf] && !has_loaded_twin(trial, leaf));
    for (int i = 0; i < trial->variant->write_count; i++)
        traffic.written_bytes += tensor_bytes(&tally, *trial->leaves.items[trial->variant->written[i]], true);
    for (int i = 0; i < trial->result_count; i++)
        if (!is_written_argument(trial, trial->results[i]))
            traffic.written_bytes += tensor_bytes(&tally, trial->results[i], true);
    return traffic;
}
