"""Which nodes of a graph Serrate takes, and why it leaves the others."""

from __future__ import annotations

import math
import operator
from collections.abc import Collection, Sequence
from typing import Any

import torch

from .. import _torch_private
from .._devices import as_device
from .._dtypes import DTYPES, as_dtype
from .._layout import Layout, from_bytes, layout_of, view_of
from .._nesting import leaves_of
from .._program import Program
from . import lowerings
from .recipes import Node, Recipe, inputs_of, memory_order

_MOST_PARTS = 6
_NUMBERS = (bool, int, float, torch.SymBool, torch.SymInt, torch.SymFloat)
_DTYPES = {getattr(torch, name) for name in DTYPES}


def name_of(node: Node) -> str:
    return lowerings.name_of(node.target) or getattr(node.target, "__name__", str(node.target))


def is_view(node: Node) -> bool:
    if node.target is operator.getitem:
        return is_view(node.args[0])
    return lowerings.name_of(node.target) in lowerings.VIEWS


def is_number(node: Node) -> bool:
    return isinstance(node.meta.get("val"), _NUMBERS)


def is_work(node: Node) -> bool:
    """Whether it passes over memory."""
    is_free = node.target is operator.getitem or is_view(node) or is_number(node)
    return node.op == "call_function" and not is_free and node.meta.get("val") is not None


def looked_up(node: Node) -> Node:
    """The tensor that it picks from, or None."""
    return node.args[0] if lowerings.name_of(node.target) in lowerings.LOOK_UPS else None


def tensors_of(*nodes: Node) -> list[Any]:
    return [leaf for leaf in leaves_of([node.meta.get("val") for node in nodes]) if isinstance(leaf, torch.Tensor)]


def _shape_of(tensor: Any) -> tuple[Any, ...]:
    return tuple(map(_torch_private.example_of, tensor.shape))


def _describe(value: Any) -> Any:
    return (value.dtype, _shape_of(value)) if isinstance(value, torch.Tensor) else _torch_private.example_of(value)


def _count_of(node: Node) -> int:
    return math.prod(_shape_of(tensors_of(node)[0]))


def describe_unaligned(inputs: Sequence[Any]) -> set[Any]:
    """Weights that are mapped from a file may lie at any address, and a kernel would copy them on each call."""
    plain = [each for each in inputs if type(each) in (torch.Tensor, torch.nn.Parameter) and not each.is_nested]
    return {_describe(each) for each in plain if each.layout is torch.strided and each.data_ptr() % each.itemsize}


def _merges_last_dimension(node: Node) -> bool:
    if lowerings.name_of(node.target) not in ("view", "_unsafe_view"):
        return False
    return _shape_of(node.meta["val"])[-1:] > _shape_of(node.args[0].meta["val"])[-1:]


def _stand_in(description: Any) -> Any:
    """A tensor takes no memory, since all its elements are one."""
    if not isinstance(description, tuple):
        return description
    kind, shape = as_dtype(description[0]), description[1]
    item = from_bytes(Layout(kind, ()), [bytes(kind.itemsize)])
    return view_of(item, layout_of(item)._replace(sizes=shape, strides=(0,) * len(shape)))


def _why_not_tensors(node: Node) -> str | None:
    sources = node.all_input_nodes
    if not all(is_number(each) or isinstance(each.meta.get("val"), torch.Tensor) for each in sources):
        return "an argument is neither a tensor nor a number"
    results, tensors = tensors_of(node), tensors_of(node, *sources)
    if not results or not all(tensor.layout is torch.strided and not tensor.is_nested for tensor in tensors):
        return "a tensor is not dense"
    if foreign := [tensor.dtype for tensor in tensors if tensor.dtype not in _DTYPES]:
        return f"Serrate lacks {foreign[0]}"
    if len({tensor.device for tensor in tensors}) > 1 or node.kwargs.get("pin_memory"):
        return "it moves data between devices"
    numbers = [each.meta["val"] for each in sources if is_number(each)]
    numbers += [each for tensor in tensors for each in (*tensor.shape, *tensor.stride(), tensor.storage_offset())]
    if None in map(_torch_private.example_of, numbers):
        return "a size or a number depends on the data"
    if not is_view(node) and None in map(memory_order, results):
        return "its result has gaps in memory"
    return None


def _why_not_device(device: Any) -> str | None:
    if device.type not in ("cpu", "cuda") or (device.type == "cuda" and torch.version.hip):
        return f"Serrate lacks the device '{device.type}'"
    try:
        as_device(device)
    except NotImplementedError as error:
        return str(error)
    return None


def _why_not_traced(recipe: Recipe, arguments: list[Any], expected: list[Any]) -> str | None:
    """Traces one operator, which compiles nothing, and compares its dtypes and shapes with PyTorch's."""
    found: list[Any] = []

    def trace(*symbols: Any) -> Any:
        results = [each for each in leaves_of(recipe.trace_steps(*symbols)[-1]) if each is not None]
        found[:] = [(getattr(torch, each.dtype.name), tuple(map(int, each.shape))) for each in results]
        return results

    try:
        program = Program(trace, as_dtype(torch.get_default_dtype()))
        program._explain(tuple(map(_stand_in, arguments)), {}, "graph", None, None)
    except (RuntimeError, TypeError, ValueError, IndexError, OverflowError, ZeroDivisionError) as error:
        return f"Serrate lacks this form of it ({str(error).splitlines()[0]})"
    return None if found == expected else "Serrate's result would have another dtype or shape"


class Support:
    """Judges the nodes of one graph. Its layers repeat, so few need to be traced."""

    def __init__(self, draws: bool, unaligned: Collection[Any] = ()) -> None:
        self._draws, self._unaligned = draws, unaligned
        self._verdicts: dict[str, str | None] = {}

    def _why_slower(self, node: Node) -> str | None:
        name, table = lowerings.name_of(node.target), looked_up(node)
        if table and _describe(table.meta["val"]) in self._unaligned and _count_of(table) > _count_of(node):
            return "its table is not aligned in memory, so a kernel would copy it"
        if name == "embedding_dense_backward" and _count_of(node) > _count_of(node.args[0]):
            return "it touches few rows, and a kernel would copy the others"
        if name in ("cat", "stack") and len(node.args[0]) > _MOST_PARTS:
            return "a kernel would choose among many parts for each item"
        if name == "cat" and any(map(_merges_last_dimension, node.args[0])):
            return "a kernel would read its reshaped parts item by item"
        return None

    def why_not(self, node: Node) -> str | None:
        name = lowerings.name_of(node.target)
        if name in lowerings.TUNED:
            return "PyTorch has a tuned library for it"
        if not lowerings.has(node.target):
            return "Serrate lacks it"
        if name in lowerings.RANDOM and not self._draws:
            return "the option 'fallback_random' is set"
        if reason := _why_not_tensors(node) or _why_not_device(tensors_of(node)[0].device) or self._why_slower(node):
            return reason
        recipe, arguments = Recipe([node], []), [_describe(each.meta["val"]) for each in inputs_of([node])]
        key = f"{recipe.key} of {arguments}"
        if key not in self._verdicts:
            self._verdicts[key] = _why_not_traced(recipe, arguments, list(map(_describe, tensors_of(node))))
        return self._verdicts[key]
