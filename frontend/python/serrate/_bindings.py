"""The variables and attributes that a function may read, so that its trace is not used after one has changed.

They are found without running it: from its globals and closure, through the attributes whose names occur in the code
that is met on the way. That finds more than is read, which at worst costs a trace.
"""

from __future__ import annotations

import dis
import enum
import functools
import sys
import types
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from . import _arrays, _native
from ._constants import is_same
from ._dtypes import is_instance

MOST_BINDINGS = 20_000
LONGEST_CONTAINER = 1024
LARGEST_ARRAY_BYTES = 1 << 16  # whose values are compared on every call

_LIBRARIES = sys.stdlib_module_names | {"serrate", "torch", "numpy", "pyarrow", "awkward", "jax", "_pytest"}
_CODE = (types.FunctionType, types.BuiltinFunctionType, types.ModuleType, type, _native.Kernel)
_SCALARS = (type(None), bool, int, float, complex, str, bytes, enum.Enum)
_IMPLICIT_NAMES = {"forward", "__call__", "__getattr__", "__getitem__", "__iter__", "__wrapped__"}
_IMPLICIT_NAMES |= {"_parameters", "_buffers", "_modules", "_forward_hooks", "_forward_pre_hooks"}
_MISSING = object()
ITEM, ATTRIBUTE, LENGTH = False, True, None


class Binding(NamedTuple):
    """An item, an attribute or the length of `holder`, and what it was. The extension reads the first four fields."""

    holder: Any
    key: Any
    kind: bool | None
    value: Any
    name: str | None = None  # of a variable or an attribute; None within a list or a dict

    def read(self) -> Any:
        try:
            if self.kind is LENGTH:
                return len(self.holder)
            return getattr(self.holder, self.key) if self.kind is ATTRIBUTE else self.holder[self.key]
        except (AttributeError, LookupError, ValueError):
            return _MISSING

    def holds(self) -> bool:
        now = self.read()
        return now is self.value or (isinstance(now, _SCALARS) and is_same(now, self.value))

    def may_come_back(self) -> bool:
        """A flag or a mode does. A tensor that has been replaced, or a rate that has decayed, does not."""
        return self.kind is not LENGTH and isinstance(self.value, _SCALARS) and not isinstance(self.value, float)

    def restore(self) -> None:
        if self.kind is ATTRIBUTE:
            setattr(self.holder, self.key, self.value)
        else:
            self.holder[self.key] = self.value


def _is_library(module_name: object) -> bool:
    return str(module_name).partition(".")[0] in _LIBRARIES and module_name != "__main__"


def _codes_within(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes_within(constant)


def _state_reader(value: object) -> Callable[[], Any] | None:
    """What tells whether a generator of random numbers has been drawn from."""
    generator: Any = value
    if is_instance(value, "random", "Random") and not is_instance(value, "random", "SystemRandom"):
        return lambda: generator.getstate()
    if is_instance(value, "numpy.random", "RandomState"):
        return lambda: repr(generator.get_state()[2:]) + generator.get_state()[1].tobytes().hex()
    return (lambda: repr(generator.bit_generator.state)) if is_instance(value, "numpy.random", "Generator") else None


class Survey:
    """All that some functions and objects lead to, as it is before a trace."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.bindings: list[Binding] = []
        self.arrays: list[Any] = []  # NumPy's, which it may compute with unseen
        self.names = set(_IMPLICIT_NAMES)
        self._codes: list[types.CodeType] = []
        self._generators: list[tuple[Callable[[], Any], Any]] = []
        self._seen: dict[int, Any] = {}
        self._objects: list[Any] = []
        self._waiting = list(roots)
        searched_count, searched_names = 0, set[str]()
        while self._waiting and len(self.bindings) < MOST_BINDINGS:
            while self._waiting and len(self.bindings) < MOST_BINDINGS:
                self._visit(self._waiting.pop())
            new_names = self.names - searched_names
            for at, value in enumerate(self._objects):
                self._visit_attributes(value, new_names if at < searched_count else self.names)
            searched_count, searched_names = len(self._objects), set(self.names)
        for module, path in (("random", "random"), ("numpy.random", "rand")):  # their own generators
            self._visit(getattr(getattr(sys.modules.get(module), path, None), "__self__", None))

    def _watch(self, holder: Any, key: Any, kind: bool | None, name: str | None, with_code: bool = True) -> None:
        value = Binding(holder, key, kind, None).read()
        if value is _MISSING:
            return
        if with_code or not isinstance(value, _CODE):
            self.bindings.append(Binding(holder, key, kind, value, name))
        self._waiting.append(value)

    def _visit(self, value: Any) -> None:
        if isinstance(value, (*_SCALARS, _native.Value)) or id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if isinstance(value, types.FunctionType):
            self._visit_function(value)
        elif isinstance(value, types.MethodType):
            self._waiting += [value.__self__, value.__func__]
        elif isinstance(value, functools.partial):
            self._waiting += [value.func, value.args, *value.keywords.values()]
        elif isinstance(value, property | staticmethod | classmethod):
            self._waiting.append(value.fget if isinstance(value, property) else value.__func__)
        elif isinstance(value, tuple | list | dict | set):
            self._visit_container(value)
        elif is_instance(value, "numpy", "ndarray"):
            self.arrays += [value] * (value.nbytes <= LARGEST_ARRAY_BYTES)
        elif read_state := _state_reader(value):
            self._generators.append((read_state, read_state()))
        elif isinstance(value, types.ModuleType | type):
            is_own = not _is_library(value.__module__ if isinstance(value, type) else value.__name__)
            self._objects += [value] * is_own
        elif type(value).__module__.startswith("serrate"):
            self._waiting.append(getattr(value, "__wrapped__", None))
        elif not _arrays.is_array(value):
            self._objects.append(value)
            if hasattr(value, "__dict__"):
                self._watch(vars(value), None, LENGTH, "an attribute")

    def _visit_function(self, function: types.FunctionType) -> None:
        is_own = not _is_library(function.__globals__.get("__name__"))
        codes = list(_codes_within(function.__code__))
        used = {name for code in codes for name in code.co_names}
        texts = {text for code in codes for text in code.co_consts if isinstance(text, str) and text.isidentifier()}
        if is_own or "." in function.__qualname__:  # a library's functions matter only as methods
            self.names |= used | texts
            self._codes += codes
        for name in used if is_own else ():
            self._watch(function.__globals__, name, ITEM, name, with_code=False)
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            self._watch(cell, "cell_contents", ATTRIBUTE, name, with_code=False)
        self._waiting += [function.__defaults__, *(function.__kwdefaults__ or {}).values()]

    def _visit_container(self, container: Any, are_attributes: bool = False) -> None:
        if len(container) > LONGEST_CONTAINER:
            return
        if isinstance(container, tuple):
            self._waiting += container
            return
        self._watch(container, None, LENGTH, None)
        keys = list(container) if isinstance(container, dict) else range(len(container))
        for key in () if isinstance(container, set) else keys:
            self._watch(container, key, ITEM, str(key) if are_attributes else None)

    def _visit_attributes(self, value: Any, names: set[str]) -> None:
        own = getattr(value, "__dict__", {})
        is_module = is_instance(value, "torch.nn", "Module")
        for name in own.keys() & names:
            if is_module and name in ("_parameters", "_buffers", "_modules"):
                self._seen[id(own[name])] = own[name]
                self._visit_container(own[name], are_attributes=True)
            elif is_module and name in _IMPLICIT_NAMES and name.endswith("_hooks"):
                self._waiting.append(own[name])
            else:
                self._watch(own, name, ITEM, name, with_code=not isinstance(value, types.ModuleType | type))
        for cls in value.__mro__[1:] if isinstance(value, type) else type(value).__mro__:
            if _is_library(cls.__module__) and (not is_module or cls.__name__ == "Module"):
                continue
            for name in (vars(cls).keys() & names) - own.keys():
                if isinstance(vars(cls)[name], types.MemberDescriptorType):
                    self._watch(value, name, ATTRIBUTE, name)
                elif isinstance(vars(cls)[name], (*_CODE, property, staticmethod, classmethod)):
                    self._waiting.append(vars(cls)[name])
                else:
                    self._watch(vars(cls), name, ITEM, name)

    def drew_noise(self) -> bool:
        return any(read_state() != state for read_state, state in self._generators)

    @functools.cached_property
    def _accesses(self) -> Counter[tuple[str, str]]:
        steps = (step for code in self._codes for step in dis.get_instructions(code))
        named = (step for step in steps if isinstance(step.argval, str) and "FAST" not in step.opname)
        return Counter((step.opname.partition("_")[0], step.argval) for step in named if "CLOSURE" not in step.opname)

    def is_used(self, binding: Binding) -> bool:
        """Whether the code makes use of a binding that it also changes. `count += 1` alone does not."""
        if binding.name is None or binding.kind is LENGTH:
            return binding.name is not None
        loads, stores = self._accesses["LOAD", binding.name], self._accesses["STORE", binding.name]
        return loads > (stores if type(binding.value) in (int, float) else 0)
