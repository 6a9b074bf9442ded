"""Matrix products, dense and for each row, and attention."""

from functools import partial
from types import ModuleType

import numpy as np
from data import Array, Rows, Workload

from groups.peers import by_calling, by_jax, by_torch, dense, each_row

ATTENTION = """def f(q, k, v):
    q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
    return F.scaled_dot_product_attention(q, k, v, is_causal={}).transpose(1, 2)"""


def multiply_rows(xp: ModuleType, x: Rows, w: Array) -> Array:
    out = xp.empty((len(x.values), w.shape[2]), dtype=w.dtype)
    for row, (start, end) in enumerate(each_row(x)):
        xp.matmul(x.values[start:end], w[row], out=out[start:end])
    return out


def best_matches(torch: ModuleType, docs: Rows, q: Array) -> Array:
    return torch.segment_reduce(docs.values @ q.T, "max", offsets=docs.offsets, unsafe=True).sum(1)


def attention(mean: int, heads: int, width: int, skewed: bool, is_causal: bool) -> Workload:
    def row_by_row(torch: ModuleType, q: Rows, k: Rows, v: Rows) -> Array:
        attend = partial(torch.nn.functional.scaled_dot_product_attention, is_causal=is_causal)
        rows = [slice(start, end) for start, end in each_row(q) if end > start]
        parts = [attend(*(x.values[None, row].transpose(1, 2) for x in (q, k, v))) for row in rows]
        return torch.cat([part[0].transpose(0, 1) for part in parts])

    return Workload(
        "contractions",
        ATTENTION.format(is_causal),
        lambda d: d.rows(8192, mean, heads, width, skewed=skewed, count=3),
        peers={"torch": by_torch(row_by_row)},
    )


WORKLOADS = {
    "linear": dense(
        "contractions",
        "def f(x, w, b): return F.gelu(F.linear(x, w, b))",
        lambda d: [d.normal(4096, 384), d.fixed(1536, 384) / np.float32(384**0.5), d.fixed(1536)],
        jax=by_jax(lambda jax, x, w, b: jax.nn.gelu(x @ w.T + b, approximate=False)),
    ),
    "product": dense(
        "contractions",
        "def f(a, b): return a @ b",
        lambda d: [d.normal(1024, 1024), d.fixed(1024, 1024)],
        numpy=by_calling(np.matmul),
        jax=by_jax(lambda jax, a, b: a @ b),
    ),
    "experts": Workload(
        "contractions",
        "def f(x, w): return x @ w",
        lambda d: [*d.rows(64 * 128, 128, 256, skewed=True), d.normal(64, 256, 512)],
        peers={"torch": by_torch(multiply_rows), "numpy": by_calling(partial(multiply_rows, np))},
    ),
    "attention_short": attention(mean=24, heads=12, width=32, skewed=True, is_causal=False),
    "attention_long": attention(mean=512, heads=8, width=64, skewed=False, is_causal=True),
    "late_interaction": Workload(
        "contractions",
        "def f(docs, q): return (docs @ q.T).amax(1).sum(1)",
        lambda d: [*d.rows(128 * 1024, 100, 128), d.fixed(32, 128)],
        peers={"torch": by_torch(best_matches)},
    ),
}
