"""The command on OpenCL, with a fixed sample of the conformance cases. `./dev opencl` runs them all."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import serrate as sr

COMMAND = Path(sr.__file__).parents[2] / "serrate"
CASES = Path(__file__).parents[1] / "conformance"

on_opencl = pytest.mark.parametrize("device", ["opencl:0"], indirect=True)

# Every Nth case of each file, since PoCL takes a second for each. The schedule matters most to those about rows.
STEPS = {"broadcast": 49, "elementwise": 61, "pitfalls": 8, "programs": 16, "promotion": 107, "ragged": 13}
STEPS |= {"reductions": 21, "structure": 12, "vmap": 11}
OTHER_STEP = 23


def run(*words, **settings):
    return subprocess.run(words, capture_output=True, text=True, env=os.environ | settings)


@on_opencl
@pytest.mark.parametrize("cases", sorted(CASES.glob("*.jsonl")), ids=lambda path: path.stem)
def test_conformance(device, cases):
    step = STEPS.get(cases.stem, OTHER_STEP) * int(os.environ.get("SERRATE_TEST_EVERY", "1"))
    options = ["--batch", "--jobs", "1", "--every", str(step), "--", "--device", device]
    done = run(sys.executable, CASES / "check.py", COMMAND.parent / "tests/conformance/command_batch", cases, *options)
    assert done.returncode == 0, done.stdout + done.stderr


@on_opencl
def test_results_are_saved_from_the_device(device, tmp_path):
    done = run(COMMAND, "run", "-e", "-x", "x=[[1], [2, 3]]", "--device", device, "-o", tmp_path / "out.json")
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "out.json").read_text())["results"][0]["data"] == [[-1], [-2, -3]]


@on_opencl
def test_info_lists_it_and_explain_compiles_for_it(device):
    assert f"\n  {device}: " in run(COMMAND, "info").stdout
    assert "spir_kernel" in run(COMMAND, "explain", "-e", "-x", "x=[1]", "--device", device, "--stage", "llvm").stdout


def test_a_missing_device_is_an_error_not_the_cpu(tmp_path):
    done = run(COMMAND, "run", "-e", "-x", "x=[1]", "--device", "opencl:31", OCL_ICD_VENDORS=str(tmp_path))
    assert (done.returncode, done.stdout) == (1, "")
    assert "OpenCL" in done.stderr
