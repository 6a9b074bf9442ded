"""All the benchmark's workloads. Each is one kernel text and its inputs."""

from data import M, Workload
from groups import analyses, basic, contractions, gradients, grouping, layouts, ordering

WORKLOADS = {
    name: work
    for module in (basic, layouts, ordering, grouping, analyses, contractions, gradients)
    for name, work in module.WORKLOADS.items()
}
GROUPS = list(dict.fromkeys(work.group for work in WORKLOADS.values()))

# Kernels that only move data, named by how many arrays of STREAM_ITEMS floats they read and write.
STREAM_ITEMS = 16 * M
STREAMS = {
    "1:0": "def f(a): return a.sum()",
    "1:1": "def f(a): return -a",
    "3:1": "def f(a, b, c): return a + b + c",
    "4:3": "def f(a, b, c, d): return a + b, -c, -d",
}

SWEEP_SOURCES = {"sum": basic.ROW_SUM, "softmax": basic.ROW_SOFTMAX}
SWEEP_ROWS = [*map(str, (2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256, 1024, 4096, 16384, 65536, 262144, M)), "half"]


def stream_workload(mix: str) -> Workload:
    reads = int(mix.partition(":")[0])
    return Workload("dense", STREAMS[mix], lambda d: [d.uniform(STREAM_ITEMS) for _ in range(reads)])


def sweep_workload(function: str, rows: str) -> Workload:
    """`rows` is a mean length, or "half" for one row that holds half of all among rows averaging 100."""
    source = SWEEP_SOURCES[function]
    return Workload(
        "ragged", source, lambda d: d.one_huge_row(4 * M, 100) if rows == "half" else d.rows(4 * M, int(rows))
    )
