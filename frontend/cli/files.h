/* What the readers and writers of every format share. */
#ifndef SERRATE_CLI_FILES_H
#define SERRATE_CLI_FILES_H

#include "frontend/cli/support.h"

enum { MAX_JSON_BYTES = 256 << 20 }; /* json-c's tree takes up to 50 times as much for numbers */

/* Whether `path` is "-". */
bool is_standard_stream(const char *path);

/* Opens a file for reading, and refuses a folder. Standard input may be opened again, but not twice at once. */
FILE *open_file(const char *path, serrate_error *err);

/* The whole of a text file, with a zero byte after it and none inside, for free(). */
char *read_text_file(const char *path, size_t limit_bytes, serrate_error *err);

typedef enum file_format { FORMAT_UNKNOWN, FORMAT_JSON, FORMAT_JSON_LINES, FORMAT_NPY, FORMAT_NPZ } file_format;

/* What the extension says of the path in the first `length` bytes of `path`. */
file_format format_of_path(const char *path, size_t length);

/* Copies up to `capacity` bytes from the start of a regular file or standard input, and says how many. */
size_t peek_file(const char *path, char *bytes, size_t capacity);

/* What a file's first bytes say. Whatever is not NumPy's is taken for JSON. */
file_format format_of_content(const char *path);

/* The version of the layouts that `-o` writes. Every earlier one must stay readable. */
enum { RESULT_FILE_VERSION = 1 };

bool check_result_file_version(int64_t version, serrate_error *err);

/* Which of a file's `count` results the text after '#' names. `selector` may be NULL if there is just one. */
bool choose_result(const char *selector, int64_t count, int64_t *index, serrate_error *err);

#endif
