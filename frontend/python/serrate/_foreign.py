"""Tensors from PyTorch's tensors, nested ones too, and from the arrays of Arrow, Awkward and JAX."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from . import _arrays, _create, _device_rows, _jagged, _loans, _native
from ._awkward import from_awkward
from ._dtypes import as_dtype, is_instance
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
        values, offsets = _loans.borrow(tensor.values()), _loans.borrow(tensor.offsets())
        if values.is_cuda:
            return _device_rows.ragged(values, offsets, tensor.offsets(), _create.ragged)
        return _create.ragged(values, offsets)


def share_captured(original: Any) -> Tensor:
    tensor = share_torch(original)
    tensor._original = original
    return tensor


def _from_torch(tensor: Any) -> Tensor:
    _loans.refuse_autograd(tensor)
    scope = _native.scope()
    return scope.share(tensor) if scope else share_torch(tensor)


def from_arrow(source: Any, *, nulls: Any = "error") -> Any:
    """A read-only tensor over an Arrow or Awkward array of numbers or lists of them; of structs or a table, a record.

    `nulls` is "error", "drop" or a number to fill in. Unless it is "error", a null list is an empty one. To drop a
    record's field drops the record. Booleans, several chunks, and data with nulls are copied.
    """
    nulls = _arrays.as_number(nulls) if _arrays.is_number(nulls) else nulls
    if not _arrays.is_number(nulls) and nulls not in ("error", "drop"):
        raise ValueError(f'nulls= takes "error", "drop" or a number, not {nulls!r}')
    return (from_awkward if is_instance(source, "awkward", "Array") else _arrays.read_arrow)(source, nulls)


def _from_immutable(array: Any) -> Tensor:
    """The legacy form of DLPack cannot say that memory is read-only."""
    return read_only(_arrays.from_producer(array))


_arrays.IMPORTERS.extend(
    [
        ("torch", "Tensor", _from_torch),
        ("awkward", "Array", from_awkward),
        ("jax", "Array", _from_immutable),
        ("tensorflow", "Tensor", _from_immutable),
    ]
)
