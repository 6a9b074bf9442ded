"""Kernels as nodes of PyTorch's autograd.

A call runs first, and only then is it known which captured tensors it has used. So the autograd function is handed its
results ready-made. Its backward pass is a kernel with `returns="torch"` too, which gives the higher derivatives.
"""

from __future__ import annotations

import functools
import sys
from _thread import _local
from collections.abc import Callable, Sequence
from typing import Any

from . import _export, _jagged, _loans, _native, _torch_private
from ._program import Args, Recorded
from ._tape import Recording
from ._tensor import Tensor

MOST_BACKWARD_KERNELS = 512

_backward_kernels: dict[str, Callable[..., Any]] = {}  # by the key of a recording, oldest first


class _Forward(_local):
    seed: int | None = None  # of the call whose backward pass this thread is in


_forward = _Forward()


def draw_seed() -> int:
    """From PyTorch's generator, so that `torch.manual_seed` and checkpoints work."""
    if _forward.seed is not None:
        return _forward.seed
    import torch

    return int(torch.empty((), dtype=torch.int64, device="cpu").random_())


def _add_backward_kernel(recording: Recording, kernel_class: type) -> Callable[..., Any]:
    def backward(*arguments: Any) -> Args:
        return recording.backward(*arguments)

    backward.__name__ = backward.__qualname__ = f"{recording.name}_backward"
    if len(_backward_kernels) >= MOST_BACKWARD_KERNELS:
        _backward_kernels.pop(next(iter(_backward_kernels.copy())), None)
    kernel = _backward_kernels[recording.key] = kernel_class(backward, "torch")
    return kernel  # type: ignore[no-any-return]


class _Extras:
    """What a node keeps besides dense PyTorch tensors. Most have none."""

    def __init__(self, values: list[Any], variables: Args, seed: int | None) -> None:
        torch_class = sys.modules["torch"].Tensor
        self.seed = seed
        self.others = {at: value for at, value in enumerate(values) if not isinstance(value, torch_class)}
        self.count = len(values)
        self.jagged = {at: _jagged.Rows.of(variable) for at, variable in enumerate(variables) if variable.is_nested}

    def tensors_among(self, values: list[Any]) -> list[Any]:
        """With those under Serrate's tensors, so that autograd checks their versions too."""
        loans = [loan for value in self.others.values() for loan in getattr(value, "_loans", ())]
        lenders = [loan.lender for loan in loans if not loan.lender.is_inference()]
        return [value for at, value in enumerate(values) if at not in self.others] + lenders

    def run(self, kernel: Callable[..., Any], saved: Args, cotangents: Args) -> Sequence[Any]:
        remaining = iter(saved)
        values = [self.others[at] if at in self.others else next(remaining) for at in range(self.count)]
        earlier, _forward.seed = _forward.seed, self.seed
        try:
            gradients = list(kernel(*values, *cotangents))
        finally:
            _forward.seed = earlier
        for at, rows in self.jagged.items():
            gradients[at] = None if gradients[at] is None else rows.give_to(gradients[at])
        if saved and not _torch_private.keeps_graph():  # reading `saved` again is an error from now on
            self.others = {}
        return gradients


@functools.cache
def _apply(kernel_class: type) -> Callable[..., Any]:
    import torch

    class SerrateKernel(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(ctx: Any, call: tuple[Recording, list[Any], _Extras | None, Args], *variables: Any) -> Args:
            ctx.recording, tensors, ctx.extras, outputs = call
            ctx.set_materialize_grads(False)
            ctx.save_for_backward(*tensors)
            return outputs

        @staticmethod
        def backward(ctx: Any, *cotangents: Any) -> Args:
            kernel = _backward_kernels.get(ctx.recording.key) or _add_backward_kernel(ctx.recording, kernel_class)
            if ctx.extras is None:
                return None, *kernel(*ctx.saved_tensors, *cotangents)
            return None, *ctx.extras.run(kernel, ctx.saved_tensors, cotangents)

    return _torch_private.bare_apply(SerrateKernel)


def _show_write(target: Any, before: Any, after: Any) -> None:
    """The kernel has written `target` already. Writing it again gives it the history of its new values."""
    try:
        target.copy_(after)
    except RuntimeError:  # such as for a leaf
        with sys.modules["torch"].no_grad():
            target.copy_(_export.to_torch(before) if isinstance(before, Tensor) else before)
        raise


def _original(tensor: Any) -> Any:
    return getattr(tensor, "_original", tensor)


def connect(call: Recorded, arguments: Args, export: Callable[[Any], Any], kernel_class: type) -> Any:
    """The function's result, with a node of autograd behind it. `arguments` have PyTorch's tensors as they came."""
    if _torch_private.is_in_transform():
        raise _loans.refuse_transform()
    structure, given, lent, seed = call
    recording: Recording = structure.recording  # type: ignore[assignment]
    if recording.is_plain and seed is None:  # the usual call, with only dense arguments and no writes
        kept = [*map(arguments.__getitem__, recording.places), *given[recording.saved_places]]
        if _native.are_dense_torch([*kept, *given]):
            node = recording, kept, None, tuple(map(given.__getitem__, recording.output_places))
            _apply(kernel_class)(node, *map(kept.__getitem__, recording.variables))
            return structure.fill(given)
    values = [arguments[at] if at >= 0 else _original(lent[at]) for at in recording.places]
    variables = tuple([values[at] for at in recording.variables])
    results = list(given)
    for at, result in enumerate(results):
        if type(result) is Tensor and (at < structure.count or not result.is_nested):
            results[at] = export(result)
    for at in recording.output_places:
        if type(results[at]) is Tensor:
            results[at] = export(results[at])

    targets = [values[write.source] for write in recording.writes] if recording.writes else ()
    for write in recording.writes:
        values[write.source] = results[write.before]
    values += results[recording.saved_places]
    extras = None
    if seed is not None or not _native.are_dense_torch(values):
        extras = _Extras(values, variables, seed)
        values = extras.tensors_among(values)
    _apply(kernel_class)(
        (recording, values, extras, tuple([results[at] for at in recording.output_places])), *variables
    )
    for target, write in zip(targets, recording.writes, strict=True):
        if write.after is not None:
            _show_write(target, results[write.before], export(results[write.after]))
    return structure.fill(results)
