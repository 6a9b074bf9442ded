/* What a call compiles and launches: stages, temporaries, tasks and variants. */
#include "runtime/cpu/launch.h"
#include "tests/support/differential.h"
#include "tests/support/random_tensors.h"
#include "tests/support/samples.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define POOL "def f(x, q): return (softmax((x * q[:, None]).sum(2, keepdim=True) / 8, 1) * x).sum(1)"

static char *explain(const char *source, const char *signature, const char *stage, const char *target) {
    serrate_kernel *kernel = differential_parse(source, SCHEDULE_CHEAPEST);
    char *text;
    serrate_error err;
    serrate_explain_options options = {sizeof options, stage, target, signature};
    assert_ok(serrate_kernel_explain(kernel, NULL, 0, &options, &text, &err), &err);
    serrate_kernel_destroy(kernel);
    return text;
}

static void assert_explained(const char *source, const char *signature, const char *stage, const char *target,
                             const char *phrase) {
    char *text = explain(source, signature, stage, target);
    if (!strstr(text, phrase))
        fail_msg("no \"%s\" in\n%s", phrase, text);
    serrate_text_destroy(text);
}

static void attention_pool_is_one_stage_of_vector_code(void **state) {
    (void)state;
    const char *signature = "f(float32[b, *, d], float32[b, d])";
    assert_explained(POOL, signature, "plan", NULL, "plan: 1 stage, 0 temporaries");
    assert_explained(POOL, signature, "asm", "x86_64:x86-64-v3", "vmulps\t%ymm");
    assert_explained(POOL, signature, "asm", "x86_64:x86-64-v4", "vmulps\t%zmm");
    assert_explained(POOL, signature, "asm", "aarch64", ".4s");
}

static void sizes_are_multiplied_only_if_a_tensor_bounds_them(void **state) {
    (void)state;
    const char *source = "def f(x): return ones_like(x[:, None] * x).sum()";
    char *text = explain(source, "f(int64[n])", "lowered", NULL);
    if (strstr(text, " = mul "))
        fail_msg("two loops run as one in\n%s", text);
    serrate_text_destroy(text);
}

static void variances_and_positions_take_one_pass(void **state) {
    (void)state;
    static const char *const sources[] = {"def f(x): return x.var(1)",
                                          "def f(x): return (x * 2).var(1)",
                                          "def f(x): return exp(x).std(1)",
                                          "def f(x): return x.cumsum(1).var(1)",
                                          "def f(x): return x.argmax(1)",
                                          "def f(x): return x.min(1)",
                                          "def f(x): return masked_select(x, x > 0, dim=1).var(1)"};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        char *text = explain(sources[i], "f(float32[b, *])", "stages", NULL);
        const char *pass = strstr(text, "    for ");
        if (!pass || strstr(pass + 1, "    for ") || strstr(text, "scratch") || strstr(text, "stage 1"))
            fail_msg("%s is not one pass:\n%s", sources[i], text);
        serrate_text_destroy(text);
    }
}

typedef struct golden_case {
    const char *name, *stage, *source, *signature;
    const char *target; /* NULL for AVX2 */
} golden_case;

static golden_case golden_cases[] = {
    {"simplified", "graph", "def f(x, y): return (x * 1 + y * 1) / 4 + (x + y)", "f(float32[n], float32[n])"},
    {"flat_ragged", "loops", "def f(x, y): return x * y", "f(float32[b, *, d], float32[b, *, d])"},
    {"softmax", "loops", "def f(x): return softmax(x, 1)", "f(float32[b, *])"},
    {"attention_pool", "loops", POOL, "f(float32[b, *, 64], float32[b, 64])"},
    {"filter", NULL, "def f(x): return masked_select(x, x > 0, dim=1)", "f(float32[b, *])"},
    {"attention_pool_stages", "stages", POOL, "f(float32[b, *, 64], float32[b, 64])"},
    {"cumsum_rewrites", "rewrites", "def f(x): return x.cumsum(1)", "f(float64[b, *])"},
    {"cumsum_rewrites_on_a_gpu", "rewrites", "def f(x): return x.cumsum(1)", "f(float64[b, *])", "spirv"},
    {"argmax", "lowered", "def f(x): return x.argmax(1)", "f(int32[b, *])"},
    {"column_sums", "loops", "def f(x): return x.sum(0)", "f(float32[b, n])"},
    {"centred_both_ways", "plan", "def f(x): return x - x.mean(0) - x.mean(1, keepdim=True)", "f(float32[b, n])"},
    {"in_place", "plan", "def f(x, y): return x.add_(y)", "f(float32[n], float32[n])"},
};

/* SERRATE_UPDATE_GOLDEN=1 rewrites the files; read that diff as you would code. */
static void matches_its_golden_file(void **state) {
    const golden_case *tested = *state;
    char path[512];
    static char expected[1 << 16];
    snprintf(path, sizeof path, TESTS_DIR "/golden/%s.txt", tested->name);
    char *text =
        explain(tested->source, tested->signature, tested->stage, tested->target ? tested->target : "x86_64:x86-64-v3");
    FILE *file = fopen(path, getenv("SERRATE_UPDATE_GOLDEN") ? "w+" : "r");
    if (!file) {
        fail_msg("cannot open %s", path);
        return;
    }
    if (getenv("SERRATE_UPDATE_GOLDEN"))
        assert_true(fputs(text, file) >= 0 && fseek(file, 0, SEEK_SET) == 0);
    expected[fread(expected, 1, sizeof expected - 1, file)] = '\0';
    fclose(file);
    assert_string_equal(text, expected);
    serrate_text_destroy(text);
}

static int64_t variants_made(void) {
    serrate_cache_info info = {offsetof(serrate_cache_info, directory)};
    serrate_cache_describe(&info);
    return info.compiles + info.disk_hits;
}

static int thread_count(void) {
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        return 0;
    for (const struct dirent *entry = readdir(tasks); entry; entry = readdir(tasks))
        count += entry->d_name[0] != '.';
    closedir(tasks);
    return count;
}

/* Returns how many tasks went to the pool. */
static int64_t call_on_even_rows(serrate_kernel *kernel, int64_t row_count, int64_t length) {
    int64_t offsets[1001];
    for (int64_t row = 0; row <= row_count; row++)
        offsets[row] = row * length;
    serrate_rows rows = {offsets, row_count + 1, SERRATE_INT64};
    serrate_layout layout = {
        .dtype = SERRATE_FLOAT32, .rank = 2, .sizes = (int64_t[]){row_count, SERRATE_RAGGED}, .rows = &rows};
    serrate_value x = {SERRATE_KIND_TENSOR, .as.tensor = sample_tensor(layout, 0, 1, 0)};
    serrate_tensor *result;
    serrate_error err;
    int64_t before = launch_task_total();
    assert_ok(serrate_kernel_call(kernel, &x, 1, &result, 1, NULL, &err), &err);
    serrate_tensor_release(result);
    serrate_tensor_release(x.as.tensor);
    return launch_task_total() - before;
}

static void one_compile_serves_all_rows_on_all_threads(void **state) {
    (void)state;
    serrate_threads_set(5);
    int threads_before = thread_count();
    int64_t before = variants_made();
    serrate_kernel *kernel = differential_parse("def f(x): return softmax(x, 1)", SCHEDULE_CHEAPEST);
    assert_int_equal(call_on_even_rows(kernel, 3, 3), 0);
    assert_int_equal(call_on_even_rows(kernel, 0, 0), 0);
    assert_int_equal(call_on_even_rows(kernel, 1000, 1), 0);
    assert_true(thread_count() <= threads_before + 1); /* compiling takes one */
    assert_true(call_on_even_rows(kernel, 1, 4 << 20) >= 100);
    assert_true(call_on_even_rows(kernel, 1000, 4000) >= 32);
    assert_true(thread_count() >= 5);
    assert_int_equal(variants_made() - before, 1);
    serrate_kernel_destroy(kernel);
    serrate_threads_set(0);
}

static void only_a_few_widths_are_compiled_in(void **state) {
    (void)state;
    const char *source = "def f(" RANDOM_PARAMETERS "): return (w * v).sum(1)";
    serrate_kernel *kernel = differential_parse(source, SCHEDULE_CHEAPEST);
    int64_t before = variants_made();
    dice dice = {0};
    for (int64_t width = 2; width < 20; width++) {
        serrate_value arguments[RANDOM_ARGUMENT_COUNT];
        random_arguments(&dice, (random_shape){SERRATE_FLOAT32, width, width, 9}, arguments);
        assert_true(differential_check(kernel, arguments, RANDOM_ARGUMENT_COUNT, 0, source));
        random_arguments_release(arguments);
    }
    assert_int_equal(variants_made() - before, 5);
    serrate_kernel_destroy(kernel);
}

int main(void) {
    struct CMUnitTest tests[5 + COUNT_OF(golden_cases)] = {
        cmocka_unit_test(sizes_are_multiplied_only_if_a_tensor_bounds_them),
        cmocka_unit_test(variances_and_positions_take_one_pass),
        cmocka_unit_test(attention_pool_is_one_stage_of_vector_code),
        cmocka_unit_test(one_compile_serves_all_rows_on_all_threads),
        cmocka_unit_test(only_a_few_widths_are_compiled_in),
    };
    for (size_t i = 0; i < COUNT_OF(golden_cases); i++)
        tests[5 + i] =
            (struct CMUnitTest){golden_cases[i].name, matches_its_golden_file, .initial_state = &golden_cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
