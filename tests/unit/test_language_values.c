/* The value of each construct of the kernel language. The answers are those of Python with PyTorch. */
#include "tests/support/language_cases.h"

#include <string.h>

typedef struct value_case {
    const char *name, *source, *values;
} value_case;

static value_case cases[] = {
    /* Literals */
    {"integers", "=0, 00, 1_000, 0x_fF, 0o17, 0B101", "0, 0, 1000, 255, 15, 5"},
    {"extreme integers", "=9223372036854775807, -9223372036854775808", "9223372036854775807, -9223372036854775808"},
    {"floats", "=1., .5, 1e3, 1_0.2_5E-1, 007.5, 1.e+2, 1e999, -0.0", "1.0, 0.5, 1000.0, 1.025, 7.5, 100.0, inf, -0.0"},
    {"floats from strings", "=float('inf'), float(' -Infinity '), float('nan'), float('1_0.5')",
     "inf, -inf, nan, 10.5"},
    {"string forms", "=div(x[0], 2, rounding_mode='f' \"\\x6c\" r'o' U'''\\157\\\nr''')", "[0.0, 1.0, 1.0]"},
    {"raw strings", "=r'\\n' == '\\\\n', '\\n' == r'\\n', '\\'' == \"'\"", "True, False, True"},

    /* Operators */
    {"precedence", "=1 + 2 * 3, 1 | 2 ^ 3 & 4, 1 << 2 + 1, 1 | 2 == 3, 7 - 2 - 1, 64 // 4 // 2 % 5",
     "7, 3, 8, True, 4, 3"},
    {"powers", "=-2 ** 2, 2 ** -1, 2 ** 3 ** 2, (-2) ** 2, 2 ** -1 * 4", "-4, 0.5, 512, 4, 2.0"},
    {"signs", "=- - n, +n, ~n, -~n * 2", "3, 3, -4, 8"},
    {"brackets", "=(1 + 2) * 3, 2 * (n - (1 - n)), (1 < 2) < 2", "9, 10, True"},
    {"tensor operators", "=(x[0] > 1) & (x[1] < 6), 1 - x[0] / 2, x[0] @ x[1]",
     "[False, True, False], [0.5, 0.0, -0.5], 32.0"},
    {"and, or and not", "=0 or 2, 1 and 0.5, not n, not 1 == 2, None or n, () or 4", "2, 0.5, False, True, 3, 4"},
    {"short circuits", "=1 or 1 // 0, 0 and 1 // 0, 5 if n > 2 else 1 // 0", "1, 0, 5"},
    {"identity", "=x is None, x is not None, x is x, (n > 1) is True, 1 is True", "False, True, True, True, False"},
    {"options compare", "=x.dtype == torch.float, x.dtype != torch.half, 'a' == 'b'", "True, True, False"},

    /* Tuples and indices */
    {"tuples", "=(), (1,), [2, (3, 4),], (*(5, 6), 7)", "1, 2, 3, 4, 5, 6, 7"},
    {"tuple indices", "=(1, 2, 3)[-1], [4, 5][n - 2], len((1, 2)), len([])", "3, 5, 2, 0"},
    {"tuple slices", "=(1, 2, 3)[1:], (4, 5, 6)[::-1], (7, 8, 9)[-9:9:2], (1, 2)[:-1:-1]", "2, 3, 6, 5, 4, 7, 9"},
    {"tuple arithmetic", "=(1,) + (2, 3), [4] * 2, 2 * (5,), (6,) * -1", "1, 2, 3, 4, 4, 5, 5"},
    {"sizes", "=x.shape[0], x.shape[-1], x.size(1), x.shape[1:], x.ndim, len(x)", "2, 3, 3, 3, 2, 2"},
    {"tensor indices", "=x[1, 2], x[:, -1], x[0, ::2], x[..., 0][None], x[1:, :1,]",
     "6.0, [3.0, 6.0], [1.0, 3.0], [[1.0, 4.0]], [[4.0]]"},
    {"a list is one index", "=x[[1, 0]][0], x[(1, 0)]", "[4.0, 5.0, 6.0], 4.0"},
    {"fields", "=x.max(1).values, torch.min(x, 1).indices, x.max(0)[1]", "[3.0, 6.0], [0, 0], [1, 1, 1]"},

    /* Names */
    {"prefixes", "=torch.relu(x).sum(), F.relu(x).sum(), torch.nn.functional.relu(x).sum(), relu(x).sum()",
     "21.0, 21.0, 21.0, 21.0"},
    {"submodules", "=torch.linalg.vector_norm(x[0], 1), torch.special.exp2(x[0]), sr.lengths(x, 1)",
     "6.0, [2.0, 4.0, 8.0], [3, 3]"},
    {"linalg's own norm",
     "=torch.linalg.norm(x, ord=1, dim=1), torch.linalg.norm(x[0], 1), torch.linalg.norm(x[:, :2] * 0 + 2, None)",
     "[6.0, 15.0], 6.0, 4.0"},
    {"a name has its module's meaning",
     "=diagonal(x[None]), torch.diagonal(x[None]), x[None].diagonal(), torch.linalg.diagonal(x[None])",
     "[[1.0], [2.0], [3.0]], [[1.0], [2.0], [3.0]], [[1.0], [2.0], [3.0]], [[1.0, 5.0]]"},
    {"constants", "=math.pi, torch.e, -math.inf, torch.inf, math.tau",
     "3.14159265359, 2.71828182846, -inf, inf, 6.28318530718"},
    {"dtypes", "=x[0].to(torch.long), x[0].to(int8), x[0].to(bool), long(x[0])",
     "[1, 2, 3], [1, 2, 3], [True, True, True], [1, 2, 3]"},
    {"Python's float is float64", "=x.to(float).dtype == float64, x.to(int).dtype == int64, torch.int == int32",
     "True, True, True"},
    {"dtype limits",
     "=finfo(x.dtype).min, finfo(half).max, finfo(bfloat16).eps, iinfo(int8).min, iinfo(uint8).max, iinfo(long).max",
     "-3.40282346639e+38, 65504.0, 0.0078125, -128, 255, 9223372036854775807"},
    {"numbers stay numbers", "=abs(-n), abs(-2.5), float(n), int(-2.7), int(n / 2), bool(n), round(2.5), pow(n, 2)",
     "3, 2.5, 3.0, -2, 1, True, 2, 9"},
    {"numbers from tensors", "=int(x.sum() * 2 ** 32), float(x[0, 0]) / 3, bool(x.sum())",
     "90194313216, 0.333333333333, True"},
    {"min and max of numbers", "=min(n, 5), max(n, 5, 4), min(n, 4.5), max((1, n)), max(x)", "3, 5, 3, 3, 6.0"},
    {"math",
     "=math.sqrt(2), math.sqrt(n + 1), math.log(8, 2), math.floor(-n / 2), math.isnan(n), math.pow(n, 2), "
     "math.fabs(-1)",
     "1.41421356237, 2.0, 3.0, -2, False, 9.0, 1.0"},
    {"math gives Python numbers",
     "=(x.half() * math.sqrt(n)).dtype == half, (x.long() * math.sqrt(n)).dtype == float32", "True, True"},
    {"a method's own order", "=x[0].where(x[0] > 1, 0.0)", "[0.0, 2.0, 3.0]"},
    {"import aliases",
     "import torch as t, math as m\nimport torch.nn.functional as G\n" F "return t.sum(G.relu(x)), m.e",
     "21.0, 2.71828182846"},
    {"from imports",
     "from torch.nn import functional as G\nfrom torch import *\nfrom math import (sqrt,\n  tau as t,)\n" F
     "return G.relu(x).sum(), sqrt(4), t",
     "21.0, 2.0, 6.28318530718"},
    {"other imports",
     "from __future__ import annotations\nimport os.path\nfrom torch import Tensor\nfrom typing import Any\n" F
     "return n",
     "3"},
    {"a variable hides a function", F "mean = x.mean()\n    sum = mean + 1\n    return sum", "4.5"},
    {"a global before its value", "abs = abs(-2)\n" F "return abs", "2"},
    {"names in any script", F "Δη, 名 = 1, 2\n    return Δη + 名", "3"},

    /* Statements */
    {"unpacking", F "(a, [b, c]), d = (1, (2, 3)), 4\n    a, b = b, a\n    return a, b, c, d", "2, 1, 3, 4"},
    {"starred targets", F "a, *b, c = 1, 2, 3, 4\n    *d, e = x.shape\n    return c, b, a, d", "4, 2, 3, 1, 2"},
    {"several targets", F "a = b, c = 1, 2\n    return a, c, b", "1, 2, 2, 1"},
    {"augmented numbers", F "m = n\n    n += 1; n **= 2; n //= 3; n <<= 1; n %= 7; n |= 8\n    return m, n", "3, 11"},
    {"augmented tensors", F "y = x[0] + 0\n    z = y\n    y *= 2\n    z.add_(1)\n    return y", "[3.0, 5.0, 7.0]"},
    {"item assignment", F "x[0] = 0\n    x[:, 1] += n\n    x[1, 2], a = 9, 1\n    return x",
     "[[0.0, 3.0, 0.0], [4.0, 8.0, 9.0]]"},
    {"no result", F "x.add_(1)\n    return\n    return x", ""},
    {"module constants", "A = 2\nB, C = A * 3, -1\n" F "return A, B, C, D\nD = 0.5", "2, 6, -1, 0.5"},
    {"annotations", "def f(x: T[a, 'b c'], n: int | None = 1) -> tuple[T, ...]:\n    y: T = n\n    z: T\n    return y",
     "3"},
    {"decorators", "@torch.no_grad()\n\n@torch.compile(backend='eager',\n  options={})\n" F "return n", "3"},

    /* Functions */
    {"binding", "def g(a, b=2, /, c=3, *, d=4): return a, b, c, d\n" F "return g(1), g(5, 6, d=8, c=7)",
     "1, 2, 3, 4, 5, 6, 7, 8"},
    {"rest parameters", "def g(a, *b, c=0): return len(b), b, c\n" F "return g(1), g(*(1, 2), 3, c=4)",
     "0, 0, 2, 2, 3, 4"},
    {"defaults are taken at the def", "K = 1\ndef g(k=K): return k, K\nK = 2\n" F "return g()", "1, 2"},
    {"the last def is the kernel", F "return 1\n" F "return 2", "2"},
    {"closures", F "def g(a):\n        return a * k\n    k = n\n    return g(2)", "6"},
    {"functions as arguments", "def twice(g, a): return g(g(a))\n" F "return twice(square, x[0]), twice(x[0].add, 1)",
     "[1.0, 16.0, 81.0], [3.0, 5.0, 7.0]"},
    {"recursion that ends", "def g(k): return 1 if k == 0 else k * g(k - 1)\n" F "return g(5)", "120"},
    {"keyword-only constants", "def f(x, *, n):\n    return (1,) * n", "1, 1, 1"},
    {"vmap of a library function", "=vmap(torch.sum)(x), torch.func.vmap(sum, in_dims=1)(x)",
     "[6.0, 15.0], [5.0, 7.0, 9.0]"},
    {"nested vmap", "=torch.vmap(vmap(mul, (None, 0)), (0, None))(x[0, :2], x[1, :2])", "[[4.0, 5.0], [8.0, 10.0]]"},
    {"vmap with keywords", "def g(t, k): return t[0] * k\nh = vmap(g, chunk_size=1)\n" F "return h(x, k=n)",
     "[3.0, 12.0]"},
    {"vmap of a closure", F "def g(t): return (t * x[0]).sum() / math.sqrt(len(t) + 1)\n    return vmap(g)(x)",
     "[7.0, 16.0]"},
    {"vmap keeps a list", "def g(t, i): return t[i]\n" F "return vmap(g, (0, None))(x, [2, 0])",
     "[[3.0, 1.0], [6.0, 4.0]]"},

    /* Branches and loops */
    {"branches",
     "def g(k):\n    if k < 0: return -1\n    elif k == 0:\n        y = 0\n    elif k < 3: y = 1\n    else:\n"
     "        y = 2\n    return y\n" F "return g(-n), g(0), g(x.shape[0]), g(n)",
     "-1, 0, 1, 2"},
    {"conditions",
     "=n in (1, 3), n not in range(3), x.dtype in [half], 0 < n <= 3, 4 < n < 1 // 0, x.shape == (2, 3), [1] != (1,), "
     "(1, [n]) in [(1, [3])], not range(0)",
     "True, True, False, True, False, True, True, True, True"},
    {"a loop", F "y = x[0]\n    for k in range(n):\n        y = y * 2 + k\n    return y, k", "[12.0, 20.0, 28.0], 2"},
    {"ranges", "=range(2), range(5, 0, -2), range(3, 3), len(range(1, 10, 4)), range(9)[-2], x[0][range(2)]",
     "0, 1, 5, 3, 1, 3, 7, [1.0, 2.0]"},
    {"extreme ranges", "=list(range(-9223372036854775808, 9223372036854775807, 9223372036854775807))",
     "-9223372036854775808, -1, 9223372036854775806"},
    {"break, continue and else",
     F "y = []\n    for i in range(1 << 60):\n        if i == 1: continue\n        for j in range(2):\n"
       "            if j == i: break\n        else:\n            y.append(-1)\n            break\n"
       "        y.append(i)\n    else:\n        y.append(9)\n    return y",
     "0, -1"},
    {"return from a loop", F "for i in 1, 2:\n        for j in 3, 4: return i, j\n    return 0", "1, 3"},
    {"zip, enumerate, reversed and map",
     "=[*zip((1, 2, 3), range(4, 6)), *enumerate([7], 8), *reversed(range(2)), *map(pow, (2,), (n,)), *zip()]",
     "1, 4, 2, 5, 8, 7, 1, 0, 8"},
    {"an iterator gives its items once",
     F "z = zip((1, 2), (3, 4))\n    for a in z: break\n    return list(z), list(z)", "2, 4"},
    {"the rows of a tensor", F "a, b = x\n    for i, (v, *rest) in enumerate(reversed(x)): pass\n    return b, i, v",
     "[4.0, 5.0, 6.0], 1, 1.0"},
    {"lists change in place",
     F "a = b = [1]\n    a.append(2); a += (3,); a.extend(a); a[0] = 7; a[-1] += 1\n    a.insert(-1, a.pop(1))\n"
       "    c = a + []\n    a *= 0\n    return c, len(b)",
     "7, 3, 1, 2, 2, 4, 0"},
    {"a loop sees what is appended",
     F "_, *a = 0, 1, 1, 1\n    for k in a:\n        if k < 2: a.append(k + 1)\n    return a", "1, 1, 1, 2, 2, 2"},
    {"a tensor in a list changes in place", F "y = x[0] + 0\n    a = [y]\n    a[0] += 1\n    return y",
     "[2.0, 3.0, 4.0]"},
    {"loops at the top", "T = []\nfor k in range(2): T.append(k)\nif T:\n    def f(x, n): return T", "0, 1"},
    {"a script's main block",
     F "return n\nif __name__ == '__main__':\n    with open('f') as g:\n        print({1: f'{g}'})\n    del g\nK = 1",
     "3"},

    /* Comprehensions and lambdas */
    {"comprehensions", "=[(i, j) for i in range(n) if i for j in range(i + 1) if j != 1 if True], [1 for i in ()]",
     "1, 0, 2, 0, 2, 2"},
    {"a comprehension has its own variables",
     F "y = [n for n in range(n)]\n    return y, n, [[n + k for k in y] for n in (9,)]", "0, 1, 2, 3, 9, 10, 11"},
    {"generators are lazy",
     F "k = 1\n    g = (k * i for i in (k, 2))\n    k = 5\n    return tuple(g), any(1 // i for i in (1, 0))",
     "5, 10, True"},
    {"totals", "=sum(x[0] * k for k in (1, 2)), sum([1, n], 2), math.prod(x.shape), max(k for k in range(n)), all([])",
     "[3.0, 6.0, 9.0], 6, 6, 2, True"},
    {"lambdas", "=vmap(lambda r, k=2: r.sum() * k + n)(x), (lambda: 1)(), (lambda *a, b: a + (b,))(2, b=3)",
     "[15.0, 33.0], 1, 2, 3"},
    {"closures bind late",
     "=[g() for g in [lambda: k for k in (1, 2)]], [g() for g in [lambda k=k: k for k in (1, 2)]]", "2, 2, 1, 2"},

    /* Layout */
    {"one line", "def f(x, n): a = 1; pass; return a + n;", "4"},
    {"continued lines", F "return 1 + \\\n2 + (3 # three\n\n  + n)", "9"},
    {"docstrings", "r'''One\n\\d \"two\" '''\n" F "\"\"\"# Three\n\"\"\"\n    return n", "3"},
    {"comments at any indent", "  # é\n" F "a = 1  # → 2\n# no\n         # no\n  \n    return a\n   ", "1"},
    {"byte-order mark and CRLF",
     "\xEF\xBB\xBF"
     "def f(x, n):\r\n    '''a\r\n'''\r\n\r\n    return 1 + \\\r\n n\r\n",
     "4"},
    {"carriage returns alone", "def f(x, n):\r    return n\r", "3"},
    {"tabs and form feeds", "\f\ndef f(x, n):\n\ta =\t1\f+ 1\n\f\treturn a\n\f", "2"},
    {"an expression among blanks", "=\n  n + 1  # four\n\n", "4"},
};

static void gives_its_values(void **state) {
    const value_case *test = *state;
    language_outcome outcome;
    language_run(test->source, &outcome);
    assert_ok(outcome.status, &outcome.err);
    assert_string_equal(outcome.values, test->values);
}

/* --- Choosing and calling the kernel --- */

static serrate_kernel *parse(const char *source, serrate_parse_options options) {
    serrate_error err;
    serrate_kernel *kernel;
    options.struct_size = sizeof options;
    assert_ok(serrate_kernel_parse(source, strlen(source), &options, &kernel, &err), &err);
    return kernel;
}

static int64_t call_with(serrate_kernel *kernel, int64_t first, const char *keyword, int64_t second) {
    serrate_value arguments[] = {{SERRATE_KIND_INT, .as.integer = first},
                                 {SERRATE_KIND_INT, .name = keyword, .as.integer = second}};
    serrate_error err;
    serrate_tensor *result;
    assert_ok(serrate_kernel_call(kernel, arguments, 2, &result, 1, NULL, &err), &err);
    serrate_layout layout = {sizeof layout};
    serrate_tensor_layout(result, &layout);
    int64_t value = *(const int64_t *)layout.data;
    serrate_tensor_release(result);
    return value;
}

static void kernel_is_chosen_by_name(void **state) {
    (void)state;
    const char *source = "def first(a, b): return a - b\ndef last(a, b): return a + b";
    serrate_kernel *kernel = parse(source, (serrate_parse_options){.kernel_name = "first"});
    assert_int_equal(call_with(kernel, 5, NULL, 2), 3);
    serrate_kernel_destroy(kernel);

    serrate_error err;
    serrate_parse_options misspelt = {sizeof misspelt, .kernel_name = "frist"};
    assert_refused(serrate_kernel_parse(source, strlen(source), &misspelt, &kernel, &err), &err, SERRATE_BAD_SOURCE,
                   "no def named 'frist'; did you mean 'first'?");
    assert_null(kernel);
}

static void choices_follow_the_arguments(void **state) {
    (void)state;
    serrate_kernel *kernel = parse("def f(a, *, k): return (a, 2 * a)[k] if a > 0 else -1", (serrate_parse_options){0});
    assert_int_equal(call_with(kernel, 5, "k", 0), 5);
    assert_int_equal(call_with(kernel, 5, "k", 1), 10);
    assert_int_equal(call_with(kernel, 6, "k", 1), 12);
    assert_int_equal(call_with(kernel, -6, "k", 1), -1);
    serrate_kernel_destroy(kernel);
}

static void expression_takes_positional_and_keyword_arguments(void **state) {
    (void)state;
    serrate_kernel *kernel = parse("abs(b) * 10 + a", (serrate_parse_options){.is_expression = true});
    assert_int_equal(call_with(kernel, 1, NULL, 2), 12);
    assert_int_equal(call_with(kernel, 1, "b", 2), 21);
    serrate_kernel_destroy(kernel);

    kernel = parse("mean - a", (serrate_parse_options){.is_expression = true});
    assert_int_equal(call_with(kernel, 1, "mean", 5), 4);
    serrate_kernel_destroy(kernel);
}

/* `zip` and `range` are not in the first release, where they could be any argument. */
static void new_names_leave_old_expressions_alone(void **state) {
    (void)state;
    static const struct {
        const char *source;
        int64_t value;
    } expressions[] = {
        {"zip * 10 + a", 52},
        {"range * 10 + zip", 52},
        {"t * 10 + diagonal", 52},
        {"len(range(range)) * 10 + a", 52},
        {"len(range(a)) * 10 + zip", 52},
        {"(lambda f: len(f(a)))(range) * 10 + b", 52},
    };
    for (size_t i = 0; i < COUNT_OF(expressions); i++) {
        serrate_kernel *kernel = parse(expressions[i].source, (serrate_parse_options){.is_expression = true});
        assert_int_equal(call_with(kernel, 5, NULL, 2), expressions[i].value);
        serrate_kernel_destroy(kernel);
    }
}

static void loops_follow_the_arguments(void **state) {
    (void)state;
    serrate_kernel *kernel = parse("sum(a * k for k in range(b))", (serrate_parse_options){.is_expression = true});
    assert_int_equal(call_with(kernel, 5, NULL, 3), 15);
    assert_int_equal(call_with(kernel, 5, NULL, 4), 30);
    serrate_kernel_destroy(kernel);
}

int main(void) {
    struct CMUnitTest tests[COUNT_OF(cases) + 5] = {
        [COUNT_OF(cases)] = cmocka_unit_test(kernel_is_chosen_by_name),
        cmocka_unit_test(new_names_leave_old_expressions_alone),
        cmocka_unit_test(loops_follow_the_arguments),
        cmocka_unit_test(choices_follow_the_arguments),
        cmocka_unit_test(expression_takes_positional_and_keyword_arguments),
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        tests[i] =
            (struct CMUnitTest){.name = cases[i].name, .test_func = gives_its_values, .initial_state = &cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
