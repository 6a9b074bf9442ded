/* What the kernel language refuses, and where it points. */
#include "tests/support/language_cases.h"

#include <stdio.h>
#include <string.h>

typedef struct error_case {
    const char *source;
    serrate_status status;
    const char *start; /* of the message, after "k.py:" */
} error_case;

#define SOURCE SERRATE_BAD_SOURCE
#define CALL SERRATE_BAD_CALL

static error_case cases[] = {
    /* The line and its caret */
    {F "return x +* 2\n", SOURCE,
     "2:15: invalid syntax: expected an expression, but found '*'\n    return x +* 2\n              ^"},
    {"def f(x, n):\n\treturn\t$", SOURCE, "2:9: invalid character '$' (U+0024)\n\treturn\t$\n\t      \t^"},
    {"='é→', ?", SOURCE, "1:7: invalid character '?' (U+003F)\n'é→', ?\n      ^"},
    {"\xEF\xBB\xBF"
     "a = ?\r\nb",
     SOURCE, "1:5: invalid character '?' (U+003F)\na = ?\n    ^"},
    {"a = 1\r\n\r\nb = \x1B", SOURCE, "3:5: invalid non-printable character U+001B\nb =  \n    ^"},
    {"# caf\xE9 au lait\n", SOURCE, "1:6: byte 0xe9 is not valid in UTF-8 text; save the file as UTF-8\n# caf\n     ^"},
    {"#\xC0\x80", SOURCE, "1:2: byte 0xc0 is not valid"},
    {"#\xE0\x9F\xBF", SOURCE, "1:2: byte 0xe0 is not valid"},
    {"#\xED\xA0\x80", SOURCE, "1:2: byte 0xed is not valid"},
    {"#\xF4\x90\x80\x80", SOURCE, "1:2: byte 0xf4 is not valid"},
    {"#\xF0\x9F\x98", SOURCE, "1:2: byte 0xf0 is not valid"},
    {"#\xC2\x80\xEF\xBF\xBF\xF4\x8F\xBF\xBF\x80", SOURCE, "1:5: byte 0x80 is not valid"},

    /* Characters and literals */
    {"\xFF\xFE"
     "d",
     SOURCE, "1:1: byte 0xff is not valid"},
    {"# \xED\xA0\x80", SOURCE, "1:3: byte 0xed is not valid"},
    {"\n# \xE2\x86", SOURCE, "2:3: byte 0xe2 is not valid"},
    {"=x − 1", SOURCE, "1:3: invalid character '−' (U+2212)"},
    {"=x\xC2\xA0+ 1", SOURCE, "1:2: invalid non-printable character U+00A0"},
    {"=1 + 1__0", SOURCE, "1:5: invalid number literal"},
    {"=0x", SOURCE, "1:1: invalid number literal"},
    {"=0b12", SOURCE, "1:1: invalid number literal"},
    {"=1e+", SOURCE, "1:1: invalid number literal"},
    {"=2x", SOURCE, "1:1: invalid number literal"},
    {"=012", SOURCE, "1:1: leading zeros"},
    {"=1.5j", SOURCE, "1:1: complex numbers"},
    {"=9223372036854775808", SOURCE, "1:1: this integer does not fit"},
    {"=-9223372036854775808 ** 1", SOURCE, "1:2: this integer does not fit"},
    {"=-99999999999999999999999", SOURCE, "1:2: this integer does not fit"},
    {"a = 'b\nc'", SOURCE, "1:5: unterminated string"},
    {"a = '''b''\\", SOURCE, "1:5: unterminated string"},
    {"=f'{x}'", SOURCE, "1:1: f-strings"},

    /* Layout */
    {"", SOURCE, "1:1: the text has no def"},
    {"=", SOURCE, "1:1: invalid syntax: expected an expression, but found the end of the text"},
    {"=x\nn", SOURCE, "2:1: invalid syntax: expected just one expression"},
    {F "return (x +\n    1", SOURCE, "2:12: '(' was never closed"},
    {"=x[0)", SOURCE, "1:4: ')' does not match the '[' on line 1"},
    {"=x)", SOURCE, "1:2: unmatched ')'"},
    {"a = 1 \\ \n", SOURCE, "1:7: a backslash must be the last"},
    {" a = 1", SOURCE, "1:2: unexpected indent"},
    {F "a = 1\n      b = 2", SOURCE, "3:7: unexpected indent"},
    {F "a = 1\n  b = 2", SOURCE, "3:3: unindent does not match"},
    {"def f(x, n):\n\ta = 1\n        b = 2", SOURCE, "3:9: inconsistent use of tabs"},
    {"def f(x, n):\nreturn x", SOURCE, "2:1: invalid syntax: expected an indented block"},
    {"def f(x, n)\n    return x", SOURCE, "1:12: invalid syntax: expected ':'"},
    {F "return x n", SOURCE, "2:14: invalid syntax: expected the end of the line, but found 'n'"},

    /* The rest of Python */
    {F "while n: pass", SOURCE, "2:5: 'while' is not in the kernel language; use `for`"},
    {"=print(x)", SOURCE, "1:1: Python's 'print' is not in the kernel language"},
    {"class A: pass", SOURCE, "1:1: 'class' is not in"},
    {"={1: 2}", SOURCE, "1:1: '{' is not in"},
    {"=1 + not n", SOURCE, "1:5: invalid syntax: 'not' needs brackets"},
    {"def f(**k): pass", SOURCE, "1:7: '**' before a name"},
    {"=0 < x < 1", SOURCE, "1:7: comparisons cannot be chained"},
    {"=x > 0 and x < 1", SOURCE, "1:7: a tensor cannot be a condition"},
    {"=1 if x else 2", SOURCE, "1:3: a tensor cannot be a condition"},
    {"@torch.vmap\n" F "return x", SOURCE, "1:8: decorators are not applied"},
    {"def g(h): return h\n@g\n" F "return x", SOURCE, "2:2: decorators are not applied"},

    /* Branches, loops and comprehensions */
    {F "if x.sum() > 0:\n        return x", SOURCE, "2:8: a tensor cannot be a condition"},
    {F "if n: pass\n    else if n: pass", SOURCE, "3:10: invalid syntax: expected ':'"},
    {F "if x.sum().item() > 0: pass", SERRATE_UNSUPPORTED, "2:8: this number must be known when the kernel is"},
    {F "else: pass", SOURCE, "2:5: invalid syntax"},
    {F "break", SOURCE, "2:5: 'break' outside loop"},
    {F "for i in (): pass\n    else: continue", SOURCE, "3:11: 'continue' outside loop"},
    {F "for i in ():\n        def g(): break", SOURCE, "3:18: 'break' outside loop"},
    {F "for i + 1 in (): pass", SOURCE, "2:9: cannot assign"},
    {F "for i in n: pass", CALL, "2:14: 'int' object is not iterable"},
    {F "for i in x.sum(): pass", CALL, "2:14: iteration over a 0-d tensor"},
    {F "for i in range(x.long().sum()): pass", CALL, "2:14: 'Tensor' object cannot be interpreted as an integer"},
    {F "for i in (): pass\n    return i", SOURCE, "3:12: 'i' is used before it is assigned"},
    {F "for a, b in (1, 2), (3,): pass", SERRATE_BAD_VALUE, "2:9: not enough values to unpack"},
    {F "y = [i for i in (1,)]\n    return i", SOURCE, "3:12: unknown name 'i'"},
    {"=range(1.5)", CALL, "1:1: 'float' object cannot be interpreted as an integer"},
    {"=range(1, 2, 0)", SERRATE_BAD_VALUE, "1:1: range() arg 3 must not be zero"},
    {"=range()", CALL, "1:1: range() missing a required argument"},
    {"=range(2) + range(2)", CALL, "1:10: unsupported operand type(s) for +: 'range' object"},
    {"=list(zip((1,), (), strict=True))", SERRATE_BAD_VALUE, "1:1: zip() argument 2 is shorter than argument 1"},
    {"=list(zip((), (1,), strict=True))", SERRATE_BAD_VALUE, "1:1: zip() argument 2 is longer than argument 1"},
    {"=reversed(zip())", CALL, "1:1: 'zip' object is not reversible"},
    {"=stack(x * k for k in (1, 2))", CALL, "1:1: 'generator' object cannot be used as a value; make a list of it"},
    {"=[k, k for k in (1,)]", SOURCE, "1:7: a comprehension takes one element"},
    {"=[k for k in x[0] if k > 1]", SOURCE, "1:21: a tensor cannot be a condition"},
    {F "g = (list(g) for i in (1,))\n    return list(g)", SERRATE_BAD_VALUE, "2:10: generator already executing"},
    {"=1 in x", SOURCE, "1:3: 'in' cannot look at a tensor's values"},
    {"=max([x, x])", CALL, "1:1: max() of a list needs one or more numbers; for tensors, use maximum()"},
    {"=[].pop()", SERRATE_OUT_OF_RANGE, "1:4: index -1 is out of range for 0 items"},
    {"=[].append()", CALL, "1:4: list.append() takes exactly 1 positional argument"},
    {"=[].apend(1)", SOURCE, "1:4: 'list' object has no attribute 'apend'; did you mean 'append'?"},
    {"=(lambda a: a)()", CALL, "1:2: <lambda>() missing a required argument: 'a'"},
    {F "y = []\n    vmap(lambda r: y.append(r) or r)(x)\n    return y", SERRATE_BAD_ARGUMENT,
     "4:5: a tensor may have escaped"},

    /* Statements and parameters */
    {"return 1", SOURCE, "1:1: 'return' outside function"},
    {F "x.T = 1", SOURCE, "2:5: cannot assign"},
    {F "a, x + x[0] = 1, 2", SOURCE, "2:8: cannot assign"},
    {F "a, b += 1", SOURCE, "2:5: cannot assign"},
    {F "*a, *b = 1, 2", SOURCE, "2:9: multiple starred"},
    {"=*x", SOURCE, "1:1: a starred expression must be in"},
    {"def f(x, x): pass", SOURCE, "1:10: duplicate argument 'x'"},
    {"def f(x=1, n): pass", SOURCE, "1:12: parameter without a default"},
    {"=sum(dim=1, x)", SOURCE, "1:12: positional argument follows keyword"},

    /* Names */
    {F "return sofmax(x, 1)", SOURCE, "2:12: unknown name 'sofmax'; did you mean 'softmax'?"},
    {"SCALE = 2\n" F "return scale", SOURCE, "3:12: unknown name 'scale'; did you mean 'SCALE'?"},
    {F "total = 1\n    return totla", SOURCE, "3:12: unknown name 'totla'; did you mean 'total'?"},
    {"=x + y", SOURCE, "1:5: unknown name 'y'; the nearest is 'x'"},
    {"=torch.sigmod(x)", SOURCE, "1:7: unknown name 'torch.sigmod'; did you mean 'sigmoid'?"},
    {"=torch.flaot32", SOURCE, "1:7: unknown name 'torch.flaot32'; did you mean 'float32'?"},
    {"=conv2d(x, x)", SOURCE, "1:1: Serrate does not have PyTorch's 'conv2d': compute it outside the kernel"},
    {"=x.det()", SOURCE, "1:3: Serrate does not have PyTorch's 'Tensor.det'"},
    {"=x.cholesky_()", SOURCE, "1:3: Serrate does not have PyTorch's 'Tensor.cholesky_'"},
    {"=torch.linalg.inv(x)", SOURCE, "1:14: Serrate does not have PyTorch's 'torch.linalg.inv'"},
    {"=F.unfold(x, 1, 2, 1)", SOURCE, "1:3: Serrate does not have PyTorch's 'torch.nn.functional.unfold'"},
    {"=torch.fft.fft(x)", SOURCE, "1:7: Serrate does not have PyTorch's 'torch.fft'"},
    {"from torch import svd\n" F "return svd(x)", SOURCE, "3:12: Serrate does not have PyTorch's 'torch.svd'"},
    {"=x * lu", SOURCE, "1:5: unknown name 'lu': it is no variable, and Serrate does not have PyTorch's function"},
    {"=x.maen()", SOURCE, "1:3: 'Tensor' object has no attribute 'maen'; did you mean 'mean'?"},
    {"=x.shap", SOURCE, "1:3: 'Tensor' object has no attribute 'shap'; did you mean 'shape'?"},
    {"=x.max(1).value", SOURCE, "1:10: 'tuple' object has no attribute 'value'; did you mean 'values'?"},
    {"import numpy as np\n" F "return np.exp(x)", SOURCE, "3:15: 'numpy.exp' is not in the kernel language"},
    {"from numpy import exp\n" F "return exp(x)", SOURCE, "3:12: 'numpy.exp' is not in the kernel language"},
    {"a = 1\n" F "a = a + 1", SOURCE, "3:9: 'a' is used before it is assigned"},

    /* Calls */
    {"def f(x): pass", CALL, "1:5: f() got an unexpected keyword argument 'n'"},
    {"def f(x, n, m): pass", CALL, "1:5: f() missing a required argument: 'm'"},
    {"def g(a, *, b=1): pass\n" F "g(1, 2)", CALL, "3:5: g() takes 1 positional argument but 2 were given"},
    {"def g(a): pass\n" F "g(1, a=2)", CALL, "3:5: g() got multiple values for argument 'a'"},
    {"def g(size): pass\n" F "g(sise=2)", CALL,
     "3:5: g() got an unexpected keyword argument 'sise'; did you mean 'size'?"},
    {"=n(1)", CALL, "1:1: 'int' object is not callable"},
    {"=n[0]", CALL, "1:2: 'int' object is not subscriptable"},
    {"=x.sum + 1", CALL, "1:7: function 'Tensor.sum' cannot be used as a value"},
    {F "return exp", CALL, "2:5: function 'exp' cannot be used as a value"},
    {F "return x, 'text'", CALL, "2:5: a kernel can return tensors"},
    {"=torch.linalg.norm(x, 1)", SERRATE_UNSUPPORTED, "1:14: matrix norms are not supported"},
    {"=vmap(x)", CALL, "1:1: vmap() takes a function"},
    {"=math.sqrt(x)", CALL, "1:6: math.sqrt() takes numbers"},
    {"=(1,) + [2]", CALL, "1:6: unsupported operand type(s) for +: 'tuple' object and 'list' object"},
    {F "a, b = n", CALL, "2:5: 'int' object is not iterable"},
    {F "a, b = 1, 2, 3", SERRATE_BAD_VALUE, "2:5: too many values to unpack (expected 2, got 3)"},
    {F "a, b, *c = 1,", SERRATE_BAD_VALUE, "2:5: not enough values to unpack (expected at least 2, got 1)"},
    {"=x.shape[2]", SERRATE_OUT_OF_RANGE, "1:8: index 2 is out of range for 2 items"},
    {"=float('1,5')", SERRATE_BAD_VALUE, "1:1: could not convert"},
    {"=int(math.inf)", SERRATE_BAD_VALUE, "1:1: cannot convert"},

    /* The builder's errors, and those of the running kernel */
    {F "return x + x.sum(2)", SERRATE_OUT_OF_RANGE, "2:18: Dimension out of range"},
    {F "return 2 * x + x[:, 0]", SERRATE_BAD_ARGUMENT,
     "2:18: The size of tensor a (3) must match the size of tensor b (2)"},
    {"def g(t): return t.sum(1)\n" F "return vmap(g)(x)", SERRATE_OUT_OF_RANGE, "1:20: Dimension out of range"},
    {"def g(t): return t + 1\n" F "return vmap(g, 0, 5)(x)", SERRATE_OUT_OF_RANGE, "3:12: Dimension out of range"},
    {F "i = x.long()\n    return 1 + i // (i - 2) + 1", SERRATE_BAD_ARGUMENT, "3:18: ZeroDivisionError"},
};

static void is_refused_at_its_place(void **state) {
    const error_case *test = *state;
    language_outcome outcome;
    language_run(test->source, &outcome);
    char start[256];
    snprintf(start, sizeof start, "k.py:%s", test->start);
    assert_refused(outcome.status, &outcome.err, test->status, start);
    assert_memory_equal(outcome.err.message, start, strlen(start));
    assert_int_equal(outcome.err.message[strlen(outcome.err.message) - 1], '^');
}

static void text_ends_at_its_size_and_holds_no_nul(void **state) {
    (void)state;
    serrate_error err;
    serrate_kernel *kernel;
    const char source[] = "def f(): pass\n\0$";
    assert_ok(serrate_kernel_parse(source, strlen(source), NULL, &kernel, &err), &err);
    serrate_kernel_destroy(kernel);
    assert_refused(serrate_kernel_parse(source, sizeof source - 1, NULL, &kernel, &err), &err, SERRATE_BAD_SOURCE,
                   "<kernel>:2:1: byte 0x00");
    assert_int_equal(serrate_kernel_parse(NULL, 0, NULL, &kernel, NULL), SERRATE_BAD_SOURCE);
}

int main(void) {
    static char names[COUNT_OF(cases)][80];
    struct CMUnitTest tests[COUNT_OF(cases) + 1] = {[COUNT_OF(cases)] =
                                                        cmocka_unit_test(text_ends_at_its_size_and_holds_no_nul)};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        snprintf(names[i], sizeof names[i], "%.*s", (int)strcspn(cases[i].start, "\n"), cases[i].start);
        tests[i] =
            (struct CMUnitTest){.name = names[i], .test_func = is_refused_at_its_place, .initial_state = &cases[i]};
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
