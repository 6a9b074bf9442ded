"""PyTorch's functions and NumPy's ufuncs, when they are called on Serrate's values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import _arrays, _catalog, _export, _functions, _native, _operators
from ._nesting import leaves_of, map_nested
from ._program import Args, Importer, Kwargs
from .pytree import tree_flatten, tree_map

# Their other spellings of the library's names.
_ALIASES = {"fabs": "abs", "rint": "round", "power": "pow", "invert": "bitwise_not", "concatenate": "cat"}
_ALIASES |= {"left_shift": "bitwise_left_shift", "right_shift": "bitwise_right_shift", "concat": "cat"}
_ALIASES |= {"expit": "sigmoid", "log_expit": "logsigmoid", "log_sigmoid": "logsigmoid", "__getitem__": "[]"}
_ALIASES |= {f"__{name}__": symbol for name, symbol in (_operators.ARITHMETIC | _operators.COMPARISONS).items()}
_REFLECTED_NAMES = {"__rdiv__": "__rtruediv__", "__idiv__": "__itruediv__", "__div__": "__truediv__"}

# Members of Serrate's tensors that are written in Python, and are not in the catalog by these names.
_ALWAYS_MEMBERS = {"unbind", "numel", "is_floating_point"}
_MEMBERS = {"to", "type_as", "cpu", "cuda", "detach", "data", "contiguous", "copy_", "T", "mT", "item", "__bool__"}
_MEMBERS |= {"H", "mH", "__getitem__", "__setitem__"}

_REDUCTIONS = {"add": "sum", "multiply": "prod", "maximum": "amax", "minimum": "amin", "logaddexp": "logsumexp"}
_REDUCTIONS |= {"logical_and": "all", "logical_or": "any"}
_SCANS = {"add": "cumsum", "multiply": "cumprod", "logaddexp": "logcumsumexp"}


def _library_name(name: str) -> str | None:
    if name in _ALIASES:
        return _ALIASES[name]
    return name if _catalog.is_original(name) or (_catalog.has(name) and _native.is_tracing()) else None


def member_name(function: Any) -> str:
    """The name of one of PyTorch's functions, methods or attributes."""
    is_attribute = function.__name__ in ("__get__", "__set__")
    owner = getattr(function.__self__, "fget", function.__self__) if is_attribute else function
    name: str = getattr(owner, "__name__", "")
    return _REFLECTED_NAMES.get(name, name)


def _is_member(function: Callable[..., Any]) -> bool:
    return function.__name__ == "__get__" or function.__qualname__.startswith(("Tensor", "_C.Tensor"))


def _writes_first(function: Callable[..., Any], kwargs: Kwargs) -> bool:
    name = member_name(function)
    is_augmented = name.startswith("__i") and name[3:-2] in _operators.ARITHMETIC
    return name.removesuffix("__").endswith("_") or is_augmented or name == "__setitem__" or bool(kwargs.get("inplace"))


def targets_of(function: Callable[..., Any], args: Args, kwargs: Kwargs) -> list[Any]:
    """What a call of one of PyTorch's functions says that it writes."""
    first = (args or tuple(kwargs.values()))[:1] if _writes_first(function, kwargs) else ()
    return [each for each in leaves_of([first, kwargs.get("out")]) if each is not None]


def can_trace(function: Callable[..., Any]) -> bool:
    name = member_name(function)
    if _is_member(function) and (name in _MEMBERS or (name.startswith("__") and name in vars(Dispatching))):
        return True
    is_alias = name.removeprefix("special_") in _ALIASES
    return is_alias or name in _ALWAYS_MEMBERS or _catalog.has(_catalog.name_of(function))


def _refuse_foreign_writes(targets: Any) -> None:
    if _native.is_tracing() and not all(isinstance(each, _native.Value | None) for each in tree_flatten(targets)[0]):
        raise RuntimeError(
            "a traced function cannot write to a NumPy array that is not its argument, since every call would share "
            "that array: write `y = y + x` instead of `y += x`"
        )


def _plain_for(function: Callable[..., Any], value: Any, reason: str | None = None) -> Any:
    """For a function that Serrate leaves to its own library, which can be given no traced value."""
    if isinstance(value, _native.Value) and not _arrays.is_array(value):
        return _native.specialize(value)
    if isinstance(value, _native.Value) and not value._has_values:  # type: ignore[attr-defined]
        lack = f"Serrate cannot trace '{function.__name__}'"
        raise NotImplementedError(f"{lack}. {reason}" if reason else f"{lack}: it lacks the function or a keyword")
    return value


def _leave_to_numpy(function: Callable[..., Any], args: Args, kwargs: Kwargs) -> Any:
    def convert(value: Any) -> Any:
        value = _plain_for(function, value)
        return value.numpy() if isinstance(value, _native.Value) else value  # type: ignore[attr-defined]

    args, kwargs = tree_map(convert, (args, kwargs))
    return function(*args, **kwargs)


def leave_to_torch(function: Callable[..., Any], args: Args, kwargs: Kwargs) -> Any:
    def export(value: Any) -> Any:
        return _export.to_torch(value) if isinstance(value, _native.Value) else value  # type: ignore[arg-type]

    def call(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = map_nested(export, (args, kwargs))
        return function(*args, **kwargs)

    reason = _catalog.why_missing(_catalog.name_of(function))
    args, kwargs = map_nested(lambda value: _plain_for(function, value, reason), (args, kwargs))
    if scope := _native.scope():
        has_own = any(isinstance(leaf, _native.Value) for leaf in leaves_of((args, kwargs)))
        call.__name__ = member_name(function)
        return scope.captures.run_in_torch(call if has_own else function, args, kwargs)
    return call(*args, **kwargs)


def trace_torch(function: Callable[..., Any], args: Args, kwargs: Kwargs) -> Any:
    """Serrate's own form of a function that `can_trace`."""
    name = member_name(function)
    if name in _ALWAYS_MEMBERS or (_is_member(function) and _native.is_tracing()):
        member = getattr(Importer()(args[0]), "detach" if name == "data" else name)
        return member if function.__name__ == "__get__" and name != "data" else member(*args[1:], **kwargs)
    short_name = name.removeprefix("special_")
    name = _ALIASES.get(short_name) or _catalog.meaning(_catalog.name_of(function))
    device = kwargs.get("device")
    kwargs = {key: value for key, value in kwargs.items() if key not in ("_stacklevel", "device")}
    if kwargs.pop("inplace", False):
        name += "_"
    if name == "embedding" and function.__module__ == "torch":  # unlike F.embedding, it takes the table first
        args = (args[1], args[0])
    result = _functions.function(name)(*args, **kwargs)
    return result if device is None else result.to(device=device)


def is_original(function: Callable[..., Any]) -> bool:
    """Whether the first release took it over."""
    name = member_name(function).removeprefix("special_")
    return name in _ALIASES or name in _ALWAYS_MEMBERS or _catalog.is_original(_catalog.name_of(function))


def _stays_in_torch(function: Callable[..., Any], args: Args, kwargs: Kwargs) -> bool:
    """Outside a trace, what the first release left to PyTorch stays there, unless it cannot run there."""
    if _is_member(function) and (_writes_first(function, {}) or member_name(function) in _MEMBERS):
        return member_name(function) != "__getitem__"
    leaves = () if is_original(function) else leaves_of((args, kwargs))
    tensors = [leaf for leaf in leaves if isinstance(leaf, _native.Value) and _arrays.is_array(leaf)]
    return bool(tensors) and all(x._has_values and None not in x.shape for x in tensors)  # type: ignore[attr-defined]


def torch_function(function: Callable[..., Any], args: Args, kwargs: Kwargs) -> Any:
    if not can_trace(function) or (not _native.is_tracing() and _stays_in_torch(function, args, kwargs)):
        return leave_to_torch(function, args, kwargs)
    result = trace_torch(function, args, kwargs)
    if _native.is_tracing() and result is not None and len(targets := targets_of(function, args, kwargs)) == 1:
        return targets[0]  # so that `self.total += x` leaves the attribute as it was
    return result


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
    has_tensor = any(map(_arrays.is_array, args))
    if name is None or not has_tensor or not given.keys() <= known.keys() or not isinstance(out, _native.Value | None):
        call = ufunc if method == "__call__" else getattr(ufunc, method)
        return _leave_to_numpy(call, args, kwargs)
    return _functions.function(name)(*args, **_with_torch_keywords(given), **({} if out is None else {"out": out}))


def _with_torch_keywords(kwargs: Kwargs) -> Kwargs:
    return {{"axis": "dim", "keepdims": "keepdim"}.get(key, key): value for key, value in kwargs.items()}


def array_function(function: Callable[..., Any], args: Args, kwargs: Kwargs) -> Any:
    """NumPy's other functions have NumPy's meaning, so they run there. Those that mean the same can be traced too."""
    same = ("where", "clip", "sum", "mean", "prod", "amax", "amin", "any", "all", "zeros_like", "ones_like")
    name = {"max": "amax", "min": "amin"}.get(function.__name__, function.__name__)
    if name in same and _native.is_tracing():
        return _functions.function(_ALIASES.get(name, name))(*args, **_with_torch_keywords(kwargs))
    return _leave_to_numpy(function, args, kwargs)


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
