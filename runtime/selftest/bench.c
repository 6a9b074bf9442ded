/* Timing every variant. */
#include "runtime/selftest/trial.h"

#include <math.h>
#include <stdio.h>

enum { ROUNDS = 7, MOST_CALLS_IN_ROUND = 1 << 16 };

static const double round_seconds = 0.01;

typedef struct bench_round {
    trial *run;
    int call_count;
} bench_round;

static serrate_status make_calls(void *context, serrate_error *err) {
    const bench_round *round = context;
    for (int call = 0; call < round->call_count; call++)
        TRY(trial_call(round->run, err));
    return SERRATE_OK;
}

/* One call's time in the best of several rounds. A GPU works behind the host, so their lengths are set beforehand. */
static serrate_status time_calls(trial *run, device *device, double *seconds, serrate_error *err) {
    TRY(trial_call(run, err)); /* loads the code */
    bench_round round = {run, 1};
    *seconds = INFINITY;
    for (int number = 0; number < ROUNDS; number++) {
        double total_seconds;
        TRY(device_time(device, make_calls, &round, &total_seconds, err));
        *seconds = fmin(*seconds, total_seconds / round.call_count);
        round.call_count = (int)fmin(ceil(round_seconds / *seconds), MOST_CALLS_IN_ROUND);
    }
    return SERRATE_OK;
}

static double count_megabytes(const trial *run) {
    size_t size_bytes = 0;
    for (int i = 0; i < run->variant.parameter_count; i++)
        if (run->arguments[i].kind == SERRATE_KIND_TENSOR)
            size_bytes += serrate_tensor_size_bytes(run->arguments[i].as.tensor);
    for (int i = 0; i < LIBRARY_MAX_VALUES && run->results[i]; i++)
        size_bytes += serrate_tensor_size_bytes(run->results[i]);
    return (double)size_bytes * 1e-6;
}

static bool bench_case(const selftest_case *test, trial_place place) {
    trial run;
    double seconds;
    serrate_error err;
    sample_recipe recipe = test->recipe;
    recipe.size = test->bench_size;
    bool ran = trial_begin(&run, test, place, &recipe, &err) == SERRATE_OK &&
               time_calls(&run, place.device, &seconds, &err) == SERRATE_OK;
    if (ran)
        printf("%12.1f %9.2f %8.2f  %s\n", seconds * 1e6, count_megabytes(&run), count_megabytes(&run) * 1e-3 / seconds,
               run.variant.signature);
    else
        printf("FAILED %s: %s\n", run.variant.signature, err.message);
    trial_end(&run);
    return ran;
}

bool selftest_bench_all(trial_place best) {
    bool all_ran = true;
    printf("%12s %9s %8s  variant\n", "us a call", "MB", "GB/s");
    for (const selftest_case *test = selftest_cases; test->kernel; test++)
        if (test->plan_kind == LIBRARY_USUAL && test->status == SERRATE_OK && test->recipe.size > 0)
            all_ran &= bench_case(test, best);
    return all_ran;
}
