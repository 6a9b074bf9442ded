"""What is known of the offsets of PyTorch's jagged tensors on CUDA, so that only the first call on them waits."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _jagged, _loans, _native
from ._dtypes import BOOL, INT32, INT64
from ._layout import Layout, brief_layout_of, packed_copy, sharing_rows

if TYPE_CHECKING:
    from ._tensor import Tensor


@dataclass
class _Known:
    find_offsets: weakref.ref[Any]
    state: tuple[int, ...]
    rows: Tensor  # which does not keep the offsets alive
    extreme_lengths: tuple[int, int] | None = None


_by_id: dict[int, _Known] = {}
_by_result_address: weakref.WeakValueDictionary[int, _Known] = weakref.WeakValueDictionary()


def _rows_alone(tensor: Tensor) -> Tensor:
    layout = brief_layout_of(tensor)
    return _native.wrap(sharing_rows(Layout(BOOL, (*layout.sizes[:2], 0), device=layout.device), tensor), None)


def from_zero(tensor: Tensor) -> Tensor:
    """A tensor with no values, and with the offsets that a result has if it keeps the rows of `tensor`."""
    return packed_copy(_rows_alone(tensor))


def _state_of(offsets: Any) -> tuple[int, ...]:
    return offsets._version, offsets.data_ptr(), len(offsets)


def ragged(values: Tensor, offsets: Tensor, original: Any, check: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """What `check(values, offsets)` gives, which is called only if `original`, PyTorch's offsets, are new."""
    # PyTorch does not count the changes to an inference tensor, and only contiguous int32 or int64 are shared.
    if original.is_inference() or not original.is_contiguous() or offsets.dtype not in (INT32, INT64):
        return check(values, offsets)
    key, state, layout = id(original), _state_of(original), brief_layout_of(values)
    known = _by_id.get(key)
    if known is None or known.state != state:
        result = check(values, offsets)
        known = _by_id[key] = _Known(weakref.ref(original, lambda _: _by_id.pop(key, None)), state, _rows_alone(result))
        rows = from_zero(result)
        if brief_layout_of(rows).item_count == layout.sizes[0]:
            _by_result_address[_native.device_offsets(rows, 1)] = known
        return result
    sizes = (len(original) - 1, None, *layout.sizes[1:])
    layout = layout._replace(sizes=sizes, strides=(0, *layout.strides), item_count=layout.sizes[0])
    result = _native.wrap(sharing_rows(layout, known.rows), (_native.share(values), offsets))
    result._loans = values._loans + _loans.of_offsets(offsets)
    return result


def find(address: int) -> tuple[Any, int, int] | None:
    """PyTorch's offsets that a result's, at `address`, were made from; and the shortest and the longest row."""
    known = _by_result_address.get(address)
    offsets = known.find_offsets() if known else None
    if known is None or offsets is None or known.state != _state_of(offsets):
        return None
    known.extreme_lengths = known.extreme_lengths or _jagged.extreme_lengths(offsets)
    return offsets, *known.extreme_lengths
