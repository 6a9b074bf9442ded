/* Formats that the command does not read, and how to convert them. */
#ifndef SERRATE_CLI_OTHER_FORMATS_H
#define SERRATE_CLI_OTHER_FORMATS_H

#include "frontend/cli/support.h"

/* If the file's first bytes or else its name show such a format, sets the message to the way out, and returns true. */
bool advise_on_other_format(const char *path, serrate_error *err);

#endif
