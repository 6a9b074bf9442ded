"""serrate bench and kernel.bench() on devices. Times are only checked for being consistent with each other."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import serrate as sr

BUILD = Path(sr.__file__).parents[2]

IN_PYTHON = """
import serrate as sr

@sr.jit
def bump(x):
    return x.add_(sr.tensor([1.0, 2.0]))

x = sr.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], device="cuda")[:, 1:]
report = bump.bench(x, seconds=0.001)
assert (report["device"], report["bytes_read"], report["bytes_written"]) == ("cuda:0", 16 + 8, 16), dict(report)
assert x.tolist() == [[2, 3], [5, 6]]
print(bump.bench(sig="(float32[n, 2])", sizes={"n": 5}, device="cuda:1", seconds=0.001))
"""


def run(*words, memory_bytes=1 << 30):
    """In a process of its own, since the copy that is timed needs more memory than this one's stand-in has."""
    settings = {"LD_LIBRARY_PATH": str(BUILD / "tests/cuda/stand_in"), "STAND_IN_MEMORY": str(memory_bytes)}
    settings["PYTHONPATH"] = str(Path(sr.__file__).parents[1])
    return subprocess.run(words, capture_output=True, text=True, env=os.environ | settings)


def bench(*words, **options):
    return run(BUILD / "serrate", "bench", *words, "--seconds", "0.001", **options)


def test_json(device):
    done = bench("-e", "(x * 2).sum(1)", "x=[[1.0, 2.0], [], [3.0]]", "--device", device, "--json")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert (report["device"], report["threads"], report["one_thread"]) == (device, 0, None)
    total = report["compile"].pop("total")
    assert list(report["compile"]) == ["trace", "lower", "emit", "passes", "machine_code", "driver"]
    assert min(report["compile"].values()) > 0 and sum(report["compile"].values()) == pytest.approx(total, 1e-4)
    assert (report["fused"]["stages"], report["op_by_op"]["stages"]) == (1, 2)
    assert report["bytes_per_second"] == pytest.approx(56 / report["fused"]["median"], 1e-4)
    assert (report["streaming"]["reads"], report["streaming"]["writes"]) == (1, 1)
    assert report["flops"] == 6 and report["peak"]["flops_per_second"] > 0


def test_in_python():
    done = run(sys.executable, "-c", IN_PYTHON)
    assert done.returncode == 0, done.stderr
    for phrase in "for Simulated GPU 1", "driver's compile", "  cuda:1 ", "at which the device copies":
        assert phrase in done.stdout
    assert "thread" not in done.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-e", "x + 1", "x=2"], "the kernel has no tensor on cuda:0, so it would run on cpu"),
        (["-e", "6 // x", "x=[1, 0]"], "ZeroDivisionError"),
        (["-e", "x + 1", "--sig", "(x=int64[n])", "--size", "n=4000000"], "CUDA out of memory"),
    ],
)
def test_refusals(words, message):
    done = bench(*words, "--device", "cuda", memory_bytes=1 << 24)
    assert done.returncode == 1 and message in done.stderr
