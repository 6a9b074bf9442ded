#!/usr/bin/env python3
"""Compiles tools/chores.cu to runtime/device/cuda_chores.h, so that building Serrate needs no Clang.

With --check it changes nothing, and fails if that file is out of date.
"""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
OUTPUT = ROOT / "runtime/device/cuda_chores.h"
HEADING = "/* Generated from tools/chores.cu by tools/make_chores.py. */\n/* clang-format off */\n"
COMMAND = [
    *("clang-22", "-x", "cuda", "--cuda-device-only", "--cuda-gpu-arch=sm_70", "--cuda-feature=+ptx70"),
    *("-nocudainc", "-nocudalib", "--cuda-path=/nonexistent", "-ffreestanding", "-O2", "-Wall", "-Werror"),
    *("-I.", "-S", "tools/chores.cu", "-o", "-"),
]


def make_text() -> str:
    ptx = subprocess.run(COMMAND, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    code = " ".join(word for line in ptx.splitlines() for word in line.partition("//")[0].split())
    lines = [""]
    for statement in code.replace('"', '\\"').replace("; ", ";\n").splitlines():
        if len(lines[-1]) + len(statement) > 116:
            lines.append("")
        lines[-1] += statement
    return HEADING + "".join(f'"{line}\\n"\n' for line in lines if line)


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        OUTPUT.write_text(make_text())
    elif OUTPUT.read_text() != make_text():
        sys.exit(f"{OUTPUT.name} is out of date: run tools/make_chores.py")
