/* Errors, memory and text for the command. A function that can fail returns false or NULL, and fills `err`. */
#ifndef SERRATE_CLI_SUPPORT_H
#define SERRATE_CLI_SUPPORT_H

#include <serrate/serrate.h>
#include <stdio.h>

__attribute__((format(printf, 2, 3))) void set_message(serrate_error *err, const char *format, ...);

/* Puts the place before a message that is already there. */
__attribute__((format(printf, 2, 3))) void prefix_message(serrate_error *err, const char *format, ...);

/* These two are false, so that a failure is one `return`. */
#define FAIL(err, ...) (set_message(err, __VA_ARGS__), false)
#define FAIL_AT(err, ...) (prefix_message(err, __VA_ARGS__), false)

/* Returns what an allocator returned, and ends the command if that is NULL. */
__attribute__((returns_nonnull)) void *allocated(void *memory);

/* A new string, for free(). */
__attribute__((format(printf, 1, 2), returns_nonnull)) char *format_text(const char *format, ...);

/* Opens a file for reading, and refuses a folder. */
FILE *open_file(const char *path, serrate_error *err);

/* The whole of a text file, with a zero byte after it and none inside, for free(). */
char *read_text_file(const char *path, size_t limit_bytes, serrate_error *err);

/* Adds a name to the list that ends a message. `index` counts the names before it. */
void append_choice(serrate_error *err, size_t index, const char *name);

typedef enum file_format { FORMAT_UNKNOWN, FORMAT_JSON, FORMAT_JSON_LINES, FORMAT_NPY, FORMAT_NPZ } file_format;

/* What the extension says of the path in the first `length` bytes of `path`. */
file_format format_of_path(const char *path, size_t length);

/* The version of the layouts that `-o` writes. Every earlier one must stay readable. */
enum { RESULT_FILE_VERSION = 1 };

bool check_result_file_version(int64_t version, serrate_error *err);

/* Which of a file's `count` results the text after '#' names. `selector` may be NULL if there is just one. */
bool choose_result(const char *selector, int64_t count, int64_t *index, serrate_error *err);

#endif
