"""The PyTorch calls that a traced function makes on no traced value, recorded so that they can be made again.

Such a call runs in PyTorch while tracing, and gives real tensors. When one of those reaches the kernel, Serrate takes
over the calls that it has; see `_captures`. The rest are the kernel's prelude, which runs before every call of it.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from . import _autocast
from ._constants import is_same
from ._dtypes import is_instance
from ._nesting import leaves_of, map_nested


@dataclass(eq=False)
class Memory:
    """One of PyTorch's storages, as the trace has met it."""

    storage: Any
    is_outside: bool  # it was there before the function was called
    is_live: bool  # its values may differ from call to call
    last_write: int = -1  # the number of the last step that wrote to it
    lent: list[Any] = field(default_factory=list)  # the kernel's symbols over it, but for views of those


@dataclass(eq=False)
class Slot:
    """One PyTorch tensor of the trace."""

    tensor: Any
    memory: Memory
    step: Step | None  # that made it
    symbol: Any = None

    def is_replayed(self) -> bool:
        return self.step is not None and (self.memory.is_live or self.memory.last_write >= 0)


@dataclass(eq=False)
class Step:
    """One call. Its arguments and its result have a `Slot` in place of each tensor."""

    number: int
    function: Callable[..., Any]
    arguments: Any  # (args, kwargs)
    inputs: list[Slot]
    autocast: _autocast.State
    has_grad: bool
    result: Any = None
    outputs: list[Slot] = field(default_factory=list)
    written: list[Memory] = field(default_factory=list)
    is_noise: bool = False
    is_guard: bool = False  # Python has seen something of its result, which must be the same again


def is_tensor(value: object) -> bool:
    return is_instance(value, "torch", "Tensor")


def _is_same_answer(now: Any, before: Any) -> bool:
    if is_instance(before, "numpy", "ndarray"):
        return type(now) is type(before) and (now.shape, now.tobytes()) == (before.shape, before.tobytes())
    return is_same(now, before)


def _run(step: Step, values: dict[Slot, Any], autocast: _autocast.State) -> bool:
    """Returns whether its result is of the kind that was traced."""
    torch = sys.modules["torch"]
    args, kwargs = map_nested(lambda x: values.get(x, x.tensor) if isinstance(x, Slot) else x, step.arguments)
    with contextlib.ExitStack() as modes:
        modes.enter_context(torch.set_grad_enabled(step.has_grad and torch.is_grad_enabled()))
        for device_type, low in {**dict.fromkeys(dict(autocast)), **dict(step.autocast)}.items():
            modes.enter_context(torch.autocast(device_type, low, enabled=low is not None))
        results, expected = leaves_of(step.function(*args, **kwargs)), leaves_of(step.result)
    if len(results) != len(expected):
        return False
    for now, before in zip(results, expected, strict=True):
        if isinstance(before, Slot) and is_tensor(now):
            values[before] = now
        elif isinstance(before, Slot) or (step.is_guard and not _is_same_answer(now, before)):
            return False
    return True


class Prelude:
    """The steps that some slots, and all guards, need."""

    def __init__(self, steps: list[Step], wanted: Iterable[Slot]) -> None:
        self.wanted = list(wanted)
        self.steps: list[Step] = []
        needed = set(self.wanted)
        for step in reversed(steps):
            makes_one = any(slot in needed and slot.is_replayed() for slot in step.outputs)
            if step.is_guard or makes_one or any(slot.memory in step.written for slot in needed if step.written):
                self.steps.insert(0, step)
                needed.update(step.inputs)
        for slot in needed.union(*(step.outputs for step in self.steps)):  # nothing else of the trace is kept alive
            slot.tensor = None if slot.is_replayed() else slot.tensor
            slot.symbol = slot.step = slot.memory.storage = None
            slot.memory.lent.clear()

    def run(self) -> list[Any] | None:
        """The tensors of the wanted slots, or None if a guard fails."""
        values: dict[Slot, Any] = {}
        autocast = _autocast.state()
        if not all(_run(step, values, autocast) for step in self.steps):
            return None
        return [values.get(slot, slot.tensor) for slot in self.wanted]
