"""The further groups as an expert writes them in Numba."""

import numba
import numpy as np
from data import Array, Rows
from numba import prange
from numba_loops import f32, parallel


@parallel
def centre_points(p: Rows) -> Array:
    v, at = p
    out = np.empty_like(v)
    for r in prange(len(at) - 1):
        x, y, z, scale = f32(0), f32(0), f32(0), f32(1) / f32(max(at[r + 1] - at[r], 1))
        for i in range(at[r], at[r + 1]):
            x, y, z = x + v[i, 0], y + v[i, 1], z + v[i, 2]
        for i in range(at[r], at[r + 1]):
            out[i, 0], out[i, 1], out[i, 2] = v[i, 0] - x * scale, v[i, 1] - y * scale, v[i, 2] - z * scale
    return out


@parallel
def sort_rows(x: Rows) -> Array:
    v, at = x
    out = v.copy()
    for r in prange(len(at) - 1):
        row = out[at[r] : at[r + 1]]
        if len(row) > 40:
            row.sort()
            continue
        for i in range(1, len(row)):
            item, j = row[i], i
            while j > 0 and row[j - 1] > item:
                row[j] = row[j - 1]
                j -= 1
            row[j] = item
    return out


@parallel
def sum_of_top(x: Rows, k: int) -> Array:
    v, at = x
    out, best = np.zeros(len(at) - 1, f32), np.empty((numba.get_num_threads(), 32), f32)
    for r in prange(len(at) - 1):
        top, count = best[numba.get_thread_id()], 0
        for i in range(at[r], at[r + 1]):
            if count < k or v[i] > top[k - 1]:
                j, count = min(count, k - 1), min(count + 1, k)
                while j > 0 and top[j - 1] < v[i]:
                    top[j] = top[j - 1]
                    j -= 1
                top[j] = v[i]
        for j in range(count):
            out[r] += top[j]
    return out


@parallel
def discounted_returns(x: Rows) -> Array:
    v, at = x
    out = np.empty_like(v)
    for r in prange(len(at) - 1):
        h = 0.0
        for i in range(at[r + 1] - 1, at[r] - 1, -1):
            h = 0.75 * h + v[i]
            out[i] = h
    return out


@parallel
def filter_and_flip(x: Rows) -> Array:
    v, at = x
    kept = np.zeros(len(at), np.int64)
    for r in prange(len(at) - 1):
        count = 0
        for i in range(at[r], at[r + 1]):
            count += (v[i] > -1) & (v[i] < 1.5) & (abs(v[i]) > f32(0.1))
        kept[r + 1] = count
    kept = np.cumsum(kept)
    out = np.empty(kept[-1], f32)
    for r in prange(len(at) - 1):
        to = kept[r + 1]
        for i in range(at[r], at[r + 1]):
            if (v[i] > -1) & (v[i] < 1.5) & (abs(v[i]) > f32(0.1)):
                to -= 1
                out[to] = v[i]
    return out


@parallel
def histogram(x: Array, bins: int) -> Array:
    parts = numba.get_num_threads()
    counts = np.zeros((parts, bins + 16), np.int64)
    for p in prange(parts):
        for item in x[len(x) * p // parts : len(x) * (p + 1) // parts]:
            if -4 <= item < 4:
                counts[p, int((np.float64(item) + 4) * (bins / 8))] += 1
    return counts.sum(0)[:bins]


@parallel
def scatter_rows(base: Array, keys: Array, x: Array) -> Array:
    out, parts = base.copy(), numba.get_num_threads()
    for p in prange(parts):
        low, high = len(out) * p // parts, len(out) * (p + 1) // parts
        for i in range(len(keys)):
            if low <= keys[i] < high:
                to, row = out[keys[i]], x[i]
                for d in range(len(row)):
                    to[d] += row[d]
    return out


@parallel
def best_triple(px: Rows, py: Rows) -> Array:
    (x, at), y = px, py[0]
    out = np.empty(len(at) - 1, f32)
    for r in prange(len(at) - 1):
        best = f32(99)
        for i in range(at[r], at[r + 1]):
            for j in range(i + 1, at[r + 1]):
                for k in range(j + 1, at[r + 1]):
                    a, b = x[i] + x[j] + x[k], y[i] + y[j] + y[k]
                    best = min(best, abs(np.sqrt(a * a + b * b) - f32(2)))
        out[r] = best
    return out
