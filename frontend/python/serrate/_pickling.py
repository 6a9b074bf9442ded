"""The pickled forms of tensors and kernels. Stored pickles name `load_tensor`, so it stays here for good."""

from __future__ import annotations

import functools
import operator
import sys
from array import array
from collections.abc import Callable
from types import FunctionType
from typing import TYPE_CHECKING, Any, SupportsIndex

from ._dtypes import DTYPES
from ._layout import Layout, Rows, from_bytes, host_copy, layout_of

if TYPE_CHECKING:
    from ._tensor import Tensor

VERSION = 1


def reduce_tensor(tensor: Tensor) -> tuple[Any, ...]:
    """Version 1: the dtype's name, the sizes, each ragged dimension's int64 offsets, parents and lengths, and the
    values in dimension order. Numbers are little-endian, as on every machine that Serrate runs on.

    A tensor on a device is stored as its copy on the CPU, and a call of `to`.
    """
    packed = host_copy(tensor)
    if device := layout_of(tensor).device:
        return operator.methodcaller("to", device), (packed,)
    layout = layout_of(packed)
    rows = tuple((bytes(each.memory()), each.parents, each.lengths) for each in layout.rows)
    return load_tensor, (VERSION, layout.dtype.name, layout.sizes, rows, bytes(layout.packed_memory()))


def load_tensor(version: int, *fields: Any) -> Tensor:
    if version != VERSION:
        raise ValueError(f"this tensor was pickled in format {version}, by a later Serrate: upgrade to load it")
    dtype_name, sizes, stored_rows, values = fields
    levels = [(array("q", offsets), parents, lengths) for offsets, parents, lengths in stored_rows]
    rows = tuple(Rows(*offsets.buffer_info(), parents=parents, lengths=lengths) for offsets, parents, lengths in levels)
    return from_bytes(Layout(DTYPES[dtype_name], sizes, rows=rows), [values])


class Wrapper:
    """What a decorator makes of a function. Only the function travels, so each process compiles for its own CPU."""

    def _wrap(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())  # type: ignore[arg-type]
        self._function = function

    def _recipe(self, function: Callable[..., Any]) -> tuple[Any, ...]:
        """What makes this from `function`, and its arguments."""
        raise NotImplementedError

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        name: str = getattr(self, "__qualname__", "")
        found: object = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        if found is not self:
            return self._recipe(self._function)
        # Workers cannot import a script or a notebook, so cloudpickle must see the function itself, and copy its code.
        # Before protocol 4, pickle would reach the function through this object, without end.
        return self._recipe(self._undecorated) if self.__module__ == "__main__" and int(protocol) >= 4 else name

    @functools.cached_property
    def _undecorated(self) -> Callable[..., Any]:
        """The function under a name by which pickle can find it, since this object has taken its own."""
        function = self._function
        if not isinstance(function, FunctionType):
            return function
        twin = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, function.__closure__)
        twin.__kwdefaults__, twin.__module__ = function.__kwdefaults__, function.__module__
        twin.__qualname__ = f"{function.__qualname__}._undecorated"
        return twin
