"""A group of operators as a function to trace. It keeps nothing of the graph, so the layers of a model share one."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from .. import _torch_private
from .._kernel import Kernel
from .._nesting import map_nested
from .lowerings import lower

Node = Any  # of torch.fx

_kernels: weakref.WeakValueDictionary[str, Kernel] = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class Ref:
    """Stands for an argument, or for the result of a step. They are numbered in one sequence."""

    number: int


class Step(NamedTuple):
    operator: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    dtypes: Any  # of its result, or of each


class Result(NamedTuple):
    value: Ref
    order: tuple[int, ...]  # of its dimensions in memory, outermost first


def memory_order(tensor: Any) -> tuple[int, ...] | None:
    """The order in which the dimensions of a graph's tensor are contiguous. None if there is none."""
    sizes, strides = (list(map(_torch_private.example_of, each)) for each in (tensor.shape, tensor.stride()))
    wide = [dim for dim, size in enumerate(sizes) if size != 1]
    if 0 in sizes:
        return tuple(range(len(sizes)))
    outermost_first, expected = sorted(wide, key=lambda dim: -strides[dim]), 1
    for dim in reversed(outermost_first):
        if strides[dim] != expected:
            return None
        expected *= sizes[dim]
    moves = dict(zip(wide, outermost_first, strict=True))
    order = tuple(moves.get(dim, dim) for dim in range(len(sizes)))
    return None if _torch_private.example_of(tensor.storage_offset()) else order


def inputs_of(nodes: Sequence[Node]) -> list[Node]:
    own = set(nodes)
    return list(dict.fromkeys(each for node in nodes for each in node.all_input_nodes if each not in own))


class Recipe:
    """Takes `inputs_of(nodes)`. Each result is contiguous, with its dimensions permuted to their order in memory."""

    def __init__(self, nodes: Sequence[Node], results: Sequence[Node]) -> None:
        refs = {node: Ref(at) for at, node in enumerate([*inputs_of(nodes), *nodes])}
        self.steps = []
        for node in nodes:
            args, kwargs = map_nested(
                lambda leaf: refs[leaf] if isinstance(leaf, torch.fx.Node) else leaf, (node.args, node.kwargs)
            )
            dtypes = map_nested(lambda value: getattr(value, "dtype", None), node.meta["val"])
            self.steps.append(Step(node.target, args, kwargs, dtypes))
        self.results = [Result(refs[node], memory_order(node.meta["val"]) or ()) for node in results]
        self.key = repr((self.steps, self.results))  # which tells 1 from 1.0, as == does not

    def trace_steps(self, *arguments: Any) -> list[Any]:
        values = list(arguments)
        for target, args, kwargs, dtypes in self.steps:
            args, kwargs = map_nested(lambda x: values[x.number] if isinstance(x, Ref) else x, (args, kwargs))
            values.append(target(*args) if target is operator.getitem else lower(target, args, kwargs, dtypes))
        return values

    def __call__(self, *arguments: Any) -> tuple[Any, ...]:
        values = self.trace_steps(*arguments)
        laid_out = (values[ref.number].permute(order) for ref, order in self.results)
        return tuple(each.clone(memory_format=torch.contiguous_format) for each in laid_out)

    def kernel(self, name: str) -> Kernel:
        self.__name__ = self.__qualname__ = name  # for profilers
        return _kernels.get(self.key) or _kernels.setdefault(self.key, Kernel(self, "torch"))
