"""Pytrees: nested containers, taken apart into leaves and put together again, as in `torch.utils._pytree`.

Tuples, lists, dicts, named tuples and registered classes are nodes. Everything else is a leaf.
"""

from __future__ import annotations

from collections import OrderedDict, defaultdict, namedtuple
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ._constants import Size, is_same

__all__ = [
    "SUPPORTED_NODES",
    "NodeDef",
    "TreeSpec",
    "deregister_pytree_node",
    "register_pytree_node",
    "tree_flatten",
    "tree_is_leaf",
    "tree_map",
    "tree_unflatten",
]


class NodeDef(NamedTuple):
    """How one class of node is taken apart and put together."""

    type: Any
    flatten_fn: Callable[[Any], tuple[Iterable[Any], Any]]
    unflatten_fn: Callable[[Any, Any], Any]


SUPPORTED_NODES: dict[Any, NodeDef] = {}
"""The registry itself: every use reads it afresh. The entry for `collections.namedtuple` serves all named tuples."""


def register_pytree_node(
    cls: Any, flatten_fn: Callable[[Any], tuple[Iterable[Any], Any]], unflatten_fn: Callable[[Any, Any], Any]
) -> None:
    """Makes instances of `cls` nodes.

    `flatten_fn(node)` returns the children and a context, and `unflatten_fn(children, context)` rebuilds the node.
    A kernel is traced again for a context that differs.
    """
    if cls in SUPPORTED_NODES:
        raise ValueError(f"{cls} is already registered as pytree node.")
    SUPPORTED_NODES[cls] = NodeDef(cls, flatten_fn, unflatten_fn)


def deregister_pytree_node(cls: Any) -> None:
    """Makes instances of `cls` leaves again."""
    if SUPPORTED_NODES.pop(cls, None) is None:
        raise ValueError(f"{cls} is not registered as pytree node.")


def _node_of(tree: object) -> NodeDef | None:
    node = SUPPORTED_NODES.get(tuple if type(tree) is Size else type(tree))
    if node is None and isinstance(tree, tuple) and hasattr(tree, "_fields"):
        return SUPPORTED_NODES.get(namedtuple)
    return node


def tree_is_leaf(tree: object) -> bool:
    """Whether `tree` is no kind of node."""
    return _node_of(tree) is None


class TreeSpec:
    """The structure of a pytree, without its leaves."""

    __slots__ = ("_node", "children_specs", "context", "num_leaves")

    def __init__(self, node: NodeDef | None, context: Any, children_specs: tuple[TreeSpec, ...]) -> None:
        self._node = node
        self.context = context
        self.children_specs = children_specs
        self.num_leaves: int = sum(child.num_leaves for child in children_specs) if node else 1

    @property
    def type(self) -> Any:
        """The class of the root, or None for a leaf."""
        return self._node and self._node.type

    @property
    def num_children(self) -> int:
        return len(self.children_specs)

    def is_leaf(self) -> bool:
        return self._node is None

    def unflatten(self, leaves: Iterable[Any]) -> Any:
        """The pytree of this structure that has `leaves`."""
        leaves = list(leaves)
        if len(leaves) != self.num_leaves:
            raise ValueError(f"got {len(leaves)} leaves for a pytree that holds {self.num_leaves}: {self}")
        return self._build(iter(leaves))

    def _build(self, leaves: Iterator[Any]) -> Any:
        if self._node is None:
            return next(leaves)
        if self.type not in SUPPORTED_NODES:
            raise TypeError(f"{self.type.__name__} is no longer a pytree node: register it again")
        children = [child._build(leaves) for child in self.children_specs]
        return SUPPORTED_NODES[self.type].unflatten_fn(children, self.context)

    def flatten_up_to(self, tree: Any) -> list[Any]:
        """The parts of `tree` that lie where this structure has leaves. A ValueError if the rest differs."""
        if self._node is None:
            return [tree]
        if _node_of(tree) == self._node:
            children, context = self._node.flatten_fn(tree)
            if type(tree) is dict and tree.keys() == set(self.context):
                children, context = [tree[key] for key in self.context], self.context
            children = list(children)
            if context == self.context and len(children) == self.num_children:
                pairs = zip(self.children_specs, children, strict=True)
                return [part for spec, child in pairs for part in spec.flatten_up_to(child)]
        raise ValueError(f"expected a pytree with the structure {self}, but got {tree_flatten(tree)[1]}")

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_spec, (self.type, self.context, self.children_specs)

    def __copy__(self) -> TreeSpec:
        """One whose contexts stay as they are if the lists and dicts in these are changed."""
        children = tuple(child.__copy__() for child in self.children_specs)
        return TreeSpec(self._node, tree_map(lambda leaf: leaf, self.context), children)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TreeSpec) or self._node != other._node:
            return False
        return self.children_specs == other.children_specs and is_same(self.context, other.context)

    def __hash__(self) -> int:
        return hash((self.type, self.children_specs))  # a context may be unhashable

    def __repr__(self) -> str:
        return f"TreeSpec({self.type.__name__}, {self.context!r}, {list(self.children_specs)})" if self._node else "*"


_LEAF = TreeSpec(None, None, ())


def _load_spec(cls: Any, context: Any, children_specs: tuple[TreeSpec, ...]) -> TreeSpec:
    return TreeSpec(cls and SUPPORTED_NODES[cls], context, children_specs)


def _flatten_into(tree: Any, leaves: list[Any]) -> TreeSpec:
    node = _node_of(tree)
    if node is None:
        leaves.append(tree)
        return _LEAF
    children, context = node.flatten_fn(tree)
    return TreeSpec(node, context, tuple([_flatten_into(child, leaves) for child in children]))


def tree_flatten(tree: Any) -> tuple[list[Any], TreeSpec]:
    """The leaves of `tree`, depth first, and its structure."""
    leaves: list[Any] = []
    return leaves, _flatten_into(tree, leaves)


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> Any:
    """The inverse of `tree_flatten`."""
    if not isinstance(treespec, TreeSpec):
        raise TypeError(f"tree_unflatten(leaves, treespec): expected a TreeSpec, but got {type(treespec).__name__}")
    return treespec.unflatten(leaves)


def tree_map(func: Callable[..., Any], tree: Any, *rests: Any) -> Any:
    """Applies `func` to each leaf of `tree`, together with the matching parts of `rests`."""
    leaves, spec = tree_flatten(tree)
    return spec.unflatten(map(func, leaves, *map(spec.flatten_up_to, rests)))


def _register_containers() -> None:
    def flatten_dict(node: dict[Any, Any]) -> tuple[list[Any], list[Any]]:
        return list(node.values()), list(node)

    register_pytree_node(tuple, lambda node: (list(node), None), lambda items, _: tuple(items))
    register_pytree_node(list, lambda node: (list(node), None), lambda items, _: list(items))
    register_pytree_node(namedtuple, lambda node: (list(node), type(node)), lambda items, cls: cls(*items))
    register_pytree_node(dict, flatten_dict, lambda items, keys: dict(zip(keys, items, strict=True)))
    register_pytree_node(OrderedDict, flatten_dict, lambda items, keys: OrderedDict(zip(keys, items, strict=True)))
    register_pytree_node(
        defaultdict,
        lambda node: (list(node.values()), [node.default_factory, list(node)]),
        lambda items, context: defaultdict(context[0], zip(context[1], items, strict=True)),
    )


_register_containers()
