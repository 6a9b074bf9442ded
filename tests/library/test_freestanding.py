"""Libraries with no operating system: the example on bare metal, and the workspace."""

import re
import shutil
from pathlib import Path

import pytest

from conftest import COMMAND, ROOT, Machine, build, check_conformance, is_full_run, run

KERNELS = """
def keep(x): return masked_select(x, x > 0, dim=1)
def ranks(x): return x.argsort(1)
def pairs(x): return x[:, :, None] * x[:, None, :]
def count_up(x): return arange(x.sum().long())
def double_(x): return x.mul_(2)
def twice(x): return x * 2
def repeat(x): return x.repeat_interleave(x)
"""


@pytest.mark.parametrize("target", ["aarch64-none-elf", *(["c"] if is_full_run() else [])])
def test_the_example_needs_no_c_library_and_is_small(prefix, tmp_path, target):
    if not shutil.which("clang-22"):
        pytest.skip("there is no clang-22")
    example = ROOT / "examples/freestanding"
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DKERNEL_TARGET={target}", "-DCMAKE_C_FLAGS=-Wall -Wextra -Werror"]
    run("cmake", "-S", example, "-B", tmp_path, "-G", "Ninja", "--toolchain", "aarch64-none-elf.cmake", *options)
    run("cmake", "--build", tmp_path)
    printed = run("qemu-aarch64", tmp_path / "firmware")
    assert re.fullmatch(
        r"the workspace has 1600 bytes, but this call of sensors_peaks needs 2\d{3}\npeaks: 4 7 5\n", printed
    )
    code_bytes, data_bytes = map(int, run("size", tmp_path / "firmware").splitlines()[1].split()[:2])
    assert code_bytes + data_bytes < 32 * 1024

    # Even what this program leaves out.
    symbols = re.findall(
        r"^(\w+) ([A-Z]) ", run("nm", "-g", "-P", tmp_path / "sensors_build/libsensors.a"), re.MULTILINE
    )
    defined = {name for name, kind in symbols if kind != "U"}
    assert {name for name, _ in symbols} - defined <= {"memcpy", "memmove", "memset", "memcmp", "ldexp"}
    assert all(name.startswith(("serrate_", "sensors_")) for name in defined)


def test_the_workspace(tmp_path):
    (tmp_path / "k.py").write_text(KERNELS)
    signatures = [f"{name}(float32[n, *])" for name in re.findall(r"def (\w+)", KERNELS)[:-1]]
    build(
        tmp_path / "k.py", "lib", tmp_path, "--sig", *signatures, "repeat(int32[n])", "--target", "c", "--freestanding"
    )
    sources = [
        path for path in tmp_path.rglob("*.c") if not re.search("selftest|answers", path.parent.name + path.name)
    ]
    includes = ["-Iinclude", "-Isrc", "-Isrc/runtime/freestanding/atomics"]
    test = Path(__file__).with_name("workspace.c")
    run("cc", "-fsanitize=address", *includes, test, *sources, "-lcmocka", "-lm", "-o", "test", cwd=tmp_path)
    assert "PASSED" in run(tmp_path / "test")


@pytest.mark.skipif(not is_full_run(), reason="the example is the sample")
def test_conformance_on_bare_metal_code():
    """The objects follow the same ABI as Linux's, so a hosted program can call them."""
    machine = Machine("aarch64")
    check_conformance("aarch64-none-elf", machine.cc, "--freestanding", "--runner", " ".join(machine.runner))


@pytest.mark.parametrize("target", ["host", "aarch64-linux-gnu", "cuda"])
def test_other_targets_are_refused(tmp_path, target):
    (tmp_path / "k.py").write_text(KERNELS)
    words = [
        "--name",
        "lib",
        "-o",
        tmp_path / "lib",
        "--sig",
        "twice(float32[n])",
        "--target",
        target,
        "--freestanding",
    ]
    assert "is for the target c or aarch64-none-elf" in run(COMMAND, "build", tmp_path / "k.py", *words, status=1)


def test_building_again_leaves_no_file_of_the_other_runtime(tmp_path):
    (tmp_path / "k.py").write_text(KERNELS)
    for folder, is_freestanding in ("once", True), ("again", False), ("again", True):
        options = ["--sig", "twice(float32[n])", "--target", "c", *["--freestanding"] * is_freestanding]
        build(tmp_path / "k.py", "lib", tmp_path / folder, *options)
    once, again = ({path.name for path in (tmp_path / name).rglob("*.[ch]")} for name in ("once", "again"))
    assert once == again and "threads.c" not in again
