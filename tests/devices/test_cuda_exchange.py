"""CUDA tensors to and from other libraries, which ctypes plays. The driver's stand-in ends the process if two streams
share memory without an order between them."""

import ctypes
import gc
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p

import numpy as np
import pytest
import torch

import serrate as sr

CUDA, FLOAT, NON_BLOCKING = 2, 2, 1
DELETER = ctypes.CFUNCTYPE(None, c_void_p)


class Managed(ctypes.Structure):
    """DLManagedTensor."""

    _fields_ = (
        *[("data", c_void_p), ("device_type", c_int32), ("device_id", c_int32), ("ndim", c_int32)],
        *[("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)],
        *[("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("byte_offset", c_uint64)],
        *[("context", c_void_p), ("deleter", DELETER)],
    )


new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))
open_capsule = ctypes.PYFUNCTYPE(POINTER(Managed), ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Library:
    """Another user of the primary context of cuda:0, with a stream of its own."""

    def __init__(self, driver):
        self.driver, device, context, self.stream = driver, c_int32(), c_void_p(), c_void_p()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(device), 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), device)
        self.call("cuCtxPushCurrent_v2", context)
        self.call("cuStreamCreate", byref(self.stream), NON_BLOCKING)

    def call(self, name, *args):
        assert getattr(self.driver, name)(*args) == 0

    def upload(self, array):
        address = c_void_p()
        self.call("cuMemAlloc_v2", byref(address), c_size_t(array.nbytes))
        self.call("cuMemcpyHtoDAsync_v2", address, c_void_p(array.ctypes.data), c_size_t(array.nbytes), self.stream)
        return address.value

    def download(self, address, count, stream):
        array = np.empty(count, np.float32)
        self.call("cuMemcpyDtoHAsync_v2", c_void_p(array.ctypes.data), c_void_p(address), c_size_t(4 * count), stream)
        self.call("cuStreamSynchronize", stream)
        return array.tolist()

    def make_wait(self, waiter):
        event = c_void_p()
        self.call("cuEventCreate", byref(event), 0)
        self.call("cuEventRecord", event, self.stream)
        self.call("cuStreamWaitEvent", c_void_p(waiter), event, 0)


@pytest.fixture
def library(driver):
    made = Library(driver)
    yield made
    made.call("cuCtxPopCurrent_v2", byref(c_void_p()))


class Producer:
    """An array that is still being written on the library's stream, and is overwritten once it is given back."""

    def __init__(self, library, values):
        self.library, self.streams, self.deletions = library, [], 0
        self.address = library.upload(np.array(values, np.float32))
        shape = (c_int64 * 1)(len(values))
        self.managed = Managed(self.address, CUDA, 0, 1, FLOAT, 32, 1, shape, deleter=DELETER(self.delete))

    def delete(self, _):
        self.deletions += 1
        junk = np.zeros(1, np.float32)
        self.library.call(
            "cuMemcpyHtoDAsync_v2", c_void_p(self.address), c_void_p(junk.ctypes.data), c_size_t(4), self.library.stream
        )

    def __dlpack_device__(self):
        return CUDA, 0

    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        self.library.make_wait(stream)
        return new_capsule(ctypes.addressof(self.managed), b"dltensor", None)


def address_of(tensor):
    capsule = tensor.__dlpack__(stream=-1)
    return open_capsule(capsule, b"dltensor").contents.data


def test_a_producer_is_told_the_stream_and_gets_its_memory_back_when_idle(library):
    producer = Producer(library, [1, 2, 3])
    x = sr.from_dlpack(producer)
    assert (x.device, address_of(x), producer.streams) == ("cuda:0", producer.address, [1])
    doubled = x * 2
    assert producer.deletions == 0
    del x
    assert (producer.deletions, doubled.tolist()) == (1, [2, 4, 6])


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


class CudaTensor(torch.Tensor):
    """What Serrate sees of a PyTorch tensor on CUDA."""

    is_cpu, is_cuda, device = False, True, torch.device("cuda:0")

    @classmethod
    def upload(cls, library, array):
        tensor = torch.from_numpy(array).as_subclass(cls)
        tensor.address = library.upload(array)
        return tensor

    def data_ptr(self):
        return self.address


class CudaJagged(CudaTensor):
    is_nested, layout, shape = True, torch.jagged, (3, "ragged")

    def lengths(self):
        return None


@pytest.fixture
def torch_stream(library, monkeypatch):
    """Makes the library's stream PyTorch's current one, in a list through which a test can change it."""
    current = [library.stream.value]
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda index: 0 if index else current[0], raising=False)
    yield current
    gc.collect()
    sr.synchronize("cuda")
    current[0] = 0
    sr.synchronize("cuda")


def test_pytorch_tensors_are_used_in_place_on_the_current_stream(library, torch_stream):
    x = CudaTensor.upload(library, np.array([1, 2, 3], np.float32))
    sr.jit(lambda x: x.mul_(2))(x)
    assert library.download(x.address, 3, library.stream) == [2, 4, 6]


def test_a_jagged_tensor_shares_values_and_offsets(library, torch_stream):
    values = CudaTensor.upload(library, np.array([1, 2, 3, 4, 5], np.float32))
    offsets = CudaTensor.upload(library, np.array([0, 2, 2, 5]))
    jagged = torch.empty(0).as_subclass(CudaJagged)
    jagged.values, jagged.offsets = lambda: values, lambda: offsets
    x = sr.as_nested_tensor(jagged)
    lent_offsets = sr._layout.layout_of(x.offsets()).address
    assert (address_of(x.values()), lent_offsets) == (values.address, offsets.address)
    assert sr.cumsum(jagged, 1).tolist() == [[1, 3], [], [3, 7, 12]]


def test_serrates_own_tensors_follow_the_current_stream(library, torch_stream):
    x = sr.tensor([[1.0, 2.0], [3.0]], device="cuda")
    first = x.sum(1)
    assert library.download(address_of(first), 2, library.stream) == [3, 3]
    other = c_void_p()
    library.call("cuStreamCreate", byref(other), NON_BLOCKING)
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
