/* serrate bench. */
#ifndef SERRATE_CLI_BENCH_H
#define SERRATE_CLI_BENCH_H

#include "frontend/cli/arguments.h"
#include "frontend/cli/options.h"

/* Times a kernel and prints the report. On a terminal, standard error shows the progress meanwhile. */
bool bench(const options *options, serrate_kernel *kernel, const argument_list *arguments, serrate_error *err);

#endif
