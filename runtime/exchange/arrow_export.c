/* Tensors as Arrow arrays: one array for each dimension, each the only child of the one before. A consumer may move a
 * child out and release its parent, so each has a block and a reference of its own. */
#include "runtime/core/error.h"
#include "runtime/core/util.h"
#include "runtime/exchange/arrow.h"
#include "runtime/tensor/tensor.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct schema_block {
    struct ArrowSchema child, *children[1];
    char format[sizeof "+w:2147483647"];
} schema_block;

static void release_schema(struct ArrowSchema *schema) {
    schema_block *block = schema->private_data;
    if (block->child.release)
        block->child.release(&block->child);
    memory_free(block);
    schema->release = NULL;
}

static serrate_status export_schema(const serrate_tensor *tensor, struct ArrowSchema *schema, serrate_error *err) {
    for (int dim = 0; dim < tensor->type.rank; dim++) {
        schema_block *block = memory_allocate(sizeof *block);
        if (!block)
            return error_set(err, SERRATE_NO_MEMORY, "no memory for an Arrow schema");
        bool is_list = dim + 1 < tensor->type.rank;
        block->children[0] = &block->child;
        /* Nullable, though it holds no null, so that the type equals the one that Arrow libraries make by default. */
        *schema = (struct ArrowSchema){.format = block->format,
                                       .name = dim ? "item" : "",
                                       .flags = ARROW_NULLABLE,
                                       .n_children = is_list,
                                       .children = block->children,
                                       .release = release_schema,
                                       .private_data = block};
        if (!is_list)
            schema->format = arrow_format_of(tensor->type.dtype);
        else if (tensor->partitions[dim + 1])
            schema->format = tensor->partitions[dim + 1]->view.offset_dtype == SERRATE_INT32 ? "+l" : "+L";
        else if (tensor->sizes[dim + 1] <= INT32_MAX)
            (void)snprintf(block->format, sizeof block->format, "+w:%" PRId32, (int32_t)tensor->sizes[dim + 1]);
        else
            return error_set(err, SERRATE_BAD_VALUE, "dimension %d is too long for an Arrow fixed-size list", dim + 1);
        schema = &block->child;
    }
    return SERRATE_OK;
}

typedef struct array_block {
    struct ArrowArray child, *children[1];
    const void *buffers[2];
    serrate_tensor *tensor;
    uint8_t bits[]; /* the values, if they are booleans */
} array_block;

static void release_array(struct ArrowArray *array) {
    array_block *block = array->private_data;
    if (block->child.release)
        block->child.release(&block->child);
    serrate_tensor_release(block->tensor);
    memory_free(block);
    array->release = NULL;
}

static void pack_bits(uint8_t *bits, const uint8_t *booleans, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        bits[i / 8] |= (uint8_t)((booleans[i] != 0) << (i % 8));
}

static serrate_status export_array(serrate_tensor *tensor, struct ArrowArray *array, serrate_error *err) {
    int64_t length = tensor->sizes[0];
    for (int dim = 0; dim < tensor->type.rank; dim++) {
        bool is_list = dim + 1 < tensor->type.rank;
        bool has_bits = !is_list && tensor->type.dtype == SERRATE_BOOL;
        const row_partition *items = is_list ? tensor->partitions[dim + 1] : NULL;
        array_block *block = memory_allocate(sizeof *block + (has_bits ? (size_t)ceil_div(length, 8) : 0));
        if (!block)
            return error_set(err, SERRATE_NO_MEMORY, "no memory for an Arrow array");
        block->tensor = serrate_tensor_retain(tensor);
        block->children[0] = &block->child;
        *array = (struct ArrowArray){.length = length,
                                     .n_buffers = is_list && !items ? 1 : 2,
                                     .n_children = is_list,
                                     .buffers = block->buffers,
                                     .children = block->children,
                                     .release = release_array,
                                     .private_data = block};
        if (items) {
            block->buffers[ARROW_OFFSETS] = items->view.offsets;
            length = partition_offset(items, length);
        } else if (is_list) {
            length *= tensor->sizes[dim + 1];
        } else {
            if (has_bits)
                pack_bits(block->bits, tensor->data, length);
            block->buffers[ARROW_VALUES] = has_bits ? block->bits : tensor->data;
        }
        array = &block->child;
    }
    return SERRATE_OK;
}

/* Arrow has no strides, and wants valid offsets even for the rows before those that the tensor reaches. */
static bool suits_arrow(const serrate_tensor *tensor) {
    for (int dim = 1; dim < tensor->type.rank; dim++) {
        const row_partition *items = tensor->partitions[dim];
        if (!items || items->first == 0)
            continue;
        row_partition *earlier;
        if (partition_wrap(&items->view, dim, 0, items->first, &earlier, NULL) != SERRATE_OK)
            return false;
        partition_release(earlier);
    }
    return tensor->type.packing == TENSOR_PACKED;
}

serrate_status serrate_tensor_to_arrow(const serrate_tensor *tensor, struct ArrowSchema *schema,
                                       struct ArrowArray *array, serrate_error *err) {
    NEED(schema, err);
    NEED(array, err);
    schema->release = NULL;
    array->release = NULL;
    NEED(tensor, err);
    TRY(tensor_check_on_host(tensor, "Arrow", err));
    if (tensor->type.rank == 0)
        return error_set(err, SERRATE_BAD_VALUE, "an Arrow array needs a dimension, and this tensor has none");
    if (!arrow_format_of(tensor->type.dtype))
        return error_set(err, SERRATE_BAD_CALL, "Arrow has no bfloat16: cast the tensor to float32 first");
    serrate_layout layout = {.struct_size = sizeof layout};
    serrate_tensor_layout(tensor, &layout);
    serrate_tensor *lent;
    TRY(suits_arrow(tensor) ? serrate_tensor_share(tensor, &lent, err) : serrate_tensor_create(&layout, &lent, err));
    serrate_status status = export_schema(lent, schema, err);
    if (status == SERRATE_OK)
        status = export_array(lent, array, err);
    serrate_tensor_release(lent);
    if (status != SERRATE_OK && schema->release)
        schema->release(schema);
    if (status != SERRATE_OK && array->release)
        array->release(array);
    return status;
}
