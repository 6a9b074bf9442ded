"""The figures as Markdown tables, which are aligned so that they also read well in a terminal."""

import math
import statistics

from contenders import CONTENDERS
from groups import basic
from targets import SWEEP_MIXES, copy_rate, extra_percent, growth, leads, seconds, streaming_multiple, verdicts
from worker import MISSING, Figures
from workloads import GROUPS, SWEEP_ROWS, WORKLOADS

Cell = str | float | None
Table = list[list[Cell]]

STREAMING = """Streaming rate in GB/s, over arrays of 16M floats on every core. Each byte that is read or written counts
once. The targets use the best of each row: an OpenMP loop with plain or non-temporal stores, or a Serrate kernel."""


def show(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell
    if cell is None or math.isnan(cell):
        return "-"
    return f"{cell:.0f}" if cell >= 100 else f"{cell:.3g}"


def markdown(table: Table) -> str:
    rows = [list(map(show, row)) for row in table]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    aligned = [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in aligned)


def peers_table(figures: Figures, names: list[str]) -> Table:
    races = {name: figures["peers"][name] for name in names if seconds(figures, name)}
    contenders = [who for who in CONTENDERS if any(runs.get(who) for runs in races.values())]
    table: Table = [["workload", *contenders, "speedup"]]
    for name in races:
        times, lead = seconds(figures, name), leads(figures).get(name)
        table.append([name, *(1e3 * times.get(who, math.nan) for who in contenders), lead.ratio if lead else None])
    if races:
        firsts = [[runs[who]["first_call"] for runs in races.values() if runs.get(who)] for who in contenders]
        table.append(["first call, median", *(1e3 * statistics.median(times) for times in firsts), None])
    return table


def groups_table(figures: Figures, names: list[str]) -> Table:
    table: Table = [["group", "measured", "missing", "geometric mean", "lowest"]]
    found = leads(figures)
    for group in GROUPS:
        members = [name for name in names if WORKLOADS[name].group == group and name in figures["peers"]]
        ratios = [found[name].ratio for name in members if name in found]
        missing = sum(bool(figures["lacks"].get(name)) for name in members)
        speedups = [statistics.geometric_mean(ratios), min(ratios)] if ratios else [math.nan] * 2
        if members:
            table.append([group, str(len(ratios)), str(missing), *speedups])
    return table


def plain_table(corner: str, rows: Figures, factor: float = 1) -> Table:
    header: list[Cell] = [corner, *next(iter(rows.values()), {})]
    return [header, *([name, *(factor * value for value in row.values())] for name, row in rows.items())]


def sweep_table(figures: Figures) -> Table:
    table: Table = [["mean row length", "sum, ms", "x streaming", "softmax, ms", "x streaming"]]
    for rows in SWEEP_ROWS if figures["sweep"] else []:
        table.append(["one row holds half" if rows == "half" else rows])
        for function, mix in SWEEP_MIXES.items():
            run = figures["sweep"][f"{function} {rows}"]
            table[-1] += [run and 1e3 * run["seconds"], streaming_multiple(figures, run, mix)]
    return table


def scaling_table(figures: Figures, names: list[str]) -> Table:
    table: Table = [["workload", "MB", "ms", "MB, ten times", "ms, ten times", "time ratio", "extra memory, %"]]
    for name in names:
        if run := figures["scaling"].get(name):
            sizes = [(run[size]["bytes"] / 1e6, 1e3 * run[size]["seconds"]) for size in ("small", "large")]
            table.append([name, *sizes[0], *sizes[1], growth(run), extra_percent(run)])
    return table


def targets_table(figures: Figures) -> Table:
    table: Table = [["target", "figure", "wanted", "verdict"]]
    for verdict in verdicts(figures):
        low, high = verdict.bounds
        wanted = f"at least {low:g}" if math.isinf(high) else f"at most {high:g}"
        figure = show(verdict.figure) + verdict.unit
        table.append([verdict.what, figure, wanted + verdict.unit, "pass" if verdict.passes else "MISS"])
    return table


def tables(figures: Figures, names: list[str]) -> str:
    """Leaves out the parts that have not been measured."""
    basics = [name for name in names if name in basic.WORKLOADS]
    others = [name for name in names if name not in basics]
    sections = {
        "Milliseconds a call, and Serrate's speedup over the fastest peer.": peers_table(figures, basics),
        "Milliseconds a call in the further groups.": peers_table(figures, others),
        "Each further group's speedups.": groups_table(figures, others),
        "From C, beside a plain OpenMP loop built with -O3 -march=native.": plain_table("workload", figures["native"]),
        STREAMING: plain_table("reads:writes", figures["stream"], 1e-9),
        "Row sum and softmax over 4M values.": sweep_table(figures),
        "Ten times the data, and the peak memory beyond arguments and results.": scaling_table(figures, names),
        "Targets.": targets_table(figures),
    }
    machine = figures.get("machine", "") + (f"; sizes times {figures['scale']}" if figures["scale"] != 1 else "")
    notes = [f"Missing: {who} ({why})." for who, why in figures[MISSING].items() if why]
    lacks = [f"- {name}: {why}" for name in names if (why := figures["lacks"].get(name))]
    if lacks:
        notes.append("\n".join(["Missing from Serrate:\n", *lacks]))
    if figures["copy"]:
        notes.append(f"The device copies at {show(copy_rate(figures) / 1e9)} GB/s, counting bytes read and written.")
    return "\n\n".join(
        [machine, *notes, *(f"{title}\n\n{markdown(table)}" for title, table in sections.items() if table[1:])]
    )
