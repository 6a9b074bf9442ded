/* serrate info. */
#ifndef SERRATE_CLI_INFO_H
#define SERRATE_CLI_INFO_H

#include <stdio.h>

void print_info(FILE *out);

#endif
