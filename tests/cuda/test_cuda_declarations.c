/* runtime/device/cuda_api.h against NVIDIA's cuda.h. Types and constants are checked as this compiles. */
#include "runtime/device/cuda_api.h"
#include "tests/cuda/stand_in/cuda_12.h"
#include "tests/support/testing.h"

#define SAME_VALUE(ours, theirs, value) _Static_assert((long)(ours) == (long)(theirs), #theirs " has another value");
CUDA_CONSTANTS(SAME_VALUE)

#define SAME_TYPE(ours, theirs, ...) \
    _Static_assert(__builtin_types_compatible_p(__typeof__((cuda_api){0}.ours), __typeof__(&(theirs))), \
                   #theirs " has another type");
CUDA_FUNCTIONS(SAME_TYPE)

#define TEXT_OF(name) #name

static void symbols_are_the_versions_that_the_header_picks(void **state) {
    (void)state;
#define SAME_SYMBOL(ours, theirs, suffix, ...) assert_string_equal(#theirs suffix, TEXT_OF(theirs));
    CUDA_FUNCTIONS(SAME_SYMBOL)
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(symbols_are_the_versions_that_the_header_picks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
