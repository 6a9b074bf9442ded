"""The nesting of arguments and results in calls of PyTorch's functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def map_nested(function: Callable[[Any], Any], value: Any) -> Any:
    """Through sequences, dicts and slices, whether or not they are pytree nodes."""
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(map_nested(function, item) for item in value)
    if isinstance(value, dict):
        return {key: map_nested(function, item) for key, item in value.items()}
    if isinstance(value, slice):
        return slice(function(value.start), function(value.stop), function(value.step))
    return function(value)


def leaves_of(value: Any) -> list[Any]:
    leaves: list[Any] = []
    map_nested(leaves.append, value)
    return leaves
