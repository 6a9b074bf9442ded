"""Sorting, choosing the largest, scanning backwards, and chains of filters."""

from collections.abc import Callable
from typing import Any

import numpy as np
from data import Array, Data, M, Peer, Rows, Workload

from groups.peers import by_calling, by_numba, each_row

SORT_ROWS = "def f(x): return x.sort(1).values"
FILTERS = """def f(x):
    x = masked_select(x, x > -1, dim=1)
    x = masked_select(x, x < 1.5, dim=1)
    return masked_select(x, abs(x) > 0.1, dim=1).flip(1)"""


def numpy_sort_rows(x: Rows) -> Array:
    out = x.values.copy()
    for start, end in each_row(x):
        out[start:end].sort()
    return out


def ordering(source: str, inputs: Callable[[Data], list[Any]], **peers: Peer) -> Workload:
    return Workload("ordering", source, inputs, peers=peers)


def sum_of_top(k: int, mean: int) -> Workload:
    source = f"def f(x): return topk(x, {k}, 1).values.sum(1)"
    return ordering(source, lambda d: d.rows(4 * M, mean), numba=by_numba("sum_of_top", k))


WORKLOADS = {
    "sort_short": ordering(SORT_ROWS, lambda d: d.rows(4 * M, 8), numba=by_numba("sort_rows")),
    "sort_long": ordering(
        SORT_ROWS,
        lambda d: d.rows(4 * M, 2000, skewed=True),
        numba=by_numba("sort_rows"),
        numpy=by_calling(numpy_sort_rows),
    ),
    "sort_flat": ordering("def f(x): return x.sort().values", lambda d: [d.normal(8 * M)], numpy=by_calling(np.sort)),
    "top_2": sum_of_top(2, 8),
    "top_10": sum_of_top(10, 1000),
    "returns": ordering(
        "def f(x): return linear_scan(0.75, x, 1, reverse=True)",
        lambda d: d.rows(4 * M, 100, skewed=True),
        numba=by_numba("discounted_returns"),
    ),
    "filters": ordering(FILTERS, lambda d: d.rows(4 * M, 12), numba=by_numba("filter_and_flip")),
}
