"""Tensors from PyTorch's tensors, nested ones too, and from Awkward's and JAX's arrays."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from . import _arrays, _create, _jagged, _loans, _native
from ._arrays import as_tensor
from ._dtypes import as_dtype
from ._layout import read_only

if TYPE_CHECKING:
    from ._tensor import Tensor


def share_torch(tensor: Any) -> Tensor:
    """Whether or not it requires grad."""
    if not tensor.is_nested:
        return _loans.borrow(tensor)
    torch = sys.modules["torch"]
    with torch.no_grad():
        if tensor.layout is not torch.jagged or tensor.lengths() is not None or isinstance(tensor.shape[1], int):
            components = list(tensor.unbind())
            return read_only(_create.from_nested(components, as_dtype(tensor.dtype), True, tensor.device))
        _jagged.remember(tensor)
        # Its values() are a view with the same version counter.
        return _create.ragged(_loans.borrow(tensor.values()), _loans.borrow(tensor.offsets()))


def _from_torch(tensor: Any) -> Tensor:
    _loans.refuse_autograd(tensor)
    scope = _native.scope()
    return scope.share(tensor) if scope else share_torch(tensor)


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


def _from_immutable(array: Any) -> Tensor:
    """The legacy form of DLPack cannot say that memory is read-only."""
    return read_only(_arrays.from_producer(array))


_arrays.IMPORTERS.extend(
    [
        ("torch", "Tensor", _from_torch),
        ("awkward", "Array", _from_awkward),
        ("jax", "Array", _from_immutable),
        ("tensorflow", "Tensor", _from_immutable),
    ]
)
