"""Views in eager code. The library says where each lies, from the definition that it traces.

No layout describes a view such as `r[:, 1:]`, whose rows have gaps between them. A *shadow* stands in for it: a
read-only copy that remembers how it was taken, so that the library's in-place functions can write through it.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _native
from ._layout import Layout, Rows, layout_of, read_only, view_of

Args = tuple[Any, ...]
Kwargs = dict[str, Any]


class Move(NamedTuple):
    """One call on the way from a tensor to a view of it, less the values of its arguments."""

    name: str
    keywords: tuple[str, ...]
    item: int | None  # of a result that is a tuple

    def replay(self, base: Any, values: Args) -> Any:
        count = len(values) - len(self.keywords)
        result = _native.apply(
            self.name, (base, *values[:count]), dict(zip(self.keywords, values[count:], strict=True))
        )
        return result if self.item is None else result[self.item]


class Origin(NamedTuple):
    """How a shadow was taken from `base`: the moves, and the arguments of each."""

    base: Any
    moves: tuple[Move, ...] = ()
    values: tuple[Args, ...] = ()


origins: dict[int, Origin] = {}
"""By the id of each living shadow."""


def _remember(shadow: Any, base: Any, move: Move, values: Args) -> Any:
    before = origins.get(id(base)) or Origin(base)
    origins[id(shadow)] = Origin(before.base, (*before.moves, move), (*before.values, values))
    weakref.finalize(shadow, origins.pop, id(shadow), None)
    return shadow


def _wrap(base: Any, fields: tuple[Any, ...]) -> Any:
    layout = Layout._make(fields)
    return view_of(base, layout._replace(rows=tuple(map(Rows._make, layout.rows))) if layout.rows else layout)


def take(name: str, args: Args, kwargs: Kwargs, run: Callable[[], Any]) -> Any:
    """The result of a function that gives views, for plain arguments. `run` computes it as copies."""
    places, is_tuple = _native.views(name, args, kwargs)
    results: list[Any] = []
    copies = None
    for item, (base, layout) in enumerate(places):
        if layout is None and copies is None:
            copies = run() if is_tuple else (run(),)
        if layout is not None:
            result = _wrap(base, layout)
        else:
            result = copies[item] if base is None else read_only(copies[item])  # type: ignore[index]
        if base is not None and (layout is None or id(base) in origins) and args and base is args[0]:
            move = Move(name, tuple(kwargs), item if is_tuple else None)
            _remember(result, base, move, (*args[1:], *kwargs.values()))
        results.append(result)
    return tuple(results) if is_tuple else results[0]


def part_to_assign(tensor: Any, key: Any) -> Any:
    """`tensor[key]` if that shares its memory, and otherwise None. The assignment itself reports a bad index."""
    try:
        ((_, layout),), _ = _native.views("[]", (tensor, key), {})
    except (IndexError, RuntimeError, TypeError, ValueError):
        return None
    return None if layout is None or id(tensor) in origins else _wrap(tensor, layout)


def replay(base: Any, moves: tuple[Move, ...], values: tuple[Args, ...]) -> Any:
    """Takes a shadow's view again, in a trace."""
    for move, given in zip(moves, values, strict=True):
        base = move.replay(base, given)
    return base


def writable(shadow: Any) -> Any:
    """The shadow's own memory, for bringing it up to date."""
    return view_of(shadow, layout_of(shadow)._replace(read_only=False))
