"""A record of the builder calls of one trace, from which its backward pass is traced later.

By then the program's state may have changed, so the user's function is not run again. The record holds no tensor: it
is a pure function of its *sources*, the arguments and captured tensors that the trace has used.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import _native, _torch_private
from ._nesting import leaves_of, map_nested

Args = tuple[Any, ...]


@dataclass(frozen=True)
class Ref:
    """Stands for a traced value."""

    number: int


class Step(NamedTuple):
    function: str  # of `_native`
    subject: Any  # the name of a library function, a parsed kernel, or for vmap a Body
    arguments: Any
    results: tuple[Ref | None, ...]


class Body(NamedTuple):
    parameters: tuple[Ref | None, ...]
    steps: list[Step]
    result: Any


class Source(NamedTuple):
    place: int  # among the call's arguments; or, if negative, among the tensors that are lent to it
    now: Ref
    before: Ref  # its value before any write
    is_variable: bool  # it requires grad


class Write(NamedTuple):
    """A source that the kernel writes, and the places among the kernel's results of copies of its values."""

    source: int
    before: int
    after: int | None  # None if autograd is not to see the write


class Output(NamedTuple):
    """A result of the kernel that requires grad."""

    place: int
    value: Ref
    variables: frozenset[int]  # those that it passes a gradient to


@dataclass(repr=False)
class Recording:
    """The kernel's results are the function's, then those of `writes`, then the `saved` values."""

    name: str
    sources: list[Source]
    steps: list[Step]
    outputs: list[Output]
    writes: list[Write]
    saved: list[Ref]
    first_saved: int
    key: str = field(init=False)

    def __post_init__(self) -> None:
        self.key = repr(vars(self))  # which tells 1 from 1.0, as == does not
        self.places = [source.place for source in self.sources]
        self.variables = [at for at, source in enumerate(self.sources) if source.is_variable]
        self.output_places = [output.place for output in self.outputs]
        self.saved_places = slice(self.first_saved, self.first_saved + len(self.saved))
        self.is_plain = not self.writes and min(self.places) >= 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Recording) and self.key == other.key

    def backward(self, *arguments: Any) -> Args:
        """Traces the gradient of each variable, or None.

        The arguments are the sources as they were, the saved values, and a cotangent or None for each output.
        """
        given = iter(arguments)
        values: dict[Ref, Any] = {}
        written = {write.source for write in self.writes}
        for at, source in enumerate(self.sources):
            value = next(given)
            is_shared = _is_tensor(value) and any(value is other for other in values.values())
            values[source.now] = _native.apply("clone", (value,)) if at in written or is_shared else value
        sources = [self.sources[at] for at in self.variables]
        values |= {source.before: _native.apply("<watch>", (values[source.now],)) for source in sources}
        _replay(self.steps, values, {ref: next(given) for ref in self.saved})

        used = [(output, each) for output, each in zip(self.outputs, given, strict=True) if each is not None]
        reached = sorted(set().union(*(output.variables for output, _ in used)))
        results, cotangents = tuple(values[output.value] for output, _ in used), tuple(each for _, each in used)
        variables = tuple(values[sources[at].before] for at in reached)
        found = _native.apply("<pull>", (results, cotangents, variables)) if used else ()
        return tuple(map(dict(zip(reached, found, strict=True)).get, range(len(sources))))


def refuse_autograd_function() -> NotImplementedError:
    return NotImplementedError(
        "a traced function cannot apply a torch.autograd.Function, whose backward() would be left out: apply it "
        "outside the traced function"
    )


def _is_tensor(value: object) -> bool:
    return isinstance(value, _native.Value) and hasattr(value, "_has_values")


def _bind(refs: Sequence[Ref | None], tree: Any, values: dict[Ref, Any]) -> None:
    values.update((ref, leaf) for ref, leaf in zip(refs, leaves_of(tree), strict=True) if ref is not None)


def _replay(steps: list[Step], values: dict[Ref, Any], saved: dict[Ref, Any]) -> None:
    def filled(tree: Any) -> Any:
        return map_nested(lambda leaf: values[leaf] if isinstance(leaf, Ref) else leaf, tree)

    def function_of(body: Body) -> Callable[[Args, Any], Any]:
        def run(args: Args, kwargs: Any) -> Any:
            _bind(body.parameters, args, values)
            _replay(body.steps, values, saved)
            return filled(body.result)

        return run

    for function, subject, arguments, results in steps:
        first = function_of(subject) if isinstance(subject, Body) else subject
        _bind(results, getattr(_native, function)(first, *filled(arguments)), values)
        for ref in results:
            if ref in saved:
                _native.apply("<restore>", (values[ref], saved.pop(ref)))


class _Watched(NamedTuple):
    source: Source
    symbol: Any
    before: Any  # a symbol of its first value; for a variable, what gradients are taken for
    is_of_torch: bool


class Tape:
    """Makes a trace's builder calls, and records them. The extension calls `apply`, `apply_parsed` and `vmap`."""

    def __init__(self, arguments: Args, torch_places: dict[int, bool]) -> None:
        """`torch_places` are those of the arguments that are PyTorch's tensors, each with its `requires_grad`."""
        self.captured: list[Any] = []  # a call must be lent these last, in reverse
        self._refs: dict[int, Ref] = {}  # by the id of a symbol, which lives as long as the trace
        self._count = 0
        self._used: set[Ref] = set()
        self._sources: list[_Watched] = []
        self._steps: list[Step] = []
        self._costly: dict[Ref, Any] = {}
        self._ignores_no_grad = False
        for place, symbol in enumerate(arguments):
            if isinstance(symbol, _native.Value) and id(symbol) not in self._refs:
                self._add_source(place, symbol, torch_places.get(place))

    def _new_ref(self) -> Ref:
        self._count += 1
        return Ref(self._count)

    def _add_source(self, place: int, symbol: Any, requires_grad: bool | None) -> None:
        self._refs[id(symbol)] = self._new_ref()
        before = _native.apply("<watch>" if requires_grad else "clone", (symbol,)) if _is_tensor(symbol) else None
        source = Source(place, self._refs[id(symbol)], self._new_ref(), bool(requires_grad))
        self._sources.append(_Watched(source, symbol, before, requires_grad is not None))

    def _symbol_of(self, value: Any) -> Any:
        if not getattr(value, "_has_values", False):
            return value
        symbol = _native.apply("to", (value, value.dtype))
        if id(symbol) not in self._refs:
            self.captured.append(value)
            original = getattr(value, "_original", None)
            self._add_source(-len(self.captured), symbol, None if original is None else original.requires_grad)
        return symbol

    def _encode(self, tree: Any) -> Any:
        def encode(leaf: Any) -> Any:
            if not isinstance(leaf, _native.Value):
                return leaf
            symbol = self._symbol_of(leaf)
            if id(symbol) not in self._refs:
                _native.apply("clone", (symbol,))  # it is from another trace, and this says so
            self._used.add(self._refs[id(symbol)])
            return self._refs[id(symbol)]

        return map_nested(encode, tree)

    def _define(self, tree: Any) -> tuple[Ref | None, ...]:
        """A ref for each leaf that is a new traced value."""
        refs: list[Ref | None] = []
        for leaf in leaves_of(tree):
            is_new = isinstance(leaf, _native.Value) and id(leaf) not in self._refs
            refs.append(self._refs.setdefault(id(leaf), self._new_ref()) if is_new else None)
        return tuple(refs)

    def _record(self, function: str, subject: Any, arguments: Args) -> Any:
        encoded = self._encode(arguments)
        result = getattr(_native, function)(subject, *arguments)
        refs = self._define(result)
        self._steps.append(Step(function, subject, encoded, refs))
        for ref, leaf in zip(refs, leaves_of(result), strict=True):
            if ref and _is_tensor(leaf) and (copy := _native.apply("<if costly>", (leaf,))) is not None:
                self._costly[ref] = copy
        return result

    def _variables_of(self, symbol: Any) -> frozenset[int]:
        variables = tuple(each.before for each in self._sources if each.source.is_variable)
        is_reached = _native.apply("<reaches>", (symbol, variables)) if variables and _is_tensor(symbol) else ()
        return frozenset(at for at, reached in enumerate(is_reached) if reached)

    def _without_grad(self, function: str, subject: Any, arguments: Args) -> Any:
        """Under `torch.no_grad()`, a function gets detached tensors."""
        originals = {}

        def detach(leaf: Any) -> Any:
            if not _is_tensor(leaf) or leaf._has_values:
                return leaf
            if _torch_private.is_in_function_forward() and self._variables_of(leaf):
                raise refuse_autograd_function()
            detached = self._record("apply", "Tensor.detach", ((leaf,),))
            originals[id(detached)] = leaf
            return detached

        result = self._record(function, subject, map_nested(detach, arguments))
        return originals.get(id(result), result)

    def _call(self, function: str, subject: Any, arguments: Args) -> Any:
        if sys.modules["torch"].is_grad_enabled() or self._ignores_no_grad:
            return self._record(function, subject, arguments)
        return self._without_grad(function, subject, arguments)

    def apply(self, name: str, *arguments: Any) -> Any:
        result = self._call("apply", name, arguments)
        if name in ("<track>", "<pull>"):  # as in PyTorch, grad() works under no_grad()
            self._ignores_no_grad = name == "<track>" and not sys.modules["torch"].is_grad_enabled()
        return result

    def apply_parsed(self, kernel: Any, *arguments: Any) -> Any:
        return self._call("apply_parsed", kernel, arguments)

    def vmap(self, function: Callable[[Args, Any], Any], *arguments: Any) -> Any:
        bodies = []

        def run(args: Args, kwargs: Any) -> Any:
            parameters, outer, self._steps = self._define(args), self._steps, []
            try:
                with self.recording():
                    result = function(args, kwargs)
                bodies.append(Body(parameters, self._steps, self._encode(result)))
            finally:
                self._steps = outer
            return result

        encoded = self._encode(arguments)
        result = _native.vmap(run, *arguments)
        self._steps.append(Step("vmap", bodies[0], encoded, self._define(result)))
        return result

    @contextlib.contextmanager
    def recording(self, is_on: bool = True) -> Iterator[None]:
        _native.set_recorder(self if is_on else None)
        try:
            yield
        finally:
            _native.set_recorder(None if is_on else self)

    def requires_grad(self, symbol: Any) -> bool:
        with self.recording(False):
            return bool(self._variables_of(symbol))

    def _values_to_save(self, outputs: Args) -> list[Ref]:
        """The costly values that the backward pass would read."""
        variables = tuple(each.before for each in self._sources if each.source.is_variable)
        try:
            copies = tuple(self._costly.values())
            is_read = _native.apply("<backward reads>", (outputs, variables, copies)) if copies else ()
        except NotImplementedError:  # a function has no derivative, which matters only if backward() comes to it
            return []
        return [ref for ref, read in zip(self._costly, is_read, strict=True) if read]

    def finish(self, name: str, results: list[Any]) -> Recording | None:
        """Adds to `results` what the backward pass needs of the forward one. None if nothing requires grad."""
        _native.set_recorder(None)
        symbols = list(map(self._symbol_of, results))
        refs = self._encode(symbols)
        used = [each for each in self._sources if each.source.now in self._used or each.source.is_variable]
        writes = []
        for at, (source, symbol, before, is_of_torch) in enumerate(used):
            if before is None or not _native.describe(symbol)[4]:
                continue
            refs = [None if ref == source.now else ref for ref in refs]  # it is returned as itself
            is_hidden = source.is_variable and _native.apply("<has history of>", (symbol, before))
            is_seen = is_of_torch and not is_hidden and (source.is_variable or self._variables_of(symbol))
            writes.append(Write(at, len(symbols), len(symbols) + 1 if is_seen else None))
            symbols += [before, _native.apply("clone", (symbol,))] if is_seen else [before]
            refs += [source.before, source.now] if is_seen else [source.before]
        candidates = [Output(at, ref, self._variables_of(symbols[at])) for at, ref in enumerate(refs) if ref]
        outputs = [output for output in candidates if output.variables]
        old_places = {write.before for write in writes}
        if all(output.place in old_places for output in outputs) and all(write.after is None for write in writes):
            self.captured.clear()
            return None
        saved = self._values_to_save(tuple(symbols[output.place] for output in outputs))
        results += [*symbols[len(results) :], *(self._costly[ref] for ref in saved)]
        return Recording(name, [each.source for each in used], self._steps, outputs, writes, saved, len(symbols))
