"""Eager indexing and reshaping as views, so that writes reach the base as they do in PyTorch.

Each function maps a layout to a layout. Where it cannot, for a bad argument too, it raises one of NO_VIEW: the library
function of its name then makes a copy, or reports the error in PyTorch's words.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from math import prod
from typing import Any

from ._layout import Layout, layout_of

NO_VIEW = (IndexError, TypeError, ValueError)


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("no view has this layout")


def _is_integer(value: Any) -> bool:
    """As in PyTorch, NumPy's integers count, and so do integer tensors with no dimensions."""
    if hasattr(value, "ndim"):
        return value.ndim == 0 and "int" in str(value.dtype) and getattr(value, "_has_values", True)
    return isinstance(value, int) and not isinstance(value, bool)


def _wrap(position: Any, count: int) -> int:
    _require(_is_integer(position))
    return range(count)[operator.index(position)]


def _splice(layout: Layout, start: int, stop: int, *dimensions: tuple[int, int]) -> Layout:
    """Replaces dimensions, all after the last ragged one, by others with these sizes and strides."""
    _require(start > layout.last_ragged)
    return layout._replace(
        sizes=(*layout.sizes[:start], *(size for size, _ in dimensions), *layout.sizes[stop:]),
        strides=(*layout.strides[:start], *(stride for _, stride in dimensions), *layout.strides[stop:]),
    )


def _row(layout: Layout, row: int) -> Layout:
    """One row of a ragged tensor. Dimensions whose lengths depend on nothing else become regular."""
    position, sizes, remaining = row, list(layout.sizes), list(layout.rows)
    for dim in range(1, layout.last_ragged + 1):
        if sizes[dim] is not None:
            position *= sizes[dim]
            continue
        rows = remaining[0]
        if dim > 1 and rows.parents != 1:
            _require(not any(later.parents for later in remaining))
            rest = (rows.skip(position), *remaining[1:])
            return layout._replace(sizes=tuple(sizes[1:]), strides=layout.strides[1:], rows=rest)
        offsets = remaining.pop(0).offsets()
        if rows.lengths is None:
            sizes[dim] = offsets[position + 1] - offsets[position]
        else:
            sizes[dim] = layout_of(rows.lengths).packed_memory().cast("q")[row]
        position = offsets[position]
    last, stride = layout.last_ragged, layout.strides[layout.last_ragged]
    strides = (*(stride * prod(sizes[dim + 1 : last + 1]) for dim in range(1, last)), *layout.strides[last:])
    return layout._replace(sizes=tuple(sizes[1:]), strides=strides, rows=()).moved(position * stride)


def _narrow(layout: Layout, dim: int, key: slice) -> Layout:
    if key.start is None and key.stop is None and key.step is None:
        return layout
    kept = range(layout.sizes[dim])[key]
    _require(kept.step > 0)
    if dim == 0 and layout.rows:
        _require(kept.step == 1 and not any(rows.parents for rows in layout.rows))
        outer = layout.rows[0].skip(kept.start * prod(layout.sizes[1 : layout.sizes.index(None)]))
        return layout._replace(sizes=(len(kept), *layout.sizes[1:]), rows=(outer, *layout.rows[1:]))
    stride = layout.strides[dim]
    step = kept.step if len(kept) > 1 else 1
    return _splice(layout, dim, dim + 1, (len(kept), stride * step)).moved(kept.start * stride if kept else 0)


def select(layout: Layout, dim: int, index: int) -> Layout:
    dim = _wrap(dim, len(layout.sizes))
    index = _wrap(index, layout.sizes[dim])
    if dim == 0 and layout.rows:
        return _row(layout, index)
    return _splice(layout, dim, dim + 1).moved(index * layout.strides[dim])


def unsqueeze(layout: Layout, dim: int) -> Layout:
    dim = _wrap(dim, len(layout.sizes) + 1)
    return _splice(layout, dim, dim, (1, 1))


def squeeze(layout: Layout, dim: int | tuple[int, ...] | None = None) -> Layout:
    rank = len(layout.sizes)
    named = range(rank) if dim is None else dim if isinstance(dim, tuple | list) else (dim,)
    dims = {_wrap(each, rank) for each in named}
    _require(len(dims) == len(named))
    for each in sorted(dims, reverse=True):
        if layout.sizes[each] == 1:
            layout = _splice(layout, each, each + 1)
    return layout


def transpose(layout: Layout, dim0: int, dim1: int) -> Layout:
    first, second = (_wrap(dim, len(layout.sizes)) for dim in (dim0, dim1))
    swapped = _splice(layout, first, first + 1, (layout.sizes[second], layout.strides[second]))
    return _splice(swapped, second, second + 1, (layout.sizes[first], layout.strides[first]))


def flatten(layout: Layout, start_dim: int = 0, end_dim: int = -1) -> Layout:
    start, end = (_wrap(dim, max(len(layout.sizes), 1)) for dim in (start_dim, end_dim))
    _require(layout.last_ragged < start <= end)
    size, stride = 1, 1
    for dim in reversed(range(len(layout.sizes))[start : end + 1]):
        if size == 1:
            stride = layout.strides[dim]
        _require(layout.sizes[dim] == 1 or layout.strides[dim] == size * stride)
        size *= layout.sizes[dim]
    return _splice(layout, start, end + 1, (size, stride))


def is_basic_index(key: object) -> bool:
    """Whether PyTorch answers this index with a view."""
    keys = key if isinstance(key, tuple) else (key,)
    return all(each is None or each is ... or isinstance(each, slice) or _is_integer(each) for each in keys)


def index(layout: Layout, key: Any) -> Layout:
    _require(is_basic_index(key))
    keys = key if isinstance(key, tuple) else (key,)
    skipped = len(layout.sizes) - sum(each is not None and each is not ... for each in keys)
    _require(skipped >= 0 and sum(each is ... for each in keys) <= 1)
    dim = 0
    for each in keys:
        if each is ...:
            dim += skipped
        elif each is None or isinstance(each, slice):
            layout = unsqueeze(layout, dim) if each is None else _narrow(layout, dim, each)
            dim += 1
        else:
            layout = select(layout, dim, each)
    return layout


def permute(layout: Layout, *listed: Any, dims: Any = None) -> Layout:
    named = dims if not listed else listed if _is_integer(listed[0]) else listed[0]
    order = [_wrap(dim, len(layout.sizes)) for dim in named]
    _require(sorted(order) == list(range(len(layout.sizes))))
    return _splice(layout, 0, len(order), *((layout.sizes[dim], layout.strides[dim]) for dim in order))


BY_NAME: dict[str, Callable[..., Layout]] = {
    "[]": index,
    ".T": lambda layout: permute(layout, dims=range(len(layout.sizes))[::-1]),
    ".mT": lambda layout: transpose(layout, -2, -1),
    "flatten": flatten,
    "permute": permute,
    "select": select,
    "squeeze": squeeze,
    "transpose": transpose,
    "unsqueeze": unsqueeze,
}
