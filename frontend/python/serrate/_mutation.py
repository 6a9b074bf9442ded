"""Changes that a traced function makes to its list and dict arguments, which are repeated on the caller's own."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from . import _native
from ._program import Reference
from ._traced import TracedNumber
from .pytree import _node_of


class Changed(NamedTuple):
    """What the function returned, and each container that it changed with its new items."""

    result: Any
    containers: tuple[tuple[Reference, Any], ...]


class _Number(NamedTuple):
    value: Any  # which a kernel returns as a tensor


def _children(tree: Any) -> tuple[list[Any], Any]:
    node = _node_of(tree)
    children, context = node.flatten_fn(tree) if node else ((), None)
    return list(children), context


def _parts(tree: Any) -> Iterator[Any]:
    """Every node and leaf, in an order that depends only on the structure."""
    yield tree
    for child in _children(tree)[0]:
        yield from _parts(child)


class Arguments:
    """A traced function's arguments as they were before it ran."""

    def __init__(self, values: list[Any], names: list[str]) -> None:
        named = [(part, name) for value, name in zip(values, names, strict=True) for part in _parts(value)]
        self._parts = [(part, name, *_children(part)) for part, name in named]
        self._places = {id(part): at for at, (part, _) in enumerate(named)}

    def _describe(self, value: Any) -> Any:
        if id(value) in self._places:
            return Reference(self._places[id(value)])
        if node := _node_of(value):
            children, context = _children(value)
            return node.unflatten_fn(list(map(self._describe, children)), context)
        return _Number(value) if isinstance(value, TracedNumber | bool | int | float) else value

    def with_changes(self, result: Any) -> Any:
        changed = []
        for at, (part, name, before, context) in enumerate(self._parts):
            now, new_context = _children(part)
            if not isinstance(part, list | dict):  # a registered class may make new containers each time it is asked
                now, before = ([x for x in each if isinstance(x, _native.Value)] for each in (now, before))
                new_context = context
            if new_context == context and list(map(id, now)) == list(map(id, before)):
                continue
            if not isinstance(part, list | dict):
                raise RuntimeError(
                    f"a traced function cannot assign to a {type(part).__name__} in its argument {name}: return the "
                    "new value, or write it into a tensor with copy_()"
                )
            items = list(map(self._describe, now))
            changed.append((Reference(at), dict(zip(part, items, strict=True)) if isinstance(part, dict) else items))
        return Changed(result, tuple(changed)) if changed else result


def repeat(changed: Changed, values: list[Any], export: Callable[[Any], Any]) -> Any:
    """Makes the changes to the caller's `values`, and gives the function's result."""
    parts = [part for value in values for part in _parts(value)]

    def build(value: Any) -> Any:
        if isinstance(value, Reference | _Number):
            return parts[value.place] if isinstance(value, Reference) else value.value.item()
        if node := _node_of(value):
            children, context = _children(value)
            return node.unflatten_fn(list(map(build, children)), context)
        return export(value)

    for container, items in [(parts[reference.place], build(items)) for reference, items in changed.containers]:
        container.clear()
        (container.update if isinstance(container, dict) else container.extend)(items)
    return changed.result
