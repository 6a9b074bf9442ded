"""Telling other libraries' arrays and numbers, and making tensors over the arrays. No library is imported."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from . import _native
from ._devices import as_device, stream_of
from ._dtypes import as_dtype, is_instance
from ._layout import Layout, read_only
from ._records import Record, read_or_defer, refuse_record

if TYPE_CHECKING:
    from ._tensor import Tensor

DLPACK_TYPES = {"cpu": 1, "cuda": 2, "opencl": 4}
_DLPACK_CUDA_MANAGED = 13
LEGACY_STREAM = 1  # how DLPack writes CUDA's default stream
DLPACK_VERSION = (1, 0)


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
    return (_known_importer(type(source)) or from_producer)(source)


def _ask_for_capsule(source: Any, **options: Any) -> Tensor:
    try:
        capsule = source.__dlpack__(max_version=DLPACK_VERSION, **options)
    except TypeError:  # the protocol's way to tell a producer from before version 1
        capsule = source.__dlpack__(**options)
    return _native.from_dlpack(capsule)


def from_producer(source: Any) -> Tensor:
    kind, index = source.__dlpack_device__() if hasattr(source, "__dlpack_device__") else (None, None)
    if kind in (DLPACK_TYPES["cuda"], _DLPACK_CUDA_MANAGED):
        return _ask_for_capsule(source, stream=stream_of(as_device(f"cuda:{index}")) or LEGACY_STREAM)
    return _ask_for_capsule(source)


def read_arrow(source: Any, nulls: Any = "error") -> Tensor | Record:
    if hasattr(source, "__arrow_c_array__"):
        schema, *chunks = source.__arrow_c_array__()
    elif hasattr(source, "__arrow_c_stream__"):
        stream = source.__arrow_c_stream__()
        schema = _native.read_arrow_stream(stream, True)
        chunks = list(iter(lambda: _native.read_arrow_stream(stream, False), None))
    else:
        raise TypeError(f"from_arrow() needs an Arrow array, chunked array or table, not {type(source).__name__}")
    return read_or_defer(
        _native.arrow_fields(schema), lambda path: _native.from_arrow(schema, tuple(chunks), path, nulls)
    )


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
    kind = as_dtype(array.dtype)
    address, is_read_only = array.__array_interface__["data"]
    if address % kind.itemsize or any(stride % kind.itemsize for stride in array.strides):
        return read_only(_from_numpy(array.copy()))
    strides = tuple([stride // kind.itemsize for stride in array.strides])
    return _native.wrap(Layout(kind, array.shape, strides, address, (), 0, is_read_only), array)


IMPORTERS: list[tuple[str, str, Callable[[Any], Any]]] = [("numpy", "ndarray", _from_numpy)]
"""By module and class. `_foreign` adds those that build on the package's own functions."""


def _known_importer(cls: type) -> Callable[[Any], Tensor] | None:
    for module, name, importer in IMPORTERS:
        if issubclass(cls, getattr(sys.modules.get(module), name, ())):
            return importer
    return None


@lru_cache(maxsize=256)
def importer_for(cls: type) -> Callable[[Any], Any] | None:
    """What makes a tensor or a record of an instance of `cls`, or None if it is no kind of array."""
    if issubclass(cls, _native.Value):
        return (lambda tensor: tensor) if hasattr(cls, "_has_values") else None
    if importer := _known_importer(cls):
        return importer
    if hasattr(cls, "_as_serrate_tensor"):
        return lambda value: value._as_serrate_tensor()
    if hasattr(cls, "__arrow_c_array__") or hasattr(cls, "__arrow_c_stream__"):
        return read_arrow
    return from_producer if hasattr(cls, "__dlpack__") else None


def is_array(value: object) -> bool:
    return importer_for(type(value)) is not None  # type: ignore[arg-type]


def as_tensor(value: object) -> Tensor:
    """A tensor over the memory of any kind of array."""
    importer = importer_for(type(value))  # type: ignore[arg-type]
    if importer is None:
        raise TypeError(f"expected a tensor or an array, not {type(value).__name__}")
    tensor: Tensor = refuse_record(importer(value))
    return tensor


def is_number(value: object) -> bool:
    return isinstance(value, int | float | complex) or is_instance(value, "numpy", "generic")


def as_number(value: Any) -> bool | int | float:
    """The built-in number that a NumPy number, a traced number or an instance of a subclass stands for."""
    if isinstance(value, _native.Value):
        return _native.specialize(value)
    number = value.item() if is_instance(value, "numpy", "generic") else value
    for cls in (bool, int, float):
        if isinstance(number, cls):
            return cls(number)
    if isinstance(number, complex):
        as_dtype("complex")
    raise TypeError(f"expected a number, not {type(value).__name__}")
