"""Looks for cliffs: widths, row lengths, dtypes and dimension orders at which a kernel is far slower than next to them.

Each point is one thread's time for a byte of arguments and results. Exits with 1 if there is a cliff.
"""

import argparse
import itertools
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from data import Array, Data, M

import serrate as sr

CLIFF = 2
WIDTHS = [*range(1, 11), 12, 15, 16, 17, 20, 24, 31, 32, 33, 48, 63, 64, 65, 96, 127, 128, 129, 130]
MEAN_LENGTHS = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 100, 200, 500, 1000]
DTYPES = ["uint8", "int16", "int32", "int64", "bfloat16", "float16", "float32", "float64"]
ORDERS = ["".join(order) for order in itertools.permutations("012")]

# Each works along dimension 1 of `x`, whatever its shape. `v` has the size of the last dimension.
KERNELS = {
    "scale": "x * v + 1",
    "sum": "x.sum(1)",
    "amax": "x.amax(1)",
    "argmax": "x.argmax(1)",
    "centre": "x - x.amax(1, keepdim=True)",
    "softmax": "softmax(x.float(), 1)",
    "variance": "x.float().var(1)",
    "cumsum": "x.cumsum(1)",
    "decay": "linear_scan(0.5, x.float(), 1)",
    "flip": "x.flip(1)",
    "every other": "x[:, ::2] + 1",
    "count": "(x > 1).sum(1)",
}


class Sweep(NamedTuple):
    points: list[Any]
    make: Callable[[Array, Any], sr.Tensor]  # from flat values
    is_ordered: bool = True  # or else every other point is a neighbour


def dense(values: Array, *inner: int) -> Array:
    size = int(np.prod(inner))
    return values[: len(values) // size * size].reshape(-1, *inner)


def ragged(values: Array, mean: int) -> sr.Tensor:
    offsets = Data(1).offsets(len(values), mean)
    offsets = offsets[offsets <= len(values)]
    return sr.ragged(values[: offsets[-1]], offsets)


def in_order(values: Array, order: str) -> sr.Tensor:
    """The first digit is the dimension that is outermost in memory."""
    return sr.from_dlpack(dense(values, 120, 136).transpose(np.argsort([int(digit) for digit in order])))


SWEEPS = {
    "width": Sweep(WIDTHS, lambda values, width: sr.from_dlpack(dense(values, width))),
    "ragged width": Sweep(WIDTHS, lambda values, width: ragged(dense(values, width), 20)),
    "mean length": Sweep(MEAN_LENGTHS, ragged),
    "dtype": Sweep(DTYPES, lambda values, dtype: sr.from_dlpack(dense(values, 200)).to(getattr(sr, dtype)), False),
    "order": Sweep(ORDERS, in_order, False),
}


def nanoseconds_per_byte(expression: str, x: sr.Tensor) -> float:
    kernel = sr.compile(f"def f(x, v): return {expression}")
    v = sr.ones(x.shape[-1] or 1, dtype=x.dtype)
    size_bytes = sum(tensor.numel() * tensor.dtype.itemsize for tensor in (x, kernel(x, v)))
    if None in x.shape:
        size_bytes += 8 * x.size(0)
    times = []
    for _ in range(9):
        start = time.thread_time_ns()
        kernel(x, v)
        times.append(time.thread_time_ns() - start)
    return float(min(times) / size_bytes)


def cliffs(sweep: Sweep, times: list[float]) -> Iterator[tuple[Any, float]]:
    """The points that are slower than their neighbours by more than CLIFF, and by how much."""
    for at, point in enumerate(sweep.points):
        reach = 1 if sweep.is_ordered else len(times)
        neighbours = times[max(at - reach, 0) : at] + times[at + 1 : at + 1 + reach]
        if (ratio := times[at] / statistics.geometric_mean(neighbours)) > CLIFF:
            yield point, ratio


def draw(figures: dict[str, dict[str, list[float]]], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 1 + 2 * len(figures)), layout="constrained")
    for (name, by_kernel), (axes,) in zip(figures.items(), figure.subplots(len(figures), squeeze=False), strict=True):
        for number, (kernel, times) in enumerate(by_kernel.items()):
            style = "-" if SWEEPS[name].is_ordered else "o"
            axes.plot(SWEEPS[name].points, times, style, label=kernel, color=matplotlib.colormaps["Paired"](number))
        axes.set(xlabel=name, ylabel="ns a byte", yscale="log", ylim=(0.02, 3))
        if SWEEPS[name].is_ordered:
            axes.set_xscale("log", base=2)
            axes.xaxis.set_major_formatter("{x:g}")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False, fontsize=8)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "serrate"}):
        figure.savefig(path, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", nargs="+", choices=SWEEPS, default=list(SWEEPS))
    parser.add_argument("--kernels", nargs="+", choices=KERNELS, default=list(KERNELS))
    parser.add_argument("--items", type=int, default=2 * M, help="in each argument")
    parser.add_argument("--chart", type=Path, help="draw the times in this SVG file")
    options = parser.parse_args()
    sr.set_num_threads(1)
    values = np.abs(Data(1).fixed(options.items))
    figures: dict[str, dict[str, list[float]]] = {}
    found = []
    for name in options.sweeps:
        sweep = SWEEPS[name]
        arguments = [sweep.make(values, point) for point in sweep.points]
        print(f"{name:12}", *(f"{point!s:>4.8}" for point in sweep.points), " (ps a byte)")
        for kernel in options.kernels:
            times = [nanoseconds_per_byte(KERNELS[kernel], x) for x in arguments]
            # A shared machine only ever adds time, so a cliff has to show again.
            for point, _ in list(cliffs(sweep, times)):
                at = sweep.points.index(point)
                times[at] = min(times[at], nanoseconds_per_byte(KERNELS[kernel], arguments[at]))
            figures.setdefault(name, {})[kernel] = times
            print(
                f"{kernel:12}",
                *(f"{1000 * t:{max(len(str(p)), 4)}.0f}" for t, p in zip(times, sweep.points, strict=True)),
                flush=True,
            )
            found += [f"{kernel} at {name} {point}: {ratio:.1f}x" for point, ratio in cliffs(sweep, times)]
    print("\n".join(["Cliffs:", *found]) if found else "No cliffs.")
    if options.chart:
        draw(figures, options.chart)
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
