"""Arrow's extension types, buffers that are not aligned, and the cost of a slice."""

import itertools
import json

import numpy as np
import pyarrow as pa
import pytest
import torch

import serrate as sr

identity = sr.jit(lambda x: x)


def assert_reads_as(array, expected):
    """Whole, sliced, and as streams of one, several and no chunks."""
    for source, rows in [
        (array, expected),
        (array[1:], expected[1:]),
        (array[1:2], expected[1:2]),
        (array[2:2], []),
        (pa.chunked_array([array[1:]]), expected[1:]),
        (pa.chunked_array([array[2:], array[:0], array[:2]]), expected[2:] + expected[:2]),
        (pa.chunked_array([], array.type), []),
    ]:
        tensor = sr.from_arrow(source)
        assert tensor.tolist() == identity(source).tolist() == rows
        assert (tensor.dtype, tensor.dim()) == (sr.from_arrow(array).dtype, sr.from_arrow(array).dim())


def assert_reads_inside_lists_too(array, expected):
    assert_reads_as(array, expected)
    rows = [expected[1:3], [], expected[3:4], expected[4:6]]
    for kind, width in [(pa.ListArray, pa.int32()), (pa.LargeListArray, pa.int64())]:
        assert_reads_as(kind.from_arrays(pa.array([0, 2, 2, 3, 5], width), array[1:]), rows)
    assert_reads_as(pa.FixedSizeListArray.from_arrays(array, 2), [expected[0:2], expected[2:4], expected[4:6]])


@pytest.mark.parametrize("dtype", [np.float32, np.bool_])
@pytest.mark.parametrize(
    ("shape", "permutation"),
    [((5,), None), ((2, 3), None), ((1, 3), (1, 0)), *(((2, 3, 4), each) for each in itertools.permutations(range(3)))],
)
def test_fixed_shape_tensors(shape, permutation, dtype):
    stored = np.random.default_rng(1).integers(0, 2 if dtype is np.bool_ else 99, (6, *shape)).astype(dtype)
    names = ['"shape": [9]', "permutation", "\\"][: len(shape)]
    kind = pa.fixed_shape_tensor(pa.from_numpy_dtype(dtype), shape, dim_names=names, permutation=permutation)
    array = pa.ExtensionArray.from_storage(kind, pa.FixedSizeListArray.from_arrays(stored.ravel(), stored[0].size))
    expected = stored.transpose(0, *(1 + dim for dim in permutation or range(len(shape))))
    assert_reads_inside_lists_too(array, expected.tolist())
    assert dtype is np.bool_ or np.shares_memory(sr.from_arrow(array).numpy(), stored)


class Labelled:
    """An array under any extension's name and metadata, which PyArrow would check."""

    def __init__(self, storage, name, metadata):
        self.storage = storage
        self.field = pa.field(
            "", storage.type, True, {"ARROW:extension:name": name, "ARROW:extension:metadata": metadata}
        )

    def __arrow_c_array__(self, requested_schema=None):
        return self.field.__arrow_c_schema__(), self.storage.__arrow_c_array__()[1]


def tensors_described_by(metadata, size=6):
    return Labelled(pa.array([list(range(size))], pa.list_(pa.int8(), size)), "arrow.fixed_shape_tensor", metadata)


@pytest.mark.parametrize(
    ("metadata", "size", "shape"),
    [
        (json.dumps({"permutation": [1, 0], "other": {"shape": [6]}, "shape": [2, 3]}, indent=2), 6, (1, 3, 2)),
        ('{"shape":[3,2],"dim_names":null,"permutation":null}', 6, (1, 3, 2)),
        ('{"shape":[]}', 1, (1,)),
        ('{"shape":[2,0],"permutation":[1,0]}', 0, (1, 0, 2)),
    ],
)
def test_metadata_as_others_write_it(metadata, size, shape):
    assert tuple(sr.from_arrow(tensors_described_by(metadata, size)).shape) == shape


@pytest.mark.parametrize(
    "metadata",
    [
        *("", "{}", '{"shape":[2,3', '{"shape":[2,4]}', '{"shape":[-2,-3]}', '{"shape":[2.0,3]}', '{"shape\\'),
        *(f'{{"shape":[2,3],"permutation":{order}}}' for order in ([0, 0], [0], [0, 99], [2, 1, 0])),
        json.dumps({"shape": [6] + [1] * 40}),
        json.dumps({"shape": [6, 10**30]}),
    ],
)
def test_bad_metadata_is_refused(metadata):
    with pytest.raises(ValueError, match="fixed-shape tensor of 6 items needs a shape"):
        sr.from_arrow(tensors_described_by(metadata))


@pytest.mark.parametrize("stored", [[1, 0, 1, 1, 0, 0], [2, 0, -1, 1, 0, -128]])
def test_bool8(stored):
    array = pa.ExtensionArray.from_storage(pa.bool8(), pa.array(stored, pa.int8()))
    expected = [each != 0 for each in stored]
    assert_reads_inside_lists_too(array, expected)
    tensor = sr.from_arrow(array)
    assert tensor.dtype == sr.bool and tensor.numpy().view(np.uint8).tolist() == expected


def test_an_unknown_extension_is_its_storage():
    assert sr.from_arrow(Labelled(pa.array([[1, 2], []]), "example.metres", "{")).tolist() == [[1, 2], []]


def shifted(values, dtype, by):
    """The values in memory that is `by` bytes past an aligned address."""
    raw = np.asarray(values, dtype).view(np.uint8)
    room = np.zeros(raw.size + 8, np.uint8)
    room[by : by + raw.size] = raw
    return room[by : by + raw.size].view(dtype)


@pytest.mark.parametrize(("outer", "inner", "values"), list(itertools.product([0, 1], [0, 4], [0, 3])))
def test_unaligned_buffers(outer, inner, values):
    def level(kind, length, contents, *children):
        return pa.Array.from_buffers(kind, length, [None, pa.py_buffer(contents)], children=list(children) or None)

    items = level(pa.float64(), 20, shifted(range(20), np.float64, values))
    pairs = pa.FixedSizeListArray.from_arrays(items, 2)[1:]
    rows = level(pa.large_list(pairs.type), 5, shifted([1, 2, 2, 5, 6, 8], np.int64, inner), pairs)
    groups = level(pa.list_(rows.type), 3, shifted([1, 3, 3, 5], np.int32, outer), rows)
    for array in (items, pairs, rows, groups):
        assert_reads_as(array, array.to_pylist())


@pytest.mark.parametrize("offsets", [[2, 1, 3], [1, -5, 3], [0, 9, 3]])
def test_unaligned_offsets_are_checked(offsets):
    buffers = [None, pa.py_buffer(shifted(offsets, np.int32, 1))]
    with pytest.raises(ValueError, match="decrease"):
        sr.from_arrow(pa.Array.from_buffers(pa.list_(pa.int64()), 2, buffers, children=[pa.array([1, 2, 3])]))


@pytest.mark.parametrize("offer", [lambda x: x, lambda x: x.__dlpack__(), lambda x: x.__dlpack__(max_version=(1, 0))])
def test_unaligned_arrays_are_read_and_never_written(offer):
    array = shifted(range(12), np.float32, 1).reshape(3, 4)[:, ::2]
    tensor = sr.from_dlpack(offer(array))
    assert (tensor + 1).tolist() == (array + 1).tolist()
    with pytest.raises(RuntimeError, match="read-only"):
        tensor.add_(1)


def test_an_unaligned_pytorch_tensor_is_read_afresh():
    array = shifted(range(4), np.float32, 1)
    tensor = torch.frombuffer(array, dtype=torch.float32)
    kernel = sr.jit(lambda x: x + tensor)
    for first in (0, 10):
        array[0] = first
        assert kernel(tensor).tolist() == (2 * array).tolist()
    with pytest.raises(RuntimeError, match="read-only"):
        sr.jit(lambda x: x.add_(1))(tensor)


def test_a_slice_of_booleans_holds_only_its_own():
    flags = np.random.default_rng(2).random(40_000) < 0.5
    rows = pa.ListArray.from_arrays(np.arange(0, 40_001, 4, dtype=np.int32), flags)
    groups = pa.ListArray.from_arrays(np.arange(0, 10_001, 5, dtype=np.int32), rows)
    last = sr.from_arrow(rows[-3:])
    assert last.tolist() == rows[-3:].to_pylist() and last.values().shape[0] == 12
    assert len(sr.from_arrow(groups[-3:]).arrow().values.values) == 60
    assert_reads_as(groups[-4:], groups[-4:].to_pylist())
