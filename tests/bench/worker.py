"""The measurements, in a process that compare.py starts: worker.py KIND SCALE SECONDS NAME...

KIND is a contender, "stream", "sweep" or "scaling". It prints one line of JSON for each name.
"""

import json
import math
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from contenders import CONTENDERS, Entry, with_serrate
from workloads import WORKLOADS, Array, Data, M, Rows, Workload, stream_workload, sweep_workload

Figures = dict[str, Any]

OUT_OF_CACHE_BYTES = 128 * M


def typical_seconds(call: Callable[[], object], budget: float, batch: int = 1) -> float:
    """The lower quartile, since a shared machine only ever adds time."""
    times: list[float] = []
    until = time.perf_counter() + budget
    while len(times) < 3 or time.perf_counter() < until:
        start = time.perf_counter()
        for _ in range(batch):
            call()
        times.append((time.perf_counter() - start) / batch)
    return float(np.quantile(times, 0.25))


def as_tuple(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def argument_bytes(work: Workload, inputs: list[Any]) -> int:
    """Offsets that several arguments share count once."""
    arrays = {id(array): array for x in inputs for array in (x if isinstance(x, Rows) else [x])}
    return sum(array.size * (2 if work.dtype else array.itemsize) for array in arrays.values())


def value_bytes(work: Workload, result: Any) -> int:
    """Of Serrate's results, without their offsets."""
    shapes = [(y.values() if None in y.shape else y).shape for y in as_tuple(result)]
    return sum(map(math.prod, shapes)) * (2 if work.dtype else 4)


def race(contender: str, work: Workload, scale: float, budget: float) -> Figures | None:
    inputs = work.inputs(Data(scale))
    entry = CONTENDERS[contender](work, inputs)
    if not entry:
        return None
    start = time.perf_counter()
    result = entry.call()
    first_call = time.perf_counter() - start
    answer = entry.read(as_tuple(result)[0]).ravel()
    figures = {
        "first_call": first_call,
        "size": answer.size,
        "sample": answer[np.linspace(0, answer.size - 1, 2000).astype(int)].tolist(),
        "seconds": typical_seconds(entry.call, budget, 1000 if work.kind == "tiny" else 1),
    }
    if contender == "serrate":
        figures["bytes"] = argument_bytes(work, inputs) + value_bytes(work, result)
    return figures


def traffic(work: Workload, inputs: list[Any], entry: Entry, budget: float) -> Figures:
    moved = argument_bytes(work, inputs) + value_bytes(work, entry.call())
    return {"bytes": moved, "seconds": typical_seconds(entry.call, budget)}


def time_alone(work: Workload, scale: float, budget: float) -> Figures:
    inputs = work.inputs(Data(scale))
    return traffic(work, inputs, with_serrate(work, inputs), budget)


def expected_rows(function: str, rows: Rows) -> Array:
    lengths = np.diff(rows.offsets)
    ids = np.repeat(np.arange(len(lengths)), lengths)
    terms = np.exp(rows.values, dtype=np.float64) if function == "softmax" else rows.values
    totals = np.bincount(ids, terms, len(lengths))
    return terms / totals[ids] if function == "softmax" else totals


def sweep(name: str, scale: float, budget: float) -> Figures:
    function, rows = name.split()
    work = sweep_workload(function, rows)
    inputs = work.inputs(Data(scale))
    entry = with_serrate(work, inputs)
    slack = 2e-3 if function == "sum" else 0  # sums of either sign cancel
    if not np.allclose(entry.read(entry.call()), expected_rows(function, inputs[0]), 1e-4, slack):
        raise SystemExit(f"{name}: Serrate gives another answer than NumPy")
    return traffic(work, inputs, entry, budget / 4)


def resident_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def bytes_beyond_results(work: Workload, entry: Entry) -> int:
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before = resident_bytes("VmRSS")
    result = entry.call()
    peak = resident_bytes("VmHWM")
    offset_bytes = sum(8 * (y.shape[0] + 1) for y in as_tuple(result) if None in y.shape)
    return peak - before - value_bytes(work, result) - offset_bytes


def scaling(work: Workload, scale: float, budget: float) -> Figures:
    """Needs a process of its own, in which no large buffer waits for reuse."""
    once, twice = (time_alone(work, part / 256, 0)["bytes"] for part in (1, 2))
    scale *= math.ceil(OUT_OF_CACHE_BYTES / (256 * (twice - once)))  # the difference leaves out lookup tables
    inputs = work.inputs(Data(10 * scale))
    entry = with_serrate(work, inputs)
    extra_bytes = bytes_beyond_results(work, entry)
    large = traffic(work, inputs, entry, budget)
    return {"small": time_alone(work, scale, budget), "large": large, "extra_bytes": extra_bytes}


def measure(kind: str, name: str, scale: float, budget: float) -> Figures | None:
    if kind == "stream":
        return time_alone(stream_workload(name), scale, budget / 2)
    if kind == "sweep":
        return sweep(name, scale, budget)
    if kind == "scaling":
        return scaling(WORKLOADS[name], scale, budget)
    return race(kind, WORKLOADS[name], scale, budget)


def main(kind: str, scale: str, budget: str, *names: str) -> None:
    for name in names:
        print(json.dumps([name, measure(kind, name, float(scale), float(budget))]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
