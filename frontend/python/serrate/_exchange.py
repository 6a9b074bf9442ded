"""Tensors to and from other libraries' arrays. A library is imported only to make one of its arrays."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from . import _create, _native
from ._devices import CPU, as_device, device, stream_of
from ._dtypes import as_dtype, is_instance
from ._layout import FORMATS, Layout, Rows, host_copy, layout_of, packed_copy, read_only

if TYPE_CHECKING:
    from ._tensor import Tensor

_DLPACK_TYPES = {"cpu": 1, "cuda": 2, "opencl": 4}
_DLPACK_OTHER, _DLPACK_CUDA_MANAGED = 12, 13
_LEGACY_STREAM = 1  # how DLPack writes CUDA's default stream
_DLPACK_VERSION = (1, 0)
_cached_dtype = lru_cache(maxsize=64)(as_dtype)


def _is_capsule(value: object) -> bool:
    return type(value).__name__ == "PyCapsule"


def from_dlpack(source: Any) -> Tensor:
    """A tensor that shares the memory of a DLPack capsule, or of anything with `__dlpack__`, and keeps it alive."""
    if _is_capsule(source):
        tensor = _native.from_dlpack(source)
        as_device(tensor.device)  # which may be new
        return tensor
    if not hasattr(source, "__dlpack__"):
        raise TypeError(
            f"from_dlpack() needs a DLPack capsule or an object with __dlpack__, not {type(source).__name__}"
        )
    is_known = is_instance(source, "numpy", "ndarray") or is_instance(source, "torch", "Tensor")
    return as_tensor(source) if is_known else _from_dlpack_producer(source)


def _ask_for_capsule(source: Any, **options: Any) -> Tensor:
    try:
        capsule = source.__dlpack__(max_version=_DLPACK_VERSION, **options)
    except TypeError:  # the protocol's way to tell a producer from before version 1
        capsule = source.__dlpack__(**options)
    return _native.from_dlpack(capsule)


def _from_dlpack_producer(source: Any) -> Tensor:
    kind, index = source.__dlpack_device__() if hasattr(source, "__dlpack_device__") else (None, None)
    if kind in (_DLPACK_TYPES["cuda"], _DLPACK_CUDA_MANAGED):
        return _ask_for_capsule(source, stream=stream_of(as_device(f"cuda:{index}")) or _LEGACY_STREAM)
    return _ask_for_capsule(source)


def from_arrow(source: Any) -> Tensor:
    """A read-only tensor over an Arrow array of numbers, or of lists, large lists and fixed-size lists of them.

    Several chunks are joined by copying, and booleans are copied. Nulls are refused.
    """
    if hasattr(source, "__arrow_c_array__"):
        return _native.from_arrow(*source.__arrow_c_array__())
    if hasattr(source, "__arrow_c_stream__"):
        return _native.from_arrow_stream(source.__arrow_c_stream__())
    raise TypeError(f"from_arrow() needs an Arrow array or chunked array, not {type(source).__name__}")


def _from_numpy(array: Any) -> Tensor:
    if type(array) is sys.modules["numpy"].ndarray:
        try:
            return _ask_for_capsule(array)  # several times faster than what follows
        except (BufferError, TypeError, ValueError):
            pass
    if not array.dtype.isnative:
        raise ValueError(
            "the array's byte order is not this machine's: convert it with array.astype(array.dtype.newbyteorder('='))"
        )
    if is_instance(array, "numpy.ma", "MaskedArray") and array.mask.any():
        raise ValueError("the array has masked values, which are nulls: replace them with array.filled(value)")
    kind = _cached_dtype(array.dtype)
    address, is_read_only = array.__array_interface__["data"]
    if address % kind.itemsize or any(stride % kind.itemsize for stride in array.strides):
        return read_only(_from_numpy(array.copy()))
    strides = tuple([stride // kind.itemsize for stride in array.strides])
    return _native.wrap(Layout(kind, array.shape, strides, address, (), 0, is_read_only), array)


def from_torch(tensor: Any, resizable: bool = False) -> Tensor:
    torch = sys.modules["torch"]
    if tensor.requires_grad and torch.is_grad_enabled():
        raise RuntimeError(
            "Serrate has no autograd, and this tensor requires grad: pass tensor.detach(), or use torch.no_grad()"
        )
    is_on_cpu = tensor.is_cpu
    if not is_on_cpu and (not tensor.is_cuda or torch.version.hip):
        raise NotImplementedError(f"the tensor is on the device '{tensor.device}': move it with tensor.cpu()")
    if tensor.is_nested:
        return _from_nested_torch(tensor)
    if tensor.layout is not torch.strided:
        raise TypeError(f"the layout {tensor.layout} is not supported: convert it with tensor.to_dense()")
    kind = _cached_dtype(tensor.dtype)
    if tensor.is_neg():
        return read_only(from_torch(tensor.resolve_neg()))
    where = None if is_on_cpu else as_device(tensor.device)
    layout = Layout(kind, tuple(tensor.shape), tensor.stride(), tensor.data_ptr(), (), 0, False, where)
    return _native.wrap(layout, tensor.untyped_storage(), resizable)


def _from_nested_torch(tensor: Any) -> Tensor:
    is_jagged = tensor.layout is sys.modules["torch"].jagged
    if is_jagged and tensor.lengths() is None and not isinstance(tensor.shape[1], int):
        return _create.ragged(tensor.values(), tensor.offsets())
    return read_only(_create.from_nested(list(tensor.unbind()), as_dtype(tensor.dtype), True, tensor.device))


def _from_awkward_content(content: Any) -> Tensor:
    import awkward

    if content.is_option and awkward.any(awkward.is_none(content)):
        raise ValueError("the array has nulls: replace them (ak.fill_none) or drop them (ak.drop_none)")
    if content.is_option or content.is_indexed:
        return _from_awkward_content(content.project())
    if content.is_unknown:
        return _create.from_nested([], None)
    if content.is_numpy and content.parameter("__array__") is None:
        return as_tensor(content.data)
    if not content.is_list or content.parameter("__array__") is not None:
        raise TypeError(f"an array of {content.form.type} is not supported: pass each numeric field as its own tensor")
    if content.is_regular:
        items = _from_awkward_content(content.content[: content.length * content.size])
        return _create.split_first_dimension(items, content.length, content.size)
    if not isinstance(content, awkward.contents.ListOffsetArray):
        return _from_awkward_content(content.to_ListOffsetArray64(True))
    offsets = content.offsets.data
    if content.content.is_numpy:
        return _create.ragged(_from_awkward_content(content.content), offsets)
    start, stop = offsets[0], offsets[-1]  # what the rows do not reach may hold nulls
    return _create.ragged(_from_awkward_content(content.content[start:stop]), offsets - start if start else offsets)


def _from_awkward(array: Any) -> Tensor:
    return read_only(_from_awkward_content(array.layout))  # Awkward arrays are immutable


@lru_cache(maxsize=256)
def importer_for(cls: type) -> Callable[[Any], Tensor] | None:
    """What makes a tensor over an instance of `cls`, or None if it is no kind of array."""
    if issubclass(cls, _native.Value):
        return (lambda tensor: tensor) if hasattr(cls, "_has_values") else None
    known = (("numpy", "ndarray", _from_numpy), ("torch", "Tensor", from_torch), ("awkward", "Array", _from_awkward))
    for module, name, importer in known:
        if issubclass(cls, getattr(sys.modules.get(module), name, ())):
            return importer
    if hasattr(cls, "_as_serrate_tensor"):
        return lambda value: value._as_serrate_tensor()
    if hasattr(cls, "__arrow_c_array__") or hasattr(cls, "__arrow_c_stream__"):
        return from_arrow
    return _from_dlpack_producer if hasattr(cls, "__dlpack__") else None


def is_array(value: object) -> bool:
    return importer_for(type(value)) is not None  # type: ignore[arg-type]


def as_tensor(value: object) -> Tensor:
    """A tensor over the memory of any kind of array."""
    importer = importer_for(type(value))  # type: ignore[arg-type]
    if importer is None:
        raise TypeError(f"expected a tensor or an array, not {type(value).__name__}")
    return importer(value)


def dlpack_device(where: device) -> tuple[int, int]:
    return _DLPACK_TYPES.get(where.type, _DLPACK_OTHER), where.index or 0


def _make_ready_for(stream: Any, where: device) -> None:
    """Has a consumer's stream, as the array API writes it, wait for the work on ours."""
    if stream is not None and type(stream) is not int:
        raise TypeError("stream must be an int or None")
    if stream == -1:
        return
    if where.type != "cuda":
        if stream is not None:
            raise BufferError(f"a tensor on {'the CPU' if where is CPU else where} has no stream")
    elif stream is not None and stream < _LEGACY_STREAM:
        raise BufferError(f"{stream} is no CUDA stream in DLPack: the default one is {_LEGACY_STREAM}")
    else:
        _native.order_streams(where, stream_of(where), 0 if stream in (None, _LEGACY_STREAM) else stream)


def to_dlpack(tensor: Tensor, stream: Any, max_version: Any, dl_device: Any, copy: bool | None) -> object:
    if dl_device is not None and tuple(dl_device) != dlpack_device(tensor.device):
        if tuple(dl_device) != dlpack_device(CPU) or copy is False:
            how = " without a copy" if copy is False else ""
            raise BufferError(f"a tensor on {tensor.device} cannot go to DLPack device {tuple(dl_device)}{how}")
        tensor, copy = host_copy(tensor), True
    elif copy:
        tensor = packed_copy(tensor)
    _make_ready_for(stream, tensor.device)
    is_versioned = max_version is not None and max_version[0] >= _DLPACK_VERSION[0]
    return _native.to_dlpack(tensor, is_versioned, bool(copy))


class _NumpyLoan:
    """The base of a NumPy array over a tensor's memory."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = _native.share(tensor)
        layout = layout_of(self.tensor)
        self.__array_interface__ = {
            "version": 3,
            "typestr": sys.modules["numpy"].dtype(layout.dtype.name).str,
            "shape": layout.sizes,
            "strides": tuple(stride * layout.dtype.itemsize for stride in layout.strides),
            "data": (layout.address or id(self), layout.read_only),  # NumPy needs an address, even for no values
        }


def to_numpy(tensor: Tensor) -> Any:
    import numpy

    if where := layout_of(tensor).device:
        raise TypeError(
            f"can't convert {where} device type tensor to numpy. Use Tensor.cpu() to copy the tensor to host memory "
            "first."
        )
    if layout_of(tensor).rows:
        raise ValueError("NumPy has no ragged arrays: use values() and offsets(), unbind() or to_padded_tensor()")
    if tensor.dtype.name not in FORMATS:
        raise TypeError("NumPy has no bfloat16: cast the tensor with float() first")
    return numpy.asarray(_NumpyLoan(tensor))


def to_torch(tensor: Tensor) -> Any:
    import torch

    layout = layout_of(tensor)
    if layout.device and not tensor.is_cuda:
        raise TypeError(f"PyTorch has no device {layout.device}: use Tensor.cpu() to copy the tensor first")
    if not layout.rows:  # PyTorch has neither read-only tensors nor negative strides
        must_copy = layout.read_only or min(layout.strides, default=0) < 0
        return torch.from_dlpack(_native.to_dlpack(packed_copy(tensor) if must_copy else tensor, False, False))
    if layout.last_ragged == 1:
        offsets = to_torch(tensor.offsets(1))
        start, stop = layout.rows[0].offsets()[0], layout.rows[0].offsets()[layout.sizes[0]]
        return torch.nested.nested_tensor_from_jagged(to_torch(tensor.values()[start:stop]), offsets - start)
    components = tensor.unbind()
    if any(component.is_nested for component in components):
        raise ValueError("PyTorch cannot nest ragged tensors in each other: use awkward() or arrow()")
    kind = getattr(torch, layout.dtype.name)
    return torch.nested.nested_tensor(list(map(to_torch, components)), dtype=kind, device=layout.device)


def to_awkward(tensor: Tensor) -> Any:
    import awkward

    layout = layout_of(tensor)
    if not layout.sizes:
        raise ValueError("an Awkward array needs a dimension, and this tensor has none")
    dimensions = list(layout.dimensions())[: layout.last_ragged + 1]
    if any(first for _, first, _ in dimensions):  # Awkward wants valid offsets for the rows left out too
        return to_awkward(packed_copy(tensor))
    content = awkward.contents.NumpyArray(to_numpy(tensor.values()))
    for dim in reversed(range(1, len(dimensions))):
        size, _, row_count = dimensions[dim]
        if isinstance(size, Rows):
            content = awkward.contents.ListOffsetArray(awkward.index.Index(to_numpy(tensor.offsets(dim))), content)
        else:
            content = awkward.contents.RegularArray(content[: row_count * size], size, zeros_length=row_count)
    return awkward.Array(content)
