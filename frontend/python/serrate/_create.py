"""Making tensors: from nested lists, from lists of arrays, and from values and offsets."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _arrays, _functions, _loans, _native
from ._arrays import as_number, is_number
from ._devices import CPU, as_device
from ._dtypes import BOOL, FLOAT32, INT32, INT64, as_dtype, dtype, is_instance
from ._layout import FORMATS, Layout, Rows, from_bytes, host_copy, layout_of, packed_copy, view_of
from ._nesting import leaves_of

if TYPE_CHECKING:
    from ._tensor import Tensor

_SEQUENCES = (list, tuple, range)


class _Ragged(NamedTuple):
    lengths: list[int]  # for each position of the dimensions before it
    by_component: list[int] | None = None  # if they depend on the first dimension alone


_Dimension = int | _Ragged


def _cast(tensor: Tensor, kind: dtype) -> Tensor:
    """Casts at once, even while a kernel is traced."""
    return tensor if tensor.dtype == kind else _functions.operation("to")._run(tensor, kind)


def _placed(tensor: Tensor, device: object) -> Tensor:
    """Moves at once, even while a kernel is traced."""
    where = tensor.device if device is None else as_device(device)
    return tensor if where is tensor.device else _native.copy_to(tensor, where)


def _pack(numbers: Sequence[Any], kind: dtype) -> Tensor:
    """A tensor of one dimension, from Python's own numbers."""
    if kind.is_floating_point and kind.itemsize == 2:
        return _cast(_pack(numbers, FLOAT32), kind)
    if kind is BOOL:
        packed = array("B", map(bool, numbers))
    else:
        try:
            packed = array(FORMATS[kind.name], numbers if kind.is_floating_point else map(int, numbers))
        except (OverflowError, ValueError) as error:
            raise RuntimeError(f"value cannot be converted to type {kind.name} without overflow") from error
    return _native.create(Layout(kind, (len(packed),), address=packed.buffer_info()[0]))


def _pack_inferring(numbers: list[Any], kind: dtype | None) -> Tensor:
    classes = set(map(type, numbers))
    if not classes <= {bool, int, float}:
        numbers = [as_number(number) for number in numbers]
        classes = set(map(type, numbers))
    if kind is None:
        kind = _native.get_default_dtype() if float in classes or not classes else INT64 if int in classes else BOOL
    return _pack(numbers, kind)


def _assemble(kind: dtype, dimensions: list[_Dimension], parts: list[Tensor]) -> Tensor:
    """A tensor whose values are those of `parts`, which are packed."""
    levels = [each for each in dimensions if isinstance(each, _Ragged)]
    offsets = [_native.add_up_lengths(_pack(level.lengths, INT64)) for level in levels]
    rows = tuple(
        plain if level.by_component is None else plain._replace(parents=1, lengths=_pack(level.by_component, INT64))
        for level, plain in zip(levels, map(_rows_of, offsets), strict=True)
    )
    sizes = tuple(None if isinstance(each, _Ragged) else each for each in dimensions)
    return from_bytes(Layout(kind, sizes, rows=rows), [layout_of(part).packed_memory() for part in parts])


def _rows_of(offsets: Tensor) -> Rows:
    layout = layout_of(offsets)
    return Rows(layout.address, layout.sizes[0], layout.dtype)


def _lengths_of(size: int | Rows, first: int, last: int) -> list[int]:
    if isinstance(size, Rows):
        return [stop - start for start, stop in pairwise(size.offsets()[first : last + 1])]
    return [size] * (last - first)


def _component_dimensions(components: list[Tensor], are_outermost: bool) -> list[_Dimension]:
    """The dimensions that follow the one that counts `components`."""
    shapes = [list(layout_of(component).dimensions()) for component in components]
    for index, (before, shape) in enumerate(pairwise(shapes), 1):
        if len(shape) != len(before):
            raise RuntimeError(
                f"All Tensors given to nested_tensor must have the same dimension. Found dimension {len(shape)} for "
                f"Tensor at index {index} and dimension {len(before)} for Tensor at index {index - 1}."
            )
    dimensions: list[_Dimension] = []
    for column in zip(*shapes, strict=True):
        sizes = [size for size, _, _ in column if isinstance(size, int)]
        are_regular = len(sizes) == len(column)
        if are_regular and len(set(sizes)) == 1:
            dimensions.append(sizes[0])
        else:
            lengths = list(chain.from_iterable(_lengths_of(*each) for each in column))
            dimensions.append(_Ragged(lengths, sizes if are_regular and are_outermost else None))
    return dimensions


def _list_dimension(lengths: list[int], bounds: Sequence[int] | None) -> _Dimension:
    """`bounds`, unless None, divides `lengths` among the components."""
    if len(set(lengths)) == 1:
        return lengths[0]
    if bounds is None or any(len(set(lengths[start:stop])) > 1 for start, stop in pairwise(bounds)):
        return _Ragged(lengths)
    return _Ragged(lengths, [lengths[start] if start < stop else 0 for start, stop in pairwise(bounds)])


def from_nested(data: Any, kind: dtype | None, is_nested: bool = False, device: object = None) -> Tensor:
    """A tensor from a number, or from lists of numbers or arrays. It is ragged where their lengths differ.

    If `is_nested`, it is ragged even if they all agree, so that a program does not change with the luck of a batch.
    Without `device`, it goes where the first array is.
    """
    dimensions: list[_Dimension] = []
    items, bounds = [data], None
    while items and all(issubclass(cls, _SEQUENCES) for cls in set(map(type, items))):
        if len(dimensions) == _native.MAX_RANK:
            raise ValueError(f"a tensor has at most {_native.MAX_RANK} dimensions, and the lists nest deeper")
        lengths = list(map(len, items))
        dimensions.append(_list_dimension(lengths, bounds))
        if is_nested and len(dimensions) > 1:
            starts = list(accumulate(lengths, initial=0))
            bounds = starts if bounds is None else [starts[bound] for bound in bounds]
        items = list(chain.from_iterable(items))

    classes = set(map(type, items))
    if any(map(_arrays.importer_for, classes)):
        first = _arrays.as_tensor(next(filter(_arrays.is_array, items)))
        kind, device = kind or first.dtype, device or first.device
        parts = [_copy(item, kind, CPU) for item in items]
        dimensions += _component_dimensions(parts, are_outermost=len(dimensions) == 1)
    elif any(issubclass(cls, _SEQUENCES) for cls in classes):
        raise ValueError(f"dimension {len(dimensions) - 1} holds both lists and numbers: nest them all equally deep")
    else:
        parts = [_pack_inferring(items, kind)]
    if is_nested and len(dimensions) > 1 and all(isinstance(each, int) for each in dimensions):
        dimensions[1] = _Ragged([dimensions[1]] * len(data))  # type: ignore[list-item]
    return _placed(_assemble(kind or parts[0].dtype, dimensions, parts), device)


def _copy(data: Any, kind: dtype | None, device: object) -> Tensor:
    if is_instance(data, "numpy", "generic"):
        data = data.__array__()
    if not _arrays.is_array(data):
        return from_nested(data, kind, device=device)
    source = _arrays.as_tensor(data)
    if scope := _native.scope():
        scope.depend_on_values(source)
    copy = _placed(source if kind is None else _cast(source, kind), device)
    return packed_copy(source) if copy is source else copy


def _options(kind: object, requires_grad: bool) -> dtype | None:
    if requires_grad:
        raise RuntimeError("Serrate's own tensors have no autograd, so requires_grad must be False")
    return None if kind is None else as_dtype(kind)


def _fresh(made: Tensor) -> Tensor:
    """In a kernel, each call gets its own copy of a new tensor, on its own device, so that it may write to it."""
    return _placed(made, _native.traced_device()).clone() if _native.is_tracing() else made


def tensor(data: Any, dtype: Any = None, device: Any = None, requires_grad: bool = False) -> Tensor:
    """A new tensor that holds a copy of `data`: a number, an array, or nested lists of either.

    Numbers give bool, int64 or the default dtype. Where the lists' lengths differ, the tensor is ragged.
    """
    kind = _options(dtype, requires_grad)
    if _native.is_tracing() and _arrays.is_array(data):
        return _arrays.as_tensor(data).detach().to(dtype=kind, device=device, copy=True)
    return _fresh(_copy(data, kind, device))


def nested_tensor(
    tensor_list: Sequence[Any],
    *,
    dtype: Any = None,
    layout: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """A new ragged tensor whose rows are copies of the components: arrays of one rank, or nested lists.

    The components may differ in any dimension. `layout` is accepted for PyTorch's sake: one layout serves for both.
    """
    if not isinstance(tensor_list, list | tuple):
        raise TypeError("Only lists (List[Tensor] and List[List...[Scalar]]) are accepted in nested_tensor")
    return _fresh(from_nested(tensor_list, _options(dtype, requires_grad), is_nested=True, device=device))


def as_nested_tensor(ts: Any, dtype: Any = None, device: Any = None, layout: Any = None) -> Tensor:
    """As `nested_tensor`, but an array is taken too, and shared unless its dtype or device must change."""
    if isinstance(ts, list | tuple):
        return nested_tensor(ts, dtype=dtype, device=device)
    source = _arrays.as_tensor(ts)
    return source.to(dtype=dtype, device=device)


def _as_integers(value: Any, what: str) -> Tensor:
    integers = _arrays.as_tensor(value) if _arrays.is_array(value) else from_nested(value, None)
    layout = layout_of(integers)
    if layout.element_count() > 0 and (layout.dtype.is_floating_point or layout.dtype is BOOL):
        raise TypeError(f"{what} must be integers, not {layout.dtype.name}")
    if len(layout.sizes) != 1:
        raise ValueError(f"{what} must have one dimension, not {len(layout.sizes)}")
    is_shared = what == "offsets" and layout.dtype in (INT32, INT64) and layout.strides == (1,)
    if (scope := _native.scope()) and not is_shared:
        scope.depend_on_values(integers)
    if layout.dtype not in (INT32, INT64):
        return _cast(integers, INT64)
    return _native.share(integers) if layout.strides == (1,) else packed_copy(integers)


def _offsets_from_lengths(lengths: Tensor, item_count: int) -> Tensor:
    offsets = _native.add_up_lengths(_placed(lengths, CPU))
    total = _rows_of(offsets).offsets()[-1]
    if total != item_count:
        raise ValueError(f"the lengths add up to {total}, but there are {item_count} items")
    return offsets


def _inner_rows(layout: Layout) -> tuple[Rows, ...]:
    """The rows of a tensor whose first dimension is about to become two."""
    return tuple(Rows(*rows[:3]) for rows in layout.rows)


def split_first_dimension(items: Tensor, row_count: int, size: int) -> Tensor:
    layout = layout_of(items)
    sizes, strides = (row_count, size, *layout.sizes[1:]), (size * layout.strides[0], *layout.strides)
    return view_of(items, layout._replace(sizes=sizes, strides=strides, rows=_inner_rows(layout)))


def _check_reach(rows: Rows, item_count: int) -> None:
    if rows.offsets()[-1] > item_count:
        raise ValueError(f"the offsets run to {rows.offsets()[-1]}, past the {item_count} items")


def _group(items: Tensor, offsets: Tensor) -> Tensor:
    layout = layout_of(items)
    # A layout has all its offsets on the values' device, or all on the CPU, where those that `items` has already are.
    stay_on_device = offsets.device is not CPU and offsets.device is items.device and not layout.rows
    if not stay_on_device and offsets.device is not CPU:
        offsets = host_copy(offsets)
    rows = _rows_of(offsets)
    if rows.offset_count == 0:
        raise ValueError("offsets cannot be empty: they have one entry more than there are rows")
    if not stay_on_device:
        _check_reach(rows, layout.sizes[0])
    grouped = layout._replace(
        sizes=(rows.offset_count - 1, None, *layout.sizes[1:]),
        strides=(0, *layout.strides),
        rows=(rows, *_inner_rows(layout)),
        item_count=layout.item_count if layout.rows else layout.sizes[0],
    )
    result = _native.wrap(grouped, (_native.share(items), offsets), False, stay_on_device)
    result._loans = items._loans + _loans.of_offsets(offsets)
    if stay_on_device and not layout.address:  # the library checks the reach only of values that have an address
        _check_reach(layout_of(result).rows[0], layout.sizes[0])
    return result


def ragged(values: Any, offsets: Any = None, *, lengths: Any = None, device: Any = None) -> Tensor:
    """A ragged tensor whose row `i` is `values[offsets[i]:offsets[i + 1]]`. Arrays are shared, not copied.

    For several ragged dimensions give a list of offsets, outermost first. `lengths` gives each row's length instead.
    The offsets are checked here, once, and must not change while the tensor lives. They may be on any device.
    The result is where `values` is, unless `device` asks for a copy elsewhere.
    """
    if (offsets is None) == (lengths is None):
        raise TypeError("ragged() needs either offsets or lengths")
    if _native.is_tracing() and not all(getattr(x, "_has_values", True) for x in leaves_of([values, offsets, lengths])):
        return _functions.function("ragged")(values, offsets, lengths=lengths, device=device)  # type: ignore[no-any-return]
    result = _arrays.as_tensor(values) if _arrays.is_array(values) else from_nested(values, None)
    if device is not None:
        result = result.to(device=device) if _arrays.is_array(values) else _placed(result, device)
    if result.dim() == 0:
        raise ValueError("the values need at least one dimension")
    given = lengths if offsets is None else offsets
    has_levels = isinstance(given, list | tuple) and len(given) > 0 and not is_number(given[0])
    for level in reversed(given) if has_levels else [given]:
        integers = _as_integers(level, "lengths" if offsets is None else "offsets")
        result = _group(result, _offsets_from_lengths(integers, len(result)) if offsets is None else integers)
    return result
