"""Tensors and records from Awkward's arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _create
from ._arrays import as_tensor
from ._layout import read_only
from ._records import Fields, Record, read_or_defer

if TYPE_CHECKING:
    from ._tensor import Tensor


def _from_content(content: Any) -> Tensor:
    import awkward

    if content.is_option and awkward.any(awkward.is_none(content)):
        raise ValueError(
            'the array has nulls: read it with from_arrow(x, nulls="drop"), or give nulls= a number to fill them '
            "with, as ak.fill_none does"
        )
    if content.is_option or content.is_indexed:
        return _from_content(content.project())
    if content.is_unknown:
        return _create.from_nested([], None)
    if content.is_numpy and content.parameter("__array__") is None:
        return as_tensor(content.data)
    if not content.is_list or content.parameter("__array__") is not None:
        raise TypeError(f"an array of {content.form.type} is not supported: it must hold numbers or booleans")
    if content.is_regular:
        items = _from_content(content.content[: content.length * content.size])
        return _create.split_first_dimension(items, content.length, content.size)
    if not isinstance(content, awkward.contents.ListOffsetArray):
        return _from_content(content.to_ListOffsetArray64(True))
    offsets = content.offsets.data
    if content.content.is_numpy:
        return _create.ragged(_from_content(content.content), offsets)
    start, stop = offsets[0], offsets[-1]  # what the rows do not reach may hold nulls
    return _create.ragged(_from_content(content.content[start:stop]), offsets - start if start else offsets)


def _fields_of(form: Any) -> Fields:
    while form.is_list or form.is_option or form.is_indexed:
        form = form.content
    return tuple((name, _fields_of(form.content(name))) for name in form.fields) if form.is_record else None


def _is_complete(content: Any) -> Any:
    """Whether each item is other than None, and so are its fields. A list that is None counts as an empty one."""
    import awkward
    import numpy

    if content.is_option:
        is_there = ~awkward.is_none(content).to_numpy()
        is_complete = numpy.full(len(content), _is_ragged(content.content))
        is_complete[is_there] = _is_complete(content.project())
        return is_complete
    if content.is_indexed:
        return _is_complete(content.project())
    fields = [_is_complete(content.content(name)) for name in content.fields] if content.is_record else []
    return numpy.logical_and.reduce([numpy.ones(len(content), bool), *fields])


def _is_ragged(content: Any) -> bool:
    return bool(content.is_list and not content.is_regular and content.parameter("__array__") is None)


def _field_without_nulls(content: Any, path: tuple[str, ...], nulls: Any) -> Any:
    """The field at `path`, as a layout. The items of `content` itself have already been dropped, if they are to be."""
    import awkward
    import numpy

    layouts = awkward.contents
    if content.is_record or (path and (content.is_option or content.is_indexed) and content.content.is_record):
        return _field_without_nulls(content[path[0]], path[1:], nulls)
    if content.is_indexed and not content.is_option:
        return _field_without_nulls(content.project(), path, nulls)
    if content.is_option:
        is_there = ~awkward.is_none(content).to_numpy()
        items = _field_without_nulls(content.project(), path, nulls)
        if _is_ragged(items):
            lengths = numpy.zeros(len(content) + 1, numpy.int64)
            lengths[1:][is_there] = numpy.diff(items.offsets.data)
            return layouts.ListOffsetArray(awkward.index.Index64(lengths.cumsum()), items.content)
        if is_there.all():
            return items
        values = awkward.to_numpy(items) if not items.is_unknown else numpy.zeros(0, numpy.float32)
        filled = numpy.full((len(content), *values.shape[1:]), nulls, values.dtype)
        if values.dtype.kind != "f" and filled.size and filled.flat[0] != nulls:
            raise ValueError(f"the number for nulls= does not fit the data, which is {values.dtype}")
        filled[is_there] = values
        return layouts.NumpyArray(filled)
    if not content.is_list or content.parameter("__array__") is not None:
        return content
    lists = content.to_ListOffsetArray64(True)
    items, offsets = lists.content[: lists.offsets[-1]], lists.offsets.data
    if nulls == "drop" and not (keeps := _is_complete(items)).all():
        if content.is_regular:
            raise ValueError(
                "the array has a dimension of fixed size, whose nulls cannot be dropped: give nulls= a number"
            )
        items, offsets = awkward.Array(items)[keeps].layout, numpy.concatenate([[0], keeps.cumsum()])[offsets]
    items = _field_without_nulls(items, path, nulls)
    if content.is_regular:
        return layouts.RegularArray(items, content.size, len(content))
    return layouts.ListOffsetArray(awkward.index.Index64(offsets), items)


def from_awkward(array: Any, nulls: Any = "error") -> Tensor | Record:
    def read(path: tuple[str, ...]) -> Tensor:
        if nulls == "error":
            content = (array[path] if path else array).layout
        else:
            kept = array[_is_complete(array.layout)] if nulls == "drop" else array
            content = _field_without_nulls(kept.layout, path, nulls)
        return read_only(_from_content(content))  # Awkward arrays are immutable

    return read_or_defer(_fields_of(array.layout.form), read)
