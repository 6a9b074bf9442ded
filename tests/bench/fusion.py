"""Times seeded random programs fused, and function by function. Exits with 1 if fusion makes one much slower.

Times are one thread's. A program that looks slower is timed again, since a shared machine only ever adds time.
"""

import argparse
import random
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from data import Data, M

import serrate as sr

SLOWER = 1.25

# Each is one function. A is the latest value and B any earlier one; a step whose shapes do not fit is drawn again.
ELEMENTWISE = [
    "A + B",
    "A * B",
    "A - B",
    "maximum(A, B)",
    "A * 0.5",
    "abs(A)",
    "tanh(A)",
    "sin(A)",
    "sigmoid(A)",
    "gelu(A)",
]
ALONG_A_DIMENSION = [
    *("A.sum(D, keepdim=True)", "A.amax(D, keepdim=True)", "A.mean(D, keepdim=True)", "A.var(D, keepdim=True)"),
    *("softmax(A, D)", "A.cumsum(D)", "A.cummax(D).values", "linear_scan(0.5, A, D)", "A.flip(D)", "A.roll(1, D)"),
    *("A.diff(dim=D)", "cat((A, B), D)"),
]
WITHIN_ROWS = [
    *("A[:, 1:]", "A[:, ::2]", "A[:, :3]", "masked_select(A, B > -0.5, dim=1)", "masked_select(A, A < 1, dim=1)"),
    *("gather(A, 1, B.argmax(1, keepdim=True), default=0)", "A.topk(2, 1).values"),
    *("pad(A, (1, 1))", "A.transpose(0, 1)"),
]  # fmt: skip
STEPS = 2 * ELEMENTWISE + ALONG_A_DIMENSION + WITHIN_ROWS

# The mean length of dimension 1, whether it is ragged, and the width of a dimension after it.
SHAPES = [(4, True, 0), (20, True, 0), (500, True, 0), (20, True, 3), (20, True, 64), (12, False, 0), (1000, False, 0)]


def arguments(values: Any, length: int, is_ragged: bool, width: int) -> list[sr.Tensor]:
    items = len(values) // 2 // max(width, 1)
    offsets = Data(1).offsets(items, length) if is_ragged else np.arange(0, items, length)
    offsets = offsets[offsets <= items]
    inner = [width] if width else []
    both = [part[: offsets[-1] * max(width, 1)].reshape(-1, *inner) for part in np.split(values, 2)]
    return [sr.ragged(x, offsets) if is_ragged else sr.from_dlpack(x.reshape(-1, length)) for x in both]


def kernel_of(step: str) -> Callable[..., Any]:
    return sr.compile(f"def f(A, B): return {step}")


class Program:
    def __init__(self, seed: int, small: Any) -> None:
        dice = random.Random(seed)
        self.shape = dice.choice(SHAPES)
        self.steps: list[tuple[str, int]] = []  # each with the number of its B
        values, count = arguments(small, *self.shape), dice.randint(3, 8)
        while len(self.steps) < count:
            step = dice.choice(STEPS).replace("D", str(dice.choice([1, 1, 1, -1, 0])))
            other = dice.randrange(len(values))
            try:
                result = self.run_step(step, values[-1], values[other])
            except (RuntimeError, IndexError, ValueError, NotImplementedError):
                continue
            if 0 < result.numel() <= len(small):
                values.append(result)
                self.steps.append((step, other))

    kernels: dict[str, Callable[..., Any]] = {}  # noqa: RUF012

    def run_step(self, step: str, latest: sr.Tensor, other: sr.Tensor) -> Any:
        if step not in self.kernels:
            self.kernels[step] = kernel_of(step)
        return self.kernels[step](latest, other if "B" in step else 0)

    def step_by_step(self, *values: sr.Tensor) -> Any:
        for step, other in self.steps:
            values = (*values, self.run_step(step, values[-1], values[other]))
        return values[-1]

    def source(self) -> str:
        lines = [
            f"v{at + 2} = " + step.replace("A", f"v{at + 1}").replace("B", f"v{other}")
            for at, (step, other) in enumerate(self.steps)
        ]
        return "def f(v0, v1):\n    " + "\n    ".join([*lines, f"return v{len(lines) + 1}"])


def seconds(call: Callable[..., Any], args: list[sr.Tensor], count: int) -> float:
    times = []
    for _ in range(count):
        start = time.thread_time()
        call(*args)
        times.append(time.thread_time() - start)
    return min(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, default=range(300))
    parser.add_argument("--items", type=int, default=8 * M, help="in each of the two arguments")
    options = parser.parse_args()
    sr.set_num_threads(1)
    values = Data(1).fixed(2 * options.items)
    large = {shape: arguments(values, *shape) for shape in SHAPES}
    ratios = []
    for seed in options.seeds:
        program = Program(seed, values[: 2 * 8192])
        calls = sr.compile(program.source()), program.step_by_step
        for count in 2, 5:
            fused, apart = (seconds(call, large[program.shape], count) for call in calls)
            if fused <= SLOWER * apart:
                break
        else:
            print(
                f"# seed {seed}, shape {program.shape}: {fused / apart:.2f}x, {1e3 * fused:.1f} ms\n{program.source()}",
                flush=True,
            )
        ratios.append(fused / apart)
    slower_count = sum(ratio > SLOWER for ratio in ratios)
    print(f"Fused over step by step: geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}.")
    print(f"{slower_count} of {len(ratios)} are over {SLOWER}.")
    return slower_count > 0


if __name__ == "__main__":
    sys.exit(main())
