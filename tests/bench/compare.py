"""Times Serrate beside its peers, checks that all give the same answers, and holds the figures against the targets.

Each contender has a process of its own, allocates its own results and uses every core. Peers get their row ids
ready-made, and a malloc that reuses large blocks, so that page faults do not decide the race. On a GPU, arguments and
results stay there, and the clock stops when the device has finished a batch of calls.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from contenders import CONTENDERS, CPU_ONLY, may_enter
from groups import basic
from report import tables
from worker import MISSING, Figures
from workloads import GROUPS, STREAM_ITEMS, STREAMS, SWEEP_ROWS, SWEEP_SOURCES, WORKLOADS

FORMAT_VERSION = 3
DEVICE_SCALE = 4.0  # so that the workloads outgrow a GPU's cache
HERE = Path(__file__).resolve().parent
REUSING_MALLOC = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 32), "MALLOC_ARENA_MAX": "1"}


def cpu_seconds_of_others() -> float:
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])


def disagreement(answers: list[Figures], reference: list[Figures], tolerance: float) -> str | None:
    if len(answers) != len(reference):
        return f"{len(answers)} results, not {len(reference)}"
    for number, (got, wanted) in enumerate(zip(answers, reference, strict=True)):
        if got["size"] != wanted["size"]:
            return f"{got['size']} values in result {number}, not {wanted['size']}"
        # A sum that cancels is as far off as one of the usual size.
        usual = np.median(np.abs(np.nan_to_num(wanted["sample"] or [0], posinf=0, neginf=0)))
        if not np.allclose(got["sample"], wanted["sample"], tolerance, tolerance * usual + 1e-5, equal_nan=True):
            return f"other values in result {number}"
    return None


class Session:
    """Runs the parts, and gathers their figures."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.names = options.names
        self.faults: list[str] = []
        settings = {"version": FORMAT_VERSION, "scale": options.scale, "device": options.device}
        self.figures: Figures = {**settings, MISSING: {}, "lacks": {}, **{part: {} for part in PARTS}}
        if options.load:
            self.figures = json.loads(options.load.read_text())
            if any(self.figures.get(key) != value for key, value in settings.items()):
                sys.exit(f"{options.load} is from another version of the benchmark, or has another --scale or --device")
        if options.parts:
            self.figures["machine"] = describe_machine(options)

    def output(self, label: str, command: list[object], **variables: str) -> list[str]:
        """The lines that a program prints, starting from empty caches."""
        print(f"measuring {label}", file=sys.stderr, flush=True)
        start, others = time.perf_counter(), cpu_seconds_of_others()
        path = [str(self.options.build / "python"), *filter(None, [os.environ.get("PYTHONPATH")])]
        with tempfile.TemporaryDirectory() as cache:
            variables |= {"SERRATE_CACHE_DIR": cache, "TORCHINDUCTOR_CACHE_DIR": cache}
            variables |= {"SERRATE_TARGET": self.options.target, "PYTHONPATH": os.pathsep.join(path)}
            # Settings of OpenBLAS's could hold NumPy to one thread, or to older instructions.
            inherited = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
            done = subprocess.run(list(map(str, command)), env=inherited | variables, stdout=subprocess.PIPE, text=True)
        if (cores := (cpu_seconds_of_others() - others) / (time.perf_counter() - start)) > 0.15:
            print(f"  other programs kept {cores:.1f} cores busy, which slows OpenMP peers most", file=sys.stderr)
        if done.returncode:
            self.faults.append(f"{label} ended with status {done.returncode}")
        return done.stdout.splitlines()

    def worker(self, label: str, kind: str, names: list[str], **variables: str) -> Figures:
        """A name that it did not get to has None, which replaces a loaded figure."""
        options = self.options
        command = [sys.executable, HERE / "worker.py", kind, options.device, options.scale, options.seconds, *names]
        return dict.fromkeys(names) | dict(map(json.loads, self.output(label, command, **variables)))

    def program(self, name: str, *arguments: object) -> list[str]:
        return self.output(name, [self.options.build / "tests" / "bench" / name, *arguments])

    def peers(self) -> None:
        for contender in self.options.contenders:
            names = [name for name in self.names if may_enter(contender, WORKLOADS[name], self.options.device)]
            if not names:
                continue
            runs = self.worker(contender, contender, names, **REUSING_MALLOC)
            self.figures[MISSING][contender] = runs.pop(MISSING, None)
            for name, run in runs.items():
                if contender == "serrate":
                    self.figures["lacks"][name] = run and run.pop(MISSING, None)
                self.figures["peers"].setdefault(name, {})[contender] = run or None
            self.save()

    def native(self) -> None:
        rows = [line.split() for line in self.program("bench_loops")]
        self.figures["native"] = {name: dict(zip(rows[0][1:], map(float, row), strict=True)) for name, *row in rows[1:]}

    def stream(self) -> None:
        ours = self.worker("streaming", "stream", list(STREAMS))
        plain = self.program("bench_stream", int(STREAM_ITEMS * self.options.scale), *STREAMS)
        for mix, *rates in map(str.split, plain):
            self.figures["stream"][mix] = dict(zip(("C", "C, non-temporal"), map(float, rates), strict=True))
            self.figures["stream"][mix]["serrate"] = ours[mix]["bytes"] / ours[mix]["seconds"] if ours[mix] else 0

    def copy(self) -> None:
        self.figures["copy"] = self.worker("the copy rate", "copy", ["1:1"])["1:1"]

    def sweep(self) -> None:
        cases = [f"{function} {rows}" for function in SWEEP_SOURCES for rows in SWEEP_ROWS]
        self.figures["sweep"] = self.worker("row lengths", "sweep", cases)

    def scaling(self) -> None:
        for name in self.names:
            if WORKLOADS[name].group in ("dense", "ragged"):
                self.figures["scaling"] |= self.worker(f"ten times {name}", "scaling", [name])

    def check_answers(self) -> None:
        for name, runs in self.figures["peers"].items():
            work = WORKLOADS[name]
            references = [runs[peer]["answers"] for peer in work.peers or ("torch", "numba") if runs.get(peer)]
            reference = references[0] if references else (runs.get("serrate") or {}).get("on_cpu")
            if not reference:
                print(f"{name}: unchecked, as no peer that gives the reference has run it", file=sys.stderr)
                continue
            for contender, run in runs.items():
                if run and (fault := disagreement(run["answers"], reference, 3e-2 if work.dtype else 2e-3)):
                    self.faults.append(f"{name}: {contender} gives {fault}")

    def save(self) -> None:
        if self.options.json:
            self.options.json.write_text(json.dumps(self.figures))


CPU_PARTS = ["peers", "native", "stream", "sweep", "scaling"]
DEVICE_PARTS = ["peers", "copy", "sweep"]
PARTS: dict[str, Callable[[Session], None]] = {name: getattr(Session, name) for name in CPU_PARTS + DEVICE_PARTS}


def describe_machine(options: argparse.Namespace) -> str:
    if options.device != "cpu":
        info = subprocess.check_output([options.build / "serrate", "info"], text=True)
        kind, _, index = options.device.partition(":")
        if found := re.search(rf"^  {re.escape(f'{kind}:{index or 0}')}: (.*)", info, re.MULTILINE):
            return found[1]
        reason = re.search(rf"^  no {re.escape(kind)}: (.*)", info, re.MULTILINE)
        sys.exit(reason[1] if reason else f"there is no device {options.device}")
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [os.uname().machine]
    cores = "CPU time on one core" if options.one_core else f"{len(os.sched_getaffinity(0))} cores"
    return f"{names[0]}, {cores}; Serrate's target: {options.target}"


def some_of(known: list[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        chosen = [] if text == "none" else text.split(",")
        if unknown := set(chosen) - set(known):
            raise argparse.ArgumentTypeError(f"{', '.join(unknown)}: choose from {', '.join(known)}")
        return chosen

    return parse


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"groups ({', '.join(GROUPS)}) or workloads ({', '.join(WORKLOADS)})")
    add("--parts", type=some_of(list(PARTS)), help=f"none, or some of {','.join(PARTS)}; peers if workloads are named")
    add("--contenders", type=some_of(CONTENDERS), help=",".join(CONTENDERS))
    add("--device", default="cpu", help=f"cpu, cuda or cuda:N; on a GPU the parts are {','.join(DEVICE_PARTS)}")
    add("--target", default=os.environ.get("SERRATE_TARGET", "host"), help="Serrate's; x86_64:x86-64-v3 is AVX2")
    add("--load", type=Path, metavar="FILE", help="take what is not measured now from an earlier --json")
    add("--json", type=Path, metavar="FILE", help="write the figures")
    add("--markdown", type=Path, metavar="FILE", help="write the tables")
    add("--chart", type=Path, metavar="FILE", help="draw the ratios to the fastest peer, as SVG")
    add("--scale", type=float, help=f"multiply the sizes; the targets are meant for 1, or on a GPU {DEVICE_SCALE:g}")
    add("--one-core", action="store_true", help="keep all to one core and count CPU time, for a machine that is busy")
    add("--seconds", type=float, default=1.0, help="how long to time each workload")
    add("--build", type=Path, default=HERE.parents[1] / "build", metavar="FOLDER", help="where Serrate is built")
    options = parser.parse_intermixed_args()
    if unknown := set(options.names) - {*WORKLOADS, *GROUPS}:
        parser.error(f"no such workload or group: {', '.join(unknown)}")
    on_cpu = options.device == "cpu"
    parts = CPU_PARTS if on_cpu else DEVICE_PARTS
    contenders = [name for name in CONTENDERS if on_cpu or name not in CPU_ONLY]
    if options.parts is None:
        options.parts = ["peers"] if options.names else parts
    chosen = set(options.names or (GROUPS if on_cpu else basic.GROUPS))
    options.names = [name for name, work in WORKLOADS.items() if {name, work.group} & chosen]
    if options.contenders is None:
        options.contenders = contenders
    if options.scale is None:
        options.scale = 1.0 if on_cpu else DEVICE_SCALE
    if unfit := {*options.parts, *options.contenders} - {*parts, *contenders}:
        parser.error(f"not for --device {options.device}: {', '.join(sorted(unfit))}")
    return options


def main() -> None:
    options = parse_options()
    if options.one_core:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        os.environ |= {"SERRATE_BENCH_CPU_TIME": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    session = Session(options)
    for part in options.parts:
        PARTS[part](session)
        session.save()
    session.check_answers()
    report = tables(session.figures, session.names)
    print(report)
    if session.faults:
        sys.exit("\n".join(session.faults))
    if options.markdown:
        options.markdown.write_text(report + "\n")
    if options.chart:
        from chart import draw

        draw(session.figures, options.chart)


if __name__ == "__main__":
    main()
