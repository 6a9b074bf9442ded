"""A library is built for the system that was asked for, or refused; and its code keeps a hardened program's rules."""

import json
import os
import re
import sys

import pytest

from conftest import COMMAND, NATIVE, ROOT, build, run

# Enough rows and passes to want every register.
KERNEL = """
def f(a, b, c, d, e, g):
    weights = softmax(a * b, 1) + cumsum(c * d, 1)
    return (weights * e).sort(1).values + g, (a + g).sum(1), (c - e).amax(1), (b * d).argmax(1)
"""
SIGNATURE = f"f({', '.join(['float32[n, *]'] * 6)})"


@pytest.fixture
def source(tmp_path):
    (tmp_path / "k.py").write_text("def f(x):\n    return x * 2\n")
    return tmp_path / "k.py"


@pytest.mark.parametrize(
    ("target", "triple"),
    [
        ("aarch64", "aarch64-unknown-linux-gnu"),
        ("aarch64-linux-android29", "aarch64-unknown-linux-android29"),
        ("aarch64-none-linux-android:cortex-a76", "aarch64-unknown-linux-android"),
        ("aarch64-linux-ohos", "aarch64-unknown-linux-ohos"),
        ("riscv64-linux-musl", "riscv64-unknown-linux-musl"),
        ("x86_64-alpine-linux-musl:haswell", "x86_64-unknown-linux-musl"),
        ("x86_64-linux-android21", "x86_64-unknown-linux-android21"),
        ("x86_64-redhat-linux:x86-64", "x86_64-unknown-linux-gnu"),
    ],
)
def test_a_target_is_built_as_asked(source, tmp_path, target, triple):
    build(source, "lib", tmp_path / "lib", "--sig", "f(float32[n])", "--target", target)
    assert json.loads((tmp_path / "lib/manifest.json").read_text())["target"] == triple
    shown = run(COMMAND, "explain", source, "--sig", "f(float32[n])", "--stage", "llvm", "--target", target)
    assert f'target triple = "{triple}"' in shown


@pytest.mark.parametrize(
    "target",
    [
        *(f"x86_64-{system}" for system in ("linux-gnux32", "linux-muslx32", "pc-windows-msvc", "w64-mingw32")),
        *(f"x86_64-{system}" for system in ("unknown-freebsd", "linuxish", "linux-", "linux-gnu-coff", "a-b-linux")),
        *(f"aarch64-{system}" for system in ("linux-gnu_ilp32", "apple-darwin", "none-eabi", "linux-androideabi")),
        *("aarch64_be-linux-gnu", "aarch64-linux-pauthtest", "cuda-linux-gnu:sm_80", "x86_64-" + "v" * 99 + "-linux"),
    ],
)
def test_any_other_target_is_refused(source, tmp_path, target):
    words = ["--name", "lib", "-o", tmp_path / "lib", "--sig", "f(float32[n])", "--target", target]
    assert f"unknown target '{target}'" in run(COMMAND, "build", source, *words, status=1)
    assert not (tmp_path / "lib").exists()


@pytest.mark.parametrize(
    ("system", "more", "status", "expected"),
    [
        ("Windows", "", 1, "only for 64-bit Linux, not for Windows"),
        ("Darwin", "", 1, "only for 64-bit Linux, not for Darwin"),
        ("Linux", "set(CMAKE_SIZEOF_VOID_P 4)", 1, "not for pointers of 4 bytes"),
        ("Linux", "set(CMAKE_C_COMPILER_TARGET x86_64-linux-gnux32)", 1, "unknown target 'x86_64-linux-gnux32'"),
        ("Linux", "set(CMAKE_C_COMPILER_TARGET aarch64-linux-musl)", 0, "aarch64-unknown-linux-musl"),
        ("Linux", "set(CMAKE_SYSTEM_PROCESSOR arm64)", 0, "aarch64-unknown-linux-gnu"),
        ("Android", "set(CMAKE_SYSTEM_PROCESSOR arm64-v8a)", 0, "aarch64-unknown-linux-android"),
        ("Android", "set(CMAKE_SYSTEM_PROCESSOR aarch64)", 0, "aarch64-unknown-linux-android"),
    ],
)
def test_cmake_follows_the_system(source, tmp_path, system, more, status, expected):
    """There is no toolchain for these here, so the project sets what one would."""
    (tmp_path / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.16)\nproject(app C)\nset(CMAKE_SYSTEM_NAME {system})\n{more}\n"
        f'include("{ROOT}/cmake/serrate-add-library.cmake")\n'
        f'serrate_add_library(ops SOURCE {source.name} SIGNATURES "f(float32[n])")\n'
    )
    output = run("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DSERRATE_COMMAND={COMMAND}", status=status)
    assert expected in (
        " ".join(output.split()) if status else (tmp_path / "build/ops_project/manifest.json").read_text()
    )


def test_a_compiler_for_another_abi_is_refused(source, tmp_path):
    build(source, "lib", tmp_path, "--sig", "f(float32[n])", "--target", NATIVE.target)
    compile_it = ["cc", "-E", "-Iinclude", "-Isrc", "src/kernels.c", "-o", os.devnull]
    run(*compile_it, cwd=tmp_path)
    for other in ("-U__linux__", "-U__LP64__"):
        assert "The object code is for" in run(*compile_it, other, cwd=tmp_path, status=1)


@pytest.mark.parametrize(
    ("target", "note", "landing_pad"),
    [
        ("x86_64-linux-gnu:x86-64", "x86 feature: IBT, SHSTK", "endbr64"),
        ("aarch64-linux-gnu", "AArch64 feature: BTI, PAC", "hint #(34|25)|bti c|paciasp"),
        ("riscv64-linux-gnu", "", ""),
    ],
)
def test_code_suits_a_hardened_program(tmp_path, target, note, landing_pad):
    (tmp_path / "k.py").write_text(KERNEL)
    build(tmp_path / "k.py", "lib", tmp_path, "--sig", SIGNATURE, "--target", target)
    objects = list(tmp_path.glob("objects/*.o"))
    assert objects
    for path in objects:
        described = run("readelf", "--wide", "--notes", "--sections", "--syms", "--debug-dump=frames", path)
        assert note in described and ".note.GNU-stack" in described
        assert described.count(" FDE ") == described.count(" FUNC ") > 0
    code = run(COMMAND, "explain", tmp_path / "k.py", "--sig", SIGNATURE, "--stage", "asm", "--target", target)
    starts = re.findall(r"^serrate_stage\d+_(?:rows|chunks):.*\n(?:\s*[.#/].*\n)*\s+(.*)", code, re.MULTILINE)
    assert starts and all(re.match(landing_pad, " ".join(start.split())) for start in starts)
    if target.startswith("aarch64"):
        assert re.search(r"\bx17\b", code) and re.search(r"\bx19\b", code) and not re.search(r"\b[wx]18\b", code)


IN_A_LOCALE = """
import ctypes, locale, sys
from ctypes import c_char_p, c_int, c_size_t

class Options(ctypes.Structure):
    _fields_ = [("struct_size", c_size_t), ("name", c_char_p), ("folder", c_char_p),
                ("signatures", ctypes.POINTER(c_char_p)), ("signature_count", c_int)]

library, name, point = sys.argv[1:]
locale.setlocale(locale.LC_NUMERIC, name)
text = b"def f(x, *, a):\\n    return (x * a + 0.25).exp()\\n"
options = Options(ctypes.sizeof(Options), b"lib", f"in_{name}".encode(), (c_char_p * 1)(b"f(float32[n], a=1.5)"), 1)
assert ctypes.CDLL(library).serrate_library_build(text, c_size_t(len(text)), ctypes.byref(options), None) == 0
assert locale.localeconv()["decimal_point"] == point

import serrate as sr
kernel = sr.compile("def f(x):\\n    return x * 2.5")
print(kernel(sr.tensor([1.0])).tolist(), kernel.explain(sr.tensor([1.0])))
try:
    kernel.bench(sr.tensor([1.0]), seconds=-1.5)
except ValueError as error:
    print(error)
"""


def test_a_decimal_comma_changes_nothing(tmp_path, monkeypatch):
    (tmp_path / "map").write_text("<code_set_name> TINY\nCHARMAP\n<U002C> \\x2c\n<U002E> \\x2e\nEND CHARMAP\n")
    (tmp_path / "rules").write_text(
        'LC_NUMERIC\ndecimal_point "<U002C>"\nthousands_sep "<U002E>"\ngrouping 3\nEND LC_NUMERIC\n'
    )
    # Its status is 1 because the other categories are missing.
    run("localedef", "-c", "-f", "./map", "-i", "./rules", "./comma", cwd=tmp_path, status=1)
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(COMMAND.parent / "python"))

    def outcome(name, point):
        printed = run(sys.executable, "-c", IN_A_LOCALE, COMMAND.with_name("libserrate.so"), name, point, cwd=tmp_path)
        folder = tmp_path / f"in_{name}"
        return printed, {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    printed, files = outcome("comma", ",")
    assert printed.startswith("[2.5]") and "not -1.5" in printed
    assert "a=1.5" in (tmp_path / "in_comma/manifest.json").read_text()
    assert (printed, files) == outcome("C", ".")


def test_an_llvm_that_was_not_checked_is_refused(tmp_path):
    (tmp_path / "llvm-config").write_text("#!/bin/sh\necho 22.0.1\n")
    (tmp_path / "llvm-config").chmod(0o755)
    options = [f"-DLLVM_CONFIG={tmp_path}/llvm-config", "-S", ROOT, "-B", tmp_path / "build"]
    assert "-DSERRATE_TRY_LLVM=22.0.1" in run("cmake", *options, status=1)


def test_a_build_without_llvm_says_what_to_install(tmp_path):
    output = run("cmake", "-S", ROOT, "-B", tmp_path, f"-DLLVM_CONFIG={tmp_path}/absent", status=1)
    assert "apt install llvm-22-dev" in output and "conda install" in output
