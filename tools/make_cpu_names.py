"""Writes codegen/llvm/cpus.def: LLVM's names of CPUs and features, and what each has that generated code can use.

LLVM's C API does not list them, so this asks Clang. Run it after moving to a newer LLVM.
"""

import re
import subprocess
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

Macros = dict[str, str]

HEADER = """/* LLVM's names of CPUs and features, in groups that offer the same. Written by tools/make_cpu_names.py.
 * A row has a family, x86-64's level or a set of cpu_offers, the bits of a vector unless zero, and the names. */
"""
X86_LEVELS = [
    ["SSE3", "SSSE3", "SSE4_1", "SSE4_2", "POPCNT", "LAHF_SAHF"],
    ["AVX2", "BMI", "BMI2", "F16C", "FMA", "LZCNT", "MOVBE"],
    ["AVX512F", "AVX512BW", "AVX512CD", "AVX512DQ", "AVX512VL"],
]
ARM_OFFERS = {"FP16_VECTOR_ARITHMETIC": "FP16", "DOTPROD": "DOT", "SVE": "SCALABLE", "SVE2": "SVE2"}
# LLVM leaves the length open. These are the CPUs whose makers give more than the least, which is 128.
SVE_BITS = {"a64fx": 512, "neoverse-v1": 256}
# Where LLVM's name for a feature is not the one in Clang's -march.
ARM_SPELLINGS = {"fullfp16": "fp16", "neon": "simd", "fp-armv8": "fp", "mte": "memtag", "rand": "rng", "spe": "profile"}
RISCV_32_BIT_CPUS = {"andes-a25", "andes-a45", "andes-n45"}
RISCV_PROFILES = ["rva20u64", "rva22u64", "rva23u64", "rvb23u64"]
ARM_VERSIONS = ["8", *(f"8.{minor}" for minor in range(1, 10)), "9", *(f"9.{minor}" for minor in range(1, 7))]


def clang(architecture: str, *options: str) -> str | None:
    command = ["clang-22", f"--target={architecture}-linux-gnu", *options]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    return None if done.returncode else done.stdout + done.stderr


def macros_of(architecture: str, option: str) -> Macros | None:
    allowance = ["-menable-experimental-extensions"] if architecture == "riscv64" else []
    printed = clang(architecture, option, *allowance, "-dM", "-E", "-x", "c", "-")
    return dict(re.findall(r"#define (\w+) (.*)", printed)) if printed else None


def listed(architecture: str, kind: str) -> list[str]:
    printed = (clang(architecture, f"--print-supported-{kind}") or "").partition("Experimental")[0]
    return re.findall(r"^\s+([a-z][\w.-]*)(?: |$)", printed, re.MULTILINE)


def x86_row(name: str, macros: Macros) -> str:
    has = [all(f"__{feature}__" in macros for feature in level) for level in X86_LEVELS]
    return f"X86, {1 + [*has, False].index(False)}, 0"


def arm_row(name: str, macros: Macros) -> str:
    offers = [f"CPU_{offer}" for macro, offer in ARM_OFFERS.items() if f"__ARM_FEATURE_{macro}" in macros]
    return f"AARCH64, {' | '.join(offers) or 0}, {SVE_BITS.get(name, 0)}"


def riscv_row(name: str, macros: Macros) -> str | None:
    if name != "generic-rv64" and not all(f"__riscv_{letter}" in macros for letter in "mafdc"):
        return None
    if name in RISCV_32_BIT_CPUS or name.endswith("rv32"):
        return None
    if "__riscv_v" in macros:
        return f"RISCV, CPU_SCALABLE, {macros['__riscv_v_min_vlen']}"
    return f"RISCV, 0, {name[3:-1] if name.startswith('zvl') else 0}"


def rows(kind: str, architecture: str, options: dict[str, str], row_of: Callable[..., str | None]) -> Iterator[str]:
    groups = defaultdict(list)
    for name, option in options.items():
        if (macros := macros_of(architecture, option)) and (row := row_of(name, macros)):
            groups[row].append(name)
    for row, names in sorted(groups.items()):
        lines = textwrap.wrap(" ".join(names), 110, break_on_hyphens=False)
        yield f"{kind}(TARGET_{row},\n" + "\n".join(f'    "{line} "' for line in lines) + ")\n"


def main() -> None:
    def cpus(architecture: str, option: str) -> dict[str, str]:
        return {name: f"{option}={name}" for name in listed(architecture, "cpus")}

    arm = {name: f"-march=armv8-a+{name}" for name in listed("aarch64", "extensions")}
    arm |= {name: arm[spelling] for name, spelling in ARM_SPELLINGS.items()}
    arm |= {f"v{version}a": f"-march=armv{version}-a" for version in ARM_VERSIONS}
    riscv = {name: f"-march=rv64gc_{name}" for name in listed("riscv64", "extensions")}
    riscv |= {name: f"{option}_zve32x" for name, option in riscv.items() if name.startswith("zvl")}
    riscv |= dict.fromkeys(["m", "a", "f", "d", "c", "zicsr", "zifencei"], "-march=rv64gc")
    riscv |= {name: f"-march={name}" for name in RISCV_PROFILES}
    text = [
        *rows("CPUS", "x86_64", cpus("x86_64", "-march"), x86_row),
        *rows("CPUS", "aarch64", cpus("aarch64", "-mcpu"), arm_row),
        *rows("CPUS", "riscv64", cpus("riscv64", "-mcpu"), riscv_row),
        *rows("FEATURES", "aarch64", arm, arm_row),
        *rows("FEATURES", "riscv64", riscv, riscv_row),
    ]
    (Path(__file__).parents[1] / "codegen/llvm/cpus.def").write_text(HEADER + "".join(text))


if __name__ == "__main__":
    main()
