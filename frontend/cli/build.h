/* serrate build. */
#ifndef SERRATE_CLI_BUILD_H
#define SERRATE_CLI_BUILD_H

#include "frontend/cli/options.h"

bool build_library(const options *options, serrate_error *err);

#endif
