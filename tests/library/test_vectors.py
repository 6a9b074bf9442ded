"""SVE, RISC-V's V, and Arm's float16 and dot products, on CPUs that QEMU plays; and the names that ask for them."""

import functools
import json
import os
import re

import pytest

from conftest import COMMAND, ROOT, Machine, build, check_conformance, is_full_run, run

ARM, RISCV = Machine("aarch64"), Machine("riscv64")

KERNELS = """
def halves(x, y):
    return relu(x * y + x) / y - 0.5, x * 0.1
def bytes(x, y):
    return (x.int() * y.int()).sum(1), (x.int() * y.int()).sum(1, dtype=int32)
def kept_bytes(x):
    return masked_select(x, x != 3, dim=1).sum(1), (x * x).sum(1)
def rows(x):
    return softmax(x, 1), x.trunc(), masked_select(x.long(), x > 0, dim=1)
"""
SIGNATURES = [
    "halves(float16[99], float16[99])",
    "bytes(int8[2, 203], int8[2, 203])",
    "bytes(uint8[2, 203], uint8[2, 203])",
    "bytes(uint8[2, 203], int8[2, 203])",
    "kept_bytes(int8[2, 203])",
    "rows(float32[n, *])",
]
LIBRARY_CPUS = {ARM: "cortex-a55,generic,+sve,neoverse-v1,a64fx", RISCV: "+v,+zvl256b,sifive-x280"}


def sve(bits):
    return f"max,sve-default-vector-length={bits // 8}"


def riscv_v(bits):
    return f"rv64,v=true,vext_spec=v1.0,vlen={bits}"


def emulator(machine, cpu):
    return [*(machine.runner or [f"qemu-{machine.processor}"]), "-cpu", cpu]


@pytest.mark.parametrize(
    ("machine", "named", "cpu", "is_sampled"),
    [
        (ARM, "neoverse-v1", sve(256), True),
        (ARM, "neoverse-v2", sve(128), False),
        (ARM, "a64fx", sve(512), False),
        (RISCV, "+v", riscv_v(128), True),
        (RISCV, "sifive-x280", riscv_v(512), False),
    ],
)
def test_conformance(machine, named, cpu, is_sampled):
    if not is_sampled and not is_full_run():
        pytest.skip("only in a full run")
    runner = " ".join(emulator(machine, cpu))
    check_conformance(f"{machine.target}:{named}", machine.cc, "--cflags=-O0", "--runner", runner)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "kernels.py"
    path.write_text(KERNELS)
    return path


@pytest.fixture(scope="module")
def selftest(source, tmp_path_factory):
    """That of a library for several CPUs."""

    @functools.cache
    def built_for(machine):
        folder = tmp_path_factory.mktemp(machine.processor)
        build(source, "lib", folder, "--sig", *SIGNATURES, "--target", f"{machine.target}:{LIBRARY_CPUS[machine]}")
        machine.compile(folder, folder / "build", "-DCMAKE_BUILD_TYPE=None")
        return folder / "build/selftest"

    return built_for


@pytest.mark.parametrize(
    ("machine", "cpus_and_target_counts"),
    [
        (ARM, {"cortex-a76": 1, sve(128): 2, sve(256): 3, "a64fx": 2, sve(2048): 4}),
        (RISCV, {riscv_v(256): 1, riscv_v(512): 2, riscv_v(1024): 2}),
    ],
)
def test_a_cpu_gets_all_the_code_that_it_can_run(selftest, machine, cpus_and_target_counts):
    cases_per_target = set()
    for cpu, target_count in cpus_and_target_counts.items():
        passed = re.fullmatch(r"(\d+) passed, 0 failed, 0 skipped\n", run(*emulator(machine, cpu), selftest(machine)))
        cases_per_target.add(int(passed[1]) / target_count)
    assert len(cases_per_target) == 1


@pytest.mark.parametrize(
    ("machine", "cpu", "message"),
    [
        (ARM, "cortex-a53", "was built for dot products (+dotprod), which this CPU lacks"),
        (RISCV, "rv64", "was built for the vector extension V, which this CPU lacks"),
        (RISCV, riscv_v(128), "was built for vectors of 256 bits or more, but this CPU's have 128"),
    ],
)
def test_a_lesser_cpu_gets_an_error(selftest, machine, cpu, message):
    assert message in run(*emulator(machine, cpu), selftest(machine), status=1)


def assembly(source, signature, target):
    return run(COMMAND, "explain", source, "--sig", signature, "--stage", "asm", "--target", target)


@pytest.mark.parametrize(
    ("target", "signature", "present", "absent"),
    [
        ("aarch64:cortex-a55", SIGNATURES[0], r"fdiv\s+v\d+\.[48]h", r"fdiv\s+v\d+\.4s|fmla"),
        ("aarch64:cortex-a55,-fullfp16", SIGNATURES[0], r"fdiv\s+v\d+\.4s", r"fdiv\s+v\d+\.[48]h"),
        ("aarch64:+dotprod", "bytes(int8[n, m], int8[n, m])", "sdot", "udot"),
        ("aarch64:neoverse-v1", "bytes(uint8[n, m], uint8[n, m])", "udot", "sdot"),
        ("aarch64:neoverse-v1", SIGNATURES[-1], "vl8", "vl16"),
        ("arm64-linux-gnu+sve512", SIGNATURES[-1], "vl16", "fcvtzu"),
        ("aarch64:neoverse-v1+nosve", SIGNATURES[-1], r"v\d+\.4s", r"z\d+\.s"),
        ("riscv64:sifive-u74+v", SIGNATURES[-1], "vfmadd|vfmacc", "vfcvt.rtz"),
        ("riscv64:sifive-x280,-v", SIGNATURES[-1], "fmadd", "vset"),
    ],
)
def test_instructions(source, target, signature, present, absent):
    code = assembly(source, signature, target)
    assert re.search(present, code) and not re.search(absent, code)


def test_llvm_knows_every_cpu():
    """It warns of one that it does not."""
    families = {"X86": "x86_64", "AARCH64": "aarch64", "RISCV": "riscv64"}
    groups = re.findall(r"CPUS\(TARGET_(\w+),.*?\n(.*?)\)", (ROOT / "codegen/llvm/cpus.def").read_text(), re.DOTALL)
    targets = [f"{families[family]}:{name}" for family, names in groups for name in re.findall(r"[\w.-]+", names)]
    assert len(targets) > 150
    for target in targets[:: int(os.environ.get("SERRATE_TEST_EVERY", "1"))]:
        words = ["-e", "x + 1", "--sig", "(x=float32[n])", "--stage", "asm", "--target", target]
        assert "recognized" not in run(COMMAND, "explain", *words)


@pytest.mark.parametrize(
    ("target", "names"),
    [
        ("aarch64-linux-android29:cortex-a55", ["cortex-a55"]),
        ("arm64-linux-gnu:+sve,+aes,cortex-a53+crc", ["cortex-a53", "generic+fullfp16+sve"]),
        ("riscv64-linux-gnu:generic,+rva23u64+zvl4096b", ["generic-rv64+v+zvl512b"]),
    ],
)
def test_the_manifest_names_the_cpus(source, tmp_path, target, names):
    build(source, "lib", tmp_path, "--sig", SIGNATURES[0], "--target", target)
    assert json.loads((tmp_path / "manifest.json").read_text())["cpus"] == names


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("aarch64:neoverse-v9", "unknown CPU 'neoverse-v9' for aarch64; the known ones include: neoverse-v"),
        ("aarch64:+sve3", "unknown feature 'sve3' for aarch64"),
        ("aarch64:generic+", "unknown feature ''"),
        ("aarch64:generic,-neon", "'neon' cannot be taken from aarch64"),
        ("aarch64:cortex-a55,cortex-a76", "cannot have both cortex-a55 and cortex-a76"),
        ("riscv64:+sve", "unknown feature 'sve' for riscv64"),
        ("x86_64:+avx2", "name a level, such as x86-64-v3"),
    ],
)
def test_refusals(source, tmp_path, target, message):
    words = ["--name", "lib", "-o", tmp_path, "--sig", SIGNATURES[0], "--target", target]
    assert message in run(COMMAND, "build", source, *words, status=1)
