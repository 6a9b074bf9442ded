"""What a workload is, and the seeded data that it is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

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

    def integers(self, limit: int, count: int) -> Array:
        return self.random.integers(0, limit, self.scaled(count))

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


Call = Callable[[], Any]
Peer = Callable[..., Call]  # given a workload's inputs, makes the call to time


@dataclass(frozen=True)
class Workload:
    group: str
    source: str
    inputs: Callable[[Data], list[Any]]
    form: str = ""  # its key in ragged_peers and numba_loops. Without one, PyTorch and JAX run `source` itself.
    dtype: str | None = None  # every input is cast to this
    # By contender, the reference answer's first. Only the basic groups have none, and leave that to contenders.py.
    peers: Mapping[str, Peer] = field(default_factory=dict)
    returns_torch: bool = False  # so that Serrate's results may have PyTorch's strides
