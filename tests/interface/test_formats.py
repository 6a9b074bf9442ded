"""What each release stored, as make_samples.py kept it, still opens."""

import json
import pickle
import platform
import re
import shutil
from pathlib import Path

import pytest

import serrate as sr
from built import BUILD, COMMAND, output_of
from make_samples import BENCH, ROWS, build_library

RELEASES = sorted((Path(__file__).parent / "samples").iterdir())
PAIRS = [[[1, 2], [2, 4]], [], [[9]]]

each_release = pytest.mark.parametrize("samples", RELEASES, ids=lambda folder: folder.name)


def fields_of(value, path=""):
    """The path and kind of each number, text and flag in a JSON value."""
    if isinstance(value, dict):
        return {field for key, item in value.items() for field in fields_of(item, f"{path}.{key}")}
    if isinstance(value, list):
        return {field for item in value for field in fields_of(item, f"{path}[]")}
    return {(path, float if type(value) is int else type(value))}


def assert_same_layout(old, new, version):
    """Fields may be added. Any other change takes a new version."""
    assert new[version] >= old[version]
    assert new[version] > old[version] or fields_of(old) <= fields_of(new)


def test_this_version_has_samples():
    assert sr.__version__ in [folder.name for folder in RELEASES]


@each_release
@pytest.mark.parametrize("name", ["results.json", "results.npz"])
def test_result_files(samples, name):
    arguments = [f"{label}={samples / name}#{number}" for number, label in enumerate("abc")]
    assert json.loads(output_of(COMMAND, "run", "-e", "a, b, c", *arguments, "--json"))["results"] == [
        {"dtype": "bfloat16", "shape": [3, None], "data": [[0.5, 1], [], [1.5]]},
        {"dtype": "int64", "shape": [3, None, None], "data": PAIRS},
        {"dtype": "bool", "shape": [], "data": True},
    ]


@each_release
def test_pickles(samples):
    kept = pickle.loads((samples / "objects.pickle").read_bytes())
    x = sr.nested_tensor(ROWS)
    assert (kept["pairs"].tolist(), kept["pairs"].sum(1).tolist()) == (PAIRS, [[3, 6], [], [9]])
    assert (kept["result"].values.tolist(), kept["result"].indices.tolist()) == (ROWS, [[0, 1], [], [0]])
    assert kept["constants"] == (sr.bfloat16, sr.jagged, "cpu")
    assert (kept["lod"].lod(), sr.sum(kept["lod"], 1).tolist()) == ([[0, 2, 3]], [[3], [3]])
    assert kept["spec"].unflatten([5, 6]) == {"a": (5, [6])}
    assert kept["text"](x, 1).tolist() == kept["mapped"](x).tolist() == [3, 0, 3]


@each_release
def test_bench_reports(samples):
    old = json.loads((samples / "bench.json").read_text())
    assert_same_layout(old, json.loads(output_of(COMMAND, *BENCH)), "serrate_bench")


@each_release
def test_building_over_a_generated_library(samples, tmp_path):
    shutil.copy(samples / "manifest.json", tmp_path)
    build_library(tmp_path)
    assert_same_layout(*(json.loads((each / "manifest.json").read_text()) for each in (samples, tmp_path)), "version")


@each_release
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the sample is x86-64 code")
def test_a_compiled_program_with_its_generated_library(samples, tmp_path):
    flags = [BUILD / "libserrate.so", f"-Wl,-rpath,{BUILD}", "-o", tmp_path / "program"]
    output_of("cc", samples / "program.x86_64.o", *flags)
    outcomes = re.findall(r"^\d.*", output_of(tmp_path / "program"), re.MULTILINE)
    ahead_of_time = outcomes[1::2]
    assert outcomes[0] == "3 0 4" and outcomes[2].startswith("1 f.py:2:") and "ZeroDivisionError" in outcomes[2]
    assert ahead_of_time[0] == "3 0 4" and "ZeroDivisionError" in ahead_of_time[1]
