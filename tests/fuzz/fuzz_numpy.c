/* .npy and .npz. An input is a line "[DTYPE][#SELECTOR]", and then the file. Since checksums stop most changes to an
 * archive at the door, it may instead be a list of members to be zipped, each after "\n--NAME\n". */
#include "tests/fuzz/data_file.h"

#include <stdlib.h>
#include <string.h>
#include <zip.h>

static const char member_mark[] = "\n--";

static bool starts_with(fuzz_bytes input, const char *start) {
    return input.size_bytes >= strlen(start) && memcmp(input.data, start, strlen(start)) == 0;
}

static void add_members(zip_t *archive, fuzz_bytes input) {
    while (input.size_bytes > 0) {
        input = (fuzz_bytes){input.data + strlen(member_mark), input.size_bytes - strlen(member_mark)};
        char *name = fuzz_take_line(&input);
        const char *next = memmem(input.data, input.size_bytes, member_mark, strlen(member_mark));
        size_t size_bytes = next ? (size_t)(next - input.data) : input.size_bytes;
        zip_source_t *member = zip_source_buffer(archive, input.data, size_bytes, false);
        zip_int64_t index = zip_file_add(archive, name, member, 0);
        if (index < 0)
            zip_source_free(member);
        else
            zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0);
        free(name);
        input = (fuzz_bytes){input.data + size_bytes, input.size_bytes - size_bytes};
    }
}

static void check_members(const char *request, fuzz_bytes input) {
    zip_source_t *memory = zip_source_buffer_create(NULL, 0, false, NULL);
    zip_source_keep(memory);
    zip_t *archive = zip_open_from_source(memory, ZIP_TRUNCATE, NULL);
    add_members(archive, input);
    zip_stat_t status;
    if (zip_close(archive) != 0) {
        zip_discard(archive);
    } else if (zip_source_stat(memory, &status) == 0 && zip_source_open(memory) == 0) {
        char *zipped = malloc(status.size);
        data_file_check(request, ".npz", (fuzz_bytes){zipped, (size_t)zip_source_read(memory, zipped, status.size)});
        free(zipped);
        zip_source_close(memory);
    }
    zip_source_free(memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    fuzz_bytes input = {(const char *)data, size_bytes};
    char *request = fuzz_take_line(&input);
    if (starts_with(input, member_mark))
        check_members(request, input);
    else
        data_file_check(request, starts_with(input, "PK") ? ".npz" : ".npy", input);
    free(request);
    return 0;
}
