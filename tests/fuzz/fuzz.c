/* What the fuzz targets share. */
#include "tests/fuzz/fuzz.h"

#include "runtime/tensor/tensor.h"

#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TENSOR_BYTES = 256 << 10, MOST_OTHER_BYTES = 64 << 20, MOST_POSITIONS = 1 << 14 };

void fuzz_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    abort();
}

bool fuzz_is_taken(serrate_status status, const serrate_error *err) {
    if (status == SERRATE_INTERNAL || (status != SERRATE_OK && (err->status != status || !*err->message)))
        fuzz_fail("status %d: %s", (int)status, err->message);
    return status == SERRATE_OK;
}

void fuzz_require_ok(serrate_status status, const serrate_error *err) {
    if (status != SERRATE_OK)
        fuzz_fail("status %d: %s", (int)status, err->message);
}

/* Only the values of tensors are aligned for vectors. */
static void *allocate_little(size_t size_bytes, size_t alignment) {
    void *block = NULL;
    size_t most_bytes = alignment > _Alignof(max_align_t) ? MOST_TENSOR_BYTES : MOST_OTHER_BYTES;
    return size_bytes <= most_bytes && posix_memalign(&block, alignment, size_bytes) == 0 ? block : NULL;
}

void fuzz_limit_memory(void) {
    static const memory_allocator little = {allocate_little, free};
    memory_use(&little);
}

char *fuzz_take_line(fuzz_bytes *input) {
    const char *end = memchr(input->data, '\n', input->size_bytes);
    size_t length = end ? (size_t)(end - input->data) : input->size_bytes;
    char *line = strndup(input->data, length);
    length += end != NULL;
    *input = (fuzz_bytes){input->data + length, input->size_bytes - length};
    return line;
}

static char folder[PATH_MAX];

static int remove_item(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void) {
    nftw(folder, remove_item, 4, FTW_DEPTH | FTW_PHYS);
}

const char *fuzz_folder(void) {
    if (*folder)
        return folder;
    const char *temporary = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/serrate-fuzz-XXXXXX", temporary ? temporary : P_tmpdir);
    if (!mkdtemp(folder))
        fuzz_fail("cannot make %s", folder);
    atexit(remove_folder);
    return folder;
}

void fuzz_write_file(const char *path, fuzz_bytes content) {
    remove(path); /* some file systems flush a file that is written over */
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(content.data, 1, content.size_bytes, file) != content.size_bytes || fclose(file) != 0)
        fuzz_fail("cannot write %s", path);
}

bool fuzz_is_small(const serrate_tensor *tensor) {
    for (int rank = 1; rank <= tensor->type.rank; rank++)
        if (tensor_position_count(tensor, rank) > MOST_POSITIONS)
            return false;
    return true;
}

void fuzz_require_same(const serrate_tensor *got, const serrate_tensor *expected, const char *about) {
    serrate_dtype dtype = expected->type.dtype;
    if (got->type.dtype != dtype || got->type.ragged != expected->type.ragged || !tensor_same_shape(got, expected))
        fuzz_fail("%s has the wrong dtype or shape", about);
    for (int64_t at = 0; at < tensor_position_count(got, got->type.rank); at++) {
        element a = element_load(dtype, got->data, at);
        element b = element_load(dtype, expected->data, at);
        if (a != b &&
            !(dtype_is_float(dtype) && isnan(element_to_double(dtype, a)) && isnan(element_to_double(dtype, b))))
            fuzz_fail("element %" PRId64 " of %s has the bits %" PRIx64 ", not %" PRIx64, at, about, (uint64_t)a,
                      (uint64_t)b);
    }
}
