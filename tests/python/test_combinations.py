"""combinations(), against itertools and PyTorch."""

import itertools
import math
import random

import numpy as np
import pytest

import serrate as sr


def combined(row, r, replaces=False):
    choose = itertools.combinations_with_replacement if replaces else itertools.combinations
    return [list(members) for members in choose(row, r)]


def rows_of(lengths):
    draw = random.Random(0)
    return [[draw.randrange(-50, 50) for _ in range(length)] for length in lengths]


# Rows that fit one vector, two and more; and ranks on both sides of the end of the table of small ones.
@pytest.mark.parametrize(("r", "longest"), [(1, 40), (2, 100), (3, 35), (4, 21), (7, 15), (16, 19)])
@pytest.mark.parametrize("replaces", [False, True])
def test_each_row_against_itertools(r, longest, replaces):
    longest = max(longest - r + 1, 3) if replaces else longest
    rows = rows_of([0, 1, 2, 3, 4, min(9, longest), min(17, longest), 0, longest, r])[: 9 if replaces else 10]
    got = sr.combinations(sr.tensor(rows, sr.int32), r, replaces, dim=1)
    assert got.shape == (len(rows), None, r)
    assert got.tolist() == [combined(row, r, replaces) for row in rows]


@pytest.mark.parametrize("r", range(5))
@pytest.mark.parametrize("replaces", [False, True])
def test_a_vector_against_torch(r, replaces):
    torch = pytest.importorskip("torch")
    for x in torch.randn(6), torch.randn(2), torch.randn(0):
        got = sr.jit(lambda x: torch.combinations(x, r, replaces))(x)
        torch.testing.assert_close(got.torch(), torch.combinations(x, r, replaces), rtol=0, atol=0)


def test_other_dimensions():
    x = np.arange(24, dtype=np.int16).reshape(2, 4, 3)
    for dim in range(3):
        pairs = np.array(combined(range(x.shape[dim]), 2))
        np.testing.assert_array_equal(sr.combinations(x, dim=dim).numpy(), np.take(x, pairs, dim))
    rows = rows_of([2, 0, 3])
    assert sr.combinations(sr.tensor(rows), dim=0).tolist() == combined(rows, 2)
    assert sr.vmap(sr.combinations)(sr.tensor(rows)).tolist() == [combined(row, 2) for row in rows]


def test_the_best_triple_of_kept_items():
    @sr.jit
    def best_triple(x, y):
        sums = sr.combinations(sr.masked_select(sr.stack((x, y * 2), -1), x > -30, dim=1), 3, dim=1).sum(2)
        best = abs(sums[:, :, 0] - 7).argmin(1, keepdim=True)
        return sums[:, :, 1].gather(1, best, default=1000)[:, 0]

    rows = rows_of([*range(8), 40, *range(20)])
    triples = [combined([item for item in row if item > -30], 3) for row in rows]
    expected = [2 * sum(min(row, key=lambda t: abs(sum(t) - 7))) if row else 1000 for row in triples]
    x = sr.tensor(rows, sr.int32)
    assert best_triple(x, x).tolist() == expected


def test_combinations_take_no_memory():
    kernel = sr.compile("def f(x): return (combinations(exp(x), 3, dim=1).sum(2) - 9).abs().argmin(1)")
    assert "0 temporaries" in kernel.explain(sr.tensor([[1.0, 2.0, 3.0], []]), stage="plan")


def test_millions_of_pairs_of_one_row():
    count = 5000
    closer = sr.compile("def f(x):\n    a, b = combinations(x).unbind(1)\n    return (b - a < 10).sum(), (a * b).sum()")
    products = (math.comb(count, 2) ** 2 - sum(i * i for i in range(count))) // 2
    assert [total.item() for total in closer(np.arange(count))] == [9 * count - 45, products]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sr.combinations(np.zeros((2, 2))), r"Expect a 1D vector, but got shape \[2, 2\]"),
        (lambda: sr.combinations(np.zeros(3), -1), "Expect a non-negative number, but got -1"),
        (lambda: sr.combinations(np.zeros(3), 17), "r is 17, but it can be at most 16"),
        (lambda: sr.combinations(sr.tensor([[0] * 2, [0] * 900]), 8, dim=1), "900 items have too many.*row 1"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(RuntimeError, match=message):
        call()


def test_columns_share_their_rows_only_while_those_are_equal():
    kernel = sr.compile(
        "def f(x, y): return (combinations(x[:, 1:], dim=1) * combinations(y[:, 1:], dim=1)).sum((1, 2))"
    )
    x, y = sr.tensor([[1, 2, 3], [4], []]), sr.tensor([[5, 6, 7], [8], []])
    assert "equal rows" in kernel.explain(x, y, stage="plan")
    assert kernel(x, y).tolist() == [33, 0, 0]
    assert kernel(x, sr.tensor([[5, 6, 7], [], [8, 9]])).tolist() == [33, 0, 0]  # other rows, but as many pairs
    with pytest.raises(RuntimeError, match=r"must match.*row 1"):
        kernel(x, sr.tensor([[5, 6, 7], [8, 9, 10], []]))


def test_best_row_of_many():
    random = np.random.default_rng(0)
    offsets = np.concatenate([[0], np.cumsum(random.integers(2, 6, 300))])
    values = random.integers(0, 1000, offsets[-1])
    scores = [sum(a * b for a, b in itertools.combinations(row, 2)) % 97 for row in np.split(values, offsets[1:-1])]
    kernel = sr.compile("def f(x): return (combinations(x, dim=1).prod(2).sum(1) % 97).argmax(0)")
    assert kernel(sr.ragged(values, offsets)).item() == np.argmax(scores)
