"""The text of a tensor. It reads only the values that it shows."""

from __future__ import annotations

from . import _native
from ._layout import Layout, Rows, decode, to_lists

_EDGE_ITEMS = 3  # kept at each end of a dimension that is shortened
_THRESHOLD = 1000  # the most elements, or rows, that are shown in full
_LINE_WIDTH = 100


def _number(layout: Layout, offset: int) -> str:
    size = layout.dtype.itemsize
    address = layout.address + offset * size
    if layout.device:
        value = to_lists(_native.wrap(Layout(layout.dtype, (), address=address, device=layout.device), None))
    else:
        (value,) = decode(layout.dtype, _native.memory(address, size))
    return repr(float(f"{value:.6g}") if isinstance(value, float) else value)


def _wrap(items: list[str], indent: int) -> str:
    lines = [""]
    for item in items:
        if lines[-1] and indent + len(lines[-1]) + len(item) >= _LINE_WIDTH:
            lines.append("")
        lines[-1] += item + ", "
    return ("\n" + " " * indent).join(line.rstrip() for line in lines).removesuffix(",")


def format_values(layout: Layout, indent: int) -> str:
    """Nested lists, a row to a line, whose later lines start `indent` columns in."""
    dimensions = list(layout.dimensions())
    is_long = max([layout.element_count(), *(last - first for _, first, last in dimensions)]) > _THRESHOLD

    def show(dim: int, position: int, offset: int) -> str:
        if dim == len(dimensions):
            return _number(layout, offset)
        size = dimensions[dim][0]
        if isinstance(size, Rows):
            start, length = size.offsets()[position], size.offsets()[position + 1] - size.offsets()[position]
        else:
            start, length = position * size, size

        def item(index: int) -> str:
            if dim > layout.last_ragged:
                return show(dim + 1, 0, offset + index * layout.strides[dim])
            return show(dim + 1, start + index, (start + index) * layout.strides[dim])

        if is_long and length > 2 * _EDGE_ITEMS:
            items = [*map(item, range(_EDGE_ITEMS)), "...", *map(item, range(length - _EDGE_ITEMS, length))]
        else:
            items = [*map(item, range(length))]
        margin = indent + dim + 1
        is_innermost = dim == len(dimensions) - 1
        return "[" + (_wrap(items, margin) if is_innermost else (",\n" + " " * margin).join(items)) + "]"

    return show(0, 0, 0)
