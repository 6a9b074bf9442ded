"""Builds libraries with the command that SERRATE_COMMAND may name, compiles them, and runs them, if need be in qemu."""

import os
import platform
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
COMMAND = Path(os.environ.get("SERRATE_COMMAND", ROOT / "build/serrate")).resolve()
EXAMPLE = ROOT / "examples/operator_library"


def run(*command, status=0, **options):
    """Gives all that it prints."""
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=900, check=False, **options
    )
    assert done.returncode == status, done.stdout[-6000:]
    return done.stdout


@dataclass(frozen=True)
class Machine:
    processor: str
    environment: str = "gnu"

    @property
    def target(self):
        return f"{self.processor}-linux-{self.environment}"

    @property
    def cc(self):
        return "cc" if self.processor == platform.machine() else f"{self.target}-gcc"

    @property
    def runner(self):
        return [] if self.processor == platform.machine() else [f"qemu-{self.processor}", "-L", f"/usr/{self.target}"]

    def compile(self, project, folder, *options):
        cross = ["-DCMAKE_SYSTEM_NAME=Linux", f"-DCMAKE_SYSTEM_PROCESSOR={self.processor}"] if self.runner else []
        run("cmake", "-S", project, "-B", folder, "-G", "Ninja", f"-DCMAKE_C_COMPILER={self.cc}", *cross, *options)
        run("cmake", "--build", folder)


NATIVE = Machine(platform.machine())


def build(source, name, folder, *options):
    run(COMMAND, "build", source, "--name", name, "-o", folder, *options)


def is_full_run():
    return os.environ.get("SERRATE_TEST_EVERY", "1") == "1"


def check_conformance(target, cc, *options):
    """Through a library. A full run has over 200 cases that give results, and every case that gives an error."""
    step, cases = int(os.environ.get("SERRATE_TEST_EVERY", "1")), ROOT / "tests/conformance"
    sample = ["--every", str(7 if is_full_run() else 13 * step), "--every-error", str(step * step)]
    files = sorted(cases.glob("*.jsonl"))
    output = run(
        sys.executable, cases / "check_library.py", COMMAND, *files, *sample, "--target", target, "--cc", cc, *options
    )
    passed, errors = map(int, re.search(r"(\d+) passed, 0 failed; (\d+) expect errors", output).groups())
    assert passed - errors >= (200 if is_full_run() else 20) and errors > 0


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SERRATE_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def stand_in(monkeypatch):
    """Gives programs a stand-in for CUDA's driver."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(COMMAND.parent / "tests/cuda/stand_in"))


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Serrate, installed."""
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", COMMAND.parent, "--prefix", folder)
    return folder
