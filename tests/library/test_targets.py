"""The example's library and the conformance cases, on each architecture."""

import functools
import re

import pytest

from conftest import EXAMPLE, NATIVE, Machine, check_conformance, run

EXAMPLE_OUTPUT = """\
addcmul: 6 -3 53 -46
addcmul_out: 6 -3 53 -46
addcmul_: 6 -3 53 -46
softmax: 0.5 0.5 0.09003 0.2447 0.6652
embedding_bag: 101 202 0 0 10 20
with a bad id: operators.py:26:17: subscript out of range: index 3 is out of bounds"""


def passed_count(output):
    return int(re.fullmatch(r"(\d+) passed, 0 failed, 0 skipped\n", output)[1])


@pytest.fixture(scope="module")
def example(prefix, tmp_path_factory):
    """Builds the example by serrate_add_library(), once for each machine, and gives the folder."""

    @functools.cache
    def built_for(machine):
        folder = tmp_path_factory.mktemp(machine.processor)
        machine.compile(EXAMPLE, folder, f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_C_FLAGS=-Wall -Wextra -Werror")
        run("cmake", "--build", folder, "--target", "ops_selftest")
        return folder

    return built_for


@pytest.mark.parametrize("processor", ["x86_64", "aarch64", "riscv64"])
def test_example(example, processor):
    machine = Machine(processor)
    folder = example(machine)
    assert run(*machine.runner, folder / "call_operators").startswith(EXAMPLE_OUTPUT)
    assert passed_count(run(*machine.runner, folder / "ops_build/selftest")) >= 21
    needed = re.findall(r"NEEDED.*\[(.*?)[.-]", run("readelf", "--dynamic", folder / "call_operators"))
    assert set(needed) <= {"libc", "libm", "ld"}


def test_an_older_cpu_gets_only_the_code_that_it_can_run(example):
    machine = Machine("x86_64")
    selftest = example(machine) / "ops_build/selftest"
    qemu = machine.runner or ["qemu-x86_64"]
    baseline = passed_count(run(*qemu, "-cpu", "qemu64", selftest))
    assert passed_count(run(*qemu, "-cpu", "max,-avx2", selftest)) == baseline
    assert passed_count(run(*qemu, "-cpu", "max", selftest)) >= 2 * baseline


def test_selftest_times_each_variant(example):
    lines = run(example(NATIVE) / "ops_build/selftest", "--bench").splitlines()[1:]
    assert len(lines) == 20
    assert all(float(line.split()[0]) > 0 for line in lines)
    assert "Usage" in run(example(NATIVE) / "ops_build/selftest", "--bnech", status=2)


def test_conformance_on_aarch64():
    machine = Machine("aarch64")
    check_conformance(machine.target, machine.cc, "--cflags=-O0", "--runner", " ".join(machine.runner))
