"""What every kernel shares: converting arguments that C does not know, and giving results their structure."""

from __future__ import annotations

import enum
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType
from typing import Any

from . import _create, _exchange, _native
from ._dtypes import as_dtype, dtype, foreign_dtype_name, is_instance, layout
from .pytree import TreeSpec, tree_flatten

Args = tuple[Any, ...]
Kwargs = dict[str, Any]

_PLAIN = frozenset({bool, int, float, str, type(None), type(...), dtype})
_TORCH_OPTIONS = (("torch", "layout"), ("torch", "memory_format"))  # the library takes their names

# Values that cannot change, so that a kernel may be traced for each.
_CONSTANTS = (str, bytes, range, slice, frozenset, type, enum.Enum, FunctionType, BuiltinFunctionType, _native.Kernel)


class Importer:
    """Makes the arguments of one call plain, and remembers the PyTorch tensors among them."""

    def __init__(self) -> None:
        self._arrays: dict[int, tuple[Any, Any]] = {}
        self._torch: list[tuple[Any, Any]] = []

    def __call__(self, value: Any) -> Any:
        """Gives `value` itself if it has no plain form."""
        if type(value) in _PLAIN or isinstance(value, _native.Value):
            return value
        importer = _exchange.importer_for(type(value))  # type: ignore[arg-type]
        if importer is None:
            return self._scalar(value)
        if id(value) not in self._arrays:  # an array passed twice is one tensor
            is_torch = importer is _exchange.from_torch and not _native.is_tracing()
            self._arrays[id(value)] = value, _exchange.from_torch(value, True) if is_torch else importer(value)
            if is_torch and not value.is_nested:
                self._torch.append(self._arrays[id(value)])
        return self._arrays[id(value)][1]

    @staticmethod
    def _scalar(value: Any) -> Any:
        if _create.is_number(value) and not isinstance(value, enum.Enum):
            return _create.as_number(value)
        return as_dtype(value) if foreign_dtype_name(value) else value

    def deep(self, value: Any) -> Any:
        """For the arguments of a library function, in which sequences and slices are plain."""
        if isinstance(value, tuple | list | range):
            return tuple(map(self.deep, value))
        if isinstance(value, slice):
            return slice(self(value.start), self(value.stop), self(value.step))
        if isinstance(value, layout) or (type(value).__module__, type(value).__name__) in _TORCH_OPTIONS:
            return str(value).partition(".")[2]
        return _create.as_number(value) if isinstance(value, enum.IntEnum) else self(value)

    def follow_resizes(self) -> None:
        """A tensor that `out=` resized has left its PyTorch tensor's memory. This brings the original along."""
        for original, tensor in self._torch:
            shape = tensor.shape
            if shape == original.shape:
                continue
            if None in shape:
                raise RuntimeError("a dense PyTorch tensor cannot take a ragged result: pass a serrate.Tensor as out")
            original.resize_(shape).copy_(tensor.torch())


def is_constant(value: object) -> bool:
    return isinstance(value, _CONSTANTS) or is_instance(value, "torch", "device") or is_instance(value, "torch", "Size")


def is_plain(value: object) -> bool:
    return type(value) in _PLAIN or isinstance(value, _native.Value)


def refuse_leaf(value: object, verb: str) -> TypeError:
    return TypeError(
        f"a kernel cannot {verb} a {type(value).__name__}: it is no tensor, number or constant. If it holds tensors, "
        "make it a node with serrate.pytree.register_pytree_node()"
    )


batched_classes: set[Any] = set()
"""The class that `add_batch_dim` makes, once it has been used. Until then, calls need not look for it."""


def find_batched(args: Args, kwargs: Kwargs) -> Any:
    """The class of an argument that `add_batch_dim` made, or None."""
    leaves = tree_flatten((args, kwargs))[0] if batched_classes else ()
    return next((type(leaf) for leaf in leaves if type(leaf) in batched_classes), None)


class _Computed:
    """Marks the place of a result among the constants that a function returned."""


class Program(_native.Kernel):
    """A kernel whose trace calls `body` on plain arguments. `body` may return any pytree.

    The library returns a flat list of tensors, and traces for different signatures may structure it differently. The
    first structure is known by its count of results. Any other appends its own number, in a list of another length.
    """

    def __init__(self, body: Callable[..., Any]) -> None:
        self._body = body
        self._structures: list[tuple[TreeSpec, list[Any]]] = []

    def _trace(self, args: Args, kwargs: Kwargs) -> Args:
        leaves, spec = tree_flatten(self._body(*args, **kwargs))
        leaves = list(map(Importer(), leaves))
        results, places = [], []
        for leaf in leaves:
            is_computed = isinstance(leaf, _native.Value) or type(leaf) in (bool, int, float)
            if not is_plain(leaf) and not is_constant(leaf):
                raise refuse_leaf(leaf, "return")
            places.append(_Computed if is_computed else leaf)
            results += [leaf] * is_computed
        if (spec, places) not in self._structures:
            self._structures.append((spec, places))
        number = self._structures.index((spec, places))
        if number == 0:
            self._returns_one = spec.is_leaf() and len(results) == 1
            return tuple(results)
        return (*results, *[number] * (2 if len(results) + 1 == self._first_count() else 1))

    def _first_count(self) -> int:
        return self._structures[0][1].count(_Computed)

    def _assemble(self, results: list[Any]) -> Any:
        spec, places = self._structures[0 if len(results) == self._first_count() else results[-1].item()]
        remaining = iter(results)
        return spec.unflatten([next(remaining) if place is _Computed else place for place in places])
