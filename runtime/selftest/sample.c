/* Making sample arguments. It uses only integers and exact floating-point steps, so every machine makes the same. */
#include "runtime/selftest/sample.h"

#include "runtime/core/util.h"

/* A hash, for random numbers and digests. The multiplier is 2^64 over the golden ratio. */
static uint64_t mix(uint64_t state, int64_t value) {
    uint64_t mixed = state + (uint64_t)value + 1;
    for (int round = 0; round < 2; round++) {
        mixed *= UINT64_C(0x9E3779B97F4A7C15);
        mixed ^= mixed >> 29;
    }
    return mixed;
}

static element sample_element(serrate_dtype dtype, sample_values values, uint64_t random) {
    if (dtype_is_float(dtype)) {
        double fraction = (double)((random >> 24) | 1) * 0x1p-40;
        return element_from_double(dtype, values >= SAMPLE_POSITIVE ? fraction : (4 * fraction) - 2);
    }
    int64_t small = (int64_t)(random >> 40);
    switch (values) {
    case SAMPLE_SIGNED: return dtype == SERRATE_BOOL ? small % 2 : element_wrap(dtype, (small % 19) - 9);
    case SAMPLE_INDICES: return small % 2;
    case SAMPLE_POSITIVE: return dtype == SERRATE_BOOL ? 1 : 1 + (small % 4);
    case SAMPLE_ZEROS: break;
    }
    return 0;
}

static serrate_value sample_number(const library_parameter *parameter, const sample_recipe *recipe) {
    int64_t integer = recipe->values == SAMPLE_SIGNED ? 2 : recipe->values != SAMPLE_ZEROS;
    element bits = parameter->kind == SERRATE_KIND_FLOAT ? element_from_double(SERRATE_FLOAT64, 0.75) : integer;
    bits = parameter->is_constant ? parameter->constant : bits;
    if (parameter->kind == SERRATE_KIND_FLOAT)
        return serrate_float_value(element_to_double(SERRATE_FLOAT64, bits));
    return parameter->kind == SERRATE_KIND_INT ? serrate_int_value(bits) : serrate_bool_value(bits != 0);
}

/* A row's length depends only on its number, so that arguments which must have the same rows do. */
static serrate_status sample_rows(const sample_recipe *recipe, int64_t count, row_partition **out, serrate_error *err) {
    int64_t *lengths = memory_allocate((size_t)saturating_mul(count, sizeof *lengths));
    if (!lengths)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for a sample's rows");
    for (int64_t row = 0; row < count; row++) {
        int64_t length = row % 16 == 1 ? 0 : 1 + ((int64_t)(mix(0, row) >> 1) % (2 * recipe->size));
        lengths[row] = recipe->sizes == SAMPLE_REGULAR ? recipe->size : length;
    }
    serrate_status status = partition_from_lengths(lengths, count, 0, NULL, out, err);
    memory_free(lengths);
    return status;
}

static int64_t sample_size(const sample_recipe *recipe, int parameter, int64_t written) {
    if (written > LIBRARY_FIRST_NAME)
        return written;
    if (parameter == recipe->unit_parameter)
        return 1;
    int64_t name = LIBRARY_FIRST_NAME - written;
    if (recipe->required_sizes[name])
        return recipe->required_sizes[name];
    return recipe->size + (recipe->sizes == SAMPLE_DISTINCT ? name % 3 : 0);
}

static serrate_status sample_tensor(const library_parameter *parameter, int index, const sample_recipe *recipe,
                                    serrate_tensor **out, serrate_error *err) {
    int64_t sizes[SERRATE_MAX_RANK] = {0};
    row_partition *partitions[SERRATE_MAX_RANK] = {0};
    int64_t count = 1;
    serrate_status status = SERRATE_OK;
    for (int dim = 0; dim < parameter->rank && status == SERRATE_OK; dim++) {
        sizes[dim] = sample_size(recipe, index, parameter->sizes[dim]);
        if (sizes[dim] == SERRATE_RAGGED)
            status = sample_rows(recipe, count, &partitions[dim], err);
        count = partitions[dim] ? partition_offset(partitions[dim], count) : saturating_mul(count, sizes[dim]);
    }
    if (status == SERRATE_OK)
        status = tensor_allocate(parameter->dtype, parameter->rank, sizes, partitions, out, err);
    for (int64_t at = 0; status == SERRATE_OK && at < count; at++)
        element_store(parameter->dtype, (*out)->data, at,
                      sample_element(parameter->dtype, recipe->values, mix(mix(0, index), at)));
    for (int dim = 0; dim < parameter->rank; dim++)
        partition_release(partitions[dim]);
    return status;
}

serrate_status sample_create(const library_variant *variant, const sample_recipe *recipe, serrate_value *arguments,
                             serrate_error *err) {
    for (int i = 0; i < variant->parameter_count; i++) {
        const library_parameter *parameter = &variant->parameters[i];
        arguments[i] =
            parameter->kind == SERRATE_KIND_TENSOR ? serrate_tensor_value(NULL) : sample_number(parameter, recipe);
        arguments[i].name = parameter->position == i ? NULL : parameter->name;
    }
    for (int i = 0; i < variant->parameter_count; i++)
        if (arguments[i].kind == SERRATE_KIND_TENSOR)
            TRY(sample_tensor(&variant->parameters[i], i, recipe, &arguments[i].as.tensor, err));
    return SERRATE_OK;
}

void sample_release(const library_variant *variant, serrate_value *arguments) {
    for (int i = 0; i < variant->parameter_count; i++)
        if (arguments[i].kind == SERRATE_KIND_TENSOR)
            serrate_tensor_release(arguments[i].as.tensor);
}

uint64_t sample_digest_type(const serrate_tensor *tensor) {
    uint64_t digest = mix(tensor->type.rank, (int64_t)tensor->type.dtype << 8);
    for (int dim = 0; dim < tensor->type.rank; dim++) {
        const row_partition *partition = tensor->partitions[dim];
        digest = mix(digest, tensor->sizes[dim]);
        for (int64_t row = partition ? partition->first : 0; partition && row < partition->last; row++)
            digest = mix(digest, partition_length(partition, row));
    }
    return digest;
}

int64_t sample_position(const serrate_tensor *tensor, int64_t index, int64_t count) {
    return index * (tensor_position_count(tensor, tensor->type.rank) - 1) / max_i64(count - 1, 1);
}
