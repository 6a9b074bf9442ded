"""The tensor class."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NoReturn

from . import _arrays, _catalog, _devices, _dtypes, _export, _functions, _native, _pickling, _printing, _views
from ._dispatch import Dispatching
from ._layout import Layout, Rows, brief_layout_of, layout_of, packed_copy, to_lists, view_of
from ._program import Importer

if TYPE_CHECKING:
    from ._library import Methods
else:
    Methods = Dispatching

CASTS = {"bool": "bool", "byte": "uint8", "char": "int8", "short": "int16", "int": "int32", "long": "int64"}
CASTS |= {"half": "float16", "bfloat16": "bfloat16", "float": "float32", "double": "float64"}


def wrap_dim(dim: int, rank: int) -> int:
    if rank == 0:
        raise IndexError(f"Dimension specified as {dim} but tensor has no dimensions")
    if not -rank <= operator.index(dim) < rank:
        raise IndexError(f"Dimension out of range (expected to be in range of [{-rank}, {rank - 1}], but got {dim})")
    return operator.index(dim) % rank


def irregular(dim: int) -> RuntimeError:
    return RuntimeError(f"Given dimension {dim} is irregular and does not have a size.")


class Tensor(Methods):
    """Values with dimensions, of which any but the first may be ragged.

    `tensor`, `ragged`, `nested_tensor`, `from_dlpack` and `from_arrow` make one. Every function of the library is also
    a method, and in-place with a trailing underscore.
    """

    __slots__ = ("__weakref__", "_geometry", "_original", "_owner")
    __hash__ = object.__hash__

    _has_values = True  # false of the subclasses that stand for a tensor in `jit` and `vmap`
    _owner: Tensor | None  # of a view's memory
    _original: Any  # the captured PyTorch tensor that it stands for
    _geometry: tuple[Any, ...]  # of the PyTorch tensor that it is, when that was last looked at

    requires_grad = False

    def __init__(self) -> None:
        raise TypeError("make a tensor with serrate.tensor(), serrate.ragged() or serrate.from_dlpack()")

    # --- What it is ---

    @property
    def dtype(self) -> _dtypes.dtype:
        kind: _dtypes.dtype = _native.brief_layout(self)[0]
        return kind

    @property
    def shape(self) -> tuple[Any, ...]:
        """The size of each dimension, or None where it is ragged."""
        sizes: tuple[Any, ...] = _native.brief_layout(self)[1]
        return sizes

    @property
    def device(self) -> _devices.device:
        name = _native.brief_layout(self)[-1]
        return _devices.as_device(name) if name else _devices.CPU

    @property
    def is_cuda(self) -> bool:
        return self.device.type == "cuda"

    @property
    def is_nested(self) -> bool:
        """Whether a dimension is ragged."""
        return any(size is None for size in self.shape)

    @property
    def layout(self) -> _dtypes.layout:
        return _dtypes.layout.jagged if self.is_nested else _dtypes.layout.strided

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def dim(self) -> int:
        """The number of dimensions."""
        return self.ndim

    def is_floating_point(self) -> bool:
        return self.dtype.is_floating_point

    def size(self, dim: int | None = None) -> Any:
        """The size of `dim`, or of every dimension. A RuntimeError if the rows of one differ in length."""
        if dim is None:
            return tuple(map(self.size, range(self.ndim)))
        dim = wrap_dim(dim, self.ndim)
        size = self.shape[dim]
        return self._common_length(dim) if size is None else size

    def _common_length(self, dim: int) -> int:
        rows, first, last = list(layout_of(self).dimensions())[dim]
        assert isinstance(rows, Rows)
        if rows.lengths is None:
            lengths = {stop - start for start, stop in pairwise(rows.offsets()[first : last + 1])}
        else:
            lengths = set(layout_of(rows.lengths).packed_memory().cast("q"))
        if len(lengths) != 1:
            raise irregular(dim)
        return lengths.pop()

    def numel(self) -> int:
        """The number of elements."""
        return layout_of(self).element_count()

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("len() of a 0-d tensor")
        return operator.index(self.shape[0])

    # --- Its parts ---

    def unbind(self, dim: int = 0) -> tuple[Tensor, ...]:
        """The slices along `dim`, as views: for a nested tensor, its components."""
        select = _functions.function("select")
        return tuple(select(self, dim, index) for index in range(self.size(dim)))

    def __iter__(self) -> Iterator[Tensor]:
        if self.ndim == 0:
            raise TypeError("iteration over a 0-d tensor")
        return (self[index] for index in range(len(self)))

    def values(self) -> Tensor:
        """A dense view of the items that the last offsets index. A dense tensor gives itself."""
        layout = brief_layout_of(self)
        last = layout.last_ragged
        if last < 0:
            return self
        sizes = (layout.item_count, *layout.sizes[last + 1 :])
        return view_of(self, layout._replace(sizes=sizes, strides=layout.strides[last:], rows=()))

    def offsets(self, dim: int | None = None) -> Any:
        """A read-only view of the offsets of ragged dimension `dim`, on the tensor's device.

        Without `dim`, what `ragged` takes: the offsets of the one ragged dimension, or a list if there are several.
        """
        levels = {
            at: _view_of_offsets(self, at, rows.dtype, last + 1)
            for at, (rows, _, last) in enumerate(layout_of(self).dimensions())
            if isinstance(rows, Rows)
        }
        if not levels or (dim is not None and wrap_dim(dim, self.ndim) not in levels):
            raise RuntimeError(f"only a ragged dimension has offsets, and the tensor's shape is {self.shape}")
        if dim is not None:
            return levels[wrap_dim(dim, self.ndim)]
        return list(levels.values()) if len(levels) > 1 else levels.popitem()[1]

    def __getitem__(self, key: Any) -> Tensor:
        if _devices.in_use:
            key = _beside(self, key)
        part: Tensor = _functions.function("[]")(self, _index_of(key))
        return part

    def __setitem__(self, key: Any, value: Any) -> None:
        if _devices.in_use:
            key, value = _beside(self, (key, value))
        target, key = self, _index_of(key)
        # A kernel on the whole tensor would take another part of it, as in `x[0] = x[1]`, for an overlap.
        if self._has_values and not _native.is_tracing():
            part = _views.part_to_assign(self, Importer().deep(key))
            target, key = (self, key) if part is None else (part, ...)
        _functions.function("[]=")(target, key, value)

    @property
    def T(self) -> Tensor:
        """The tensor with its dimensions reversed."""
        return _functions.function(".T")(self)  # type: ignore[no-any-return]

    @property
    def mT(self) -> Tensor:
        """The tensor with its last two dimensions exchanged."""
        return _functions.function(".mT")(self)  # type: ignore[no-any-return]

    @property
    def H(self) -> Tensor:
        """The same as `T`, for a matrix. There are no complex numbers."""
        return _functions.function(".H")(self)  # type: ignore[no-any-return]

    @property
    def mH(self) -> Tensor:
        """The same as `mT`."""
        return _functions.function(".mH")(self)  # type: ignore[no-any-return]

    # --- Conversions ---

    def to(
        self,
        *targets: Any,
        dtype: Any = None,
        device: Any = None,
        non_blocking: bool = False,
        copy: bool = False,
        memory_format: Any = None,
    ) -> Tensor:
        """The tensor with another dtype or device, or with those of a given tensor; or itself, if nothing changes."""
        flags = [target for target in targets if isinstance(target, bool)]  # non_blocking and copy
        copy = copy or any(flags[1:])
        for target in targets[: len(targets) - len(flags)]:
            is_device_name = isinstance(target, str) and target not in _dtypes.DTYPES
            if is_device_name or _dtypes.is_instance(target, "torch", "device"):
                device = target
            elif _arrays.is_array(target):
                dtype = target.dtype
                if isinstance(target, Tensor) or _dtypes.is_instance(target, "torch", "Tensor"):
                    device = target.device
            else:
                dtype = target
        where = None if device is None else _devices.as_device(device)
        kind = self.dtype if dtype is None else _dtypes.as_dtype(dtype)
        result: Tensor = self if kind == self.dtype else _functions.operation("to")(self, kind)
        if memory_format is not None:
            result = _functions.operation("to")(result, memory_format=memory_format)
        if where is not None and where is not result.device:
            return result._moved(where)
        return self.clone() if copy and result is self else result

    def _stands_for(self) -> type | None:
        """The class of another library that `isinstance` takes it for, in a traced function."""
        return None

    def _moved(self, where: _devices.device) -> Tensor:
        if _native.is_tracing():
            raise RuntimeError(
                f"a kernel runs on one device, so it cannot move a tensor from {self.device} to {where}: "
                "move it outside the traced function"
            )
        return _native.copy_to(self, where)

    def type_as(self, other: Any) -> Tensor:
        """The same as `to(other)`."""
        return self.to(other)

    def cpu(self) -> Tensor:
        """The same as `to("cpu")`."""
        return self.to(device=_devices.CPU)

    def cuda(self, device: Any = None, non_blocking: bool = False) -> Tensor:
        """The same as `to("cuda")`; or with `device`, a number or a name, that CUDA device."""
        name = "cuda" if device is None else f"cuda:{device}" if isinstance(device, int) else str(device)
        if name.partition(":")[0] != "cuda":
            raise RuntimeError("Invalid device, must be cuda device")
        return self.to(device=name)

    def detach(self) -> Tensor:
        """The same values and memory, through which no gradient passes."""
        return self if self._has_values else _functions.function("Tensor.detach")(self)

    def copy_(self, other: Any, non_blocking: bool = False) -> Tensor:
        """Overwrites the values with those of `other`, which is broadcast and cast, and may be on another device."""
        source = _beside(self, other) if _devices.in_use else other
        return _functions.function("Tensor.copy_")(self, source)  # type: ignore[no-any-return]

    def is_contiguous(self) -> bool:
        """Whether the values lie in dimension order without gaps."""
        if not self._has_values or _native.is_tracing():
            return bool(_functions.operation("Tensor.is_contiguous")(self))
        layout = brief_layout_of(self)
        packed = brief_layout_of(view_of(self, layout._replace(strides=())))
        return id(self) not in _views.origins and (layout.strides == packed.strides or self.numel() == 0)

    def stride(self, dim: int | None = None) -> Any:
        """How many elements apart the items of `dim` are, or those of every dimension of a dense tensor."""
        if not self._has_values or _native.is_tracing() or self.is_nested:
            return _functions.operation("Tensor.stride")(self, dim)
        strides = layout_of(self).strides
        return strides if dim is None else strides[wrap_dim(dim, self.ndim)]

    def contiguous(self, *, memory_format: Any = None) -> Tensor:
        """The tensor itself if its values lie in dimension order without gaps, and otherwise such a copy."""
        if not self._has_values or _native.is_tracing() or memory_format is not None:
            return _functions.function("Tensor.contiguous")(self, memory_format=memory_format)  # type: ignore[no-any-return]
        return self if self.is_contiguous() else packed_copy(self)

    def tolist(self) -> Any:
        """The values as nested lists, or as a number if there are no dimensions."""
        if scope := _native.scope():
            scope.depend_on_values(self)
        return to_lists(self)

    def item(self) -> Any:
        """The one element, as a number."""
        if self.numel() != 1:
            raise RuntimeError(f"a Tensor with {self.numel()} elements cannot be converted to Scalar")
        value = self.tolist()
        while isinstance(value, list):
            value = next(filter(_holds_number, value))
        return value

    def __bool__(self) -> bool:
        if self.numel() != 1:
            count = "more than one value" if self.numel() else "no values"
            raise RuntimeError(f"Boolean value of Tensor with {count} is ambiguous")
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __index__(self) -> int:
        if self.dtype.is_floating_point or self.numel() != 1:
            raise TypeError("only integer tensors of a single element can be converted to an index")
        return int(self)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if self._has_values and self.ndim == 0 else object.__format__(self, spec)

    def numpy(self) -> Any:
        """A NumPy array over the memory of a dense tensor."""
        if scope := _native.scope():
            scope.depend_on_values(self)
        return _export.to_numpy(self)

    def torch(self) -> Any:
        """A PyTorch tensor over the same values: a jagged one if dimension 1 is ragged.

        It is a copy where PyTorch has no such layout: read-only values, negative strides, other ragged dimensions.
        """
        return _export.to_torch(self)

    def arrow(self) -> Any:
        """A PyArrow array over the same memory. Booleans and strided values are copied."""
        return _export.to_arrow(self)

    def awkward(self) -> Any:
        """An Awkward array over the same memory."""
        return _export.to_awkward(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        array = self.numpy()
        if dtype is not None and array.dtype != dtype and copy is False:
            raise ValueError(f"a {self.dtype.name} tensor cannot become an array of {dtype} without a copy")
        return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))

    def __dlpack__(
        self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
    ) -> object:
        return _export.to_dlpack(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _export.dlpack_device(self.device)

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return _native.to_arrow(self)

    if not TYPE_CHECKING:  # or a type checker would accept any attribute

        def __getattr__(self, name: str) -> NoReturn:
            raise _catalog.no_attribute(f"'{type(self).__name__}' object", name, "Tensor")

    def __reduce__(self) -> tuple[Any, ...]:
        return _pickling.reduce_tensor(self)

    def __repr__(self) -> str:
        values = _printing.format_values(layout_of(self), len("Tensor("))
        where = "" if self.device is _devices.CPU else f", device='{self.device}'"
        return f"Tensor({values}, shape={self.shape}, dtype={self.dtype.name}{where})"


def _view_of_offsets(tensor: Tensor, dim: int, kind: _dtypes.dtype, count: int) -> Tensor:
    address, device = _native.device_offsets(tensor, dim), brief_layout_of(tensor).device
    return view_of(tensor, Layout(kind, (count,), address=address, read_only=True, device=device))


def _beside(tensor: Tensor, value: Any) -> Any:
    """Indices, and values to assign, on the device of `tensor`. As in PyTorch, they may come from another."""
    if isinstance(value, tuple):
        return tuple(_beside(tensor, item) for item in value)
    if _native.is_tracing() or not _arrays.is_array(value):
        return value
    given = _arrays.as_tensor(value)
    return given if given.ndim == 0 and given.device is _devices.CPU else given.to(device=tensor.device)


def _holds_number(value: Any) -> bool:
    return not isinstance(value, list) or any(map(_holds_number, value))


def _index_of(key: Any) -> Any:
    """The library takes a tuple as several indices, and a tuple inside it as a list of positions."""
    return (key,) if isinstance(key, list | range) else key


def _cast_to(name: str, kind: _dtypes.dtype) -> Any:
    def cast(self: Tensor, *, memory_format: Any = None) -> Tensor:
        return self.to(kind, memory_format=memory_format)

    cast.__name__, cast.__qualname__, cast.__doc__ = name, f"Tensor.{name}", f"The same as `to({kind})`."
    return cast


def _define_methods() -> None:
    for name, kind in CASTS.items():
        setattr(Tensor, name, _cast_to(name, _dtypes.DTYPES[kind]))
    names = [name for name in _functions.PARAMETERS if name not in vars(Tensor) and name not in _functions.FACTORIES]
    for name in (*names, *(f"{name}_" for name in (*names, "fill", "fill_diagonal", "zero", "uniform", "exponential"))):
        setattr(Tensor, name, _functions.function(f"Tensor.{name}"))


_define_methods()
