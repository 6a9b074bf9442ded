"""Making tensors, dense, ragged and nested, and reading them."""

import copy
import gc
import pickle

import numpy as np
import pytest
import torch

import serrate as sr

DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 uint16 uint32 uint64".split()  # noqa: SIM905
NESTERS = pytest.mark.parametrize("nest", [sr.nested_tensor, sr.as_nested_tensor])


@pytest.mark.parametrize("data", [True, 3, 2.5, [], [[], []], [True, False], [True, 2], [1, 2.5], [[1, 2], [3, 4]]])
def test_lists_are_inferred_as_in_pytorch(data):
    ours, theirs = sr.tensor(data), torch.tensor(data)
    assert (ours.dtype, ours.shape, ours.tolist()) == (theirs.dtype, theirs.shape, theirs.tolist())


@pytest.mark.parametrize("name", DTYPES)
def test_every_dtype_holds_what_pytorch_holds(name):
    data = [0, 1, 100.7, 3.14159]
    expected = torch.tensor(data, dtype=torch.float64).to(getattr(torch, name))
    made = sr.tensor(data, dtype=getattr(sr, name))
    assert made.tolist() == expected.tolist()
    assert made.torch().dtype == expected.dtype
    assert pickle.loads(pickle.dumps(made)).tolist() == expected.tolist()
    assert pickle.loads(pickle.dumps(made.dtype)) is made.dtype


def test_tensor_copies_an_array():
    array = np.arange(3.0)
    made = sr.tensor(array)
    array[0] = 9
    assert (made.dtype, made.tolist()) == (sr.float64, [0, 1, 2])


def endless_list():
    loop = []
    loop.append(loop)
    return loop


@pytest.mark.parametrize(
    ("make", "error", "phrase"),
    [
        (lambda: sr.tensor([1, [2]]), ValueError, "both lists and numbers"),
        (lambda: sr.tensor(["a"]), TypeError, "not str"),
        (lambda: sr.tensor([None]), TypeError, "not NoneType"),
        (lambda: sr.tensor([1j]), TypeError, "real and imaginary"),
        (lambda: sr.tensor([300], dtype=sr.uint8), RuntimeError, "uint8 without overflow"),
        (lambda: sr.tensor(endless_list()), ValueError, "at most 16 dimensions"),
        (lambda: sr.tensor([1], device="gpu"), ValueError, "'gpu' is not a device"),
        (lambda: sr.tensor([1.0], requires_grad=True), RuntimeError, "no autograd"),
        (lambda: sr.Tensor(), TypeError, "serrate.tensor"),
        (lambda: sr.nested_tensor(3), TypeError, "Only lists"),
        (lambda: sr.nested_tensor([torch.ones(2), torch.ones(2, 2)]), RuntimeError, "must have the same dimension"),
        (lambda: sr.ragged([1, 2]), TypeError, "either offsets or lengths"),
        (lambda: sr.ragged([1, 2], []), ValueError, "cannot be empty"),
        (lambda: sr.ragged([1, 2], [0, 3]), ValueError, "past the 2"),
        (lambda: sr.ragged([1, 2], [0, 2, 1]), ValueError, "decrease"),
        (lambda: sr.ragged([1, 2], [-1, 1]), ValueError, "below zero"),
        (lambda: sr.ragged([1, 2], [0.0, 2.0]), TypeError, "must be integers"),
        (lambda: sr.ragged([1, 2], [[0, 3], [0, 1, 2]]), ValueError, "past the 2"),
        (lambda: sr.ragged([1, 2], lengths=[3, -1]), ValueError, "row 1 has the negative length"),
        (lambda: sr.ragged([1, 2], lengths=[2**63 - 1] * 2 + [4]), ValueError, "row 1 has the impossible length"),
        (lambda: sr.ragged([1, 2], lengths=[1]), ValueError, "add up to 1"),
        (lambda: sr.tensor([1, 2]).item(), RuntimeError, "2 elements"),
        (lambda: bool(sr.tensor([1, 2])), RuntimeError, "ambiguous"),
        (lambda: sr.tensor([1, 2]).size(1), IndexError, r"range of \[-1, 0\]"),
        (lambda: sr.tensor([1, 2]).offsets(), RuntimeError, "only a ragged dimension"),
    ],
)
def test_refusals(make, error, phrase):
    with pytest.raises(error, match=phrase):
        make()


@NESTERS
@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([[1, 2], [], [3]], sr.int64),
        ([[], [1], [2.5, 3]], sr.float32),
        ([[np.int64(1), np.int32(2)], [np.int64(3)]], sr.int64),
        ([[np.float64(1.5)], [np.float32(2), np.float64(3)]], sr.float32),
        ([[], []], sr.float32),
        ([[[1, 2], []], [], [[3]]], sr.int64),
    ],
)
def test_nested_lists(nest, data, dtype):
    nested = nest(data)
    assert (nested.dtype, nested.tolist(), nested.layout) == (dtype, data, sr.jagged)
    assert [component.tolist() for component in nested.unbind()] == data
    cast = nest(data, dtype=torch.float64, device=torch.device("cpu"))
    assert (cast.dtype, cast.device, cast.tolist()) == (sr.float64, "cpu", data)


@NESTERS
@pytest.mark.parametrize("convert", [lambda x: x, torch.Tensor.numpy, sr.from_dlpack])
@pytest.mark.parametrize(
    "shapes",
    [
        [(2, 3), (2, 2)],
        [(2, 0), (3, 0)],
        [(0, 3), (0, 2)],
        [(2, 3), (3, 2)],
        [(2, 3), (2, 3)],
        [(2, 4, 1), (0, 4, 3)],
        [(), ()],
    ],
)
def test_unbind_gives_the_components_back(nest, convert, shapes):
    components = [torch.rand(shape) for shape in shapes]
    nested = nest(list(map(convert, components)))
    for each in (nested, nested * 1, pickle.loads(pickle.dumps(nested)), copy.deepcopy(nested)):
        torch.testing.assert_close([part.torch() for part in each.unbind()], components, rtol=0, atol=0)


@pytest.mark.parametrize("convert", [lambda x: x, torch.Tensor.tolist])
def test_sizes_of_nested_tensors(convert):
    nested = sr.nested_tensor([convert(torch.ones(2, 3)), convert(torch.ones(3, 2))])
    assert (nested.size(0), nested.dim(), nested.shape, nested.numel()) == (2, 3, (2, None, None), 12)
    assert [part.shape for part in nested] == [(2, 3), (3, 2)]
    with pytest.raises(RuntimeError, match="Given dimension 1 is irregular and does not have a size"):
        nested.size(1)
    assert sr.nested_tensor([convert(torch.ones(2, 3))] * 4).size() == (4, 2, 3)
    assert sr.nested_tensor([2]).size(0) == 1


@NESTERS
def test_an_empty_nested_tensor_is_like_an_empty_tensor(nest):
    nested, dense = nest([]), sr.tensor([])
    for name in ("dtype", "device", "layout", "requires_grad"):
        assert getattr(nested, name) == getattr(dense, name)
    assert (nested.dim(), nested.unbind(), nested.device) == (dense.dim(), (), torch.tensor([]).device)


def test_ragged_shares_values_and_offsets():
    values, offsets = np.arange(12.0).reshape(6, 2), np.array([1, 3, 3, 5], np.int32)
    x = sr.ragged(values, offsets)
    assert (x.shape, x.tolist()) == ((3, None, 2), [values[1:3].tolist(), [], values[3:5].tolist()])
    assert np.shares_memory(x.values().numpy(), values)
    assert np.shares_memory(x.offsets().numpy(), offsets)
    assert not x.offsets().numpy().flags.writeable
    with pytest.raises(RuntimeError, match="read-only"):
        x.offsets().add_(1)


def test_several_levels():
    expected = [[[1], [2, 3]], [], [[], [4]]]
    x = sr.ragged([1, 2, 3, 4], [[0, 2, 2, 4], np.array([0, 1, 3, 3, 4], np.uint8)])
    assert x.tolist() == expected
    assert sr.ragged([1, 2, 3, 4], lengths=[np.array([2, 0, 2], np.int32), [1, 2, 0, 1]]).tolist() == expected
    assert sr.ragged(x.values(), x.offsets()).tolist() == expected
    assert sr.ragged(x, [1, 3]).tolist() == [expected[1:]]
    assert (x[2].tolist(), x[1:].tolist(), x[2, 1].tolist()) == (expected[2], expected[1:], [4])


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[1],
        lambda x: x[-1, ::2, None],
        lambda x: x[..., 1:100],
        lambda x: x[5:],
        lambda x: x[x.argmin()],
        lambda x: x[np.int64(1), 0, 0],
        lambda x: x.transpose(0, -1)[1:],
        lambda x: x.permute(2, 0, 1),
        lambda x: x.unsqueeze(1).squeeze(),
        lambda x: x.flatten(1),
        lambda x: x[0].T,
        lambda x: x.mT.flatten(),
        lambda x: x.select(1, -1),
        lambda x: x.unbind(2)[1],
        lambda x: x[[1, 0]],
        lambda x: x.float().contiguous(),
        lambda x: x.mT.contiguous(),
    ],
)
def test_writes_reach_the_base_just_when_they_do_in_pytorch(view):
    theirs = torch.arange(24.0).reshape(2, 3, 4)
    ours = sr.tensor(theirs)
    our_view, their_view = view(ours).add_(100), view(theirs).add_(100)
    torch.testing.assert_close((ours.torch(), our_view.torch()), (theirs, their_view))


def test_assignment_to_parts():
    x = sr.nested_tensor([[1, 2], [3], [4, 5, 6]])
    x[2] += 10
    x[0, 1] = 7
    x[:, :1] = 0
    assert x.tolist() == [[0, 7], [0], [0, 15, 16]]
    matrices = sr.nested_tensor([torch.ones(1, 2), torch.ones(2, 1)])
    matrices[...] += 1
    matrices[1][:, 0] *= 2
    assert matrices.tolist() == [[[2, 2]], [[4], [4]]]
    assert x.select(1, 1, default=0).add_(1).tolist() == [8, 1, 16]


def test_writes_reach_a_ragged_tensor_through_views_that_have_no_layout():
    r = sr.nested_tensor([[3, 1, 2], [], [5, 4]])
    r[:, 1:] *= 2
    assert r.tolist() == [[3, 2, 4], [], [5, 8]]
    tails = r[:, 1:]
    assert tails.add_(1) is tails
    tails[::2][:, 0] = 0
    r.unsqueeze(1).neg_()
    assert r.tolist() == [[-3, 0, -5], [], [-5, 0]]
    r[:, 1:].contiguous().zero_()
    assert r.tolist() == [[-3, 0, -5], [], [-5, 0]]
    with pytest.raises(RuntimeError, match="read-only"):
        sr.jit(lambda x: x.add_(1))(tails)  # a kernel would write only the copy


def test_views_outlive_a_resize():
    x = sr.tensor([1.0, 2.0])
    view, array = x[1:], x.numpy()
    sr.add(sr.tensor([[1.0] * 99]), 1, out=x)
    del x
    gc.collect()
    assert (view.tolist(), array.tolist()) == ([2], [1, 2])


def test_a_long_chain_of_views_is_released():
    x = sr.tensor(range(30001))
    for _ in range(30000):
        x = x[1:]
    assert x.item() == 30000


def test_repr():
    assert repr(sr.tensor(0.1)) == "Tensor(0.1, shape=(), dtype=float32)"
    assert repr(sr.nested_tensor([[1, 2], [], [3]])[1:]) == "Tensor([[],\n        [3]], shape=(2, None), dtype=int64)"
    long = sr.from_dlpack(np.arange(5000)[::-1])
    assert repr(long) == "Tensor([4999, 4998, 4997, ..., 2, 1, 0], shape=(5000,), dtype=int64)"
    assert f"{sr.tensor(2.5):.2f} {sr.float32} {sr.jagged}" == "2.50 serrate.float32 serrate.jagged"
