/* Stands in for libFuzzer in ordinary builds: runs a target once on each file that is named. */
#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static void replay(const char *path) {
    struct stat status;
    FILE *file = fopen(path, "rb");
    if (!file || fstat(fileno(file), &status) != 0)
        fuzz_fail("cannot open %s", path);
    size_t size_bytes = (size_t)status.st_size;
    uint8_t *data = malloc(size_bytes); /* no more, so that ASan sees a read past the end */
    if (!data || fread(data, 1, size_bytes, file) != size_bytes)
        fuzz_fail("cannot read %s", path);
    fclose(file);
    fprintf(stderr, "%s\n", path);
    LLVMFuzzerTestOneInput(data, size_bytes);
    free(data);
}

int main(int argc, char **argv) {
    if (argc < 2)
        fuzz_fail("usage: %s INPUT...", argv[0]);
    for (int i = 1; i < argc; i++)
        replay(argv[i]);
    return 0;
}
