"""Giving PyTorch its own offsets back.

Two jagged tensors combine only if they hold the very same offsets object. So the offsets of those that come in are
remembered, weakly, and one that goes out takes such an object if its rows are the same.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Iterable
from typing import Any, NamedTuple

_MOST_KEYS, _MOST_ALIKE = 1024, 8


class _Seen(NamedTuple):
    offsets: weakref.ref[Any]
    item_count: int  # of the values, which the rows need not fill


# Newest first. Both only suggest: the offsets themselves are compared before they are used.
_by_row_count: dict[int, list[_Seen]] = {}
_by_address: dict[int, list[_Seen]] = {}  # of the offsets of a result that may have come from them


def _note(table: dict[int, list[_Seen]], key: int, offsets: Any, item_count: int) -> None:
    others = [seen for seen in table.pop(key, []) if seen.offsets() is not None and seen.offsets() is not offsets]
    table[key] = [_Seen(weakref.ref(offsets), item_count), *others][:_MOST_ALIKE]
    if len(table) > _MOST_KEYS:
        table.pop(list(table)[0], None)  # noqa: RUF015, since another thread may change it under an iterator


def remember(jagged: Any) -> None:
    _note(_by_row_count, len(jagged.offsets()), jagged.offsets(), len(jagged.values()))


def remember_origin(address: int, arguments: Iterable[Any]) -> None:
    """Tells apart arguments whose offsets are equal but are not one object."""
    for jagged in arguments:
        _note(_by_address, address, jagged.offsets(), len(jagged.values()))


def _find(offsets: Any, address: int) -> tuple[Any, int] | None:
    for reference, item_count in (*_by_address.get(address, ()), *_by_row_count.get(len(offsets), ())):
        known = reference()
        is_alike = known is not None and known.shape == offsets.shape and known.device == offsets.device
        if is_alike and (known - known[0] == offsets).all():
            return known, item_count
    return None


def join(values: Any, offsets: Any, address: int) -> Any:
    """A jagged tensor from values and offsets from zero. `address` is that of the offsets in Serrate's tensor."""
    lengths = offsets.diff()
    shortest, longest = (int(lengths.min()), int(lengths.max())) if len(lengths) else (0, 0)
    offsets, item_count = _find(offsets, address) or (offsets, len(values))
    if item_count != len(values):
        items, values = values, values.new_zeros((item_count, *values.shape[1:]))
        values[int(offsets[0]) : int(offsets[-1])] = items
    _note(_by_address, address, offsets, item_count)
    join_parts = sys.modules["torch"].nested.nested_tensor_from_jagged
    return join_parts(values, offsets, min_seqlen=shortest, max_seqlen=longest)
