/* The message of a check that is made after compiling, when its numbers are known. */
#ifndef SERRATE_RUNTIME_CORE_MESSAGE_H
#define SERRATE_RUNTIME_CORE_MESSAGE_H

#include "runtime/core/error.h"

enum { MESSAGE_MAX_DETAILS = 2 * SERRATE_MAX_RANK };

typedef struct message {
    serrate_status status;
    const char *pattern; /* each "{}" stands for the next detail */
    error_location location;
} message;

/* `place` is the index at which the check failed; it has `rank` entries. Returns the message's status. */
serrate_status message_report(const message *message, const int64_t *details, const int64_t *place, int rank,
                              serrate_error *err);

#endif
