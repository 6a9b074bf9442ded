"""Keeps `torch.compile` out of Serrate's own Python code, so that a compiled function can call a kernel.

Dynamo ends its graph before such a call, and starts another after it.
"""

from __future__ import annotations

import functools
import sys
from types import FunctionType

from . import _torch_private


@functools.cache
def _hide_package() -> None:
    modules = [module for name, module in sys.modules.copy().items() if name.partition(".")[0] == __package__]
    values = [value for module in modules for value in vars(module).values()]
    values += [member for value in values if isinstance(value, type) for member in vars(value).values()]
    for value in values:
        function = value.fget if type(value) is property else value
        if type(function) is FunctionType and function.__globals__.get("__package__") == __package__:
            _torch_private.hide_from_dynamo(function)


def hide_package() -> None:
    if "torch" in sys.modules:
        _hide_package()
