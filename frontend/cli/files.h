/* What the readers and writers of every format share. */
#ifndef SERRATE_CLI_FILES_H
#define SERRATE_CLI_FILES_H

#include "frontend/cli/support.h"

/* Opens a file for reading, and refuses a folder. */
FILE *open_file(const char *path, serrate_error *err);

/* The whole of a text file, with a zero byte after it and none inside, for free(). */
char *read_text_file(const char *path, size_t limit_bytes, serrate_error *err);

typedef enum file_format { FORMAT_UNKNOWN, FORMAT_JSON, FORMAT_JSON_LINES, FORMAT_NPY, FORMAT_NPZ } file_format;

/* What the extension says of the path in the first `length` bytes of `path`. */
file_format format_of_path(const char *path, size_t length);

/* The version of the layouts that `-o` writes. Every earlier one must stay readable. */
enum { RESULT_FILE_VERSION = 1 };

bool check_result_file_version(int64_t version, serrate_error *err);

/* Which of a file's `count` results the text after '#' names. `selector` may be NULL if there is just one. */
bool choose_result(const char *selector, int64_t count, int64_t *index, serrate_error *err);

#endif
