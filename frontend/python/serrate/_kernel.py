"""Kernels from Python functions and from text."""

from __future__ import annotations

import contextlib
import functools
import inspect
import operator
import re
import sys
import weakref
from collections.abc import Callable, Iterable
from types import MethodType
from typing import Any, NamedTuple, overload

from . import _autocast, _autograd, _dynamo, _export, _loans, _mutation, _native
from ._constants import Constant, Identity
from ._dtypes import BOOL, dtype, is_instance
from ._pickling import Wrapper
from ._program import Args, Importer, Kwargs, Program, Recorded, find_batched, is_constant, is_plain, refuse_leaf
from ._records import Record, RecordType, current_call
from ._tensor import Tensor
from ._traced import TracedNumber, TracedTensor
from ._tracing import FunctionProgram, warn_of_compiles
from .pytree import TreeSpec, tree_flatten, tree_is_leaf, tree_map

MOST_PROGRAMS = 1024
MANY_PROGRAMS = 128


def _keyword_only_names(function: object) -> tuple[str, ...]:
    code = getattr(function, "__code__", None)
    return code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount] if code else ()


def _imported(tree: Any, importer: Importer) -> Any:
    """`tree` itself if it holds nothing to import, so that changes to it reach the caller."""
    given, spec = tree_flatten(tree)
    leaves = list(map(importer, given))
    return tree if all(map(operator.is_, given, leaves)) else spec.unflatten(leaves)


def _exported(library: str, importer: Importer, value: Any) -> Any:
    """A result as an array of `library`. An argument that was written comes back as itself, if it is one."""
    if library == "serrate" or not isinstance(value, _native.Value):
        return value
    for original, tensor in importer.arrays.values():
        if tensor is value and is_instance(original, library, "Tensor" if library == "torch" else "ndarray"):
            return original
    return _export.BY_LIBRARY[library](value)  # type: ignore[arg-type]


def _as_torch(value: Any) -> Any:
    return _export.to_torch(value) if isinstance(value, Tensor) else value


def _drop_programs_of_the_dead(find_kernel: Callable[[], Kernel | None], _: object) -> None:
    kernel = find_kernel()
    for form in list(kernel._programs) if kernel else ():
        if any(isinstance(each, Identity) and each() is None for _, each in form.constants):
            kernel._programs.pop(form, None)  # type: ignore[union-attr]


def _variables_among(values: Iterable[Any]) -> tuple[int, ...]:
    torch = sys.modules.get("torch")
    if not torch or not torch.is_grad_enabled():
        return ()
    return tuple([at for at, value in enumerate(values) if isinstance(value, torch.Tensor) and value.requires_grad])


def _known_if_bool(value: Any) -> Any:
    """A flag is Python's own True or False, so that `is` works on it."""
    return bool(value) if isinstance(value, TracedNumber) and _native.describe(value)[0] is BOOL else value


class _Form(NamedTuple):
    """All about a call's arguments that the library does not see. Each has a program of its own."""

    specs: tuple[TreeSpec, ...]
    keywords: tuple[str, ...]
    array_classes: tuple[type | None, ...]  # of each leaf that is a tensor
    constants: tuple[tuple[int, Constant | Identity], ...]  # the leaves that are not plain, with their places
    variables: tuple[int, ...]  # the leaves that require grad
    default_dtype: dtype | None
    autocast: _autocast.State


class Kernel(FunctionProgram, Wrapper):
    """A function that is traced and compiled once for each kind of arguments. `jit` and `compile` make one."""

    def __init__(self, function: Callable[..., Any], returns: str = "serrate") -> None:
        if not callable(function):
            raise TypeError(f"jit() needs a function, not {type(function).__name__}; for text, use compile()")
        if returns != "serrate" and returns not in list(_export.BY_LIBRARY):
            raise ValueError(
                f"returns must be 'serrate', 'torch', 'numpy', 'arrow', 'awkward' or 'polars', not {returns!r}"
            )
        _dynamo.hide_package()
        self._wrap(function)
        super().__init__(self._enter, lambda: [function])
        self._name_of = self._parameter_name
        self._returns = returns
        self._flat, self._is_indirect = True, returns != "serrate"
        self._programs: dict[_Form, Program] = {}  # oldest first. It is its own for a flat list of plain values.
        self._shortcuts: dict[tuple[Any, ...], Program] = {}  # to those for flat lists, by the classes in them
        self._torch_shortcuts: dict[object, Program | None] = {}  # the extension's own
        self._owner_classes: set[type] = set()  # whose method it is
        self._form_count = 0
        self._returns_torch = self._keeps_order = returns == "torch"
        if self._returns_torch:
            self._torch_places, self._draw_seed = {}, _autograd.draw_seed

    def _enter(self, /, *args: Any, **kwargs: Any) -> Any:
        for name in _keyword_only_names(self._function):
            if isinstance(kwargs.get(name), TracedNumber):
                kwargs[name] = _native.specialize(kwargs[name])
        return self._function(*map(_known_if_bool, args), **{key: _known_if_bool(kwargs[key]) for key in kwargs})

    def _parameter_name(self, position: int) -> str:
        with contextlib.suppress(ValueError, TypeError, IndexError):
            parameter = list(inspect.signature(self._function).parameters.values())[position]
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
                return f"'{parameter.name}'"
        return f"argument {position}"

    def _names(self, form: _Form) -> list[str]:
        positions = range(len(form.specs) - len(form.keywords))
        return [*map(self._parameter_name, positions), *(f"'{name}'" for name in form.keywords)]

    def _leaf_name(self, form: _Form, place: int) -> str:
        return [name for spec, name in zip(form.specs, self._names(form), strict=True) for _ in range(spec.num_leaves)][
            place
        ]

    def _constant(self, value: Any) -> Constant | Identity:
        if is_constant(value):
            return Constant(value)
        if isinstance(value, Record):
            return Constant(RecordType(value._fields))
        if type(value) not in self._owner_classes and not is_instance(value, "torch.nn", "Module"):
            raise refuse_leaf(value, "take")
        return Identity(value, functools.partial(_drop_programs_of_the_dead, weakref.ref(self)))

    def _bind(self, args: Args, kwargs: Kwargs, importer: Importer) -> tuple[Program, Args, Kwargs]:
        """The program for the form of these arguments, and what to pass to it."""
        values = (*args, *kwargs.values())
        if not all(map(tree_is_leaf, values)):
            return self._bind_trees(args, kwargs, importer)
        leaves = tuple(map(importer, values))
        if not all(map(is_plain, leaves)):
            return self._bind_trees(args, kwargs, importer)
        if not importer.arrays:
            return self, leaves[: len(args)], dict(zip(kwargs, leaves[len(args) :], strict=True))
        key = *map(type, values), *kwargs, _variables_among(values), importer.default_dtype(), importer.autocast()
        if (program := self._shortcuts.get(key)) is None:
            if len(self._shortcuts) >= MOST_PROGRAMS:
                self._shortcuts.clear()
            program = self._shortcuts[key] = self._bind_trees(args, kwargs, importer)[0]
        return program, leaves, {}

    def _bind_trees(self, args: Args, kwargs: Kwargs, importer: Importer) -> tuple[Program, Args, Kwargs]:
        trees = [tree_flatten(value) for value in (*args, *kwargs.values())]
        given = [leaf for tree_leaves, _ in trees for leaf in tree_leaves]
        leaves = list(map(importer, given))
        constants = tuple([(at, self._constant(leaf)) for at, leaf in enumerate(leaves) if not is_plain(leaf)])
        form = _Form(
            tuple([spec for _, spec in trees]),
            tuple(kwargs),
            tuple([type(old) if isinstance(new, Tensor) else None for old, new in zip(given, leaves, strict=True)]),
            constants,
            _variables_among(given),
            importer.default_dtype(),
            importer.autocast(),
        )
        current_call.records = {at: leaf for at, leaf in enumerate(leaves) if isinstance(leaf, Record)}
        for at, _ in constants:
            leaves[at] = None
        return self._programs.get(form) or self._add_program(form), tuple(leaves), {}

    def _add_program(self, form: _Form) -> Program:
        form = form._replace(specs=tuple(map(TreeSpec.__copy__, form.specs)))
        program = FunctionProgram(
            functools.partial(self._enter_trees, form),
            lambda: [self._function, *(find() for _, find in form.constants)],
            form.default_dtype,
        )
        program._describe_arguments(filter(None, form.array_classes))
        program._name_of = functools.partial(self._leaf_name, form)
        if self._returns_torch:
            torch_class = getattr(sys.modules.get("torch"), "Tensor", ())
            places = [at for at, cls in enumerate(form.array_classes) if cls and issubclass(cls, torch_class)]
            program._torch_places = {at: at in form.variables for at in places}
            program._draw_seed, program._keeps_order = _autograd.draw_seed, True
        vars(program)["__name__"] = getattr(self, "__name__", None)  # for profilers
        known = list(self._programs)
        if len(known) >= MOST_PROGRAMS:
            self._programs.pop(known[0], None)
        self._programs[form] = program
        self._form_count += not any(isinstance(each, Identity) for _, each in form.constants)
        if self._form_count == MANY_PROGRAMS and known:
            self._form_count += 1
            warn_of_compiles(getattr(self, "__name__", None), self._difference(form, known[-1]))
        return program

    def _add_torch_shortcut(self, key: object, args: Args, kwargs: Kwargs | None) -> Program | None:
        """The program for flat arguments like these, if it takes them all by position."""
        program, _, keywords = self._bind(args, kwargs or {}, Importer(self._returns_torch))
        if len(self._torch_shortcuts) >= MOST_PROGRAMS:
            self._torch_shortcuts.clear()
        return self._torch_shortcuts.setdefault(key, None if keywords else program)

    def _finish(self, result: Any, arguments: Args) -> Any:
        """Ends a call that has taken the extension's shortcut."""
        if type(result) is Recorded:
            return _autograd.connect(result, arguments, _as_torch, Kernel)
        return tree_map(_as_torch, result)

    def _difference(self, form: _Form, other: _Form) -> str:
        for name, spec, other_spec in zip(self._names(form), form.specs, other.specs, strict=False):
            if spec != other_spec:
                return f"the length or the keys of {name}"
        places = [constant[0] for constant in form.constants if constant not in other.constants]
        return f"the value of {self._leaf_name(form, places[0])}" if places else "the kinds of its arguments"

    def _enter_trees(self, form: _Form, *leaves: Any) -> Any:
        for leaf, cls in zip(leaves, form.array_classes, strict=True):
            if isinstance(leaf, TracedTensor):
                leaf.array_class = cls
        constants = {at: find() for at, find in form.constants}
        constants |= {at: _native.scope().traced_record(at) for at, x in constants.items() if type(x) is RecordType}
        remaining = (constants.get(at, _known_if_bool(leaf)) for at, leaf in enumerate(leaves))
        values = [spec.unflatten([next(remaining) for _ in range(spec.num_leaves)]) for spec in form.specs]
        count = len(values) - len(form.keywords)
        before = _mutation.Arguments(values, self._names(form))
        return before.with_changes(
            self._enter(*values[:count], **dict(zip(form.keywords, values[count:], strict=True)))
        )

    def _call(self, args: Args, kwargs: Kwargs) -> Any:
        if batched := find_batched(args, kwargs):
            return batched.call_batched(self, args, kwargs)
        importer = Importer(self._returns_torch)
        if _native.is_tracing():  # it becomes a part of the kernel that calls it
            args, kwargs = (
                tuple(_imported(each, importer) for each in args),
                {name: _imported(each, importer) for name, each in kwargs.items()},
            )
            return self._enter(*args, **kwargs)
        program, plain_args, plain_kwargs = self._bind(args, kwargs, importer)
        if importer.has_torch or (self._returns_torch and "torch" in sys.modules):
            _dynamo.hide_package()
            _loans.open_shortcut()
        try:
            result = importer.run(program, plain_args, plain_kwargs)
        finally:
            current_call.records = {}
        if type(result) is Recorded:
            arguments = importer.originals((*plain_args, *plain_kwargs.values()))
            result = _autograd.connect(result, arguments, functools.partial(_exported, "torch", importer), Kernel)
        if type(result) is _mutation.Changed:
            library = getattr(getattr(program, "_array_class", None), "__module__", "")
            export = functools.partial(_exported, library if library in ("torch", "numpy") else self._returns, importer)
            result = _mutation.repeat(result, [*args, *kwargs.values()], export)
        return (
            result
            if self._returns == "serrate"
            else tree_map(functools.partial(_exported, self._returns, importer), result)
        )

    def explain(
        self, /, *args: Any, stage: str | None = None, target: str | None = None, sig: str | None = None, **kwargs: Any
    ) -> str:
        """What a call with these arguments would compile, without running it.

        `stage` is "graph", "stages", "lowered", "rewrites", "loops", "plan", "llvm" or "asm"; the default shows the
        plan and the loops. `target` is "host" or a triple. `sig`, such as "f(float32[b, *], float)", stands in for
        the arguments.
        """
        program, args, kwargs = self._bind(args, kwargs, Importer(self._returns_torch))
        return program._explain(args, kwargs, stage, target, sig)

    def bench(
        self,
        /,
        *args: Any,
        seconds: float = 0.5,
        sig: str | None = None,
        sizes: dict[str, int] | None = None,
        rows: str | None = None,
        device: Any = None,
        **kwargs: Any,
    ) -> dict[str, Any]:
        """Times a call as `serrate bench` does. The result has the fields of its `--json`, and prints as its table.

        Each of five timings takes `seconds`. Tensors that the kernel writes are left as they were. `sig` stands in for
        the arguments, on `device`, with `sizes` for its named sizes and `rows`, such as "poisson:32", for row lengths.
        """
        from ._bench import measure  # few programs need json loaded

        bound = self._bind(args, kwargs, Importer(self._returns_torch))
        return measure(*bound, seconds, sig, dict(sizes or {}), rows, device)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        self._owner_classes.add(type(instance))
        return MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<serrate.Kernel {getattr(self, '__qualname__', self._function)}>"

    def _recipe(self, function: Callable[..., Any]) -> tuple[Any, ...]:
        make, parts = (
            (compile, (function.text, function.kernel)) if isinstance(function, Source) else (jit, (function,))
        )
        return make if self._returns == "serrate" else functools.partial(make, returns=self._returns), parts


@overload
def jit(function: Callable[..., Any], *, returns: str = "serrate") -> Kernel: ...
@overload
def jit(*, returns: str = "serrate") -> Callable[[Callable[..., Any]], Kernel]: ...
def jit(function: Any = None, *, returns: str = "serrate") -> Any:
    """Fuses `function` into machine code. It is called once for each new signature, with traced values.

    Arguments and results may be pytrees. Tensors and numbers may change from call to call; booleans, keyword-only
    numbers and other values are constants. Tensors that it closes over are read on every call, and it is traced again
    if a variable or an attribute that it reads has changed.

    `returns` is the library whose arrays the results are: "serrate", "torch", "numpy", "arrow", "awkward" or "polars".
    """
    return functools.partial(Kernel, returns=returns) if function is None else Kernel(function, returns)


class Source:
    """Text in the kernel language, as a function of traced values."""

    def __init__(self, text: str, kernel: str | None) -> None:
        self.text, self.kernel = text, kernel
        self._parsed = _native.parse(text, kernel)

    def _mentions(self, field: str) -> bool:
        return bool(re.search(rf"""\.\s*{re.escape(field)}\b|["']{re.escape(field)}["']""", self.text))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        importer = Importer()

        def plain(value: Any) -> Any:
            """Of a record, the text is given the fields that it mentions."""
            if isinstance(value, tuple | list):
                return tuple(map(plain, value))
            if not isinstance(value, Record | dict):
                return importer.deep(value)
            names = filter(self._mentions, value.fields) if isinstance(value, Record) else value
            return {name: plain(value[name]) for name in names}

        return _native.apply_parsed(self._parsed, plain(args), {name: plain(kwargs[name]) for name in kwargs})

    def __repr__(self) -> str:
        return f"{self.kernel} from text" if self.kernel else "from text"


def compile(text: str, kernel: str | None = None, *, returns: str = "serrate") -> Kernel:
    """A kernel from text in the kernel language: the `def` named `kernel`, or the last. `returns` is as in `jit`."""
    return Kernel(Source(text, kernel), returns)
