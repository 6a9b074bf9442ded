"""Kernels as C99: with GCC and Clang under UBSan, with a compiler that is neither, and on a 32-bit machine."""

import shutil

import pytest

from conftest import COMMAND, Machine, build, check_conformance, run

STRICT = "-Wall -Wextra -Werror"
ARM = Machine("arm", "gnueabihf")

TOO_LARGE = """
#include <lib.h>
#include <stdio.h>

static void show(serrate_library_fn *function, serrate_value argument) {
    serrate_tensor *result;
    serrate_error err;
    puts(function(&argument, 1, &result, 1, NULL, &err) == SERRATE_NO_MEMORY ? err.message : "wrong");
}

int main(void) {
    /* Each would be a few bytes, if its size were cut to 32 bits. */
    show(lib_result, serrate_int_value((INT64_C(1) << 32) + 1));
    show(lib_scratch, serrate_int_value((INT64_C(1) << 32) + 1));
    serrate_layout layout = {sizeof layout, SERRATE_FLOAT32, 1, (int64_t[]){(1 << 30) + 1}, .data = (float[]){1}};
    serrate_tensor *tensor;
    serrate_error err;
    return puts(serrate_tensor_wrap(&layout, NULL, NULL, &tensor, &err) == SERRATE_OK ? "wrong" : err.message) < 0;
}
"""


@pytest.mark.parametrize(("cc", "turn"), [("gcc", 0), ("clang-22", 1)])
def test_conformance_has_no_undefined_behaviour(tmp_path, cc, turn):
    if not shutil.which(cc):
        pytest.skip(f"there is no {cc}")
    traps = "-fsanitize=undefined,float-cast-overflow -fsanitize-undefined-trap-on-error"
    check_conformance(
        "c", cc, "--cflags", f"{STRICT} {traps}", "--freestanding", "--turn", str(turn), "--keep", tmp_path
    )
    stages = sorted(tmp_path.glob("project/objects/*.c"))
    pedantic = ["-std=c99", "-Wpedantic", "-Wshadow", "-Wdouble-promotion", *STRICT.split()]
    run(cc, "-fsyntax-only", *pedantic, "-Isrc", "-Iinclude", *stages[::4], cwd=tmp_path / "project")


def test_a_compiler_that_has_only_c99():
    if not shutil.which("tcc"):
        pytest.skip("there is no tcc")
    check_conformance("c", "tcc", "--freestanding", "--turn", "2")


def test_a_32_bit_machine(tmp_path):
    check_conformance("c", ARM.cc, "--cflags", STRICT, "--runner", " ".join(ARM.runner), "--keep", tmp_path)

    (tmp_path / "k.py").write_text(
        "def result(n):\n    return ones(n)\n"
        "def scratch(n):\n    return (arange(n)[None] % 7).cumsum(1).flip(1)[:, 0]\n"
    )
    (tmp_path / "main.c").write_text(TOO_LARGE)
    build(tmp_path / "k.py", "lib", tmp_path / "lib", "--sig", "result(int)", "scratch(int)", "--target", "c")
    sources = ["main.c", "lib/src/kernels.c", *tmp_path.glob("lib/objects/*.c")]
    run(ARM.cc, *sources, "-Ilib/include", "-Ilib/src", "libcases.a", "-lm", "-o", "main", cwd=tmp_path)
    assert run(*ARM.runner, tmp_path / "main").splitlines() == [
        "cannot allocate more than 2147483647 bytes for a float32 tensor of shape [4294967297]",
        "cannot allocate 34359738376 bytes to work on a row",
        "the tensor's size overflows the limit: this machine's address space, or 2^61 along an axis",
    ]


@pytest.fixture
def stage(tmp_path):
    """The command that compiles a stage with a product and a sum."""
    (tmp_path / "k.py").write_text("def f(x):\n    return x * x + 1\n")
    build(tmp_path / "k.py", "lib", tmp_path, "--sig", "f(float32[n])", "--target", "c")
    return [f"-I{tmp_path}/src", f"-I{tmp_path}/include", "-O2", "-S", "-o", "-", tmp_path / "objects/v0-c99.c"]


def test_a_product_is_rounded_whatever_the_flags(stage):
    code = run(Machine("aarch64").cc, "-ffp-contract=fast", *stage)
    assert "fmul" in code and "fmadd" not in code


def test_fast_math_is_refused(stage):
    assert "without -ffast-math" in run("cc", "-ffast-math", *stage, status=1)


def test_the_jit_cannot_run_c(monkeypatch):
    monkeypatch.setenv("SERRATE_TARGET", "c")
    assert "is not known to run on this CPU" in run(COMMAND, "run", "-e", "x + 1", "x=[1]", status=1)
