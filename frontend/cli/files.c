/* Reading files, and telling their formats. */
#include "frontend/cli/files.h"

#include "runtime/core/util.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool is_standard_stream(const char *path) {
    return strcmp(path, "-") == 0;
}

static file_format format_of_start(const char *bytes, size_t count) {
    if (count >= 6 && memcmp(bytes, "\x93NUMPY", 6) == 0)
        return FORMAT_NPY;
    return count >= 2 && memcmp(bytes, "PK", 2) == 0 ? FORMAT_NPZ : FORMAT_JSON;
}

/* Text is cut off just past its limit, which is enough for the reader to refuse it. */
static bool copy_standard_input(FILE *copy) {
    char block[1 << 16];
    bool is_text = true;
    for (size_t total = 0; !feof(stdin) && !(is_text && total > MAX_JSON_BYTES);) {
        size_t count = fread(block, 1, sizeof block, stdin);
        if (ferror(stdin) || fwrite(block, 1, count, copy) != count)
            return false;
        if (total == 0)
            is_text = format_of_start(block, count) == FORMAT_JSON;
        total += count;
    }
    return fflush(copy) == 0;
}

static FILE *stream_of(int descriptor, const char *mode) {
    return descriptor < 0 ? NULL : fdopen(descriptor, mode);
}

/* It is read once, into a file in memory: several arguments may name it, and the reader of .npz must seek. */
static FILE *open_standard_input(void) {
    static FILE *copy;
    static int failure;
    if (!copy) {
        copy = stream_of(memfd_create("standard input", MFD_CLOEXEC), "w+b");
        failure = copy && copy_standard_input(copy) ? 0 : errno;
    }
    errno = failure;
    return !copy || failure || lseek(fileno(copy), 0, SEEK_SET) != 0 ? NULL : stream_of(dup(fileno(copy)), "rb");
}

FILE *open_file(const char *path, serrate_error *err) {
    struct stat status;
    FILE *file = NULL;
    if (is_standard_stream(path))
        file = open_standard_input();
    else if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        errno = EISDIR;
    else
        file = fopen(path, "rb");
    if (!file)
        set_message(err, "cannot be read: %s", strerror(errno));
    return file;
}

size_t peek_file(const char *path, char *bytes, size_t capacity) {
    struct stat status;
    bool can_peek = is_standard_stream(path) || (stat(path, &status) == 0 && S_ISREG(status.st_mode));
    FILE *file = can_peek ? open_file(path, &(serrate_error){0}) : NULL;
    if (!file)
        return 0;
    size_t count = fread(bytes, 1, capacity, file);
    fclose(file);
    return count;
}

file_format format_of_content(const char *path) {
    char start[8];
    return format_of_start(start, peek_file(path, start, sizeof start));
}

static bool copy_text(FILE *from, FILE *to, size_t limit_bytes, serrate_error *err) {
    char block[1 << 16];
    struct stat status = {0};
    fstat(fileno(from), &status);
    size_t total = 0;
    while (!feof(from)) {
        size_t count = fread(block, 1, sizeof block, from);
        if (ferror(from))
            return FAIL(err, "cannot be read: %s", strerror(errno));
        total += count; /* a pipe has no size to ask for */
        if (total > limit_bytes || (size_t)status.st_size > limit_bytes)
            return FAIL(err, "is larger than the limit of %zu MiB", limit_bytes >> 20);
        if (memchr(block, 0, count))
            return FAIL(err, "holds a zero byte, so it is binary or UTF-16; save it as UTF-8 text");
        if (fwrite(block, 1, count, to) != count)
            return FAIL(err, "does not fit in memory");
    }
    return true;
}

char *read_text_file(const char *path, size_t limit_bytes, serrate_error *err) {
    FILE *file = open_file(path, err);
    if (!file)
        return NULL;
    char *text = NULL;
    size_t size_bytes;
    FILE *memory = allocated(open_memstream(&text, &size_bytes));
    bool ok = copy_text(file, memory, limit_bytes, err);
    fclose(memory);
    fclose(file);
    if (ok)
        return allocated(text);
    free(text);
    return NULL;
}

file_format format_of_path(const char *path, size_t length) {
    static const struct {
        const char *extension;
        file_format format;
    } formats[] = {{".json", FORMAT_JSON},
                   {".jsonl", FORMAT_JSON_LINES},
                   {".ndjson", FORMAT_JSON_LINES},
                   {".npy", FORMAT_NPY},
                   {".npz", FORMAT_NPZ}};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        size_t tail = strlen(formats[i].extension);
        if (length >= tail && strncasecmp(path + length - tail, formats[i].extension, tail) == 0)
            return formats[i].format;
    }
    return FORMAT_UNKNOWN;
}

bool check_result_file_version(int64_t version, serrate_error *err) {
    return (version >= 1 && version <= RESULT_FILE_VERSION) ||
           FAIL(err, "is a result file of version %" PRId64 ", but this Serrate reads versions 1 to %d", version,
                RESULT_FILE_VERSION);
}

bool choose_result(const char *selector, int64_t count, int64_t *index, serrate_error *err) {
    if (count < 1)
        return FAIL(err, "holds no results");
    char *end = NULL;
    *index = selector ? strtoll(selector, &end, 10) : 0;
    bool chosen = selector ? end != selector && !*end && *index >= 0 && *index < count : count == 1;
    return chosen || FAIL(err, "holds %" PRId64 " result%s; choose from #0 to #%" PRId64, count, count == 1 ? "" : "s",
                          count - 1);
}
