/* What the fuzz targets share. A target aborts at a fault, so that libFuzzer, or replay.c, reports the input. */
#ifndef SERRATE_TESTS_FUZZ_FUZZ_H
#define SERRATE_TESTS_FUZZ_FUZZ_H

#include "runtime/core/error.h"

#include <serrate/serrate.h>

/* Each target defines it. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

/* libFuzzer defines the first of these, and uses the others if a target has them. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size_bytes, size_t capacity_bytes);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size_bytes, size_t capacity_bytes, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_bytes, const uint8_t *second, size_t second_bytes,
                                 uint8_t *out, size_t capacity_bytes, unsigned seed);

_Noreturn void fuzz_fail(const char *format, ...) PRINTF_LIKE(1, 2);

/* Any input may be refused, but only with a message, and never as a fault of ours. Returns whether it was taken. */
bool fuzz_is_taken(serrate_status status, const serrate_error *err);

/* For what no input can make fail. */
void fuzz_require_ok(serrate_status status, const serrate_error *err);

/* Refuses tensors over 256 kB, so that an input cannot spend the run on one large computation. */
void fuzz_limit_memory(void);

typedef struct fuzz_bytes {
    const char *data;
    size_t size_bytes;
} fuzz_bytes;

/* Removes the first line from `input`, and returns it without its end, for free(). */
char *fuzz_take_line(fuzz_bytes *input);

/* A private folder, which is removed with all in it when the process exits. */
const char *fuzz_folder(void);

void fuzz_write_file(const char *path, fuzz_bytes content);

/* Whether it has few enough indices to go through, those of empty rows included. */
bool fuzz_is_small(const serrate_tensor *tensor);

/* Of packed tensors. All NaNs count as the same. `about` says what made `got`. */
void fuzz_require_same(const serrate_tensor *got, const serrate_tensor *expected, const char *about);

#endif
