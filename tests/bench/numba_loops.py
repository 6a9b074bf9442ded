"""The ragged workloads as an expert writes them in Numba: parallel over rows, and with fast-math."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from data import Array, Rows
from numba import prange

Loop = Callable[..., Any]

f32 = np.float32
parallel: Callable[[Loop], Loop] = numba.njit(parallel=True, fastmath=True)
inlined: Callable[[Loop], Loop] = numba.njit(fastmath=True, inline="always")


@parallel
def row_sum(x: Rows) -> Array:
    v, at = x
    out = np.empty(len(at) - 1, f32)
    for r in prange(len(at) - 1):
        row, total = v[at[r] : at[r + 1]], f32(0)
        for i in range(len(row)):
            total += row[i]
        out[r] = total
    return out


@inlined
def softmax_into(row: Array, out: Array) -> None:
    top, total = f32(-3e38), f32(0)
    for i in range(len(row)):
        top = max(top, row[i])
    for i in range(len(row)):
        out[i] = np.exp(row[i] - top)
        total += out[i]
    for i in range(len(row)):
        out[i] /= total


@parallel
def row_softmax(x: Rows) -> Array:
    v, at = x
    out = np.empty_like(v)
    for r in prange(len(at) - 1):
        softmax_into(v[at[r] : at[r + 1]], out[at[r] : at[r + 1]])
    return out


@parallel
def row_standardize(x: Rows) -> Array:
    v, at = x
    out = np.empty_like(v)
    for r in prange(len(at) - 1):
        row, to = v[at[r] : at[r + 1]], out[at[r] : at[r + 1]]
        mean, spread, n = f32(0), f32(0), f32(max(len(row), 1))
        for i in range(len(row)):
            mean += row[i]
        mean /= n
        for i in range(len(row)):
            spread += (row[i] - mean) * (row[i] - mean)
        scale = f32(1) / np.sqrt(spread / n + f32(1e-2))
        for i in range(len(row)):
            to[i] = (row[i] - mean) * scale
    return out


@parallel
def row_pool(x: Rows, q: Array) -> Array:
    v, at = x
    out, weight = np.zeros_like(q), np.empty(len(v), f32)
    for r in prange(len(at) - 1):
        for i in range(at[r], at[r + 1]):
            dot = f32(0)
            for d in range(v.shape[1]):
                dot += v[i, d] * q[r, d]
            weight[i] = dot / f32(8)
        softmax_into(weight[at[r] : at[r + 1]], weight[at[r] : at[r + 1]])
        for i in range(at[r], at[r + 1]):
            w = weight[i]
            for d in range(v.shape[1]):
                out[r, d] += w * v[i, d]
    return out


@parallel
def row_bag(ids: Rows, table: Array) -> Array:
    v, at = ids
    out = np.zeros((len(at) - 1, table.shape[1]), f32)
    for r in prange(len(at) - 1):
        for i in range(at[r], at[r + 1]):
            row = table[v[i]]
            for d in range(len(row)):
                out[r, d] += row[d]
    return out


@parallel
def row_events(pt: Rows, eta: Rows, phi: Rows) -> Array:
    p, at = pt
    e, angle = eta[0], phi[0]
    out = np.empty(len(at) - 1, f32)
    for r in prange(len(at) - 1):
        px, py = f32(0), f32(0)
        for i in range(at[r], at[r + 1]):
            if p[i] > -1 and abs(e[i]) < 2:
                px += p[i] * np.cos(angle[i])
                py += p[i] * np.sin(angle[i])
        out[r] = np.sqrt(px * px + py * py)
    return out


@parallel
def row_graph(edges: Rows, src: Array, dst: Array, h: Array) -> Array:
    v, at = edges
    out, weight = np.zeros((len(dst), h.shape[1]), f32), np.empty(len(v), f32)
    for r in prange(len(at) - 1):
        for i in range(at[r], at[r + 1]):
            score = src[v[i]] + dst[r]
            weight[i] = max(score, f32(0.2) * score)
        softmax_into(weight[at[r] : at[r + 1]], weight[at[r] : at[r + 1]])
        for i in range(at[r], at[r + 1]):
            w, row = weight[i], h[v[i]]
            for d in range(len(row)):
                out[r, d] += w * row[d]
    return out


@parallel
def row_filter(x: Rows) -> Rows:
    v, at = x
    kept = np.zeros(len(at), np.int64)
    for r in prange(len(at) - 1):
        count = 0
        for i in range(at[r], at[r + 1]):
            count += v[i] > 0
        kept[r + 1] = count
    kept = np.cumsum(kept)
    out = np.empty(kept[-1], f32)
    for r in prange(len(at) - 1):
        to = kept[r]
        for i in range(at[r], at[r + 1]):
            if v[i] > 0:
                out[to] = v[i]
                to += 1
    return Rows(out, kept)


LOOPS: dict[str, Loop] = {
    "sum": row_sum,
    "softmax": row_softmax,
    "standardize": row_standardize,
    "pool": row_pool,
    "bag": row_bag,
    "events": row_events,
    "graph": row_graph,
    "filter": row_filter,
}
