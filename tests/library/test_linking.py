"""Generated projects on this machine: their calls, their selftest, and what else a program may link."""

import re
import shutil
from pathlib import Path

import pytest

from conftest import COMMAND, NATIVE, ROOT, build, run

HERE = Path(__file__).parent
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]

# It also has names that the runtime uses inside.
BOTH = """
#include <first.h>
#include <second.h>
#include <stdio.h>

int memory_free, plan_run, error_write;

static void show(serrate_library_fn *function) {
    serrate_value x = serrate_named_value("x", serrate_float_value(3));
    serrate_tensor *result;
    serrate_layout layout;
    serrate_error err;
    if (function(&x, 1, &result, 1, NULL, &err) != SERRATE_OK) {
        puts(err.message);
        return;
    }
    layout.struct_size = sizeof layout;
    serrate_tensor_layout(result, &layout);
    printf("%g\\n", layout.dtype == SERRATE_FLOAT32 ? *(float *)layout.data : *(double *)layout.data);
    serrate_tensor_release(result);
}

int main(void) {
    show(first_f);
    show(second_f);
    return 0;
}
"""

TRAPPING = """
#define _GNU_SOURCE
#include <fenv.h>
#include <second.h>

int main(void) {
    serrate_layout layout = {sizeof layout, SERRATE_FLOAT32, 1, (int64_t[]){5}, .data = (float[]){1, 2, 3, 4, 5}};
    serrate_tensor *tensor, *result;
    if (serrate_tensor_wrap(&layout, NULL, NULL, &tensor, NULL) != SERRATE_OK)
        return 1;
    serrate_value x = serrate_tensor_value(tensor);
    fesetround(FE_DOWNWARD);
    feenableexcept(FE_ALL_EXCEPT);
    if (second_inverse(&x, 1, &result, 1, NULL, NULL) != SERRATE_OK)
        return 2;
    serrate_tensor_layout(result, &layout);
    return ((float *)layout.data)[2] != 0x1.555556p-2f || fetestexcept(FE_ALL_EXCEPT) || fegetround() != FE_DOWNWARD;
}
"""

ON_CUDA = """
#include <first.h>
#include <stdio.h>

int main(void) {
    serrate_layout layout = {sizeof layout, SERRATE_FLOAT32, 2, (int64_t[]){3, 8}, .device = "cuda"};
    serrate_tensor *tensor, *result;
    serrate_error err;
    if (serrate_tensor_create(&layout, &tensor, &err) == SERRATE_OK) {
        serrate_value x = serrate_tensor_value(tensor);
        if (first_g(&x, 1, &result, 1, NULL, &err) == SERRATE_OK)
            return 1;
    }
    return puts(err.message) < 0;
}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A user's project with two libraries that have a kernel of one name."""
    folder = tmp_path_factory.mktemp("two")
    (folder / 'a "b" ??= é*.py').write_text(
        'def f(x):\n    return x * 2  # */ "\\ ??/\ndef g(x):\n    return x[2].tan()\n'
    )
    (folder / "second.py").write_text(
        "def sums(x, by):\n    return (x // by).sum(1)\ndef inverse(x):\n    return 1 / x\n"
        "def f(x):\n    return x + 1\n"
    )
    build(folder / 'a "b" ??= é*.py', "first", folder / "first", "--sig", "f(float) # */ \\", "g(float32[n, 8])")
    build(
        folder / "second.py",
        "second",
        folder / "second",
        "--sig",
        "(float)",
        "sums(int64[n, *], int)",
        "inverse(float32[n])",
    )
    (folder / "both.c").write_text(BOTH)
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(both C)\nadd_subdirectory(first)\nadd_subdirectory(second)\n"
        "add_executable(both both.c)\ntarget_link_libraries(both first second)\n"
    )
    NATIVE.compile(folder, folder / "build")
    run("cmake", "--build", "build", "--target", "first_selftest", cwd=folder)
    return folder


def link_both(folder, *libraries, compiler=("cc", "-std=c99")):
    archives = ["build/first/libfirst.a", "build/second/libsecond.a"]
    includes = ["-Ifirst/include", "-Isecond/include"]
    inputs = [word for library in libraries for word in (archives if library == "ours" else [library])]
    flags = ["-lm", "-pthread", f"-Wl,-rpath,{COMMAND.parent},--gc-sections", "-s"]
    run(*compiler, *STRICT, "both.c", "-x", "none", *includes, *inputs, *flags, "-o", "linked", cwd=folder)
    return run(folder / "linked")


def test_two_libraries_in_one_program(built):
    assert run(built / "build/both") == "6\n4\n"
    assert link_both(built, "ours", compiler=("c++", "-std=c++11", "-x", "c++")) == "6\n4\n"
    assert (built / "linked").stat().st_size < 115_000


def test_a_library_brings_its_sorts_to_the_runtime_of_another(built, tmp_path):
    (tmp_path / "k.py").write_text(
        "def f(x):\n    y = (x - arange(9)).sort().values\n    return y[0] + (y * y).argsort()[0]\n"
    )
    build(tmp_path / "k.py", "second", tmp_path, "--sig", "(float)")
    NATIVE.compile(tmp_path, tmp_path / "build", "-DCMAKE_BUILD_TYPE=None")
    assert link_both(built, "build/first/libfirst.a", tmp_path / "build/libsecond.a") == "6\n0\n"


@pytest.mark.parametrize("name", ["libserrate.so", "libserrate_runtime.a"])
def test_serrate_itself_beside_them(built, name):
    assert link_both(built, COMMAND.with_name(name), "ours") == "6\n4\n"
    assert link_both(built, "ours", COMMAND.with_name(name)) == "6\n4\n"


def run_with_own_allocator(folder, generated, is_first, *flags, arguments=()):
    libraries = [generated, COMMAND.with_name("libserrate.so")][:: 1 if is_first else -1]
    flags = [f"-I{ROOT}/include", "-lm", "-pthread", f"-Wl,-rpath,{COMMAND.parent}", *flags]
    run("cc", HERE / "own_allocator.c", *libraries, *flags, "-o", "program", cwd=folder)
    run(folder / "program", *arguments)


@pytest.mark.parametrize("is_first", [True, False])
def test_either_link_order_gives_one_runtime(built, tmp_path, is_first):
    generated = built / "build/second/libsecond.a"
    run_with_own_allocator(tmp_path, generated, is_first, "-Dkept_f=second_sums", arguments=["threads"])


@pytest.mark.skipif(NATIVE.processor != "x86_64", reason="the sample is x86-64 code")
@pytest.mark.parametrize("release", sorted((ROOT / "tests/interface/samples").iterdir()), ids=lambda path: path.name)
def test_a_released_library_that_comes_first_shares_its_allocator(release, tmp_path):
    run_with_own_allocator(tmp_path, release / "library.x86_64.o", True)


@pytest.mark.skipif(NATIVE.processor != "x86_64", reason="the sample is x86-64 code")
def test_the_first_release_s_runtime_refuses_a_newer_library(built):
    """It would run a plan with steps that it does not know."""
    older = ROOT / "tests/interface/samples/0.1.0/library.x86_64.o"
    assert link_both(built, older, "ours").startswith("first_f was built for version 2 of the plan format")


def test_a_host_may_trap_and_round_as_it_likes(built):
    (built / "trap.c").write_text(TRAPPING)
    run("cc", "trap.c", "-Isecond/include", "build/second/libsecond.a", "-lm", "-pthread", "-o", "trap", cwd=built)
    run(built / "trap")


def test_code_for_the_cpu_refuses_a_device_tensor(built, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(COMMAND.parent / "tests/cuda/stand_in"))
    (built / "cuda.c").write_text(ON_CUDA)
    libraries = [COMMAND.with_name("libserrate_runtime.a"), "build/first/libfirst.a"]
    run("cc", "cuda.c", "-Ifirst/include", *libraries, "-lm", "-pthread", "-o", "cuda", cwd=built)
    assert run(built / "cuda").startswith("first_g was built for the CPU, but its arguments are on cuda:0")


def test_every_name_has_a_prefix(built):
    for archive in (built / "build/first/libfirst.a", COMMAND.with_name("libserrate_runtime.a")):
        names = re.findall(r"^(\S+) [A-Z] ", run("nm", "-g", "--defined-only", "-P", archive), re.MULTILINE)
        assert "serrate_tensor_wrap" in names
        assert [name for name in names if not name.startswith(("serrate_", "first_"))] == []


def rebuilt_with(built, path, old, new, *targets):
    """Changes a generated file for one build, in a copy of the programs."""
    before = (built / path).read_text()
    changed, count = re.subn(old, new, before, count=1)
    assert count == 1
    try:
        (built / path).write_text(changed)
        run("cmake", "--build", "build", "--target", "both", "first_selftest", cwd=built)
        return [shutil.copy(built / "build" / target, built / f"changed_{Path(target).name}") for target in targets]
    finally:
        (built / path).write_text(before)
        run("cmake", "--build", "build", "--target", "both", "first_selftest", cwd=built)


def test_selftest_fails_on_a_corrupted_answer(built):
    assert run(built / "build/first/selftest") == "2 passed, 0 failed, 0 skipped\n"
    second_value_of_g = r"(/\* g\(.*\n.*\n.*\n\s+0x\w+, )0x\w+"
    (selftest,) = rebuilt_with(built, "first/src/answers.c", second_value_of_g, r"\g<1>0x42280000", "first/selftest")
    output = run(selftest, status=1)
    assert re.match(r"FAILED g\(x=float32\[n, 8\]\).*: result 0 has .* as element 1, which should be 42\n", output)
    assert output.endswith("1 passed, 1 failed, 0 skipped\n")


def test_another_plan_version_is_refused(built):
    (both,) = rebuilt_with(built, "second/src/kernels.c", r"(BUILT_FOR_PLAN_VERSION) \d+", r"\1 999", "both")
    assert run(both).startswith("6\nsecond_f was built for version 999 of the plan format")


def test_a_missing_cpu_level_is_a_message(built):
    if NATIVE.processor != "x86_64":
        pytest.skip("only x86-64 has levels")
    (both,) = rebuilt_with(built, "second/src/kernels.c", r'("second_f", NULL, 1, \{)\d', r"\g<1>4", "both")
    assert "second_f was built for x86-64-v4, which this CPU lacks" in run("qemu-x86_64", "-cpu", "qemu64", both)


@pytest.mark.parametrize(("target", "device"), [("host", []), ("cuda:sm_80", ["cuda"])])
def test_calls_match_the_jit(tmp_path, stand_in, target, device):
    sanitizers = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    options = ["--sig-file", HERE / "signatures.txt", "--keep-refusals", "--target", target]
    build(HERE / "kernels.py", "lib", tmp_path, *options)
    NATIVE.compile(tmp_path, tmp_path / "build", f"-DCMAKE_C_FLAGS={' '.join(sanitizers)}", "-DCMAKE_BUILD_TYPE=Debug")
    libraries = [
        "build/liblib.a",
        COMMAND.with_name("libserrate.so"),
        f"-Wl,-rpath,{COMMAND.parent}",
        "-lcmocka",
        "-lm",
    ]
    run("cc", *sanitizers, HERE / "calls.c", f"-I{ROOT}/include", *libraries, "-o", "calls", cwd=tmp_path)
    assert "PASSED" in run(tmp_path / "calls", HERE / "kernels.py", *device)
    run(tmp_path / "build/selftest")
