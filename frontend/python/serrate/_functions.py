"""The function library, called eagerly: each name is a kernel whose trace makes one builder call."""

from __future__ import annotations

import functools
from collections import namedtuple
from collections.abc import Callable
from typing import Any

from . import _autocast, _native, _views
from ._dtypes import dtype
from ._layout import layout_of, read_only, view_of
from ._program import Args, Importer, Kwargs, Program, find_batched

PARAMETERS: dict[str, list[str]] = {}
"""For each function that the library lists, the parameters of its overloads."""
for _name, _parameters in _native.functions():
    if "." not in _name:
        PARAMETERS.setdefault(_name, []).append(_parameters)

FACTORIES = frozenset(name for name, (first, *_) in PARAMETERS.items() if "device" in first and "input" not in first)
"""The functions that make a tensor from no other, and so are not methods."""

_ADDITIONS = {
    "from_padded": "The ragged tensor that has the first `lengths` items of each row.",
    "gather": "As in PyTorch, with indices that count within a row. `default` stands in where there is no such item.",
    "lengths": "The length of `dim` at each position of the dimensions before it.",
    "linear_scan": "h[i] = a[i] * h[i - 1] + b[i] along `dim`, starting from zero.",
    "masked_select": "As in PyTorch. With `dim`, keeps the items along it where `mask` holds, and `dim` turns ragged.",
    "positions": "The index along `dim`, in the shape of the dimensions up to it.",
    "select": "As in PyTorch. `default` stands in for the item that a short row lacks.",
    "to_padded_tensor": "The dense tensor whose short rows are filled with `padding`.",
}


class Operation(Program):
    """One function, operator or method of the library, by the name that `serrate_builder_call` knows."""

    def __init__(self, name: str, default_dtype: dtype | None) -> None:
        super().__init__(lambda *args, **kwargs: _native.apply(name, args, kwargs), default_dtype)
        self._name = name
        self._is_in_place = name.endswith(("_", "=")) and name not in ("==", "!=", "<=", ">=", "[]=")

    def _call(self, args: Args, kwargs: Kwargs) -> Any:
        if batched := find_batched(args, kwargs):
            return batched.call_batched(self, args, kwargs)
        if kwargs.get("device") is not None:  # a kernel's results are where it ran
            return self._call(args, kwargs | {"device": None}).to(device=kwargs["device"])
        importer = Importer()
        given = args
        args, kwargs = importer.deep(args), {name: importer.deep(value) for name, value in kwargs.items()}
        scope = _native.scope()
        autocast = scope.autocast() if scope else _autocast.state() if importer.has_torch else ()
        if autocast and kwargs.get("out") is None and kwargs.get("dtype") is None:
            args, kwargs = _autocast.cast(self._name, (args, kwargs), autocast)
        if not _native.is_tracing():
            run = operation(self._name, importer.default_dtype())._run if importer.has_torch else self._run
            return importer.finish(run(*args, **kwargs))
        result = self._body(*args, **kwargs)
        # So that `total += x` leaves a captured tensor in its variable.
        return given[0] if self._is_in_place and given and getattr(given[0], "_has_values", False) else result


@functools.cache
def operation(name: str, default_dtype: dtype | None = None) -> Operation:
    return Operation(name, default_dtype)


def _call_for_view(name: str, args: Args, kwargs: Kwargs) -> Any:
    """Gives a view if there is one. A copy that PyTorch would make a view is read-only, so that no write is lost."""
    short_name = name.removeprefix("Tensor.")
    base: Any = Importer()(args[0]) if args else None
    if _native.is_tracing() or not getattr(base, "_has_values", False):
        return operation(name)(*args, **kwargs)
    layout = layout_of(base)
    try:
        return view_of(base, _views.BY_NAME[short_name](layout, *args[1:], **kwargs))
    except _views.NO_VIEW:
        pass
    copy = operation(name)(*args, **kwargs)
    if short_name == "[]":
        is_view_in_pytorch = _views.is_basic_index(args[1])
    elif short_name == "select":
        is_view_in_pytorch = len(args) + len(kwargs) == 3  # with no default
    else:
        is_view_in_pytorch = "out" not in kwargs and (short_name != "flatten" or bool(layout.rows))
    return read_only(copy) if is_view_in_pytorch and copy._has_values else copy


@functools.cache
def function(name: str) -> Callable[..., Any]:
    """A Python function, which binds as a method, for a name that `serrate_builder_call` knows."""
    short_name = name.removeprefix("Tensor.")
    may_be_view = short_name in _views.BY_NAME

    def call(*args: Any, **kwargs: Any) -> Any:
        return _call_for_view(name, args, kwargs) if may_be_view else operation(name)(*args, **kwargs)

    call.__name__, call.__qualname__, call.__module__ = short_name, name, "serrate"
    call.__doc__ = _document(short_name)
    return call


def _document(name: str) -> str:
    if name.endswith("_"):
        return f"The in-place form of `{name[:-1]}`."
    meaning = _ADDITIONS.get(name, f"As PyTorch's `{name}`. A ragged tensor gets the dense result in each row.")
    return "".join(f"{name}({parameters})\n" for parameters in PARAMETERS.get(name, ())) + f"\n{meaning}"


@functools.cache
def _result_class(fields: tuple[str, ...]) -> Any:
    members = {"__slots__": (), "__reduce__": lambda self: (named_result, (fields, tuple(self)))}
    return type("Result", (namedtuple("Result", fields),), members)


def named_result(fields: tuple[str, ...], items: tuple[Any, ...]) -> Any:
    """A result with fields, such as `values` and `indices`. Stored pickles name this function."""
    return _result_class(fields)(*items)
