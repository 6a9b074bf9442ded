"""What `serrate build` writes and refuses. tests/library compiles and runs what it writes."""

import json
import os
import resource
from pathlib import Path

import pytest

KERNELS = """\
def both(x, y):
    return x & y

def scale_(x, by):
    return x.mul_(by), x.sum(1)

def é(x):
    return x
"""
SCALE = "scale_({float16,float32}[n, *, 4], float)"


@pytest.fixture
def build(serrate):
    Path("k.py").write_text(KERNELS, encoding="utf-8")

    def start(*words, status=0, name="ops", folder="out", **options):
        run = serrate.start("build", "k.py", "--name", name, "-o", folder, *words, **options)
        assert run.returncode == status, run.stderr
        return run.stderr

    return start


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def manifest():
    return json.loads(Path("out/manifest.json").read_text())


def test_manifest_and_header(build):
    build("--sig", SCALE, "--target", "x86_64-linux-gnu")
    assert manifest()["cpus"] == ["x86-64", "x86-64-v3", "x86-64-v4"]
    (kernel,) = manifest()["kernels"]
    variant = kernel["variants"][1]
    assert (kernel["function"], len(kernel["variants"])) == ("ops_scale_", 2)
    assert variant["arguments"] == [
        {"name": "x", "kind": "tensor", "dtype": "float32", "shape": ["n", None, 4], "written": True},
        {"name": "by", "kind": "float", "constant": False},
    ]
    assert [result["argument"] for result in variant["results"]] == [0, None]
    assert [Path("out", path).read_bytes()[:4] for path in variant["objects"]] == [b"\x7fELF"] * 3
    shown = "scale_(x=float32[n, *, 4], by=float)\n *      gives x, float32[_, _]; writes x\n"
    assert shown in Path("out/include/ops.h").read_text()


def test_the_same_input_gives_the_same_bytes(build):
    words = ["--sig", SCALE, "--sig", "both({int8,bool}[n], int32[m])", "--target", "aarch64-linux-gnu"]
    build(*words)
    build(*words, folder="else/where", env=os.environ | {"SERRATE_NUM_THREADS": "1"})
    assert contents("out") == contents("else/where")


def test_signature_files_as_people_save_them(build):
    build("--sig", SCALE, "both(int8[n], int8[n])", folder="plain")
    Path("sigs.txt").write_bytes(f"\ufeff# é\r\n\r\n  {SCALE}\r\nboth(int8[n], int8[n])# last".encode())
    build("--sig-file", "sigs.txt")
    assert contents("out") == contents("plain")


def test_refused_dtypes_become_errors_of_the_library(build):
    assert "note: both(x=float32[n], y=int8[n]): k.py:2:" in build("--sig", "both({int8,float32}[n], int8[n])")
    errors = [variant["error"] for variant in manifest()["kernels"][0]["variants"]]
    assert errors[0] is None and "not implemented for 'Float'" in errors[1]
    assert "in both(x=float32[n], y=int8[n])" in build("--sig", "both(float32[n], int8[n])", status=1)
    build("--sig", "both(float32[n], int8[n])", "--keep-refusals")


@pytest.mark.parametrize(
    ("body", "signature"),
    [
        ("layer_norm(x, (11,), y)", "f(float32[n, d], float32[e])"),
        ("x + y", "f(float32[b, *, 64], float32[b, 1, d])"),
        ("x[:, 20] // y", "f(int8[a, b, c], int8[a, c])"),
    ],
)
def test_samples_are_found_for_a_kernel_that_is_particular(build, body, signature):
    Path("k.py").write_text(f"def f(x, y):\n    return {body}\n")
    assert "note" not in build("--sig", signature)


def test_sizes_too_large_to_interpret_are_noted(build):
    assert "selftest skips it" in build("--sig", "both(int8[100000, 100000], int8[])")


def test_a_second_build_touches_only_its_own_changes(build):
    build("--sig", SCALE)
    Path("out/objects/notes.txt").write_text("mine")
    os.utime("out/src/runtime/run/run.c", (1, 1))
    build("--sig", "scale_(float32[n, d], float)")
    build("--sig", "scale_(float32[n, d], float)", folder="fresh")
    assert contents("out") == contents("fresh") | {"objects/notes.txt": b"mine"}
    assert Path("out/src/runtime/run/run.c").stat().st_mtime == 1


def test_running_out_of_room_keeps_the_earlier_build(build):
    def limit_file_size():  # to more than the manifest needs
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    build("--sig", "both(int8[n], int8[n])")
    before = contents("out")
    for folder in ("out", "new"):
        assert "cannot be written: File too large" in build(
            "--sig", SCALE, folder=folder, status=1, preexec_fn=limit_file_size
        )
    assert (contents("out"), contents("new")) == (before, {})


def test_others_files_are_not_replaced(build):
    Path("CMakeLists.txt").write_text("mine")
    build("--sig", SCALE)
    before = contents(".")
    assert "./CMakeLists.txt exists, and is not from a build of ops" in build("--sig", SCALE, folder=".", status=1)
    assert "not from a build of other" in build("--sig", SCALE, name="other", status=1)
    assert "k.py/manifest.json cannot be written" in build("--sig", SCALE, folder="k.py", status=1)
    assert contents(".") == before


@pytest.mark.parametrize(
    ("words", "name", "status", "phrase"),
    [
        (["--sig", SCALE, "--target", "mips-linux-gnu"], "ops", 1, "unknown target 'mips-linux-gnu'"),
        (["--sig", SCALE, "--target", "riscv64-linux-gnu:haswell"], "ops", 1, "unknown CPU 'haswell' for riscv64"),
        (["--sig", SCALE, "--target", "cuda:sm_80,sm_35"], "ops", 1, "unknown CPU 'sm_35' for cuda"),
        (["--sig", SCALE, "--target", "cuda:sm_80,sm_90,sm_80"], "ops", 1, "the target lists sm_80 twice"),
        (["--sig", "both(int, int)", "--target", "spirv"], "ops", 1, "'both(int, int)' takes no tensor"),
        (["--sig", SCALE, "--target", "x86_64-linux-gnu:x86-64,"], "ops", 1, "unknown CPU ''"),
        (["--sig", SCALE, "--target", "x86_64-linux-gnu:haswell,znver3"], "ops", 1, "both haswell and znver3"),
        (["--sig", SCALE], "a;b", 1, "'a;b' cannot name a library"),
        (["--sig", SCALE], "x" * 41, 1, "cannot name a library"),
        (["--sig", SCALE], "math", 1, "C, CMake or Serrate uses that name"),
        (["--sig", "(float)"], "ops", 1, "'é' cannot be part of a C function's name"),
        (["--sig", "scale(float)"], "ops", 1, "no def named 'scale'"),
        (["--sig", "both(float32)"], "ops", 1, "<signature>:1:6"),
        (["--sig", "both(int8[n])"], "ops", 1, "missing"),
        (["--sig", f"both({'int, ' * 65})"], "ops", 1, "at most 64 arguments"),
        (["--sig-file", "absent.txt"], "ops", 1, "absent.txt: cannot be read"),
        (["--sig-file", os.devnull], "ops", 1, "holds no signatures"),
        ([], "ops", 2, "needs --sig or --sig-file"),
        (["--sig", SCALE, "more.py"], "ops", 2, "FILE is given twice"),
    ],
)
def test_refusals_write_nothing(build, words, name, status, phrase):
    assert phrase in build(*words, name=name, status=status)
    assert not Path("out").exists()


def test_a_loop_needs_its_length_in_the_signature(build):
    Path("k.py").write_text(
        "def f(x, stack, *biases):\n    for w, b in zip(stack, biases): x = x @ w + b\n    return x\n"
    )
    build("--sig", "f(float32[n, 4], float32[2, 4, 4], float32[4], float32[4])")
    assert manifest()["kernels"][0]["variants"][0]["error"] is None
    message = build("--sig", "f(float32[n, 4], float32[depth, 4, 4], float32[4], float32[4])", status=1)
    assert "k.py:2:17" in message and "write the size or number in the signature" in message
