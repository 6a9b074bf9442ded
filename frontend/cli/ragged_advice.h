/* Advice for a call that failed because a dimension of JSON data happened to be regular. */
#ifndef SERRATE_CLI_RAGGED_ADVICE_H
#define SERRATE_CLI_RAGGED_ADVICE_H

#include "frontend/cli/arguments.h"

/* After a call failed with `err`: if it works once such dimensions are ragged, adds to the message how to say that. */
void advise_on_ragged_arguments(serrate_kernel *kernel, const argument_list *arguments, serrate_error *err);

#endif
