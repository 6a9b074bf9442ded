"""Tracing a user's function, so that the kernel gives what the function would on every later call.

A trace leaves a `Dependency` on what it has read besides its arguments. The library asks that before each use.
"""

from __future__ import annotations

import contextlib
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from . import _autocast, _captures, _foreign, _native, _torch_private, _type_tests
from ._bindings import Binding, Survey
from ._dtypes import dtype, is_instance
from ._layout import host_copy, layout_of
from ._nesting import leaves_of
from ._prelude import Prelude, Slot
from ._program import Args, Kwargs, Program
from ._records import Path, Record, current_call, field_at
from ._tape import Recording, Tape, refuse_autograd_function

_SEEDING = {"manual_seed", "set_rng_state", "set_state", "fork_rng"}


class TraceAgain(BaseException):
    """Tells the extension to start the call over."""


def _contents(array: Any) -> Any:
    if not isinstance(array, _native.Value):
        return array.shape, array.tobytes()
    copy = host_copy(array)
    layout = layout_of(copy)
    return (
        layout.dtype.name,
        layout.sizes,
        [bytes(rows.memory()) for rows in layout.rows],
        bytes(layout.packed_memory()),
    )


def _torch_settings(with_grad: bool) -> tuple[Any, ...]:
    torch = sys.modules["torch"]
    return torch.get_default_dtype(), _autocast.state(), with_grad and torch.is_grad_enabled()


class Dependency:
    """What must be as it was for a trace to hold, and where the tensors come from that each call lends the kernel."""

    def __init__(self, program: FunctionProgram) -> None:
        self._program = program
        self.bindings: tuple[Binding, ...] = ()
        self.only_bindings: tuple[Binding, ...] | None = None  # for the extension, if there is nothing else
        self.contents: list[tuple[Any, Any]] = []
        self.descriptions: list[tuple[Any, Any]] = []
        self.settings: tuple[Any, ...] | None = None
        self.needs_grad = False
        self.prelude: Prelude | None = None
        self.borrowed: list[Any] = []  # these are lent first, then the fields, then the prelude's tensors
        self.fields: list[tuple[int, Path]] = []
        self.recorded: list[int] = []  # the places of those that are lent once more, for autograd

    def _changed(self, cause: str, may_come_back: bool = False) -> bool | None:
        self._program._last_change = cause
        if may_come_back:
            return False
        self.release()  # so that what it holds goes at once
        return None

    def check(self) -> list[Any] | bool | None:
        """The tensors to lend; or False if the trace does not hold now, or None if it never will again."""
        if not _native.unchanged(self.bindings):
            for binding in self.bindings:
                if not binding.holds():
                    cause = f"'{binding.name}' changes" if binding.name else "a list or dict that it reads changes"
                    return self._changed(cause, binding.may_come_back())
        if self.settings is not None and self.settings != _torch_settings(self.needs_grad):
            return self._changed("PyTorch's modes change", True)
        for tensor, description in self.descriptions:
            if _captures.describe(tensor) != description:
                return self._changed("a tensor changes its shape, dtype or device")
        for array, contents in self.contents:
            if _contents(array) != contents:
                return self._changed("Python reads the values of an array that changes")
        lent = self.borrowed + [field_at(current_call.records[at], path) for at, path in self.fields]
        computed = self.prelude.run() if self.prelude else ()
        if computed is None:
            return self._changed("Python reads the values of a tensor that changes", True)
        lent += map(_foreign.share_captured, computed)
        return lent + [lent[at] for at in self.recorded]

    def release(self) -> None:
        self._program._dependencies.discard(self)


class Scope:
    """One trace of a user's function. The rest of the package finds it by `_native.scope()`."""

    def __init__(self, program: FunctionProgram, tape: Tape | None) -> None:
        self.tape = tape
        self.has_branched = False  # on a tensor's values
        self.array_class = program._array_class
        self._program = program
        self._reason_to_forget: str | None = None
        self.captures = _captures.Captures(self.forget, tape is not None)
        self._borrowed: dict[int, Any] = {}
        self._fields: dict[tuple[int, Path], Any] = {}
        self._captured_arrays: list[Any] = []
        self._contents: list[tuple[Any, Any]] = []
        self._has_torch = "torch" in sys.modules
        self._autocast = _autocast.state()

    def forget(self, reason: str) -> None:
        """The trace holds for this call alone."""
        self._reason_to_forget = self._reason_to_forget or reason

    def autocast(self) -> _autocast.State:
        """Autocast is for PyTorch's tensors, unless the function has turned it on itself."""
        state = _autocast.state()
        return state if state != self._autocast or self._program._has_torch_arguments or self.captures.slots else ()

    def capture(self, tensor: Any, original: Any) -> None:
        """Notes that one of Serrate's tensors, which is or shares `original`, has reached the kernel."""
        if tensor._loans:
            self._borrowed[id(tensor)] = tensor
        elif is_instance(original, "numpy", "ndarray"):
            self._captured_arrays.append(original)

    def traced_record(self, place: int) -> Record:
        """The record argument at `place`, with traced tensors as its fields."""
        record = current_call.records[place]

        def read(path: Path) -> Any:
            self._fields[place, path] = _native.share(field_at(record, path))  # its own, even if passed twice
            return _captures.as_symbol(self._fields[place, path])

        return Record(record._fields, read)

    def share(self, tensor: Any) -> Any:
        return _foreign.share_torch(tensor) if self.captures.is_busy else self.captures.share(tensor)

    def depend_on_values(self, tensor: Any) -> None:
        """Python is about to read them."""
        if tensor._has_values and not self.captures.is_busy:
            self._contents.append((tensor, _contents(tensor)))

    def undo_escapes(self, survey: Survey) -> list[Binding]:
        """Takes traced values back out of the variables that the function has put them in, and will read again."""
        changed = [each for each in survey.bindings if each.name and not each.holds()]
        escapes = [each for each in changed if any(map(_is_traced, leaves_of(each.read()))) and survey.is_used(each)]
        for binding in escapes:
            binding.restore()
        return escapes

    def _bindings_that_last(self, survey: Survey) -> tuple[Binding, ...]:
        if _native.unchanged(tuple(survey.bindings)):
            return tuple(survey.bindings)
        changed = [binding for binding in survey.bindings if not binding.holds()]
        for binding in filter(survey.is_used, changed):
            self.forget(f"it changes '{binding.name}', and reads it")
        # A list that the function appends to is its output, not its input.
        outputs = {id(binding.holder) for binding in changed if binding.name is None}
        return tuple(each for each in survey.bindings if each.holds() and id(each.holder) not in outputs)

    def _arrays_that_numpy_reads(self, survey: Survey) -> list[Any]:
        """An array that reaches the kernel as it is needs no watching, unless one that NumPy computed does too."""
        known, captured = {id(array) for array in survey.arrays}, {id(array) for array in self._captured_arrays}
        return survey.arrays if captured - known else [array for array in survey.arrays if id(array) not in captured]

    def depend(self, survey: Survey | None, settings: tuple[Any, ...] | None) -> None:
        """Ends the trace. `settings` are PyTorch's, from before it."""
        captures, dependency = self.captures, Dependency(self._program)
        captures.refuse_lost_writes()
        if survey:
            dependency.bindings = self._bindings_that_last(survey)
            self._contents += [(array, _contents(array)) for array in self._arrays_that_numpy_reads(survey)]
            if survey.drew_noise():
                self.forget("it draws random numbers from Python or NumPy")
            if survey.names & _SEEDING and any(step.is_noise for step in captures.steps):
                self.forget("it seeds PyTorch's random numbers")
        if "torch" in sys.modules and not self._has_torch:
            self.forget("it imports PyTorch")
        dependency.contents = self._contents
        outside = [slot.tensor for slot in captures.slots.values() if slot.step is None]
        dependency.descriptions = [(tensor, _captures.describe(tensor)) for tensor in outside]
        dependency.needs_grad = any(slot.tensor.requires_grad for slot in captures.slots.values())
        if captures.slots and settings:
            dependency.settings = (*settings[:2], dependency.needs_grad and settings[2])

        # A dense tensor from outside is followed by its loan. Any other is shared afresh on each call.
        fresh: dict[Slot, Any] = {}
        for slot, tensor in captures.shared.items():
            if slot.step is None and hasattr(tensor, "_geometry"):
                self._borrowed[id(tensor)] = tensor
            elif slot.symbol is not None:
                fresh[slot] = self._borrowed.pop(id(tensor), tensor)
        recorded = self.tape.captured[::-1] if self.tape else []
        others = [*self._fields.values(), *fresh.values()]
        self._borrowed |= {id(tensor): tensor for tensor in recorded if all(tensor is not each for each in others)}
        dependency.borrowed, dependency.fields = list(self._borrowed.values()), list(self._fields)
        lent = dependency.borrowed + others
        places = {id(tensor): at for at, tensor in enumerate(lent)}
        dependency.recorded = [places[id(tensor)] for tensor in recorded]
        if fresh or any(step.is_guard for step in captures.steps):
            dependency.prelude = Prelude(captures.steps, fresh)

        if self._reason_to_forget:
            self._program._last_change = self._reason_to_forget
        elif not (
            dependency.contents or dependency.settings or dependency.borrowed or self._fields or dependency.prelude
        ):
            dependency.only_bindings = dependency.bindings
        if dependency.only_bindings == ():
            return
        _native.depend(dependency, lent + recorded)
        if survey and not self._reason_to_forget:  # otherwise it dies here, and so has expired
            self._program._dependencies.add(dependency)


def _is_traced(value: object) -> bool:
    return isinstance(value, _native.Value) and not getattr(value, "_has_values", False)


class FunctionProgram(Program):
    """A program whose body runs a user's code.

    `roots` gives the functions and objects that the code starts from. Without it, each trace serves one call.
    """

    _array_class: type | None = None  # of all its tensor arguments, if they have one
    _has_torch_arguments = False
    _torch_places: dict[int, bool] | None = None  # for a Tape; None if the program takes no part in autograd
    _last_change = ""  # the last thing that kept a trace from being used again

    def __init__(
        self, body: Callable[..., Any], roots: Callable[[], list[Any]] | None = None, default_dtype: dtype | None = None
    ) -> None:
        super().__init__(body, default_dtype)
        self._roots = roots
        self._name_of: Callable[[int], str] = "argument {}".format  # a plain argument
        self._traces_constructors, self._is_second_try = True, False
        self._says_compiling = False
        self._dependencies: set[Dependency] = set()

    def _describe_arguments(self, classes: Iterable[type]) -> None:
        """`classes` are those of the tensors that the caller passed."""
        torch_class = getattr(sys.modules.get("torch"), "Tensor", ())
        kinds = {torch_class if issubclass(cls, torch_class) else cls for cls in classes}
        self._has_torch_arguments = torch_class in kinds
        self._array_class = kinds.pop() if len(kinds) == 1 else None  # type: ignore[assignment]

    def _trace(self, args: Args, kwargs: Kwargs) -> Args:
        is_second_try, self._is_second_try = self._is_second_try, False
        has_grad = "torch" in sys.modules and sys.modules["torch"].is_grad_enabled()
        places = self._torch_places if has_grad else None
        scope = Scope(self, None if places is None else Tape((*args, *kwargs.values()), places))
        _native.set_scope(scope)
        _native.set_recorder(scope.tape)
        survey = Survey(self._roots()) if self._roots else None
        settings = _torch_settings(True) if "torch" in sys.modules else None
        mode = _captures.mode_class()(scope.captures, self._traces_constructors) if settings else None
        compiler = _torch_private.as_compiler if self._says_compiling else contextlib.nullcontext
        try:
            with mode or contextlib.nullcontext(), compiler(), _type_tests.as_in_eager_code():
                results = super()._trace(args, kwargs)
            if survey and (escapes := scope.undo_escapes(survey)):
                raise RuntimeError(
                    f"a traced function cannot assign a traced value to '{escapes[0].name}', which later calls read: "
                    "return the value, or write it into a tensor with copy_()"
                )
        except Exception as error:
            if _torch_private.is_from_function_apply(error):
                raise refuse_autograd_function() from None
            if scope.has_branched and mode and not self._says_compiling:
                # Libraries skip their shortcuts, such as for a mask of all ones, when they know of a compiler.
                self._says_compiling, self._is_second_try = True, is_second_try
            elif scope.captures.took_constructor:
                # `torch.eye(x.size(0))` may be on its way to a function that only PyTorch has.
                self._traces_constructors, self._is_second_try = False, True
            else:  # neither was the trouble
                self._traces_constructors |= is_second_try
                self._says_compiling = False
                raise
            if survey:
                scope.undo_escapes(survey)
            raise TraceAgain from None
        scope.depend(survey, settings)
        return results

    def _end_recording(self, results: list[Any]) -> Recording | None:
        tape = _native.scope().tape
        return tape.finish(getattr(self, "__name__", None) or "kernel", results) if tape else None

    def _warn(self, cause: str, position: int, keyword: str | None) -> None:
        if position >= 0:
            cause += f" of '{keyword}'" if keyword else f" of {self._name_of(position)}"
        elif self._last_change and "captures" in cause:
            cause += f": {self._last_change}"
        warn_of_compiles(getattr(self, "__name__", None), cause)


def warn_of_compiles(name: str | None, cause: str) -> None:
    frames = traceback.walk_stack(sys._getframe())
    own_frame_count = next(
        (at for at, (frame, _) in enumerate(frames) if frame.f_globals.get("__package__") != __package__), 0
    )
    warnings.warn(
        f"the kernel '{name}' has been traced many times over, for {cause}. A number or a size stays a run-time value "
        "if it is an argument and Python does not need it: write `lr ** 0.5` for `math.sqrt(lr)`",
        RuntimeWarning,
        stacklevel=1 + own_frame_count,
    )
