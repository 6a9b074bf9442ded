"""`isinstance` on a traced value answers for what the value stands for.

A `__class__` property would do that too, but PyTorch's C++ would then take a traced tensor for one of its own, and
crash. So the built-in function is replaced while any thread traces. Other objects get the answer that they always did.
"""

from __future__ import annotations

import builtins
import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from . import _native
from ._constants import Size

_isinstance = builtins.isinstance
_traces: list[None] = []  # one for each that is in progress; a lock could be held across a fork


def _isinstance_of_traced(value: Any, classes: Any, /) -> bool:
    # For PyTorch's parser alone, a traced number's `__class__` may be another.
    if issubclass(type(value), classes) if _isinstance(value, _native.Value) else _isinstance(value, classes):
        return True
    if type(value) is Size:
        return issubclass(getattr(sys.modules.get("torch"), "Size", Size), classes)
    if not _isinstance(value, _native.Value) or sys._getframe(1).f_globals.get("__package__") == __package__:
        return False
    cls = value._stands_for()
    return cls is not None and issubclass(cls, classes)


@contextlib.contextmanager
def as_in_eager_code() -> Iterator[None]:
    _traces.append(None)
    builtins.isinstance = _isinstance_of_traced
    try:
        yield
    finally:
        _traces.pop()
        if not _traces:
            builtins.isinstance = _isinstance
