"""How often a warm call on CUDA waits, and how many bytes go to or from the host; and calls in CUDA graphs."""

import contextlib
import gc
from ctypes import byref, c_uint64, c_void_p

import numpy as np
import pytest
import torch
from cuda_neighbours import CudaJagged, CudaTensor

import serrate as sr

WIDTH = 4


def offsets_of(row_count, seed=0):
    lengths = np.random.default_rng(seed).integers(0, 6, row_count)
    lengths[row_count // 2] = min(5 * row_count, 100)
    return np.concatenate([[0], lengths.cumsum()])


def arguments(row_count, device):
    offsets, draw = offsets_of(row_count), np.random.default_rng(1)
    values = {
        "x": draw.standard_normal(offsets[-1], np.float32),
        "items": draw.standard_normal((offsets[-1], WIDTH), np.float32),
        "ids": draw.integers(0, 7, offsets[-1]),
    }
    dense = {
        "table": draw.standard_normal((7, WIDTH), np.float32),
        "query": draw.standard_normal((row_count, WIDTH), np.float32),
        "keys": draw.integers(0, 7, row_count),
    }
    on_device = sr.tensor(offsets, device=device)
    made = {name: sr.ragged(sr.tensor(each, device=device), on_device) for name, each in values.items()}
    return made | {name: sr.tensor(each, device=device) for name, each in dense.items()} | {"scale": sr.tensor(2.0)}


def pool(items, query):
    return (sr.softmax((items * query[:, None]).sum(2, keepdim=True), 1) * items).sum(1)


def attend(items):
    return sr.scaled_dot_product_attention(items, items, items)


# Each with its waits.
KERNELS = {
    "softmax": (lambda x: sr.softmax(x, 1), 0),
    "a scalar on the CPU": (lambda x, scale: x * scale, 0),
    "pooling": (pool, 0),
    "attention": (attend, 0),
    "softmax's gradient": (lambda x: sr.grad(lambda x: sr.softmax(x, 1).square().sum())(x), 0),
    "pooling's gradient": (lambda items, query: sr.grad(lambda x: pool(x, query).square().sum())(items), 0),
    "attention's gradient": (lambda items: sr.grad(lambda x: attend(x).square().sum())(items), 0),
    "slices and joins": (lambda x: sr.cat([x[:, 1:], x[:, :2]], 1), 0),
    "look-up": (lambda table, ids: table[ids].sum(1), 1),
    "filter": (lambda x: sr.masked_select(x, x > 0, dim=1), 1),
    "dense filter": (lambda keys: keys[keys > 2], 1),
    "sort": (lambda x: x.sort(1).values, 0),
    "histogram": (lambda keys: sr.histc(keys.float(), 8, 0, 8), 0),
    "sums by key": (lambda table, keys, query: table.index_add(0, keys, query), 2),
    "group-by": (lambda query, keys: sr.group_by(query, keys, 7), 2),
    "unique": (lambda keys: sr.unique(keys), 1),
}


def call_on(name, given):
    function = KERNELS[name][0]
    kernel, names = sr.jit(function), function.__code__.co_varnames[: function.__code__.co_argcount]
    return lambda: kernel(*(given[each] for each in names))


def traffic(seen, call):
    before = seen.waits, seen.host_bytes
    result = call()
    return (seen.waits - before[0], seen.host_bytes - before[1]), result


def assert_close(got, wanted):
    got = got.cpu()
    assert got.shape == wanted.shape and (not got.is_nested or got.offsets().tolist() == wanted.offsets().tolist())
    np.testing.assert_allclose(got.values().numpy(), wanted.values().numpy(), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", KERNELS)
def test_a_warm_call(seen, name):
    sr.empty_cache()  # or a full pool may shed some
    counts = []
    for row_count in (2, 4) if "attention" in name else (9, 200):
        call = call_on(name, arguments(row_count, "cuda"))
        call()
        count, result = traffic(seen, call)
        counts.append(count)
        assert_close(result, call_on(name, arguments(row_count, "cpu"))())
    (waits, host_bytes), larger = counts
    assert waits == larger[0] == KERNELS[name][1]
    assert max(host_bytes, larger[1]) <= 1024 * waits


def test_remembered_rows_are_those_of_the_same_numbers_and_rows():
    kernel = sr.jit(lambda x, y, n: sr.cat([x[:, :n], y], 1))
    x, y, z = [[1, 2, 3], [4]], [[5], [6, 7]], [[5, 6], [7]]
    on_device = [sr.tensor(rows, device="cuda") for rows in (x, y, z)]
    for n in [*range(20), 1, 2]:
        for other, rows in zip(on_device, (x, y, z), strict=True):
            assert kernel(on_device[0], other, n).tolist() == [a[:n] + b for a, b in zip(x, rows, strict=True)]


def test_offsets_are_checked_compared_and_passed_on_where_they_are(seen):
    offsets = offsets_of(3000)
    first, second = sr.tensor(offsets, device="cuda"), sr.tensor(offsets.astype(np.int32) + 5, device="cuda")
    values = sr.tensor(np.arange(offsets[-1] + 5, dtype=np.float32), device="cuda")

    def job():
        total = sr.ragged(values, first) + sr.ragged(values, second)
        kept = sr.masked_select(total, total % 3 == 0, dim=1)
        return kept.shape, kept.values().shape, kept.sum(1)

    (waits, host_bytes), (*_, sums) = traffic(seen, job)
    assert waits <= 5 and host_bytes < 2048
    total = 2 * np.arange(offsets[-1]) + 5
    assert sums.tolist() == [row[row % 3 == 0].sum() for row in np.split(total, offsets[1:-1])]


@pytest.mark.parametrize(
    ("row", "offset", "message"),
    [(0, -1, "start at -1, below zero"), (701, 0, "row 700 ends at 0"), (1000, 10**6, "run to 1000000, past the")],
)
def test_bad_offsets_on_the_device_are_named(row, offset, message):
    offsets = offsets_of(1000)
    values = sr.tensor(np.zeros(offsets[-1], np.float32), device="cuda")
    offsets[row] = offset
    with pytest.raises(ValueError, match=message):
        sr.ragged(values, sr.tensor(offsets, device="cuda"))


def test_rows_that_differ_on_the_device_are_named():
    values = sr.tensor([1.0, 2.0, 3.0, 4.0], device="cuda")
    a, b = (sr.ragged(values, sr.tensor(offsets, device="cuda")) for offsets in ([0, 1, 2, 4], [0, 1, 3, 4]))
    with pytest.raises(RuntimeError, match="row 1"):
        a + b


def test_pytorchs_offsets_are_checked_once_and_given_back(seen, library, torch_stream, monkeypatch):
    monkeypatch.setattr(torch, "from_dlpack", sr.from_dlpack)
    monkeypatch.setattr(torch.nested, "nested_tensor_from_jagged", lambda *parts, **_: parts)
    values = CudaTensor.upload(library, np.array([1, 2, 3, 4, 5], np.float32))
    offsets = CudaTensor.upload(library, np.array([0, 2, 2, 5]))
    kernel = sr.jit(lambda x, y: (x + y).cumsum(1), returns="torch")

    def call():
        return kernel(CudaJagged.of(values, offsets), CudaJagged.of(values, offsets))

    call()
    count, (sums, given_back) = traffic(seen, call)
    assert (count, sums.tolist()) == ((0, 0), [2, 6, 6, 14, 24]) and given_back is offsets

    offsets[1] = 1
    changed = offsets.numpy()
    library.call("cuMemcpyHtoDAsync_v2", *map(c_void_p, (offsets.address, changed.ctypes.data, 32)), library.stream)
    assert call()[0].tolist() == [2, 4, 6, 14, 24]


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64])
@pytest.mark.parametrize(
    "view", [lambda x: x.permute(2, 0, 1), lambda x: x[::2, 1:, ::3], lambda x: x[:, :1].expand(5, 9, 7)]
)
def test_a_strided_copy_is_one_launch(seen, dtype, view):
    array = np.arange(5 * 6 * 7).astype(dtype).reshape(5, 6, 7)
    strided = view(sr.tensor(array, device="cuda"))
    launches, copies = seen.launches, seen.copies
    packed = strided.contiguous()
    assert (seen.launches - launches, seen.copies - copies) == (1, 0)
    assert packed.tolist() == view(torch.from_numpy(array)).tolist()


def test_the_pool_can_be_emptied(seen):
    gc.collect()
    sr.empty_cache()
    x = sr.tensor(np.zeros(1 << 16, np.float32), device="cuda")
    held = seen.allocated_bytes
    del x
    assert seen.allocated_bytes == held
    sr.empty_cache()
    assert seen.allocated_bytes == held - (4 << 16)


@contextlib.contextmanager
def captured(library, torch_stream):
    """As torch.cuda.graph(), on a stream that has done nothing yet. Gives the graph."""
    sr.synchronize("cuda")
    graph, stream = c_void_p(), library.new_stream()
    torch_stream[0] = stream.value
    library.call("cuStreamBeginCapture_v2", stream, 0)
    try:
        yield graph
    finally:
        library.call("cuStreamEndCapture", stream, byref(graph))
        torch_stream[0] = library.stream.value


@pytest.mark.parametrize("name", ["softmax", "pooling's gradient", "slices and joins"])
def test_a_graph_replays_a_call_on_new_values(library, torch_stream, name):
    given, expected = arguments(9, "cuda"), arguments(9, "cpu")
    call = call_on(name, given)
    call()
    with captured(library, torch_stream) as graph:
        result = call()
    del call
    sr.empty_cache()
    instance = c_void_p()
    library.call("cuGraphInstantiateWithFlags", byref(instance), graph, c_uint64(0))
    for _ in range(2):
        for each in given, expected:
            each["x"].mul_(2), each["items"].mul_(0.5)
        library.call("cuGraphLaunch", instance, library.stream)
        assert_close(result, call_on(name, expected)())
    library.call("cuGraphDestroy", graph)


def test_what_cannot_be_captured_is_refused_and_leaves_the_capture_whole(library, torch_stream):
    given = arguments(9, "cuda")
    look_up, drop = call_on("look-up", given), sr.jit(lambda x: sr.dropout(x, 0.5))
    garbage = [look_up(), drop(given["x"]), sr.from_dlpack(given["query"]) * 2]
    with captured(library, torch_stream) as graph:
        with pytest.raises(NotImplementedError, match="cannot be captured in a CUDA graph"):
            look_up()
        with pytest.raises(NotImplementedError, match="the same random numbers"):
            drop(given["x"])
        del garbage, look_up, drop, given
    library.call("cuGraphDestroy", graph)
