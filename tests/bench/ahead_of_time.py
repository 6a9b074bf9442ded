#!/usr/bin/env python3
"""Measures ahead-of-time libraries: their speed beside the JIT, the time to build 100 variants, and their size."""

import argparse
import resource
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCE = """\
import torch
def addcmul(x, a, b): return torch.addcmul(x, a, b, value=0.5)
def gelu(x): return torch.gelu(x)
def layer_norm(x): return torch.layer_norm(x, x.shape[1:])
def ragged_softmax(x): return torch.softmax(x, 1)
def ragged_sum(x): return x.sum(1)
def embedding_bag(table, ids): return table[ids].sum(1)
"""
TIMED = {
    "addcmul": "(float32[n, d], float32[n, d], float32[n, d])",
    "gelu": "(float32[n, d])",
    "layer_norm": "(float32[n, 768])",
    "ragged_softmax": "(float32[n, *])",
    "ragged_sum": "(float32[n, *])",
    "embedding_bag": "(float32[n, 64], int32[b, *])",
}
TARGETS = ["host", "x86_64-linux-gnu", "aarch64-linux-gnu", "riscv64-linux-gnu", "cuda:sm_90", "spirv"]
FLOATS = "{float16,bfloat16,float32,float64}"
HUNDRED = [
    f"addcmul({FLOATS}[n, d], {FLOATS}[n, d], {FLOATS}[n, d])",
    f"addcmul({FLOATS}[n, d], {{int32,float32}}[n, 1], float32[1, d])",
    f"gelu({FLOATS}[n, d])",
    f"layer_norm({FLOATS}[n, 768])",
    f"ragged_softmax({FLOATS}[n, *])",
    "ragged_sum({bool,uint8,int32,int64,float16,bfloat16,float32,float64}[n, *])",
    f"embedding_bag({FLOATS}[n, d], {{int32,int64}}[b, *])",
]


class Workshop:
    def __init__(self, serrate: Path, folder: Path) -> None:
        self.serrate, self.folder = serrate, folder
        (folder / "kernels.py").write_text(SOURCE)

    def run(self, *command: str | Path) -> str:
        return subprocess.check_output(command, cwd=self.folder, text=True)

    def build(self, name: str, target: str, signatures: list[str]) -> str:
        options = ["--name", name, "--target", target, "-o", name, "--sig", *signatures]
        return self.run(self.serrate, "build", "kernels.py", *options)

    def compile(self, name: str) -> None:
        self.run("cmake", "-S", name, "-B", f"{name}/build")
        self.run("cmake", "--build", f"{name}/build", "--target", name)

    def link(self, program: str, *words: str | Path) -> Path:
        flags = ["-O2", "-s", "-Wl,--gc-sections", f"-I{ROOT}", f"-I{ROOT}/include"]
        sources = [ROOT / "tests/bench" / name for name in ("ahead_of_time.c", "support.c")]
        self.run("cc", *flags, *sources, *words, "-lm", "-pthread", "-o", program)
        return self.folder / program

    def link_library(self, name: str, kernel: str) -> Path:
        return self.link(f"{name}_{kernel}", f"-DLIBRARY_FUNCTION={name}_{kernel}", f"{name}/build/lib{name}.a")


def compare_with_jit(shop: Workshop, rounds: int) -> None:
    shop.build("timed", "host", [kernel + signature for kernel, signature in TIMED.items()])
    shop.compile("timed")
    jit = shop.link("jit", shop.serrate.with_name("libserrate.so"), f"-Wl,-rpath,{shop.serrate.parent}")
    print("| Kernel | JIT, ms | Library, ms | Ratio |\n|---|---|---|---|")
    for kernel in TIMED:
        programs = [jit, shop.link_library("timed", kernel)]
        times = [[float(shop.run(program, SOURCE, kernel)) for program in programs] for _ in range(rounds)]
        by_jit, by_library = map(min, zip(*times, strict=True))
        print(f"| {kernel} | {by_jit * 1e3:.2f} | {by_library * 1e3:.2f} | {by_library / by_jit:.2f} |", flush=True)


def time_builds(shop: Workshop) -> None:
    print("\n| 100 variants for | Seconds | CPU seconds |\n|---|---|---|")
    for number, target in enumerate(TARGETS):
        start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        assert "100 variants" in shop.build(f"hundred{number}", target, HUNDRED)
        seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        print(f"| {target} | {seconds:.1f} | {cpu_seconds:.1f} |", flush=True)


def measure_size(shop: Workshop) -> None:
    shop.build("single", f"{shop.run('uname', '-m').strip()}-linux-gnu", ["ragged_softmax(float32[n, *])"])
    shop.compile("single")
    size_bytes = shop.link_library("single", "ragged_softmax").stat().st_size
    print(f"\nA stripped program with ragged softmax, for every CPU of this architecture: {size_bytes / 1e3:.0f} kB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("serrate", nargs="?", type=Path, default=ROOT / "build/serrate")
    parser.add_argument("--rounds", type=int, default=3, help="processes for each timing, of which the fastest counts")
    settings = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        shop = Workshop(settings.serrate.resolve(), Path(folder))
        compare_with_jit(shop, settings.rounds)
        time_builds(shop)
        measure_size(shop)


if __name__ == "__main__":
    main()
