"""`torch.no_grad()` inside a function that `grad` or `vjp` differentiates."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import _native
from ._nesting import map_nested
from ._program import Args
from ._traced import TracedTensor


class _Detacher:
    """Makes a trace's builder calls, as a `Tape` does. While grad is disabled, a function gets detached tensors."""

    def _call(self, function: Callable[..., Any], subject: Any, arguments: Args) -> Any:
        if sys.modules["torch"].is_grad_enabled() or subject in ("<track>", "<pull>"):
            return function(subject, *arguments)
        originals = {}

        def detach(leaf: Any) -> Any:
            if not isinstance(leaf, TracedTensor):
                return leaf
            detached = _native.apply("Tensor.detach", (leaf,))
            originals[id(detached)] = leaf
            return detached

        result = function(subject, *map_nested(detach, arguments))
        return originals.get(id(result), result)

    def apply(self, name: str, *arguments: Any) -> Any:
        return self._call(_native.apply, name, arguments)

    def apply_parsed(self, kernel: Any, *arguments: Any) -> Any:
        return self._call(_native.apply_parsed, kernel, arguments)

    def vmap(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return _native.vmap(_recorded_by(self)(function), *arguments)


@contextlib.contextmanager
def _recorded_by(recorder: Any) -> Iterator[None]:
    earlier = _native.set_recorder(recorder)
    try:
        yield
    finally:
        _native.set_recorder(earlier)


def honouring_no_grad() -> contextlib.AbstractContextManager[None]:
    """As in PyTorch, a `no_grad()` around the whole has no effect on the gradient. A tape sees to all this itself."""
    torch, scope = sys.modules.get("torch"), _native.scope()
    if not torch or (scope and scope.tape):
        return contextlib.nullcontext()
    return _recorded_by(_Detacher() if torch.is_grad_enabled() else None)
