"""Values that a kernel is traced for, and when two of them may share a trace."""

from __future__ import annotations

import functools
import operator
import weakref
from collections.abc import Callable
from typing import Any, SupportsIndex


def is_same(a: Any, b: Any) -> bool:
    """Equal, and of one type throughout: 2 is neither 2.0 nor True, and 0.0 is not -0.0."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, tuple | list):
        return len(a) == len(b) and all(map(is_same, a, b))
    if isinstance(a, dict):
        return is_same(list(a.items()), list(b.items()))
    if isinstance(a, slice | range):
        return is_same((a.start, a.stop, a.step), (b.start, b.stop, b.step))
    if isinstance(a, set | frozenset):
        return is_same(sorted(a, key=repr), sorted(b, key=repr))
    return repr(a) == repr(b) if isinstance(a, float | complex) else bool(a == b)


class Constant:
    """A value in the key of a dict, compared by `is_same`."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and is_same(self.value, other.value)

    def __hash__(self) -> int:
        return 0 if isinstance(self.value, slice) else hash(self.value)  # a slice has none before Python 3.12


class Identity:
    """An object in the key of a dict, such as a method's `self`. It holds the object weakly, if it can."""

    def __init__(self, value: Any, when_gone: Callable[[Any], None]) -> None:
        self._id = id(value)
        self._find = weakref.ref(value, when_gone) if type(value).__weakrefoffset__ else Constant(value)

    def __call__(self) -> Any:
        return self._find()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and self() is other()

    def __hash__(self) -> int:
        return self._id


class Size(tuple[Any, ...]):
    """The shape of a traced tensor: as `torch.Size`, but of run-time numbers."""

    __slots__ = ()

    def numel(self) -> Any:
        return functools.reduce(operator.mul, self, 1)

    def __getitem__(self, key: SupportsIndex | slice) -> Any:
        part = super().__getitem__(key)
        return Size(part) if isinstance(key, slice) else part

    def __add__(self, other: tuple[Any, ...]) -> Size:
        return Size((*self, *other)) if isinstance(other, tuple) else NotImplemented

    def __radd__(self, other: tuple[Any, ...]) -> Size:
        return Size((*other, *self)) if isinstance(other, tuple) else NotImplemented
