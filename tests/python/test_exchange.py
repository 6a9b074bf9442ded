"""Exchange with NumPy, PyTorch, Arrow and Awkward: the same memory, its owner alive, and clear refusals."""

import gc
import weakref

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import serrate as sr

identity = sr.jit(lambda x: x)
ROWS = [[1.0, 2.0], [], [3.0, 4.0, 5.0], [6.0]]


class Producer:
    """Has nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class LegacyProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


WAYS_IN = pytest.mark.parametrize(
    "offer",
    [
        lambda array: array,
        Producer,
        LegacyProducer,
        lambda array: array.__dlpack__(),
        lambda array: array.__dlpack__(max_version=(1, 0)),
    ],
)


@WAYS_IN
@pytest.mark.parametrize("view", [lambda a: a, lambda a: a.T, lambda a: a[::-1, 1::2], lambda a: a[1, 2, ...]])
def test_dlpack_shares_any_strides(offer, view):
    array = view(np.arange(12.0).reshape(3, 4))
    x = sr.from_dlpack(offer(array))
    x += 1
    assert x.tolist() == array.tolist() == x.torch().tolist()
    for back in (x.numpy(), np.asarray(x), np.from_dlpack(x)):
        assert np.shares_memory(back, array)
        assert back.strides == array.strides


@WAYS_IN
@pytest.mark.parametrize(
    "export", [sr.Tensor.numpy, sr.Tensor.torch, sr.Tensor.arrow, sr.Tensor.awkward, sr.Tensor.__dlpack__]
)
def test_the_owner_lives_just_as_long_as_it_is_needed(offer, export):
    array = np.arange(4.0)
    owner = weakref.ref(array)
    exported = export(sr.from_dlpack(offer(array)))
    del array
    gc.collect()
    assert owner() is not None
    del exported
    gc.collect()
    assert owner() is None


def test_a_capsule_is_consumed_once():
    capsule = torch.utils.dlpack.to_dlpack(torch.ones(2))
    assert sr.from_dlpack(capsule).tolist() == [1, 1]
    with pytest.raises(RuntimeError, match="only once"):
        sr.from_dlpack(capsule)


def test_bfloat16():
    original = torch.tensor([1.5, -3.25], dtype=torch.bfloat16)
    x = sr.from_dlpack(Producer(original))
    assert (x.dtype, x.tolist()) == (sr.bfloat16, [1.5, -3.25])
    assert torch.from_dlpack(x).data_ptr() == torch.from_dlpack(x.__dlpack__()).data_ptr() == original.data_ptr()


@pytest.mark.parametrize("offer", [lambda array: array, Producer])
def test_read_only_stays_read_only(offer):
    array = np.frombuffer(bytes(48)).reshape(2, 3)
    x = sr.from_dlpack(offer(array))
    assert (x + 1).tolist() == (array + 1).tolist()
    assert not np.from_dlpack(x).flags.writeable
    assert np.from_dlpack(x, copy=True).flags.writeable
    with pytest.raises(RuntimeError, match="read-only"):
        x.add_(1)
    with pytest.raises(BufferError, match="read-only"):
        x.__dlpack__()
    x.torch().add_(1)
    assert array[0, 0] == 0


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (np.array([(1, 2.5), (3, 4.5)], dtype="i1,f8")["f1"], [2.5, 4.5]),
        (np.ma.array([1, 2]), [1, 2]),
        (np.empty((0, 3)), []),
        (torch.empty(2, 0), [[], []]),
        (torch.tensor([1 + 2j]).conj().imag, [-2]),
        (torch.nested.nested_tensor([torch.ones(1, 2), torch.zeros(2, 1)]), [[[1, 1]], [[0], [0]]]),
        (
            torch.nested.nested_tensor_from_jagged(torch.arange(5), torch.tensor([0, 3, 5]), torch.tensor([1, 2])),
            [[0], [3, 4]],
        ),
        (
            torch.nested.nested_tensor_from_jagged(torch.eye(2), torch.tensor([0, 2])).transpose(1, 2),
            [[[1, 0], [0, 1]]],
        ),
    ],
)
def test_awkward_layouts_of_numpy_and_pytorch(array, expected):
    assert identity(array).tolist() == expected


def test_jagged_tensors_share_their_values():
    jagged = torch.nested.nested_tensor([torch.ones(2, 3), torch.ones(1, 3)], layout=torch.jagged)
    x = sr.as_nested_tensor(jagged).mul_(2)
    assert (x.shape, jagged.values().sum()) == ((2, None, 3), 18)
    back = x[1:].torch()
    assert back.layout == torch.jagged
    assert back.values().data_ptr() == jagged.values()[2:].data_ptr()
    assert back.sum(1).tolist() == [[2, 2, 2]]
    assert sr.sum(jagged, 1).tolist() == jagged.sum(1).tolist()


def test_other_nested_shapes_go_to_pytorch_too():
    components = [torch.rand(2, 3), torch.rand(3, 2)]
    torch.testing.assert_close(list(sr.nested_tensor(components).torch().unbind()), components)


ARROW_ARRAYS = [
    pa.array([1, 2, 3, 4], pa.uint16()),
    pa.array([True, False, True] * 5),
    pa.array(ROWS, pa.list_(pa.float32())),
    pa.array(ROWS, pa.large_list(pa.float64())),
    pa.array([[True], [], [False, True] * 5, [True]]),
    pa.array([[1, 2], [3, 4], [5, 6], [7, 8]], pa.list_(pa.int8(), 2)),
    pa.array([[[1], []], [], [[2, 3]], [[4], [5]]], pa.list_(pa.large_list(pa.int32()))),
    pa.array([[[1, 2]], [], [[3, 4], [5, 6]], [[7, 8]]], pa.list_(pa.list_(pa.int16(), 2))),
    pa.array([[[1], []], [[2, 3], [4]], [[], []], [[5], [6]]], pa.list_(pa.list_(pa.int64()), 2)),
    pa.ListArray.from_arrays([1, 2, 2, 4, 4], pa.array([None, None, 1, 2, 3, None]).slice(1)),
]


@pytest.mark.parametrize("whole", ARROW_ARRAYS, ids=lambda array: str(array.type))
@pytest.mark.parametrize("part", [slice(None), slice(1, 3), slice(3, None), slice(2, 2)])
def test_arrow_both_ways(whole, part):
    array = whole[part]
    x = sr.from_arrow(array)
    back = x.arrow()
    back.validate(full=True)
    assert x.tolist() == identity(array).tolist() == x.awkward().tolist() == array.to_pylist()
    assert back.equals(array)
    chunked = pa.chunked_array([array, whole[:0], whole])
    assert sr.from_arrow(chunked).tolist() == chunked.to_pylist()
    assert sr.from_arrow(pa.chunked_array([], whole.type)).shape[1:] == x.shape[1:]


@pytest.mark.parametrize("wrap", [lambda array: array, lambda array: pa.chunked_array([array])])
def test_arrow_is_not_copied(wrap):
    array = pa.array(ROWS)[1:]
    back = sr.from_arrow(wrap(array)).arrow()
    assert back.values.buffers()[1].address == array.values.buffers()[1].address
    assert back.buffers()[1].address == array.buffers()[1].address + 4


def test_arrow_from_parquet(tmp_path):
    pq.write_table(pa.table({"x": ROWS * 3}), tmp_path / "x.parquet", row_group_size=5)
    column = pq.read_table(tmp_path / "x.parquet")["x"]
    assert column.num_chunks == 3
    assert sr.sum(column[2:], 1).tolist() == list(map(sum, (ROWS * 3)[2:]))


def test_arrow_oddities():
    assert sr.from_arrow(pa.array([[], []])).tolist() == [[], []]
    assert sr.from_arrow(pa.array([None, [1], [None]])[1:2]).tolist() == [[1]]
    strided = sr.ragged(np.arange(8).reshape(4, 2)[:, ::-1], [1, 2, 4])
    assert pa.array(strided).to_pylist() == strided.tolist()


@pytest.mark.parametrize(
    "array",
    [
        ak.Array(ROWS),
        ak.Array(ROWS)[1:],
        ak.Array(ROWS)[[2, 0, 2]],
        ak.Array(ROWS)[:, 1:],
        ak.Array([[[1], []], [], [[2, 3]]])[1:],
        ak.Array([[1, None], [2]])[1:],
        ak.Array([[], []]),
        ak.Array([[{"pt": 1.5}], []]).pt,
        ak.to_regular(ak.Array([[[1], []], [[2], [3, 4]]]), axis=1),
        ak.from_numpy(np.arange(12).reshape(2, 3, 2), regulararray=True),
        ak.from_arrow(pa.array(ROWS)),
    ],
)
def test_awkward_both_ways(array):
    assert identity(array).tolist() == identity(array).awkward().tolist() == array.tolist()


def test_awkward_is_not_copied():
    array = ak.Array(ROWS)
    back = sr.as_nested_tensor(array).awkward()
    assert np.shares_memory(back.layout.content.data, array.layout.content.data)
    assert np.shares_memory(back.layout.offsets.data, array.layout.offsets.data)


@pytest.mark.parametrize(
    ("array", "error", "advice"),
    [
        (pa.array([[1], None]), ValueError, "fill_null"),
        (pa.chunked_array([[[1]], [[None, 2]]]), ValueError, "fill_null"),
        (pa.array([[None]]), ValueError, "fill_null"),
        (pa.array(["a"]), TypeError, "cast it"),
        (pa.array([1]).dictionary_encode(), TypeError, "decode"),
        (pa.table({"a": [1]}), TypeError, "each column"),
        (ak.Array([[1, None]]), ValueError, "fill_none"),
        (ak.Array([{"a": 1}]), TypeError, "each numeric field"),
        (ak.Array(["text"]), TypeError, "not supported"),
        (np.ma.array([1, 2], mask=[0, 1]), ValueError, "filled"),
        (np.ones(2, np.complex64), TypeError, "real and imaginary"),
        (torch.ones(2, dtype=torch.complex64), TypeError, "real and imaginary"),
        (Producer(np.ones(2, np.complex64)), TypeError, "real and imaginary"),
        (np.ones(2, ">f4"), ValueError, "byte order.*astype"),
        (np.array(["a"]), TypeError, "not supported"),
        (torch.ones(2, requires_grad=True), RuntimeError, "detach"),
        (torch.ones(2, device="meta"), NotImplementedError, "cpu"),
        (torch.eye(2).to_sparse(), TypeError, "to_dense"),
    ],
)
def test_refusals_say_what_to_do(array, error, advice):
    with pytest.raises(error, match=advice):
        identity(array)


def test_a_parameter_is_taken_while_autograd_is_off():
    with torch.no_grad():
        assert identity(torch.nn.Parameter(torch.ones(2))).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("export", "error", "advice"),
    [
        (lambda: np.asarray(sr.nested_tensor(ROWS)), ValueError, "to_padded_tensor"),
        (lambda: np.from_dlpack(sr.nested_tensor(ROWS)), BufferError, "values and the offsets"),
        (lambda: sr.tensor([1], sr.bfloat16).numpy(), TypeError, "float"),
        (lambda: sr.tensor([1], sr.bfloat16).arrow(), TypeError, "float32"),
        (lambda: sr.tensor(1).arrow(), ValueError, "needs a dimension"),
        (lambda: sr.tensor([1]).__dlpack__(dl_device=(2, 0)), BufferError, "device"),
    ],
)
def test_refused_exports(export, error, advice):
    with pytest.raises(error, match=advice):
        export()
