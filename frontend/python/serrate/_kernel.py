"""Kernels from Python functions and from text."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import MethodType
from typing import Any

from . import _native
from ._dtypes import BOOL
from ._pickling import Wrapper
from ._program import Args, Importer, Kwargs, Program, find_batched, is_constant, is_plain, refuse_leaf
from ._traced import TracedNumber
from .pytree import TreeSpec, tree_flatten, tree_is_leaf


def _keyword_only_names(function: object) -> tuple[str, ...]:
    code = getattr(function, "__code__", None)
    return code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount] if code else ()


def _known_if_bool(value: Any) -> Any:
    """A flag is Python's own True or False, so that `is` works on it."""
    return bool(value) if isinstance(value, TracedNumber) and _native.describe(value)[0] is BOOL else value


def _key_of(constant: Any) -> Any:
    """Slices cannot be hashed before Python 3.12."""
    return (constant.start, constant.stop, constant.step) if isinstance(constant, slice) else constant


class Kernel(Program, Wrapper):
    """A function that is traced and compiled once for each kind of arguments. `jit` and `compile` make one."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"jit() needs a function, not {type(function).__name__}; for text, use compile()")
        self._wrap(function)
        super().__init__(self._enter)
        self._flat = True
        self._programs: dict[Any, Program] = {}  # for arguments that are more than a flat list of plain values

    def _enter(self, /, *args: Any, **kwargs: Any) -> Any:
        for name in _keyword_only_names(self._function):
            if isinstance(kwargs.get(name), TracedNumber):
                kwargs[name] = _native.specialize(kwargs[name])
        return self._function(*map(_known_if_bool, args), **{key: _known_if_bool(kwargs[key]) for key in kwargs})

    def _bind(self, args: Args, kwargs: Kwargs, importer: Importer) -> tuple[Program, Args, Kwargs]:
        """The program for the structure of these arguments, and what to pass to it."""
        if all(map(tree_is_leaf, (*args, *kwargs.values()))):
            args, kwargs = tuple(map(importer, args)), {name: importer(value) for name, value in kwargs.items()}
            if all(map(is_plain, (*args, *kwargs.values()))):
                return self, args, kwargs
        trees = [tree_flatten(value) for value in (*args, *kwargs.values())]
        leaves = [importer(leaf) for tree_leaves, _ in trees for leaf in tree_leaves]
        specs = tuple([spec for _, spec in trees])
        constants = {at: leaf for at, leaf in enumerate(leaves) if not is_plain(leaf)}
        for constant in constants.values():
            if not is_constant(constant):
                raise refuse_leaf(constant, "take")
        key = tuple(kwargs), tuple([(at, type(each), _key_of(each)) for at, each in constants.items()])
        program = self._programs.get((specs, key))
        if program is None:
            specs = tuple(map(TreeSpec.__copy__, specs))
            body = functools.partial(self._enter_trees, specs, tuple(kwargs), constants)
            program = self._programs.setdefault((specs, key), Program(body))
            vars(program)["__name__"] = getattr(self, "__name__", None)  # for profilers
        return program, tuple([None if at in constants else leaf for at, leaf in enumerate(leaves)]), {}

    def _enter_trees(
        self, specs: tuple[TreeSpec, ...], names: tuple[str, ...], constants: dict[int, Any], *leaves: Any
    ) -> Any:
        remaining = (constants.get(at, _known_if_bool(leaf)) for at, leaf in enumerate(leaves))
        values = [spec.unflatten([next(remaining) for _ in range(spec.num_leaves)]) for spec in specs]
        count = len(values) - len(names)
        return self._enter(*values[:count], **dict(zip(names, values[count:], strict=True)))

    def _call(self, args: Args, kwargs: Kwargs) -> Any:
        if batched := find_batched(args, kwargs):
            return batched.call_batched(self, args, kwargs)
        importer = Importer()
        if _native.is_tracing():  # it becomes a part of the kernel that calls it
            leaves, spec = tree_flatten((args, kwargs))
            args, kwargs = spec.unflatten(map(importer, leaves))
            return self._enter(*args, **kwargs)
        program, args, kwargs = self._bind(args, kwargs, importer)
        result = program._run(*args, **kwargs)
        importer.follow_resizes()
        return result

    def explain(
        self, /, *args: Any, stage: str | None = None, target: str | None = None, sig: str | None = None, **kwargs: Any
    ) -> str:
        """What a call with these arguments would compile, without running it.

        `stage` is "graph", "stages", "lowered", "rewrites", "loops", "plan", "llvm" or "asm"; the default shows the
        plan and the loops. `target` is "host" or a triple. `sig`, such as "f(float32[b, *], float)", stands in for
        the arguments.
        """
        program, args, kwargs = self._bind(args, kwargs, Importer())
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

        Each of four timings takes `seconds`. Tensors that the kernel writes are left as they were. `sig` stands in for
        the arguments, on `device`, with `sizes` for its named sizes and `rows`, such as "poisson:32", for row lengths.
        """
        from ._bench import measure  # few programs need json loaded

        return measure(*self._bind(args, kwargs, Importer()), seconds, sig, dict(sizes or {}), rows, device)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<serrate.Kernel {getattr(self, '__qualname__', self._function)}>"

    def _recipe(self, function: Callable[..., Any]) -> tuple[Any, ...]:
        return (compile, (function.text, function.kernel)) if isinstance(function, Source) else (jit, (function,))


def jit(function: Callable[..., Any]) -> Kernel:
    """Fuses `function` into machine code. It is called once for each new signature, with traced values.

    Arguments and results may be pytrees. Tensors and numbers may change from call to call; booleans, keyword-only
    numbers and other values are constants. Tensors that it closes over are read on every call; anything else that it
    closes over is read when it is traced.
    """
    return Kernel(function)


class Source:
    """Text in the kernel language, as a function of traced values."""

    def __init__(self, text: str, kernel: str | None) -> None:
        self.text, self.kernel = text, kernel
        self._parsed = _native.parse(text, kernel)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        plain = Importer().deep
        return _native.apply_parsed(self._parsed, plain(args), {name: plain(kwargs[name]) for name in kwargs})

    def __repr__(self) -> str:
        return f"{self.kernel} from text" if self.kernel else "from text"


def compile(text: str, kernel: str | None = None) -> Kernel:
    """A kernel from text in the kernel language: the `def` named `kernel`, or the last one."""
    return Kernel(Source(text, kernel))
