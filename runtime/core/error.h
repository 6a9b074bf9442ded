/* Filling in a serrate_error. Reporting never allocates. */
#ifndef SERRATE_RUNTIME_CORE_ERROR_H
#define SERRATE_RUNTIME_CORE_ERROR_H

#include <serrate/runtime.h>

#include <stdarg.h>

#ifdef __GNUC__
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#else
#define PRINTF_LIKE(format_at, first_at)
#endif

/* Returns from the calling function unless `call` gives SERRATE_OK. */
#define TRY(call) \
    do { \
        serrate_status tried = (call); \
        if (tried != SERRATE_OK) \
            return tried; \
    } while (0)

/* All accept a NULL `err`, and cut a message that does not fit. */
void error_write(serrate_error *err, serrate_status status, const char *format, ...) PRINTF_LIKE(3, 4);
void error_write_list(serrate_error *err, serrate_status status, const char *format, va_list arguments);
void error_append(serrate_error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Fills `err` and gives `status`. A macro, so that static analysis sees which status comes back. */
#define error_set(err, status, ...) (error_write(err, status, __VA_ARGS__), (status))

/* Returns from a public function if a pointer that it needs is NULL. */
#define NEED(pointer, err) \
    do { \
        if (!(pointer)) \
            return error_set(err, SERRATE_BAD_CALL, "the parameter `%s` is NULL", #pointer); \
    } while (0)

/* A place in a kernel's text. Either part may be NULL. */
typedef struct error_location {
    const char *position; /* "kernel.py:2:12" */
    const char *excerpt;  /* the line, a newline, and a caret under the column */
} error_location;

/* Puts the position before the message, and the excerpt on the lines below it. */
void error_locate(serrate_error *err, error_location location);

#endif
