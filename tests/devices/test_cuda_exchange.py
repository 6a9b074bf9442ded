"""CUDA tensors to and from other libraries, which ctypes plays. The driver's stand-in ends the process if two streams
share memory without an order between them."""

from ctypes import c_void_p

import numpy as np
import pytest
import torch
from cuda_neighbours import CUDA, CudaJagged, CudaTensor, Producer, address_of, open_capsule

import serrate as sr


def test_a_producer_is_told_the_stream_and_gets_its_memory_back_when_idle(library, seen):
    producer = Producer(library, [1, 2, 3])
    x = sr.from_dlpack(producer)
    assert (x.device, address_of(x), producer.streams) == ("cuda:0", producer.address, [1])
    doubled = x * 2
    waits = seen.waits
    del x
    assert (producer.deletions, seen.waits) == (0, waits)
    assert (doubled.tolist(), producer.deletions) == ([2, 4, 6], 1)


def test_a_producers_memory_may_outlive_the_stream_that_used_a_view_of_it(library, torch_stream):
    producer, passing = Producer(library, [1, 2, 3]), library.new_stream()
    torch_stream[0] = passing.value
    x = sr.from_dlpack(producer)[1:]
    x.mul_(2)
    torch_stream[0] = library.stream.value
    library.call("cuStreamDestroy_v2", passing)
    del x
    sr.synchronize("cuda")
    assert producer.deletions == 0
    sr.empty_cache("cuda")
    assert producer.deletions == 1


@pytest.mark.parametrize("kind", ["own", "per thread", "legacy", "unsaid"])
def test_a_consumers_stream_waits_for_the_result(library, kind):
    stream = {"own": library.stream.value, "per thread": 2, "legacy": 1, "unsaid": None}[kind]
    result = sr.tensor([1.0, 2.0], device="cuda") * 2
    assert result.__dlpack_device__() == (CUDA, 0)
    capsule = result.__dlpack__(stream=stream)
    del result
    lent = open_capsule(capsule, b"dltensor").contents
    assert (lent.device_type, lent.device_id, lent.shape[0]) == (CUDA, 0, 2)
    assert library.download(lent.data, 2, c_void_p(stream)) == [2, 4]


def test_a_second_device_is_numbered():
    x = sr.tensor([1.0, 2.0], device="cuda:1")
    for twin in sr.from_dlpack(x), sr.from_dlpack(x.__dlpack__(copy=True)):
        assert (twin.device, twin.tolist()) == ("cuda:1", [1, 2])


@pytest.mark.parametrize(("stream", "error"), [(0, BufferError), (-2, BufferError), ("1", TypeError)])
def test_malformed_streams_are_refused(stream, error):
    with pytest.raises(error, match="stream"):
        sr.tensor([1.0], device="cuda").__dlpack__(stream=stream)


def test_a_consumer_may_ask_for_a_copy_on_the_cpu(device):
    x = sr.tensor([1.0, 2.0], device=device)
    assert np.from_dlpack(x, device="cpu").tolist() == [1, 2]
    with pytest.raises(BufferError, match="without a copy"):
        np.from_dlpack(x, device="cpu", copy=False)


@pytest.mark.parametrize("device", ["opencl:0"], indirect=True)
def test_opencl_memory_is_not_lent(device):
    x = sr.tensor([1.0], device=device)
    with pytest.raises(BufferError, match="DLPack cannot carry a tensor on opencl:0"):
        x.__dlpack__()
    with pytest.raises(TypeError, match=r"use Tensor\.cpu"):
        x.torch()


def test_pytorch_tensors_are_used_in_place_on_the_current_stream(library, torch_stream):
    x = CudaTensor.upload(library, np.array([1, 2, 3], np.float32))
    sr.jit(lambda x: x.mul_(2))(x)
    assert library.download(x.address, 3, library.stream) == [2, 4, 6]


def test_a_jagged_tensor_shares_values_and_offsets(library, torch_stream):
    values = CudaTensor.upload(library, np.array([1, 2, 3, 4, 5], np.float32))
    offsets = CudaTensor.upload(library, np.array([0, 2, 2, 5]))
    jagged = CudaJagged.of(values, offsets)
    x = sr.as_nested_tensor(jagged)
    lent_offsets = sr._layout.layout_of(x.offsets()).address
    assert (address_of(x.values()), lent_offsets) == (values.address, offsets.address)
    assert sr.cumsum(jagged, 1).tolist() == [[1, 3], [], [3, 7, 12]]


def test_serrates_own_tensors_follow_the_current_stream(library, torch_stream):
    x = sr.tensor([[1.0, 2.0], [3.0]], device="cuda")
    first = x.sum(1)
    assert library.download(address_of(first), 2, library.stream) == [3, 3]
    other = library.new_stream()
    torch_stream[0] = other.value
    second = x.amax(1)
    assert library.download(address_of(second), 2, other) == [2, 3]


def test_pytorch_is_given_the_same_memory(monkeypatch):
    """PyTorch cannot run on the stand-in, so this looks at what it would be handed."""
    monkeypatch.setattr(torch, "from_dlpack", sr.from_dlpack)
    monkeypatch.setattr(torch.nested, "nested_tensor_from_jagged", lambda *parts, **_: parts)
    x = sr.tensor([[1.0], [2.0, 3.0], [4.0]], device="cuda")[1:]
    values, offsets = x.torch()
    assert address_of(values) == address_of(x.values()) + 4
    assert (values.tolist(), offsets.device, offsets.tolist()) == ([2, 3, 4], "cuda:0", [0, 2, 3])


def test_exhausted_memory_is_an_error_that_passes():
    column = sr.tensor(np.ones((1 << 15, 1), np.float32), device="cuda")
    with pytest.raises(MemoryError, match="cuda:0"):
        column * column.T
    assert column[:2].tolist() == [[1], [1]]
