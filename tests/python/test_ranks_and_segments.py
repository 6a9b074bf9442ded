"""Medians, quantiles and segments, against PyTorch: dense, row by row, and under vmap."""

import math

import pytest
import torch
import torch.nn.functional as F

import serrate as sr

torch.manual_seed(0)
TIES = torch.randint(4, (3, 6, 2)).float()
HOLES = torch.tensor([[2.0, math.nan, -1.0, math.nan, 7.0], [math.nan] * 5, [0.0, math.inf, 3.0, -2.0, 1.0]])
FRACTIONS = torch.tensor([0.0, 0.3, 0.625, 1.0])

RANKS = [
    lambda x: (x.median(), x.nanmedian(), *x.median(1), *x.nanmedian(0, keepdim=True)),
    lambda x: (x.kthvalue(2, 1).values, x.kthvalue(1, keepdim=True).values, x.nan_to_num().mode(1).values),
    lambda x: (x.quantile(0.3), x.quantile(FRACTIONS, keepdim=True), x.nanquantile(FRACTIONS, 1, keepdim=True)),
    lambda x: [x.nanquantile(0.625, 1, interpolation=how) for how in ("lower", "higher", "nearest", "midpoint")],
]


def assert_same(got, expected):
    got = sr.pytree.tree_map(lambda x: x.torch(), tuple(got))
    torch.testing.assert_close(got, tuple(expected), equal_nan=True)


@pytest.mark.parametrize("x", [TIES, HOLES])
@pytest.mark.parametrize("function", RANKS)
def test_ranks(function, x):
    assert_same(sr.jit(function)(x), function(x))


@pytest.mark.parametrize("function", RANKS)
def test_ranks_under_vmap(function):
    expected = [torch.stack(parts) for parts in zip(*map(function, TIES), strict=True)]
    assert_same(sr.vmap(function)(TIES), expected)


def test_ranks_of_ragged_rows():
    x = sr.tensor([[3, 1, 3, 1, 2], [], [5]])
    lowest = -(2**63)
    assert [part.tolist() for part in (*x.median(1), *x.mode(1))] == [
        [2, lowest, 5],
        [4, -1, 0],
        [1, lowest, 5],
        [3, -1, 0],
    ]
    assert x.median().item() == 2
    assert (
        str(x.double().quantile(sr.tensor([0.0, 0.625], sr.float64), 1).tolist())
        == "[[1.0, nan, 5.0], [2.5, nan, 5.0]]"
    )
    assert x[:0].double().quantile(0.5, 1).tolist() == []
    with pytest.raises(RuntimeError, match=r"k out of range.*row 1"):
        x.kthvalue(1, 1)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[:, :0].median(1),
        lambda x: x.kthvalue(7, 1),
        lambda x: x.quantile(1.5),
        lambda x: x.long().quantile(0.5),
        lambda x: x[:0].quantile(0.5),
        lambda x: x.quantile(0.5, interpolation="cubic"),
    ],
)
def test_rank_errors_are_pytorchs(function):
    with pytest.raises((IndexError, RuntimeError)) as expected:
        function(TIES)
    with pytest.raises(expected.type) as raised:
        sr.jit(function)(TIES)
    assert str(expected.value).partition(" but got")[0] in str(raised.value)


VALUES, IDS, TABLE = torch.randn(7, 2), torch.tensor([0, 3, 3, 1, 4, 3, 2]), torch.randn(5, 3)
OFFSETS = torch.tensor([0, 3, 3, 5, 7])


@pytest.mark.parametrize("how", ["sum", "mean", "max", "min", "prod"])
def test_segment_reduce(how):
    def function(x, offsets):
        across = torch.stack([offsets, offsets.clamp(max=2) + 5 * (offsets == 7)])
        return (
            torch.segment_reduce(x, how, offsets=offsets),
            torch.segment_reduce(x, how, lengths=offsets.diff(), initial=0.5),
            torch.segment_reduce(x.T, how, lengths=across.diff(), axis=1),
        )

    assert_same(sr.jit(function)(VALUES, OFFSETS), function(VALUES, OFFSETS))


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_embedding_bag(mode):
    def function(ids, table, offsets, weights):
        weights = weights if mode == "sum" else None
        return (
            F.embedding_bag(ids, table, offsets[:-1], mode=mode, per_sample_weights=weights),
            F.embedding_bag(ids, table, offsets, mode=mode, include_last_offset=True, padding_idx=-2),
            F.embedding_bag(ids[:6].view(2, 3), table, mode=mode),
        )

    arguments = IDS, TABLE, OFFSETS, VALUES[:, 0]
    expected = function(*arguments)
    assert_same(sr.jit(function)(*arguments), expected)
    bags = F.embedding_bag(sr.ragged(IDS, OFFSETS), TABLE, mode=mode, padding_idx=3)
    torch.testing.assert_close(bags.torch(), expected[1])


def test_ragged_and_values_inside_a_kernel():
    @sr.jit
    def kernel(x, outer, inner):
        rows = sr.ragged(x, [outer, inner])
        return rows, rows.values(), sr.ragged(x, lengths=x[:3]).sum(1)

    rows, values, totals = kernel(sr.tensor([2, 0, 3, 4, 5]), sr.tensor([0, 1, 3]), sr.tensor([1, 2, 2, 4]))
    assert (rows.tolist(), values.tolist(), totals.tolist()) == ([[[0]], [[], [3, 4]]], [0, 3, 4], [2, 0, 12])


@pytest.mark.parametrize(
    ("marks", "phrase"),
    [
        ({"offsets": [0, 2, 1]}, r"offsets.*from 2 to 1.*\b1"),
        ({"offsets": [-1, 2]}, "offsets must not be negative"),
        ({"offsets": [0, 2**62]}, "past the 3 items"),
        ({"offsets": []}, "offsets cannot be empty"),
        ({"lengths": [4, -1]}, "one is 4"),
        ({"lengths": [1, 1]}, "add up to 2, but there are 3"),
    ],
)
def test_bad_boundaries_leave_the_arguments(marks, phrase):
    x = sr.tensor([1, 2, 3])
    kernel = sr.jit(lambda x, marks: sr.ragged(x.add_(1), **marks).sum(1))
    with pytest.raises(ValueError, match=phrase):
        kernel(x, {name: sr.tensor(items, sr.int64) for name, items in marks.items()})
    assert x.tolist() == [1, 2, 3]
