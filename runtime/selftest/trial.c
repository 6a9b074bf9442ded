/* Calling one plan of a library on sample arguments. */
#include "runtime/selftest/trial.h"

serrate_status trial_begin(trial *run, const selftest_case *test, trial_place place, const sample_recipe *recipe,
                           serrate_error *err) {
    *run = (trial){.kernel = *test->kernel, .variant = *test->kernel->variants[test->variant]};
    run->only_variant = &run->variant;
    run->kernel.variants = &run->only_variant;
    run->kernel.variant_count = 1;
    run->kernel.target_count = place.target + 1;
    if (test->plan_kind == LIBRARY_EXPANDING)
        run->variant.plans[place.target][LIBRARY_USUAL] = NULL;
    TRY(sample_create(&run->variant, recipe, run->arguments, err));
    for (int i = 0; i < run->variant.parameter_count; i++)
        if (run->arguments[i].kind == SERRATE_KIND_TENSOR)
            TRY(tensor_move(&run->arguments[i].as.tensor, place.device, err));
    return SERRATE_OK;
}

static void release_results(trial *run) {
    for (int i = 0; i < LIBRARY_MAX_VALUES && run->results[i]; i++)
        serrate_tensor_release(run->results[i]);
}

serrate_status trial_call(trial *run, serrate_error *err) {
    release_results(run);
    serrate_call_options options = {sizeof options, .seed = &(uint64_t){0}}; /* the interpreter's */
    return serrate_library_call(&run->kernel, run->arguments, run->variant.parameter_count, run->results,
                                LIBRARY_MAX_VALUES, &options, err);
}

void trial_end(trial *run) {
    release_results(run);
    sample_release(&run->variant, run->arguments);
}
