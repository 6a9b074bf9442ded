"""The function library against eager PyTorch: values, dtypes, and the class and wording of errors.

matching.py says what the letters in an expression stand for.
"""

import itertools
import math
import random
import re

import numpy as np
import pytest

import serrate as sr
from matching import (
    FEW_ULP,
    FLOATS,
    INF,
    NAN,
    NEAR,
    SAME_BITS,
    SAME_VALUE,
    SAMPLES,
    assert_all_match,
    calls,
    describe,
    draw_cases,
    elementwise_operand,
    fault,
    ordinary,
    outcome,
    rows_operand,
    run_serrate,
    run_torch,
    table,
    torch,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

OPERATORS = ["+", "-", "*", "/", "//", "%", "<<", ">>", "&", "|", "^", "==", "!=", "<", "<=", ">", ">="]

ELEMENTWISE = [
    *table(SAME_BITS, calls("abs neg positive sign signbit square reciprocal floor ceil round trunc frac relu", "a")),
    *table(SAME_BITS, calls("isnan isinf isfinite isposinf isneginf nan_to_num logical_not bitwise_not", "a")),
    *table(SAME_BITS, calls("add sub rsub mul div floor_divide remainder fmod copysign eq ne lt le gt ge", "a, b")),
    *table(SAME_BITS, calls("add sub rsub mul div floor_divide remainder fmod copysign eq lt", "a, s")),
    *table(SAME_BITS, calls("logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor", "a, b")),
    *table(SAME_BITS, calls("bitwise_left_shift bitwise_right_shift floor_divide remainder fmod", "x, y")),
    *table(SAME_BITS, ";".join(f"a {op} s; s {op} a" for op in OPERATORS)),
    *table(
        SAME_BITS,
        """
        -a; +a; ~a; x // (y | 1); x % (y | 1); torch.fmod(x, y | 1); torch.div(x, y | 1, rounding_mode='trunc')
        torch.add(a, b, alpha=s); torch.sub(x, y, alpha=s); torch.mul(s, a); torch.div(s, a)
        torch.div(x, y, rounding_mode='trunc'); torch.div(a, s, rounding_mode='trunc')
        a.bfloat16() // b[-1:].bfloat16(); a.bfloat16() * (b[-1:].long() + 257)
        torch.div(a, b, rounding_mode='floor'); torch.div(a, b, rounding_mode='up')
        torch.addcmul(a, b, c); torch.addcmul(x, y, z, value=s); torch.addcdiv(a, b, c, value=p)
        torch.lerp(x, y, z); torch.lerp(x, y, s); torch.lerp(a, b, c); a ** 2; a ** 3; a ** -1; a ** -2; a ** 0
        torch.where(c > 0, a, b); torch.where(c > 0, a, s); torch.where(a, s, p); a.where(c > 0, s)
        a.masked_fill(b > 0, s); a.masked_fill(b, 1); torch.full_like(a, s); torch.ones_like(a, dtype=torch.int8)
        torch.zeros_like(a); torch.round(a, decimals=2); torch.round(a, decimals=-1); torch.nan_to_num(a, 1.5, 1e9)
        F.leaky_relu(a); F.leaky_relu(a, s); F.hardtanh(a); F.relu6(a); F.hardsigmoid(a); F.hardswish(a)
        a.float(); a.double(); a.half(); a.bfloat16(); a.bool(); a.type_as(b.float()); a.to(b.half())
        torch.nan_to_num(a).clamp(-100, 100).char(); torch.nan_to_num(a * 1.0).clamp(-1e4, 1e4).long().byte()
        """,
    ),
    *table(SAME_VALUE, calls("maximum minimum fmax fmin max min clamp_min clamp_max", "a, b")),
    *table(SAME_VALUE, "a.clamp(b, c); a.clamp(s); a.clamp(max=s); a.clip(s, s); a.clamp(); F.hardtanh(a, -p, 5)"),
    *table(SAME_VALUE, "a.clamp_min(s); F.hardtanh(a.float(), s, 5); F.hardtanh(a, p, 300)"),
    *table(FEW_ULP, calls("sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan", "a")),
    *table(FEW_ULP, calls("sinh cosh tanh asinh acosh atanh erfc sigmoid", "a")),
    *table(FEW_ULP, calls("pow atan2 hypot xlogy", "a, b")),
    *table(FEW_ULP, "x ** y; a ** s; s ** a; F.silu(a); F.mish(a); F.logsigmoid(a); F.elu(a, p); F.selu(a)"),
    *table(FEW_ULP, "F.softplus(a); F.softplus(a, p, 5); torch.erf(a.float())"),
    *table(NEAR, "a.erf(); torch.logit(a); torch.logit(a, 0.25); torch.logaddexp(a, b); F.gelu(a, approximate='tanh')"),
    *table(FEW_ULP, calls("absolute negative sgn fix arcsin arccos arctan arcsinh arccosh arctanh special.expit", "a")),
    *table(FEW_ULP, calls("subtract multiply divide true_divide arctan2 not_equal less less_equal greater", "x, y")),
    *table(SAME_BITS, "x.greater_equal(y); a.bool().short(); a.bool().int(); F.relu(a.clone(), inplace=True)"),
    *table(SAME_BITS, calls("deg2rad rad2deg angle isreal frexp conj conj_physical resolve_conj resolve_neg", "a")),
    *table(SAME_BITS, calls("heaviside nextafter isclose", "x, y") + "; torch.isclose(x, y, p, 3, True)"),
    *table(SAME_BITS, "F.hardshrink(a, p); F.threshold(a, p, 7); torch.gcd(a // 2, b // 2); torch.lcm(x // 2, y // 2)"),
    *table(SAME_VALUE, "F.softshrink(a.float(), p); torch.ldexp(a * 1.0, torch.arange(-256, 256) * int(p * 3))"),
    *table(FEW_ULP, "F.celu(a, p); F.softsign(a.float()); torch.special.entr(a); torch.special.xlog1py(a, b)"),
    *table(FEW_ULP, "torch.float_power(a, b); torch.ldexp(a.float(), b.sign().float()); torch.erfinv(a)"),
    *table(NEAR, "torch.sinc(a.float()); F.tanhshrink(a); torch.logaddexp2(a, b); torch.lgamma(a); torch.digamma(a)"),
    # Some of PyTorch's kernels make gelu(inf) NaN.
    *table(NEAR, "F.gelu(torch.nan_to_num(a, 0, 100)); F.gelu(a, approximate='fast')"),
]

# These work along dimension 1 of x, which has three.
ALONG_ROWS = [
    *table(SAME_VALUE, calls("amax amin max min argmax argmin any all count_nonzero cummax cummin", "x, 1")),
    *table(NEAR, calls("sum nansum mean var std logsumexp softmax log_softmax", "x, 1")),
    *table(NEAR, calls("cumsum cumprod logcumsumexp", "x, 1")),
    *table(SAME_VALUE, "x.amax((1, 2), True); x.max(1, keepdim=True); x.argmin(-1, True); x.any((1, 2)); x.all(())"),
    *table(
        NEAR,
        """
        x.sum(1, dtype=torch.float64); x.mean((1, 2), keepdim=True); x.mean(1, dtype=torch.float32)
        x.mean(1, dtype=torch.int32); x.var(1, correction=p); x.std((1, 2), False, True); x.logsumexp((1, 2), True)
        x.cumsum(1, dtype=torch.float64); x.softmax(1, torch.float32); F.log_softmax(x, dim=-1); x.norm(dim=1)
        torch.linalg.vector_norm(x, p + 0.5, 1); torch.linalg.vector_norm(x, 0, 1); torch.linalg.vector_norm(x, 1, 1)
        torch.linalg.vector_norm(x, math.inf, 1); torch.linalg.vector_norm(x, -math.inf, (1, 2), True)
        torch.linalg.vector_norm(x, -1, 1); torch.linalg.vector_norm(x, dim=1, dtype=torch.float32)
        x.nanmean(1); torch.var_mean(x.nan_to_num(0, 9, -9), 1); torch.std_mean(x.sign(), (1, 2), correction=0)
        F.softmin(x.float(), 1)
        torch.trapz(x.float().sign(), dx=p, dim=1); torch.cumulative_trapezoid(x.float(), x.float().abs(), dim=1)
        x.sign().prod(1); x.prod(1, dtype=torch.float64)
        F.normalize(x); F.normalize(x, 1, -1, 1e-3); F.layer_norm(x, (5,)); F.rms_norm(x, (5,), eps=p)
        """,
    ),
]

WHOLE = [
    *table(SAME_VALUE, calls("amax amin max min argmax argmin any all count_nonzero", "x")),
    *table(NEAR, calls("sum mean var std linalg.vector_norm", "x")),
    *table(SAME_VALUE, "x.argmax(keepdim=True); x.amin((-1,)); x.min(0); x.cummax(-1); x.max(3); x.sum((0, 0))"),
    *table(NEAR, "x.var(False); x.sum(()); x.cumsum(0); x.logcumsumexp(-1); F.softmax(x); x.logsumexp(0)"),
]

NORMALIZED = table(
    NEAR,
    """
    F.layer_norm(x, (5,), y[0, 0], z[0, 0], p); F.layer_norm(x, x.shape[1:], y[0]); F.layer_norm(x, [5], a[0, 0])
    F.layer_norm(x, (5,), a[0, 0], b[0, 0]); F.layer_norm(x, (4,)); F.layer_norm(x, (1, 2, 3, 5)); F.layer_norm(x, ())
    F.layer_norm(x, (5,), y[0, 0, :1]); F.layer_norm(x, (5,), None, y[0]); F.rms_norm(x, (5,), a[0, 0])
    F.rms_norm(x, x.shape[1:], y[0], p); F.rms_norm(x, (4,)); F.rms_norm(x, (5,), y[0])
    """,
)


@pytest.mark.parametrize(("source", "precision"), ELEMENTWISE)
def test_elementwise(source, precision):
    assert_all_match(draw_cases(source, elementwise_operand), precision)


@pytest.mark.parametrize(("source", "precision"), ALONG_ROWS + WHOLE)
def test_dense_rows(source, precision):
    assert_all_match(draw_cases(source, lambda dtype, _: rows_operand(dtype, [6, 19, 5])), precision)


@pytest.mark.parametrize(("source", "precision"), NORMALIZED)
def test_normalized_shapes(source, precision):
    assert_all_match(draw_cases(source, lambda dtype, _: ordinary(dtype, [6, 19, 5])), precision)


@pytest.mark.parametrize(("source", "precision"), ALONG_ROWS + WHOLE)
def test_few_items(source, precision):
    shapes = [[2, 0, 5], [0, 3, 5], [2, 1, 5]] if (source, precision) in ALONG_ROWS else [[], [1], [0], [2, 0]]
    cases = [next(draw_cases(source, lambda dtype, _, shape=shape: ordinary(dtype, shape))) for shape in shapes]
    assert_all_match(cases, precision)


@pytest.mark.parametrize(("source", "precision"), ALONG_ROWS)
def test_ragged_rows_are_the_dense_op_on_each(source, precision):
    offsets = torch.tensor([0, 1, 4, 21, 23, 60])
    for text, arguments in draw_cases(source, lambda dtype, _: rows_operand(dtype, [60, 5])):
        got = run_serrate(text, {**arguments, "x": sr.ragged(arguments["x"], offsets)})
        for row, (start, end) in enumerate(itertools.pairwise(offsets)):
            want = run_torch(text, {**arguments, "x": arguments["x"][None, start:end]})
            if not isinstance(want, Exception) and not isinstance(got, Exception):
                why = fault([g.unbind()[row] for g in got], [w[0] for w in want], precision)
            else:
                why = fault(got, want, precision)
            assert not why, f"{describe(text, arguments)}, row {row}: {why}"


@pytest.mark.parametrize(("source", "precision"), ELEMENTWISE + ALONG_ROWS + WHOLE + NORMALIZED)
def test_vmap_is_the_function_on_each_example(source, precision):
    """Each operand is mapped or not. Elementwise functions get examples with no dimensions, and mapped scalars."""
    shape = [] if (source, precision) in ELEMENTWISE else [2, 3, 5]
    cases = draw_cases(source, lambda dtype, _: ordinary(dtype, [3, *shape]))
    for text, arguments in itertools.islice(cases, max(SAMPLES // 6, 1)):
        tensors = [name for name in arguments if name not in "sp"]
        mapped = random.sample(tensors, random.randint(1, len(tensors)))
        given = {
            name: value[0] if name in tensors and name not in mapped else value for name, value in arguments.items()
        }
        in_dims = tuple(0 if name in mapped else None for name in arguments)
        names = ", ".join(arguments)
        kernel = f"import math\ndef g({names}): return {text}\ndef f({names}): return vmap(g, {in_dims})({names})"
        got = outcome(lambda kernel=kernel, given=given: sr.compile(kernel)(**given))
        examples = [{**given, **{name: given[name][i] for name in mapped}} for i in range(3)]
        wants = [run_serrate(text, example) for example in examples]
        if any(isinstance(want, Exception) for want in wants):
            assert type(got) in map(type, wants), describe(text, given)
        else:
            stacked = [torch.stack([result.torch() for result in results]) for results in zip(*wants, strict=True)]
            assert not fault(got, stacked, precision), describe(text, given)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "x.sum(1), x.prod(1), x.mean(1), x.var(1), x.std(1, correction=-1), x.logsumexp(1)",
            [0, 1, NAN, NAN, NAN, -INF],
        ),
        ("x.amax(1), x.amin(1), x.amax(1, initial=-3), x.char().amax(1), x.byte().amin(1)", [-INF, INF, -3, -128, 255]),
        ("x.argmax(1), x.argmin(1), *x.max(1), x.any(1), x.all(1), x.count_nonzero(1)", [-1, -1, -INF, -1, 0, 1, 0]),
        ("x.norm(2, 1), x.norm(0, 1), x.norm(3, 1), x.norm(math.inf, 1), x.norm(-1, 1)", [0, 0, 0, 0, INF]),
    ],
)
def test_an_empty_row_reduces_to_the_identity(text, expected):
    results = run_serrate(text, {"x": sr.ragged(torch.ones(3), torch.tensor([0, 2, 2, 3]))})
    np.testing.assert_array_equal([result.torch()[1].item() for result in results], expected)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("dtype", [*FLOATS, torch.int64], ids=str)
@pytest.mark.parametrize("factor", [(), (7, 1), (7, 45), 0.99], ids=str)
def test_linear_scan_is_the_loop(factor, dtype, reverse):
    torch.manual_seed(0)
    b = ordinary(dtype, [7, 45])
    a = ordinary(dtype, factor).clamp(-1, 1) if isinstance(factor, tuple) else factor
    want = torch.zeros(7, 45, dtype=torch.float64)
    factors, state = torch.as_tensor(a, dtype=torch.float64).expand(7, 45), 0
    for i in reversed(range(45)) if reverse else range(45):
        want[:, i] = state = factors[:, i] * state + b[:, i]
    got = run_serrate(f"linear_scan(a, b, -1, reverse={reverse})", {"a": a, "b": b})
    assert not fault(got, [want.to(torch.result_type(a, b))], NEAR)


@pytest.mark.parametrize("name", ["sigmoid", "logsigmoid", "silu", "softplus", "elu", "selu", "rsqrt"])
def test_composed_functions_are_within_their_ulp(name):
    """In float32, up to where exp() overflows and PyTorch too gives zero."""
    sizes = torch.cat([torch.logspace(-30, 0, 1 << 12), torch.linspace(0, 85, 1 << 15)])
    x = torch.cat([sizes, -sizes])
    function = f"torch.{name}(x)" if name == "rsqrt" else f"F.{name}(x)"
    (got,), (exact,) = run_serrate(function, {"x": x}), run_torch(function, {"x": x.double()})
    ulp = torch.ldexp(torch.ones_like(exact), torch.frexp(exact).exponent - 24)
    assert ((got.torch() - exact).abs() / ulp)[exact.isfinite()].max() <= 3.5


@pytest.mark.parametrize(
    "text",
    [
        "add(x, x, alpha=s), addcmul(x, x, x, value=s), lerp(x, x, s), x**s, s**x, x // s, where(x > s, s, x)",
        "clamp(x, s, s + 1), masked_fill(x.half(), x > 0, s), full_like(x, s), nan_to_num(x, s), logit(x, s)",
        "leaky_relu(x, s), elu(x, s), softplus(x, s, s), hardtanh(x, -s, s), x / (1 - 0.9**s)",
        "x.var(correction=s), vector_norm(x, s), normalize(x, s, 0, s), layer_norm(x, [9], eps=s), x.amax(initial=s)",
    ],
)
def test_a_new_scalar_compiles_nothing_and_gives_a_constants_bits(text):
    x = torch.linspace(-2, 3, 9)
    kernel = sr.compile(f"def f(x, s): return {text}")
    kernel(x, 1.5)
    for s in [0.5, 1.0, 2.0, 3.0]:
        before = sr.cache_info()
        got = kernel(x, s)
        assert sr.cache_info().hits == before.hits + 1
        constants = run_serrate(re.sub(r"\bs\b", str(s), text), {"x": x})
        assert not fault(got, [result.torch() for result in constants], SAME_BITS)


@pytest.mark.parametrize(("mean", "spread"), [(1e4, 1), (1e25, 1e24)])
def test_std_far_from_zero(mean, spread):
    torch.manual_seed(0)
    assert_all_match([("x.std(1)", {"x": mean + spread * torch.randn(3, 100_000)})], FEW_ULP)


NUMBERS = [True, False, 0, 1, -1, 2, -7, 63, 2**62, -(2**63), 0.0, -0.0, 0.2, 2.0, -7.5, INF]


@pytest.mark.parametrize(
    "source",
    [f"m {op} n" for op in [*OPERATORS, "**"]]
    + ["-m", "+m", "~m", "abs(m)", "int(m)", "float(m)", "bool(m)", "round(m)", "math.floor(m)", "math.ceil(m)"],
)
def test_numbers_have_pythons_meaning(source):
    random.seed(source)
    pairs = list(itertools.product(NUMBERS, repeat=2))
    for m, n in random.sample(pairs, min(3 * SAMPLES, len(pairs))):
        is_huge = source in ("m ** n", "m << n") and abs(n) > 2**32
        try:
            want = None if is_huge else eval(source, {"math": math, "m": m, "n": n})
        except (ArithmeticError, TypeError, ValueError) as error:
            want = error
        if want is None or isinstance(want, complex):
            continue
        literals = re.sub(r"\b[mn]\b", lambda name, m=m, n=n: f"({m if name[0] == 'm' else n})", source)
        for text in (source, literals.replace("inf", "math.inf")):
            got = run_serrate(text, {"m": m, "n": n})
            if isinstance(want, Exception) or (isinstance(want, int) and not -(2**63) <= want < 2**63):
                assert isinstance(got, Exception), (text, m, n)
            else:
                assert not isinstance(got, Exception), (text, m, n, got)
                value = got[0].torch().item()
                is_close = source == "m ** n" and type(value) is type(want) and math.isclose(value, want, rel_tol=1e-15)
                assert repr(value) == repr(want) or is_close, (text, m, n)
