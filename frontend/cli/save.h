/* Saving results with -o. */
#ifndef SERRATE_CLI_SAVE_H
#define SERRATE_CLI_SAVE_H

#include "frontend/cli/support.h"

/* One file takes all the results; several take one each. No file changes until all have been written in full. */
bool save_results(serrate_tensor *const *results, int result_count, const char *const *paths, int path_count,
                  serrate_error *err);

/* Whether two paths lead to one file, which need not exist yet. */
bool is_same_file(const char *a, const char *b);

#endif
