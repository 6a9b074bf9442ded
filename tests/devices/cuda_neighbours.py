"""Other users of the stand-in for CUDA's driver, which ctypes plays."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p

import numpy as np
import torch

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
        self.driver, device, context = driver, c_int32(), c_void_p()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(device), 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), device)
        self.call("cuCtxPushCurrent_v2", context)
        self.stream = self.new_stream()

    def new_stream(self):
        stream = c_void_p()
        self.call("cuStreamCreate", byref(stream), NON_BLOCKING)
        return stream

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


class Counts(ctypes.Structure):
    """The start of stand_in_counts."""

    NAMES = "calls launches context_waits misuses waits copies host_bytes contexts allocations allocated_bytes"
    _fields_ = tuple((name, c_int64) for name in NAMES.split())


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

    @classmethod
    def of(cls, values, offsets):
        jagged = torch.empty(0).as_subclass(cls)
        jagged.values, jagged.offsets = lambda: values, lambda: offsets
        return jagged

    def lengths(self):
        return None
