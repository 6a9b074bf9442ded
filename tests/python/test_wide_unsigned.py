"""uint16, uint32 and uint64, which PyTorch hardly computes in. Python's integers are the reference."""

import operator

import numpy as np
import pytest

import serrate as sr

WIDE = ["uint16", "uint32", "uint64"]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
FLOATS = [-np.inf, -1, -0.5, 0, 0.5, 2, 2**16, 2**24, 2**32, 2**53, 2**63, 2**64, np.inf, np.nan]


def edges(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if "float" in dtype:
        return np.array(FLOATS, dtype)
    limits = np.iinfo(dtype)
    near = [limits.min, -1, 0, 1, 2, 2**15, 2**24 + 1, 2**31, 2**53 + 1, 2**63, limits.max - 1, limits.max]
    return np.array([value for value in near if limits.min <= value <= limits.max], dtype)


@pytest.mark.parametrize("other", ["bool", "int8", "int64", "uint32", "float32", "float64"])
@pytest.mark.parametrize("dtype", WIDE)
def test_comparisons_are_by_value(dtype, other):
    a, b = edges(dtype), edges(other)
    results = sr.jit(lambda a, b: [compare(a[:, None], b) for compare in COMPARISONS])(a, b)
    for compare, result in zip(COMPARISONS, results, strict=True):
        assert result.tolist() == [[compare(x, y) for y in b.tolist()] for x in a.tolist()]


@pytest.mark.parametrize("dtype", WIDE)
def test_numbers_are_compared_by_value_too(dtype):
    a = edges(dtype)
    kernel = sr.compile("def f(a, n): return a >= n, n == a")
    for n in [-1, 2, 2**16, 2**32, 2**63 - 1, 1.5, 2.0**24]:
        assert [each.tolist() for each in kernel(a, n)] == [[x >= n for x in a.tolist()], [x == n for x in a.tolist()]]


@pytest.mark.parametrize("dtype", WIDE)
def test_arithmetic_keeps_the_dtype_and_wraps(dtype):
    def formulas(a, b):
        return a + b, a - b, a * b, a // (b | 1), a % (b | 1), a + 3, 1 - a, a >> 1, a << 3, a ^ b, ~a, -a, a**3

    a = edges(dtype)
    b = a[::-1].copy()
    expected = zip(*map(formulas, a.tolist(), b.tolist()), strict=True)
    for result, values in zip(sr.jit(formulas)(a, b), expected, strict=True):
        assert result.dtype.name == dtype
        assert result.tolist() == [value % 2 ** (8 * a.itemsize) for value in values]


@pytest.mark.parametrize(
    ("a", "b", "result"),
    [
        ("uint32", "int32", "int64"),
        ("uint16", "uint8", "int64"),
        ("uint16", "uint32", "int64"),
        ("uint64", "bool", "uint64"),
        ("uint64", "float32", "float32"),
    ],
)
def test_promotion(a, b, result):
    total = sr.add(np.array([60000], a), np.array([1], b))
    assert (total.dtype.name, total.tolist()) == (result, [60001])


def test_no_integer_holds_uint64_and_another():
    with pytest.raises(RuntimeError, match="Promotion for uint64 is not supported"):
        sr.add(np.array([1], "uint64"), np.array([1], "int32"))


@pytest.mark.parametrize("dtype", WIDE)
def test_functions_of_rows(dtype):
    top = int(np.iinfo(dtype).max)
    rows = [[top, 0, top // 2 + 1, 5] * 9, [], [7]]
    x = sr.ragged(np.array([*rows[0], *rows[2]], dtype), np.array([0, 36, 36, 37]))
    expected = {
        "x.amax(1)": [top, 0, 7],
        "x.amin(1)": [0, top, 7],
        "x.argmax(1)": [0, -1, 0],
        "(x % 1000).sum(1)": [sum(item % 1000 for item in row) for row in rows],
        "x.sort(1).values": [sorted(row) for row in rows],
        "x.topk(1).values": [[top], [], [7]],
        "x.cummin(1).values": [[top] + [0] * 35, [], [7]],
        "where(x > 6, x, 1)": [[top, 1, top // 2 + 1, 1] * 9, [], [7]],
        "x.clamp(-5, 6)": [[6, 0, 6, 5] * 9, [], [6]],
        "maximum(x, x - 1)": [[top, top, top // 2 + 1, 5] * 9, [], [7]],
        "logical_and(x, x.long() + 1).sum(1)": [18 if dtype == "uint64" else 27, 0, 1],
    }
    results = sr.compile(f"def f(x): return {', '.join(expected)}")(x)
    assert dict(zip(expected, (result.tolist() for result in results), strict=True)) == expected


@pytest.mark.parametrize("dtype", WIDE)
def test_indices_and_lengths(dtype):
    kernel = sr.compile("def f(t, i): return t[i], gather(t, 0, i), from_padded(stack([t, t]), i)")
    table = np.array([10, 20, 30])
    assert [each.tolist() for each in kernel(table, np.array([2, 0], dtype))] == [[30, 10], [30, 10], [[10, 20], []]]
    with pytest.raises(IndexError, match="out of bounds"):
        sr.compile("def f(t, i): return t[i]")(table, edges(dtype)[-1:])


def test_a_number_does_not_wrap():
    kernel = sr.compile("def f(x): return int(x.max())")
    assert kernel(np.array([2**63 - 1], "uint64")).item() == 2**63 - 1
    with pytest.raises(RuntimeError, match="does not fit"):
        kernel(np.array([2**63], "uint64"))
