/* The selftest of a freestanding library, which has a C library of its own to give a workspace and a clock. */
#include "runtime/selftest/trial.h"

#include "runtime/freestanding/query.h"

#include <serrate/freestanding.h>
#include <stdlib.h>
#include <time.h>

enum { LARGEST_WORKSPACE_BYTES = 512 << 20 };

static void *workspace;
static size_t workspace_bytes = LARGEST_WORKSPACE_BYTES;
static const library_kernel *tried_kernel;

void trial_take_workspace(void) {
    launch_provide_sort();
    while (workspace_bytes > 0 && !(workspace = malloc(workspace_bytes)))
        workspace_bytes /= 2;
    (void)serrate_workspace_set(workspace, workspace_bytes, NULL);
}

static serrate_status call_kernel(const serrate_value *arguments, int argument_count, serrate_tensor **results,
                                  int result_capacity, const serrate_call_options *options, serrate_error *err) {
    return query_or_call(tried_kernel, arguments, argument_count, results, result_capacity, options, err);
}

serrate_status trial_call_within_query(trial *run, serrate_error *err) {
    size_t size_bytes;
    tried_kernel = &run->kernel;
    serrate_status status =
        serrate_workspace_query(call_kernel, run->arguments, run->variant.parameter_count, NULL, &size_bytes, NULL);
    if (status == SERRATE_OK && size_bytes < workspace_bytes)
        TRY(serrate_workspace_set(workspace, size_bytes, err));
    status = trial_call(run, err);
    (void)serrate_workspace_set(workspace, workspace_bytes, NULL);
    return status;
}

serrate_status device_time(device *device, serrate_status (*work)(void *context, serrate_error *err), void *context,
                           double *seconds, serrate_error *err) {
    (void)device;
    clock_t start = clock();
    serrate_status status = work(context, err);
    *seconds = (double)(clock() - start + 1) / CLOCKS_PER_SEC;
    return status;
}
