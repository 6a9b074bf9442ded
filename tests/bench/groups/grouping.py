"""Histograms, scatters, grouping by key, and combinations within rows."""

import os

import numpy as np
from data import Array, Call, M, Workload

from groups.peers import by_calling, by_jax, by_numba, dense

BINS = 100
GROUP_STATISTICS = """def f(keys, x):
    found, which = unique(keys, return_inverse=True)
    g = group_by(x, which, found.shape[0])
    return g.amax(1) - quantile(g, 0.5, dim=1)"""
TRIPLES = """def f(px, py):
    a, b = combinations(px, 3, dim=1).sum(2), combinations(py, 3, dim=1).sum(2)
    return amin(abs(sqrt(a * a + b * b) - 2), 1, initial=99)"""


def boost_histogram(x: Array) -> Array:
    import boost_histogram as bh

    return bh.Histogram(bh.axis.Regular(BINS, -4, 4)).fill(x, threads=len(os.sched_getaffinity(0))).values()


def polars_statistics(keys: Array, x: Array) -> Call:
    import polars as pl

    table = pl.DataFrame({"key": keys, "x": x})
    return lambda: table.group_by("key").agg(pl.col("x").max() - pl.col("x").median()).sort("key")["x"].to_numpy()


WORKLOADS = {
    "histogram": Workload(
        "grouping",
        f"def f(x): return histogram(x, {BINS}, range=(-4.0, 4.0)).hist",
        lambda d: [np.clip(d.normal(16 * M), -3.99, 3.99)],
        peers={"numba": by_numba("histogram", BINS), "boost-histogram": by_calling(boost_histogram)},
    ),
    "scatter_rows": dense(
        "grouping",
        "def f(base, keys, x): return base.index_add(0, keys, x)",
        lambda d: [d.fixed(65536, 32), d.integers(65536, M // 2), d.normal(M // 2, 32)],
        numba=by_numba("scatter_rows"),
        jax=by_jax(lambda jax, base, keys, x: base.at[keys].add(x)),
    ),
    "group_statistics": Workload(
        "grouping",
        GROUP_STATISTICS,
        lambda d: [d.random.integers(0, 1 << 50, 100_000)[d.integers(100_000, 4 * M)], d.normal(4 * M)],
        peers={"polars": polars_statistics},
    ),
    "triples": Workload(
        "grouping", TRIPLES, lambda d: d.rows(2 * M, 5, count=2), peers={"numba": by_numba("best_triple")}
    ),
}
