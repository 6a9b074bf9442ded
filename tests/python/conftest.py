"""Shared set-up: seeded, quick property tests, and subprocesses that find the package under test."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

import serrate as sr

# For a longer search: pytest --hypothesis-profile=long --hypothesis-seed=N
settings.register_profile("long", max_examples=500, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.register_profile("quick", settings.get_profile("long"), max_examples=60, derandomize=True)
settings.load_profile("quick")

torch.set_num_threads(1)
os.environ["PYTHONPATH"] = str(Path(sr.__file__).parents[1])


@pytest.fixture
def python(tmp_path):
    """Runs a script in a new process and returns what it printed."""

    def run(script, *args, **variables):
        (tmp_path / "script.py").write_text(script)
        command, environment = [sys.executable, "script.py", *args], os.environ | variables
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture
def set_threads():
    before = sr.get_num_threads()
    yield sr.set_num_threads
    sr.set_num_threads(before)
