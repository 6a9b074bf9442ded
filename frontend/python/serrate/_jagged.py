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


# Newest first. Both only suggest: the offsets themselves are compared before they are used.
_Table = dict[int, list[weakref.ref[Any]]]
_by_row_count: _Table = {}
_by_address: _Table = {}  # of the offsets of a result that may have come from them


def _note(table: _Table, key: int, offsets: Any) -> None:
    others = [find for find in table.pop(key, []) if find() is not None and find() is not offsets]
    table[key] = [weakref.ref(offsets), *others][:_MOST_ALIKE]
    if len(table) > _MOST_KEYS:
        table.pop(next(iter(table.copy())), None)  # a copy, which no other thread changes


def remember(jagged: Any) -> None:
    _note(_by_row_count, jagged.offsets().shape[0], jagged.offsets())


def remember_origin(address: int, arguments: Iterable[Any]) -> None:
    """Tells apart arguments whose offsets are equal but are not one object."""
    for jagged in arguments:
        _note(_by_address, address, jagged.offsets())


def join(values: Any, offsets: Any, address: int) -> Any:
    """A jagged tensor from values and offsets from zero. `address` is that of the offsets in Serrate's tensor."""
    extremes = extreme_lengths(offsets)
    for find in (*_by_address.get(address, ()), *_by_row_count.get(len(offsets), ())):
        known = find()
        if known is not None and known.device == offsets.device and known.long().equal(offsets.long()):
            offsets = known
            break
    _note(_by_address, address, offsets)
    return assemble(values, offsets, *extremes)


def extreme_lengths(offsets: Any) -> tuple[int, int]:
    lengths = offsets.diff()
    return (int(lengths.min()), int(lengths.max())) if len(lengths) else (0, 0)


def assemble(values: Any, offsets: Any, shortest: int, longest: int) -> Any:
    join_parts = sys.modules["torch"].nested.nested_tensor_from_jagged
    return join_parts(values, offsets, min_seqlen=shortest, max_seqlen=longest)


def require_differentiable(nested: Any) -> None:
    torch = sys.modules["torch"]
    if not nested.requires_grad or not torch.is_grad_enabled():
        return
    if nested.layout is not torch.jagged or nested.lengths() is not None or isinstance(nested.shape[1], int):
        raise NotImplementedError(
            "a nested tensor that requires grad must have the jagged layout, ragged in dimension 1, with no holes"
        )


class Rows(NamedTuple):
    """What autograd wants a jagged tensor's gradient to have in common with it."""

    offsets: Any
    item_count: int

    @classmethod
    def of(cls, jagged: Any) -> Rows:
        return cls(jagged.offsets(), len(jagged.detach().values()))

    def give_to(self, gradient: Any) -> Any:
        torch, values = sys.modules["torch"], gradient.values()
        if gradient.offsets() is self.offsets and len(values) == self.item_count:
            return gradient
        start = int(self.offsets[0])
        margins = [0, 0] * (values.ndim - 1) + [start, self.item_count - start - len(values)]
        return torch.nested.nested_tensor_from_jagged(torch.nn.functional.pad(values, margins), self.offsets)
