"""PyTorch's functions and NumPy's ufuncs, when they are called on Serrate's values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import _catalog, _exchange, _functions, _native, _operators
from ._program import Args, Kwargs
from .pytree import tree_flatten, tree_map

# Their other spellings of the library's names.
_ALIASES = {"fabs": "abs", "rint": "round", "power": "pow", "invert": "bitwise_not", "concatenate": "cat"}
_ALIASES |= {"left_shift": "bitwise_left_shift", "right_shift": "bitwise_right_shift", "concat": "cat"}
_ALIASES |= {"expit": "sigmoid", "log_expit": "logsigmoid", "log_sigmoid": "logsigmoid", "__getitem__": "[]"}
_ALIASES |= {f"__{name}__": symbol for name, symbol in (_operators.ARITHMETIC | _operators.COMPARISONS).items()}
_REDUCTIONS = {"add": "sum", "multiply": "prod", "maximum": "amax", "minimum": "amin", "logaddexp": "logsumexp"}
_REDUCTIONS |= {"logical_and": "all", "logical_or": "any"}
_SCANS = {"add": "cumsum", "multiply": "cumprod", "logaddexp": "logcumsumexp"}


def _library_name(name: str) -> str | None:
    if name in _ALIASES:
        return _ALIASES[name]
    return name if _catalog.is_original(name) or (_catalog.has(name) and _native.is_tracing()) else None


def _torch_library_name(function: Callable[..., Any], args: Args, kwargs: Kwargs) -> str | None:
    """Outside a trace, a function that the first release left to PyTorch stays there, unless it cannot run there."""
    name = _catalog.name_of(function)
    if (short_name := name.partition(".")[2]) in _ALIASES:
        return _ALIASES[short_name]
    if not _catalog.has(name):
        return None
    leaves = () if _catalog.is_original(name) else tree_flatten((args, kwargs))[0]
    tensors: list[Any] = [leaf for leaf in leaves if isinstance(leaf, _native.Value) and _exchange.is_array(leaf)]
    stays = not _native.is_tracing() and tensors and all(x._has_values and None not in x.shape for x in tensors)
    return None if stays else _catalog.meaning(name)


def _refuse_foreign_writes(targets: Any) -> None:
    if _native.is_tracing() and not all(isinstance(each, _native.Value | None) for each in tree_flatten(targets)[0]):
        raise RuntimeError(
            "a traced function cannot write to a PyTorch or NumPy array that is not its argument, since every call "
            "would share that array: write `y = y + x` instead of `y += x`"
        )


def _call_foreign(function: Callable[..., Any], export: Callable[[Any], Any], args: Args, kwargs: Kwargs) -> Any:
    """Leaves to the other library a function that Serrate lacks."""

    def convert(value: Any) -> Any:
        if not isinstance(value, _native.Value):
            return value
        if not _exchange.is_array(value):
            return _native.specialize(value)
        if not value._has_values:  # type: ignore[attr-defined]
            reason = _catalog.why_missing(_catalog.name_of(function)) if export is _exchange.to_torch else None
            lack = f"Serrate cannot trace '{function.__name__}'"
            raise NotImplementedError(f"{lack}. {reason}" if reason else f"{lack}: it lacks the function or a keyword")
        return export(value)

    args, kwargs = tree_map(convert, (args, kwargs))
    return function(*args, **kwargs)


def torch_function(function: Callable[..., Any], args: Args, kwargs: Kwargs) -> Any:
    torch_name = function.__name__.removeprefix("special_")
    is_method = function.__qualname__.startswith("Tensor")
    name = _torch_library_name(function, args, kwargs)
    writes_first = torch_name.removesuffix("__").endswith("_") or torch_name == "__setitem__"
    writes_first |= torch_name[3:-2] in _operators.ARITHMETIC and torch_name.startswith("__i")
    _refuse_foreign_writes([args[0] if writes_first else None, kwargs.get("out")])
    if torch_name in ("unbind", "numel", "is_floating_point"):
        return getattr(args[0], torch_name)(*args[1:], **kwargs)
    if name is None or (is_method and writes_first):
        return _call_foreign(function, _exchange.to_torch, args, kwargs)
    device = kwargs.get("device")
    kwargs = {key: value for key, value in kwargs.items() if key not in ("_stacklevel", "device")}
    if kwargs.pop("inplace", False):
        name += "_"
    if name == "embedding" and function.__module__ == "torch":  # unlike F.embedding, it takes the table first
        args = (args[1], args[0])
    result = _functions.function(name)(*args, **kwargs)
    return result if device is None else result.to(device=device)


def array_ufunc(ufunc: Any, method: str, args: Args, kwargs: Kwargs) -> Any:
    if method == "__call__":
        name = "eq" if ufunc.__name__ == "equal" else _library_name(ufunc.__name__)
        known: Kwargs = {}
    else:
        name = {"reduce": _REDUCTIONS, "accumulate": _SCANS}.get(method, {}).get(ufunc.__name__)
        known = {"axis": 0, "keepdims": None, "dtype": None}
    given = {key: value for key, value in (known | kwargs).items() if value is not None}
    (out,) = given.pop("out", (None,))[:1]
    _refuse_foreign_writes(out)
    has_tensor = any(map(_exchange.is_array, args))
    if name is None or not has_tensor or not given.keys() <= known.keys() or not isinstance(out, _native.Value | None):
        call = ufunc if method == "__call__" else getattr(ufunc, method)
        return _call_foreign(call, _exchange.to_numpy, args, kwargs)
    return _functions.function(name)(*args, **_with_torch_keywords(given), **({} if out is None else {"out": out}))


def _with_torch_keywords(kwargs: Kwargs) -> Kwargs:
    return {{"axis": "dim", "keepdims": "keepdim"}.get(key, key): value for key, value in kwargs.items()}


def array_function(function: Callable[..., Any], args: Args, kwargs: Kwargs) -> Any:
    """NumPy's other functions have NumPy's meaning, so they run there. Those that mean the same can be traced too."""
    same = ("where", "clip", "sum", "mean", "prod", "amax", "amin", "any", "all", "zeros_like", "ones_like")
    name = {"max": "amax", "min": "amin"}.get(function.__name__, function.__name__)
    if name in same and _native.is_tracing():
        return _functions.function(_ALIASES.get(name, name))(*args, **_with_torch_keywords(kwargs))
    return _call_foreign(function, _exchange.to_numpy, args, kwargs)


class Dispatching(_native.Value):
    """The protocols by which PyTorch and NumPy hand a call over."""

    __slots__ = ()

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Args = (), kwargs: Kwargs | None = None) -> Any:
        return torch_function(function, args, kwargs or {})

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        return array_ufunc(ufunc, method, args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Args, kwargs: Kwargs) -> Any:
        return array_function(function, args, kwargs)


_operators.define_operators(Dispatching)
