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

void append_message(serrate_error *err, const char *text);

/* How many bytes at the start of `text` are an identifier. */
size_t name_length(const char *text);

/* Adds a name to the list that ends a message. `index` counts the names before it. */
void append_choice(serrate_error *err, size_t index, const char *name);

#endif
