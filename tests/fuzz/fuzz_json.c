/* JSON and JSON Lines. An input is a line "[TYPE][#SELECTOR]", and then the file. */
#include "tests/fuzz/data_file.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    fuzz_bytes input = {(const char *)data, size_bytes};
    char *request = fuzz_take_line(&input);
    data_file_check(request, ".json", input);
    data_file_check(request, ".jsonl", input);
    free(request);
    return 0;
}
