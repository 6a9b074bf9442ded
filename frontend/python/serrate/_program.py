"""What every kernel shares: converting arguments that C does not know, and giving results their structure."""

from __future__ import annotations

import enum
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from types import BuiltinFunctionType, FunctionType
from typing import Any, NamedTuple

from . import _arrays, _autocast, _jagged, _loans, _native
from ._constants import is_same
from ._dtypes import DTYPES, as_dtype, dtype, foreign_dtype_name, is_instance, layout
from ._layout import brief_layout_of, layout_of
from ._records import Record, refuse_record
from ._tape import Recording
from .pytree import TreeSpec, tree_flatten

Args = tuple[Any, ...]
Kwargs = dict[str, Any]

_PLAIN = frozenset({bool, int, float, str, type(None), type(...), dtype})
_TORCH_OPTIONS = (("torch", "layout"), ("torch", "memory_format"))  # the library takes their names


@dataclass(frozen=True)
class Reference:
    """Among a trace's results, a part of its arguments."""

    place: int


# Values that cannot change, so that a kernel may be traced for each.
_CONSTANTS = (
    str,
    bytes,
    range,
    slice,
    frozenset,
    type,
    enum.Enum,
    FunctionType,
    BuiltinFunctionType,
    _native.Kernel,
    Reference,
)


class Importer:
    """Makes the arguments of one call plain, and remembers the PyTorch tensors among them."""

    def __init__(self, differentiates: bool = False) -> None:
        self._differentiates = differentiates  # its caller hands the call to autograd
        self.arrays: dict[int, tuple[Any, Any]] = {}  # each with Serrate's tensor over it
        self.has_torch = False
        self._dense: list[tuple[Any, Any]] = []
        self._jagged: list[Any] = []
        self._scope = _native.scope()

    def __call__(self, value: Any) -> Any:
        """Gives `value` itself if it has no plain form."""
        if type(value) in _PLAIN:
            return value
        if isinstance(value, _native.Value):
            if self._scope:
                self._scope.capture(value, value)
            return value
        importer = _arrays.importer_for(type(value))  # type: ignore[arg-type]
        if importer is None:
            return self._scalar(value)
        if id(value) not in self.arrays:  # an array passed twice is one tensor
            self.arrays[id(value)] = value, self._import(value, importer)
        return self.arrays[id(value)][1]

    def _import(self, array: Any, importer: Callable[[Any], Any]) -> Any:
        if not is_instance(array, "torch", "Tensor"):
            tensor = importer(array)
            if self._scope and not isinstance(tensor, Record):
                self._scope.capture(tensor, array)
            return tensor
        self.has_torch = True
        if self._scope:
            return self._scope.captures.symbol_of(array)
        _loans.refuse_stand_in(array)
        if not self._differentiates:
            _loans.refuse_autograd(array)
        if array.is_nested:
            self._jagged += [array] * hasattr(array, "offsets")
            _jagged.require_differentiable(array)
            with sys.modules["torch"].no_grad():
                return importer(array)
        self._dense.append((array, _loans.borrow(array, resizable=True)))
        return self._dense[-1][1]

    def originals(self, values: Iterable[Any]) -> Args:
        """`values`, with PyTorch's tensors again in place of those that this has made of them."""
        known = {id(made): array for array, made in self.arrays.values() if is_instance(array, "torch", "Tensor")}
        return tuple([known.get(id(value), value) for value in values])

    def default_dtype(self) -> dtype | None:
        """PyTorch's, if it has a say."""
        return as_dtype(sys.modules["torch"].get_default_dtype()) if self.has_torch else None

    @staticmethod
    def _scalar(value: Any) -> Any:
        if _arrays.is_number(value) and not isinstance(value, enum.Enum):
            return _arrays.as_number(value)
        return as_dtype(value) if foreign_dtype_name(value) else value

    def deep(self, value: Any) -> Any:
        """For the arguments of a library function, in which sequences and slices are plain."""
        if isinstance(value, tuple | list | range):
            return tuple(map(self.deep, value))
        if isinstance(value, slice):
            return slice(self(value.start), self(value.stop), self(value.step))
        if isinstance(value, layout) or (type(value).__module__, type(value).__name__) in _TORCH_OPTIONS:
            return str(value).partition(".")[2]
        return _arrays.as_number(value) if isinstance(value, enum.IntEnum) else refuse_record(self(value))

    def autocast(self) -> _autocast.State:
        return self._scope.autocast() if self._scope else _autocast.state() if self.has_torch else ()

    def run(self, program: Program, args: Args, kwargs: Kwargs) -> Any:
        """Calls `program` on what this has made, and brings PyTorch's tensors up to date with the call."""
        for _, tensor in self._dense:
            tensor._was_just_followed = True
        result = program._run(*args, **kwargs)
        for original, tensor in self._dense:
            if hasattr(tensor, "_geometry") and (resized := _native.without_loans(tensor)).shape != tensor._geometry[1]:
                _loans.take_resized(original, resized)
        for leaf in tree_flatten(result)[0] if self._jagged else ():
            if isinstance(leaf, _native.Value) and not brief_layout_of(leaf).device and (rows := layout_of(leaf).rows):
                _jagged.remember_origin(rows[0].address, self._jagged)
        return result


def is_constant(value: object) -> bool:
    return isinstance(value, _CONSTANTS) or any(
        is_instance(value, "torch", name) for name in ("device", "Size", "layout", "memory_format")
    )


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


class Structure:
    """How a trace's flat results make up what the function returned."""

    def __init__(self, spec: TreeSpec, places: list[Any], recording: Recording | None) -> None:
        self.parts = spec, places, recording
        self.recording = recording
        self.count = places.count(_Computed)
        self.is_one = spec.is_leaf() and self.count == 1
        self.is_tuple = spec == tree_flatten((0,) * self.count)[1]

    def fill(self, results: Sequence[Any]) -> Any:
        if self.is_one:
            return results[0]
        spec, places, _ = self.parts
        remaining = iter(results)
        return spec.unflatten([next(remaining) if place is _Computed else place for place in places])


class Recorded(NamedTuple):
    """The outcome of a call that autograd has yet to learn of."""

    structure: Structure
    results: Args
    lent: Any
    seed: int | None


class Program(_native.Kernel):
    """A kernel whose trace calls `body` on plain arguments. `body` may return any pytree.

    The library returns a flat list of tensors, and traces for different signatures may structure it differently. The
    first structure is known by its count of results. Any other appends its own number, in a list of another length.
    """

    def __init__(self, body: Callable[..., Any], default_dtype: dtype | None = None) -> None:
        self._body = body
        self._default_dtype = list(DTYPES).index(default_dtype.name) if default_dtype else 0
        self._structures: list[Structure] = []

    def _trace(self, args: Args, kwargs: Kwargs) -> Args:
        leaves, spec = tree_flatten(self._body(*args, **kwargs))
        leaves = list(map(refuse_record, map(Importer(), leaves)))
        results, places = [], []
        for leaf in leaves:
            is_computed = isinstance(leaf, _native.Value) or type(leaf) in (bool, int, float)
            if not is_plain(leaf) and not is_constant(leaf):
                raise refuse_leaf(leaf, "return")
            places.append(_Computed if is_computed else leaf)
            results += [leaf] * is_computed
        structure = Structure(spec, places, self._end_recording(results))
        alike = (at for at, known in enumerate(self._structures) if is_same(known.parts, structure.parts))
        number = next(alike, len(self._structures))
        if number == len(self._structures):
            self._structures.append(structure)
        if number == 0:
            self._first_count = len(results)
            self._returns_one = structure.is_one and structure.recording is None
            self._returns_tuple = structure.is_tuple and structure.recording is None
            return tuple(results)
        return (*results, *[number] * (2 if len(results) + 1 == self._first_count else 1))

    def _end_recording(self, results: list[Any]) -> Recording | None:
        """What autograd needs of the trace, which may add to `results`."""
        return None

    def _warn(self, cause: str, position: int, keyword: str | None) -> None:
        """The library has compiled it many times. That is no news for a function of the catalog, which serves all."""

    def _assemble(self, results: Args, lent: list[Any] | None, seed: int | None) -> Any:
        structure = self._structures[0 if len(results) == self._first_count else results[-1].item()]
        return structure.fill(results) if structure.recording is None else Recorded(structure, results, lent, seed)
