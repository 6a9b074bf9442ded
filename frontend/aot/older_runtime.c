/* Living beside the runtime of a library that release 0.1.0 generated.
 *
 * That runtime does not hand its calls to libserrate.so, as runtime/aot/entry.h has later ones do. Where it is linked
 * first, the program's serrate_allocator_set() and serrate_tensor_release() are its own, and the latter frees what we
 * allocate. So we take all our memory from it. It exports no allocator, but a tensor's values are a block of its
 * memory. */
#include "runtime/tensor/tensor.h"

#include <dlfcn.h>
#include <string.h>

static struct {
    __typeof__(serrate_dtype_name) *dtype_name;
    __typeof__(serrate_tensor_create) *create;
    __typeof__(serrate_tensor_wrap) *wrap;
    __typeof__(serrate_tensor_release) *release;
} older;

static serrate_layout bytes_layout(const int64_t *size_bytes) {
    return (serrate_layout){sizeof(serrate_layout), SERRATE_UINT8, 1, size_bytes};
}

/* It aligns values as memory_take_buffer() does, which is all that any block needs. */
static void *take_block(size_t size_bytes, size_t alignment) {
    (void)alignment;
    int64_t size = (int64_t)size_bytes;
    serrate_layout layout = bytes_layout(&size);
    serrate_tensor *carrier;
    if (size < 0 || older.create(&layout, &carrier, NULL) != SERRATE_OK)
        return NULL;
    void *block = tensor_memory(carrier)->data;
    *tensor_memory(carrier) = (memory_buffer){0};
    older.release(carrier);
    return block;
}

/* If there is no memory for the carrier, the block is lost. */
static void return_block(void *block) {
    int64_t size = 0;
    serrate_layout layout = bytes_layout(&size);
    serrate_tensor *carrier;
    if (older.wrap(&layout, NULL, NULL, &carrier, NULL) != SERRATE_OK)
        return;
    *tensor_memory(carrier) = (memory_buffer){block};
    older.release(carrier);
}

/* The function that the program gets by this name. */
static bool find(void *function, const char *name) {
    void *address = dlsym(RTLD_DEFAULT, name);
    memcpy(function, (const void *)&address, sizeof address);
    return address != NULL;
}

__attribute__((constructor)) static void use_memory_of_older_runtime(void) {
    static const memory_allocator allocator = {take_block, return_block, .forbids_pool = true};
    bool are_found =
        find((void *)&older.dtype_name, "serrate_dtype_name") && find((void *)&older.create, "serrate_tensor_create") &&
        find((void *)&older.wrap, "serrate_tensor_wrap") && find((void *)&older.release, "serrate_tensor_release");
    /* If the program's calls end up here, it gets the very string that we have. */
    if (are_found && older.dtype_name(SERRATE_BOOL) != serrate_dtype_name(SERRATE_BOOL))
        memory_use(&allocator);
}
