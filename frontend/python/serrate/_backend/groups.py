"""Joins the nodes that Serrate takes into groups, and builds the graph that calls a kernel for each.

The nodes are visited in order. One that Serrate takes joins all the open groups that it reads. Any other closes the
groups that it reads, and is copied. So groups never wait for each other, and PyTorch's operators keep their order.

Only a view between two nodes of a group is part of its kernel. PyTorch takes the others, of the kernel's arguments and
results, so they share memory as they would have.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from .. import _torch_private
from . import pooled
from .lowerings import FASTER_ALONE
from .recipes import Node, Recipe, inputs_of
from .report import Report
from .support import Support, is_number, is_view, is_work, looked_up, name_of, tensors_of

MOST_NODES = 256  # of a group: far below a kernel's limits, and more would not save another pass over memory


@dataclass(eq=False)
class _Group:
    nodes: list[Node]
    last_use: int  # the place of the last node that could join it


def _needed_outside(nodes: list[Node]) -> list[Node]:
    own, found = set(nodes), set()
    for node in reversed(nodes):
        if any(user not in own or (user in found and is_view(user)) for user in node.users):
            found.add(node)
    return [node for node in nodes if node in found]


def _needed_for(results: list[Node], nodes: list[Node]) -> list[Node]:
    found = set(results)
    for node in reversed(nodes):
        if node in found:
            found.update(node.all_input_nodes)
    return [node for node in nodes if node in found]


def _why_no_kernel(nodes: list[Node]) -> str | None:
    names = [name_of(node) for node in nodes if is_work(node)]
    if len(names) < 2 and FASTER_ALONE.isdisjoint(names):
        return "it has no neighbour to fuse with"
    if not tensors_of(*inputs_of(nodes)) and tensors_of(nodes[0])[0].device.type != "cpu":
        return "no argument says on which device to run it"
    return None


class _Fuser:
    def __init__(self, old: Any, report: Report, support: Support) -> None:
        self.graph = torch.fx.Graph()
        self._report, self._support = report, support
        self._places = {node: at for at, node in enumerate(old.nodes)}
        self._copies: dict[Node, Node] = {}
        self._open: dict[Node, _Group] = {}
        self._numbers: dict[str, Node] = {}  # by their formulas

        # The arguments come in a list to be emptied, so that each saved tensor is freed after its last use.
        box = self.graph.placeholder("box")
        for at, node in enumerate(old.find_nodes(op="placeholder")):
            self._copies[node] = self.graph.call_function(operator.getitem, (box, at))
        self.graph.call_method("clear", (box,))

    def visit(self, node: Node) -> None:
        if is_number(node):  # asking for a size that is known would close a group for nothing
            known = self._numbers.setdefault(repr(node.meta["val"]), node)
            if known is not node and name_of(node) == "sym_size":
                self._copies[node] = self._copies[known]
        if (table := looked_up(node)) in self._open and len(table.users) > 1:
            self._close(self._open[table])  # it is stored anyway, and picking from its formula would split its passes
        read = self._groups_of(node.all_input_nodes)
        if node not in self._copies and node not in self._open:
            reason = "it is a view" if is_view(node) and not read else self._support.why_not(node)
            if reason is None:
                self._join(node, read)
            else:
                is_barrier = node.op == "output" or _torch_private.may_write(node.target)
                for group in self._groups_of(list(self._open)) if is_barrier else read:
                    self._close(group)
                self._copy(node, reason)
        for group in self._groups_of([node, *node.all_input_nodes]):
            if group.last_use <= self._places[node]:
                self._close(group)

    def _groups_of(self, nodes: list[Node]) -> list[_Group]:
        return list(dict.fromkeys(self._open[node] for node in nodes if node in self._open))

    def _join(self, node: Node, read: list[_Group]) -> None:
        while sum(len(group.nodes) for group in read) >= MOST_NODES and not is_view(node):
            self._close(read.pop())
        new = [node, *(user for user in node.users if user.target is operator.getitem)]
        uses = [self._places[user] for each in new for user in each.users if user.op != "output"]
        joined = _Group(
            [each for group in read for each in group.nodes] + new,
            max([0, *uses, *(group.last_use for group in read)]),
        )
        self._open |= dict.fromkeys(joined.nodes, joined)

    def _copy(self, node: Node, reason: str) -> None:
        self._copies[node] = self.graph.node_copy(node, self._copies.__getitem__)
        self._copies[node].target = pooled.target_for(node)
        if is_work(node):
            self._report.left[name_of(node), reason] += 1

    def _close(self, group: _Group) -> None:
        nodes = sorted(group.nodes, key=self._places.__getitem__)
        for node in nodes:
            del self._open[node]
        needed = _needed_outside(nodes)
        results = [node for node in needed if not is_view(node)]
        fused = _needed_for(results, nodes)
        reason = _why_no_kernel(fused)
        if reason is None:
            self._call_kernel(fused, results)
        for node in nodes if reason else filter(is_view, needed):
            self._copy(node, reason or "it is a view")

    def _call_kernel(self, nodes: list[Node], results: list[Node]) -> None:
        recipe, names = Recipe(nodes, results), tuple(name_of(node) for node in nodes if is_work(node))
        self._report.fused[names] += 1
        kernel = recipe.kernel("_".join(["fused", *dict.fromkeys(names)]))
        call = self.graph.call_function(kernel, tuple(self._copies[each] for each in inputs_of(nodes)))
        for at, (node, (_, order)) in enumerate(zip(results, recipe.results, strict=True)):
            value = self.graph.call_function(operator.getitem, (call, at))
            if list(order) != sorted(order):
                value = self.graph.call_method("permute", (value, list(map(order.index, range(len(order))))))
            self._copies[node] = value


def fuse(module: Any, report: Report, support: Support) -> Callable[[list[Any]], Any]:
    """What runs the graph of `module` on a list of its arguments."""
    fuser = _Fuser(module.graph, report, support)
    for node in module.graph.nodes:
        fuser.visit(node)
    return torch.fx.GraphModule(module, fuser.graph).forward  # type: ignore[no-any-return]
