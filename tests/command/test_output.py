"""Printed and saved results."""

import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

RAGGED = "x=[[1, 2], [], [3]]"


def files():
    return sorted(os.listdir())


def test_readable_form(serrate):
    assert serrate.output("run", "-e", "x / 2, x.sum(1), x.sum() > 0", RAGGED) == (
        "float32[3, *]\n[[0.5, 1.0],\n [],\n [1.5]]\n\nint64[3]\n[3, 0, 3]\n\nbool[]\ntrue\n"
    )


def test_large_tensors_lose_their_middle(serrate):
    np.save("a.npy", np.arange(2000).reshape(2, 1000))
    assert serrate.output("run", "-e", "x", "x=a.npy") == (
        "int64[2, 1000]\n[[0, 1, 2, ..., 997, 998, 999],\n [1000, 1001, 1002, ..., 1997, 1998, 1999]]\n"
    )
    np.save("a.npy", np.zeros((10**6, 0)))
    assert serrate.output("run", "-e", "x", "x=a.npy").splitlines()[3:6] == [" [],", " ...,", " [],"]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_floats_read_back_exactly(serrate, dtype):
    limits = np.finfo(dtype)
    edges = [0.0, -0.0, 0.1, limits.max, limits.tiny, limits.smallest_subnormal, np.inf, -np.inf]
    noise = np.frombuffer(np.random.default_rng(1).bytes(80_000), dtype)
    values = np.concatenate([np.array(edges, dtype), noise[~np.isnan(noise)]])
    np.save("a.npy", values)
    printed = serrate.read("a.npy")[2]
    assert all(type(value) is float for value in printed)
    assert np.array(printed, dtype).tobytes() == values.tobytes()


@pytest.mark.parametrize("name", ["out.json", "out.npz"])
@pytest.mark.parametrize(
    "tensor",
    [
        ("float64", [], 0.1),
        ("uint64", [2], [0, 2**64 - 1]),
        ("bool", [0, 3], []),
        ("int8", [0, None], []),
        ("float32", [2, None], [[1.0], [2.0]]),
        ("bfloat16", [2, None, 2], [[], [[1.5, -2.0]]]),
        ("int16", [1, 2, None], [[[1], [2, 3]]]),
        ("int32", [2, None, 2, None], [[[[1], []]], [[[2, 3], [4]], [[], [5]]]]),
    ],
    ids=lambda tensor: f"{tensor[0]}{tensor[1]}",
)
def test_saved_results_read_back(serrate, name, tensor):
    value = json.dumps(dict(zip(("dtype", "shape", "data"), tensor, strict=True)))
    assert serrate.output("run", "-e", "x", f"x={value}", "-o", name) == ""
    assert serrate.read(name) == tensor


@pytest.mark.parametrize("name", ["out.json", "out.npz"])
def test_several_results_in_one_file(serrate, name):
    results = serrate.results("-e", "x * 2, x.sum(1)", RAGGED, "-o", name)
    assert [serrate.read(f"{name}#0"), serrate.read(f"{name}#1")] == results
    for selector in ("", "#2"):
        assert "holds 2 results; choose from #0 to #1" in serrate.read_refusal(name + selector)


def test_printed_json_reads_back(serrate):
    Path("out.json").write_text(serrate.output("run", "-e", "x", RAGGED, "--json"))
    assert serrate.read("out.json") == ("int64", [3, None], [[1, 2], [], [3]])


def test_numpy_reads_saved_results(serrate):
    serrate.output("run", "-e", "x, x.sum(1), x.sum().bfloat16()", RAGGED, "-o", "a.npz", "-o", "b.npy", "-o", "c.npy")
    with np.load("a.npz") as archive:
        assert (archive["values"].tolist(), archive["offsets"].tolist()) == ([1, 2, 3], [0, 2, 2, 3])
    assert serrate.read("a.npz#values,offsets") == ("int64", [3, None], [[1, 2], [], [3]])
    np.testing.assert_array_equal(np.load("b.npy"), np.array([3, 0, 3]), strict=True)
    np.testing.assert_array_equal(np.load("c.npy"), np.array(6, np.float32), strict=True)


def test_npz_keeps_what_lengths_depend_on(serrate):
    serrate.output("run", "-e", "x[:, :, None] * x[:, None, :]", RAGGED, "-o", "pairs.npz")
    assert serrate.results("-e", "x.sum(1)", "x=pairs.npz") == [("int64", [3, None], [[3, 6], [], [9]])]


VERSION_1 = {
    "serrate_format": 1,
    "result_count": 1,
    "dtype": 7,
    "shape": [2, -1],
    "values": np.array([1.5, 2], np.float32),
    "offsets": [0, 0, 2],
}


def test_version_1_files_stay_readable(serrate):
    np.savez("old.npz", **VERSION_1)
    Path("old.json").write_text(
        '{"serrate_format": 1, "results": [{"dtype": "bfloat16", "shape": [2, null], "data": [[], [1.5, 2.0]]}]}'
    )
    assert serrate.read("old.npz") == serrate.read("old.json") == ("bfloat16", [2, None], [[], [1.5, 2]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"serrate_format": 2}, "result file of version 2"),
        ({"result_count": 0}, "holds no results"),
        ({"shape": [2, -1, 5]}, "do not have the saved shape"),
        ({"shape": [3, -1]}, "too few"),
        ({"shape": [-1, -1], "offsets_1": [0]}, "first dimension cannot be ragged"),
        ({"shape": [1] * 17}, "member 'shape' is not as Serrate writes it"),
        ({"offsets": [0, 0, 3]}, "past the 2 values"),
        ({"parents": 1}, "has no member 'lengths/shape'"),
    ],
)
def test_altered_result_files(serrate, change, message):
    np.savez("a.npz", **VERSION_1 | change)
    assert message in serrate.read_refusal("a.npz")


def test_files_carry_their_version(serrate):
    serrate.output("run", "-e", "x, x", RAGGED, "-o", "a.json", "-o", "a.npz")
    saved = json.loads(Path("a.json").read_text())
    assert saved["serrate_format"] == 1
    with np.load("a.npz") as archive:
        assert archive["serrate_format"] == 1
    Path("a.json").write_text(json.dumps(saved | {"serrate_format": 2}))
    assert "result file of version 2" in serrate.read_refusal("a.json")


@pytest.mark.parametrize(
    ("expression", "outputs", "message"),
    [
        ("x", ["old.npy"], "old.npy: a .npy file cannot hold a ragged result"),
        ("x.sum(1), x", ["old.npy"], "holds one result, but the kernel gave 2"),
        ("x", ["old.npy", "b.npz"], "-o names 2 files, but the kernel gave 1 result"),
        ("x.sum(1), x", ["old.npy", "absent/b.npz"], "absent/b.npz: cannot be written: No such file"),
        ("x.sum(1), x", ["old.npy", "folder.npz"], "folder.npz: is not a regular file"),
        ("None", ["old.npy"], "nothing to save"),
        ("x.sum(1) // 0", ["old.npy"], "ZeroDivisionError"),
    ],
)
def test_a_failure_changes_no_file(serrate, expression, outputs, message):
    Path("old.npy").write_text("precious")
    Path("folder.npz").mkdir()
    assert message in serrate.refusal("run", "-e", expression, RAGGED, *(f"--output={name}" for name in outputs))
    assert (files(), Path("old.npy").read_text()) == (["folder.npz", "old.npy"], "precious")


@pytest.mark.parametrize("name", ["old.json", "old.npy", "old.npz"])
def test_running_out_of_room_keeps_the_old_file(serrate, name):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    np.save("a.npy", np.arange(200_000))
    Path(name).write_text("precious")
    message = serrate.refusal("run", "-e", "x", "x=a.npy", "-o", name, preexec_fn=limit_file_size)
    assert f"{name}: cannot be written: File too large" in message
    assert (files(), Path(name).read_text()) == (["a.npy", name], "precious")


def stop_when(is_ready, command, number):
    def take_interrupts():  # a shell starts background jobs with them ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, preexec_fn=take_interrupts) as process:
        try:
            while not is_ready() and process.poll() is None:
                time.sleep(0.001)
            process.send_signal(number)
            assert process.wait(60) == -number
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_while_saving_keeps_the_old_file(serrate, number):
    def is_writing():
        return any(draft.stat().st_size for draft in Path().glob(".serrate-*"))

    # Printing these empty rows would never end.
    np.save("a.npy", np.zeros((10**15, 0), np.int8))
    Path("old.json").write_text("precious")
    stop_when(is_writing, [serrate.path, "run", "-e", "x", "x=a.npy", "-o", "old.json"], number)
    left = [name for name in files() if number != signal.SIGKILL or not name.startswith(".serrate-")]
    assert (left, Path("old.json").read_text()) == (["a.npy", "old.json"], "precious")


def test_ctrl_c_stops_a_running_kernel(serrate, monkeypatch):
    def has_compiled():
        return any(Path("cache").glob("*/*.serrate"))

    monkeypatch.setenv("SERRATE_CACHE_DIR", "cache")
    np.save("a.npy", np.ones(30_000, np.float32))
    hours_of_work = "sin(x[:, None, None] * x[:, None] + x).sum()"
    stop_when(has_compiled, [serrate.path, "run", "-e", hours_of_work, "x=a.npy", "-o", "b.npy"], signal.SIGINT)
    assert files() == ["a.npy", "cache"]


def test_full_standard_output(serrate):
    with open("/dev/full", "w") as full:
        assert "cannot write to standard output" in serrate.refusal("run", "-e", "x", RAGGED, stdout=full)


@pytest.mark.parametrize("output", ["in.json", "./in.json", "soft.json", "hard.json", "args.json"])
def test_inputs_are_never_replaced(serrate, output):
    Path("in.json").write_text("[1]")
    Path("args.json").write_text('{"x": "in.json"}')
    Path("soft.json").symlink_to("in.json")
    Path("hard.json").hardlink_to("in.json")
    message = serrate.refusal("run", "-e", "x + 1", "--args", "args.json", "-o", output, status=2)
    assert "would replace the input file" in message
    assert (Path("in.json").read_text(), Path("args.json").read_text()) == ("[1]", '{"x": "in.json"}')


def test_replacing_keeps_links_and_permissions(serrate):
    Path("target.npy").touch(0o640)
    Path("link.npy").symlink_to("target.npy")
    serrate.output("run", "-e", "x, x", "x=[7]", "-o", "link.npy", "-o", "new.npy", umask=0o007)
    assert Path("link.npy").is_symlink()
    assert np.load("target.npy").tolist() == [7]
    assert [Path(name).stat().st_mode & 0o777 for name in ("target.npy", "new.npy")] == [0o640, 0o660]
