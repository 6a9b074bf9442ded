"""The benchmark's workloads: each is one kernel text and its inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

Array = Any
M = 1 << 20


class Rows(NamedTuple):
    values: Array
    offsets: Array


class Data:
    """Seeded inputs. `scale` multiplies the number of rows; their lengths and widths, and lookup tables, stay."""

    def __init__(self, scale: float) -> None:
        self.scale, self.random = scale, np.random.default_rng(0)

    def scaled(self, count: int) -> int:
        return max(2, int(count * self.scale))

    def fixed(self, *shape: int) -> Array:
        return self.random.standard_normal(shape, dtype=np.float32)

    def normal(self, count: int, *inner: int) -> Array:
        return self.fixed(self.scaled(count), *inner)

    def uniform(self, count: int) -> Array:
        return self.random.random(self.scaled(count), np.float32)

    def int8(self, count: int, width: int) -> Array:
        return self.random.integers(-99, 99, (self.scaled(count), width), np.int8)

    def offsets(self, total: int, mean: int, skewed: bool = False) -> Array:
        """About `total` items in rows of Poisson length, or of heavy-tailed (log-normal) length."""
        count = self.scaled(total // mean)
        lengths = (
            self.random.lognormal(np.log(mean) - 1.125, 1.5, count) if skewed else self.random.poisson(mean, count)
        )
        return np.concatenate([[0], np.cumsum(np.rint(lengths).astype(np.int64))])

    def rows(self, total: int, mean: int, *inner: int, skewed: bool = False, count: int = 1) -> list[Rows]:
        at = self.offsets(total, mean, skewed)
        return [Rows(self.fixed(at[-1], *inner), at) for _ in range(count)]

    def one_huge_row(self, total: int, mean: int) -> list[Rows]:
        """Half of the items are in the middle row."""
        at = self.offsets(total // 2, mean)
        at[len(at) // 2 :] += at[-1]
        return [Rows(self.fixed(at[-1]), at)]

    def lookups(self, total: int, mean: int, vocabulary: int, skewed: bool = False) -> Rows:
        at = self.offsets(total, mean, skewed)
        return Rows(self.random.integers(0, vocabulary, at[-1]), at)


@dataclass(frozen=True)
class Workload:
    kind: Literal["dense", "ragged", "tiny"]
    source: str  # PyTorch and JAX run this very text, unless the workload is ragged
    inputs: Callable[[Data], list[Any]]
    job: str = ""  # what ragged_peers and numba_loops call a ragged workload
    dtype: str | None = None  # every input is cast to this


ADDCMUL = "def f(a, b, c): return addcmul(a, b, c, value=0.5)"
ADAM = """def f(p, g, m, v):
    m = m * 0.9 + g * 0.1
    v = v * 0.99 + g * g * 0.01
    return p - 0.001 * m / (sqrt(v) + 1e-8), m, v"""
ROW_SUM = "def f(x): return x.sum(1)"
ROW_SOFTMAX = "def f(x): return softmax(x, 1)"
STANDARDIZE = "def f(x): return (x - x.mean(1, keepdim=True)) * rsqrt(x.var(1, correction=0, keepdim=True) + 1e-2)"
ATTENTION_POOL = "def f(x, q): return (softmax((x * q[:, None]).sum(2, keepdim=True) / 8, 1) * x).sum(1)"
EVENT_CUTS = """def f(pt, eta, phi):
    p = where((pt > -1) & (abs(eta) < 2), pt, 0)
    return hypot((p * cos(phi)).sum(1), (p * sin(phi)).sum(1))"""
GRAPH_ATTENTION = """def f(edges, src, dst, h):
    return (softmax(leaky_relu(src[edges] + dst[:, None], 0.2), 1)[:, :, None] * h[edges]).sum(1)"""

WORKLOADS = {
    "addcmul": Workload("dense", ADDCMUL, lambda d: [d.normal(16 * M) for _ in range(3)]),
    "addcmul_mixed": Workload("dense", ADDCMUL, lambda d: [d.int8(16384, 1024), d.fixed(1024), d.int8(16384, 1)]),
    "bias_gelu": Workload("dense", "def f(x, b): return gelu(x + b)", lambda d: [d.normal(4096, 1024), d.fixed(1024)]),
    "swiglu_bf16": Workload(
        "dense", "def f(a, b): return silu(a) * b", lambda d: [d.normal(4096, 2048) for _ in range(2)], dtype="bfloat16"
    ),
    "adam": Workload("dense", ADAM, lambda d: [*(d.normal(8 * M) for _ in range(3)), d.uniform(8 * M)]),
    "softmax": Workload("dense", "def f(x): return softmax(x * 0.125, 1)", lambda d: [d.normal(8192, 1000)]),
    "tiny_call": Workload("tiny", ADDCMUL, lambda d: [d.fixed(3, 3) for _ in range(3)]),
    "sum_short": Workload("ragged", ROW_SUM, lambda d: d.rows(8 * M, 4), "sum"),
    "sum_skewed": Workload("ragged", ROW_SUM, lambda d: d.rows(16 * M, 200, skewed=True), "sum"),
    "softmax_short": Workload("ragged", ROW_SOFTMAX, lambda d: d.rows(4 * M, 6), "softmax"),
    "softmax_skewed": Workload("ragged", ROW_SOFTMAX, lambda d: d.rows(4 * M, 100, skewed=True), "softmax"),
    "standardize": Workload("ragged", STANDARDIZE, lambda d: d.rows(8 * M, 30), "standardize"),
    "attention_pool": Workload(
        "ragged", ATTENTION_POOL, lambda d: [*d.rows(256 * 1024, 32, 64, skewed=True), d.normal(8192, 64)], "pool"
    ),
    "embedding_bag": Workload(
        "ragged",
        "def f(ids, table): return embedding(ids, table).sum(1)",
        lambda d: [d.lookups(M, 32, 200_000), d.fixed(200_000, 64)],
        "bag",
    ),
    "event_cuts": Workload("ragged", EVENT_CUTS, lambda d: d.rows(4 * M, 5, count=3), "events"),
    "graph_attention": Workload(
        "ragged",
        GRAPH_ATTENTION,
        lambda d: [d.lookups(M, 16, 65536, skewed=True), d.fixed(65536), d.normal(65536), d.fixed(65536, 32)],
        "graph",
    ),
    "filter": Workload(
        "ragged", "def f(x): return masked_select(x, x > 0, dim=1)", lambda d: d.rows(8 * M, 10), "filter"
    ),
}

# Kernels that only move data, named by how many arrays of STREAM_ITEMS floats they read and write.
STREAM_ITEMS = 16 * M
STREAMS = {
    "1:0": "def f(a): return a.sum()",
    "1:1": "def f(a): return -a",
    "3:1": "def f(a, b, c): return a + b + c",
    "4:3": "def f(a, b, c, d): return a + b, -c, -d",
}

SWEEP_SOURCES = {"sum": ROW_SUM, "softmax": ROW_SOFTMAX}
SWEEP_ROWS = [*map(str, (2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256, 1024, 4096, 16384, 65536, 262144, M)), "half"]


def stream_workload(mix: str) -> Workload:
    reads = int(mix.partition(":")[0])
    return Workload("dense", STREAMS[mix], lambda d: [d.uniform(STREAM_ITEMS) for _ in range(reads)])


def sweep_workload(function: str, rows: str) -> Workload:
    """`rows` is a mean length, or "half" for one row that holds half of all among rows averaging 100."""
    source = SWEEP_SOURCES[function]
    return Workload(
        "ragged", source, lambda d: d.one_huge_row(4 * M, 100) if rows == "half" else d.rows(4 * M, int(rows))
    )
