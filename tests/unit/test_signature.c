/* Signatures: what their text means, and what is refused. */
#include "tests/support/testing.h"

#include "frontend/text/signature.h"

#include <inttypes.h>

typedef struct signature_case {
    const char *source;
    const char *meaning; /* each combination, with '!' after a fixed size; or... */
    const char *refusal;
} signature_case;

static signature_case cases[] = {
    {"f()", "f()"},
    {" (float, int, bool) ", "(float64, int64, bool)"},
    {"f(bool[n], uint8[], float64[1, 1, 0, 64,],)", "f(bool[n], uint8[], float64[1!, 1, 0!, 64!])"},
    {"f(float32[b, *, *, in], k=int, eps: float)", "f(float32[b, *, *, in], k=int64, eps=float64)"},
    {"f(-1, 1e-5, keepdim=True)", "f(int64, float64, keepdim=bool)"},
    {"pool({float16,float32}[b, *, 64], x={int, float})",
     "pool(float16[b, *, 64!], x=int64)pool(float16[b, *, 64!], x=float64)"
     "pool(float32[b, *, 64!], x=int64)pool(float32[b, *, 64!], x=float64)"},

    {"", .refusal = "<signature>:1:1: invalid syntax: expected '('"},
    {"f(float32[n]", .refusal = "1:2: '(' was never closed"},
    {"f(int) g", .refusal = "1:8: invalid syntax: expected the end of the signature"},
    {"f(int int)", .refusal = "1:7: invalid syntax: expected ',' or ')'"},
    {"f(float32)", .refusal = "1:3: 'float32' is not bool, int or float"},
    {"f({int8, float}[n])", .refusal = "1:10: unknown dtype 'float'; the dtypes are bool uint8"},
    {"f({}[n])", .refusal = "1:4: invalid syntax: expected a type"},
    {"f({int8, int8}[n])", .refusal = "1:10: 'int8' is in the set twice"},
    {"f(int8[*, 2])", .refusal = "1:8: the first dimension cannot be ragged"},
    {"f(int8[-1])", .refusal = "1:8: invalid syntax: expected a size"},
    {"f(int8[9223372036854775808])", .refusal = "1:8: this size does not fit"},
    {"f(int8[4294967296, n, 4294967296])", .refusal = "1:23: these sizes make a tensor too large"},
    {"f(int8[a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a])", .refusal = "1:40: too many dimensions"},
    {"f(9223372036854775808)", .refusal = "1:3: this int does not fit"},
    {"f(-True)", .refusal = "1:4: invalid syntax: expected a number"},
    {"f(2[n])", .refusal = "1:4: invalid syntax: expected ',' or ')'"},
    {"f(a=int, int)", .refusal = "1:10: positional argument follows keyword"},
    {"f(a=int, a=int)", .refusal = "1:10: keyword argument repeated: a"},
    {"f({bool,int,float}, {bool,int,float}, {bool,int,float}, {bool,int,float}, {bool,int,float}, {int,float})",
     .refusal = "1:94: too many combinations"},
};

typedef struct signature_run {
    const char *source;
    ir_graph graph;
    text meaning;
    ir_node **nodes;
} signature_run;

static void describe_sizes(text *out, const ir_parameter *parameter, const char *const *names) {
    text_append(out, "[");
    for (int dim = 0; dim < parameter->type.rank; dim++) {
        text_append(out, "%s", dim ? ", " : "");
        if (dims_have(parameter->type.ragged, dim))
            text_append(out, "*");
        else if (dims_have(parameter->type.units, dim))
            text_append(out, "1");
        else if (dims_have(parameter->fixed, dim))
            text_append(out, "%" PRId64 "!", parameter->sizes[dim]);
        else
            text_append(out, "%s", names[dim]);
    }
    text_append(out, "]");
}

static void describe(void *context) {
    signature_run *run = context;
    text *out = &run->meaning;
    signature_list list = signature_parse(out->arena, run->source);
    for (const signature *one = list.items; one < list.items + list.count; one++) {
        text_append(out, "%s(", one->kernel_name ? one->kernel_name : "");
        for (int i = 0; i < one->argument_count; i++) {
            const char *name = one->arguments[i].name;
            text_append(out, "%s%s%s%s", i ? ", " : "", name ? name : "", name ? "=" : "",
                        serrate_dtype_name((serrate_dtype)one->parameters[i].type.dtype));
            if (one->arguments[i].kind == SERRATE_KIND_TENSOR)
                describe_sizes(out, &one->parameters[i], one->size_names[i]);
        }
        text_append(out, ")");
    }
}

static void is_read_or_refused(void **state) {
    const signature_case *test = *state;
    signature_run run = {test->source, .meaning = {&run.graph.arena}};
    serrate_error err;
    serrate_status status = arena_try(&run.graph.arena, describe, &run, &err);
    if (test->meaning) {
        assert_ok(status, &err);
        assert_string_equal(run.meaning.chars, test->meaning);
    } else {
        assert_refused(status, &err, SERRATE_BAD_SOURCE, test->refusal);
    }
    ir_graph_clear(&run.graph);
}

static void declare(void *context) {
    signature_run *run = context;
    run->nodes = signature_declare(&run->graph, signature_parse(&run->graph.arena, run->source).items);
}

static void sizes_of_one_name_are_one_length(void **state) {
    (void)state;
    signature_run run = {"f(float32[b, *, 64], int8[d, b], float)"};
    serrate_error err;
    assert_ok(arena_try(&run.graph.arena, declare, &run, &err), &err);
    const ir_axis *first = run.nodes[0]->axes;
    const ir_axis *second = run.nodes[1]->axes;
    assert_true(ir_same_axis(first[0], second[1]));
    assert_false(ir_same_axis(first[0], second[0]));
    assert_int_equal(first[1].parents, dim_bit(0));
    assert_true(ir_is_const(first[2].length, 64));
    assert_int_equal(run.nodes[2]->kind, IR_NUMBER);
    ir_graph_clear(&run.graph);
}

int main(void) {
    struct CMUnitTest tests[COUNT_OF(cases) + 1] = {[COUNT_OF(cases)] =
                                                        cmocka_unit_test(sizes_of_one_name_are_one_length)};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        tests[i] =
            (struct CMUnitTest){.name = cases[i].source, .test_func = is_read_or_refused, .initial_state = &cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
