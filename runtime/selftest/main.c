/* selftest: runs every variant of a library against stored answers, or with --bench times them. */
#include "runtime/selftest/cases.h"

#include "runtime/util.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { EXIT_USAGE = 2, BENCH_ROUNDS = 7 };

/* Cancellation leaves a small answer with the error of its larger operands. */
static const double SMALLEST_SCALE = 0.25;
static const double BENCH_ROUND_SECONDS = 0.01;

/* A kernel that has only the plan which a case is about, and the arguments for it. */
typedef struct trial {
    library_kernel kernel;
    library_variant variant;
    const library_variant *only_variant;
    serrate_value arguments[LIBRARY_MAX_VALUES];
    serrate_tensor *results[LIBRARY_MAX_VALUES];
    serrate_error error;
} trial;

static serrate_status trial_begin(trial *run, const selftest_case *test, int target, const sample_recipe *recipe) {
    *run = (trial){.kernel = *test->kernel, .variant = *test->kernel->variants[test->variant]};
    run->only_variant = &run->variant;
    run->kernel.variants = &run->only_variant;
    run->kernel.variant_count = 1;
    run->kernel.target_count = target + 1;
    if (test->plan_kind == LIBRARY_EXPANDING)
        run->variant.plans[target][LIBRARY_USUAL] = NULL;
    return sample_create(&run->variant, recipe, run->arguments, &run->error);
}

static void release_results(trial *run) {
    for (int i = 0; i < LIBRARY_MAX_VALUES && run->results[i]; i++)
        serrate_tensor_release(run->results[i]);
}

static serrate_status trial_call(trial *run) {
    release_results(run);
    return serrate_library_call(&run->kernel, run->arguments, run->variant.parameter_count, run->results,
                                LIBRARY_MAX_VALUES, NULL, &run->error);
}

static void trial_end(trial *run) {
    release_results(run);
    sample_release(&run->variant, run->arguments);
}

static bool elements_agree(serrate_dtype dtype, element got, element wanted, double tolerance) {
    if (got == wanted || !dtype_is_float(dtype))
        return got == wanted;
    double a = element_to_double(dtype, got);
    double b = element_to_double(dtype, wanted);
    if (!isfinite(b))
        return isnan(a) && isnan(b);
    return tolerance > 0 && fabs(a - b) <= tolerance * fmax(fabs(b), SMALLEST_SCALE);
}

static void append_element(serrate_error *fault, serrate_dtype dtype, element value) {
    if (dtype_is_float(dtype))
        error_append(fault, "%.17g", element_to_double(dtype, value));
    else
        error_append(fault, "%" PRId64, value);
}

/* Adds the difference, if there is one, to `fault`. */
static bool tensor_agrees(const serrate_tensor *tensor, const selftest_answer *answer, double tolerance,
                          serrate_error *fault) {
    if (!tensor || sample_digest_type(tensor) != answer->type_digest) {
        error_append(fault, "has the wrong dtype or shape");
        return false;
    }
    serrate_dtype dtype = tensor->type.dtype;
    for (int i = 0; i < answer->count; i++) {
        int64_t position = sample_position(tensor, i, answer->count);
        element got = element_load(dtype, tensor->data, position);
        if (elements_agree(dtype, got, (element)answer->values[i], tolerance))
            continue;
        error_append(fault, "has ");
        append_element(fault, dtype, got);
        error_append(fault, " as element %" PRId64 ", which should be ", position);
        append_element(fault, dtype, (element)answer->values[i]);
        return false;
    }
    return true;
}

static bool trial_passes(trial *run, const selftest_case *test) {
    serrate_status status = trial_call(run);
    if (status == SERRATE_OK)
        error_write(&run->error, status, "the call should have failed");
    for (int i = 0; i < test->answer_count && status == SERRATE_OK; i++) {
        const selftest_answer *answer = &test->answers[i];
        bool is_result = answer->argument == PLAN_NONE;
        error_write(&run->error, status, "%s %d ", is_result ? "result" : "argument", is_result ? i : answer->argument);
        if (!tensor_agrees(is_result ? run->results[i] : run->arguments[answer->argument].as.tensor, answer,
                           test->tolerance, &run->error))
            return false;
    }
    return status == test->status;
}

static bool case_passes(const selftest_case *test, int target) {
    trial run;
    bool passes = trial_begin(&run, test, target, &test->recipe) == SERRATE_OK && trial_passes(&run, test);
    if (!passes)
        printf("FAILED %s%s, CPU level %d: %s\n", run.variant.signature,
               test->plan_kind == LIBRARY_EXPANDING ? " with sizes of one" : "", test->kernel->levels[target],
               run.error.message);
    trial_end(&run);
    return passes;
}

/* The first target is tried regardless, so that a CPU which can run none fails. */
static int count_usable_targets(const library_kernel *kernel) {
    int count = 1;
    while (count < kernel->target_count && kernel->levels[count] <= library_cpu_level())
        count++;
    return count;
}

static bool check_all(void) {
    int passed = 0;
    int failed = 0;
    int skipped = 0;
    for (const selftest_case *test = selftest_cases; test->kernel; test++) {
        if (test->recipe.size == 0) {
            printf("skipped %s: its sizes were too large to interpret\n",
                   test->kernel->variants[test->variant]->signature);
            skipped++;
            continue;
        }
        for (int target = 0; target < count_usable_targets(test->kernel); target++)
            *(case_passes(test, target) ? &passed : &failed) += 1;
    }
    printf("%d passed, %d failed, %d skipped\n", passed, failed, skipped);
    return failed == 0;
}

static double now_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + ((double)time.tv_nsec * 1e-9);
}

/* One call's time in the best of several rounds. */
static serrate_status time_calls(trial *run, double *seconds) {
    *seconds = INFINITY;
    for (int round = 0; round < BENCH_ROUNDS; round++) {
        double start = now_seconds();
        int calls = 0;
        for (; calls == 0 || now_seconds() - start < BENCH_ROUND_SECONDS; calls++)
            TRY(trial_call(run));
        *seconds = fmin(*seconds, (now_seconds() - start) / calls);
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

static bool bench_all(void) {
    bool all_ran = true;
    printf("%12s %9s %8s  variant\n", "us a call", "MB", "GB/s");
    for (const selftest_case *test = selftest_cases; test->kernel; test++) {
        if (test->plan_kind != LIBRARY_USUAL || test->status != SERRATE_OK || test->recipe.size == 0)
            continue;
        trial run;
        double seconds;
        sample_recipe recipe = test->recipe;
        recipe.size = test->bench_size;
        bool ran = trial_begin(&run, test, count_usable_targets(test->kernel) - 1, &recipe) == SERRATE_OK &&
                   time_calls(&run, &seconds) == SERRATE_OK;
        if (ran)
            printf("%12.1f %9.2f %8.2f  %s\n", seconds * 1e6, count_megabytes(&run),
                   count_megabytes(&run) * 1e-3 / seconds, run.variant.signature);
        else
            printf("FAILED %s: %s\n", run.variant.signature, run.error.message);
        all_ran &= ran;
        trial_end(&run);
    }
    return all_ran;
}

int main(int argc, char **argv) {
    if (argc > 2 || (argc == 2 && strcmp(argv[1], "--bench") != 0)) {
        (void)fputs("Usage: selftest [--bench]\nChecks every variant of the library, or times them.\n", stderr);
        return EXIT_USAGE;
    }
    return (argc == 2 ? bench_all() : check_all()) ? EXIT_SUCCESS : EXIT_FAILURE;
}
