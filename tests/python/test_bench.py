"""kernel.bench(). The command's tests check the figures themselves."""

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import serrate as sr

QUICK = {"seconds": 0.001}


def test_report_is_data_and_a_table():
    kernel = sr.jit(lambda pair, scale: {"total": (pair[0] * pair[1] * scale).sum()})
    x = np.ones(100, np.float32)
    report = kernel.bench((x, x), scale=2.0, **QUICK)
    assert (report["serrate_bench"], report["bytes_read"], report["bytes_written"]) == (1, 400, 4)
    assert (report["fused"]["stages"], report["op_by_op"]["stages"]) == (1, 3)
    assert str(report).startswith("compile") and "400 B read" in repr(report)


def test_signature():
    kernel = sr.compile("def f(x): return x.sum(1)")
    report = kernel.bench(sig="(float32[n, *])", sizes={"n": 10}, rows="equal:3", **QUICK)
    assert (report["bytes_read"], report["bytes_written"]) == (120 + 88, 40)


def test_compiles_whatever_the_caches_hold():
    kernel, x = sr.jit(lambda x: x * 3), sr.tensor([1.0])
    kernel(x)
    before, threads = sr.cache_info(), sr.get_num_threads()
    kernel.bench(x, **QUICK)
    assert sr.cache_info().compiles == before.compiles + 5  # fused, op by op, counting, streaming, and the peak
    assert (sr.cache_info().disk_hits, sr.get_num_threads()) == (before.disk_hits, threads)


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.T, lambda x: x[::-1, ::-2], lambda x: x[:0]])
def test_written_argument_is_left_alone(view):
    data = np.arange(1, 25).reshape(4, 6)
    # A second call on what the first left would divide by zero.
    sr.jit(lambda x, same: x.sub_(same + 0 // x)).bench(view(data), view(data), **QUICK)
    assert data.ravel().tolist() == list(range(1, 25))


def test_ragged_captured_and_resized_tensors_are_left_alone():
    values, total, out = np.arange(6.0), sr.tensor([1.0, 2.0]), torch.empty(0, dtype=torch.float64)

    @sr.jit
    def update(x, out):
        total.add_(x.mul_(2).sum(1))
        sr.amax(x, 1, out=out)

    report = update.bench(sr.ragged(values, np.array([1, 3, 5], np.int32)), out, **QUICK)
    assert report["bytes_written"] == 32 + 8 + 16
    assert (values.tolist(), total.tolist(), out.shape) == ([0, 1, 2, 3, 4, 5], [1, 2], (0,))


def test_refusals():
    kernel, x = sr.jit(lambda x: x.add_(1)), np.ones(3)
    x.flags.writeable = False
    with pytest.raises(RuntimeError, match="read-only"):
        kernel.bench(x)
    with pytest.raises(TypeError, match="one or the other"):
        kernel.bench(x, sig="(float32[3])")
    with pytest.raises(ValueError, match="not negative"):
        kernel.bench(sig="(float32[n])", sizes={"n": 1.5})
    with pytest.raises(ZeroDivisionError):
        sr.jit(lambda x: 1 / 0).bench(x)


def test_interrupt_stops_it(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def write(self, text):
            if "op by op" in text:
                raise KeyboardInterrupt
            return super().write(text)

    monkeypatch.setattr(sys, "stderr", Terminal())
    with pytest.raises(KeyboardInterrupt):
        sr.jit(lambda x: x + 1).bench(np.ones(3), **QUICK)
    assert "timing the kernel" in sys.stderr.getvalue()


def test_perf_names():
    script = """import os, serrate as sr
def plain(x): return x + 1
def of_a_tree(pair): return pair[0] * pair[1]
def odd(x): return x.exp()
odd.__name__ = "odd\\n0 0 forged"
x = sr.tensor([1.0])
sr.jit(plain)(x), sr.jit(of_a_tree)([x, x]), sr.jit(odd)(x), sr.compile("def text(x): return x.sum()")(x)
print(os.getpid())"""
    environment = os.environ | {"SERRATE_PERF_MAP": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    path = Path(f"/tmp/perf-{int(subprocess.check_output([sys.executable, '-c', script], env=environment))}.map")
    names = {line.split()[2].partition(":")[0] for line in path.read_text().splitlines()}
    path.unlink()
    assert names == {"plain", "of_a_tree", "odd", "text"}
