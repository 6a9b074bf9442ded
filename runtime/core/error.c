/* Filling in a serrate_error. */
#include "runtime/core/error.h"

#include "runtime/core/config.h"
#include "runtime/core/format.h"
#include "runtime/core/memory.h"

#include <string.h>

void error_write_list(serrate_error *err, serrate_status status, const char *format, va_list arguments) {
    if (err) {
        err->status = status;
        (void)format_list(err->message, sizeof err->message, format, arguments);
    }
#if RUNTIME_IS_FREESTANDING
    memory_explain_refusal(err);
#endif
}

void error_write(serrate_error *err, serrate_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_write_list(err, status, format, arguments);
    va_end(arguments);
}

void error_append(serrate_error *err, const char *format, ...) {
    if (!err)
        return;
    size_t used = strlen(err->message);
    va_list arguments;
    va_start(arguments, format);
    (void)format_list(err->message + used, sizeof err->message - used, format, arguments);
    va_end(arguments);
}

void error_locate(serrate_error *err, error_location location) {
    if (err && location.position) {
        serrate_error bare = *err;
        error_write(err, bare.status, "%s: %s", location.position, bare.message);
    }
    if (location.excerpt)
        error_append(err, "\n%s", location.excerpt);
}
