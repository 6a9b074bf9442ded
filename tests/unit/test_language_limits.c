/* Long and deep kernel text, on a small stack: it works up to each limit, and is refused past it. */
#include "tests/support/language_cases.h"

#include "ir/support/arena.h"
#include "runtime/core/memory.h"

#include <pthread.h>
#include <stdlib.h>

/* Frames are several times larger with a sanitizer, or without the optimiser. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || !defined(__OPTIMIZE__)
enum { STACK_BYTES = 4 << 20 };
#else
enum { STACK_BYTES = 512 << 10 };
#endif

/* The text is `head`, `count` times `open`, `middle`, `count` times `close`, and `tail`.
 * In `open`, '#' stands for the number of the repeat, from zero, '$' for the next, and '~' for so many spaces. */
typedef struct limit_case {
    const char *name;
    int count;
    const char *head, *open, *middle, *close, *tail;
    const char *values, *refusal; /* one of them */
} limit_case;

#define CALLS "def f(x, n): return g0(n)"

static limit_case cases[] = {
    {"one long sum", 5000, "=", "n + ", "1", .values = "15001"},
    {"one long run of methods", 5000, "=x", ".abs()", ".sum()", .values = "21.0"},
    {"one long run of slices", 2000, "=x.sum(1)", "[:n]", ".sum()", .values = "21.0"},
    {"one long run of flips", 101, "=x", ".flip(0, 1)", "[0]", .values = "[6.0, 5.0, 4.0]"},
    {"tall stages", 500, F "a = x\n", "    a = a.flip((0, 1)) + 1\n", "    return a.sum()", .values = "3021.0"},
    {"many lines", 5000, F "v0 = n\n", "    v$ = v# + 1\n", "    return v5000", .values = "5003"},
    {"many branches", 5000, F "if n < 0: pass\n", "    elif (): pass\n", "    else: return n", .values = "3"},
    {"many clauses", 5000, "=[n ", "for k in (1,) ", "]", .values = "3"},
    {"a long loop", 0, F "for k in range(5000): n += k\n    return n", .values = "12497503"},
    {"many defs", 5000, "", "def g#(a): return a + #\n", CALLS, .values = "3"},
    {"a long comment", 1 << 20, "=n #", "é", .values = "3"},
    {"deepest brackets", 200, "=", "1 + 1 * -(", "n", ")", .values = "3"},
    {"deepest signs", 998, "=", "-", "n", .values = "3"},
    {"deepest calls", 198, "", "def g#(a): return 1 + abs(g$(a))\n", "def g198(a): return a\n" CALLS, .values = "201"},

    {"size", 4 << 20, "=n", " ", .refusal = "k.py:1:1: the text is too large"},
    {"tokens", 1 << 18, "=", "1,", .refusal = "the limit is 524288 tokens"},
    {"name", 256, "=", "a", .refusal = "k.py:1:1: this name is too long"},
    {"brackets", 100000, "=", "(", "n", ")", .refusal = "k.py:1:201: brackets are nested too deeply"},
    {"signs", 100000, "=", "-", "n", .refusal = "k.py:1:1001: the expression is nested too deeply"},
    {"nots", 100000, "=", "not ", "n", .refusal = "nested too deeply"},
    {"powers", 100000, "=", "n ** ", "n", .refusal = "nested too deeply"},
    {"conditionals", 100000, "=", "n if 0 else ", "n", .refusal = "nested too deeply"},
    {"operators in brackets", 200, "=", "0 or 1 and 1 < 1 | 1 + 1 * x[:", "n", "]", .refusal = "nested too deeply"},
    {"parameters", 2000, "def f(", "a#, ", "): pass", .refusal = "too many parameters"},
    {"blocks", 21, "", "~if 1:\n", .refusal = "k.py:22:22: blocks are nested too deeply",
     .tail = "                     a"},
    {"lambdas", 100000, "=", "lambda: ", "n", .refusal = "nested too deeply"},
    {"lambdas in defaults", 100000, "=", "lambda a=", "n", .refusal = "nested too deeply"},
    {"scopes", 40, "=", "[", "n", " for k in (1,)]", .refusal = "comprehensions are nested too deeply"},
    {"a huge loop", 0, F "for k in range(1 << 62): pass", .refusal = "limit of 1048576 steps"},
    {"a long loop of operations", 0, F "for k in range(10 ** 9): x = x + 1", .refusal = "more than 32768 operations"},
    {"a huge comprehension", 0, "=[0 for i in range(9999) for j in range(9999) if ()]", .refusal = "1048576 steps"},
    {"a list that grows for ever", 0, F "a = [1]\n    for k in a: a.append(k)", .refusal = "1048576 steps"},
    {"a list in itself", 0, F "a = []\n    a.append(a)\n    return a", .refusal = "nested too deeply"},
    {"lists in each other", 0, F "a, b = [], []\n    a += [a]; b += [b]\n    return a == b", .refusal = "too deeply"},
    {"iterators of iterators", 0, F "a = ()\n    for k in range(5000): a = (v for v in zip(a))\n    return list(a)",
     .refusal = "nested too deeply"},
    {"recursion in blocks", 18, "def f(x, n):\n if 1:\n", "~  for k in (1,):\n", "                    f(x, n)",
     .refusal = "nested too deeply"},
    {"recursion in comprehensions", 20, F "return ", "[", "f(x, n)", " for k in (1,)]", .refusal = "nested too deeply"},
    {"recursion", 0, F "return f(x, n)", .refusal = "k.py:2:12: maximum recursion depth exceeded"},
    {"recursion through vmap", 0, F "return vmap(f, (0, None))(x[None], n)", .refusal = "dimensions"},
    {"recursion in arguments", 150, F "return ", "abs(", "f(x, n)", ")", .refusal = "nested too deeply"},
    {"recursion in operands", 150, F "return ", "1 + (", "f(x, n)", ")", .refusal = "nested too deeply"},
    {"recursion in targets", 150, F, "[", "x[f(x, n)]", "]",
     " = T\nT = 0\ndef g(a): return ((((((((((a,),),),),),),),),),)\n"
     "def h(a): return g(g(g(g(g(a)))))\nT = h(h(h(0)))\ndef k(x, n): f(x, n)",
     .refusal = "nested too deeply"},
    {"calls that double", 60, "", "def g#(a): return g$(a), g$(a)\n", "def g60(a): pass\n" CALLS,
     .refusal = "limit of 1048576 steps"},
    {"operations that double", 60, "", "def g#(a): return g$(g$(a))\n", "def g60(a): return a * 1\n" CALLS,
     .refusal = "more than 32768 operations"},
    {"one operation that goes on", 0, "=x.diff(1 << 40)", .refusal = "more than 131072 primitive operations"},
    {"tuples that double", 30, F "t = 1\n", "    t = t, t\n", "    return t", .refusal = "limit of 1048576 steps"},
    {"tuples that grow", 60, F "t = 1,\n", "    t += t\n", .refusal = "limit of 1048576 steps"},
    {"a huge repeat", 0, "=(1,) * 9223372036854775807", .refusal = "limit of 1048576 steps"},
    {"deep tuples", 50000, F "t = 1\n", "    t = t,\n", "    return t", .refusal = "tuples are nested too deeply"},
    {"a place far along a line", 5000, "=", "n + ", "?", " + n",
     .refusal = "k.py:1:20001: invalid character '?' (U+003F)\n"
                "...n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + n + "
                "? + n + n + n + n + n + n + n + n + n + n + n + n + n + n + ...\n"
                "                                                                                   ^"},
};

typedef struct limit_run {
    const limit_case *test;
    text source;
    language_outcome outcome;
} limit_run;

static void append_repeats(text *source, const char *pattern, int count) {
    for (int i = 0; pattern && i < count; i++)
        for (const char *at = pattern; *at; at++)
            if (*at == '#' || *at == '$')
                text_append(source, "%d", i + (*at == '$'));
            else if (*at == '~')
                text_append(source, "%*s", i, "");
            else
                text_append(source, "%c", *at);
}

static void write_source(void *context) {
    limit_run *run = context;
    const limit_case *test = run->test;
    text_append(&run->source, "%s", test->head);
    append_repeats(&run->source, test->open, test->count);
    append_repeats(&run->source, test->middle, 1);
    append_repeats(&run->source, test->close, test->count);
    append_repeats(&run->source, test->tail, 1);
}

static void *run_source(void *context) {
    limit_run *run = context;
    language_run(run->source.chars, &run->outcome);
    return NULL;
}

static void works_or_is_refused(void **state) {
    arena memory = {0};
    limit_run run = {*state, {&memory}};
    assert_int_equal(arena_try(&memory, write_source, &run, NULL), SERRATE_OK);

    pthread_attr_t attributes;
    pthread_t thread;
    assert_int_equal(pthread_attr_init(&attributes), 0);
    assert_int_equal(pthread_attr_setstacksize(&attributes, STACK_BYTES), 0);
    assert_int_equal(pthread_create(&thread, &attributes, run_source, &run), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&attributes);
    arena_clear(&memory);

    if (run.test->values) {
        assert_ok(run.outcome.status, &run.outcome.err);
        assert_string_equal(run.outcome.values, run.test->values);
    } else {
        assert_refused(run.outcome.status, &run.outcome.err, run.outcome.status, run.test->refusal);
    }
}

/* --- Running out of memory --- */

static int allocations_left, blocks_alive;

static void *allocate_until_spent(size_t size_bytes, size_t alignment) {
    void *block = NULL;
    if (allocations_left-- > 0 && posix_memalign(&block, alignment, size_bytes) == 0)
        blocks_alive++;
    return block;
}

static void free_counted(void *block) {
    blocks_alive -= block != NULL;
    free(block);
}

static void parsing_survives_each_failed_allocation(void **state) {
    (void)state;
    arena memory = {0};
    limit_run run = {&(limit_case){.count = 500, "", "def g#(a): return a + 0.5, 'text'\n"}, {&memory}};
    assert_int_equal(arena_try(&memory, write_source, &run, NULL), SERRATE_OK);

    static const memory_allocator scarce = {allocate_until_spent, free_counted};
    serrate_status status = SERRATE_NO_MEMORY;
    int allowed = 0;
    for (; status == SERRATE_NO_MEMORY; allowed++) {
        serrate_kernel *kernel;
        allocations_left = allowed;
        memory_use(&scarce);
        status = serrate_kernel_parse(run.source.chars, run.source.length, NULL, &kernel, NULL);
        serrate_kernel_destroy(kernel);
        memory_use(NULL);
        assert_int_equal(blocks_alive, 0);
    }
    assert_int_equal(status, SERRATE_OK);
    assert_true(allowed > 3);
    arena_clear(&memory);
}

int main(void) {
    serrate_threads_set(1); /* LLVM too is to run on the small stack */
    struct CMUnitTest tests[COUNT_OF(cases) + 1] = {[COUNT_OF(cases)] =
                                                        cmocka_unit_test(parsing_survives_each_failed_allocation)};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        tests[i] =
            (struct CMUnitTest){.name = cases[i].name, .test_func = works_or_is_refused, .initial_state = &cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
