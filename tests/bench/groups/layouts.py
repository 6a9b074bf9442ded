"""Elementwise work on awkward strides and on very short last dimensions."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from data import Data, M, Peer, Workload

from groups.peers import by_jax, by_numba, dense


def strided(source: str, inputs: Callable[[Data], list[Any]], **others: Peer) -> Workload:
    """JAX has no strides, so it joins only where the inputs are packed."""
    return replace(dense("layouts", source, inputs, **others), returns_torch=True)


def images(d: Data) -> list[Any]:
    pixels = d.random.integers(0, 256, (d.scaled(16), 448, 448, 3), np.uint8)
    return [pixels, d.fixed(3), d.random.random(3, np.float32) + 1]


WORKLOADS = {
    "transposed": strided("def f(a, b): return a * 2 + b", lambda d: [d.normal(2048, 4096).T for _ in range(2)]),
    "mixed_order": strided(
        "def f(a, b): return a + b.T",
        lambda d: [d.normal(2048, 4096), d.fixed(4096, d.scaled(2048))],
        jax=by_jax(lambda jax, a, b: a + b.T),
    ),
    "channels_last": strided(
        "def f(x, w, b): return F.relu(x * w[:, None, None] + b[:, None, None])",
        lambda d: [d.normal(32, 56, 56, 64).transpose(0, 3, 1, 2), d.fixed(64), d.fixed(64)],
    ),
    "interleaved": strided(
        "def f(x): return x[:, ::2] * x[:, 1::2]",
        lambda d: [d.normal(8192, 1024)],
        jax=by_jax(lambda jax, x: x[:, ::2] * x[:, 1::2]),
    ),
    "unit_vectors": strided(
        "def f(p): return p * torch.rsqrt((p * p).sum(1, keepdim=True))",
        lambda d: [d.normal(2 * M, 3)],
        jax=by_jax(lambda jax, p: p * jax.lax.rsqrt((p * p).sum(1, keepdims=True))),
    ),
    "pixels": strided(
        "def f(x, mean, std): return (x / 255 - mean) / std",
        images,
        jax=by_jax(lambda jax, x, mean, std: (x / 255 - mean) / std),
    ),
    "centre_points": Workload(
        "layouts",
        "def f(p): return p - p.mean(1, keepdim=True)",
        lambda d: d.rows(2 * M, 20, 3),
        peers={"numba": by_numba("centre_points")},
    ),
}
