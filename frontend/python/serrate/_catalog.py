"""Names in the catalog of functions, which the kernel language shares."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from . import _native

# PyTorch calls the functions of these modules `linalg_cross` and so on.
_PREFIXED_MODULES = ("linalg", "special", "nested", "fft")
_FUNCTIONAL_MODULES = ("torch.nn.functional", "torch._C._nn")

_describe = functools.lru_cache(maxsize=4096)(_native.describe_function)


def name_of(function: Callable[..., Any]) -> str:
    """One of PyTorch's functions as the catalog names it: "torch.sum", "Tensor.where", "F.unfold", "linalg.cross"."""
    name = function.__name__
    prefix, _, rest = name.partition("_")
    if function.__qualname__.startswith("Tensor"):
        return f"Tensor.{name}"
    if prefix in _PREFIXED_MODULES:
        return f"{prefix}.{rest}"
    return f"F.{name}" if getattr(function, "__module__", None) in _FUNCTIONAL_MODULES else f"torch.{name}"


def has(name: str) -> bool:
    return isinstance(_describe(name), tuple)


def meaning(name: str) -> str:
    """`name`, which the catalog has, with its qualifier only if that makes a difference."""
    found = _describe(name)
    return name if isinstance(found, tuple) and "." in found[0] else name.rpartition(".")[2]


def is_original(name: str) -> bool:
    """Whether the first release had it. A later function must not take over calls that used to run in PyTorch."""
    found = _describe(name)
    return isinstance(found, tuple) and found[1]


def gives_views(name: str) -> bool:
    found = _describe(name)
    return isinstance(found, tuple) and found[2]


def why_missing(name: str) -> str | None:
    """What to tell a user, if PyTorch has the function and Serrate does not."""
    found = _describe(name)
    return found if isinstance(found, str) else None


def no_attribute(owner: str, name: str, qualifier: str) -> AttributeError:
    """With `name` and no `obj`, Python offers no near name, which would take a missing function for a misspelt one."""
    message = f"{owner} has no attribute '{name}'"
    reason = why_missing(f"{qualifier}.{name}") if name.isascii() and name.isidentifier() else None
    return AttributeError(f"{message}. {reason}", name=name) if reason else AttributeError(message)
