"""Tensors that share PyTorch's memory, and results that go back to other libraries."""

import pickle

import awkward as ak
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
import torch

import serrate as sr

SHARINGS = [
    (lambda t, offsets: sr.from_dlpack(t), lambda t: t.tolist()),
    (lambda t, offsets: sr.from_dlpack(t)[1:][::2], lambda t: t[1::2].tolist()),
    (lambda t, offsets: sr.unsqueeze(t, 0), lambda t: [t.tolist()]),
    (lambda t, offsets: sr.ragged(t, offsets), lambda t: [t[:1].tolist(), t[1:].tolist()]),
    (lambda t, offsets: sr.ragged(t, offsets)[1], lambda t: t[1:].tolist()),
    (lambda t, offsets: sr.ragged(t, offsets).values(), lambda t: t.tolist()),
    (
        lambda t, offsets: sr.as_nested_tensor(torch.nested.nested_tensor_from_jagged(t, offsets)),
        lambda t: [t[:1].tolist(), t[1:].tolist()],
    ),
]


@pytest.mark.parametrize(("share", "expected"), SHARINGS)
@pytest.mark.parametrize("move", [torch.Tensor.share_memory_, lambda t: t.untyped_storage().resize_(1 << 20)])
def test_a_shared_tensor_follows_its_storage(share, expected, move):
    values, offsets = torch.arange(4.0), torch.tensor([0, 1, 4])
    shared = share(values, offsets)
    captured = sr.jit(lambda x: shared * x)
    captured(1)
    move(values), move(offsets)
    values.add_(10)
    assert captured(1).tolist() == (shared + 0).tolist() == shared.tolist() == expected(values)
    version = values._version
    shared.neg_()
    assert values._version > version and shared.tolist() == expected(values)


@pytest.mark.parametrize("share", [share for share, _ in SHARINGS])
def test_a_freed_storage_is_an_error(share):
    values = torch.arange(4.0)
    shared = share(values, torch.tensor([0, 1, 4]))
    values.untyped_storage().resize_(0)
    for use in (shared.tolist, shared.sum, shared.__repr__, lambda: sr.sum(values), lambda: sr.sum(values[2:])):
        with pytest.raises(RuntimeError, match=r"shrunk|freed|out of bounds"):
            use()


def test_a_shared_tensor_follows_new_data():
    w = torch.ones(2)
    shared = sr.from_dlpack(w)
    w.data = torch.zeros(1, 3, dtype=torch.float64)
    assert (shared.tolist(), shared.dtype) == ([[0, 0, 0]], sr.float64)


@pytest.mark.parametrize(
    "write",
    [
        sr.exp_,
        lambda t: sr.add(1, torch.ones(3), out=t),
        lambda t: sr.from_dlpack(t).__setitem__(0, 5),
        lambda t: sr.jit(lambda: t.mul_(2))(),
        lambda t: sr.jit(lambda state: state["t"][1:].zero_())({"t": t}),
        lambda t: sr.vmap(lambda item: item.add_(1))(t),
        sr.compile("def f(x):\n    x += 1\n"),
    ],
)
def test_autograd_notices_every_write(write):
    t = torch.ones(3)
    loss = (torch.ones(3, requires_grad=True) * t).sum()
    write(t)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_reading_and_failing_leave_the_version():
    t, other = torch.ones(3), torch.ones(3)
    sr.add_(other, t)
    with pytest.raises(IndexError):
        sr.jit(lambda t, ids: t.add_(t[ids]))(t, torch.tensor([0, 1, 9]))
    assert t._version == 0


class LegacyArray:
    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack__(self):
        return torch.utils.dlpack.to_dlpack(self.tensor)


def test_only_an_immutable_librarys_legacy_capsule_is_read_only(python):
    t = torch.ones(2)
    sr.neg_(LegacyArray(t))
    assert t.tolist() == [-1, -1]
    script = """
import sys, types, numpy as np, serrate as sr
class Array:
    __dlpack__ = lambda self: np.ones(2).__dlpack__()
sys.modules["jax"] = types.SimpleNamespace(Array=Array)
for x in (Array(), sr.from_dlpack(Array())):
    try:
        sr.neg_(x)
    except RuntimeError as error:
        print("read-only" in str(error))
"""
    assert python(script).split() == ["True", "True"]


def jagged(offsets, dtype=torch.int64):
    return torch.nested.nested_tensor_from_jagged(torch.rand(6, 2), torch.tensor(offsets, dtype=dtype))


@pytest.mark.parametrize("x", [jagged([0, 2, 2, 6]), jagged([0, 5, 6], torch.int32)])
@pytest.mark.parametrize(
    "double",
    [
        sr.jit(lambda x: x * 2, returns="torch"),
        lambda x: (sr.mul(x, 4) / 2).torch(),
        lambda x: (sr.as_nested_tensor(x) * 2).torch(),
    ],
)
def test_a_jagged_result_has_its_arguments_offsets(x, double):
    result = double(x)
    assert result.offsets() is x.offsets()
    assert result._maybe_max_seqlen == x.offsets().diff().max()
    torch.testing.assert_close((result - x).unbind(), x.unbind())


def test_equal_offsets_are_told_apart():
    first, second = jagged([0, 2, 6]), jagged([0, 2, 6])
    results = [sr.neg(first), sr.neg(second), sr.flip(sr.masked_select(first, sr.positions(first, 1) > 0, dim=1), 1)]
    assert [each.torch().offsets() is x.offsets() for each, x in zip(results, (first, second, first), strict=True)] == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("returns", "cls"),
    [
        ("serrate", sr.Tensor),
        ("torch", torch.Tensor),
        ("numpy", np.ndarray),
        ("arrow", pa.Array),
        ("awkward", ak.Array),
        ("polars", pl.Series),
    ],
)
def test_returns(returns, cls):
    text = sr.compile("def f(x):\n    return x.sum(1), x.max(1)\n", returns=returns)
    decorated = sr.jit(returns=returns)(lambda x: (x.sum(1), x.max(1)))
    for kernel in (text, decorated, pickle.loads(pickle.dumps(text))):
        total, best = kernel(sr.tensor([[1, 2], [3]]))
        assert all(isinstance(each, cls) for each in (total, best.values, best.indices))
        assert np.asarray(total).tolist() == [3, 3]
    assert sr.jit(lambda x: text(x)[0].cumsum(0))(sr.tensor([[1, 2], [3]])).tolist() == [3, 6]


def test_returns_gives_a_written_argument_back_and_checks_its_value():
    t, array = torch.ones(2), np.ones(2)
    assert sr.jit(sr.neg_, returns="torch")(t) is t and sr.jit(sr.neg_, returns="numpy")(array) is array
    with pytest.raises(ValueError, match="'torch'"):
        sr.jit(sr.neg, returns="pytorch")
