"""The command and the comparison with peers, as processes that find the stand-in as their CUDA driver."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest

from conftest import BUILD

COMPARE = Path(__file__).parents[1] / "bench/compare.py"


def run(*words, **variables):
    environment = os.environ | {"LD_LIBRARY_PATH": str(BUILD / "tests/cuda/stand_in")} | variables
    return subprocess.run(words, env=environment, capture_output=True, text=True, check=False)


def refusal(**variables):
    done = run(BUILD / "serrate", "run", "-e", "x + 1", "x=[1, 2]", "--device", "cuda", **variables)
    assert (done.returncode, done.stdout) == (1, "")
    return done.stderr


def test_a_driver_that_does_not_load(tmp_path):
    (tmp_path / "libcuda.so.1").write_text("no library")
    assert "CUDA is not available: found no NVIDIA driver" in refusal(LD_LIBRARY_PATH=str(tmp_path))


@pytest.mark.parametrize(
    ("variable", "value", "phrase"),
    [
        ("STAND_IN_DEVICES", "0", "found no device"),
        ("STAND_IN_CAPABILITY", "61", "is too old: it is sm_61"),
        ("STAND_IN_VERSION", "11080", "the NVIDIA driver is too old"),
        ("STAND_IN_MEMORY", "20", "CUDA out of memory"),
    ],
)
def test_an_unfit_machine(variable, value, phrase):
    assert phrase in refusal(**{variable: value})


def compare(tmp_path, *words):
    quick = ["--scale", "0.001", "--seconds", "0", "--build", BUILD, "--json", tmp_path / "figures.json"]
    done = run(sys.executable, COMPARE, *words, *quick)
    assert done.returncode == 0, done.stderr
    return done.stdout, json.loads((tmp_path / "figures.json").read_text())


def test_comparison_checks_answers_and_names_missing_peers(tmp_path):
    options = ["--device", "cuda:1", "--parts", "peers,copy", "--contenders", "serrate,torch"]
    report, figures = compare(tmp_path, "addcmul", "softmax_skewed", *options)
    assert report.startswith("Simulated GPU 1 (cuda:sm_90)")
    assert "Missing: torch (" in report and "addcmul, share of the copy rate" in report
    ours = figures["peers"]["softmax_skewed"]["serrate"]
    assert ours["answers"][0]["sample"] == pytest.approx(ours["on_cpu"][0]["sample"], rel=1e-5)


def test_comparison_runs_the_same_peers_on_the_cpu(tmp_path):
    report, figures = compare(tmp_path, "sum_short", "adam", "late_interaction", "--contenders", "serrate,torch")
    assert "Missing" not in report and all(all(runs.values()) for runs in figures["peers"].values())

    figures["peers"]["adam"]["serrate"]["answers"][2]["sample"][7] += 0.1
    (tmp_path / "wrong.json").write_text(json.dumps(figures))
    done = run(sys.executable, COMPARE, "--parts", "none", "--scale", "0.001", "--load", tmp_path / "wrong.json")
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "adam: serrate gives other values in result 2")


def test_python_finds_libdevice_among_its_packages(monkeypatch):
    script = """import os, serrate as sr
print(sr.tensor([1.0], sr.float64, "cuda").sin().item(), os.environ.get("SERRATE_LIBDEVICE"))"""
    monkeypatch.delenv("SERRATE_LIBDEVICE", raising=False)
    monkeypatch.delenv("CUDA_HOME", raising=False)
    variables = {"PYTHONPATH": str(BUILD / "python"), "SERRATE_CACHE_DIR": ""}
    value, path = run(sys.executable, "-c", script, **variables).stdout.split(maxsplit=1)
    assert float(value) == pytest.approx(math.sin(1), rel=1e-15) and "site-packages" in path
    assert run(sys.executable, "-c", script, **variables, CUDA_HOME="/nowhere").stdout == f"{value} {path}"
    assert (
        "which is not at /nowhere"
        in run(sys.executable, "-c", script, **variables, SERRATE_LIBDEVICE="/nowhere").stderr
    )


LISTING = """
import ctypes, os, serrate as sr
print([each for each in sr.devices() if each.type != "opencl"], flush=True)
print((ctypes.c_int64 * 8).in_dll(ctypes.CDLL("libcuda.so.1"), "stand_in_seen")[7], "contexts", flush=True)
if os.fork() == 0:
    print(sr.devices(), flush=True)
    os._exit(0)
os.wait()
"""


def test_listing_skips_an_unusable_gpu_starts_no_context_and_works_in_a_forked_child():
    done = run(sys.executable, "-c", LISTING, STAND_IN_OLD_DEVICES="1", PYTHONPATH=str(BUILD / "python"))
    assert done.stdout.splitlines() == ["['cpu', 'cuda:1']", "0 contexts", "['cpu']"], done.stderr
    listed = run(BUILD / "serrate", "info", STAND_IN_OLD_DEVICES="1").stdout
    assert "no cuda:0: cuda:0 (Simulated GPU 0) is too old" in listed and "  cuda:1: Simulated GPU 1" in listed
