/* The message of a check that is made after compiling. */
#include "runtime/core/message.h"

#include <inttypes.h>
#include <string.h>

serrate_status message_report(const message *message, const int64_t *details, const int64_t *place, int rank,
                              serrate_error *err) {
    error_write(err, message->status, "%s", "");
    const char *rest = message->pattern;
    for (const char *gap = strstr(rest, "{}"); gap; rest = gap + 2, gap = strstr(rest, "{}"))
        error_append(err, "%.*s%" PRId64, (int)(gap - rest), rest, *details++);
    error_append(err, "%s", rest);
    if (rank > 0) {
        error_append(err, " (row %" PRId64, place[0]);
        for (int dim = 0; rank > 1 && dim < rank; dim++)
            error_append(err, "%s%" PRId64, dim ? ", " : ", at [", place[dim]);
        error_append(err, "%s)", rank > 1 ? "]" : "");
    }
    error_locate(err, message->location);
    return message->status;
}
