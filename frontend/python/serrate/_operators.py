"""Python's operators, on tensors and on traced numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import _arrays, _functions, _native

ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**"}
ARITHMETIC |= {"matmul": "@", "and": "&", "or": "|", "xor": "^", "lshift": "<<", "rshift": ">>"}
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
UNARY = {"neg": "-", "pos": "+", "invert": "~", "abs": "abs"}


def _is_operand(value: object) -> bool:
    return isinstance(value, _native.Value) or _arrays.is_number(value) or _arrays.is_array(value)


def _binary(run: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda self, other: run(self, other) if _is_operand(other) else NotImplemented


def _reflected(symbol: str) -> Callable[[Any, Any], Any]:
    run = _functions.operation(symbol)
    return lambda self, other: run(other, self) if _is_operand(other) else NotImplemented


def define_operators(cls: type) -> None:
    for name, symbol in (ARITHMETIC | COMPARISONS).items():
        setattr(cls, f"__{name}__", _binary(_functions.operation(symbol)))
    for name, symbol in ARITHMETIC.items():
        setattr(cls, f"__r{name}__", _reflected(symbol))
        setattr(cls, f"__i{name}__", _binary(_functions.writer(f"{symbol}=")))
    for name, symbol in UNARY.items():
        setattr(cls, f"__{name}__", _functions.function(symbol))
