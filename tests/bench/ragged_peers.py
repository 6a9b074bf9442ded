"""The ragged workloads in the terms of the array libraries, each of which can do only some of them."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from data import Array


class Segments(NamedTuple):
    """What PyTorch and JAX offer over the flat values of all rows."""

    xp: ModuleType
    lengths: Array
    spread: Callable[[Array], Array]  # one value for each row, repeated for each of its items
    sum: Callable[[Array], Array]
    max: Callable[[Array], Array]


def segment_softmax(s: Segments, x: Array) -> Array:
    e = s.xp.exp(x - s.spread(s.max(x)))
    return e / s.spread(s.sum(e))


def segment_standardize(s: Segments, x: Array) -> Array:
    centred = x - s.spread(s.sum(x) / s.lengths)
    return centred * s.spread((s.sum(centred * centred) / s.lengths + 1e-2) ** -0.5)


def segment_events(s: Segments, pt: Array, eta: Array, phi: Array) -> Array:
    p = s.xp.where((pt > -1) & (abs(eta) < 2), pt, 0)
    return s.xp.hypot(s.sum(p * s.xp.cos(phi)), s.sum(p * s.xp.sin(phi)))


def segment_graph(s: Segments, edges: Array, src: Array, dst: Array, h: Array) -> Array:
    score = src[edges] + s.spread(dst)
    return s.sum(segment_softmax(s, s.xp.maximum(score, 0.2 * score))[:, None] * h[edges])


def awkward_softmax(ak: ModuleType, x: Array) -> Array:
    e = np.exp(x - ak.max(x, axis=1, mask_identity=False))
    return e / ak.sum(e, axis=1)


def awkward_events(ak: ModuleType, pt: Array, eta: Array, phi: Array) -> Array:
    keep = (pt > -1) & (abs(eta) < 2)
    p, angle = pt[keep], phi[keep]
    return np.hypot(ak.sum(p * np.cos(angle), axis=1), ak.sum(p * np.sin(angle), axis=1))


def torch_bag(torch: ModuleType, ids: Array, table: Array) -> Array:
    return torch.nn.functional.embedding_bag(ids.values(), table, ids.offsets(), mode="sum", include_last_offset=True)


Forms = dict[str, Callable[..., Any]]

SEGMENTS: Forms = {
    "sum": lambda s, x: s.sum(x),
    "softmax": segment_softmax,
    "standardize": segment_standardize,
    "pool": lambda s, x, q: s.sum(segment_softmax(s, (x * s.spread(q)).sum(1) / 8)[:, None] * x),
    "bag": lambda s, ids, table: s.sum(table[ids]),
    "events": segment_events,
    "graph": segment_graph,
}
NESTED: Forms = {"sum": lambda torch, x: x.sum(1), "softmax": lambda torch, x: x.softmax(1), "bag": torch_bag}
AWKWARD: Forms = {
    "sum": lambda ak, x: ak.sum(x, axis=1),
    "softmax": awkward_softmax,
    "events": awkward_events,
    "filter": lambda ak, x: x[x > 0],
}
