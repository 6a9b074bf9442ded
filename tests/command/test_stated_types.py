"""NAME:TYPE=, --default-dtype, and what the command says when it had to guess a type."""

import json
from pathlib import Path

import numpy as np
import pytest

ROWS = [[1, 2], [3, 4]]


def warnings_of(serrate, *words):
    run = serrate.start("run", "-e", "x", *words)
    assert run.returncode == 0, run.stderr
    return run.stderr.splitlines()


@pytest.mark.parametrize(
    "number",
    [
        *("1700000030.5", "1700000030", "1700001000", "1700001000.0", "16777217", "-16777217", f"{2**64 - 1}"),
        *(f"{10**25}", "0.123456789", "3.141592653589793", "1.00000001", "1.2345678901e5", "1e-50", "1.2345e-44"),
    ],
)
def test_lost_digits_are_reported_once(serrate, number):
    (warning,) = warnings_of(serrate, f"x=[[0.5, {number}], [{number}]]")
    assert f"argument 'x': float32 makes {number} into {float(np.float32(float(number)))!r}"[:-4] in warning
    assert "x:float64=" in warning


def test_numbers_that_read_back_as_typed_are_not(serrate):
    rng = np.random.default_rng(0)
    floats = (rng.standard_normal(2000) * 10.0 ** rng.integers(-30, 7, 2000)).astype("float32")
    numbers = [*map(str, floats), *map(repr, floats.tolist()), *(f"{x:.9g}" for x in floats)]
    numbers += [f"{x:.6g}" for x in rng.standard_normal(2000)]
    numbers += ["0.1", "0.1000000000", "19.99", "1e11", "1.7e9", "16777216", f"{2**63}", f"{2**70}", "-0", "0.0"]
    numbers += ["true", "NaN", "-Infinity", "3.4028235e38", "1e-45"]
    Path("x.json").write_text(f"[{', '.join(numbers)}]")
    assert warnings_of(serrate, "x=x.json") == []


@pytest.mark.parametrize(
    ("words", "count"),
    [
        (["x:float32=[1700000030.5]"], 0),
        (['x={"dtype": "float32", "data": [1700000030.5]}'], 0),
        (["x=1700000030.5"], 0),
        (["x=[1700000030]"], 0),
        (["x=[1700000030.5]", "--default-dtype", "float64"], 0),
        (["x=[0.1, 2049]", "--default-dtype", "float16"], 1),
        (["x:[n]=[1700000030.5]"], 1),
        (['x={"values": [1700000030.5], "offsets": [0, 1]}', "y=[1700000030.5]"], 2),
    ],
)
def test_only_a_dtype_that_was_not_asked_for_is_warned_of(serrate, words, count):
    assert len(warnings_of(serrate, *words)) == count


def test_json_lines_that_are_one_list(serrate):
    Path("f.jsonl").write_text(json.dumps(ROWS))
    run = serrate.start("run", "-e", "x", "x=f.jsonl", "--json")
    assert json.loads(run.stdout)["results"][0]["data"] == [ROWS]
    assert "warning: argument 'x': f.jsonl is one list" in run.stderr
    assert serrate.read("f.jsonl", "x:[n,*,2]") == ("int64", [1, None, 2], [ROWS])


@pytest.mark.parametrize(
    "value", [json.dumps(ROWS), "f.json", "f.jsonl#a", "f.npy", "f.npz#dense", "f.npz#values,offsets", "saved.npz"]
)
def test_every_kind_of_file_takes_dimensions(serrate, value):
    Path("f.json").write_text(json.dumps({"shape": [2, 2], "data": ROWS}))
    Path("f.jsonl").write_text("".join(f"{json.dumps({'a': row})}\n" for row in ROWS))
    np.save("f.npy", np.asfortranarray(ROWS))
    np.savez("f.npz", dense=ROWS, values=[0, 1, 2, 3, 4], offsets=np.array([1, 3, 5], "int32"))
    serrate.output("run", "-e", "x", "x=f.npz#values,offsets", "-o", "saved.npz")
    assert serrate.read(value, "x:float64[n,*]") == ("float64", [2, None], ROWS)
    assert serrate.read(value, "x:[2, größe]") == ("int64", [2, 2], ROWS)


@pytest.mark.parametrize(
    ("dimensions", "data", "shape"),
    [
        ("[n,*,*]", [[[1], [2]], [[3]]], [2, None, None]),
        ("[n,*,*]", [[[1], []], [[2], [3]]], [2, None, None]),
        ("[n,*,d]", [[[1, 2]], [[3, 4]]], [2, None, 2]),
        ("[n,*,3]", [[], []], [2, None, 3]),
        ("[n,*,*]", [], [0, None, None]),
        ("[]", 5, []),
    ],
)
def test_dimensions(serrate, dimensions, data, shape):
    assert serrate.read(json.dumps(data), f"x:int8{dimensions}") == ("int8", shape, data)


@pytest.mark.parametrize(
    ("label", "value", "message"),
    [
        ("x:[n,d]", "[[1], [2], []]", "dimension 1 is not regular: row 0 has length 1, and row 2 has 0"),
        ("x:[n,*]", "[1, 2]", "has the shape [2], which does not match [n,*]"),
        ("x:[n]", "[[1], []]", "has the shape [2,*], which does not match [n]"),
        ("x:[n,3]", "[[1, 2]]", "has the shape [1,2], which does not match [n,3]"),
        ("x:[n]", "null", "null where a number"),
    ],
)
def test_data_of_other_dimensions_is_refused(serrate, label, value, message):
    assert message in serrate.read_refusal(value, label)


def test_an_empty_shard_needs_its_dimensions(serrate):
    Path("f.jsonl").write_text("")
    assert serrate.read("f.jsonl#pt", "x:float32[n,*]") == ("float32", [0, None], [])


def test_errors_point_to_the_type_that_would_work(serrate):
    Path("f.jsonl").write_text('{"pt": [1.5, 2], "w": [1, 2]}\n{"pt": [4, 3], "w": [1, 1]}\n')
    message = serrate.refusal("run", "-e", "(pt * w).topk(3).values", "pt=f.jsonl#pt", "w=f.jsonl#w")
    assert "k out of range" in message and "write 'pt:float32[n,*]=...' 'w:int64[n,*]=...'" in message
    results = serrate.results("-e", "pt.topk(3).values", "pt:float32[n,*]=f.jsonl#pt")
    assert results == [("float32", [2, None], [[2, 1.5], [4, 3]])]
    assert "'x:float32[n,*]=...'" in serrate.refusal("run", "-e", "x.amax(1)", "x=[[], []]")
    assert "note" not in serrate.refusal("run", "-e", "pt[:, 2]", "pt=f.jsonl#pt")
    assert "note" not in serrate.refusal("run", "-e", "pt.topk(3)", "pt:[n,2]=f.jsonl#pt")


def test_default_dtype(serrate):
    wide = ["--default-dtype", "float64"]
    results = serrate.results("-e", "i / 3, x", "i=[1]", "x=[0.1]", *wide)
    assert results == [("float64", [1], [1 / 3]), ("float64", [1], [0.1])]
    assert "float64" in serrate.output("explain", "-e", "i / 3", "--sig", "(i=int8[n])", "--stage", "graph", *wide)
    Path("k.py").write_text("def f(i): return i / 3")
    serrate.output("build", "k.py", "--name", "ops", "--sig", "f(int8[n])", "-o", "out", *wide)
    (variant,) = json.loads(Path("out/manifest.json").read_text())["kernels"][0]["variants"]
    assert variant["results"][0]["dtype"] == "float64"
    assert "'Double'" in serrate.refusal("bench", "-e", "(i / 3) & i", "i=[1]", *wide)
