"""How the time of grouping and sorting grows with the items and the keys, and the memory that it takes.

Usage: python tests/bench/key_scaling.py [NAME...]
"""

import multiprocessing
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from report import Table, markdown
from worker import resident_bytes

import serrate as sr

ITEMS, KEYS = 4 << 20, 100_000
# `x` has the items, `keys` a key below `n` for each, and `at` the same keys as floats.
EXPRESSIONS = {
    "histogram": "histogram(at, n, range=(0, n)).hist",
    "index_add": "zeros(n).index_add(0, keys, x)",
    "group_by": "group_by(x, keys, n)",
    "unique": "unique(keys, return_inverse=True, return_counts=True)",
    "sort": "at.sort().values",
    "topk": "x.topk(3)",
    "median": "x.median()",
}


class Figures(NamedTuple):
    seconds: float  # of processor time, on one thread
    extra_bytes: int


def measure(expression: str, items: int, key_count: int, has_large_key: bool) -> Figures:
    """Needs a process of its own, in which no large buffer waits for reuse."""
    random = np.random.default_rng(0)
    keys = random.integers(key_count, size=items)
    if has_large_key:
        keys *= random.integers(2, size=items, dtype=np.int8)
    columns = [sr.from_dlpack(each) for each in (random.random(items, np.float32), keys, keys.astype(np.float32))]
    sr.set_num_threads(1)
    kernel = sr.compile(f"def f(x, keys, at, n): return {expression}")
    kernel(*[column[:1000] for column in columns], key_count)

    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before = resident_bytes("VmRSS")
    results = kernel(*columns, key_count)
    extra_bytes = resident_bytes("VmHWM") - before
    for result in results if isinstance(results, tuple) else [results]:
        extra_bytes -= result.numel() * result.dtype.itemsize
    del results, result

    times = []
    for _ in range(2 if items > ITEMS else 5):
        start = time.process_time()
        kernel(*columns, key_count)
        times.append(time.process_time() - start)
    return Figures(min(times), extra_bytes)


def main(names: list[str]) -> None:
    table: Table = [["function", "ms", "10x items", "10x keys", "one key has half", "and 10x items", "bytes an item"]]
    shapes = [(ITEMS, KEYS, False), (10 * ITEMS, KEYS, False), (ITEMS, 10 * KEYS, False)]
    shapes += [(ITEMS, KEYS, True), (10 * ITEMS, KEYS, True)]
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for name in names:
            usual, large, spread, half, large_half = (pool.apply(measure, (EXPRESSIONS[name], *at)) for at in shapes)
            ratios = [each.seconds / usual.seconds for each in (large, spread, half)]
            extra = max(large.extra_bytes, large_half.extra_bytes, 0) / (10 * ITEMS)
            table.append([name, usual.seconds * 1e3, *ratios, large_half.seconds / half.seconds, round(extra, 2)])
    print(markdown(table))


if __name__ == "__main__":
    main(sys.argv[1:] or list(EXPRESSIONS))
