/* The random programs that once found a fault, frozen in tests/faults/, against the interpreter. */
#include "ir/fuse/fusion.h"
#include "tests/support/differential.h"
#include "tests/support/frozen_cases.h"
#include "tests/support/guarded_memory.h"

#include <glob.h>

static void check_case(const char *path, bool guards_start) {
    FILE *in = fopen(path, "r");
    if (!in) {
        fail_msg("cannot open %s", path);
        return;
    }
    frozen_program program;
    frozen_read_program(in, &program);
    fuse_set_stage_size(program.stage_size);
    differential_use_target(program.target);
    serrate_kernel *kernel = differential_parse(program.source, (schedule_preference)program.preference);
    serrate_value arguments[SERRATE_MAX_ARGUMENTS];
    int valid_count = 0;
    for (int count; (count = frozen_read_call(in, guards_start, arguments)) > 0;) {
        for (int64_t work = 0; work <= 100; work += 100) {
            differential_cut_finely(work);
            valid_count += differential_check(kernel, arguments, count, 0, path);
        }
        for (int i = 0; i < count; i++)
            if (arguments[i].kind == SERRATE_KIND_TENSOR)
                serrate_tensor_release(arguments[i].as.tensor);
    }
    fclose(in);
    serrate_kernel_destroy(kernel);
    memory_drain_pool();
    if (valid_count == 0)
        fail_msg("every call of %s is an error", path);
}

static void past_faults_stay_fixed(void **state) {
    (void)state;
    glob_t found;
    assert_int_equal(glob(TESTS_DIR "/faults/*.txt", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i += (size_t)sample_step()) {
        check_case(found.gl_pathv[i], false);
        check_case(found.gl_pathv[i], true);
    }
    globfree(&found);
}

int main(void) {
    memory_use(&guarded_allocator);
    serrate_threads_set(3);
    const struct CMUnitTest tests[] = {cmocka_unit_test(past_faults_stay_fixed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
