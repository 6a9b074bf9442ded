"""The chart of Serrate's speed over the fastest peer on each basic workload."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from targets import leads
from worker import Figures
from workloads import WORKLOADS

COLORS = {"ragged": "#1f6fb2", "dense": "#d9822b", "tiny": "#777777"}


def draw(figures: Figures, path: Path) -> None:
    """Bars start from one on a logarithmic axis, so half the speed is as long as twice the speed."""
    found = {name: lead for name, lead in leads(figures).items() if WORKLOADS[name].group in COLORS}
    if not found:
        raise SystemExit("the chart needs the times of Serrate and of a peer on a basic workload")
    names = sorted(found, key=lambda name: (list(COLORS).index(WORKLOADS[name].group), -found[name].ratio))
    figure = Figure(figsize=(7.5, 1.4 + 0.26 * len(names)), layout="constrained")
    axes = figure.subplots()
    for group, color in COLORS.items():
        if chosen := [name for name in names if WORKLOADS[name].group == group]:
            axes.barh(chosen, [found[name].ratio - 1 for name in chosen], left=1, color=color, label=group)
    for row, name in enumerate(names):
        ratio, peer = found[name]
        axes.text(1.04 * max(ratio, 1), row, f"{ratio:.2f}x {peer}", fontsize=8, verticalalignment="center")
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(1, *(lead.ratio for lead in found.values())) / 1.2, 2.5 * max(1, max(found.values()).ratio))
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(axis="y", length=0)
    axes.set_title("Serrate's speed over the fastest peer on each workload", fontsize=11)
    axes.set_xlabel(figures["machine"], fontsize=8)
    figure.legend(loc="outside lower center", ncols=len(COLORS), frameon=False)
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "serrate"}):
        figure.savefig(path, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
