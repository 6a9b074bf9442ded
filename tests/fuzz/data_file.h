/* Reading an input as the command reads a data file. */
#ifndef SERRATE_TESTS_FUZZ_DATA_FILE_H
#define SERRATE_TESTS_FUZZ_DATA_FILE_H

#include "tests/fuzz/fuzz.h"

/* `request` is "[DTYPE][#SELECTOR]". A tensor that is read must come back the same from each kind of result file. */
void data_file_check(const char *request, const char *extension, fuzz_bytes content);

#endif
