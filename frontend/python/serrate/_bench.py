"""What `kernel.bench()` gives, and its progress line."""

import json
import sys
from typing import Any

from ._devices import as_device
from ._program import Args, Kwargs, Program


class Benchmark(dict[str, Any]):
    """The fields of `serrate bench --json`. It prints as the command's table."""

    table = ""

    def __repr__(self) -> str:
        return self.table


def _show(line: str) -> None:
    if sys.stderr and sys.stderr.isatty():
        print(f"\r\033[K{line}", end="", file=sys.stderr, flush=True)


def _show_progress(step: str, fraction: float) -> None:
    _show(f"{fraction:4.0%} {step}")


def measure(
    program: Program,
    args: Args,
    kwargs: Kwargs,
    seconds: float,
    sig: str | None,
    sizes: Kwargs,
    rows: str | None,
    device: Any,
) -> Benchmark:
    place = None if device is None else as_device(device)
    try:
        table, figures = program._bench(args, kwargs, seconds, sig, sizes, rows, place, _show_progress)
    finally:
        _show("")
    report = Benchmark(json.loads(figures))
    report.table = table.rstrip()
    return report
