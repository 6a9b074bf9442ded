#!/usr/bin/env python3
"""Times the first call of programs of 500 and of 5,000 operations, in many shapes, with no cache.

The time is the command's CPU time, less that of a kernel which does nothing, so other work on the machine matters
little. Exits with 1 if ten times the operations take more than 15 times as long. A softmax counts as the five
operations that it stands for, and a matmul as two.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

SERRATE = Path(__file__).resolve().parents[2] / "build" / "serrate"
ARGUMENTS = ["x=[[0.5, 1, 2], [], [3]]", "m=[[0.5, 1], [2, 3]]", "ids=[[0, 1, 0], [], [1]]"]
MOST_GROWTH = 15

Program = Callable[[int], list[str]]


def repeated(step: str, operations: int, start: str = "x") -> Program:
    """Runs `step`, which has so many operations, over and over on `a`. In it, {i} is the number of the repeat."""
    return lambda count: [f"a = {start}", *(step.format(i=i + 2) for i in range(count // operations)), "return a"]


def many_results(count: int) -> list[str]:
    return ["return " + ", ".join(f"((x + {i}) * x - 1).abs() * 3" for i in range(count // 5))]


def one_cat(count: int) -> list[str]:
    return ["return cat([" + ", ".join(f"((x + {i}) * x - 1).abs() * 3" for i in range(count // 5)) + "], 1)"]


def values_used_twice(count: int) -> list[str]:
    """All are computed on the way up, and needed again on the way down."""
    up = [f"v{i + 1} = v{i} * x + {i}" for i in range(count // 4)]
    return ["a = v0 = x", *up, *(f"a = a * x - v{i}" for i in range(count // 4, 0, -1)), "return a"]


MIXED_STEPS = """
    tanh({a}); exp(-abs({a})); sigmoid({a}); relu({a}); gelu({a}); sin({a}); {a} * {k}; {a} + {b}; {a} * {b}; {a} - {b};
    where({a} > {k}, {a}, {b}); maximum({a}, {b}); clamp({a}, -{k}, {k}); softmax({a}, 1); {a}.cumsum(1); {a}.flip(1);
    {a} - {b}.mean(1, keepdim=True); {a} / (1 + {b}.abs().sum(1, keepdim=True)); {a} - {a}.amax(1, keepdim=True)
"""


def mixed(count: int) -> list[str]:
    """Random steps, each on the value before it and one of the last six."""
    chance, steps = random.Random(0), [step.strip() for step in MIXED_STEPS.split(";")]
    lines = ["v0 = x"]
    for i in range(count):
        names = {"a": f"v{i}", "b": f"v{chance.randint(max(0, i - 5), i)}", "k": chance.randint(1, 99) / 100}
        lines.append(f"v{i + 1} = {chance.choice(steps).format(**names)}")
    return [*lines, f"return v{count}"]


PROGRAMS: dict[str, Program] = {
    "mixed": mixed,
    "chain": repeated("a = a * x + {i}", 2),
    "math chain": repeated("a = tanh(a + {i})", 2),
    "wide sum": repeated("a = a + (x * {i}).abs()", 3),
    "diamonds": repeated("a = (a + {i}) * (a - x)", 3),
    "values used twice": values_used_twice,
    "many results": many_results,
    "where chain": repeated("a = where(x > {i}, a + 1, a)", 3),
    "checked divisions": repeated("a = (a + {i}) // (ids + 1)", 2, "ids"),
    "sibling reductions": repeated("a = a + (x * {i}).amax(1)", 3, "x.sum(1)"),
    "chained reductions": repeated("a = a - a.mean(1, keepdim=True)", 2),
    "whole reductions": repeated("a = a - a.sum()", 2),
    "softmax chain": repeated("a = softmax(a, 1)", 5),
    "dense softmax chain": repeated("a = softmax(a, 1)", 5, "m"),
    "scan chain": repeated("a = a.cumsum(1)", 1),
    "sort chain": repeated("a = (-a).sort(1).values", 2),
    "filter chain": repeated("a = masked_select(a, a != {i}, dim=1)", 2),
    "slice chain": repeated("a = a[:, 1:] + {i}", 2),
    "flips of two axes": repeated("a = a.flip((0, 1)) + {i}", 2, "m"),
    "bare slices": repeated("a = a[:, 1:]", 1),
    "slices and cats": repeated("a = cat([a[:, 1:], a[:, :1]], 1)", 3),
    "stencil": repeated("a = a + a.flip(1)", 2),
    "one cat": one_cat,
    "lookup chain": repeated("a = ids[0][a]", 1, "ids"),
    "matmul chain": repeated("a = a @ m", 2, "m"),
}


def measure(lines: list[str], serrate: Path, limit_seconds: int) -> tuple[float, int]:
    """CPU seconds and peak megabytes. The time is infinite if the command fails or passes the limit."""
    with tempfile.NamedTemporaryFile("w", suffix=".py") as source:
        source.write("def f(x, m, ids):\n" + "".join(f"    {line}\n" for line in lines))
        source.flush()
        command = ["prlimit", f"--cpu={limit_seconds}", str(serrate), "run", source.name, *ARGUMENTS, "--threads", "1"]
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, env={**os.environ, "SERRATE_CACHE_DIR": ""})
        _, child.returncode, usage = os.wait4(child.pid, 0)
    return usage.ru_utime + usage.ru_stime if child.returncode == 0 else float("inf"), usage.ru_maxrss // 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only the programs whose names contain one of these")
    parser.add_argument("--operations", type=int, default=500, help="in the smaller program (default: 500)")
    parser.add_argument("--limit", type=int, default=300, help="CPU seconds for one compile (default: 300)")
    parser.add_argument("--serrate", type=Path, default=SERRATE, help="the command to time")
    settings = parser.parse_args()
    counts = settings.operations, 10 * settings.operations
    idle = min(measure(["return"], settings.serrate, settings.limit)[0] for _ in range(3))
    print(f"| Program | {counts[0]:,} ops, s | {counts[1]:,} ops, s | Growth | Peak MB |\n|---|--:|--:|--:|--:|")
    is_linear = True
    for name, program in PROGRAMS.items():
        if settings.names and not any(part in name for part in settings.names):
            continue
        (small, _), (large, megabytes) = (measure(program(count), settings.serrate, settings.limit) for count in counts)
        growth = (large - idle) / (small - idle)
        is_linear &= growth <= MOST_GROWTH
        print(f"| {name} | {small - idle:.2f} | {large - idle:.2f} | {growth:.1f} | {megabytes} |", flush=True)
    return 0 if is_linear else 1


if __name__ == "__main__":
    sys.exit(main())
