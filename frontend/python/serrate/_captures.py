"""PyTorch tensors that a traced function uses but was not given: what it closes over, and what it makes of that."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import _autocast, _bodies, _dispatch, _foreign, _jagged, _loans, _native
from ._dtypes import is_instance
from ._layout import packed_copy
from ._nesting import leaves_of, map_nested
from ._prelude import Memory, Slot, Step, is_tensor
from ._program import Args, Kwargs

# What a tensor says of itself. For one from outside, `describe` covers it all.
_QUESTIONS = {"shape", "size", "dim", "ndim", "ndimension", "numel", "nelement", "__len__", "stride", "is_contiguous"}
_SETTLED = {"dtype", "device", "layout", "requires_grad", "is_cpu", "is_cuda", "is_meta", "is_nested", "is_sparse"}
_SETTLED |= {"is_floating_point", "is_complex", "element_size", "itemsize", "is_neg", "is_leaf", "grad_fn", "_version"}
_SETTLED |= {"data_ptr", "untyped_storage", "storage_offset", "__repr__", "__hash__", "requires_grad_"}

# PyTorch's products are faster than tracing them would be. The norms write to their arguments without saying so.
_LEFT_TO_PYTORCH = {"matmul", "__matmul__", "__rmatmul__", "mm", "bmm", "linear", "batch_norm", "instance_norm"}

# From sizes alone, PyTorch can draw the very numbers that the untraced function would.
_LEFT_TO_DRAW = {"rand", "randn", "randint", "randperm", "normal"}


def describe(tensor: Any) -> tuple[Any, ...]:
    """All that a trace may have learnt of a tensor from outside, but for its values."""
    is_dense = not tensor.is_nested and tensor.layout is sys.modules["torch"].strided
    geometry = (tensor.shape, tensor.stride()) if is_dense else ()
    return tensor.dtype, tensor.device, tensor.requires_grad, geometry


def _random_state() -> list[Any]:
    torch = sys.modules["torch"]
    return [torch.get_rng_state(), *(torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else ())]


def _version(tensor: Any) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


def _is_answer(value: object) -> bool:
    return value is None or isinstance(value, int | float | complex | str) or is_instance(value, "numpy", "ndarray")


class Captures:
    """The PyTorch tensors of one trace, and the calls on them."""

    def __init__(self, forget: Callable[[str], None], differentiates: bool) -> None:
        self._differentiates = differentiates
        self._forget = forget  # says that the trace is good for this call alone, and why
        self.steps: list[Step] = []
        self.slots: dict[int, Slot] = {}
        self._memories: dict[int, Memory] = {}
        self.shared: dict[Slot, Any] = {}  # Serrate's tensor over each that the kernel must be given
        self.is_busy = False  # calls are Serrate's own
        self.took_constructor = False

    @contextlib.contextmanager
    def busy(self) -> Iterator[None]:
        earlier, self.is_busy = self.is_busy, True
        try:
            yield
        finally:
            self.is_busy = earlier

    def slot_of(self, tensor: Any, step: Step | None = None, is_live: bool = True) -> Slot:
        if id(tensor) not in self.slots:
            is_dense = not tensor.is_nested and tensor.layout is sys.modules["torch"].strided
            storage = tensor.untyped_storage() if is_dense else tensor
            is_outside = step is None or step.function.__name__ == "__get__"  # such as `w.grad`
            memory = self._memories.setdefault(id(storage), Memory(storage, is_outside, is_live))
            self.slots[id(tensor)] = Slot(tensor, memory, step)
            if step:
                step.outputs.append(self.slots[id(tensor)])
        return self.slots[id(tensor)]

    @staticmethod
    def is_written(memory: Memory) -> bool:
        """By the kernel, so that PyTorch's tensors over it are out of date."""
        return any(_native.describe(symbol)[4] for symbol in memory.lent)

    # --- A call of one of PyTorch's functions ---

    def call(self, function: Callable[..., Any], args: Args, kwargs: Kwargs, traces_constructors: bool) -> Any:
        leaves = leaves_of((args, kwargs))
        values = [leaf for leaf in leaves if isinstance(leaf, _native.Value)]
        name = _dispatch.member_name(function)
        if name in _SETTLED and not values:
            if args and is_tensor(args[0]) and not name.startswith(("_", "data_ptr", "untyped")):
                self.slot_of(args[0])
            return function(*args, **kwargs)
        memories = [self.slot_of(leaf).memory for leaf in leaves if is_tensor(leaf)]
        if (name in _QUESTIONS or name == "grad") and not values:
            is_described = self.slot_of(args[0]).step is None and name != "grad"
            return function(*args, **kwargs) if is_described else self._record(function, args, kwargs)
        targets = [self.slot_of(x).memory for x in _dispatch.targets_of(function, args, kwargs) if is_tensor(x)]
        is_written = any(map(self.is_written, memories))
        has_only_numbers = values and not any(hasattr(value, "_has_values") for value in values)
        if has_only_numbers and not is_written and not targets and not _dispatch.is_original(function):
            if not traces_constructors or name in _LEFT_TO_DRAW or not _dispatch.can_trace(function):
                return _dispatch.leave_to_torch(function, args, kwargs)
            self.took_constructor = True
        if values or is_written or any(each.is_outside or each.lent for each in targets):
            return _dispatch.torch_function(function, args, kwargs)
        return self._record(function, args, kwargs)

    def run_in_torch(self, function: Callable[..., Any], args: Args, kwargs: Kwargs) -> Any:
        """For a function that Serrate lacks."""
        memories = [self.slot_of(leaf).memory for leaf in leaves_of((args, kwargs)) if is_tensor(leaf)]
        targets = [self.slot_of(x).memory for x in _dispatch.targets_of(function, args, kwargs) if is_tensor(x)]
        if any(map(self.is_written, memories)) or any(each.lent for each in targets):
            raise NotImplementedError(
                f"Serrate lacks '{_dispatch.member_name(function)}', and cannot leave it to PyTorch, since the kernel "
                "writes to a tensor that it reads, or reads one that it writes: call it outside the traced function"
            )
        return self._record(function, args, kwargs)

    def _record(self, function: Callable[..., Any], args: Args, kwargs: Kwargs) -> Any:
        leaves = leaves_of((args, kwargs))
        inputs = [self.slot_of(leaf) for leaf in leaves if is_tensor(leaf)]
        versions, random_state = [_version(slot.tensor) for slot in inputs], _random_state()
        result = function(*args, **kwargs)

        torch = sys.modules["torch"]
        arguments = map_nested(lambda x: self.slot_of(x) if is_tensor(x) else x, (args, kwargs))
        step = Step(len(self.steps), function, arguments, inputs, _autocast.state(), torch.is_grad_enabled())
        has_generator = any(is_instance(leaf, "torch", "Generator") for leaf in leaves)
        step.is_noise = has_generator or not all(map(torch.equal, random_state, _random_state()))
        is_live = step.is_noise or any(slot.memory.is_live for slot in inputs)
        is_live |= any(isinstance(leaf, _native.Value) or is_instance(leaf, "numpy", "ndarray") for leaf in leaves)
        targets = _dispatch.targets_of(function, args, kwargs)
        for slot, version in zip(inputs, versions, strict=True):
            if _version(slot.tensor) != version or any(slot.tensor is target for target in targets):
                step.written.append(slot.memory)
                slot.memory.last_write, slot.memory.is_live = step.number, slot.memory.is_live or is_live

        def keep(value: Any) -> Any:
            if is_tensor(value):
                return self.slot_of(value, step, is_live)
            return value.copy() if is_instance(value, "numpy", "ndarray") else value

        step.result = map_nested(keep, result)
        is_read = function.__name__ == "__get__" or all(map(_is_answer, leaves_of(result)))
        step.is_guard = is_live and is_read and not step.written
        self.steps.append(step)
        if any(memory.is_outside for memory in step.written) or function.__name__ == "__set__":
            self._forget(f"PyTorch's '{_dispatch.member_name(function)}' changes a tensor that it captures")
        elif step.is_guard and self._rests_on_noise(step):
            self._forget("Python reads random numbers")
        return result

    def _rests_on_noise(self, last: Step) -> bool:
        memories = {slot.memory for slot in last.inputs}
        for step in reversed(self.steps):
            if step is last or memories.intersection(step.written) or any(s.memory in memories for s in step.outputs):
                if step.is_noise:
                    return True
                memories.update(slot.memory for slot in step.inputs)
        return False

    # --- A tensor reaches the kernel ---

    def symbol_of(self, tensor: Any) -> Any:
        with self.busy():
            if not self._differentiates:
                _loans.refuse_autograd(tensor)
            return self._symbol(self.slot_of(tensor))

    def _symbol(self, slot: Slot) -> Any:
        if slot.symbol is None:
            symbol = self._take_over(slot)
            slot.symbol = self._lend(slot) if symbol is None else symbol
        return slot.symbol

    def _can_take_over(self, slot: Slot, step: Step) -> bool:
        """PyTorch made the call earlier, so what it read must not have been written since. A view reads nothing."""
        name = _dispatch.member_name(step.function)
        if step.is_noise or step.written or name in _LEFT_TO_PYTORCH or step.autocast != _autocast.state():
            return False
        if not _dispatch.can_trace(step.function) or name == "tensor":
            return False
        if any(each.memory is slot.memory for each in step.inputs):
            return True
        read = [each.memory for each in step.inputs]
        return slot.memory.last_write < 0 and not any(m.last_write > step.number or self.is_written(m) for m in read)

    def _take_over(self, slot: Slot) -> Any:
        """Traces the step that made `slot`, or gives None."""
        step = slot.step
        if step is None or not self._can_take_over(slot, step):
            return None
        try:
            args, kwargs = map_nested(lambda x: self._symbol(x) if isinstance(x, Slot) else x, step.arguments)
            with sys.modules["torch"].set_grad_enabled(step.has_grad):
                symbols = leaves_of(_dispatch.trace_torch(step.function, args, kwargs))
            pairs = list(zip(leaves_of(step.result), symbols, strict=True))
            if not all(symbol.dtype == each.tensor.dtype and symbol.ndim == each.tensor.ndim for each, symbol in pairs):
                return None
        except (RuntimeError, TypeError, ValueError, AttributeError, IndexError, OverflowError):
            return None  # Serrate lacks this form of it
        symbol = next(symbol for each, symbol in pairs if each is slot)
        if all(each.memory is not slot.memory for each in step.inputs):
            slot.memory.lent.append(symbol)
        return symbol

    def share(self, tensor: Any) -> Any:
        """Serrate's tensor over the memory of `tensor`, for `from_dlpack` and its like."""
        with self.busy():
            slot = self.slot_of(tensor)
            if slot.step is not None and slot.memory.is_live:
                self._forget("it makes one of Serrate's tensors from one that PyTorch computes")
            return self._shared(slot)

    def _shared(self, slot: Slot) -> Any:
        if slot not in self.shared:
            if slot.tensor.is_nested and self._differentiates:
                _jagged.require_differentiable(slot.tensor)
            self.shared[slot] = _foreign.share_captured(slot.tensor)
        return self.shared[slot]

    def _lend(self, slot: Slot) -> Any:
        memory = slot.memory
        if self.is_written(memory):
            raise NotImplementedError("a traced function cannot write to a PyTorch tensor and then use this view of it")
        if memory.is_live:
            symbol = as_symbol(self._shared(slot))
        else:  # each call gets its own copy, which it may write to
            symbol = _native.apply("clone", (packed_copy(_foreign.share_torch(slot.tensor)),))
        memory.lent.append(symbol)
        return symbol

    def refuse_lost_writes(self) -> None:
        """The kernel knows that a tensor from outside overlaps another. It cannot know that of a copy."""
        for memory in self._memories.values():
            if len(memory.lent) > 1 and self.is_written(memory):
                raise NotImplementedError(
                    "a traced function cannot write to a PyTorch tensor of which it uses a view that Serrate lacks"
                )


def as_symbol(tensor: Any) -> Any:
    """Captures one of Serrate's tensors."""
    return _native.apply("to", (tensor, tensor.dtype))


@functools.cache
def mode_class() -> Any:
    class Mode(sys.modules["torch"].overrides.TorchFunctionMode):  # type: ignore[misc]
        """Hands every call of a PyTorch function on this thread to a trace."""

        def __init__(self, captures: Captures, traces_constructors: bool) -> None:
            super().__init__()
            self.captures, self.traces_constructors = captures, traces_constructors

        def __torch_function__(self, function: Any, types: Any, args: Args = (), kwargs: Kwargs | None = None) -> Any:
            if self.captures.is_busy:
                return function(*args, **(kwargs or {}))
            if body := _bodies.find(function, args, kwargs or {}):
                with self:
                    return body(*args, **(kwargs or {}))
            return self.captures.call(function, args, kwargs or {}, self.traces_constructors)

    return Mode
