"""The function library, called eagerly: each name is a kernel whose trace makes one builder call."""

from __future__ import annotations

import functools
from collections import namedtuple
from collections.abc import Callable
from typing import Any

from . import _autocast, _catalog, _native, _views
from ._dtypes import dtype
from ._program import Args, Importer, Kwargs, Program, find_batched

PARAMETERS: dict[str, list[str]] = {}
"""For each function that the library lists, the parameters of its overloads."""
for _name, _parameters in _native.functions():
    if "." not in _name:
        PARAMETERS.setdefault(_name, []).append(_parameters)

FACTORIES = frozenset(name for name, (first, *_) in PARAMETERS.items() if "device" in first and "input" not in first)
"""The functions that make a tensor from no other, and so are not methods."""

_GIVE_BOOL = ("allclose", "equal")  # a kernel would return a tensor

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
        autocast = importer.autocast()
        if autocast and kwargs.get("out") is None and kwargs.get("dtype") is None:
            args, kwargs = _autocast.cast(self._name, (args, kwargs), autocast)
        if not _native.is_tracing():
            program = operation(self._name, importer.default_dtype()) if importer.has_torch else self
            return importer.run(program, args, kwargs)
        result = self._body(*args, **kwargs)
        # So that `total += x` leaves a captured tensor in its variable.
        return given[0] if self._is_in_place and given and getattr(given[0], "_has_values", False) else result


@functools.cache
def operation(name: str, default_dtype: dtype | None = None) -> Operation:
    return Operation(name, default_dtype)


def _call_for_views(name: str, args: Args, kwargs: Kwargs) -> Any:
    if _native.is_tracing() or find_batched(args, kwargs) or kwargs.get("out") is not None:
        return operation(name)(*args, **kwargs)
    plain = Importer().deep
    keywords = {keyword: plain(value) for keyword, value in kwargs.items()}
    return _views.take(name, plain(args), keywords, lambda: operation(name)(*args, **kwargs))


@functools.lru_cache(maxsize=256)
def _writer_through(moves: tuple[_views.Move, ...], name: str) -> Program:
    def write(base: Any, values: tuple[Args, ...], /, *args: Any, **kwargs: Any) -> Any:
        view = _views.replay(base, moves, values)
        _native.apply(name, (view, *args), kwargs)
        return view

    return Program(write)


def writer(name: str) -> Callable[..., Any]:
    """An operation that writes its first argument, which may be the shadow of a view."""

    def write(*args: Any, **kwargs: Any) -> Any:
        origin = _views.origins.get(id(args[0])) if _views.origins and args else None
        if origin is None or _native.is_tracing():
            return operation(name)(*args, **kwargs)
        plain = Importer().deep
        keywords = {keyword: plain(value) for keyword, value in kwargs.items()}
        values = _writer_through(origin.moves, name)._run(origin.base, origin.values, *plain(args[1:]), **keywords)
        operation("Tensor.copy_")(_views.writable(args[0]), values)
        return args[0]

    return write


@functools.cache
def function(name: str) -> Callable[..., Any]:
    """A Python function, which binds as a method, for a name that `serrate_builder_call` knows."""
    short_name = name.removeprefix("Tensor.")
    gives_views = _catalog.gives_views(name)

    def compute(*args: Any, **kwargs: Any) -> Any:
        return _call_for_views(name, args, kwargs) if gives_views else operation(name)(*args, **kwargs)

    def decide(*args: Any, **kwargs: Any) -> Any:
        return compute(*args, **kwargs) if _native.is_tracing() else bool(compute(*args, **kwargs))

    call = writer(name) if name.endswith("_") or name == "[]=" else decide if short_name in _GIVE_BOOL else compute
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
