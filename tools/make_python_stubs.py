"""Writes _library.pyi: the types of the functions that the Python package takes from the C library on import.

Run it after adding a function: PYTHONPATH=build/python build/venv/bin/python tools/make_python_stubs.py
"""

import ast
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import serrate
from serrate import _functions, _operators, _tensor

HEADER = '''"""The library's functions and methods. Written by tools/make_python_stubs.py."""

import builtins
from collections.abc import Sequence
from typing import Any, NamedTuple, overload

from ._dispatch import Dispatching
from ._tensor import Tensor

_Array = Any  # a Tensor, or an array of another library
_Number = builtins.float | Tensor
_Int = builtins.int | Tensor
_Ints = builtins.int | Sequence[builtins.int]

class _Selection(NamedTuple):
    values: Tensor
    indices: Tensor
'''
TYPES = {
    "Tensor": "_Array",
    "Tensors": "Sequence[_Array]",
    "Number": "_Number",
    "float": "_Number",
    "int": "_Int",
    "Ints": "_Ints",
    "Shape": "_Int | Sequence[builtins.int | None]",
    "bool": "builtins.bool",
    "dtype": "Any",
}
SELECTIONS = ("sort", "topk", "cummax", "cummin", "max", "min")
# The parameters of functions that also take their sizes or tensors one by one, and the names of those that give tuples.
VARIADIC = re.compile(r"(\w+: Tensor, )?\w+: (Ints|Shape)(, \*.*)?|tensors: Tensor \| Tensors.*")
PIECES = re.compile(r".*split.*|chunk|unbind.*|broadcast_tensors|meshgrid")
WHERE = """@overload
def where(condition: _Array) -> tuple[Tensor, ...]: ...
@overload
def where(condition: _Array, input: _Array, other: _Array, *, out: _Array = None) -> Tensor: ..."""
RESULTS = dict.fromkeys(("numel", "aminmax", "frexp", "nonzero", "where"), "Any")
RESULTS |= dict.fromkeys(("var_mean", "std_mean", "unravel_index"), "tuple[Tensor, ...]")
RESULTS |= dict.fromkeys(("allclose", "equal"), "builtins.bool")


def parameters_of(text: str, is_method: bool, takes_out: bool) -> str:
    parsed = ast.parse(f"def f({text}): ...").body[0]
    assert isinstance(parsed, ast.FunctionDef)
    arguments = parsed.args
    defaults = [None] * (len(arguments.args) - len(arguments.defaults)) + arguments.defaults + arguments.kw_defaults
    for parameter, default in zip(arguments.args + arguments.kwonlyargs, defaults, strict=True):
        kinds = ast.unparse(parameter.annotation).split(" | ") if parameter.annotation else ["Tensor"]
        kinds += ["None"] * (default is not None and ast.unparse(default) == "None")
        parameter.annotation = ast.Name(" | ".join(dict.fromkeys(TYPES.get(kind, kind) for kind in kinds)))
    if is_method:
        arguments.args[0] = ast.arg("self")
    if takes_out:
        arguments.kwonlyargs.append(ast.arg("out", ast.Name("_Array")))
        arguments.kw_defaults.append(ast.Constant(None))
    return ast.unparse(arguments)


def definition(name: str, suffix: str = "", is_method: bool = False) -> str:
    """A function with several overloads takes any arguments."""
    if name == "where" and not is_method:
        return WHERE
    overloads = _functions.PARAMETERS[name]
    result = "_Selection" if name in SELECTIONS else RESULTS.get(name, "Tensor")
    result = "tuple[Tensor, ...]" if PIECES.fullmatch(name) else "Any" if name.startswith("atleast") else result
    if len(overloads) > 1 or VARIADIC.fullmatch(overloads[0]) or (is_method and name == "where"):
        parameters = f"{'self, ' * is_method}*args: Any, **kwargs: Any"
        result = "Any" if name in SELECTIONS else result
    else:
        parameters = parameters_of(overloads[0], is_method, takes_out=not is_method)
    return f"def {name}{suffix}({parameters}) -> {result}: ..."


def methods() -> Iterator[str]:
    for name in _functions.PARAMETERS:
        for suffix in ("", "_"):
            if vars(serrate.Tensor).get(name + suffix) is _functions.function(f"Tensor.{name}{suffix}"):
                yield definition(name, suffix, is_method=True)
    yield from (f"def {name}(self, *, memory_format: Any = None) -> Tensor: ..." for name in _tensor.CASTS)
    for name in _operators.ARITHMETIC:
        yield from (f"def __{form}{name}__(self, other: _Array) -> Tensor: ..." for form in ("", "r", "i"))
    for name in _operators.COMPARISONS:
        yield f"def __{name}__(self, other: _Array) -> Tensor: ..." + "  # type: ignore[override]" * (
            name in ("eq", "ne")
        )
    yield from (f"def __{name}__(self) -> Tensor: ..." for name in _operators.UNARY)
    yield "def fill_diagonal_(self, fill_value: builtins.float, wrap: builtins.bool = False) -> Tensor: ..."
    yield "def fill_(self, value: builtins.float | Tensor) -> Tensor: ..."
    yield "def zero_(self) -> Tensor: ..."
    yield "def uniform_(self, low: builtins.float = 0, high: builtins.float = 1, /) -> Tensor: ..."
    yield "def exponential_(self, lambd: builtins.float = 1) -> Tensor: ..."


def main() -> None:
    names = [name for name in _functions.PARAMETERS if getattr(serrate, name) is _functions.function(name)]
    lines = [HEADER, f"__all__ = {sorted(names)}"]
    lines += map(definition, names)
    lines += ["class Methods(Dispatching):", *(f"    {line}" for line in methods())]
    path = Path(__file__).parents[1] / "frontend/python/serrate/_library.pyi"
    path.write_text("\n".join(lines) + "\n")
    for command in (["check", "--fix", "--select", "RUF022"], ["format"]):  # the first sorts __all__
        subprocess.run([sys.executable, "-m", "ruff", *command, "--quiet", path], check=True)


if __name__ == "__main__":
    main()
