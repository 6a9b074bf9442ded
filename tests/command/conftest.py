"""Runs the built command, which SERRATE_COMMAND may name, in an empty folder with a cache of its own."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
COMMAND = Path(os.environ.get("SERRATE_COMMAND", ROOT / "build/serrate")).resolve()


class Command:
    path = COMMAND
    root = ROOT

    def start(self, *words, **options):
        options.setdefault("stdout", subprocess.PIPE)
        run = subprocess.run(
            [COMMAND, *words], stderr=subprocess.PIPE, text=True, errors="replace", timeout=120, check=False, **options
        )
        # The sanitizers exit with 1, as a refusal does.
        assert "Sanitizer" not in run.stderr and "runtime error:" not in run.stderr, run.stderr
        return run

    def output(self, *words, **options):
        run = self.start(*words, **options)
        assert (run.returncode, run.stderr) == (0, "")
        return run.stdout

    def results(self, *words, **options):
        """Each as (dtype, shape, data)."""
        printed = json.loads(self.output("run", *words, "--json", **options))
        return [(result["dtype"], result["shape"], result["data"]) for result in printed["results"]]

    def read(self, value, label="x", **options):
        """The tensor that an argument becomes."""
        (result,) = self.results("-e", "x", f"{label}={value}", **options)
        return result

    def refusal(self, *words, status=1, **options):
        run = self.start(*words, **options)
        assert (run.returncode, run.stdout or "") == (status, ""), run.stderr
        return run.stderr

    def read_refusal(self, value, label="x"):
        return self.refusal("run", "-e", "x", f"{label}={value}")


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def serrate(tmp_path, cache, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SERRATE_CACHE_DIR", str(cache))
    return Command()
