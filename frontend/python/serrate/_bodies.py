"""PyTorch's functions that are written in Python over others. Tracing goes through their own code."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from typing import Any

from . import _native
from ._nesting import leaves_of
from ._program import Args, Kwargs

_COMPOSED = {"multi_head_attention_forward", "triplet_margin_with_distance_loss"}


def _check_key_padding_mask(mask: Any, key_count: int, batch_size: int) -> None:
    """PyTorch's own check takes no traced sizes."""
    if tuple(mask.shape) != (batch_size, key_count):
        raise AssertionError(f"Expected key_padded_mask.shape to be {(batch_size, key_count)}, but got {mask.shape}")


# The first two would hand the call straight back to the trace.
_STAND_INS = {
    "has_torch_function": lambda _: False,
    "has_torch_function_variadic": lambda *_: False,
    "_check_key_padding_mask": _check_key_padding_mask,
}


@functools.cache
def _body_of(function: types.FunctionType) -> Callable[..., Any]:
    body = types.FunctionType(function.__code__, function.__globals__ | _STAND_INS, argdefs=function.__defaults__)
    body.__kwdefaults__ = function.__kwdefaults__
    return body


def find(function: Any, args: Args, kwargs: Kwargs) -> Callable[..., Any] | None:
    """The code to trace for this call, if it is of such a function and has a traced argument."""
    is_composed = isinstance(function, types.FunctionType) and function.__name__ in _COMPOSED
    if is_composed and any(isinstance(leaf, _native.Value) for leaf in leaves_of((args, kwargs))):
        return _body_of(function)
    return None
