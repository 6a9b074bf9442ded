"""The ratios that the figures give, and the targets that they are held against."""

import math
import statistics
from collections.abc import Iterator
from typing import NamedTuple

from groups import basic
from worker import Figures
from workloads import WORKLOADS

# The streams of workloads.STREAMS that read and write as these do.
WORKLOAD_MIXES = {"addcmul": "3:1", "adam": "4:3", "sum_skewed": "1:0"}
# Over the fastest peer: the geometric mean, and the lowest.
WANTED_LEADS = {
    "ragged": (5, 1),
    "dense": (1.5, 1),
    "layouts": (1.3, 0.9),
    "ordering": (2, 0.9),
    "grouping": (1.5, 0.9),
    "analyses": (1.5, 0.9),
}
SWEEP_MIXES = {"sum": "1:0", "softmax": "1:1"}


class Lead(NamedTuple):
    ratio: float  # above one if Serrate is faster
    peer: str


class Verdict(NamedTuple):
    what: str
    figure: float
    bounds: tuple[float, float]
    unit: str = "x"

    @property
    def passes(self) -> bool:
        return self.bounds[0] <= self.figure <= self.bounds[1]


def at_least(limit: float) -> tuple[float, float]:
    return limit, math.inf


def at_most(limit: float) -> tuple[float, float]:
    return -math.inf, limit


def seconds(figures: Figures, name: str) -> dict[str, float]:
    return {contender: run["seconds"] for contender, run in figures["peers"].get(name, {}).items() if run}


def leads(figures: Figures) -> dict[str, Lead]:
    """Over the fastest peer, for each workload that has both."""
    found = {}
    for name in WORKLOADS:
        times = seconds(figures, name)
        if (ours := times.pop("serrate", None)) and times:
            peer = min(times, key=times.__getitem__)
            found[name] = Lead(times[peer] / ours, peer)
    return found


def copy_rate(figures: Figures) -> float:
    """Bytes read and written in a second."""
    return float(figures["copy"]["bytes"] / figures["copy"]["seconds"])


def streaming_multiple(figures: Figures, run: Figures | None, mix: str) -> float | None:
    """A run's time, over the time that its bytes take at the best rate that was measured for `mix`, or at a GPU's
    copy rate."""
    rates = {"copy": copy_rate(figures)} if figures["copy"] else figures["stream"].get(mix)
    return float(run["seconds"] * max(rates.values()) / run["bytes"]) if run and rates else None


def growth(run: Figures) -> float:
    return float(run["large"]["seconds"] / run["small"]["seconds"])


def extra_percent(run: Figures) -> float:
    return float(100 * max(run["extra_bytes"], 0) / run["large"]["bytes"])


def against_peers(figures: Figures) -> Iterator[Verdict]:
    for group, (mean, lowest) in WANTED_LEADS.items():
        ratios = {name: lead.ratio for name, lead in leads(figures).items() if WORKLOADS[name].group == group}
        if ratios:
            total = sum(work.group == group for work in WORKLOADS.values())
            what = f"{len(ratios)} of {total} {group} workloads over the fastest peer"
            worst = min(ratios, key=ratios.__getitem__)
            yield Verdict(f"{what}, geometric mean", statistics.geometric_mean(ratios.values()), at_least(mean))
            yield Verdict(f"{what}, lowest ({worst})", ratios[worst], at_least(lowest))


def small_calls(figures: Figures) -> Iterator[Verdict]:
    times = seconds(figures, "tiny_call")
    if {"serrate", "torch"} <= times.keys():
        yield Verdict("tiny_call from Python, over PyTorch eager", times["torch"] / times["serrate"], at_least(1))
    if "torch" in times and (native := figures["native"].get("tiny_call")):
        yield Verdict("tiny_call from C, over PyTorch eager", 1e3 * times["torch"] / native["serrate_ms"], at_least(5))


def first_calls(figures: Figures) -> Iterator[Verdict]:
    pair = "serrate", "torch.compile"
    if shared := [
        runs for name, runs in figures["peers"].items() if name in basic.WORKLOADS and all(map(runs.get, pair))
    ]:
        ours, theirs = (statistics.median(runs[who]["first_call"] for runs in shared) for who in pair)
        yield Verdict(f"First call over torch.compile, median of {len(shared)}", theirs / ours, at_least(70))


def streaming(figures: Figures) -> Iterator[Verdict]:
    for name, mix in WORKLOAD_MIXES.items():
        if multiple := streaming_multiple(figures, figures["peers"].get(name, {}).get("serrate"), mix):
            yield Verdict(f"{name}, share of the streaming rate", 100 / multiple, at_least(85), "%")
    for function, limit in (("sum", 4), ("softmax", 10)):
        multiples = {
            case: multiple
            for case, run in figures["sweep"].items()
            if case.split()[0] == function and (multiple := streaming_multiple(figures, run, SWEEP_MIXES[function]))
        }
        if multiples:
            worst = max(multiples, key=multiples.__getitem__)
            what = f"Row {function}, worst multiple of its streaming time (rows: {worst.split()[1]})"
            yield Verdict(what, multiples[worst], at_most(limit))


def ten_times(figures: Figures) -> Iterator[Verdict]:
    runs = {name: run for name, run in figures["scaling"].items() if run}
    for what, ratio, limit, unit in (("time", growth, 12, "x"), ("extra memory", extra_percent, 5, "%")):
        if runs:
            worst, name = max((ratio(run), name) for name, run in runs.items())
            yield Verdict(f"Ten times the data, worst {what} of {len(runs)} ({name})", worst, at_most(limit), unit)


def against_plain_c(figures: Figures) -> Iterator[Verdict]:
    for name, limit in (("addcmul", 0.95), ("softmax", 3)):
        if run := figures["native"].get(name):
            yield Verdict(f"{name} from C, over a plain C loop", run["speedup"], at_least(limit))
            yield Verdict(f"{name} from C, compile time", run["compile_ms"], at_most(50), " ms")


def on_a_gpu(figures: Figures) -> Iterator[Verdict]:
    if ratios := [lead.ratio for name, lead in leads(figures).items() if WORKLOADS[name].group == "ragged"]:
        what = f"{len(ratios)} ragged workloads over the fastest peer, geometric mean"
        yield Verdict(what, statistics.geometric_mean(ratios), at_least(2))
    for name, runs in figures["peers"].items():
        if WORKLOADS[name].group == "dense" and (multiple := streaming_multiple(figures, runs.get("serrate"), "")):
            yield Verdict(f"{name}, share of the copy rate", 100 / multiple, at_least(85), "%")


def verdicts(figures: Figures) -> list[Verdict]:
    """Of the targets whose figures have been measured."""
    if figures["device"] != "cpu":
        return list(on_a_gpu(figures))
    groups = against_peers, small_calls, first_calls, streaming, ten_times, against_plain_c
    return [verdict for group in groups for verdict in group(figures)]
