"""Running one expression in Serrate and in eager PyTorch, and comparing values, dtypes and errors.

In an expression, a, b and c are tensors of any dtypes; x, y and z share one. s is any scalar, and p is a small positive
one. Each runs on a seeded sample of dtypes and scalars. SERRATE_TEST_SAMPLES=500 makes that a sweep.
"""

import itertools
import math
import os
import random
import re

import numpy as np
import pytest

import serrate as sr

torch = pytest.importorskip("torch")

SAMPLES = int(os.environ.get("SERRATE_TEST_SAMPLES", "3"))
INF, NAN = math.inf, math.nan
FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
DTYPES = [*FLOATS, torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool]
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 0.1, 20.5, -90.0, 1e-6, 1e4, -3e9, INF, -INF, NAN]
SCALARS = [True, False, 0, 1, 2, 3, -1, -2, 7, 300, -70000, 2**40, 0.5, -0.5, 2.0, 0.3137, -1.7, 1e-9, 1e10, INF, NAN]
MILD_SCALARS = [1, 2, 3, 0.5, 0.3137, 1.7, 1e-3]

# How close results must be. PyTorch's own kernels disagree on which of two equal zeros is the larger.
SAME_BITS, SAME_VALUE, FEW_ULP, NEAR = "same bits", "same value", "a few ulp", "near"

# What our message shares with PyTorch's, where that is not all of its first line.
REWORDED = ["Integer division with addcdiv is no longer supported", "the operation does not have an identity"]


def table(precision, text):
    return [(source.strip(), precision) for source in re.split("[;\n]", text) if source.strip()]


def calls(names, arguments):
    return ";".join(f"torch.{name}({arguments})" for name in names.split())


def pool(dtype):
    if dtype.is_floating_point:
        return torch.tensor(SPECIAL, dtype=torch.float64).to(dtype)
    low, high = (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    low += dtype.itemsize >= 4  # dividing the very lowest by -1 can kill PyTorch
    return torch.tensor([0, 1, -1, 2, -2, 3, 7, -7, 8, 31, 64, 100, -100, low + 1, low, high]).to(dtype)


def ordinary(dtype, shape):
    return (torch.randn(shape, dtype=torch.float64) * 3).to(dtype if dtype.is_floating_point else torch.int64).to(dtype)


def elementwise_operand(dtype, place):
    """Every pair of special values, then ordinary ones. PyTorch's scalar tails round differently, so there is none."""
    special = pool(dtype)
    index = torch.arange(len(special) ** 2)
    picks = [index, index // len(special), index + index // len(special)][place] % len(special)
    return torch.cat([special[picks], ordinary(dtype, [256])])


def rows_operand(dtype, shape):
    """Ordinary values; the first rows have ties, and some have infinities and NaN."""
    x = ordinary(dtype, shape)
    if dtype.is_floating_point and x.numel() > 1 and random.random() < 0.7:
        front = x.view(-1)[: x.numel() // 2]
        front.round_()
        for value in random.choices([INF, -INF, -INF, NAN], k=5):
            front[random.randrange(len(front))] = value
    return x


def draw_cases(source, make_tensor):
    """Yields the kernel's text and arguments. A scalar is a constant, a run-time number, or a 0-d tensor."""
    random.seed(source)
    torch.manual_seed(random.getrandbits(32))
    names = sorted(set(re.findall(r"(?<![.\w])[abcxyzsp]\b", source)))
    free = [name for name in names if name in "abc"] + ["x"] * ("x" in names)
    grid = list(itertools.product(DTYPES, repeat=len(free)))
    grid = [grid[0], *random.sample(grid[1:], len(grid) - 1)]
    has_scalar = "s" in names or "p" in names
    for dtypes in itertools.islice(itertools.cycle(grid) if has_scalar else grid, SAMPLES):
        dtype_of = dict(zip(free, dtypes, strict=True))
        text, arguments = source, {}
        for name in names:
            if name not in "sp":
                arguments[name] = make_tensor(dtype_of.get(name, dtypes[-1]), "abcxyz".index(name) % 3)
                continue
            value = random.choice(SCALARS if name == "s" else MILD_SCALARS)
            form = random.choice(["constant", "number", "tensor"] if name == "s" else ["constant", "number"])
            if form == "constant":
                text = re.sub(rf"\b{name}\b", re.sub("inf|nan", r"math.\g<0>", f"({value})"), text)
            else:
                arguments[name] = value if form == "number" else torch.from_numpy(np.array(value))
        yield text, arguments


def outcome(function):
    try:
        results = function()
    except (RuntimeError, TypeError, ValueError, IndexError) as error:
        return error
    return list(results) if isinstance(results, tuple) else [results]


def run_torch(text, arguments):
    return outcome(lambda: eval(text, {"torch": torch, "F": torch.nn.functional, "math": math}, arguments))


def run_serrate_on_rows(source, rows):
    """Under vmap. Each row names its arguments; the last is not mapped, and the others are joined into ragged ones."""
    *mapped, shared = rows[0]
    names, in_dims = ", ".join(rows[0]), (*[0] * len(mapped), None)
    kernel = sr.compile(f"def g({names}): return {source}\ndef f({names}): return vmap(g, {in_dims})({names})")
    return kernel(*[sr.nested_tensor([row[name] for row in rows]) for name in mapped], rows[0][shared])


def run_serrate(text, arguments):
    source = f"import math\ndef f({', '.join(arguments)}):\n    return {text}\n"
    return outcome(lambda: sr.compile(source)(**arguments))


def tensor_fault(got, want, precision):
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"{got.dtype} {list(got.shape)}, should be {want.dtype} {list(want.shape)}"
    agrees = got == want
    if want.is_floating_point():
        if precision == SAME_BITS:
            agrees &= got.signbit() == want.signbit()
        elif precision != SAME_VALUE:
            info, size = torch.finfo(want.dtype), want.double().abs()
            ulps = 2 if info.bits == 16 else 5 if precision == FEW_ULP else 32
            floor = info.tiny if precision == FEW_ULP else 1
            agrees |= want.isfinite() & ((got.double() - want.double()).abs() <= ulps * info.eps * (size + floor))
        agrees |= got.isnan() & want.isnan()
    if agrees.all():
        return None
    at = tuple((~agrees).nonzero()[0].tolist())
    return f"{int((~agrees).sum())} differ; at {at}, {got[at].item()} should be {want[at].item()}"


def fault(got, want, precision):
    if isinstance(want, Exception):
        phrase = next((phrase for phrase in REWORDED if phrase in str(want)), str(want).splitlines()[0])
        is_same = type(got) is type(want) and phrase in str(got)
        return None if is_same else f"{got if isinstance(got, Exception) else 'a result'!r}, should be {want!r}"
    if isinstance(got, Exception):
        return repr(got)
    faults = (tensor_fault(g.torch(), w, precision) for g, w in zip(got, want, strict=True))
    return next(filter(None, faults), None)


def describe(text, arguments):
    def brief(value):
        return f"{value.dtype}{list(value.shape)}" if getattr(value, "ndim", 0) else repr(value)

    return f"{text} with " + ", ".join(f"{name}={brief(value)}" for name, value in arguments.items())


def assert_all_match(cases, precision):
    faults = []
    for text, arguments in cases:
        if why := fault(run_serrate(text, arguments), run_torch(text, arguments), precision):
            faults.append(f"{describe(text, arguments)}: {why}")
    assert not faults, "\n".join(faults)
