/* Holding every plan against its stored answers. */
#include "runtime/selftest/trial.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Cancellation leaves a small answer with the error of its larger operands. */
static const double smallest_scale = 0.25;

static bool elements_agree(serrate_dtype dtype, element got, element wanted, double tolerance) {
    if (got == wanted || !dtype_is_float(dtype))
        return got == wanted;
    double a = element_to_double(dtype, got);
    double b = element_to_double(dtype, wanted);
    if (!isfinite(b))
        return isnan(a) && isnan(b);
    return tolerance > 0 && fabs(a - b) <= tolerance * fmax(fabs(b), smallest_scale);
}

static void append_element(serrate_error *fault, serrate_dtype dtype, element value) {
    char digits[32];
    if (dtype_is_float(dtype))
        (void)snprintf(digits, sizeof digits, "%.17g", element_to_double(dtype, value));
    else
        (void)snprintf(digits, sizeof digits, "%" PRId64, value);
    error_append(fault, "%s", digits);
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

static bool answer_agrees(trial *run, const selftest_case *test, int number, serrate_error *fault) {
    const selftest_answer *answer = &test->answers[number];
    bool is_result = answer->argument == PLAN_NONE;
    serrate_tensor **tensor = is_result ? &run->results[number] : &run->arguments[answer->argument].as.tensor;
    if (*tensor && tensor_move(tensor, NULL, fault) != SERRATE_OK)
        return false;
    error_write(fault, SERRATE_OK, "%s %d ", is_result ? "result" : "argument", is_result ? number : answer->argument);
    return tensor_agrees(*tensor, answer, test->tolerance, fault);
}

static bool trial_passes(trial *run, const selftest_case *test, serrate_error *fault) {
#if RUNTIME_IS_FREESTANDING
    serrate_status status = trial_call_within_query(run, fault);
#else
    serrate_status status = trial_call(run, fault);
#endif
    if (status == SERRATE_OK)
        error_write(fault, status, "the call should have failed");
    for (int i = 0; i < test->answer_count && status == SERRATE_OK; i++)
        if (!answer_agrees(run, test, i, fault))
            return false;
    /* The JIT knows more than a signature says, so it may get past a variant's refusal and fail later. */
    return status == test->status || (run->variant.refusal && status == run->variant.refusal_status);
}

static bool case_passes(const selftest_case *test, trial_place place) {
    trial run;
    serrate_error fault;
    bool passes =
        trial_begin(&run, test, place, &test->recipe, &fault) == SERRATE_OK && trial_passes(&run, test, &fault);
    if (!passes)
        printf("FAILED %s%s, %s level %d: %s\n", run.variant.signature,
               test->plan_kind == LIBRARY_EXPANDING ? " with sizes of one" : "", place.device ? "GPU" : "CPU",
               test->kernel->levels[place.target], fault.message);
    trial_end(&run);
    return passes;
}

bool selftest_check_all(trial_place best) {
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
        for (int target = 0; target <= best.target; target++)
            if (library_runs_level(best.device, test->kernel->levels[target]))
                *(case_passes(test, (trial_place){best.device, target}) ? &passed : &failed) += 1;
    }
    printf("%d passed, %d failed, %d skipped\n", passed, failed, skipped);
    return failed == 0;
}
