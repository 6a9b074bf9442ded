/* serrate --help. */
#ifndef SERRATE_CLI_HELP_H
#define SERRATE_CLI_HELP_H

#include <stdio.h>

void print_help(FILE *out);

#endif
