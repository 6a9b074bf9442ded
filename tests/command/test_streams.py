"""Standard input and output, writing JSON Lines, and formats that must be converted first."""

import gzip
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

EVENTS = '{"pt": [1.5, 2], "n": 2}\n{"pt": [], "n": 0}\n'
PT = ("float32", [2, None], [[1.5, 2], []])


@pytest.mark.parametrize(
    ("text", "label", "value", "shape", "data"),
    [
        ("[[1], [2, 3]]", "x", "-", [2, None], [[1], [2, 3]]),
        ("[[1], [2, 3]]", "x:[n,*]", "-", [2, None], [[1], [2, 3]]),
        ("[1]\n[2, 3]\n", "x", "-", [2, None], [[1], [2, 3]]),
        ("[2, 3]\n", "x:[n,*]", "-", [1, None], [[2, 3]]),
        ('{"a": [[1], []]}\n', "x:[n,*,*]", "-#a", [1, None, None], [[[1], []]]),
        ('{"a": []}\n', "x:[n,*]", "-#a", [1, None], [[]]),
        ('{"a": 7}\n', "x:[n]", "-#a", [1], [7]),
        ("", "x:[n,*]", "-#a", [0, None], []),
    ],
)
def test_json_on_standard_input(serrate, text, label, value, shape, data):
    assert serrate.read(value, label, input=text)[1:] == (shape, data)


def test_several_arguments_share_standard_input(serrate):
    assert serrate.results("-e", "pt, n", "pt=-#pt", "n=-#n", input=EVENTS) == [PT, ("int64", [2], [2, 0])]
    assert serrate.results("-e", "x", "--args", "-", input='{"x": [[1.5, 2], []]}') == [PT]
    assert serrate.results("-", "x=[[1.5, 2], []]", input="def f(x): return x") == [PT]


@pytest.mark.parametrize(("name", "value"), [("f.npy", "-"), ("f.npz", "-#a")])
def test_numpy_through_a_pipe(serrate, name, value):
    np.save("f.npy", np.arange(40000))
    np.savez("f.npz", a=np.arange(40000), b=0)
    with subprocess.Popen(["cat", name], stdout=subprocess.PIPE) as cat:
        assert serrate.read(value, stdin=cat.stdout)[2] == list(range(40000))


def test_bad_standard_input(serrate):
    assert "standard input: is empty" in serrate.refusal("run", "-e", "x", "x=-", input="")
    assert "standard input: line 2: null" in serrate.refusal("run", "-e", "x", "x=-", input="1\nnull")
    with subprocess.Popen(["yes", "[1]"], stdout=subprocess.PIPE) as endless:
        assert "limit of 256 MiB" in serrate.refusal("run", "-e", "x", "x=-", stdin=endless.stdout)
    Path("f.jsonl").write_text(EVENTS)
    with open("f.jsonl") as source:
        assert "would replace" in serrate.refusal("run", "-e", "x", "x=-#n", "-o", "f.jsonl", stdin=source, status=2)


def test_writing_json_lines(serrate):
    words = ["run", "-e", "x, x.sum(1)", "x=[[1.5, 2], []]"]
    serrate.output(*words, "-o", "x.jsonl", "-o", "sums.ndjson")
    assert (Path("x.jsonl").read_text(), Path("sums.ndjson").read_text()) == ("[1.5, 2.0]\n[]\n", "3.5\n0.0\n")
    serrate.output(*words, "-o", "both.jsonl")
    lines = serrate.output(*words, "-o", "-")
    assert lines == Path("both.jsonl").read_text()
    assert list(map(json.loads, lines.splitlines())) == [{"0": [1.5, 2], "1": 3.5}, {"0": [], "1": 0}]
    assert serrate.read("x.jsonl") == serrate.read("both.jsonl#0") == PT


@pytest.mark.parametrize(("results", "message"), [("x.sum()", "has no dimensions"), ("x, x[1:]", "numbers of rows")])
def test_results_without_common_rows_leave_the_file(serrate, results, message):
    Path("f.jsonl").write_text("old")
    assert message in serrate.refusal("run", "-e", results, "x=[1, 2]", "-o", "f.jsonl")
    assert Path("f.jsonl").read_text() == "old"


def write_stream(table, name):
    with pa.ipc.new_stream(name, table.schema) as stream:
        stream.write(table)


TABLE = pa.table({"a": [1, 2], "b": ["x", "y"]})
WRITERS = {
    "f.parquet": lambda name: pyarrow.parquet.write_table(TABLE, name),
    "f.arrow": lambda name: pyarrow.feather.write_feather(TABLE, name),
    "f.arrows": lambda name: write_stream(TABLE, name),
    "f.csv": lambda name: Path(name).write_text("\ufeffa,b\r\n1,x\r\n2,y\r\n"),
    "german.csv": lambda name: Path(name).write_text("a;b, c\n1;0,5\n2;1,5\n"),
    "f.tsv": lambda name: Path(name).write_text("a\tb\n1\tx\n2\ty\n"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_the_advice_for_a_table_converts_it(serrate, name):
    WRITERS[name](name)
    advice = serrate.read_refusal(f"{name}#a").splitlines()[-1]
    for alias in ("wrong.jsonl", "wrong.npz", "unnamed"):
        shutil.copy(name, alias)
        assert serrate.read_refusal(f"{alias}#a").splitlines()[-1] == advice
    command = advice.replace("python", shlex.quote(sys.executable)).replace("FILE", name)
    subprocess.run(command, shell=True, check=True)
    assert serrate.read("data.jsonl#a") == ("int64", [2], [1, 2])


@pytest.mark.parametrize("value", ["f.jsonl.gz#pt", "f.jsonl#pt", "-#pt"])
def test_gzip_is_told_by_name_and_by_content(serrate, value):
    for name in ("f.jsonl.gz", "f.jsonl"):
        Path(name).write_bytes(gzip.compress(EVENTS.encode()))
    with open("f.jsonl", "rb") as source:
        assert "gzip -dc FILE | serrate run" in serrate.refusal("run", "-e", "x", f"x={value}", stdin=source)


def test_another_format_in_an_args_file(serrate):
    Path("args.json").write_text('{"x": "events.parquet#pt"}')
    assert "events.parquet: is Parquet" in serrate.refusal("run", "-e", "x", "--args", "args.json")
