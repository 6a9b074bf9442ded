"""Where a tensor's values lie, as `serrate_layout` says it, and reading and writing them as Python data."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from . import _native
from ._dtypes import DTYPES, INT64, dtype

if TYPE_CHECKING:
    from ._tensor import Tensor

# The codes of the struct module. bfloat16 has none, and is read as the top half of a float32.
_CODES = {"bool": "?", "int": "bhiq", "uint": "BHIQ", "float": "efd"}
FORMATS = {
    name: code
    for name, kind in DTYPES.items()
    for code in _CODES.get(name.rstrip("0123456789"), "")
    if struct.calcsize(code) == kind.itemsize
}


class Rows(NamedTuple):
    """The offsets of one ragged dimension, as `serrate_rows`."""

    address: int
    offset_count: int
    dtype: dtype = INT64
    parents: int = 0
    lengths: Tensor | None = None

    def memory(self) -> memoryview:
        return _native.memory(self.address, self.offset_count * self.dtype.itemsize)

    def offsets(self) -> Sequence[int]:
        """Valid only while the tensor lives."""
        return self.memory().cast("q" if self.dtype is INT64 else "i")


class Layout(NamedTuple):
    """As `serrate_layout`, with None for a ragged size. Its addresses hold until its tensor is released or resized."""

    dtype: dtype
    sizes: tuple[Any, ...]
    strides: tuple[int, ...] = ()  # in elements; empty if packed
    address: int = 0
    rows: tuple[Rows, ...] = ()
    item_count: int = 0
    read_only: bool = False
    device: str | None = None  # whose memory `address` is in; None for the CPU. The rows are always on the CPU.

    @property
    def last_ragged(self) -> int:
        """The last ragged dimension, or -1."""
        return len(self.sizes) - 1 - self.sizes[::-1].index(None) if None in self.sizes else -1

    def dimensions(self) -> Iterator[tuple[int | Rows, int, int]]:
        """For each dimension, its size or its rows, and the range of positions that the dimensions before it reach."""
        first, last, remaining = 0, 1, iter(self.rows)
        for size in self.sizes:
            if size is None:
                rows = next(remaining)
                yield rows, first, last
                first, last = rows.offsets()[first], rows.offsets()[last]
            else:
                yield size, first, last
                first, last = first * size, last * size

    def element_count(self) -> int:
        if not self.rows:
            return int(prod(self.sizes))
        *_, (_, first, last) = self._replace(sizes=(*self.sizes, 1)).dimensions()
        return last - first

    def packed_memory(self) -> memoryview:
        """The values of a packed tensor whose offsets start at zero."""
        assert self.device is None
        return _native.memory(self.address, self.element_count() * self.dtype.itemsize)


def layout_of(tensor: _native.Value) -> Layout:
    kind, sizes, strides, address, rows, item_count, read_only, device = _native.layout(tensor)
    return Layout(kind, sizes, strides, address, rows and tuple(map(Rows._make, rows)), item_count, read_only, device)


def brief_layout_of(tensor: _native.Value) -> Layout:
    """Its `rows` are the tensor itself, which only the extension can read. So it never waits for a device."""
    layout = Layout._make(_native.brief_layout(tensor))
    return sharing_rows(layout, tensor) if None in layout.sizes else layout


def sharing_rows(layout: Layout, model: _native.Value) -> Layout:
    return layout._replace(rows=cast("tuple[Rows, ...]", model))


def view_of(base: Tensor, layout: Layout) -> Tensor:
    """A tensor over memory of `base`. Views of views share one owner, so they never form a long chain."""
    owner = getattr(base, "_owner", None)
    if owner is None:
        owner = _native.share(base)
    view = _native.wrap(layout, owner)
    view._owner, view._loans = owner, base._loans
    return view


def read_only(tensor: Tensor) -> Tensor:
    """For a copy that stands in for its original, where a write would be lost."""
    return view_of(tensor, brief_layout_of(tensor)._replace(read_only=True))


def packed_copy(tensor: _native.Value) -> Tensor:
    """A writable copy in dimension order, with int64 offsets from zero."""
    return _native.create(brief_layout_of(tensor))


def host_copy(tensor: _native.Value) -> Tensor:
    """The same, on the CPU."""
    return _native.copy_to(tensor, "cpu")


def from_bytes(layout: Layout, parts: Sequence[bytes | memoryview]) -> Tensor:
    """A new tensor of the shape of `layout`, whose values are `parts` end to end."""
    tensor = _native.create(layout)
    memory = layout_of(tensor).packed_memory()
    if sum(map(len, parts)) != len(memory):
        raise ValueError(f"a tensor of {len(memory)} bytes cannot be made from {sum(map(len, parts))}")
    start = 0
    for part in parts:
        memory[start : start + len(part)] = part
        start += len(part)
    return tensor


def decode(kind: dtype, memory: memoryview) -> list[Any]:
    count = len(memory) // kind.itemsize
    if kind.name in FORMATS:
        return list(struct.unpack(f"={count}{FORMATS[kind.name]}", memory))
    wide = bytearray(4 * count)
    wide[2::4], wide[3::4] = memory[0::2], memory[1::2]
    return list(struct.unpack(f"<{count}f", wide))


def to_lists(tensor: _native.Value) -> Any:
    packed = host_copy(tensor)
    layout = layout_of(packed)
    items = decode(layout.dtype, layout.packed_memory())
    for size, _, row_count in reversed(list(layout.dimensions())):
        if isinstance(size, Rows):
            items = [items[start:stop] for start, stop in pairwise(size.offsets())]
        else:
            items = [items[row * size : (row + 1) * size] for row in range(row_count)]
    return items[0]
