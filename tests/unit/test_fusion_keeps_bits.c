/* A fused elementwise program gives the same bits as its functions run one by one. */
#include "tests/support/samples.h"

#include <stdio.h>
#include <string.h>

/* Each step is one function of `t`, the result so far, and of the arguments `a` and `b`. The programs are those that a
 * compiler is tempted to contract, reassociate, cancel, or keep in a wider dtype. */
typedef struct program {
    const char *name;
    const char *steps[8];
} program;

static program programs[] = {
    {"multiply then add", {"t * b", "t + a", "t * t", "b - t"}},
    {"constants in a row", {"t * 0.1", "t * 30.0", "t + 1000.0", "t - 1000.0", "t / 3", "t / 7"}},
    {"steps that undo each other", {"t / b", "t * b", "t + b", "t - b", "t == a"}},
    {"overflow on the way", {"t * 1e37", "t * 100", "t / 1e37"}},
    {"underflow on the way", {"t * 1e-30", "t * 1e-12", "t * 1e30"}},
    {"narrowing and widening", {"t.half()", "t.double()", "t * 1.001", "t.bfloat16()", "t.float()", "t + b"}},
    {"signed zeros", {"t * 0.0", "-t", "t + 0.0", "t * b", "reciprocal(t)"}},
    {"inverse functions", {"exp(t)", "log(t)", "square(t)", "sqrt(t)", "t ** 3", "rsqrt(t)"}},
    {"functions that fuse inside", {"addcmul(b, t, a, value=0.3)", "t * b", "add(a, t, alpha=0.7)", "lerp(t, b, 0.3)"}},
    {"activations", {"gelu(t)", "t * b", "silu(t)", "t + a", "softplus(t)", "tanh(t)", "sigmoid(t)"}},
    {"division", {"t * 40", "t // b", "t % a", "t / b", "floor(t)"}},
    {"integers that wrap", {"t * 30", "t.char()", "t * t", "t // 3", "t << 3", "t * b"}},
};

static serrate_tensor *run_body(const char *body, serrate_tensor *const arguments[3]) {
    char source[1024];
    snprintf(source, sizeof source, "def f(t, a, b):\n%s    return t\n", body);
    return sample_run(source, arguments, 3);
}

static void compare_for(const program *program, serrate_dtype dtype) {
    serrate_layout layout = {.dtype = dtype, .rank = 1, .sizes = (int64_t[]){1021}};
    serrate_tensor *a = sample_tensor(layout, 0, 4, 0);
    serrate_tensor *b = sample_tensor(layout, 0, 4, 5000);
    serrate_tensor *stepwise = serrate_tensor_retain(a);
    char body[768] = "";
    for (const char *const *step = program->steps; *step; step++) {
        size_t used = strlen(body);
        snprintf(body + used, sizeof body - used, "    t = %s\n", *step);
        serrate_tensor *next = run_body(body + used, (serrate_tensor *[]){stepwise, a, b});
        serrate_tensor_release(stepwise);
        stepwise = next;
    }
    serrate_tensor *fused = run_body(body, (serrate_tensor *[]){a, a, b});
    assert_same_bits(fused, stepwise);
    serrate_tensor *made[] = {a, b, stepwise, fused};
    for (size_t i = 0; i < COUNT_OF(made); i++)
        serrate_tensor_release(made[i]);
}

static void fused_matches_stepwise(void **state) {
    for (serrate_dtype dtype = SERRATE_FLOAT16; dtype <= SERRATE_FLOAT64; dtype++)
        compare_for(*state, dtype);
}

int main(void) {
    struct CMUnitTest tests[COUNT_OF(programs)];
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        tests[i] = (struct CMUnitTest){programs[i].name, fused_matches_stepwise, .initial_state = &programs[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
