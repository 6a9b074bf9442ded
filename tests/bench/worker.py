"""The measurements, in a process that compare.py starts: worker.py KIND DEVICE SCALE SECONDS NAME...

KIND is a contender, "stream", "copy", "sweep" or "scaling". It prints one line of JSON for each name, or else a line
that says why the contender is missing. A workload that needs what Serrate lacks gets such a reason as its figures.
"""

import json
import math
import os
import re
import resource
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from contenders import CONTENDERS, Entry, Unavailable, enter, with_serrate
from data import Array, Data, M, Rows, Workload
from workloads import WORKLOADS, stream_workload, sweep_workload

Figures = dict[str, Any]

OUT_OF_CACHE_BYTES = 128 * M
DEVICE_BATCH = 20  # calls between waits, since one wait takes as long as a short kernel
MISSING = "missing"
# What an unknown function, method or parameter raises.
LACKS = SyntaxError, NameError, AttributeError, TypeError, NotImplementedError


def now() -> float:
    """With --one-core it counts CPU time, a compiler's included, which other programs disturb far less."""
    if "SERRATE_BENCH_CPU_TIME" not in os.environ:
        return time.perf_counter()
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


class Setup(NamedTuple):
    device: str
    scale: float
    budget: float  # seconds


def typical_seconds(entry: Entry, setup: Setup, batch: int = 1) -> float:
    """The lower quartile, since a shared machine only ever adds time."""
    call, batch = entry.call, batch if setup.device == "cpu" else max(batch, DEVICE_BATCH)
    if setup.budget == 0:  # only the answers matter
        batch = 1
    entry.wait(call())
    times: list[float] = []
    until = now() + setup.budget
    while len(times) < 3 or now() < until:
        start = now()
        for _ in range(batch - 1):
            call()
        entry.wait(call())
        times.append((now() - start) / batch)
    return float(np.quantile(times, 0.25))


def as_tuple(result: Any) -> tuple[Any, ...]:
    return tuple(result) if isinstance(result, tuple | list) and not isinstance(result, Rows) else (result,)


def argument_bytes(work: Workload, inputs: list[Any]) -> int:
    """Offsets that several arguments share count once."""
    arrays = {id(array): array for x in inputs for array in (x if isinstance(x, Rows) else [x])}
    return sum(array.size * (2 if work.dtype else array.itemsize) for array in arrays.values())


def value_bytes(work: Workload, result: Any) -> int:
    """Of Serrate's results, without their offsets."""
    shapes = [(y.values() if None in y.shape else y).shape for y in as_tuple(result)]
    return sum(map(math.prod, shapes)) * (2 if work.dtype else 4)


def answers_of(entry: Entry, results: Any) -> list[Figures]:
    """The size of each result, and a sample that is spread evenly over it."""
    answers = []
    for result in as_tuple(results):
        values = entry.read(result).ravel()
        places = np.linspace(0, values.size - 1, min(values.size, 2000)).astype(int)
        answers.append({"size": values.size, "sample": values[places].astype(float).tolist()})
    return answers


def race(contender: str, work: Workload, setup: Setup) -> Figures | None:
    inputs = work.inputs(Data(setup.scale))
    entry = enter(contender, work, inputs, setup.device)
    if not entry:
        return None
    start = now()
    result = entry.call()
    entry.wait(result)
    figures = {"first_call": now() - start, "answers": answers_of(entry, result)}
    figures["seconds"] = typical_seconds(entry, setup, 1000 if work.group == "tiny" else 1)
    if contender == "serrate":
        figures["bytes"] = argument_bytes(work, inputs) + value_bytes(work, result)
    if contender == "serrate" and setup.device != "cpu":
        on_cpu = with_serrate(work, inputs, "cpu")
        figures["on_cpu"] = answers_of(on_cpu, on_cpu.call())
    return figures


def traffic(work: Workload, inputs: list[Any], entry: Entry, setup: Setup) -> Figures:
    moved = argument_bytes(work, inputs) + value_bytes(work, entry.call())
    return {"bytes": moved, "seconds": typical_seconds(entry, setup)}


def time_alone(work: Workload, setup: Setup) -> Figures:
    inputs = work.inputs(Data(setup.scale))
    return traffic(work, inputs, with_serrate(work, inputs, setup.device), setup)


def time_copy(work: Workload, setup: Setup) -> Figures:
    """The driver's own copy within the device, which runs no kernel of ours."""
    import serrate as sr

    inputs = work.inputs(Data(setup.scale))
    x = sr.from_dlpack(inputs[0]).to(setup.device)
    entry = Entry(lambda: x.to(x.device, copy=True), np.asarray, lambda _: sr.synchronize(x.device))
    return traffic(work, inputs, entry, setup)


def expected_rows(function: str, rows: Rows) -> Array:
    lengths = np.diff(rows.offsets)
    ids = np.repeat(np.arange(len(lengths)), lengths)
    terms = np.exp(rows.values, dtype=np.float64) if function == "softmax" else rows.values
    totals = np.bincount(ids, terms, len(lengths))
    return terms / totals[ids] if function == "softmax" else totals


def sweep(name: str, setup: Setup) -> Figures:
    function, rows = name.split()
    work = sweep_workload(function, rows)
    inputs = work.inputs(Data(setup.scale))
    entry = with_serrate(work, inputs, setup.device)
    slack = 2e-3 if function == "sum" else 0  # sums of either sign cancel
    if not np.allclose(entry.read(entry.call()), expected_rows(function, inputs[0]), 1e-4, slack):
        raise SystemExit(f"{name}: Serrate gives another answer than NumPy")
    return traffic(work, inputs, entry, setup._replace(budget=setup.budget / 4))


def resident_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def bytes_beyond_results(work: Workload, entry: Entry) -> int:
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before = resident_bytes("VmRSS")
    result = entry.call()
    peak = resident_bytes("VmHWM")
    offset_bytes = sum(8 * (y.shape[0] + 1) for y in as_tuple(result) if None in y.shape)
    return peak - before - value_bytes(work, result) - offset_bytes


def scaling(work: Workload, setup: Setup) -> Figures:
    """Needs a process of its own, in which no large buffer waits for reuse."""
    once, twice = (time_alone(work, Setup(setup.device, part / 256, 0))["bytes"] for part in (1, 2))
    # The difference leaves out lookup tables.
    setup = setup._replace(scale=setup.scale * math.ceil(OUT_OF_CACHE_BYTES / (256 * (twice - once))))
    inputs = work.inputs(Data(10 * setup.scale))
    entry = with_serrate(work, inputs, setup.device)
    extra_bytes = bytes_beyond_results(work, entry)
    large = traffic(work, inputs, entry, setup)
    return {"small": time_alone(work, setup), "large": large, "extra_bytes": extra_bytes}


def measure(kind: str, name: str, setup: Setup) -> Figures | None:
    if kind == "stream":
        return time_alone(stream_workload(name), setup._replace(budget=setup.budget / 2))
    if kind == "copy":
        return time_copy(stream_workload(name), setup)
    if kind == "sweep":
        return sweep(name, setup)
    if kind == "scaling":
        return scaling(WORKLOADS[name], setup)
    try:
        return race(kind, WORKLOADS[name], setup)
    except LACKS as error:
        if kind != "serrate" or not WORKLOADS[name].peers:
            raise
        return {MISSING: str(error).splitlines()[0]}


def main(kind: str, device: str, scale: str, budget: str, *names: str) -> None:
    try:
        for name in names:
            print(json.dumps([name, measure(kind, name, Setup(device, float(scale), float(budget)))]), flush=True)
    except (ModuleNotFoundError, Unavailable) as error:
        if kind == "serrate" or kind not in CONTENDERS:
            raise
        print(json.dumps([MISSING, str(error)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
