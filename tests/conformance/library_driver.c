/* Calls an ahead-of-time library for check_library.py, which says what passes between them.
 * Its one argument, if it has one, names the device to put tensors on. */
#include <serrate/library.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_VALUES = 64, MAX_BLOCKS = 256, MAX_BLOCK_BYTES = 1 << 30 };

/* From the table that check_library.py writes. */
extern serrate_library_fn *const case_functions[];

static void *blocks[MAX_BLOCKS];
static int block_count;
static size_t last_block_bytes;
static const char *device;

static void require(bool holds, const char *diagnostic) {
    if (!holds) {
        fprintf(stderr, "library_driver: %s\n", diagnostic);
        exit(EXIT_FAILURE);
    }
}

static int64_t read_int(void) {
    int64_t value;
    require(fread(&value, sizeof value, 1, stdin) == 1, "the input ends early");
    return value;
}

/* It lasts until the end of the case. */
static void *read_block(void) {
    size_t size_bytes = last_block_bytes = (size_t)read_int();
    require(block_count < MAX_BLOCKS && size_bytes <= MAX_BLOCK_BYTES, "the blocks are too many or too large");
    void *block = blocks[block_count++] = malloc(size_bytes ? size_bytes : 1);
    require(block && fread(block, 1, size_bytes, stdin) == size_bytes, "cannot read a block");
    return block;
}

static void release_copy(void *copy) {
    serrate_tensor_release(copy);
}

/* Uploads the values as they lie, gaps and all. */
static serrate_status wrap_on_device(serrate_layout layout, size_t size_bytes, serrate_tensor **out,
                                     serrate_error *err) {
    serrate_layout flat = {sizeof flat, SERRATE_UINT8, 1, &(int64_t){(int64_t)size_bytes}, .data = layout.data};
    serrate_tensor *bytes;
    serrate_tensor *copy;
    require(serrate_tensor_wrap(&flat, NULL, NULL, &bytes, err) == SERRATE_OK, err->message);
    require(serrate_tensor_to(bytes, device, &copy, err) == SERRATE_OK, err->message);
    serrate_tensor_release(bytes);
    serrate_tensor_layout(copy, &flat);
    layout.data = flat.data;
    layout.device = device;
    serrate_status status = serrate_tensor_wrap(&layout, release_copy, copy, out, err);
    if (status != SERRATE_OK)
        serrate_tensor_release(copy);
    return status;
}

static serrate_status read_tensor(serrate_tensor **out, serrate_error *err) {
    serrate_rows rows[SERRATE_MAX_RANK] = {{0}};
    serrate_layout layout = {.struct_size = sizeof layout, .rows = rows, .resizable = true};
    layout.dtype = (serrate_dtype)read_int();
    layout.rank = (int)read_int();
    layout.sizes = read_block();
    layout.strides = read_block();
    for (int64_t level = 0, count = read_int(); level < count; level++) {
        rows[level].offset_dtype = (serrate_dtype)read_int();
        rows[level].offset_count = read_int();
        rows[level].offsets = read_block();
    }
    layout.item_count = read_int();
    layout.data = read_block();
    return device ? wrap_on_device(layout, last_block_bytes, out, err)
                  : serrate_tensor_wrap(&layout, NULL, NULL, out, err);
}

static void write_block(const void *bytes, size_t size_bytes) {
    fwrite(&(int64_t){(int64_t)size_bytes}, sizeof(int64_t), 1, stdout);
    if (size_bytes > 0)
        fwrite(bytes, 1, size_bytes, stdout);
}

static void write_int(int64_t value) {
    fwrite(&value, sizeof value, 1, stdout);
}

static void write_tensor(const serrate_tensor *tensor) {
    serrate_layout layout = {.struct_size = sizeof layout};
    serrate_tensor *packed;
    serrate_tensor_layout(tensor, &layout);
    require(!layout.device == !device, "a result is in the wrong place");
    require(serrate_tensor_to(tensor, "cpu", &packed, NULL) == SERRATE_OK, "cannot copy a result");
    serrate_tensor_layout(packed, &layout);
    write_int(layout.dtype);
    write_block(layout.sizes, (size_t)layout.rank * sizeof(int64_t));
    for (int dim = 0, level = 0; dim < layout.rank; dim++) {
        if (layout.sizes[dim] == SERRATE_RAGGED) {
            write_block(layout.rows[level].offsets, (size_t)layout.rows[level].offset_count * sizeof(int64_t));
            level++;
        }
    }
    write_block(layout.data, serrate_tensor_size_bytes(packed));
    serrate_tensor_release(packed);
}

#if defined FREESTANDING && FREESTANDING
#include <serrate/freestanding.h>

static char workspace[64 << 20];

static void open_workspace(void) {
    serrate_workspace_set(workspace, sizeof workspace, NULL);
}

/* The query may find a bound that is too large to give, or none. */
static void narrow_workspace(serrate_library_fn *function, const serrate_value *arguments, int count) {
    size_t size_bytes;
    if (serrate_workspace_query(function, arguments, count, NULL, &size_bytes, NULL) == SERRATE_OK &&
        size_bytes < sizeof workspace)
        serrate_workspace_set(workspace, size_bytes, NULL);
}
#else
#define open_workspace()
#define narrow_workspace(...)
#endif

static void run_case(serrate_library_fn *function) {
    serrate_value arguments[MAX_VALUES] = {{0}};
    serrate_tensor *results[MAX_VALUES] = {0};
    serrate_error err;
    serrate_status status = SERRATE_OK;
    int count = (int)read_int();
    open_workspace();
    for (int i = 0; i < count; i++) {
        arguments[i].name = read_block();
        arguments[i].kind = (serrate_kind)read_int();
        serrate_error fault;
        if (arguments[i].kind != SERRATE_KIND_TENSOR)
            memcpy(&arguments[i].as, read_block(), sizeof(int64_t));
        else if (read_tensor(&arguments[i].as.tensor, &fault) != SERRATE_OK && status == SERRATE_OK)
            status = (err = fault).status;
    }
    if (status == SERRATE_OK) {
        narrow_workspace(function, arguments, count);
        status = function(arguments, count, results, MAX_VALUES, NULL, &err);
        open_workspace();
    }

    int result_count = 0;
    while (result_count < MAX_VALUES && results[result_count])
        result_count++;
    write_block(err.message, status == SERRATE_OK ? 0 : strlen(err.message));
    write_int(result_count);
    for (int i = 0; i < result_count; i++) {
        write_tensor(results[i]);
        serrate_tensor_release(results[i]);
    }
    for (int i = 0; i < count; i++)
        if (arguments[i].kind == SERRATE_KIND_TENSOR)
            serrate_tensor_release(arguments[i].as.tensor);
    while (block_count > 0)
        free(blocks[--block_count]);
}

int main(int argc, char **argv) {
    device = argc > 1 ? argv[1] : NULL;
    for (int i = 0; case_functions[i]; i++)
        run_case(case_functions[i]);
    return EXIT_SUCCESS;
}
