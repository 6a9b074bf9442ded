/* What a container, or any other control group, lets this process use. Each gives INT64_MAX if there is no limit.
 * `root` goes before /proc and /sys: it is "", except in tests. */
#ifndef SERRATE_RUNTIME_CORE_QUOTA_H
#define SERRATE_RUNTIME_CORE_QUOTA_H

#include <stdint.h>

/* CPU time, in cores, rounded up. */
int64_t quota_cores(const char *root);

int64_t quota_memory_bytes(const char *root);

#endif
