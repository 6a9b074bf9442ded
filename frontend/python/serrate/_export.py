"""Tensors as other libraries' arrays. A library is imported only to make one of its arrays."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import _device_rows, _jagged, _native
from ._arrays import DLPACK_TYPES, DLPACK_VERSION, LEGACY_STREAM
from ._devices import CPU, device, stream_of
from ._dtypes import INT64
from ._layout import FORMATS, Layout, Rows, brief_layout_of, host_copy, layout_of, packed_copy, view_of

if TYPE_CHECKING:
    from ._tensor import Tensor

_DLPACK_OTHER = 12


def dlpack_device(where: device) -> tuple[int, int]:
    return DLPACK_TYPES.get(where.type, _DLPACK_OTHER), where.index or 0


def _make_ready_for(stream: Any, where: device) -> None:
    """Has a consumer's stream, as the array API writes it, wait for the work on ours."""
    if stream is not None and type(stream) is not int:
        raise TypeError("stream must be an int or None")
    if stream == -1:
        return
    if where.type != "cuda":
        if stream is not None:
            raise BufferError(f"a tensor on {'the CPU' if where is CPU else where} has no stream")
    elif stream is not None and stream < LEGACY_STREAM:
        raise BufferError(f"{stream} is no CUDA stream in DLPack: the default one is {LEGACY_STREAM}")
    else:
        _native.order_streams(where, stream_of(where), 0 if stream in (None, LEGACY_STREAM) else stream)


def to_dlpack(tensor: Tensor, stream: Any, max_version: Any, dl_device: Any, copy: bool | None) -> object:
    if dl_device is not None and tuple(dl_device) != dlpack_device(tensor.device):
        if tuple(dl_device) != dlpack_device(CPU) or copy is False:
            how = " without a copy" if copy is False else ""
            raise BufferError(f"a tensor on {tensor.device} cannot go to DLPack device {tuple(dl_device)}{how}")
        tensor, copy = host_copy(tensor), True
    elif copy:
        tensor = packed_copy(tensor)
    _make_ready_for(stream, tensor.device)
    is_versioned = max_version is not None and max_version[0] >= DLPACK_VERSION[0]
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


def _to_jagged_on_cuda(tensor: Tensor) -> Any:
    """Leaves the offsets where they are. None unless the tensor is jagged, and its rows hold all its values."""
    layout = brief_layout_of(tensor)
    if layout.last_ragged != 1:
        return None
    rows = _device_rows.from_zero(tensor)
    if brief_layout_of(rows).item_count != layout.item_count:
        return None
    values, address = to_torch(tensor.values()), _native.device_offsets(rows, 1)
    if known := _device_rows.find(address):
        return _jagged.assemble(values, *known)
    offsets = Layout(INT64, (layout.sizes[0] + 1,), address=address, read_only=True, device=layout.device)
    return _jagged.join(values, to_torch(view_of(rows, offsets)), address)


def to_torch(tensor: Tensor) -> Any:
    import torch

    if tensor.is_cuda and (jagged := _to_jagged_on_cuda(tensor)) is not None:
        return jagged
    layout = layout_of(tensor)
    if layout.device and not tensor.is_cuda:
        raise TypeError(f"PyTorch has no device {layout.device}: use Tensor.cpu() to copy the tensor first")
    if not layout.rows:  # PyTorch has neither read-only tensors nor negative strides
        must_copy = layout.read_only or min(layout.strides, default=0) < 0
        tensor = packed_copy(tensor) if must_copy else tensor
        shared = _native.to_torch(tensor)
        return torch.from_dlpack(_native.to_dlpack(tensor, False, False)) if shared is None else shared
    if layout.last_ragged == 1:
        start, stop = layout.rows[0].offsets()[0], layout.rows[0].offsets()[layout.sizes[0]]
        offsets = to_torch(tensor.offsets(1)) - start
        return _jagged.join(to_torch(tensor.values()[start:stop]), offsets, layout.rows[0].address)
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


def to_arrow(tensor: Tensor) -> Any:
    import pyarrow

    return pyarrow.array(tensor)


def to_polars(tensor: Tensor) -> Any:
    import polars

    return polars.Series(tensor)


BY_LIBRARY: dict[str, Callable[[Tensor], Any]] = {
    "torch": to_torch,
    "numpy": to_numpy,
    "arrow": to_arrow,
    "awkward": to_awkward,
    "polars": to_polars,
}
