"""What Python adds: a cached call on 3x3 tensors beside PyTorch's, the import, and memory over many calls.

Run it on a quiet machine: PYTHONPATH=build/python build/venv/bin/python tests/bench/python_overhead.py
"""

import compileall
import resource
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

import serrate as sr


def microseconds(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, number=200, repeat=500)) / 200 * 1e6


def import_milliseconds() -> float:
    script = "import time; start = time.perf_counter(); import serrate; print(time.perf_counter() - start)"
    compileall.compile_dir(Path(sr.__file__).parent, quiet=1)  # as pip does when it installs
    return 1e3 * statistics.median(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(11))


def resident_kib() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() // 1024


def growth_kib(call: Callable[[], object]) -> int:
    timeit.timeit(call, number=10_000)
    before = resident_kib()
    timeit.timeit(call, number=1_000_000)
    return resident_kib() - before


class ThreeOps(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, x: Any, y: Any, z: Any) -> Any:
        result = (x + y * z).tanh()
        ctx.save_for_backward(y, z, result)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> Any:
        y, z, result = ctx.saved_tensors
        gradient = torch.ops.aten.tanh_backward(gradient, result)
        return gradient, gradient * z, gradient * y


def main() -> None:
    a, b, c = (torch.rand(3, 3) for _ in range(3))
    x, y, z = map(sr.tensor, (a, b, c))
    kernel = sr.jit(lambda x, y, z: x + y * z)
    to_torch = sr.jit(lambda x, y, z: x + y * z, returns="torch")
    three_ops = sr.jit(lambda x, y, z: (x + y * z).tanh(), returns="torch")
    variables = [each.clone().requires_grad_() for each in (a, b, c)]
    calls: dict[str, Callable[[], object]] = {
        "torch.addcmul": lambda: torch.addcmul(a, b, c),
        "jit kernel": lambda: kernel(x, y, z),
        "sr.addcmul": lambda: sr.addcmul(x, y, z),
        "jit kernel on PyTorch tensors": lambda: kernel(a, b, c),
        "the same, returning PyTorch's": lambda: to_torch(a, b, c),
        "autograd.Function and backward": lambda: torch.autograd.grad(ThreeOps.apply(*variables), variables, a),
        "jit kernel and backward": lambda: torch.autograd.grad(three_ops(*variables), variables, a),
    }
    for name, call in calls.items():
        print(f"{name:32}{microseconds(call):8.2f} us")
    print(f"{'import serrate':32}{import_milliseconds():8.1f} ms")
    print(f"{'growth over a million calls':32}{growth_kib(calls['jit kernel']):8} KiB")


if __name__ == "__main__":
    main()
