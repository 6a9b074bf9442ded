#!/usr/bin/env python3
"""Prints the instructions that kernels take for each element on AArch64 and RISC-V, as QEMU counts them.

Each figure is the difference between calls on 4,096 and on 2,048 elements, so it leaves out a call's fixed cost.
"""

import argparse
import functools
import os
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ELEMENTS_MORE = 2048
KERNELS = [
    ("x * y + x", "float32[n]"),
    ("x * y + x", "float16[n]"),
    ("(x.int() * y.int()).sum()", "int8[n]"),
    ("gelu(x)", "float32[n]"),
    ("tan(x)", "float32[n]"),
    ("pow(x, y)", "float64[n]"),
    ("erfc(x)", "float64[n]"),
    ("x.sum(1)", "float32[n, *]"),
    ("softmax(x, 1)", "float32[n, *]"),
    ("masked_select(x, x > 2, dim=1)", "float32[n, *]"),
]
RISCV_V = "rv64,v=true,vext_spec=v1.0,vlen="
# Each with its architecture, and the CPU that QEMU plays.
CPUS = {
    "cortex-a53": ("aarch64", "cortex-a53"),
    "cortex-a55": ("aarch64", "cortex-a76"),
    "neoverse-v2": ("aarch64", "max,sve128=on"),
    "neoverse-v1": ("aarch64", "max,sve256=on"),
    "sifive-u74": ("riscv64", "rv64"),
    "sifive-p670": ("riscv64", RISCV_V + "128"),
    "sifive-x280": ("riscv64", RISCV_V + "512"),
}


def write_sources(folder: Path) -> None:
    (folder / "kernels.py").write_text("".join(f"def f{i}(x, y): return {k[0]}\n" for i, k in enumerate(KERNELS)))
    (folder / "signatures.txt").write_text("".join(f"f{i}({k[1]}, {k[1]})\n" for i, k in enumerate(KERNELS)))
    rows = [f"{{ops_f{i}, SERRATE_{k[1].split('[')[0].upper()}, {int('*' in k[1])}}}," for i, k in enumerate(KERNELS)]
    (folder / "main.c").write_text(
        f'#include <ops.h>\n#include "{HERE}/instructions.c"\n'
        f"const counted_kernel counted_kernels[] = {{{''.join(rows)} {{0}}}};\n"
    )


def build_program(serrate: Path, cpu: str, folder: Path) -> Path:
    """The CPUs of an architecture share a project, so that the runtime is compiled once."""
    architecture = CPUS[cpu][0]
    cc, project = f"{architecture}-linux-gnu-gcc", folder / architecture
    run = functools.partial(subprocess.run, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    target = ["--target", f"{architecture}-linux-gnu:{cpu}"]
    run([serrate, "build", "kernels.py", "--name", "ops", "--sig-file", "signatures.txt", "-o", project, *target])
    run(["cmake", "-S", project, "-B", project / "build", "-G", "Ninja", f"-DCMAKE_C_COMPILER={cc}"])
    run(["cmake", "--build", project / "build", "--target", "ops"])
    run(
        [
            cc,
            "-O2",
            "-static",
            "main.c",
            f"-I{project}/include",
            project / "build/libops.a",
            "-lm",
            "-pthread",
            "-o",
            cpu,
        ],
        stderr=subprocess.DEVNULL,
    )
    return folder / cpu


def count(program: Path, cpu: str) -> list[float]:
    """QEMU logs a line for each instruction, which ends in its function's name."""
    architecture, played = CPUS[cpu]
    command = [f"qemu-{architecture}", "-cpu", played, "-singlestep", "-d", "exec,nochain", str(program)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env={**os.environ, "SERRATE_NUM_THREADS": "1"}) as qemu:
        assert qemu.stderr
        marks = [number for number, line in enumerate(qemu.stderr) if line.endswith(b" mark\n")]
    if qemu.returncode:
        raise subprocess.CalledProcessError(qemu.returncode, command)
    calls = [end - begin for begin, end in zip(marks[::2], marks[1::2], strict=True)]
    return [(more - fewer) / ELEMENTS_MORE for fewer, more in zip(calls[1::3], calls[2::3], strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cpus", nargs="*", default=list(CPUS), metavar="CPU", help=f"of {', '.join(CPUS)}")
    parser.add_argument("--serrate", type=Path, default=HERE.parents[1] / "build/serrate", help="the command")
    settings = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write_sources(Path(scratch))
        columns = [count(build_program(settings.serrate.resolve(), cpu, Path(scratch)), cpu) for cpu in settings.cpus]
    print("| Kernel | Argument |", *(f"`{cpu}` |" for cpu in settings.cpus))
    print("|---" * (len(settings.cpus) + 2) + "|")
    for (source, argument), *figures in zip(KERNELS, *columns, strict=True):
        print(f"| `{source}` | `{argument}` |", *(f"{figure:.2f} |" for figure in figures))


if __name__ == "__main__":
    main()
