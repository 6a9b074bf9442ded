/* Tensors as the runtime sees them. */
#ifndef SERRATE_RUNTIME_TENSOR_TENSOR_H
#define SERRATE_RUNTIME_TENSOR_TENSOR_H

#include "runtime/core/dtype.h"
#include "runtime/tensor/partition.h"

/* Every axis is shorter than this, so a sum of three sizes does not overflow. */
#define TENSOR_SIZE_LIMIT (INT64_C(1) << 61)

/* The most that a tensor allocates to note where its values come from. */
enum { TENSOR_STORAGE_BYTES = 96 };

typedef enum tensor_packing {
    TENSOR_PACKED, /* in dimension order, without gaps */
    TENSOR_STRIDED,
    TENSOR_UNIT_STRIDE, /* plus the one dimension that is known to be contiguous */
} tensor_packing;

/* What generated code assumes of a tensor. Masks have a bit for each dimension. It has no padding: compare its bytes.
 */
typedef struct tensor_type {
    uint8_t dtype, rank;
    uint16_t packing;
    uint16_t ragged;
    uint16_t narrow_offsets;            /* int32 */
    uint16_t units;                     /* size one; the first dimension is never marked, since it counts rows */
    uint16_t parents[SERRATE_MAX_RANK]; /* what a ragged dimension's lengths depend on */
} tensor_type;

struct serrate_tensor {
    atomic_int references;
    tensor_type type;
    bool read_only;
    device *device; /* NULL for the CPU. Otherwise `data` is that device's address, which the host must not follow. */
    void *data;
    int64_t item_count;
    struct tensor_storage *storage;
    int64_t sizes[SERRATE_MAX_RANK], strides[SERRATE_MAX_RANK];
    row_partition *partitions[SERRATE_MAX_RANK]; /* NULL for a regular dimension */
    serrate_rows *public_rows;                   /* the same, as serrate_layout lists them */
};

/* Makes a packed tensor with unset values. It takes a reference to each of `partitions`, which start at zero. */
serrate_status tensor_allocate(serrate_dtype dtype, int rank, const int64_t *sizes, row_partition *const *partitions,
                               serrate_tensor **out, serrate_error *err);

/* The same on `device`, which is NULL for the CPU. */
serrate_status tensor_allocate_on(device *device, serrate_dtype dtype, int rank, const int64_t *sizes,
                                  row_partition *const *partitions, serrate_tensor **out, serrate_error *err);

/* The same, with the dtype and shape of `model`. */
serrate_status tensor_allocate_like(const serrate_tensor *model, device *device, serrate_tensor **out,
                                    serrate_error *err);

/* The same, and with its values. */
serrate_status tensor_copy_to(const serrate_tensor *tensor, device *device, serrate_tensor **out, serrate_error *err);

/* Replaces the reference `*tensor` by such a copy, unless it is on `device` already or this fails. */
serrate_status tensor_move(serrate_tensor **tensor, device *device, serrate_error *err);

/* Like tensor_allocate_on(), but without memory for values: it is read-only, and every element is the same zero. */
serrate_status tensor_outline(device *device, serrate_dtype dtype, int rank, const int64_t *sizes,
                              row_partition *const *partitions, serrate_tensor **out, serrate_error *err);

/* A second tensor over the memory of a packed one, with int64 offsets. */
serrate_status tensor_widen_offsets(const serrate_tensor *tensor, serrate_tensor **out, serrate_error *err);

/* Has `out=` refuse to change the shape of a tensor that shares its memory with no other. */
void tensor_fix_shape(serrate_tensor *tensor);

/* Checks the serrate_rows.lengths of dimension `dim`, if it has them, against the dimensions up to it. */
serrate_status tensor_check_parents(const serrate_tensor *tensor, int dim, serrate_error *err);

static inline bool tensor_is_aligned(const void *data, serrate_dtype dtype) {
    return (uintptr_t)data % (uintptr_t)serrate_dtype_size(dtype) == 0;
}

/* Whether `out=` may give it another shape. */
bool tensor_is_resizable(const serrate_tensor *tensor);

/* The memory of a tensor from tensor_allocate(). Whoever empties it may then only release the tensor. */
memory_buffer *tensor_memory(const serrate_tensor *tensor);

/* Moves each dimension `d` of a dense tensor that no one else has yet to place `order[d]`. Its elements stay put. */
void tensor_unpermute(serrate_tensor *tensor, const int *order);

/* Copies `value` into `target`; or, if their shapes differ, exchanges the shapes and memory of the two. */
serrate_status tensor_commit(serrate_tensor *target, serrate_tensor *value, serrate_error *err);

/* How many indices the first `rank` dimensions have together. */
int64_t tensor_position_count(const serrate_tensor *tensor, int rank);

/* One more than the last position of all its dimensions. */
int64_t tensor_position_end(const serrate_tensor *tensor);

/* Where `index` lies among the positions of the first `rank` dimensions: what dimension `rank`'s offsets index. */
int64_t tensor_position(const serrate_tensor *tensor, int rank, const int64_t *index);

/* The inverse of tensor_position(). */
void tensor_index_of(const serrate_tensor *tensor, int rank, int64_t position, int64_t *index);

/* The length of dimension `dim` at `index`, of which only the dimension's parents are read. */
int64_t tensor_length_at(const serrate_tensor *tensor, int dim, const int64_t *index);

/* The distance in elements from `data` to the element at `index`. */
int64_t tensor_element_offset(const serrate_tensor *tensor, const int64_t *index);

/* Steps `index` through the first `rank` dimensions in order. Both return false when there is no such index. */
bool tensor_first_index(const serrate_tensor *tensor, int rank, int64_t *index);
bool tensor_next_index(const serrate_tensor *tensor, int rank, int64_t *index);

bool tensor_same_shape(const serrate_tensor *a, const serrate_tensor *b);

/* Copies values between tensors of one dtype and shape that do not overlap, wherever they are. */
serrate_status tensor_copy_values(serrate_tensor *to, const serrate_tensor *from, serrate_error *err);

/* The same if both are on the CPU, where nothing can fail. */
void tensor_copy_host_values(serrate_tensor *to, const serrate_tensor *from);

/* The device of the tensors among `values`; NULL for the CPU. As in PyTorch, one on the CPU with no dimensions goes
 * with any device, and any other mixture fails. */
serrate_status tensor_find_device(const serrate_value *values, int count, device **out, serrate_error *err);

/* Gives that failure. */
serrate_status tensor_refuse_devices(const device *a, const device *b, serrate_error *err);

/* Fails for a tensor on a device. `user` starts the message: "Arrow". */
serrate_status tensor_check_on_host(const serrate_tensor *tensor, const char *user, serrate_error *err);

/* partition_fetch() for each of its ragged dimensions. Whatever reads an offset in the middle needs it first. */
serrate_status tensor_fetch_offsets(const serrate_tensor *tensor, serrate_error *err);

/* Where a device tensor's kernels find the offsets of its ragged dimension `dim`. */
serrate_status tensor_device_offsets(const serrate_tensor *tensor, int dim, void **out, serrate_error *err);

typedef struct tensor_extent {
    int64_t begin, end;
} tensor_extent;

/* The addresses that its elements lie between. */
tensor_extent tensor_extent_of(const serrate_tensor *tensor);

typedef enum tensor_overlap { TENSOR_DISJOINT, TENSOR_IDENTICAL, TENSOR_MAY_OVERLAP } tensor_overlap;

tensor_overlap tensor_overlap_of(const serrate_tensor *a, const serrate_tensor *b);

/* Whether two of its elements may be one place in memory. */
bool tensor_overlaps_itself(const serrate_tensor *tensor);

/* Appends "[3, *, 2]". */
void tensor_append_shape(serrate_error *err, const serrate_tensor *tensor);

#endif
