"""Libraries for GPUs, on the stand-in for CUDA's driver and on whatever OpenCL offers."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from conftest import COMMAND, EXAMPLE, NATIVE, ROOT, build, run

pytestmark = pytest.mark.usefixtures("stand_in")

PROJECT = """\
cmake_minimum_required(VERSION 3.16)
project(on_devices C)
find_package(serrate REQUIRED)
serrate_add_library(recent SOURCE sums.py SIGNATURES "(float32[n, *])" "(int32[4, 8])" TARGET cuda:sm_90,sm_80)
serrate_add_library(old SOURCE sums.py SIGNATURES "(float32[n, *])" TARGET cuda)
serrate_add_library(portable SOURCE sums.py SIGNATURES "(float32[n, *])" TARGET spirv)
serrate_add_library(host SOURCE sums.py SIGNATURES "(float32[n, *])")
serrate_add_library(small SOURCE sums.py SIGNATURES "(float32[4, 8])" TARGET cuda)
add_executable(on_devices on_devices.c)
target_link_libraries(on_devices recent old portable host)
"""


@pytest.fixture(scope="module")
def built(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("devices")
    (folder / "sums.py").write_text("def sums(x):\n    return x.sum(1)\n")
    (folder / "CMakeLists.txt").write_text(PROJECT)
    shutil.copy(Path(__file__).with_name("on_devices.c"), folder)
    flags = "-DCMAKE_C_FLAGS=-Wall -Wextra -Werror -Wno-missing-field-initializers"
    NATIVE.compile(folder, folder / "build", f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_BUILD_TYPE=Debug", flags)
    run("cmake", "--build", folder / "build", "--target", "recent_selftest", "portable_selftest", "small_selftest")
    return folder / "build"


def outcomes(built, device):
    """Those of the libraries recent, old, portable and host, without the advice that ends a message."""
    return [line.partition(";")[0] for line in run(built / "on_devices", device).splitlines()]


def test_on_cuda(built):
    assert outcomes(built, "cuda") == [
        "3 4",
        "3 4",
        "portable_sums was built for spirv, but its arguments are on cuda:0",
        "host_sums was built for the CPU, but its arguments are on cuda:0",
    ]
    needed = re.findall(r"NEEDED.*\[(.*?)[.-]", run("readelf", "--dynamic", built / "on_devices"))
    assert set(needed) <= {"libc", "libm", "ld"}


def test_nothing_falls_back_to_the_cpu(built):
    assert outcomes(built, "cpu") == [
        "recent_sums was built for cuda, but its arguments are on the CPU",
        "old_sums was built for cuda, but its arguments are on the CPU",
        "portable_sums was built for spirv, but its arguments are on the CPU",
        "3 4",
    ]


def test_on_opencl(built):
    if "opencl:0" not in run(COMMAND, "info") and "SERRATE_TEST_NEEDS_DEVICES" not in os.environ:
        pytest.skip("OpenCL has no suitable device")
    recent, _, portable, _ = outcomes(built, "opencl")
    assert (recent, portable) == ("recent_sums was built for cuda, but its arguments are on opencl:0", "3 4")
    assert run(built / "portable_build/selftest").endswith("1 passed, 0 failed, 0 skipped\n")


def test_a_gpu_older_than_all_targets(built, monkeypatch):
    monkeypatch.setenv("STAND_IN_CAPABILITY", "75")
    refusal = "recent_sums was built for sm_80 and later, but cuda:0 (Simulated GPU 0) is sm_75"
    assert outcomes(built, "cuda")[:2] == [refusal, "3 4"]
    assert refusal in run(built / "recent_build/selftest", status=1)


@pytest.mark.parametrize(("capability", "best"), [(80, "sm_80"), (89, "sm_80"), (90, "sm_90"), (120, "sm_90")])
def test_the_best_ptx_is_loaded(built, tmp_path, monkeypatch, capability, best):
    """In a copy of the program, that PTX alone is spoilt."""
    program = Path(shutil.copy(built / "on_devices", tmp_path))
    program.write_bytes(program.read_bytes().replace(f".target {best}".encode(), f".spoilt {best}".encode()))
    monkeypatch.setenv("STAND_IN_CAPABILITY", str(capability))
    assert outcomes(built, "cuda")[0] == "3 4"
    assert "while loading a kernel" in outcomes(tmp_path, "cuda")[0]


def test_selftest_tries_each_target_that_the_gpu_can_run(built, monkeypatch):
    selftest = built / "recent_build/selftest"
    monkeypatch.setenv("STAND_IN_DEVICES", "2")
    assert run(selftest, "--device", "cuda:1") == "on cuda:1 (Simulated GPU 1)\n4 passed, 0 failed, 0 skipped\n"
    monkeypatch.setenv("STAND_IN_CAPABILITY", "86")
    assert run(selftest) == "on cuda:0 (Simulated GPU 0)\n2 passed, 0 failed, 0 skipped\n"
    monkeypatch.setenv("STAND_IN_DEVICES", "0")
    assert "CUDA is not available" in run(selftest, status=1)


def test_selftest_sees_a_wrong_answer(built, tmp_path):
    selftest = Path(shutil.copy(built / "recent_build/selftest", tmp_path))
    selftest.write_bytes(selftest.read_bytes().replace(b"add.rn.f32", b"sub.rn.f32"))
    output = run(selftest, status=1)
    assert "FAILED sums(x=float32[n, *]), GPU level 90: result 0 has" in output
    assert output.endswith("2 passed, 2 failed, 0 skipped\n")


def test_selftest_times_a_variant(built):
    _, _, timing = run(built / "small_build/selftest", "--bench").splitlines()
    assert float(timing.split()[0]) > 0 and timing.endswith("sums(x=float32[4, 8])")


@pytest.mark.parametrize(("target", "cpus"), [("cuda:sm_90,sm_80", ["sm_80", "sm_90"]), ("spirv", ["generic"])])
def test_the_same_bytes_on_any_number_of_threads(tmp_path, monkeypatch, target, cpus):
    """LLVM's SPIR-V back end, left to itself, mixes up the modules of one process."""
    projects = []
    for threads in "1", "4":
        monkeypatch.setenv("SERRATE_NUM_THREADS", threads)
        folder = tmp_path / threads
        build(EXAMPLE / "operators.py", "ops", folder, "--sig-file", EXAMPLE / "signatures.txt", "--target", target)
        projects.append({path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()})
    assert projects[0] == projects[1]
    assert json.loads(projects[0][Path("manifest.json")])["cpus"] == cpus


def test_conformance_on_cuda():
    cases = ROOT / "tests/conformance"
    files = [cases / f"{name}.jsonl" for name in ("pitfalls", "ragged")]
    options = ["--every", "5", "--target", "cuda:sm_90", "--device", "cuda"]
    output = run(sys.executable, cases / "check_library.py", COMMAND, *files, *options)
    passed, errors = map(int, re.search(r"(\d+) passed, 0 failed; (\d+) expect errors", output).groups())
    assert passed - errors >= 40 and errors >= 8
