/* Flattening a call's arguments. */
#include "frontend/kernel/flat_call.h"

#include "runtime/core/error.h"
#include "runtime/core/util.h"

#include <string.h>

enum { MAX_NESTING = 32 };

/* In a signature, these stand where a value's kind would. */
enum { KEPT_ORDER_MARK = 125, DEFAULT_DTYPE_MARK = 126, REPEAT_MARK = 127 };

/* Moves `*items` to memory of `size_bytes`, freeing the old unless it is `fixed`. */
static serrate_status move_to_larger(void **items, const void *fixed, size_t used_bytes, size_t size_bytes,
                                     serrate_error *err) {
    void *larger = memory_allocate(size_bytes);
    if (!larger)
        return error_set(err, SERRATE_NO_MEMORY, "no memory for a call's arguments");
    memcpy(larger, *items, used_bytes);
    if (*items != fixed)
        memory_free(*items);
    *items = larger;
    return SERRATE_OK;
}

static serrate_status reserve_leaves(flat_call *call, int count, serrate_error *err) {
    if (count <= call->leaf_capacity)
        return SERRATE_OK;
    TRY(move_to_larger((void **)&call->leaves, call->few_leaves, (size_t)call->leaf_count * sizeof(serrate_value),
                       2 * (size_t)count * sizeof(serrate_value), err));
    call->leaf_capacity = 2 * count;
    return SERRATE_OK;
}

static inline serrate_status sign(flat_call *call, const void *bytes, size_t size_bytes, serrate_error *err) {
    size_t needed = call->signature_bytes + size_bytes;
    if (needed > call->signature_capacity) {
        TRY(move_to_larger((void **)&call->signature, call->short_signature, call->signature_bytes, 2 * needed, err));
        call->signature_capacity = 2 * needed;
    }
    memcpy(call->signature + call->signature_bytes, bytes, size_bytes);
    call->signature_bytes = needed;
    return SERRATE_OK;
}

static serrate_status add_leaf(flat_call *call, const serrate_value *value, serrate_error *err) {
    TRY(reserve_leaves(call, call->leaf_count + 1, err));
    call->leaves[call->leaf_count++] = *value;
    return SERRATE_OK;
}

static serrate_status add_values(flat_call *call, const serrate_value *values, int count, int depth, int *budget,
                                 serrate_error *err);

static serrate_status add_value(flat_call *call, const serrate_value *value, int depth, int *budget,
                                serrate_error *err) {
    TRY(sign(call, &(char){(char)((2 * value->kind) + (value->name != NULL))}, 1, err));
    if (value->name)
        TRY(sign(call, value->name, strlen(value->name) + 1, err));
    switch (value->kind) {
    case SERRATE_KIND_NONE:
    case SERRATE_KIND_ELLIPSIS: return SERRATE_OK;
    case SERRATE_KIND_BOOL:
    case SERRATE_KIND_INT:
    case SERRATE_KIND_FLOAT: return add_leaf(call, value, err);
    case SERRATE_KIND_TENSOR:
        if (!value->as.tensor)
            break;
        TRY(sign(call, &value->as.tensor->type, sizeof(tensor_type), err));
        return add_leaf(call, value, err);
    case SERRATE_KIND_TEXT:
        if (!value->as.text)
            break;
        return sign(call, value->as.text, strlen(value->as.text) + 1, err);
    case SERRATE_KIND_DTYPE:
        if (!serrate_dtype_name(value->as.dtype))
            break;
        return sign(call, &value->as.dtype, sizeof value->as.dtype, err);
    case SERRATE_KIND_TUPLE:
    case SERRATE_KIND_SLICE:
        if (value->kind == SERRATE_KIND_SLICE && value->item_count != 3)
            break;
        TRY(sign(call, &value->item_count, sizeof value->item_count, err));
        return add_values(call, value->as.items, value->item_count, depth + 1, budget, err);
    case SERRATE_KIND_SYMBOL:
        return error_set(err, SERRATE_BAD_CALL, "a traced value was passed to a kernel outside its trace");
    }
    return error_set(err, SERRATE_BAD_CALL, "an argument of kind %d is malformed", (int)value->kind);
}

static serrate_status add_values(flat_call *call, const serrate_value *values, int count, int depth, int *budget,
                                 serrate_error *err) {
    if (count < 0 || (count > 0 && !values))
        return error_set(err, SERRATE_BAD_CALL, "a list of %d arguments is malformed", count);
    if (count > *budget || depth > MAX_NESTING)
        return error_set(err, SERRATE_BAD_CALL, "a kernel takes at most %d arguments, in tuples nested %d deep",
                         SERRATE_MAX_ARGUMENTS, MAX_NESTING);
    *budget -= count;
    for (int i = 0; i < count; i++)
        TRY(add_value(call, &values[i], depth, budget, err));
    return SERRATE_OK;
}

int flat_call_first_mention(const flat_call *call, int leaf) {
    const serrate_value *leaves = call->leaves;
    for (int other = 0; other < leaf && leaves[leaf].kind == SERRATE_KIND_TENSOR; other++)
        if (leaves[other].as.tensor == leaves[leaf].as.tensor && leaves[other].kind == SERRATE_KIND_TENSOR)
            return other;
    return leaf;
}

/* A tensor that is passed twice is one symbol, which a trace can tell. */
static serrate_status sign_repeats(flat_call *call, serrate_error *err) {
    for (int leaf = 1; leaf < call->leaf_count; leaf++) {
        int pair[] = {leaf, flat_call_first_mention(call, leaf)};
        if (pair[1] == leaf)
            continue;
        TRY(sign(call, &(char){REPEAT_MARK}, 1, err));
        TRY(sign(call, pair, sizeof pair, err));
    }
    return SERRATE_OK;
}

serrate_status flat_call_begin(flat_call *call, const serrate_value *arguments, int argument_count,
                               serrate_dtype default_dtype, serrate_error *err) {
    call->arguments = arguments;
    call->argument_count = argument_count;
    call->leaves = call->few_leaves;
    call->leaf_count = 0;
    call->leaf_capacity = sizeof call->few_leaves / sizeof call->few_leaves[0];
    call->signature = call->short_signature;
    call->signature_bytes = 0;
    call->signature_capacity = sizeof call->short_signature;
    call->keeps_order = false;
    call->default_dtype = default_dtype == SERRATE_FLOAT32 ? 0 : default_dtype;
    if (call->default_dtype) {
        TRY(dtype_choose_default(default_dtype, &call->default_dtype, err));
        TRY(sign(call, (char[]){DEFAULT_DTYPE_MARK, (char)default_dtype}, 2, err));
    }
    TRY(add_values(call, arguments, argument_count, 0, &(int){SERRATE_MAX_ARGUMENTS}, err));
    return sign_repeats(call, err);
}

serrate_status flat_call_keep_order(flat_call *call, serrate_error *err) {
    call->keeps_order = true;
    return sign(call, &(char){KEPT_ORDER_MARK}, 1, err);
}

void flat_call_end(flat_call *call) {
    if (call->leaves != call->few_leaves)
        memory_free(call->leaves);
    if (call->signature != call->short_signature)
        memory_free(call->signature);
}

uint64_t flat_call_digest(const flat_call *call) {
    uint64_t digest = 0;
    for (size_t at = 0; at < call->signature_bytes; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        COPY_SHARED_FIELDS(&word, call->signature + at, call->signature_bytes - at);
        digest = hash_mix(digest, word);
    }
    return digest;
}

static int count_leaves(const serrate_value *value) {
    if (value->kind != SERRATE_KIND_TUPLE && value->kind != SERRATE_KIND_SLICE)
        return value->kind == SERRATE_KIND_TENSOR || value->kind == SERRATE_KIND_BOOL ||
               value->kind == SERRATE_KIND_INT || value->kind == SERRATE_KIND_FLOAT;
    int count = 0;
    for (int i = 0; i < value->item_count; i++)
        count += count_leaves(&value->as.items[i]);
    return count;
}

int flat_call_argument_of(const flat_call *call, int leaf) {
    int argument = -1;
    while (leaf >= 0)
        leaf -= count_leaves(&call->arguments[++argument]);
    return argument;
}

serrate_status flat_call_set_captures(flat_call *call, serrate_tensor *const *captures, int count, serrate_error *err) {
    TRY(reserve_leaves(call, call->leaf_count + count, err));
    for (int i = 0; i < count; i++)
        call->leaves[call->leaf_count + i] = (serrate_value){.kind = SERRATE_KIND_TENSOR, .as.tensor = captures[i]};
    return SERRATE_OK;
}
